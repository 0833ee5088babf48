"""The Results tab: the reporters and filters beside one report, for a run or a store."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

from ipywidgets import Box, Checkbox, Dropdown

from platform_core import Reporter, StoreError
from platform_core.registry import Registry
from platform_core.results import Results
from platform_core.runner.experiment import Experiment
from platform_core.storage.experiment_record import ExperimentRecord
from platform_core.utils.text_format import format_count, format_list
from skewstream.api.progress import format_unfinished_runs
from skewstream.api.stored_results import read_results
from skewstream.reporters.text_format import DISPLAY_GROUPS
from skewstream.studio.background import BackgroundTasks
from skewstream.studio.layout import (
    MessageBanner,
    create_box,
    create_button,
    create_text,
    observe_value,
    set_visible,
)
from skewstream.studio.results.filters import ResultFilters
from skewstream.studio.results.outputs import SINGLE_RUN_REPORTERS
from skewstream.studio.results.report_panel import ReportPanel
from skewstream.studio.widgets import BrowserBridge, ListRow, ListWidget, TextEntry

MAX_STREAMS_FOR_CURVES = 4
FEW_STREAMS_REPORTER = "metric_over_time"
MANY_STREAMS_REPORTER = "rank_chart"


class ResultsTab(Box):
    """`load_experiment` receives a store's experiment and the store's directory, to fill the form."""

    def __init__(
        self,
        registry: Registry,
        page: BrowserBridge,
        background: BackgroundTasks,
        load_experiment: Callable[[Experiment, str], object],
    ) -> None:
        self._registry = registry
        self._load_experiment = load_experiment
        self._store_directory = ""
        self._is_listing_experiments = False
        self._stored_results = self.results = Results([], registry)
        self._selected_name: str | None = None
        self._get_partial_results: Callable[[], Results] | None = None
        self._warnings: list[str] = []
        self.banner = MessageBanner()
        self.store_banner = MessageBanner()
        self.progress_notice = MessageBanner()
        self.reporters = ListWidget(
            {"select": self.select_reporter}, search="Search reports", _dom_classes=["ss-reporters"]
        )
        self.filters = ResultFilters(self.results, self._update_report)
        self.panel = ReportPanel(registry, page, background)
        self.store_entry = TextEntry("Open", self.open_store, value="runs", description="Open a store")
        self.experiments = observe_value(Dropdown(description="Experiment"), self._select_experiment)
        self.superseded = observe_value(
            Checkbox(False, description="Superseded runs", indent=False),
            lambda _: self.open_store(self._store_directory),
        )
        self._restore_button = create_button("Load into the form", self._restore_experiment)
        self._store_row = create_box("line store", self.experiments, self._restore_button, self.superseded)
        self._progress_row = create_box(
            "line inline",
            self.progress_notice,
            create_button("Show finished runs", self._show_partial_results),
        )
        self._placeholder = create_text("placeholder", "Press Run, or open the store of an earlier run.")
        self._columns = create_box(
            "columns",
            create_box("side", self.reporters, self.filters),
            create_box("main", self.banner, self.panel),
        )
        for widget in (self._store_row, self._progress_row, self._columns):
            set_visible(widget, False)
        source_row = create_box("line source", self.store_entry, self._store_row)
        super().__init__(
            [source_row, self.store_banner, self._progress_row, self._placeholder, self._columns],
            _dom_classes=["ss-main", "ss-results"],
        )
        self.refresh()

    def refresh(self) -> None:
        """Reload the reporters from the registry."""
        registered = [
            cast(type[Reporter], item.component) for item in self._registry.iter_entries("reporter")
        ]
        self._reporter_classes = {
            reporter.name: reporter for reporter in [*SINGLE_RUN_REPORTERS, *registered]
        }
        rows = [
            ListRow(name, item.display_name, item.get_summary(), group=item.display_group, keywords=name)
            for name, item in self._reporter_classes.items()
        ]
        groups = list(dict.fromkeys([*DISPLAY_GROUPS, *(row.group for row in rows)]))
        self.reporters.set_rows(sorted(rows, key=lambda row: (groups.index(row.group), row.title)))

    def open_store(self, directory: str) -> None:
        """Show the latest experiment of the store at `directory`, or all its runs if it records none."""
        self.store_banner.clear_message()
        with self.store_banner.show_exceptions():
            if not (stored := read_results(directory.strip(), superseded=self.superseded.value)):
                raise StoreError(f"{directory} holds no runs.")
            stored.registry = self._registry
            self._store_directory = directory.strip()
            self._stored_results = stored
            records = [record for record in reversed(stored.experiments) if record.select_runs(stored.runs)]
            options = [*((_format_record(record), record) for record in records), ("(all runs)", None)]
            self._is_listing_experiments = True
            self.experiments.options = options
            self.experiments.index = len(records) if self.superseded.value else 0
            self._is_listing_experiments = False
            self._select_experiment(self.experiments.value)

    def show_results(self, results: Results) -> None:
        """Show the `results` of the study that has just ended."""
        set_visible(self._store_row, False)
        self.store_banner.clear_message()
        self._set_results(results)

    def set_running_study(self, get_partial_results: Callable[[], Results] | None) -> None:
        """Say that a study is running whose results are not shown yet. None removes the notice."""
        self._get_partial_results = get_partial_results
        set_visible(self._progress_row, get_partial_results)
        shown = "The results below are from before it." if self.results.runs else "Its results appear here."
        self.progress_notice.show_message(f"A study is running. {shown}", "warning")

    def select_reporter(self, name: str) -> None:
        self._selected_name = name
        self._update_report()

    def _show_partial_results(self) -> None:
        if self._get_partial_results and (results := self._get_partial_results()):
            self.show_results(results)
            shown_runs = format_count(len(results), "run")
            self.progress_notice.show_message(
                f"A study is running. The results below have only its first {shown_runs}.", "warning"
            )

    def _select_experiment(self, record: ExperimentRecord | None) -> None:
        if self._is_listing_experiments:
            return
        set_visible(self._store_row, True)
        self._restore_button.disabled = record is None
        self._set_results(self._stored_results.select_experiment(record) if record else self._stored_results)

    def _restore_experiment(self) -> None:
        record: ExperimentRecord = self.experiments.value
        with self.store_banner.show_exceptions():
            self._load_experiment(Experiment(**record.definition), self._store_directory)
            warnings = []
            if record.unrestorable:
                warnings.append(f"Replace {format_list(record.unrestorable)}, which no spec rebuilds.")
            if Path(record.working_directory) != Path.cwd():
                warnings.append(f"Its paths are relative to {record.working_directory}.")
            message = " ".join(["The form has this experiment and its store.", *warnings])
            self.store_banner.show_message(message, "warning" if warnings else "good")

    def _set_results(self, results: Results) -> None:
        self.results = results
        self._warnings = [*format_unfinished_runs(results), *results.identity_notes]
        if cancelled := sum(run.status == "cancelled" for run in results.runs):
            self._warnings.append(f"Cancelled: {format_count(cancelled, 'run')}.")
        self.filters.set_results(results)
        set_visible(self._placeholder, False)
        set_visible(self._columns, True)
        self.set_running_study(self._get_partial_results)
        self._update_report()

    def _update_report(self) -> None:
        has_few_streams = len(self.results.streams) <= MAX_STREAMS_FOR_CURVES
        name = self._selected_name or (FEW_STREAMS_REPORTER if has_few_streams else MANY_STREAMS_REPORTER)
        self.reporters.selected = name
        with self.banner.show_exceptions(on_error=lambda: set_visible(self.panel, False)):
            results, warning = self.filters.filter_results()
            self.banner.show_message("\n".join(filter(None, [*self._warnings, warning])), "warning")
            self.panel.show_report(self._reporter_classes[name], results)
            set_visible(self.panel, True)


def _format_record(record: ExperimentRecord) -> str:
    start_time = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.started))
    return f"{start_time} · {format_count(len(record.run_inputs), 'run')} · {record.title}"
