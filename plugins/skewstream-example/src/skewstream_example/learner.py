"""An example stream learner."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Learner, Schema


class FadingCentroids(Learner):
    """Predicts the class whose recent mean is nearest, regardless of class imbalance."""

    decay: Annotated[float, Field(gt=0, le=1, description="Decay factor of a class's instances.")] = 0.95

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        self.means = np.zeros((schema.n_classes, schema.n_features))
        self.class_weights = np.zeros(schema.n_classes)

    def predict_proba_one(self, x: Floats) -> Floats:
        similarities: Floats = 1 / (1 + np.nansum((self.means - x) ** 2, axis=1))
        return similarities / float(similarities.sum())

    def learn_one(self, x: Floats, y: int, weight: float = 1.0) -> None:
        self.class_weights[y] = self.decay * self.class_weights[y] + weight
        self.means[y] += np.nan_to_num(x - self.means[y]) * weight / self.class_weights[y]
