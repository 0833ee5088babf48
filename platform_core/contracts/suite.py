"""The contract of benchmark suites."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated

from pydantic import Field

from platform_core.component import Component
from platform_core.contracts.stream import Stream
from platform_core.errors import format_suggestion


class Suite(Component, Mapping[str, Stream]):
    """Base class of suites: lazy mappings from benchmark ids (`family/name`) to streams.

    Implement `ids` and `build`. If a benchmark's data is unavailable, its stream raises `Unsupported` from
    `schema`, and its runs are skipped.
    """

    kind = "suite"
    select: Annotated[str, Field(description="One family or benchmark id; empty for all.")] = ""

    def ids(self) -> list[str]:
        """Return the id of every benchmark, regardless of `select`."""
        raise NotImplementedError

    def build(self, benchmark: str) -> Stream:
        """Return the stream of a benchmark.

        Args:
            benchmark: One of the ids that `ids` returns.
        """
        raise NotImplementedError

    def list_families(self) -> list[str]:
        """Return the distinct family names, in the order of `ids`."""
        return list(dict.fromkeys(benchmark.split("/")[0] for benchmark in self.ids()))

    def validate(self) -> None:
        if self.select and not self._selected:
            hint = format_suggestion(self.select, self.ids() if "/" in self.select else self.list_families())
            raise ValueError(f"there is no family or benchmark {self.select!r}. {hint}")

    @cached_property
    def _selected(self) -> dict[str, None]:
        prefix = f"{self.select}/" if self.select else ""
        return {benchmark: None for benchmark in self.ids() if f"{benchmark}/".startswith(prefix)}

    def __getitem__(self, benchmark: str) -> Stream:
        if benchmark not in self._selected:
            raise KeyError(benchmark)
        return self.build(benchmark)

    def __iter__(self) -> Iterator[str]:
        return iter(self._selected)

    def __len__(self) -> int:
        return len(self._selected)
