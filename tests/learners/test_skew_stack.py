"""`skew_stack`, its members and its decision rule."""

from collections import deque

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, recall_score, roc_auc_score

import skewstream as ss
from platform_core import Learner
from skewstream.fast import ObjectiveRule, Row, kernel
from skewstream.fast.dense.blocks import multiply_matrices
from skewstream.fast.priors import ClassPriors
from skewstream.learners.stacking.combiner import Combiner
from skewstream.learners.stacking.memory import ReplayMemory
from support.rows import create_schema, generate_drifting_rows, generate_mixed_rows, start_learner

MEMBERS = ["replay_network", "replay_boosting", "replay_knn"]


class FirstFeature(Learner):
    """A Python member whose log-odds are the first feature."""

    def start(self, schema, rng):
        pass

    def predict_proba_one(self, x):
        return expit([-x[0], x[0]])

    def learn_one(self, x, y, weight=1.0):
        pass


def predict_prequentially(name, X, y, cardinalities=(), **arguments):
    schema = create_schema(X.shape[1] - len(cardinalities), cardinalities, y.max() + 1)
    return start_learner(name, schema, **arguments).test_then_train(X, y)


def compute_kappa(y, proba, start=0):
    return cohen_kappa_score(y[start:], proba[start:].argmax(axis=1))


def compute_g_mean(y, proba, start=0):
    recalls = recall_score(y[start:], proba[start:].argmax(axis=1), average=None)
    return recalls.prod() ** (1 / len(recalls))


def generate_gaussian_rows(row_count, minority_share, separation):
    """Return two features, the labels, and the true probability of the minority class."""
    rng = np.random.default_rng(0)
    y = (rng.random(row_count) < minority_share).astype(np.int64)
    X = rng.normal(size=(row_count, 2)) + y[:, None] * [separation, 0]
    log_odds = separation * X[:, 0] - separation**2 / 2 + np.log(minority_share / (1 - minority_share))
    return X, y, expit(log_odds)


def predict_with_delay(learner, X, y, delay):
    proba = []
    for index, x in enumerate(X):
        proba.append(learner.predict_proba_one(x))
        if index >= delay:
            learner.learn_one(X[index - delay], y[index - delay])
    return np.array(proba)


@kernel
def multiply_transposed(product, left, right):
    multiply_matrices(product, left.T, right, len(product))


def test_the_matrix_product_matches_numpy():
    rng = np.random.default_rng(0)
    left = rng.normal(size=(7, 12)).astype(np.float32)
    right = rng.normal(size=(7, 64)).astype(np.float32)
    product = np.empty((12, 64), np.float32)
    multiply_transposed(product, left, right)
    np.testing.assert_allclose(product, left.T @ right, atol=1e-5)


def test_the_networks_gradient_matches_finite_differences():
    schema, X, y = generate_mixed_rows(200, shares=(0.5, 0.3, 0.2), missing=0.1)
    learner = start_learner("replay_network", schema, n_units=32, interval=4, n_replays=4)
    learner.learn(X, y)
    model = learner.model
    slots = model.batch_slots
    model.transposed_hidden[:] = model.hidden.values.T
    model._run_forward_pass()
    model._run_backward_pass()
    layers = (model.inputs, model.hidden, model.outputs)
    weights = [layer.values.astype(float) for layer in layers]

    def activate_units(sums):
        return np.c_[np.ones(len(sums)), np.maximum(sums, 0.02 * sums)[:, 1:]]

    def compute_loss(inputs, hidden, outputs):
        first = np.einsum("rf,rfu->ru", model.multipliers[slots], inputs[model.input_indices[slots]])
        proba = softmax(activate_units(activate_units(first) @ hidden) @ outputs[:3].T, axis=1)
        return -np.log(proba[np.arange(len(slots)), model.memory.labels[slots]]).sum()

    for index, layer in enumerate(layers):
        direction = np.random.default_rng(index).normal(size=layer.values.shape)
        shifted = list(weights)
        shifted[index] = weights[index] + 1e-7 * direction
        expected = (compute_loss(*shifted) - compute_loss(*weights)) / 1e-7
        assert (layer.gradients * direction).sum() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.6, 0.3, 0.1)])
def test_cached_margins_equal_those_of_the_current_trees(shares):
    schema, X, y = generate_mixed_rows(3000, 40, shares=shares, missing=0.1)
    learner = start_learner("replay_boosting", schema, memory=512, n_trees=10)
    learner.learn(X, y)
    model = learner.model
    slots = np.flatnonzero(model.memory.weights)
    expected = softmax(model.margins[:, slots].T + model.log_quotas, axis=1)
    np.testing.assert_allclose(learner.predict_proba(X[model.memory.arrivals[slots]]), expected, atol=1e-4)


@pytest.mark.parametrize("k", [1, 12, 40])
def test_neighbours_match_a_naive_search(k):
    schema, X, y = generate_mixed_rows(700, missing=0.05)
    learner = start_learner("replay_knn", schema, k=k, memory=256)
    learner.learn(X[:-20], y[:-20])
    model = learner.model
    stored = model.columns.reshape(-1, len(model.query), 32).transpose(0, 2, 1).reshape(256, -1)
    for x in X[-20:]:
        learner.predict_proba_one(x)
        distances = np.minimum(np.abs(stored - model.query), model.limits) @ model.feature_weights
        np.testing.assert_allclose(model.nearest_distances, np.sort(distances)[:k], rtol=1e-5)
        np.testing.assert_allclose(model.nearest_distances, distances[model.nearest_slots], rtol=1e-5)


def test_the_memory_keeps_each_classs_latest_rows_by_the_square_root_of_its_share():
    memory = ReplayMemory(create_schema(1), 128)
    arrivals = (deque(), deque())
    for index in range(3000):
        label = int(index % 10 == 0)
        memory.add_row(label, 1.0)
        arrivals[label].appendleft(index)
    for label, expected_size in enumerate((96, 32)):
        size = memory.queues[label].size
        assert size == pytest.approx(expected_size, abs=2)
        stored = [memory.arrivals[memory.get_slot(label, age)] for age in range(size)]
        assert stored == list(arrivals[label])[:size]


def test_priors_follow_a_frequent_class_quickly_and_remember_a_rare_one():
    priors = ClassPriors(3, 100)
    for index in range(10_000):
        priors.add_label(2 if index % 1000 == 0 else int(index > 9500), 1.0)
    priors.update_shares()
    assert priors.shares[1] > 0.95
    assert priors.shares[2] == pytest.approx(0.001, rel=0.4)


def test_the_combiner_converges_to_logistic_regression():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 3))
    y = (rng.random(2000) < expit(features @ [1.0, -0.5, 0.0])).astype(int)
    combiner = Combiner(np.zeros(3), 8, 2)
    for row, label in zip(features, y, strict=True):
        inputs = np.r_[np.zeros(8), row, np.zeros(5)]
        combiner.compute_probabilities(inputs)
        combiner.update_weights(inputs, label, 1.0)
    expected = LogisticRegression(C=0.05, fit_intercept=False).fit(features, y).coef_[0]
    np.testing.assert_allclose(combiner.weights[:3], expected, atol=0.06)


@pytest.mark.parametrize(
    ("objective", "compute_metric"), [("kappa", compute_kappa), ("g_mean", compute_g_mean)]
)
def test_each_objective_nearly_attains_the_best_threshold_on_the_true_probability(objective, compute_metric):
    X, y, truth = generate_gaussian_rows(20_000, 0.03, 2.0)
    thresholds = np.geomspace(0.01, 0.5, 15)
    best = max(compute_metric(y, np.c_[np.full(len(y), value), truth], 5000) for value in thresholds)
    proba = predict_prequentially("skew_stack", X, y, objective=objective)
    assert compute_metric(y, proba, 5000) > best - 0.03


@pytest.mark.parametrize("name", ["skew_stack", "thresholded(base=naive_bayes, metric='balanced')"])
def test_the_balanced_objective_is_between_the_other_two(name):
    X, y, _ = generate_gaussian_rows(10_000, 0.03, 1.5)
    names = ("skew_stack(objective='kappa')", name, "skew_stack(objective='g_mean')")
    alert_counts = [predict_prequentially(spec, X, y).argmax(axis=1).sum() for spec in names]
    assert alert_counts[0] < alert_counts[1] < alert_counts[2]


def test_probabilities_are_close_to_the_true_ones():
    X, y, truth = generate_gaussian_rows(20_000, 0.05, 2.0)
    proba = predict_prequentially("skew_stack", X, y, objective="probability")
    assert np.mean((proba[:, 1] - y)[5000:] ** 2) < 1.04 * np.mean((truth - y)[5000:] ** 2)
    assert proba[5000:, 1].mean() == pytest.approx(y[5000:].mean(), rel=0.1)


def test_a_minority_of_one_in_a_thousand_is_found_without_many_false_positives():
    X, y, _ = generate_gaussian_rows(50_000, 0.001, 5.0)
    proba = predict_prequentially("skew_stack", X, y)
    assert compute_kappa(y, proba, 10_000) > 0.7
    assert compute_g_mean(y, proba, 10_000) > 0.85


def test_it_learns_from_the_first_hundred_rows():
    X, y, _ = generate_gaussian_rows(200, 0.2, 4.0)
    assert compute_kappa(y, predict_prequentially("skew_stack", X, y), 50) > 0.8


def test_it_finds_two_informative_features_among_hundreds():
    X, y, _ = generate_gaussian_rows(3000, 0.1, 3.0)
    noise = np.random.default_rng(1).normal(size=(len(y), 300))
    assert compute_kappa(y, predict_prequentially("skew_stack", np.c_[noise, X], y), 1500) > 0.7


@pytest.mark.parametrize("name", ["replay_network", "replay_boosting"])
def test_members_learn_a_many_valued_feature(name):
    rng = np.random.default_rng(0)
    categories = rng.integers(300, size=8000)
    y = (rng.random(300) < 0.2).astype(np.int64)[categories]
    X = np.c_[rng.normal(size=len(y)), categories]
    assert roc_auc_score(y[4000:], predict_prequentially(name, X, y, (300,))[4000:, 1]) > 0.97


@pytest.mark.parametrize("name", MEMBERS)
@pytest.mark.parametrize(("factor", "offset"), [(1e-60, 0), (1e60, 0), (1e-3, 1.7e9)])
def test_units_and_offsets_beyond_single_precision_keep_the_score(name, factor, offset):
    X, y, _ = generate_gaussian_rows(1500, 0.2, 3.0)
    expected = compute_kappa(y, predict_prequentially(name, X, y))
    actual = compute_kappa(y, predict_prequentially(name, X * factor + offset, y))
    assert actual == pytest.approx(expected, abs=0.03)


def test_extreme_values_and_weights_leave_the_model_usable():
    schema, X, y = generate_mixed_rows(3000, missing=0.1)
    expected = compute_kappa(y, start_learner("skew_stack", schema).test_then_train(X, y), 2000)
    X[:1000:37, 0] = 1.7e308
    X[1:1000:41, 0] = -1.7e308
    X[:300, 1] = np.nan
    weights = np.full(2000, 1e-100)
    weights[5::400] = 1e-300
    learner = start_learner("skew_stack", schema)
    learner.learn(X[:2000], y[:2000], weights)
    assert compute_kappa(y[2000:], learner.predict_proba(X[2000:])) > expected - 0.07


@pytest.mark.parametrize("name", [*MEMBERS, "skew_stack"])
def test_weights_decide_between_contradictory_labels(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 1))
    is_heavy = rng.random(2000) < 0.5
    learner = start_learner(name, create_schema(1))
    learner.learn(X, ((X[:, 0] > 0) == is_heavy).astype(int), np.where(is_heavy, 20.0, 1.0))
    assert (learner.predict_proba(X).argmax(axis=1) == (X[:, 0] > 0)).mean() > 0.8


def test_a_sudden_drift_is_signalled_and_recovered_from_in_bounded_memory():
    schema, X, y = generate_drifting_rows(20_000, minority_share=0.1)
    learner = start_learner("skew_stack", schema)
    initial_size = learner.size_bytes()
    proba = learner.test_then_train(X, y)
    assert 10_000 < learner.events()[0].instance < 10_050
    assert compute_kappa(y[:11_000], proba[:11_000], 10_300) > 0.85
    assert learner.size_bytes() == initial_size


def test_the_previous_label_predicts_a_cycle_of_classes():
    y = np.arange(1500) % 4
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    assert compute_kappa(y, predict_prequentially("skew_stack", X, y), 500) > 0.99
    assert compute_kappa(y, predict_prequentially("skew_stack", X, y, previous_label=False), 500) < 0.1


@pytest.mark.parametrize("objective", ["kappa", "probability"])
@pytest.mark.parametrize("training_method", ["learn", "test_then_train"])
def test_a_batch_is_predicted_without_the_previous_label(objective, training_method):
    """The classes alternate, so the previous label would give a whole batch one class."""
    y = np.arange(3000) % 2
    X = 2 * (np.random.default_rng(0).normal(size=(len(y), 1)) + 2 * y[:, None] - 1)
    batches = []
    for previous_label in (True, False):
        arguments = {"members": [FirstFeature()], "objective": objective, "previous_label": previous_label}
        learner = start_learner("skew_stack", create_schema(1), **arguments)
        getattr(learner, training_method)(X[:2000], y[:2000])
        learner.predict_proba(X[2000:2500])
        learner.learn(X[2000:2500], y[2000:2500])
        batches.append(learner.predict_proba(X[2500:]))
        np.testing.assert_array_equal(learner.predict_proba(X[2500:][::-1])[::-1], batches[-1])
    np.testing.assert_array_equal(batches[0][2:], batches[1][2:])
    assert compute_kappa(y[2500:], batches[0]) > cohen_kappa_score(y[2500:], X[2500:, 0] > 0) - 0.03


def test_the_previous_label_is_not_used_after_an_unlabelled_row():
    y = np.arange(500) % 2
    X = np.zeros((len(y), 1))
    learner = start_learner("skew_stack", create_schema(1), members=[FirstFeature()], objective="probability")
    learner.learn(X, y)
    assert learner.predict_proba_one(X[0])[0] > 0.9
    learner.observe_one(X[0])
    assert learner.predict_proba_one(X[0])[0] == pytest.approx(0.5, abs=0.15)


def test_late_labels_train_on_the_previous_label_that_was_known_at_prediction_time():
    """Labels come in runs of 10, so the previous label is useless after a delay of 50 rows."""
    rng = np.random.default_rng(0)
    y = np.repeat(rng.integers(2, size=400), 10)
    X = 2 * (rng.normal(size=(len(y), 1)) + 2 * y[:, None] - 1)
    learner = start_learner("skew_stack", create_schema(1), members=[FirstFeature()], objective="kappa")
    expected = cohen_kappa_score(y[1000:], X[1000:, 0] > 0)
    assert compute_kappa(y, predict_with_delay(learner, X, y, 50), 1000) > expected - 0.03
    learner.start(create_schema(1), rng)
    assert compute_kappa(y, learner.test_then_train(X, y), 1000) > expected + 0.1


def test_late_labels_train_on_the_members_predictions_from_before_later_labels():
    """Nearby rows share a label, so the neighbours are right only once those rows' labels have arrived."""
    rng = np.random.default_rng(0)
    y = np.repeat(rng.integers(2, size=200), 20)
    X = np.repeat(rng.normal(size=(200, 4)), 20, axis=0) + rng.normal(0, 0.01, (len(y), 4))
    member_weights = []
    for delay in (0, 100):
        learner = start_learner("skew_stack(members=[replay_knn], previous_label=False)", create_schema(4))
        predict_with_delay(learner, X, y, delay)
        member_weights.append(learner.model.heads[0].combiner.weights[0])
    assert abs(member_weights[1]) < 0.15 < 0.5 < member_weights[0]


def test_a_saved_model_continues_like_the_original(tmp_path):
    model = ss.train_model("skew_stack", "agrawal(length=600)", seed=1)
    ss.save_model(model, tmp_path / "model")
    loaded = ss.load_model(tmp_path / "model")
    frame = ss.stream("agrawal(length=600, seed=2)").to_frame()
    labels = frame.pop(frame.columns[-1])
    for each in (model, loaded):
        each.learn_many(frame, labels)
    np.testing.assert_array_equal(loaded.predict_proba_many(frame), model.predict_proba_many(frame))


@pytest.mark.parametrize(("common_class_count", "is_chosen"), [(1, True), (2, False)])
def test_g_mean_favours_an_absent_class_only_if_it_is_the_second_class(common_class_count, is_chosen):
    rule = ObjectiveRule(common_class_count + 1, "g_mean")
    row = Row(1)
    for index in range(2000):
        label = index % common_class_count
        rule.add_outcome(row, np.eye(common_class_count + 1)[label], label, 1.0, True)
    proba = np.r_[np.full(common_class_count, 0.999 / common_class_count), 0.001]
    assert (rule.choose_class(row, proba) == common_class_count) == is_chosen
