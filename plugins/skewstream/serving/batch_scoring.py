"""Scoring of a file or a pipe with a served model, which may learn from the labelled rows."""

from __future__ import annotations

import csv
import json
import logging
import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from platform_core import DataError, SpecError
from platform_core.errors import format_suggestion
from platform_core.utils.terminal_text import escape_lines
from platform_core.utils.text_format import format_count
from skewstream.bridges.river.values import DEFAULT_TEXT_FORMAT
from skewstream.serving.arrival_log import PartialUpdateError
from skewstream.serving.classifier import SkewstreamClassifier
from skewstream.serving.model_file import save_model
from skewstream.serving.score_output import ScoreOutput
from skewstream.streams.files.formats import open_table
from skewstream.streams.readers.parameters import FileParameters
from skewstream.streams.readers.read_errors import wrap_read_errors
from skewstream.streams.readers.tokens import escape_formula
from skewstream.streams.sources.template import EncodingTemplate

if TYPE_CHECKING:
    from skewstream.streams.readers.table import RawTable

_BLOCK_ROWS = 20_000


class Checkpointer:
    """Saves `model` to `path` atomically, after every `interval` rows and on exit from the context."""

    def __init__(self, model: SkewstreamClassifier, path: Path, interval: int) -> None:
        self.rows_until_save = interval
        self._model = model
        self._path = path
        self._interval = interval
        self._is_updating = False

    def __enter__(self) -> Checkpointer:
        save_model(self._model, self._path)  # an unwritable path must fail before any row is consumed
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        # An interrupted update may have left the model inconsistent. After a failed write, it would skip
        # rows whose scores are lost. In both cases the last checkpoint is kept.
        is_consistent = not self._is_updating and not isinstance(error, OSError)
        if is_consistent and self.rows_until_save < self._interval:
            save_model(self._model, self._path)

    @contextmanager
    def track_update(self, row_count: int) -> Iterator[None]:
        """Mark the context as one in which the model learns `row_count` rows, until `finish_update`."""
        self._is_updating = True
        try:
            yield
        except DataError as error:  # any other one is raised before the model changes
            self._is_updating = isinstance(error, PartialUpdateError)
            raise
        self.rows_until_save -= row_count

    def finish_update(self) -> None:
        """Declare that the scores of all learnt rows have been passed to the output."""
        self._is_updating = False

    def save_if_due(self) -> None:
        """Save the model if it has learnt `interval` rows since the last checkpoint."""
        if self.rows_until_save <= 0:
            save_model(self._model, self._path)
            self.rows_until_save = self._interval


class BatchScorer:
    """Writes a CSV row to `output` for each new input row: its id, predicted class and probabilities.

    Args:
        model: A model with a schema. Without `checkpointer`, it must not be saved afterwards.
        output: The destination of the rows.
        checkpointer: If given, the model learns each row after predicting it. A row that has arrived
            before is not predicted again.
        ignores_label_times: Whether to learn from an input that has the schema's `label_time_column`.
    """

    def __init__(
        self,
        model: SkewstreamClassifier,
        output: ScoreOutput,
        checkpointer: Checkpointer | None = None,
        ignores_label_times: bool = False,
    ) -> None:
        assert model.schema is not None
        if checkpointer is None:  # every row is scored, whatever its id and time
            model.arrival_log = None
        self._model = model
        self._schema = model.schema
        self._output = output
        self._checkpointer = checkpointer
        self._ignores_label_times = ignores_label_times
        self._class_names = [escape_formula(str(label)) for label in model.list_labels()]
        self._id_column: str | None = None
        self._row_count = 0
        self._duplicate_count = 0
        self._initial_skipped_label_count = model.skipped_label_count

    def score_file(self, path: Path, **options: Any) -> None:
        """Score the data file `path` in blocks. `options` are its parameters, such as `separator`."""
        options |= {"time_column": self._schema.time_column, "id_column": self._schema.id_column}
        with wrap_read_errors(str(path)):
            table = open_table(path, FileParameters(path=path, **options))
            table = EncodingTemplate(self._schema, {}).add_absent_features(table)
        with _prefix_errors(str(path)):
            self._write_header([column.name for column in table.columns])
        float_names = {
            feature.name
            for feature in self._schema.features
            if feature.categories is None and feature.text_format == DEFAULT_TEXT_FORMAT
        } - {self._schema.id_column, self._schema.time_column}
        for frame in _read_frames(table, str(path), float_names):
            while len(frame):
                size = self._checkpointer.rows_until_save if self._checkpointer else _BLOCK_ROWS
                size = min(size, _BLOCK_ROWS)
                with _prefix_errors(str(path)):
                    self._score_frame(frame.iloc[:size])
                frame = frame.iloc[size:]
        for note in table.collect_notes():
            logging.getLogger("skewstream").warning("%s", escape_lines(f"{path}: {note}"))
        self._report_duplicates()

    def score_lines(self, lines: Iterable[str], separator: str = ",") -> None:
        """Score `lines`, which are JSON Lines or CSV with a header, and flush the output after each row."""
        with _prefix_errors("standard input"):
            remaining_lines = iter(lines)
            if not (first_line := next(remaining_lines, "")):
                return
            all_lines = chain([first_line], remaining_lines)
            if is_json := first_line.lstrip().startswith("{"):
                rows = _parse_json_lines(all_lines)
            else:
                reader = csv.reader(all_lines, delimiter=separator, strict=True)
                names = [name.strip() for name in next(reader)]
                self._write_header(names)
                rows = _parse_csv_rows(reader, names)
            for line_number, row in rows:
                if is_json and self._row_count == 0:
                    self._write_header(row, is_complete=False)
                with _prefix_errors(f"line {line_number}"):
                    self._score_row(row)
        self._report_duplicates()

    def _report_duplicates(self) -> None:
        if self._duplicate_count:
            logging.getLogger("skewstream").warning(
                "Skipped %s whose id the model had already scored.",
                format_count(self._duplicate_count, "unlabelled row"),
            )
        if skipped_count := self._model.skipped_label_count - self._initial_skipped_label_count:
            logging.getLogger("skewstream").warning(
                "Skipped %s whose id the model had already learnt.", format_count(skipped_count, "label")
            )

    def _write_header(self, names: Collection[str], is_complete: bool = True) -> None:
        """Write the output's header for an input with the columns `names`, which `is_complete` validates."""
        required = [feature.name for feature in self._schema.features]
        if self._model.learner.uses_time and self._schema.time_column:
            required.append(self._schema.time_column)
        is_label_input = self._schema.target in names and self._model.has_only_ids(names)
        for name in required if is_complete and not is_label_input else ():
            if name not in names:
                raise DataError(f"there is no column {name!r}. {format_suggestion(name, names)}")
        if self._checkpointer and is_complete and self._schema.target not in names:
            logging.getLogger("skewstream").warning(
                "The input has no column %r, so its rows are recorded without labels.", self._schema.target
            )
        self._reject_label_times(names)
        self._id_column = self._schema.id_column if self._schema.id_column in names else None
        proba_names = [f"proba_{label}" for label in self._model.list_labels()]
        self._output.write_header([escape_formula(self._id_column or "row"), "prediction", *proba_names])

    def _reject_label_times(self, names: Collection[str]) -> None:
        has_label_times = self._schema.label_time_column in names and self._schema.target in names
        if self._checkpointer and has_label_times and not self._ignores_label_times:
            raise SpecError(
                f"The input has the label times {self._schema.label_time_column!r}, but --learn learns each "
                "label as soon as its row is read, so later predictions could use labels from the future. "
                "If every label in the input has arrived, pass --ignore-label-times."
            )

    def _score_frame(self, frame: pd.DataFrame) -> None:
        if self._checkpointer:
            labels = frame.get(self._schema.target, pd.Series(None, frame.index, object))
            with self._checkpointer.track_update(len(frame)):
                proba = self._model.test_then_train_many(frame, labels)
            repeated_labels = labels[proba.isna().any(axis=1).to_numpy()]
            self._duplicate_count += sum(self._model.find_label(x) is None for x in repeated_labels.tolist())
        elif self._model.learner.tracks_arrivals:  # each row counts in the features of later ones
            proba = self._model.test_then_train_many(frame, [None] * len(frame))
        else:
            proba = self._model.predict_proba_many(frame)
        ids = frame[self._id_column].tolist() if self._id_column else [None] * len(frame)
        self._write_rows(ids, proba.to_numpy().tolist())

    def _score_row(self, row: dict[Any, Any]) -> None:
        self._reject_label_times(row)
        row = {name: None if value == "" else value for name, value in row.items()}
        label = None
        if self._checkpointer:
            try:
                label = self._model.find_label(row.get(self._schema.target))
            except DataError as error:
                raise DataError(f"column {self._schema.target!r}: {error}") from None
        if self._model.is_repeated_row(row, label):
            proba = dict.fromkeys(self._model.list_labels(), math.nan)
            self._duplicate_count += label is None
        else:
            proba = self._model.predict_proba_one(row)
        if self._checkpointer:
            with self._checkpointer.track_update(1):
                self._model.learn_one(row, label)
        elif self._model.learner.tracks_arrivals:
            self._model.learn_one(row, None)
        row_id = row.get(self._id_column) if self._id_column else None
        self._write_rows([row_id], [[proba[label] for label in self._model.list_labels()]])

    def _write_rows(self, ids: list[Any], proba: list[list[float]]) -> None:
        if self._id_column is None:
            ids = list(range(self._row_count, self._row_count + len(ids)))
        rows = []
        for row_id, values in zip(map(_format_id, ids), proba, strict=True):
            if not math.isnan(values[0]):
                rows.append([row_id, self._class_names[values.index(max(values))], *values])
            elif self._id_column is not None:  # a repeated row has no new prediction
                self._output.retain_row(str(row_id))
        self._output.buffer_rows(rows)
        if self._checkpointer:  # before the flush, after which a consumer may send a signal at any time
            self._checkpointer.finish_update()
        self._output.flush()
        self._row_count += len(ids)
        if self._checkpointer:
            self._checkpointer.save_if_due()


def _format_id(value: Any) -> Any:
    if isinstance(value, str):
        return escape_formula(value)
    return "" if pd.isna(value) is True else value


@contextmanager
def _prefix_errors(location: str) -> Iterator[None]:
    """Add `location` to the message of an error in the input."""
    try:
        yield
    except (DataError, UnicodeError, csv.Error) as error:
        separator = ", " if str(error).startswith(("line ", "row ", "column ")) else ": "
        raise DataError(f"{location}{separator}{error}") from None


def _read_frames(table: RawTable, source_name: str, float_names: Collection[str]) -> Iterator[pd.DataFrame]:
    """Yield the batches of `table`, each indexed by the line or row numbers of its file.

    The reader may parse the columns `float_names` itself, which is faster than converting their text.
    """
    float_columns = {index for index, column in enumerate(table.columns) if column.name in float_names}
    with wrap_read_errors(source_name):
        for cells, lines in table.read_batches(lambda: float_columns):
            columns = {
                column.name: values.to_pandas(integer_object_nulls=True)  # a float would round a long id
                for column, values in zip(table.columns, cells, strict=True)
            }
            yield pd.DataFrame(columns).set_axis(pd.Index(lines, name=table.unit))


def _parse_json_lines(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except json.JSONDecodeError as error:
            raise DataError(
                f"line {line_number} is not JSON: {error.msg} at character {error.colno}."
            ) from None
        if not isinstance(row, dict):
            raise DataError(f"line {line_number} is not a JSON object.")
        yield line_number, row


def _parse_csv_rows(reader: Any, names: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        for cells in filter(None, reader):
            if len(cells) != len(names):
                raise DataError(
                    f"line {reader.line_num} has {len(cells)} fields, but the header has {len(names)}."
                )
            yield reader.line_num, dict(zip(names, cells, strict=True))
    except csv.Error as error:
        raise DataError(f"line {reader.line_num}: {error}.") from None
