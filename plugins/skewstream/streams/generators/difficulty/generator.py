"""The `difficulty` generator and its sampling kernels."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Block, DataError, Floats, Ints, Schema
from skewstream.fast.jit import inline, kernel
from skewstream.streams.generators.base import Generator, ModelSeed, compute_imbalance_tag, create_schema
from skewstream.streams.generators.difficulty.clusters import ClusterState, create_clusters, is_inside
from skewstream.streams.generators.difficulty.drifts import DifficultyDrift, iter_cluster_states, start_drift
from skewstream.streams.generators.draws import RngState, draw_in_range, draw_normal, draw_uniform
from skewstream.streams.generators.rejection import ConditionalSampler, RowFiller

_SAFE, _BORDERLINE, _RARE, _OUTLIER = range(4)
_UNSET = -1
_MAX_ATTEMPTS = 5_000_000


class Difficulty(Generator):
    """Minority class clusters in a uniform majority class, with safe, borderline, rare and outlier points.

    `drifts` change the minority class frequency, the mix of point types, and the position, size and shape of
    the clusters.
    """

    paper = "Brzezinski, Minku, Pewinski, Stefanowski & Szumaczuk (2021)"
    model_seed: ModelSeed = 1
    n_features: Annotated[int, Field(ge=2, le=20, description="Number of features.")] = 2
    n_clusters: Annotated[int, Field(ge=1, le=100, description="Number of minority clusters.")] = 1
    positive_share: Annotated[
        float, Field(ge=0, le=1, description="Frequency of class 1, unless `ratios` is set.")
    ] = 0.1
    safe: Annotated[float, Field(ge=0, le=1e6, description="Weight of points inside a cluster.")] = 1.0
    borderline: Annotated[
        float, Field(ge=0, le=1e6, description="Weight of points in a cluster's border.")
    ] = 0.0
    rare: Annotated[float, Field(ge=0, le=1e6, description="Weight of distant points in close triples.")] = (
        0.0
    )
    outlier: Annotated[float, Field(ge=0, le=1e6, description="Weight of isolated distant points.")] = 0.0
    uniform: Annotated[bool, Field(description="Draw safe points uniformly instead of normally.")] = False
    n_sigmas: Annotated[float, Field(ge=1, le=1e6, description="Standard deviations per radius.")] = 3.0
    drifts: Annotated[
        list[DifficultyDrift],
        Field(max_length=100, description='Applied in order, as in [{"kind": "jitter", "start": 5000}].'),
    ] = []

    def validate(self) -> None:
        super().validate()
        state = self._create_initial_state()
        if not state.type_weights.any():
            raise ValueError("one of safe, borderline, rare and outlier must be above 0.")
        for index in range(len(self.drifts)):
            # Raises DataError if the drift has no free position to move to.
            start_drift(self.drifts, index, state, self.model_seed)

    @property
    def schema(self) -> Schema:
        return create_schema(self.n_features)

    @property
    def drift_points(self) -> tuple[int, ...]:
        return tuple(sorted({drift.start for drift in self.drifts if 0 < drift.start < self.length}))

    def identity(self) -> object:
        return self.arguments | {"drifts": [dict(drift) for drift in self.drifts]}

    def tags(self) -> dict[str, Any]:
        has_frequency_drift = any("minority" in drift.kind for drift in self.drifts)
        schedule = [] if has_frequency_drift else [[1 - self._minority_share, self._minority_share]]
        return {"generator": self.name} | compute_imbalance_tag(schedule)

    def blocks(self, size: int) -> Iterator[Block]:
        return self._iter_natural_blocks(
            size
        )  # the cluster state applies `ratios`, so a drift can change them

    def create_filler(self) -> RowFiller:
        sample_rows = self.create_sampler()

        def fill_rows(X: Floats, y: Ints) -> None:
            y[:] = _UNSET
            X[:] = sample_rows(y)

        return fill_rows

    def create_sampler(self) -> ConditionalSampler:
        rng = self.create_rng()
        spans = iter_cluster_states(self._create_initial_state(), self.drifts, self.model_seed)
        sigma = 0.0 if self.uniform else 1 / self.n_sigmas
        triple = np.zeros(self.n_features + 1)
        state, n_rows = next(spans)
        span_offset = 0

        def sample_rows(y: Ints) -> Floats:
            nonlocal state, n_rows, span_offset
            X = np.empty((len(y), self.n_features))
            rows_drawn = 0
            while rows_drawn < len(y):
                if span_offset == n_rows:
                    state, n_rows = next(spans)
                    span_offset = 0
                count = min(n_rows - span_offset, len(y) - rows_drawn)
                if not _draw_rows(
                    rng,
                    state,
                    span_offset,
                    sigma,
                    triple,
                    X[rows_drawn : rows_drawn + count],
                    y[rows_drawn : rows_drawn + count],
                ):
                    raise DataError(
                        f"{self.label} needs a point from a region that is empty, or nearly so. "
                        "Check that no drift reduces a cluster size, or all point type weights, to 0."
                    )
                span_offset = span_offset + count
                rows_drawn = rows_drawn + count
            return X

        return sample_rows

    @property
    def _minority_share(self) -> float:
        return self.ratios[1] / sum(self.ratios) if self.ratios else self.positive_share

    def _create_initial_state(self) -> ClusterState:
        centres, radii, borders = create_clusters(self.model_seed, self.n_features, self.n_clusters)
        type_weights = [self.safe, self.borderline, self.rare, self.outlier]
        fields = (centres, radii, borders, radii.sum(axis=1), type_weights, self._minority_share)
        return ClusterState(*(np.array([field], np.float64) for field in fields))


@partial(kernel, _nrt=False)  # reference counting of the array views would dominate the run time
def _draw_rows(
    rng: RngState, state: ClusterState, first_row: int, sigma: float, triple: Floats, X: Floats, y: Ints
) -> bool:
    """Draw a row for each label in `y`, and the label too where it is `_UNSET`.

    `triple` holds the last rare point, followed by the number of points that remain in its triple. Return
    False if a region to sample from is empty.
    """
    for i in range(len(y)):
        row = first_row + i
        point = X[i]
        centres = state.centres[_get_time_index(state.centres, row)]
        radii = state.radii[_get_time_index(state.radii, row)]
        borders = state.borders[_get_time_index(state.borders, row)]
        if y[i] == _UNSET:
            y[i] = draw_uniform(rng) < state.minority_share[_get_time_index(state.minority_share, row)]
        if y[i] == 0:
            is_drawn = _draw_outside(rng, point, centres, radii, borders, 0.0)
        else:
            k = _draw_index(rng, state.weights[_get_time_index(state.weights, row)])
            point_type = _draw_index(rng, state.type_weights[_get_time_index(state.type_weights, row)])
            if k == _UNSET or point_type == _UNSET:
                is_drawn = False
            elif point_type == _SAFE:
                is_drawn = _draw_safe(rng, point, centres[k], radii[k], sigma)
            elif point_type == _BORDERLINE:
                is_drawn = _draw_borderline(rng, point, centres[k], radii[k], borders[k])
            else:
                is_drawn = (point_type == _RARE and triple[-1] > 0) or _draw_outside(
                    rng, point, centres, radii, borders, 2.0
                )
                if point_type == _RARE:
                    _extend_triple(rng, point, triple)
        if not is_drawn:
            return False
    return True


@inline
def _get_time_index(field: Floats, row: int) -> int:
    """Return the index into `field` for `row`. A constant field has a single entry."""
    return min(row, len(field) - 1)


@inline
def _draw_index(rng: RngState, weights: Floats) -> int:
    """Draw an index with probability proportional to `weights`; `_UNSET` if all weights are 0."""
    total = 0.0
    for weight in weights:
        total += weight
    point = draw_uniform(rng) * total
    chosen = _UNSET
    for k in range(len(weights)):
        if weights[k] > 0 and point >= 0:
            point = point - weights[k]
            chosen = k
    return chosen


@inline
def _draw_outside(
    rng: RngState, point: Floats, centres: Floats, radii: Floats, borders: Floats, n_borders: float
) -> bool:
    """Draw `point` outside all clusters, each enlarged by `n_borders` border widths."""
    for _ in range(_MAX_ATTEMPTS):
        for j in range(len(point)):
            point[j] = draw_in_range(rng, -1.0, 1.0)
        k = 0
        while k < len(centres) and not is_inside(point, centres[k], radii[k], n_borders * borders[k]):
            k += 1
        if k == len(centres):
            return True
    return False


@inline
def _draw_safe(rng: RngState, point: Floats, centre: Floats, radius: Floats, sigma: float) -> bool:
    for _ in range(_MAX_ATTEMPTS):
        for j in range(len(point)):
            point[j] = centre[j] + radius[j] * (
                sigma * draw_normal(rng) if sigma else draw_in_range(rng, -1.0, 1.0)
            )
        if is_inside(point, centre, radius, 0.0):
            return True
    return False


@inline
def _draw_borderline(rng: RngState, point: Floats, centre: Floats, radius: Floats, border: float) -> bool:
    extent = 0.0  # no point beyond it could be accepted
    for j in range(len(point)):
        extent = min(1.0, max(extent, radius[j] + border))
    for _ in range(_MAX_ATTEMPTS):
        for j in range(len(point)):
            point[j] = centre[j] + draw_in_range(rng, -extent, extent)
        if is_inside(point, centre, radius, border) and not is_inside(point, centre, radius, 0.0):
            return True
    return False


@inline
def _extend_triple(rng: RngState, point: Floats, triple: Floats) -> None:
    """Move `point` next to the previous rare point, or start a new triple at it."""
    for j in range(len(point)):
        if triple[-1]:
            point[j] = triple[j] + draw_in_range(rng, 0.0, 0.02)
        triple[j] = point[j]
    triple[-1] = (triple[-1] + 2) % 3
