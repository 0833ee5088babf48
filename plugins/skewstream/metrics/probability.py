"""Proper scoring rules, which measure calibration as well as discrimination."""

import numpy as np

from platform_core import Floats, Windows
from skewstream.metrics.base import ArrayMetric, average_over_records


class Brier(ArrayMetric):
    """The squared error of the positive class's probability; if multi-class, its sum over the classes.

    Example:
        >>> Brier().score(np.array([0, 1]), np.array([[1.0, 0.0], [0.5, 0.5]]))
        0.125
    """

    family = "evaluation: probability metrics"
    paper = "Brier (1950)"
    higher_is_better = False

    def compute_scores(self, windows: Windows) -> Floats:
        if windows.n_classes == 2:
            return average_over_records(windows, (windows.proba[:, 1] - windows.y) ** 2)
        errors = windows.proba - (windows.y[:, None] == np.arange(windows.n_classes))
        return average_over_records(windows, np.einsum("ij,ij->i", errors, errors))


class LogLoss(ArrayMetric):
    """The negative natural logarithm of the true class's probability, which is clipped at 2⁻⁵².

    Example:
        >>> round(LogLoss().score(np.array([0, 1]), np.full((2, 2), 0.5)), 3)
        0.693
    """

    family = "evaluation: probability metrics"
    higher_is_better = False

    def compute_scores(self, windows: Windows) -> Floats:
        true_class_proba = windows.proba[np.arange(len(windows.y)), windows.y]
        return average_over_records(windows, -np.log(np.maximum(true_class_proba, np.finfo(float).eps)))
