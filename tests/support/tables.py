"""Small test tables, and helpers that fit components on them."""

import numpy as np

from platform_core import BatchLearner, Feature, Schema, Stream, Transformer
from platform_core.registry import get_default_registry
from platform_core.schema import Block
from skewstream.tables import Table


def make_rng(seed=0):
    return np.random.default_rng(seed)


def make_table(X, y, weights=None, nominal=None, n_classes=None):
    """Return a table of `X` and `y`. `nominal` maps a feature index to its number of categories."""
    X = np.asarray(X, float).reshape(len(y), -1)
    cardinalities = nominal or {}
    features = tuple(
        Feature(f"x{f}", tuple(map(str, range(cardinalities[f]))) if f in cardinalities else None)
        for f in range(X.shape[1])
    )
    classes = tuple(map(str, range(n_classes or max(2, max(y) + 1))))
    schema = Schema(features, classes, has_missing=bool(np.isnan(X).any()))
    return Table(schema, X, np.asarray(y), np.ones(len(y)) if weights is None else np.asarray(weights, float))


def make_blob_table(sizes=(180, 20), gap=2.0, width=2, seed=0):
    """Return shuffled Gaussian classes of the given `sizes`, with means `gap` apart on the first feature."""
    generator = make_rng(seed)
    y = generator.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = generator.normal(size=(len(y), width))
    X[:, 0] += gap * y
    return make_table(X, y, n_classes=len(sizes))


def make_mixed_table(sizes=(90, 30), seed=0):
    """Return Gaussian classes with a nominal feature, a constant feature and 5% missing values."""
    clean = make_blob_table(sizes, 4.0, 4, seed)
    generator = make_rng(seed)
    X = clean.X.copy()
    X[:, 2] = generator.integers(3, size=len(X))
    X[:, 3] = 7.0
    X[generator.random(X.shape) < 0.05] = np.nan
    return make_table(X, clean.y, nominal={2: 4}, n_classes=len(sizes))


def start_batch_learner(source, table, seed=0, **arguments):
    learner = get_default_registry().build_component(BatchLearner, source, **arguments)
    learner.start(table.schema, make_rng(seed))
    return learner


def fit_learner(source, table, seed=0, **arguments):
    learner = start_batch_learner(source, table, seed, **arguments)
    learner.fit(table.X, table.y, table.weights)
    return learner


def resample_table(source, table, seed=0):
    block = (
        get_default_registry()
        .build_component(Transformer, source)
        .resample(table.schema, table.X, table.y, make_rng(seed))
    )
    return Table.from_arrays(table.schema, *block)


def fit_feature_map(source, table, seed=0):
    step = get_default_registry().build_component(Transformer, source)
    return step, step.fit(table.schema, table.X, table.y, make_rng(seed))


class InMemoryTableStream(Stream):
    """A table as a stream."""

    table: object

    @property
    def schema(self):
        return self.table.schema

    def blocks(self, size):
        for start in range(0, len(self.table), size):
            yield Block(self.table.X[start : start + size], self.table.y[start : start + size])


def make_recording_learner():
    """Return a batch learner, and the list in which its clones record their training tables.

    The learner's probability of class 1 is the first feature, clipped to [0, 1].
    """
    training_tables = []

    class RecordingLearner(BatchLearner):
        def start(self, schema, rng):
            self.schema = schema

        def fit(self, X, y, weights=None):
            training_tables.append(Table.from_arrays(self.schema, X, y, weights))

        def predict_proba(self, X):
            positive = np.clip(X[:, 0], 0, 1)
            return np.c_[1 - positive, positive]

    return RecordingLearner(), training_tables
