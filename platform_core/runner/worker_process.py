"""The main loop of a worker process, which reads tasks from stdin and writes messages to stdout."""

import ctypes
import gc
import logging
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import IO, NamedTuple

import cloudpickle

from platform_core.errors import describe_error
from platform_core.fingerprints.module_versions import (
    ModuleVersions,
    describe_version_mismatch,
    has_edits_since_import,
)
from platform_core.runner.execution import execute_job
from platform_core.runner.job import Job
from platform_core.threads import limit_threads
from platform_core.utils import timeout
from platform_core.utils.garbage_collection import throttle_garbage_collection

_PR_SET_PDEATHSIG = 1


class Task(NamedTuple):
    """A job and its limits. The job stays pickled until the worker has verified the module versions."""

    job: bytes
    module_versions: ModuleVersions
    time_limit: float | None
    memory_limit: float | None
    predictions_path: Path | None
    """Where the run writes its predictions, on the worker's machine."""
    thread_limit: int


class PreloadTask(NamedTuple):
    """The `modules` to import before the first job. The worker sends no reply."""

    modules: tuple[str, ...]


class StartMessage(NamedTuple):
    """A worker's first message. On Windows, its parent's child process may be only a venv's launcher."""

    pid: int


class FailureReply(NamedTuple):
    """The reply for a job that produced no run record."""

    error: str
    timed_out: bool = False


class CodeMismatchReply(NamedTuple):
    """The reply of a worker whose module versions differ from the study's."""

    difference: str


class CacheMissReply(NamedTuple):
    """The reply of a worker that has no cached rows for the stream and cannot generate them."""


class StaleImportReply(NamedTuple):
    """The reply of a worker that may have imported an outdated module. A new process retries the task."""


class _Channel(logging.Handler):
    """The pipe to the parent process, which also forwards log records."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__()
        self._pipe = pipe
        self._send_lock = threading.Lock()

    def send_message(self, message: object) -> None:
        data = cloudpickle.dumps(message)
        try:
            with self._send_lock:
                self._pipe.write(data)
                self._pipe.flush()
        except BrokenPipeError:  # the parent has exited
            os._exit(0)

    def emit(self, record: logging.LogRecord) -> None:
        self.send_message(record.getMessage())


def main() -> None:
    gc.freeze()  # exempt the imported modules from collection
    gc.enable()  # the bootstrap code disables it for the imports
    incoming = os.fdopen(os.dup(0), "rb")
    channel = _Channel(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a learner's output must not corrupt the channel
    channel.send_message(StartMessage(os.getpid()))
    if sys.platform == "linux":
        # Exit with the parent even if a hung call holds the GIL, and be the OOM killer's first choice.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
    logging.getLogger("skewstream").addHandler(channel)
    logging.getLogger("skewstream").propagate = False
    tasks: SimpleQueue[Task | PreloadTask] = SimpleQueue()
    threading.Thread(target=_receive_tasks, args=(incoming, tasks), daemon=True).start()
    verified_versions: ModuleVersions = {}
    has_preloaded = False
    while True:
        task = tasks.get()
        if isinstance(task, PreloadTask):
            with throttle_garbage_collection():
                for module in task.modules:
                    import_module(module)
            has_preloaded = True
            continue
        unverified_versions = dict(task.module_versions.items() - verified_versions.items())
        if difference := describe_version_mismatch(unverified_versions):
            channel.send_message(CodeMismatchReply(difference))
            continue
        if (
            (verified_versions or has_preloaded)
            and unverified_versions
            and (has_edits_since_import() or unverified_versions.keys() & verified_versions.keys())
        ):
            channel.send_message(StaleImportReply())
            continue
        verified_versions |= task.module_versions
        timeout.listeners[:] = [channel.send_message] if task.time_limit else []
        with limit_threads(task.thread_limit):
            channel.send_message(_run_task(task, channel))


def _receive_tasks(incoming: IO[bytes], tasks: SimpleQueue[Task | PreloadTask]) -> None:
    try:
        while True:
            tasks.put(pickle.load(incoming))
    finally:  # the parent has exited
        os._exit(0)


def _run_task(task: Task, channel: _Channel) -> object:
    try:
        with throttle_garbage_collection():  # it imports the components
            job: Job = pickle.loads(task.job)
    except Exception as error:
        return FailureReply(f"The worker process cannot unpickle the job. {describe_error(error)}")
    try:
        job.cached_stream.ensure_cached()
    except Exception:  # the parent tries next, and reports the error if it fails too
        return CacheMissReply()
    return execute_job(replace(job, predictions_path=task.predictions_path), channel.send_message)
