"""The base classes of features that depend on earlier rows, and are stored until the label arrives."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Schema
from skewstream.fast.jit import inline
from skewstream.fast.model import Row
from skewstream.fast.pending import merge_evicted_rows
from skewstream.fast.structs import inlined, interpreted, virtual
from skewstream.fast.votes import copy
from skewstream.learners.online_features.base import FeatureLearner, FeatureModel
from skewstream.learners.online_features.keyed_queue import NO_ITEM, KeyedQueue, hash_value

_REGISTERED = 0.0
"""The status of a pending row that a protocol will release once, with or without its label."""
_OBSERVED = 1.0
"""The status of a pending row that the base model has observed, and whose label may follow."""


class StatefulFeatureLearner(FeatureLearner):
    """Base class of feature wrappers whose model is a `StatefulFeatureModel`."""

    max_pending_mb: Annotated[
        float,
        Field(
            gt=0, le=1e6, description="The memory limit, in MB, for the features of rows that await a label."
        ),
    ] = 200.0

    @property
    def tracks_arrivals(self) -> bool:
        return True


@inline
def _hash_row(x: Row) -> int:
    digest = 0
    for j in range(len(x.values)):
        digest = hash_value(x.values[j], digest)
    return digest


@inline
def _derive_released_key(key: int) -> int:
    """Return the key of a row that a protocol has released without a label, given its hash `key`.

    A separate key keeps such a row from taking the label of an identical row that is still registered.
    """
    return hash_value(1.0, key)


class StatefulFeatureModel(FeatureModel):
    """Computes each row's features once, on arrival, and trains the base model on exactly those.

    A registered or observed row is pending: its features are stored under a hash of its values. A labelled
    row that matches a pending one has a late label. Any other labelled row arrives with its label.
    """

    pending_features: KeyedQueue
    """Each payload holds a row's new features, followed by its status."""
    evicted_row_count: int

    def __init__(self, settings: StatefulFeatureLearner, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings, schema, rng)
        self.pending_features = KeyedQueue(self.new_feature_count + 1, settings.max_pending_mb)

    @virtual
    def _add_row(self, x: Row) -> None:
        """Update the statistics with the arriving row `x`. It is called once per row."""

    @virtual
    def _add_label(self, x: Row, y: int, weight: float) -> None:
        """Update the statistics with the label `y` of the row `x`."""

    def register_arrival(self, x: Row) -> None:
        self._process_arrival(x)
        self._store_features(_hash_row(x), _REGISTERED)
        self.source_row_serial = x.serial  # a label query for `x` must use the features that were tested
        self.register_base_row()

    def _learn(self, x: Row, y: int, weight: float) -> None:
        key = _hash_row(x)
        item = self._find_pending_item(key)
        if item == NO_ITEM:
            item = self._find_pending_item(_derive_released_key(key))
        if item == NO_ITEM:
            self._process_arrival(x)
        else:
            self._restore_base_row(x, item)
            self._remove_pending_item(item)
        self.teach(self.base_row, y, weight)
        self._add_label(x, y, weight)

    def _observe(self, x: Row) -> None:
        key = _hash_row(x)
        item = self._find_pending_item(key)
        if item != NO_ITEM and self.pending_features.get_payload(item)[self.new_feature_count] == _REGISTERED:
            self._restore_base_row(x, item)
            self._remove_pending_item(item)
            key = _derive_released_key(key)  # its label may still arrive once the model is served
        else:
            self._process_arrival(x)
        self._store_features(key, _OBSERVED)
        self.observe_base_row()

    def _process_arrival(self, x: Row) -> None:
        """Fill `base_row` for the arriving row `x`, and then add `x` to the statistics."""
        self.compute_base_row(x)
        self.source_row_serial = 0
        self._add_row(x)

    def _store_features(self, key: int, status: float) -> None:
        """Store the new features in `base_row` as pending under `key`. Evict the oldest row if necessary."""
        pending = self.pending_features
        if pending.is_full():
            self._remove_pending_item(pending.first)
            self.evicted_row_count += 1
        payload = pending.get_payload(pending.push_item(key))
        copy(payload[: self.new_feature_count], self.get_new_features())
        payload[self.new_feature_count] = status

    def _find_pending_item(self, key: int) -> int:
        """Return the index of the oldest pending row under `key`, or `NO_ITEM`."""
        pending = self.pending_features
        newest_item = NO_ITEM if pending.is_empty() else pending.find_newest(key)
        return NO_ITEM if newest_item == NO_ITEM else pending.get_link(newest_item).oldest_item

    @inlined
    def _remove_pending_item(self, item: int) -> None:
        self.pending_features.remove_oldest(self.pending_features.get_link(item).key)

    def _restore_base_row(self, x: Row, item: int) -> None:
        """Fill `base_row` from `x` and the features of the pending row at index `item`."""
        copy(self.get_new_features(), self.pending_features.get_payload(item))
        self.copy_retained_columns(x)
        self.source_row_serial = 0

    @interpreted
    def facts(self) -> dict[str, float]:
        return merge_evicted_rows(self.base.facts(), self.evicted_row_count)
