"""Every prediction of a run, or its trained model, from a rerun in this process unless they were kept."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from platform_core import (
    Component,
    Floats,
    Ints,
    Method,
    Metric,
    Predictions,
    Protocol,
    SkewstreamError,
    StoreError,
    Stream,
    Unsupported,
)
from platform_core.contracts.metric import Scoring
from platform_core.errors import describe_error
from platform_core.results import Results
from platform_core.runner.evaluation import Evaluation, require_time_column
from platform_core.runner.scoring import Columns, Scorer
from platform_core.storage.cached_stream import CachedStream
from platform_core.storage.prediction_file import read_predictions
from platform_core.storage.run_record import Run, SummaryRun
from skewstream.reporters.selection import count_class_sizes


@dataclass(frozen=True)
class RerunResult:
    """Every prediction of a run. `rows` holds the indices of the test rows in `stream`."""

    y: Ints
    proba: Floats
    rows: Ints
    learner: Method
    """The trained learner."""
    stream: Stream
    protocol: Protocol
    learner_stream: Stream
    """The rows as `learner` gets them: with the time as the last feature if it uses time."""


def repeat_run(results: Results, run: Run) -> RerunResult:
    """Rerun `run`. Raise `Unsupported` if it cannot be rebuilt, or if its window scores have changed."""
    if run.status != "ok":
        raise _build_rerun_error(run, f"its status is {run.status}.")
    if isinstance(run, SummaryRun):
        raise _build_rerun_error(
            run, "it is a shipped run, with no windows to check against. Run it yourself."
        )
    protocol = _rebuild_component(results, run, "protocol", Protocol)
    stream = _rebuild_component(results, run, "stream", Stream)
    learner = _rebuild_component(results, run, "learner", protocol.takes)
    window = run.window if protocol.windowed else None
    try:
        cached_stream = _open_cached_stream(stream, run)
        require_time_column(cached_stream.schema, window=window)
        batches = list(
            evaluation := Evaluation(learner, cached_stream, protocol, run.seed, warmup=run.warmup)
        )
    except SkewstreamError as error:
        raise _build_rerun_error(run, describe_error(error)) from error
    scoring: Scoring = "survey" if run.scoring == "survey" else "standard"  # only windows are compared
    with Scorer(_rebuild_metrics(results, run), len(run.classes), window, scoring, cached_stream) as scorer:
        for predictions in batches:
            scorer.add_predictions(predictions)
        windows = scorer.finish_windows()
    if not _has_equal_windows(windows, run.windows()):
        raise _build_rerun_error(
            run,
            "the predictions now differ. The data or the code has changed, or the learner draws random "
            "numbers from elsewhere than the rng given to start. Run the experiment again.",
        )
    y, proba, rows = map(np.concatenate, zip(*batches, strict=True))
    return RerunResult(y, proba, rows, evaluation.trial.learner, stream, protocol, evaluation.trial.stream)


def collect_predictions(results: Results, run: Run) -> Predictions:
    """Return every scored prediction of `run`: the kept ones if they are intact, else from `repeat_run`."""
    if run.predictions_path:
        with suppress(StoreError):
            frame = read_predictions(run.predictions_path)
            y = frame["label"].cat.set_categories(run.classes).cat.codes.to_numpy(np.int64)
            proba = frame[[f"proba_{name}" for name in run.classes]].to_numpy()
            return Predictions(y, proba, frame["row"].to_numpy())
    rerun = repeat_run(results, run)
    return Predictions(rerun.y, rerun.proba, rerun.rows)


def rebuild_stream(results: Results, run: Run) -> Stream:
    """Return the stream of a finished `run`. Raise `Unsupported` if it is unavailable or has changed."""
    stream = _rebuild_component(results, run, "stream", Stream)
    try:
        rows = _open_cached_stream(stream, run)
        sizes = np.zeros(len(run.classes), np.int64)
        for _, y in rows.blocks(stream.schema.block_rows):
            sizes += np.bincount(y[y >= 0], minlength=len(sizes))
    except SkewstreamError as error:
        raise _build_rerun_error(run, describe_error(error)) from error
    untested_counts = sizes - count_class_sizes(run)
    if untested_counts.min() < 0 or (
        run.protocol == "prequential" and not run.warmup and untested_counts.any()
    ):
        raise _build_rerun_error(run, "the stream's rows have changed. Run the experiment again.")
    return rows


def _open_cached_stream(stream: Stream, run: Run) -> Stream:
    if list(stream.schema.classes) != run.classes:
        raise Unsupported("The stream's classes have changed. Run the experiment again.")
    return CachedStream.from_stream(stream)


def _rebuild_component[C: Component](results: Results, run: Run, role: str, contract: type[C]) -> C:
    """Return the component of `run` in `role`, from its job or else from its spec."""
    if job := results.jobs.get(run.key):
        component: C = getattr(job, role)
        return component
    try:
        return results.registry.build_component(contract, run.specs[role])
    except SkewstreamError as error:
        raise _build_rerun_error(
            run,
            f"its {role} cannot be rebuilt from the store ({describe_error(error)}) Call run again with "
            "the same store, which reuses the finished runs, and report on what it returns.",
        ) from error


def _rebuild_metrics(results: Results, run: Run) -> list[Metric]:
    """Return the windowed metrics of `run` that can be rebuilt."""
    if job := results.jobs.get(run.key):
        return [metric for metric in job.metrics if not metric.cumulative]
    return [
        results.registry.build_component(Metric, name)
        for name in run.scores
        if results.registry.has_component("metric", name)
    ]


def _has_equal_windows(actual: Columns, stored: Columns) -> bool:
    """Return whether every column of `actual` equals that of `stored`, to within 1e-9."""
    return bool(actual) and all(
        name in stored
        and values.shape == stored[name].shape
        and np.allclose(values, stored[name], 0, 1e-9, equal_nan=True)
        for name, values in actual.items()
    )


def _build_rerun_error(run: Run, reason: str) -> Unsupported:
    return Unsupported(f"Cannot repeat {run.learner} on {run.stream} (seed {run.seed}): {reason}")
