"""Windows and warm-ups as durations, and the metadata that metrics read."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from platform_core import DataError, Learner, Metric, Predictions, SpecError, parse_duration
from platform_core.registry import get_default_registry
from platform_core.runner import scoring
from platform_core.runner.evaluation import Evaluation
from platform_core.runner.experiment import Experiment
from platform_core.runner.scoring import Scorer
from platform_core.storage.cached_stream import CachedStream
from skewstream.protocols.prequential import Prequential
from support.timed_streams import DAY, START_TIME, TimedStream, make_timed_stream


class MeanCost(Metric):
    def score_windows(self, windows):
        assert_array_equal(windows.metadata.cost, 2 * np.asarray(windows.metadata.id))
        spans = map(slice, windows.starts, windows.stops, strict=True)
        return np.array([windows.metadata.cost[span].mean() for span in spans])


class WindowLength(Metric):
    is_pooled = False

    def score(self, y, proba):
        return len(y)


def score_rows(stream, rows, proba, window, metrics, block_rows):
    with Scorer(metrics, 2, window, "pooled", CachedStream.from_stream(stream)) as scorer:
        for start in range(0, len(rows), block_rows):
            block = rows[start : start + block_rows]
            scorer.add_predictions(Predictions(stream.y[block], proba[block], block))
            if start % 3 == 0:
                scorer.compute_scores(scorer.get_window_columns())
        columns = scorer.finish_windows()
        return columns, scorer.compute_scores(columns)


@pytest.mark.parametrize("block_rows", [37, 5000])
@pytest.mark.parametrize("window", ["1D", "7h", "3D", "100D"])
def test_duration_windows_equal_pandas_resampling(window, block_rows, monkeypatch):
    monkeypatch.setattr(scoring, "_BATCH_CELLS", 300)
    stream = make_timed_stream()
    scores = np.random.default_rng(1).random(2000)
    rows = np.flatnonzero((np.arange(2000) % 5 > 0) & (np.abs(stream.time - START_TIME - 5 * DAY) > DAY))[90:]
    auc = get_default_registry().build_component(Metric, "auc")
    metrics = [auc, MeanCost(), MeanCost(cumulative=True), WindowLength()]
    columns, run_scores = score_rows(
        stream, rows, np.column_stack([1 - scores, scores]), window, metrics, block_rows
    )

    series = pd.Series(rows, pd.to_datetime(stream.time[rows], unit="s"))
    groups = {end: group.to_numpy() for end, group in series.resample(window, label="right") if len(group)}
    assert list(pd.to_datetime(columns["time"], unit="s")) == list(groups)
    assert_array_equal(columns["instance"], [group[-1] + 1 for group in groups.values()])
    assert_allclose(columns["mean_cost"], [2 * group.mean() for group in groups.values()])
    assert_allclose(
        columns["cumulative_mean_cost"], [2 * rows[rows < stop].mean() for stop in columns["instance"]]
    )
    for value, group in zip(columns["auc"], groups.values(), strict=True):
        if len(set(stream.y[group])) == 2:
            assert value == pytest.approx(roc_auc_score(stream.y[group], scores[group]))
    assert run_scores["mean_cost"] == pytest.approx(2 * rows.mean())
    assert run_scores["window_length"] == pytest.approx(len(rows) / len(groups))


def test_row_count_windows_end_at_the_time_of_their_last_row():
    stream = make_timed_stream(1050)
    columns, scores = score_rows(
        stream, np.arange(1050), np.ones((1050, 2)), 100, [MeanCost(), WindowLength()], 64
    )
    assert_array_equal(columns["time"], stream.time[columns["instance"] - 1])
    assert scores == pytest.approx({"mean_cost": 1049, "window_length": 100})


@pytest.mark.parametrize("warmup", [300, "2D"])
def test_the_warmup_is_learnt_but_not_scored(warmup):
    stream = make_timed_stream()
    learner = get_default_registry().build_component(Learner, "naive_bayes")
    expected = Evaluation(learner, stream, Prequential(), 1).collect_trace()
    trace = Evaluation(learner, stream, Prequential(), 1, 128, warmup).collect_trace()
    first_row = 300 if warmup == 300 else np.count_nonzero(stream.time < stream.time[0] + 2 * DAY)
    assert_array_equal(trace.proba, expected.proba[first_row:])


def test_settings_accept_counts_and_durations():
    experiment = Experiment(streams="sea", learners="oob", window=timedelta(hours=1), warmup="250")
    assert parse_duration(experiment.window) == 3600
    assert experiment.warmup == 250
    assert Experiment.from_toml(experiment.to_toml()) == experiment


@pytest.mark.parametrize("window", [0, "0", "-5", "1.5", "1e3", "-1D", "0s", "daily", "1M", "", "NaT"])
def test_invalid_windows_are_refused(window):
    with pytest.raises(SpecError, match="window"):
        Experiment(streams="sea", learners="oob", window=window)


@pytest.mark.parametrize(
    ("time", "label_time", "message"),
    [([1, 3, 2], None, "time at row index 2"), ([1, 2, 3], [1, 1, 3], "label time at row index 1")],
)
def test_a_plugin_stream_with_invalid_times_is_refused(time, label_time, message):
    label_times = label_time and np.array(label_time, float)
    stream = TimedStream(y=np.zeros(3, np.int64), time=np.array(time, float), label_time=label_times)
    with pytest.raises(DataError, match=message):
        CachedStream.from_stream(stream).ensure_cached()
