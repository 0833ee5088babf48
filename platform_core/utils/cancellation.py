"""Cooperative cancellation of long operations in the study's process, such as scanning a large file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_cancellation_check: ContextVar[Callable[[], bool]] = ContextVar("cancellation_check", default=lambda: False)


class CancelledError(Exception):
    """The operation was cancelled."""


@contextmanager
def enable_cancellation(is_cancelled: Callable[[], bool]) -> Iterator[None]:
    """Make `raise_if_cancelled` consult `is_cancelled` within the context, on this thread."""
    token = _cancellation_check.set(is_cancelled)
    try:
        yield
    finally:
        _cancellation_check.reset(token)


def raise_if_cancelled() -> bool:
    """Raise `CancelledError` if cancellation was requested. Call it between the steps of a long operation.

    It otherwise returns False, so that it can be a library's cancellation callback.
    """
    if _cancellation_check.get()():
        raise CancelledError
    return False
