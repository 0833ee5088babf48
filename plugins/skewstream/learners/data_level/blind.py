"""Blind resampling: random oversampling and undersampling, which use only the class labels."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Schema, Unsupported
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.model import Model, Row
from skewstream.fast.random import Poisson
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import BaseLearnerParameter, SizeDecay
from skewstream.learners.resampling_wrapper import ResamplingWrapper
from skewstream.learners.wrapping import ClassCosts

_OVER, _UNDER, _BOTH = range(3)


class BlindSamplingModel(ResamplingWrapper):
    """The state of `StreamRos`, `StreamRus` and `StreamHybrid`."""

    class_sizes: ClassCosts
    target_fractions: Floats
    direction: int
    sampling_rate: float
    poisson: Poisson

    def __init__(
        self, settings: BlindSampling, direction: int, schema: Schema, rng: np.random.Generator
    ) -> None:
        super().__init__(settings.base, schema, rng)
        targets = np.array(settings.ratios or np.ones(schema.n_classes))
        self.class_sizes = ClassCosts(schema.n_classes, settings.decay)
        self.target_fractions = targets / targets.sum()
        self.direction = direction
        self.poisson = Poisson(rng)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.class_sizes.add(y)
        rate = self._compute_sample_size() / (self.class_sizes.get_size(y) / self.target_fractions[y])
        if self.direction == _UNDER:
            copy_count = int(self.poisson.random.draw_uniform() < rate)
        elif self.direction == _OVER:
            copy_count = 1 + self.poisson.draw(rate - 1)
        else:
            copy_count = self.poisson.draw(rate)
        for _ in range(copy_count):  # one large weight would make a gradient learner overshoot
            self.teach(x, y, weight)

    def _compute_sample_size(self) -> float:
        """Return the total size of a resampled stream with the target class ratios.

        It is the smallest that drops no instance (oversampling), the largest that repeats none
        (undersampling), or `sampling_rate` times the current size (both).
        """
        oversampled_size = 0.0
        undersampled_size = np.inf
        total = 0.0
        for c in range(len(self.target_fractions)):
            if self.class_sizes.shares[c]:
                oversampled_size = max(
                    oversampled_size, self.class_sizes.get_size(c) / self.target_fractions[c]
                )
                undersampled_size = min(
                    undersampled_size, self.class_sizes.get_size(c) / self.target_fractions[c]
                )
                total += self.class_sizes.get_size(c)
        if self.direction == _BOTH:
            return self.sampling_rate * total
        return oversampled_size if self.direction == _OVER else undersampled_size


class BlindSampling(CompiledLearner):
    """Base class of the random resampling wrappers."""

    base: BaseLearnerParameter = HoeffdingTree()
    ratios: Annotated[
        list[Annotated[float, Field(ge=0.001, le=1000)]] | None,
        Field(description="The target class ratios, one number per class; by default equal."),
    ] = None
    decay: SizeDecay = 0.9999

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if self.ratios is not None and len(self.ratios) != schema.n_classes:
            raise Unsupported(
                f"{self.name} has {len(self.ratios)} ratios; this stream has {schema.n_classes} classes."
            )


class StreamRos(BlindSampling):
    """Online random oversampling: repeats minority instances to reach the target class ratios."""

    family = "data level: blind oversampling"

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return BlindSamplingModel(self, _OVER, schema, rng)


class StreamRus(BlindSampling):
    """Online random undersampling: skips majority instances to reach the target class ratios."""

    family = "data level: blind undersampling"

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return BlindSamplingModel(self, _UNDER, schema, rng)


class StreamHybrid(BlindSampling):
    """Online random oversampling and undersampling: reaches the target class ratios at a given rate."""

    family = "data level: over- and undersampling"

    sampling_rate: Annotated[
        float,
        Field(gt=0, le=1000, description="The mean number of instances learnt per instance of the stream."),
    ] = 1.0

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        model = BlindSamplingModel(self, _BOTH, schema, rng)
        model.sampling_rate = self.sampling_rate
        return model
