"""The reporter that combines the main tables and charts on one page."""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple

from pydantic import Field

from platform_core import SkewstreamError
from platform_core.results import SCORING_SETTINGS, Results
from platform_core.storage.run_record import SummaryRun, format_names
from platform_core.utils.text_format import format_count, format_list
from skewstream.reporters.base import Names, SelectingReporter
from skewstream.reporters.charts.style import get_chart_notes, set_chart_notes, shorten_notes
from skewstream.reporters.experiment_groups import EXPERIMENT_LABEL, iter_comparable_groups
from skewstream.reporters.export.document import Document, Section
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.no_change import list_no_change_notes
from skewstream.reporters.selection import Selection, describe_settings
from skewstream.reporters.sweeps.axes import find_axis
from skewstream.reporters.text_format import format_title

MAX_EXPANDED_ROWS = 40
MAX_EXPANDED_STREAMS = 4
_EXPERIMENTS_NOTE = (
    "Not every learner ran on every stream, so each experiment has its own sections, which rank its learners "
    "on its streams. A separate report such as mean_rank ranks all learners on only the streams that they "
    "all ran on, so its ranks can differ."
)


class Html(SelectingReporter):
    """The main tables and charts on one page, which `save` writes as a single file that works offline."""

    display_name = "Full report"
    display_group = "Overview"
    family = "evaluation: documents"
    needs_finished_runs = False

    title: Annotated[str, Field(description="The page's heading.")] = "Skewstream report"
    metrics: Annotated[Names, Field(description="The scores to chart; by default Kappa and G-mean.")] = None
    extra: Annotated[Names, Field(description="Specs of more reporters to add, such as roc_curve.")] = None
    max_streams: Annotated[
        int, Field(ge=1, description="Maximum number of streams with a chart over time.")
    ] = 24

    def build(self, selection: Selection) -> Document:
        results = selection.results
        sizes = format_count(len(results), "run"), format_count(len(results.learners), "learner")
        sections = [
            Section("", [f"{sizes[0]} of {sizes[1]} on {format_count(len(results.streams), 'stream')}."])
        ]
        sections[0].parts += results.notes
        for metric in self.metrics or ():
            selection.resolve_metric(metric)
        groups = list(iter_comparable_groups(results))
        if any(label.startswith(EXPERIMENT_LABEL) for label, _ in groups):
            sections[0].parts.insert(1, _EXPERIMENTS_NOTE)
        for label, group in groups:
            sections += [
                Section(f"{section.title} [{label}]" if label else section.title, section.parts)
                for section in self._build_sections(Selection(group))
            ]
        if self.extra:
            sections.append(Section("More", list(map(results.report, self.extra))))
        versions = sorted(
            {f"{name} {version}" for run in results.runs for name, version in run.versions.items()}
        )
        if versions:
            sections.append(Section("", [f"The runs were made with {format_list(versions, 20)}."]))
        for section in sections:
            _remove_notes(section, [*results.notes, *shorten_notes(results.notes, results.streams)])
        return Document(self.title, sections)

    def _build_sections(self, selection: Selection) -> list[Section]:
        """Return the sections of one group of runs. The reports that do not apply are listed in the first."""
        messages: list[str] = []
        contents = [Section(title, parts) for title, parts in self._build_contents(selection).items()]
        sections: list[Section] = _remove_omissions(contents, messages)
        metrics = self.metrics or selection.list_default_metrics()
        baseline_notes = list(
            dict.fromkeys(note for metric in metrics for note in list_no_change_notes(selection, metric))
        )
        for section in sections:
            _remove_notes(section, baseline_notes)
        sections[0].parts[1:1] = baseline_notes
        if messages:
            sections[0].parts.append(Section("Reports that do not apply", list(dict.fromkeys(messages))))
        return sections

    def _build_contents(self, selection: Selection) -> dict[str, list[Any]]:
        results = selection.results
        summary = selection.results.report("summary")
        contents: dict[str, list[Any]] = {
            "Scores": [
                f"{format_names(results.runs)}, with {describe_settings(results.runs[0], SCORING_SETTINGS)}.",
                _collapse_long_table(summary),
            ],
            "Runs left out": [_collapse_long_table(results.report("problems"))] if selection.problems else [],
        }
        if not selection.finished:
            return contents
        runs = selection.list_runs()
        metrics = self.metrics or selection.list_default_metrics()

        def report_each_metric(reporter: str, **options: Any) -> list[Any]:
            return [_try_report(results, reporter, metric=metric, **options) for metric in metrics]

        if len(selection.finished) > 1:
            heatmaps = report_each_metric("score_heatmap", sort=True)
            is_long = len(selection.finished) > MAX_EXPANDED_ROWS
            contents["Scores"] += [Section("Heatmaps", heatmaps)] if is_long else heatmaps
        if len(selection.finished) > 1 and len(selection.learners) > 1:
            contents["Ranks"] = [
                _try_report(results, "rank_chart", metrics=metrics),
                *report_each_metric("critical_difference"),
                _try_report(results, "friedman"),
                *report_each_metric("mean_rank"),
                Section("Wins, ties and losses", report_each_metric("wins_ties_losses")),
            ]
        elif len(selection.learners) > 1:
            contents["Ranks"] = [_try_report(results, "mean_rank", metric=metrics[0])]
        axis = find_axis(runs, None)
        if axis.role != "tag" or len({run.tags.get(axis.name) for run in runs} - {None}) > 1:
            sweeps = [
                *report_each_metric("sweep_table", sort=True),
                *report_each_metric("metric_sweep", sort=True),
                _try_report(results, "ellipse_plot"),
            ]
            contents[f"By {format_title(axis.name)}"] = sweeps
        if len({str(run.tags["family"]) for run in runs if "family" in run.tags}) > 1:
            contents["By family"] = report_each_metric("sweep_table", by="family", sort=True)
        if len(selection.learners) > 1:
            costs = [
                cost for cost in ("cpu_seconds", "model_bytes") if any(run.facts.get(cost) for run in runs)
            ]
            fronts = [_try_report(results, "pareto_front", metric=metrics[0], cost=cost) for cost in costs]
            contents["Trade-offs"] = [
                _try_report(results, "metric_scatter"),
                *fronts,
                _try_report(results, "cost_summary", metric=metrics[0]),
            ]
        contents["Over time"] = self._build_time_charts(selection, metrics)
        if any(run.events.get("drift") for run in runs) and any(run.drift_points for run in runs):
            contents["Drift detection"] = [_collapse_long_table(results.report("drift_detection"))]
        if any(run.drift_points and not isinstance(run, SummaryRun) for run in runs):
            contents["Recovery after drift"] = [
                _collapse_long_table(_try_report(results, "drift_recovery", metric=metrics[0]))
            ]
        contents["Classes"] = [
            _collapse_long_table(results.report("imbalance_ratio")),
            _try_report(results, "class_recall"),
            Section("Class shares", [_try_report(results, "class_shares")]),
            Section("Confusion matrices", [_try_report(results, "confusion_matrix")]),
        ]
        return contents

    def _build_time_charts(self, selection: Selection, metrics: list[str]) -> list[Any]:
        results = selection.results
        streams = list(selection.finished)
        if len(streams) <= min(MAX_EXPANDED_STREAMS, self.max_streams):
            return [_try_report(results, "metric_over_time", metric=metric) for metric in metrics]
        options = {"metric": metrics[0], "points": 80}
        sections = [
            Section(stream, [_try_report(results, "metric_over_time", streams=stream, **options)])
            for stream in streams[: self.max_streams]
        ]
        return [
            f"{format_title(metrics[0])} on {len(sections)} of {len(streams)} streams. Click one to open it.",
            *sections,
        ]


class _Omission(NamedTuple):
    """The reason why a report does not apply to a group of runs."""

    message: str


def _try_report(results: Results, reporter: str, **options: Any) -> Any:
    """Return the report, or an `_Omission` if `results` do not support it."""
    try:
        return results.report(reporter, **options)
    except SkewstreamError as error:
        return _Omission(f"No {reporter}: {error}")


def _remove_omissions(parts: list[Any], messages: list[str]) -> list[Any]:
    """Return `parts` without omissions and the sections that they leave empty, and extend `messages`."""
    kept_parts = []
    for part in parts:
        if isinstance(part, _Omission):
            messages.append(part.message)
        elif not isinstance(part, Section):
            kept_parts.append(part)
        elif children := _remove_omissions(part.parts, messages):
            kept_parts.append(Section(part.title, children))
    return kept_parts


def _remove_notes(part: Any, notes: list[str]) -> None:
    """Remove `notes`, which the page states once at its top, from every table and chart in `part`."""
    if isinstance(part, Section):
        for child in part.parts:
            _remove_notes(child, notes)
    elif isinstance(part, pd.DataFrame):
        part.attrs["notes"] = [note for note in part.attrs.get("notes", ()) if note not in notes]
    elif isinstance(part, alt.TopLevelMixin) and (chart_notes := get_chart_notes(part)):
        set_chart_notes(part, [note for note in chart_notes if note not in notes])


def _collapse_long_table(table: Any) -> Any:
    if isinstance(table, pd.DataFrame) and len(table) > MAX_EXPANDED_ROWS:
        return Section(f"{table.attrs['title']} ({len(table):,} rows)", [table])
    return table
