"""Block-wise export of a stream to a CSV, ARFF or Parquet file."""

import gzip
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from platform_core import NO_LABEL, DataError, Feature, Schema, Stream
from platform_core.storage.atomic_write import replace_atomically
from skewstream.streams.readers.arff import POSITIVE_COMMENT
from skewstream.streams.readers.table import BATCH_CELLS, Cells, make_unique
from skewstream.streams.readers.tokens import escape_formula
from skewstream.streams.readers.typed import POSITIVE_KEY

_ARFF_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


def write_stream(stream: Stream, path: Path) -> None:
    """Write `stream` to `path` atomically, so that an existing file survives a failure."""
    name = path.name.lower()
    writer = _WRITERS.get(Path(name.removesuffix(".gz")).suffix)
    if writer is None:
        raise DataError(f"Unknown format of {path}. Use the suffix {', '.join(_WRITERS)}, optionally .gz.")
    try:
        with (
            replace_atomically(path) as temporary_path,
            temporary_path.open("wb") as raw_file,
            gzip.GzipFile(path.name, "wb", 1, raw_file) if name.endswith(".gz") else raw_file as file,
        ):
            writer(stream, file)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise DataError(f"Cannot write {path}: {reason}.") from error


def _get_columns(schema: Schema) -> list[Feature]:
    columns = [*schema.features, Feature(schema.target, schema.classes)]
    names = make_unique(column.name for column in columns)
    return [Feature(name, column.categories) for name, column in zip(names, columns, strict=True)]


def _iter_batches(stream: Stream, escape: Callable[[str], str]) -> Iterator[list[Cells]]:
    """Yield the metadata columns, features and target, with `escape` applied to text. Missing is null."""
    categories = [
        None if column.categories is None else pa.array(map(escape, column.categories), pa.string())
        for column in _get_columns(stream.schema)
    ]
    for (X, y), metadata in stream.iter_blocks_with_metadata(max(1, BATCH_CELLS // len(categories))):
        columns = [*np.ascontiguousarray(X.T), np.where(y == NO_LABEL, np.nan, y)]
        numbers = (pa.array(values, mask=np.isnan(values)) for values in columns)
        yield [_escape_texts(cells, escape) for cells in metadata.to_arrow(stream.schema).values()] + [
            cells if names is None else pa.DictionaryArray.from_arrays(cells.cast(pa.int32()), names)
            for cells, names in zip(numbers, categories, strict=True)
        ]


def _escape_texts(cells: Cells, escape: Callable[[str], str]) -> Cells:
    if escape is str or not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return cells
    return pa.array([text and escape(text) for text in cells.to_pylist()], cells.type)


def _get_metadata_types(stream: Stream) -> dict[str, Any]:
    return {name: cells.type for name, cells in stream.read_metadata(0, 1).to_arrow(stream.schema).items()}


def _build_arrow_schema(stream: Stream, escape: Callable[[str], str]) -> Any:
    nominal = pa.dictionary(pa.int32(), pa.string())
    types = _get_metadata_types(stream)
    types |= {c.name: pa.float64() if c.categories is None else nominal for c in _get_columns(stream.schema)}
    return pa.schema((escape(name), column_type) for name, column_type in types.items())


def _write_csv(stream: Stream, file: Any) -> None:
    schema = _build_arrow_schema(stream, escape_formula)
    with pyarrow.csv.CSVWriter(file, schema) as writer:
        for columns in _iter_batches(stream, escape_formula):
            writer.write_batch(pa.record_batch(columns, schema=schema))


def _write_parquet(stream: Stream, file: Any) -> None:
    schema = _build_arrow_schema(stream, str)
    positive = stream.schema.positive
    schema = schema if positive is None else schema.with_metadata({POSITIVE_KEY: positive})
    nominal = [column.name for column in schema if pa.types.is_dictionary(column.type)]
    with pq.ParquetWriter(file, schema, use_dictionary=nominal) as writer:
        for columns in _iter_batches(stream, str):
            writer.write_batch(pa.record_batch(columns, schema=schema))


def _write_arff(stream: Stream, file: Any) -> None:
    positive = stream.schema.positive
    header = [] if positive is None else [POSITIVE_COMMENT + _quote_arff(positive)]
    header.append(f"@relation {_quote_arff(stream.label)}")
    header += [f"@attribute {_quote_arff(name)} string" for name in _get_metadata_types(stream)]
    for column in _get_columns(stream.schema):
        values = ",".join(map(_quote_arff, column.categories or ()))
        header.append(f"@attribute {_quote_arff(column.name)} {f'{{{values}}}' if values else 'numeric'}")
    file.write("\n".join([*header, "@data", ""]).encode())
    for columns in _iter_batches(stream, _quote_arff):
        texts = (
            pc.strftime(cells, "%Y-%m-%dT%H:%M:%SZ") if pa.types.is_timestamp(cells.type) else cells
            for cells in columns
        )
        rows = pc.binary_join_element_wise(*(c.cast(pa.string()).fill_null("?") for c in texts), ",")
        file.write("\n".join([*rows.to_pylist(), ""]).encode())


def _quote_arff(text: str) -> str:
    return text if re.fullmatch(r"[\w.+-]+", text) else f"'{text.translate(_ARFF_ESCAPES)}'"


_WRITERS = {".csv": _write_csv, ".arff": _write_arff, ".parquet": _write_parquet}
