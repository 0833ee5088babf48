"""Tables of each learner's scores on each stream."""

from collections import defaultdict
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core.runner.aggregation import compute_median
from platform_core.storage.run_record import Run
from platform_core.utils.text_format import format_list
from skewstream.reporters.base import ConfidenceLevel, MetricName, Names, SelectingReporter, titled
from skewstream.reporters.export.table_cells import MARK_SUFFIX, RANK_ROW, build_interval_columns
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.no_change import add_no_change_notes
from skewstream.reporters.selection import DEFAULT_METRIC_ORDER, ExcludedRun, Selection
from skewstream.reporters.statistics.intervals import Interval
from skewstream.reporters.tables.ranks import TEST_TITLES, Alpha, Ranking
from skewstream.reporters.tables.seed_comparison import SeedTestName, compare_over_seeds
from skewstream.reporters.text_format import format_title

_UNTESTED_MARK = "†"


class Summary(SelectingReporter):
    """A table with a row per stream and learner: each score's median over the seeds, and the CPU time."""

    display_name = "All scores"
    display_group = "Overview"
    family = "evaluation: tables"
    needs_finished_runs = False

    metrics: Annotated[Names, Field(description="The scores and costs to show; by default all scores.")] = (
        None
    )

    def build(self, selection: Selection) -> pd.DataFrame:
        higher_is_better = selection.results.metrics
        metrics = list(dict.fromkeys(map(selection.resolve_metric, self.metrics))) if self.metrics else None
        metrics = metrics or [
            *sorted(higher_is_better, key=lambda name: name not in DEFAULT_METRIC_ORDER),
            "cpu_seconds",
        ]
        selection.add_machine_note(*metrics)
        selection.add_aggregation_note(*metrics)
        add_no_change_notes(selection, selection.resolve_metric(None) if not self.metrics else metrics[0])
        excluded_seeds: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for problem in selection.problems:
            excluded_seeds[problem.stream, problem.learner][problem.status].append(problem.seed)
        rows = []
        for stream in selection.streams:
            for learner in selection.learners:
                runs = selection.finished.get(stream, {}).get(learner, [])
                causes = excluded_seeds[stream, learner] | _find_uncomputed_metrics(runs, metrics)
                exclusions = "; ".join(
                    f"{cause} (seed {format_list(seeds)})" for cause, seeds in causes.items()
                )
                if runs or exclusions:
                    rows.append(
                        [
                            stream,
                            learner,
                            len(runs),
                            *(compute_median(runs, metric) for metric in metrics),
                            exclusions,
                        ]
                    )
        table = pd.DataFrame(rows, columns=["stream", "learner", "seeds", *metrics, "left_out"])
        table = table.astype(dict.fromkeys(metrics, float))
        if superseded := selection.list_superseded_streams():
            table["version"] = np.where(table["stream"].isin(superseded), "older", "newest")
        return titled(
            table if table["left_out"].any() else table.drop(columns="left_out"),
            "Scores, median over seeds",
            selection.notes,
            best={name: higher_is_better.get(name, False) for name in metrics},
            within="stream",
        )


def _find_uncomputed_metrics(runs: list[Run], metrics: list[str]) -> dict[str, list[int]]:
    """Return the seeds of `runs` that lack scores which other seeds have, keyed by a description of those."""
    computed = [name for name in metrics if any(name in run.scores for run in runs)]
    seeds_by_cause = defaultdict(list)
    for run in runs:
        if missing := [name for name in computed if name not in run.scores]:
            seeds_by_cause[f"{format_list(missing)} not computed"].append(run.seed)
    return seeds_by_cause


class Problems(SelectingReporter):
    """A table of every run that failed, was skipped or is missing, with the reason."""

    display_name = "Runs left out"
    display_group = "Overview"
    family = "evaluation: tables"
    needs_finished_runs = False

    def build(self, selection: Selection) -> pd.DataFrame:
        return titled(
            pd.DataFrame(selection.problems, columns=ExcludedRun._fields),
            "Runs left out",
            selection.results.notes,
        )


class ScoreTable(SelectingReporter):
    """A table of one score, with a row per stream and a column per learner."""

    display_name = "Score table"
    display_group = "Overview"
    family = "evaluation: tables"

    metric: MetricName = None
    interval: ConfidenceLevel = None
    mean_rank: Annotated[bool, Field(description="Add a row of mean ranks over the streams.")] = False
    control: Annotated[
        str | None, Field(description="Mark the scores that differ significantly from this learner's.")
    ] = None
    test: SeedTestName = "rank"
    alpha: Alpha = 0.05

    def build(self, selection: Selection) -> pd.DataFrame:
        metric = selection.resolve_metric(self.metric)
        medians = selection.compute_medians(metric)
        add_no_change_notes(selection, metric)
        columns = {learner: {learner: medians[learner]} for learner in medians}
        if self.interval:
            cells = selection.compute_intervals(metric, product(medians.index, medians), self.interval)
            for index, learner in enumerate(medians):
                interval = Interval(*np.reshape(cells, (3, *medians.shape))[:, :, index])
                columns[learner] |= build_interval_columns(learner, interval)
        table = pd.DataFrame({name: values for group in columns.values() for name, values in group.items()})
        marks = self._compute_seed_marks(selection, metric)
        legend = [] if self.control is None else [self._describe_marks(marks)]
        if self.mean_rank:
            ranking = Ranking.from_selection(selection, metric)
            table = pd.concat([table, ranking.ranks.mean().to_frame(RANK_ROW).T])
            marks |= self._compute_rank_marks(selection, ranking)
        for learner in medians.columns.drop(self.control) if self.control else ():
            index = table.columns.get_loc(learner) + len(columns[learner])
            table.insert(index, learner + MARK_SUFFIX, [marks.get((row, learner), "") for row in table.index])
        return titled(
            table.rename_axis("stream"),
            f"{format_title(metric)}, median over seeds",
            [*legend, *selection.notes],
            legend=legend,
            best=dict.fromkeys(selection.learners, selection.is_higher_better(metric)),
            across=True,
            quantity=metric,
        )

    def _describe_marks(self, marks: dict[tuple[str, str], str]) -> str:
        untested = f" {_UNTESTED_MARK}: not tested." if _UNTESTED_MARK in marks.values() else ""
        return f"↑ and ↓: significantly better and worse than {self.control}, at {self.alpha:g}.{untested}"

    def _compute_seed_marks(self, selection: Selection, metric: str) -> dict[tuple[str, str], str]:
        """Return a mark for each score that differs significantly from the control's, or is not tested."""
        if self.control is None:
            return {}
        tests = compare_over_seeds(selection, metric, self.control, self.test, self.alpha)
        untested = tests[tests["significant"].isna()]
        return {(row.stream, row.rival): _UNTESTED_MARK for row in untested.itertuples()} | {
            (row.stream, row.rival): "↓" if row.effect_size > 0 else "↑"
            for row in tests[tests["significant"]].itertuples()
        }

    def _compute_rank_marks(self, selection: Selection, ranking: Ranking) -> dict[tuple[str, str], str]:
        """Return a mark for each learner whose mean rank differs significantly from the control's."""
        if self.control not in ranking.ranks:
            return {}
        pairs = ranking.find_significant_pairs(ranking.compute_p_values("holm", self.control), self.alpha)
        selection.add_note(
            f"The last row uses {TEST_TITLES['holm']}. {ranking.describe_friedman_test(self.alpha)}"
        )
        for note in ranking.list_post_hoc_limits("holm", self.control, self.alpha):
            selection.add_note(note)
        means = ranking.ranks.mean()
        return {(RANK_ROW, rival): "↓" if means[rival] > means[control] else "↑" for control, rival in pairs}
