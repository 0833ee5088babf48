"""Invariance of the default trees, naive Bayes and their ensembles to the representation of a table."""

import numpy as np
import pytest
from sklearn.metrics import recall_score
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from platform_core.fallbacks import collect_fallbacks
from skewstream.fast.feature_sampler import FixedSizeSampler
from skewstream.fast.model import Row
from skewstream.fast.random import Random
from skewstream.fast.structs import Pool
from support.rows import create_schema, generate_mixed_rows, start_learner

DETERMINISTIC_LEARNERS = ["naive_bayes", "hoeffding_tree", "hdvfdt", "ghvfdt"]


def generate_rows(row_count=3000, seed=0):
    """Return `X` with two informative numeric features, and `y` with a 10% minority class."""
    rng = np.random.default_rng(seed)
    y = (rng.random(row_count) < 0.1).astype(np.int64)
    return rng.normal(size=(row_count, 2)) + y[:, None] * [1.8, -1.5], y


def predict_prequentially(name, X, y, cardinalities=(), **arguments):
    """Return the prequential probabilities. The last `len(cardinalities)` columns of `X` are nominal."""
    schema = create_schema(X.shape[1] - len(cardinalities), cardinalities, y.max() + 1)
    return start_learner(name, schema, **arguments).test_then_train(X, y)


def compute_g_mean(name, X, y, cardinalities=(), **arguments):
    """Return the prequential G-mean over the second half of the rows."""
    predicted = predict_prequentially(name, X, y, cardinalities, **arguments).argmax(axis=1)
    half = len(y) // 2
    return np.sqrt(recall_score(y[half:], predicted[half:], average=None).prod())


@pytest.mark.parametrize("class_count", [2, 3, 10])
def test_naive_bayes_matches_scikit_learn_on_continuous_features(class_count):
    schema, X, y = generate_mixed_rows(20_000, 5, (), shares=[1 / class_count] * class_count)
    learner = start_learner("naive_bayes", schema)
    learner.learn(X, y)
    expected = GaussianNB().fit(X, y).predict_proba(X[:200])
    np.testing.assert_allclose(learner.predict_proba(X[:200]), expected, atol=0.005)


@pytest.mark.parametrize("class_count", [2, 3, 10])
def test_naive_bayes_equals_the_m_estimate_on_nominal_features(class_count):
    cardinalities = (2, 3, 5, 7) * 5
    schema, X, y = generate_mixed_rows(
        400, 0, cardinalities, shares=[1 / class_count] * class_count, missing=0.1
    )
    learner = start_learner("naive_bayes", schema)
    learner.learn(X, y)
    for x, proba in zip(X[:10], learner.predict_proba(X[:10]), strict=True):
        votes = np.bincount(y).astype(float)
        for j in np.flatnonzero(~np.isnan(x)):
            totals = np.bincount(y, ~np.isnan(X[:, j]))
            matches = np.bincount(y, X[:, j] == x[j])
            m = cardinalities[j]
            votes *= (matches + m * matches.sum() / totals.sum()) / (totals + m)
        np.testing.assert_allclose(proba, votes / votes.sum(), rtol=1e-7)


def test_naive_bayes_approximates_bernoulli_on_rare_flags():
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.3).astype(np.int64)
    X = (rng.random((20_000, 20)) < 0.003).astype(float)
    learner = start_learner("naive_bayes", create_schema(20))
    learner.learn(X, y)
    assert np.abs(learner.predict_proba(X) - BernoulliNB().fit(X, y).predict_proba(X)).mean() < 0.02


def test_a_flag_that_determines_a_rare_class_outweighs_its_prior():
    y = (np.arange(20_000) % 5000 == 100).astype(np.int64)
    proba = predict_prequentially("naive_bayes", y[:, None].astype(float), y)
    np.testing.assert_array_equal(proba[200:].argmax(axis=1), y[200:])


def test_a_class_without_values_of_a_feature_gets_the_pooled_density():
    rng = np.random.default_rng(0)
    y = np.arange(6400) % 3
    values = np.where(y == 2, np.nan, rng.normal(2.0 * y, 1))
    learner = start_learner("naive_bayes", create_schema(1, n_classes=3))
    learner.learn(values[:, None], y)
    votes = learner.predict_proba_one(np.array([1.0]))
    assert votes[2] > 0.2
    assert votes[0] / votes[1] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_likelihoods_of_thousands_of_features_stay_in_range(class_count, scale):
    cardinalities = (4,) * 1500
    _, X, y = generate_mixed_rows(200, 1000, cardinalities, shares=[1 / class_count] * class_count)
    X[:, :1000] *= scale
    proba = predict_prequentially("naive_bayes", X, y, cardinalities)
    np.testing.assert_array_equal(proba[100:].argmax(axis=1), y[100:])


def test_a_value_too_large_to_square_gives_the_class_priors():
    X, y = generate_rows(500)
    learner = start_learner("naive_bayes", create_schema(2))
    learner.learn(X, y)
    np.testing.assert_allclose(learner.predict_proba_one(np.array([1e200, 0])), np.bincount(y) / len(y))


@pytest.mark.parametrize("name", [*DETERMINISTIC_LEARNERS, "hat", "oob", "arf"])
def test_units_and_offsets_change_no_probability(name):
    _, X, y = generate_mixed_rows(3000, cardinalities=(), missing=0.05)
    X[:, 2] = X[:, 2] > 2
    rescaled = X * [1e-9, 1e3, 1e9] + [0, 1.7e9, 0]
    np.testing.assert_allclose(
        predict_prequentially(name, rescaled, y), predict_prequentially(name, X, y), atol=1e-4
    )


@pytest.mark.parametrize("name", DETERMINISTIC_LEARNERS)
def test_constant_columns_and_feature_order_change_no_probability(name):
    X, y = generate_rows(6000)
    padded = np.c_[X[:, ::-1], np.tile([0.1, 1e9, np.nan, 2, np.nan], (len(y), 1))]
    np.testing.assert_allclose(
        predict_prequentially(name, padded, y, (3, 3)), predict_prequentially(name, X, y), atol=1e-6
    )


@pytest.mark.parametrize("name", DETERMINISTIC_LEARNERS)
def test_permuting_classes_and_categories_permutes_the_probabilities(name):
    _, X, y = generate_mixed_rows(8000, shares=(0.6, 0.3, 0.1), missing=0.05)
    permutation = np.array([2, 0, 1])
    recoded = np.c_[X[:, :3], 2 - X[:, 3], 3 - X[:, 4]]
    actual = predict_prequentially(name, recoded, permutation[y], (3, 4))[:, permutation]
    np.testing.assert_allclose(actual, predict_prequentially(name, X, y, (3, 4)), atol=1e-6)


@pytest.mark.parametrize("name", [*DETERMINISTIC_LEARNERS, "hat", "oob", "esos_elm"])
def test_rare_flags_do_not_hide_the_minority(name):
    X, y = generate_rows()
    flags = np.random.default_rng(1).random((len(y), 40)) < 0.003
    assert compute_g_mean(name, np.c_[flags, X], y) > compute_g_mean(name, X, y) - 0.07


@pytest.mark.parametrize("name", [*DETERMINISTIC_LEARNERS, "hat", "oob", "arf", "smote_ob"])
def test_features_missing_for_the_minority_do_not_hide_it(name):
    X, y = generate_rows(5000)
    rng = np.random.default_rng(1)
    numbers = np.where(y == 1, np.nan, rng.normal(30, 8, len(y)))
    categories = np.where(y == 1, np.nan, rng.integers(3, size=len(y)))
    assert compute_g_mean(name, np.c_[numbers, X, categories], y, (3,)) > compute_g_mean(name, X, y) - 0.05


@pytest.mark.parametrize(("cardinalities", "imputed"), [((), 0.3), ((2,), 0.0)])
def test_a_missing_value_follows_the_mean_or_mode_and_is_learnt(cardinalities, imputed):
    y = (np.arange(1000) % 10 < 3).astype(np.int64)
    X = y[:, None] + (0.0 if cardinalities else np.linspace(0, 1e-3, 1000)[:, None])
    X[5::50] = np.nan
    schema = create_schema(1 - len(cardinalities), cardinalities)
    learner = start_learner("hoeffding_tree", schema, leaf_prediction="majority", grace_period=1000)
    learner.learn(X, y)
    tree = learner.model
    assert tree.nodes[0].naive_bayes_margin == pytest.approx(imputed, abs=0.01)
    child = tree.nodes[0].find_child(imputed)
    assert tree.weights[2:4].sum() == pytest.approx(1000)
    weight_before = tree.weights[child].sum()
    learner.learn_one(np.array([np.nan]), 1)
    assert tree.weights[child].sum() == pytest.approx(weight_before + 1)


def test_leveraging_bagging_finds_the_minority_in_many_weak_features():
    rng = np.random.default_rng(0)
    y = (rng.random(2500) < 0.1).astype(np.int64)
    assert compute_g_mean("lb", rng.normal(size=(2500, 400)) + 0.3 * y[:, None], y) > 0.75


def test_subsets_take_their_share_of_the_varying_features():
    sampler = FixedSizeSampler([round(0.6 * size) for size in range(21)], True)
    row = Row(20)
    for index in range(16):
        row.take(np.r_[np.arange(5.0) + index, np.ones(10), np.full(5, np.nan)])
        assert sampler.track_row(row) == (index == 15)
    random = Pool(Random, 1)[0]
    random.seed(1)
    subsets = np.zeros((100, 20), bool)
    for subset in subsets:
        with np.errstate(over="ignore"):  # the generator relies on integer wraparound
            sampler.draw_features(random, subset)
    assert set(subsets[:, :5].sum(axis=1)) == {3}
    assert set(subsets.sum(axis=1)) == {12}
    assert subsets.any(axis=0).all()


@pytest.mark.parametrize("name", ["srp", "rose", "kue"])
def test_constant_columns_leave_no_member_without_a_varying_feature(name):
    X, y = generate_rows(1000)
    learner = start_learner(name, create_schema(40))
    learner.learn(np.c_[X, np.ones((1000, 38))], y)
    models = [member if name == "kue" else member.model for member in learner.model.members]
    assert all(model.visible[:2].any() for model in models)


def test_hat_recovers_from_a_drift_at_its_memory_limit():
    schema, X, y = generate_mixed_rows(40_000, shares=(0.5, 0.5))
    y = np.where(np.arange(len(y)) < 30_000, y, 1 - y)
    learner = start_learner("hat", schema, max_megabytes=0.05, grace_period=30, tie_threshold=0.2)
    with collect_fallbacks({}) as facts:
        is_correct = learner.test_then_train(X, y).argmax(axis=1) == y
    assert is_correct[32_000:].mean() > is_correct[22_000:30_000].mean() - 0.03 > 0.7
    assert facts["trees_at_memory_limit"] == 1
    assert facts["subtrees_replaced_at_memory_limit"] >= 1


@pytest.mark.parametrize("name", ["smote_ob", "vfc_smote"])
def test_rows_for_which_the_sketch_has_no_points_are_counted(name):
    X, y = generate_rows(2000)
    learner = start_learner(name, create_schema(2))
    learner.learn(X, y, np.full(len(y), 0.01))  # no leaf reaches the weight `least_size`
    assert learner.facts()["unsampled_rows"] > 50
