"""The second level of `skew_stack`: its softmax regression, decision and inputs from recent labels."""

import numpy as np

from platform_core import NO_LABEL, Floats, Ints
from skewstream.fast.calibration import Calibrator
from skewstream.fast.decisions import ObjectiveRule
from skewstream.fast.linear import add_scaled, compute_dot_product
from skewstream.fast.model import Row
from skewstream.fast.softmax import apply_softmax
from skewstream.fast.structs import Matrix, Struct
from skewstream.fast.votes import fill

_MAX_VARIANCE = 0.05
_PROCESS_NOISE = 2e-6
_FISHER_FRACTION = 0.3
"""The fraction of the curvature that is the squared gradient, which bounds the step after a surprise."""
_CALIBRATION_MEMORY = 1000
_NEXT_ROW_COUNT = 2
"""The number of distinct rows that count as following a label. The second allows for one extra prediction."""
_TRANSITION_DECAY = 0.998
_TRANSITION_PSEUDO_COUNT = 2.0
_BURST_RATE = 0.1
_BURST_PSEUDO_SHARE = 0.05
_MIN_COUNT = 1e-30
"""It keeps decayed counts from becoming subnormal."""


class Combiner(Struct):
    """Softmax regression with one weight per input, shared by all classes.

    The weights follow an extended Kalman filter, which needs no learning rate and learns as much from a rare
    class's instance at any imbalance. Process noise lets the weights follow a concept drift.

    Args:
        initial_weights: One weight per input.
        width: The number of values per class in `inputs`, a multiple of `LANES`. The surplus is ignored.
        n_classes: The number of classes.
    """

    weights: Floats
    """Padded with zeros to `width`."""
    covariance: Matrix
    gradient: Floats
    gain: Floats
    proba: Floats

    def __init__(self, initial_weights: Floats, width: int, n_classes: int) -> None:
        input_count = len(initial_weights)
        self.weights = np.pad(initial_weights, (0, width - input_count))
        self.covariance = np.eye(input_count, width) * _MAX_VARIANCE
        self.gradient = np.zeros(width)
        self.gain = np.zeros(width)
        self.proba = np.zeros(n_classes)

    def compute_probabilities(self, inputs: Floats) -> Floats:
        """Return `proba` for `inputs`, which holds `len(weights)` values for each class in turn."""
        width = len(self.weights)
        for c in range(len(self.proba)):
            self.proba[c] = compute_dot_product(self.weights, inputs[c * width :])
        apply_softmax(self.proba)
        return self.proba

    def update_weights(self, inputs: Floats, y: int, weight: float) -> None:
        """Learn that the class for `inputs` is `y`. `proba` must be the current result for `inputs`."""
        proba = self.proba
        gradient = self.gradient
        gain = self.gain
        covariance = self.covariance
        fill(gradient, 0.0)
        for c in range(len(proba)):
            add_scaled(gradient, inputs[c * len(gradient) :], (c == y) - proba[c])
        fill(gain, 0.0)
        for index in range(len(covariance)):
            add_scaled(gain, covariance[index], gradient[index])
        # The Hessian of class `y` against the rest is the outer product of the gradient times these odds.
        curvature = (1 - _FISHER_FRACTION) * proba[y] / (1 - proba[y]) + _FISHER_FRACTION
        step = weight / (1 + weight * curvature * compute_dot_product(gain, gradient))
        add_scaled(self.weights, gain, step)
        for index in range(len(covariance)):
            add_scaled(covariance[index], gain, -step * curvature * gain[index])
        for index in range(len(covariance)):
            if covariance[index, index] < _MAX_VARIANCE:
                covariance[index, index] += _PROCESS_NOISE


class Head(Struct):
    """A `Combiner`, followed by the decision rule or the calibration that `objective` selects.

    Args:
        initial_weights: The combiner's weights.
        width: The number of values per class in `inputs`.
        n_classes: The number of classes.
        objective: The `objective` of `SkewStack`.
    """

    combiner: Combiner
    rule: ObjectiveRule
    calibrators: list[Calibrator]
    """One, which replaces the decisions of `rule`, if the objective is "probability"; otherwise none."""

    def __init__(self, initial_weights: Floats, width: int, n_classes: int, objective: str) -> None:
        self.combiner = Combiner(initial_weights, width, n_classes)
        is_probability = objective == "probability"
        self.rule = ObjectiveRule(n_classes, "kappa" if is_probability else objective)
        self.calibrators = []
        if is_probability:
            self.calibrators = [Calibrator(n_classes, _CALIBRATION_MEMORY)]

    def write_votes(self, votes: Floats, x: Row, inputs: Floats) -> None:
        """Write the output for row `x`, whose combiner inputs are `inputs`, to `votes`."""
        proba = self.combiner.compute_probabilities(inputs)
        if len(self.calibrators):
            self.calibrators[0].calibrate_probabilities(votes, proba)
        else:
            self.rule.write_votes(votes, x, proba)

    def add_outcome(self, x: Row, inputs: Floats, y: int, weight: float, relative_weight: float) -> None:
        """Learn that row `x` has class `y`. `relative_weight` is `weight` over its recent mean."""
        proba = self.combiner.compute_probabilities(inputs)
        detects_drift = False  # the combiner already follows concept drift
        for calibrator in self.calibrators:
            calibrator.add_outcome(proba, y, relative_weight, detects_drift)
        self.rule.add_outcome(x, proba, y, weight, detects_drift)
        self.combiner.update_weights(inputs, y, relative_weight)


class LabelHistory(Struct):
    """Evidence about the next label from the labels that have arrived.

    Args:
        n_classes: The number of classes.
    """

    previous_label: int
    """`NO_LABEL` at the start, and after a row without a label."""
    transitions: Matrix
    """The decayed count of each class after each previous label."""
    transition_totals: Floats
    recent_shares: Floats
    """The class proportions in about the latest 10 labels."""
    next_row_keys: Ints
    """The hashes of the first rows that were predicted after `previous_label` arrived, or 0."""

    def __init__(self, n_classes: int) -> None:
        self.previous_label = NO_LABEL
        self.transitions = np.zeros((n_classes, n_classes))
        self.transition_totals = np.zeros(n_classes)
        self.recent_shares = np.zeros(n_classes)
        self.next_row_keys = np.zeros(_NEXT_ROW_COUNT, np.int64)

    def register_next_row(self, key: int) -> bool:
        """Return whether the row with hash `key` is among the first that are predicted after a label."""
        if self.previous_label == NO_LABEL:
            return False
        for index in range(_NEXT_ROW_COUNT):
            if self.next_row_keys[index] in (0, key):
                self.next_row_keys[index] = key
                return True
        return False

    def compute_transition_ratio(self, label: int, share: float) -> float:
        """Return the probability of `label` after `previous_label`, divided by its `share` of all rows."""
        count = self.transitions[self.previous_label, label]
        expected_count = self.transition_totals[self.previous_label] * share
        return float((count + _TRANSITION_PSEUDO_COUNT) / (expected_count + _TRANSITION_PSEUDO_COUNT))

    def compute_burst_ratio(self, label: int, share: float) -> float:
        """Return the proportion of `label` among the latest labels, divided by its `share` of all rows."""
        return float((self.recent_shares[label] + _BURST_PSEUDO_SHARE) / (share + _BURST_PSEUDO_SHARE))

    def add_label(self, y: int, previous_label: int) -> None:
        """Count the class `y` of a row that was predicted when `previous_label` had arrived last."""
        if previous_label != NO_LABEL:
            counts = self.transitions[previous_label]
            for c in range(len(counts)):
                counts[c] = counts[c] * _TRANSITION_DECAY + _MIN_COUNT
            counts[y] += 1
            self.transition_totals[previous_label] *= _TRANSITION_DECAY
            self.transition_totals[previous_label] += 1
        for c in range(len(self.recent_shares)):
            self.recent_shares[c] += _BURST_RATE * ((c == y) + _MIN_COUNT - self.recent_shares[c])
        self.previous_label = y
        fill(self.next_row_keys, 0)
