"""A table of each learner's loss and recovery after the known drift points."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Unsupported
from platform_core.storage.run_record import Run
from platform_core.utils.text_format import format_list
from skewstream.reporters.base import MetricName, SelectingReporter, titled
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.statistics.recovery import Recovery, measure_recovery
from skewstream.reporters.sweeps.axes import list_parameter_values
from skewstream.reporters.text_format import format_title


class DriftRecovery(SelectingReporter):
    """A table of the drop in a score after each known drift, the rows until it recovers and the area lost."""

    display_name = "Recovery after drift"
    display_group = "Over time and drift"
    family = "evaluation: tables"
    paper = "Shaker & Hüllermeier (2015)"
    beyond_summary = "every window"

    metric: MetricName = None
    tolerance: Annotated[
        float,
        Field(ge=0, lt=1, description="The fraction of its earlier level that a recovered score may lack."),
    ] = 0.05
    reference_windows: Annotated[
        int, Field(ge=1, description="Maximum number of windows before a drift that set the earlier level.")
    ] = 10
    lead: Annotated[
        int | None,
        Field(
            ge=0, description="Rows by which a drift starts before its point; by default the stream's width."
        ),
    ] = None

    def build(self, selection: Selection) -> pd.DataFrame:
        metric = selection.resolve_metric(self.metric)
        if metric not in selection.results.metrics or metric.startswith("cumulative_"):
            raise Unsupported(f"drift_recovery needs a score of each window, such as kappa, got {metric}.")
        sign = 1 if selection.is_higher_better(metric) else -1
        rows = [
            (stream, learner, index, point, *recovery)
            for stream, by_learner in selection.finished.items()
            for learner, runs in by_learner.items()
            for run in runs
            for index, (point, recovery) in enumerate(self._iter_recoveries(run, metric, sign))
        ]
        by_seed = pd.DataFrame(rows, columns=["stream", "learner", "index", "drift_point", *Recovery._fields])
        by_seed = by_seed.astype(dict.fromkeys(["drift_point", *Recovery._fields], float))
        by_seed["before"] *= sign
        groups = by_seed.groupby(["stream", "learner", "index"], sort=False)
        table = groups.median().replace(np.inf, np.nan)
        table["recovered"] = groups["recovery_rows"].agg(
            lambda rows: f"{np.isfinite(rows).sum()}/{rows.count()}"
        )
        table = table.reset_index().drop(columns="index")
        title = f"Recovery of {format_title(metric)} after drift"
        return titled(table, title, [*self._list_notes(selection, table), *selection.notes])

    def _iter_recoveries(self, run: Run, metric: str, sign: int) -> Iterator[tuple[int, Recovery]]:
        """Yield each drift point of `run` with its recovery, which is NaN if a side has no window."""
        if not run.drift_points:
            return
        windows = run.windows()
        scores = sign * windows.get(metric, windows["instance"] * np.nan)
        ends = windows["instance"][~np.isnan(scores)]
        scores = scores[~np.isnan(scores)]
        lead = self._get_lead(run)
        points = np.sort(run.drift_points)
        previous_points = np.append(0, points[:-1])
        # The first half of each phase is available as a reference, however wide the transition is.
        starts = np.maximum(points - lead, (previous_points + points) // 2)
        for previous, point, start, stop in zip(
            previous_points, points, starts, [*starts[1:], np.inf], strict=True
        ):
            reference = scores[(ends > previous) & (ends <= start)]
            # The earliest windows hold the initial learning or the previous recovery.
            reference = reference[len(reference) // 2 :][-self.reference_windows :]
            is_after = (ends > start) & (ends <= stop)
            if reference.size and is_after.any():
                # The loss begins at the latest in the first window that lies wholly after the transition.
                max_onset = int((np.append(0, ends[:-1])[is_after] < point + lead).sum())
                row_offsets = ends[is_after] - start
                yield (
                    point,
                    measure_recovery(reference, scores[is_after], row_offsets, self.tolerance, max_onset),
                )
            else:
                yield point, Recovery(np.nan, np.nan, np.nan, np.nan)

    def _get_lead(self, run: Run) -> int:
        if self.lead is not None:
            return self.lead
        values = list_parameter_values(run, "stream", "width")
        widths = [width for value in values for width in (value if isinstance(value, list) else [value])]
        return max((width for width in widths if isinstance(width, int)), default=0)

    def _list_notes(self, selection: Selection, table: pd.DataFrame) -> list[str]:
        notes = [
            f"Medians over seeds. Before is the mean of up to {self.reference_windows} earlier windows. "
            f"A score has recovered once it stays within {100 * self.tolerance:g}% (or two standard errors) "
            "of that. Until then, the drop is its largest shortfall, and the area lost is the shortfall "
            "summed over rows."
        ]
        if (table["recovery_rows"].isna() & table["before"].notna()).any():
            notes.append("Blank recovery rows: no recovery before the next drift or the end of the stream.")
        if len(unmeasured := table.loc[table["before"].isna(), "stream"].unique()):
            notes.append(
                f"Blank rows: a drift in {format_list(unmeasured)} has no scored window on one side. "
                "Run with a smaller window."
            )
        examples = {stream: selection.get_first_run(stream) for stream in selection.finished}
        if gradual := [
            stream for stream, run in examples.items() if run.drift_points and self._get_lead(run)
        ]:
            notes.append(f"In {format_list(gradual)}, rows count from the start of the gradual transition.")
        if stationary := [stream for stream, run in examples.items() if not run.drift_points]:
            notes.append(f"No drift point is known in {format_list(stationary)}.")
        return notes
