"""The Hoeffding adaptive tree (Bifet & Gavaldà 2009): a split node whose error rises can be replaced."""

import math

import numpy as np

from platform_core import Ints, Schema, record_fallback
from skewstream.fast.adwin import AdaptiveWindow
from skewstream.fast.model import Row
from skewstream.fast.random import Poisson, Random
from skewstream.fast.structs import Matrix, Pool, Record, copy_enlarged, inlined, interpreted
from skewstream.fast.tree.criteria import SplitCriterion
from skewstream.fast.tree.hoeffding import NO_NODE, ROOT, Tree, TreeConfig
from skewstream.fast.tree.observers import NO_SLOT
from skewstream.fast.tree.splitter import NO_TEST
from skewstream.fast.votes import argmax, copy, fill
from skewstream.fast.watcher import DRIFT

_NO_MONITOR = -1
_MIN_COMPARISON_WIDTH = 300
"""The ADWIN width that a node and its alternate tree must both exceed before they are compared."""
_LOG_CONFIDENCE = math.log(2 / 0.05)


class NodeErrorMonitor(Record):
    """The ADWIN error estimators of a split node and of its alternate tree, if it has one."""

    alternate: int
    next_free: int
    errors: AdaptiveWindow
    alternate_errors: AdaptiveWindow


class AdaptiveNodeState(Record):
    """The additional state of each node: the index of its error monitor, and its random generator."""

    monitor: int
    random: Random


class AdaptiveTree(Tree):
    """A Hoeffding tree that grows an alternate subtree wherever ADWIN detects a rising error."""

    node_states: Pool[AdaptiveNodeState]
    observed_weights: Matrix
    """By leaf and class, the weight learnt at the leaf, excluding inherited weight."""
    monitors: Pool[NodeErrorMonitor]
    n_monitors: int
    first_free_monitor: int
    stack: Ints
    poisson: Poisson
    delta: float
    promotes_at_first_split: bool
    """Whether an alternate is promoted once it splits, whatever its error, as in the survey's code."""

    def __init__(
        self,
        schema: Schema,
        config: TreeConfig,
        criterion: SplitCriterion,
        delta: float,
        promotes_at_first_split: bool,
    ) -> None:
        self.node_states = Pool(AdaptiveNodeState, 0)
        self.monitors = Pool(NodeErrorMonitor, 8)
        self.stack = np.zeros(0, np.int64)
        self.observed_weights = np.zeros((0, schema.n_classes))
        self.poisson = Poisson(None)
        self.delta = delta
        self.promotes_at_first_split = promotes_at_first_split
        super().__init__(schema, config, criterion)
        self.node_bytes += NodeErrorMonitor._dtype.itemsize // 2

    def _predict(self, x: Row) -> None:
        index = self.route_row(x)
        if self._is_test_value_missing(index, x):
            fill(self.votes, 0.0)
        else:
            self.write_votes(index, x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        error = self._compute_error(self.route_row(x), x, y)
        index = ROOT
        while self.nodes[index].test != NO_TEST:
            if self._update_alternate(index, x, y, weight, error) or self._is_test_value_missing(index, x):
                return
            index = self.select_child(index, x)
        self._train_leaf(index, x, y, weight)

    def _reset(self) -> None:
        self.n_monitors = 0
        self.first_free_monitor = _NO_MONITOR
        self.clear_nodes()

    def init_leaf(self, index: int) -> None:
        self.make_leaf(index)
        self.node_states[index].monitor = _NO_MONITOR
        self.node_states[index].random.seed(1)
        fill(self.observed_weights[index], 0.0)

    @inlined
    def _is_test_value_missing(self, index: int, x: Row) -> bool:
        node = self.nodes[index]
        return self.as_in_survey and node.test != NO_TEST and math.isnan(x.values[node.feature])

    def _compute_error(self, index: int, x: Row, y: int) -> float:
        if (
            self.as_in_survey
            and self.nodes[index].test != NO_TEST
            and not self._is_test_value_missing(index, x)
        ):
            return 1.0 * (y != 0)  # a branch that no row has reached predicts class 0
        self.write_votes(index, x)
        return 1.0 * (argmax(self.votes) != y)

    def _train_leaf(self, node_index: int, x: Row, y: int, weight: float) -> None:
        leaf = self.find_learning_leaf(node_index, x)
        if leaf != NO_NODE:
            weight *= max(1, self.poisson.draw_with(self.node_states[leaf].random, 1.0))
            self.observed_weights[leaf, y] += weight
            self.learn_at(leaf, x, y, weight)

    @inlined
    def _update_alternate(self, index: int, x: Row, y: int, weight: float, error: float) -> bool:
        """Start, train, drop or promote the node's alternate. Return True if the subtree is replaced."""
        if self.node_states[index].monitor == _NO_MONITOR:
            self.node_states[index].monitor = self._allocate_monitor()
        monitor = self.monitors[self.node_states[index].monitor]
        if (
            monitor.errors.add(error, self.delta)
            and monitor.errors.get_mean() >= monitor.errors.mean_before_cut
        ):
            self._drop_alternate(monitor)
            monitor.alternate = self.allocate_nodes(1)
            if monitor.alternate == NO_NODE:
                self._prune_subtree(index)
                return True
        return monitor.alternate != NO_NODE and self._evaluate_alternate(index, monitor, x, y, weight)

    def _evaluate_alternate(
        self, index: int, monitor: NodeErrorMonitor, x: Row, y: int, weight: float
    ) -> bool:
        """Compare and train the alternate of node `index`. Return True if it is promoted."""
        errors = monitor.errors
        alternate_errors = monitor.alternate_errors
        is_better = False
        if min(errors.width, alternate_errors.width) > _MIN_COMPARISON_WIDTH:
            bound = math.sqrt(
                2
                * errors.get_mean()
                * (1 - errors.get_mean())
                * _LOG_CONFIDENCE
                * (1 / errors.width + 1 / alternate_errors.width)
            )
            is_better = errors.get_mean() - alternate_errors.get_mean() > bound
            if alternate_errors.get_mean() - errors.get_mean() > bound:
                self._drop_alternate(monitor)
                return False
        node_index = self.traverse_from(monitor.alternate, x)
        alternate_errors.add(self._compute_error(node_index, x, y), self.delta)
        self._train_leaf(node_index, x, y, weight)
        if not is_better and not (self.can_allocate_split() and self.can_allocate_slot()):
            self._record_forced_replacement()  # the alternate can grow only in the subtree's memory
            is_better = True
        if is_better or (self.promotes_at_first_split and self.nodes[monitor.alternate].test != NO_TEST):
            self._promote_alternate(index, monitor)
            return True
        return False

    def _prune_subtree(self, index: int) -> None:
        """Replace the subtree at `index` with an empty leaf, when there is no memory for an alternate."""
        self._release_subtree(index)
        self.init_leaf(index)
        self.routed_row_serial = 0
        self.signal = DRIFT
        self._record_forced_replacement()

    @interpreted
    def _record_forced_replacement(self) -> None:
        record_fallback("subtrees_replaced_at_memory_limit")

    def _promote_alternate(self, index: int, monitor: NodeErrorMonitor) -> None:
        alternate = monitor.alternate
        monitor.alternate = NO_NODE
        self._release_subtree(index)
        self.nodes[index] = self.nodes[alternate]
        self.node_states[index] = self.node_states[alternate]
        copy(self.weights[index], self.weights[alternate])
        copy(self.observed_weights[index], self.observed_weights[alternate])
        self._release_block(alternate, 1)
        self.routed_row_serial = 0
        self.signal = DRIFT

    def _drop_alternate(self, monitor: NodeErrorMonitor) -> None:
        if monitor.alternate != NO_NODE:
            self._release_subtree(monitor.alternate)
            self._release_block(monitor.alternate, 1)
        monitor.alternate = NO_NODE
        monitor.alternate_errors.clear_window()

    def _release_subtree(self, root: int) -> None:
        """Free the descendants, slots, monitors and alternates of `root`, but not the node itself."""
        stack = self.stack
        n_listed = 1
        n_visited = 0
        stack[0] = root
        while n_visited < n_listed:  # list the nodes first, since freeing a block overwrites its first node
            index = stack[n_visited]
            n_visited = n_visited + 1
            for child in self.get_children(index):
                stack[n_listed] = child
                n_listed = n_listed + 1
            monitor = self.node_states[index].monitor
            if monitor != _NO_MONITOR and self.monitors[monitor].alternate != NO_NODE:
                stack[n_listed] = self.monitors[monitor].alternate
                n_listed = n_listed + 1
        for position in range(n_listed - 1, -1, -1):
            index = stack[position]
            if self.nodes[index].slot != NO_SLOT:
                self.observers.close_slot(self.nodes[index].slot)
            if self.nodes[index].test != NO_TEST:
                self._release_block(self.nodes[index].first_child, len(self.get_children(index)))
            monitor = self.node_states[index].monitor
            if monitor != _NO_MONITOR:
                self.monitors[monitor].next_free = self.first_free_monitor
                self.first_free_monitor = monitor
                if self.monitors[monitor].alternate != NO_NODE:
                    self._release_block(self.monitors[monitor].alternate, 1)

    def _release_block(self, first: int, count: int) -> None:
        self.nodes[first].first_child = self.free_blocks[count]
        self.free_blocks[count] = first

    def _allocate_monitor(self) -> int:
        index = self.first_free_monitor
        if index == _NO_MONITOR:
            index = self.n_monitors
            self.n_monitors = self.n_monitors + 1
            if index == len(self.monitors):
                self._reserve_monitors(2 * index)
        else:
            self.first_free_monitor = self.monitors[index].next_free
        monitor = self.monitors[index]
        monitor.alternate = NO_NODE
        monitor.errors.clear_window()
        return index

    @interpreted
    def _reserve_monitors(self, n_monitors: int) -> None:
        self.monitors = self.monitors.copy_enlarged(n_monitors)

    @interpreted
    def reserve_nodes(self, n_nodes: int) -> None:
        super().reserve_nodes(n_nodes)
        self.node_states = self.node_states.copy_enlarged(n_nodes)
        self.observed_weights = copy_enlarged(self.observed_weights, n_nodes)
        self.stack = np.zeros(n_nodes, np.int64)
