"""Geometry of the minority class clusters.

With two features a cluster is an ellipse. With more it is not an ellipsoid: its directional radius is
undefined in cones around the later axes, which are excluded from it. The survey's streams depend on this.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from platform_core import DataError, Floats
from skewstream.fast.jit import inline, kernel
from skewstream.streams.generators.java_random import JavaRandom

_MAX_PLACEMENTS = 20_000


class ClusterState(NamedTuple):
    """The parameters of the distribution. Axis 0 is time: one entry, or one per row during a drift."""

    centres: Floats
    radii: Floats
    borders: Floats
    weights: Floats
    type_weights: Floats
    """The weights of safe, borderline, rare and outlier points."""
    minority_share: Floats

    def select_row(self, row: int) -> ClusterState:
        """Return the state at `row`, with a time axis of length 1."""
        return ClusterState(*(field[[row]] for field in self))


@lru_cache(maxsize=64)
def create_clusters(model_seed: int, n_features: int, n_clusters: int) -> tuple[Floats, Floats, Floats]:
    """Return the centres, radii and border widths of `n_clusters` non-overlapping clusters."""
    rng = JavaRandom(model_seed)
    max_radius = (0.25 / n_clusters) ** (1 / n_features)
    centres, radii = np.empty((2, n_clusters, n_features))
    borders = np.empty(n_clusters)
    for k in range(n_clusters):
        radii[k] = [rng.draw_uniform(max_radius / 2, max_radius) for _ in range(n_features)]
        borders[k] = rng.draw_uniform(0.3, 0.6) * radii[k].mean()
        centres[k] = find_free_position(
            lambda: np.array([rng.draw_uniform(-0.5, 0.5) for _ in range(n_features)]),
            lambda centre, k=k: (
                k > 0 and has_overlap(centre, radii[k], borders.item(k), centres[:k], radii, borders)
            ),
            f"cluster {k + 1}",
        )
    return centres, radii, borders


def find_free_position(
    propose: Callable[[], Floats], is_occupied: Callable[..., bool], description: str
) -> Floats:
    """Call `propose` until `is_occupied` is False for its result. `description` is used in the error."""
    for _ in range(_MAX_PLACEMENTS):
        if not is_occupied(position := propose()):
            return position
    raise DataError(f"no free position was found for {description}. Change model_seed or raise n_features.")


@kernel
def has_overlap(
    centre: Floats, radius: Floats, border: float, centres: Floats, radii: Floats, borders: Floats
) -> bool:
    """Return whether the cluster at `centre` overlaps any of those at `centres`, borders included."""
    for k in range(len(centres)):
        radius_sum = _compute_curvature(centre, centres[k], radius, 0.0) ** -0.5
        radius_sum += _compute_curvature(centre, centres[k], radii[k], 0.0) ** -0.5
        if radius_sum + border + borders[k] > _compute_distance_power(centre, centres[k]) ** (
            1 / len(centre)
        ):
            return True
    return False


@inline
def is_inside(point: Floats, centre: Floats, radius: Floats, margin: float) -> bool:
    """Return whether `point` lies in the cluster whose radii are `radius + margin`."""
    max_offset = 0.0
    max_radius = 0.0
    for j in range(len(point)):
        max_offset = max(max_offset, abs(point[j] - centre[j]))
        max_radius = max(max_radius, radius[j])
    if max_offset >= max_radius + margin:  # a fast rejection of most points
        return False
    power = _compute_distance_power(point, centre)
    return power * power * _compute_curvature(point, centre, radius, margin) ** len(point) < 1


@inline
def _compute_distance_power(point: Floats, centre: Floats) -> float:
    """Return the Minkowski distance of order d, to the power d, where d is the number of features."""
    total = 0.0
    for j in range(len(point)):
        total += abs(point[j] - centre[j]) ** len(point)
    return total


@inline
def _compute_curvature(point: Floats, centre: Floats, radius: Floats, margin: float) -> float:
    """Return 1 / r² for the cluster's radius r in the direction of `point`; NaN where r is undefined."""
    curvature: float = 1 / (radius[0] + margin) ** 2
    squared_norm = (point[0] - centre[0]) ** 2 + (point[1] - centre[1]) ** 2
    for j in range(1, len(point)):
        offset = (point[j] - centre[j]) ** 2
        if offset > squared_norm:
            return np.nan
        curvature += offset / squared_norm * (1 / (radius[j] + margin) ** 2 - curvature)
        squared_norm += offset
    return curvature
