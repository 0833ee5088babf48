"""Executes a study's jobs on a dask.distributed cluster, whose workers need no shared file system.

Each task runs in a supervised child process of its dask worker, so limits and crashes behave as they do
locally.
"""

import pickle
import shutil
import threading
import time
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import distributed

from platform_core.errors import SkewstreamError, describe_error
from platform_core.runner.job import Job
from platform_core.runner.local_executor import ExecutorMessage, convert_reply_to_run, serialize_job
from platform_core.runner.worker_pool import acquire_worker
from platform_core.runner.worker_process import CacheMissReply, CodeMismatchReply, FailureReply
from platform_core.storage.atomic_write import replace_atomically
from platform_core.storage.cache import ensure_cache_entry, get_cache_directory, is_entry_intact
from platform_core.utils.cancellation import enable_cancellation, raise_if_cancelled
from platform_core.utils.text_format import format_count

_CHUNK_BYTES = 32 * 2**20
_POLL_SECONDS = 0.1
_MAX_UPLOADS = 5
_MAX_ATTEMPTS = 5
"""dask restarts a task for ever if its workers retire in an orderly way, as when their lifetime ends."""
_MIN_SUBMITTED_JOBS = 256
"""Jobs are submitted ahead of the workers, since an adaptive cluster scales by the tasks that it has."""
_NOTICE_INTERVAL_SECONDS = 600


class _TaskStart(NamedTuple):
    task_key: str


def run_on_cluster(
    jobs: list[Job], address: str, on_message: Callable[[ExecutorMessage], None], stop_event: threading.Event
) -> None:
    """Execute `jobs` on the scheduler at `address` until `stop_event` is set, passing messages to
    `on_message`.
    """
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SkewstreamError(f"Cannot reach a dask scheduler at {address}. {error}") from None
    with client, enable_cancellation(stop_event.is_set):  # closing the client cancels the running tasks
        try:
            _ClusterDispatcher(client, jobs, on_message).run_jobs(stop_event)
        except (ConnectionError, distributed.comm.CommClosedError) as error:
            raise SkewstreamError(f"Lost the dask scheduler at {address}. Run again to resume.") from error


class _ClusterDispatcher:
    def __init__(self, client: Any, jobs: list[Job], on_message: Callable[[ExecutorMessage], None]) -> None:
        self._client = client
        self._pending_jobs = deque(jobs)
        self._on_message = on_message
        self._topic = f"skewstream-{uuid.uuid4().hex}"
        self._messages: SimpleQueue[Any] = SimpleQueue()
        self._submitted_jobs: dict[Any, Job] = {}
        self._rejections: dict[str, dict[str, str]] = defaultdict(dict)
        """For each job key, the reason why each worker cannot run it, by worker address."""
        self._upload_counts: dict[str, int] = defaultdict(int)
        self._attempt_counts: Counter[str] = Counter()
        """By task key, the number of times that a worker has started the task."""
        self._last_worker_time: float | None = None

    def run_jobs(self, stop_event: threading.Event) -> None:
        self._client.subscribe_topic(self._topic, lambda event: self._messages.put(pickle.loads(event[1])))
        while (self._pending_jobs or self._submitted_jobs) and not stop_event.is_set():
            if self._client.status != "running":
                raise ConnectionError
            if thread_count := sum(self._client.nthreads().values()):
                self._last_worker_time = time.monotonic()
            else:
                self._on_message(self._describe_wait())
            max_submitted_jobs = max(_MIN_SUBMITTED_JOBS, 2 * thread_count)
            while self._pending_jobs and len(self._submitted_jobs) < max_submitted_jobs:
                self._submit_job(self._pending_jobs.popleft())
            with suppress(Empty):
                self._handle_message(self._messages.get(timeout=_POLL_SECONDS))
                for _ in range(self._messages.qsize()):
                    self._handle_message(self._messages.get())

    def _describe_wait(self) -> str:
        """Return the notice for a cluster without workers. The study shows each distinct text once."""
        if self._last_worker_time is None:
            return "The cluster has no workers yet. Waiting for one to join."
        intervals = (time.monotonic() - self._last_worker_time) // _NOTICE_INTERVAL_SECONDS
        duration = f" {intervals * _NOTICE_INTERVAL_SECONDS / 60:.0f} minutes ago" if intervals else ""
        runs = format_count(len(self._pending_jobs) + len(self._submitted_jobs), "run")
        return (
            f"The cluster lost its last worker{duration}, with {runs} to do. Waiting for one to join. "
            "If the cluster is not adaptive, add a worker, or interrupt the study and resume it later."
        )

    def _submit_job(self, job: Job, preferred_workers: list[str] | None = None) -> None:
        try:
            task = pickle.dumps(serialize_job(job))
        except Exception as error:
            return self._on_message(job.record_error(error))
        future = self._client.submit(
            _run_task,
            task,
            self._topic,
            job.predictions_path is not None,
            pure=False,
            priority=1 if preferred_workers else 0,  # a retried job keeps its turn
            workers=preferred_workers,
            allow_other_workers=bool(preferred_workers),
        )
        self._submitted_jobs[future] = job
        future.add_done_callback(self._messages.put)
        return None

    def _handle_message(self, message: Any) -> None:
        if isinstance(message, distributed.Future):
            if job := self._submitted_jobs.pop(message, None):  # else `_count_attempt` has cancelled it
                if message.cancelled():
                    raise ConnectionError
                self._handle_result(job, message)
        elif isinstance(message, _TaskStart):
            self._count_attempt(message.task_key)
        elif isinstance(message, str) or any(job.key == message.key for job in self._submitted_jobs.values()):
            self._on_message(message)

    def _count_attempt(self, task_key: str) -> None:
        """Fail the job of `task_key` once `_MAX_ATTEMPTS` workers have been lost while they ran it."""
        self._attempt_counts[task_key] += 1
        if self._attempt_counts[task_key] <= _MAX_ATTEMPTS:
            return
        for future in [future for future in self._submitted_jobs if future.key == task_key]:
            error = (
                f"The run lost its worker {_MAX_ATTEMPTS} times. A run restarts from its first row, so each "
                "worker's lifetime must exceed the run's duration."
            )
            self._on_message(self._submitted_jobs.pop(future).create_record("failed", error))
            future.cancel()

    def _handle_result(self, job: Job, future: Any) -> None:
        try:
            address, name, pickled, predictions = future.result()
        except Exception as error:
            return self._on_message(
                job.create_record("failed", f"The cluster could not execute the run. {describe_error(error)}")
            )
        reply = pickle.loads(pickled)
        if isinstance(reply, CodeMismatchReply):
            return self._retry_on_other_workers(job, address, f"The dask worker {name} {reply.difference}.")
        if isinstance(reply, CacheMissReply) and self._upload_counts[job.key] < _MAX_UPLOADS:
            self._upload_counts[job.key] += 1
            try:
                self._upload_cache_entry(job.cached_stream.ensure_cached(), address)
            except Exception as error:
                if address in self._client.nthreads():
                    return self._on_message(job.record_error(error))
            return self._submit_job(job, [address])
        run = convert_reply_to_run(job, reply)
        if job.predictions_path and predictions:
            with replace_atomically(job.predictions_path) as temporary_path:
                temporary_path.write_bytes(predictions)
            run = replace(run, predictions_path=job.predictions_path)
        return self._on_message(run)

    def _retry_on_other_workers(self, job: Job, address: str, reason: str) -> None:
        self._on_message(reason)
        rejections = self._rejections[job.key]
        rejections[address] = reason
        if other_workers := [worker for worker in self._client.nthreads() if worker not in rejections]:
            self._submit_job(job, other_workers)
        else:
            self._on_message(convert_reply_to_run(job, FailureReply(" ".join(sorted(rejections.values())))))

    def _upload_cache_entry(self, entry: Path, address: str) -> None:
        """Copy the stream cache `entry`, in chunks, to the worker at `address`."""
        run_on_worker = partial(self._client.run, workers=[address])
        if run_on_worker(_is_stream_cached, entry.name)[address]:
            return
        upload_id = uuid.uuid4().hex
        for path in entry.iterdir():
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    raise_if_cancelled()
                    run_on_worker(_append_chunk, upload_id, path.name, chunk)
        run_on_worker(_finish_upload, upload_id, entry.name)


def _run_task(task: bytes, topic: str, keeps_predictions: bool) -> tuple[str, str, bytes, bytes]:
    """Return the worker's address and name, its pickled reply, and the content of any prediction file."""
    dask_worker = distributed.get_worker()
    task_key = dask_worker.get_current_task()

    def send_message(message: object) -> None:
        dask_worker.log_event(topic, pickle.dumps(message))

    def is_cancelled() -> bool:
        return getattr(dask_worker.state.tasks.get(task_key), "state", "cancelled") == "cancelled"

    send_message(_TaskStart(task_key))
    with acquire_worker() as worker, TemporaryDirectory(prefix="skewstream-") as directory:
        path = Path(directory, "predictions.parquet")
        reply = worker.run_task(
            pickle.loads(task)._replace(predictions_path=path if keeps_predictions else None),
            send_message,
            is_cancelled,
        )
        predictions = path.read_bytes() if path.exists() else b""
    return dask_worker.address, dask_worker.name, pickle.dumps(reply), predictions


def _is_stream_cached(key: str) -> bool:
    return is_entry_intact(get_cache_directory("streams") / key)


def _append_chunk(upload_id: str, name: str, chunk: bytes) -> None:
    directory = get_cache_directory("streams") / upload_id
    directory.mkdir(exist_ok=True)
    with (directory / name).open("ab") as file:
        file.write(chunk)


def _finish_upload(upload_id: str, key: str) -> None:
    directory = get_cache_directory("streams") / upload_id

    def move_files(entry: Path) -> None:
        for file in directory.iterdir():
            file.rename(entry / file.name)

    ensure_cache_entry("streams", key, move_files)
    shutil.rmtree(directory)
