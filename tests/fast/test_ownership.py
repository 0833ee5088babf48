"""Memory safety of struct fields, and validation of the inputs to compiled code."""

import gc
import os
import subprocess
import sys
import weakref

import numpy as np
import pytest

from platform_core import DataError, Floats
from skewstream.detectors import Adwin
from skewstream.fast import (
    STABLE,
    CompiledDetector,
    CompiledLearner,
    Model,
    Watcher,
    copy,
    interpreted,
    model_of,
)
from support.rows import create_schema, generate_mixed_rows, start_learner


def test_random_assignments_leave_no_dangling_or_null_pointer():
    code = (
        f"import sys; sys.path[:0] = {sys.path!r}\n"
        "from support.ownership_fuzzer import compare_with_python\n"
        "compare_with_python(seed_count=10, step_count=150)"
    )
    environment = os.environ | {"MALLOC_PERTURB_": "165", "PYTHONMALLOC": "malloc"}
    process = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


class CountingModel(Model):
    counts: Floats

    def __init__(self, schema):
        super().__init__(schema)
        self.counts = np.ones(schema.n_classes)

    def _predict(self, x):
        copy(self.votes, self.counts)

    def _learn(self, x, y, weight):
        self.counts[y] += weight


class Counting(CompiledLearner):
    def build(self, schema, rng):
        return CountingModel(schema)


class ReplacingModel(Model):
    """On each row, it resets one member while holding its votes, and replaces the other."""

    members: list[Model]
    held_total: float

    def __init__(self, schema, rng):
        super().__init__(schema)
        self.schema = schema
        self.rng = rng
        self.members = [model_of(Counting(), schema, rng) for _ in range(2)]
        self.live_members = weakref.WeakSet()
        self.peak_member_count = 0

    @interpreted
    def replace_member(self) -> None:
        self.members[1] = model_of(Counting(), self.schema, self.rng)
        self.live_members.add(self.members[1])
        self.peak_member_count = max(self.peak_member_count, len(self.live_members))

    def _predict(self, x):
        copy(self.votes, self.members[1].votes_for(x))

    def _learn(self, x, y, weight):
        self.members[0].learn(x, 0, 6.0)
        votes = self.members[0].votes_for(x)
        self.members[0].reset()
        self.replace_member()
        self.held_total += votes[0]


class Replacing(CompiledLearner):
    def build(self, schema, rng):
        return ReplacingModel(schema, rng)


@pytest.mark.parametrize("by_row", [False, True])
def test_replaced_members_are_freed_after_each_row_and_held_votes_survive_a_reset(by_row):
    schema, X, y = generate_mixed_rows(100)
    learner = start_learner(Replacing(), schema)
    gc.disable()
    try:
        if by_row:
            for x, label in zip(X, y, strict=True):
                learner.learn_one(x, label)
        else:
            learner.learn(X, y)
    finally:
        gc.enable()
    assert learner.model.held_total == 7 * 100
    assert learner.model.peak_member_count == 2
    assert learner.size_bytes() == start_learner(Replacing(), schema).size_bytes()


class UnsetWatcher(Watcher):
    recent: Floats

    def __init__(self):
        pass

    def _update(self, error, model, x, y):
        self.recent[0] = error
        return STABLE


class UnsetDetector(CompiledDetector):
    def build(self, schema, rng):
        return UnsetWatcher()


def test_a_detector_with_an_unset_field_is_rejected():
    with pytest.raises(
        TypeError, match=r"test_ownership.py, line \d+.*UnsetWatcher.__init__ must set recent"
    ):
        UnsetDetector().start(create_schema(1), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("label", "weight", "message"),
    [(1, weight, "finite and not negative") for weight in (np.inf, np.nan, -1.0)]
    + [(label, 1.0, "class indices from 0 to 1") for label in (0.5, np.nan, 2, -2, 2**64 - 1)]
    + [("a", 1.0, "class indices"), (None, 1.0, "class indices"), (1, "a", "weights"), (1, None, "weights")],
)
def test_an_invalid_label_or_weight_is_rejected_before_learning(label, weight, message):
    learner = start_learner(Counting(), create_schema(1))
    with pytest.raises(DataError, match=message):
        learner.learn_one(np.zeros(1), label, weight)
    with pytest.raises(DataError, match=message):
        learner.learn(np.zeros((2, 1)), [0, label], [1.0, weight])
    assert learner.model.counts.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("label", "proba"), [(0.5, [1, 0]), (0, [np.nan, 0]), (0, [np.inf, 0]), (0, [2, -1])]
)
def test_a_detector_rejects_an_invalid_label_or_probability(label, proba):
    detector = Adwin()
    detector.start(create_schema(1), np.random.default_rng(0))
    with pytest.raises(DataError):
        detector.update(np.zeros(1), label, proba)
