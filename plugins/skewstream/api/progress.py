"""Display the progress of a study, and log the runs that did not finish."""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from platform_core.results import Results
from platform_core.runner.job import Job, Progress
from platform_core.runner.study import Listener, Study
from platform_core.storage.run_record import Run, format_names
from platform_core.utils.download_progress import DownloadProgress
from platform_core.utils.text_format import format_count

ProgressCallback = Callable[[float, str], object]
"""Displays the completed fraction and a caption."""

_REDRAW_SECONDS = 0.2
_MAX_CAUSES = 20
_STATUS_LABELS = {"failed": "failed", "timeout": "timed out", "skipped": "skipped"}
logger = logging.getLogger("skewstream")


def run_with_progress(study: Study) -> Results:
    """Run `study`, with a progress bar in a terminal or notebook, and log its unfinished runs."""
    try:
        with open_progress_bar() as update_bar:
            # The terminal bar limits its own refresh rate.
            listener = _ProgressListener(update_bar, _REDRAW_SECONDS if _is_notebook() else 0)
            results = study.run(listener)
        if listener.reused_count:
            counts = f"{listener.reused_count:,} of {listener.job_count:,}"
            logger.warning("%s runs were already in the store.", counts)
        return results
    finally:
        for line in format_unfinished_runs(study.results):
            logger.warning("%s", line)


def open_progress_bar() -> AbstractContextManager[ProgressCallback]:
    """Return a context that shows a progress bar in a notebook or terminal, and yields its callback."""
    return _open_notebook_bar() if _is_notebook() else _open_terminal_bar()


def format_unfinished_runs(results: Results) -> list[str]:
    """Return a line per cause of failed, timed-out or skipped runs, with skipped runs last."""
    causes: dict[tuple[str, str | None], list[Run]] = defaultdict(list)
    for run in sorted(results.runs, key=lambda run: run.status == "skipped"):
        if run.status in _STATUS_LABELS:
            causes[run.status, run.error].append(run)
    lines = [
        f"{format_count(len(runs), 'run')} {_STATUS_LABELS[status]} ({format_names(runs)}): {error}"
        for (status, error), runs in causes.items()
    ]
    if omitted_runs := [run for runs in list(causes.values())[_MAX_CAUSES:] for run in runs]:
        streams = ", ".join(dict.fromkeys(run.stream for run in omitted_runs))
        lines[_MAX_CAUSES:] = [
            f"{len(omitted_runs):,} more did not finish, on {streams}. The summary says why."
        ]
    return lines


class _ProgressListener(Listener):
    """Counts completed runs, and updates a progress bar at most every `min_interval` seconds."""

    def __init__(self, update_bar: ProgressCallback, min_interval: float) -> None:
        self.reused_count = 0
        self._update_bar = update_bar
        self._min_interval = min_interval
        self._last_update_time = 0.0
        self.job_count = 0
        self._completed_count = 0
        self._progress_by_key: dict[str, float] = {}

    def on_download_progress(self, progress: DownloadProgress) -> None:
        fraction = progress.bytes_done / progress.bytes_total if progress.bytes_total else 0.0
        self._update_bar(fraction, f"Downloading {progress.filename}: {progress.bytes_done / 1e6:.1f} MB")

    def on_jobs_planned(self, jobs: list[Job]) -> None:
        self.job_count = len(jobs)
        self._refresh_bar()

    def on_run_progress(self, job: Job, progress: Progress) -> None:
        self._progress_by_key[job.key] = progress.rows_done / max(1, progress.rows_total)
        self._refresh_bar()

    def on_run_finished(self, run: Run, reused: bool) -> None:
        self._progress_by_key.pop(run.key, None)
        self._completed_count += 1
        self.reused_count += reused
        self._refresh_bar()

    def _refresh_bar(self) -> None:
        if time.monotonic() - self._last_update_time >= self._min_interval:
            fraction = (self._completed_count + sum(self._progress_by_key.values())) / max(1, self.job_count)
            self._update_bar(fraction, f"{self._completed_count:,}/{self.job_count:,} runs")
            self._last_update_time = time.monotonic()


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


@contextmanager
def _open_notebook_bar() -> Iterator[ProgressCallback]:
    """Display the bar as plain HTML, because a widget would leave state in a saved notebook."""
    handle = sys.modules["IPython.display"].display({"text/plain": ""}, raw=True, display_id=True)
    try:
        yield lambda fraction, caption: handle.update(
            {"text/html": f'<progress value="{fraction:.3f}"></progress> {caption}', "text/plain": caption},
            raw=True,
        )
    finally:
        handle.update({"text/plain": ""}, raw=True)


@contextmanager
def _open_terminal_bar() -> Iterator[ProgressCallback]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda fraction, caption: None
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns(), progress.TimeElapsedColumn())
    console = Console(stderr=True, markup=False, highlight=False)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading streams", total=None)
        yield lambda fraction, caption: bar.update(task, total=1.0, completed=fraction, description=caption)
