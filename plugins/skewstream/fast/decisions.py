"""Decision rules, which choose a class from probabilities and adapt to past predictions."""

import math

import numpy as np

from platform_core import NO_LABEL, Floats
from skewstream.fast.calibration import BIN_COUNT, CalibrationCurve, Calibrator, compute_score
from skewstream.fast.model import Row
from skewstream.fast.pending import MAX_HASH, hash_row
from skewstream.fast.priors import ClassPriors, WeightNormaliser
from skewstream.fast.structs import Struct, interpreted, virtual
from skewstream.fast.votes import argmax, multiply_elementwise

THRESHOLD_METRICS = ("kappa", "f_measure", "g_mean", "mcc")
_ALERTS_PER_WINDOW = 20
_MIN_WINDOW = 500
_REFITS_PER_WINDOW = 8
_MAX_ALERT_ERROR = 1.5
"""The surplus of alerts, relative to the budget for one horizon, at which alerts are suspended."""
_MIN_MINORITY_WEIGHT = 10.0
"""A threshold that is fitted on fewer minority-class instances is too noisy to use."""
_TIE_BREAK_SCALE = 1e-9
_OBJECTIVE_WEIGHTS = {"kappa": (1.0, 0.0), "balanced": (1.0, 0.6), "g_mean": (0.0, 1.0)}
"""The weights of Kappa and G-mean."""
_PRIOR_HORIZON = 100
_OUTCOME_HORIZON = 100.0
_MAX_ERROR_DECAY_RATE = 0.002
_MIN_RECALL = 0.05
_MIN_PRESENT_SHARE = 0.002
"""A rarer class counts only in part towards the number of classes in G-mean."""
_MIN_THIRD_SHARE = 0.004
_LINEARISATION_INTERVAL = 4


class DecisionRule(Struct):
    """Chooses the class with the highest product of its probability and its item of `class_weights`.

    The weights start as 1. Set them to misclassification costs or to a power of the inverse class
    proportions, or override `choose_class` and `add_outcome`.

    Args:
        n_classes: The number of classes.

    Example:
        >>> rule = DecisionRule(n_classes=2)
        >>> rule.class_weights[1] = 20
        >>> votes = np.empty(2)
        >>> rule.write_votes(votes, Row(1), np.array([0.9, 0.1]))
        >>> votes.round(2).tolist()
        [0.3, 0.7]
    """

    class_weights: Floats
    weighted_proba: Floats
    has_late_labels: bool
    """Set it once labels are late. `write_votes` then calls `record_prediction`."""

    def __init__(self, n_classes: int) -> None:
        self.class_weights = np.ones(n_classes)
        self.weighted_proba = np.zeros(n_classes)

    @virtual
    def choose_class(self, x: Row, proba: Floats) -> int:
        """Return the class index for row `x` with probabilities `proba`, without changing the rule."""
        return self.choose_weighted_class(proba)

    @virtual
    def add_outcome(self, x: Row, proba: Floats, y: int, weight: float, detects_drift: bool) -> None:
        """Learn from one prediction. The default does nothing.

        Args:
            x: The row.
            proba: Its probabilities, from before the model learnt it.
            y: The class index, or `NO_LABEL`.
            weight: The instance weight, which is positive.
            detects_drift: Whether a rule that tests for concept drift tests this row, as in `Calibrator`.
        """

    @virtual
    def record_prediction(self, x: Row, proba: Floats) -> None:
        """Buffer a prediction whose label will be late. It must not affect decisions until `add_outcome`."""

    def choose_weighted_class(self, proba: Floats) -> int:
        """Return the index of the highest product of `proba` and `class_weights`."""
        multiply_elementwise(self.weighted_proba, proba, self.class_weights)
        return argmax(self.weighted_proba)

    def write_votes(self, votes: Floats, x: Row, proba: Floats) -> None:
        """Write `proba / 3`, plus 2/3 for the chosen class, to `votes`.

        The chosen class then has the highest vote, and rows with the same decision keep their ranking however
        the rule changes between them.

        Args:
            votes: The output array.
            x: The row.
            proba: Its probabilities, which sum to 1.
        """
        if self.has_late_labels:
            self.record_prediction(x, proba)
        chosen_class = self.choose_class(x, proba)
        for c in range(len(votes)):
            votes[c] = (proba[c] + 2.0 * (c == chosen_class)) / 3


class AlertRateRule(DecisionRule):
    """Predicts class 1 of two for a fixed fraction of rows, by a quantile of recent scores. Needs no labels.

    The quantile's level is corrected by the accumulated excess of alerts, so the rate also holds while the
    scores drift. A hash of the feature values breaks ties. If labels are late, each `add_outcome` counts the
    predictions since the previous one instead of its own row, whose score is out of date.

    Args:
        alert_rate: The fraction of rows to predict as positive.
    """

    alert_rate: float
    scores: Floats
    """A ring buffer of the latest scores."""
    backlog: Floats
    """A ring buffer of the scores since the latest `add_outcome`, which do not affect the threshold yet."""
    backlog_count: int
    backlog_alert_count: int
    threshold: float
    excess_alerts: float
    horizon: float
    """The number of rows over which `excess_alerts` is corrected."""
    row_count: int
    rows_since_refit: int
    alerts_since_refit: int

    def __init__(self, alert_rate: float) -> None:
        super().__init__(2)
        self.alert_rate = alert_rate
        self.scores = np.zeros(max(_MIN_WINDOW, math.ceil(_ALERTS_PER_WINDOW / alert_rate)))
        self.backlog = np.zeros_like(self.scores)
        self.threshold = math.inf

    def choose_class(self, x: Row, proba: Floats) -> int:
        return 1 if self._compute_distinct_score(x, proba) > self.threshold else 0

    def record_prediction(self, x: Row, proba: Floats) -> None:
        score = self._compute_distinct_score(x, proba)
        self.backlog[self.backlog_count % len(self.backlog)] = score
        self.backlog_count += 1
        self.backlog_alert_count += score > self.threshold

    def add_outcome(self, x: Row, proba: Floats, y: int, weight: float, detects_drift: bool) -> None:
        if not self.has_late_labels:
            self.record_prediction(x, proba)
        if self.backlog_count == 0:
            return
        for index in range(max(0, self.backlog_count - len(self.backlog)), self.backlog_count):
            self.scores[self.row_count % len(self.scores)] = self.backlog[index % len(self.backlog)]
            self.row_count += 1
        self.rows_since_refit += self.backlog_count
        self.alerts_since_refit += self.backlog_alert_count
        # A correction that is faster than the interval between updates would oscillate.
        self.horizon = max(
            float(len(self.scores)), 4.0 * self.backlog_count, self.horizon - self.backlog_count / 4
        )
        # The bound limits how long a past surplus or deficit distorts the rate.
        max_excess = 2 * self.alert_rate * self.horizon
        excess_alerts = self.excess_alerts + self.backlog_alert_count - self.alert_rate * self.backlog_count
        self.excess_alerts = min(max(excess_alerts, -max_excess), max_excess)
        self.backlog_count = 0
        self.backlog_alert_count = 0
        progress = max(float(self.rows_since_refit), self.alerts_since_refit / self.alert_rate)
        if progress * _REFITS_PER_WINDOW >= min(self.row_count, len(self.scores)):
            self._refit_threshold()

    def _compute_distinct_score(self, x: Row, proba: Floats) -> float:
        return compute_score(proba, 1) + _TIE_BREAK_SCALE * (hash_row(x) / MAX_HASH)

    @interpreted
    def _refit_threshold(self) -> None:
        scores = self.scores[: self.row_count]
        # A steady trend keeps new scores on one side of recent quantiles, so the correction is superlinear.
        error = self.excess_alerts / (self.alert_rate * self.horizon)
        rate = self.alert_rate * math.exp(-error * (1 + abs(error)))
        # A new score exceeds the r-th highest of n scores with probability r / (n + 1).
        rank = min(max(round(rate * (len(scores) + 1)), 1), len(scores))
        self.threshold = np.partition(scores, -rank)[-rank] if error < _MAX_ALERT_ERROR else math.inf
        self.rows_since_refit = 0
        self.alerts_since_refit = 0


class CostRule(DecisionRule):
    """Predicts the class of two with the lower expected cost (Elkan 2001), under calibrated probabilities.

    Args:
        false_positive_cost: The cost of a false positive.
        false_negative_cost: The cost of a false negative, unless the row has its own.
        cost_index: The index of the feature that holds each row's cost of a false negative, or -1.
        memory: The `memory` of the calibrator.
    """

    calibrator: Calibrator
    calibrated_proba: Floats
    false_negative_cost: float
    cost_index: int

    def __init__(
        self, false_positive_cost: float, false_negative_cost: float, cost_index: int, memory: float
    ) -> None:
        super().__init__(2)
        self.class_weights[0] = false_positive_cost
        self.false_negative_cost = false_negative_cost
        self.cost_index = cost_index
        self.calibrator = Calibrator(2, memory)
        self.calibrated_proba = np.zeros(2)

    def choose_class(self, x: Row, proba: Floats) -> int:
        has_cost = self.cost_index >= 0 and not math.isnan(x[self.cost_index])
        self.class_weights[1] = x[self.cost_index] if has_cost else self.false_negative_cost
        self.calibrator.calibrate_probabilities(self.calibrated_proba, proba)
        return self.choose_weighted_class(self.calibrated_proba)

    def add_outcome(self, x: Row, proba: Floats, y: int, weight: float, detects_drift: bool) -> None:
        if y != NO_LABEL:
            self.calibrator.add_outcome(proba, y, weight, detects_drift)


class MetricRule(DecisionRule):
    """Predicts class 1 of two above the threshold that maximises a metric on recent predictions.

    Until it has seen 10 instances of each class, it predicts the more probable class.

    Args:
        metric: "kappa", "f_measure", "g_mean" or "mcc".
        memory: The effective number of recent minority-class instances on which the metric is computed.
    """

    curve: CalibrationCurve
    """Only its histogram is used."""
    metric_index: int
    threshold: float

    def __init__(self, metric: str, memory: float) -> None:
        super().__init__(2)
        self.metric_index = THRESHOLD_METRICS.index(metric)
        self.curve = CalibrationCurve(memory)

    def choose_class(self, x: Row, proba: Floats) -> int:
        return 1 if compute_score(proba, 1) > self.threshold else 0

    def add_outcome(self, x: Row, proba: Floats, y: int, weight: float, detects_drift: bool) -> None:
        if y != NO_LABEL and self.curve.add_outcome(compute_score(proba, 1), y == 1, weight, detects_drift):
            self._refit_threshold()

    def _refit_threshold(self) -> None:
        """Evaluate the midpoint between the mean scores of each pair of consecutive non-empty bins."""
        curve = self.curve
        minority_weight = min(curve.positive_weight, curve.total_weight - curve.positive_weight)
        if minority_weight < min(_MIN_MINORITY_WEIGHT, curve.memory / 2):
            return
        self.threshold = 0.0
        best_value = 1e-9  # rounding errors do not count as an improvement
        true_positives = 0.0
        alert_weight = 0.0
        upper_score = 0.0
        for index in range(BIN_COUNT - 1, -1, -1):
            if curve.totals[index] == 0:
                continue
            score = curve.score_sums[index] / curve.totals[index]
            value = self._compute_metric(true_positives, alert_weight) if true_positives > 0 else 0.0
            if value > best_value:
                best_value = value
                self.threshold = (score + upper_score) / 2
            true_positives += curve.positives[index]
            alert_weight += curve.totals[index]
            upper_score = score

    def _compute_metric(self, true_positives: float, alert_weight: float) -> float:
        """Return the metric, or an increasing function of it, from the weights above a threshold."""
        total = self.curve.total_weight
        positives = self.curve.positive_weight
        negatives = total - positives
        covariance = total * true_positives - positives * alert_weight
        if negatives <= 0 or alert_weight >= total:
            return 0.0
        if self.metric_index == 0:
            return covariance / (alert_weight * negatives + positives * (total - alert_weight))
        if self.metric_index == 1:
            return true_positives / (positives + alert_weight)
        if self.metric_index == 2:
            return true_positives / positives * (1 - (alert_weight - true_positives) / negatives)
        return covariance / math.sqrt(positives * negatives * alert_weight * (total - alert_weight))


class ObjectiveRule(DecisionRule):
    """Chooses, among any number of classes, the one that raises Kappa, G-mean or a sum of both the most.

    Both metrics are linearised around the rule's recent results. For calibrated probabilities p and class
    shares π, predicting class c raises Kappa in proportion to p[c] - (1 - Kappa) π[c], and G-mean in
    proportion to p[c] / (π[c] recall[c]).

    Args:
        n_classes: The number of classes.
        objective: "kappa", "g_mean", or "balanced" for Kappa + 0.6 G-mean.
    """

    kappa_weight: float
    g_mean_weight: float
    priors: ClassPriors
    normaliser: WeightNormaliser
    offsets: Floats
    """Subtracted from each class's weighted probability."""
    recalls: Floats
    class_counts: Floats
    error_rate: float
    chance_error_rate: float
    """The error rate that the same predictions would have in random order."""
    row_count: int

    def __init__(self, n_classes: int, objective: str) -> None:
        super().__init__(n_classes)
        self.kappa_weight, self.g_mean_weight = _OBJECTIVE_WEIGHTS[objective]
        self.priors = ClassPriors(n_classes, _PRIOR_HORIZON)
        self.offsets = np.zeros(n_classes)
        self.recalls = np.full(n_classes, 0.5)
        self.class_counts = np.zeros(n_classes)
        self.error_rate = 0.5
        self.chance_error_rate = 0.5

    def choose_class(self, x: Row, proba: Floats) -> int:
        for c in range(len(proba)):
            self.weighted_proba[c] = proba[c] * self.class_weights[c] - self.offsets[c]
        return argmax(self.weighted_proba)

    def add_outcome(self, x: Row, proba: Floats, y: int, weight: float, detects_drift: bool) -> None:
        if y == NO_LABEL:
            return
        weight = self.normaliser.normalise_weight(weight)
        chosen_class = self.choose_class(x, proba)
        self.row_count += 1
        self.class_counts[y] += weight
        rate = min(weight / min(self.class_counts[y] + 2, _OUTCOME_HORIZON), 1.0)
        self.recalls[y] = max(self.recalls[y] + rate * ((chosen_class == y) - self.recalls[y]), _MIN_RECALL)
        # Under class imbalance errors are rare, so the horizon counts chance errors rather than rows.
        rate = min(self.chance_error_rate / _OUTCOME_HORIZON, _MAX_ERROR_DECAY_RATE)
        rate = min(weight * max(1 / (self.row_count + 2), rate), 1.0)
        self.error_rate += rate * ((chosen_class != y) + 1e-30 - self.error_rate)
        self.chance_error_rate += rate * (1 - self.priors.shares[chosen_class] - self.chance_error_rate)
        self.priors.add_label(y, weight)
        if self.row_count % _LINEARISATION_INTERVAL == 0:
            self._linearise_objective()

    def _linearise_objective(self) -> None:
        self.priors.update_shares()
        shares = self.priors.shares
        kappa = max(1 - self.error_rate / self.chance_error_rate, 0.0)
        kappa_denominator = 1.0
        present_count = 0.0
        recall_sum = 0.0
        highest_share = 0.0
        second_share = 0.0
        for c in range(len(shares)):
            second_share = max(second_share, min(highest_share, shares[c]))
            highest_share = max(highest_share, shares[c])
            kappa_denominator -= shares[c] * shares[c]
            presence = min(1.0, shares[c] / _MIN_PRESENT_SHARE)
            present_count += presence
            recall_sum += presence * self.recalls[c]
        # The mean recall stands in for G-mean, which one missed class would reduce to nearly 0.
        factor = self.g_mean_weight * kappa_denominator * recall_sum / present_count / max(2.0, present_count)
        # Without this bound, a third class that has all but vanished would take predictions from the others.
        min_share = min(second_share, _MIN_THIRD_SHARE)
        for c in range(len(shares)):
            self.class_weights[c] = self.kappa_weight + factor / (self.recalls[c] * max(shares[c], min_share))
            self.offsets[c] = self.kappa_weight * (1 - kappa) * shares[c]
