"""Streams from files and DataFrames."""

import os
import re
import sys

from platform_core import Adapter, Stream, hookimpl
from skewstream.streams.files.adapter import convert_collection
from skewstream.streams.files.streams import File, Frame

__all__ = ["File", "Frame"]


def _to_stream(source: object) -> Stream | None:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        return File(path=os.fspath(source))
    pandas = sys.modules.get("pandas")  # no DataFrame exists unless pandas is imported
    if pandas and isinstance(source, pandas.DataFrame):
        return Frame(data=source)
    return convert_collection(source)


def _is_path(text: str) -> bool:
    """Return whether `text` is a path, even a nonexistent one, rather than a spec."""
    looks_like_spec = re.fullmatch(r"[\w:]*|\w+\s*\((\s*\w+\s*=.*|.*\))?", text, re.DOTALL)
    return os.path.exists(text) or not looks_like_spec  # noqa: PTH110 (Path.exists raises on a long spec)


@hookimpl
def register_generators() -> list[type[Stream]]:
    return [File]


@hookimpl
def register_adapters() -> list[Adapter]:
    return [Adapter(Stream.kind, _to_stream)]
