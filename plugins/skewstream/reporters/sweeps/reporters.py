"""Reporters of scores against a swept setting, such as the imbalance ratio."""

from collections import Counter
from typing import Annotated, Any

from pydantic import Field

from platform_core.results import Results
from platform_core.utils.text_format import format_list
from skewstream.reporters.base import ConfidenceLevel, MetricName, SortByRank, titled
from skewstream.reporters.charts.style import (
    GREY,
    MAX_SERIES_PER_PANEL,
    VALUE_FORMAT,
    PanelGrid,
    assign_learner_colours,
    build_facet_chart,
    build_font_weight,
    build_layer,
    build_layer_chart,
    encode_colour,
    finalize_chart,
)
from skewstream.reporters.export.table_cells import build_interval_columns
from skewstream.reporters.groups import ComparingReporter
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.statistics.intervals import Interval
from skewstream.reporters.sweeps.axes import IMBALANCE_RATIO, SweepAxis, find_axis
from skewstream.reporters.sweeps.scores import Sweep
from skewstream.reporters.text_format import format_title


class SweepReporter(ComparingReporter):
    """The base of reporters that group scores by the setting `by`."""

    display_group = "Sweeps and ablations"
    family = "evaluation: sweeps"

    by: Annotated[
        str | None,
        Field(description="A stream tag or any parameter; by default what varies."),
    ] = None

    def select_runs(self, results: Results) -> Selection:
        """Select runs that differ in no setting other than the swept one."""
        finished_runs = [run for run in results.runs if run.status == "ok"]
        axis = find_axis(finished_runs, self.by) if finished_runs else SweepAxis("tag", IMBALANCE_RATIO)
        comparable = results
        excluded = []
        if axis.role == "protocol":
            base_specs = {run.protocol: axis.get_base_spec(run) for run in results.runs}
            swept = Counter(
                base_specs[run.protocol] for run in finished_runs if axis.get_value(run) is not None
            )
            [(chosen, _)] = swept.most_common(1) or [("", 0)]
            excluded = [protocol for protocol, base_spec in base_specs.items() if base_spec != chosen]
            comparable = results.with_runs(run for run in results.runs if run.protocol not in excluded)
        selection = Selection(comparable, apart=[axis.name if axis.role == "run" else axis.role])
        if excluded:
            selection.add_note(
                f"Left out, as they differ in more than {axis.name}: runs under {format_list(excluded)}."
            )
        return self.validate_selection(selection)


class SweepTable(SweepReporter):
    """A table of each learner's score at each value of a setting: the survey's table by imbalance ratio."""

    display_name = "Sweep table"

    metric: MetricName = None
    interval: ConfidenceLevel = None
    sort: SortByRank = False

    def build(self, selection: Selection) -> pd.DataFrame:
        metric = selection.resolve_metric(self.metric)
        sweep = Sweep(selection, self.by, metric)
        higher_is_better = selection.is_higher_better(metric)
        means = sweep.compute_means(self.interval)
        grids = means.pivot(index="series", columns="setting").loc[means["series"].unique()]
        columns = {}
        for setting in sweep.settings:
            columns[f"{setting}"] = grids["score_0", setting]
            if self.interval:
                interval = Interval(*(grids[name, setting] for name in ("score_0", "low", "high")))
                columns |= build_interval_columns(f"{setting}", interval)
        table = pd.DataFrame(columns)
        best = dict.fromkeys([*map(str, sweep.settings), "mean"], higher_is_better) | {"mean_rank": False}
        if sweep.axis.role != "learner":  # otherwise a series is ranked against itself
            cells = sweep.cells[
                sweep.cells["stream"].isin(selection.deduplicate_streams(sweep.cells["stream"].unique()))
            ]
            overall = (
                cells.groupby("series")[["score_0", "rank_0"]].mean().set_axis(["mean", "mean_rank"], axis=1)
            )
            table = pd.concat([table, overall], axis=1)
            if self.sort:
                table = table.loc[overall["mean_rank"].sort_values(kind="stable").index]
        table = table.reset_index(names="learner", allow_duplicates=True)
        return titled(
            table,
            f"{format_title(metric)} by {sweep.title}",
            [sweep.format_caption(), *selection.notes],
            best=best,
        )


class MetricSweep(SweepReporter):
    """A score against the imbalance ratio, or against any other tag or parameter."""

    display_name = "Sweep chart"

    metric: MetricName = None
    interval: ConfidenceLevel = None
    sort: SortByRank = False

    def build(self, selection: Selection) -> Any:
        metric = selection.resolve_metric(self.metric)
        sweep = Sweep(selection, self.by, metric)
        points = (
            sweep.compute_means(self.interval)
            .rename(columns={"series": "learner", "score_0": "value"})
            .drop(columns="rank_0")
        )
        order = points.groupby("learner", sort=False)["value"].mean()
        if self.sort:
            order = order.sort_values(ascending=not selection.is_higher_better(metric))
        names = order.index.tolist()
        colours = assign_learner_colours(selection.results.all_learners)
        members = sweep.cells.groupby("series")["learner"].min()
        is_faceted = len(names) > MAX_SERIES_PER_PANEL
        colour = encode_colour({name: colours[members[name]] for name in names}, legend=not is_faceted)
        x = self._build_x_axis(sweep)
        y = alt.Y("value:Q", title=format_title(metric)).scale(zero=False).axis(format=VALUE_FORMAT)
        position = x, y
        tooltip = ["learner:N", "setting:N", alt.Tooltip("value:Q", format=".4~g")]
        layers = [
            build_layer("own").mark_circle(size=45, opacity=1).encode(*position, colour, tooltip=tooltip)
        ]
        if sweep.is_numeric:
            layers.append(build_layer("own").mark_line(strokeWidth=2).encode(*position, colour))
        if self.interval:
            spread = (
                build_layer("own").mark_area(opacity=0.18)
                if sweep.is_numeric
                else build_layer("own").mark_rule()
            )
            layers.insert(
                0, spread.encode(x, alt.Y("low:Q", title=format_title(metric)), colour, y2="high:Q")
            )
        notes = [sweep.format_caption(), *selection.notes]
        if is_faceted:
            background = (
                build_layer("all").mark_line(strokeWidth=0.7)
                if sweep.is_numeric
                else build_layer("all").mark_tick(size=10)
            )
            layers.insert(0, background.encode(*position, detail="learner:N", color=alt.value("#cccccc")))
            tables = [points.assign(layer="own", panel=points["learner"].map(names.index))]
            tables += [points.assign(layer="all", panel=panel) for panel in range(len(names))]
            chart = build_facet_chart(
                layers, tables, names, PanelGrid.from_panel_count(len(names)), selection.user_learners
            )
            chart = chart.resolve_scale(x="independent")
            notes.insert(1, "The best on average comes first. " * self.sort + "Grey: the other learners.")
        else:
            chart = build_layer_chart(layers, [points.assign(layer="own")], 520, 320)
        return finalize_chart(chart, f"{format_title(metric)} by {sweep.title}", notes, line_length=110)

    @staticmethod
    def _build_x_axis(sweep: Sweep) -> alt.X:
        settings = sweep.settings
        if not sweep.is_numeric:
            return alt.X("setting:N", title=sweep.axis_title).scale(domain=settings).axis(labelAngle=-35)
        use_log_scale = settings[0] > 0 and settings[-1] / settings[0] >= 15
        scale = alt.Scale(type="log" if use_log_scale else "linear", zero=False, nice=False, padding=12)
        ticks = settings if len(settings) <= 12 else alt.Undefined
        axis = alt.Axis(
            values=ticks, format=VALUE_FORMAT, grid=False, labelOverlap="greedy", labelSeparation=3
        )
        return alt.X("setting:Q", title=sweep.axis_title, scale=scale, axis=axis)


class EllipsePlot(SweepReporter):
    """Two ranks at once, as an ellipse for each learner and imbalance ratio: large and green is best."""

    display_name = "Ellipse plot"
    paper = "Aguiar, Krawczyk & Cano (2024)"

    width: Annotated[str | None, Field(description="The score that sets widths; by default G-mean.")] = None
    height: Annotated[str | None, Field(description="The score that sets heights; by default Kappa.")] = None

    def build(self, selection: Selection) -> Any:
        height, width = selection.resolve_metric_pair(self.height, self.width)
        sweep = Sweep(selection, self.by, width, height)
        cells = sweep.compute_means()
        max_rank = max(sweep.cells[["rank_0", "rank_1"]].max().max(), 2)
        x_radii, y_radii = (1 - 0.85 * (cells[rank] - 1) / (max_rank - 1) for rank in ("rank_0", "rank_1"))
        cells = cells.assign(
            label=cells["setting"].map(sweep.format_setting),
            rank=(cells["rank_0"] * cells["rank_1"]) ** 0.5,
            outline=[
                f"M{-a:.3f},0A{a:.3f},{b:.3f} 0 1 0 {a:.3f},0A{a:.3f},{b:.3f} 0 1 0 {-a:.3f},0Z"
                for a, b in zip(x_radii, y_radii, strict=True)
            ],
        )
        learners = cells.groupby("series")["rank"].mean().sort_values().index.tolist()
        labels = list(dict.fromkeys(map(sweep.format_setting, sweep.settings)))
        tooltips = [
            alt.Tooltip(f"rank_{i}:Q", title=f"Rank by {name}", format=".1f")
            for i, name in enumerate(["width", "height"])
        ]
        ellipses = (
            alt.Chart()
            .mark_point(filled=True, size=31**2, opacity=1, stroke=GREY, strokeWidth=0.5)
            .encode(
                alt.X("label:N", title=sweep.axis_title)
                .scale(domain=labels)
                .axis(
                    orient="top",
                    labelAngle=0 if sweep.is_numeric else -40,
                    labelAlign="center" if sweep.is_numeric else "left",
                ),
                alt.Y("series:N", title=None)
                .scale(domain=learners)
                .axis(labelFontWeight=build_font_weight(selection)),
                alt.Shape("outline:N", scale=None, legend=None),
                alt.Color("rank:Q", title=["Geometric mean", "of the two ranks"]).scale(
                    scheme="redyellowgreen", domain=[1, max_rank], reverse=True
                ),
                tooltip=[alt.Tooltip("series:N", title="learner"), *tooltips],
            )
        )
        caption = (
            f"Wider is a better mean rank by {format_title(width)}, and taller by {format_title(height)}."
        )
        chart = build_layer_chart([ellipses], [cells], 46 * len(labels), 34 * len(learners))
        return finalize_chart(chart, f"Ranks by {sweep.title}", [caption, *selection.notes], line_length=90)
