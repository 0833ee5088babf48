"""The holdout protocol: its split, label masking and label budget."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skewstream as ss
from platform_core import NO_LABEL, BatchLearner, Learner, Method, SkewstreamError, SpecError
from platform_core.registry import get_default_registry
from platform_core.runner.evaluation import Evaluation
from skewstream.protocols.holdout import Holdout
from support.tables import InMemoryTableStream, make_recording_learner, make_table

# A row's feature is its index.
TABLE = make_table(np.arange(200), (np.arange(200) % 10 == 0).astype(int))


def collect_scored_rows(learner, table=TABLE, **settings):
    evaluation = Evaluation(
        get_default_registry().build_component(Method, learner),
        InMemoryTableStream(table=table),
        Holdout(**settings),
        seed=1,
    )
    return np.concatenate([predictions.rows for predictions in evaluation])


def test_the_three_sets_are_stratified_and_disjoint():
    base, seen = make_recording_learner()
    test = collect_scored_rows(base)
    validation = collect_scored_rows(base, scored="validation")
    train = seen[0].X[:, 0].astype(int)
    assert sorted([*train, *validation, *test]) == list(range(200))
    assert [TABLE.y[rows].sum() for rows in (train, validation, test)] == [12, 4, 4]


def test_without_shuffling_the_last_rows_are_tested():
    assert_array_equal(collect_scored_rows("decision_tree", shuffle=False), np.arange(160, 200))


def test_resampling_never_touches_test_rows():
    base, seen = make_recording_learner()
    test = collect_scored_rows(
        get_default_registry().build_component(Method, "pipeline(steps=[ros])", base=base)
    )
    assert seen[0].sizes.tolist() == [108, 108]
    assert not set(seen[0].X[:, 0]) & set(test)
    assert_array_equal(test, collect_scored_rows("knn"))


def test_a_passive_learner_spends_the_budget_at_random():
    base, seen = make_recording_learner()
    collect_scored_rows(base, labelled=0.25, budget=0.1)
    assert len(seen[0]) == 30 + 12


def test_a_pool_hides_labels_and_a_learner_cannot_raise_its_budget():
    class BudgetModifier(BatchLearner):
        def fit_pool(self, pool):
            assert (pool.y == NO_LABEL).sum() == 90
            pool.budget = 1000
            pool.ask(pool.unlabelled)

    with pytest.raises(SkewstreamError, match="more labels than its budget"):
        collect_scored_rows(BudgetModifier(), labelled=0.25, budget=0.1)


def test_a_stream_learner_receives_the_labels_it_queries():
    learnt = []
    observed = []

    class OddRowQuerier(Learner):
        def wants_label(self, x):
            return x[0] % 2 == 1

        def learn_one(self, x, y, weight=1.0):
            learnt.append(x[0])

        def observe_one(self, x):
            observed.append(x[0])

        def predict_proba_one(self, x):
            return np.ones(2)

    collect_scored_rows(OddRowQuerier(), labelled=0, budget=0.05, shuffle=False)
    assert (learnt, len(observed)) == ([1, 3, 5, 7, 9, 11], 114)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"train": 0.9}, "more than 1"),
        ({"train": 0.8, "scored": "validation"}, "no rows for validation"),
        ({"labelled": 0}, "needs a budget"),
        ({"budget": 0.1}, "labelled below 1"),
    ],
)
def test_inconsistent_settings_are_rejected(settings, reason):
    with pytest.raises(SpecError, match=reason):
        Holdout(**settings)


def test_the_checkerboard_is_the_published_design():
    X, y = ss.stream("checkerboard(variance=0.005)").to_arrays()
    squares = X.round().astype(int)
    counts = np.zeros((4, 4))
    np.add.at(counts, tuple(squares.T), 1)
    assert_array_equal(counts, np.where(np.indices((4, 4)).sum(axis=0) % 2, 125, 1250))
    assert_array_equal(y, squares.sum(axis=1) % 2)
    assert_allclose(np.cov((X - squares).T), 0.005 * np.eye(2), atol=3e-4)
    assert 60 < y[:1000].sum() < 120
