"""Counters of fallbacks and suppressed warnings, which are stored in a run's facts."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_counts: ContextVar[dict[str, float] | None] = ContextVar("fallback_counts", default=None)


def record_fallback(name: str, count: int = 1) -> None:
    """Count a deviation from a method's algorithm, such as resampling skipped for lack of instances.

    Any learner, ensemble member, transformer or detector may call it while it learns or predicts. Outside a
    run it has no effect.

    Args:
        name: The key of the counter in the run's facts.
        count: The increment.
    """
    if count and (counts := _counts.get()) is not None:
        counts[name] = counts.get(name, 0) + int(count)


@contextmanager
def collect_fallbacks(counts: dict[str, float]) -> Iterator[dict[str, float]]:
    """Direct `record_fallback` to `counts`, and not to an enclosing collector, within the context."""
    token = _counts.set(counts)
    try:
        yield counts
    finally:
        _counts.reset(token)
