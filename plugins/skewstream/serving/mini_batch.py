"""The DataFrame methods of a served model."""

from __future__ import annotations

import copy
import threading
from collections.abc import Collection, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import IntEnum
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from platform_core import (
    NO_LABEL,
    DataError,
    Floats,
    Ints,
    Learner,
    Schema,
    append_time_feature,
    remove_time_feature,
)
from platform_core.schema import TextFormat
from skewstream.bridges.river.values import is_blank, is_missing_number
from skewstream.fast.arrivals import build_arrival_view
from skewstream.serving.arrival_log import (
    ArrivalLog,
    LocationFormatter,
    Mask,
    MatchedRows,
    PartialUpdateError,
)
from skewstream.serving.generations import Generation
from skewstream.serving.labels import find_label_index
from skewstream.serving.new_categories import admit_new_codes
from skewstream.serving.time_encoding import TimedRowEncoder
from skewstream.streams.readers.value_parsing import to_numbers
from skewstream.tables.learner import normalise_rows
from skewstream.tables.vocabulary import TextsByCode, Vocabulary

if TYPE_CHECKING:
    import pandas as pd

    from skewstream.bridges.river.encoding import RiverRow


class _RowKind(IntEnum):
    NEW = 0
    AWAITING_LABEL = 1
    LATE_LABEL = 2
    DUPLICATE = 3


class MiniBatchMixin:
    """The methods of `SkewstreamClassifier` that take many rows. They are vectorised if it has a schema."""

    if TYPE_CHECKING:
        schema: Schema | None
        _lock: threading.RLock
        _class_ids: dict[Hashable, int]
        _generations: list[Generation]
        _accepts_missing: bool
        arrival_log: ArrivalLog | None
        _arrival_view: Learner | None
        _vocabulary: Vocabulary | None

        def predict_proba_one(self, x: RiverRow, **kwargs: Any) -> dict[Hashable, float]: ...
        def learn_one(self, x: RiverRow, y: Hashable, w: float = 1.0) -> None: ...
        def _resolve_label(self, label: Hashable) -> int: ...
        def _warn_once(self, topic: Hashable, message: str) -> None: ...

    def predict_proba_many(self, X: Any) -> pd.DataFrame:
        """Predict the class probabilities of many rows, without changing the model.

        A feature that depends on earlier rows, such as a rolling aggregate, includes the earlier rows of `X`.

        Args:
            X: A pandas, Polars or Arrow table of the raw columns, in any order. Other columns are ignored.

        Returns:
            A DataFrame with the index of `X` and a column per class.

        Raises:
            DataError: If a feature's column is absent, or a value is invalid.
        """
        import pandas as pd

        X = _convert_table(X)
        if self.schema is None:
            with self._lock:
                return pd.DataFrame(list(map(self.predict_proba_one, X.to_dict("records"))), X.index)
        rows, new_texts = self._encode_frame(X)
        with self._lock, self._activate_texts(new_texts, should_retain=False):
            return self._build_proba_frame(self._predict_rows(rows) if len(rows) else None, X.index)

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """Learn many rows, in order. With a schema, invalid input leaves the model unchanged.

        Args:
            X: The raw columns, as for `predict_proba_many`, or only the ids of rows that await a label.
            y: The label of each row, matched by position. None or NaN is an absent label.
            w: The weight of each row, or None for 1.

        Raises:
            DataError: If a column is absent, or a value, label or weight is invalid.
        """
        X = _convert_table(X)
        labels = _align_labels(X, y)
        weights = None if w is None else np.asarray(w, np.float64)
        if weights is not None and weights.shape != (len(X),):
            raise DataError(f"w must have one weight for each of {len(X)} rows, got shape {weights.shape}.")
        if self.schema is None:
            row_weights = np.ones(len(X)) if weights is None else weights
            with self._lock:
                for row, label, weight in zip(X.to_dict("records"), labels, row_weights, strict=True):
                    self.learn_one(row, label, weight)
            return
        rows, new_texts = self._encode_or_find_rows(X)
        with self._lock, self._activate_texts(new_texts, should_retain=True):
            learner = self._generations[0].learner
            learner.require_valid_weights(weights)
            class_ids = self._encode_labels(labels)
            if weights is not None and self.arrival_log is not None:  # a label of weight 0 stays pending
                is_used = (weights > 0) | (class_ids == NO_LABEL)
                X, rows, class_ids, weights = (each[is_used] for each in (X, rows, class_ids, weights))
            with self._track_frame(X, rows, class_ids) as (rows, is_repeat, is_learnt):
                for kind, span in self._iter_spans(np.where(is_learnt, NO_LABEL, class_ids), is_repeat):
                    if kind in (_RowKind.NEW, _RowKind.LATE_LABEL):
                        learner.learn(rows[span], class_ids[span], None if weights is None else weights[span])
                    elif kind == _RowKind.AWAITING_LABEL and learner.tracks_arrivals:
                        self._get_arrival_view().predict_proba(rows[span])

    def test_then_train_many(self, X: Any, y: Any) -> pd.DataFrame:
        """Predict each row and then learn it, as a prequential run without label times does.

        A row that has arrived before is not predicted again: its probabilities are NaN.

        Args:
            X: The raw columns, as for `learn_many`.
            y: The label of each row, as for `learn_many`.

        Returns:
            A DataFrame with the index of `X` and a column per class.

        Raises:
            DataError: If the model has no schema, a column is absent, or a value or label is invalid.
        """
        X = _convert_table(X)
        labels = _align_labels(X, y)
        rows, new_texts = self._encode_or_find_rows(X)
        with self._lock, self._activate_texts(new_texts, should_retain=True):
            learner = self._generations[0].learner
            class_ids = self._encode_labels(labels)
            votes = np.ones((len(rows), len(self.list_labels())))
            with self._track_frame(X, rows, class_ids) as (rows, is_repeat, is_learnt):
                for kind, span in self._iter_spans(np.where(is_learnt, NO_LABEL, class_ids), is_repeat):
                    if kind == _RowKind.NEW:
                        votes[span] = learner.test_then_train(rows[span], class_ids[span])
                    elif kind == _RowKind.AWAITING_LABEL:
                        predictor = self._get_arrival_view() if learner.tracks_arrivals else learner
                        votes[span] = predictor.predict_proba(rows[span])
                    elif kind == _RowKind.LATE_LABEL:
                        learner.learn(rows[span], class_ids[span], None)
            proba = self._build_proba_frame(votes, X.index)
            return proba.mask(np.broadcast_to(is_repeat[:, None], proba.shape)) if is_repeat.any() else proba

    @property
    def _has_late_labels(self) -> bool:
        """Whether a new row without a label awaits one. As in an experiment, it is then not observed."""
        return self.schema is not None and self.schema.label_time_column is not None

    def _iter_spans(self, class_ids: Ints, is_repeat: Mask) -> Iterator[tuple[_RowKind, slice]]:
        """Yield each span of consecutive rows of one kind."""
        is_unlabelled = class_ids == NO_LABEL
        kinds = np.where(
            is_repeat,
            np.where(is_unlabelled, _RowKind.DUPLICATE, _RowKind.LATE_LABEL),
            np.where(is_unlabelled & self._has_late_labels, _RowKind.AWAITING_LABEL, _RowKind.NEW),
        )
        starts = np.flatnonzero(np.diff(kinds, prepend=-1)).tolist()
        for start, stop in pairwise([*starts, len(kinds)]):
            yield _RowKind(kinds[start]), slice(start, stop)

    def _get_arrival_view(self) -> Learner:
        if self._arrival_view is None:
            self._arrival_view = self._build_arrival_view(self._generations[0].learner)
        return self._arrival_view

    def _build_arrival_view(self, learner: Learner) -> Learner:
        assert self.schema is not None
        schema = append_time_feature(self.schema) if learner.uses_time else self.schema
        view = build_arrival_view(learner, schema)
        admit_new_codes(view, schema, self._vocabulary)
        return view

    @contextmanager
    def _track_frame(self, frame: pd.DataFrame, rows: Floats, class_ids: Ints) -> Iterator[MatchedRows]:
        """Validate and record the encoded `rows` of `frame`, which the learner processes in the context."""
        from skewstream.serving.raw_columns import select_column

        tracking: AbstractContextManager[MatchedRows]
        if self.arrival_log is None or self.schema is None:
            tracking = nullcontext(MatchedRows.from_new_rows(rows))
        else:
            ids: list[Any] = [None] * len(rows)
            if (name := self.schema.id_column) and name in (str(each).strip() for each in frame.columns):
                ids = select_column(frame, name).tolist()
            format_location = _build_location_formatter(frame)
            is_labelled = class_ids != NO_LABEL
            tracking = self.arrival_log.track_rows(rows, ids, is_labelled, format_location, self._warn_once)
        with tracking as matched:
            try:
                yield matched
            except DataError as error:
                raise PartialUpdateError(str(error)) from error

    def list_labels(self) -> list[Hashable]:
        """Return the known labels, in the order of their class ids."""
        with self._lock:
            labels = sorted(self._class_ids, key=self._class_ids.__getitem__)
            return labels or list(self.schema.classes if self.schema else ())

    def find_label(self, value: Any) -> Hashable:
        """Return the known label that `value` denotes, such as "1" for 1.0, or None if `value` is blank.

        As in a data file, text such as NA is blank too if all classes are numbers.

        Raises:
            DataError: If `value` is not one of the classes.
        """
        labels = self.list_labels()
        if (index := find_label_index(labels, value)) is not None:
            return labels[index]
        if is_blank(value):
            return None
        if is_missing_number(value) and not np.isnan(to_numbers(list(map(str, labels)))).any():
            return None
        raise DataError(f"{value!r:.80} is not one of the classes {labels}.")

    def set_time_format(self, time_format: TextFormat) -> None:
        """Parse text times in `time_format`, if it is a date format and the learner uses time."""
        encoder = self._generations[0].encoder
        if isinstance(encoder, TimedRowEncoder) and time_format.reading not in (".", ","):
            encoder.time_format = time_format

    def _predict_rows(self, rows: Floats) -> Floats:
        learner = self._generations[0].learner
        if not learner.tracks_arrivals or len(rows) == 1:
            return learner.predict_proba(rows)
        learner = copy.deepcopy(learner)
        if self._has_late_labels:
            return self._build_arrival_view(learner).predict_proba(rows)
        return learner.test_then_train(rows, np.full(len(rows), NO_LABEL))

    def _activate_texts(self, new_texts: TextsByCode, should_retain: bool) -> AbstractContextManager[None]:
        if self._vocabulary is None:
            return nullcontext()
        return self._vocabulary.activate_texts(new_texts, should_retain)

    def has_only_ids(self, column_names: Collection[Hashable]) -> bool:
        """Return whether `column_names` include the id column of recorded rows, but no feature."""
        if self.schema is None or self.arrival_log is None or self.schema.id_column not in column_names:
            return False
        feature_names = {feature.name for feature in self.schema.features} - {self.schema.id_column}
        return feature_names.isdisjoint(str(name).strip() for name in column_names)

    def _encode_or_find_rows(self, frame: pd.DataFrame) -> tuple[Floats, TextsByCode]:
        """As `_encode_frame`, but return the recorded rows if `frame` has ids and no feature."""
        from skewstream.serving.raw_columns import select_column

        if not self.has_only_ids(frame.columns):
            return self._encode_frame(frame)
        assert self.schema and self.schema.id_column and self.arrival_log
        ids = select_column(frame, self.schema.id_column).tolist()
        with self._lock:
            return self.arrival_log.find_rows(ids, _build_location_formatter(frame)), {}

    def _encode_frame(self, frame: pd.DataFrame) -> tuple[Floats, TextsByCode]:
        """Return the encoded rows of `frame`, and the texts of the new categories in its open columns."""
        from skewstream.serving.raw_columns import encode_frame  # single rows need no pandas

        if self.schema is None:
            raise DataError("This method needs a model with a schema, such as one from train_model.")
        encoder = self._generations[0].encoder
        new_texts: TextsByCode = {}
        rows = encode_frame(
            frame,
            remove_time_feature(self.schema).features,
            encoder if isinstance(encoder, TimedRowEncoder) else None,
            self._accepts_missing,
            self._warn_once,
            self._vocabulary.column_names if self._vocabulary else (),
            new_texts,
        )
        return rows, new_texts

    def _encode_labels(self, labels: pd.Series) -> Ints:
        from skewstream.serving.raw_columns import convert_distinct_values

        def convert_label(value: Any) -> int:
            try:
                label = self.find_label(value)
            except DataError:
                raise ValueError(f"it is not one of the classes {self.list_labels()}") from None
            if label is None:
                return NO_LABEL
            return self._class_ids[label] if self._class_ids else self._resolve_label(value)

        return convert_distinct_values(labels, convert_label).astype(np.int64)

    def _build_proba_frame(self, votes: Floats | None, index: pd.Index) -> pd.DataFrame:
        """Return the normalised `votes`, which are None for no rows."""
        import pandas as pd

        labels = self.list_labels()
        votes = np.empty((0, len(labels))) if votes is None else np.asarray(votes, np.float64)
        if not np.isfinite(votes).all():
            votes = np.nan_to_num(votes, posinf=1e300)
        return pd.DataFrame(normalise_rows(votes), index, labels, copy=False)


def _convert_table(table: object) -> pd.DataFrame:
    """Return a pandas DataFrame, or any `table` that exports Arrow data, as a pandas DataFrame."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(table, pd.DataFrame):
        return table
    if not (hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns")):
        raise DataError(
            f"X must be a pandas DataFrame, a Polars DataFrame or an Arrow table, got {type(table).__name__}."
        )
    return pa.table(table).to_pandas(integer_object_nulls=True)  # a float would round a long id


def _build_location_formatter(frame: pd.DataFrame) -> LocationFormatter:
    return lambda index: f"{frame.index.name or 'row'} {frame.index[index]}, "


def _align_labels(frame: pd.DataFrame, labels: Any) -> pd.Series:
    """Return `labels` as a Series with the index of `frame`, so that an error can name the row."""
    import pandas as pd

    if np.ndim(labels) != 1 or len(labels) != len(frame):
        raise DataError(f"y must have one label for each of {len(frame)} rows, got shape {np.shape(labels)}.")
    return pd.Series(labels, name=getattr(labels, "name", None) or "y").set_axis(frame.index)
