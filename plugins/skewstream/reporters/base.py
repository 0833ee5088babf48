"""The base class and parameter types of the built-in reporters. Plugin reporters may use them too."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from platform_core import Reporter, Unsupported
from platform_core.results import SCORING_SETTINGS, Results
from platform_core.storage.run_record import SummaryRun
from skewstream.reporters.charts.style import condense_chart_notes
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.selection import Selection

__all__ = ["SelectingReporter", "titled"]

Names = Annotated[
    list[str] | None, BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]
MetricName = Annotated[
    str | None,
    Field(description="A score, or a cost such as cpu_seconds. By default Kappa, if the runs have it."),
]
ConfidenceLevel = Annotated[
    float | None,
    Field(ge=0.5, lt=1, description="The level of confidence intervals over seeds, such as 0.95."),
]
SortByRank = Annotated[bool, Field(description="Put the best learner first, instead of keeping their order.")]
MaxStreams = Annotated[int, Field(ge=1, description="Maximum number of streams to show.")]


class SelectingReporter(Reporter):
    """A reporter that receives only finished, comparable runs. Subclasses implement `build`."""

    pools_streams: ClassVar[bool] = False
    """Whether the report averages over streams, and so requires one protocol, window, warmup and scoring."""
    needs_finished_runs: ClassVar[bool] = True
    """Whether to raise `Unsupported` if no run has finished."""

    beyond_summary: ClassVar[str] = ""
    """Required data that shipped runs lack, such as "every prediction". If set, those runs are excluded."""

    streams: Annotated[Names, Field(description="The streams to use; by default all.")] = None
    learners: Annotated[Names, Field(description="The learners to use; by default all.")] = None

    def report(self, results: Results) -> Any:
        return self.report_runs(results.filter(self.streams or None, self.learners or None))

    def report_runs(self, results: Results) -> Any:
        """Build the report from all of `results`, ignoring the `streams` and `learners` parameters."""
        user_runs = [run for run in results.runs if not isinstance(run, SummaryRun)]
        if len(user_runs) == len(results) or not (missing_data := self.get_missing_data()):
            return self._build_condensed(self.select_runs(results))
        reason = f"{self.name} needs {missing_data}, which the shipped runs do not keep. "
        reason += "Run those learners yourself."
        if not user_runs:
            raise Unsupported(reason)
        selection = self.select_runs(results.with_runs(user_runs))
        selection.add_note(f"Only your own runs are shown: {reason}")
        return self._build_condensed(selection)

    def _build_condensed(self, selection: Selection) -> Any:
        report = self.build(selection)
        if hasattr(report, "resolve_scale"):  # a chart; `isinstance` would import Altair for every table
            condense_chart_notes(report, selection)
        return report

    def get_missing_data(self) -> str:
        """Return `beyond_summary`. Override it if the required data depends on the parameters."""
        return self.beyond_summary

    def select_runs(self, results: Results) -> Selection:
        """Return the runs of `results` that the report may use."""
        return self.validate_selection(
            Selection(results, apart=() if self.pools_streams else SCORING_SETTINGS)
        )

    def validate_selection(self, selection: Selection) -> Selection:
        """Return `selection`, or raise `Unsupported` if it has no finished run and one is required."""
        if self.needs_finished_runs and not selection.finished:
            first_error = [problem.error for problem in selection.problems if problem.error][:1]
            raise Unsupported(
                " ".join(["There is no finished run to report.", *selection.notes, *first_error])
            )
        return selection

    def build(self, selection: Selection) -> Any:
        """Build the report.

        Args:
            selection: The finished, comparable runs, with notes on the excluded ones.

        Returns:
            A DataFrame or an Altair chart.
        """
        raise NotImplementedError


def titled(table: pd.DataFrame, title: str, notes: list[str], **marks: Any) -> pd.DataFrame:
    """Attach a title and notes to a table, which then appear wherever it is displayed or saved.

    Args:
        table: The report's data.
        title: The caption.
        notes: Sentences to show below the table, usually `selection.notes`.
        **marks: The rules `best`, `within` and `across`, which select the cells to print in bold (see
            `table_cells.find_best_cells`), `quantity`, the metric in columns that are named otherwise; and
            `legend`, those of `notes` that explain marks, which are printed even with `notes=False`.

    Returns:
        A DataFrame with the title, notes and rules in its `attrs`.

    Example:
        >>> import pandas as pd
        >>> titled(pd.DataFrame({"kappa": [0.5]}), "Scores", ["One seed."]).attrs
        {'title': 'Scores', 'notes': ['One seed.']}
    """
    from skewstream.reporters.tables.table import ReportTable

    result = ReportTable(table)
    result.attrs = {"title": title, "notes": list(notes), **marks}
    return result
