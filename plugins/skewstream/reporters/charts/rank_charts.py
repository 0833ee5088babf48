"""Charts of mean ranks."""

import math
from typing import Annotated, Any

from pydantic import Field

from platform_core.utils.text_format import format_count
from skewstream.reporters.base import MetricName, Names
from skewstream.reporters.charts.style import (
    GREY,
    MAX_LABEL_PIXELS,
    TEXT_COLOUR,
    PanelGrid,
    build_facet_chart,
    build_font_weight,
    build_layer,
    build_layer_chart,
    encode_learner_colour,
    finalize_chart,
)
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.statistics import rank_tests as statistics
from skewstream.reporters.tables.ranks import TEST_TITLES, Alpha, Ranking, RankingReporter, TestName
from skewstream.reporters.text_format import format_title


class RankChart(RankingReporter):
    """Each learner's mean rank over the streams, with the distribution of its ranks."""

    display_name = "Rank chart"

    metrics: Annotated[Names, Field(description="A panel for each; by default Kappa and G-mean.")] = None

    def build(self, selection: Selection) -> Any:
        rankings = [
            Ranking.from_selection(selection, name)
            for name in self.metrics or selection.list_default_metrics()
        ]
        learners = list(dict.fromkeys(learner for ranking in rankings for learner in ranking.ranks))
        tables = []
        for panel, ranks in enumerate(ranking.ranks for ranking in rankings):
            distribution = ranks.melt(var_name="learner", value_name="rank").value_counts() / len(ranks)
            means = ranks.mean().rename("rank").rename_axis("learner")
            tables += [
                distribution.reset_index(name="share").assign(layer="spread", panel=panel),
                # Vega would round 1.125 up, unlike the tables and the critical difference diagram.
                means.reset_index().assign(
                    layer="mean", panel=panel, label=[f"{mean:.2f}" for mean in means]
                ),
            ]
        position = {
            "x": alt.X("rank:Q", title="Rank (1 is best)")
            .scale(domain=[0.5, len(learners) + 0.5], nice=False)
            .axis(values=_list_rank_ticks(len(learners)), format="d", grid=False),
            "y": alt.Y("learner:N", title=None)
            .scale(domain=learners)
            .axis(grid=True, labelFontWeight=build_font_weight(selection)),
        }
        colour = encode_learner_colour(selection, learners, legend=False)
        size = alt.Size("share:Q", legend=None).scale(domainMin=0, range=[0, 220])
        layers = [
            build_layer("spread").mark_circle(opacity=0.4).encode(colour, size, **position),
            build_layer("mean")
            .mark_tick(color=TEXT_COLOUR, thickness=2.5, size=16, opacity=1)
            .encode(**position),
            build_layer("mean")
            .mark_text(align="left", dx=4, fontSize=11)
            .encode(alt.Text("label:N"), position["y"], x=alt.value("width")),
        ]
        names = [f"{format_title(r.metric)} on {format_count(len(r.ranks), 'stream')}" for r in rankings]
        chart = build_facet_chart(
            layers, tables, names, PanelGrid(min(len(names), 3), 340, 22 * len(learners))
        )
        caption = "Bars and figures are mean ranks. A circle's area is the share of streams with that rank."
        return finalize_chart(chart, "Overall ranks", [caption, *selection.notes])


class CriticalDifference(RankingReporter):
    """The critical difference diagram: mean ranks, with bars joining learners not shown to differ."""

    display_name = "Critical difference diagram"

    metric: MetricName = None
    test: TestName = "nemenyi"
    alpha: Alpha = 0.05

    def build(self, selection: Selection) -> Any:
        ranking = Ranking.from_selection(selection, self.metric)
        significant_pairs = ranking.find_significant_pairs(ranking.compute_p_values(self.test), self.alpha)
        means = ranking.ranks.mean()
        n_learners = ranking.ranks.shape[1]
        groups = statistics.find_cliques(means.index.tolist(), significant_pairs)
        bars = pd.DataFrame(
            [(means.iloc[a], means.iloc[b], 12 + 8 * row) for row, (a, b) in enumerate(groups)],
            columns=["rank", "to", "y"],
        )
        # Label the better half on the left from the top down, and mirror it on the right.
        is_left = [index < n_learners / 2 for index in range(n_learners)]
        names = pd.DataFrame({"learner": means.index, "rank": means.to_numpy(), "is_left": is_left})
        names["y"] = [
            26 + 8 * len(groups) + 19 * min(index, n_learners - 1 - index) for index in range(n_learners)
        ]
        names["to"] = [1 if left else n_learners for left in is_left]
        names["text"] = [f"{name}  ({rank:.2f})" for name, rank in means.items()]
        tables = [names.assign(layer="name"), bars.assign(layer="bar")]

        x = alt.X("rank:Q", title="Mean rank (1 is best)").scale(domain=[1, n_learners], nice=False)
        x = x.axis(
            orient="top", values=_list_rank_ticks(n_learners), format="d", grid=False, domainColor=TEXT_COLOUR
        )
        y = alt.Y("y:Q", scale=None, axis=None)
        colour = encode_learner_colour(selection, means.index, legend=False)
        layers = [
            build_layer("name").mark_rule(strokeWidth=1.3).encode(x, y, colour, y2=alt.value(0)),
            build_layer("name").mark_rule(strokeWidth=1.3).encode(x, y, colour, x2="to:Q"),
            build_layer("bar")
            .mark_rule(color=TEXT_COLOUR, strokeWidth=4, xOffset=-3, x2Offset=3)
            .encode(x, y, x2="to:Q"),
            build_layer("name")
            .mark_text(
                align=alt.ExprRef("datum.is_left ? 'right' : 'left'"),
                dx=alt.ExprRef("datum.is_left ? -8 : 8"),
                fontSize=12,
                fontWeight=build_font_weight(selection, "learner"),
                limit=MAX_LABEL_PIXELS,
            )
            .encode(x="to:Q", y=y, text="text:N"),
        ]
        if self.test == "nemenyi":
            critical_difference = ranking.compute_critical_difference(self.alpha)
            ruler = {
                "rank": 1,
                "to": min(1 + critical_difference, n_learners),
                "y": -48,
                "text": f"Critical difference: {critical_difference:.2f}",
            }
            tables.append(pd.DataFrame([ruler]).assign(layer="ruler"))
            layers.append(
                build_layer("ruler").mark_text(align="left", dy=-10, color=GREY).encode(x, y, text="text:N")
            )
            if 1 + critical_difference <= n_learners:
                layers.append(
                    build_layer("ruler").mark_rule(color=GREY, strokeWidth=2).encode(x, y, x2="to:Q")
                )
        caption = f"A bar joins learners that are not shown to differ by {TEST_TITLES[self.test]}."
        limits = ranking.list_post_hoc_limits(self.test, None, self.alpha)
        return finalize_chart(
            build_layer_chart(layers, tables, 560, int(names["y"].max()) + 8),
            f"Critical differences in {format_title(ranking.metric)}",
            [ranking.describe_friedman_test(self.alpha), caption, *limits, *selection.notes],
        )


def _list_rank_ticks(n_learners: int) -> list[int]:
    return list(range(1, n_learners + 1, math.ceil(n_learners / 13)))
