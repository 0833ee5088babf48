"""Load results from a result store or from the shipped study."""

from __future__ import annotations

import logging
import os

from platform_core import Unsupported
from platform_core.registry import get_default_registry
from platform_core.results import Results
from platform_core.runner.experiment import find_suite
from platform_core.storage.experiment_record import sort_by_experiments
from platform_core.storage.identity.labelling import label_runs
from platform_core.storage.store import Store
from platform_core.utils.text_format import format_count
from skewstream.api.stream_factory import suite
from skewstream.survey import summary


def read_results(store: str | os.PathLike[str], *, superseded: bool = False) -> Results:
    """Return the results in `store` as `load` does, without logging their notes."""
    source = Store(store)
    if not source.count_runs() and source.trials_directory.is_dir():
        source = Store(source.trials_directory)
    damage_notes: list[str] = []
    runs = source.load_runs(damage_notes.append)
    results = Results(
        (entry.run for entry in label_runs(runs)) if superseded else runs, get_default_registry()
    )
    results.experiments = source.load_experiments(damage_notes.append)
    results.identity_notes = damage_notes
    if not superseded:
        results = results.resolve_identities()
    # A window or warm-up is a row count or a duration, which do not compare with each other.
    results.runs.sort(key=lambda run: [(isinstance(value, str), value) for value in run.slot])
    if results.experiments:
        results.runs = sort_by_experiments(results.runs, results.experiments)
        results.all_learners = results.learners
    return results


def load(store: str | os.PathLike[str], *, superseded: bool = False) -> Results:
    """Load the results in a result store.

    Each exclusion of runs is logged, and stated in the results' `notes` and in every report. The runs of
    tuning trials are in the store `<store>/_trials`, which is loaded instead if there are no others.

    Args:
        store: The directory that was passed to `run` as `store`.
        superseded: Whether to include every stored record, such as the runs of an older version of a
            learner's code.

    Returns:
        The stored runs.

    Raises:
        StoreError: If `store` is not a result store.

    Example:
        >>> import tempfile
        >>> import skewstream as ss
        >>> with tempfile.TemporaryDirectory() as store:
        ...     _ = ss.run("sea(length=1000)", "naive_bayes", store=store, workers=1)
        ...     ss.load(store).learners
        ['naive_bayes']
    """
    results = read_results(store, superseded=superseded)
    log_notes(results.identity_notes)
    trial_store = Store(Store(store).trials_directory)
    if (trial_run_count := trial_store.count_runs()) and Store(store).count_runs():
        log_notes([f"{format_count(trial_run_count, 'run')} of tuning trials: see {trial_store.directory}."])
    return results


def log_notes(notes: list[str]) -> None:
    """Log each of `notes` as a warning."""
    for note in notes:
        logging.getLogger("skewstream").warning("%s", note)


def survey_results(part: str = "survey") -> Results:
    """Load the shipped results of the survey's learners, without running anything.

    Args:
        part: A suite, family or benchmark of synthetic streams, such as `"survey/bin_static"`; or `"real"`,
            `"real/binary"` or `"real/multi_class"` for the real data sets.

    Returns:
        The shipped runs on the streams in `part`.

    Raises:
        Unsupported: If no results are shipped for `part`.

    Example:
        >>> import skewstream as ss
        >>> len(ss.survey_results("survey/bin_static").streams)
        60
    """
    if part.partition("/")[0] == summary.REAL_PART:
        names = {benchmark.rpartition("/")[2] for benchmark in suite(part)}
        runs = [run for run in summary.load_real_runs() if run.stream in names]
    else:
        is_suite = find_suite(get_default_registry(), part) is not None
        benchmarks = suite(part if is_suite else f"survey/{part}")
        if getattr(benchmarks, "length", summary.STREAM_LENGTH) != summary.STREAM_LENGTH:
            raise Unsupported(f"The shipped results are for streams of {summary.STREAM_LENGTH:,} instances.")
        benchmark_ids = set(benchmarks)
        runs = [run for run in summary.load_synthetic_runs() if run.stream in benchmark_ids]
    if not runs:
        raise Unsupported(f"No results are shipped for {part}: they cover the synthetic streams and 'real'.")
    return Results(runs, get_default_registry()).mark_resolved()
