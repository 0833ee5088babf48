"""Scatter plots of one metric against another, with one point per learner."""

from typing import Annotated, Any

from pydantic import Field

from platform_core import Unsupported
from platform_core.utils.text_format import format_count
from skewstream.reporters.base import MetricName
from skewstream.reporters.charts.label_placement import build_labelled_scatter
from skewstream.reporters.charts.style import finalize_chart
from skewstream.reporters.groups import ComparingReporter
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.text_format import format_title


class MetricScatter(ComparingReporter):
    """Each learner's mean G-mean against its mean Kappa, or any other two scores."""

    display_name = "One score against another"
    display_group = "Costs and trade-offs"
    family = "evaluation: charts"

    x: Annotated[str | None, Field(description="The metric on the x-axis; by default Kappa.")] = None
    y: Annotated[str | None, Field(description="The metric on the y-axis; by default G-mean.")] = None

    def build(self, selection: Selection) -> Any:
        x, y = selection.resolve_metric_pair(self.x, self.y)
        points, caption = _compute_mean_points(selection, x, y)
        chart = build_labelled_scatter(selection, points, (format_title(x), format_title(y)))
        return finalize_chart(
            chart,
            f"{format_title(y)} against {format_title(x)}",
            [caption, *selection.notes],
            line_length=105,
        )


class ParetoFront(ComparingReporter):
    """A metric against time or memory, with the Pareto-optimal learners joined by a line."""

    display_name = "Pareto front"
    display_group = "Costs and trade-offs"
    family = "evaluation: charts"

    metric: MetricName = None
    cost: Annotated[str, Field(description="cpu_seconds, model_bytes, ram_hours or label_share.")] = (
        "cpu_seconds"
    )

    def build(self, selection: Selection) -> Any:
        metric = selection.resolve_metric(self.metric)
        if not any(run.facts.get(self.cost, 0) is not None for run in selection.list_runs()):
            raise Unsupported(f"No learner here reports its size, so {self.cost} is unknown.")
        points, caption = _compute_mean_points(selection, selection.resolve_metric(self.cost), metric)
        utility = points["y"] if selection.is_higher_better(metric) else -points["y"]
        by_cost = points.assign(utility=utility).sort_values(["x", "utility"], ascending=[True, False])
        front = by_cost[~(by_cost["utility"] <= by_cost["utility"].cummax().shift())].drop(columns="utility")
        use_log_scale = 0 < 10 * points["x"].min() < points["x"].max()
        chart = build_labelled_scatter(
            selection, points, (format_title(self.cost), format_title(metric)), use_log_scale, front
        )
        notes = [f"{caption} Dashed: the Pareto front, {', '.join(front['learner'])}.", *selection.notes]
        return finalize_chart(
            chart, f"{format_title(metric)} against {format_title(self.cost)}", notes, line_length=105
        )


def _compute_mean_points(selection: Selection, x: str, y: str) -> tuple[pd.DataFrame, str]:
    """Return each learner's mean of the metrics `x` and `y` over the streams, and a caption."""
    x_scores, y_scores = selection.pooled(x, y)
    points = pd.DataFrame({"x": x_scores.mean(), "y": y_scores.mean()}).reset_index(names="learner")
    return points, f"Means over {format_count(len(x_scores), 'stream')}."
