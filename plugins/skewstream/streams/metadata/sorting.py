"""A stable external sort of rows that are stored in fixed-width column files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from platform_core.utils.cancellation import raise_if_cancelled

BUFFER_BYTES = 32 * 2**20
"""The size of a block of input rows, and the expected size of a bucket."""
_SAMPLES_PER_BUCKET = 64


def sort_rows(time_path: Path, other_paths: list[Path], row_count: int) -> None:
    """Sort the files in place by the float64 values in `time_path`. Equal times keep their order.

    The rows are distributed to bucket files by ranges of (time, row index), so that equal times cannot
    overfill a bucket. Each bucket is then sorted in memory.
    """
    fields = [(path.name, f"V{path.stat().st_size // row_count}") for path in other_paths]
    row_type = np.dtype([(time_path.name, np.float64), *fields])
    block_rows = max(1, BUFFER_BYTES // row_type.itemsize)
    boundaries = _sample_boundaries(time_path, row_count, bucket_count=-(-row_count // block_rows))
    paths = [time_path, *other_paths]
    with tempfile.TemporaryDirectory(dir=time_path.parent) as directory:
        bucket_paths = [Path(directory, str(index)) for index in range(len(boundaries) + 1)]
        for start, rows in _read_rows(paths, row_type, row_count, block_rows):
            keys = _to_keys(rows[time_path.name], start + np.arange(len(rows)))
            bucket_indices = np.searchsorted(boundaries, keys)
            for index, bucket_path in enumerate(bucket_paths):
                _append_array(bucket_path, rows[bucket_indices == index])
        for path in paths:
            path.unlink()
        for bucket_path in bucket_paths:
            raise_if_cancelled()
            rows = np.fromfile(bucket_path, row_type)
            bucket_path.unlink()
            order = np.argsort(rows[time_path.name], kind="stable")
            for path in paths:
                _append_array(path, rows[path.name][order])


def _to_keys(times: NDArray[Any], row_indices: NDArray[Any]) -> NDArray[Any]:
    """Return (time, row index) pairs as complex numbers, which numpy orders lexicographically."""
    return np.asarray(times + 1j * row_indices)


def _sample_boundaries(time_path: Path, row_count: int, bucket_count: int) -> NDArray[Any]:
    row_indices = np.random.default_rng(0).integers(row_count, size=bucket_count * _SAMPLES_PER_BUCKET)
    with time_path.open("rb") as file:
        times = np.empty(len(row_indices))
        for position, row_index in enumerate(row_indices):
            file.seek(8 * row_index)
            times[position] = np.frombuffer(file.read(8))[0]
    return np.sort(_to_keys(times, row_indices))[_SAMPLES_PER_BUCKET::_SAMPLES_PER_BUCKET]


def _read_rows(
    paths: list[Path], row_type: np.dtype[np.void], row_count: int, block_rows: int
) -> Iterator[tuple[int, NDArray[np.void]]]:
    """Yield the index of each block's first row, and its rows as records with a field per file."""
    for start in range(0, row_count, block_rows):
        raise_if_cancelled()
        rows = np.empty(min(block_rows, row_count - start), row_type)
        for path in paths:
            field_type = row_type[path.name]
            rows[path.name] = np.fromfile(path, field_type, len(rows), offset=start * field_type.itemsize)
        yield start, rows


def _append_array(path: Path, array: NDArray[Any]) -> None:
    with path.open("ab") as file:
        file.write(array.view(np.uint8).data)
