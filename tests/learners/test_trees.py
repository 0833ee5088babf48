"""Naive Bayes and the Hoeffding trees against formulas and a naive implementation."""

import numpy as np
import pytest
from scipy.stats import norm

from platform_core import DataError
from skewstream.fast.model import Row
from skewstream.fast.tree.criteria import InformationGain
from skewstream.fast.tree.hoeffding import Tree
from skewstream.fast.tree.splitter import NO_TEST
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.algorithm_level.naive_bayes import NaiveBayesModel
from support.naive import NaiveTree
from support.rows import create_schema, generate_drifting_rows, generate_mixed_rows, start_learner


@pytest.mark.parametrize(("n_numeric", "n_classes"), [(3, 2), (11, 10)])
def test_the_survey_variant_of_naive_bayes_equals_the_formula(n_numeric, n_classes):
    schema, X, y = generate_mixed_rows(900, n_numeric, shares=[1 / n_classes] * n_classes, missing=0.1)
    learner = start_learner("naive_bayes", schema, variant="survey")
    learner.learn(X, y)
    for x, proba in zip(X[:20], learner.predict_proba(X[:20]), strict=True):
        votes = np.bincount(y).astype(float)
        for c, j in np.ndindex(n_classes, len(x)):
            observed = X[(y == c) & ~np.isnan(X[:, j]), j]
            if j < n_numeric and not np.isnan(x[j]):
                votes[c] *= norm.pdf(x[j], observed.mean(), observed.std(ddof=1))
            elif not np.isnan(x[j]):
                votes[c] *= (np.sum(observed == x[j]) + 1) / (len(observed) + observed.max() + 1)
        np.testing.assert_allclose(proba, votes / votes.sum(), rtol=1e-8, atol=1e-300)


@pytest.mark.parametrize(("variant", "tolerance"), [("survey", 1e-8), ("default", 0.005)])
def test_a_weight_counts_as_repeats(variant, tolerance):
    """The default refits its variance priors by row count, so the two models' priors differ slightly."""
    schema, X, y = generate_mixed_rows(100)
    weighted = start_learner("naive_bayes", schema, variant=variant)
    repeated = start_learner("naive_bayes", schema, variant=variant)
    repeat_counts = 1 + y + (X[:, 0] > 0)
    weighted.learn(X, y, repeat_counts.astype(float))
    repeated.learn(X.repeat(repeat_counts, axis=0), y.repeat(repeat_counts))
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), rtol=tolerance)


@pytest.mark.parametrize("variant", ["default", "survey"])
def test_overflowing_densities_preserve_the_predicted_class(variant):
    schema, X, y = generate_mixed_rows(200, n_numeric=300, cardinalities=())
    learner = start_learner("naive_bayes", schema, variant=variant)
    learner.learn(X * 1e-6, y)
    assert (learner.predict_proba(X * 1e-6).argmax(axis=1) == y).all()


@pytest.mark.parametrize(
    ("n_numeric", "minority"), [(1, 0.4), (2, 0.4), (3, 0.4), (3, 0.03), (5, 0.4), (10, 0.4)]
)
@pytest.mark.parametrize("variant", ["default", "survey"])
def test_the_tree_matches_a_naive_implementation(n_numeric, minority, variant):
    schema, X, y = generate_mixed_rows(
        4000, n_numeric, shares=(1 - minority, minority), missing=0.02, seed=n_numeric
    )
    settings = {"grace_period": 100, "split_confidence": 0.1, "leaf_prediction": "majority"}
    proba = start_learner("hoeffding_tree", schema, variant=variant, **settings).test_then_train(X, y)
    naive = NaiveTree(schema.cardinalities, np.zeros(2), 100, 0.1, variant == "survey")
    votes = []
    for x, label in zip(X, y, strict=True):
        votes.append(naive.find_node(x).weights.copy())
        naive.learn(x, label)
    assert any(child.get_branch for child in naive.children)
    np.testing.assert_allclose(proba[1:], votes[1:] / np.sum(votes[1:], axis=1, keepdims=True), atol=1e-8)


@pytest.mark.parametrize("n_numeric", [2, 4, 9])
def test_pruning_split_searches_by_the_merit_bound_changes_no_split(n_numeric):
    class UnboundedGain(InformationGain):
        def compute_max_merit(self, class_weights):
            return np.inf

    class ExhaustiveTree(HoeffdingTree):
        def build(self, schema, rng):
            return Tree(schema, self.tree_config, UnboundedGain(self.least_branch_share))

    schema, X, y = generate_mixed_rows(40_000, n_numeric, shares=(0.98, 0.02), missing=0.02)
    pruned, exhaustive = (
        start_learner(tree, schema, grace_period=20, split_confidence=0.05)
        for tree in (HoeffdingTree, ExhaustiveTree)
    )
    np.testing.assert_array_equal(pruned.test_then_train(X, y), exhaustive.test_then_train(X, y))
    assert pruned.model.n_nodes > 20


def test_models_of_different_classes_can_share_a_row():
    schema, X, y = generate_mixed_rows(50, shares=(0.4, 0.3, 0.3))
    expected_learner = start_learner("naive_bayes", schema)
    row = Row(5)
    with np.errstate(all="ignore"):
        model = NaiveBayesModel(schema, True)
        binary_model = NaiveBayesModel(create_schema(3, (3, 4)), True)
        for values, label in zip(X, y, strict=True):
            row.take(values)
            model.votes_for(row)
            binary_model.learn(row, int(label > 0), 1.0)
            model.learn(row, label, 1.0)
        votes = model.votes_for(row)
    expected_learner.learn(X, y)
    np.testing.assert_allclose(votes / votes.sum(), expected_learner.predict_proba_one(X[-1]))


@pytest.mark.parametrize("name", ["hoeffding_tree", "hat"])
def test_a_tree_stops_growing_at_its_memory_limit_and_still_predicts(name):
    schema, X, y = generate_mixed_rows(60_000, shares=(0.5, 0.5))
    fast_growth = {"grace_period": 10, "tie_threshold": 1}
    capped = start_learner(name, schema, max_megabytes=0.5, **fast_growth)
    free = start_learner(name, schema, **fast_growth)
    proba = capped.test_then_train(X, y)
    free.learn(X, y)
    assert capped.size_bytes() < 1.5 * 2**20 < free.size_bytes() / 2
    assert np.mean(proba[-5000:].argmax(axis=1) == y[-5000:]) > 0.75


@pytest.mark.parametrize("variant", ["default", "survey"])
def test_hat_recovers_from_a_reversal_unlike_the_plain_tree(variant):
    schema, X, y = generate_drifting_rows(16_000)
    hat = start_learner("hat", schema, variant=variant)
    plain = start_learner("hoeffding_tree", schema)
    is_correct = [
        learner.test_then_train(X, y).argmax(axis=1)[9000:10_000] == y[9000:10_000]
        for learner in (hat, plain)
    ]
    assert is_correct[0].mean() > 0.9 > is_correct[1].mean()
    assert any(8000 < event.instance < 9000 for event in hat.events())


def test_hat_leaks_no_node_or_slot_when_replacing_subtrees():
    schema, X, y = generate_mixed_rows(60_000, shares=(0.5, 0.5))
    y = np.where(np.arange(len(y)) // 3000 % 2, 1 - y, y)
    learner = start_learner("hat(grace_period=30, tie_threshold=0.2)", schema)
    learner.learn(X, y)
    tree = learner.model
    in_use = [0]
    for index in in_use:
        in_use += tree.get_children(index)
        if (guard := tree.node_states[index].monitor) >= 0 and tree.monitors[guard].alternate >= 0:
            in_use.append(tree.monitors[guard].alternate)
    slots = [tree.nodes[index].slot for index in in_use if tree.nodes[index].slot >= 0]
    for size, first in enumerate(tree.free_blocks):
        while first >= 0:
            in_use += range(first, first + size)
            first = tree.nodes[first].first_child
    free = tree.observers.first_free
    while free >= 0:
        slots.append(free)
        free = tree.observers.next_free[free]
    assert len(learner.events()) > 15
    assert sorted(in_use) == [0, *range(2, tree.n_nodes)]
    assert sorted(slots) == list(range(tree.observers.n_slots))


@pytest.mark.parametrize("name", ["hdvfdt", "ghvfdt"])
def test_hellinger_trees_separate_a_rare_class_except_in_the_survey_variant(name):
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.01).astype(np.int64)
    X = np.column_stack(
        [rng.random(4000), np.where(y, 0.95 + 0.05 * rng.random(4000), 0.8 * rng.random(4000))]
    )
    roots = {}
    for variant in ("default", "survey"):
        learner = start_learner(name, create_schema(2), variant=variant, grace_period=4000)
        learner.learn(X, y)
        root = learner.model.nodes[0]
        roots[variant] = root.test != NO_TEST and root.feature == 1 and 0.8 < root.threshold < 0.95
    assert roots == {"default": True, "survey": False}


def test_infinities_count_as_missing_at_every_index_of_a_wide_row():
    schema, X, y = generate_mixed_rows(500, n_numeric=17, missing=0.1)
    invalid = np.where(np.isnan(X), np.inf * (2 * y[:, None] - 1), X)
    with_nans, with_infinities = (
        start_learner("naive_bayes", schema).test_then_train(rows, y) for rows in (X, invalid)
    )
    np.testing.assert_array_equal(with_nans, with_infinities)


def test_out_of_range_input_is_rejected_or_counts_as_missing():
    schema, X, y = generate_mixed_rows(500)
    learner = start_learner("hoeffding_tree", schema)
    learner.learn(X, y)
    invalid = learner.predict_proba_one([np.inf, 0, 0, 1e9, -2])
    np.testing.assert_array_equal(invalid, learner.predict_proba_one([np.nan, 0, 0, np.nan, np.nan]))
    for call in (
        lambda: learner.learn_one(X[0], 2),
        lambda: learner.predict_proba_one(X[0, :3]),
        lambda: learner.test_then_train(X, y[:10]),
        lambda: learner.learn(X, y - 2),
    ):
        with pytest.raises(DataError):
            call()
