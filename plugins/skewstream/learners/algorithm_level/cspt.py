"""The cost-sensitive perceptron tree (Krawczyk & Skryjomski 2017)."""

import math
from typing import Annotated, cast

import numpy as np
from pydantic import Field

from platform_core import Detector, Schema
from skewstream.detectors.from_river import EDDM
from skewstream.fast.counters import LabelWindow
from skewstream.fast.learner import CompiledLearner, model_of
from skewstream.fast.linear import Encoder, compute_sigmoid, nudge, response
from skewstream.fast.model import Model, Row
from skewstream.fast.neighbours.search import Neighbours
from skewstream.fast.structs import Matrix, copy_enlarged, inlined, interpreted
from skewstream.fast.tree.hoeffding import ROOT, Tree
from skewstream.fast.votes import copy, fill, largest
from skewstream.fast.watcher import DRIFT, Watcher, watcher_of
from skewstream.learners.algorithm_level.hoeffding_tree import GracePeriod, HoeffdingTree, SplitConfidence
from skewstream.learners.wrapping import StepSize
from skewstream.tables.encoding import MAX_CATEGORIES

_MAX_COST = 100.0
_INITIAL_BIAS = -math.log(_MAX_COST)
"""Outputs approach 0 slowly. Without this bias and `_MAX_COST`, a very rare class would always win."""


class PerceptronTreeModel(Model):
    """The state of `Cspt`."""

    tree: Tree
    encoder: Encoder
    perceptrons: Matrix
    """The perceptron weights, with one row per node and class."""
    window: Neighbours
    """The most recent instances. Each record stores the instance's number of perceptron updates."""
    label_window: LabelWindow
    drift_detector: Watcher
    k: int
    step_size: float

    def __init__(self, settings: Cspt, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        tree = HoeffdingTree(grace_period=settings.grace_period, split_confidence=settings.split_confidence)
        self.tree = cast(Tree, model_of(tree, schema, rng))
        self.encoder = Encoder(schema, True, MAX_CATEGORIES)
        self.perceptrons = np.zeros((schema.n_classes, self.encoder.n_inputs + 1))
        self.perceptrons[:, -1] = _INITIAL_BIAS
        self.window = Neighbours(schema)
        self.label_window = LabelWindow(schema.n_classes, settings.window)
        self.drift_detector = watcher_of(settings.detector, schema, rng)
        self.k = settings.k
        self.step_size = settings.step_size

    def _predict(self, x: Row) -> None:
        self.encoder.encode_row(x.values)
        first_row = self.tree.route_row(x) * len(self.votes)
        counts = self.label_window.counts
        for c in range(len(self.votes)):
            cost = min(_MAX_COST, largest(counts) / counts[c]) if counts[c] else 0.0
            self.votes[c] = self._compute_output(first_row + c) * cost

    def _learn(self, x: Row, y: int, weight: float) -> None:
        has_drifted = self.drift_detector.observe_prediction(self, x, y) == DRIFT
        update_count = 1 + self._compute_difficulty(x, y)
        queue = self.window.queue
        self.encoder.learn(x.values)
        self.label_window.push_label(y)
        queue.push_row(x.values, y, weight, 0).user_tag = update_count
        if queue.get_size() > len(self.label_window.slots):
            self.window.drop_oldest()
        if has_drifted:
            self._rebuild_tree()
        else:
            self._train_tree(x, y, weight, update_count)

    @inlined
    def _compute_output(self, row: int) -> float:
        return compute_sigmoid(response(self.perceptrons[row], self.encoder))

    def _compute_difficulty(self, x: Row, y: int) -> int:
        """Return the number of the `k` neighbours of `x` not of class `y`; 0 for the majority class."""
        other_class_count = 0
        window = self.window
        if self.label_window.counts[y] < largest(self.label_window.counts):
            for index in range(min(self.k, window.find_nearest(x.values, self.k, -1))):
                other_class_count += window.queue.get_record(window.found[index]).label != y
        return other_class_count

    def _train_tree(self, x: Row, y: int, weight: float, update_count: int) -> None:
        """Update the perceptrons of the leaf of `x` `update_count` times, then train the tree."""
        tree = self.tree
        leaf = self.tree.route_row(x)
        n_classes = len(self.votes)
        self.encoder.encode_row(x.values)
        for c in range(n_classes):
            row = leaf * n_classes + c
            for _ in range(update_count):
                residual = (c == y) - self._compute_output(row)  # log loss, so outputs are probabilities
                nudge(self.perceptrons[row], self.encoder, self.step_size * weight * residual)
        n_nodes = tree.n_nodes
        tree.learn(x, y, weight)
        if tree.n_nodes * n_classes > len(self.perceptrons):
            self._reserve_perceptrons(2 * tree.n_nodes * n_classes)
        for row in range(n_nodes * n_classes, tree.n_nodes * n_classes):  # children inherit the weights
            copy(self.perceptrons[row], self.perceptrons[leaf * n_classes + row % n_classes])

    def _rebuild_tree(self) -> None:
        """Reset the tree and the perceptrons, and retrain them on the window."""
        self.tree.reset()
        for c in range(len(self.votes)):
            fill(self.perceptrons[ROOT + c], 0.0)
            self.perceptrons[ROOT + c, -1] = _INITIAL_BIAS
        queue = self.window.queue
        for index in range(queue.first, queue.stop):
            record = queue.get_record(index)
            self._train_tree(queue.get_row(index), record.label, record.weight, record.user_tag)
        self.drift_detector.reset()
        self.signal = DRIFT

    @interpreted
    def _reserve_perceptrons(self, n_rows: int) -> None:
        self.perceptrons = copy_enlarged(self.perceptrons, n_rows)


class Cspt(CompiledLearner):
    """A reconstruction of the cost-sensitive perceptron tree: leaves scale their outputs by class costs.

    A minority instance gets one extra perceptron update for each neighbour of another class.
    """

    family = "algorithm level: cost-sensitive"
    paper = "Krawczyk & Skryjomski (2017)"

    grace_period: GracePeriod = 200
    split_confidence: SplitConfidence = 1e-7
    step_size: StepSize = 0.1
    window: Annotated[
        int,
        Field(
            ge=1,
            le=1_000_000,
            description="The number of most recent instances from which costs and neighbours are computed.",
        ),
    ] = 1000
    k: Annotated[
        int,
        Field(ge=1, le=1000, description="The number of neighbours that determine an instance's difficulty."),
    ] = 5
    detector: Annotated[
        Detector | None,
        Field(description="The drift detector. On drift, the tree is rebuilt from the window."),
    ] = EDDM()

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return PerceptronTreeModel(self, schema, rng)
