"""Compiled induction of, and prediction with, binary decision trees (CART).

Each feature is sorted once. A node occupies the same span of every feature's sort order, and a split
partitions those spans stably, so no node sorts again. Missing values sort last.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from platform_core import Floats, Ints
from skewstream.fast.compiler.hints import prefetch_at
from skewstream.fast.jit import inline, kernel
from skewstream.tables import Table

GINI, ENTROPY, ERROR = range(3)

# A row goes left if low <= value <= high, which covers both thresholds and single categories. The left child
# has the index `right - 1`. A leaf has an empty interval, and `right` is its own index.
NODE = np.dtype(
    [("low", "f8"), ("high", "f8"), ("feature", "u4"), ("right", "u4"), ("missing_left", "?")], align=True
)
_LANES = 64
"""The number of rows that descend together, without branches, so that the CPU overlaps their steps."""


class CartTree(NamedTuple):
    """A fitted binary tree: `NODE` records in breadth-first order, and their class weights."""

    nodes: NDArray[Any]
    counts: Floats
    """The total weight of each class in each node."""

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        return np.asarray(self.nodes["right"] == np.arange(len(self.nodes)))

    def prune_node(self, node: int) -> None:
        """Turn the node with index `node` into a leaf."""
        self.nodes[node] = (np.inf, -np.inf, 0, node, False)


def grow_tree(
    table: Table, criterion: int, max_depth: int | None, min_leaf: int, rng: np.random.Generator
) -> CartTree:
    """Return a tree grown on `table` by the best split under `criterion`: `GINI`, `ENTROPY` or `ERROR`.

    A node becomes a leaf if it is pure, is at `max_depth`, or has no split with `min_leaf` rows on each side.
    `rng` breaks ties between features.
    """
    columns = table.X.T.copy()
    depth_limit = max_depth or len(table)
    capacity = min(2 * len(table), 2 ** min(depth_limit + 1, 62))
    tree = CartTree(np.zeros(capacity, NODE), np.zeros((capacity, table.schema.n_classes)))
    feature_order = rng.permutation(len(columns))  # breaks ties between features
    row_arrays = (
        columns,
        columns.argsort(axis=1).astype(np.uint32),
        table.y.astype(np.uint32),
        table.weights.copy(),
    )
    node_count = _grow_nodes(
        tree.nodes,
        tree.counts,
        *row_arrays,
        table.schema.cardinalities,
        feature_order,
        criterion,
        depth_limit,
        min_leaf,
    )
    return CartTree(tree.nodes[:node_count].copy(), tree.counts[:node_count].copy())


@inline
def _is_routed_left(node: Any, value: float) -> bool:
    inside = (node["low"] <= value) & (value <= node["high"])
    return bool(inside | (np.isnan(value) & node["missing_left"]))


@kernel
def lookup_leaf_values(nodes: NDArray[Any], values: Floats, X: Floats) -> Floats:
    """Return, for each row of `X`, the row of `values` at the index of its leaf."""
    row_values = np.empty((len(X), values.shape[1]))
    node_indices = np.empty(_LANES, np.uint32)
    active_lanes = np.empty(_LANES, np.uint32)
    for start in range(0, len(X), _LANES):
        rows = X[start : start + _LANES]
        active_count = len(rows)
        prefetch_offset = (start + _LANES) * X.shape[1]
        for lane in range(len(rows)):
            node_indices[lane] = 0
            active_lanes[lane] = lane
        while active_count:
            step_count = active_count
            active_count = 0
            for index in range(step_count):
                prefetch_at(X, prefetch_offset)  # the next rows, a cache line at a time
                prefetch_offset = min(prefetch_offset + 8, (start + 2 * _LANES) * X.shape[1])
                lane = active_lanes[np.uint32(index)]
                node = nodes[node_indices[lane]]
                child = np.uint32(
                    node["right"] - np.uint32(_is_routed_left(node, rows[lane, node["feature"]]))
                )
                node_indices[lane] = child
                active_lanes[np.uint32(active_count)] = lane
                active_count += nodes[child]["right"] != child
        for lane in range(len(rows)):
            for column in range(values.shape[1]):
                row_values[start + lane, column] = values[node_indices[lane], column]
    return row_values


@kernel
def _grow_nodes(
    nodes: NDArray[Any],
    counts: Floats,
    columns: Floats,
    order: NDArray[np.uint32],
    y: NDArray[np.uint32],
    weights: Floats,
    cardinalities: Ints,
    feature_order: Ints,
    criterion: int,
    max_depth: int,
    min_leaf: int,
) -> int:
    """Fill `nodes` and `counts` in breadth-first order, and return the number of nodes."""
    spans = np.zeros((len(nodes), 3), np.int64)  # each node's start, stop and depth
    spans[0, 1] = len(y)
    left = np.empty(counts.shape[1])
    goes_left = np.empty(len(y), np.bool_)
    scratch = np.empty(len(y), np.uint32)
    index = 0
    node_count = 1
    while index < node_count:
        node = nodes[index]
        total = counts[index]
        start = spans[index, 0]
        stop = spans[index, 1]
        depth = spans[index, 2]
        node["low"] = np.inf
        node["high"] = -np.inf
        node["right"] = index
        index += 1
        n_classes = 0
        for row in order[0, start:stop]:
            n_classes += total[y[row]] == 0
            total[y[row]] += weights[row]
        if n_classes < 2 or depth == max_depth:
            continue
        best_merit = -np.inf
        for offset in range(len(feature_order)):
            feature = feature_order[(offset + index) % len(feature_order)]
            rows = order[feature, start:stop]
            is_nominal = cardinalities[feature] > 0
            merit, low, high, missing_left = _find_best_split(
                columns[feature], rows, y, weights, total, left, is_nominal, criterion, min_leaf
            )
            if merit > best_merit:
                best_merit = merit
                node["feature"] = feature
                node["low"] = low
                node["high"] = high
                node["missing_left"] = missing_left
        if best_merit == -np.inf:
            continue
        middle = start
        for row in order[0, start:stop]:
            goes_left[row] = _is_routed_left(node, columns[node["feature"], row])
            middle += goes_left[row]
        for feature in range(1 if depth + 1 == max_depth else len(order)):  # leaves need only one order
            _partition_rows(order[feature, start:stop], goes_left, scratch)
        spans[node_count, 0] = start
        spans[node_count, 1] = middle
        spans[node_count, 2] = depth + 1
        spans[node_count + 1, 0] = middle
        spans[node_count + 1, 1] = stop
        spans[node_count + 1, 2] = depth + 1
        node["right"] = node_count + 1
        node_count += 2
    return node_count


@inline
def _find_best_split(
    values: Floats,
    rows: NDArray[np.uint32],
    y: NDArray[np.uint32],
    weights: Floats,
    total: Floats,
    left: Floats,
    is_nominal: bool,
    criterion: int,
    min_leaf: int,
) -> tuple[float, float, float, bool]:
    """Return the merit, the bounds and the `missing_left` flag of one feature's best split.

    `total` has the node's class weights, and `left` is a scratch buffer of the same size.
    """
    n_known = len(rows)
    while n_known > 0 and np.isnan(values[rows[n_known - 1]]):
        n_known -= 1
    n_missing = len(rows) - n_known
    best_merit = -np.inf
    best_index = 0
    best_missing_left = False
    total_sum, total_squares, _ = _sum_class_weights(total, total)
    # Updated incrementally, so that the cost per row does not depend on the number of classes.
    left_sum = 0.0
    left_squares = 0.0
    dot_product = 0.0
    for missing_side in range(2 if n_missing else 1):
        n_left = 0
        for index in range(n_known):
            if n_left == 0:
                for label in range(len(left)):
                    left[label] = 0.0
                n_left = n_missing * missing_side
                for missing_index in range(n_known, n_known + n_left):
                    left[y[rows[missing_index]]] += weights[rows[missing_index]]
                left_sum, left_squares, dot_product = _sum_class_weights(left, total)
            row = rows[index]
            label = y[row]
            weight = weights[row]
            left_sum += weight
            left_squares += weight * (2 * left[label] + weight)
            dot_product += weight * total[label]
            left[label] += weight
            n_left += 1
            if index + 1 < n_known and values[rows[index + 1]] == values[row]:
                continue
            if min_leaf <= n_left <= len(rows) - min_leaf:
                right_sum = max(total_sum - left_sum, 0.0)
                merit = _compute_gini_merit(
                    left_sum, left_squares, right_sum, total_squares - 2 * dot_product + left_squares
                )
                if criterion != GINI and right_sum > 0:
                    merit = _compute_merit(left, total, left_sum, right_sum, merit, criterion)
                if merit > best_merit:
                    # If the node has no missing values in training, they go to the larger child.
                    best_merit = merit
                    best_index = index
                    best_missing_left = missing_side == 1 if n_missing else 2 * n_left > len(rows)
            if is_nominal:
                n_left = 0
    value = values[rows[best_index]]
    if is_nominal:
        return best_merit, value, value, best_missing_left
    if best_index + 1 >= n_known:
        return best_merit, -np.inf, np.inf, best_missing_left
    next_value = values[rows[best_index + 1]]
    midpoint = value / 2 + next_value / 2
    return best_merit, -np.inf, midpoint if midpoint < next_value else value, best_missing_left


@inline
def _sum_class_weights(part: Floats, total: Floats) -> tuple[float, float, float]:
    """Return the sum of `part`, the sum of its squares, and its dot product with `total`."""
    weight_sum = 0.0
    squares = 0.0
    products = 0.0
    for label in range(len(total)):
        weight_sum += part[label]
        squares += part[label] ** 2
        products += part[label] * total[label]
    return weight_sum, squares, products


@inline
def _compute_gini_merit(
    left_sum: float, left_squares: float, right_sum: float, right_squares: float
) -> float:
    """Return the negative weighted Gini impurity of the children, up to a constant per node."""
    # Rounding error could dominate a child of very small weight.
    right_squares = min(max(right_squares, 0.0), right_sum**2)
    return (left_squares * right_sum + right_squares * left_sum) / (left_sum * right_sum)


@inline
def _compute_merit(
    left: Floats, total: Floats, left_sum: float, right_sum: float, gini: float, criterion: int
) -> float:
    """Return the negative weighted entropy or error of the children, up to a constant per node."""
    left_max = 0.0
    right_max = 0.0
    information = 0.0
    for label in range(len(total)):
        right = total[label] - left[label]
        left_max = max(left_max, left[label])
        right_max = max(right_max, right)
        if criterion == ENTROPY and left[label] > 0:
            information += left[label] * np.log(left[label] / left_sum)
        if criterion == ENTROPY and right > 0:
            information += right * np.log(right / right_sum)
    return information if criterion == ENTROPY else left_max + right_max + 1e-7 * gini


@inline
def _partition_rows(
    rows: NDArray[np.uint32], goes_left: NDArray[np.bool_], scratch: NDArray[np.uint32]
) -> None:
    """Partition `rows` by `goes_left`, stably and in place.

    Each row is written to both sides, since the CPU could not predict a branch here.
    """
    n_left = 0
    n_right = 0
    for index in range(len(rows)):
        row = rows[index]
        rows[n_left] = row
        scratch[n_right] = row
        n_left += goes_left[row]
        n_right += not goes_left[row]
    for index in range(n_right):
        rows[n_left + index] = scratch[index]
