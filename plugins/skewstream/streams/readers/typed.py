"""The readers of sources with typed columns: Parquet files and DataFrames."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from platform_core import DataError, Ints
from platform_core.fingerprints.digests import compute_fingerprint
from skewstream.streams.readers.table import (
    BATCH_CELLS,
    Batch,
    Cells,
    Column,
    EmptyTableError,
    RawTable,
    TimeColumn,
    check_width,
)
from skewstream.streams.readers.value_parsing import PARSERS, is_continuous, mask_missing, to_numbers

if TYPE_CHECKING:
    import pandas as pd

POSITIVE_KEY = b"skewstream.positive"


@contextmanager
def _wrap_arrow_errors() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise DataError(f"the file cannot be read as Parquet: {error}") from None


def read_parquet(open_file: Callable[[], IO[bytes]], required: Collection[object]) -> RawTable:
    """Read a Parquet file. The levels of a pandas index are omitted, unless `required` names them."""
    with _wrap_arrow_errors(), open_file() as file:
        schema = pq.read_schema(file)
    metadata = schema.metadata or {}
    index = json.loads(metadata.get(b"pandas", "{}")).get("index_columns", [])
    indices = [i for i, name in enumerate(schema.names) if name not in index or name in required]

    def read_columns(n_rows: int) -> Iterator[list[Cells]]:
        with _wrap_arrow_errors(), open_file() as file:
            reader = pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
            for batch in reader.iter_batches(n_rows, use_threads=False):
                yield batch.select(indices).columns

    def read_time_indices() -> Iterator[TimeColumn]:
        for column in schema:
            is_date = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
            if is_date and column.name in index and column.name not in required:
                with _wrap_arrow_errors(), open_file() as file:
                    dates = pq.ParquetFile(file).read([column.name], use_threads=False)[0]
                yield TimeColumn("the index", column.name, dates.drop_null().to_numpy().astype(np.float64))

    table = _create_table([schema.names[i] for i in indices], read_columns)
    table.read_time_indices = read_time_indices
    table.is_lazy = True
    table.positive = metadata[POSITIVE_KEY].decode() if POSITIVE_KEY in metadata else None
    return table


def read_frame(frame: pd.DataFrame) -> RawTable:
    def read_columns(n_rows: int) -> Iterator[list[Cells]]:
        for start in range(0, len(frame), n_rows):
            yield [convert_to_cells(series) for _, series in frame.iloc[start : start + n_rows].items()]

    return _create_table(list(map(str, frame.columns)), read_columns)


def read_arrow_table(table: pa.Table, lines: Ints) -> RawTable:
    """Read `table`, whose rows have the numbers `lines` in their source."""
    return _create_table(
        table.column_names, lambda n_rows: (batch.columns for batch in table.to_batches(n_rows)), lines
    )


def hash_frame(frame: pd.DataFrame) -> str:
    """Hash the column names, types and values, and the order of categories, but not the index."""
    import pandas as pd

    def to_hashable(series: pd.Series) -> object:
        if isinstance(series.dtype, np.dtype) and series.dtype != object:
            return series.to_numpy()
        if isinstance(series.dtype, pd.CategoricalDtype):
            return series.cat.codes.to_numpy(), list(map(repr, series.cat.categories))
        values = series.map(repr) if series.dtype == object else series
        return pd.util.hash_pandas_object(values, index=False).to_numpy()

    digests = [compute_fingerprint(str(name), str(x.dtype), to_hashable(x)) for name, x in frame.items()]
    return compute_fingerprint(digests)


def convert_to_cells(series: pd.Series) -> Cells:
    import pandas as pd

    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        cells = pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError:  # objects of several types
        cells = None
    if cells is None or isinstance(getattr(cells.type, "value_type", cells.type), pa.BaseExtensionType):
        is_categorical = isinstance(series.dtype, pd.CategoricalDtype)  # such as of intervals
        cells = pa.array(series.cat.rename_categories(str) if is_categorical else series.astype("str"))
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def get_batch_rows(column_count: int) -> int:
    return max(256, BATCH_CELLS // max(1, column_count))


def _create_table(
    names: list[str], read_columns: Callable[[int], Iterator[list[Cells]]], lines: Ints | None = None
) -> RawTable:
    check_width(len(names))
    n_rows = get_batch_rows(len(names))
    if not (sample := next(read_columns(min(n_rows, 1000)), None)):
        raise EmptyTableError("the table has no rows.")

    def read_batches(_: object) -> Iterator[Batch]:
        offset = 0
        for columns in read_columns(n_rows):
            rows = offset + np.arange(len(columns[0]))
            yield Batch(columns, rows + 1 if lines is None else lines[rows])
            offset += len(columns[0])

    columns = [
        Column(name, _infer_kind(cells), is_empty=cells.null_count == len(cells))
        for name, cells in zip(names, sample, strict=True)
    ]
    table = RawTable(columns, unit="row")
    table.read_batches = read_batches
    return table


def _infer_kind(cells: Cells) -> Any:
    types = pa.types
    if types.is_integer(cells.type) or types.is_floating(cells.type) or types.is_decimal(cells.type):
        return "numeric"
    if types.is_temporal(cells.type):
        return "date"
    if types.is_null(cells.type):
        return "untyped"
    if types.is_string(cells.type) or types.is_large_string(cells.type):
        # Text is nominal, unless it holds unparsed measurements or dates.
        texts = mask_missing(cells.cast(pa.string())).drop_null().unique().to_pylist()
        values = to_numbers(texts, PARSERS)
        if 2 * np.isnan(values).sum() < max(1, len(texts)):
            is_date = np.isnan(to_numbers(texts)).all()
            return "untyped" if is_date or is_continuous(values) else "nominal"
    return "nominal"
