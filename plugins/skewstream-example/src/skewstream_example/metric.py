"""An example metric."""

import math

import numpy as np

from platform_core import Floats, Ints, Metric


class WorstRecall(Metric):
    """The lowest recall of the classes in the window; undefined with fewer than two."""

    def score(self, y: Ints, proba: Floats) -> float:
        is_correct = proba.argmax(axis=1) == y
        recalls = [float(is_correct[y == label].mean()) for label in np.unique(y)]
        return min(recalls) if len(recalls) > 1 else math.nan
