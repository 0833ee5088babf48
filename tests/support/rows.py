"""Small seeded data sets, and helpers that start and record learners."""

import numpy as np

from platform_core import Feature, Learner, Schema
from platform_core.registry import get_default_registry


def create_schema(n_numeric, cardinalities=(), n_classes=2):
    numeric = [Feature(f"x{j}") for j in range(n_numeric)]
    nominal = [Feature(f"n{j}", tuple(map(str, range(size)))) for j, size in enumerate(cardinalities)]
    return Schema((*numeric, *nominal), tuple(map(str, range(n_classes))), has_missing=True)


def generate_mixed_rows(n_rows, n_numeric=3, cardinalities=(3, 4), shares=(0.8, 0.2), missing=0.0, seed=0):
    """Return a schema and rows in which every feature is weakly informative about the class."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    numeric = rng.normal(size=(n_rows, n_numeric)) + y[:, None] * np.linspace(1.5, 0.3, n_numeric)
    nominal = [np.where(rng.random(n_rows) < 0.4, y % n, rng.integers(n, size=n_rows)) for n in cardinalities]
    X = np.column_stack([numeric, *nominal]).astype(float)
    X[rng.random(X.shape) < missing] = np.nan
    return create_schema(n_numeric, cardinalities, len(shares)), X, y


def generate_drifting_rows(n_rows, minority_share=0.3, seed=0):
    """Return a schema and rows whose class distributions swap at the midpoint."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < minority_share).astype(np.int64)
    side = np.where(np.arange(n_rows) < n_rows // 2, y, 1 - y)
    return create_schema(3), rng.normal(size=(n_rows, 3)) + 2.5 * side[:, None], y


def start_learner(spec, schema, seed=1, **arguments):
    learner = get_default_registry().build_component(Learner, spec, **arguments)
    learner.start(schema, np.random.default_rng(seed))
    return learner


class RecordingLearner(Learner):
    """A learner that records its training calls and always predicts the class `answer`."""

    answer: int = 0

    def start(self, schema, rng):
        self.proba = np.eye(schema.n_classes)[self.answer]
        self.training_calls = []

    def predict_proba_one(self, x):
        return self.proba

    def learn_one(self, x, y, weight=1.0):
        self.training_calls.append((x, y, weight))

    def get_class_weight(self, label):
        return sum(weight for _, y, weight in self.training_calls if y == label)
