"""Invariance of batch learners and transformers to the representation of a table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from platform_core.conformance import check_invariances
from platform_core.registry import get_default_registry
from skewstream.tables import Encoding
from support.tables import fit_learner, make_blob_table, make_rng, make_table

TRAIN = make_blob_table((170, 30), width=3)
TEST = make_blob_table((170, 30), width=3, seed=1)


@pytest.mark.parametrize(
    "name",
    [
        *("knn", "svm", "ocsvm", "boundary_alignment", "gaussian_nb", "logistic"),
        *("pipeline(steps=[svd])", "pipeline(steps=[wrapper_select], base=knn)"),
    ],
)
def test_constant_features_do_not_change_probabilities(name):
    constants = np.tile([0, 0, 0, 0.1, 1e9], (200, 1))
    padded = make_table(np.c_[constants, TRAIN.X], TRAIN.y, nominal={0: 1, 1: 1, 2: 3})
    actual = fit_learner(name, padded).predict_proba(np.c_[constants, TEST.X])
    assert_allclose(actual, fit_learner(name, TRAIN).predict_proba(TEST.X), atol=0.01)


@pytest.mark.parametrize("name", ["random_forest(n_members=10)", "gbdt(n_members=10)", "svm", "gaussian_nb"])
def test_feature_scale_does_not_change_probabilities(name):
    actual = fit_learner(name, make_table(TRAIN.X * 2.0**-40, TRAIN.y)).predict_proba(TEST.X * 2.0**-40)
    assert_allclose(actual, fit_learner(name, TRAIN).predict_proba(TEST.X), atol=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_rare_and_unseen_binary_values_are_encoded_two_apart(unit):
    table = make_table(np.c_[np.arange(100) == 0, np.zeros(100)] * unit, np.arange(100) % 2)
    points = Encoding(table.schema, table.X).encode(np.array([[0, 0], [unit, unit]]))
    assert_allclose(points[1] - points[0], [2, 2])


def test_gaussian_nb_tolerates_sparse_features_absent_from_minority():
    counts = make_rng().integers(1, 9, (200, 20)) * (make_rng(1).random((200, 20)) < 0.02)
    table = make_table(np.c_[TRAIN.X, counts * (TRAIN.y == 0)[:, None]], TRAIN.y)
    predicted = fit_learner("gaussian_nb", table).predict_proba(np.c_[TEST.X, counts]).argmax(axis=1)
    assert (predicted == TEST.y).mean() > 0.85
    assert predicted[TEST.y == 1].mean() > 0.3


@pytest.mark.parametrize(
    "step", ["pca", "svd", "filter_select", "kmeans_smote", "smote", "enn", "near_miss_1"]
)
def test_transformers_pass_the_invariance_checks(step):
    report = check_invariances(f"pipeline(steps=[{step}], base=knn)", get_default_registry())
    assert {outcome.status for outcome in report.outcomes} == {"passed"}, str(report)
