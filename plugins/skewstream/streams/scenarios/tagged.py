"""A scenario that adds tags to a stream."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from platform_core import Block
from skewstream.streams.scenarios.base import StreamWrapper


class Tagged(StreamWrapper):
    """A stream with additional tags, by which reports group and sweep."""

    preserves_rows = True

    facts: Annotated[
        dict[str, bool | int | float | str],
        Field(description="Tags to add, by name.", examples=[{"noise": 0.1}]),
    ]

    def tags(self) -> dict[str, Any]:
        return self.stream.tags() | self.facts

    def fingerprint(self) -> str:
        """Return the inner stream's fingerprint, so that runs on equal rows are computed once."""
        return self.stream.fingerprint()

    def blocks(self, size: int) -> Iterator[Block]:
        return self.stream.blocks(size)
