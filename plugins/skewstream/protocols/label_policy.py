"""The base of protocols that decide, row by row, which labels a learner receives.

The learner never has access to a label that has not been released. A protocol implements its rule as a
compiled `LabelPolicy`. The policy wraps the model of a compiled learner. For any other learner it wraps a
`LabelRecorder`, whose rows are then passed to the learner.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import numpy as np

from platform_core import NO_LABEL, Event, Floats, Ints, Learner, Predictions, Protocol, Schema, Trial
from skewstream.fast.arrivals import RegisteringModel
from skewstream.fast.learner import CompiledLearner, is_compiled
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Matrix, interpreted, virtual
from skewstream.fast.votes import copy
from skewstream.protocols.blocks import GIVEN_LABEL_SHARE, evaluate_blocks
from skewstream.tables.periodic import PeriodicLearner


class LabelPolicy(Model):
    """Controls the training of `inner`. Subclasses implement `_handle_row`, which may release one row."""

    inner: Model
    n_released: int

    def __init__(self, schema: Schema, inner: Model) -> None:
        super().__init__(schema)
        self.inner = inner

    @virtual
    def _handle_row(self, x: Row, y: int) -> None:
        """Process the row `x`, which has just been tested. `y` may be `NO_LABEL`."""

    def release_row(self, x: Row, y: int) -> None:
        """Train `inner` on `x`, or let it observe `x` if `y` is `NO_LABEL`."""
        self.inner.signal = 0
        if y == NO_LABEL:
            self.inner.observe(x)
        else:
            self.inner.learn(x, y, 1.0)
            self.n_released += 1
        self.signal = self.inner.signal

    def _predict(self, x: Row) -> None:
        copy(self.votes, self.inner.votes_for(x))

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self._handle_row(x, y)

    def _observe(self, x: Row) -> None:
        self._handle_row(x, NO_LABEL)


class LabelRecorder(Model):
    """Buffers the rows that a policy releases, for a learner that is not compiled."""

    X: Matrix
    y: Ints
    size: int

    def __init__(self, learner: Learner, schema: Schema, capacity: int) -> None:
        super().__init__(schema)
        self.learner = learner
        self.X = np.zeros((capacity, schema.n_features))
        self.y = np.zeros(capacity, np.int64)

    def wants_label(self, x: Row) -> bool:
        return self._query_learner(x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self._record_row(x, y)

    def _observe(self, x: Row) -> None:
        self._record_row(x, NO_LABEL)

    def _record_row(self, x: Row, y: int) -> None:
        copy(self.X[self.size], x.values)
        self.y[self.size] = y
        self.size += 1

    @interpreted
    def _query_learner(self, x: Row) -> bool:
        return bool(self.learner.wants_label(x.values.copy()))


class _PolicyLearner(CompiledLearner):
    """Adapts a label policy to the compiled test-then-train loop."""

    name = "the protocol"
    make_policy: Callable[[], LabelPolicy]

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        self.policy = self.make_policy()
        return self.policy


class LabelPolicyProtocol(Protocol):
    """Tests each row on arrival, and delegates training to the policy from `build_policy`."""

    def build_policy(self, schema: Schema, model: Model) -> LabelPolicy:
        """Return the label policy that wraps `model`."""
        raise NotImplementedError

    @property
    def lag(self) -> int:
        """The number of rows by which the learner's instance count lags the stream."""
        return 0

    def evaluate(self, trial: Trial) -> Iterator[Predictions]:
        learner = cast(Learner, trial.learner)
        schema = trial.stream.schema
        model = _get_compiled_model(learner, schema) or LabelRecorder(learner, schema, trial.block_rows)
        policy_learner = _PolicyLearner(make_policy=partial(self.build_policy, schema, model))
        policy_learner.start(schema, trial.rng)
        if isinstance(model, LabelRecorder):
            n_rows = yield from evaluate_blocks(
                trial, partial(_predict_then_release_labels, policy_learner, model)
            )
            trial.events = [Event(instance + self.lag, kind) for instance, kind in learner.events()]
        else:
            n_rows = yield from evaluate_blocks(trial, policy_learner.test_then_train)
            trial.events = policy_learner.events()
            trial.facts |= policy_learner.facts()
        trial.facts[GIVEN_LABEL_SHARE] = int(policy_learner.policy.n_released) / max(1, n_rows)


def _get_compiled_model(learner: Learner, schema: Schema) -> Model | None:
    """Return the model of `learner`, or None if the learner must be called through Python."""
    if learner.tracks_arrivals:
        return RegisteringModel(learner, schema)
    if isinstance(learner, CompiledLearner) and type(learner).wants_label is CompiledLearner.wants_label:
        return learner.model if is_compiled(learner) else None
    return None


def _predict_then_release_labels(
    policy_learner: _PolicyLearner, recorder: LabelRecorder, X: Floats, y: Ints
) -> Floats:
    """Predict the rows of `X`, and train the recorder's learner on the rows that the policy releases.

    Rows are processed one at a time, except that a chunk learner predicts all rows up to its next update in
    one call.
    """
    learner = recorder.learner
    proba = []
    start = 0
    while start < len(y):
        rows = slice(
            start, start + (learner.rows_until_change if isinstance(learner, PeriodicLearner) else 1)
        )
        proba.append(np.array(learner.predict_proba(X[rows])))
        for x, label in zip(X[rows], y[rows].tolist(), strict=True):
            policy_learner.learn_one(x, label)
        if size := recorder.size:
            learner.learn(recorder.X[:size].copy(), recorder.y[:size].copy())
            recorder.size = 0
        start = rows.stop
    return np.concatenate(proba)
