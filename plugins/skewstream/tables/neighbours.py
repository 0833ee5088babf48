"""Nearest-neighbour search within a table."""

import numpy as np

from platform_core import Floats, Ints, record_fallback
from skewstream.fast.jit import kernel

_MAX_BRUTE_FORCE_PAIRS = 20_000_000
"""Up to this many (point, query) pairs, brute force is faster than building scikit-learn's index."""


def limit_neighbour_count(k: int, available: int) -> int:
    """Return the smaller of `k` and `available`, and count a reduction in `reduced_neighbour_searches`."""
    record_fallback("reduced_neighbour_searches", available < k)
    return min(k, available)


def nearest(
    points: Floats, k: int, rng: np.random.Generator | None = None, queries: Floats | None = None
) -> tuple[Floats, Ints]:
    """Find the `k` nearest neighbours of each query by Euclidean distance.

    Args:
        points: The rows to search, as `Encoding.encode` returns them.
        k: The number of neighbours. It is reduced to the number of points available.
        rng: If given, ties are broken at random instead of by row order.
        queries: The query rows. By default each point is a query, and is not its own neighbour.

    Returns:
        The distances and the indices into `points`, with one row per query, nearest first.

    Example:
        >>> distances, indices = nearest(np.array([[0.0], [1.0], [5.0]]), k=1)
        >>> indices.tolist()
        [[1], [0], [1]]
    """
    excludes_self = queries is None
    queries = points if queries is None else queries
    neighbour_count = limit_neighbour_count(k + excludes_self, len(points))
    order = np.arange(len(points)) if rng is None else rng.permutation(len(points))
    if neighbour_count == 0 or len(points) * len(queries) <= _MAX_BRUTE_FORCE_PAIRS:
        distances, indices = _search_brute_force(
            points[order].T.copy(), np.array(queries, order="C"), neighbour_count
        )
    else:
        from sklearn.neighbors import NearestNeighbors

        distances, indices = (
            NearestNeighbors(n_neighbors=neighbour_count).fit(points[order]).kneighbors(queries)
        )
    indices = order[indices]
    if not excludes_self or neighbour_count == 0:
        return distances, indices
    is_other_point = indices != np.arange(len(points))[:, None]
    # A point with many duplicates may be absent from its own neighbours.
    is_other_point[is_other_point.all(axis=1), -1] = False
    shape = len(points), neighbour_count - 1
    return distances[is_other_point].reshape(shape), indices[is_other_point].reshape(shape)


@kernel
def _search_brute_force(columns: Floats, queries: Floats, k: int) -> tuple[Floats, Ints]:
    """Return the distances and indices of each query's `k` nearest points, by brute force.

    `columns` has one row per feature, so that the loop over points is vectorised.
    """
    distances = np.empty((len(queries), k))
    indices = np.zeros((len(queries), k), np.int64)
    squared_distances = np.empty(columns.shape[1])
    if k == 0:
        return distances, indices
    for query in range(len(queries)):
        squared_distances[:] = 0.0
        for feature in range(len(columns)):
            value = queries[query, feature]
            for point in range(len(squared_distances)):
                squared_distances[point] += (columns[feature, point] - value) ** 2
        for point in range(len(squared_distances)):
            if point < k or squared_distances[point] < distances[query, k - 1]:
                rank = min(point, k - 1)
                while rank > 0 and squared_distances[point] < distances[query, rank - 1]:
                    distances[query, rank] = distances[query, rank - 1]
                    indices[query, rank] = indices[query, rank - 1]
                    rank -= 1
                distances[query, rank] = squared_distances[point]
                indices[query, rank] = point
        for rank in range(k):
            distances[query, rank] = np.sqrt(distances[query, rank])
    return distances, indices
