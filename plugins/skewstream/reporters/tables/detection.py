"""Drift alarms, scored against a stream's known drift points."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core.storage.run_record import Run
from platform_core.utils.text_format import format_list
from skewstream.reporters.base import SelectingReporter, titled
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.selection import Selection


class DriftDetection(SelectingReporter):
    """A table of drift alarms against the known drift points: delay, misses and false alarms."""

    display_name = "Drift detection"
    display_group = "Over time and drift"
    family = "evaluation: tables"
    beyond_summary = "every drift alarm"

    max_delay: Annotated[
        int | None,
        Field(ge=1, description="Maximum detection delay in instances; by default up to the next drift."),
    ] = None
    lead: Annotated[
        int, Field(ge=0, description="Instances by which an alarm may precede a (gradual) drift point.")
    ] = 0

    def build(self, selection: Selection) -> pd.DataFrame:
        rows = [
            {"stream": stream, "learner": learner, **self._score_alarms(runs)}
            for stream, by_learner in selection.finished.items()
            for learner, runs in by_learner.items()
        ]
        table = pd.DataFrame(rows)
        notes = ["Means over seeds. The first alarm after a drift detects it, and any other alarm is false."]
        alarm_counts = table.groupby("learner", sort=False)["alarms"].sum()
        if names := format_list(alarm_counts.index[alarm_counts == 0], 30):
            notes.append(f"No alarm at all, as from a learner without a detector: {names}.")
        if len(stationary := table.loc[table["drifts"] == 0, "stream"].unique()):
            notes.append(
                f"No drift point is known in {format_list(stationary)}, so every alarm there counts as false."
            )
        return titled(table, "Drift detection", [*notes, *selection.notes])

    def _score_alarms(self, runs: list[Run]) -> dict[str, float]:
        delays = [
            self._compute_delays(sorted(run.events.get("drift", ())), sorted(run.drift_points))
            for run in runs
        ]
        drifts = float(np.mean([len(run.drift_points) for run in runs]))
        alarms = float(np.mean([len(run.events.get("drift", ())) for run in runs]))
        detected = float(np.mean(list(map(len, delays))))
        return {
            "drifts": drifts,
            "alarms": alarms,
            "detected": detected,
            "missed": drifts - detected,
            "false_alarms": alarms - detected,
            "mean_delay": float(np.concatenate(delays).mean()) if detected else np.nan,
        }

    def _compute_delays(self, alarms: Sequence[int], drifts: Sequence[int]) -> list[int]:
        """Return the delay of each detected drift.

        An alarm at instance i has seen only the rows before i, so an alarm at a drift point is too early.
        """
        delays = []
        for drift, next_drift in zip(drifts, [*drifts[1:], np.inf], strict=False):
            deadline = min(next_drift - self.lead, drift + (self.max_delay or np.inf))
            alarm_index = bisect_right(alarms, drift - self.lead)
            if alarm_index < len(alarms) and alarms[alarm_index] <= deadline:
                delays.append(alarms[alarm_index] - drift)
        return delays
