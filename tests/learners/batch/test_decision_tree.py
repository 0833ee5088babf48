"""The CART decision tree, compared with scikit-learn and with an exhaustive search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from skewstream.learners.batch.trees import cart
from skewstream.tables import Table
from support.spies import make_numeric_schema
from support.tables import fit_learner, make_blob_table, make_rng, make_table


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize("sizes", [(500, 200), (300, 250, 150)])
def test_tree_matches_sklearn(criterion, missing, sizes):
    # Large leaves and random weights avoid ties, which the two implementations break differently.
    clean = make_blob_table(sizes, gap=0.7, width=4)
    X = clean.X.astype(np.float32).astype(float)
    X[make_rng(1).random(X.shape) < missing] = np.nan
    table = make_table(X, clean.y, make_rng(2).uniform(0.5, 2, len(X)))
    actual = fit_learner("decision_tree", table, max_depth=4, min_leaf=25, criterion=criterion)
    expected = DecisionTreeClassifier(criterion=criterion, max_depth=4, min_samples_leaf=25, random_state=0)
    expected.fit(X, table.y, table.weights)
    assert len(actual.tree.nodes) == expected.tree_.node_count
    assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-12)


def test_nominal_split_isolates_middle_category():
    table = make_table([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 0, 0], nominal={0: 4})
    proba = fit_learner("decision_tree(max_depth=1)", table).predict_proba(
        np.array([[0.0], [1], [2], [3], [np.nan]])
    )
    assert_array_equal(proba[:, 1], [0, 1, 0, 0, 0])


def test_split_can_separate_missing_values():
    table = make_table([1, 2, 3, np.nan, np.nan], [0, 0, 0, 1, 1])
    assert_array_equal(
        fit_learner("decision_tree", table).predict_proba(np.array([[99], [np.nan]]))[:, 1], [0, 1]
    )


def test_tree_separates_adjacent_and_infinite_values():
    table = make_table([-np.inf, 1, np.nextafter(1, 2), 1e308, np.inf], [1, 0, 1, 0, 1])
    assert_array_equal(
        fit_learner("decision_tree(max_depth=None)", table).predict_proba(table.X)[:, 1], table.y
    )


def test_seed_breaks_ties_between_features():
    table = make_table([[0, 0], [1, 1]], [0, 1])
    assert {fit_learner("decision_tree", table, seed).tree.nodes["feature"][0] for seed in range(10)} == {
        0,
        1,
    }


@pytest.mark.parametrize("spread", [1, 20])
def test_root_split_minimises_gini_for_skewed_weights(spread):
    generator = np.random.default_rng(spread)
    for _ in range(20):
        X = generator.random((60, 3))
        y = generator.integers(12, size=60)
        weights = generator.lognormal(0, spread, 60)
        table = Table(make_numeric_schema(3, 12), X, y, weights / weights.sum())
        root = cart.grow_tree(table, cart.GINI, 1, 1, generator).nodes[0]
        min_impurity = min(
            compute_gini(table, column <= threshold) for column in X.T for threshold in np.sort(column)[:-1]
        )
        assert compute_gini(table, X[:, root["feature"]] <= root["high"]) == pytest.approx(
            min_impurity, abs=1e-7
        )


def compute_gini(table, goes_left):
    sides = (np.bincount(table.y[side], table.weights[side]) for side in (goes_left, ~goes_left))
    return sum(side.sum() - side @ side / side.sum() for side in sides)
