"""Test the reliability diagram, the threshold table and permutation feature importance."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import skewstream as ss
from platform_core import Learner, Unsupported


class Memoriser(Learner):
    """Recalls the label of each learnt value of the first feature, and generalises to no other."""

    def start(self, schema, rng):
        self.labels = {}

    def predict_proba_one(self, x):
        return np.eye(2)[self.labels.get(x[0], 0)]

    def learn_one(self, x, y, weight=1.0):
        self.labels[x[0]] = y


def generate_stream(share, row_count=3000):
    rng = np.random.default_rng(0)
    y = rng.random(row_count) < share
    features = {
        "noise": rng.normal(size=row_count),
        "weak": rng.normal(1.0 * y),
        "strong": rng.normal(2.5 * y),
    }
    return ss.stream(pd.DataFrame({**features, "y": y}), target="y")


@pytest.fixture(scope="module")
def results():
    return ss.run(generate_stream(0.2), "naive_bayes", workers=1)


@pytest.fixture(scope="module")
def trace():
    return ss.test_then_train("naive_bayes", generate_stream(0.2))


def get_bins(chart):
    return pd.DataFrame(next(iter(chart.to_dict()["datasets"].values()))).query("layer == 'bins'")


def test_reliability_equals_scikit_learn(results, trace):
    observed, predicted = calibration_curve(trace.y, trace.proba[:, 1], n_bins=5)
    bins = get_bins(results.report("reliability", bin_count=5))
    assert bins.x.tolist() == pytest.approx(predicted)
    assert bins.y.tolist() == pytest.approx(observed)
    assert ((bins.lower < bins.observed) & (bins.observed < bins.upper)).all()


def test_a_rare_class_is_drawn_within_logarithmic_axes():
    chart = ss.run(generate_stream(0.005), "naive_bayes", workers=1).report("reliability")
    bins = get_bins(chart)
    assert '"type": "log"' in chart.to_json()
    assert bins.rows.sum() == 3000
    assert bins.observed.min() == 0 < bins.y.min()


def test_thresholds_meet_the_alert_rates_and_equal_scikit_learn(results, trace):
    table = results.report("threshold_table", alert_rates=[0, 0.01, 0.29])
    assert table.alerts.tolist() == [0, 30, 870]
    assert np.isnan(table.precision[0])
    for row in table[1:].itertuples():
        is_alert = trace.proba[:, 1] > row.threshold
        assert row.precision == pytest.approx(metrics.precision_score(trace.y, is_alert))
        assert row.recall == pytest.approx(metrics.recall_score(trace.y, is_alert))
        assert row.fpr == pytest.approx(1 - metrics.recall_score(trace.y, is_alert, pos_label=0))
    assert results.report("threshold_table", thresholds=[0.2, 0.5]).threshold.tolist() == [0.5, 0.2]


@pytest.mark.parametrize(
    ("protocol", "metric"),
    [
        ("prequential", "aucprc"),
        ("delayed_labels", "log_loss"),
        ("chunk_prequential", "auc"),
        ("holdout", "brier"),
    ],
)
def test_importance_orders_the_features_by_signal(protocol, metric):
    results = ss.run(generate_stream(0.2), "naive_bayes", protocol=protocol, workers=1)
    table = results.report("feature_importance", metric=metric)
    assert table.feature.tolist() == ["strong", "weak", "noise"]
    assert abs(table.importance[2]) < 0.005 < table.importance[1]


def test_importance_is_measured_on_rows_that_were_not_learnt():
    results = ss.run(generate_stream(0.2, 1000), Memoriser, workers=1)
    table = results.report("feature_importance", metric="recall")
    assert table.score.tolist() == table.importance.tolist() == [0, 0, 0]


def test_importance_names_a_metric_that_is_undefined(results):
    with pytest.raises(Unsupported, match="pmauc does not apply"):
        results.report("feature_importance", metric="pmauc")
    with pytest.raises(Unsupported, match="Increase test_fraction"):
        results.report("feature_importance", test_fraction=1e-9)
