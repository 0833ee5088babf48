"""Suspension of a run's timeout during one-off work, such as compilation. Suspensions may nest."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

listeners: list[Callable[[int], None]] = []
"""Each is called with 1 when the timeout is paused, and with -1 when it resumes."""
_depth = 0


def pause_timeout() -> None:
    _update_depth(1)


def resume_timeout() -> None:
    _update_depth(-1)


def _update_depth(step: int) -> None:
    global _depth
    was_running = _depth == 0
    _depth = _depth + step
    if was_running or _depth == 0:
        for listener in listeners:
            listener(step)


@contextmanager
def suspend_timeout() -> Iterator[None]:
    """Exclude the time spent in the context from the run's time limit."""
    pause_timeout()
    try:
        yield
    finally:
        resume_timeout()
