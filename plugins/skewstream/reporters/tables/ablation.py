"""A table of each learner's difference from a control, such as the variants of a method from the full one."""

from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core.utils.text_format import format_count
from skewstream.reporters.base import ConfidenceLevel, MetricName, titled
from skewstream.reporters.export.table_cells import build_interval_columns
from skewstream.reporters.groups import ComparingReporter
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.statistics.intervals import Interval, average_intervals, sum_intervals
from skewstream.reporters.tables.ranks import TEST_TITLES, Alpha, Ranking
from skewstream.reporters.tables.seed_comparison import compare_over_seeds
from skewstream.reporters.text_format import format_title


class Ablation(ComparingReporter):
    """A table of each learner's mean score and its difference from a control, with intervals and tests."""

    display_name = "Ablation table"
    display_group = "Sweeps and ablations"
    family = "evaluation: statistics"

    metric: MetricName = None
    control: Annotated[
        str | None, Field(description="The learner that differences refer to; by default the first.")
    ] = None
    interval: ConfidenceLevel = 0.95
    alpha: Alpha = 0.05

    def build(self, selection: Selection) -> pd.DataFrame:
        ranking = Ranking.from_selection(selection, self.metric)
        selection.validate_learner(self.control, ranking.scores)
        learners = [name for name in selection.learners if name in ranking.scores]
        control = self.control or learners[0]
        learners.sort(key=lambda name: name != control)
        p_values = self._compute_p_values(selection, ranking, control)
        means = ranking.scores[learners].mean()
        table = pd.DataFrame(
            {ranking.metric: means, "difference": (means - means[control]).iloc[1:]}, learners
        )
        if self.interval:
            interval = self._compute_differences(selection, ranking, learners, self.interval)
            table = table.join(pd.DataFrame(build_interval_columns("difference", interval), learners[1:]))
        rank_leads = ranking.ranks[learners[1:]].rsub(ranking.ranks[control], axis=0)
        table["wins"] = (rank_leads > 0).sum().astype("Int64")
        table["losses"] = (rank_leads < 0).sum().astype("Int64")
        table["p_value"] = pd.Series(p_values)
        caption = (
            f"Means over {format_count(len(ranking.scores), 'stream')}. The difference, wins and losses are "
            f"those of each learner against {control}."
        )
        return titled(
            table.reset_index(names="learner"),
            f"{format_title(ranking.metric)}: differences from {control}",
            [caption, *selection.notes],
            best={ranking.metric: selection.is_higher_better(ranking.metric)},
        )

    def _compute_p_values(self, selection: Selection, ranking: Ranking, control: str) -> dict[str, float]:
        """Test each learner against `control`: over streams, or over seeds if there is only one stream."""
        if len(selection.finished) == 1:
            tests = compare_over_seeds(selection, ranking.metric, control, "rank", self.alpha)
            return dict(zip(tests["rival"], tests["p_value"], strict=True))
        p_values = ranking.compute_p_values("wilcoxon", control)
        selection.add_note(f"Tested over streams by {TEST_TITLES['wilcoxon']}.")
        for note in ranking.list_post_hoc_limits("wilcoxon", control, self.alpha):
            selection.add_note(note)
        return {rival: p_value for (_, rival), p_value in p_values.items()}

    @staticmethod
    def _compute_differences(
        selection: Selection, ranking: Ranking, learners: list[str], level: float
    ) -> Interval:
        """Return the mean over streams of the difference of each of `learners[1:]` from `learners[0]`."""
        [scores] = selection.compute_distinct_medians(ranking.metric)
        cells = selection.compute_intervals(ranking.metric, product(scores.index, learners), level)
        limits = (pd.DataFrame(values.reshape(-1, len(learners)), scores.index) for values in cells)
        means = average_intervals(
            Interval(*(selection.average_by_data_set(table).to_numpy() for table in limits))
        )
        control = Interval(*np.array(means)[:, :1]).negate()
        terms = np.broadcast_arrays(np.array(means)[:, 1:], np.array(control))
        difference = sum_intervals(Interval(*np.stack(terms, axis=1)))
        if not np.isnan(difference.low).all():
            selection.add_note(
                "A difference's interval combines those of its medians, for these streams only."
            )
        return difference
