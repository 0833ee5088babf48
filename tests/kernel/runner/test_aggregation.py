"""Tests of the values that are derived from a run's facts."""

import numpy as np
import pandas as pd
import pytest

import skewstream as ss
from platform_core.runner.aggregation import TIME_PER_INSTANCE, get_run_value


def test_time_per_instance_counts_unlabelled_rows():
    labels = ["a", "b", "a", None] * 50 + [None] * 300
    frame = pd.DataFrame({"x": np.random.default_rng(1).random(len(labels)), "class": labels})
    [run] = ss.run(frame, "no_change", metrics="accuracy", workers=1).runs
    assert (run.facts["instances"], run.facts["unlabelled_instances"]) == (150, 350)
    assert get_run_value(run, TIME_PER_INSTANCE) == pytest.approx(1e6 * run.facts["cpu_seconds"] / 500)
