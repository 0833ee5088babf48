"""A chart of a metric over the course of a stream."""

import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats, Unsupported
from platform_core.runner.scoring import Columns
from platform_core.storage.run_record import CURVE_METRICS, CURVE_POINTS, Run, SummaryRun
from skewstream.reporters.base import ConfidenceLevel, MaxStreams, MetricName, SelectingReporter
from skewstream.reporters.charts.style import (
    GREY,
    MAX_SERIES_PER_PANEL,
    VALUE_FORMAT,
    PanelGrid,
    build_facet_chart,
    build_layer,
    encode_learner_colour,
    finalize_chart,
)
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.statistics.intervals import compute_median_interval, describe_intervals
from skewstream.reporters.statistics.rank_tests import sort_learners
from skewstream.reporters.text_format import format_title

MAX_HIGHLIGHTED_LEARNERS = 5
MAX_TOTAL_POINTS = 30_000


class MetricOverTime(SelectingReporter):
    """A metric over each stream, with its range over seeds, class proportions, drift points and alarms."""

    display_name = "Metric over time"
    display_group = "Over time and drift"
    family = "evaluation: charts"

    metric: MetricName = None
    points: Annotated[
        int | None, Field(ge=1, description="Maximum points per line; adjacent windows are averaged.")
    ] = None
    class_shares: Annotated[bool, Field(description="Shade the class shares behind the lines.")] = True
    alarms: Annotated[bool, Field(description="Mark the drift alarms of each learner's first seed.")] = True
    bands: Annotated[bool, Field(description="Shade the range over seeds, or the interval if set.")] = True
    interval: ConfidenceLevel = None
    max_streams: MaxStreams = 60

    def get_missing_data(self) -> str:
        return "" if self.metric in (None, *CURVE_METRICS) else f"{self.metric} along the stream"

    def build(self, selection: Selection) -> Any:
        metric = selection.resolve_metric(self.metric)
        streams = selection.limit_streams(self.max_streams)
        if metric not in (*selection.results.metrics, "cpu_seconds", "ram_hours"):
            raise Unsupported(f"{metric} is recorded once per run, not per window.")
        learners = [
            name
            for name in selection.learners
            if any(name in selection.finished[stream_name] for stream_name in streams)
        ]
        is_panel_per_learner = len(streams) == 1 and len(learners) > MAX_SERIES_PER_PANEL
        panels = (
            [(streams[0], [name]) for name in learners]
            if is_panel_per_learner
            else [(stream_name, learners) for stream_name in streams]
        )
        highlighted = (
            _select_highlighted_learners(selection, metric, streams)
            if len(panels[0][1]) > MAX_SERIES_PER_PANEL
            else learners
        )
        grid = PanelGrid.from_panel_count(len(panels))
        n_lines = sum(len(names) for _, names in panels)
        points = self.points or max(25, min(grid.width * 2 // 3, MAX_TOTAL_POINTS // n_lines))
        if selection.shipped_runs:
            # All lines are smoothed equally, and shipped points can only be merged in whole groups.
            points = max(n for n in range(1, min(points, CURVE_POINTS) + 1) if CURVE_POINTS % n == 0)
            missing_data = (
                "no drift alarms"
                if metric in CURVE_METRICS
                else f"no {format_title(metric)} along the stream"
            )
            selection.add_note(f"The shipped runs keep {missing_data}.")

        all_series: list[dict[str, Any]] = []
        example_windows = {name: selection.get_first_run(name).windows() for name in streams}
        has_times = all("time" in windows for windows in example_windows.values())
        for panel, (stream, names) in enumerate(panels):
            runs = {
                name: selection.finished[stream][name] for name in names if name in selection.finished[stream]
            }
            panel_series = self._build_panel_series(selection, runs, metric, points, highlighted)
            if has_times:
                panel_series = [_add_times(series, example_windows[stream]) for series in panel_series]
            all_series += [series | {"panel": panel} for series in panel_series]
        tables = _group_series_by_layer(all_series)
        chart = build_facet_chart(
            _build_layers(
                tables, metric, encode_learner_colour(selection, learners, legend=not is_panel_per_learner)
            ),
            list(tables.values()),
            learners if is_panel_per_learner else streams,
            grid,
            selection.user_learners if is_panel_per_learner else (),
        ).resolve_scale(x="independent")
        title = f"{format_title(metric)} over time" + (f" on {streams[0]}" if is_panel_per_learner else "")
        notes = [_format_caption(tables, all_series, has_intervals=bool(self.interval))]
        if self.bands and self.interval:
            seed_counts = (len(runs) for stream in streams for runs in selection.finished[stream].values())
            notes.append(describe_intervals(self.interval, seed_counts))
        return finalize_chart(chart, title, [*notes, *selection.notes])

    def _build_panel_series(
        self,
        selection: Selection,
        runs: dict[str, list[Run]],
        metric: str,
        points: int,
        highlighted: list[str],
    ) -> list[dict[str, Any]]:
        """Return a panel's series. Each maps field names to columns of equal length, or to constants."""
        example = next(iter(runs.values()))[0]
        all_series: list[dict[str, Any]] = [{"layer": "drift", "instance": np.array(example.drift_points)}]
        for learner, seed_runs in runs.items():
            windows = [run.windows() for run in seed_runs]
            instances = max((columns["instance"] for columns in windows), key=len)
            by_seed = downsample_series(
                [columns.get(metric, instances * np.nan) for columns in windows], points
            )
            line = {"learner": learner, "instance": downsample_series([instances], points)[0].round()}
            spread = pd.DataFrame(by_seed)
            kind = "own" if learner in selection.user_learners else "line"
            if learner not in highlighted:
                kind = "faint"
            windows_per_point = seed_runs[0].merged if isinstance(seed_runs[0], SummaryRun) else 1
            values = {
                "value": _round_values(spread.median()),
                "windows": windows_per_point * -(-len(instances) // points),
            }
            all_series.append(line | values | {"layer": kind})
            if self.bands and learner in highlighted and (spread.max() > spread.min()).any():
                all_series.append(line | {"layer": "band"} | self._compute_band(spread))
            if (
                learner in highlighted
                and self.alarms
                and (alarms := np.array(seed_runs[0].events.get("drift", []))).size
            ):
                _, visible = np.unique(alarms * points // instances[-1], return_index=True)
                y_offset = 4 + 7 * sum(series["layer"] == "alarm" for series in all_series)
                all_series.append(
                    {"layer": "alarm", "learner": learner, "instance": alarms[visible], "lane": y_offset}
                )
        if self.class_shares and selection.results.metrics.get(metric):
            instances, shares = compute_class_shares(example, points)
            cumulative_shares = shares[::-1].cumsum(axis=0)[:-1]
            all_series += [
                {"layer": "share", "instance": instances, "share": share.round(4), "boundary": boundary}
                for boundary, share in enumerate(cumulative_shares)
                if len(shares) <= MAX_SERIES_PER_PANEL and len(instances) > 1
            ]
        return all_series

    def _compute_band(self, spread: pd.DataFrame) -> dict[str, Any]:
        """Return the lower and upper edge of the band of `spread`, which has a row per seed."""
        if self.interval:
            _, low, high = compute_median_interval(spread.to_numpy(), self.interval)
        else:
            low, high = spread.min(), spread.max()
        return {"low": _round_values(pd.Series(low)), "high": _round_values(pd.Series(high))}


def downsample_series(series: Sequence[Any], points: int) -> Floats:
    """Return one row per series, averaging adjacent values down to at most `points`. NaN is ignored."""
    longest = max(map(len, series))
    step = -(-longest // points)
    padded = np.full((len(series), longest + -longest % step), np.nan)
    for row, values in zip(padded, series, strict=True):
        row[: len(values)] = values
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a group may be all NaN
        means: Floats = np.nanmean(padded.reshape(len(series), -1, step), axis=2)
    return means


def compute_class_shares(run: Run, points: int) -> tuple[Floats, Floats]:
    """Return at most `points` instance numbers, and one row per class of its proportion at each."""
    windows = run.windows()
    instances, *counts = downsample_series([windows["instance"], *windows["true_counts"].T], points)
    return instances.round(), np.array(counts) / np.sum(counts, axis=0)


def build_instance_axis() -> alt.X:
    axis = alt.Axis(labelExpr="format(datum.value, '~s')", grid=False, tickCount=6)
    return alt.X("instance:Q", title="Instances", axis=axis).scale(nice=False)


def _add_times(series: dict[str, Any], windows: Columns) -> dict[str, Any]:
    """Return `series` with `time` in milliseconds, interpolated between the ends of `windows`.

    Marks before the end of the first window are dropped, since their times are unknown.
    """
    if series["layer"] in ("drift", "alarm"):
        series = series | {"instance": series["instance"][series["instance"] >= windows["instance"][0]]}
    return series | {
        "time": (1000 * np.interp(series["instance"], windows["instance"], windows["time"])).round()
    }


def _build_time_axis() -> alt.X:
    # Day ticks of Vega's default format show weekday names without the month.
    formats = {
        "date": "%b %d",
        "week": "%b %d",
        "month": "%b %Y",
        "year": "%Y",
        "hours": "%H:%M",
        "minutes": "%H:%M",
    }
    axis = alt.Axis(format=formats, grid=False, tickCount=6)
    return alt.X("time:T", title="Time (UTC)", axis=axis).scale(type="utc", nice=False)


def _select_highlighted_learners(selection: Selection, metric: str, streams: list[str]) -> list[str]:
    """Return the user's learners and those with the best mean rank, and add a note that names the latter."""
    scores = selection.compute_medians(metric).loc[streams].dropna(axis=1, how="all")
    highlighted = sort_learners(scores, selection.is_higher_better(metric))[:MAX_HIGHLIGHTED_LEARNERS]
    user_note = " Yours are the thick lines." if selection.user_learners else ""
    selection.add_note(f"Drawn in full colour, as the best on average: {', '.join(highlighted)}.{user_note}")
    return list(dict.fromkeys([*selection.user_learners, *highlighted]))


def _round_values(values: pd.Series) -> Any:
    """Round `values` to four decimals, which is finer than a pixel, unless they are all small."""
    return values.to_numpy().round(4) if values.abs().max() > 0.05 else values.to_numpy()


def _group_series_by_layer(all_series: list[dict[str, Any]]) -> dict[str, pd.DataFrame]:
    """Return one table per layer, with the rows of all its series."""
    by_layer: dict[str, list[dict[str, Any]]] = {}
    for series in all_series:
        if len(series["instance"]):
            by_layer.setdefault(series["layer"], []).append(series)
    return {
        name: pd.DataFrame(
            {
                field: np.concatenate(
                    [np.broadcast_to(series[field], len(series["instance"])) for series in group]
                )
                for field in group[0]
                if field != "windows"
            }
        )
        for name, group in by_layer.items()
    }


def _build_layers(tables: dict[str, pd.DataFrame], metric: str, colour: alt.Color) -> list[alt.Chart]:
    def encode_y(field: str) -> alt.Y:
        y = alt.Y(f"{field}:Q", title=format_title(metric), stack=None)
        return y.scale(zero="share" in tables).axis(format=VALUE_FORMAT)

    tooltip = ["learner:N", alt.Tooltip("instance:Q", format=","), alt.Tooltip("value:Q", format=".4~g")]
    has_times = all("time" in table for table in tables.values())
    if has_times:
        tooltip.insert(1, alt.Tooltip("time:T", format="%Y-%m-%d %H:%M", formatType="utc"))
    # An isolated value is invisible in a line, so it needs a point mark.
    is_sparse = any(
        lines["value"].isna().any() or lines.groupby(["panel", "learner"]).size().min() == 1
        for name, lines in tables.items()
        if name in ("line", "own")
    )
    point_marks = alt.OverlayMarkDef(size=14) if is_sparse else False
    layers = {
        "share": build_layer("share")
        .mark_area(color="black", opacity=0.07)
        .encode(y=encode_y("share"), detail="boundary:O"),
        "drift": build_layer("drift").mark_rule(color=GREY, strokeDash=[4, 3]),
        "faint": build_layer("faint")
        .mark_line(strokeWidth=0.7, opacity=0.3)
        .encode(colour, encode_y("value"), tooltip=tooltip),
        "band": build_layer("band").mark_area(opacity=0.18).encode(colour, encode_y("low"), y2="high:Q"),
        "line": build_layer("line")
        .mark_line(strokeWidth=1.6, point=point_marks)
        .encode(colour, encode_y("value"), tooltip=tooltip),
        "own": build_layer("own")
        .mark_line(strokeWidth=2.8, point=point_marks)
        .encode(colour, encode_y("value"), tooltip=tooltip),
        "alarm": build_layer("alarm")
        .mark_point(shape="triangle-down", filled=True, size=36, opacity=0.9)
        .encode(colour, alt.Y("lane:Q", scale=None, axis=None)),
    }
    x_axis = _build_time_axis() if has_times else build_instance_axis()
    return [chart.encode(x=x_axis) for name, chart in layers.items() if name in tables]


def _format_caption(
    tables: dict[str, pd.DataFrame], all_series: list[dict[str, Any]], has_intervals: bool
) -> str:
    windows_per_point = max(series.get("windows", 1) for series in all_series)
    band_content = "pointwise intervals" if has_intervals else "their range"
    descriptions = {
        "band": f"Lines are medians over seeds, and bands {band_content}.",
        "share": "Grey: the class shares, with the last class (the positive one of two) at the bottom.",
        "drift": "Dashed: drift points.",
        "alarm": "Triangles: drift alarms of the first seed.",
    }
    averaged = [f"A point averages up to {windows_per_point} windows."] if windows_per_point > 1 else []
    return " ".join([*(text for name, text in descriptions.items() if name in tables), *averaged])
