"""Times scoring alone, beside scikit-learn, and a whole run beside its learner.

python tests/benchmarks/scoring.py
"""

import sys
import time
from pathlib import Path

import numpy as np
from sklearn import metrics as sk

from platform_core import Predictions, Schema
from platform_core.registry import get_default_registry
from platform_core.runner.execution import execute_job
from platform_core.runner.experiment import Experiment
from platform_core.runner.scoring import Scorer
from skewstream.metrics import register_metrics

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.predictions import generate_predictions


def measure_min_seconds(function, *arguments):
    """Return the minimum CPU seconds of three calls, the first of which includes compilation."""
    times = []
    for _ in range(3):
        start_time = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start_time)
    return min(times)


def score_records(y, proba, cumulative):
    schema = Schema((), tuple(map(str, range(proba.shape[1]))))
    metrics = [metric(cumulative=cumulative) for metric in register_metrics() if metric.by_default]
    rows = np.arange(len(y))
    with Scorer([m for m in metrics if m.applies(schema)], schema.n_classes, 500, "pooled") as scorer:
        for start in range(0, len(y), 4000):
            scorer.add_predictions(Predictions(*(part[start : start + 4000] for part in (y, proba, rows))))
        scorer.compute_scores(scorer.finish_windows())


def score_by_scikit_learn(y, proba):
    for labels, scores in zip(y.reshape(-1, 500), proba[:, 1].reshape(-1, 500), strict=True):
        sk.cohen_kappa_score(labels, scores > 0.5)
        sk.roc_auc_score(labels, scores)


def main():
    print("Default metrics, in ns an instance")
    for n_classes, n_records in [(2, 20_000), (2, 200_000), (2, 2_000_000), (5, 200_000)]:
        records = generate_predictions(n_records, n_classes, seed=1)
        windowed, cumulative = (
            measure_min_seconds(score_records, *records, c) / n_records * 1e9 for c in (False, True)
        )
        print(f"{windowed:4.0f} windowed, {cumulative:4.0f} cumulative: {n_records:,} of {n_classes} classes")
    seconds = measure_min_seconds(score_by_scikit_learn, *generate_predictions(20_000, 2, seed=1))
    print(f"scikit-learn, Kappa and AUC only: {seconds / 20_000 * 1e9:.0f} windowed")

    print("CPU time of a whole run over that of its learner")
    streams = ["random_rbf(ratios=[0.95, 0.05], length=200000)", "random_rbf(n_classes=5, length=200000)"]
    learners = ["naive_bayes", "hoeffding_tree", "oob"]
    for job in Experiment(streams=streams, learners=learners).plan_jobs(get_default_registry()):
        ratios = []
        for _ in range(3):
            start_time = time.process_time()
            seconds = execute_job(job, lambda progress: None).facts["cpu_seconds"]
            ratios.append((time.process_time() - start_time) / seconds)
        print(f"{min(ratios):5.2f}  {job.learner_label} ({seconds * 5:.2f} µs a row) on {job.stream_label}")


if __name__ == "__main__":
    main()
