"""The algorithm-level learners against formulas, naive implementations and river."""

from dataclasses import replace

import numpy as np
import pytest

from platform_core import Detector, Feature, Schema, Signal
from skewstream.fast.tree.hoeffding import ROOT
from skewstream.learners.algorithm_level import gp_rules
from skewstream.learners.algorithm_level.balanced_knn import BalancedKnn
from skewstream.learners.algorithm_level.cspt import Cspt
from skewstream.learners.algorithm_level.focal_loss import FocalLoss
from skewstream.learners.algorithm_level.omcsl import Omcsl
from skewstream.learners.algorithm_level.one_class import HalfSpaceTrees, OneClassDecomposition, StreamOcsvm
from skewstream.learners.algorithm_level.os_elm import OsElmEnsemble, WeightedOsElm
from skewstream.learners.algorithm_level.prior_shift import PriorShift
from skewstream.learners.algorithm_level.replay import Cbrs, Qbr
from skewstream.learners.algorithm_level.weighted_mlp import WeightedMlp
from support.spies import Spy, make_blobs, make_numeric_schema, train_learner


def compute_sigmoid(z):
    return 1 / (1 + np.exp(-z))


def test_prior_shift_maps_the_prior_to_equal_probabilities():
    learner = PriorShift(base=Spy(answer=[0.9, 0.1]), decay=1 - 1e-9)
    train_learner(learner, np.zeros(100), np.tile([0] * 9 + [1], 10))
    assert learner.predict_proba_one(np.zeros(1)) == pytest.approx([0.5, 0.5], rel=1e-4)


def test_prior_shift_scales_an_absent_class_by_at_most_100():
    learner = train_learner(PriorShift(base=Spy()), np.zeros(2000), [1] + [0] * 1999)
    assert learner.predict_proba_one(np.zeros(1)) == pytest.approx([1 / 101, 100 / 101])


@pytest.mark.parametrize(("max_cost", "cost"), [(100, 4), (2, 2)])
def test_weighted_mlp_steps_down_the_gradient_times_the_cost(max_cost, cost):
    learner = WeightedMlp(n_units=3, max_cost=max_cost, decay=1 - 1e-9)
    model = train_learner(learner, make_blobs(9, [1], [[0, 0]])[0], [0] * 8 + [1]).model
    x = np.array([0.3, -0.7])
    layers = (model.layer.weights, model.readout, model.biases)
    expected = []
    for parameters in layers:
        gradient = np.zeros_like(parameters)
        for index in np.ndindex(parameters.shape):
            losses = []
            for step in (1e-5, -2e-5, 1e-5):
                parameters[index] += step
                model.cached_row_serial = 0
                losses.append(-np.log(learner.predict_proba_one(x)[1]))
            gradient[index] = (losses[0] - losses[1]) / 2e-5
        expected.append(parameters - 0.05 * cost * gradient)
    learner.learn_one(x, 1)
    for parameters, expected_parameters in zip(layers, expected, strict=True):
        assert parameters == pytest.approx(expected_parameters, abs=1e-6)


def test_qbr_replays_both_queues_after_each_arrival():
    spy = train_learner(Qbr(base=Spy(), memory=4), range(5), [1, 0, 0, 0, 0]).model.base.learner
    assert np.ravel(spy.X).tolist() == [0, *(0, 1), *(0, 1, 2), *(0, 2, 3), *(0, 3, 4)]


def test_cbrs_stores_a_small_class_entirely_and_samples_the_others_uniformly():
    y = np.repeat([0, 1, 2], [3000, 600, 20])
    model = train_learner(Cbrs(memory=220, n_replays=0), range(len(y)), y).model
    assert np.bincount(model.labels).tolist() == [100, 100, 20]
    assert (y[model.rows[:, 0].astype(int)] == model.labels).all()
    assert model.rows[model.labels == 0].mean() == pytest.approx(1500, abs=300)


def test_cbrs_replays_its_memory_with_each_instance():
    spy = train_learner(Cbrs(base=Spy(), n_replays=3), [7, 8], [1, 0]).model.base.learner
    assert list(zip(np.ravel(spy.X), spy.y, strict=True)) == [(7, 1), (8, 0), (7, 1), (7, 1), (7, 1)]


def test_balanced_knn_equals_a_naive_version():
    X, y = make_blobs(300, [0.85, 0.1, 0.05], [[0, 0], [1, 1], [-1, 1]])
    X[:, 1] *= 1000
    learner = train_learner(BalancedKnn(window=40), X, y)
    queries = X[:30] + 0.1
    stored_indices = np.concatenate([np.flatnonzero(y == c)[-40:] for c in range(3)])
    nearest = np.linalg.norm((queries[:, None] - X[stored_indices]) / X.std(axis=0), axis=2).argsort(axis=1)[
        :, :5
    ]
    votes = np.eye(3)[y[stored_indices][nearest]].sum(axis=1) / np.bincount(y[stored_indices])
    assert learner.predict_proba(queries) == pytest.approx(votes / votes.sum(axis=1, keepdims=True))


def test_balanced_knn_lets_all_tied_neighbours_vote():
    schema = replace(make_numeric_schema(), features=(Feature("colour", ("red", "green", "blue")),))
    learner = train_learner(BalancedKnn(k=1), [0, 1, 1, 2, 0, 0], [0, 0, 0, 0, 1, 1], schema)
    assert learner.predict_proba_one(np.zeros(1)) == pytest.approx([0.2, 0.8])


def test_omcsl_equals_a_naive_version():
    X, y = make_blobs(400, [0.9, 0.1], [[0, 0], [1.5, 0.5]])
    costs = np.arange(9, 0, -1) / 10
    weights = np.zeros((9, 3))
    predictions = []
    for i in range(400):
        seen = X[: i + 1]
        z = np.append((X[i] - seen.mean(axis=0)) / (seen.std(axis=0) if i else 1), 1)
        scores = weights @ z
        sign = 2 * y[i] - 1
        predictions.append(scores > 0)
        weights += np.outer(0.1 * sign * (costs if y[i] else 1 - costs) * (sign * scores < 1), z)
    predictions = np.array(predictions[-100:])
    window_labels = y[-100:]
    best = (2 * (window_labels @ predictions) / (window_labels.sum() + predictions.sum(axis=0))).argmax()
    expected = compute_sigmoid((X - X.mean(axis=0)) / X.std(axis=0) @ weights[best, :2] + weights[best, 2])
    assert costs[best] > 0.5
    assert train_learner(Omcsl(window=100), X, y).predict_proba(X)[:, 1] == pytest.approx(expected)


class DriftAtValueDetector(Detector):
    value: float = 0.0

    def update(self, x, y, proba):
        return Signal.DRIFT if x[0] == self.value else Signal.STABLE


def test_cspt_scales_outputs_by_cost_and_repeats_difficult_instances():
    learner = train_learner(Cspt(detector=None), np.zeros(10), [0] * 9 + [1])
    biases = np.full(2, -np.log(100))
    for y in [0] * 9 + [1] * 6:  # all five neighbours of the last instance are of the other class
        biases += 0.1 * (np.eye(2)[y] - compute_sigmoid(biases))
    votes = compute_sigmoid(biases) * [1, 9]
    assert learner.predict_proba_one(np.zeros(1)) == pytest.approx(votes / votes.sum())


def test_cspt_children_start_from_their_parents_perceptrons():
    model = train_learner(Cspt(detector=None), *make_blobs(200, [0.5, 0.5], [[0, 0], [9, 0]])).model
    by_node = model.perceptrons.reshape(len(model.perceptrons) // 2, -1)
    root, left, right = by_node[[ROOT, *model.tree.get_children(ROOT)]]
    assert root.any() and (left == root).all() and (right == root).all()


def test_cspt_is_rebuilt_from_its_window_on_drift():
    X, y = make_blobs(400, [0.5, 0.5], [[-3], [3]])
    y[300:] = 1 - y[300:]
    X[-1] = 0.0
    learner = train_learner(Cspt(detector=DriftAtValueDetector(), window=100), X, y)
    assert learner.events() == ((400, "drift"),)
    assert learner.predict_proba(np.array([[-3.0], [3.0]])).argmax(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize("learner", [Cspt(), OneClassDecomposition(), PriorShift(), WeightedMlp()], ids=str)
def test_absent_and_single_instance_classes_are_rarely_predicted(learner):
    X, y = make_blobs(900, [1], [[0, 0]])
    y[7] = 1
    assert (
        train_learner(learner, X, y, make_numeric_schema(2, 3)).predict_proba(X[-100:]).argmax(axis=1).mean()
        < 0.1
    )


def test_rule_text_agrees_with_rule_evaluation():
    schema = replace(make_numeric_schema(), features=(Feature("age"), Feature("colour", ("red", "blue"))))
    rule = np.array([[gp_rules.OR, 0, 0], [gp_rules.ABOVE, 0, 30], [gp_rules.IS_NOT, 1, 0]], float)
    assert gp_rules.format_rule(rule, schema) == "(age > 30 or colour is not red)"
    columns = np.array([[31, 30, 30, np.nan], [0, 0, 1, np.nan]])
    assert gp_rules.match_rules(rule[None], columns).tolist() == [[True, False, True, False]]


def test_gp_rules_evolves_a_conjunction():
    X = np.random.default_rng(0).integers(4, size=(2000, 4)).astype(float)
    y = ((X[:, 0] > 2) & (X[:, 2] <= 1)).astype(int)
    learner = train_learner(gp_rules.GpRules(), X, y)
    assert (learner.predict_proba(X).argmax(axis=1) == y).all()
    assert "x0 > 2" in learner.rules()["1"][0] and "x2 <= 1" in learner.rules()["1"][0]


@pytest.mark.parametrize("learner", [StreamOcsvm(), HalfSpaceTrees(window=100, height=6)])
def test_a_one_class_learner_detects_an_unseen_class(learner):
    X, y = make_blobs(2000, [1], [[50, -50]])
    train_learner(learner, X[:800], y[:800])
    false_positive_rate = learner.test_then_train(X[800:], y[800:]).argmax(axis=1).mean()
    assert false_positive_rate == pytest.approx(0.1, abs=0.025)
    outliers = np.array([50, -50]) + 3 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    assert learner.predict_proba(outliers).argmax(axis=1).all()
    before = learner.predict_proba(X[:20])
    learner.learn(outliers, np.ones(4, int))
    assert (learner.predict_proba(X[:20]) == before).all()


def test_decomposition_classifies_each_centre_despite_class_imbalance():
    centres = [[0.0, 0], [6, 0], [0, 6]]
    X, y = make_blobs(900, [0.8, 0.15, 0.05], centres)
    learner = train_learner(OneClassDecomposition(), X, y)
    assert [member.encoder.counts[0] for member in learner.model.members] == np.bincount(y).tolist()
    assert learner.predict_proba(np.array(centres)).diagonal().min() > 0.8


def test_focal_loss_updates_match_the_formula():
    learner = train_learner(FocalLoss(step_size=0.5), np.zeros(20), np.ones(20, int))
    bias = 0.0
    for _ in range(20):
        bias += 0.5 * (1 - compute_sigmoid(2 * bias + 1))
    assert learner.predict_proba_one(np.zeros(1))[1] == pytest.approx(compute_sigmoid(bias))


def compute_hidden_outputs(member, X, batch):
    weights = member.layer.weights[:, : member.layer.n_units]
    return compute_sigmoid((X - batch.mean(axis=0)) / batch.std(axis=0) @ weights[:-1] + weights[-1])


def predict_least_squares(H, y, weights):
    roots = np.sqrt(weights)[:, None]
    return H @ np.linalg.lstsq(H * roots, np.eye(2)[y] * roots)[0]


def normalise_outputs(outputs):
    return outputs.clip(0) / outputs.clip(0).sum(axis=1, keepdims=True)


def test_weighted_os_elm_equals_weighted_least_squares_on_all_rows():
    X, y = make_blobs(300, [0.9, 0.1], [[0, 0, 0, 0], [2, 1, 0, 0]])
    learner = train_learner(WeightedOsElm(n_units=4, initial_batch=100), X, y)
    seen = np.maximum(100, np.arange(1, 301))
    class_shares = np.array([(y[:n] == label).mean() for n, label in zip(seen, y, strict=True)])
    expected = predict_least_squares(
        compute_hidden_outputs(learner.model.members[0], X, X[:100]), y, 1 / class_shares
    )
    assert learner.predict_proba(X) == pytest.approx(normalise_outputs(expected), abs=1e-6)


def test_os_elm_ensemble_averages_different_least_squares_fits():
    X, y = make_blobs(300, [0.7, 0.3], [[0, 0, 0, 0], [2, 1, 0, 0]])
    learner = train_learner(OsElmEnsemble(n_units=4, initial_batch=100, n_members=3), X, y)
    fits = [
        predict_least_squares(compute_hidden_outputs(m, X, X[:100]), y, np.ones(300))
        for m in learner.model.members
    ]
    assert not np.allclose(fits[0], fits[1])
    assert learner.predict_proba(X) == pytest.approx(normalise_outputs(sum(fits)), abs=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_focal_loss_equals_that_of_river(n_classes):
    from river import linear_model, optim, preprocessing

    X, y = make_blobs(200, np.ones(n_classes) / n_classes, [[0, 0], [2, 1], [0, 3]])
    scaler = preprocessing.StandardScaler()
    loss = optim.losses.BinaryFocalLoss(2, 1)
    models = [linear_model.LogisticRegression(optim.SGD(0.01), loss) for _ in range(n_classes)]
    for x, label in zip(X, y, strict=True):
        scaler.learn_one(row := dict(enumerate(x)))
        for c, model in enumerate(models):
            model.learn_one(scaler.transform_one(row), bool(c == label))
    votes = np.array([model.predict_proba_one(scaler.transform_one(row))[True] for model in models])
    assert train_learner(FocalLoss(), X, y).predict_proba_one(X[-1]) == pytest.approx(votes / votes.sum())


def test_the_categories_of_an_identifier_share_inputs():
    schema = Schema((Feature("id", tuple(map(str, range(10_000)))), Feature("x")), ("a", "b"))
    learner = train_learner(Cspt(), [[9_907, 1.0]], [1], schema)
    assert learner.model.perceptrons.shape[1] == 102
    assert np.flatnonzero(learner.model.perceptrons[1, :100]).tolist() == [7]
