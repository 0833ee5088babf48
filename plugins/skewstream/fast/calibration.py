"""Online probability calibration by isotonic regression on a time-decayed histogram of scores."""

import math

import numpy as np

from platform_core import Floats
from skewstream.fast.jit import inline
from skewstream.fast.structs import Matrix, Struct
from skewstream.fast.votes import copy, normalise_votes

BIN_COUNT = 256
_MIN_PROBABILITY = 1e-300
_MAX_SCORE = 7.25
"""The bound on the absolute value of a score that `_MIN_PROBABILITY` implies."""
_MAX_REFIT_INTERVAL = 32
_PSEUDO_COUNT = 0.5
"""Added to the lowest bin's positives and the highest bin's negatives, so that no estimate is 0 or 1."""
_MIN_SLOPE = 0.01
"""The slope of the log-odds where isotonic regression is flat. It keeps distinct scores distinct."""
_DRIFT_ODDS_RATIO = 3.0
_DRIFT_LIKELIHOOD_RATIO = 1e4
_DRIFT_DECAY = 0.1


@inline
def compute_score(proba: Floats, label: int) -> float:
    """Return asinh of the log-odds of class `label`, which resolves probabilities very close to 0 or 1."""
    complement = proba[1 - label] if len(proba) == 2 else 1 - proba[label]
    return math.asinh(math.log(max(proba[label], _MIN_PROBABILITY) / max(complement, _MIN_PROBABILITY)))


class CalibrationCurve(Struct):
    """A strictly increasing map from a score to the probability of one class.

    The log-odds are interpolated between the centroids of the blocks of an isotonic regression. Old rows
    decay at a rate proportional to the rarer outcome's frequency, so the estimate is as precise at any class
    imbalance. Page's CUSUM tests detect miscalibration, which discards most of the histogram.

    Args:
        memory: The effective number of instances of the rarer outcome in the histogram.
    """

    memory: float
    positives: Floats
    """The decayed weight of the positive rows in each bin, as `totals` is of all rows."""
    totals: Floats
    score_sums: Floats
    positive_weight: float
    total_weight: float
    blocks: Matrix
    """Scratch space: the positive weight, total weight and score sum of each block."""
    knot_scores: Floats
    knot_log_odds: Floats
    knot_count: int
    likelihood_ratios: Floats
    """The CUSUM statistics for higher odds, for lower odds, and for less informative scores."""
    row_count: int
    refit_row_count: int
    """The value of `row_count` at the latest refit."""

    def __init__(self, memory: float) -> None:
        self.memory = memory
        self.positives = np.zeros(BIN_COUNT)
        self.totals = np.zeros(BIN_COUNT)
        self.score_sums = np.zeros(BIN_COUNT)
        self.blocks = np.zeros((BIN_COUNT, 3))
        self.knot_scores = np.zeros(BIN_COUNT)
        self.knot_log_odds = np.zeros(BIN_COUNT)
        self.likelihood_ratios = np.ones(3)

    def compute_probability(self, score: float) -> float:
        """Return the calibrated probability of `score`, once the curve has been fitted."""
        upper = 0
        while upper < self.knot_count and self.knot_scores[upper] < score:
            upper += 1
        lower = max(upper - 1, 0)
        slope = _MIN_SLOPE
        if 0 < upper < self.knot_count:
            rise = self.knot_log_odds[upper] - self.knot_log_odds[lower]
            slope = rise / (self.knot_scores[upper] - self.knot_scores[lower])
        return 1 / (1 + math.exp(-self.knot_log_odds[lower] - slope * (score - self.knot_scores[lower])))

    def add_outcome(self, score: float, is_positive: bool, weight: float, detects_drift: bool) -> bool:
        """Count a row with `score`, and test it if `detects_drift`. Return whether the curve was refitted."""
        has_drifted = detects_drift and self.knot_count > 0 and self._detect_drift(score, is_positive)
        if has_drifted:
            self._decay_histogram(_DRIFT_DECAY)
        index = int((score + _MAX_SCORE) * (BIN_COUNT / (2 * _MAX_SCORE))) if abs(score) < _MAX_SCORE else 0
        self.positives[index] += weight * is_positive
        self.totals[index] += weight
        self.score_sums[index] += weight * score
        self.positive_weight += weight * is_positive
        self.total_weight += weight
        self.row_count += 1
        interval = self.row_count - self.refit_row_count
        if not has_drifted and interval < min(_MAX_REFIT_INTERVAL, self.row_count // 8):
            return False
        share = self.positive_weight / self.total_weight
        self._decay_histogram(math.exp(-interval * min(share, 1 - share) / self.memory))
        self._fit_knots()
        self.refit_row_count = self.row_count
        return True

    def _detect_drift(self, score: float, is_positive: bool) -> bool:
        """Update the CUSUM statistics. If one exceeds its threshold, reset it and return True."""
        probability = self.compute_probability(score)
        share = (self.positive_weight + _PSEUDO_COUNT) / (self.total_weight + 2 * _PSEUDO_COUNT)
        alternatives = (
            probability / (probability + (1 - probability) / _DRIFT_ODDS_RATIO),
            probability / (probability + (1 - probability) * _DRIFT_ODDS_RATIO),
            (probability + share) / 2,
        )
        has_drifted = False
        for index in range(len(self.likelihood_ratios)):
            alternative = alternatives[index]
            ratio = alternative / probability if is_positive else (1 - alternative) / (1 - probability)
            statistic = self.likelihood_ratios[index] * ratio
            has_drifted |= statistic > _DRIFT_LIKELIHOOD_RATIO
            self.likelihood_ratios[index] = statistic if 1 < statistic <= _DRIFT_LIKELIHOOD_RATIO else 1.0
        return has_drifted

    def _decay_histogram(self, factor: float) -> None:
        self.positive_weight *= factor
        self.total_weight *= factor
        for index in range(BIN_COUNT):
            # Emptying a negligible bin keeps it from becoming a knot, and avoids subnormal numbers.
            bin_factor = factor if self.totals[index] > 1e-6 * min(1.0, self.total_weight) else 0.0
            self.positives[index] *= bin_factor
            self.totals[index] *= bin_factor
            self.score_sums[index] *= bin_factor

    def _fit_knots(self) -> None:
        """Run the pool-adjacent-violators algorithm on the histogram."""
        last_bin = BIN_COUNT - 1
        while last_bin > 0 and self.totals[last_bin] == 0:
            last_bin -= 1
        blocks = self.blocks
        count = 0
        for index in range(last_bin + 1):
            if self.totals[index] == 0:
                continue
            positives = self.positives[index] + _PSEUDO_COUNT * (count == 0)
            total = self.totals[index] + _PSEUDO_COUNT * (count == 0) + _PSEUDO_COUNT * (index == last_bin)
            score_sum = self.score_sums[index] / self.totals[index] * total
            while count and blocks[count - 1, 0] * total >= positives * blocks[count - 1, 1]:
                count -= 1
                positives += blocks[count, 0]
                total += blocks[count, 1]
                score_sum += blocks[count, 2]
            blocks[count, 0] = positives
            blocks[count, 1] = total
            blocks[count, 2] = score_sum
            count += 1
        for index in range(count):
            self.knot_scores[index] = blocks[index, 2] / blocks[index, 1]
            negatives = max(blocks[index, 1] - blocks[index, 0], 1e-12 * blocks[index, 1])
            self.knot_log_odds[index] = math.log(blocks[index, 0] / negatives)
        self.knot_count = count


class Calibrator(Struct):
    """Online isotonic calibration of class probabilities; one-vs-rest for more than two classes.

    Args:
        n_classes: The number of classes.
        memory: The effective number of recent minority-class instances on which each curve is fitted.

    Example:
        >>> calibrator = Calibrator(n_classes=2, memory=100)
        >>> proba = np.array([0.5, 0.5])
        >>> for row in range(1000):
        ...     calibrator.add_outcome(proba, int(row % 10 == 5), 1.0, True)
        >>> calibrated = np.empty(2)
        >>> calibrator.calibrate_probabilities(calibrated, proba)
        >>> calibrated.round(2).tolist()
        [0.9, 0.1]
    """

    curves: list[CalibrationCurve]
    """One curve per class, but in binary classification only that of the positive class."""
    first_class: int
    """The class of the first curve."""

    def __init__(self, n_classes: int, memory: float) -> None:
        self.first_class = int(n_classes == 2)
        self.curves = [CalibrationCurve(memory) for _ in range(self.first_class, n_classes)]

    def calibrate_probabilities(self, calibrated: Floats, proba: Floats) -> None:
        """Write calibrated probabilities, without changing the calibrator.

        Args:
            calibrated: The output array, which must not be `proba`.
            proba: The uncalibrated probabilities, which sum to 1.
        """
        if self.curves[0].knot_count == 0:
            copy(calibrated, proba)
            return
        for label in range(self.first_class, len(proba)):
            curve = self.curves[label - self.first_class]
            calibrated[label] = curve.compute_probability(compute_score(proba, label))
        if self.first_class:
            calibrated[0] = 1 - calibrated[1]
        else:
            normalise_votes(calibrated, calibrated)

    def add_outcome(self, proba: Floats, y: int, weight: float, detects_drift: bool) -> None:
        """Learn from one prediction and its label.

        Args:
            proba: The uncalibrated probabilities, from before the model learnt the row.
            y: The class index.
            weight: The instance weight, which is positive.
            detects_drift: Whether miscalibration discards old instances. Pass False if the probabilities
                already follow concept drift, or while labels arrive out of order, since a run of equal labels
                also raises the alarm.
        """
        for label in range(self.first_class, len(proba)):
            curve = self.curves[label - self.first_class]
            curve.add_outcome(compute_score(proba, label), y == label, weight, detects_drift)
