"""Compare the operating point and probability metrics with scikit-learn and naive definitions."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import skewstream as ss
from platform_core import RowMetadata, Windows
from skewstream.metrics.operating_points import ExpectedCost, PrecisionAtK, RecallAtFpr
from skewstream.metrics.probability import Brier, LogLoss

STARTS = np.array([0, 200, 300, 0])
STOPS = np.array([200, 400, 500, 500])
SPANS = list(map(slice, STARTS, STOPS, strict=True))


def generate_windows(n_classes=2, seed=0):
    """Return overlapping windows of predictions with many ties, and some probabilities of 0 and 1."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=520)
    votes = rng.integers(0, 8, (len(y), n_classes)) + 2.0 * np.eye(n_classes)[y]
    votes[:5] = np.eye(n_classes)[0]
    proba = votes / votes.sum(axis=1, keepdims=True)
    return Windows(y, proba, STARTS, STOPS, 200, metadata=RowMetadata(cost=rng.lognormal(size=len(y))))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    ("metric", "reference"), [(Brier(), metrics.brier_score_loss), (LogLoss(), metrics.log_loss)]
)
def test_probability_metrics_equal_scikit_learn(metric, reference, n_classes):
    windows = generate_windows(n_classes)
    expected = [reference(windows.y[span], windows.proba[span]) for span in SPANS]
    assert metric.score_windows(windows) == pytest.approx(expected)


@pytest.mark.parametrize("fpr", [0, 0.01, 0.1, 0.29, 0.999])
def test_recall_at_fpr_is_a_point_of_the_roc_curve(fpr):
    windows = generate_windows()
    expected = []
    for span in SPANS:
        rates, recalls, _ = metrics.roc_curve(
            windows.y[span], windows.proba[span, 1], drop_intermediate=False
        )
        expected.append(recalls[rates <= fpr].max())
    assert RecallAtFpr(fpr=fpr).score_windows(windows) == pytest.approx(expected)


def test_recall_at_fpr_is_undefined_for_one_class():
    assert np.isnan(RecallAtFpr().score(np.zeros(3, int), np.full((3, 2), 0.5)))


@pytest.mark.parametrize("k", [1, 2, 3, 5, 6, 50])
def test_precision_at_k_is_the_mean_over_row_orders(k):
    y = np.array([1, 0, 1, 0, 0, 1])
    scores = np.array([0.9, 0.9, 0.5, 0.5, 0.5, 0.1])
    orders = [list(order) for order in permutations(range(len(y)))]
    expected = np.mean([y[order][np.argsort(-scores[order], kind="stable")[:k]].mean() for order in orders])
    proba = np.column_stack([1 - scores, scores])
    for order in orders[::100]:
        assert PrecisionAtK(k=k).score(y[order], proba[order]) == pytest.approx(expected)


@pytest.mark.parametrize("false_negative_cost", [None, 0, 7])
def test_expected_cost_equals_a_loop(false_negative_cost):
    windows = generate_windows()
    costs = []
    for label, proba, row_cost in zip(windows.y, windows.proba, windows.metadata.cost, strict=True):
        miss_cost = row_cost if false_negative_cost is None else false_negative_cost
        costs.append([[0, 5], [miss_cost, 0]][label][proba.argmax()])
    metric = ExpectedCost(false_positive_cost=5, false_negative_cost=false_negative_cost)
    expected = [np.mean(costs[span]) for span in SPANS]
    assert metric.score_windows(windows) == pytest.approx(expected)


def test_a_run_scores_precision_per_window_and_costs_per_row():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.05
    frame = pd.DataFrame({"x": rng.normal(1.5 * y), "amount": rng.lognormal(size=len(y)), "y": y})
    stream = ss.stream(frame, target="y", cost_column="amount")
    specs = ["precision_at_k(k=10)", "expected_cost(false_positive_cost=5)", "brier"]
    [run] = ss.run(stream, "naive_bayes", metrics=specs, window=500, workers=1).runs
    proba = ss.test_then_train("naive_bayes", stream).proba
    is_alert = proba.argmax(axis=1) == 1
    precisions = [PrecisionAtK(k=10).score(y[rows], proba[rows]) for rows in np.arange(3000).reshape(6, -1)]
    cost = (5 * (is_alert & ~y).sum() + frame.amount[y & ~is_alert].sum()) / len(y)
    expected = [np.mean(precisions), cost, metrics.brier_score_loss(y, proba)]
    assert list(run.scores.values()) == pytest.approx(expected)
