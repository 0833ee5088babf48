"""The record of one learner on one stream with one seed."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from platform_core.runner.scoring import Columns
from platform_core.utils.text_format import format_count, format_list

RunStatus = Literal["ok", "failed", "timeout", "cancelled", "skipped"]
CURVE_METRICS = ("kappa", "g_mean", "auc", "pmauc")
CURVE_POINTS = 40
"""A `SummaryRun` keeps the curves of the metrics in `CURVE_METRICS`, reduced to at most this many points."""


@dataclass(frozen=True)
class Run:
    """The record of one learner on one stream with one seed.

    All fields except `windows` and `predictions_path` are plain data, which the store writes as JSON.
    `stream`, `learner` and `protocol` are the names shown in results. `error` and `traceback` explain a
    `status` other than "ok".
    """

    key: str
    """The digest of all inputs of the scores. A study reuses a stored run with an equal key."""
    stream: str
    learner: str
    seed: int
    protocol: str
    window: int | str
    scoring: str
    status: RunStatus
    error: str | None = None
    traceback: str | None = None
    scores: dict[str, float | None] = field(default_factory=dict)
    """The score of each metric, aggregated as `scoring` specifies; the last value of a cumulative metric."""
    defined_windows: dict[str, int] = field(default_factory=dict)
    higher_is_better: dict[str, bool] = field(default_factory=dict)
    facts: dict[str, float | None] = field(default_factory=dict)
    """Costs and counts: cpu_seconds, ram_hours, model_bytes, instances, and the learner's facts."""
    classes: list[str] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)
    """The confusion matrix of the whole run. Rows are true classes, columns predicted ones."""
    drift_points: list[int] = field(default_factory=list)
    events: dict[str, list[int]] = field(default_factory=dict)
    """The instances at which each kind of event, such as "drift", happened."""
    tags: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    """The stream, learner and protocol, with every parameter resolved."""
    specs: dict[str, str] = field(default_factory=dict)
    """The specs of the stream, learner and protocol."""
    versions: dict[str, str] = field(default_factory=dict)
    finished: float = 0.0
    """The completion time, in seconds since the epoch."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    """Digests of `stream` (parameters, code and files), `data` (the rows alone), `learner` and `settings`.

    `data` is absent if the rows were never read, and `stream` if it was unavailable. Format 1 has none.
    """
    metric_fingerprints: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """The stream's notes."""
    source_path: str | None = None
    """The absolute path of the stream's file."""
    vary_streams: bool = False
    """Whether the rows depend on `seed`. The `stream` fingerprint is then the same for all seeds."""
    name_suffixes: dict[str, str] = field(default_factory=dict)
    """The suffixes appended to `stream` and `learner` to make those names unique, by field."""
    warmup: int | str = 0
    hardware: str = ""
    """The processor, memory and operating system of the machine that executed the run."""
    tuning: list[dict[str, Any]] = field(default_factory=list)
    """The `metric`, the `trial_count` and the `row_counts` by stream of each tuning of the learner."""
    has_tuning_overlap: bool = False
    """Whether the run scored rows on which the learner was tuned."""
    overlap_keys: list[str] = field(default_factory=list)
    """Digests of the first rows of a table. Streams that share one are copies or extensions of each other."""
    predictions_path: Path | None = field(default=None, repr=False, compare=False)
    """The file that holds the scored predictions, or None if they were not kept."""
    windows: Callable[[], Columns] = field(default=dict, repr=False, compare=False)
    """Returns a column per metric with a row per window. A stored run reads them from disk on each call."""

    @property
    def positive(self) -> str | None:
        """The positive class of a finished run on a binary stream; otherwise None."""
        return self.classes[1] if len(self.classes) == 2 else None

    @property
    def settings(self) -> tuple[int | str, ...]:
        """The values of `SCORING_SETTINGS`."""
        return self.protocol, self.window, self.warmup, self.scoring

    @property
    def slot(self) -> tuple[int | str, ...]:
        """The names, seed and settings, which are unique among resolved runs."""
        return self.stream, self.learner, self.seed, *self.settings

    def remove_name_suffixes(self) -> Run:
        """Return the run with its original `stream` and `learner` names."""
        if not self.name_suffixes:
            return self
        names = {role: getattr(self, role).removesuffix(text) for role, text in self.name_suffixes.items()}
        return replace(self, **names, name_suffixes={})

    def to_header(self) -> dict[str, Any]:
        """Return all fields except `windows` and `predictions_path`."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.compare}


@dataclass(frozen=True)
class SummaryRun(Run):
    """A run from a summary file. It has no events, and each row of `windows` averages `merged` windows."""

    part: str = ""
    merged: int = 1


def format_tuning_notes(runs: list[Run]) -> list[str]:
    """Return a line per tuning of the learners of `runs`, and one for the runs that scored its rows."""
    learners_by_note: dict[str, dict[str, None]] = {}
    for run in runs:
        for tuning in run.tuning:
            streams = format_list(f"{count:,} rows of {name}" for name, count in tuning["row_counts"].items())
            if len(tuning["row_counts"]) > 3 and len(counts := set(tuning["row_counts"].values())) == 1:
                streams = f"{counts.pop():,} rows of each of {len(tuning['row_counts'])} streams"
            trials = format_count(tuning["trial_count"], "trial")
            note = f"Tuned for {tuning['metric']} in {trials} on {streams}."
            if tuning.get("is_modified"):
                note = "Modified after tuning, and not tuned again."
            learners_by_note.setdefault(note, {})[run.learner] = None
    notes = [f"{format_list(learners)}: {note}" for note, learners in learners_by_note.items()]
    if overlapping_runs := [run for run in runs if run.has_tuning_overlap]:
        notes.append(
            f"{format_names(overlapping_runs)}: Scored on the tuning rows, so the scores are optimistic."
        )
    return notes


def format_names(runs: list[Run]) -> str:
    """Return the first few learners and streams of `runs`, as in `oob, rose on sea`."""
    learners = format_list(dict.fromkeys(run.learner for run in runs))
    return f"{learners} on {format_list(dict.fromkeys(run.stream for run in runs))}"
