"""Base classes and utilities of the batch learners: degenerate tables, member fitting and row counts."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import ClassVar

import numpy as np

from platform_core import (
    NO_LABEL,
    BatchLearner,
    Component,
    Feature,
    FeatureMap,
    Floats,
    Ints,
    Pool,
    Resampler,
    Schema,
    record_fallback,
)
from platform_core.fallbacks import collect_fallbacks
from platform_core.utils.serialised_size import measure_serialised_size
from skewstream.tables.table import Table

fit_callback: ContextVar[Callable[[Table], None]] = ContextVar("fit_callback", default=lambda table: None)
"""A callback that receives each table on which a learner or member is fitted. Reporters set it."""


class TableLearner(BatchLearner):
    """Base class of batch learners that are fitted only on tables with at least two classes.

    A subclass implements `_fit` and `_proba`. Fitted on a single class, the learner predicts that class.
    Fitted on no rows, it predicts uniform probabilities.
    """

    takes_weights: ClassVar[bool] = True
    """Whether `_fit` supports row weights. If not, rows are repeated in proportion to their weights."""
    min_classes: ClassVar[int] = 2
    """The minimum number of classes for which `_fit` is called."""

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        self.schema = schema
        self.rows_used = 0
        self._cached_size_bytes: int | None = None
        self._seed = int(rng.integers(2**63))
        self._constant_proba: Floats | None = np.full(schema.n_classes, 1 / schema.n_classes)
        load_dependencies(self)

    def reset(self) -> None:
        """Reset the random generator and the fitted state, so that a fit is independent of earlier fits."""
        self.rng = np.random.default_rng(self._seed)
        self._constant_proba = None
        self._cached_size_bytes = None
        self.rows_used = 0

    def fit(self, X: Floats, y: Ints, weights: Floats | None = None) -> None:
        self.require_valid_weights(weights)
        self.reset()
        table = Table.from_arrays(self.schema, X, y, weights)
        if not self.takes_weights:
            table = table.to_unweighted(self.rng)
        fit_callback.get()(table)
        if len(table.classes) >= self.min_classes:
            self._fit(table)
        else:
            record_fallback("single_class_tables")
            votes = table.sizes if len(table) else np.ones(self.schema.n_classes)
            self._constant_proba = votes / votes.sum()
        self.rows_used = self.rows_used or len(table)

    def predict_proba(self, X: Floats) -> Floats:
        if self._constant_proba is not None:
            return np.tile(self._constant_proba, (len(X), 1))
        if len(X) == 0:
            return np.empty((0, self.schema.n_classes))
        return self._proba(np.ascontiguousarray(X, np.float64))

    def facts(self) -> dict[str, float]:
        return {"rows_used": self.rows_used}

    def size_bytes(self) -> int | None:
        self._cached_size_bytes = self._cached_size_bytes or measure_serialised_size(self)
        return self._cached_size_bytes

    def _fit(self, table: Table) -> None:
        """Fit the model on `table`, which has at least `min_classes` classes."""
        raise NotImplementedError

    def _proba(self, X: Floats) -> Floats:
        """Return the probabilities for the non-empty `X`, with one column per class of the schema."""
        raise NotImplementedError

    def fit_member(self, base: BatchLearner, table: Table) -> BatchLearner:
        """Return a fitted clone of `base`, and add its training rows to `rows_used`.

        Args:
            base: The batch learner to clone.
            table: The training set.
        """
        member = fit_clone(base, table, self.rng)
        self.rows_used += int(member.facts().get("rows_used", len(table)))
        return member


class SemiSupervised(TableLearner):
    """Base class of learners whose `_fit` may also read the rows in `unlabelled`.

    A label budget is spent on random rows.
    """

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self.unlabelled: Floats = np.empty((0, schema.n_features))

    def check_unlabelled_rows(self) -> bool:
        """Return whether `unlabelled` has rows. If it has none, count the fit in `supervised_fits`."""
        record_fallback("supervised_fits", len(self.unlabelled) == 0)
        return len(self.unlabelled) > 0

    def fit_pool(self, pool: Pool) -> None:
        pool.ask(pool.unlabelled)
        self.unlabelled = pool.X[pool.unlabelled]
        self.fit(pool.X, pool.y)
        self.unlabelled = self.unlabelled[:0].copy()


def fit_clone(base: BatchLearner, table: Table, rng: np.random.Generator) -> BatchLearner:
    """Return a clone of `base` fitted on `table`, with a generator spawned from `rng`.

    `table` may contain unlabelled rows.
    """
    learner = base.clone()
    learner.start(table.schema, rng.spawn(1)[0])
    if (table.y == NO_LABEL).any():
        learner.fit_pool(Pool(*table[rng.permutation(len(table))].block))
    else:
        learner.fit(table.X, table.y, table.weights if (table.weights != 1).any() else None)
    return learner


def predict_out_of_fold(base: BatchLearner, table: Table, n_folds: int, rng: np.random.Generator) -> Floats:
    """Return each row's probabilities from a clone of `base` fitted on the other `n_folds` − 1 folds."""
    proba = np.empty((len(table), table.schema.n_classes))
    for train, test in table.folds(n_folds, rng):
        proba[test] = fit_clone(base, table[train], rng).predict_proba(table.X[test])
    return replace_nan_votes(proba)


def predict_labels(proba: Floats) -> Ints:
    """Return the most probable class of each row of `proba`. NaN counts as 0."""
    labels: Ints = replace_nan_votes(proba).argmax(axis=1)
    return labels


def replace_nan_votes(votes: Floats) -> Floats:
    """Return `votes` with NaN replaced by 0, and count the affected rows in `nan_votes`."""
    is_nan = np.isnan(votes)
    if not is_nan.any():
        return votes
    record_fallback("nan_votes", int(is_nan.any(axis=1).sum()))
    return np.where(is_nan, 0.0, votes)


def compute_recalls(y: Ints, predicted: Ints) -> Floats:
    """Return the recall of each class that occurs in `y`."""
    sizes = np.bincount(y)
    return np.bincount(y, y == predicted)[sizes > 0] / sizes[sizes > 0]


def normalise_rows(votes: Floats) -> Floats:
    """Return `votes` with each row scaled to sum to 1. A row of zeros becomes uniform."""
    totals = np.einsum("ij->i", votes)[:, None]
    if not totals.all():
        record_fallback("zero_vote_rows", int(np.count_nonzero(totals == 0)))
        return normalise_rows(np.where(totals == 0, 1.0, votes))
    proba: Floats = votes / totals
    return proba


def compute_softmax(scores: Floats) -> Floats:
    """Return the softmax of each row of `scores`."""
    return normalise_rows(np.exp(scores - scores.max(axis=1, keepdims=True)))


_preloaded_types: set[type] = set()


def load_dependencies(component: Component) -> None:
    """Run each built-in batch method within `component` on a tiny table, once per process.

    Call it from `start`, so that importing libraries and compiling kernels is not timed as training.
    """
    component_type = type(component)
    if component_type not in _preloaded_types:
        _preloaded_types.add(component_type)
        has_defaults = not any(
            parameter.field.is_required() for parameter in component_type.get_parameters().values()
        )
        if has_defaults and component_type.__module__.startswith("skewstream."):
            with collect_fallbacks({}):  # the warm-up is not part of any run
                _run_warm_up(component_type())
    for value in component.arguments.values():
        for nested_value in value if isinstance(value, list) else [value]:
            if isinstance(nested_value, Component):
                load_dependencies(nested_value)


def _run_warm_up(component: Component) -> None:
    """Fit or apply `component` on a table of 12 random rows."""
    rng = np.random.default_rng(0)
    schema = Schema((Feature("a"), Feature("b")), ("majority", "minority"))
    table = Table.from_arrays(schema, rng.random((12, 2)), np.repeat([0, 1], [8, 4]))
    if isinstance(component, TableLearner):
        fit_clone(component, table, rng).predict_proba(table.X)
    elif isinstance(component, Resampler):
        component.resample(schema, *table.block, rng)
    elif isinstance(component, FeatureMap):
        component.fit(schema, *table.block, rng)
