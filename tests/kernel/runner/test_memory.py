"""Excessive memory use terminates only the run that causes it."""

import os
import signal
import threading
from types import SimpleNamespace

import psutil
import pytest

import skewstream as ss
from platform_core.runner import worker_pool
from support.commands import wait_until
from support.lab import Coin, Faulty, Gated, Guess, list_start_pids

GIB = 2**30


def test_memory_limit_fails_only_the_run_that_exceeds_it():
    learners = [Faulty(fault="hoard"), Guess()]
    large_run, small_run = ss.run(Coin(), learners, metrics="accuracy", memory_limit=0.4, workers=2).runs
    assert (large_run.status, large_run.error) == ("failed", "The run exceeded the memory limit of 0.4 GiB.")
    assert small_run.status == "ok"


def test_memory_leaked_by_an_earlier_study_does_not_count():
    class Leaky(Guess):
        def start(self, schema, rng):
            super().start(schema, rng)
            os.leak = b"x" * (GIB * 3 // 10)

    assert ss.run(Coin(), Leaky, metrics="accuracy").runs[0].status == "ok"
    assert ss.run(Coin(), Guess, metrics="accuracy", memory_limit=0.3).runs[0].status == "ok"


class FakeSystemMemory:
    """Reports no free memory from when both runs have started until the large process has been reaped.

    That process exits slowly, so the other run's supervisor observes the low memory several times.
    """

    def __init__(self, directory, termination):
        self.directory = directory
        self.termination = termination
        self.large_pid = None
        self.is_exiting = False
        self.poll_count = 0
        self.lock = threading.Lock()

    def get_virtual_memory(self):
        with self.lock:
            self.poll_count += self.is_exiting
            if self.termination == "crash" and self.poll_count == 10:
                os.kill(self.large_pid, signal.SIGKILL)
            return SimpleNamespace(total=8 * GIB, available=0 if self.is_full() else 4 * GIB)

    def is_full(self):
        return self.large_pid is not None and psutil.pid_exists(self.large_pid)

    def get_memory_bytes(self, pid):
        if (
            not self.large_pid
            and list_start_pids(self.directory / "large") == [pid]
            and list_start_pids(self.directory / "small")
        ):
            self.is_exiting = self.termination == "crash"
            self.large_pid = pid
        if pid != self.large_pid:
            return GIB // 10
        return 0 if self.is_exiting else 7 * GIB

    def kill_process(self, process, original_kill):
        if process._child.pid != self.large_pid:
            return original_kill(process)
        self.is_exiting = True
        wait_until(lambda: self.poll_count >= 10 or len(worker_pool._busy_workers) < 2)
        original_kill(process)
        return (self.directory / "tickets" / "1").touch()


@pytest.mark.parametrize(
    ("termination", "limit", "cause"),
    [
        ("guard", None, "The run was killed at 7.0 GiB: system memory was low."),
        ("limit", 6, "The run exceeded the memory limit of 6 GiB."),
        ("crash", None, "killed by SIGKILL, possibly by the out-of-memory killer"),
    ],
)
def test_other_run_survives_while_the_largest_process_exits(tmp_path, monkeypatch, termination, limit, cause):
    for name in ("large", "small", "tickets"):
        (tmp_path / name).mkdir()
    machine = FakeSystemMemory(tmp_path, termination)
    kill = worker_pool._WorkerProcess.kill
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", machine.get_virtual_memory)
    monkeypatch.setattr(
        worker_pool._WorkerProcess,
        "get_memory_bytes",
        lambda process: machine.get_memory_bytes(process._child.pid),
    )
    monkeypatch.setattr(
        worker_pool._WorkerProcess, "kill", lambda process: machine.kill_process(process, kill)
    )
    learners = [Faulty(fault="hang", marks="large"), Gated(marks="small")]
    large_run, small_run = ss.run(Coin(), learners, metrics="accuracy", memory_limit=limit, workers=2).runs
    assert cause in large_run.error
    assert (small_run.status, small_run.error) == ("ok", None)
