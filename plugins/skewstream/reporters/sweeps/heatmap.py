"""A heatmap of a score over two parameters."""

from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from platform_core import Unsupported
from platform_core.storage.run_record import Run
from platform_core.utils.text_format import format_list
from skewstream.reporters.base import MetricName
from skewstream.reporters.charts.score_heatmap import build_score_grid
from skewstream.reporters.charts.style import finalize_chart
from skewstream.reporters.groups import ComparingReporter
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.sweeps.axes import SweepAxis, find_axis, iter_varying_axes
from skewstream.reporters.text_format import format_count_range, format_title

AxisName = Annotated[
    str | None,
    Field(description="A parameter of the learners or streams, or a tag; by default one that varies."),
]


class ParameterHeatmap(ComparingReporter):
    """A heatmap of one learner's score over two parameters, averaged over streams."""

    display_name = "Two-parameter heatmap"
    display_group = "Sweeps and ablations"
    family = "evaluation: sweeps"

    x: AxisName = None
    y: AxisName = None
    metric: MetricName = None

    def build(self, selection: Selection) -> Any:
        metric = selection.resolve_metric(self.metric)
        axes = self._find_axes(selection.list_runs())
        cells = _tabulate_cells(selection, metric, axes)
        groups = cells.groupby(["x", "y"])
        x_values, y_values = (
            sorted(set(cells[name]), key=lambda v: (isinstance(v, str), v)) for name in "xy"
        )
        grid = alt.Chart().encode(
            alt.X("x:O", title=format_title(axes[0].name)).scale(domain=x_values).axis(labelAngle=0),
            alt.Y("y:O", title=format_title(axes[1].name)).scale(domain=y_values[::-1]),
            tooltip=["x:O", "y:O", alt.Tooltip("value:Q", format=".4~g")],
        )
        means = groups["value"].mean().reset_index()
        chart = build_score_grid(
            grid, means, metric, selection.is_higher_better(metric), 60 * len(x_values), 30 * len(y_values)
        )
        streams = format_count_range(groups["stream"].nunique(), "stream")
        caption = f"Each cell is the mean over {streams} of the median over seeds."
        title = f"{format_title(metric)} by {' and '.join(format_title(axis.name) for axis in axes)}"
        return finalize_chart(chart, title, [caption, *selection.notes], line_length=90)

    def _find_axes(self, runs: list[Run]) -> list[SweepAxis]:
        given = [find_axis(runs, name) if name else None for name in (self.x, self.y)]
        # A learner's own parameters are the likelier grid, so they come before those of the streams.
        varying = sorted(iter_varying_axes(runs), key=lambda axis: axis.role != "learner")
        defaults = (axis for axis in varying if axis not in given)
        axes = [axis for choice in given for axis in ([choice] if choice else islice(defaults, 1))]
        if len(set(axes)) < 2:
            raise Unsupported("parameter_heatmap needs two different parameters that vary between the runs.")
        return axes


def _tabulate_cells(selection: Selection, metric: str, axes: list[SweepAxis]) -> pd.DataFrame:
    """Return the stream, learner, median `value` and position on `axes` of each score that has both."""
    [scores] = selection.compute_distinct_medians(metric)
    cells = scores.rename_axis(index="stream", columns="learner").stack().reset_index(name="value")
    runs = [selection.finished[row.stream][row.learner][0] for row in cells.itertuples()]
    for name, axis in zip("xy", axes, strict=True):
        cells[name] = pd.Series(map(axis.get_value, runs), dtype=object)
    cells["series"] = [run.parameters.get("learner", {}).get("name", run.learner) for run in runs]
    placed = cells.dropna(subset=["x", "y"])
    names = " and ".join(axis.name for axis in axes)
    if placed.empty:
        raise Unsupported(f"None of the compared runs has both {names}.")
    is_ambiguous = placed.duplicated(["stream", "x", "y"], keep=False)
    if is_ambiguous.any() or placed["series"].nunique() > 1:
        learners = placed.loc[is_ambiguous | (not is_ambiguous.any()), "learner"].unique()
        raise Unsupported(
            f"The learners {format_list(learners)} differ in more than {names}. Select fewer learners."
        )
    for role in ("learner", "stream"):
        if excluded := [name for name in cells[role].unique() if name not in set(placed[role])]:
            selection.add_note(f"Left out, not having both {names}: {format_list(excluded)}.")
    return placed
