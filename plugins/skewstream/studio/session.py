"""Cancellable work that runs in the background, such as a study, and its status line."""

import threading
import time
from collections import Counter
from collections.abc import Callable

from platform_core.errors import describe_error
from platform_core.runner.study import Study
from platform_core.utils.text_format import format_count
from skewstream.studio.background import import_libraries
from skewstream.studio.downloads import format_download_progress
from skewstream.studio.study_monitor import StudyMonitor

REDRAW_SECONDS = 0.4


class Session:
    """Runs `execute` on one thread and redraws on another, so that drawing never blocks the work."""

    def __init__(self, monitor: StudyMonitor, cancel_work: Callable[[], object]) -> None:
        self.monitor = monitor
        self.error = ""
        self._cancel_work = cancel_work
        self._cancelled = False
        self._ended = threading.Event()
        self._elapsed_seconds = 0.0

    def start(self, draw: Callable[[], object], on_finish: Callable[[], object]) -> None:
        self._draw_thread = threading.Thread(target=self._run_draw_loop, args=(draw, on_finish), daemon=True)
        threading.Thread(target=self._run_work, daemon=True).start()
        self._draw_thread.start()

    @property
    def running(self) -> bool:
        return not self._ended.is_set()

    @property
    def active(self) -> bool:
        """Whether the work is running or its results are still being displayed."""
        return self._draw_thread.is_alive()

    def cancel(self) -> None:
        self._cancelled = self._cancelled or self.running
        self._cancel_work()

    def wait(self) -> None:
        self._draw_thread.join()

    def execute(self) -> None:
        """Do the work, and report its events to `monitor`."""
        raise NotImplementedError

    def compute_progress(self) -> float:
        return self.monitor.compute_progress()

    def format_progress(self) -> str:
        """Return the status line of work that has planned its runs."""
        raise NotImplementedError

    def format_status(self) -> str:
        if self.error:
            return ""
        if self.running and self._cancelled:
            return "Cancelling…"
        if self.monitor.run_states:
            return self.format_progress()
        if not self.running:
            return "Cancelled"
        download = self.monitor.download
        return format_download_progress(download) if download else "Reading the streams…"

    def format_completion(self) -> str:
        return f"Done in {_format_duration(self._elapsed_seconds)}"

    def _run_work(self) -> None:
        start_time = time.monotonic()
        try:
            self.execute()
        except Exception as error:
            self.error = describe_error(error)
        finally:
            self._elapsed_seconds = time.monotonic() - start_time
            self._ended.set()

    def _run_draw_loop(self, draw: Callable[[], object], on_finish: Callable[[], object]) -> None:
        import_libraries()
        drawn_version = None
        while not self._ended.wait(REDRAW_SECONDS):
            if drawn_version != self.monitor.version:
                drawn_version = self.monitor.version
                draw()
        draw()
        on_finish()


class StudySession(Session):
    def __init__(self, study: Study) -> None:
        super().__init__(StudyMonitor(), study.cancel)
        self.study = study

    def execute(self) -> None:
        self.study.run(self.monitor)

    def format_progress(self) -> str:
        monitor = self.monitor
        reused = f" ({monitor.count_reused_runs():,} from the store)" if monitor.count_reused_runs() else ""
        statuses = Counter(run.status for run in monitor.list_completed_runs())
        progress = f"{statuses['ok']:,} of {format_count(len(monitor.run_states), 'run')} finished{reused}"
        failure_counts = [
            f"{count:,} {status}" for status, count in statuses.items() if status not in ("ok", "cancelled")
        ]
        if not self.running:
            if self._cancelled and statuses.total() - statuses["cancelled"] < len(monitor.run_states):
                return " · ".join(["Cancelled", progress, *failure_counts, "Run resumes"])
            return " · ".join([self.format_completion(), progress, *failure_counts])
        remaining_seconds = monitor.estimate_remaining_seconds()
        estimate = (
            "starting…" if remaining_seconds is None else f"about {_format_duration(remaining_seconds)} left"
        )
        return " · ".join([progress, *failure_counts, estimate, *filter(None, [monitor.latest_notice])])


def _format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
