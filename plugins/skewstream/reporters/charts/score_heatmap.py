"""A heatmap of scores by stream and learner."""

from typing import Any

from skewstream.reporters.base import MaxStreams, MetricName, SelectingReporter, SortByRank
from skewstream.reporters.charts.style import (
    BLUES,
    build_font_weight,
    build_layer_chart,
    finalize_chart,
)
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.statistics.rank_tests import sort_learners
from skewstream.reporters.text_format import format_title


class ScoreHeatmap(SelectingReporter):
    """A heatmap of one metric for every learner on every stream."""

    display_name = "Score heatmap"
    display_group = "Overview"
    family = "evaluation: charts"

    metric: MetricName = None
    sort: SortByRank = False
    max_streams: MaxStreams = 200

    def build(self, selection: Selection) -> Any:
        metric = selection.resolve_metric(self.metric)
        scores = selection.compute_medians(metric).loc[selection.limit_streams(self.max_streams)]
        higher_is_better = selection.is_higher_better(metric)
        learners = sort_learners(scores, higher_is_better) if self.sort else list(scores)
        cells = (
            scores.rename_axis(index="stream", columns="learner").stack().dropna().reset_index(name="value")
        )
        grid = alt.Chart().encode(
            x=alt.X("learner:N", title=None)
            .scale(domain=learners)
            .axis(
                orient="top", labelAngle=-45, labelAlign="left", labelFontWeight=build_font_weight(selection)
            ),
            y=alt.Y("stream:N", title=None).scale(domain=scores.index.tolist()),
            tooltip=["stream:N", "learner:N", alt.Tooltip("value:Q", format=".4~g")],
        )
        chart = build_score_grid(grid, cells, metric, higher_is_better, 38 * len(learners), 19 * len(scores))
        notes = [*["Learners are in order of mean rank."] * self.sort, *selection.notes]
        return finalize_chart(chart, f"{format_title(metric)} by stream", notes, line_length=90)


def build_score_grid(
    grid: alt.Chart, cells: pd.DataFrame, metric: str, higher_is_better: bool, width: int, height: int
) -> Any:
    """Colour and label the column `value` of `cells` at the positions of `grid`. Darker is better."""
    low = cells["value"].min()
    high = cells["value"].max()
    # Only light tones: neither black nor white text is legible on a middle tone in grey.
    colour = alt.Color("value:Q", title=format_title(metric)).scale(
        range=BLUES[:3], reverse=not higher_is_better
    )
    number_format = ".2f" if 0.05 < max(high, -low) < 100 else ".2~g"
    labels = grid.mark_text(fontSize=10, color="black").encode(text=alt.Text("value:Q", format=number_format))
    layers = [grid.mark_rect(stroke="white").encode(color=colour.legend(format=number_format)), labels]
    return build_layer_chart(layers, [cells], width, height)
