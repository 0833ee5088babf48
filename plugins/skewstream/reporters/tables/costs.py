"""Tables of the time, memory and training rows that each run used."""

from typing import ClassVar

from platform_core import Unsupported
from platform_core.runner.aggregation import TIME_PER_INSTANCE
from platform_core.utils.text_format import format_count
from skewstream.reporters.base import MetricName, SelectingReporter, titled
from skewstream.reporters.groups import ComparingReporter
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.tables.scores import ScoreTable


class CostTable(SelectingReporter):
    """A table of the fact `cost`, with a row per stream and a column per learner."""

    display_group = "Costs and trade-offs"
    family = "evaluation: resources"
    cost: ClassVar[str]

    def build(self, selection: Selection) -> pd.DataFrame:
        if all(run.facts.get(self.cost) is None for run in selection.list_runs()):
            raise Unsupported(f"None of these learners reports {self.cost}.")
        return ScoreTable(metric=self.cost).build(selection)


class RunTime(CostTable):
    """The CPU seconds that each learner spent predicting and learning."""

    display_name = "CPU time"
    cost = "cpu_seconds"


class Memory(CostTable):
    """The size in bytes of each trained model."""

    display_name = "Model size"
    cost = "model_bytes"


class RowsUsed(CostTable):
    """The number of training rows of each batch learner, summed over its members."""

    display_name = "Training rows used"
    cost = "rows_used"


class CostSummary(ComparingReporter):
    """A table of each learner's mean score, CPU microseconds per instance and final model size."""

    display_name = "Time per instance and model size"
    display_group = "Costs and trade-offs"
    family = "evaluation: resources"

    metric: MetricName = None

    def build(self, selection: Selection) -> pd.DataFrame:
        metric = selection.resolve_metric(self.metric)
        scores, times = selection.compute_distinct_medians(metric, TIME_PER_INSTANCE)
        sizes = selection.compute_medians("model_bytes").loc[scores.index, scores.columns]
        scores, times, sizes = map(selection.average_by_data_set, (scores, times, sizes))
        table = pd.DataFrame(
            {metric: scores.mean(), TIME_PER_INSTANCE: times.mean(), "model_bytes": sizes.mean(skipna=False)}
        )
        caption = (
            f"Means over {format_count(len(scores), 'stream')} of the median over seeds. Time is the CPU "
            "time of prediction and learning. The size of a learner written in Python is that of its pickle."
        )
        return titled(
            table.reset_index(names="learner"),
            "Computational cost",
            [caption, *selection.notes],
            best={name: selection.is_higher_better(name) for name in table},
        )
