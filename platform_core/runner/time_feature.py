"""The view of a stream that a learner with `uses_time` gets."""

from collections.abc import Iterator

import numpy as np

from platform_core.contracts import Stream
from platform_core.row_metadata import RowMetadata
from platform_core.schema import Block, Schema, append_time_feature


class TimeFeatureStream(Stream):
    """The rows of `source`, with each row's time as an extra last feature."""

    def __init__(self, source: Stream) -> None:
        super().__init__()
        self.source = source
        self._schema = append_time_feature(source.schema)

    @property
    def label(self) -> str:
        return self.source.label

    @property
    def schema(self) -> Schema:
        return self._schema

    @property
    def n_rows(self) -> int | None:
        return self.source.n_rows

    @property
    def drift_points(self) -> tuple[int, ...]:
        return self.source.drift_points

    def read_metadata(self, start: int, stop: int) -> RowMetadata:
        return self.source.read_metadata(start, stop)

    def blocks(self, size: int) -> Iterator[Block]:
        for (X, y), metadata in self.source.iter_blocks_with_metadata(size):
            assert metadata.time is not None
            yield Block(np.column_stack([X, metadata.time]), y)
