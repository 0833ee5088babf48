"""Local neighbourhood types of minority class instances: safe, borderline, rare and outlier."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats, Stream, Unsupported
from skewstream.reporters.base import MaxStreams, SelectingReporter
from skewstream.reporters.charts.style import TEXT_COLOUR, build_layer_chart, finalize_chart
from skewstream.reporters.classes.shares import DRIFT_CAPTION, ClassShares
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.rerun import rebuild_stream
from skewstream.reporters.selection import Selection

TYPE_COLOURS = {"safe": "#2c7bb6", "borderline": "#abd9e9", "rare": "#fdae61", "outlier": "#d7191c"}
TYPES_CAPTION = (
    "Of an instance's 5 nearest, 4 or 5 of its own class make it safe, 2 or 3 borderline and 1 rare."
)
N_NEIGHBOURS = 5
_TYPE_BY_SAME_CLASS_COUNT = np.array([3, 2, 1, 1, 0, 0])
MAX_SEGMENT_ROWS = 50_000
"""Neighbours are searched within segments of at most this size, which never span a drift point."""


class InstanceTypes(SelectingReporter):
    """The proportions of safe, borderline, rare and outlier instances in each stream's minority classes."""

    display_name = "Minority instance types"
    display_group = "Classes"
    family = "evaluation: data difficulty"
    paper = "Napierała & Stefanowski (2016)"

    sample: Annotated[int, Field(ge=1, description="Approximate number of minority instances to sample.")] = (
        1000
    )
    max_streams: MaxStreams = 12

    def build(self, selection: Selection) -> Any:
        shares = {}
        for stream in selection.limit_streams(self.max_streams):
            try:
                shares[stream] = compute_type_shares(
                    rebuild_stream(selection.results, selection.get_first_run(stream)), self.sample
                )
            except Unsupported as error:
                selection.add_note(f"{stream} is left out. {error}")
        if not shares:
            raise Unsupported(selection.describe_omissions())
        bars = pd.DataFrame(shares, index=list(TYPE_COLOURS)).rename_axis(index="type", columns="stream")
        rows = pd.DataFrame({"share": bars.stack(), "end": bars.cumsum().stack()}).reset_index()
        rows = rows.assign(start=rows["end"] - rows["share"], middle=rows["end"] - rows["share"] / 2)
        y = alt.Y("stream:N", title=None).scale(domain=list(shares))
        x = alt.X("start:Q", title="Share of minority instances").scale(domain=[0, 1]).axis(format="%")
        colour = alt.Color("type:N", title=None).scale(
            domain=list(TYPE_COLOURS), range=list(TYPE_COLOURS.values())
        )
        text_colour = (
            alt.when("datum.type == 'safe' || datum.type == 'outlier'")
            .then(alt.value("white"))
            .otherwise(alt.value(TEXT_COLOUR))
        )
        layers = [
            alt.Chart().mark_bar().encode(x, y, colour, x2="end:Q"),
            alt.Chart()
            .mark_text()
            .transform_filter("datum.share > 0.06")
            .encode(y, alt.Text("share:Q", format=".0%"), x="middle:Q", color=text_colour),
        ]
        return finalize_chart(
            build_layer_chart(layers, [rows], 480, 26 * len(shares)),
            "Types of minority instance",
            [TYPES_CAPTION, *selection.notes],
            110,
        )


class StreamProfile(InstanceTypes):
    """Each stream's class proportions over time, above the types of its minority instances."""

    display_name = "Stream profile"

    def build(self, selection: Selection) -> Any:
        parts = [ClassShares(max_streams=self.max_streams).build(selection), super().build(selection)]
        for part, caption in zip(parts, (DRIFT_CAPTION, TYPES_CAPTION), strict=True):
            part.config = alt.Undefined
            part.title = alt.Title(part.title.text, subtitle=caption, fontSize=13)
        chart = alt.vconcat(*parts, spacing=30).resolve_scale(color="independent")
        return finalize_chart(chart, "Stream profile", selection.notes)


def compute_type_shares(stream: Stream, sample: int) -> Floats:
    """Return the proportion of each type among about `sample` instances outside their segment's majority."""
    from skewstream.tables.encoding import standardise_rows
    from skewstream.tables.neighbours import nearest

    X, y = stream.to_arrays()
    edges = [0, *sorted(point for point in stream.drift_points if 0 < point < len(y)), len(y)]
    counts = np.zeros(len(TYPE_COLOURS))
    for concept in map(np.arange, edges[:-1], edges[1:], strict=True):
        for segment in np.array_split(concept, len(concept) // MAX_SEGMENT_ROWS + 1):
            rows = segment[y[segment] >= 0]
            if len(rows) <= N_NEIGHBOURS or (y[rows] == y[rows[0]]).all():
                continue
            rows = np.random.default_rng(0).permutation(rows)  # break distance ties at random
            labels = y[rows]
            points = standardise_rows(stream.schema, X[rows])
            minority = np.flatnonzero(labels != np.bincount(labels).argmax())
            query_rows = minority[: sample * len(rows) // len(y) + 1]
            nearest_rows = nearest(points, N_NEIGHBOURS + 1, queries=points[query_rows])[1]
            # Drop the query row itself, or the last neighbour if over five duplicates displace it.
            neighbours = np.take_along_axis(
                nearest_rows, (nearest_rows == query_rows[:, None]).argsort(axis=1, kind="stable"), 1
            )[:, :-1]
            types = _TYPE_BY_SAME_CLASS_COUNT[(labels[neighbours] == labels[query_rows, None]).sum(axis=1)]
            counts += np.bincount(types, minlength=len(TYPE_COLOURS)) * len(minority) / len(query_rows)
    if not counts.any():
        raise Unsupported("It has too few instances of a second class.")
    return counts / float(counts.sum())
