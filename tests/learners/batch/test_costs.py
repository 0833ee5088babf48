"""Cost-sensitive batch learners."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

from platform_core import Unsupported
from support.tables import (
    fit_learner,
    make_blob_table,
    make_recording_learner,
    make_table,
    start_batch_learner,
)


def test_costs_default_to_class_size_ratio():
    base, training_tables = make_recording_learner()
    fit_learner("cost_weighting", make_table(np.arange(5), [0, 0, 0, 0, 1]), base=base)
    assert_array_equal(training_tables[0].weights, [1, 1, 1, 1, 4])


def test_costs_require_one_value_per_class():
    table = make_blob_table((5, 5, 5))
    with pytest.raises(Unsupported, match="2 costs for 3 classes"):
        start_batch_learner("cost_svm(costs=[1, 5])", table).check(table.schema)


def test_metacost_relabels_by_minimum_expected_cost():
    base, training_tables = make_recording_learner()
    fit_learner(
        "metacost(costs=[1, 4], n_members=3)", make_table([0.1, 0.19, 0.21, 0.9], [1, 0, 0, 0]), base=base
    )
    assert training_tables[-1].y.tolist() == [0, 0, 1, 1]  # the break-even probability is 1 / (1 + 4)


def test_threshold_moves_between_classes():
    table = make_table([0.0, 0.02, 0.05, 0.1, 0.2, 0.3], [0, 0, 0, 0, 1, 1])
    tuned = fit_learner("threshold_moving", table, base=make_recording_learner()[0])
    assert_allclose(tuned.predict_proba(np.array([[0.15]])), [[0.5, 0.5]])
    untuned = fit_learner(
        "threshold_moving(tune=false, costs=[1, 9])", table, base=make_recording_learner()[0]
    )
    assert_allclose(untuned.predict_proba(np.array([[0.1]])), [[0.5, 0.5]])


def test_cost_bayes_matches_naive_bayes_with_scaled_priors():
    table = make_blob_table((90, 10))
    expected = GaussianNB(priors=[0.75, 0.25]).fit(table.X, table.y).predict_proba(table.X)
    assert_allclose(
        fit_learner("cost_bayes(costs=[1, 3])", table).predict_proba(table.X), expected, atol=1e-6
    )


def test_cost_tree_prunes_splits_that_do_not_reduce_cost():
    table = make_table(np.repeat([0, 1], 10), [0] * 18 + [1] * 2)
    X = np.array([[0.0], [1.0]])
    assert_allclose(fit_learner("cost_tree(costs=[1, 3])", table).predict_proba(X)[:, 1], 7 / 26)
    assert_allclose(fit_learner("cost_tree(costs=[1, 5])", table).predict_proba(X)[:, 1], [1 / 12, 11 / 20])


def test_cost_tree_prefers_lower_cost_to_lower_impurity():
    # The first feature gives 200 errors. The second gives 202, but has a pure child, which Gini prefers.
    first = np.repeat([0, 1, 0, 1], [300, 100, 100, 300])
    second = np.repeat([0, 1, 0], [202, 198, 400])
    table = make_table(np.c_[first, second], np.repeat([0, 1], 400))
    assert fit_learner("cost_tree(max_depth=1)", table).tree.nodes["feature"][0] == 0
    assert fit_learner("decision_tree(max_depth=1)", table).tree.nodes["feature"][0] == 1


@pytest.mark.parametrize("scaled_quantity", ["loss", "rate", "targets", "probabilities"])
def test_every_cost_mlp_variant_gives_cost_weighted_probabilities(scaled_quantity):
    table = make_table(np.repeat([0, 1], 100), np.repeat([0, 1, 0, 1], [90, 10, 50, 50]))
    model = fit_learner("cost_mlp(costs=[1, 3], rate=0.002)", table, place=scaled_quantity)
    assert_allclose(model.predict_proba(np.array([[0.0], [1.0]]))[:, 1], [0.25, 0.75], atol=0.03)


def test_cost_mlp_fits_xor():
    table = make_table(np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1)), [0, 1, 1, 0] * 25)
    assert_allclose(fit_learner("cost_mlp", table).predict_proba(table.X)[:, 1], table.y, atol=0.1)
