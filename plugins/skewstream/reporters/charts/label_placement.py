"""A scatter plot of learners with non-overlapping labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from platform_core import Floats
from skewstream.reporters.charts.style import (
    TEXT_COLOUR,
    build_font_weight,
    build_layer,
    build_layer_chart,
    encode_learner_colour,
)
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.text_format import shorten_names

WIDTH = 520
HEIGHT = 400
_FONT_SIZE = 11
_CHARACTER_WIDTH = 0.56
_LINE_HEIGHT = 1.18
"""A multiple of the font size, as is `_CHARACTER_WIDTH`."""
_MAX_LABEL_LENGTH = 48
_DISTANCES = range(7, 160, 7)
_DIRECTIONS = [(1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1)]


def build_labelled_scatter(
    selection: Selection,
    points: pd.DataFrame,
    titles: tuple[str, str],
    log_x: bool = False,
    front: Any = None,
) -> Any:
    """Plot `points`, which has the columns `learner`, `x` and `y`. A step line joins the rows of `front`."""
    x_domain, x_positions = _compute_padded_domain(np.log10(points["x"]) if log_x else points["x"])
    y_domain, y_positions = _compute_padded_domain(points["y"])
    names = list(shorten_names(points["learner"], _MAX_LABEL_LENGTH).values())
    rows = points.assign(layer="point", text=names, x_fraction=x_positions, y_fraction=1 - y_positions)
    tables = [rows] if front is None else [rows, rows.loc[front.index].assign(layer="front")]
    tables = [position_labels(pd.concat(tables, ignore_index=True), (WIDTH, HEIGHT), _FONT_SIZE)]

    domain = [10**end for end in x_domain] if log_x else x_domain
    x = alt.X("x:Q", title=titles[0]).scale(domain=domain, type="log" if log_x else "linear", nice=False)
    x = x.axis(tickCount=4 if log_x else 8, format=",.3~g" if domain[1] < 1000 else ".3~s")
    y = alt.Y("y:Q", title=titles[1]).scale(domain=y_domain, nice=False).axis(tickCount=8)

    def build_offsets(**fields: str) -> dict[str, Any]:
        return {name: alt.ExprRef(f"datum.{field}") for name, field in fields.items()}

    colour = encode_learner_colour(selection, points["learner"], legend=False)
    tooltip = ["learner:N", alt.Tooltip("x:Q", format=".4~g"), alt.Tooltip("y:Q", format=".4~g")]
    layers = [
        build_layer("point")
        .mark_rule(strokeWidth=0.7, **build_offsets(x2Offset="end_x", y2Offset="end_y"))
        .encode(x, y, colour, x2="x:Q", y2="y:Q"),
        build_layer("point")
        .mark_circle(size=90, opacity=1, stroke="white", strokeWidth=0.8)
        .encode(x, y, colour, tooltip=tooltip),
        build_layer("point")
        .mark_text(
            fontSize=_FONT_SIZE,
            color=TEXT_COLOUR,
            fontWeight=build_font_weight(selection, "learner"),
            **build_offsets(dx="text_x", dy="text_y"),
        )
        .encode(x, y, text="text:N"),
    ]
    if front is not None:
        line = build_layer("front").mark_line(
            interpolate="step-after", color="#999999", strokeDash=[4, 3], strokeWidth=1.3
        )
        layers.insert(0, line.encode(x, y))
    return build_layer_chart(layers, tables, WIDTH, HEIGHT)


def position_labels(rows: pd.DataFrame, size: tuple[float, float], font_size: float) -> pd.DataFrame:
    """Return the `rows` of a scatter plot of `size`, with the pixel offsets of each label and leader line."""
    pixels = rows[["x_fraction", "y_fraction"]].to_numpy() * size
    is_point = (rows["layer"] == "point").to_numpy()
    widths = rows.loc[is_point, "text"].str.len().to_numpy() * _CHARACTER_WIDTH * font_size
    positions = compute_label_positions(
        pixels[is_point], widths, _sample_step_line(pixels[~is_point]), size, font_size
    )
    offsets = np.zeros((len(rows), 4))
    offsets[is_point] = np.hstack([position - pixels[is_point] for position in positions])
    return rows.assign(**dict(zip(("text_x", "text_y", "end_x", "end_y"), offsets.T, strict=True)))


def compute_label_positions(
    pixel_points: Floats,
    widths: Floats,
    obstacles: Floats,
    size: tuple[float, float] = (WIDTH, HEIGHT),
    font_size: float = _FONT_SIZE,
) -> tuple[Floats, Floats]:
    """Return the centre of each point's label, and the end of the leader line to it, in pixels.

    Each label gets the nearest position that overlaps no point, earlier label or one of `obstacles`.
    """
    directions = np.tile(_DIRECTIONS, (len(_DISTANCES), 1))
    distances = np.repeat(_DISTANCES, len(_DIRECTIONS))
    # A box is a centre and a half size.
    boxes = np.hstack([pixel_points, np.full(pixel_points.shape, font_size + 2)])
    boxes = np.vstack([np.hstack([obstacles, np.ones(obstacles.shape)]), boxes])
    ends = []
    for index, (point, width) in enumerate(zip(pixel_points, widths, strict=True), len(obstacles)):
        other_boxes = np.delete(boxes, index, axis=0)  # a label may be close to its own point
        half_size = np.array([width, _LINE_HEIGHT * font_size]) / 2
        nearest = point + directions * distances[:, None]
        centres = nearest + directions * half_size
        overlap_counts = (
            (np.abs(centres[:, None] - other_boxes[:, :2]) < half_size + other_boxes[:, 2:])
            .all(axis=2)
            .sum(axis=1)
        )
        is_outside = ((centres < half_size) | (centres > np.array(size) - half_size)).any(axis=1)
        best_index = (overlap_counts + 10 * is_outside).argmin()
        boxes = np.vstack([boxes, [*centres[best_index], *half_size]])
        ends.append(nearest[best_index])
    return boxes[-len(pixel_points) :, :2], np.array(ends)


def _sample_step_line(pixel_points: Floats) -> Floats:
    """Return points on the step line through `pixel_points`, which runs horizontally, then vertically."""
    corners = np.column_stack([np.repeat(pixel_points[:, 0], 2)[1:], np.repeat(pixel_points[:, 1], 2)[:-1]])
    return np.linspace(corners[:-1], corners[1:], 20).reshape(-1, 2)


def _compute_padded_domain(values: Any) -> tuple[Sequence[float], Floats]:
    """Return a domain with a margin around `values`, and each value's position in it from 0 to 1."""
    low = float(values.min())
    high = float(values.max())
    margin = 0.1 * (high - low) or 0.05
    return [low - margin, high + margin], ((values - low + margin) / (high - low + 2 * margin)).to_numpy()
