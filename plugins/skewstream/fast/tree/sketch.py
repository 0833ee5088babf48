"""The sketch of VFC-SMOTE (Bernardo & Della Valle 2021): synthetic points from a tree's leaf statistics."""

import math

import numpy as np

from platform_core import Floats, Ints, Schema
from skewstream.fast.lanes import LANES, NO_INDEX
from skewstream.fast.model import Row
from skewstream.fast.random import Random, draw_seed
from skewstream.fast.structs import Struct, interpreted
from skewstream.fast.tree.adaptive import AdaptiveTree
from skewstream.fast.tree.categories import get_max_listed_values
from skewstream.fast.tree.hoeffding import ROOT
from skewstream.fast.tree.observers import NO_SLOT
from skewstream.fast.tree.splitter import NO_TEST
from skewstream.fast.votes import fill


class TreeSketch(Struct):
    """Samples a leaf in proportion to its weight in a class, and then a point from the leaf's statistics."""

    tree: AdaptiveTree
    min_weight: float
    """The weight of the class that a leaf must have learnt to be sampled."""
    shifts_deviation: bool
    """Whether to subtract the minimum from the standard deviation, reproducing a bug in the survey's code."""
    random: Random
    point: Row
    sampled_class: int
    n_eligible: int
    eligible_leaves: Ints
    cumulative_weights: Floats
    category_buffer: Floats

    def __init__(
        self,
        tree: AdaptiveTree,
        min_weight: float,
        shifts_deviation: bool,
        schema: Schema,
        rng: np.random.Generator,
    ) -> None:
        self.tree = tree
        self.min_weight = min_weight
        self.shifts_deviation = shifts_deviation
        self.point = Row(schema.n_features)
        self.category_buffer = np.zeros(get_max_listed_values(schema))
        self.random.seed(draw_seed(rng))
        self._reserve_buffers()

    def prepare_sampling(self, c: int) -> bool:
        """List the leaves from which class `c` can be sampled, and return whether there are any."""
        tree = self.tree
        if len(self.eligible_leaves) < len(tree.nodes):
            self._reserve_buffers()
        self.sampled_class = c
        self.n_eligible = 0
        stack = tree.stack
        stack_size = 1
        weight = 0.0
        stack[0] = ROOT
        while stack_size:
            stack_size -= 1
            index = stack[stack_size]
            if tree.nodes[index].test == NO_TEST and tree.observed_weights[index, c] >= self.min_weight:
                weight += tree.observed_weights[index, c]
                self.eligible_leaves[self.n_eligible] = index
                self.cumulative_weights[self.n_eligible] = weight
                self.n_eligible += 1
            for child in tree.get_children(index):
                stack[stack_size] = child
                stack_size = stack_size + 1
        return self.n_eligible > 0

    def sample_point(self) -> Row:
        """Return a point of the prepared class, valid until the next call.

        Unobserved features are NaN unless the tree is `as_in_survey`.
        """
        target = self.random.draw_uniform() * self.cumulative_weights[self.n_eligible - 1]
        position = 0
        while position < self.n_eligible - 1 and self.cumulative_weights[position] <= target:
            position += 1
        slot = self.tree.nodes[self.eligible_leaves[position]].slot
        fill(self.point.values, 0.0 if self.tree.as_in_survey else np.nan)
        self._draw_nominal(slot)
        if slot != NO_SLOT:
            self._draw_numeric(slot)
        self.point.changed()
        return self.point

    def _draw_nominal(self, slot: int) -> None:
        observers = self.tree.observers
        values = self.category_buffer
        for j in range(len(observers.cardinalities)):
            if observers.cardinalities[j]:
                mode = 0
                max_weight = 0.0
                if slot != NO_SLOT:
                    for k in range(observers.categories.list_values(slot, j, values)):
                        weight = observers.categories.get_value_weights(slot, j, int(values[k]))[
                            self.sampled_class
                        ]
                        if weight > max_weight:
                            mode = int(values[k])
                            max_weight = weight
                if max_weight:
                    self.point.values[j] = mode
                elif self.tree.as_in_survey:
                    self.point.values[j] = self.random.draw_integer(observers.cardinalities[j])
        observers.invalidate_cache()

    def _draw_numeric(self, slot: int) -> None:
        observers = self.tree.observers
        for group in range(observers.n_groups):
            gaussians = observers.get_gaussians(slot, self.sampled_class, group)
            deviations = gaussians.compute_deviation()
            for lane in range(LANES):
                feature = observers.get_numeric_features(slot)[group * LANES + lane]
                if feature != NO_INDEX and gaussians.weight[lane] > 0:
                    low = gaussians.minimum[lane]
                    width = gaussians.maximum[lane] - gaussians.minimum[lane]
                    deviation = deviations[lane] - (low if self.shifts_deviation else 0.0)
                    share = self._draw_beta_variate(
                        (gaussians.mean[lane] - low) / width, (deviation / width) ** 2
                    )
                    self.point.values[feature] = low + share * width

    def _draw_beta_variate(self, mean: float, variance: float) -> float:
        """Return a beta variate with `mean` and `variance`, or a fallback if no such distribution exists."""
        concentration = mean * (1 - mean) / variance - 1
        if not (0 < mean < 1 and math.isfinite(concentration)):
            return min(mean, 1.0) if mean > 0 else 0.0
        if concentration > 0:
            return self.random.draw_beta(mean * concentration, (1 - mean) * concentration)
        if not self.shifts_deviation:
            return 1.0 if self.random.draw_uniform() < mean else 0.0
        edge_distance = min(mean, 1 - mean)
        odds_factor = self.random.draw_uniform() ** (1 / ((1 - edge_distance) * abs(concentration)))
        share = edge_distance * odds_factor / (1 - edge_distance + edge_distance * odds_factor)
        return float(share if mean <= 0.5 else 1 - share)

    @interpreted
    def _reserve_buffers(self) -> None:
        self.eligible_leaves = np.zeros(len(self.tree.nodes), np.int64)
        self.cumulative_weights = np.zeros(len(self.tree.nodes))
