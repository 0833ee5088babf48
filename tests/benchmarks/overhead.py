"""Measure the platform's overhead over a learner's own time. Requires two idle cores."""

import subprocess
import sys
import tempfile
import time
from statistics import median

import skewstream as ss
from platform_core.registry import get_default_registry
from platform_core.runner.experiment import Experiment
from platform_core.threads import limit_threads

FIRST_JOB = """
import skewstream as ss
results = ss.run("shuttle", ["hoeffding_tree", "oob", "rose"])
print(results.report("summary"))
results.report("metric_over_time", metric="g_mean").to_dict()
"""
STREAM = "agrawal(ratios=[0.95, 0.05])"


def measure_seconds(action, repeats=3):
    """Return the median wall time of `action`, after one call that fills the caches."""
    times = []
    for _ in range(repeats + 1):
        start_time = time.perf_counter()
        action()
        times.append(time.perf_counter() - start_time)
    return median(times[1:])


def measure_new_process(*arguments):
    return measure_seconds(
        lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    )


def compare_workers(n_runs=16):
    """Print the speedup of two workers, and what limits it: slower cores, or time outside the learner."""
    ss.run(STREAM, "arf", seeds=2, workers=2)
    wall_seconds = {}
    learner_seconds = {}
    for workers in (1, 2):
        start_time = time.perf_counter()
        results = ss.run(STREAM, "arf", seeds=n_runs, workers=workers)
        wall_seconds[workers] = time.perf_counter() - start_time
        learner_seconds[workers] = sum(run.facts["cpu_seconds"] for run in results.runs)
    print(
        f"{n_runs} runs on one worker: {wall_seconds[1]:.2f} s; "
        f"on two: {wall_seconds[1] / wall_seconds[2]:.2f}x as fast"
    )
    print(
        f"  the learner's own CPU time on two workers: "
        f"{learner_seconds[2] / learner_seconds[1]:.2f}x that on one"
    )
    print(
        f"  its share of the workers' time: {learner_seconds[1] / wall_seconds[1]:.0%}; "
        f"{learner_seconds[2] / wall_seconds[2] / 2:.0%}"
    )


def main():
    print(f"skewstream list: {measure_new_process('-m', 'skewstream', 'list'):.2f} s")
    print(
        f"three learners, a table and a chart, in a new process: {measure_new_process('-c', FIRST_JOB):.2f} s"
    )

    with limit_threads(1):
        alone = median(ss.test_then_train("arf", STREAM).cpu_seconds for _ in range(3))
    warm = measure_seconds(lambda: ss.run(STREAM, "arf", workers=1))
    cold = measure_new_process("-c", f"import skewstream as ss; ss.run({STREAM!r}, 'arf', workers=1)")
    print(f"arf alone: {alone:.2f} s; ss.run: {warm / alone:.2f}x; with Python's start: {cold / alone:.2f}x")

    compare_workers()

    streams = [f"agrawal(seed={seed})" for seed in range(500)]
    study = Experiment(streams=streams, learners=[f"oob(n_members={n + 1})" for n in range(24)])
    print(
        f"planning 12,000 runs: {measure_seconds(lambda: study.plan_jobs(get_default_registry()), 1):.2f} s"
    )

    with tempfile.TemporaryDirectory() as store:
        resumed = measure_seconds(
            lambda: ss.run("sea(length=2000)", "naive_bayes", seeds=500, store=store), 1
        )
    print(f"resuming 500 finished runs: {resumed:.2f} s")


if __name__ == "__main__":
    main()
