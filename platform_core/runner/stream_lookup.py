"""Construction of a single stream, including a suite's benchmark by its id."""

from typing import Any

from platform_core import SpecError, Stream
from platform_core.registry import Registry
from platform_core.runner.experiment import find_suite


def build_single_stream(registry: Registry, source: object, /, **parameters: Any) -> Stream:
    """Return the stream for `source`: any registry source, or an id such as `survey/bin_static/sea-p10`."""
    if (suite := find_suite(registry, source)) is not None:
        first_id = next(iter(suite), "family/name")
        if len(suite) != 1:
            raise SpecError(f"That is a suite. Give one stream, such as {suite.name}/{first_id}.")
        source = suite[first_id]
    return registry.build_component(Stream, source, **parameters)
