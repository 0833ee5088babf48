"""Evaluation of one learner on one stream, in the current process."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from platform_core.contracts import Event, Method, Predictions, Protocol, Stream, Trial
from platform_core.durations import parse_duration
from platform_core.errors import SkewstreamError, SpecError, Unsupported
from platform_core.runner.time_feature import TimeFeatureStream
from platform_core.schema import NO_LABEL, Floats, Ints, Schema

MAX_SEED = 2**63 - 1  # the store keeps seeds as int64


@dataclass(frozen=True)
class Trace:
    """All predictions of a run, as returned by `skewstream.test_then_train`.

    Attributes:
        y: The true class index of each tested row.
        proba: The predicted probabilities, of shape (len(y), len(classes)).
        classes: The class names, in index order.
        cpu_seconds: The thread CPU time of prediction and learning, without reading, scoring or compiling.
        events: The learner's events, such as drift alarms.
        learner: The trained learner.
    """

    y: Ints
    proba: Floats
    classes: tuple[str, ...]
    cpu_seconds: float
    events: tuple[Event, ...]
    learner: Method


class Evaluation:
    """Starts a clone of `learner`. Iteration runs `protocol` and yields validated, normalised predictions.

    Predictions of unlabelled rows, and of the rows in `warmup`, a row count or a duration, are omitted.
    """

    def __init__(
        self,
        learner: Method,
        stream: Stream,
        protocol: Protocol,
        seed: int,
        block_rows: int | None = None,
        warmup: int | str = 0,
    ) -> None:
        if not isinstance(seed, int | np.integer) or not 0 <= seed <= MAX_SEED:
            raise SpecError(f"seed must be an integer from 0 to {MAX_SEED}, got {seed!r}.")
        self.schema = stream.schema
        self.protocol = protocol
        self.irregular_vote_counts: Counter[str] = Counter(empty_votes=0, nan_votes=0, infinite_votes=0)
        self.tested_row_count = 0
        """One more than the highest stream index that has been tested, whether or not it is scored."""
        self.unlabelled_count = 0
        """The number of tested rows that have no label."""
        protocol.check(self.schema)
        require_time_column(self.schema, warmup=warmup)
        self._first_scored_row = count_warmup_rows(stream, warmup)
        learner = learner.clone()
        learner.check(self.schema)
        if learner.uses_time:
            stream = TimeFeatureStream(stream)
        learner.start(stream.schema, np.random.default_rng(seed))
        protocol_rng = np.random.default_rng([seed, 1])
        self.trial = Trial(learner, stream, protocol_rng, block_rows or self.schema.block_rows)

    def __iter__(self) -> Iterator[Predictions]:
        for y, votes, rows in self.protocol.evaluate(self.trial):
            if len(y):
                predictions = Predictions(
                    y, self._normalise_votes(np.asarray(votes, np.float64), len(y)), rows
                )
                self.tested_row_count = max(self.tested_row_count, int(rows.max()) + 1)
                if y.min() < 0 or rows.min() < self._first_scored_row:
                    self.unlabelled_count += int(np.count_nonzero(y == NO_LABEL))
                    is_scored = (y != NO_LABEL) & (rows >= self._first_scored_row)
                    predictions = Predictions(*(part[is_scored] for part in predictions))
                yield predictions

    def collect_trace(self) -> Trace:
        """Run the protocol to completion and return all predictions."""
        y = [np.empty(0, np.int64)]
        proba = [np.empty((0, self.schema.n_classes))]
        for predictions in self:
            y.append(predictions.y)
            proba.append(predictions.proba)
        learner = self.trial.learner
        vars(learner)["training_schema"] = self.schema  # serving encodes new rows with this schema
        events = tuple(self.trial.get_events())
        return Trace(
            np.concatenate(y),
            np.concatenate(proba),
            self.schema.classes,
            self.trial.cpu_seconds,
            events,
            learner,
        )

    def _normalise_votes(self, votes: Floats, n_rows: int) -> Floats:
        name = self.trial.learner.name
        n_classes = self.schema.n_classes
        if votes.shape != (n_rows, n_classes):
            raise SkewstreamError(
                f"{name} must return {n_classes} probabilities per row, one per class, "
                f"but for {n_rows} rows it returned shape {votes.shape}."
            )
        if (votes < 0).any():
            raise SkewstreamError(f"{name} gave a negative probability ({np.nanmin(votes):g}).")
        totals = np.einsum("ij->i", votes)
        if not (totals.min() > 0 and totals.max() < np.inf):
            votes = self._replace_irregular_votes(votes)
            totals = np.einsum("ij->i", votes)
        proba: Floats = votes / totals[:, None]
        return proba

    def _replace_irregular_votes(self, votes: Floats) -> Floats:
        """Replace NaN votes with 0, split a row among its infinite votes, and make all-zero rows uniform."""
        is_nan = np.isnan(votes)
        is_infinite = np.isinf(votes)
        has_nan = is_nan.any(axis=1)
        has_infinite = is_infinite.any(axis=1)
        votes = np.where(is_nan, 0.0, votes)
        votes[has_infinite] = is_infinite[has_infinite]
        is_empty = ~votes.any(axis=1)
        votes[is_empty] = 1.0
        votes[votes.max(axis=1) > 1e300] /= 1e300  # so that their sum is finite
        self.irregular_vote_counts.update(
            empty_votes=int((is_empty & ~has_nan).sum()),
            nan_votes=int(has_nan.sum()),
            infinite_votes=int(has_infinite.sum()),
        )
        return votes


def require_time_column(schema: Schema, **settings: int | str | None) -> None:
    """Raise `Unsupported` if one of `settings` is a duration and `schema` has no time column."""
    for name, value in settings.items():
        if isinstance(value, str) and schema.time_column is None:
            raise Unsupported(f"{name}={value!r} is a duration, but this stream has no time_column.")


def count_warmup_rows(stream: Stream, warmup: int | str) -> int:
    """Return `warmup`, or if it is a duration, the number of rows within it from the first row's time."""
    if not isinstance(warmup, str):
        return warmup

    def read_time(row: int) -> float:
        times = stream.read_metadata(row, row + 1).time
        return float(times[0]) if times is not None and len(times) else np.inf

    return bisect_left(range(stream.n_rows or 2**40), read_time(0) + parse_duration(warmup), key=read_time)
