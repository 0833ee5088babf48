"""The state of the search for one learner: its proposals and their scores."""

from collections import defaultdict
from statistics import fmean
from typing import Any, NamedTuple

from platform_core import Method, Metric, SpecError
from platform_core.fingerprints.digests import compute_fingerprint
from platform_core.fingerprints.module_versions import cache_package_versions
from platform_core.registry import Registry
from platform_core.runner.aggregation import compute_median
from platform_core.storage.run_record import Run
from skewstream.tuning.parameters import Dimension, apply_values
from skewstream.tuning.results import TuningTrial

RANDOM_TRIAL_COUNT = 10
"""The size of the first batch: the untuned learner, then random settings."""


class Candidate(NamedTuple):
    """A proposed trial. `learner` is None, and `error` is set, if `values` are an invalid combination."""

    trial_index: int
    values: dict[str, Any]
    learner: Method | None
    run_name: str
    error: str | None = None


class LearnerSearch:
    """Proposes settings of `learner` within `dimensions`, and keeps the trials that `metric` scored."""

    def __init__(
        self, name: str, learner: Method, dimensions: dict[str, Dimension], metric: Metric, seed: int
    ) -> None:
        from skewstream.tuning.sampling import ParameterSampler  # imports Optuna

        self.name = name
        self.learner = learner
        self.dimensions = dimensions
        self.trials: list[TuningTrial] = []
        self._metric = metric
        self._sampler = ParameterSampler(dimensions, metric.higher_is_better, seed, RANDOM_TRIAL_COUNT)
        self._scored_streams: list[str] = []
        self._fingerprints_by_label: dict[str, list[str]] = defaultdict(list)

    @cache_package_versions()
    def propose_candidates(self, indices: range, registry: Registry) -> list[Candidate]:
        """Return a candidate for each of `indices`. Without dimensions, there is only trial 0."""
        candidates = []
        for index in (index for index in indices if self.dimensions or not index):
            values = self._sampler.propose_values(index) if index else {}
            try:
                learner = apply_values(self.learner, values, registry).clone(tuned_on=None)
            except SpecError as error:
                candidates.append(Candidate(index, values, None, "", str(error)))
            else:
                candidates.append(Candidate(index, values, learner, self._assign_run_name(learner)))
        return candidates

    def _assign_run_name(self, learner: Method) -> str:
        """Return a name that only equal settings share, since trials of one name share their runs.

        The label is insufficient: it shows only the type of a value without a literal, such as a function.
        """
        fingerprints = self._fingerprints_by_label[learner.label]
        if (fingerprint := compute_fingerprint(learner)) not in fingerprints:
            fingerprints.append(fingerprint)
        variant = fingerprints.index(fingerprint) + 1
        prefix = "" if self.name == self.learner.label else f"{self.name}: "
        return prefix + learner.label + (f" [variant={variant}]" if variant > 1 else "")

    def score_candidate(self, candidate: Candidate, runs: list[Run]) -> TuningTrial:
        """Return the trial of `candidate`, whose `runs` have all ended. Call it in the order of the trials.

        The first scored trial fixes the streams that count, so no setting gains by avoiding a hard stream.
        """
        runs_by_stream = defaultdict(list)
        for run in runs:
            runs_by_stream[run.stream].append(run)
        medians = {name: compute_median(group, self._metric.label) for name, group in runs_by_stream.items()}
        scores = {name: median for name, median in medians.items() if median is not None}
        error = candidate.error or next(
            (run.error for run in runs if run.status in ("failed", "timeout")), None
        )
        streams = self._scored_streams or list(scores) or list(runs_by_stream)
        if not error and (stream := next((name for name in streams if name not in scores), None)):
            error = runs_by_stream[stream][0].error or f"{self._metric.label} is undefined on {stream}."
        if not error:
            self._scored_streams = streams
        score = None if error else fmean(scores[name] for name in streams)
        spec = candidate.learner.spec if candidate.learner else ""
        return TuningTrial(self.name, candidate.trial_index, spec, candidate.values, score, error)

    def add_trial(self, trial: TuningTrial) -> None:
        """Keep `trial`, and report its score to the sampler."""
        self.trials.append(trial)
        self._sampler.report_score(trial.trial, trial.score)

    def select_best_trial(self) -> TuningTrial:
        """Return the earliest trial with the best score, or trial 0 if none has a score."""
        sign = 1 if self._metric.higher_is_better else -1
        scored = [trial for trial in self.trials if trial.score is not None]
        return max(scored, key=lambda trial: sign * (trial.score or 0), default=self.trials[0])
