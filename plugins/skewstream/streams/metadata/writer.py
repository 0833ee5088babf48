"""The part of a table scan that writes the metadata columns to the cache entry, and orders the rows."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from platform_core import DataError, Floats
from skewstream.streams.encoding.scanned import FEATURES_FILE, LABELS_FILE, StoredColumn
from skewstream.streams.metadata.columns import (
    IdEncoder,
    LabelTimeEncoder,
    StrictEncoder,
    TimeEncoder,
    create_order_error,
)
from skewstream.streams.metadata.sorting import sort_rows
from skewstream.streams.readers.parameters import TableParameters
from skewstream.streams.readers.table import Batch, RawTable, to_repr
from skewstream.streams.readers.value_parsing import ALTERNATIVE_PARSERS

_ENCODER_TYPES = {"time": TimeEncoder, "label_time": LabelTimeEncoder, "cost": StrictEncoder}
_ID_TEXT_FILE = "id.arrows"
_ID_HASH_FILE = "id.hashes"
_ID_SCHEMA = pa.schema([("id", pa.string())])


def _count_duplicates(path: Path) -> int:
    """Return the number of 64-bit hashes in the file `path` that are repeats. This sorts the file."""
    hashes = np.memmap(path, np.int64, "r+")
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))


class MetadataWriter:
    """Writes a file per `RowMetadata` attribute in `indices`, which gives each one's column in `table`.

    `known_parsers` holds the parser of each attribute in an earlier table, which resolves ambiguous text.
    """

    def __init__(
        self,
        table: RawTable,
        options: TableParameters,
        indices: dict[str, int],
        entry: Path,
        known_parsers: dict[str, str],
    ) -> None:
        self.indices = indices
        self._entry = entry
        self.encoders: dict[str, StrictEncoder] = {}
        missing = options.missing_tokens
        for name in _ENCODER_TYPES.keys() & indices.keys():
            column = table.columns[indices[name]]
            if column.kind == "nominal":
                column = replace(column, kind="untyped", categories=None)
            parsers = options.select_parsers(column.kind)
            if (known := known_parsers.get(name)) in parsers:
                parsers = [parser for parser in parsers if parser != ALTERNATIVE_PARSERS.get(known)]
            if name == "cost":
                parsers = [parser for parser in parsers if parser in ".,"]
                if not parsers:
                    raise DataError(f"cost_column {to_repr(column.name)} holds dates, not numbers.")
            self.encoders[name] = _ENCODER_TYPES[name](column, table.format_location, missing, parsers)
        self._id_encoder = None
        if "id" in indices:
            self._id_encoder = IdEncoder(table.columns[indices["id"]], table.format_location, missing)

    @contextmanager
    def start_pass(self) -> Iterator[Callable[[Batch], None]]:
        """Truncate the files, and yield a function that appends the metadata of a batch."""
        self._previous_time = -np.inf
        self._is_sorted = True
        self._order_error: DataError | None = None
        self._negative_cost_count = 0
        self._duplicate_id_count = 0
        for encoder in self.encoders.values():
            encoder.start_pass()
        with ExitStack() as stack:
            files = {name: stack.enter_context((self._entry / name).open("wb")) for name in self.encoders}
            if self._id_encoder:
                id_file = stack.enter_context((self._entry / _ID_TEXT_FILE).open("wb"))
                id_writer = stack.enter_context(pa.ipc.new_stream(id_file, _ID_SCHEMA))
                hash_file = stack.enter_context((self._entry / _ID_HASH_FILE).open("wb"))

            def write_batch(batch: Batch) -> None:
                for name, values in self._encode_batch(batch).items():
                    files[name].write(np.ascontiguousarray(values).data)
                if self._id_encoder:
                    ids = self._id_encoder.convert_ids(batch.columns[self.indices["id"]], batch.lines)
                    id_writer.write(pa.record_batch([ids], _ID_SCHEMA))
                    hash_file.write(np.fromiter(map(hash, ids.to_pylist()), np.int64).data)

            yield write_batch

    def _encode_batch(self, batch: Batch) -> dict[str, Floats]:
        cells = {name: batch.columns[self.indices[name]] for name in _ENCODER_TYPES if name in self.indices}
        values = {name: self.encoders[name].encode_cells(cells[name], batch.lines) for name in cells}
        if (time := values.get("time")) is not None:
            self._is_sorted &= bool((np.diff(time, prepend=self._previous_time) >= 0).all())
            self._previous_time = time[-1]
            # The error is deferred, since a later cell may prove that day and month are in the other order.
            if (is_early := values.get("label_time", time) < time).any() and not self._order_error:
                row = slice(int(is_early.argmax()), int(is_early.argmax()) + 1)
                self._order_error = create_order_error(
                    self.encoders["label_time"],
                    cells["label_time"][row],
                    batch.lines[row][0],
                    cells["time"][row],
                )
        if "cost" in values:
            self._negative_cost_count += int((values["cost"] < 0).sum())
        return values

    def finish_files(self, row_count: int) -> bool:
        """Validate the last pass, and sort all files of the entry by time. Return whether any row moved."""
        if self._order_error:
            raise self._order_error
        if self._id_encoder:
            self._id_encoder.write_fixed_width(self._entry / _ID_TEXT_FILE, self._entry / "id")
            (self._entry / _ID_TEXT_FILE).unlink()
            if row_count:
                self._duplicate_id_count = _count_duplicates(self._entry / _ID_HASH_FILE)
            (self._entry / _ID_HASH_FILE).unlink()
        if not self._is_sorted:
            names = [FEATURES_FILE, LABELS_FILE, *(name for name in self.indices if name != "time")]
            sort_rows(self._entry / "time", [self._entry / name for name in names], row_count)
        return not self._is_sorted

    def describe_columns(self) -> dict[str, StoredColumn]:
        """Return the name, storage type and text format of each column."""
        columns = {
            name: StoredColumn(encoder.column.name, "float64", encoder.to_feature().text_format)
            for name, encoder in sorted(self.encoders.items())
        }
        if self._id_encoder:
            columns["id"] = StoredColumn(self._id_encoder.column.name, self._id_encoder.storage_type)
        return columns

    def generate_notes(self) -> Iterator[str]:
        names = {name: to_repr(encoder.column.name) for name, encoder in self.encoders.items()}
        for name in sorted(self.encoders):
            yield from self.encoders[name].notes
        if not self._is_sorted:
            yield f"The rows were not in time order, and were sorted by {names['time']}."
        if (encoder := self.encoders.get("label_time")) and encoder.missing_count:
            yield (
                f"{encoder.missing_count:,} of the {encoder.row_count:,} rows have no value in "
                f"{names['label_time']}, so no learner receives their labels."
            )
        if self._id_encoder and self._duplicate_id_count:
            yield (
                f"Column {to_repr(self._id_encoder.column.name)} has duplicate ids: "
                f"{self._duplicate_id_count:,} of the rows repeat an earlier id. All rows were kept."
            )
        if self._negative_cost_count:
            yield f"Column {names['cost']} has negative costs ({self._negative_cost_count:,})."
