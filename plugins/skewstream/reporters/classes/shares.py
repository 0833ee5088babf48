"""Class proportions and imbalance ratios of streams."""

from typing import Any

import numpy as np

from platform_core.storage.run_record import SummaryRun
from skewstream.reporters.base import MaxStreams, SelectingReporter, titled
from skewstream.reporters.charts.over_time import build_instance_axis, compute_class_shares
from skewstream.reporters.charts.style import (
    TEXT_COLOUR,
    PanelGrid,
    build_facet_chart,
    build_layer,
    build_palette,
    finalize_chart,
)
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.selection import Selection, count_class_sizes

DRIFT_CAPTION = "Known drift points are dashed."


class ImbalanceRatio(SelectingReporter):
    """A table of each stream's majority to minority class ratio, overall and within windows."""

    display_name = "Imbalance ratios"
    display_group = "Classes"
    family = "evaluation: data difficulty"

    def build(self, selection: Selection) -> pd.DataFrame:
        rows = []
        for stream in selection.finished:
            run = selection.get_first_run(stream)
            sizes = pd.Series(count_class_sizes(run), run.classes).loc[lambda sizes: sizes > 0]
            counts = pd.DataFrame(run.windows()["true_counts"]).where(lambda counts: counts > 0)
            ratios = (counts.max(axis=1) / counts.min(axis=1))[counts.count(axis=1) > 1]
            n_incomplete_windows = (counts.count(axis=1) < len(sizes)).sum()
            if isinstance(run, SummaryRun) and run.merged > 1:
                selection.add_note(
                    "The shipped runs keep no single windows, so the figures on those are blank."
                )
                ratios = ratios[:0]
                n_incomplete_windows = np.nan
            rows.append(
                {
                    "stream": stream,
                    "instances": sizes.sum(),
                    "classes": len(sizes),
                    "largest": sizes.idxmax(),
                    "smallest": sizes.iloc[::-1].idxmin(),
                    "imbalance_ratio": sizes.max() / sizes.min(),
                    **{f"window_{name}": ratios.agg(name) for name in ("min", "median", "max")},
                    "windows_lacking_a_class": n_incomplete_windows,
                }
            )
        notes = ["Of the tested instances, and among the classes present.", *selection.notes]
        return titled(pd.DataFrame(rows), "Imbalance ratio", notes)


class ClassShares(SelectingReporter):
    """The class proportions over each stream, with the drift points."""

    display_name = "Class distribution over time"
    display_group = "Classes"
    family = "evaluation: data difficulty"

    max_streams: MaxStreams = 60

    def build(self, selection: Selection) -> Any:
        streams = selection.limit_streams(self.max_streams)
        tables = []
        grid = PanelGrid.from_panel_count(len(streams))
        for panel, run in enumerate(map(selection.get_first_run, streams)):
            instances, shares = compute_class_shares(run, min(grid.width // 3, 3000 // len(run.classes) + 2))
            instances = np.append(0, instances)
            shares = np.hstack([shares[:, :1], shares])
            upper_bounds = shares[::-1].cumsum(axis=0)[::-1]
            bands = {
                "instance": np.tile(instances, len(shares)),
                "label": np.repeat(run.classes, len(instances)),
                "low": (upper_bounds - shares).ravel().round(4),
                "high": upper_bounds.ravel().round(4),
            }
            tables.append(pd.DataFrame(bands).assign(layer="share", panel=panel))
            tables.append(pd.DataFrame({"instance": run.drift_points}).assign(layer="drift", panel=panel))
        labels = list(
            dict.fromkeys(label for stream in streams for label in selection.get_first_run(stream).classes)
        )
        colour = alt.Color("label:N", title="Class").scale(domain=labels, range=build_palette(len(labels)))
        share = alt.Y("low:Q", title="Share").scale(domain=[0, 1]).axis(format="%", grid=False, tickCount=5)
        layers = [
            build_layer("share")
            .mark_area(opacity=0.8)
            .encode(build_instance_axis(), share, colour, y2="high:Q", tooltip="label:N"),
            build_layer("drift")
            .mark_rule(color=TEXT_COLOUR, strokeDash=[4, 3])
            .encode(build_instance_axis()),
        ]
        chart = build_facet_chart(layers, tables, streams, grid).resolve_scale(x="independent")
        captions = [DRIFT_CAPTION] if any(selection.get_first_run(s).drift_points for s in streams) else []
        return finalize_chart(chart, "Class shares over time", [*captions, *selection.notes])
