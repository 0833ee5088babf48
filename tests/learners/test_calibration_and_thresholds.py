"""Test `calibrated` and `thresholded` on streams whose true probabilities are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from sklearn.naive_bayes import GaussianNB

import skewstream as ss
from platform_core import NO_LABEL, Feature, Learner, Schema, SpecError, Unsupported
from platform_core.conformance import check
from platform_core.registry import get_default_registry
from skewstream.fast import Calibrator, CompiledLearner, Model
from skewstream.fast.learner import is_compiled
from skewstream.fast.pending import MAX_HASH, PendingPredictions
from skewstream.learners import Calibrated, NaiveBayes, Thresholded

SCHEMA = Schema((Feature("score"), Feature("amount")), ("ok", "fraud"))


class FirstFeatureModel(Model):
    def _predict(self, x):
        self.votes[0] = 1 - x[0]
        self.votes[1] = x[0]

    def _learn(self, x, y, weight):
        pass


class FirstFeature(CompiledLearner):
    """Predicts the first feature as the positive class's probability."""

    def build(self, schema, rng):
        return FirstFeatureModel(schema)


class LabelParity(Learner):
    """Predicts the first feature after an even number of labels, and its complement otherwise."""

    def start(self, schema, rng):
        self.label_count = 0

    def predict_proba_one(self, x):
        return np.roll([1 - x[0], x[0]], self.label_count)

    def learn_one(self, x, y, weight=1.0):
        self.label_count += 1


def generate_rows(row_count, share, seed=0, separation=3.0):
    """Return rows whose score is overconfident and ignores the prior, labels, and true probabilities."""
    rng = np.random.default_rng(seed)
    y = (rng.random(row_count) < share).astype(int)
    evidence = separation * (rng.normal(separation * y) - separation / 2)
    X = np.column_stack([expit(2 * evidence), rng.lognormal(3, 1.5, row_count)])
    return X, y, expit(evidence + np.log(share / (1 - share)))


def start_learner(learner, schema=SCHEMA):
    learner.check(schema)
    learner.start(schema, np.random.default_rng(0))
    return learner


def predict_rows(learner, X, y, schema=SCHEMA):
    return start_learner(learner, schema).test_then_train(X, y)[:, 1]


def predict_with_delay(learner, X, y, delay, batch_size=1):
    start_learner(learner)
    proba = []
    for start in range(0, len(y), batch_size):
        proba.append(learner.predict_proba(X[start : start + batch_size])[:, 1])
        if start >= delay:
            rows = slice(start - delay, start - delay + batch_size)
            learner.learn(X[rows], y[rows])
    return np.concatenate(proba)


@pytest.mark.parametrize("share", [0.001, 0.02, 0.5, 0.99])
def test_calibration_approaches_the_true_probabilities(share):
    X, y, truth = generate_rows(300_000, share)
    proba = predict_rows(Calibrated(base=FirstFeature()), X, y)
    assert metrics.brier_score_loss(y, proba) < 1.1 * metrics.brier_score_loss(y, truth)
    assert metrics.log_loss(y, proba) < 1.15 * metrics.log_loss(y, truth)
    assert min(proba.mean(), 1 - proba.mean()) == pytest.approx(min(y.mean(), 1 - y.mean()), rel=0.15)
    assert metrics.roc_auc_score(y, proba) > metrics.roc_auc_score(y, truth) - 0.02


def test_the_curve_is_strictly_increasing_and_close_to_batch_isotonic_regression():
    X, y, _ = generate_rows(20_000, 0.2, separation=1.0)
    learner = start_learner(Calibrated(base=FirstFeature(), memory=10**9))
    learner.learn(X, y)
    scores = np.linspace(0.01, 0.99, 200)
    proba = learner.predict_proba(np.column_stack([scores, scores]))[:, 1]
    assert (np.diff(proba) > 0).all()
    assert np.abs(proba - IsotonicRegression().fit(X[:, 0], y).predict(scores)).mean() < 0.015


@pytest.mark.parametrize("shares", [(0.2, 0.002), (0.002, 0.2), (0.05, 0.95)])
def test_calibration_follows_a_change_of_prior(shares):
    parts = [generate_rows(30_000, share, seed) for seed, share in enumerate(shares)]
    X, y, truth = map(np.concatenate, zip(*parts, strict=True))
    proba = predict_rows(Calibrated(base=FirstFeature()), X, y)
    rows = slice(32_000, None)
    assert metrics.log_loss(y[rows], proba[rows]) < 1.25 * metrics.log_loss(y[rows], truth[rows])


def test_calibration_discards_scores_that_have_become_uninformative():
    X, y, _ = generate_rows(60_000, 0.01)
    X[40_000:] = np.random.default_rng(0).permutation(X[40_000:])
    proba = predict_rows(Calibrated(base=FirstFeature()), X, y)
    assert metrics.brier_score_loss(y[43_000:], proba[43_000:]) < 1.03 * y[43_000:].var()


def test_multiclass_calibration_recovers_the_confusion_rates():
    rng = np.random.default_rng(0)
    rates = np.array([[0.9, 0.05, 0.05], [0.2, 0.7, 0.1], [0.2, 0.3, 0.5]])
    predictions = np.array([[0.6, 0.2, 0.2], [0.2, 0.6, 0.2], [0.2, 0.3, 0.5]]) ** 4
    predictions /= predictions.sum(axis=1, keepdims=True)
    calibrator = Calibrator(3, memory=10**6)
    for index in rng.integers(3, size=3000):
        calibrator.add_outcome(predictions[index], rng.choice(3, p=rates[index]), 1.0, True)
    calibrated = np.empty((3, 3))
    for index in range(3):
        calibrator.calibrate_probabilities(calibrated[index], predictions[index])
    assert calibrated == pytest.approx(rates, abs=0.06)


def test_late_labels_calibrate_the_prediction_that_was_tested():
    X, y, _ = generate_rows(6000, 0.5)
    delay = 501
    # The base is right when it is tested, and wrong an odd number of labels later.
    is_inverted = np.maximum(np.arange(len(y)) - delay, 0) % 2 == 1
    X[is_inverted, 0] = 1 - X[is_inverted, 0]
    proba = predict_with_delay(Calibrated(base=LabelParity()), X, y, delay)
    assert metrics.brier_score_loss(y[3000:], proba[3000:]) < 0.07


def test_labels_that_arrive_in_runs_of_one_class_keep_the_calibration():
    """A negative label takes 100 rows, and the positive ones arrive together every 500 rows."""
    X, y, truth = generate_rows(20_000, 0.1, separation=1.5)
    rows = np.arange(len(y))
    arrivals = np.where(y == 1, rows // 500 * 500 + 499, rows + 100)
    learner = start_learner(Calibrated(base=FirstFeature()))
    proba = []
    for index, x in enumerate(X):
        proba.append(learner.predict_proba_one(x)[1])
        for row in np.flatnonzero(arrivals == index):
            learner.learn_one(X[row], y[row])
    assert np.mean((proba - y)[5000:] ** 2) < 1.03 * np.mean((truth - y)[5000:] ** 2)


def test_drift_tests_resume_after_one_label_out_of_order():
    parts = [generate_rows(20_000, share, seed) for seed, share in enumerate((0.2, 0.002))]
    X, y, truth = map(np.concatenate, zip(*parts, strict=True))
    learner = start_learner(Calibrated(base=FirstFeature()))
    learner.predict_proba_one(X[0])
    learner.test_then_train(X[1:10], y[1:10])
    learner.learn_one(X[0], y[0])
    assert not learner.model.pending.has_ordered_labels()
    proba = learner.test_then_train(X[10:], y[10:])[-18_000:, 1]
    assert metrics.log_loss(y[-18_000:], proba) < 1.25 * metrics.log_loss(y[-18_000:], truth[-18_000:])


def test_pending_predictions_survive_growth_and_stay_bounded():
    keys = np.random.default_rng(0).integers(1, MAX_HASH, 3000).tolist()
    pending = PendingPredictions(2)
    pending.has_late_labels = True
    for index, key in enumerate(keys):
        pending.is_updated = True
        pending.store_prediction(key, np.array([index, 0.0]))
    proba = np.zeros(2)
    for index, key in enumerate(keys[:-1]):
        assert pending.pop_late_prediction(key, proba)
        assert proba[0] == index
    assert not pending.pop_late_prediction(keys[0], proba)
    assert not pending.pop_late_prediction(keys[-1], proba)
    pending.max_slot_count = len(pending.keys)
    for key in np.random.default_rng(1).integers(1, MAX_HASH, len(pending.keys)).tolist():
        pending.store_prediction(key, proba)
    assert len(pending.keys) == pending.max_slot_count
    assert pending.evicted_count == len(pending.keys) - np.count_nonzero(pending.keys) > 0


def test_a_wrapper_reports_the_facts_of_its_base():
    X, y, _ = generate_rows(200, 0.1)
    learner = start_learner(Thresholded(base=Calibrated(base="variable_uncertainty"), alert_rate=0.1))
    learner.test_then_train(X, y)
    assert {"label_share", "suspended_alert_rows", "evicted_pending_rows"} <= learner.facts().keys()


def test_predictions_without_labels_do_not_grow_the_model():
    X, y, _ = generate_rows(50_000, 0.1)
    learner = start_learner(Calibrated(base=FirstFeature()))
    learner.test_then_train(X[:100], y[:100])
    size = learner.size_bytes()
    learner.predict_proba(X)
    assert learner.size_bytes() == size


@cache
def generate_alert_scenarios():
    X, y, _ = generate_rows(100_000, 0.001)
    trend = np.linspace(0, 1, len(y))
    scores = {
        "stationary": X[:, 0],
        "rising": X[:, 0] * (1 + trend) / 2,
        "falling": X[:, 0] * (1 - trend / 2),
        "tied": X[:, 0].round(),
        "constant": np.zeros(len(y)),
    }
    return {name: (np.column_stack([column, X[:, 1]]), y) for name, column in scores.items()}


@pytest.mark.parametrize("alert_rate", [0.002, 0.3])
@pytest.mark.parametrize("scenario", ["stationary", "rising", "falling", "tied", "constant"])
def test_the_alert_rate_is_met(scenario, alert_rate):
    X, y = generate_alert_scenarios()[scenario]
    learner = Thresholded(base=FirstFeature(), alert_rate=alert_rate)
    for proba in (predict_rows(learner, X, y), predict_with_delay(learner, X, y, 10_000, 50)[10_000:]):
        # A steady trend leaves a bounded surplus or deficit of alerts.
        assert (proba > 0.5).sum() == pytest.approx(alert_rate * len(proba), abs=40, rel=0.02)


def test_the_alert_rate_is_stable_if_labels_arrive_in_large_batches():
    X, y = generate_alert_scenarios()["stationary"]
    proba = predict_with_delay(Thresholded(base=FirstFeature(), alert_rate=0.05), X, y, 5000, 5000)
    assert (proba[20_000:] > 0.5).reshape(-1, 5000).mean(axis=1) == pytest.approx(0.05, rel=0.7)


def test_the_alert_rate_needs_no_labels():
    X, y = generate_alert_scenarios()["rising"]
    labels = np.where(np.arange(len(y)) < 10, y, NO_LABEL)
    proba = predict_rows(Thresholded(base=FirstFeature(), alert_rate=0.01), X, labels)
    assert (proba > 0.5).mean() == pytest.approx(0.01, rel=0.1)


def test_repeated_predictions_are_equal_after_late_labels():
    X, y, _ = generate_rows(5000, 0.1)
    learner = Thresholded(base=Calibrated(base=FirstFeature()), alert_rate=0.1)
    predict_with_delay(learner, X, y, 500, 10)
    assert (learner.predict_proba(X) == learner.predict_proba(X)).all()


def test_the_output_encodes_the_base_probability_and_the_decision():
    X, y, _ = generate_rows(5000, 0.1)
    proba = predict_rows(Thresholded(base=FirstFeature(), alert_rate=0.1), X, y)
    assert 3 * proba - 2 * (proba > 0.5) == pytest.approx(X[:, 0])


@pytest.mark.parametrize("false_negative_cost", [None, 50])
def test_costs_approach_the_bayes_risk(false_negative_cost):
    X, y, truth = generate_rows(200_000, 0.005)
    miss_costs = X[:, 1] if false_negative_cost is None else false_negative_cost
    learner = Thresholded(base=FirstFeature(), false_positive_cost=2, false_negative_cost=false_negative_cost)
    is_alert = predict_rows(learner, X, y, replace(SCHEMA, cost_column="amount")) > 0.5
    risks = np.array(np.broadcast_arrays(truth * miss_costs, (1 - truth) * 2))
    assert np.where(is_alert, risks[1], risks[0]).mean() < 1.08 * risks.min(axis=0).mean()


@pytest.mark.parametrize(
    ("metric", "compute_score"),
    [
        ("kappa", metrics.cohen_kappa_score),
        ("f_measure", metrics.f1_score),
        ("mcc", metrics.matthews_corrcoef),
        ("g_mean", lambda y, predicted: metrics.recall_score(y, predicted, average=None).prod() ** 0.5),
    ],
)
def test_a_metric_approaches_that_of_the_best_fixed_threshold(metric, compute_score):
    X, y, truth = generate_rows(60_000, 0.005)
    is_alert = predict_rows(Thresholded(base=FirstFeature(), metric=metric), X, y) > 0.5
    best_score = max(compute_score(y, truth > threshold) for threshold in (0.005, 0.1, 0.2, 0.3, 0.5))
    assert compute_score(y[10_000:], is_alert[10_000:]) > best_score - 0.04


@pytest.mark.parametrize("wrapper", [Calibrated, Thresholded])
def test_a_scikit_learn_base_is_adapted(wrapper):
    stream = "sea(length=400, ratios=[0.8, 0.2])"
    trace = ss.test_then_train(wrapper(base=GaussianNB()), stream)
    assert is_compiled(trace.learner)
    assert metrics.roc_auc_score(trace.y[100:], trace.proba[100:, 1]) > 0.8


@pytest.mark.parametrize(
    "arguments", ["alert_rate=0.05", "false_negative_cost=5", "metric=g_mean, base=calibrated"]
)
def test_every_rule_conforms(arguments):
    report = check(f"thresholded({arguments})", get_default_registry(), advisory=False)
    assert report.passed, str(report)


def test_unsupported_settings_are_refused():
    with pytest.raises(SpecError, match="only one of alert_rate"):
        Thresholded(alert_rate=0.1, metric="kappa")
    with pytest.raises(Unsupported, match="two classes"):
        Thresholded().check(replace(SCHEMA, classes=("a", "b", "c")))
    with pytest.raises(Unsupported, match="cost_column 'fee'"):
        Thresholded(false_positive_cost=5).check(replace(SCHEMA, cost_column="fee"))


def test_card_fraud_is_calibrated_and_meets_its_alert_rate(shared):
    frame = pd.read_parquet(shared / "real" / "creditcard.parquet")
    X = frame.iloc[:, :-1].to_numpy(float)
    y = frame.iloc[:, -1].astype(int).to_numpy()
    schema = Schema(tuple(map(Feature, frame.columns[:-1])), ("ok", "fraud"))
    proba = predict_rows(Calibrated(base=NaiveBayes()), X, y, schema)
    assert metrics.brier_score_loss(y, proba) < y.var()
    assert y.var() < metrics.brier_score_loss(y, predict_rows(NaiveBayes(), X, y, schema)) / 5
    is_alert = predict_rows(Thresholded(base=NaiveBayes(), alert_rate=0.002), X, y, schema) > 0.5
    assert is_alert.mean() == pytest.approx(0.002, rel=0.1)


@pytest.mark.parametrize("label_delay", [0, 50])
def test_rows_with_suspended_alerts_are_counted(label_delay):
    rng = np.random.default_rng(0)
    scores = rng.random(3000) / 2
    learner = Thresholded(base=FirstFeature(), alert_rate=0.005)
    learner.start(SCHEMA, rng)
    # A burst causes a surplus of alerts. The rising scores after it exceed every finite threshold.
    X = np.column_stack([np.concatenate([scores, np.linspace(0.6, 1, 3000)]), np.zeros(6000)])
    alerts = []
    for index, row in enumerate(X):
        if index == len(scores):
            assert learner.facts()["suspended_alert_rows"] == 0
        alerts.append(learner.predict_proba_one(row).argmax())
        if index >= label_delay:
            learner.learn_one(X[index - label_delay], 0)
    suspended_row_count = alerts[len(scores) :].count(0)
    assert suspended_row_count > 1000
    assert learner.facts()["suspended_alert_rows"] == suspended_row_count
