"""The scores of a sweep, with the value of the swept setting for each."""

from typing import Any

import numpy as np

from platform_core import Unsupported
from platform_core.storage.run_record import Run
from platform_core.utils.text_format import format_list
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.statistics.intervals import Interval, average_intervals, compute_count_bounds
from skewstream.reporters.statistics.rank_tests import compute_ranks
from skewstream.reporters.sweeps.axes import IMBALANCE_RATIO, SweepAxis, find_axis
from skewstream.reporters.text_format import format_count_range, format_title

_MAX_SEGMENTS = 20
_MIN_SHARE_RATIO = 2.0


class Sweep:
    """The scores and ranks of `metrics`, grouped by the setting `by`.

    `cells` has a row per stream and learner, with the columns `setting`, `series`, and `score_i` and `rank_i`
    for metric i. Learners that differ only in the swept parameter form one series.
    """

    def __init__(self, selection: Selection, by: str | None, *metrics: str) -> None:
        axis = find_axis(selection.list_runs(), by)
        self.axis = axis
        self._selection = selection
        self._metric = metrics[0]
        tables = selection.compute_complete_medians(*metrics)
        columns = {f"score_{i}": table.stack() for i, table in enumerate(tables)}
        for i, (metric, table) in enumerate(zip(metrics, tables, strict=True)):
            columns[f"rank_{i}"] = compute_ranks(table, selection.is_higher_better(metric)).stack()
        cells = pd.DataFrame(columns).rename_axis(["stream", "learner"]).reset_index()
        if axis.role == "learner":
            runs = {name: selection.finished[tables[0].index[0]][name][0] for name in tables[0]}
        else:
            runs = {stream: selection.get_first_run(stream) for stream in tables[0].index}
        key_column = "learner" if axis.role == "learner" else "stream"
        values = {name: value for name, run in runs.items() if (value := axis.get_value(run)) is not None}
        if not values:
            raise Unsupported(f"None of the compared runs has {axis.name}.")
        if excluded := [name for name in runs if name not in values]:
            selection.add_note(f"Left out, having no {axis.name}: {format_list(excluded)}.")
        if axis == SweepAxis("tag", IMBALANCE_RATIO):
            values = {stream: values[stream] for stream in _filter_constant_ratio(selection, list(values))}
        self.is_numeric = not any(isinstance(value, str) for value in values.values())
        values = values if self.is_numeric else {name: str(value) for name, value in values.items()}
        self.settings = sorted(set(values.values()))
        cells = cells[cells[key_column].isin(values)]
        cells = cells.assign(setting=cells[key_column].map(values), series=cells["learner"])
        if axis.role == "learner":
            coordinates = pd.Series({name: (axis.get_base_spec(runs[name]), values[name]) for name in values})
            series_names = {
                name: base_spec
                for name, (base_spec, _) in coordinates[~coordinates.duplicated(keep=False)].items()
            }
            cells["series"] = [series_names.get(name, name) for name in cells["learner"]]
        streams_by_setting = {
            value: selection.deduplicate_streams(group.unique())
            for value, group in cells.groupby("setting")["stream"]
        }
        self.cells = cells[[row.stream in streams_by_setting[row.setting] for row in cells.itertuples()]]
        sources = {
            frozenset(_get_generator_name(selection.get_first_run(stream_name)) for stream_name in streams)
            for streams in streams_by_setting.values()
        }
        if self.is_numeric and len(sources) > 1:
            selection.add_note(
                f"The streams differ in more than {self.title}, so a trend may have other causes."
            )

    @property
    def title(self) -> str:
        return format_title(self.axis.name)

    @property
    def axis_title(self) -> str:
        return self.title if self.title == self.axis.name else self.title.capitalize()

    def format_setting(self, setting: Any) -> str:
        return f"{setting:g}" if self.is_numeric else str(setting)

    def compute_means(self, level: float | None = None) -> pd.DataFrame:
        """Return a row per series and setting, averaged over streams.

        With a confidence `level`, the columns `low` and `high` hold the interval of the first metric.
        """
        groups = self.cells.groupby(["series", "setting"], sort=False)
        means = groups[self.cells.filter(regex="^(score|rank)_").columns].mean()
        if level:
            cells = zip(self.cells["stream"], self.cells["learner"], strict=True)
            limits = np.array(self._selection.compute_intervals(self._metric, cells, level))
            means[["low", "high"]] = [
                average_intervals(Interval(*limits[:, groups.indices[key]]))[1:] for key in means.index
            ]
            if groups.size().max() > 1 and means["low"].notna().any():
                self._selection.add_note(
                    "A mean's interval combines those of its medians, for these streams only."
                )
        return means.reset_index()

    def format_caption(self) -> str:
        streams = format_count_range(self.cells.groupby("setting")["stream"].nunique(), "stream")
        return f"Each value is the mean over {streams} of the median over seeds."


def _get_generator_name(run: Run) -> str:
    return str(run.tags.get("generator") or run.parameters.get("stream", {}).get("name"))


def _filter_constant_ratio(selection: Selection, streams: list[str]) -> list[str]:
    """Return the `streams` whose imbalance ratio is tagged or constant.

    Measured over the whole stream, a ratio that changes from 1:99 to 99:1 would appear balanced.
    """
    untagged = [stream for stream in streams if IMBALANCE_RATIO not in selection.get_first_run(stream).tags]
    changing = [stream for stream in untagged if _has_changing_ratio(selection.get_first_run(stream))]
    if changing == streams:
        raise Unsupported(
            "The class ratio changes along each of these streams. Choose another axis with by=."
        )
    if changing:
        selection.add_note(f"Left out, as the class ratio changes along them: {format_list(changing)}.")
    if measured := [stream for stream in untagged if stream not in changing]:
        selection.add_note(f"The ratio is measured over the whole stream for {format_list(measured)}.")
    return [stream for stream in streams if stream not in changing]


def _has_changing_ratio(run: Run) -> bool:
    """Return whether the stream has drift points, and some class proportion changes significantly."""
    if not run.drift_points:
        return False
    windows = run.windows()["true_counts"]
    counts = np.array(
        [segment.sum(axis=0) for segment in np.array_split(windows, min(_MAX_SEGMENTS, len(windows)))]
    )
    low, high = (bound / counts.sum(axis=1, keepdims=True) for bound in compute_count_bounds(counts))
    return bool((low.max(axis=0) > _MIN_SHARE_RATIO * high.min(axis=0)).any())
