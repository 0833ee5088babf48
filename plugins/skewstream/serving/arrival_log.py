"""A served model's record of the rows that await a label, of the learnt ids, and of the latest time."""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from platform_core import DataError, Floats, Learner, Schema, parse_duration, remove_time_feature
from skewstream.bridges.river.values import is_blank
from skewstream.learners.online_features.base import FeatureLearner
from skewstream.learners.online_features.rolling_aggregates import RollingAggregates, format_time
from skewstream.tables.vocabulary import compute_text_hash

MAX_PENDING_ROWS = 500_000
MAX_PENDING_BYTES = 2**27
MAX_LEARNT_IDS = 500_000
_RELATIVE_TOLERANCE = 1e-3
_ABSOLUTE_TOLERANCE = 1e-2
_TIME_TOLERANCE_SECONDS = 1.0
_DAY_SECONDS = 86_400

RowKey = str | int
"""A row's id as text, or a serial number if it has none."""
Mask = NDArray[np.bool_]
LocationFormatter = Callable[[int], str]
"""Returns the prefix of an error message for the row at an index."""


class PartialUpdateError(DataError):
    """The learner rejected a row of a batch, and may have learnt the rows before it."""


class MatchedRows(NamedTuple):
    """Encoded rows, of which each one that `is_repeat` marks has the values that it first arrived with.

    `is_learnt` marks the repeated rows whose label has already been learnt. Their values are arbitrary.
    """

    rows: Floats
    is_repeat: Mask
    is_learnt: Mask

    @classmethod
    def from_new_rows(cls, rows: Floats) -> MatchedRows:
        return cls(rows, np.zeros(len(rows), bool), np.zeros(len(rows), bool))


class ArrivalLog:
    """Matches late labels to their rows, and validates times before the learner changes.

    Attributes:
        max_time_gap: The limit, in seconds, on how far a row may be ahead of `latest_time`.
        time_gap_override: If not None, it replaces `max_time_gap`. It is not saved.
        is_complete: Whether the log has every row that awaits a label.
        skipped_label_count: The number of labels that were skipped because their row had been learnt.
    """

    def __init__(self, schema: Schema, learner: Learner) -> None:
        self.latest_time = -math.inf
        self.max_time_gap = math.inf
        self.time_gap_override: float | None = None
        self.is_complete = True
        self.skipped_label_count = 0
        self._id_column = schema.id_column
        self._time_column = schema.time_column if learner.uses_time else None
        self._column_names = [feature.name for feature in remove_time_feature(schema).features]
        if self._time_column:
            self._column_names.append(self._time_column)
        self._max_lag = _find_shortest_window(learner)
        self._warns_of_unmatched_labels = learner.tracks_arrivals
        self._next_serial = 0
        self._rows: OrderedDict[RowKey, bytes] = OrderedDict()
        self._keys_by_values: dict[bytes, list[RowKey]] = {}
        self._learnt_checksums: OrderedDict[int, float] = OrderedDict()
        """The checksum of each learnt row, by the hash of its id."""

    def add_pending_rows(self, rows: Floats, ids: Sequence[Any]) -> None:
        """Record `rows`, which the learner has seen in training without their labels."""
        for values, row_id in zip(_serialise_rows(rows), map(_normalise_id, ids), strict=True):
            self._add_row(None if row_id in self._rows else row_id, values)
        self._evict_oldest_rows()

    def add_learnt_rows(self, rows: Floats, ids: Sequence[Any]) -> None:
        """Record the `ids` of `rows`, whose labels the learner has learnt in training."""
        for row_id, checksum in zip(map(_normalise_id, ids), self._compute_checksums(rows), strict=True):
            if row_id is not None:
                self._learnt_checksums[compute_text_hash(row_id)] = checksum
        self._evict_oldest_rows()

    def is_repeat(self, row: Floats, raw_id: Any, has_label: bool) -> bool:
        """Return whether `track_rows` would match `row` to a pending or a learnt row."""
        row_id = _normalise_id(raw_id)
        if self._rows and self._find_key(row_id, _serialise_rows(row[None])[0], has_label) is not None:
            return True
        id_hash = _hash_id(row_id)
        return id_hash in self._learnt_checksums and self._is_learnt(
            id_hash, self._compute_checksums(row[None])[0], {}
        )

    def find_rows(self, ids: Sequence[Any], format_location: LocationFormatter) -> Floats:
        """Return the recorded row of each of `ids`. One that has been learnt is all NaN.

        Raises:
            DataError: If the log has no row with one of `ids`.
        """
        rows = np.full((len(ids), len(self._column_names)), np.nan)
        for index, row_id in enumerate(map(_normalise_id, ids)):
            if row_id is not None and row_id in self._rows:
                rows[index] = np.frombuffer(self._rows[row_id])
            elif _hash_id(row_id) not in self._learnt_checksums:
                raise DataError(
                    f"{format_location(index)}column {self._id_column!r}: no row with the id {row_id!r:.80} "
                    "awaits a label. Pass the row without its label first, or pass its feature columns too."
                )
        return rows

    @contextmanager
    def track_rows(
        self,
        rows: Floats,
        ids: Sequence[Any],
        is_labelled: Mask,
        format_location: LocationFormatter,
        warn: Callable[[str, str], None],
    ) -> Iterator[MatchedRows]:
        """Record `rows`, which the learner processes within the context. An exception restores the log.

        Raises:
            DataError: If a row contradicts the pending row with its id, or its time is out of range.
        """
        undo_entries: list[tuple[RowKey, bytes | None]] = []
        new_checksums: dict[int, float] = {}
        try:
            if self._id_column or self._rows or not is_labelled.all():
                matched = self._match_rows(
                    rows, ids, is_labelled, format_location, undo_entries, new_checksums
                )
            else:
                matched = MatchedRows.from_new_rows(rows)
            if self._time_column:
                self._validate_times(matched, is_labelled, format_location, warn)
            yield matched
        except DataError:
            for key, values in reversed(undo_entries):
                if values is None:
                    self._remove_row(key)
                else:
                    self._add_row(key, values)
            raise
        if self._time_column:
            self.latest_time = float(matched.rows[~matched.is_repeat, -1].max(initial=self.latest_time))
        self._learnt_checksums.update(new_checksums)
        if skipped_count := int(np.count_nonzero(matched.is_learnt & is_labelled)):
            self.skipped_label_count += skipped_count
            warn(
                "resent label", "A label is skipped because the model has already learnt a label for its id."
            )
        self._evict_oldest_rows()

    def _match_rows(
        self,
        rows: Floats,
        ids: Sequence[Any],
        is_labelled: Mask,
        format_location: LocationFormatter,
        undo_entries: list[tuple[RowKey, bytes | None]],
        new_checksums: dict[int, float],
    ) -> MatchedRows:
        matched = MatchedRows.from_new_rows(rows.copy())
        checksums = self._compute_checksums(rows)
        entries = zip(_serialise_rows(rows), map(_normalise_id, ids), is_labelled.tolist(), strict=True)
        for index, (values, row_id, has_label) in enumerate(entries):
            key = self._find_key(row_id, values, has_label)
            id_hash = _hash_id(key if isinstance(key, str) else row_id)
            if key is None and self._is_learnt(id_hash, checksums[index], new_checksums):
                matched.is_repeat[index] = True
                matched.is_learnt[index] = True
                continue
            if has_label and id_hash is not None:
                new_checksums[id_hash] = checksums[index]
            if key is None:
                if not has_label and (new_key := self._add_row(row_id, values)) is not None:
                    undo_entries.append((new_key, None))
                continue
            if self._rows[key] != values:
                matched.rows[index] = np.frombuffer(self._rows[key])
                if (name := self._find_changed_column(rows[index], matched.rows[index])) is not None:
                    raise DataError(
                        f"{format_location(index)}column {name!r}: the value differs from that of the "
                        f"earlier row with {self._id_column}={row_id!r:.80}, which awaits its label. Ids "
                        "must be unique, and a late label must come with the row's original values."
                    )
            matched.is_repeat[index] = True
            if has_label:
                undo_entries.append((key, self._remove_row(key)))
        return matched

    def _find_key(self, row_id: str | None, values: bytes, has_label: bool) -> RowKey | None:
        """Return the key of the pending row with `row_id`, or with `values` if either row lacks an id."""
        if row_id in self._rows:
            return row_id
        if not (has_label and (candidates := self._keys_by_values.get(values))):
            return None
        return next((key for key in candidates if row_id is None or isinstance(key, int)), None)

    def _compute_checksums(self, rows: Floats) -> list[float]:
        """Return a number per row that rounding barely changes, or NaN for a row without values."""
        values = np.arcsinh(rows)
        if (is_missing := np.isnan(values)).any():
            values[is_missing & ~is_missing.all(axis=1, keepdims=True)] = 0.0
        return list(values.sum(axis=1).tolist())

    def _is_learnt(self, id_hash: int | None, checksum: float, new_checksums: dict[int, float]) -> bool:
        """Return whether `id_hash` has been learnt. With another `checksum`, a new row reuses the id."""
        if id_hash is None:
            return False
        learnt_checksum = new_checksums.get(id_hash, self._learnt_checksums.get(id_hash))
        if learnt_checksum is None:
            return False
        tolerance = len(self._column_names) * (_ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE)
        return not abs(checksum - learnt_checksum) > tolerance

    def _find_changed_column(self, row: Floats, original_row: Floats) -> str | None:
        """Return the name of a column in which the rows differ by more than rounding, or None."""
        is_equal = np.isclose(row, original_row, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE, equal_nan=True)
        if self._time_column:
            is_equal[-1] = abs(row[-1] - original_row[-1]) <= _TIME_TOLERANCE_SECONDS
        return None if is_equal.all() else self._column_names[int(is_equal.argmin())]

    def _validate_times(
        self,
        matched: MatchedRows,
        is_labelled: Mask,
        format_location: LocationFormatter,
        warn: Callable[[str, str], None],
    ) -> None:
        times = np.where(matched.is_learnt, self.latest_time, matched.rows[:, -1])
        latest_times = np.maximum.accumulate(np.concatenate(([self.latest_time], times)))[:-1]
        max_gap = self.max_time_gap if self.time_gap_override is None else self.time_gap_override
        is_too_new = np.isfinite(latest_times) & (times - latest_times > max_gap)
        is_unmatched = ~matched.is_repeat & self.is_complete
        is_invalid = is_too_new | (is_unmatched & (times <= latest_times - self._max_lag))
        if is_invalid.any():
            index = int(is_invalid.argmax())
            prefix = f"{format_location(index)}column {self._time_column!r}: {format_time(times[index])} is"
            latest_text = f"the latest time, {format_time(latest_times[index])}"
            if is_too_new[index]:
                raise DataError(
                    f"{prefix} more than {max_gap / _DAY_SECONDS:g} days after {latest_text}. If it is "
                    "correct, raise the limit with --max-time-gap or set_max_time_gap."
                )
            raise DataError(
                f"{prefix} before {latest_text}, by at least the rolling duration of {self._max_lag:g} s, "
                "and the row matches none that awaits a label. Pass rows in time order. A row whose label "
                "is late must be passed without it on arrival (skewstream predict --learn), and later with "
                "it once, with the same id or, without ids, exactly the same values."
            )
        if self._warns_of_unmatched_labels and (is_unmatched & is_labelled & (times < latest_times)).any():
            warn(
                "unmatched label",
                "A labelled row that is older than the latest one matches no row that awaits a label, so it "
                "counts as a new row. A late label needs the same id or, without ids, exactly equal values.",
            )

    def _add_row(self, key: RowKey | None, values: bytes) -> RowKey | None:
        """Store a pending row and return its key, or None if it has neither an id nor a time."""
        if key is None:
            if not self._time_column:
                return None
            key = self._next_serial
            self._next_serial += 1
        self._rows[key] = values
        if self._time_column:  # without a time, equal values do not identify a row
            self._keys_by_values.setdefault(values, []).append(key)
        return key

    def _remove_row(self, key: RowKey) -> bytes:
        values = self._rows.pop(key)
        if self._time_column:
            self._keys_by_values[values].remove(key)
            if not self._keys_by_values[values]:
                del self._keys_by_values[values]
        return values

    def _evict_oldest_rows(self) -> None:
        capacity = min(MAX_PENDING_ROWS, MAX_PENDING_BYTES // (8 * len(self._column_names)))
        while len(self._rows) > capacity:
            self._remove_row(next(iter(self._rows)))
            self.is_complete = False
        while len(self._learnt_checksums) > MAX_LEARNT_IDS:
            self._learnt_checksums.popitem(last=False)

    def __getstate__(self) -> dict[str, Any]:
        # No key is ever moved, so the views of `dict` have the same order, and need no lookup per item.
        learnt = self._learnt_checksums
        checksums = np.fromiter(dict.keys(learnt), np.int64), np.fromiter(dict.values(learnt), np.float64)
        rows = list(dict.keys(self._rows)), np.frombuffer(b"".join(dict.values(self._rows)))
        return vars(self) | {
            "_rows": rows,
            "_learnt_checksums": checksums,
            "_keys_by_values": {},
            "time_gap_override": None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        keys, matrix = state["_rows"]
        checksums = zip(*(array.tolist() for array in state["_learnt_checksums"]), strict=True)
        vars(self).update(state, _rows=OrderedDict(), _learnt_checksums=OrderedDict(checksums))
        for key, row in zip(keys, matrix.reshape(len(keys), len(self._column_names)), strict=True):
            self._add_row(key, row.tobytes())


def build_arrival_log(schema: Schema | None, learner: Learner) -> ArrivalLog | None:
    """Return an empty log, or None if the rows of `learner` have neither an id nor a time."""
    if schema is None or not (schema.id_column or (schema.time_column and learner.uses_time)):
        return None
    return ArrivalLog(schema, learner)


def _find_shortest_window(learner: Learner) -> float:
    """Return the shortest `duration` of the rolling aggregates in `learner`, in seconds, or inf."""
    if not isinstance(learner, FeatureLearner):
        return math.inf
    duration = parse_duration(learner.duration) if isinstance(learner, RollingAggregates) else math.inf
    return min(duration, _find_shortest_window(learner.base))


def _serialise_rows(rows: Floats) -> list[bytes]:
    """Return the bytes of each row, with one representation of NaN and of zero."""
    values = np.add(rows, 0.0, order="C")
    values[np.isnan(values)] = np.nan
    return list(values.view(f"V{values.itemsize * values.shape[1]}").ravel().tolist())


def _hash_id(row_id: str | None) -> int | None:
    return None if row_id is None else compute_text_hash(row_id)


def _normalise_id(value: Any) -> str | None:
    """Return an id as text, so that 7, 7.0 and "7" are equal, or None if it is missing."""
    if is_blank(value):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
