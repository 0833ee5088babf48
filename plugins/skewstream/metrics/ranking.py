"""Threshold-free metrics of how well the probabilities rank each class above the others."""

import numpy as np
from numpy.typing import NDArray

from platform_core import Floats, Ints, Schema, Windows
from skewstream.metrics.base import ArrayMetric, average_over_classes, mask_single_class_windows
from skewstream.metrics.pairs import compare_pairs, compute_levels, group_windows_by_start

_TREE_STEPS_PER_RECORD = 200
"""A record costs `precision_tree` about as much as scanning this many thresholds costs."""


class Auc(ArrayMetric):
    """The area under the ROC curve, with ties counting 0.5; PMAUC for more than two classes."""

    family = "evaluation: ranking metrics"
    paper = "Brzeziński & Stefanowski (2017)"
    by_default = True
    survey_fallback = 1.0

    def compute_scores(self, windows: Windows) -> Floats:
        return (
            _compute_one_vs_rest_auc(windows)[:, 1]
            if windows.n_classes == 2
            else _compute_pairwise_auc(windows)
        )


class Sauc(ArrayMetric):
    """Scored AUC: the mean margin by which a positive instance outscores a negative one. Binary only."""

    family = "evaluation: ranking metrics"
    paper = "Wu, Flach & Ferri (2007)"
    by_default = True
    survey_fallback = 1.0

    def applies(self, schema: Schema) -> bool:
        return schema.n_classes == 2

    def compute_scores(self, windows: Windows) -> Floats:
        margins: Floats = windows.compute_once(compare_pairs).margins[:, 1] / windows.true_counts.prod(axis=1)
        return mask_single_class_windows(windows, margins)


class MulticlassAuc(ArrayMetric):
    """A multi-class extension of the AUC. In binary classification it equals `auc`."""

    family = "evaluation: ranking metrics"
    paper = "Wang & Minku (2020)"
    by_default = True

    def applies(self, schema: Schema) -> bool:
        return schema.n_classes > 2

    def compute_multiclass_scores(self, windows: Windows) -> Floats:
        """Return one score for each of `windows`, which have more than two classes."""
        raise NotImplementedError

    def compute_scores(self, windows: Windows) -> Floats:
        return (
            Auc().compute_scores(windows)
            if windows.n_classes == 2
            else self.compute_multiclass_scores(windows)
        )


class Pmauc(MulticlassAuc):
    """The mean AUC over all ordered pairs of classes in the window. Multi-class only."""

    def compute_multiclass_scores(self, windows: Windows) -> Floats:
        return _compute_pairwise_auc(windows)


class Wmauc(MulticlassAuc):
    """The mean one-vs-rest AUC, weighted by the class proportions in the window. Multi-class only."""

    def compute_multiclass_scores(self, windows: Windows) -> Floats:
        weighted = (
            np.nansum(_compute_one_vs_rest_auc(windows) * windows.true_counts, axis=1) / windows.lengths
        )
        return weighted if windows.scoring == "survey" else mask_single_class_windows(windows, weighted)


class Ewmauc(MulticlassAuc):
    """The unweighted mean of the one-vs-rest AUCs. Multi-class only."""

    def compute_multiclass_scores(self, windows: Windows) -> Floats:
        return average_over_classes(_compute_one_vs_rest_auc(windows))


class Aucprc(ArrayMetric):
    """Average precision, the area under the precision-recall curve; macro-averaged if multi-class."""

    family = "evaluation: ranking metrics"
    synonyms = ("ap", "average_precision", "pr_auc")

    def compute_scores(self, windows: Windows) -> Floats:
        scored_classes = [1] if windows.n_classes == 2 else range(windows.n_classes)
        class_scores = [
            [
                precision
                for span, stops in group_windows_by_start(windows)
                for precision in _compute_average_precisions(
                    windows.proba[span, label], windows.y[span] == label, stops
                )
            ]
            for label in scored_classes
        ]
        return mask_single_class_windows(windows, average_over_classes(np.array(class_scores).T))


def _compute_one_vs_rest_auc(windows: Windows) -> Floats:
    counts = windows.true_counts
    areas: Floats = windows.compute_once(compare_pairs).wins / (counts * (windows.lengths[:, None] - counts))
    return np.nan_to_num(areas, nan=1.0) if windows.scoring == "survey" else areas


def _compute_pairwise_auc(windows: Windows) -> Floats:
    total = np.nansum(windows.compute_once(compare_pairs).balanced_wins / windows.true_counts, axis=1)
    n_classes = windows.n_classes if windows.scoring == "survey" else windows.classes_present
    mean: Floats = total / (n_classes * (n_classes - 1))
    return mean


def _compute_average_precisions(scores: Floats, is_positive: NDArray[np.bool_], stops: Ints) -> Floats:
    """Return the average precision of the records before each of `stops`.

    Only the scores of positive records are used as thresholds.
    """
    from skewstream.metrics.kernels import fill_average_precisions

    levels, n_levels = compute_levels(scores, scores[is_positive])
    n_thresholds = n_levels // 2
    threshold_indices = n_thresholds - (levels + 1) // 2
    if n_thresholds * len(stops) > _TREE_STEPS_PER_RECORD * len(scores):
        from skewstream.metrics.precision_tree import compute_cumulative_precisions

        return compute_cumulative_precisions(threshold_indices, is_positive, stops, n_thresholds)
    averages = np.empty(len(stops))
    fill_average_precisions(
        threshold_indices, is_positive, stops, np.zeros((2, n_thresholds + 1), np.int32), averages
    )
    return averages
