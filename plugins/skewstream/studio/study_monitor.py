"""Track a running study: its progress, curves and leaderboard."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from platform_core.runner.job import Job, Progress
from platform_core.runner.scoring import Columns
from platform_core.runner.study import Listener
from platform_core.storage.run_record import Run
from platform_core.utils.download_progress import DownloadProgress

MAX_POINTS = 2400
"""The limit on points over all curves. The browser's cost per update grows with it."""
MAX_POINTS_PER_CURVE = 200


@dataclass
class RunState:
    """The state of one pending, running or completed run."""

    job: Job
    completed_fraction: float = 0.0
    rows_total: int = 0
    window_batches: list[Columns] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    """The interim scores while the run is in progress."""
    run: Run | None = None
    is_computed: bool = True


class LeaderboardEntry(NamedTuple):
    """One learner's row in the leaderboard."""

    learner: str
    score: float
    """The median over seeds, as in the reports, including interim scores; NaN if there is none."""
    runs_ok: int
    runs: int
    cpu_seconds: float
    state: str


class StudyMonitor(Listener):
    """The state of a study, written by its thread and read by others. Each event increments `version`."""

    def __init__(self) -> None:
        self.run_states: dict[tuple[str, str, int], RunState] = {}
        self.by_stream: dict[str, dict[str, list[RunState]]] = {}
        self.metrics: dict[str, bool] = {}
        self.notices: list[str] = []
        self.latest_notice = ""
        """The latest notice, such as that of a compilation, until another run starts."""
        self.latest_stream = ""
        self.download: DownloadProgress | None = None
        self.version = 0
        self._start_time: float | None = None
        self._window_cache: tuple[str, dict[str, Columns]] = ("", {})

    def on_download_progress(self, progress: DownloadProgress) -> None:
        self.download = progress if progress.bytes_done != progress.bytes_total else None
        self.version += 1

    def on_jobs_planned(self, jobs: list[Job]) -> None:
        self.download = None
        states = {(job.stream_label, job.learner_label, job.seed): RunState(job) for job in jobs}
        by_stream: dict[str, dict[str, list[RunState]]] = {}
        for (stream, learner, _), state in states.items():
            by_stream.setdefault(stream, {}).setdefault(learner, []).append(state)
        self.metrics = {metric.label: metric.higher_is_better for job in jobs for metric in job.metrics}
        self.run_states = states
        self.by_stream = by_stream
        self.latest_stream = next(iter(by_stream), "")
        self.version += 1

    def on_run_progress(self, job: Job, progress: Progress) -> None:
        state = self.run_states[job.stream_label, job.learner_label, job.seed]
        if not state.rows_total:
            self.latest_stream = job.stream_label
            self.latest_notice = ""
        state.rows_total = max(1, progress.rows_total)
        state.completed_fraction = progress.rows_done / state.rows_total
        state.scores = progress.scores
        if progress.windows:
            state.window_batches.append(progress.windows)
        self._start_time = self._start_time or time.monotonic()
        self.version += 1

    def on_run_finished(self, run: Run, reused: bool) -> None:
        state = self.run_states[run.stream, run.learner, run.seed]
        state.run = run
        state.window_batches = []
        state.is_computed = not reused and run.status != "skipped"
        state.completed_fraction = float(run.status != "cancelled")
        self.version += 1

    def on_notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)
            self.latest_notice = text
            self.version += 1

    def list_completed_runs(self) -> list[Run]:
        return [state.run for state in self.run_states.values() if state.run]

    def count_reused_runs(self) -> int:
        return sum(
            not state.is_computed and state.run is not None and state.run.status == "ok"
            for state in self.run_states.values()
        )

    def compute_progress(self) -> float:
        if (download := self.download) and download.bytes_total:
            return download.bytes_done / download.bytes_total
        return sum(state.completed_fraction for state in self.run_states.values()) / max(
            1, len(self.run_states)
        )

    def estimate_remaining_seconds(self) -> float | None:
        """Estimate the remaining time from the rate so far, ignoring runs reused from the store."""
        shares = [state.completed_fraction for state in self.run_states.values() if state.is_computed]
        if self._start_time is None or not (completed := sum(shares)):
            return None
        return (time.monotonic() - self._start_time) * (len(shares) - completed) / completed

    def compute_curves(self, stream: str, metric: str) -> list[dict[str, Any]]:
        """Return each learner's mean score over seeds, with adjacent windows averaged to limit the points."""
        series: dict[str, list[Columns]] = defaultdict(list)
        length = 1
        for learner, states in self.by_stream[stream].items():
            for state in states:
                for part in self._get_windows(state):
                    if metric in part:
                        series[learner].append(part)
                        length = max(length, state.rows_total, int(part["instance"][-1]))
        n_bins = max(20, min(MAX_POINTS_PER_CURVE, MAX_POINTS // len(self.by_stream[stream])))
        rows = []
        for learner, parts in series.items():
            instances, scores = (
                np.concatenate([part[name] for part in parts]) for name in ("instance", metric)
            )
            instances = instances[np.isfinite(scores)]
            scores = scores[np.isfinite(scores)]
            bins = np.unique((instances - 1) * n_bins // length, return_inverse=True)[1]
            x, y = (np.bincount(bins, column) / np.bincount(bins) for column in (instances, scores))
            rows += [
                {"learner": learner, "instance": round(instance), "score": round(score, 4)}
                for instance, score in zip(x.tolist(), y.tolist(), strict=True)
            ]
        return rows

    def compute_leaderboard(self, stream: str, metric: str) -> list[LeaderboardEntry]:
        """Return the leaderboard of `stream`, best first. Learners without a score are last."""
        entries = [
            _create_leaderboard_entry(learner, states, metric)
            for learner, states in self.by_stream[stream].items()
        ]
        sign = -1 if self.metrics[metric] else 1
        return sorted(entries, key=lambda row: np.inf if np.isnan(row.score) else sign * row.score)

    def _get_windows(self, state: RunState) -> list[Columns]:
        if state.run is None:
            return list(state.window_batches)
        if self._window_cache[0] != state.run.stream:  # only the displayed stream is cached
            self._window_cache = (state.run.stream, {})
        if state.run.key not in (windows_by_key := self._window_cache[1]):
            windows_by_key[state.run.key] = state.run.windows()
        return [windows_by_key[state.run.key]]


def _create_leaderboard_entry(learner: str, states: list[RunState], metric: str) -> LeaderboardEntry:
    runs = [state.run for state in states if state.run]
    successful_runs = [run for run in runs if run.status == "ok"]
    scores = [score for run in successful_runs if (score := run.scores.get(metric)) is not None]
    interim_scores = (state.scores.get(metric, np.nan) for state in states if not state.run)
    scores += filter(np.isfinite, interim_scores)
    is_running = any(state.rows_total and not state.run for state in states)
    failure_status = next((run.status for run in runs if run.status != "ok"), "")
    return LeaderboardEntry(
        learner,
        float(np.median(scores)) if scores else np.nan,
        len(successful_runs),
        len(states),
        float(np.median([run.facts.get("cpu_seconds") or 0.0 for run in successful_runs]))
        if successful_runs
        else np.nan,
        "running" if is_running else failure_status,
    )
