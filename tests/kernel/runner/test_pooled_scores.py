"""Pooled scores are unbiased at extreme class imbalance, local in time, and segmented by the labels alone."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn import metrics as sk

from platform_core import Metric, Predictions
from platform_core.runner import scoring, segments
from platform_core.runner.scoring import Scorer
from platform_core.runner.segments import MIN_CLASS_COUNT, find_segment_edges
from skewstream.metrics.agreement import Accuracy, GMean, Kappa, KappaM
from skewstream.metrics.per_class import FMeasure
from skewstream.metrics.ranking import Auc, Aucprc, Pmauc, Sauc
from support.predictions import generate_predictions


def compute_scores(y, proba, metrics, window=500, block_size=4096, rule="pooled"):
    with Scorer([metric() for metric in metrics], proba.shape[1], window, rule) as scorer:
        for start in range(0, len(y), block_size):
            scorer.add_predictions(
                Predictions(*(part[start : start + block_size] for part in (y, proba, np.r_[: len(y)])))
            )
        return scorer.compute_scores(scorer.finish_windows())


def to_probabilities(positive_scores):
    return np.column_stack([1.0 - positive_scores, positive_scores])


@pytest.mark.parametrize(
    ("ratio", "row_count"), [(1, 20_000), (30, 50_000), (330, 200_000), (5000, 1_500_000)]
)
@pytest.mark.parametrize(("separation", "threshold"), [(1.5, 3.3), (2.5, 2.0), (5.0, 2.9)])
def test_a_fixed_classifier_scores_near_its_whole_run_values(ratio, row_count, separation, threshold):
    rng = np.random.default_rng(ratio)
    y = (rng.random(row_count) < 1 / (1 + ratio)).astype(np.int64)
    positive_scores = 1 / (1 + np.exp(threshold - rng.normal(separation * y)))
    predicted = positive_scores > 0.5
    cells = np.bincount(2 * y + predicted, minlength=4)
    weighted = {"sample_weight": cells}
    true_classes = [0, 0, 1, 1]
    predicted_classes = [0, 1, 0, 1]
    expected = {
        "kappa": sk.cohen_kappa_score(true_classes, predicted_classes, **weighted),
        "g_mean": np.sqrt(sk.recall_score(true_classes, predicted_classes, average=None, **weighted).prod()),
        "f_measure": sk.f1_score(true_classes, predicted_classes, **weighted),
        "aucprc": sk.average_precision_score(y, positive_scores),
    }
    actual = compute_scores(
        y, to_probabilities(positive_scores), [Kappa, GMean, FMeasure, Aucprc], 500, 65536
    )
    assert actual == pytest.approx(expected, abs=0.03)


def test_one_rare_class_among_several_counts_throughout():
    rng = np.random.default_rng(1)
    y = rng.choice(3, 300_000, p=[0.7, 0.2996, 0.0004])
    predicted = np.where(rng.random(len(y)) < np.array([0.9, 0.9, 0.3])[y], y, (y + 1) % 2)
    expected = sk.recall_score(y, predicted, average=None).prod() ** (1 / 3)
    assert compute_scores(y, np.eye(3)[predicted], [GMean])["g_mean"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("row_count", [1, 499, 1001, 7777])
@pytest.mark.parametrize("window", [1, 100, 500])
def test_every_instance_counts_exactly_once(row_count, window):
    y, proba = generate_predictions(row_count, 3, seed=row_count)
    actual = compute_scores(y, proba, [Accuracy], window)["accuracy"]
    assert actual == pytest.approx(sk.accuracy_score(y, proba.argmax(axis=1)))


@pytest.mark.parametrize("minority_share", [0.2, 0.01, 0.0005])
@pytest.mark.parametrize("phase_length", [20_000, 30_013, 25_470])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_predicting_the_current_majority_scores_zero(minority_share, phase_length, n_classes):
    rng = np.random.default_rng(phase_length)
    majority = np.repeat(np.arange(4) % n_classes, phase_length)
    offsets = (rng.random(len(majority)) < minority_share) * rng.integers(1, n_classes, len(majority))
    scores = compute_scores((majority + offsets) % n_classes, np.eye(n_classes)[majority], [Kappa, GMean])
    assert scores == pytest.approx({"kappa": 0, "g_mean": 0}, abs=0.02)


def test_predicting_the_current_majority_scores_zero_across_a_gradual_swap():
    share = 0.002 + 0.996 / (1 + np.exp(-np.linspace(-15, 15, 200_000)))
    y = (np.random.default_rng(2).random(len(share)) < share).astype(np.int64)
    scores = compute_scores(y, to_probabilities(share.round()), [Kappa, GMean])
    assert scores == pytest.approx({"kappa": 0, "g_mean": 0}, abs=0.02)


def test_false_positives_between_bursts_of_one_class_count():
    y = np.tile(np.repeat([0, 1], [9000, 1000]), 3)
    predicted = y | (np.arange(len(y)) % 10 == 0)
    actual = compute_scores(y, np.eye(2)[predicted], [Kappa])["kappa"]
    assert actual == pytest.approx(sk.cohen_kappa_score(y, predicted), abs=0.01)


def test_a_balanced_stream_scores_the_mean_of_its_windows():
    y, proba = generate_predictions(20_000, 2, seed=3)
    metrics = [Kappa, KappaM, Auc]
    expected = compute_scores(y, proba, metrics, rule="standard")
    assert compute_scores(y, proba, metrics) == pytest.approx(expected)


class PlainMeanConfidence(Metric):
    def score(self, y, proba):
        return proba[np.arange(len(y)), y].mean()


def test_block_size_and_spooling_change_no_score(monkeypatch):
    y, proba = generate_predictions(30_000, 6, seed=4)
    metrics = [Kappa, KappaM, Pmauc, PlainMeanConfidence]
    expected = compute_scores(y, proba, metrics)
    assert expected["plain_mean_confidence"] == pytest.approx(proba[np.arange(len(y)), y].mean())
    monkeypatch.setattr(scoring, "_SPOOL_BYTES", 1000)
    monkeypatch.setattr(scoring, "_BATCH_CELLS", 1000)
    monkeypatch.setattr(segments, "_COUNT_CHUNK_SIZE", 777)
    assert compute_scores(y, proba, metrics, block_size=333) == pytest.approx(expected)


@pytest.mark.parametrize("tied", [False, True])
def test_ranking_metrics_of_long_segments_match_scikit_learn(tied):
    y, proba = generate_predictions(2500, 2, seed=5, tied=tied)
    margins = np.subtract.outer(proba[y == 1, 1], proba[y == 0, 1]).clip(0)
    expected = {"auc": sk.roc_auc_score(y, proba[:, 1]), "sauc": margins.mean()}
    assert compute_scores(y, proba, [Auc, Sauc], window=2500) == pytest.approx(expected)
    y, proba = generate_predictions(2500, 4, seed=6, tied=tied)
    expected = sk.roc_auc_score(y, proba, multi_class="ovo")
    assert compute_scores(y, proba, [Pmauc], window=2500)["pmauc"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_segments_partition_the_labels_regardless_of_class_order(seed):
    rng = np.random.default_rng(seed)
    n_classes = rng.integers(2, 5)
    phases = [
        rng.choice(n_classes, rng.integers(1, 9000), p=rng.dirichlet(np.full(n_classes, 0.3)))
        for _ in range(4)
    ]
    y = np.concatenate(phases)
    edges = find_segment_edges(y, n_classes, 200)
    assert (edges[0], edges[-1]) == (0, len(y))
    assert all(len(set(y[start:stop])) > 1 for start, stop in pairwise(edges))
    # A tie between two classes for the lead of a block can move a change point by a few instances.
    assert find_segment_edges(n_classes - 1 - y, n_classes, 200) == pytest.approx(edges, abs=5)


def test_a_segment_is_the_fewest_windows_with_enough_of_each_class(monkeypatch):
    y = (np.arange(10_400) % 20 == 0).astype(np.uint8)
    assert MIN_CLASS_COUNT == 100
    assert find_segment_edges(y, 2, 500).tolist() == [0, 2000, 4000, 6000, 8000, 10_400]
    monkeypatch.setattr(segments, "MAX_SEGMENT_CELLS", 2000)
    assert np.diff(find_segment_edges(y, 2, 500)).max() == 1400
