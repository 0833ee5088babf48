"""Learners that replay a class-balanced memory.

They suit gradient-based base learners: a tree would count each replay as a new instance.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Learner, Schema
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.model import Model, Row
from skewstream.fast.queues import ClassBuffers
from skewstream.fast.random import Random, draw_seed
from skewstream.fast.structs import Bools, Matrix
from skewstream.fast.votes import copy, largest
from skewstream.learners.algorithm_level.weighted_mlp import WeightedMlp
from skewstream.learners.declarations import BaseLearnerParameter
from skewstream.learners.resampling_wrapper import ResamplingWrapper

MemorySize = Annotated[
    int, Field(ge=1, le=100_000, description="The total number of instances stored, over all classes.")
]


class QueuesModel(ResamplingWrapper):
    """The state of `Qbr`."""

    buffers: ClassBuffers
    seen_count: int

    def __init__(self, base: Learner, queue_length: int, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(base, schema, rng)
        self.buffers = ClassBuffers(schema.n_classes, schema.n_features, queue_length)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.store_row(x, y, weight)
        self.replay_queues()

    def store_row(self, x: Row, y: int, weight: float) -> None:
        """Append row `x` to the queue of class `y`."""
        self.seen_count += 1
        self.buffers.push_row(x, y, weight, self.seen_count)

    def replay_queues(self) -> None:
        """Train the base model on every stored instance, oldest first."""
        for _ in range(self.buffers.start_replay()):
            row, record = self.buffers.replay_next()
            self.teach(row, record.label, record.weight)


class ReservoirModel(ResamplingWrapper):
    """The state of `Cbrs`."""

    rows: Matrix
    labels: Ints
    weights: Floats
    size: int
    stored_counts: Floats
    class_counts: Floats
    is_full: Bools
    """Whether each class has ever been the largest class in the filled memory."""
    n_replays: int
    replayed: Row
    random: Random

    def __init__(self, settings: Cbrs, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings.base, schema, rng)
        self.rows = np.zeros((settings.memory, schema.n_features))
        self.replayed = Row(schema.n_features)
        self.labels = np.zeros(settings.memory, np.int64)
        self.weights = np.zeros(settings.memory)
        self.stored_counts = np.zeros(schema.n_classes)
        self.class_counts = np.zeros(schema.n_classes)
        self.is_full = np.zeros(schema.n_classes, np.bool_)
        self.n_replays = settings.n_replays
        self.random.seed(draw_seed(rng))

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.teach(x, y, weight)
        if self.size:
            for _ in range(self.n_replays):
                slot = self.random.draw_integer(self.size)
                self.replayed.take(self.rows[slot])
                self.teach(self.replayed, self.labels[slot], self.weights[slot])
        self.class_counts[y] += 1
        slot = self._allocate_slot(y)
        if slot >= 0:
            copy(self.rows[slot], x.values)
            self.labels[slot] = y
            self.weights[slot] = weight
            self.stored_counts[y] += 1

    def _allocate_slot(self, y: int) -> int:
        """Return the slot to overwrite with an instance of class `y`, or -1 to discard the instance."""
        if self.size < len(self.labels):
            self.size += 1
            return self.size - 1
        max_stored_count = largest(self.stored_counts)
        for c in range(len(self.stored_counts)):
            self.is_full[c] |= self.stored_counts[c] == max_stored_count
        if self.is_full[y] and self.random.draw_uniform() >= self.stored_counts[y] / self.class_counts[y]:
            return -1
        while True:
            slot = self.random.draw_integer(self.size)
            label = self.labels[slot]
            if label == y if self.is_full[y] else self.stored_counts[label] == max_stored_count:
                self.stored_counts[label] -= 1
                return slot


class Qbr(CompiledLearner):
    """Queue-based resampling: stores a short queue per class, and replays all queues after each instance."""

    family = "algorithm level: class memories"
    paper = "Malialis, Panayiotou & Polycarpou (2018)"

    base: BaseLearnerParameter = WeightedMlp(max_cost=1.0)
    memory: MemorySize = 20

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return QueuesModel(self.base, max(1, self.memory // schema.n_classes), schema, rng)


class Cbrs(CompiledLearner):
    """A reconstruction of class-balancing reservoir sampling: replays a class-balanced memory.

    The memory is a uniform sample of each class's entire history, so it does not adapt to concept drift.
    """

    family = "algorithm level: continual learning"
    paper = "Chrysakis & Moens (2020)"

    base: BaseLearnerParameter = WeightedMlp(max_cost=1.0)
    memory: MemorySize = 500
    n_replays: Annotated[
        int, Field(ge=0, description="The number of stored instances replayed with each new one.")
    ] = 10

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return ReservoirModel(self, schema, rng)
