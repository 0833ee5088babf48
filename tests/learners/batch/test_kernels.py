"""Kernel methods, one-class learners and hierarchical decomposition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from skewstream.tables import standardise_rows
from support.tables import fit_learner, make_blob_table, make_rng, make_table

TABLE = make_blob_table((180, 20))
POINTS = standardise_rows(TABLE.schema, TABLE.X)


@pytest.mark.parametrize(("name", "class_weight"), [("svm", None), ("cost_svm", {0: 1, 1: 9})])
def test_svm_probability_is_sigmoid_of_margin(name, class_weight):
    margins = SVC(class_weight=class_weight).fit(POINTS, TABLE.y).decision_function(POINTS)
    assert_allclose(fit_learner(name, TABLE).predict_proba(TABLE.X)[:, 1], expit(margins), atol=1e-3)


def test_fuzzy_membership_decreases_with_distance_from_class_centre():
    table = make_table([-2, -1, 0, 1, 2, 9, 10, 11], [0] * 5 + [1] * 3)
    weights = fit_learner("fuzzy_svm(costs=[1, 4])", table).apply_cost_weights(table).weights
    assert_allclose(weights, [0, 0.5, 1, 0.5, 0, 0, 4, 0], atol=1e-4)


def test_proximal_svm_matches_balanced_ridge_regression():
    ridge = Ridge(alpha=1 / 100, fit_intercept=False)
    ridge.fit(np.c_[POINTS, np.ones(200)], 2 * TABLE.y - 1, 1 / TABLE.sizes[TABLE.y])
    assert_allclose(fit_learner("proximal_svm", TABLE).planes[:, 0], ridge.coef_)


def test_gsvm_selects_minority_and_support_vector_granules():
    granule = SVC(kernel="linear").fit(POINTS, TABLE.y).support_
    first = fit_learner("gsvm_ru(rounds=1)", TABLE).is_selected
    assert set(np.flatnonzero(first)) == {*granule, *TABLE.minority}
    overlapping = make_blob_table((400, 40), gap=2.5)
    one_round, ten_rounds = (
        fit_learner("gsvm_ru", overlapping, rounds=rounds).is_selected for rounds in (1, 10)
    )
    assert (one_round <= ten_rounds).all()
    assert one_round.sum() < ten_rounds.sum() < 440


def test_boundary_alignment_matches_svm_on_full_transformed_kernel():
    support = SVC(gamma=0.5).fit(POINTS, TABLE.y).support_
    vectors = POINTS[support]
    is_minority = TABLE.y[support] == 1
    squared_distances = ((POINTS[:, None] - vectors) ** 2).sum(axis=2)
    widths = np.where(is_minority[:, None] != is_minority, squared_distances[support], np.inf).min(axis=0)
    g = np.exp(
        -squared_distances / (widths * np.where(is_minority, (~is_minority).sum() / is_minority.sum(), 1))
    ).sum(axis=1)
    kernel = np.outer(g, g) / g.mean() ** 2 * rbf_kernel(POINTS, gamma=0.5)
    margins = SVC(kernel="precomputed").fit(kernel, TABLE.y).decision_function(kernel)
    assert_allclose(
        fit_learner("boundary_alignment", TABLE).predict_proba(TABLE.X)[:, 1], expit(margins), atol=5e-3
    )


def test_one_class_svm_fits_without_minority_rows():
    table = make_blob_table((400, 0))
    model = fit_learner("ocsvm", table)
    assert model.predict_proba(table.X).argmax(axis=1).mean() == pytest.approx(0.1, abs=0.02)
    assert model.predict_proba(np.array([[0.0, 0], [9, 9]])).argmax(axis=1).tolist() == [0, 1]
    assert (
        fit_learner("ocsvm(target=minority)", make_blob_table(gap=9))
        .predict_proba(np.array([[-9.0, 0]]))
        .argmax()
        == 0
    )


def test_robust_one_class_svm_excludes_outliers():
    table = make_table(
        np.r_[make_rng().normal(size=(185, 2)), make_rng(1).normal(8, 0.1, (15, 2))], [0] * 200
    )
    outlier = np.array([[8.0, 8.0]])
    plain, robust = (
        fit_learner(name, table, nu=0.05).predict_proba(outlier)[0, 1] for name in ("ocsvm", "robust_ocsvm")
    )
    assert plain < 0.52
    assert robust > 0.8


def test_hierarchical_decomposition_detects_minority_cluster_and_outlier():
    # Two majority clusters, a minority cluster, and a minority outlier beside the first.
    values = np.r_[np.linspace(0, 1, 15), np.linspace(10, 11, 15), np.linspace(20, 21, 5), 3]
    table = make_table(np.c_[make_rng().normal(size=36), values], [0] * 30 + [1] * 6)
    model = fit_learner("hierarchical_decomposition(n_clusters=3)", table)
    assert [level.columns.tolist() for level in model.levels] == [[False, True]]
    assert_array_equal(model.predict_proba(table.X).argmax(axis=1), table.y)


def test_only_rows_of_clusters_with_errors_reach_next_level():
    model = fit_learner("hierarchical_decomposition", TABLE)
    first = model.levels[0]
    scores, clusters = first.score_points(POINTS)
    is_final = first.is_final[clusters]
    assert len(model.levels) > 1
    assert set(clusters[(scores > 0.5) != TABLE.y]) == set(np.flatnonzero(~first.is_final))
    assert_array_equal(model.predict_proba(TABLE.X)[is_final, 1], scores[is_final])
