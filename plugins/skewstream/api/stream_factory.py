"""Build streams and benchmark suites."""

from __future__ import annotations

from typing import Any

from platform_core import Stream, Suite
from platform_core.registry import get_default_registry
from platform_core.runner.experiment import find_suite
from platform_core.runner.stream_lookup import build_single_stream


def stream(source: object, /, **parameters: Any) -> Stream:
    """Build a stream.

    Args:
        source: A spec or benchmark ID; a data file, directory, glob pattern or list of them; a pandas, Polars
            or Arrow table, or an iterator of them, which is consumed at once; or a pair of arrays `(X, y)`.
        **parameters: Parameters of the stream, such as a generator's `length` or a table's `target`,
            `time_column` and `like`. A value of `None` selects the default.

    Returns:
        The stream. Its rows are produced on demand.

    Example:
        >>> import skewstream as ss
        >>> stream = ss.stream("sea", length=1000)
        >>> stream.n_rows, stream.schema.n_classes
        (1000, 2)
    """
    arguments = {name: value for name, value in parameters.items() if value is not None}
    return build_single_stream(get_default_registry(), source, **arguments)


def suite(name: str, /, **parameters: Any) -> Suite:
    """Build a benchmark suite, or one family of it.

    Args:
        name: The name of a suite, such as `"survey"`, or of a family, such as `"survey/bin_static"`.
        **parameters: Parameters of the suite, such as `length`.

    Returns:
        A lazy mapping from benchmark IDs to streams.

    Example:
        >>> import skewstream as ss
        >>> len(ss.suite("survey/bin_static"))
        60
    """
    selection = find_suite(get_default_registry(), f"suite:{name.removeprefix('suite:')}")
    return get_default_registry().build_component(Suite, selection, **parameters)
