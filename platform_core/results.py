"""The results of an experiment: its runs, and the tables and reports derived from them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from platform_core.contracts import Reporter
from platform_core.errors import SpecError, Unsupported, format_suggestion
from platform_core.row_metadata import convert_to_timestamps
from platform_core.specs import Spec, parse_spec
from platform_core.storage.identity.resolution import RENAME_NOTE_PREFIX, resolve_runs
from platform_core.storage.identity.versions import describe_file_versions, list_file_versions
from platform_core.storage.prediction_file import read_predictions
from platform_core.storage.run_record import Run, format_names, format_tuning_notes
from platform_core.utils.terminal_text import escape_control_characters
from platform_core.utils.text_format import format_count, format_list

if TYPE_CHECKING:
    import pandas as pd

    from platform_core.registry import Registry
    from platform_core.runner.job import Job
    from platform_core.storage.experiment_record import ExperimentRecord

SCORING_SETTINGS = ("protocol", "window", "warmup", "scoring")
"""Scores are comparable only between runs that have equal values of these fields."""
_FILTER_FIELDS = ("seed", "status", *SCORING_SETTINGS)


class Results:
    """The runs of an experiment or a store, as returned by `skewstream.run` and `skewstream.load`.

    `len(results)` is the number of runs. `a + b` merges two results as if they were in one store.

    Args:
        runs: The run records.
        registry: The registry from which `report` builds reporters.
        jobs: The jobs of those runs that were planned in this process.

    Example:
        >>> from platform_core.registry import Registry
        >>> from platform_core.storage.run_record import Run
        >>> runs = [
        ...     Run(name, "sea", name, 1, "prequential", 500, "pooled", "ok", scores={"kappa": kappa})
        ...     for name, kappa in [("oob", 0.75), ("uob", 0.5)]
        ... ]
        >>> results = Results(runs, Registry())
        >>> results
        <Results: 2 runs of 2 learners on 1 stream>
        >>> results.filter(learners="oob").summary()["kappa"].tolist()
        [0.75]
    """

    def __init__(self, runs: Iterable[Run], registry: Registry, jobs: Iterable[Job] = ()) -> None:
        self.runs = list(runs)
        """The record of each run."""
        self.registry = registry
        self.jobs = {job.key: job for job in jobs}
        """The jobs by run key. They hold components that a spec cannot rebuild, such as DataFrames."""
        self._learner_order: list[str] = []
        self.all_learners = self.learners
        """The learners before any filtering, so that each keeps its colour in every chart."""
        self.identity_notes: list[str] = []
        """Messages about the runs that were renamed or omitted during loading and resolution."""
        self.experiments: list[ExperimentRecord] = []
        """The experiments that produced the runs, oldest first. Runs in store format 1 have none."""
        self._is_resolved = False

    def resolve_identities(self) -> Results:
        """Return results with one run per stream, learner, settings and seed. See `resolve_runs`."""
        if self._is_resolved:
            return self
        runs, notes = resolve_runs(self.runs)
        resolved = Results(runs, self.registry, self.jobs.values())
        resolved._learner_order = self._learner_order
        resolved.identity_notes = list(dict.fromkeys([*self.identity_notes, *notes]))
        resolved.experiments = self.experiments
        if set(resolved.learners) <= set(self.all_learners):
            resolved.all_learners = self.all_learners
        return resolved.mark_resolved()

    def mark_resolved(self) -> Self:
        """Declare that names are unambiguous and runs are unique, and return `self`."""
        self._is_resolved = True
        return self

    @property
    def notes(self) -> list[str]:
        """The notes in every report, which cover omitted runs and each stream's target column and notes."""
        stream_notes = format_stream_notes((run.stream, run.tags, run.notes) for run in self.runs)
        version_notes = describe_file_versions(self.runs, self.experiments)
        run_notes = [*self.identity_notes, *version_notes, *format_tuning_notes(self.runs)]
        return [*map(escape_control_characters, run_notes), *stream_notes]

    @property
    def superseded_streams(self) -> list[str]:
        """The names of the streams that are older versions of another stream's file."""
        return [name for file in list_file_versions(self.runs, self.experiments) for name in file.older]

    @property
    def streams(self) -> list[str]:
        """The distinct stream names, in the order of the runs."""
        return list(dict.fromkeys(run.stream for run in self.runs))

    @property
    def learners(self) -> list[str]:
        """The distinct learner names, in the order given to `reorder` or else in that of the runs."""
        names = dict.fromkeys(run.learner for run in self.runs)
        return [name for name in dict.fromkeys([*self._learner_order, *names]) if name in names]

    @property
    def metrics(self) -> dict[str, bool]:
        """A mapping from each metric of any run to whether higher values are better."""
        return {name: higher for run in self.runs for name, higher in run.higher_is_better.items()}

    def summary(self) -> pd.DataFrame:
        """Return a DataFrame with one row per run.

        Its columns are the names, seed, status and error, the run's score for each metric, its facts (such as
        `cpu_seconds`), the target column, the positive class and the settings. `attrs["notes"]` holds
        `notes`.
        """
        import pandas as pd

        names = ("stream", "learner", "seed", "status", "error")
        parts = [
            pd.DataFrame([[getattr(run, name) for name in names] for run in self.runs], columns=names),
            pd.DataFrame([run.scores for run in self.runs], dtype=float),
            pd.DataFrame([{"cpu_seconds": None} | run.facts for run in self.runs], dtype=float),
            pd.DataFrame({"target": [run.tags.get("target") for run in self.runs]}).dropna(axis=1, how="all"),
            pd.DataFrame({"positive": [run.positive for run in self.runs]}),
            pd.DataFrame(
                [[getattr(run, name) for name in SCORING_SETTINGS] for run in self.runs],
                columns=SCORING_SETTINGS,
            ),
        ]
        table = pd.concat(parts, axis=1)
        table.attrs["notes"] = self.notes
        return table

    def windows(self) -> pd.DataFrame:
        """Return a DataFrame with one row per run and window, and one column per metric.

        `instance` is the number of stream rows up to the end of the window. For a stream with a time column,
        `time` is the end of the window in UTC. Each of `mixed_settings` also gets a column.
        """
        import pandas as pd

        run_columns = [run.windows() for run in self.runs]
        lengths = [len(columns.get("instance", ())) for columns in run_columns]
        table = {
            name: pd.Series([getattr(run, name) for run in self.runs]).repeat(lengths).array
            for name in ("stream", "learner", "seed", *self.mixed_settings)
        }
        column_names = (
            name for columns in run_columns for name, values in columns.items() if values.ndim == 1
        )
        for name in dict.fromkeys(column_names):
            parts = [
                columns.get(name, np.full(length, np.nan))
                for columns, length in zip(run_columns, lengths, strict=True)
                if length
            ]
            table[name] = np.concatenate(parts)
        if "time" in table:
            table["time"] = convert_to_timestamps(np.asarray(table["time"], float)).to_pandas().array
        return pd.DataFrame(table)

    def load_predictions(self) -> pd.DataFrame:
        """Return a DataFrame with one row per finished run and scored instance. `filter` selects fewer runs.

        Its columns are `stream`, `learner`, `seed`, each of `mixed_settings`, `row` (the index in the
        stream), `id` and `time` if the stream has them, the true `label`, and `proba_<class>` for each class.

        Raises:
            Unsupported: If there is no finished run, or one did not have `keep_predictions=True`.
            StoreError: If a file of predictions is absent or damaged.
        """
        import pandas as pd

        runs = [run for run in self.runs if run.status == "ok"]
        if not runs:
            raise Unsupported("These results have no finished run, so they have no predictions.")
        if incomplete_runs := [run for run in runs if run.predictions_path is None]:
            raise Unsupported(
                f"The predictions of {format_names(incomplete_runs)} were not kept. "
                "Run with keep_predictions=True, or exclude those runs with results.filter."
            )
        frames = [read_predictions(run.predictions_path) for run in runs if run.predictions_path]
        lengths = [len(frame) for frame in frames]
        table = pd.concat(frames, ignore_index=True)
        for index, name in enumerate(("stream", "learner", "seed", *self.mixed_settings)):
            values = pd.Series(
                [getattr(run, name) for run in runs], dtype=None if name == "seed" else "category"
            )
            table.insert(index, name, values.array.repeat(lengths))
        return table

    @property
    def mixed_settings(self) -> list[str]:
        """The names among `SCORING_SETTINGS` whose values differ between runs."""
        return [name for name in SCORING_SETTINGS if len({getattr(run, name) for run in self.runs}) > 1]

    def filter(
        self,
        streams: str | Sequence[str] | None = None,
        learners: str | Sequence[str] | None = None,
        *,
        newest: bool = False,
        **criteria: Any,
    ) -> Results:
        """Return the runs that match all criteria. Each criterion is a value or a list of values.

        Reports list the streams and learners in the order of `streams` and `learners`.

        Args:
            streams: Stream names, or None for all.
            learners: Learner names, or None for all. A preset, such as `"survey"`, selects its members.
            newest: Whether to omit `superseded_streams`.
            **criteria: Values of `seed`, `status`, `protocol`, `window`, `warmup`, `scoring` or a stream
                tag, such as `family`.

        Raises:
            SpecError: If a keyword is unknown, or no run has a given value. An absent `status` is allowed.
        """
        tags = {tag for run in self.runs for tag in run.tags} if criteria else set()
        if unknown := sorted(criteria.keys() - {*_FILTER_FIELDS, *tags}):
            hint = format_suggestion(unknown[0], ["streams", "learners", "newest", *_FILTER_FIELDS, *tags])
            raise SpecError(f"These results cannot be filtered by {unknown[0]!r}. {hint}")
        omitted_streams = set(self.superseded_streams if newest else ())
        matching_runs = [run for run in self.runs if run.stream not in omitted_streams]
        if streams is not None:
            known_streams = self.streams
            streams = [
                _resolve_name(name, known_streams)
                for name in ([streams] if isinstance(streams, str) else streams)
            ]
        if learners is not None:
            learners = self._expand_presets(learners)
        for name, values in {**criteria, "stream": streams, "learner": learners}.items():
            if values is not None:
                accepted_values = _validate_filter_values(
                    name, values, [_get_filter_value(run, name) for run in self.runs]
                )
                matching_runs = [
                    run for run in matching_runs if _get_filter_value(run, name) in accepted_values
                ]
        return self.with_runs(matching_runs).reorder(
            () if streams is None else streams, () if learners is None else learners
        )

    def reorder(self, streams: Iterable[str] = (), learners: Iterable[str] = ()) -> Results:
        """Return the same runs with `streams` and `learners` first, in order. Unknown names are ignored."""
        stream_indices = {name: i for i, name in enumerate(dict.fromkeys([*streams, *self.streams]))}
        learner_indices = {name: i for i, name in enumerate(dict.fromkeys([*learners, *self.learners]))}
        ordered = self.with_runs(
            sorted(self.runs, key=lambda run: (stream_indices[run.stream], learner_indices[run.learner]))
        )
        # The runs alone cannot hold this order if a learner is missing from the first stream.
        ordered._learner_order = list(learner_indices)
        return ordered

    def rename(
        self, learners: Mapping[str, str] | None = None, streams: Mapping[str, str] | None = None
    ) -> Results:
        """Return the same runs under other names. The store is not modified.

        Args:
            learners: A mapping from current to new learner names.
            streams: A mapping from current to new stream names.

        Raises:
            SpecError: If a current name is unknown, a new name is blank, or two names become equal.
        """
        resolved = self.resolve_identities()
        learner_names = _build_name_mapping("learner", resolved.learners, learners or {})
        stream_names = _build_name_mapping("stream", resolved.streams, streams or {})
        renamed = resolved.with_runs(_rename_run(run, learner_names, stream_names) for run in resolved.runs)
        renamed._learner_order = list(learner_names.values())
        renamed.all_learners = [learner_names.get(name, name) for name in resolved.all_learners]
        return renamed

    def _expand_presets(self, learners: str | Sequence[str]) -> list[str]:
        """Replace each preset among `learners` with those of its members that have runs."""
        known_names = self.learners
        names = []
        for name in [learners] if isinstance(learners, str) else learners:
            members = [] if name in known_names else self.registry.expand_presets([name])
            names += [member for member in members if member in known_names] or [
                _resolve_name(name, known_names)
            ]
        return names

    def select_experiment(self, experiment: ExperimentRecord) -> Results:
        """Return the runs of `experiment`, an item of `experiments`, with its names and in its order."""
        runs = experiment.select_runs(self.runs)
        learners_by_key = {key: name for name, key in experiment.learners.items()}
        streams_by_key = {key: name for name, key in experiment.streams.items() if key}
        learner_names = {run.learner: learners_by_key[run.fingerprints["learner"]] for run in runs}
        stream_names = {
            run.stream: streams_by_key.get(run.fingerprints.get("stream", ""), run.stream) for run in runs
        }
        subset = self.with_runs(_rename_run(run, learner_names, stream_names) for run in runs)
        subset.experiments = [experiment]
        subset._learner_order = []
        subset.all_learners = subset.learners
        subset.identity_notes = [
            note for note in self.identity_notes if not note.startswith(RENAME_NOTE_PREFIX)
        ]
        return subset

    def with_runs(self, runs: Iterable[Run]) -> Results:
        """Return results that contain only `runs`, a subset of `self.runs`, with the same notes and jobs."""
        subset = copy(self)
        subset.runs = list(runs)
        return subset

    def report(self, reporter: object, /, **options: Any) -> Any:
        """Build a reporter and return its report, such as a DataFrame or an Altair chart.

        Args:
            reporter: A reporter's name, spec, class or instance.
            **options: The reporter's parameters.

        Raises:
            SpecError: If the reporter or an option is invalid.
            Unsupported: If the reporter does not apply to these results.
        """
        resolved = self.resolve_identities()
        report = self.registry.build_component(Reporter, reporter, **options).report(resolved)
        if isinstance(attrs := getattr(report, "attrs", None), dict) and "notes" not in attrs:
            attrs["notes"] = resolved.notes  # for a plugin's table that sets no notes
        return report

    def to_bibtex(self, include: str | Sequence[str] = ()) -> str:
        """Return the BibTeX entries of the methods, data sets, protocols and metrics that the runs used.

        Comments name the components that have no reference, and the fields that an entry lacks.

        Args:
            include: Further component names or citation keys to cite, such as "friedman".

        Raises:
            SpecError: If a name in `include` is unknown, or a component's `bibtex` is invalid.
        """
        return str(self.report("references", include=include).attrs["bibtex"])

    def __add__(self, other: Results) -> Results:
        """Return the runs of both operands, resolved as if they were in one store."""
        combined = Results([*self.runs, *other.runs], self.registry, (self.jobs | other.jobs).values())
        combined.identity_notes = [*self.identity_notes, *other.identity_notes]
        combined.experiments = list({item.id: item for item in self.experiments + other.experiments}.values())
        return combined.resolve_identities()

    def __len__(self) -> int:
        return len(self.runs)

    def __repr__(self) -> str:
        return "\n".join([f"<Results: {self._format_headline()}>", *self.notes])

    def _repr_html_(self) -> str:
        has_table = self.runs and self.registry.has_component("reporter", "summary")
        table = self.report("summary")._repr_html_() if has_table else ""
        return f"<p><b>{escape(self._format_headline())}</b></p>{table}"

    def _format_headline(self) -> str:
        runs = format_count(len(self), "run")
        learners = format_count(len(self.learners), "learner")
        streams = format_count(len(self.streams), "stream")
        unfinished = sum(run.status != "ok" for run in self.runs)
        return f"{runs} of {learners} on {streams}{f', {unfinished:,} not ok' if unfinished else ''}"


def format_stream_notes(streams: Iterable[tuple[str, Mapping[str, Any], Iterable[str]]]) -> list[str]:
    """Return a line for each distinct target and note in `streams`, a list of (name, tags, notes)."""
    names_by_note: dict[str, dict[str, None]] = defaultdict(dict)
    for name, tags, stream_notes in streams:
        notes = list(stream_notes)
        target = repr(tags.get("target"))
        is_target_stated = any(note.startswith("The target ") and target in note for note in notes)
        if "target" in tags and not is_target_stated:
            notes.insert(0, f"The target is {target}.")
        for note in notes:
            names_by_note[note][name] = None
    return [
        escape_control_characters(f"{format_list(names)}: {note}") for note, names in names_by_note.items()
    ]


def _resolve_name(text: str, names: list[str]) -> str:
    """Return the item of `names` that is the same spec as `text`, as `a(x=1.0)` is for `a(x=1)`."""
    if text in names or (spec := _try_parse_spec(text)) is None:
        return text
    return next((name for name in names if _try_parse_spec(name) == spec), text)


def _try_parse_spec(text: object) -> Spec | None:
    try:
        return parse_spec(text) if isinstance(text, str) else None
    except SpecError:
        return None


def _build_name_mapping(role: str, names: list[str], changes: Mapping[str, str]) -> dict[str, str]:
    """Return the new name of each of `names`, after validating `changes`."""
    changes = {_resolve_name(name, names): new_name for name, new_name in changes.items()}
    _validate_filter_values(role, list(changes), names)
    mapping = {name: changes.get(name, name) for name in names}
    for name, new_name in mapping.items():
        if not isinstance(new_name, str) or not new_name.strip():
            raise SpecError(
                f"The new name of the {role} {name!r} must be a non-blank string, got {new_name!r}."
            )
    for new_name, count in Counter(mapping.values()).items():
        if count > 1:
            raise SpecError(f"{count} {role}s would be named {new_name!r}. Give each a different name.")
    return mapping


def _rename_run(run: Run, learner_names: dict[str, str], stream_names: dict[str, str]) -> Run:
    original = run.tags.get("duplicate_of")
    tags = run.tags | {"duplicate_of": stream_names[original]} if original in stream_names else run.tags
    tuning = []
    for summary in run.tuning:
        row_counts = {stream_names.get(name, name): count for name, count in summary["row_counts"].items()}
        tuning.append(summary | {"row_counts": row_counts})
    return replace(
        run, learner=learner_names[run.learner], stream=stream_names[run.stream], tags=tags, tuning=tuning
    )


def _get_filter_value(run: Run, name: str) -> Any:
    value = getattr(run, name) if name in ("stream", "learner", *_FILTER_FIELDS) else run.tags.get(name)
    return str(value) if isinstance(value, list | Mapping) else value


def _validate_filter_values(name: str, values: Any, known_values: list[Any]) -> set[Any]:
    accepted_values = {values} if isinstance(values, str) or not isinstance(values, Iterable) else set(values)
    # Filtering by a status that no run has, such as "failed", is valid.
    if name != "status" and (unknown := sorted(accepted_values.difference(known_values), key=str)):
        hint = format_suggestion(str(unknown[0]), {str(value) for value in known_values if value is not None})
        raise SpecError(f"These results have no {name} {unknown[0]!r}. {hint}")
    return accepted_values
