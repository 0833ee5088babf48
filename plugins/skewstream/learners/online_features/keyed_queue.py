"""A bounded queue of float vectors whose items are also linked by key."""

import numpy as np

from platform_core import Floats, Ints
from skewstream.fast.jit import inline
from skewstream.fast.structs import Matrix, Pool, Record, Struct, inlined, interpreted
from skewstream.fast.votes import copy, fill

NO_ITEM = 0
"""The null item index. Item indices start at 1."""
_INITIAL_CAPACITY = 64
_SLOTS_PER_ITEM = 2
_MAX_LOAD = 0.75
"""Compaction frees at least the rest of the ring buffer or hash table, which amortises its cost."""


@inline
def hash_value(value: float, seed: int) -> int:
    """Return a 64-bit hash of `value`, chained to the hash `seed`.

    It is the SplitMix64 finaliser, a bijection, so distinct values do not collide under one `seed`.
    """
    canonical_value = np.nan if np.isnan(value) else value + 0.0  # -0.0 + 0.0 is 0.0
    bits = np.float64(canonical_value).view(np.uint64) ^ np.int64(seed).view(np.uint64)
    bits += np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.uint64(bits ^ (bits >> np.uint64(31))).view(np.int64))


class KeyLink(Record):
    """An item's node in the doubly linked list of its key."""

    key: int
    next_item: int
    previous_item: int
    oldest_item: int
    """The head of the list. It is valid in the newest item only."""
    is_removed: bool


class KeyedQueue(Struct):
    """One FIFO queue per key, in a shared ring buffer. All operations take amortised constant time.

    Each item has an index in `range(first, stop)`. If items are not removed in the order in which they were
    pushed, `push_item` may change the indices.

    Args:
        payload_length: The number of floats per item.
        max_megabytes: The limit on the size of the buffers, which double as needed.
    """

    links: Pool[KeyLink]
    payloads: Matrix
    slots: Ints
    """A hash table with linear probing of each key's newest item. An index below `first` is a tombstone."""
    used_slot_count: int
    item_count: int
    first: int
    stop: int
    max_capacity: int

    def __init__(self, payload_length: int, max_megabytes: float) -> None:
        self.links = Pool(KeyLink, _INITIAL_CAPACITY)
        self.payloads = np.zeros((_INITIAL_CAPACITY, payload_length))
        self.slots = np.zeros(_SLOTS_PER_ITEM * _INITIAL_CAPACITY, np.int64)
        self.first = 1
        self.stop = 1
        initial_bytes = self.links.memory.nbytes + self.payloads.nbytes + self.slots.nbytes
        doubling_count = max(0, int(np.log2(max_megabytes * 1e6 / initial_bytes)))
        self.max_capacity = _INITIAL_CAPACITY << doubling_count

    @inlined
    def is_empty(self) -> bool:
        """Return whether the queue has no item."""
        return self.first == self.stop

    @inlined
    def is_full(self) -> bool:
        """Return whether `push_item` would exceed the memory limit."""
        return self.stop - self.first == self.max_capacity and self.item_count > _MAX_LOAD * self.max_capacity

    @inlined
    def get_link(self, item: int) -> KeyLink:
        """Return the list node at index `item`."""
        return self.links[item & (len(self.links) - 1)]

    @inlined
    def get_payload(self, item: int) -> Floats:
        """Return a view of the floats at index `item`, which is valid until the next `push_item`."""
        payload: Floats = self.payloads[item & (len(self.links) - 1)]
        return payload

    def find_newest(self, key: int) -> int:
        """Return the index of the newest item of `key`, a result of `hash_value`, or `NO_ITEM`."""
        item = int(self.slots[self._find_slot(key)])
        return NO_ITEM if item == NO_ITEM or self.get_link(item).is_removed else item

    def push_item(self, key: int) -> int:
        """Append an item to the queue of `key` and return its index. The queue must not be full."""
        if self.stop - self.first == len(self.links):
            if self.item_count > _MAX_LOAD * len(self.links):
                self._grow_buffers()
            self._compact_items()
        elif self.used_slot_count > _MAX_LOAD * len(self.slots):
            self._compact_items()
        self.item_count += 1
        return self._link_item(key)

    def _link_item(self, key: int) -> int:
        previous_item = self.find_newest(key)
        item = self.stop
        self.stop += 1
        link = self.get_link(item)
        link.key = key
        link.next_item = NO_ITEM
        link.previous_item = previous_item
        link.oldest_item = item
        link.is_removed = False
        if previous_item != NO_ITEM:
            link.oldest_item = self.get_link(previous_item).oldest_item
            self.get_link(previous_item).next_item = item
        slot = self._find_slot(key)
        if self.slots[slot] == NO_ITEM:
            self.used_slot_count += 1
        self.slots[slot] = item
        return item

    def remove_oldest(self, key: int) -> None:
        """Remove the oldest item of `key`, which must have one."""
        newest_link = self.get_link(self.find_newest(key))
        oldest_link = self.get_link(newest_link.oldest_item)
        oldest_link.is_removed = True
        self.item_count -= 1
        newest_link.oldest_item = oldest_link.next_item
        while self.first < self.stop and self.get_link(self.first).is_removed:
            self.first += 1

    def _find_slot(self, key: int) -> int:
        """Return the slot of `key`, or the empty slot in which it belongs."""
        mask = len(self.slots) - 1
        slot = key & mask
        while self.slots[slot] != NO_ITEM:
            if self.slots[slot] >= self.first and self.get_link(self.slots[slot]).key == key:
                break
            slot = (slot + 1) & mask
        return slot

    def _compact_items(self) -> None:
        """Close the gaps of removed items, and rebuild the hash table without its tombstones."""
        old_stop = self.stop
        self.stop = self.first
        fill(self.slots, NO_ITEM)
        self.used_slot_count = 0
        for item in range(self.first, old_stop):
            if not self.get_link(item).is_removed:
                copy(self.get_payload(self._link_item(self.get_link(item).key)), self.get_payload(item))

    @interpreted
    def _grow_buffers(self) -> None:
        """Double the capacity. Tiling keeps every item at its index modulo the new capacity."""
        links = Pool(KeyLink, 2 * len(self.links))
        links.memory.reshape(2, -1)[:] = self.links.memory
        self.links = links
        self.payloads = np.tile(self.payloads, (2, 1))
        self.slots = np.zeros(_SLOTS_PER_ITEM * len(links), np.int64)
