"""Export a stream's rows for other tools."""

import os
from pathlib import Path

from platform_core import Stream
from skewstream.api import stream_factory
from skewstream.streams.files.writing import write_stream


def export(stream: object, path: str | os.PathLike[str]) -> Path:
    """Write all rows of a stream to a data file.

    Args:
        stream: A stream, or any source that `skewstream.stream` accepts.
        path: The output file. Its suffix, `.csv`, `.arff` or `.parquet`, selects the format. Append `.gz` to
            compress it.

    Returns:
        `path`, with `~` expanded.

    Example:
        >>> import tempfile
        >>> import skewstream as ss
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     path = ss.export("sea(length=100)", f"{directory}/sea.csv")
        ...     ss.stream(path).n_rows
        100
    """
    destination = Path(path).expanduser()
    write_stream(stream if isinstance(stream, Stream) else stream_factory.stream(stream), destination)
    return destination
