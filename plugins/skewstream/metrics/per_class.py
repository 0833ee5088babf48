"""One-vs-rest metrics: of the positive class in binary classification, otherwise the macro average."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema, Windows
from skewstream.metrics.base import ArrayMetric, average_over_classes


class ClassMetric(ArrayMetric):
    """A metric with one score per class. Subclasses implement `compute_class_scores`."""

    family = "evaluation: label metrics"

    class_index: Annotated[
        int | None,
        Field(
            ge=0,
            description="Class to score; by default the positive class if binary, else the macro average.",
        ),
    ] = None

    def compute_class_scores(self, windows: Windows) -> Floats:
        """Return the scores with one row per window and one column per class."""
        raise NotImplementedError

    def applies(self, schema: Schema) -> bool:
        return (self.class_index or 0) < schema.n_classes

    def compute_scores(self, windows: Windows) -> Floats:
        scores = self.compute_class_scores(windows)
        if self.class_index is not None:
            return scores[:, self.class_index]
        return scores[:, 1] if windows.n_classes == 2 else average_over_classes(scores)


class Recall(ClassMetric):
    """The true positive rate of a class; also called sensitivity."""

    synonyms = ("sensitivity", "tpr")
    by_default = True
    survey_fallback = 0.0

    def compute_class_scores(self, windows: Windows) -> Floats:
        return windows.hit_counts / windows.true_counts


class Specificity(ClassMetric):
    """The true negative rate: the fraction of other classes' instances not predicted as this class."""

    def compute_class_scores(self, windows: Windows) -> Floats:
        negative_counts = windows.lengths[:, None] - windows.true_counts
        return 1 - (windows.predicted_counts - windows.hit_counts) / negative_counts


class Precision(ClassMetric):
    """The fraction of the predictions of a class that are correct."""

    def compute_class_scores(self, windows: Windows) -> Floats:
        return windows.hit_counts / windows.predicted_counts


class FMeasure(ClassMetric):
    """The weighted harmonic mean of precision and recall; F1 by default."""

    paper = "van Rijsbergen (1979)"
    synonyms = ("f1", "f1_score", "f_score", "fbeta")

    beta: Annotated[float, Field(gt=0, le=1e6, description="Weight of recall relative to precision.")] = 1.0

    def compute_class_scores(self, windows: Windows) -> Floats:
        weight = self.beta**2
        true_counts = windows.true_counts
        scores = (1 + weight) * windows.hit_counts / (weight * true_counts + windows.predicted_counts)
        return np.where(true_counts > 0, scores, np.nan)


class GmPr(ClassMetric):
    """The geometric mean of precision and recall, which the Self-paced Ensemble paper calls GM."""

    paper = "Liu et al. (2020)"

    def compute_class_scores(self, windows: Windows) -> Floats:
        predicted_counts = np.maximum(windows.predicted_counts, 1)  # with no predictions, the score is 0
        scores: Floats = windows.hit_counts / np.sqrt(windows.true_counts * predicted_counts)
        return scores
