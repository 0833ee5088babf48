"""Supervision of worker processes. Each runs one job at a time, so a crash, hang or leak fails one run."""

import atexit
import math
import os
import pickle
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import psutil

from platform_core.runner.job import Progress
from platform_core.runner.worker_process import (
    CacheMissReply,
    CodeMismatchReply,
    FailureReply,
    PreloadTask,
    StaleImportReply,
    StartMessage,
    Task,
)
from platform_core.storage.cache import get_cache_directory
from platform_core.storage.run_record import Run

WorkerReply = Run | FailureReply | CodeMismatchReply | CacheMissReply
MessageCallback = Callable[[Progress | str], None]
"""Receives a run's progress, or a notice for the user."""

IDLE_TIMEOUT_SECONDS = 300
_POLL_SECONDS = 0.05
_GIB = 2**30
_MEMORY_RESERVE_FRACTION = 0.05
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
_BOOTSTRAP_CODE = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[1:]; "
    "from platform_core.runner.worker_process import main; main()"
)
_CRASH_ADVICE = (
    ". The usual cause is an index out of bounds in compiled code. To find the line, run "
    "`skewstream check` on the learner, or repeat the run with the environment variable "
    "NUMBA_BOUNDSCHECK=1. PYTHONFAULTHANDLER=1 prints the Python stack of any crash"
)
_SIGNAL_ADVICE = {"SIGKILL": ", possibly by the out-of-memory killer"} | dict.fromkeys(
    ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE", "SIGTRAP"), _CRASH_ADVICE
)
_idle_workers: list[Worker] = []
_busy_workers: set[Worker] = set()
_memory_kill_lock = threading.Lock()


@contextmanager
def acquire_worker() -> Iterator[Worker]:
    """Yield an idle worker whose environment equals the current one, or else a new worker."""
    environment_key = _get_environment_key()
    worker = None
    with suppress(IndexError):
        while worker is None:
            worker = _idle_workers.pop()
            worker.idle_since = None
            if worker.environment_key != environment_key:
                worker.close()
                worker = None
    worker = worker or Worker(environment_key)
    _busy_workers.add(worker)
    try:
        yield worker
    except BaseException:
        worker.close()
        raise
    finally:
        _busy_workers.discard(worker)
    worker.idle_since = time.monotonic()
    _idle_workers.append(worker)


def prestart_workers(count: int, modules: tuple[str, ...]) -> None:
    """Ensure `count` idle workers, which import `modules` while this process plans their jobs."""
    # After an `OSError`, the first task starts the process again and reports the error.
    with ExitStack() as stack, suppress(OSError):
        for _ in range(count):
            stack.enter_context(acquire_worker()).ensure_process().send_task(PreloadTask(modules))


@atexit.register
def close_idle_workers() -> None:
    with suppress(IndexError):
        while True:
            _idle_workers.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_workers.clear)
    os.register_at_fork(after_in_child=_busy_workers.clear)


def _get_environment_key() -> object:
    """Return the state that a new process would inherit. An install changes the mtime of site-packages."""
    packages = Path(sysconfig.get_path("purelib"))
    return dict(os.environ), Path.cwd(), list(sys.path), packages.exists() and packages.stat().st_mtime_ns


class Worker:
    """A handle to one worker process, which is started on demand and restarted after it exits."""

    def __init__(self, environment_key: object) -> None:
        self.environment_key = environment_key
        self.idle_since: float | None = None
        self._process: _WorkerProcess | None = None

    def run_task(
        self, task: Task, on_message: MessageCallback, is_cancelled: Callable[[], bool]
    ) -> WorkerReply | None:
        """Execute `task` and return the reply, or None if `is_cancelled()` ended the run."""
        # Memory retained from one run must not count against the next, whose limit may be lower.
        max_retained_bytes = min(1.0, (task.memory_limit or math.inf) / 2) * _GIB
        if self._process and (
            not self._process.is_alive() or self._process.get_memory_bytes() > max_retained_bytes
        ):
            self.close()
        process = self.ensure_process()
        process.send_task(task)
        reply = self._supervise_task(process, task, on_message, is_cancelled)
        if process.get_memory_bytes() > max_retained_bytes or not isinstance(reply, Run | CacheMissReply):
            self.close()
        return self.run_task(task, on_message, is_cancelled) if isinstance(reply, StaleImportReply) else reply

    def ensure_process(self) -> _WorkerProcess:
        self._process = self._process or _WorkerProcess(self._is_expired)
        return self._process

    def close(self) -> None:
        if self._process:
            self._process.kill()
        self._process = None  # last, so that other supervisors see it until its memory is freed

    def _is_expired(self) -> bool:
        since = self.idle_since
        return since is not None and time.monotonic() - since > IDLE_TIMEOUT_SECONDS

    def _supervise_task(
        self,
        process: _WorkerProcess,
        task: Task,
        on_message: MessageCallback,
        is_cancelled: Callable[[], bool],
    ) -> WorkerReply | StaleImportReply | None:
        has_started = False
        pause_depth = 0
        elapsed_seconds = 0.0
        previous_time = time.monotonic()
        while True:
            try:
                message = process.messages.get(timeout=_POLL_SECONDS)
            except Empty:
                message = None
                if not process.is_alive():
                    process.kill_group()  # a forked child would keep the pipe open and hide the exit
            now = time.monotonic()
            if has_started and not pause_depth:
                elapsed_seconds += now - previous_time
            previous_time = now
            if isinstance(message, WorkerReply | StaleImportReply):
                return message
            if isinstance(message, int):
                pause_depth += message
            elif isinstance(message, Progress | str):
                has_started = has_started or isinstance(message, Progress)
                on_message(message)
            if is_cancelled():
                return None
            if task.time_limit and elapsed_seconds > task.time_limit:
                return FailureReply(
                    f"The run exceeded the time limit of {task.time_limit:g} s.", timed_out=True
                )
            memory_bytes = process.get_memory_bytes()
            if task.memory_limit and memory_bytes > task.memory_limit * _GIB:
                return FailureReply(f"The run exceeded the memory limit of {task.memory_limit:g} GiB.")
            if _is_memory_low(memory_bytes) and self._should_kill_for_memory(process, memory_bytes):
                return FailureReply(
                    f"The run was killed at {memory_bytes / _GIB:.1f} GiB: system memory was low."
                )

    def _should_kill_for_memory(self, process: _WorkerProcess, memory_bytes: int) -> bool:
        """Return whether `process` is the one to kill for low memory, and if so mark it as terminating.

        System memory is read last, so that a shortage caused by a process that has just exited is ignored.
        """
        with _memory_kill_lock:
            other_processes = filter(None, (worker._process for worker in _busy_workers - {self}))
            process.is_terminating = not any(
                other.has_kill_priority(memory_bytes) for other in other_processes
            ) and _is_memory_low(memory_bytes)
            return process.is_terminating


def _is_memory_low(memory_bytes: int) -> bool:
    """Return whether available memory is below both the reserve and a process's `memory_bytes`."""
    system_memory = psutil.virtual_memory()
    return bool(system_memory.available < min(system_memory.total * _MEMORY_RESERVE_FRACTION, memory_bytes))


class _WorkerProcess:
    def __init__(self, is_expired: Callable[[], bool]) -> None:
        self.messages: SimpleQueue[object] = SimpleQueue()
        self._outgoing_tasks: SimpleQueue[Task | PreloadTask | None] = SimpleQueue()
        self._is_expired = is_expired
        self._interpreter_pid: int | None = None
        self.is_terminating = False
        launch_result: SimpleQueue[OSError | None] = SimpleQueue()
        threading.Thread(target=self._launch_and_read, args=(launch_result,), daemon=True).start()
        if error := launch_result.get():
            raise error
        threading.Thread(target=self._write_tasks, daemon=True).start()

    def is_alive(self) -> bool:
        return self._child.poll() is None

    def send_task(self, task: Task | PreloadTask) -> None:
        self._outgoing_tasks.put(task)

    def get_memory_bytes(self) -> int:
        try:
            return int(psutil.Process(self._interpreter_pid or self._child.pid).memory_info().rss)
        except psutil.Error:
            return 0

    def has_kill_priority(self, memory_bytes: int) -> bool:
        """Return whether it uses more than `memory_bytes` or is terminating, when its RSS may read 0."""
        return (
            self.is_terminating or not 0 < self.get_memory_bytes() <= memory_bytes
        ) and self._child.returncode is None

    def kill(self) -> None:
        self.is_terminating = True
        if self._child.returncode is None:
            self.kill_group()
        self._child.kill()
        self._child.wait()

    def kill_group(self) -> None:
        """Kill the process group, which includes the processes that a learner has started."""
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def _launch_and_read(self, launch_result: SimpleQueue[OSError | None]) -> None:
        """Start the child and read its messages. Linux kills the child when the launching thread exits."""
        try:
            self._child = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOTSTRAP_CODE, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ
                | _SINGLE_THREAD_ENVIRONMENT
                | {"SKEWSTREAM_CACHE_DIR": str(get_cache_directory("streams").parent)},
                # Ctrl-C is for the parent to handle. Each platform ignores the other's argument.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            return launch_result.put(error)
        launch_result.put(None)
        assert self._child.stdout
        with self._child.stdout as pipe, suppress(Exception):
            while True:
                if isinstance(message := pickle.load(pipe), StartMessage):
                    self._interpreter_pid = message.pid
                else:
                    self.messages.put(message)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        self.kill_group()
        self.messages.put(FailureReply(_describe_exit(self._child.wait())))
        return self._outgoing_tasks.put(None)

    def _write_tasks(self) -> None:
        assert self._child.stdin
        with suppress(OSError), self._child.stdin as pipe:
            while not self._is_expired():
                with suppress(Empty):
                    if (task := self._outgoing_tasks.get(timeout=IDLE_TIMEOUT_SECONDS / 10)) is None:
                        return
                    pickle.dump(task, pipe)
                    pipe.flush()


def _describe_exit(exit_code: int) -> str:
    if exit_code >= 0:
        return f"The worker process exited with code {exit_code}."
    name = next((known.name for known in signal.Signals if known == -exit_code), f"signal {-exit_code}")
    return f"The worker process was killed by {name}{_SIGNAL_ADVICE.get(name, '')}."
