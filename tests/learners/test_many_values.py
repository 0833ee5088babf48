"""High-cardinality nominal features, whose counts are stored sparsely."""

import numpy as np
import pytest

from skewstream.fast.tree.categories import MAX_DENSE_CARDINALITY
from skewstream.fast.tree.splitter import EQUALITY, MULTIWAY
from support.rows import RecordingLearner, create_schema, generate_mixed_rows, start_learner


@pytest.mark.parametrize(
    "spec",
    [
        "naive_bayes",
        *(f"{tree}(binary_only=true, split_confidence=0.1)" for tree in ("hoeffding_tree", "hat")),
    ],
)
@pytest.mark.parametrize(("variant", "declared_count"), [("survey", 7), ("default", 32)])
def test_declaring_more_values_than_occur_changes_nothing(spec, variant, declared_count):
    _, X, y = generate_mixed_rows(6000, n_numeric=2, cardinalities=(7, 3), missing=0.05)
    few, many = (
        start_learner(spec, schema, variant=variant).test_then_train(X, y)
        for schema in (create_schema(2, (declared_count, 3)), create_schema(2, (10_000, 3)))
    )
    np.testing.assert_allclose(few, many)


def test_synthetic_instances_get_the_mode_of_a_high_cardinality_feature():
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.2).astype(int)
    values = np.where(y & (rng.random(3000) < 0.3), 4321, rng.integers(10_000, size=3000))
    learner = start_learner(
        "vfc_smote", create_schema(0, (10_000,)), base=RecordingLearner(), reset_on_drift=False
    )
    learner.learn(values[:, None], y)
    learnt_values = [x[0] for x, _, _ in learner.model.base.learner.training_calls]
    assert learnt_values.count(4321) - np.sum(values == 4321) == len(learnt_values) - len(y) > 1000


@pytest.mark.parametrize("n_classes", [2, 11])
@pytest.mark.parametrize("variant", ["default", "survey"])
def test_naive_bayes_counts_each_of_many_values(n_classes, variant):
    rng = np.random.default_rng(0)
    values = rng.integers(2000, size=9000)
    y = rng.integers(n_classes, size=9000)
    weights = rng.random(9000)
    learner = start_learner("naive_bayes", create_schema(0, (2000,), n_classes), variant=variant)
    learner.learn(values[:, None], y, weights)
    counts = np.zeros((2000, n_classes))
    max_values = [values[y == c].max() for c in range(n_classes)]
    np.add.at(counts, (values, y), weights)
    totals = counts.sum(axis=0)
    if variant == "survey":
        votes = totals * (counts + 1) / (totals + max_values + 1)
    else:
        pooled = counts.sum(axis=1, keepdims=True) / totals.sum()
        votes = totals * np.where(pooled > 0, (counts + 32 * pooled) / (totals + 32), 1)
    expected = votes / votes.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(learner.predict_proba(np.arange(2000)[:, None]), expected)


@pytest.mark.parametrize(
    ("n_values", "test"), [(MAX_DENSE_CARDINALITY, MULTIWAY), (MAX_DENSE_CARDINALITY + 1, EQUALITY)]
)
def test_only_low_cardinality_features_get_multiway_splits(n_values, test):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(400) < 0.5, rng.choice([5, 77], 400), rng.integers(n_values, size=400))
    learner = start_learner("hoeffding_tree", create_schema(0, (n_values,)), grace_period=400)
    learner.learn(values[:, None], (values == 77) | (values % 10 == 0))
    root = learner.model.nodes[0]
    assert root.test == test
    assert test == MULTIWAY or root.threshold == 77


@pytest.mark.parametrize(("spec", "n_classes"), [("arf", 2), ("rose", 100)])
def test_memory_depends_on_observed_values_not_declared_ones(spec, n_classes):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=4000), rng.integers(10_000, size=(4000, 2))])
    learner = start_learner(spec, create_schema(1, (10_000, 10_000), n_classes))
    learner.learn(X, X[:, 1] % n_classes)
    assert learner.size_bytes() < 100 * 2**20


def test_the_memory_limit_includes_sparse_counts():
    rng = np.random.default_rng(0)
    learner = start_learner("hoeffding_tree", create_schema(0, (100_000,) * 3), max_megabytes=0.5)
    learner.learn(rng.integers(100_000, size=(50_000, 3)), rng.integers(2, size=50_000))
    assert learner.size_bytes() < 2**20


def test_sparse_count_storage_is_reused_after_a_split():
    schema, X, y = generate_mixed_rows(30_000, cardinalities=(1000,), shares=(0.5, 0.5))
    learner = start_learner("hoeffding_tree", schema, grace_period=50, tie_threshold=0.3)
    learner.learn(X, y)
    assert learner.model.n_nodes > 50
    assert learner.model.observers.categories.sparse_counts.n_used < len(y) / 4
