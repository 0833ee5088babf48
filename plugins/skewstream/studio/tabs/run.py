"""The Run tab: live curves, the leaderboard and failures, above the settings."""

import threading

from ipywidgets import Box, Dropdown

from platform_core.runner.aggregation import describe_aggregation
from skewstream.reporters.charts.style import assign_learner_colours
from skewstream.studio import charts, status_panels
from skewstream.studio.layout import create_box, create_text, format_element, observe_value, set_visible
from skewstream.studio.settings import SettingsPanel
from skewstream.studio.study_monitor import StudyMonitor
from skewstream.studio.tuning_panel import TuningPanel
from skewstream.studio.widgets import VegaChart

_LATEST_STREAM_OPTION = "(most recently run)"
_FADE_THRESHOLD = 8
_HIGHLIGHTED_COUNT = 5
"""With more than `_FADE_THRESHOLD` learners, only this many top curves are drawn opaque."""


class RunTab(Box):
    def __init__(self, settings: SettingsPanel, tuning: TuningPanel) -> None:
        self._monitor = StudyMonitor()
        self._draw_lock = threading.RLock()
        self._chart_key: object = None
        self.stream = observe_value(Dropdown(description="Stream"), lambda _: self.draw_progress())
        self.metric = observe_value(Dropdown(description="Metric"), lambda _: self.draw_progress())
        self.curves = VegaChart()
        self.leaderboard = create_text("leaderboard")
        self.failures = create_text("failures")
        self._caption = create_text("note")
        plots = create_box("plots", self.curves, self.leaderboard)
        self._card = create_box(
            "card themed", create_box("line inline", self.stream, self.metric), plots, self._caption
        )
        set_visible(self._card, False)
        self.live_widgets = (self._card, self.failures, tuning)
        super().__init__([*self.live_widgets, settings], _dom_classes=["ss-main", "ss-run"])

    def set_monitor(self, monitor: StudyMonitor) -> None:
        self._monitor = monitor

    def draw_progress(self) -> None:
        with self._draw_lock:
            monitor = self._monitor
            self.failures.value = status_panels.format_failures(
                monitor.list_completed_runs()
            ) + status_panels.format_notices(monitor.notices)
            set_visible(self._card, monitor.metrics)
            if not monitor.metrics:
                return
            streams = list(monitor.by_stream)
            _set_options(self.stream, [_LATEST_STREAM_OPTION, *streams] if len(streams) > 1 else streams)
            _set_options(self.metric, list(monitor.metrics), preferred="kappa")
            stream = self.stream.value if self.stream.value in monitor.by_stream else monitor.latest_stream
            if self.metric.value in monitor.metrics:
                self._draw_stream(monitor, stream, self.metric.value)

    def _draw_stream(self, monitor: StudyMonitor, stream: str, metric: str) -> None:
        learners = monitor.by_stream[stream]
        colours = assign_learner_colours(list(learners))
        entries = monitor.compute_leaderboard(stream, metric)
        faded = (
            {row.learner for row in entries[_HIGHLIGHTED_COUNT:]} if len(entries) > _FADE_THRESHOLD else set()
        )
        rows = [
            row | {"opacity": 0.18 if row["learner"] in faded else 1}
            for row in monitor.compute_curves(stream, metric)
        ]
        states = [state for states in learners.values() for state in states]
        n_rows = max([*(state.rows_total for state in states), *(int(row["instance"]) for row in rows), 1])
        with self.curves.hold_sync():
            if (chart_key := (monitor, stream, metric, n_rows)) != self._chart_key:
                self._chart_key = chart_key
                drift_points = next(
                    (state.job.stream.drift_points for state in states if not state.job.skip_reason), ()
                )
                self.curves.spec = charts.build_curve_spec(metric, colours, n_rows, drift_points)
            self.curves.rows = rows
        self.leaderboard.value = status_panels.format_leaderboard(entries, metric, colours)
        location = f" on {stream}" if len(monitor.by_stream) > 1 else ""
        aggregation = describe_aggregation(state.job.scoring for state in states)
        self._caption.value = format_element(
            "span", "plain", f"Scores{location}. {aggregation} Alt+scroll zooms."
        )


def _set_options(dropdown: Dropdown, options: list[str], preferred: str = "") -> None:
    """Set the options of `dropdown`, and preserve its value if that is still among them."""
    if tuple(options) != dropdown.options:
        selected = next((value for value in (dropdown.value, preferred) if value in options), options[0])
        dropdown.options = options
        dropdown.value = selected
