"""The Hoeffding tree (Domingos & Hulten 2000), with the leaves of Holmes, Kirkby & Pfahringer (2005)."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from platform_core import Floats, Ints, Schema, record_fallback
from skewstream.fast.adwin import AdaptiveWindow
from skewstream.fast.compiler.hints import disable_if_conversion, prefetch
from skewstream.fast.feature_sampler import FixedSizeSampler
from skewstream.fast.jit import inline
from skewstream.fast.model import MAX_BATCH_ROWS, BoundedModel, Row
from skewstream.fast.random import Random
from skewstream.fast.structs import (
    Bools,
    Fixed,
    Index,
    Indices,
    Matrix,
    Pool,
    Record,
    copy_enlarged,
    inlined,
    interpreted,
    virtual,
)
from skewstream.fast.tree.categories import get_max_listed_values
from skewstream.fast.tree.criteria import SplitCriterion
from skewstream.fast.tree.observers import NO_SLOT, FeatureObservers
from skewstream.fast.tree.sparse_categories import SPARSE_ENTRY_BYTES
from skewstream.fast.tree.splitter import EQUALITY, MULTIWAY, NO_TEST, THRESHOLD, Splitter
from skewstream.fast.votes import copy, fill, multiply_elementwise, sum_of

ROOT = 0
NO_NODE = -1
_MAX_NODES = 2**31 - 1
"""Node indices are 32-bit integers."""
_CACHED_BYTES = 2**17
"""The approximate share of a CPU core's private cache that each of ten members can use."""
_PREFETCH_DISTANCE = 2
"""The number of rows of a batch by which the prefetching of leaves runs ahead."""
_DRIFT_DELTA = 1e-7
"""ADWIN's δ for a tree near its memory limit. It is small, since a false positive discards the tree."""
_WEIGHT_TOLERANCE = 1e-9
"""Inherited weights are fractional, and rounding errors must not decide when a leaf attempts a split."""
_INITIAL_MARGINS = {"adaptive": 0.0, "majority": -np.inf, "naive_bayes": np.inf}
"""A new leaf's `naive_bayes_margin`. An infinite margin never changes sign, which fixes the predictor."""


@dataclass(frozen=True)
class TreeConfig:
    """The hyperparameters of a tree, as documented by the `hoeffding_tree` learner."""

    grace_period: float
    split_confidence: float
    tie_threshold: float
    leaf_prediction: str
    n_thresholds: int
    binary_only: bool
    max_megabytes: float
    as_in_survey: bool


class Node(Record):
    """A leaf, or a split node whose children have consecutive indices. Two nodes fill a cache line."""

    threshold: float
    """The split threshold or category. In a leaf, the total weight at which it next attempts a split."""
    naive_bayes_margin: float
    """The weight that naive Bayes classified correctly minus that which the majority class did.

    In a split node, the value that is imputed for a missing one.
    """
    feature: Index
    first_child: Annotated[int, np.int32]
    """In a free block of nodes, the index of the next free block of the same size."""
    slot: Annotated[int, np.int32]
    """The leaf's slot in `FeatureObservers`, allocated when it first learns."""
    test: Annotated[int, np.int16]
    class_span: Annotated[int, np.int16]
    """1 + the highest class index inherited or seen; 0 in a branch that no row has reached."""

    @inlined
    def find_child(self, value: float) -> int:
        """Return the index of the child for the feature value `value`, or `NO_NODE` if it is NaN."""
        if self.test == THRESHOLD:
            if value <= self.threshold:
                disable_if_conversion()
                return self.first_child
            if value > self.threshold:
                disable_if_conversion()
                return self.first_child + 1
        if math.isnan(value):
            return NO_NODE
        return self.first_child + (int(value) if self.test == MULTIWAY else int(value != self.threshold))

    @inlined
    def compute_branch(self, value: float) -> int:
        """Return `find_child(value) - first_child` without a conditional jump. NaN gives 0 or 1."""
        is_right = ((self.test == THRESHOLD) & (value > self.threshold)) | (
            (self.test == EQUALITY) & (value != self.threshold)
        )
        return int(value * (self.test == MULTIWAY) if value == value else 0.0) + is_right


@inline
def _compute_margin_change(priors: Floats, likelihoods: Floats, y: int) -> int:
    """Return 1 if only naive Bayes predicts class `y`, -1 if only the majority rule does, and else 0."""
    bayes_class = 0
    majority_class = 0
    best_vote = priors[0] * likelihoods[0]
    best_prior = priors[0]
    for c in range(1, len(priors)):
        prior = priors[c]
        vote = priors[c] * likelihoods[c]
        bayes_class = c if vote > best_vote else bayes_class
        best_vote = max(best_vote, vote)
        majority_class = c if prior > best_prior else majority_class
        best_prior = max(best_prior, prior)
    return int(bayes_class == y) - int(majority_class == y)


class Tree(BoundedModel):
    """A Hoeffding tree, whose nodes are stored in a pool and addressed by index.

    Build one with `model_of(skewstream.learners.HoeffdingTree(...), schema, rng)`.

    Args:
        schema: The stream's features and classes.
        config: The hyperparameters.
        criterion: The split criterion.
    """

    nodes: Pool[Node]
    weights: Matrix
    """The class weights of each node. They stop changing when it splits."""
    observers: FeatureObservers
    routed_row_serial: int
    """The serial number of the row whose route is cached, or 0 if the cache is invalid."""
    routed_node: int
    """The node at which the cached route ends."""
    routes_batches: bool
    """Whether learning only ever splits leaves, so that a route stays valid as the start of a longer one."""
    routed_batch_serial: int
    is_near_limit: bool
    """Whether the tree has used half of `max_bytes`, from when on `recent_errors` monitors it."""
    grace_period: float
    as_in_survey: bool
    """Whether a missing value stops a row's descent, and class indices affect the bound and first vote."""

    splitter: Splitter
    log_confidence: float
    tie_threshold: float
    initial_margin: float
    n_nodes: int
    free_blocks: Ints
    """By block size, the head of a free list of consecutive nodes."""
    has_reached_limit: bool
    is_at_limit: bool
    """Like `has_reached_limit`, but cleared by a reset."""
    has_drifted: bool
    node_bytes: int
    slot_bytes: int

    subspace_size: int
    """If not 0, each leaf observes a random subspace of this size."""
    sampler: FixedSizeSampler
    drops_last_draw: bool
    """Whether each leaf omits the last feature drawn, as in the survey's forests."""
    fixed_seed: bool
    """Whether all trees draw the same subspaces, from seed 1, as in the survey's forests."""
    random: Random
    subspace: Bools

    batch_nodes: Annotated[Indices, Fixed(MAX_BATCH_ROWS)]
    """By row of the batch `routed_batch_serial`, the node that it reached when the batch was routed."""
    pending_rows: Annotated[Indices, Fixed(MAX_BATCH_ROWS)]
    pending_nodes: Annotated[Indices, Fixed(MAX_BATCH_ROWS)]
    recent_errors: AdaptiveWindow

    def __init__(self, schema: Schema, config: TreeConfig, criterion: SplitCriterion) -> None:
        super().__init__(schema)
        self.nodes = Pool(Node, 0)
        self.weights = np.zeros((0, schema.n_classes))
        self.as_in_survey = config.as_in_survey
        self.routes_batches = type(self)._learn is Tree._learn
        self.observers = FeatureObservers(schema, not self.as_in_survey)
        self.sampler = FixedSizeSampler([0], False)
        self.splitter = Splitter(schema, self.observers, criterion, config.n_thresholds, config.binary_only)
        self.grace_period = config.grace_period - _WEIGHT_TOLERANCE
        self.tie_threshold = config.tie_threshold
        self.log_confidence = math.log(1 / config.split_confidence)
        self.initial_margin = _INITIAL_MARGINS[config.leaf_prediction]
        self.free_blocks = np.zeros(max(2, get_max_listed_values(schema)) + 1, np.int64)
        self.subspace = np.zeros(schema.n_features, np.bool_)
        self.node_bytes = Node._dtype.itemsize + 8 * schema.n_classes
        self.slot_bytes = self.observers.compute_slot_bytes()
        self.max_bytes = min(config.max_megabytes * 2**20, _MAX_NODES * self.node_bytes)
        self.reserve_nodes(64)
        self._reset()

    @interpreted
    def draw_features_per_leaf(
        self, sampler: FixedSizeSampler, seed: int | None, drops_last_draw: bool
    ) -> None:
        """Make each leaf of this untrained tree observe a random subspace, as in a random forest.

        Args:
            sampler: Draws the subspaces.
            seed: The random seed. With None, it is 1 and every reset restores it.
            drops_last_draw: Whether to omit the last feature drawn.
        """
        self.sampler = sampler
        size = int(sampler.subset_sizes[-1])
        self.subspace_size = size
        self.drops_last_draw = drops_last_draw
        self.fixed_seed = seed is None
        self.observers.use_slot_subspaces(size - drops_last_draw)
        self.slot_bytes = self.observers.compute_slot_bytes()
        self.random.seed(1 if seed is None else seed)

    def _prefetch(self, x: Row) -> None:
        if not (self.routes_batches and x._is_in_batch()):  # for a batch, `route_row` prefetches
            self._prefetch_node(self.route_row(x))

    @inlined
    def _prefetch_node(self, index: int) -> None:
        prefetch(self.weights[index])
        if self.nodes[index].slot != NO_SLOT:
            self.observers.prefetch(self.nodes[index].slot)

    def _predict(self, x: Row) -> None:
        self.write_votes(self.route_row(x), x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        if self.is_near_limit:
            self._monitor_errors(x, y)
        leaf = self.find_learning_leaf(self.route_row(x), x)
        if leaf != NO_NODE:
            self.learn_at(leaf, x, y, weight)

    def _reset(self) -> None:
        self.clear_nodes()

    def _monitor_errors(self, x: Row, y: int) -> None:
        """Reset a tree that has drifted and reached its memory limit, as it cannot adapt by splitting."""
        self.has_drifted |= self.recent_errors.detect_increase(self.error(x, y), _DRIFT_DELTA)
        if self.has_drifted and self.is_at_limit:
            self._record_memory_reset()
            self.reset()

    @interpreted
    def _record_memory_reset(self) -> None:
        record_fallback("trees_reset_at_memory_limit")

    def clear_nodes(self) -> None:
        """Replace the tree with one empty leaf, keeping the allocated memory."""
        self.observers.clear_slots()
        fill(self.free_blocks, NO_NODE)
        self.n_nodes = 2  # node 1 is unused, so that pairs start on a cache line
        self.routed_row_serial = 0
        self.routed_batch_serial = 0
        self.is_near_limit = False
        self.is_at_limit = False
        self.has_drifted = False
        self.recent_errors.clear_window()
        self.init_leaf(ROOT)
        if self.fixed_seed:
            self.random.seed(1)

    @inlined
    def route_row(self, x: Row) -> int:
        """Return the index of the node that row `x` reaches from the root, caching it by serial number."""
        if self.routed_row_serial != x.serial:
            start = self._get_batch_node(x) if self.outgrows_cache and self.routes_batches else ROOT
            self.routed_node = self.traverse_from(start, x)
            self.routed_row_serial = x.serial
        return self.routed_node

    def _get_batch_node(self, x: Row) -> int:
        """Return a node on the route of `x`, usually the last, and prefetch the leaf of a later row."""
        if not x._is_in_batch():
            x.is_batch_requested = True
            return ROOT
        if self.routed_batch_serial != x.batch_serial:
            self._route_batch(x)
        self._prefetch_node(self.batch_nodes[min(x.batch_index + _PREFETCH_DISTANCE, x.batch_size - 1)])
        index = self.batch_nodes[x.batch_index]
        return int(index) if self.nodes[index].class_span else ROOT

    def _route_batch(self, x: Row) -> None:
        """Fill `batch_nodes`, moving all rows down one level at a time. A missing value stops a row.

        The rows are independent and the loop has no data-dependent jump, so their cache misses overlap and
        no branch is mispredicted.
        """
        pending_count = x.batch_size
        for i in range(pending_count):
            self.pending_rows[i] = i
            self.pending_nodes[i] = ROOT
        while pending_count:
            # A constant argument specialises the inlined loop.
            if self.observers.has_nominal:
                pending_count = self._descend_one_level(x.batch, pending_count, True)
            else:
                pending_count = self._descend_one_level(x.batch, pending_count, False)
        self.routed_batch_serial = x.batch_serial

    @inlined
    def _descend_one_level(self, batch: Matrix, pending_count: int, has_nominal: bool) -> int:
        """Move the first `pending_count` of `pending_rows` to their children. Keep and count those moved."""
        moved_count = np.uint64(0)
        for position in range(pending_count):
            i = self.pending_rows[position]
            index = self.pending_nodes[position]
            node = self.nodes[index]
            value = batch[i, node.feature]
            branch = node.compute_branch(value) if has_nominal else int(value > node.threshold)
            child = node.first_child + branch
            moves = (node.test != NO_TEST) & (value == value)
            prefetch(self.nodes[child * moves])  # a leaf has no valid `child`
            self.batch_nodes[i] = index
            self.pending_rows[moved_count] = i
            self.pending_nodes[moved_count] = child
            moved_count += np.uint64(moves)
        return int(np.int64(moved_count))

    @inlined
    def traverse_from(self, index: int, x: Row) -> int:
        """Return the node that row `x` reaches from node `index`.

        It is a leaf, or a split node at which `x` has a missing value or takes a branch that no row has
        reached.
        """
        values = x.values
        node = self.nodes[index]
        while node.test != NO_TEST:
            child = node.find_child(values[node.feature])
            if child == NO_NODE:
                child = self.select_child(index, x)
                if child == NO_NODE:
                    break
            node = self.nodes[child]
            if node.class_span == 0:
                break
            index = child
        return index

    @inlined
    def find_learning_leaf(self, index: int, x: Row) -> int:
        """Return the leaf that learns `x` at or below `index`; `NO_NODE` for a missing value."""
        node = self.nodes[index]
        if node.test == NO_TEST:
            return index
        self.routed_row_serial = 0
        return self.select_child(index, x)

    @inlined
    def select_child(self, index: int, x: Row) -> int:
        """Return the child of node `index` for `x`; `NO_NODE` for a missing value if `as_in_survey`."""
        node = self.nodes[index]
        value = x.values[node.feature]
        return node.find_child(
            node.naive_bayes_margin if math.isnan(value) and not self.as_in_survey else value
        )

    def get_children(self, index: int) -> range:
        """Return the indices of the children of node `index`. A leaf has none."""
        node = self.nodes[index]
        count = (
            self.observers.cardinalities[node.feature]
            if node.test == MULTIWAY
            else 2 * (node.test != NO_TEST)
        )
        return range(node.first_child, node.first_child + count)

    @inlined
    def write_votes(self, index: int, x: Row) -> None:
        """Write the votes of node `index` for `x` to `votes`, by naive Bayes or by the class weights."""
        node = self.nodes[index]
        if node.slot == NO_SLOT or node.naive_bayes_margin < 0:
            copy(self.votes, self.weights[index])
        else:
            feature_cache = self.observers.read_features(node.slot, x)
            weights = self.weights[index]
            multiply_elementwise(
                self.votes, weights, self.observers.compute_likelihoods(node.slot, feature_cache, weights)
            )

    @inlined
    def learn_at(self, leaf: int, x: Row, y: int, weight: float) -> None:
        """Update a leaf with a row, and attempt a split once per grace period.

        A split can reallocate `nodes`, so hold indices and not `Node` references across this call.

        Args:
            leaf: The index of the leaf.
            x: The row.
            y: The class index.
            weight: The instance weight.
        """
        node = self.nodes[leaf]
        weights = self.weights[leaf]
        observers = self.observers
        is_new = node.slot == NO_SLOT
        if is_new:  # in an empty leaf, the survey's code credits naive Bayes with predicting class 0
            node.naive_bayes_margin += weight * (self.as_in_survey and node.class_span == 0 and y == 0)
            node.slot = self._open_slot()
        node.class_span = max(node.class_span, y + 1)
        slot = int(node.slot)
        if slot != NO_SLOT:
            feature_cache = observers.read_features(slot, x)
            if not is_new:
                likelihoods = observers.compute_likelihoods(slot, feature_cache, weights)
                node.naive_bayes_margin += weight * _compute_margin_change(weights, likelihoods, y)
            observers.learn(slot, feature_cache, y, weight)
        weights[y] += weight
        leaf_weight = sum_of(weights)
        if leaf_weight >= node.threshold and slot != NO_SLOT:
            node.threshold = leaf_weight + self.grace_period
            self._try_split(leaf, leaf_weight)

    def _try_split(self, leaf: int, leaf_weight: float) -> None:
        """Split `leaf` if the best merit exceeds the second by the Hoeffding bound, or to break a tie."""
        node = self.nodes[leaf]
        weights = self.weights[leaf]
        n_present = 0
        for weight in weights:
            n_present += weight != 0
        self.observers.categories.sparse_counts.is_frozen = not self._fits_memory_limit(SPARSE_ENTRY_BYTES)
        if n_present < 2 or not self.can_allocate_split():
            return
        merit_range = math.log2(max(2, node.class_span) if self.as_in_survey else n_present)  # R in the bound
        bound = merit_range * math.sqrt(self.log_confidence / (2 * leaf_weight))
        if bound >= self.tie_threshold and self.splitter.can_skip_search(node.slot, weights, bound):
            return
        if self.splitter.find_best_split(node.slot, weights) > bound or bound < self.tie_threshold:
            slot = node.slot
            if self.splitter.test == NO_TEST or self._split_leaf(leaf):
                self.observers.close_slot(slot)
                node = self.nodes[leaf]
                node.slot = NO_SLOT
                node.naive_bayes_margin = (
                    self.initial_margin if node.test == NO_TEST else self.splitter.get_imputed_value()
                )

    def _split_leaf(self, leaf: int) -> bool:
        """Apply the splitter's best test to `leaf`. Return False if the memory limit prevents it."""
        splitter = self.splitter
        is_multiway = splitter.test == MULTIWAY
        column = splitter.column
        n_children = self.observers.cardinalities[splitter.feature] if is_multiway else 2
        first = self.allocate_nodes(n_children)
        if first == NO_NODE:
            return False
        node = self.nodes[leaf]
        tests = splitter.fill_best_candidates(node.slot)
        node.test = splitter.test
        node.feature = splitter.feature
        node.first_child = first
        node.threshold = tests.thresholds[column]
        for branch in range(tests.size if is_multiway else 2):
            is_left = is_multiway or branch == 0
            source_column = branch if is_multiway else column
            child = self.nodes[first + branch]
            weights = self.weights[first + branch]
            for c in range(len(weights)):
                weights[c] = tests.left[c, source_column] if is_left else tests.right[c, source_column]
            child.class_span = max(
                1, int(tests.left_span[source_column] if is_left else tests.right_span[source_column])
            )
            child.threshold = sum_of(weights) + self.grace_period
        self.routed_row_serial = 0
        return True

    @virtual
    def init_leaf(self, index: int) -> None:
        """Initialise node `index` as an empty leaf. Subclasses also initialise their per-node state."""
        self.make_leaf(index)

    def make_leaf(self, index: int) -> None:
        """Clear the test, slot and class weights of node `index`."""
        node = self.nodes[index]
        node.test = NO_TEST
        node.slot = NO_SLOT
        node.class_span = 0
        node.naive_bayes_margin = self.initial_margin
        node.threshold = self.grace_period
        fill(self.weights[index], 0.0)

    def allocate_nodes(self, count: int) -> int:
        """Allocate `count` consecutive empty leaves. Return the first index, or `NO_NODE` at `max_bytes`."""
        first = self.free_blocks[count]
        if first != NO_NODE:
            self.free_blocks[count] = self.nodes[first].first_child
        elif self._fits_memory_limit(count * self.node_bytes):
            first = self.n_nodes
            self.n_nodes = self.n_nodes + count
            if self.n_nodes > len(self.nodes):
                self.reserve_nodes(self._compute_pool_capacity(self.n_nodes, self.node_bytes))
        else:
            return NO_NODE
        for index in range(first, first + count):
            self.init_leaf(index)
        return int(first)

    def _open_slot(self) -> int:
        """Return a new slot, or `NO_SLOT` at the memory limit: the leaf then only counts classes."""
        observers = self.observers
        if not self.can_allocate_slot():
            return NO_SLOT
        self.outgrows_cache = observers.n_slots * self.slot_bytes > _CACHED_BYTES
        if observers.is_full():
            observers.reserve_slots(self._compute_pool_capacity(observers.n_slots + 1, self.slot_bytes))
        if self.subspace_size == 0:
            return observers.open_slot(self.visible)
        last_feature = self.sampler.draw_features(self.random, self.subspace)
        self.subspace[last_feature] = not self.drops_last_draw
        return observers.open_slot(self.subspace)

    def _fits_memory_limit(self, n_bytes: int) -> bool:
        """Return whether `n_bytes` more fit in `max_bytes`, and record a fallback on the first failure."""
        required_bytes = self._count_used_bytes() + n_bytes
        self.is_near_limit |= required_bytes > self.max_bytes / 2
        fits = required_bytes <= self.max_bytes
        self.is_at_limit |= not fits
        if not fits and not self.has_reached_limit:
            self._record_memory_limit()
        return fits

    @inlined
    def _count_used_bytes(self) -> int:
        sparse_bytes = (self.observers.categories.sparse_counts.n_used - 1) * SPARSE_ENTRY_BYTES
        return self.n_nodes * self.node_bytes + self.observers.n_slots * self.slot_bytes + sparse_bytes

    @interpreted
    def _record_memory_limit(self) -> None:
        self.has_reached_limit = True
        record_fallback("trees_at_memory_limit")

    @inlined
    def can_allocate_split(self) -> bool:
        """Return whether `max_bytes` leaves memory for two more leaves, new or reused."""
        return bool(
            self.free_blocks[2] != NO_NODE or self._fits_memory_limit(2 * (self.node_bytes + self.slot_bytes))
        )

    @inlined
    def can_allocate_slot(self) -> bool:
        """Return whether a slot is free or fits in `max_bytes`. The root's slot is always allowed."""
        observers = self.observers
        return (
            observers.first_free != NO_SLOT
            or observers.n_slots == 0
            or self._fits_memory_limit(self.slot_bytes)
        )

    def _compute_pool_capacity(self, min_capacity: int, item_bytes: int) -> int:
        """Return a pool's next capacity. Growing calls Python, so small pools grow by larger factors."""
        preferred_capacity = max(
            2 * min_capacity, min(8 * min_capacity, 2**20 // item_bytes), 2**16 // item_bytes
        )
        # All pools grow in proportion, so none needs more than this when the tree reaches `max_bytes`.
        final_capacity = int(min_capacity * self.max_bytes / (self._count_used_bytes() + item_bytes))
        return min(preferred_capacity, max(final_capacity, min_capacity + min_capacity // 32))

    @interpreted
    def reserve_nodes(self, n_nodes: int) -> None:
        """Grow the per-node arrays to `n_nodes` items."""
        self.nodes = self.nodes.copy_enlarged(n_nodes)
        self.weights = copy_enlarged(self.weights, n_nodes)
