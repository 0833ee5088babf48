"""Tests of the installed plugin, which refer to its components by their registered names."""

import numpy as np
import pytest
from skewstream_example import WorstRecall

import skewstream as ss
from platform_core.conformance import assert_conforms


@pytest.mark.parametrize("name", ["orbit", "fading_centroids", "error_gap", "worst_recall", "podium"])
def test_conforms(name):
    assert_conforms(name)


def test_worst_recall_of_a_worked_example():
    proba = np.eye(2)[[0, 0, 0, 1, 1, 0]]
    assert WorstRecall().score(np.array([0, 0, 0, 0, 1, 1]), proba) == 0.5


def test_all_five_in_one_experiment():
    retrained = "drift_retrain(base=fading_centroids(decay=1), detector=error_gap(gap=0.1))"
    results = ss.run(
        streams=["orbit(rare_share=0.3)"],
        learners={"fading": "fading_centroids", "retrained": retrained, "stale": "fading_centroids(decay=1)"},
        metrics=["worst_recall"],
        workers=1,
    )
    assert results.report("podium", metric="worst_recall").learner.tolist() == [
        "fading",
        "retrained",
        "stale",
    ]
