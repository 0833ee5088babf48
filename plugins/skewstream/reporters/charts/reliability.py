"""Reliability diagrams."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats, Unsupported
from skewstream.reporters.base import MaxStreams
from skewstream.reporters.charts.style import (
    GREY,
    assign_learner_colours,
    build_layer,
    build_layer_chart,
    build_panel_title,
    encode_colour,
    finalize_chart,
)
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.one_vs_rest import OneVsRestReporter
from skewstream.reporters.selection import Selection, count_class_sizes

MAX_LOG_SCALE_SHARE = 0.05
"""A class with a lower proportion is drawn on logarithmic axes."""


class Reliability(OneVsRestReporter):
    """A reliability diagram: a class's observed frequency against its predicted probability, in bins."""

    display_name = "Reliability diagram"
    family = "evaluation: curves"
    paper = "Niculescu-Mizil & Caruana (2005)"

    bin_count: Annotated[int, Field(ge=2, le=100, description="Number of bins of equal width.")] = 10
    max_streams: MaxStreams = 4

    def build(self, selection: Selection) -> Any:
        panels = [
            panel
            for stream in selection.limit_streams(self.max_streams)
            if (panel := self._build_panel(selection, stream)) is not None
        ]
        if not panels:
            raise Unsupported(selection.describe_omissions())
        chart = alt.vconcat(*panels, spacing=28).resolve_scale(color="independent")
        caption = (
            "All predictions of the first finished seed. Bars: 95% Wilson intervals. Dashed: perfect "
            "calibration. Values below a logarithmic axis are drawn at its lower end."
        )
        return finalize_chart(chart, "Reliability", [caption, *selection.notes], line_length=100)

    def _build_panel(self, selection: Selection, stream: str) -> Any:
        """Return the diagram of `stream`, or None if it has no usable run."""
        example = selection.get_first_run(stream)
        target = self.find_target_class(example)
        sizes = count_class_sizes(example)
        share = max(sizes[target], 1) / sum(sizes)
        is_log = share < MAX_LOG_SCALE_SHARE
        decade_count = math.ceil(1 - math.log10(share))
        edges = np.linspace(0, 1, self.bin_count + 1)
        if is_log:
            edges = 10 ** (decade_count * (edges - 1))
        limits = edges[[0, -1]].tolist()
        colours = assign_learner_colours(selection.results.all_learners)
        tables = [pd.DataFrame({"x": limits, "y": limits, "layer": "diagonal"})]
        legend = {}
        for learner, is_positive, scores in self.iter_scores(selection, stream, target):
            label = f"Brier {np.mean((scores - is_positive) ** 2):.3g}: {learner}"
            legend[label] = colours[learner]
            bins = tabulate_bins(is_positive, scores, edges)
            positions = bins[["predicted", "observed", "lower", "upper"]].clip(*limits)
            tables.append(
                bins.join(positions.set_axis(["x", "y", "y_lower", "y_upper"], axis=1)).assign(
                    layer="bins", learner=label
                )
            )
        if not legend:
            return None
        scale = alt.Scale(type="log" if is_log else "linear", domain=limits)
        ticks = np.logspace(-decade_count, 0, decade_count + 1) if is_log else np.linspace(0, 1, 6)
        axis = alt.Axis(values=ticks.tolist(), format="~g")
        x = alt.X("x:Q", title="Mean predicted probability", scale=scale, axis=axis)
        y = alt.Y("y:Q", title="Observed frequency", scale=scale, axis=axis)
        colour = encode_colour(legend)
        tooltip = ["learner:N", "rows:Q", "predicted:Q", "observed:Q"]
        layers = [
            build_layer("diagonal").mark_line(color=GREY, strokeDash=[4, 3], strokeWidth=1).encode(x, y),
            build_layer("bins").mark_rule(opacity=0.5).encode(x, colour, y="y_lower:Q", y2="y_upper:Q"),
            build_layer("bins").mark_line(strokeWidth=1.6, point=True).encode(x, y, colour, tooltip=tooltip),
        ]
        title = build_panel_title(f"{stream}, class {example.classes[target]}")
        return build_layer_chart(layers, tables, 380, 380).properties(title=title)


def tabulate_bins(is_positive: Any, scores: Floats, edges: Floats) -> pd.DataFrame:
    """Return each non-empty bin's row count, mean score, and observed frequency with its 95% interval.

    The first and last of `edges` are ignored, so every one of `scores` falls in a bin.
    """
    from scipy.stats import binomtest

    bin_indices = np.searchsorted(edges[1:-1], scores)
    records = []
    for bin_index in np.unique(bin_indices):
        is_in_bin = bin_indices == bin_index
        test = binomtest(int(is_positive[is_in_bin].sum()), int(is_in_bin.sum()))
        interval = test.proportion_ci(method="wilson")
        records.append((test.n, scores[is_in_bin].mean(), test.statistic, interval.low, interval.high))
    return pd.DataFrame(records, columns=["rows", "predicted", "observed", "lower", "upper"])
