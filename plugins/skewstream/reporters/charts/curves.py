"""ROC, precision-recall and cost curves. They require every prediction of a run."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import numpy as np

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

GRID_RESOLUTION = 300


class Curve(NamedTuple):
    x: Floats
    y: Floats
    area: float
    legend_suffix: str = ""


class CurveReporter(OneVsRestReporter):
    """A one-vs-rest curve over all predictions of each learner's first finished seed."""

    family = "evaluation: curves"
    axis_titles: ClassVar[tuple[str, str]]
    area_name: ClassVar[str]
    higher_is_better: ClassVar[bool] = True
    y_max: ClassVar[float] = 1.0

    max_streams: MaxStreams = 4

    def compute_curve(self, is_positive: Any, scores: Floats) -> Curve:
        """Return the curve for the boolean labels `is_positive` and the positive-class `scores`."""
        raise NotImplementedError

    def compute_baseline(self, positive_share: float) -> list[tuple[float, float]]:
        """Return the points of a no-skill classifier's curve, for the class proportion `positive_share`."""
        raise NotImplementedError

    def build(self, selection: Selection) -> Any:
        panels = []
        for stream in selection.limit_streams(self.max_streams):
            example = selection.get_first_run(stream)
            target = self.find_target_class(example)
            sizes = count_class_sizes(example)
            curves = {
                learner: self.compute_curve(is_positive, scores)
                for learner, is_positive, scores in self.iter_scores(selection, stream, target)
            }
            if curves:
                title = f"{stream}, class {example.classes[target]}"
                panels.append(self._build_panel(selection, title, curves, sizes[target] / sum(sizes)))
        if not panels:
            raise Unsupported(selection.describe_omissions())
        chart = alt.vconcat(*panels, spacing=28).resolve_scale(color="independent")
        caption = "All predictions of the first finished seed, taken together. Dashed: no skill."
        return finalize_chart(chart, self.display_name, [caption, *selection.notes], line_length=100)

    def _build_panel(
        self, selection: Selection, title: str, curves: dict[str, Curve], positive_share: float
    ) -> Any:
        tables = [
            pd.DataFrame(self.compute_baseline(positive_share), columns=["x", "y"]).assign(layer="no skill")
        ]
        colours = assign_learner_colours(selection.results.all_learners)
        legend = {}
        for learner, (x, y, area, legend_suffix) in curves.items():
            label = f"{self.area_name} {area:.3f}{legend_suffix}: {learner}"
            legend[label] = colours[learner]
            visible = _find_visible_points(x, y)
            points = pd.DataFrame({"x": x[visible].round(4), "y": y[visible].round(4), "step": visible})
            tables.append(points.assign(layer="curve", learner=label, area=area))
        order = sorted(legend, reverse=self.higher_is_better)
        position = (
            alt.X("x:Q", title=self.axis_titles[0]).scale(domain=[0, 1]).axis(tickCount=5),
            alt.Y("y:Q", title=self.axis_titles[1]).scale(domain=[0, self.y_max]).axis(tickCount=5),
        )
        colour = encode_colour({label: legend[label] for label in order})
        layers = [
            build_layer("no skill").mark_line(color=GREY, strokeDash=[4, 3], strokeWidth=1).encode(*position),
            build_layer("curve")
            .mark_line(strokeWidth=1.6)
            .encode(*position, colour, order="step:Q", tooltip="learner:N"),
        ]
        return build_layer_chart(layers, tables, 380, 380).properties(title=build_panel_title(title))


class RocCurve(CurveReporter):
    """The true positive rate against the false positive rate, over all thresholds."""

    display_name = "ROC curves"
    paper = "He & Garcia (2009)"
    axis_titles = ("False-positive rate", "True-positive rate")
    area_name = "AUC"

    def compute_curve(self, is_positive: Any, scores: Floats) -> Curve:
        from sklearn.metrics import roc_curve

        false_positive_rate, true_positive_rate, _ = roc_curve(is_positive, scores)
        return Curve(
            false_positive_rate,
            true_positive_rate,
            float(np.trapezoid(true_positive_rate, false_positive_rate)),
        )

    def compute_baseline(self, positive_share: float) -> list[tuple[float, float]]:
        return [(0, 0), (1, 1)]


class PrCurve(CurveReporter):
    """Precision against recall, over all thresholds."""

    display_name = "Precision-recall curves"
    paper = "He & Garcia (2009)"
    axis_titles = ("Recall", "Precision")
    area_name = "AUCPRC"

    def compute_curve(self, is_positive: Any, scores: Floats) -> Curve:
        from sklearn.metrics import precision_recall_curve

        precision, recall, _ = precision_recall_curve(is_positive, scores, drop_intermediate=True)
        # The area under the step curve is the average precision. Linear interpolation overestimates it.
        x = np.repeat(recall, 2)[1:-1]
        y = np.repeat(precision[:-1], 2)
        return Curve(x, y, float(-np.trapezoid(y, x)))

    def compute_baseline(self, positive_share: float) -> list[tuple[float, float]]:
        return [(0, positive_share), (1, positive_share)]


class CostCurve(CurveReporter):
    """The minimum expected cost for each combination of class proportions and misclassification costs."""

    display_name = "Cost curves"
    paper = "Drummond & Holte (2006)"
    higher_is_better = False
    y_max = 0.5
    axis_titles = ("Probability cost of the class", "Normalised expected cost")
    area_name = "Area"

    def compute_curve(self, is_positive: Any, scores: Floats) -> Curve:
        from sklearn.metrics import roc_curve

        false_positive_rate, true_positive_rate = _compute_upper_hull(*roc_curve(is_positive, scores)[:2])
        # Each ROC point is a cost line. Adjacent hull points' lines cross on the lower envelope.
        corners = np.diff(false_positive_rate) / (np.diff(false_positive_rate) + np.diff(true_positive_rate))
        costs = (1 - true_positive_rate[1:]) * corners + false_positive_rate[1:] * (1 - corners)
        x = np.array([0, *corners, 1])
        y = np.array([0, *costs, 0])
        legend_suffix = (
            f", useful from {corners[0]:.2f} to {corners[-1]:.2f}" if len(corners) > 1 else ", never useful"
        )
        return Curve(x, y, float(np.trapezoid(y, x)), legend_suffix)

    def compute_baseline(self, positive_share: float) -> list[tuple[float, float]]:
        return [(0, 0), (0.5, 0.5), (1, 0)]


def _compute_upper_hull(false_positive_rate: Floats, true_positive_rate: Floats) -> tuple[Floats, Floats]:
    """Return the vertices of the ROC convex hull, by isotonic regression on the curve's slopes."""
    from scipy.optimize import isotonic_regression

    steps = np.diff(false_positive_rate) + np.diff(true_positive_rate)
    corners = isotonic_regression(np.diff(false_positive_rate) / steps, weights=steps).blocks
    return false_positive_rate[corners], true_positive_rate[corners]


def _find_visible_points(x: Floats, y: Floats) -> Any:
    """Return the indices at which the curve enters or leaves a grid cell. Other points are not visible."""
    transitions = np.flatnonzero(
        np.diff((x * GRID_RESOLUTION).round()).astype(bool)
        | np.diff((y * GRID_RESOLUTION).round()).astype(bool)
    )
    return np.unique([0, *transitions, *(transitions + 1), len(x) - 1])
