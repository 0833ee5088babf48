"""The incremental scorer against scoring each window separately."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import confusion_matrix

from platform_core import Metric, Predictions, Windows
from platform_core.runner import scoring
from platform_core.runner.scoring import Scorer
from skewstream.metrics.agreement import GMean, KappaM
from skewstream.metrics.ranking import Auc
from support.predictions import generate_predictions


class MeanConfidence(Metric):
    def score(self, y, proba):
        return proba[np.arange(len(y)), y].mean()


METRICS = [m(cumulative=c) for m in (MeanConfidence, GMean, Auc, KappaM) for c in (False, True)]


def run_scorer(y, proba, rows, size, block):
    scorer = Scorer(METRICS, proba.shape[1], size, "standard")
    for start in range(0, len(y), block):
        scorer.add_predictions(Predictions(*(part[start : start + block] for part in (y, proba, rows))))
        if start % 3 == 0:
            scorer.get_window_columns()
    return scorer, scorer.finish_windows()


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("block", [1, 7, 50, 1000])
@pytest.mark.parametrize(("n_records", "size"), [(333, 50), (300, 50), (20, 50), (30, 1), (333, None)])
def test_scorer_equals_scoring_each_window_alone(n_classes, block, n_records, size, monkeypatch):
    monkeypatch.setattr(scoring, "_BATCH_CELLS", 150)
    y, proba = generate_predictions(n_records, n_classes, seed=block)
    rows = 2 * np.arange(n_records)
    predicted = proba.argmax(axis=1)
    scorer, columns = run_scorer(y, proba, rows, size, block)

    size = size or n_records
    stops = np.unique([*range(size, n_records, size), n_records])
    assert_array_equal(columns["instance"], rows[stops - 1] + 1)
    assert_array_equal(scorer.confusion, confusion_matrix(y, predicted, labels=range(n_classes)))
    for index, stop in enumerate(stops):
        start = max(0, stop - size)
        window_y = y[start:stop]
        window_predicted = predicted[start:stop]
        for name, labels in {
            "true": window_y,
            "predicted": window_predicted,
            "hit": window_y[window_y == window_predicted],
        }.items():
            assert_array_equal(columns[f"{name}_counts"][index], np.bincount(labels, minlength=n_classes))
        assert columns["classes_present"][index] == len(set(window_y))
        for metric in METRICS:
            single_window = Windows(
                y, proba, np.array([0 if metric.cumulative else start]), np.array([stop]), size
            )
            assert_allclose(
                columns[metric.label][index], metric.score_windows(single_window)[0], err_msg=metric.label
            )


def test_no_records_give_no_windows():
    scorer = Scorer(METRICS, 2, 10, "standard")
    scorer.add_predictions(Predictions(np.empty(0, np.int64), np.empty((0, 2)), np.empty(0, np.int64)))
    assert scorer.finish_windows() == {}
