"""The members of an ensemble get the time feature if, and only if, they use time."""

import numpy as np
import pytest

from platform_core import (
    BatchLearner,
    Feature,
    Learner,
    Schema,
    Unsupported,
    append_time_feature,
    remove_time_feature,
)
from platform_core.registry import get_default_registry
from skewstream.learners.batch.ensembles.stacking import Stacking
from skewstream.learners.batch.labels.co_training import CoTraining
from skewstream.learners.online_ensembles.mixed import Voting
from support.spies import Spy, make_blobs, train_learner

SCHEMA = append_time_feature(Schema(tuple(map(Feature, "abcd")), ("no", "yes"), time_column="time"))
FIRST_TIME = 1e9


def make_timed_rows(row_count):
    X, y = make_blobs(row_count, [0.7, 0.3], [[0] * 4, [1] * 4])
    return np.column_stack([X, FIRST_TIME + np.arange(row_count)]), y


class TimedSpy(Spy):
    uses_time = True


class TableSpy(BatchLearner):
    def start(self, schema, rng):
        self.schema = schema

    def fit(self, X, y, weights=None):
        self.X = X

    def predict_proba(self, X):
        assert X.shape[1] == self.schema.n_features
        return np.full((len(X), 2), 0.5)


class TimedTableSpy(TableSpy):
    uses_time = True


@pytest.mark.parametrize(
    ("name", "arguments"), [("srp", {}), ("random_subspace", {}), ("rose", {}), ("kue", {"chunk_size": 20})]
)
def test_a_random_subspace_always_includes_the_time(name, arguments):
    rows = []

    class RowRecorder(TimedSpy):
        def learn_one(self, x, y, weight=1.0):
            rows.append(x.copy())

    learner = get_default_registry().build_component(Learner, name).clone(base=RowRecorder(), **arguments)
    train_learner(learner, *make_timed_rows(60), SCHEMA)
    assert (np.array(rows)[:, -1] >= FIRST_TIME).all()
    assert (np.array(rows)[:, :-1] == 0).any()


@pytest.mark.parametrize("name", ["arf", "cspt"])
def test_a_member_predicts_the_same_beside_one_that_uses_time(name):
    member = get_default_registry().build_component(Learner, name)
    X, y = make_timed_rows(600)
    timed = train_learner(Voting(members=[member, TimedSpy()]), X, y, SCHEMA)
    untimed = train_learner(Voting(members=[member, Spy()]), X[:, :-1], y, remove_time_feature(SCHEMA))
    np.testing.assert_array_equal(timed.predict_proba(X), untimed.predict_proba(X[:, :-1]))


def fit_learner(learner, X, y):
    learner.check(SCHEMA)
    learner.start(SCHEMA, np.random.default_rng(0))
    learner.fit(X, y)
    assert learner.predict_proba(X).shape == (len(y), 2)
    return learner


def test_batch_stacking_gives_the_time_only_to_the_members_that_use_it():
    X, y = make_timed_rows(40)
    learner = fit_learner(Stacking(members=[TimedTableSpy(), TableSpy()], combiner=TableSpy()), X, y)
    timed_member, other_member = learner._members
    np.testing.assert_array_equal(timed_member.X, X)
    np.testing.assert_array_equal(other_member.X, X[:, :-1])
    assert other_member.schema.time_index is None
    assert learner._combiner.schema.time_index is None


def test_batch_stacking_refuses_a_combiner_that_uses_time():
    with pytest.raises(Unsupported, match="does not pass the time on"):
        Stacking(combiner=TimedTableSpy()).check(SCHEMA)


@pytest.mark.parametrize("view", [None, [2, 0]])
def test_both_views_of_co_training_end_with_the_time(view):
    X, y = make_timed_rows(40)
    for model in fit_learner(CoTraining(base=TimedTableSpy(), view=view), X, y)._models:
        assert model.schema.time_index == 2
        np.testing.assert_array_equal(model.X[:, -1], X[:, -1])
