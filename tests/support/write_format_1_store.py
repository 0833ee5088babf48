"""Writes `tests/kernel/store_format_1_edited`. Run it with commit 8c5abf4: `python THIS_FILE STORE`."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import skewstream as ss
from platform_core import Learner

PREDICTED_CLASS = 1


class Constant(Learner):
    def test_then_train(self, X, y):
        return np.tile(np.eye(2)[PREDICTED_CLASS], (len(y), 1))


class Majority(Learner):
    def test_then_train(self, X, y):
        return np.tile([1.0, 0.0], (len(y), 1))


def write_table(directory, positive_count):
    Path(directory).mkdir()
    y = np.arange(100) < positive_count
    pd.DataFrame({"a": np.sin(np.arange(100)), "leak": y * 1.5, "y": y}).to_csv(
        f"{directory}/data.csv", index=False
    )


if __name__ == "__main__":
    run = partial(ss.run, store=Path(sys.argv[1]).absolute(), workers=1, metrics=["accuracy"])
    os.chdir(tempfile.mkdtemp())
    sea = "sea(length=100, ratios=[9, 1])"
    run({"edited": sea}, Constant, seeds=3)
    PREDICTED_CLASS = 0
    run({"edited": sea}, Constant)
    run("sea(length=110)", Majority)
    run({"renamed": "sea(length=110)"}, {"baseline": Majority})
    run({"renamed": "sea(length=110)"}, {"baseline": Majority}, metrics=["kappa"])
    run({"varied": "sea(length=120)"}, Constant, seeds=2, vary_streams=True)
    write_table("site_a", 10)
    write_table("site_b", 20)
    os.chdir("site_a")
    run("data.csv", Constant)
    run({"data.csv": 'file(path="data.csv", drop=["leak"])'}, Constant)
    os.chdir("../site_b")
    run("data.csv", Constant)
