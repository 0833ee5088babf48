"""What extension costs: `arf` inside river, the platform around a Python learner, and a user's ensemble.

python tests/benchmarks/ecosystem.py
"""

import sys
import tempfile
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from river import forest

import skewstream as ss
from platform_core import Learner
from platform_core.registry import get_default_registry

TESTS = Path(__file__).parents[1]
UNIFORM_PROBA = np.array([0.5, 0.5])


class NoOpLearner(Learner):
    """A no-op learner, so that all measured time is platform overhead."""

    def predict_proba_one(self, x):
        return UNIFORM_PROBA

    def learn_one(self, x, y, weight=1.0):
        pass


def measure_microseconds(run_once, n_rows, repeats=3):
    """Return the minimum CPU microseconds per row over `repeats`, the first of which may compile."""
    times = []
    for _ in range(repeats):
        start_time = time.process_time()
        run_once()
        times.append(time.process_time() - start_time)
    return min(times) / n_rows * 1e6


def measure_whole_run(learner, stream):
    return measure_microseconds(lambda: ss.test_then_train(learner, stream), stream.n_rows, repeats=5)


def measure_row_by_row(factory, stream, repeats):
    frame = stream.to_frame()
    rows = list(zip(frame.iloc[:, :-1].to_dict("records"), frame.iloc[:, -1], strict=True))

    def run_once():
        model = factory()
        for x, y in rows:
            model.predict_proba_one(x)
            model.learn_one(x, y)

    return measure_microseconds(run_once, len(rows), repeats)


def compare_with_river():
    print("ARF of 10 trees, one dict at a time (µs per instance; the target is 4x)")
    for spec in ("sea(length=1000)", "sea(length=20000)", "random_rbf(length=20000)", "agrawal(length=5000)"):
        stream = ss.stream(spec)
        ours = measure_row_by_row(lambda: ss.to_river("arf(n_members=10)"), stream, repeats=3)
        nominal = [feature.name for feature in stream.schema.features if feature.categories] or None
        theirs = measure_row_by_row(
            partial(forest.ARFClassifier, nominal_attributes=nominal, seed=1), stream, repeats=2
        )
        print(f"  {spec:28} ours {ours:6.1f}   river {theirs:7.1f}   {theirs / ours:5.1f}x")


def measure_python_overhead():
    print("A Python learner that does nothing (µs per instance and member; the target is under 2)")
    stream = ss.stream("agrawal(length=100000)")
    print(f"  {'alone':28} {measure_whole_run(NoOpLearner, stream):6.2f}")
    for ensemble, n_members in (("online_bagging", 1), ("online_bagging", 10), ("oob", 10)):
        learner = get_default_registry().build_component(
            Learner, ensemble, base=NoOpLearner, n_members=n_members
        )
        print(f"  {f'{n_members} in {ensemble}':28} {measure_whole_run(learner, stream) / n_members:6.2f}")


def compare_tutorial_ensemble():
    print("The tutorial's ensemble against oob (µs per instance; the target is within 1.5x)")
    sys.path.append(str(TESTS))
    _, files = import_module("support.pages").read_page(TESTS.parent / "docs/tutorial.md")
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "capped_bagging.py").write_text(files["capped_bagging.py"])
        sys.path.append(directory)
        learner = import_module("capped_bagging").CappedBagging
        for spec in ("sea(length=5000, ratios=[0.95, 0.05])", "agrawal(ratios=[0.95, 0.05])"):
            stream = ss.stream(spec)
            new = measure_whole_run(learner, stream)
            built_in = measure_whole_run("oob", stream)
            print(f"  {spec:40} new {new:5.2f}   oob {built_in:5.2f}   {new / built_in:4.2f}x")


if __name__ == "__main__":
    compare_with_river()
    measure_python_overhead()
    compare_tutorial_ensemble()
