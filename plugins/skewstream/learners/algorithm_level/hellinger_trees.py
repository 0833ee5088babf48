"""HD-VFDT and GH-VFDT: Hoeffding trees that split on the Hellinger distance, which ignores class priors.

HD-VFDT scores a split by the distance between the classes' distributions over its branches. GH-VFDT scores a
numeric feature by the distance between the normal distributions fitted to the classes.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema
from skewstream.fast.jit import inline
from skewstream.fast.lanes import LANES, Lanes, exp, load, maximum, minimum, splat, sqrt, store, where
from skewstream.fast.model import Model
from skewstream.fast.structs import inlined
from skewstream.fast.tree.criteria import SplitCandidates, SplitCriterion
from skewstream.fast.tree.gaussians import Gaussians
from skewstream.fast.tree.hoeffding import Tree, TreeConfig
from skewstream.fast.tree.observers import FeatureObservers
from skewstream.fast.votes import fill
from skewstream.learners.algorithm_level.hoeffding_tree import MinBranchFraction, TreeLearner
from skewstream.learners.declarations import IN_BOTH_SURVEYS


@inline
def _compute_mean_distance(tests: SplitCandidates, first: int) -> Lanes:
    """Return the root mean square Hellinger distance over the pairs of present classes, for eight splits.

    The splits start at index `first`. Welford's update gives the sum over pairs in one pass.
    """
    class_count = splat(0.0)
    left_mean = splat(0.0)
    right_mean = splat(0.0)
    squares = splat(0.0)
    for c in range(len(tests.left)):
        left_weight = load(tests.left[c], first)
        right_weight = load(tests.right[c], first)
        weight = left_weight + right_weight
        class_count += where(weight > 0.0, 1.0, 0.0)
        share = where(weight > 0.0, 1.0 / class_count, 0.0)
        left_difference = where(weight > 0.0, sqrt(left_weight / weight) - left_mean, 0.0)
        right_difference = where(weight > 0.0, sqrt(right_weight / weight) - right_mean, 0.0)
        squares += (left_difference * left_difference + right_difference * right_difference) * (1.0 - share)
        left_mean += left_difference * share
        right_mean += right_difference * share
    return where(class_count > 1.0, sqrt(2.0 * squares / (class_count - 1.0)), 0.0)


@inline
def _compute_squared_distance(mean_difference: Lanes, deviation: Lanes, other_deviation: Lanes) -> Lanes:
    """Return the squared Hellinger distance between two normal distributions; NaN if both variances are 0."""
    variance_sum = deviation * deviation + other_deviation * other_deviation
    bhattacharyya_coefficient = sqrt(2.0 * deviation * other_deviation / variance_sum) * exp(
        -mean_difference * mean_difference / (4.0 * variance_sum)
    )
    return where(variance_sum > 0.0, maximum(splat(0.0), 1.0 - bhattacharyya_coefficient), np.nan)


class HellingerCriterion(SplitCriterion):
    """The Hellinger distance between the classes' branch distributions (Cieslak & Chawla 2008)."""

    as_in_survey: bool

    def __init__(self, as_in_survey: bool) -> None:
        self.as_in_survey = as_in_survey

    def score_candidates(self, tests: SplitCandidates, class_weights: Floats) -> None:
        self.score_by_distance(tests)

    def score_by_distance(self, tests: SplitCandidates) -> None:
        """Set the merit of each binary split, and of the multiway split, to its Hellinger distance."""
        for first in range(0, tests.size, LANES):
            if self.as_in_survey:
                left = load(tests.left[0], first), load(tests.left[1], first)
                right = load(tests.right[0], first), load(tests.right[1], first)
                min_span = minimum(load(tests.left_span, first), load(tests.right_span, first))
                store(tests.merits, first, self._compute_binary_distance(left, right, min_span))
            else:
                store(tests.merits, first, _compute_mean_distance(tests, first))
        # Use two branches only: a sum over all branches favours high-cardinality features.
        left = splat(tests.left[0, 0]), splat(tests.left[1, 0])
        right = splat(tests.left[0, 1]), splat(tests.left[1, 1])
        tests.multiway_merit = self._compute_binary_distance(
            left, right, splat(min(tests.left_span[0], tests.left_span[1]))
        )[0]

    @inlined
    def _compute_binary_distance(
        self, left: tuple[Lanes, Lanes], right: tuple[Lanes, Lanes], min_span: Lanes
    ) -> Lanes:
        """Return the Hellinger distance of a split. `left` and `right` are (negative, positive) weights."""
        negatives = left[0] + right[0]
        positives = left[1] + right[1]
        left_difference = sqrt(left[0] / negatives) - sqrt(left[1] / positives)
        right_difference = sqrt(right[0] / negatives) - sqrt(right[1] / positives)
        distance = sqrt(left_difference * left_difference + right_difference * right_difference)
        return where(min_span >= 2.0 if self.as_in_survey else distance == distance, distance, 0.0)


class GaussianHellingerCriterion(HellingerCriterion):
    """Ranks a numeric feature by the Hellinger distance between the classes' normal distributions."""

    min_branch_fraction: float

    def __init__(self, min_branch_fraction: float, as_in_survey: bool) -> None:
        super().__init__(as_in_survey)
        self.min_branch_fraction = min_branch_fraction
        self.null_merit = -np.inf

    def score_candidates(self, tests: SplitCandidates, class_weights: Floats) -> None:
        if self.as_in_survey and not tests.is_nominal:
            fill(tests.merits, 0.0)  # all tie, so the first threshold wins
            return
        self.score_by_distance(tests)
        n_branches = 0
        if tests.is_nominal:
            for i in range(tests.size):
                left = 0.0
                right = 0.0
                for c in range(len(class_weights)):
                    left += tests.left[c, i]
                    right += tests.right[c, i]
                n_branches += left / (left + right) > self.min_branch_fraction
                if not min(left, right) / (left + right) > self.min_branch_fraction:
                    tests.merits[i] = -np.inf
        if n_branches < 2:
            tests.multiway_merit = -np.inf

    def compute_feature_merits(
        self, observers: FeatureObservers, slot: int, group: int, best_merits: Lanes
    ) -> Lanes:
        """Return the root mean square distance over class pairs; -∞ unless two classes have values."""
        pair_count = splat(0.0)
        squares = splat(0.0)
        for c in range(1, 2 if self.as_in_survey else observers.n_classes):
            gaussians = observers.get_gaussians(slot, c, group)
            for other_class in range(c):
                other = observers.get_gaussians(slot, other_class, group)
                squared = _compute_squared_distance(
                    gaussians.mean - other.mean,
                    self._compute_deviation(gaussians),
                    self._compute_deviation(other),
                )
                is_pair = (gaussians.weight > 0.0) & (other.weight > 0.0)
                pair_count += where(is_pair, 1.0, 0.0)
                squares += where(is_pair, squared, 0.0)
        return where(pair_count > 0.0, sqrt(squares / pair_count), -np.inf)

    @inlined
    def _compute_deviation(self, gaussians: Gaussians) -> Lanes:
        """Return the standard deviations, smoothed except in the survey variant.

        Without smoothing, a binary feature that is constant in one class would get the maximum merit.
        """
        if self.as_in_survey:
            return gaussians.compute_deviation()
        return where(gaussians.precision > 0.0, sqrt(0.5 / gaussians.precision), 1e140)


class HellingerTreeLearner(TreeLearner):
    """Base class of `Hdvfdt` and `Ghvfdt`."""

    binary_only: Annotated[
        bool | None,
        Field(
            description="Disable multiway splits on nominal features, which are scored on the "
            "first two values and classes only. None: true unless variant='survey'."
        ),
    ] = None  # type: ignore[assignment]

    @property
    def tree_config(self) -> TreeConfig:
        binary_only = not self.as_in_survey if self.binary_only is None else self.binary_only
        return replace(super().tree_config, binary_only=binary_only)


class Hdvfdt(HellingerTreeLearner):
    """A Hoeffding tree that splits on the Hellinger distance, averaged over the pairs of classes."""

    family = "algorithm level: skew-insensitive splits"
    paper = "Lyon, Brooke, Knowles & Stappers (2014)"
    presets = IN_BOTH_SURVEYS
    survey_quirks = (
        "Splits are scored on the first two classes only, and multiway splits on the "
        "first two values only. A split that puts all of class 1 on one side scores 0, "
        "and an undefined merit ranks first."
    )

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return Tree(schema, self.tree_config, HellingerCriterion(self.as_in_survey))


class Ghvfdt(HellingerTreeLearner):
    """A Hoeffding tree that splits on the Hellinger distance between the classes' normal distributions."""

    family = "algorithm level: skew-insensitive splits"
    paper = "Lyon, Brooke, Knowles & Stappers (2014)"
    presets = IN_BOTH_SURVEYS
    survey_quirks = "A numeric split is always at the lowest threshold; the other quirks are hdvfdt's."

    least_branch_share: MinBranchFraction = 0.01

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return Tree(
            schema, self.tree_config, GaussianHellingerCriterion(self.least_branch_share, self.as_in_survey)
        )
