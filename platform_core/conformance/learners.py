"""Conformance checks of stream learners."""

from collections.abc import Callable
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from platform_core.conformance.checklist import (
    CheckFailure,
    CheckSkipped,
    copy_by_pickling,
    expect_probabilities,
    expect_same,
    expect_true,
    find_differing_rows,
)
from platform_core.conformance.look_ahead import expect_no_look_ahead
from platform_core.conformance.methods import MethodChecks, generate_nonuniform_weights
from platform_core.conformance.samples import Sample
from platform_core.contracts import Learner
from platform_core.schema import NO_LABEL, Block, Floats

ROW_COUNT = 2000
"""Exceeds the warm-up period of a chunk ensemble."""
SHORT_ROW_COUNT = 300
CALL_PATTERNS = ("restart", "predict_more", "pickle", "blocks", "separate")


class LearnerChecks(MethodChecks):
    """Checks that compare a row-by-row replay with a reference, one call of `test_then_train`.

    None of the `CALL_PATTERNS` may change the predictions. One replay with all of them passes most checks; if
    it differs from the reference, each pattern is tested separately.
    """

    contract = Learner
    default_sample = Sample(ROW_COUNT)
    data_conditions = ("multiclass", "nominal", "missing_values", "late_class", "unlabelled")

    def compute_predictions(self, sample: Sample) -> Floats:
        return self.call_cached(self.run_reference, sample)[1]

    def run_reference(self, sample: Sample) -> tuple[Learner, Floats, Block]:
        learner = self.start_learner(sample)
        block = sample.generate_block()
        return learner, np.array(learner.test_then_train(*block), np.float64), block

    @cached_property
    def samples(self) -> list[Sample]:
        """The main sample and a short baseline one: binary tasks often have a separate code path."""
        return [self.sample, self.baseline_sample.with_changes(n_rows=SHORT_ROW_COUNT)]

    def check_probabilities(self) -> None:
        super().check_probabilities()
        self.call_cached(self.validate_predictions, self.samples[-1])

    def replay_sample(self, sample: Sample, call_patterns: tuple[str, ...]) -> tuple[Floats, Block]:
        """Return the probabilities and the input arrays of a row-by-row run with `call_patterns`."""
        learner = self.start_learner(sample)
        X, y = sample.generate_block()
        row_count = sample.n_rows
        if "restart" in call_patterns:
            learner.test_then_train(*sample.with_changes(n_rows=60, seed=1).generate_block())
            self.start_learner(sample, learner)
        proba = self.call_cached(self.compute_predictions, sample).copy()  # untested rows keep the reference
        block_sizes = (
            {row_count // 50: 1, row_count // 20: 7, row_count * 17 // 20: row_count // 40}
            if "blocks" in call_patterns
            else {}
        )
        separate_call_sizes = (
            {row_count // 10: 9, row_count * 9 // 10: row_count // 40} if "separate" in call_patterns else {}
        )
        row = 0
        while row < row_count:
            if "pickle" in call_patterns and row in (0, row_count // 5, row_count * 19 // 20):
                learner = copy_by_pickling(learner)
            if "predict_more" in call_patterns and row % 10 == 0:
                learner.predict_proba_one(X[row // 2 - 1])
            rows = slice(row, row + (block_sizes | separate_call_sizes).get(row, 1))
            if row in block_sizes:
                proba[rows] = learner.test_then_train(X[rows], y[rows])
            elif row in separate_call_sizes:
                row_probabilities = [np.array(learner.predict_proba_one(x)) for x in X[rows]]
                expect_same(
                    learner.predict_proba(X[rows]), row_probabilities, "predict_proba and its rows differ"
                )
                learner.learn(X[rows], y[rows])
            else:
                proba[row] = learner.predict_proba_one(X[row])
                if y[row] == NO_LABEL:
                    learner.observe_one(X[row])
                else:
                    learner.learn_one(X[row], int(y[row]), 1.0)
            row = rows.stop
        return proba, Block(X, y)

    def expect_replay_matches(self, sample: Sample, call_patterns: tuple[str, ...]) -> None:
        replayed, _ = self.call_cached(self.replay_sample, sample, call_patterns)
        expect_same(self.call_cached(self.compute_predictions, sample), replayed, "the probabilities differ")

    def find_mismatched_samples(self, *prerequisites: Callable[[], None]) -> list[Sample]:
        """Return the samples whose replay with all call patterns differs from the reference.

        If there are any, skip the current check unless all `prerequisites` pass.
        """
        self.require_check(self.check_probabilities)
        mismatched_samples = [
            sample
            for sample in self.samples
            if not self.is_successful(self.expect_replay_matches, sample, CALL_PATTERNS)
        ]
        if mismatched_samples:
            for check in prerequisites:
                self.require_check(check)
        return mismatched_samples

    def expect_pattern_invariance(self, call_pattern: str, *prerequisites: Callable[[], None]) -> None:
        """Expect a replay with only `call_pattern` to match the reference."""
        for sample in self.find_mismatched_samples(
            self.check_same_seed, self.check_rows_match_block, *prerequisites
        ):
            self.expect_replay_matches(sample, (call_pattern,))

    def check_untrained(self) -> None:
        """Return valid probabilities before any training, such as a uniform distribution."""
        X, _ = self.sample.generate_block()
        proba = [self.start_learner(self.sample).predict_proba_one(X[0])]
        expect_probabilities(proba, 1, self.sample.schema.n_classes)

    def check_late_class(self) -> None:
        """Return a probability, which may be 0, for each of `schema.classes`, including unseen ones."""
        self.expect_support("late_class")
        self.require_check(self.check_probabilities)
        self.validate_predictions(
            self.baseline_sample.with_changes(n_rows=SHORT_ROW_COUNT // 2, late_class=True)
        )

    def check_unlabelled_rows(self) -> None:
        """A block may hold the label `NO_LABEL` (-1). Pass such a row to `observe_one`, not `learn_one`."""
        self.expect_support("unlabelled")

    def check_inputs_unmodified(self) -> None:
        """Other members of an ensemble get the same arrays. Work on a copy: `x = x.copy()`."""
        self.require_check(self.check_probabilities)
        for sample in self.samples:
            passed_blocks = [self.call_cached(self.run_reference, sample)[2]]
            if self.is_successful(self.replay_sample, sample, CALL_PATTERNS):
                passed_blocks.append(self.call_cached(self.replay_sample, sample, CALL_PATTERNS)[1])
            for block in passed_blocks:
                expect_same(sample.generate_block().X, block.X, "the features were modified")
                expect_same(sample.generate_block().y, block.y, "the labels were modified")

    def check_same_seed(self) -> None:
        """Draw all randomness from the `rng` that `start` gets, and keep no state in the class."""
        for sample in self.find_mismatched_samples():
            expect_same(
                self.call_cached(self.compute_predictions, sample),
                self.run_reference(sample)[1],
                "two runs differ",
            )

    def check_no_peeking(self) -> None:
        """In `test_then_train`, predict row i before anything reads `y[i]` or a later label."""
        for sample in self.find_mismatched_samples(self.check_same_seed):
            proba = self.call_cached(self.compute_predictions, sample)
            probe_rows = [sample.n_rows * 9 // 10, 20]
            if self.is_successful(self.replay_sample, sample, ()):
                probe_rows += list(
                    find_differing_rows(proba, self.call_cached(self.replay_sample, sample, ())[0])[:3]
                )
            for row in probe_rows:
                X, y = sample.generate_block()
                y[row:] = (y[row:] + 1) % sample.schema.n_classes
                changed = self.start_learner(sample).test_then_train(X, y)
                description = f"with other labels from row {row} on, an answer up to that row changed"
                expect_same(proba[: row + 1], changed[: row + 1], description)

    def check_no_look_ahead(self) -> None:
        """Compute the features of row i from rows up to i only: fit no scaler or encoder on a whole block."""
        self.require_check(self.check_probabilities)
        self.require_check(self.check_same_seed)
        # A learner that matches its row-by-row replay cannot read a later row of a block.
        is_suspect = self.component.tracks_arrivals or self.component.uses_time
        for sample in self.samples if is_suspect else self.find_mismatched_samples():
            expect_no_look_ahead(partial(self.start_learner, sample), sample)

    def check_rows_match_block(self) -> None:
        """Make `test_then_train` equivalent to `predict_proba_one`, then `learn_one`, on each row."""
        for sample in self.find_mismatched_samples(self.check_same_seed):
            self.expect_replay_matches(sample, ())

    def check_any_block_size(self) -> None:
        """Carry all state from one call of `test_then_train` to the next, and draw random numbers per row."""
        self.expect_pattern_invariance("blocks")

    def check_prediction_changes_nothing(self) -> None:
        """In `predict_proba_one`, change no state and draw no random numbers. Do that in `learn_one`."""
        self.expect_pattern_invariance("predict_more")

    def check_predict_and_learn_apart(self) -> None:
        """Make `predict_proba` and `learn` do what the row methods do, and let `learn_one` work on a row
        that was not predicted first."""
        self.expect_pattern_invariance("separate", self.check_prediction_changes_nothing)

    def check_start_forgets(self) -> None:
        """Reset all state in `start`, which may be called again on a trained learner."""
        self.expect_pattern_invariance("restart")

    def check_pickling(self) -> None:
        """Keep all state in attributes that can be pickled: no open files, locks or generator objects."""
        self.expect_pattern_invariance("pickle")

    def check_habits_together(self) -> None:
        """Make predictions independent of how row calls, block calls and pickling are interleaved."""
        single_pattern_checks = (
            self.check_any_block_size,
            self.check_prediction_changes_nothing,
            self.check_pickling,
        )
        for sample in self.find_mismatched_samples(
            *single_pattern_checks, self.check_predict_and_learn_apart, self.check_start_forgets
        ):
            self.expect_replay_matches(sample, CALL_PATTERNS)

    def check_weights(self) -> None:
        """Use `weight` in `learn_one`, or declare `capabilities = Capabilities(weights=False)`."""
        self.require_check(self.check_probabilities)
        X, y = self.baseline_sample.generate_block()
        weights = generate_nonuniform_weights(y)
        uniform_learner = self.start_learner(self.baseline_sample)
        weighted_learner = self.start_learner(self.baseline_sample)
        for start_index in range(0, ROW_COUNT, 50):
            rows = slice(start_index, start_index + 50)
            uniform_learner.learn(X[rows], y[rows], np.ones(50))
            weighted_learner.learn(X[rows], y[rows], weights[rows])
            proba = weighted_learner.predict_proba(X[:20].copy())
            expect_probabilities(proba, 20, self.baseline_sample.schema.n_classes)
            if not self.component.capabilities.weights:
                raise CheckSkipped("the learner declares that it ignores weights.")
            if len(find_differing_rows(proba, uniform_learner.predict_proba(X[:20].copy()))):
                return
        raise CheckFailure(f"{ROW_COUNT:,} rows give the same predictions with and without weights.")

    def check_reports(self) -> None:
        """Return `Event(instance, kind)` pairs from `events`, a dict of numbers from `facts`, a count or
        None from `size_bytes`, and a bool from `wants_label`."""
        self.require_check(self.check_probabilities)
        learner, _, (X, _) = self.call_cached(self.run_reference, self.sample)
        for instance, kind in learner.events():
            expect_true(
                0 <= instance <= ROW_COUNT and isinstance(kind, str),
                f"events returned the invalid event {instance, kind}.",
            )
        facts: dict[Any, Any] = learner.facts()
        expect_true(
            all(isinstance(k, str) and isinstance(v, Real) for k, v in facts.items()),
            f"facts returned {facts}.",
        )
        expect_true((learner.size_bytes() or 0) >= 0, f"size_bytes returned {learner.size_bytes()}.")
        label_request: object = learner.wants_label(X[0])
        expect_true(isinstance(label_request, bool | np.bool_), f"wants_label returned {label_request!r}.")
