"""Execution of one job in the current process."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from platform_core.contracts import Method
from platform_core.errors import SkewstreamError
from platform_core.runner.evaluation import Evaluation
from platform_core.runner.job import Job, Progress
from platform_core.runner.scoring import Columns, Scorer
from platform_core.storage.prediction_file import open_prediction_writer
from platform_core.storage.run_record import Run
from platform_core.threads import get_cpu_time
from platform_core.utils.serialised_size import measure_serialised_size

PROGRESS_SECONDS = 0.25
_INTERIM_SCORING_SHARE = 0.01
"""The maximum fraction of a run's time spent on interim scores, each of which reads all predictions."""
_MAX_SIZING_SHARE = 0.02


def execute_job(job: Job, on_progress: Callable[[Progress], None]) -> Run:
    """Run `job`, passing progress to `on_progress`. An exception in a component becomes the run's status."""
    try:
        return _evaluate_job(job, on_progress)
    except (Exception, SystemExit) as error:
        return job.record_error(error)


class _ProgressReporter:
    """Sends a run's new windows and its scores so far, at most every `PROGRESS_SECONDS`."""

    def __init__(self, job: Job, scorer: Scorer, on_progress: Callable[[Progress], None]) -> None:
        self._job = job
        self._scorer = scorer
        self._on_progress = on_progress
        self._scores: dict[str, float] = {}
        self._sent_window_count = 0
        self._report_deadline = time.monotonic() + PROGRESS_SECONDS
        self._scoring_deadline = self._report_deadline

    def report_if_due(self, rows_done: int) -> None:
        if (now := time.monotonic()) < self._report_deadline:
            return
        if now >= self._scoring_deadline:
            start_time = get_cpu_time()
            self._scores = self._scorer.compute_scores(self._scorer.get_window_columns())
            self._scoring_deadline = now + (get_cpu_time() - start_time) / _INTERIM_SCORING_SHARE
        windows = self._scorer.get_window_columns(self._sent_window_count)
        self._sent_window_count += len(windows.get("instance", ()))
        self._on_progress(
            Progress(self._job.key, rows_done, self._job.cached_stream.n_rows, windows, self._scores)
        )
        self._report_deadline = time.monotonic() + PROGRESS_SECONDS


class _SizeSampler:
    """Samples a learner's size. A large ensemble takes long to measure, while its threads are idle."""

    def __init__(self, learner: Method) -> None:
        self._learner = learner
        self._size_bytes = math.nan
        self._deadline = 0.0

    def sample_bytes(self) -> float:
        """Return the current size, or an earlier one if measuring would exceed `_MAX_SIZING_SHARE`."""
        if time.monotonic() >= self._deadline:
            start_time = get_cpu_time()
            self._size_bytes = self._learner.size_bytes() or math.nan
            self._deadline = time.monotonic() + (get_cpu_time() - start_time) / _MAX_SIZING_SHARE
        return self._size_bytes


def _evaluate_job(job: Job, on_progress: Callable[[Progress], None]) -> Run:
    stream = job.cached_stream
    on_progress(Progress(job.key, 0, stream.n_rows, {}))  # the time limit counts from here
    evaluation = Evaluation(job.learner, stream, job.protocol, job.seed, warmup=job.warmup)
    trial = evaluation.trial
    window = job.window if job.protocol.windowed else None
    costs = [(0, 0.0, math.nan)]  # after each block: rows so far, CPU seconds so far, model bytes
    with ExitStack() as stack:
        scorer = stack.enter_context(
            Scorer(job.metrics, stream.schema.n_classes, window, job.scoring, stream)
        )
        writer = job.predictions_path and stack.enter_context(
            open_prediction_writer(job.predictions_path, stream)
        )
        progress = _ProgressReporter(job, scorer, on_progress)
        size_sampler = _SizeSampler(trial.learner)
        for predictions in evaluation:
            scorer.add_predictions(predictions)
            if writer:
                writer.append_predictions(predictions)
            rows_done = evaluation.tested_row_count
            costs.append((rows_done, trial.cpu_seconds, size_sampler.sample_bytes()))
            progress.report_if_due(rows_done)
        if not (columns := scorer.finish_windows()):
            suffix = f" after warmup={job.warmup!r}" if job.warmup else ""
            raise SkewstreamError(
                f"{job.protocol.label} tested no labelled row of {job.stream_label}{suffix}."
            )
        scores = scorer.compute_scores(columns)
    rows, seconds, sizes = np.array(costs).T
    byte_seconds = np.append(0.0, np.cumsum(sizes[1:] * np.diff(seconds)))
    columns |= {metric.label: np.asarray(columns[metric.label], np.float64) for metric in job.metrics}
    columns["cpu_seconds"] = np.interp(columns["instance"], rows, seconds)
    columns["ram_hours"] = np.interp(columns["instance"], rows, byte_seconds) / (2**30 * 3600)
    model_bytes = trial.learner.size_bytes() or measure_serialised_size(trial.learner) or math.nan
    return _record_success(job, evaluation, scorer, columns, scores, model_bytes)


def _record_success(
    job: Job,
    evaluation: Evaluation,
    scorer: Scorer,
    columns: Columns,
    scores: dict[str, float],
    model_bytes: float,
) -> Run:
    learner = evaluation.trial.learner
    labels = [metric.label for metric in job.metrics]
    facts: dict[str, Any] = {
        "cpu_seconds": evaluation.trial.cpu_seconds,
        "ram_hours": columns["ram_hours"][-1],
        "model_bytes": model_bytes,
        "instances": scorer.confusion.sum(),
        **evaluation.irregular_vote_counts,
    }
    if evaluation.unlabelled_count:
        facts["unlabelled_instances"] = evaluation.unlabelled_count
    # With late or withheld labels, no learner could repeat the previous one.
    if job.protocol.has_immediate_labels and evaluation.schema.label_time_column is None:
        facts["no_change_accuracy"] = scorer.repeated_label_count / facts["instances"]
    for name, value in (learner.facts() | evaluation.trial.facts).items():
        facts[name] = value + evaluation.irregular_vote_counts[name]
    events: dict[str, list[int]] = {}
    for instance, kind in evaluation.trial.get_events():
        events.setdefault(kind, []).append(int(instance))
    return job.create_record(
        "ok",
        scores={label: _to_json_number(scores[label]) for label in labels},
        defined_windows={label: int((~np.isnan(columns[label])).sum()) for label in labels},
        higher_is_better={metric.label: metric.higher_is_better for metric in job.metrics},
        facts={name: _to_json_number(value) for name, value in facts.items()},
        classes=list(evaluation.schema.classes),
        confusion=scorer.confusion.tolist(),
        drift_points=[int(point) for point in job.stream.drift_points],
        events=events,
        windows=partial(dict, columns),
        predictions_path=job.predictions_path,
    )


def _to_json_number(value: float) -> float | None:
    """Return `value`, or None if it is not finite, since JSON has no NaN or infinity."""
    return float(value) if math.isfinite(value) else None
