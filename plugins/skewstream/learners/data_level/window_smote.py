"""Online SMOTE for multi-class streams, with a sliding window for each class."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Schema
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.model import Model, Row
from skewstream.fast.neighbours.smote import Smote
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import BaseLearnerParameter, NeighbourCount, SizeDecay
from skewstream.learners.resampling_wrapper import ResamplingWrapper
from skewstream.learners.wrapping import ClassCosts, ClassWindow


class WindowSmoteModel(ResamplingWrapper):
    """The state of `WindowSmote`."""

    class_windows: list[Smote]
    costs: ClassCosts
    window: int
    max_points: int

    def __init__(self, settings: WindowSmote, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings.base, schema, rng)
        self.class_windows = [Smote(schema, settings.k, rng) for _ in schema.classes]
        self.costs = ClassCosts(schema.n_classes, settings.decay)
        self.window = settings.window
        self.max_points = settings.max_points

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.teach(x, y, weight)
        self.costs.add(y)
        pool = self.class_windows[y]
        pool.queue.push_row(x.values, y, weight, 0)
        if pool.queue.get_size() > self.window:
            pool.neighbours.drop_oldest()
        synthetic_count = min(self.max_points, int(self.costs.compute_cost(y) + 0.5) - 1)
        if synthetic_count:
            pool.choose_seed(pool.queue.stop - 1)
        for _ in range(synthetic_count):
            self.teach(pool.generate_point(), y, weight)


class WindowSmote(CompiledLearner):
    """A reconstruction of multi-class online SMOTE: oversamples each minority instance from its class."""

    family = "data level: multi-class resampling"
    paper = "Korycki & Krawczyk (2020)"

    base: BaseLearnerParameter = HoeffdingTree()
    window: ClassWindow = 100
    k: NeighbourCount = 5
    max_points: Annotated[
        int, Field(ge=1, description="The maximum number of synthetic instances per real instance.")
    ] = 10
    decay: SizeDecay = 0.99

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return WindowSmoteModel(self, schema, rng)
