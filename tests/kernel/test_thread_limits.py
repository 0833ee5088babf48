"""The number of threads that a run may use, and the accounting of their work."""

import time

import pytest

import skewstream as ss
from platform_core import SpecError, record_fallback, threads
from platform_core.fallbacks import collect_fallbacks
from support.lab import Coin, Guess


class ThreadLimitProbe(Guess):
    """Reports the thread limit of its run as a fact."""

    def facts(self):
        return {"thread_limit": threads._thread_limit.get()}


@pytest.fixture
def set_idle_cores(monkeypatch):
    monkeypatch.delenv("SKEWSTREAM_THREADS", raising=False)
    return lambda count: monkeypatch.setattr(threads._IdleCoreMonitor, "count_cores", lambda _self: count)


def test_other_threads_count_towards_cpu_time_and_fallbacks():
    def consume_cpu_time():
        while time.thread_time() < 0.05:
            pass
        record_fallback("example")
        return 2

    start_time = threads.get_cpu_time()
    with collect_fallbacks({}) as fallbacks:
        assert threads.run_in_threads([lambda: 1, consume_cpu_time, lambda: record_fallback("example")])[
            :2
        ] == [1, 2]
    assert threads.get_cpu_time() - start_time >= 0.045
    assert fallbacks == {"example": 2}


def test_an_exception_on_another_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.run_in_threads([lambda: 1, lambda: 1 / 0])


@pytest.mark.parametrize(("limit", "idle_count", "expected"), [(4, 8, 4), (4, 2, 2), (4, 0, 1), (8, 8, 6)])
def test_threads_are_limited_to_idle_cores(set_idle_cores, limit, idle_count, expected):
    set_idle_cores(idle_count)
    with threads.limit_threads(limit):
        assert threads.count_available_threads(6) == expected


def test_the_environment_variable_fixes_the_thread_count(set_idle_cores, monkeypatch):
    set_idle_cores(0)
    monkeypatch.setenv("SKEWSTREAM_THREADS", "3")
    assert threads.count_available_threads(6) == 3
    monkeypatch.setenv("SKEWSTREAM_THREADS", "0")
    with pytest.raises(SpecError, match="SKEWSTREAM_THREADS must be an integer of at least 1"):
        threads.count_available_threads(6)


def test_a_study_divides_its_workers_among_its_unfinished_runs():
    def collect_limits(seeds):
        results = ss.run(Coin(), ThreadLimitProbe(), seeds=seeds, metrics="accuracy", workers=2)
        return sorted(run.facts["thread_limit"] for run in results.runs)

    assert collect_limits(seeds=1) == [2]
    assert collect_limits(seeds=4)[:3] == [1, 1, 1]


def test_an_invalid_thread_count_is_rejected_before_any_run(monkeypatch):
    monkeypatch.setenv("SKEWSTREAM_THREADS", "two")
    with pytest.raises(SpecError, match="SKEWSTREAM_THREADS"):
        ss.run("sea(length=100)", "naive_bayes")
