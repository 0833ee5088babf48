"""The flag with which the conformance checks request bounds-checked code from a plugin's compiler."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_enabled = ContextVar("bounds_checks", default=False)
listeners: list[Callable[[], None]] = []
"""Called on each entry to `enable_bounds_checks`."""


def is_bounds_checking_enabled() -> bool:
    return _is_enabled.get()


@contextmanager
def enable_bounds_checks() -> Iterator[None]:
    """Make out-of-bounds indices raise `IndexError` in models started and kernels called in the context."""
    token = _is_enabled.set(True)
    try:
        for listener in listeners:
            listener()
        yield
    finally:
        _is_enabled.reset(token)
