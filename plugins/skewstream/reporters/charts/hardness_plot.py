"""Charts of instance hardness."""

from typing import Any

import numpy as np

from platform_core import Floats, Ints
from skewstream.reporters.charts.plane import PlaneReporter, build_panel, build_plane_axes, tabulate_positions
from skewstream.reporters.charts.style import build_palette, finalize_chart
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.rerun import collect_predictions, rebuild_stream
from skewstream.reporters.selection import Selection
from skewstream.tables.hardness import HardnessBinCount, HardnessFunction, assign_bins, compute_hardness


class HardnessPlot(PlaneReporter):
    """The test rows coloured by their hardness for each learner, with the count and total of each bin.

    Trivial rows fall in the first bin, noise in the last, and borderline rows in between.
    """

    display_name = "Hardness plot"
    paper = "Liu, Cao, Gao, Bian, Chen, Chang & Liu (2020)"

    hardness: HardnessFunction = "absolute"
    n_bins: HardnessBinCount = 10

    def build(self, selection: Selection) -> Any:
        stream, runs = self.select_first_runs(selection)
        predictions = {learner: collect_predictions(selection.results, run) for learner, run in runs.items()}
        source = rebuild_stream(selection.results, next(iter(runs.values())))
        schema = source.schema
        X = source.to_arrays().X
        axes = self.find_axis_columns(schema)
        fill = alt.Fill("hardness:Q", title="Hardness").scale(scheme="plasma", reverse=True)
        classes = alt.Color("label:N", title=schema.target).scale(
            domain=schema.classes, range=build_palette(schema.n_classes)
        )
        x_axis = alt.X("hardness:Q", title="Hardness at the bin's centre").axis(grid=False, tickCount=5)
        panels = []
        for learner, (y, proba, rows) in predictions.items():
            hardness = compute_hardness(proba[np.arange(len(y)), y], self.hardness)
            sampled = self.sample_rows(y)
            points = tabulate_positions(X[rows[sampled]], axes).assign(hardness=hardness[sampled].round(3))
            scatter = build_panel(points.sort_values("hardness"), learner, f"{len(y):,} tested rows")
            panels.append(
                scatter.mark_circle(size=14, opacity=0.9).encode(*build_plane_axes(schema, X, axes), fill)
            )
            bins = self._tabulate_bins(hardness, y, schema.classes)
            for field, title in (("rows", "Rows"), ("total", "Summed hardness")):
                lines = build_panel(bins, title, "in each bin").mark_line(point=True)
                y_axis = (
                    alt.Y(f"{field}:Q", title=None)
                    .scale(type="symlog")
                    .axis(values=_list_log_ticks(bins[field].max()))
                )
                panels.append(lines.encode(x_axis, y_axis, classes))
        chart = alt.concat(*panels, columns=3).resolve_scale(color="shared", fill="shared")
        return finalize_chart(chart, f"Hardness on {stream}", selection.notes)

    def _tabulate_bins(self, hardness: Floats, y: Ints, classes: tuple[str, ...]) -> pd.DataFrame:
        cells = y * self.n_bins + assign_bins(hardness, self.n_bins)
        n_cells = len(classes) * self.n_bins
        centres = hardness.min() + (np.arange(self.n_bins) + 0.5) * np.ptp(hardness) / self.n_bins
        return pd.DataFrame(
            {
                "label": np.repeat(classes, self.n_bins),
                "hardness": np.tile(centres, len(classes)),
                "rows": np.bincount(cells, minlength=n_cells),
                "total": np.bincount(cells, hardness, n_cells).round(3),
            }
        )


def _list_log_ticks(maximum: float) -> list[int]:
    return [0, *(10**power for power in range(len(str(int(maximum)))))]
