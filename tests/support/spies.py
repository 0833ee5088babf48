"""Test doubles that record how a wrapper trains its base learner, and small data sets for wrappers."""

import numpy as np

from platform_core import Feature, Learner, Schema


class Spy(Learner):
    """Predicts the constant probabilities `answer`, and records every training instance."""

    answer: list[float] | None = None

    def start(self, schema, rng):
        self.schema = schema
        self.X = []
        self.y = []
        self.weights = []

    def predict_proba_one(self, x):
        return np.array(self.answer or np.ones(self.schema.n_classes) / self.schema.n_classes)

    def learn_one(self, x, y, weight=1.0):
        self.X.append(x.copy())
        self.y.append(y)
        self.weights.append(weight)


class FirstLabelLearner(Learner):
    """Always predicts the first label that it was trained on."""

    def start(self, schema, rng):
        self.proba = np.ones(schema.n_classes)

    def predict_proba_one(self, x):
        return self.proba / self.proba.sum()

    def learn_one(self, x, y, weight=1.0):
        if self.proba.all():
            self.proba = np.eye(len(self.proba))[y]


def make_numeric_schema(n_features=1, n_classes=2):
    return Schema(tuple(Feature(f"x{j}") for j in range(n_features)), tuple(map(str, range(n_classes))))


def train_learner(learner, X, y, schema=None):
    X = np.array(X, float).reshape(len(y), -1)
    y = np.array(y)
    schema = schema or make_numeric_schema(X.shape[1], max(2, y.max() + 1))
    learner.check(schema)
    learner.start(schema, np.random.default_rng(1))
    learner.learn(X, y)
    return learner


def make_blobs(n_rows, shares, centres, seed=0):
    """Return `X, y` for Gaussian classes with unit variance, priors `shares` and means `centres`."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    means = np.array(centres, float)[y]
    return means + rng.normal(size=means.shape), y
