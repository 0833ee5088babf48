"""Ranks learners by their weighted scores on a set of benchmarks."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from platform_core import Floats
from platform_core.storage.run_record import Run
from skewstream.survey.recommendation.benchmarks import WeightedBenchmarks
from skewstream.survey.recommendation.budget import compute_cost_factor
from skewstream.survey.recommendation.profile import StreamTraits

_FAILURE_STATUSES = ("failed", "timeout")
_MIN_COVERAGE = 0.5
_N_ITERATIONS = 30


@dataclass(frozen=True)
class RankingCriterion:
    """The metrics whose mean determines the ranking, and all metrics that are displayed."""

    ranking_metrics: list[str]
    displayed_metrics: list[str]
    higher_is_better: Mapping[str, bool]

    def compute_utility(self, table: pd.DataFrame) -> pd.Series:
        """Return the mean of the ranking metrics in each row of `table`, signed so that higher is better."""
        signs = [1 if self.higher_is_better[name] else -1 for name in self.ranking_metrics]
        return (table[self.ranking_metrics] * signs).mean(axis=1, skipna=False)


def tabulate_scores(neighbours: WeightedBenchmarks, criterion: RankingCriterion) -> pd.DataFrame:
    """Return one row per benchmark and learner, with medians over seeds. Failed learners have NaN scores."""
    runs_by_cell: defaultdict[tuple[str, str], list[Run]] = defaultdict(list)
    for benchmark, _ in neighbours:
        for run in benchmark.runs:
            if run.status in ("ok", *_FAILURE_STATUSES):
                runs_by_cell[benchmark.id, run.learner].append(run)
    rows = [
        [*cell, *map(run.scores.get, criterion.displayed_metrics), _compute_instance_cost(run)]
        for cell, runs in runs_by_cell.items()
        for run in runs
    ]
    numeric_columns = [*criterion.displayed_metrics, "microseconds"]
    table = pd.DataFrame(rows, columns=["benchmark", "learner", *numeric_columns]).astype(
        dict.fromkeys(numeric_columns, float)
    )
    table = table.groupby(["benchmark", "learner"], sort=False, as_index=False).median()
    by_benchmark = criterion.compute_utility(table).groupby(table["benchmark"])
    ranks = by_benchmark.rank(method="min", ascending=False, na_option="bottom").astype(int)
    return table.assign(rank=ranks, rivals=by_benchmark.transform("size"))


def _compute_instance_cost(run: Run) -> float | None:
    seconds = run.facts.get("cpu_seconds")
    instances = run.facts.get("instances")
    return 1e6 * seconds / instances if seconds and instances else None


def rank_learners(
    scores: pd.DataFrame, neighbours: WeightedBenchmarks, criterion: RankingCriterion, query: StreamTraits
) -> pd.DataFrame:
    """Return one row per learner, best first, excluding those that ran on too few of `neighbours`."""
    weights = np.array([weight for _, weight in neighbours])
    names = [benchmark.id for benchmark, _ in neighbours]
    grids = scores.pivot(index="benchmark", columns="learner").reindex(names)
    has_run = grids["rank"].notna()
    columns = {}
    for metric in criterion.displayed_metrics:
        grid = grids[metric]
        worst = grid.min(axis=1) if criterion.higher_is_better[metric] else grid.max(axis=1)
        columns[metric] = _compute_weighted_means(
            grid.mask(has_run & grid.isna(), worst, axis=0).to_numpy(), weights
        )
    columns["mean_rank"] = _compute_weighted_means(grids["rank"].to_numpy(float), weights)
    factors = np.array([[compute_cost_factor(query, benchmark.profile)] for benchmark, _ in neighbours])
    costs = np.log(grids["microseconds"].to_numpy() * factors)
    columns["microseconds"] = np.exp(_compute_weighted_means(costs, weights))
    table = pd.DataFrame(columns, has_run.columns).assign(benchmarks=has_run.sum())
    coverage = weights @ (has_run & grids[criterion.ranking_metrics[0]].notna().any()).to_numpy()
    table = table[coverage >= _MIN_COVERAGE * coverage.max()]
    return table.iloc[np.lexsort([table["microseconds"], -criterion.compute_utility(table).round(9)])]


def _compute_weighted_means(grid: Floats, weights: Floats) -> Floats:
    """Return the mean of each column of `grid`, with `weights` for the rows.

    NaN is imputed by an additive model of row and column effects, so that a learner that ran only on easy
    benchmarks gains no advantage.
    """
    is_known = ~np.isnan(grid)
    values = np.where(is_known, grid, 0.0)
    cell_weights = is_known * weights[:, None]
    means = np.zeros(grid.shape[1])
    for _ in range(_N_ITERATIONS):
        row_effects = ((values - means) * is_known).sum(axis=1) / np.maximum(1, is_known.sum(axis=1))
        row_effects -= (
            np.average(row_effects, weights=weights * is_known.any(axis=1)) if is_known.any() else 0.0
        )
        totals = ((values - row_effects[:, None]) * cell_weights).sum(axis=0)
        means = totals / np.maximum(cell_weights.sum(axis=0), 1e-300)
    return np.where(is_known.any(axis=0), means, np.nan)
