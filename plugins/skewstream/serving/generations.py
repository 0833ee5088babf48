"""The learners behind a served model.

A learner's schema is fixed when it starts. When a class, feature or category arrives late, a new generation
with a wider schema learns beside the older ones. It supplies the probabilities of the new classes. The older
generations keep deciding among their own classes, until the new one has proved at least as accurate.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from platform_core import Floats, Learner
from skewstream.bridges.river.encoding import RowEncoder
from skewstream.bridges.river.member import normalize_votes

MAX_GENERATIONS = 4
MIN_COMPARISON_ROWS = 1000
MIN_COMPARISON_ROWS_PER_CLASS = 30
MIN_EARLY_ROWS_PER_CLASS = 10
SIGNIFICANT_Z_SCORE = 3.0

Probabilities = list[float]
"""By class id. A generation knows the ids from 0 up to its number of classes."""


class PairedComparison:
    """Compares the balanced accuracy of a challenger and an incumbent on the same rows."""

    def __init__(self) -> None:
        self._row_counts: Counter[int] = Counter()
        self._win_counts: Counter[int] = Counter()
        self._loss_counts: Counter[int] = Counter()

    def add_result(self, class_id: int, is_challenger_correct: bool, is_incumbent_correct: bool) -> None:
        self._row_counts[class_id] += 1
        self._win_counts[class_id] += is_challenger_correct and not is_incumbent_correct
        self._loss_counts[class_id] += is_incumbent_correct and not is_challenger_correct

    def compute_z_score(self) -> float:
        """Return the challenger's lead in standard errors: a class-balanced McNemar statistic."""
        lead = 0.0
        variance = 0.0
        for class_id, row_count in self._row_counts.items():
            lead += (self._win_counts[class_id] - self._loss_counts[class_id]) / row_count
            variance += (self._win_counts[class_id] + self._loss_counts[class_id]) / row_count**2
        return lead / math.sqrt(variance) if variance else 0.0

    def is_complete(self, class_ids: Iterable[int]) -> bool:
        return self._row_counts.total() >= MIN_COMPARISON_ROWS and all(
            self._row_counts[class_id] >= MIN_COMPARISON_ROWS_PER_CLASS for class_id in class_ids
        )

    def is_won(self, class_ids: Iterable[int]) -> bool:
        """Whether the challenger is no worse in a complete comparison, or already significantly better."""
        if self.is_complete(class_ids):
            return self.compute_z_score() >= 0
        # On the rows of one class, a mere bias towards that class would win.
        tested_class_count = sum(count >= MIN_EARLY_ROWS_PER_CLASS for count in self._row_counts.values())
        return tested_class_count >= 2 and self.compute_z_score() >= SIGNIFICANT_Z_SCORE


class Generation:
    """A started `learner`, the `encoder` of its rows, and the class id of each of its class indices."""

    def __init__(self, learner: Learner, encoder: RowEncoder, class_ids: Sequence[int]) -> None:
        self.learner = learner
        self.encoder = encoder
        self.class_ids = tuple(class_ids)
        self.class_indices = np.argsort(self.class_ids).tolist()
        """The inverse of `class_ids`."""
        self.comparison = PairedComparison()

    def predict_proba(self, encoded_row: Floats) -> Probabilities:
        votes = np.asarray(self.learner.predict_proba_one(encoded_row)).tolist()
        return normalize_votes(votes, self.class_indices)

    def learn_row(self, encoded_row: Floats, class_id: int, weight: float) -> None:
        if class_id < len(self.class_indices):
            self.learner.learn_one(encoded_row, self.class_indices[class_id], weight)


def predict_jointly(generations: Sequence[Generation], encoded_rows: Sequence[Floats]) -> Probabilities:
    """Combine the predictions of `generations`, oldest first, each for its own item of `encoded_rows`."""
    proba = generations[0].predict_proba(encoded_rows[0])
    for index in range(1, len(generations)):
        proba = _combine_predictions(proba, generations[index].predict_proba(encoded_rows[index]))
    return proba


def count_superseded(generations: Sequence[Generation], encoded_rows: Sequence[Floats], class_id: int) -> int:
    """Test `generations` on a row before they learn it. Return how many of the oldest can be dropped."""
    superseded_count = 0
    joint = generations[0].predict_proba(encoded_rows[0])
    for index, challenger in enumerate(generations[1:], start=1):
        own = challenger.predict_proba(encoded_rows[index])
        shared_ids = range(len(joint))  # they compete only on the classes that both know
        if class_id in shared_ids:
            own_choice = max(shared_ids, key=own.__getitem__)
            joint_choice = max(shared_ids, key=joint.__getitem__)
            challenger.comparison.add_result(class_id, own_choice == class_id, joint_choice == class_id)
            if challenger.comparison.is_won(shared_ids):
                superseded_count = index
            elif challenger.comparison.is_complete(shared_ids):
                challenger.comparison = PairedComparison()
        joint = _combine_predictions(joint, own)
    return superseded_count


def _combine_predictions(older: Probabilities, newer: Probabilities) -> Probabilities:
    older_share = sum(newer[: len(older)])
    return [probability * older_share for probability in older] + newer[len(older) :]
