"""Helpers that train stream learners on small chunks, and a base learner with predictable output."""

import numpy as np

from platform_core import BatchLearner, Learner
from platform_core.registry import get_default_registry
from skewstream.tables import Table
from support.tables import make_rng, make_table


def make_chunk(negatives, positives=()):
    """Return a table of the rows `negatives` (class 0) and `positives` (class 1). A row may be a scalar."""
    return make_table([*negatives, *positives], [0] * len(negatives) + [1] * len(positives))


def start_stream_learner(name, table, seed=0, **arguments):
    """Return the stream learner `name`, started with the schema of `table`."""
    learner = get_default_registry().build_component(Learner, name, **arguments)
    learner.start(table.schema, make_rng(seed))
    return learner


def train_on_chunks(name, chunks, **arguments):
    """Return the chunk ensemble `name` after training on `chunks`, which may differ in size."""
    learner = start_stream_learner(name, chunks[0], **arguments)
    for table in chunks:
        learner.update(table)
    return learner


class ThresholdClassifier(BatchLearner):
    """Predicts class 1 if the first feature is at least its minimum among the positive training rows."""

    def start(self, schema, rng):
        self.schema = schema

    def fit(self, X, y, weights=None):
        self.table = Table.from_arrays(self.schema, X, y, weights)
        self.threshold = X[y == 1, 0].min(initial=np.inf)

    def predict_proba(self, X):
        return np.eye(2)[(X[:, 0] >= self.threshold).astype(int)]


def make_threshold_chunk(threshold, size=10):
    """Return a chunk of the values 0 to `size` − 1, which are positive from `threshold` onwards."""
    return make_chunk(range(threshold), range(threshold, size))


def get_member_thresholds(learner):
    return [member.models[0].threshold for member in learner.members]


def get_member_weights(learner):
    return [member.weight for member in learner.members]


def get_training_values(learner, label, model_index=0):
    """Return the first feature of the rows of class `label` in a training set of the newest member."""
    table = learner.members[-1].models[model_index].table
    return table.X[table.y == label, 0].tolist()
