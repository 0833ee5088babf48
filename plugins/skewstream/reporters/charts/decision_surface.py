"""Decision surfaces over two features."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Block, Floats, Schema, remove_time_feature
from platform_core.results import Results
from platform_core.storage.run_record import Run
from skewstream.reporters.charts.plane import (
    PlaneReporter,
    build_panel,
    build_plane_axes,
    compute_extent,
    tabulate_positions,
)
from skewstream.reporters.charts.style import build_palette, finalize_chart
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.rerun import RerunResult, repeat_run
from skewstream.reporters.selection import Selection
from skewstream.tables import Table
from skewstream.tables.learner import fit_callback, normalise_rows


class DecisionSurface(PlaneReporter):
    """Each learner's predicted probability over two features, beside its most recent training rows.

    Those are the rows after resampling, or the training rows of an ensemble's last member. The runs are
    rerun.
    """

    display_name = "Decision surface"
    paper = "Liu, Cao, Gao, Bian, Chen, Chang & Liu (2020)"

    cells: Annotated[int, Field(ge=2, le=200, description="Number of grid cells along each axis.")] = 40

    def build(self, selection: Selection) -> Any:
        stream, runs = self.select_first_runs(selection)
        reruns = {
            learner: _rerun_and_capture_training_rows(selection.results, run) for learner, run in runs.items()
        }
        example, _ = next(iter(reruns.values()))
        schema = example.stream.schema
        X, y = example.stream.to_arrays()
        axes = self.find_axis_columns(schema)
        label = 1 if schema.n_classes == 2 else Table.from_arrays(schema, X, y).classes[0]
        grid, cells = self._build_grid(schema, X, axes)
        x_axis, y_axis = build_plane_axes(schema, X, axes)
        classes = alt.Color("label:N", title=schema.target).scale(
            domain=schema.classes, range=build_palette(schema.n_classes)
        )
        scale = alt.Scale(domain=(0, 1), scheme="cividis")
        fill = alt.Fill("p:Q", title=f"P({schema.classes[label]})", scale=scale)
        outline = alt.Stroke("seam:Q", scale=scale, legend=None)  # hides antialiasing gaps
        panels = []
        for learner, (rerun, training_rows) in reruns.items():
            rows = training_rows or Block(X[rerun.rows], rerun.y)
            sampled = self.sample_rows(rows.y)
            points = tabulate_positions(rows.X[sampled], axes).assign(
                label=np.array(schema.classes)[rows.y[sampled]]
            )
            proba = _predict_grid(rerun, grid)[:, label]
            subtitle = f"{len(rows.y):,} {'training' if training_rows else 'tested'} rows"
            scatter = build_panel(points, learner, subtitle).mark_circle(size=12, opacity=0.7, clip=True)
            surface = build_panel(cells.assign(p=proba.round(3)), learner, "probability")
            surface = surface.mark_rect().transform_calculate(seam="datum.p")
            panels.append(scatter.encode(x_axis, y_axis, classes))
            panels.append(surface.encode(x_axis, y_axis, fill, outline, x2="x2:Q", y2="y2:Q"))
        if schema.n_features > 2:
            selection.add_note(
                "The other features are held at their medians, or their most frequent categories."
            )
        if any(rerun.learner.uses_time for rerun, _ in reruns.values()):
            selection.add_note("The time is that of the last tested row.")
        chart = alt.concat(*panels, columns=4).resolve_scale(
            color="shared", fill="shared", stroke="independent"
        )
        return finalize_chart(chart, f"Decision surfaces on {stream}", selection.notes)

    def _build_grid(self, schema: Schema, X: Floats, axes: list[int]) -> tuple[Floats, pd.DataFrame]:
        """Return a feature row for the centre of each grid cell, and the cells' corner coordinates."""
        frame = pd.DataFrame(X)
        nominal = frame.loc[:, schema.cardinalities > 0]
        default_values = frame.median()
        default_values.update(nominal.mode().min())
        edges = [np.linspace(*compute_extent(X[:, axis]), self.cells + 1) for axis in axes]
        cell_indices = np.indices((self.cells, self.cells)).reshape(2, -1)
        low, high = (
            np.column_stack(
                [axis_edges[indices + end] for axis_edges, indices in zip(edges, cell_indices, strict=True)]
            )
            for end in (0, 1)
        )
        grid = np.tile(default_values.to_numpy(), (len(low), 1))
        grid[:, axes] = (low + high) / 2
        return grid, tabulate_positions(low, [0, 1]).join(tabulate_positions(high, [0, 1]).add_suffix("2"))


def _predict_grid(rerun: RerunResult, grid: Floats) -> Floats:
    """Return the probabilities for the rows `grid`. A learner that uses time gets the last test row's."""
    if rerun.learner.uses_time:
        last_row = int(rerun.rows.max())
        time = rerun.learner_stream.read_metadata(last_row, last_row + 1).time
        assert time is not None
        grid = np.column_stack([grid, time.repeat(len(grid))])
    return normalise_rows(np.asarray(rerun.learner.predict_proba(grid)))


def _rerun_and_capture_training_rows(results: Results, run: Run) -> tuple[RerunResult, Block | None]:
    """Rerun `run`, and also return the last fitted table that has the stream's schema, if there is one."""
    latest: dict[Schema, Table] = {}
    token = fit_callback.set(lambda table: latest.update({remove_time_feature(table.schema): table}))
    try:
        rerun = repeat_run(results, run)
    finally:
        fit_callback.reset(token)
    table = latest.get(rerun.stream.schema)
    return rerun, table.block if table else None
