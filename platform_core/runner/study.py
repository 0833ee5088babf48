"""Execution of an experiment: stored runs are reused, and the other jobs are sent to workers."""

import atexit
import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from platform_core.errors import SkewstreamError, SpecError, StoreError
from platform_core.registry import Registry
from platform_core.results import Results, format_stream_notes
from platform_core.runner.experiment import Experiment
from platform_core.runner.job import Job, Progress, describe_component
from platform_core.runner.local_executor import ExecutorMessage, run_locally
from platform_core.runner.recording import create_experiment_record
from platform_core.storage.experiment_record import ExperimentRecord
from platform_core.storage.identity.resolution import resolve_runs
from platform_core.storage.prediction_file import is_prediction_file_intact
from platform_core.storage.run_record import Run
from platform_core.storage.store import Store, get_predictions_path
from platform_core.storage.stream_description import cache_description
from platform_core.threads import read_thread_override
from platform_core.utils.download_progress import DownloadProgress, observe_downloads


class Listener:
    """Callbacks for the events of a study. All are called on the thread that called `Study.run`."""

    def on_download_progress(self, progress: DownloadProgress) -> None:
        """Receive the `progress` of a data set's download, periodically and before `on_jobs_planned`."""

    def on_jobs_planned(self, jobs: list[Job]) -> None:
        """Receive all `jobs` of the study, before any has finished."""

    def on_run_progress(self, job: Job, progress: Progress) -> None:
        """Receive the `progress` of `job`, at its start and then periodically."""

    def on_run_finished(self, run: Run, reused: bool) -> None:
        """Receive a `run` that ended with any status. `reused` is True if it came from the store."""

    def on_notice(self, text: str) -> None:
        """Receive a message for the user, such as that a learner is compiling. The default logs `text`."""
        logging.getLogger("skewstream").warning("%s", text)


class Study:
    """An experiment together with its executor and result store.

    Args:
        experiment: The experiment to run.
        registry: The registry from which its components are built.
        store: The directory in which runs are saved and looked up, or None to keep them in memory only.
        workers: The number of local worker processes, or None for one per available CPU.
        scheduler: The address of a dask.distributed scheduler, which replaces the local workers.

    Raises:
        SpecError: If `workers` or `SKEWSTREAM_THREADS` is not a positive integer, or `scheduler` is set and
            dask is not installed.
    """

    def __init__(
        self,
        experiment: Experiment,
        registry: Registry,
        store: str | os.PathLike[str] | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        if scheduler and find_spec("distributed") is None:
            raise SpecError("scheduler requires dask: install the extra skewstream[dask].")
        if workers is not None and not (hasattr(workers, "__index__") and workers >= 1):
            raise SpecError(f"workers must be an integer of at least 1, got {workers!r}.")
        read_thread_override()  # an invalid value would otherwise fail each run
        self.experiment = experiment
        self.registry = registry
        self._store = None if store is None else Store(store)
        self._workers = workers
        self._scheduler = scheduler
        self._sent_notices: set[str] = set()
        self._stop_event = threading.Event()
        self._jobs: list[Job] = []
        self._record: ExperimentRecord | None = None
        self._runs: dict[int, Run] = {}
        self._final_results: Results | None = None

    @property
    def results(self) -> Results:
        """The runs that have ended so far, in the order of the experiment."""
        if self._final_results is not None:
            return self._final_results
        runs = (run for _, run in sorted(self._runs.copy().items()))
        results = Results(runs, self.registry, self._jobs)
        results.experiments = [self._record] if self._record else []
        return results.resolve_identities()

    def cancel(self) -> None:
        """Terminate the running jobs and make `run` return the finished ones. It is thread-safe."""
        self._stop_event.set()

    def run(self, listener: Listener | None = None) -> Results:
        """Execute the experiment and return its results, reporting events to `listener`."""
        self._listener = listener or Listener()
        self._final_results = None
        with observe_downloads(self._listener.on_download_progress):
            self._jobs = self.experiment.plan_jobs(self.registry, self._stop_event.is_set)
        self._listener.on_jobs_planned(self._jobs)
        for note in self._collect_stream_notes():
            self._listener.on_notice(note)
        try:
            pending = self._reuse_stored_runs()
            if self._jobs and not self._stop_event.is_set():
                self._record_experiment()
            self._execute_jobs(pending)
            if self._store and self._record and not self._stop_event.is_set():
                self._cache_archive_inputs(self._record)
        finally:
            describe_once = cache(describe_component)
            for index, job in enumerate(self._jobs):
                if index not in self._runs:
                    self._runs[index] = job.create_record("cancelled", describe=describe_once)
        results = self._final_results = self.results
        for note in results.identity_notes:
            self._listener.on_notice(note)
        return results

    def _record_experiment(self) -> None:
        self._record = create_experiment_record(self.experiment, self._jobs, self.registry)
        if self._store:
            try:
                self._store.save_experiment(self._record)
            except StoreError as error:  # a read-only store can still supply finished runs
                self._listener.on_notice(f"The experiment is not recorded. {error}")

    def _cache_archive_inputs(self, record: ExperimentRecord) -> None:
        """Cache what an archive needs of each stream that is not generated, since its source may not last."""
        jobs = (self._jobs[index] for index, run in self._runs.items() if run.status == "ok")
        for key, rows in {job.cached_stream.key: job.cached_stream for job in jobs}.items():
            with suppress(SkewstreamError, OSError, ValueError):  # archiving reports what is missing
                if record.stream_sources[key].origin != "generated":
                    cache_description(rows)
                if record.stream_sources[key].origin == "object":
                    rows.ensure_cached()

    def _collect_stream_notes(self) -> list[str]:
        streams = (
            (job.stream_label, job.rows.tags(), job.rows.notes())
            for job in self._jobs
            if job.rows and not job.skip_reason
        )
        return format_stream_notes(streams)

    def _reuse_stored_runs(self) -> dict[str, list[int]]:
        """Finish the skipped and stored jobs. Return the others' indices by key: each key runs once."""
        stored: list[Run] = []
        if self._store:
            self._store.create_directory(with_predictions=self.experiment.keep_predictions)
            stored = self._store.load_runs()
        by_key = {run.key: run for run in stored if run.status == "ok"}
        loaded = {_get_record_key(run.remove_name_suffixes()): run for run in resolve_runs(stored).runs}
        saved_keys = set()
        pending: dict[str, list[int]] = {}
        for index, job in enumerate(self._jobs):
            if self._stop_event.is_set():  # recording thousands of runs takes seconds
                return {}
            if job.skip_reason:
                self._finish_run(index, job.create_record("skipped", job.skip_reason))
            elif (stored_run := by_key.get(job.key)) and self._is_reusable(stored_run):
                run = job.relabel_run(stored_run)
                loaded_run = loaded.get(_get_record_key(run))
                # Save it again only if loading the store would otherwise return a different record.
                if job.key not in saved_keys and loaded_run and _is_covered(run, loaded_run, stored_run):
                    self._finish_run(index, run, reused=True, save=False)
                else:
                    saved_keys.add(job.key)
                    self._finish_run(index, run, reused=True)
            else:
                pending.setdefault(job.key, []).append(index)
        return pending

    def _is_reusable(self, run: Run) -> bool:
        """Return whether the stored `run` is intact, with its predictions if the experiment keeps them."""
        path = run.predictions_path
        if self.experiment.keep_predictions and not (path and is_prediction_file_intact(path)):
            return False
        return Store.is_intact(run)

    def _finish_run(self, index: int, run: Run, reused: bool = False, save: bool = True) -> None:
        self._runs[index] = run  # kept in memory even if the disk is full
        if self._store and save and run.status != "cancelled":
            self._runs[index] = self._store.save_run(run)
        self._listener.on_run_finished(run, reused)

    def _execute_jobs(self, pending: dict[str, list[int]]) -> None:
        jobs = [self._jobs[indices[0]] for indices in pending.values()]
        if jobs and self.experiment.keep_predictions:
            directory = self._store.predictions_directory if self._store else _create_temporary_directory()
            jobs = [replace(job, predictions_path=get_predictions_path(directory, job.key)) for job in jobs]
        on_message = partial(self._handle_message, pending)
        if jobs and self._scheduler:
            from platform_core.runner.dask_executor import run_on_cluster

            run_on_cluster(jobs, self._scheduler, on_message, self._stop_event)
        elif jobs:
            from loky import cpu_count  # respects container quotas and CPU affinity

            run_locally(jobs, self._workers or cpu_count(), on_message, self._stop_event)

    def _handle_message(self, pending: dict[str, list[int]], message: ExecutorMessage) -> None:
        if isinstance(message, Progress):
            self._listener.on_run_progress(self._jobs[pending[message.key][0]], message)
        elif isinstance(message, Run):
            for index in pending[message.key]:
                self._finish_run(index, self._jobs[index].relabel_run(message))
        elif message not in self._sent_notices:  # several workers may send the same notice
            self._sent_notices.add(message)
            self._listener.on_notice(message)


def _create_temporary_directory() -> Path:
    """Return a new directory that is deleted when this process exits."""
    directory = tempfile.mkdtemp(prefix="skewstream-predictions-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return Path(directory)


def _get_record_key(run: Run) -> Hashable:
    return run.slot, run.vary_streams, *sorted(run.fingerprints.items())


def _is_covered(run: Run, loaded_run: Run, source: Run) -> bool:
    """Return whether `loaded_run` contains all of `run`, whose stored record `source` is intact."""
    return (
        loaded_run.status == "ok"
        and (loaded_run.tags, loaded_run.notes, loaded_run.tuning) == (run.tags, run.notes, run.tuning)
        and loaded_run.overlap_keys == run.overlap_keys
        and run.metric_fingerprints.items() <= loaded_run.metric_fingerprints.items()
        and (loaded_run.windows is source.windows or Store.is_intact(loaded_run))
    )
