"""Active and semi-supervised batch learners."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import SelfTrainingClassifier

from platform_core import NO_LABEL, Learner, Pool
from platform_core.registry import get_default_registry
from support.tables import (
    fit_learner,
    make_blob_table,
    make_recording_learner,
    make_rng,
    make_table,
    start_batch_learner,
)


def fit_pool(source, table, labelled, budget=0, **arguments):
    visible_labels = np.full(len(table), NO_LABEL)
    visible_labels[labelled] = table.y[labelled]
    learner = start_batch_learner(source, table, **arguments)
    pool = Pool(table.X, visible_labels, budget, table.y.take)
    learner.fit_pool(pool)
    return learner, pool


def predict_classes(learner, *rows):
    return learner.predict_proba(np.array(rows, float).reshape(len(rows), -1)).argmax(axis=1).tolist()


LINE = make_table(np.linspace(0, 1, 1000), (np.linspace(0, 1, 1000) > 0.5).astype(int))


def test_margin_active_queries_near_boundary_within_budget():
    _, pool = fit_pool(
        "margin_active(n_initial=2)", LINE, [0, 999], budget=20, base=make_recording_learner()[0]
    )
    queried = LINE.X[pool.y != NO_LABEL, 0][1:-1]
    assert len(queried) == 20
    assert np.abs(queried - 0.5).max() < 0.06


def test_cbal_queries_where_labelled_neighbours_disagree():
    learner, pool = fit_pool("cbal(n_candidates=1000)", LINE, np.arange(0, 1000, 25), budget=5)
    queried = np.setdiff1d(np.flatnonzero(pool.y != NO_LABEL), np.arange(0, 1000, 25))
    assert np.abs(queried - 512).max() <= 50
    assert learner.facts()["label_share"] == 0.045


@pytest.mark.parametrize("name", ["margin_active", "cbal"])
def test_active_learner_queries_share_of_labelled_table_including_every_class(name):
    base, training_tables = make_recording_learner()
    fit_learner(name, make_blob_table((298, 2)), base=base)
    assert len(training_tables[-1]) == 30
    assert training_tables[-1].sizes.all()


def test_smote_start_balances_initial_labels():
    base, training_tables = make_recording_learner()
    fit_pool("margin_active(smote_start=true)", LINE, [*range(8), 998, 999], budget=1, base=base)
    assert training_tables[0].sizes.tolist() == [8, 8]
    assert len(training_tables[-1]) == 17


def test_self_training_matches_sklearn():
    table = make_blob_table((120, 60))
    labelled = np.arange(20)
    actual, pool = fit_pool("self_training", table, labelled, base=LogisticRegression())
    expected = SelfTrainingClassifier(LogisticRegression()).fit(table.X, pool.y)
    assert_allclose(actual.predict_proba(table.X), expected.predict_proba(table.X), atol=1e-6)


def make_biased_label_table():
    """Return clusters around 0 and 6, preceded by six rows that alone would put the boundary at 1."""
    values = np.r_[-3, -2, -1, 3.2, 4, 5, make_rng().normal(0, 0.7, 100), make_rng(1).normal(6, 0.7, 100)]
    return make_table(values, np.repeat([0, 1, 0, 1], [3, 3, 100, 100]))


@pytest.mark.parametrize("name", ["em_mixture", "s3vm", "pipeline(steps=[ros], base=em_mixture)"])
def test_unlabelled_rows_move_boundary_to_low_density_region(name):
    table = make_biased_label_table()
    assert predict_classes(fit_learner(name, table[np.arange(6)]), 1.8, 5) == [1, 1]
    assert predict_classes(fit_pool(name, table, np.arange(6))[0], 1.8, 5) == [0, 1]


def test_s3vm_swaps_incorrect_initial_pseudo_labels():
    # Two horizontal strips. The labelled rows suggest a vertical boundary, which crosses both.
    positions = np.linspace(-1, 1, 40)
    X = np.r_[[[-0.3, -1], [0.3, 1]], np.c_[4 * positions, -np.ones(40)], np.c_[4 * positions, np.ones(40)]]
    table = make_table(X, np.repeat([0, 1, 0, 1], [1, 1, 40, 40]))
    assert predict_classes(fit_learner("s3vm", table[np.arange(2)]), [4, -1], [-4, 1]) == [1, 0]
    assert predict_classes(fit_pool("s3vm", table, [0, 1])[0], [4, -1], [-4, 1]) == [0, 1]


def test_label_spreading_follows_neighbour_graph():
    values = np.r_[np.arange(12.0), 15 + np.arange(4.0)]
    learner, _ = fit_pool("label_spreading(k=3, alpha=0.9)", make_table(values, [0] * 12 + [1] * 4), [2, 13])
    assert predict_classes(learner, 9, 16) == [0, 1]  # 9 is nearer to the labelled row of the other class


def test_co_training_transfers_labels_between_views():
    # The two features of each labelled row are equal, and no labelled row has the value 9.
    X = [[0, 0], [0, 0], [5, 5], [5, 5]] + [[0, 9]] * 5 + [[5, 5]] * 5
    table = make_table(X, [0, 0, 1, 1] + [0] * 5 + [1] * 5)
    options = {"view": [0], "base": "knn(k=1)"}
    query = np.array([[0.0, 9.0]])
    assert_allclose(
        fit_learner("co_training", table[np.arange(4)], **options).predict_proba(query), [[0.5, 0.5]]
    )
    assert_allclose(fit_pool("co_training", table, np.arange(4), **options)[0].predict_proba(query), [[1, 0]])


def test_sliding_window_buffers_unlabelled_rows_for_semi_supervised_base():
    table = make_biased_label_table()
    learner = get_default_registry().build_component(Learner, "sliding_window(base=em_mixture, every=206)")
    learner.start(table.schema, make_rng())
    learner.learn(table.X, np.where(np.arange(206) < 6, table.y, NO_LABEL))
    assert predict_classes(learner, 1.8, 5) == [0, 1]
