"""Conformance checks of evaluation protocols."""

import numpy as np

from platform_core.conformance.checklist import Checklist, expect_same, expect_true
from platform_core.conformance.samples import SampleStream
from platform_core.contracts import BatchLearner, Learner, Predictions, Protocol, Trial
from platform_core.schema import Block, Floats, Ints, Schema

ROW_COUNT = 6000


class _IndexedStream(SampleStream):
    """The first feature is the row's index."""

    def generate_rows(self) -> Block:
        X, y = super().generate_rows()
        X[:, 0] = np.arange(len(y))
        return Block(X, y)


class _SpyLearner(Learner):
    """A spy that predicts the row index, whether it was trained on that row, and its training row count."""

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        self.trained_rows: set[float] = set()

    def predict_proba_one(self, x: Floats) -> Floats:
        return np.array([x[0], x[0] in self.trained_rows, len(self.trained_rows)])

    def learn_one(self, x: Floats, y: int, weight: float = 1.0) -> None:
        self.trained_rows.add(x[0])


class _BatchSpyLearner(BatchLearner):
    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        self.trained_rows = np.empty(0)

    def fit(self, X: Floats, y: Ints, weights: Floats | None = None) -> None:
        self.trained_rows = X[:, 0].copy()

    def predict_proba(self, X: Floats) -> Floats:
        return np.column_stack(
            [X[:, 0], np.isin(X[:, 0], self.trained_rows), np.full(len(X), len(self.trained_rows))]
        )


class ProtocolChecks(Checklist):
    contract = Protocol

    def run_protocol(self, block_rows: int) -> tuple[Predictions, float]:
        spy = _SpyLearner() if issubclass(_SpyLearner, self.component.takes) else _BatchSpyLearner()
        stream = _IndexedStream(length=ROW_COUNT, multiclass=True)
        spy.start(stream.schema, np.random.default_rng(1))
        trial = Trial(spy, stream, np.random.default_rng(1), block_rows)
        parts = [part for part in self.component.clone().evaluate(trial) if len(part.y)]
        expect_true(parts, f"it tested none of {ROW_COUNT:,} rows.")
        return Predictions(*map(np.concatenate, zip(*parts, strict=True))), trial.cpu_seconds

    @property
    def spy_outputs(self) -> Floats:
        self.require_check(self.check_predictions)
        return self.call_cached(self.run_protocol, 1000)[0].proba

    def check_predictions(self) -> None:
        """Yield `Predictions(y, proba, rows)`: the true labels, the learner's outputs unchanged, and the
        indices of those rows in the stream."""
        y, proba, rows = self.call_cached(self.run_protocol, 1000)[0]
        expect_same(rows, proba[:, 0], "`rows` are not the rows that the learner predicted")
        expect_same(
            y,
            _IndexedStream(length=ROW_COUNT, multiclass=True).generate_rows().y[rows],
            "`y` are not their labels",
        )

    def check_tests_before_training(self) -> None:
        """Predict each row before the learner receives its label, never after."""
        leaked = self.spy_outputs[self.spy_outputs[:, 1] > 0, 0]
        expect_true(not len(leaked), f"{len(leaked):,} rows were tested after they had been learnt.")

    def check_same_seed(self) -> None:
        """Draw all randomness from `trial.rng`."""
        expect_same(self.spy_outputs, self.run_protocol(1000)[0].proba, "two runs differ")

    def check_any_block_size(self) -> None:
        """Count rows across blocks, and draw random numbers per row, so that `block_rows` changes nothing."""
        self.require_check(self.check_same_seed)
        expect_same(self.spy_outputs, self.run_protocol(97)[0].proba, "blocks of 1,000 and of 97 rows differ")

    def check_timing(self) -> None:
        """Wrap each call to the learner in `with trial.measure_cpu_time():`."""
        self.require_check(self.check_predictions)
        expect_true(self.call_cached(self.run_protocol, 1000)[1] > 0, "the learner's CPU time is 0.")
