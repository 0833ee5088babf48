"""The base of charts that plot rows by two features."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Schema, SpecError, Unsupported
from platform_core.errors import format_suggestion
from platform_core.storage.run_record import Run
from skewstream.reporters.base import SelectingReporter
from skewstream.reporters.charts.style import build_inline_data, wrap_text
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.selection import Selection
from skewstream.tables import sample_without_replacement

PANEL_SIZE = 200


class PlaneReporter(SelectingReporter):
    """Reruns each learner's first run on one stream, and plots rows by two features."""

    display_group = "Model inspection"
    family = "evaluation: charts"
    beyond_summary = "the trained model"

    features: Annotated[
        list[str] | None,
        Field(min_length=2, max_length=2, description="The two axes; by default the first numeric features."),
    ] = None
    points: Annotated[int, Field(ge=10, le=20_000, description="Maximum number of rows per panel.")] = 1000
    max_learners: Annotated[int, Field(ge=1, description="Maximum number of learners to show.")] = 6

    def select_first_runs(self, selection: Selection) -> tuple[str, dict[str, Run]]:
        """Return the first stream, and the first run on it of each of at most `max_learners` learners."""
        stream = next(iter(selection.finished))
        if len(selection.finished) > 1:
            selection.add_note(
                f"Showing the first of {len(selection.finished)} streams; choose with streams=[...]."
            )
        runs = [(learner, seed_runs[0]) for learner, seed_runs in selection.finished[stream].items()]
        if len(runs) > self.max_learners:
            selection.add_note(
                f"Showing {self.max_learners} of {len(runs)} learners; choose with learners=[...]."
            )
        selection.add_note(f"A panel draws a sample of about {self.points:,} rows at most.")
        return stream, dict(runs[: self.max_learners])

    def find_axis_columns(self, schema: Schema) -> list[int]:
        """Return the column indices of the two plotted features."""
        names = [feature.name for feature in schema.features]
        numeric = {names[column]: int(column) for column in np.flatnonzero(schema.cardinalities == 0)}
        if len(numeric) < 2:
            raise Unsupported(f"{self.name} needs two numeric features; this stream has {len(numeric)}.")
        for name in self.features or ():
            if name not in numeric:
                raise SpecError(
                    f"This stream has no numeric feature {name!r}. {format_suggestion(name, numeric)}"
                )
        return [numeric[name] for name in self.features or list(numeric)[:2]]

    def sample_rows(self, y: Ints) -> Ints:
        """Return a stratified sample of about `points` row indices, with a minimum count for each class.

        Minority classes come last, so that they are drawn on top.
        """
        rng = np.random.default_rng(0)
        sizes = np.bincount(y)
        counts = np.maximum(self.points * sizes // len(y), self.points // (10 * len(sizes)))
        return np.concatenate(
            [
                sample_without_replacement(np.flatnonzero(y == label), counts[label], rng)
                for label in np.argsort(-sizes)
            ]
        )


def compute_extent(values: Floats) -> tuple[float, float]:
    """Return the range of the finite `values`, widened if it is empty."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    return (low, high) if low < high else (low - 0.5, high + 0.5)


def tabulate_positions(X: Floats, axes: list[int]) -> pd.DataFrame:
    """Return the columns `axes` of `X` as `x` and `y`, rounded to about 1/1000 of their range."""
    digits = [3 - int(np.floor(np.log10(np.ptp(compute_extent(X[:, axis]))))) for axis in axes]
    return pd.DataFrame(
        {name: X[:, axis].round(n_digits) for name, axis, n_digits in zip("xy", axes, digits, strict=True)}
    )


def build_plane_axes(schema: Schema, X: Floats, axes: list[int]) -> tuple[Any, ...]:
    return tuple(
        channel(field, title=schema.features[axis].name)
        .scale(domain=compute_extent(X[:, axis]), nice=False, zero=False)
        .axis(grid=False, tickCount=5)
        for channel, field, axis in zip((alt.X, alt.Y), ("x:Q", "y:Q"), axes, strict=True)
    )


def build_panel(table: pd.DataFrame, heading: str, subtitle: str) -> alt.Chart:
    title = alt.Title(wrap_text(heading, 34), subtitle=subtitle, fontSize=12, offset=4, frame="group")
    return alt.Chart(build_inline_data(table), title=title, width=PANEL_SIZE, height=PANEL_SIZE)
