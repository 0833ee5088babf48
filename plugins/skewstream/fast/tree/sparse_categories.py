"""Per-class value weights of nominal features whose cardinality is too high for a dense table."""

from typing import Annotated

from platform_core import Floats, Ints
from skewstream.fast.structs import Fixed, Pool, Record, Struct, interpreted
from skewstream.fast.votes import fill

NO_ENTRY = 0
"""No entry has index 0, so zeroed cells represent empty trees."""


class SparseCountEntry(Record):
    """The weight of one value in one class."""

    value: int
    label: int
    weight: float
    next_class: int
    """The entry of the same value in another class. Only a value's first entry is a tree node."""
    next_value: int
    """Links a tree's values from its root, for enumeration. It also links the free list."""
    branches: Annotated[Ints, Fixed(4)]


SPARSE_ENTRY_BYTES = int(SparseCountEntry._dtype.itemsize)


class SparseCategoryCounts(Struct):
    """A forest of digital search trees, each identified by its root. Each level consumes two bits."""

    entries: Pool[SparseCountEntry]
    n_used: int
    first_free: int
    is_frozen: bool
    """Whether the memory limit is reached: no entries are allocated except from the free list."""

    def __init__(self) -> None:
        self.entries = Pool(SparseCountEntry, 1)
        self.clear_entries()

    def clear_entries(self) -> None:
        self.n_used = 1
        self.first_free = NO_ENTRY
        self.is_frozen = False

    def write_weights(self, root: int, value: int, class_weights: Floats) -> None:
        fill(class_weights, 0.0)
        entry = self._find_value(root, value)[0]
        while entry != NO_ENTRY:
            class_weights[self.entries[entry].label] = self.entries[entry].weight
            entry = self.entries[entry].next_class

    def sum_value_weights(self, first_entry: int) -> float:
        """Return a value's weight summed over classes, given its `first_entry`."""
        weight = 0.0
        while first_entry != NO_ENTRY:
            weight = weight + self.entries[first_entry].weight
            first_entry = self.entries[first_entry].next_class
        return weight

    def add(self, root: int, value: int, y: int, weight: float) -> int:
        """Add `weight` to `value` in class `y`. Return the root, which is new if the tree was empty."""
        first_entry, parent, branch = self._find_value(root, value)
        entry = first_entry
        while entry != NO_ENTRY and self.entries[entry].label != y:
            entry = self.entries[entry].next_class
        if entry == NO_ENTRY:
            if self.is_frozen and self.first_free == NO_ENTRY:
                return root
            entry = self._allocate_entry(value, y)
            if first_entry != NO_ENTRY:
                self.entries[entry].next_class = self.entries[first_entry].next_class
                self.entries[first_entry].next_class = entry
            elif root != NO_ENTRY:
                self.entries[parent].branches[branch] = entry
                self.entries[entry].next_value = self.entries[root].next_value
                self.entries[root].next_value = entry
        self.entries[entry].weight += weight
        return entry if root == NO_ENTRY else root

    def release_tree(self, root: int) -> None:
        while root != NO_ENTRY:
            entry = root
            root = self.entries[root].next_value
            while entry != NO_ENTRY:
                self.entries[entry].next_value = self.first_free
                self.first_free = entry
                entry = self.entries[entry].next_class

    def _find_value(self, root: int, value: int) -> tuple[int, int, int]:
        """Return the first entry of `value` or `NO_ENTRY`, and the parent and branch of its position."""
        entry = root
        parent = NO_ENTRY
        branch = 0
        digits = value
        while entry != NO_ENTRY and self.entries[entry].value != value:
            parent = entry
            branch = digits & 3
            digits = digits >> 2
            entry = self.entries[parent].branches[branch]
        return entry, parent, branch

    def _allocate_entry(self, value: int, y: int) -> int:
        index = self.first_free
        if index == NO_ENTRY:
            index = self.n_used
            self.n_used = self.n_used + 1
            if index == len(self.entries):
                self._reserve_entries(256 + index * 3 // 2)
        else:
            self.first_free = self.entries[index].next_value
        entry = self.entries[index]
        entry.value = value
        entry.label = y
        entry.weight = 0.0
        entry.next_class = NO_ENTRY
        entry.next_value = NO_ENTRY
        fill(entry.branches, NO_ENTRY)
        return index

    @interpreted
    def _reserve_entries(self, length: int) -> None:
        self.entries = self.entries.copy_enlarged(length)
