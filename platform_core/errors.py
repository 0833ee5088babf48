"""The exceptions for user errors, and the formatting of error messages."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from platform_core.utils.terminal_text import escape_control_characters, escape_lines


class SkewstreamError(Exception):
    """Base class of user errors. Front ends print the message without a traceback.

    Control characters in the message are escaped, because it may quote a data file.
    """

    def __str__(self) -> str:
        return escape_lines(super().__str__())


class SpecError(SkewstreamError, ValueError):
    """A spec, component name or parameter value is invalid."""


class DataError(SkewstreamError, ValueError):
    """A stream's rows cannot be read or generated, or the input of a learner is invalid."""


class StoreError(SkewstreamError):
    """A result store cannot be read or written, or the cache's file system is full."""


class Unsupported(SkewstreamError):
    """A learner does not support a stream, or a stream's data is unavailable.

    The run gets the status `skipped`, with the message as the reason.
    """


class UnsupportedColumn(Unsupported):
    """A learner names a column that the stream lacks, or that has the wrong type."""


def format_suggestion(name: str, known: Iterable[str], synonyms: Mapping[str, str] | None = None) -> str:
    """Return a sentence with the closest matches of `name` in `known`, or else its first 12 names.

    `synonyms` maps other names, in lower case, to their equivalents, which take precedence if known.
    """
    names = sorted(known)
    equivalent = (synonyms or {}).get(name.lower(), name)
    is_synonym = equivalent != name and equivalent in names
    if matches := [equivalent] if is_synonym else get_close_matches(name.lower(), names, n=3):
        return f"Did you mean {' or '.join(matches)}?"
    if not names:
        return "There are none."
    return f"Choose from {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"


def describe_error(error: BaseException) -> str:
    """Return `error` as one line, prefixed with its type unless it is a `SkewstreamError`."""
    message = escape_control_characters(" ".join(str(error).split()))
    if isinstance(error, SkewstreamError):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
