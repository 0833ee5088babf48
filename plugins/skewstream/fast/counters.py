"""Running counts of labels and of predictions."""

import numpy as np

from platform_core import Floats, Ints
from skewstream.fast.structs import Struct, inlined
from skewstream.fast.votes import fill

EMPTY_SLOT = -1


class ClassSizes(Struct):
    """Time-decayed class proportions (Wang, Minku & Yao 2015).

    Args:
        n_classes: The number of classes.
        decay: The factor by which every proportion decays per row.

    Example:
        >>> sizes = ClassSizes(n_classes=2, decay=0.5)
        >>> sizes.add(1)
        >>> sizes.shares.tolist()
        [0.25, 0.75]
    """

    shares: Floats
    """The proportion of each class. They start equal and sum to 1."""
    decay: float

    def __init__(self, n_classes: int, decay: float) -> None:
        self.shares = np.full(n_classes, 1 / n_classes)
        self.decay = decay

    @inlined
    def add(self, y: int) -> None:
        """Decay the proportions and count one row of class `y`."""
        for c in range(len(self.shares)):
            self.shares[c] *= self.decay
        self.shares[y] += 1 - self.decay


class LabelWindow(Struct):
    """Class counts over a sliding window, each slot of which holds a class index or `EMPTY_SLOT` (-1).

    Args:
        n_classes: The number of classes.
        length: The number of slots.
    """

    slots: Ints
    oldest_index: int
    counts: Floats
    """The number of slots that hold each class."""
    total: float
    """The number of slots that are not empty."""

    def __init__(self, n_classes: int, length: int) -> None:
        self.slots = np.full(length, EMPTY_SLOT)
        self.counts = np.zeros(n_classes)

    def clear_window(self) -> None:
        """Empty all slots."""
        self.oldest_index = 0
        self.total = 0.0
        fill(self.slots, EMPTY_SLOT)
        fill(self.counts, 0.0)

    @inlined
    def push_label(self, y: int) -> int:
        """Append `y`, a class index or `EMPTY_SLOT`, and return the evicted value."""
        evicted = self.slots[self.oldest_index]
        self.slots[self.oldest_index] = y
        self.oldest_index = self.oldest_index + 1 if self.oldest_index + 1 < len(self.slots) else 0
        if evicted != EMPTY_SLOT:
            self.counts[evicted] -= 1
        if y != EMPTY_SLOT:
            self.counts[y] += 1
        self.total += int(y != EMPTY_SLOT) - int(evicted != EMPTY_SLOT)
        return int(evicted)


class Scorecard(Struct):
    """Running accuracy, Cohen's kappa, recall and precision.

    Args:
        n_classes: The number of classes.
        window: The length of the sliding window, or 0 to count all rows since the last `clear_counts`.

    Example:
        >>> scorecard = Scorecard(n_classes=2)
        >>> scorecard.add(1, 1)
        >>> scorecard.add(0, 1)
        >>> scorecard.recall(1)
        0.5
    """

    row_count: float
    correct_count: float
    chance_agreement: float
    """The sum over classes of `predicted_counts` × `actual_counts`."""
    predicted_counts: Floats
    actual_counts: Floats
    true_positives: Floats
    pairs: Ints
    """A ring buffer with the prediction in the high 32 bits of each item and the label in the low 32."""
    oldest_index: int

    def __init__(self, n_classes: int, window: int = 0) -> None:
        self.predicted_counts = np.zeros(n_classes)
        self.actual_counts = np.zeros(n_classes)
        self.true_positives = np.zeros(n_classes)
        self.pairs = np.zeros(window, np.int64)

    def clear_counts(self) -> None:
        """Reset all counts to 0."""
        self.row_count = 0.0
        self.correct_count = 0.0
        self.chance_agreement = 0.0
        self.oldest_index = 0
        fill(self.predicted_counts, 0.0)
        fill(self.actual_counts, 0.0)
        fill(self.true_positives, 0.0)

    @inlined
    def add(self, prediction: int, y: int) -> None:
        """Count one row with the predicted class `prediction` and the true class `y`."""
        if len(self.pairs):
            evicted = self.pairs[self.oldest_index]
            self.pairs[self.oldest_index] = prediction << 32 | y
            self.oldest_index = self.oldest_index + 1 if self.oldest_index + 1 < len(self.pairs) else 0
            if self.row_count == len(self.pairs):
                self._update_counts(evicted >> 32, evicted & (2**32 - 1), -1.0)
        self._update_counts(prediction, y, 1.0)

    @inlined
    def _update_counts(self, prediction: int, y: int, increment: float) -> None:
        self.chance_agreement += increment * self.actual_counts[prediction]
        self.predicted_counts[prediction] += increment
        self.chance_agreement += increment * self.predicted_counts[y]
        self.actual_counts[y] += increment
        self.true_positives[y] += increment * (prediction == y)
        self.correct_count += increment * (prediction == y)
        self.row_count += increment

    @inlined
    def accuracy(self) -> float:
        """Return the fraction of correct predictions, or 0 if there are none."""
        return self.correct_count / max(1.0, self.row_count)

    @inlined
    def kappa(self) -> float:
        """Return Cohen's kappa, or 1 if it is undefined."""
        denominator = self.row_count * self.row_count - self.chance_agreement
        return (
            (self.row_count * self.correct_count - self.chance_agreement) / denominator
            if denominator
            else 1.0
        )

    @inlined
    def recall(self, c: int) -> float:
        """Return the recall of class `c`, or NaN if it has not occurred."""
        return float(self.true_positives[c] / self.actual_counts[c])

    @inlined
    def precision(self, c: int) -> float:
        """Return the precision of class `c`, or NaN if it has not been predicted."""
        return float(self.true_positives[c] / self.predicted_counts[c])
