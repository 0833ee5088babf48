"""Confusion matrices and per-class recall."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats
from skewstream.reporters.base import MaxStreams, SelectingReporter
from skewstream.reporters.charts.style import (
    PanelGrid,
    build_facet_chart,
    build_font_weight,
    build_heatmap_layers,
    finalize_chart,
)
from skewstream.reporters.lazy_imports import alt, pd
from skewstream.reporters.selection import Selection

MAX_LABELLED_CLASSES = 10
"""With more classes than this, the cells are too small for text labels."""


class ConfusionMatrix(SelectingReporter):
    """The counts of each true class (rows) by predicted class (columns), over whole runs."""

    display_name = "Confusion matrices"
    display_group = "Classes"
    family = "evaluation: charts"
    paper = "He & Garcia (2009)"

    max_panels: Annotated[
        int, Field(ge=1, description="Maximum number of panels; limits the streams shown.")
    ] = 24

    def build(self, selection: Selection) -> Any:
        names: list[str] = []
        tables = []
        streams = selection.limit_streams(max(1, self.max_panels // len(selection.learners)), "max_panels")
        for stream in streams:
            for learner, runs in selection.finished[stream].items():
                counts = np.mean([run.confusion for run in runs], axis=0)
                classes = runs[0].classes
                cells = pd.MultiIndex.from_product([classes, classes], names=["true", "predicted"]).to_frame(
                    index=False
                )
                true, predicted = np.divmod(np.arange(counts.size), len(classes))
                cells = cells.assign(
                    count=counts.ravel(), share=_normalise_rows(counts).ravel(), row=true, column=predicted
                )
                tables.append(cells.assign(panel=len(names)))
                names.append(learner if len(streams) == 1 else f"{learner} on {stream}")
        n_classes = max(len(selection.get_first_run(stream).classes) for stream in streams)
        panel_size = min(max(140, 44 * n_classes), 440)
        grid = alt.Chart().encode(
            _build_class_axis("predicted", "Predicted", selection, streams, panel_size),
            alt.Y("true:N", title="True", sort=alt.EncodingSortField("row", "min")).axis(
                labelLimit=110, labelOverlap=True
            ),
            tooltip=[
                "true:N",
                "predicted:N",
                alt.Tooltip("count:Q", format=",.0f"),
                alt.Tooltip("share:Q", format=".1%"),
            ],
        )
        labels = alt.Text("count:Q", format=",.0f") if n_classes <= MAX_LABELLED_CLASSES else None
        layers = build_heatmap_layers(grid, ["Share of the", "true class"], labels)
        columns = min(
            len(names) if len(selection.learners) == 1 else len(selection.learners), 900 // (panel_size + 40)
        )
        chart = build_facet_chart(layers, tables, names, PanelGrid(columns, panel_size, panel_size))
        title = "Confusion matrix" + (f" on {streams[0]}" if len(streams) == 1 else "")
        notes = ["Counts over the whole run, averaged over seeds.", *selection.notes]
        return finalize_chart(
            chart.resolve_scale(x="independent", y="independent"), title, notes, line_length=100
        )


class ClassRecall(SelectingReporter):
    """Each learner's recall of each class, over whole runs."""

    display_name = "Recall by class"
    display_group = "Classes"
    family = "evaluation: charts"

    max_streams: MaxStreams = 12

    def build(self, selection: Selection) -> Any:
        streams = selection.limit_streams(self.max_streams)
        tables = []
        for panel, stream in enumerate(streams):
            for learner, runs in selection.finished[stream].items():
                recalls = pd.DataFrame(
                    [_normalise_rows(np.array(run.confusion)).diagonal() for run in runs]
                ).median()
                cells = pd.DataFrame({"label": runs[0].classes, "share": recalls, "column": recalls.index})
                tables.append(cells.assign(learner=learner, panel=panel))
        n_classes = max(map(len, tables))
        width = min(max(150, 44 * n_classes), 660)
        grid = alt.Chart().encode(
            _build_class_axis("label", "Class", selection, streams, width),
            alt.Y("learner:N", title=None)
            .scale(domain=selection.learners)
            .axis(labelFontWeight=build_font_weight(selection)),
            tooltip=["learner:N", "label:N", alt.Tooltip("share:Q", title="recall", format=".3f")],
        )
        labels = alt.Text("share:Q", format=".2f") if n_classes <= 2 * MAX_LABELLED_CLASSES else None
        layout = PanelGrid(min(len(streams), 1020 // (width + 20)), width, 19 * len(selection.learners))
        chart = build_facet_chart(build_heatmap_layers(grid, ["Recall"], labels), tables, streams, layout)
        notes = [
            "Over the whole run; median over seeds. A class that never occurs is blank.",
            *selection.notes,
        ]
        return finalize_chart(chart.resolve_scale(x="independent"), "Recall by class", notes, line_length=100)


def _build_class_axis(field: str, title: str, selection: Selection, streams: list[str], width: int) -> alt.X:
    class_lists = [selection.get_first_run(stream).classes for stream in streams]
    labels_fit = all(7 * len(name) * len(classes) < width for classes in class_lists for name in classes)
    axis = alt.Axis(labelAngle=0 if labels_fit else -45, labelLimit=110, labelOverlap=True)
    return alt.X(f"{field}:N", title=title, sort=alt.EncodingSortField("column", "min"), axis=axis)


def _normalise_rows(counts: Any) -> Floats:
    with np.errstate(invalid="ignore"):
        shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares
