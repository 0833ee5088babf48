"""Conformance checks of metrics."""

from collections.abc import Iterator

import numpy as np

from platform_core.conformance.checklist import (
    Checklist,
    CheckSkipped,
    expect_same,
    expect_true,
    expect_unmodified,
)
from platform_core.conformance.samples import Sample
from platform_core.contracts import Metric, Windows
from platform_core.schema import Floats, Ints

WINDOW_SIZE = 200
WINDOW_STOPS = np.arange(1, 5) * WINDOW_SIZE


class MetricChecks(Checklist):
    contract = Metric

    def generate_predictions(self, skill: float = 1.0) -> Iterator[tuple[Ints, Floats]]:
        """Yield labels and probabilities for the binary and multiclass tasks that the metric applies to."""
        samples = [Sample(WINDOW_STOPS[-1], multiclass) for multiclass in (False, True)]
        if not (samples := [sample for sample in samples if self.component.applies(sample.schema)]):
            raise CheckSkipped("it applies to neither two classes nor three.")
        for sample in samples:
            y = sample.generate_block().y
            n_classes = sample.schema.n_classes
            noise = np.random.default_rng(1).normal(size=(len(y), n_classes))
            votes = np.exp(noise + skill * np.eye(n_classes)[y])
            yield y, votes / votes.sum(axis=1, keepdims=True)

    def compute_scores(self, y: Ints, proba: Floats, stops: Ints = WINDOW_STOPS) -> Floats:
        values = np.asarray(
            self.component.score_windows(
                Windows(y, proba, np.maximum(stops - WINDOW_SIZE, 0), stops, WINDOW_SIZE)
            )
        )
        expect_true(values.shape == stops.shape, f"{len(stops)} windows gave values of shape {values.shape}.")
        expect_true(not np.isinf(values).any(), "a value is infinite.")
        return values

    def check_values(self) -> None:
        """Return one finite number for a window of ordinary predictions."""
        for y, proba in self.generate_predictions():
            expect_true(not np.isnan(self.compute_scores(y, proba)).all(), "every window gave NaN.")

    def check_odd_windows(self) -> None:
        """A window may hold one class or one row, and a probability may be 0. Where the value is then
        undefined, return NaN."""
        self.require_check(self.check_values)
        for y, proba in self.generate_predictions():
            one_hot_proba = np.eye(proba.shape[1])[np.zeros_like(y)]
            with np.errstate(all="ignore"):
                for labels in (y, np.zeros_like(y), np.ones_like(y)):
                    self.compute_scores(labels, proba)
                    self.compute_scores(labels, one_hot_proba)
                self.compute_scores(y[:1], proba[:1], np.array([1]))

    def check_inputs_unmodified(self) -> None:
        """Other metrics get the same arrays. Work on copies."""
        self.require_check(self.check_values)
        for y, proba in self.generate_predictions():
            expect_unmodified(self.compute_scores, y, proba)

    def check_windows_apart(self) -> None:
        """Let a window's value depend only on its records and the `size` before them. Keep no state."""
        self.require_check(self.check_values)
        for y, proba in self.generate_predictions():
            batch_scores = self.compute_scores(y.copy(), proba.copy())
            third_window_rows = slice(WINDOW_SIZE, 3 * WINDOW_SIZE)
            single_score = self.compute_scores(
                y[third_window_rows], proba[third_window_rows], np.array([2 * WINDOW_SIZE])
            )
            expect_same(batch_scores[2:3], single_score, "a window's score depends on the other windows")

    def check_direction(self) -> None:
        """Set `higher_is_better` to match the direction of the metric."""
        self.require_check(self.check_values)
        for good, bad in zip(
            self.generate_predictions(skill=3), self.generate_predictions(skill=-1), strict=True
        ):
            better = self.compute_scores(*good)[-1]
            worse = self.compute_scores(*bad)[-1]
            is_reversed = better < worse if self.component.higher_is_better else better > worse
            expect_true(not is_reversed, f"good predictions score {better:.3g}, and bad ones {worse:.3g}.")
