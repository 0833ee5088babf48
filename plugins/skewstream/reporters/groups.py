"""Compares learners separately on binary and multi-class streams, if the sets of learners differ."""

from functools import reduce
from operator import and_
from typing import Any

from platform_core import SkewstreamError
from platform_core.results import Results
from skewstream.reporters.base import SelectingReporter, titled
from skewstream.reporters.charts.style import get_chart_notes, set_chart_notes
from skewstream.reporters.lazy_imports import pd

__all__ = ["ComparingReporter", "group_by_class_count"]


def group_by_class_count(results: Results) -> dict[str, Results]:
    """Return the runs on binary streams ("two") and on multi-class streams ("more").

    The result is empty unless the groups have different learners, and at least two each. A joint comparison
    would then have to drop either a whole group or the learners that ran on only one.
    """
    finished = [run for run in results.runs if run.status == "ok"]
    multiclass_streams = {run.stream for run in finished if len(run.classes) > 2}
    binary_learners = {run.learner for run in finished if run.stream not in multiclass_streams}
    multiclass_learners = {run.learner for run in finished if run.stream in multiclass_streams}
    if binary_learners == multiclass_learners or min(len(binary_learners), len(multiclass_learners)) < 2:
        return {}
    return {
        "two": results.with_runs(run for run in results.runs if run.stream not in multiclass_streams),
        "more": results.with_runs(run for run in results.runs if run.stream in multiclass_streams),
    }


class ComparingReporter(SelectingReporter):
    """A reporter that compares learners over streams. Subclasses implement `build`.

    If binary and multi-class streams have different learners, `build` is called once for each group, and the
    tables or charts are concatenated.
    """

    pools_streams = True

    def report_runs(self, results: Results) -> Any:
        reports = {}
        errors = {}
        for classes, group in group_by_class_count(results).items():
            try:
                reports[classes] = super().report_runs(group)
            except SkewstreamError as error:  # such as a metric or learner that only the other group has
                errors[classes] = error
        if not reports:
            return super().report_runs(results)
        notes = [
            f"The streams of {classes} classes are left out. {reason}" for classes, reason in errors.items()
        ]
        is_table = isinstance(next(iter(reports.values())), pd.DataFrame)
        return _concatenate_tables(reports, notes) if is_table else _concatenate_charts(reports, notes)


def _concatenate_tables(tables: dict[str, pd.DataFrame], notes: list[str]) -> pd.DataFrame:
    shared_notes = set.intersection(*(set(table.attrs["notes"]) for table in tables.values()))
    group_notes = (
        note if note in shared_notes else f"{classes.capitalize()} classes: {note}"
        for classes, table in tables.items()
        for note in table.attrs["notes"]
    )
    joined = pd.concat(tables, names=["classes"]).reset_index("classes").reset_index(drop=True)
    overall = [name for name in ("mean", "mean_rank") if name in joined and "mean" in joined]
    return titled(
        joined[[*joined.columns.drop(overall), *overall]],  # summary columns come last
        "; ".join(dict.fromkeys(table.attrs["title"] for table in tables.values())),
        ["Streams of two classes and of more are compared apart.", *notes, *dict.fromkeys(group_notes)],
        best={
            name: is_higher_better
            for table in tables.values()
            for name, is_higher_better in table.attrs.get("best", {}).items()
        },
        within="classes",
    )


def _concatenate_charts(charts: dict[str, Any], notes: list[str]) -> Any:
    for classes, chart in charts.items():
        chart.title.text += f", on streams of {classes} classes"
        set_chart_notes(chart, [*get_chart_notes(chart), *notes])
    return reduce(and_, charts.values())
