"""The base class of compiled classifiers, and the row type that they take."""

import secrets
from typing import Any

import numpy as np

from platform_core import Floats, Schema, SkewstreamError
from skewstream.fast.compiler.ownership import walk_structs
from skewstream.fast.lanes import LANES, load, store
from skewstream.fast.structs import Bools, Matrix, Struct, inlined, interpreted, virtual
from skewstream.fast.tree.feature_cache import FeatureCache
from skewstream.fast.votes import argmax, copy

MAX_BATCH_ROWS = 128
_MAX_BATCH_VALUES = 2**14
"""Limits the rows in a batch of wide data, so that the batch stays in the CPU cache."""


class Row(Struct):
    """The feature values of one instance, with a serial number on which models key their caches.

    Args:
        n_features: The number of features.
    """

    values: Floats
    """The feature values. Each is a number, a category index, or NaN if missing."""
    serial: int
    feature_cache: FeatureCache
    """Shared by all trees that observe every feature."""

    # A batch is a few consecutive rows, which a tree routes together. It never affects a result.
    is_batch_requested: bool
    """Set by a tree that is large enough to gain. Until then, the row's owner fills no batch."""
    batch: Matrix
    batch_size: int
    batch_serial: int
    batch_index: int
    selected_serial: int
    """Equal to `serial` while `values` are those of `batch[batch_index]`."""

    def __init__(self, n_features: int) -> None:
        self.values = np.zeros(n_features)
        self.batch = np.zeros((0, n_features))
        self.feature_cache = FeatureCache(n_features)
        self.serial = 1 + secrets.randbits(62)  # random, so that two rows do not share a serial number

    def __getstate__(self) -> dict[str, Any]:
        """Omit the batch, so that a model file holds none of its rows."""
        return super().__getstate__() | {"batch": self.batch[:0], "batch_size": 0, "selected_serial": 0}

    def __getitem__(self, feature: int) -> float:
        return float(self.values[feature])

    def __len__(self) -> int:
        return len(self.values)

    @inlined
    def changed(self) -> None:
        """Increment the serial number. Call it after writing to `values`."""
        self.serial += 1

    @inlined
    def take(self, values: Floats) -> None:
        """Copy `values` into the row and increment the serial number.

        Args:
            values: One value per feature. They are not validated.
        """
        copy(self.values, values)
        self.changed()

    @inlined
    def _start_batch(self, max_size: int) -> int:
        """Start a batch of at most `max_size` rows, and return its size. The caller then fills `batch`."""
        if not len(self.batch):
            self._allocate_batch()
        self.changed()
        self.batch_serial = self.serial
        self.batch_size = min(max_size, len(self.batch))
        return self.batch_size

    @interpreted
    def _allocate_batch(self) -> None:
        row_count = np.clip(_MAX_BATCH_VALUES // max(1, len(self)), 1, MAX_BATCH_ROWS)
        self.batch = np.zeros((row_count, len(self)))

    @inlined
    def _select_batch_row(self, index: int) -> None:
        """Copy row `index` of the batch to `values`."""
        values = self.values
        source = self.batch[index]
        if len(values) < LANES:
            copy(values, source)
        else:
            for j in range(0, len(values), LANES):
                start = min(j, len(values) - LANES)  # the last vector may overlap the previous one
                store(values, start, load(source, start))
        self.changed()
        self.batch_index = index
        self.selected_serial = self.serial

    @inlined
    def _find_next_batch_index(self) -> int:
        """Return the index of the batch's next row, or 0 if a new batch must be started."""
        return self.batch_index + 1 if self._is_in_batch() and self.batch_index + 1 < self.batch_size else 0

    @inlined
    def _is_in_batch(self) -> bool:
        return self.selected_serial == self.serial


class Model(Struct):
    """The state and compiled methods of a classifier.

    Subclasses implement `_predict` and `_learn`. Callers use `predict`, `votes_for`, `learn` and `reset`. The
    votes for the latest row are cached, so code need not pass predictions around.

    Args:
        schema: The stream's features and classes.
    """

    votes: Floats
    """One non-negative score per class, written by `_predict`."""
    cached_row_serial: int
    """The serial number of the row for which `votes` is valid, or 0."""
    outgrows_cache: bool
    """Whether the model is too large for the CPU cache, which enables `_prefetch`."""
    signal: int
    """Set it to `DRIFT` or `WARNING` while learning to record an event in the run."""

    def __init__(self, schema: Schema) -> None:
        self.votes = np.zeros(schema.n_classes)

    @virtual
    def _predict(self, x: Row) -> None:
        """Write one non-negative vote per class, on any scale, to `self.votes`. All zeros abstain."""

    @virtual
    def _learn(self, x: Row, y: int, weight: float) -> None:
        """Update the model with row `x` of class `y`. `weight` is positive."""

    @virtual
    def _reset(self) -> None:
        """Restore the untrained state. The default rebuilds the model in Python, in about a millisecond."""
        self._rebuild_state()

    @virtual
    def _prefetch(self, x: Row) -> None:
        """Prefetch the memory that `x` will access. Called only if `outgrows_cache` is set."""

    @virtual
    def wants_label(self, x: Row) -> bool:
        """Return whether the model requests the label of row `x`. The default is True."""
        return True

    @virtual
    def _observe(self, x: Row) -> None:
        """Update the model with the unlabelled row `x`."""

    @inlined
    def prefetch(self, x: Row) -> None:
        """Prefetch the memory that row `x` will access, without changing any result.

        Call it on all members before using any, so that their cache misses overlap.
        """
        if self.outgrows_cache:
            self._prefetch(x)

    @inlined
    def predict(self, x: Row) -> int:
        """Return the index of the class with the highest vote for row `x`."""
        return argmax(self.votes_for(x))

    @inlined
    def error(self, x: Row, y: int) -> float:
        """Return 1.0 if the current prediction for row `x` differs from class `y`, else 0.0."""
        return 1.0 if self.predict(x) != y else 0.0

    @inlined
    def votes_for(self, x: Row) -> Floats:
        """Return `votes` for row `x`, calling `_predict` unless they are cached."""
        if self.cached_row_serial != x.serial:
            self._predict(x)
            self.cached_row_serial = x.serial
        return self.votes

    @inlined
    def learn(self, x: Row, y: int, weight: float) -> None:
        """Update the model with a labelled row.

        Args:
            x: The row.
            y: The class index.
            weight: The instance weight. Unless it is positive, the call has no effect.
        """
        if weight > 0:
            self._learn(x, y, weight)
            self.cached_row_serial = 0

    @inlined
    def observe(self, x: Row) -> None:
        """Update the model with the unlabelled row `x`."""
        self._observe(x)
        self.cached_row_serial = 0

    @inlined
    def reset(self) -> None:
        """Restore the untrained state."""
        self._reset()
        self.cached_row_serial = 0

    @interpreted
    def raise_negative_vote_error(self) -> None:
        """Raise a `SkewstreamError` that names the learner and shows `votes`."""
        learner = vars(self)["build"].args[0]
        raise SkewstreamError(f"{learner.name} gave a negative vote: {self.votes.tolist()}.")

    @interpreted
    def _rebuild_state(self) -> None:
        build = vars(self)["build"]
        memory_budget = sum(model.max_bytes for model in _find_bounded_models(self)) or np.inf
        self.copy_state_from(build())
        divide_memory_budget(self, memory_budget)

    @interpreted
    def facts(self) -> dict[str, float]:
        """Return named statistics for the run's summary."""
        return {}


class SubspaceModel(Model):
    """A model that uses only the `visible` features. Reset it after changing them.

    Args:
        schema: The stream's features and classes.
    """

    visible: Bools
    """Whether the model uses each feature. All are True initially."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.visible = np.ones(schema.n_features, dtype=np.bool_)

    @interpreted
    def _rebuild_state(self) -> None:
        visible = self.visible
        super()._rebuild_state()
        self.visible = visible


class BoundedModel(SubspaceModel):
    """A model that grows with the stream until it reaches its share of the learner's memory budget.

    Args:
        schema: The stream's features and classes.
    """

    max_bytes: float
    """The model's memory limit. Set it in `__init__`; the learner then lowers it to the model's share."""


def _find_bounded_models(root: Model) -> list[BoundedModel]:
    return [struct for struct in walk_structs(root) if isinstance(struct, BoundedModel)]


def divide_memory_budget(root: Model, budget_bytes: float) -> None:
    """Limit each `BoundedModel` in `root` to an equal share of `budget_bytes`.

    The shares are fixed, so that a member's results do not depend on when the other members run.
    """
    models = _find_bounded_models(root)
    for model in models:
        model.max_bytes = min(model.max_bytes, budget_bytes / len(models))


class Masked(SubspaceModel):
    """Restricts any model to the `visible` features by setting the others to 0. The time is never masked.

    Args:
        schema: The features and classes of `inner`. Any further features of a row are dropped.
        inner: The model that receives the masked rows.
    """

    inner: Model
    masked_row: Row
    source_row_serial: int
    has_time_feature: bool

    def __init__(self, schema: Schema, inner: Model) -> None:
        super().__init__(schema)
        self.inner = inner
        self.masked_row = Row(schema.n_features)
        self.has_time_feature = schema.has_time_feature

    @inlined
    def _mask_row(self, x: Row) -> Row:
        if self.source_row_serial != x.serial:
            values = x.values
            masked_values = self.masked_row.values
            visible = self.visible
            for j in range(len(masked_values)):
                masked_values[j] = values[j] if visible[j] else 0.0
            if self.has_time_feature:
                masked_values[len(masked_values) - 1] = values[len(masked_values) - 1]
            self.masked_row.changed()
            self.source_row_serial = x.serial
        return self.masked_row

    def _predict(self, x: Row) -> None:
        copy(self.votes, self.inner.votes_for(self._mask_row(x)))

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.inner.learn(self._mask_row(x), y, weight)

    def _observe(self, x: Row) -> None:
        self.inner.observe(self._mask_row(x))

    def _reset(self) -> None:
        self.inner.reset()
        self.source_row_serial = 0
