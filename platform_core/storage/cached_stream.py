"""The stream that runs read: another stream's rows in the per-machine cache."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from platform_core.contracts import Stream
from platform_core.errors import DataError
from platform_core.fingerprints.module_versions import has_edits_since_import
from platform_core.row_metadata import LazyRowMetadata, RowMetadata
from platform_core.schema import NO_LABEL, Block, Schema
from platform_core.storage.cache import ensure_cache_entry, get_cache_directory, read_manifest
from platform_core.storage.cached_metadata import read_metadata_column, write_metadata
from platform_core.storage.overlap_keys import PREFIX_ROWS, compute_overlap_keys
from platform_core.utils.cancellation import raise_if_cancelled

_PROCESS_TOKEN = uuid.uuid4().hex[:8]


class CachedStream(Stream):
    """Another stream's rows, generated once per machine and then read from disk by every run."""

    source: Stream | None = None
    """None in a worker that can read the cached rows but cannot generate them."""

    def __init__(self, source: Stream, key: str, verify_key: bool = True) -> None:
        """If `verify_key` is set, `source` must still have the fingerprint `key` after it is read."""
        super().__init__()
        self.source = source  # not a clone, which would lose what the source has already loaded
        self.key = key
        self._verify_key = verify_key
        self._label = source.label
        self._schema = source.schema
        self._drift_points = source.drift_points
        self._tags = source.tags()
        self._notes = source.notes()
        self._source_path = source.get_source_path()

    @classmethod
    def from_stream(cls, stream: Stream) -> CachedStream:
        """Return the cached form of `stream`, keyed by its current fingerprint."""
        digest = stream.fingerprint()
        # Rows from code that was edited after its import must not be cached under the new code's key.
        return cls(stream, digest + _PROCESS_TOKEN * has_edits_since_import(), verify_key=False)

    def with_source(self, source: Stream | None) -> Self:
        other = self.clone()
        other.source = source
        return other

    def clone(self, **changes: Any) -> Self:
        return copy(self)

    def identity(self) -> str:
        return self.key

    @property
    def label(self) -> str:
        return self._label

    @property
    def schema(self) -> Schema:
        return self._schema

    @property
    def n_rows(self) -> int:
        return _count_rows(self.ensure_cached())

    @property
    def drift_points(self) -> tuple[int, ...]:
        return self._drift_points

    def tags(self) -> dict[str, Any]:
        return self._tags

    def notes(self) -> list[str]:
        return self._notes

    def get_source_path(self) -> Path | None:
        return self._source_path

    def compute_content_digest(self) -> str | None:
        """Return a digest of the schema and rows, without code, or None if the rows are not cached."""
        if not (manifest := read_manifest(get_cache_directory("streams") / self.key)):
            return None
        features = [(feature.name, feature.categories) for feature in self.schema.features]
        content = [features, self.schema.classes, self.schema.target, sorted(manifest.items())]
        return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:32]

    @cached_property
    def overlap_keys(self) -> list[str]:
        """The `compute_overlap_keys` of a user's table. Generators and named data sets have none."""
        if self._source_path is None and "target" not in self._tags:
            return []
        prefix = next(self.blocks(PREFIX_ROWS), None)
        return compute_overlap_keys(self.schema, prefix) if prefix else []

    def blocks(self, size: int) -> Iterator[Block]:
        # No mmap: a learner cannot corrupt the cache, and memory use is independent of the length.
        entry = self.ensure_cached()
        width = self.schema.n_features
        with (entry / "X").open("rb") as features, (entry / "y").open("rb") as labels:
            row_count = os.fstat(labels.fileno()).st_size // 8
            for start in range(0, row_count, size):
                length = min(size, row_count - start)
                X = np.fromfile(features, np.float64, length * width)
                y = np.fromfile(labels, np.int64, length)
                if len(y) < length or len(X) < length * width:
                    raise DataError(f"The cache entry {entry} was truncated while in use. Run again.")
                yield Block(X.reshape(length, width), y)

    def read_metadata(self, start: int, stop: int) -> RowMetadata:
        def read_column(name: str) -> Any:
            entry = self.ensure_cached()
            row_count = _count_rows(entry)
            return read_metadata_column(entry, name, min(start, row_count), min(stop, row_count))

        return LazyRowMetadata(self.schema.metadata_columns, read_column)

    def ensure_cached(self) -> Path:
        """Return the directory of the cache entry, writing the rows first if they are absent."""
        return ensure_cache_entry("streams", self.key, self._write_rows)

    def _write_rows(self, entry: Path) -> None:
        if self.source is None:
            raise DataError(f"The rows of {self.label} are not in this machine's cache.")
        if shared_path := self.source.get_features_path():
            with suppress(OSError):  # not every file system has hard links
                (entry / "X").hardlink_to(shared_path)
        features_path = Path(os.devnull) if (entry / "X").exists() else entry / "X"
        with features_path.open("wb") as features, (entry / "y").open("wb") as labels:
            for X, y in self.source.blocks(self.schema.block_rows):
                raise_if_cancelled()
                block = Block(np.ascontiguousarray(X, np.float64), np.ascontiguousarray(y, np.int64))
                self._validate_block(block)
                features.write(block.X.data)
                labels.write(block.y.data)
        if self.schema.metadata_columns:
            write_metadata(entry, self.source, _count_rows(entry))
        if self._verify_key and self.source.fingerprint() != self.key:
            raise DataError(
                f"{self.label} has changed since the study began. Run the study again. "
                "A stream's blocks() must yield the same rows on every call."
            )

    def _validate_block(self, block: Block) -> None:
        """Validate the shape, labels and nominal values, which compiled learners use as unchecked indices."""
        schema = self.schema
        name = self.label
        expected_shape = len(block.y), schema.n_features
        if block.X.shape != expected_shape:
            raise DataError(f"{name} yielded X of shape {block.X.shape}, expected {expected_shape}.")
        if ((block.y < NO_LABEL) | (block.y >= schema.n_classes)).any():
            raise DataError(f"{name} yielded a label that is not the index of one of its classes.")
        nominal = schema.cardinalities > 0
        if ((block.X[:, nominal] < 0) | (block.X[:, nominal] >= schema.cardinalities[nominal])).any():
            raise DataError(f"{name} yielded a nominal value that is not the index of one of its categories.")


def _count_rows(entry: Path) -> int:
    return (entry / "y").stat().st_size // 8
