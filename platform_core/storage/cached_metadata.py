"""The row metadata in a stream's cache entry: a float64 file per numeric column, and an Arrow file of ids."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from platform_core.contracts import Stream
from platform_core.errors import DataError
from platform_core.row_metadata import RowMetadata
from platform_core.utils.cancellation import raise_if_cancelled

_BATCH_ROWS = 2**14
"""The length of every record batch of ids but the last, so that a row index gives the batch index."""


def write_metadata(entry: Path, stream: Stream, row_count: int) -> None:
    """Validate the metadata of the `row_count` rows of `stream`, and write it to the directory `entry`."""
    import pyarrow as pa

    previous_time = -np.inf
    with ExitStack() as stack:
        writers: dict[str, Any] = {}
        for start in range(0, row_count, _BATCH_ROWS):
            raise_if_cancelled()
            stop = min(start + _BATCH_ROWS, row_count)
            metadata = stream.read_metadata(start, stop)
            _validate_columns(stream, metadata, stop - start)
            previous_time = _validate_times(stream.label, metadata, start, previous_time)
            for name, column in metadata.get_columns().items():
                if name == "id":
                    batch = pa.record_batch([_convert_ids(column)], [name])
                    if name not in writers:
                        writers[name] = stack.enter_context(pa.ipc.new_file(entry / name, batch.schema))
                    writers[name].write(batch)
                else:
                    if name not in writers:
                        writers[name] = stack.enter_context((entry / name).open("wb"))
                    writers[name].write(np.ascontiguousarray(column, np.float64).data)


def read_metadata_column(entry: Path, name: str, start: int, stop: int) -> Any:
    """Return the rows `start:stop`, a range within the stream, of the column `name` in `entry`."""
    if name == "id":
        return _read_ids(entry / name, start, stop)
    return np.fromfile(entry / name, np.float64, stop - start, offset=8 * start)


def _convert_ids(ids: Any) -> Any:
    """Return `ids` as one Arrow array without dictionary encoding, which cannot vary within a file."""
    import pyarrow as pa

    array = ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(ids)
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _read_ids(path: Path, start: int, stop: int) -> Any:
    import pyarrow as pa

    first_batch, offset = divmod(start, _BATCH_ROWS)
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file)
        batches = [reader.get_batch(index) for index in range(first_batch, -(-stop // _BATCH_ROWS))]
        return pa.Table.from_batches(batches, reader.schema)[0].slice(offset, stop - start).combine_chunks()


def _validate_columns(stream: Stream, metadata: RowMetadata, row_count: int) -> None:
    lengths = {name: len(column) for name, column in metadata.get_columns().items()}
    expected = dict.fromkeys(stream.schema.metadata_columns, row_count)
    if lengths != expected:
        raise DataError(
            f"read_metadata of {stream.label} returned columns of lengths {lengths}, "
            f"but its schema and the requested range imply {expected}."
        )
    if metadata.label_time is not None and metadata.time is None:
        raise DataError(f"{stream.label} has a label_time_column but no time_column.")


def _validate_times(label: str, metadata: RowMetadata, start: int, previous_time: float) -> float:
    """Check the order of the times of the rows from index `start` on, and return the last time."""
    if (time := metadata.time) is None:
        return previous_time
    is_ordered = np.isfinite(time) & (np.diff(time, prepend=previous_time) >= 0)
    if not is_ordered.all():
        raise DataError(
            f"The time at row index {start + is_ordered.argmin()} of {label} is not finite, "
            "or is before the previous row's."
        )
    if metadata.label_time is not None and not (is_causal := metadata.label_time >= time).all():
        raise DataError(
            f"The label time at row index {start + is_causal.argmin()} of {label} is NaN, "
            "or is before the row's time."
        )
    return float(time[-1])
