"""Run experiments and single evaluations."""

from __future__ import annotations

import os
from typing import Any

from platform_core import Learner, Protocol, Stream
from platform_core.registry import get_default_registry
from platform_core.results import Results
from platform_core.runner.evaluation import Evaluation, Trace
from platform_core.runner.experiment import Experiment
from platform_core.runner.stream_lookup import build_single_stream
from platform_core.runner.study import Listener, Study
from platform_core.storage.cached_stream import CachedStream
from skewstream.api.progress import run_with_progress
from skewstream.worker_startup import prestart_study_workers

_latest_results: list[Results] = []


def run(
    streams: Any,
    learners: Any = None,
    *,
    store: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    listener: Listener | None = None,
    **settings: Any,
) -> Results:
    """Run every learner on every stream, in worker processes.

    Args:
        streams: One or several specs, paths, DataFrames, streams or suites; or a complete `Experiment`, whose
            settings the other arguments override.
        learners: One or several specs, classes or instances. In `streams` and `learners`, the keys of a
            dictionary are the names used in the results.
        store: The directory in which each run is saved when it finishes. Runs that it already contains are
            reused, so a repeated call resumes.
        workers: The number of local worker processes; by default one per core.
        scheduler: The address of a `dask.distributed` cluster to run on instead.
        listener: Receives progress events, and replaces the progress bar.
        **settings: Fields of `Experiment`, such as `seeds`, `metrics`, `window`, `warmup` and
            `keep_predictions`.

    Returns:
        A run per stream, learner and seed. A run that fails is recorded with its error.

    Raises:
        SpecError: If a stream, learner or setting is invalid.

    Example:
        >>> import skewstream as ss
        >>> results = ss.run("sea(length=1000)", "naive_bayes", seeds=2, workers=1)
        >>> results.summary()["status"].tolist()
        ['ok', 'ok']
    """
    if isinstance(streams, Experiment):
        overrides = settings if learners is None else settings | {"learners": learners}
        experiment = Experiment(**dict(streams) | overrides)
    else:
        experiment = Experiment(streams=streams, learners=[] if learners is None else learners, **settings)
    prestart_study_workers(experiment, store, workers, scheduler)
    study = Study(experiment, get_default_registry(), store, workers, scheduler)
    try:
        return run_with_progress(study) if listener is None else study.run(listener)
    finally:
        if results := study.results:  # a rejected experiment must not replace the previous results
            _latest_results[:] = [results]


def last_results() -> Results:
    """Return the results of the latest call to `run`, even if Ctrl-C or a full disk interrupted it.

    Returns:
        The results, which are empty before the first call.

    Example:
        >>> import skewstream as ss
        >>> _ = ss.run("sea(length=1000)", "naive_bayes", workers=1)
        >>> ss.last_results().learners
        ['naive_bayes']
    """
    return _latest_results[0] if _latest_results else Results([], get_default_registry())


def test_then_train(
    learner: object, stream: object, seed: int = 1, *, block_rows: int | None = None
) -> Trace:
    """Run a prequential evaluation of one learner on one stream in this process.

    On a stream with label times, labels that arrive after the last row are not learnt.

    Args:
        learner: A spec, a class or an instance.
        stream: A stream, or any source that `skewstream.stream` accepts.
        seed: The seed of the learner's random number generator.
        block_rows: The number of rows passed per call; by default `schema.block_rows`.

    Returns:
        A trace with every label (`y`), every prediction (`proba`) and the trained `learner`.

    Example:
        >>> import skewstream as ss
        >>> trace = ss.test_then_train("naive_bayes", "sea(length=1000)")
        >>> trace.proba.shape
        (1000, 2)
    """
    source = stream if isinstance(stream, Stream) else build_single_stream(get_default_registry(), stream)
    protocol = get_default_registry().build_component(Protocol, "prequential")
    return Evaluation(
        get_default_registry().build_component(Learner, learner),
        CachedStream.from_stream(source),
        protocol,
        seed,
        block_rows,
    ).collect_trace()


test_then_train.__test__ = False  # type: ignore[attr-defined]  # stops pytest from collecting it
