"""Scores of a member's predictions on a chunk. Classes that are absent from the chunk are ignored."""

import numpy as np

from platform_core import Floats, Ints
from skewstream.tables import Table
from skewstream.tables.learner import compute_recalls

__all__ = ["accuracy", "balanced_accuracy", "compute_squared_error", "f1", "g_mean"]


def accuracy(chunk: Table, predicted: Ints) -> float:
    """Return the fraction of the `predicted` labels that equal those of `chunk`."""
    return np.count_nonzero(predicted == chunk.y) / len(chunk)


def balanced_accuracy(chunk: Table, predicted: Ints) -> float:
    """Return the mean per-class recall of the `predicted` labels on `chunk`."""
    return float(compute_recalls(chunk.y, predicted).mean())


def g_mean(chunk: Table, predicted: Ints) -> float:
    """Return the geometric mean of the per-class recalls.

    Args:
        chunk: The rows, with their true labels.
        predicted: The predicted class index of each row.
    """
    class_recalls = compute_recalls(chunk.y, predicted)
    return float(class_recalls.prod() ** (1 / len(class_recalls)))


def f1(chunk: Table, predicted: Ints) -> float:
    """Return the mean F1 of the `predicted` labels over the minority classes. `chunk` must have one."""
    scores = []
    for label in chunk.classes[:-1]:
        is_predicted = predicted == label
        rows = chunk.rows[label]
        scores.append(2 * np.count_nonzero(is_predicted[rows]) / (np.count_nonzero(is_predicted) + len(rows)))
    return float(sum(scores) / len(scores))


def compute_squared_error(chunk: Table, proba: Floats) -> float:
    """Return the mean over `chunk` of (1 − the true class's probability in `proba`)²."""
    errors = 1 - proba[np.arange(len(chunk)), chunk.y]
    return float(errors @ errors) / len(chunk)
