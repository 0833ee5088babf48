"""Metrics of a binary classifier at one operating point: an alert budget, a false positive rate or costs."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Metric, Schema, Windows
from skewstream.metrics.base import ArrayMetric, average_over_records


class PrecisionAtK(Metric):
    """The fraction of positives among the `k` highest-scored instances of each window. Binary only.

    Instances that tie at rank `k` share the remaining ranks equally, which gives the expected precision under
    random tie-breaking. In a window of fewer than `k` instances, all of them count.

    Example:
        >>> proba = np.array([[0.1, 0.9], [0.4, 0.6], [0.4, 0.6], [0.8, 0.2]])
        >>> PrecisionAtK(k=2).score(np.array([1, 0, 1, 0]), proba)
        0.75
    """

    family = "evaluation: operating points"
    is_pooled = False

    k: Annotated[int, Field(ge=1, description="The number of alerts per window.")] = 50

    def applies(self, schema: Schema) -> bool:
        return schema.n_classes == 2

    def score(self, y: Ints, proba: Floats) -> float:
        scores = proba[:, 1]
        alert_count = min(self.k, len(y))
        threshold = _select_by_rank(scores, alert_count - 1)
        labels_above = y[scores > threshold]
        tied_hits = (alert_count - len(labels_above)) * y[scores == threshold].mean()
        return float((labels_above.sum() + tied_hits) / alert_count)


class RecallAtFpr(Metric):
    """The highest recall of any threshold whose false positive rate is at most `fpr`. Binary only.

    Example:
        >>> proba = np.array([[0.1, 0.9], [0.3, 0.7], [0.4, 0.6], [0.8, 0.2]])
        >>> RecallAtFpr(fpr=0.1).score(np.array([1, 0, 1, 0]), proba)
        0.5
    """

    family = "evaluation: operating points"

    fpr: Annotated[float, Field(ge=0, lt=1, description="The maximum false positive rate.")] = 0.01

    def applies(self, schema: Schema) -> bool:
        return schema.n_classes == 2

    def score(self, y: Ints, proba: Floats) -> float:
        positive_scores = proba[y == 1, 1]
        negative_scores = proba[y == 0, 1]
        if not (len(positive_scores) and len(negative_scores)):
            return math.nan
        # The tolerance keeps a product such as 0.29 × 100 from being rounded down to 28.
        max_false_positives = min(int(self.fpr * len(negative_scores) + 1e-9), len(negative_scores) - 1)
        return float((positive_scores > _select_by_rank(negative_scores, max_false_positives)).mean())


class ExpectedCost(ArrayMetric):
    """The mean misclassification cost per instance. Binary only.

    Example:
        >>> proba = np.eye(2)[[0, 1, 0, 1]]
        >>> ExpectedCost(false_positive_cost=2, false_negative_cost=10).score(np.array([0, 0, 1, 1]), proba)
        3.0
    """

    family = "evaluation: operating points"
    paper = "Elkan (2001)"
    higher_is_better = False

    false_positive_cost: Annotated[
        float, Field(ge=0, le=1e15, description="The cost of predicting a negative instance as positive.")
    ] = 1.0
    false_negative_cost: Annotated[
        float | None,
        Field(ge=0, le=1e15, description="The cost of a missed positive; by default the cost column, or 1."),
    ] = None

    def applies(self, schema: Schema) -> bool:
        return schema.n_classes == 2

    def compute_scores(self, windows: Windows) -> Floats:
        miss_cost = windows.metadata.cost if self.false_negative_cost is None else self.false_negative_cost
        error_costs = np.where(
            windows.y == 1, 1.0 if miss_cost is None else miss_cost, self.false_positive_cost
        )
        return average_over_records(windows, np.where(windows.predicted == windows.y, 0.0, error_costs))


def _select_by_rank(scores: Floats, rank: int) -> float:
    """Return the item of `scores` at index `rank` in descending order."""
    return float(np.partition(scores, -rank - 1)[-rank - 1])
