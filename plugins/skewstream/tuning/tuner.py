"""Runs the trials of all learners in batches, each of which is an ordinary study."""

import os
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import pairwise

from platform_core import Method, Metric, Protocol, SkewstreamError, SpecError, Stream
from platform_core.contracts.stream import RowRange
from platform_core.errors import format_suggestion
from platform_core.registry import Registry
from platform_core.results import Results
from platform_core.runner.experiment import Experiment
from platform_core.runner.job import Job, Progress
from platform_core.runner.row_signatures import RowSignature
from platform_core.runner.study import Listener, Study
from platform_core.runner.tuning_overlap import TuningProvenance, hash_arguments
from platform_core.storage.run_record import Run
from platform_core.storage.store import Store
from platform_core.utils.download_progress import DownloadProgress
from platform_core.utils.text_format import format_list
from skewstream.tuning.parameters import apply_values, collect_dimensions
from skewstream.tuning.results import TuningResults, TuningTrial
from skewstream.tuning.search import RANDOM_TRIAL_COUNT, Candidate, LearnerSearch
from skewstream.tuning.settings import TuningSettings


class TuningListener(Listener):
    """Callbacks for the events of a tuning. The inherited ones receive the events of each batch's study."""

    def on_tuning_started(self, tuner: Tuner, trial_count: int) -> None:
        """Receive the `tuner`, whose `cancel` stops it, and the `trial_count` of all learners together."""

    def on_trial_finished(self, trial: TuningTrial) -> None:
        """Receive a `trial` whose runs have ended. Each learner's trials arrive in order."""


class Tuner:
    """Tunes the learners of `experiment` on its streams.

    Batch sizes come from `settings` and scores are reported in trial order, so neither the number of workers
    nor the order in which runs end affects the proposals. A repeated call therefore proposes the same
    trials, and finds their runs in the store.

    Args:
        experiment: The streams, learners and evaluation settings.
        settings: The metric, the budget and the overrides of search spaces.
        registry: The registry from which components are built.
        store: A result store, whose trial store receives the runs, or None to keep them in memory only.
        workers: The number of local worker processes, or None for one per available CPU.
        scheduler: The address of a dask.distributed scheduler, which replaces the local workers.
    """

    def __init__(
        self,
        experiment: Experiment,
        settings: TuningSettings,
        registry: Registry,
        store: str | os.PathLike[str] | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.experiment = experiment
        self.settings = settings
        self._registry = registry
        self._trials_directory = None if store is None else Store(store).trials_directory
        self._workers = workers
        self._scheduler = scheduler
        self._stop_event = threading.Event()
        self._study: Study | None = None

    def cancel(self) -> None:
        """Terminate the running trials and make `run` return the finished batches. It is thread-safe."""
        self._stop_event.set()
        if self._study:
            self._study.cancel()

    def run(self, listener: TuningListener | None = None) -> TuningResults:
        """Run the trials and return the best learners, reporting events to `listener`.

        Raises:
            SpecError: If a component or a search space is invalid, or no learner has a search space.
            SkewstreamError: If no trial has a score.
        """
        listener = listener or TuningListener()
        metric = self._registry.build_component(Metric, self.settings.metric)
        searches = self._create_searches(metric)
        collector = _TrialCollector(listener)
        if fixed_names := [search.name for search in searches if not search.dimensions]:
            collector.on_notice(f"Not tuned, for lack of a search space: {format_list(fixed_names, 10)}.")
        total_count = sum(self.settings.trial_count if search.dimensions else 1 for search in searches)
        listener.on_tuning_started(self, total_count)
        template = self.experiment.model_copy(
            update={
                "streams": self._build_streams(),
                "metrics": [metric, *(self.experiment.metrics or ())],
                "keep_predictions": False,
                "allow_tuning_overlap": True,  # a nested learner may already be tuned on these rows
            }
        )
        is_complete = all(
            self._run_batch(template, searches, batch, collector) for batch in self._iter_batches()
        )
        return self._collect_results(
            [search for search in searches if search.trials], metric, collector, is_complete
        )

    def _create_searches(self, metric: Metric) -> list[LearnerSearch]:
        learners = self.experiment.build_learners(self._registry)
        overrides = self.settings.search_spaces
        known_names = {*learners, *(learner.name for learner in learners.values())}
        if unknown_names := overrides.keys() - known_names:
            name = min(unknown_names)
            raise SpecError(f"search_spaces has no learner {name!r}. {format_suggestion(name, known_names)}")
        searches = []
        for name, learner in learners.items():
            spaces = overrides.get(learner.name, {}) | overrides.get(name, {})
            try:
                dimensions = collect_dimensions(learner, spaces, self._registry)
            except SpecError as error:
                raise SpecError(f"Cannot tune {name}. {error}") from None
            searches.append(LearnerSearch(name, learner, dimensions, metric, self.settings.search_seed))
        if not any(search.dimensions for search in searches):
            raise SpecError(
                f"No parameter of {format_list(learners)} has a search space. Declare a SearchRange or "
                "SearchChoices with a parameter, or pass search_spaces. A value set in a spec stays fixed."
            )
        return searches

    def _build_streams(self) -> list[dict[str, Stream]]:
        streams = self.experiment.build_streams(self._registry)
        if (stop := self.settings.row_count) is None:
            return [{name: stream} for name, stream in streams.items()]
        return [
            {name: self._registry.build_component(Stream, "cut", stream=stream, stop=stop)}
            for name, stream in streams.items()
        ]

    def _iter_batches(self) -> Iterator[range]:
        """Yield the trial indices of each batch. A larger `trial_count` extends the same sequence."""
        trial_count = self.settings.trial_count
        limits = [0, *range(RANDOM_TRIAL_COUNT, trial_count, self.settings.batch_size), trial_count]
        return (range(start, stop) for start, stop in pairwise(limits))

    def _run_batch(
        self, template: Experiment, searches: list[LearnerSearch], indices: range, collector: _TrialCollector
    ) -> bool:
        """Run the trials with `indices` of all `searches`, and return False if they were cancelled."""
        candidates = {search: search.propose_candidates(indices, self._registry) for search in searches}
        if learners := collector.start_batch(candidates):
            experiment = template.model_copy(
                update={"learners": [{name: item} for name, item in learners.items()]}
            )
            self._study = Study(
                experiment, self._registry, self._trials_directory, self._workers, self._scheduler
            )
            if not self._stop_event.is_set():
                self._study.run(collector)
        if self._stop_event.is_set():
            return False
        for search, trial in collector.batch_trials:
            search.add_trial(trial)
        trials = [trial for search in searches for trial in search.trials]
        if all(trial.score is None for trial in trials):
            raise SkewstreamError(f"No trial has a score. {trials[0].learner}: {trials[0].error}")
        return True

    def _collect_results(
        self, searches: list[LearnerSearch], metric: Metric, collector: _TrialCollector, is_complete: bool
    ) -> TuningResults:
        signatures = self._compute_signatures(collector) if searches else []
        best_trials = {search.name: search.select_best_trial() for search in searches}
        best_learners = []
        for search in searches:
            if errors := [trial.error for trial in search.trials if trial.error]:
                collector.on_notice(
                    f"{len(errors)} of {len(search.trials)} trials of {search.name} failed: {errors[0]}"
                )
            learner = apply_values(search.learner, best_trials[search.name].values, self._registry)
            previous_signatures = (search.learner.tuned_on or {}).get("streams", [])
            provenance = TuningProvenance(
                name=search.name,
                metric=metric.label,
                trial_count=len(search.trials),
                streams=[*previous_signatures, *(signatures if search.dimensions else ())],
                arguments_digest=hash_arguments(learner),
            )
            is_needed = provenance.streams or search.name != learner.label
            tuned_on = provenance.model_dump(mode="json", exclude_defaults=True) if is_needed else None
            best_learners.append(learner.clone(tuned_on=tuned_on))
        runs = [run for runs in collector.runs_by_name.values() for run in runs]
        return TuningResults(
            metric=metric.label,
            best_learners=best_learners,
            best_trials=best_trials,
            trial_records=[trial for search in searches for trial in search.trials],
            results=Results(runs, self._registry, collector.jobs.values()).resolve_identities(),
            is_complete=is_complete,
        )

    def _compute_signatures(self, collector: _TrialCollector) -> list[RowSignature]:
        protocol = self._registry.build_component(Protocol, self.experiment.protocol)
        splits = sorted({split for seed in self.experiment.seeds if (split := protocol.identify_split(seed))})
        runs = (run for runs in collector.runs_by_name.values() for run in runs if run.status == "ok")
        jobs = {(job := collector.jobs[run.key]).cached_stream.key: job for run in runs}
        return [
            RowSignature.from_range(job.stream_label, RowRange(job.cached_stream), splits)
            for job in jobs.values()
        ]


class _TrialCollector(Listener):
    """Turns the runs of each batch into trials, and forwards all events to `listener`."""

    def __init__(self, listener: TuningListener) -> None:
        self.jobs: dict[str, Job] = {}
        self.runs_by_name: dict[str, list[Run]] = defaultdict(list)
        self.batch_trials: list[tuple[LearnerSearch, TuningTrial]] = []
        self._listener = listener
        self._pending_candidates: dict[LearnerSearch, deque[Candidate]] = {}
        self._pending_run_counts: Counter[str] = Counter()
        self._sent_notices: set[str] = set()

    def start_batch(self, candidates: dict[LearnerSearch, list[Candidate]]) -> dict[str, Method]:
        """Expect `candidates`, and return the learners among them that have not run yet, by run name."""
        self.batch_trials = []
        self._pending_candidates = {search: deque(items) for search, items in candidates.items()}
        learners = {
            candidate.run_name: candidate.learner
            for items in candidates.values()
            for candidate in items
            if candidate.learner and candidate.run_name not in self.runs_by_name
        }
        self._pending_run_counts = Counter(learners.keys())
        self._finish_trials()
        return learners

    def on_jobs_planned(self, jobs: list[Job]) -> None:
        self.jobs |= {job.key: job for job in jobs}
        self._pending_run_counts = Counter(job.learner_label for job in jobs)
        self._listener.on_jobs_planned(jobs)

    def on_download_progress(self, progress: DownloadProgress) -> None:
        self._listener.on_download_progress(progress)

    def on_run_progress(self, job: Job, progress: Progress) -> None:
        self._listener.on_run_progress(job, progress)

    def on_run_finished(self, run: Run, reused: bool) -> None:
        self._listener.on_run_finished(run, reused)
        if run.status != "cancelled":
            self.runs_by_name[run.learner].append(run)
            self._pending_run_counts[run.learner] -= 1
            self._finish_trials()

    def on_notice(self, text: str) -> None:
        if text not in self._sent_notices:
            self._sent_notices.add(text)
            self._listener.on_notice(text)

    def _finish_trials(self) -> None:
        for search, candidates in self._pending_candidates.items():
            while candidates and not self._pending_run_counts[candidates[0].run_name]:
                candidate = candidates.popleft()
                runs = sorted(self.runs_by_name.get(candidate.run_name, []), key=lambda run: run.slot[:3])
                trial = search.score_candidate(candidate, runs)
                self.batch_trials.append((search, trial))
                self._listener.on_trial_finished(trial)
