"""Small components for testing the platform. `support.commands` installs this module as a plugin."""

import ctypes
import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from platform_core import Block, Capabilities, Feature, Learner, Schema, Stream, Unsupported, hookimpl
from platform_core.utils.timeout import suspend_timeout


class Coin(Stream):
    """A stream whose minority class has a first feature above 0.8."""

    length: int = 1200
    seed: int = 1
    classes: int = 2

    @property
    def schema(self):
        return Schema((Feature("a"), Feature("b", ("x", "y"))), ("n", "p", "q")[: self.classes])

    def blocks(self, size):
        rng = np.random.default_rng(self.seed)
        X = np.c_[rng.random(self.length), rng.integers(2, size=self.length)]
        y = (X[:, 0] > 0.8).astype(np.int64)
        for start in range(0, self.length, size):
            yield Block(X[start : start + size], y[start : start + size])


class Absent(Coin):
    @property
    def schema(self):
        raise Unsupported("Its data is not at hand.")


class Guess(Learner):
    """Predicts by a threshold on the first feature, with noise from the run's seed."""

    threshold: float = 0.7
    pause: float = 0.0
    marks: str = ""
    """A directory in which each call to `start` creates a file named after its process ID."""

    def start(self, schema, rng):
        self.rng = rng
        if self.marks:
            Path(self.marks, f"{os.getpid()}-{time.time_ns()}").touch()
        time.sleep(self.pause)

    def test_then_train(self, X, y):
        score = (X[:, 0] + self.rng.normal(0, 0.2, len(X)) > self.threshold) * 0.8 + 0.1
        return np.c_[1 - score, score]


class Gated(Guess):
    """Blocks in `start` until it can remove a file from the directory `tickets`."""

    def start(self, schema, rng):
        super().start(schema, rng)
        while True:
            with suppress(StopIteration, FileNotFoundError):
                return next(Path("tickets").iterdir()).unlink()
            time.sleep(0.02)


class TwoOnly(Guess):
    capabilities = Capabilities(multiclass=False)


class Faulty(Guess):
    fault: str

    def start(self, schema, rng):
        super().start(schema, rng)
        if self.fault == "hang_in_start":
            time.sleep(600)
        if self.fault == "slow_to_compile":
            with suspend_timeout():
                time.sleep(4)

    def test_then_train(self, X, y):
        proba = super().test_then_train(X, y)
        allocations = []
        match self.fault:
            case "raise":
                raise ValueError("bad\nluck")
            case "shape":
                return proba[:, :1]
            case "negative":
                return -proba
            case "exit":
                os._exit(3)
            case "fork_and_exit":
                time.sleep(0 if os.fork() else 600)
                os._exit(4)
            case "sys_exit":
                raise SystemExit(0)
            case "segfault":
                ctypes.string_at(0)
            case "hang":
                ctypes.PyDLL(None).sleep(600)  # holds the GIL
            case "hoard":
                while len(allocations) < 100:  # bounded, in case the memory limit fails
                    allocations.append(np.ones(2**21))
                    time.sleep(0.01)
            case "allocate":
                np.empty(2**50)
            case "chatter":
                print("chatter")
                os.write(1, b"\x80 more")
        return proba


@hookimpl
def register_generators():
    return [Coin, Absent]


@hookimpl
def register_learners():
    return [Guess, Gated, TwoOnly, Faulty]


def get_window_accuracies(results):
    """Return the accuracy of every window, by stream, learner and seed."""
    assert [run.error for run in results.runs if run.status != "ok"] == []
    return {(run.stream, run.learner, run.seed): run.windows()["accuracy"].tolist() for run in results.runs}


def list_start_pids(directory):
    """Return the process ID of each call to `Guess.start` that wrote a marker file to `directory`."""
    return [int(marker.name.split("-")[0]) for marker in Path(directory).iterdir()]
