"""The threads that one run may use, and a CPU clock that counts all of them."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache

import psutil

from platform_core.errors import SpecError
from platform_core.fallbacks import collect_fallbacks, record_fallback

_THREAD_COUNT_VARIABLE = "SKEWSTREAM_THREADS"
_LOAD_SAMPLE_SECONDS = 0.25
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_read_thread_clock = time.perf_counter if sys.platform == "win32" else time.thread_time
"""Windows advances a thread's CPU clock every 15.6 ms, which exceeds a fast run, so it gets elapsed time."""


class _DelegatedTime(threading.local):
    seconds = 0.0
    """The CPU time that other threads have spent on this thread's tasks."""


class _IdleCoreMonitor:
    """Estimates the number of cores that no other process uses."""

    def __init__(self) -> None:
        self._sample = self._take_sample()
        self._core_count = os.cpu_count() or 1

    @staticmethod
    def _take_sample() -> tuple[float, float]:
        """Return the wall time, and the CPU time that was idle or used by this process."""
        return time.monotonic(), psutil.cpu_times().idle + time.process_time()

    def count_cores(self) -> int:
        start_time, start_seconds = self._sample
        if time.monotonic() - start_time >= _LOAD_SAMPLE_SECONDS:
            self._sample = stop_time, stop_seconds = self._take_sample()
            self._core_count = round((stop_seconds - start_seconds) / (stop_time - start_time))
        return self._core_count


_delegated_time = _DelegatedTime()
_get_core_monitor = cache(_IdleCoreMonitor)


def get_cpu_time() -> float:
    """Return the CPU seconds of this thread and of the threads that it started in `run_in_threads`."""
    return _read_thread_clock() + _delegated_time.seconds


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Let each learner use at most `count` threads within the context, unless `SKEWSTREAM_THREADS` is set."""
    token = _thread_limit.set(count)
    try:
        yield
    finally:
        _thread_limit.reset(token)


@cache
def _count_process_cores() -> int:
    """Return the cores of this process. Process pools and batch schedulers set `OMP_NUM_THREADS`."""
    from loky import cpu_count  # respects container quotas and CPU affinity

    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(limit)) if limit.isdecimal() else int(cpu_count())


def read_thread_override() -> int | None:
    """Return the value of `SKEWSTREAM_THREADS`, or None if it is unset.

    Raises:
        SpecError: If it is anything but a positive integer.
    """
    if not (setting := os.environ.get(_THREAD_COUNT_VARIABLE)):
        return None
    if not setting.isdecimal() or int(setting) < 1:
        raise SpecError(f"{_THREAD_COUNT_VARIABLE} must be an integer of at least 1, got {setting!r}.")
    return int(setting)


def count_available_threads(max_count: int) -> int:
    """Return the number of threads, from 1 to `max_count`, that a learner should use now."""
    if max_count <= 1:
        return 1
    if override := read_thread_override():
        return min(max_count, override)
    limit = _thread_limit.get() or _count_process_cores()
    return max(1, min(max_count, limit, _get_core_monitor().count_cores()))


def run_in_threads[T](tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Run the first of `tasks` on this thread and each other on a new one, and return their results.

    All have finished when it returns or raises. Their CPU time and fallback counts go to this thread.
    """
    with ThreadPoolExecutor(len(tasks)) as executor:
        futures = [executor.submit(copy_context().run, _measure_task, task) for task in tasks[1:]]
        results = [tasks[0]()]
    for future in futures:
        result, seconds, fallback_counts = future.result()
        results.append(result)
        _delegated_time.seconds += seconds
        for name, count in fallback_counts.items():
            record_fallback(name, int(count))
    return results


def _measure_task[T](task: Callable[[], T]) -> tuple[T, float, dict[str, float]]:
    start_time = get_cpu_time()
    with collect_fallbacks({}) as fallback_counts:
        result = task()
    return result, get_cpu_time() - start_time, fallback_counts
