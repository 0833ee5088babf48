"""Drift detectors: detection, false positive rates, and agreement with reference computations."""

import numpy as np
import pytest
from river import drift
from sklearn.metrics import roc_auc_score

from platform_core import Detector, Signal
from platform_core.registry import get_default_registry
from skewstream.detectors.lfr import RATES, compute_bound_table
from support.rows import create_schema


def start_detector(spec):
    detector = get_default_registry().build_component(Detector, spec)
    detector.start(create_schema(1), np.random.default_rng(0))
    return detector


def find_drift_indices(spec, y, scores):
    detector = start_detector(spec)
    signals = [
        detector.update(np.zeros(1), label, np.array([1 - score, score]))
        for label, score in zip(y, scores, strict=True)
    ]
    return np.flatnonzero(np.array(signals) == Signal.DRIFT)


def simulate_recall_change(before, after, seed, minority_share=0.05, n_rows=12_000):
    """Return labels and scores whose minority recall changes from `before` to `after` at the midpoint."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < minority_share).astype(int)
    is_correct = rng.random(n_rows) < np.where(y, np.repeat([before, after], n_rows // 2), 0.8)
    return y, np.where(is_correct, y, 1 - y).astype(float)


def test_adwin_detects_error_increase_but_not_decrease():
    errors = np.random.default_rng(0).random(6000) < np.repeat([0.5, 0.1, 0.5], 2000)
    detector = start_detector("adwin")
    drift_indices = np.flatnonzero([detector.update_error(error) == Signal.DRIFT for error in errors])
    assert 4000 < drift_indices[0] < 4130


@pytest.mark.parametrize("spec", ["ddm_oci", "lfr", "pauc_ph"])
def test_skew_aware_detectors_detect_minority_recall_drop_that_adwin_misses(spec):
    y, scores = simulate_recall_change(0.9, 0.2, seed=1)
    drift_indices = find_drift_indices(spec, y, scores)
    assert np.any((drift_indices > 6000) & (drift_indices < 8000))
    assert np.sum(drift_indices < 6000) <= 2
    assert not np.any(find_drift_indices("adwin", y, scores) < 8000)


def test_ddm_oci_has_about_one_false_positive_per_thousand_minority_instances():
    y, scores = simulate_recall_change(0.8, 0.8, seed=0, minority_share=0.25, n_rows=80_000)
    assert 0.4 < 1000 * len(find_drift_indices("ddm_oci", y, scores)) / y.sum() < 2


@pytest.mark.parametrize(("steps", "rate"), [(15, 0.5), (100, 0.3), (100, 0.85), (100, 0.996), (100, 0.004)])
def test_lfr_bounds_match_monte_carlo_simulation(steps, rate):
    outcomes = np.random.default_rng(0).random((100_000, steps)) < rate
    statistic = 0.1 * outcomes @ 0.9 ** np.arange(steps) + 0.5 * 0.9**steps
    table = compute_bound_table(0.9, 0.05, 0.002)
    limits = table[(min(steps, len(table) // len(RATES)) - 1) * len(RATES) + np.abs(RATES - rate).argmin()]
    np.testing.assert_allclose(limits, np.quantile(statistic, [0.002, 0.05, 0.95, 0.998]), atol=0.008)


@pytest.mark.parametrize(("spec", "specificity"), [("lfr", 0.998), ("lfr(decay=0.95)", 0.9995)])
def test_lfr_false_positive_rate_is_bounded_at_one_percent_minority(spec, specificity):
    rng = np.random.default_rng(0)
    y = (rng.random(40_000) < 0.01).astype(int)
    predicted = np.where(rng.random(len(y)) < np.where(y, 0.7, specificity), y, 1 - y)
    # Each row updates two rates, and each crosses its lower bound with probability 0.0001.
    assert len(find_drift_indices(spec, y, predicted.astype(float))) <= 2 * 0.0001 * len(y)


@pytest.mark.parametrize(
    "detector",
    [
        *("ddm", "eddm", "page_hinkley", drift.PageHinkley(mode="up"), drift.binary.DDM()),
        *(drift.binary.HDDMA(), drift.binary.HDDMW(), drift.binary.FHDDM),
        drift.binary.FHDDM(short_window_size=25),
    ],
)
def test_one_sided_river_detectors_detect_error_increase_but_not_decrease(detector):
    rare_errors = np.arange(1000) % 20 == 0
    frequent_errors = np.arange(1000) % 3 != 0
    y = np.zeros(2000, int)
    rising = find_drift_indices(detector, y, np.r_[rare_errors, frequent_errors].astype(float))
    falling = find_drift_indices(detector, y, np.r_[frequent_errors, rare_errors].astype(float))
    assert np.any((rising >= 1000) & (rising < 1400))
    assert not np.any(falling >= 1000)


def test_pauc_ph_window_auc_matches_sklearn():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    scores = np.round(0.3 * y + 0.7 * rng.random(400), 1)
    detector = start_detector("pauc_ph(window=50)")
    watcher = detector._driver.watcher
    for stop, (label, score) in enumerate(zip(y, scores, strict=True), 1):
        detector.update(np.zeros(1), label, np.array([1 - score, score]))
        if stop % 20 == 0:
            window = slice(max(0, stop - 50), stop)
            auc = watcher.concordant_pairs / watcher.labels.counts.prod()
            assert auc == pytest.approx(roc_auc_score(y[window], scores[window]))
