"""Seeded random assignments to structs, made while compiled code holds pointers into them."""

import gc
import pickle
import random
import weakref
from contextlib import suppress

import numpy as np

from platform_core import Floats
from skewstream.fast import Pool, Record, Struct, interpreted
from skewstream.fast.compiler.ownership import free_retired_values, walk_structs
from skewstream.fast.structs import entry, get_compiled_method

LENGTH = 200
"""numpy recycles buffers below 1 KiB without calling `free`, so `MALLOC_PERTURB_` would miss them."""
LIVE_LEAVES = weakref.WeakSet()


class Item(Record):
    value: float


class WideItem(Item):
    extra: float


class Leaf(Struct):
    tag: float
    values: Floats
    items: Pool[Item]

    def __init__(self, tag):
        self.tag = tag
        self.values = np.full(LENGTH, tag)
        self.items = Pool(Item, LENGTH)
        self.items.memory["value"] = tag
        LIVE_LEAVES.add(self)

    def compute_sum(self):
        return self.tag + self.values[LENGTH - 1] + self.items[LENGTH - 1].value


class Branch(Struct):
    leaves: list[Leaf]
    spare: Leaf

    def __init__(self, leaves, spare):
        self.leaves = leaves
        self.spare = spare


class Root(Struct):
    branches: list[Branch]

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.branches = [self.make_branch() for _ in range(3)]

    @interpreted
    def draw_index(self, length: int) -> int:
        return self.rng.randrange(length)

    @interpreted
    def make_leaf(self) -> Leaf:
        return Leaf(float(self.rng.randrange(10**6)))

    def make_branch(self):
        return Branch([self.make_leaf() for _ in range(self.rng.randint(1, 3))], self.make_leaf())

    @interpreted
    def apply_mutations(self) -> None:
        for _ in range(3):
            self.assign_valid_value()
            self.assign_invalid_value()

    def assign_valid_value(self):
        branch = self.rng.choice(self.branches)
        index = self.draw_index(len(branch.leaves))
        leaf = branch.leaves[index]
        match self.draw_index(10):
            case 0:
                branch.leaves[index] = self.make_leaf()
            case 1:
                branch.leaves = [self.make_leaf(), *branch.leaves[:2]]
            case 2:
                branch.leaves[:] = branch.leaves[::-1]
            case 3:
                branch.spare = self.make_leaf()
            case 4:
                leaf.values = leaf.values + 1
            case 5:
                leaf.items = leaf.items.copy_enlarged(len(leaf.items) + 1)
            case 6:
                leaf.copy_state_from(self.make_leaf())
            case 7:
                branch.copy_state_from(self.make_branch())
            case 8:
                self.branches[self.draw_index(3)] = pickle.loads(pickle.dumps(branch))
            case 9:
                self.branches = [self.make_branch(), *self.branches[:2]]

    def assign_invalid_value(self):
        branch = self.rng.choice(self.branches)
        leaf = branch.spare
        unset = Leaf.__new__(Leaf)
        assign, *arguments = self.rng.choice(
            [
                (setattr, branch, "spare", unset),
                (setattr, branch, "spare", None),
                (setattr, branch, "leaves", [leaf, unset]),
                (setattr, branch, "leaves", [leaf, branch]),
                (setattr, leaf, "values", None),
                (setattr, leaf, "items", Pool(WideItem, 1)),
                (setattr, leaf, "python_object", 0),
                (setattr, leaf.items, "memory", np.zeros(1)),
                (setattr, leaf, "_memory", None),
                (setattr, leaf, "__class__", Branch),
                (delattr, leaf, "values"),
                (branch.leaves.__setitem__, 0, unset),
                (branch.leaves.__setitem__, 0, branch),
                (branch.leaves.__setitem__, slice(None), []),
                (self.branches.__setitem__, 0, Branch([unset], leaf)),
                (leaf.items.__setitem__, 0, Pool(WideItem, 1)[0]),
                (leaf.copy_state_from, unset),
            ]
        )
        with suppress(TypeError, AttributeError):
            assign(*arguments)
            raise AssertionError(f"{assign.__name__}{arguments} was accepted.")

    @entry
    def run_step(self) -> float:
        branch = self.branches[self.draw_index(3)]
        leaves = branch.leaves
        leaf = leaves[self.draw_index(len(leaves))]
        values = leaf.values
        item = leaf.items[LENGTH - 1]
        self.apply_mutations()
        checksum = values[LENGTH - 1] + item.value + leaf.compute_sum()
        checksum += leaves[0].compute_sum() + branch.spare.compute_sum()
        other = self.branches[self.draw_index(3)]
        operation = self.draw_index(5)
        if operation == 0:
            other.leaves[-1] = leaf
        elif operation == 1:
            other.spare, branch.spare = branch.spare, other.spare
        elif operation == 2:
            other.leaves[0], other.leaves[-1] = other.leaves[-1], other.leaves[0]
        elif operation == 3:
            other.leaves[0] = self.make_leaf()
        else:
            other.spare, leaves[0] = leaves[0], self.make_leaf()  # holds a pointer across a callback
        return checksum


def run_steps(run_step, seed, step_count):
    root = Root(seed)
    checksums = []
    for _ in range(step_count):
        checksums.append(run_step(root))
        free_retired_values()
    # A list still owns a member that compiled code has overwritten with another of its members.
    assert len(LIVE_LEAVES) <= sum(isinstance(struct, Leaf) for struct in walk_structs(root)) + 3 * 2
    return checksums


def compare_with_python(seed_count, step_count):
    """Python counts every reference, so the same method run in Python gives the expected checksums."""
    run_step = get_compiled_method(Root, "run_step")
    gc.collect()
    gc.disable()  # replaced structs must be freed without the cycle collector
    for seed in range(seed_count):
        actual = run_steps(run_step, seed, step_count)
        assert actual == run_steps(run_python_step, seed, step_count), f"seed {seed}"


def run_python_step(root):
    assert root._linked_address
    return Root.run_step(root)
