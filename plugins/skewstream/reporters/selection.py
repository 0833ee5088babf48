"""Selects the runs that a report may use, and records why the others are excluded."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from platform_core import SpecError, Unsupported
from platform_core.errors import format_suggestion
from platform_core.results import SCORING_SETTINGS, Results
from platform_core.runner.aggregation import (
    TIME_PER_INSTANCE,
    compute_median,
    describe_aggregation,
    get_run_value,
)
from platform_core.storage.identity.linking import label_components
from platform_core.storage.identity.versions import get_version_key
from platform_core.storage.run_record import Run, SummaryRun
from platform_core.utils.terminal_text import escape_control_characters
from platform_core.utils.text_format import format_count, format_list
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.origins import describe_origins
from skewstream.reporters.positive_class import depends_on_positive_class, list_positive_class_notes
from skewstream.reporters.statistics.intervals import Interval, compute_median_interval, describe_intervals
from skewstream.reporters.text_format import format_title

__all__ = ["ExcludedRun", "Selection"]

DEFAULT_METRIC_ORDER = ("kappa", "g_mean", "auc")
_MACHINE_DEPENDENT_COSTS = ("cpu_seconds", "ram_hours", TIME_PER_INSTANCE)
_STATUS_HEADINGS = {"timeout": "Timed out"}
get_settings = attrgetter(*SCORING_SETTINGS)


class ExcludedRun(NamedTuple):
    """A run that reports exclude. `status` is the run's status, or "missing"."""

    stream: str
    learner: str
    seed: int
    status: str
    error: str | None = None


class Selection:
    """The finished runs by stream and learner, and notes on the excluded runs.

    Runs that differ in protocol, window, warmup or scoring are never compared with each other.

    Args:
        results: The runs to select from.
        apart: The settings whose values become part of the stream's name, as in `sea [window=100]`. Of the
            other settings, only the most frequent combination is used.

    Attributes:
        notes: Sentences that tell the reader which runs were used. Methods append to it.
        results: The comparable runs, finished or not.
        streams: The stream names.
        learners: The learner names.
        problems: The runs that are missing or did not finish.
    """

    def __init__(self, results: Results, apart: Iterable[str] = SCORING_SETTINGS) -> None:
        self.notes: list[str] = []
        self.results = self._filter_comparable(
            results.resolve_identities(), [setting for setting in SCORING_SETTINGS if setting not in apart]
        )
        self.notes += self.results.notes
        self.learners = self.results.learners
        self._score_names = set(self.results.metrics)
        self.problems: list[ExcludedRun] = []
        self.finished: dict[str, dict[str, list[Run]]] = {}
        """The finished runs by stream, then learner, in order of seed. No entry is empty."""
        self.shipped_runs = [run for run in self.results.runs if isinstance(run, SummaryRun)]
        """The runs from the shipped study, which have only downsampled windows."""
        user_runs = (
            [run for run in self.results.runs if not isinstance(run, SummaryRun)] if self.shipped_runs else []
        )
        self.user_learners = list(dict.fromkeys(run.learner for run in user_runs))
        """The learners that the user ran, if there are shipped runs too. Charts highlight them."""
        if self.shipped_runs:
            self._add_shipped_note(user_runs)
        by_stream = defaultdict(list)
        mixed = self.results.mixed_settings
        for run in self.results.runs:
            by_stream[f"{run.stream} [{describe_settings(run, mixed)}]" if mixed else run.stream].append(run)
        self.streams = list(by_stream)
        for stream, runs in by_stream.items():
            self._add_stream_runs(stream, runs)
        self._add_problem_notes()
        self._initial_note_count = len(self.notes)

    def add_note(self, text: str) -> None:
        """Append `text` to `notes`, unless it is already there."""
        if text not in self.notes:
            self.notes.append(text)

    def add_machine_note(self, *metrics: str) -> None:
        """Add a note if there are shipped runs and one of `metrics` depends on the machine."""
        if self.shipped_runs and set(metrics) & set(_MACHINE_DEPENDENT_COSTS):
            caveat = ", so they are only a rough guide beside yours" if self.user_learners else ""
            self.add_note(f"The shipped runs were timed on another machine{caveat}.")

    def add_aggregation_note(self, *metrics: str) -> None:
        """Add a note on how windows and seeds are aggregated, unless all of `metrics` are costs."""
        if self.finished and not self._score_names.isdisjoint(metrics):
            self.add_note(describe_aggregation(run.scoring for run in self.results.runs))
        self._add_positive_class_note(*metrics)

    def _add_positive_class_note(self, *metrics: str) -> None:
        if any(map(depends_on_positive_class, self._score_names.intersection(metrics))):
            for note in list_positive_class_notes(map(self.get_first_run, self.finished)):
                self.add_note(escape_control_characters(note))

    def list_runs(self) -> list[Run]:
        """Return all finished runs."""
        return [run for by_learner in self.finished.values() for runs in by_learner.values() for run in runs]

    def get_first_run(self, stream: str) -> Run:
        """Return the first finished run on `stream`, as a source of facts about the stream."""
        return next(iter(self.finished[stream].values()))[0]

    def limit_streams(self, max_count: int, option: str = "max_streams") -> list[str]:
        """Return at most `max_count` streams. If any are omitted, add a note that names `option`."""
        streams = list(self.finished)
        if len(streams) > max_count:
            self.add_note(
                f"Showing {max_count} of {len(streams)} streams; choose with streams=[...] or {option}."
            )
        return streams[:max_count]

    def resolve_metric(self, name: str | None, exclude: str | None = None) -> str:
        """Validate the score or cost `name`. If it is None, return the default metric other than `exclude`.

        Raises:
            SpecError: If no run has the metric.
            Unsupported: If the metric is undefined in every finished run.
        """
        runs = self.list_runs()
        scores = dict.fromkeys(n for run in runs for n, value in run.scores.items() if value is not None)
        if name is None:
            candidates = [*(n for n in DEFAULT_METRIC_ORDER if n in scores), *scores, "cpu_seconds"]
            name = next((n for n in candidates if n != exclude), candidates[0])
            self._add_positive_class_note(name)
            return name
        known = {*scores, *(n for run in runs for n, value in run.facts.items() if value is not None)}
        if "cpu_seconds" in known:
            known.add(TIME_PER_INSTANCE)
        if name in known:
            self._add_positive_class_note(name)
            return name
        if any(name in run.scores or name in run.facts for run in runs):
            raise Unsupported(f"{name} is undefined in every finished run.")
        hint = format_suggestion(name, known, self.results.registry.list_metric_synonyms())
        raise SpecError(f"These results have no metric {name!r}. {hint}")

    def validate_learner(self, name: str | None, candidates: Iterable[str]) -> None:
        """Raise `SpecError` unless `name` is None or one of `candidates`, the compared learners."""
        if name is not None and name not in (names := list(candidates)):
            raise SpecError(f"{name!r} is not among the compared learners. {format_suggestion(name, names)}")

    def resolve_metric_pair(self, first: str | None = None, second: str | None = None) -> tuple[str, str]:
        """Validate `first` and `second`, replacing None with a default that differs from the other."""
        first = self.resolve_metric(first, exclude=second)
        return first, self.resolve_metric(second, exclude=first)

    def list_default_metrics(self) -> list[str]:
        """Return Kappa and G-mean, or their substitutes if the runs lack them."""
        pair = list(dict.fromkeys(self.resolve_metric_pair()))
        return [name for name in pair if name in self.results.metrics] or pair

    def list_common_metrics(self) -> list[str]:
        """Return the metrics that are defined for every learner on at least one common stream."""
        tables = {name: self.compute_medians(name).dropna(axis=1, how="all") for name in self.results.metrics}
        common = [name for name, table in tables.items() if not table.dropna().empty]
        return common or self.list_default_metrics()

    def is_higher_better(self, metric: str) -> bool:
        """Return whether higher values of `metric` are better. For costs and counts they are not."""
        return self.results.metrics.get(metric, False)

    def compute_medians(self, metric: str) -> pd.DataFrame:
        """Return the median of `metric` over seeds, or NaN, by stream (rows) and learner (columns)."""
        self.add_machine_note(metric)
        self.add_aggregation_note(metric)
        rows = [
            [
                compute_median(self.finished.get(stream, {}).get(learner, []), metric)
                for learner in self.learners
            ]
            for stream in self.streams
        ]
        return pd.DataFrame(rows, index=self.streams, columns=self.learners, dtype=float)

    def get_seed_values(self, stream: str, learner: str, metric: str) -> dict[int, float]:
        """Return the defined values of `metric` for `learner` on `stream`, by seed."""
        runs = self.finished.get(stream, {}).get(learner, [])
        return {run.seed: value for run in runs if (value := get_run_value(run, metric)) is not None}

    def compute_intervals(self, metric: str, cells: Iterable[tuple[str, str]], level: float) -> Interval:
        """Return the median of `metric` over seeds, with its interval at `level`, and add a note on those.

        Each array has an element for each of `cells`, which are pairs of a stream and a learner.
        """
        samples = [list(self.get_seed_values(*cell, metric).values()) for cell in cells]
        self.add_note(describe_intervals(level, map(len, samples)))
        padded = np.full((max(map(len, samples)), len(samples)), np.nan)
        for column, values in zip(padded.T, samples, strict=True):
            column[: len(values)] = values
        return compute_median_interval(padded, level)

    def compute_complete_medians(self, *metrics: str) -> list[pd.DataFrame]:
        """Return the medians of each of `metrics`, on the streams where every learner has all of them.

        The older versions of a file are excluded.
        """
        tables = [self.compute_medians(metric) for metric in metrics]
        if superseded := self.list_superseded_streams():
            self.add_note(
                f"Older versions of a file are left out of means and ranks: {format_list(superseded)}."
            )
            tables = [table.drop(superseded) for table in tables]
        defined: pd.DataFrame = sum(table.isna() for table in tables) == 0
        metric_titles = " and ".join(map(format_title, dict.fromkeys(metrics)))
        learners = defined.columns[defined.any()]
        if len(unscored := defined.columns.difference(learners, sort=False)):
            self.add_note(f"Not compared, having no {metric_titles} on any stream: {', '.join(unscored)}.")
        is_complete = defined[learners].all(axis=1)
        if not (is_complete.any() and len(learners)):
            raise Unsupported(
                f"There is no stream on which every learner has {metric_titles}. "
                "Choose fewer with learners=[...]."
            )
        if len(dropped := is_complete.index[~is_complete]):
            absent_learners = learners[~defined[learners].all()]
            self.add_note(
                f"{len(dropped)} of {len(is_complete)} streams dropped, "
                f"as not every learner has {metric_titles} there: "
                f"{format_list(dropped)}. It is missing for {format_list(absent_learners)}. "
                "Choose with learners=[...] or --learner to compare the others on more streams."
            )
        if hidden := [
            stream
            for stream in is_complete.index[is_complete]
            if self.get_first_run(stream).tags.get("hidden_drift")
        ]:
            self.add_note(
                f"Hidden drift: the concept changes along with the class ratio in {format_list(hidden)}."
            )
        return [table.loc[is_complete, learners] for table in tables]

    def list_superseded_streams(self) -> list[str]:
        """Return the streams that are older versions of another stream's file."""
        names = set(self.results.superseded_streams)
        return [stream for stream in self.finished if self.get_first_run(stream).stream in names]

    def deduplicate_streams(self, streams: Iterable[str]) -> list[str]:
        """Return `streams` without duplicates, identified by their data or by the tag `duplicate_of`."""
        examples = {stream: self.get_first_run(stream) for stream in streams}
        ordered = sorted(examples, key=lambda stream: bool(examples[stream].tags.get("duplicate_of")))
        originals = label_components(_list_duplicate_keys(examples[stream]) for stream in ordered)
        distinct_streams = {ordered[index] for index in originals}
        if duplicates := [stream for stream in examples if stream not in distinct_streams]:
            self.add_note(f"Duplicates of other streams are counted once: {format_list(duplicates)}.")
        return [stream for stream in examples if stream not in duplicates]

    def list_data_set_keys(self, stream: str) -> set[Hashable]:
        """Return keys that `stream` shares with the versions of its file and the tables that it overlaps."""
        runs = [run for runs in self.finished[stream].values() for run in runs]
        keys = {get_version_key(runs[0]), *(key for run in runs for key in run.overlap_keys)}
        return {(key, get_settings(runs[0])) for key in keys if key}

    def average_by_data_set(self, table: pd.DataFrame) -> pd.DataFrame:
        """Average the rows of `table` whose streams hold one data set, under the name of the first."""
        first_streams = table.index[label_components(map(self.list_data_set_keys, table.index))]
        groups = [names for names in table.index.groupby(first_streams).values() if len(names) > 1]
        if not groups:
            return table
        self.add_note(
            "Streams that hold the same data set are averaged into one for means, ranks and tests: "
            f"{'; '.join(map(format_list, groups))}."
        )
        return table.groupby(first_streams, sort=False).mean(skipna=False)

    def compute_distinct_medians(self, *metrics: str) -> list[pd.DataFrame]:
        """Return `compute_complete_medians` without the rows of duplicate streams."""
        tables = self.compute_complete_medians(*metrics)
        streams = self.deduplicate_streams(tables[0].index)
        return [table.loc[streams] for table in tables]

    def pooled(self, *metrics: str) -> list[pd.DataFrame]:
        """Return the scores from which to compute means and ranks over streams.

        Duplicate streams, older versions of a file, and streams on which some learner lacks a score are
        excluded with a note. Streams that hold one data set are averaged into the row of the first.

        Args:
            *metrics: Names of scores or costs.

        Returns:
            For each metric, its medians over seeds, with a row per stream and a column per learner.

        Raises:
            Unsupported: If there is no stream on which every learner has all of `metrics`.
        """
        return list(map(self.average_by_data_set, self.compute_distinct_medians(*metrics)))

    def describe_omissions(self) -> str:
        """Return the notes that the report has added, without those that every report of the runs has."""
        return " ".join(self.notes[self._initial_note_count :] or self.notes)

    def _add_shipped_note(self, user_runs: list[Run]) -> None:
        example = self.shipped_runs[0]
        learners = dict.fromkeys(run.learner for run in self.shipped_runs)
        user_components = dict.fromkeys(run.parameters["learner"]["name"] for run in user_runs)
        for note in describe_origins(learners | user_components, self.results.registry):
            self.add_note(note)
        seed_count = format_count(len({run.seed for run in self.shipped_runs}), "seed")
        source = f"the shipped study (Skewstream {example.versions.get('skewstream')}, {seed_count})"
        if not user_runs:
            self.add_note(f"From {source}.")
            return
        max_seeds = max(Counter((run.stream, run.learner, get_settings(run)) for run in user_runs).values())
        seeds = f" (median of up to {max_seeds} seeds)" if max_seeds > 1 else ""
        self.add_note(
            f"Run by you: {format_list(self.user_learners, 5)}{seeds}. "
            f"From {source}: {format_count(len(learners), 'learner')}."
        )

    def _filter_comparable(self, results: Results, settings: list[str]) -> Results:
        """Return the runs that have the most frequent combination of `settings` among finished runs."""
        mixed = [name for name in results.mixed_settings if name in settings]
        if not mixed:
            return results
        finished = Counter[str]()
        for run in results.runs:
            finished[describe_settings(run, mixed)] += run.status == "ok"
        chosen, *others = sorted(finished, key=lambda text: (-finished[text], text))
        self.add_note(
            f"Only the runs with {chosen} are used, not those with {format_list(others)}. "
            f"Choose with results.filter({mixed[0]}=...)."
        )
        return results.with_runs(run for run in results.runs if describe_settings(run, mixed) == chosen)

    def _add_stream_runs(self, stream: str, runs: list[Run]) -> None:
        """Add each expected run on `stream` to `finished` or to `problems`."""
        by_name = {(run.learner, run.seed): run for run in runs}
        shipped: dict[str, list[int]] = {}  # their seeds may differ from the user's
        for shipped_run in runs:
            if isinstance(shipped_run, SummaryRun):
                shipped.setdefault(shipped_run.learner, []).append(shipped_run.seed)
        user_seeds = sorted({run.seed for run in runs if not isinstance(run, SummaryRun)}) or [runs[0].seed]
        # The study's learners do not count as missing on a stream outside the study.
        for learner in self.user_learners if self.shipped_runs and not shipped else self.learners:
            for seed in shipped.get(learner, user_seeds):
                if (run := by_name.get((learner, seed))) is None:
                    self.problems.append(ExcludedRun(stream, learner, seed, "missing"))
                elif run.status != "ok":
                    self.problems.append(ExcludedRun(stream, learner, seed, run.status, run.error))
                else:
                    self.finished.setdefault(stream, {}).setdefault(learner, []).append(run)

    def _add_problem_notes(self) -> None:
        seeds: dict[str, dict[str, dict[str, list[int]]]] = {}
        for stream, learner, seed, status, _ in self.problems:
            seeds.setdefault(status, {}).setdefault(learner, {}).setdefault(stream, []).append(seed)
        for status, by_learner in seeds.items():
            learners_by_location = defaultdict(list)
            for learner, by_stream in by_learner.items():
                locations = (
                    f"{stream} (seed {format_list(excluded_seeds)})"
                    if learner in self.finished.get(stream, ())
                    else stream
                    for stream, excluded_seeds in by_stream.items()
                )
                learners_by_location[format_list(locations)].append(learner)
            cases = "; ".join(
                f"{', '.join(names)} on {locations}" for locations, names in learners_by_location.items()
            )
            self.add_note(f"{_STATUS_HEADINGS.get(status, status.capitalize())}, and left out: {cases}.")


def _list_duplicate_keys(run: Run) -> list[tuple[str, object]]:
    keys = run.tags.get("duplicate_of") or run.stream, run.fingerprints.get("data")
    return [(key, get_settings(run)) for key in keys if key]


def describe_settings(run: Run, names: Iterable[str]) -> str:
    """Format the settings `names` of `run` as `name=value` pairs."""
    return ", ".join(f"{name}={getattr(run, name)}" for name in names)


def count_class_sizes(run: Run) -> list[int]:
    """Return the number of test rows of each class in `run`."""
    return [sum(row) for row in run.confusion]
