"""Drifts of the minority class frequency, point types and clusters."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from platform_core import Floats, Ints
from skewstream.streams.generators.base import MAX_ROWS
from skewstream.streams.generators.difficulty.clusters import ClusterState, find_free_position, has_overlap

_TYPE_DRIFTS = ("safe_ratio", "borderline_ratio", "rare_ratio", "outlier_ratio")
_SPAN_CELLS = 100_000


class DifficultyDrift(BaseModel):
    """A change of one property from `value_start` at row `start` to `value_end` at row `end`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: Literal[
        "minority_share", "safe_ratio", "borderline_ratio", "rare_ratio", "outlier_ratio",
        "appearing_minority", "disappearing_minority", "appearing_clusters", "clusters_movement",
        "splitting_clusters", "borderline", "shapeshift", "jitter",
    ]  # fmt: skip
    progression: Literal["incremental", "periodic", "sudden"] = "incremental"
    start: Annotated[int, Field(ge=0, le=MAX_ROWS)] = 0
    end: Annotated[int, Field(ge=0, le=MAX_ROWS)] = 200_000
    value_start: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    value_end: Annotated[float, Field(ge=0, le=1e6)] = 1.0

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.end <= self.start and (self.progression != "sudden" or self.kind == "jitter"):
            raise ValueError("need an end after their start")
        extremes = self.compute_values(np.array([self.start, (self.start + self.end) / 2, self.end]))
        if self.kind == "appearing_clusters" and extremes.min() < 1:
            raise ValueError("of kind appearing_clusters need values of at least 1 cluster")
        if self.kind == "shapeshift" and extremes.max() >= 1.5:
            raise ValueError("of kind shapeshift need values below 1.5")
        if self.kind in ("disappearing_minority", "borderline") and extremes.max() > 1:
            raise ValueError(f"of kind {self.kind} need values of at most 1")
        return self

    @property
    def stop(self) -> int:
        """The first row at which the drift is no longer active."""
        return 1 + (self.start if self.progression == "sudden" else self.end)

    def compute_values(self, rows: Ints | Floats) -> Floats:
        """Return the value of the drifting property at each of `rows`."""
        if self.progression == "sudden":
            return np.full(len(rows), self.value_end)
        progress = (rows - self.start) / (self.end - self.start)
        if self.progression == "periodic":
            progress = 2 * np.minimum(progress, 1 - progress)
        return self.value_start + progress * (self.value_end - self.value_start)


class ActiveDrift:
    """An active drift, with the cluster state at its first row."""

    def __init__(self, drift: DifficultyDrift, initial: ClusterState, rng: np.random.Generator) -> None:
        self.drift = drift
        self._initial = initial
        self._rng = rng
        self._start_centres = initial.centres[0]
        self._end_centres = initial.centres[0]
        if drift.kind == "clusters_movement":
            self._end_centres = self._draw_targets()
        if drift.kind == "splitting_clusters":
            self._start_centres = self._draw_split_origin()

    def apply_to(self, state: ClusterState, rows: Ints, has_row_centres: bool) -> ClusterState:
        """Return `state` with the drift applied at `rows`.

        `has_row_centres` is True if an earlier drift already sets the centres at each of these rows.
        """
        kind = self.drift.kind
        initial = self._initial
        values = self.drift.compute_values(rows)
        values_2d = values[:, None]
        values_3d = values[:, None, None]
        match kind:
            case "minority_share":
                return state._replace(minority_share=values * initial.minority_share)
            case "appearing_minority" | "disappearing_minority":
                scale = values_2d if kind == "appearing_minority" else 1 - values_2d
                return state._replace(
                    minority_share=scale[:, 0] * initial.minority_share,
                    type_weights=np.where([0, 1, 1, 1], scale * initial.type_weights, state.type_weights),
                    radii=scale[..., None] * initial.radii,
                    borders=scale * initial.borders,
                )
            case "appearing_clusters":
                is_visible = (np.arange(initial.weights.size) < np.floor(values_2d)).astype(np.float64)
                return state._replace(
                    radii=is_visible[..., None] * initial.radii,
                    borders=is_visible * initial.borders,
                    weights=is_visible,
                )
            case "clusters_movement" | "splitting_clusters":
                return state._replace(
                    centres=self._start_centres + values_3d * (self._end_centres - self._start_centres)
                )
            case "borderline":
                radii = initial.radii - values_3d * initial.borders[..., None] / 2
                return state._replace(radii=radii, borders=values_2d * initial.borders)
            case "shapeshift":
                is_growing = np.arange(initial.radii.shape[2]) % 2 == 0
                return state._replace(
                    radii=initial.radii * np.where(is_growing, 0.5 + values_3d, 1.5 - values_3d)
                )
            case "jitter":
                steps = self._rng.uniform(-50, 50, (len(rows), *self._start_centres.shape))
                steps /= self.drift.end - self.drift.start
                return state._replace(centres=state.centres + (steps if has_row_centres else steps.cumsum(0)))
        is_changed = np.array(_TYPE_DRIFTS) == kind
        return state._replace(
            type_weights=np.where(is_changed, values_2d * initial.type_weights, state.type_weights)
        )

    def _draw_targets(self) -> Floats:
        occupied = self._start_centres
        radii = self._initial.radii[0]
        borders = self._initial.borders[0]
        all_radii = np.tile(radii, (2, 1))
        all_borders = np.tile(borders, 2)
        for radius, border in zip(radii, borders, strict=True):
            occupied = np.vstack(
                [occupied, self._draw_target(radius, border, occupied, all_radii, all_borders)]
            )
        targets: Floats = occupied[len(radii) :]
        return targets

    def _draw_target(self, radius: Floats, border: float, *others: Floats) -> Floats:
        return find_free_position(
            lambda: self._rng.uniform(-1, 1, len(radius)) * (1 - radius - border),
            lambda target: has_overlap(target, radius, border, *others),
            "the target of clusters_movement",
        )

    def _draw_split_origin(self) -> Floats:
        centres = self._start_centres
        radii = self._initial.radii[0]
        borders = self._initial.borders[0]
        return find_free_position(
            lambda: self._rng.uniform(-0.5, 0.5, centres.shape[1]),
            lambda point: any(
                has_overlap(point, radii[k], borders[k], centres[k : k + 1], radii[k:], borders[k:])
                for k in range(len(centres))
            ),
            "the origin of splitting_clusters",
        )


def start_drift(
    drifts: Sequence[DifficultyDrift], index: int, state: ClusterState, model_seed: int
) -> ActiveDrift:
    """Activate `drifts[index]` on `state`, with a random generator of its own."""
    return ActiveDrift(drifts[index], state.select_row(0), np.random.default_rng([model_seed, index]))


def iter_cluster_states(
    state: ClusterState, drifts: Sequence[DifficultyDrift], model_seed: int
) -> Iterator[tuple[ClusterState, int]]:
    """Yield the cluster state and the row count of each consecutive span of rows."""
    active_drifts: dict[int, ActiveDrift] = {}
    row = 0
    max_span = max(1, _SPAN_CELLS // state.centres.size)
    while True:
        active_indices = [index for index, drift in enumerate(drifts) if drift.start <= row < drift.stop]
        boundaries = [edge for drift in drifts for edge in (drift.start, drift.stop) if edge > row]
        stop = min([*boundaries, row + (max_span if active_indices else MAX_ROWS)])
        has_row_centres = False
        for index in active_indices:
            if index not in active_drifts:
                active_drifts[index] = start_drift(drifts, index, state, model_seed)
            state = active_drifts[index].apply_to(state, np.arange(row, stop), has_row_centres)
            has_row_centres |= drifts[index].kind in ("clusters_movement", "splitting_clusters")
        yield ClusterState(*map(np.ascontiguousarray, state)), stop - row
        state = state.select_row(-1)
        row = stop
