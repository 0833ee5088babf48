"""Utilities shared by the scikit-learn and imbalanced-learn bridges. Both libraries are imported lazily."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pydantic.alias_generators import to_snake

from platform_core import Component, Floats, Ints, record_fallback
from skewstream.tables import Table
from skewstream.tables.learner import compute_softmax, normalise_rows, replace_nan_votes


class EstimatorBacked(Component):
    """Base class of components that delegate to a scikit-learn estimator. A subclass implements `build`."""

    def build(self, table: Table) -> Any:
        """Return an unfitted estimator whose hyperparameters are valid for the size of `table`."""
        raise NotImplementedError

    def build_seeded(self, table: Table, rng: np.random.Generator) -> Any:
        """Return the estimator of `build`, with every unset `random_state` drawn from `rng`."""
        estimator = self.build(table)
        unseeded_names = [
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        return estimator.set_params(**{name: int(rng.integers(2**31)) for name in unseeded_names})


@contextmanager
def count_warnings() -> Iterator[None]:
    """Count warnings in the run's facts instead of printing them, since a stream has thousands of fits.

    Each fact is named after the warning's category: `ConvergenceWarning` gives `convergence_warnings`.
    """
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("always", RuntimeWarning)
        yield
    for warning in caught_warnings:
        record_fallback(f"{to_snake(warning.category.__name__)}s")


def fit_kmeans(points: Floats, k: int, rng: np.random.Generator, **options: Any) -> tuple[Floats, Ints]:
    """Return the centres of at most `k` non-empty k-means clusters, and each point's cluster index."""
    from sklearn.cluster import KMeans

    with count_warnings():
        model = KMeans(min(k, len(points)), n_init=1, random_state=rng.integers(2**31), **options).fit(points)
    used_clusters, clusters = np.unique(model.labels_, return_inverse=True)
    return model.cluster_centers_[used_clusters], clusters


def predict_estimator_proba(estimator: Any, points: Floats, n_classes: int) -> Floats:
    """Return the probabilities of `estimator` for `points`, in `n_classes` columns.

    A class that was absent from training gets 0. Without `predict_proba`, decision values or predicted labels
    are converted so that the predicted class is unchanged.
    """
    with count_warnings():
        if hasattr(estimator, "predict_proba"):
            scores = estimator.predict_proba(points)
        elif hasattr(estimator, "decision_function"):
            margins = estimator.decision_function(points)
            scores = compute_softmax(np.c_[np.zeros(len(points)), margins] if margins.ndim == 1 else margins)
        else:
            scores = estimator.predict(points)[:, None] == estimator.classes_
    votes = replace_nan_votes(np.asarray(scores, np.float64))
    if np.isinf(votes).any():
        is_infinite = np.isinf(votes).any(axis=1, keepdims=True)
        record_fallback("infinite_votes", int(is_infinite.sum()))
        votes = np.where(is_infinite, np.isinf(votes), votes)
    proba = np.zeros((len(points), n_classes))
    proba[:, estimator.classes_] = normalise_rows(votes)
    return proba
