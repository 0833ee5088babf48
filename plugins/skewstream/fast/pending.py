"""Storage of predictions until their labels arrive, and the wrapper that learns from them."""

import numpy as np

from platform_core import NO_LABEL, Floats, Ints, Learner, Schema
from skewstream.fast.jit import inline
from skewstream.fast.model import Row
from skewstream.fast.structs import Matrix, Struct, inlined, interpreted, virtual
from skewstream.fast.votes import copy, normalise_votes
from skewstream.fast.wrapper import Wrapper

EVICTED_ROWS = "evicted_pending_rows"
"""The name of the fact that counts the rows whose stored values were discarded before a label arrived."""
MAX_HASH = 2**63 - 1
MAX_BYTES = 2**25
"""The size beyond which `PendingPredictions` evicts old predictions instead of growing."""
_BUCKET_SIZE = 16
_INITIAL_SLOT_COUNT = 256
_UNORDERED_LABEL_PENALTY = 1000
"""The number of labels in order that make up for one that arrives after the label of a later prediction."""
_MAX_UNORDERED_COUNTDOWN = 20_000
_FREE = 0
"""The key of an unused slot."""


@inline
def hash_row(x: Row) -> int:
    """Return a hash of the feature values of `x`, from 1 to `MAX_HASH`."""
    words = x.values.view(np.int64)
    digest = 1
    for j in range(len(words)):
        word = int(words[j])
        digest = ((digest ^ word ^ (word >> 32)) * 0x2545F4914F6CDD1D) & MAX_HASH
        digest ^= digest >> 29
    return max(digest, 1)


def merge_evicted_rows(facts: dict[str, float], evicted_count: int) -> dict[str, float]:
    """Return a base model's `facts` with the higher of its own count of evicted rows and `evicted_count`."""
    return facts | {EVICTED_ROWS: max(facts.get(EVICTED_ROWS, 0.0), float(evicted_count))}


class PendingPredictions(Struct):
    """A set-associative hash table of the latest prediction for each row that awaits its label.

    A label is late if the model has been updated and has then predicted again since the row was predicted.
    Predicting a batch and then learning it therefore stays equivalent to test-then-train. The table grows
    only after a late label, so predictions that are never labelled need no memory otherwise.

    Args:
        n_classes: The number of classes.
    """

    keys: Ints
    epochs: Ints
    """The value of `epoch` when each slot was written, or -1 if it is free."""
    probabilities: Matrix
    max_slot_count: int
    epoch: int
    """The number of times that a prediction has followed an update."""
    is_updated: bool
    """Set it whenever the model learns a label."""
    has_late_labels: bool
    """Whether any label has been late."""
    evicted_count: int
    """The number of predictions that were discarded at `max_slot_count`."""
    label_epoch: int
    """The epoch of the prediction whose label arrived last."""
    unordered_countdown: int
    """The number of labels that must still arrive in order before `has_ordered_labels` is True."""

    def __init__(self, n_classes: int) -> None:
        self.keys = np.zeros(_INITIAL_SLOT_COUNT, np.int64)
        self.epochs = np.full(_INITIAL_SLOT_COUNT, -1)
        self.probabilities = np.zeros((_INITIAL_SLOT_COUNT, n_classes))
        self.max_slot_count = MAX_BYTES // (8 * (n_classes + 2))

    def store_prediction(self, key: int, proba: Floats) -> None:
        """Store the probabilities `proba` of the row whose hash is `key`."""
        self.epoch += self.is_updated
        self.is_updated = False
        slot = self._find_slot(key)
        if self.keys[slot] not in (key, _FREE):
            if not self.has_late_labels:
                slot = self._choose_geometric_slot(key)
            elif 2 * len(self.keys) <= self.max_slot_count:
                self._grow_table()
                slot = self._find_slot(key)
            else:
                self.evicted_count += 1
        self.keys[slot] = key
        self.epochs[slot] = self.epoch
        copy(self.probabilities[slot], proba)

    def pop_late_prediction(self, key: int, proba: Floats) -> bool:
        """Remove the prediction for `key`. If its label is late, copy it to `proba` and return True.

        A prediction of the untrained model is not returned, since it says nothing about later ones.
        """
        slot = self._find_slot(key)
        if self.keys[slot] != key:
            return False
        epoch = int(self.epochs[slot])
        self.keys[slot] = _FREE
        self.epochs[slot] = -1
        self.has_late_labels |= epoch < self.epoch
        change = _UNORDERED_LABEL_PENALTY if epoch < self.label_epoch else -1
        self.unordered_countdown = min(max(self.unordered_countdown + change, 0), _MAX_UNORDERED_COUNTDOWN)
        self.label_epoch = epoch
        if 0 < epoch < self.epoch:
            copy(proba, self.probabilities[slot])
            return True
        return False

    @inlined
    def has_ordered_labels(self) -> bool:
        """Return whether recent labels arrived in prediction order. If not, they may cluster by class."""
        return self.unordered_countdown == 0

    def _find_slot(self, key: int) -> int:
        """Return the slot that holds `key`; otherwise a free slot of its bucket, or else the oldest."""
        first_slot = key & (len(self.keys) - _BUCKET_SIZE)
        oldest_slot = first_slot
        for slot in range(first_slot, first_slot + _BUCKET_SIZE):
            if self.keys[slot] == key:
                return slot
            if self.epochs[slot] < self.epochs[oldest_slot]:
                oldest_slot = slot
        return oldest_slot

    def _choose_geometric_slot(self, key: int) -> int:
        """Return slot j of the bucket of `key` with probability 2⁻ʲ⁻¹, so that some old entries survive."""
        offset = 0
        while offset < _BUCKET_SIZE - 1 and (key >> (32 + offset)) & 1:
            offset += 1
        return (key & (len(self.keys) - _BUCKET_SIZE)) + offset

    @interpreted
    def _grow_table(self) -> None:
        """Double the capacity. Of each entry's two copies, only the one in its new bucket is kept."""
        keys = np.tile(self.keys, 2)
        is_in_bucket = (keys ^ np.arange(len(keys))) & (len(keys) - _BUCKET_SIZE) == 0
        self.keys = np.where(is_in_bucket, keys, _FREE)
        self.epochs = np.where(is_in_bucket, np.tile(self.epochs, 2), -1)
        self.probabilities = np.tile(self.probabilities, (2, 1))


class PostProcessor(Wrapper):
    """A wrapper that transforms its base model's probabilities, and learns from their out-of-sample values.

    Subclasses implement `_transform` and `_update`. If a label is late, `_update` receives the probabilities
    from when the row was predicted. Otherwise it receives the current ones, from before the base learns the
    row.

    Args:
        base: The learner from which the base model is built.
        schema: The stream's features and classes.
        rng: The source of random seeds.
    """

    pending: PendingPredictions
    base_proba: Floats
    is_trained: bool

    def __init__(self, base: Learner, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(base, schema, rng)
        self.pending = PendingPredictions(schema.n_classes)
        self.base_proba = np.zeros(schema.n_classes)

    @virtual
    def _transform(self, x: Row) -> None:
        """Write the votes for row `x`, given `base_proba`."""

    @virtual
    def _update(self, x: Row, y: int, weight: float) -> None:
        """Learn from `base_proba` for row `x` of class `y`, which may be `NO_LABEL`."""

    @interpreted
    def facts(self) -> dict[str, float]:
        return merge_evicted_rows(self.base.facts(), self.pending.evicted_count)

    def _predict(self, x: Row) -> None:
        normalise_votes(self.base_proba, self.base.votes_for(x))
        self.pending.store_prediction(hash_row(x), self.base_proba)
        self._transform(x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self._update_from_prediction(x, y, weight)
        self.teach(x, y, weight)
        self.is_trained = True
        self.pending.is_updated = True

    def _observe(self, x: Row) -> None:
        self._update_from_prediction(x, NO_LABEL, 1.0)
        self.base.observe(x)

    def _update_from_prediction(self, x: Row, y: int, weight: float) -> None:
        if not self.pending.pop_late_prediction(hash_row(x), self.base_proba):
            normalise_votes(self.base_proba, self.base.votes_for(x))
        if self.is_trained:
            self._update(x, y, weight)
