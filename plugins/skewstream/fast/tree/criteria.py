"""A leaf's candidate splits, and the criteria that compute their merit."""

import math

import numpy as np

from platform_core import Floats, Schema
from skewstream.fast.jit import inline
from skewstream.fast.lanes import (
    LANES,
    Lanes,
    count_true,
    get_lane_indices,
    load,
    log,
    padded,
    splat,
    store,
    sum_lanes,
    where,
)
from skewstream.fast.structs import Matrix, Struct, virtual
from skewstream.fast.tree.categories import get_max_listed_values
from skewstream.fast.tree.observers import FeatureObservers
from skewstream.fast.votes import sum_of


class SplitCandidates(Struct):
    """Binary splits: thresholds on up to eight numeric features, or equality tests on a nominal one."""

    size: int
    is_nominal: bool
    left: Matrix
    right: Matrix
    """By class and candidate, the weight that takes each branch."""
    left_span: Floats
    right_span: Floats
    """By candidate, 1 + the highest class index whose observed values reach the branch."""
    thresholds: Floats
    merits: Floats
    multiway_merit: float
    """The merit of the multiway split whose branches are the left branches of all candidates."""

    def __init__(self, schema: Schema, n_thresholds: int) -> None:
        capacity = max(n_thresholds * LANES, padded(get_max_listed_values(schema)))
        self.left = np.zeros((schema.n_classes, capacity))
        self.right = np.zeros((schema.n_classes, capacity))
        self.left_span = np.zeros(capacity)
        self.right_span = np.zeros(capacity)
        self.thresholds = np.zeros(capacity)
        self.merits = np.zeros(capacity)

    def find_heaviest_column(self, excluded: int) -> int:
        """Return the candidate, other than `excluded`, whose left branch has the highest weight."""
        heaviest_column = 0
        max_weight = -1.0
        for column in range(self.size):
            weight = 0.0
            for c in range(len(self.left)):
                weight += self.left[c, column]
            if weight > max_weight and column != excluded:
                heaviest_column = column
                max_weight = weight
        return heaviest_column


class SplitCriterion(Struct):
    """The base class of split criteria."""

    null_merit: float
    """The merit of not splitting."""

    @virtual
    def score_candidates(self, candidates: SplitCandidates, class_weights: Floats) -> None:
        """Write the merits of `candidates` for a leaf with `class_weights`."""

    @virtual
    def compute_max_merit(self, class_weights: Floats) -> float:
        """Return an upper bound on any split's merit. A finite bound lets the tree skip some searches."""
        return np.inf

    @virtual
    def compute_feature_merits(
        self, observers: FeatureObservers, slot: int, group: int, best_merits: Lanes
    ) -> Lanes:
        """Return the merits by which eight numeric features are ranked. The default is `best_merits`."""
        return best_merits


@inline
def _compute_entropy(class_weights: Floats) -> float:
    """Return the entropy of `class_weights` in nats."""
    entropy = 0.0
    leaf_weight = sum_of(class_weights)
    for weight in class_weights:
        if weight > 0:
            entropy -= weight / leaf_weight * math.log(weight / leaf_weight)
    return entropy


@inline
def _compute_weighted_entropy(weights: Matrix, start: int) -> tuple[Lanes, Lanes]:
    """Return the weight W, and W times the entropy in nats, of eight branches from `start`."""
    branch_weight = splat(0.0)
    cost = splat(0.0)
    for c in range(len(weights)):
        branch_weight += load(weights[c], start)
    for c in range(len(weights)):  # in this form a pure branch costs exactly 0, so perfect splits tie
        weight = load(weights[c], start)
        cost -= weight * log(weight / branch_weight)
    return branch_weight, where(branch_weight > 0.0, cost, 0.0)


class InformationGain(SplitCriterion):
    """Information gain in bits; -∞ unless two branches each exceed `min_branch_fraction` of the weight."""

    min_branch_fraction: float

    def __init__(self, min_branch_fraction: float) -> None:
        self.min_branch_fraction = min_branch_fraction
        self.null_merit = -np.inf

    def compute_max_merit(self, class_weights: Floats) -> float:
        return _compute_entropy(class_weights) * (1 / math.log(2))

    def score_candidates(self, candidates: SplitCandidates, class_weights: Floats) -> None:
        entropy = _compute_entropy(class_weights)
        multiway_cost = 0.0
        n_branches = 0
        observed_weight = splat(0.0)
        for start in range(0, candidates.size, LANES):
            left_weight, left_cost = _compute_weighted_entropy(candidates.left, start)
            right_weight, right_cost = _compute_weighted_entropy(candidates.right, start)
            observed_weight = left_weight + right_weight
            is_left_valid = left_weight / observed_weight > self.min_branch_fraction
            are_both_valid = is_left_valid & (right_weight / observed_weight > self.min_branch_fraction)
            gain = (entropy - (left_cost + right_cost) / observed_weight) * (1 / math.log(2))
            store(candidates.merits, start, where(are_both_valid, gain, -np.inf))
            if candidates.is_nominal:
                exists = get_lane_indices() + start < candidates.size
                multiway_cost += sum_lanes(where(exists, left_cost, 0.0))
                n_branches += count_true(exists & is_left_valid)
        multiway_gain = (entropy - multiway_cost / observed_weight[0]) * (1 / math.log(2))
        candidates.multiway_merit = multiway_gain if n_branches >= 2 else -np.inf
