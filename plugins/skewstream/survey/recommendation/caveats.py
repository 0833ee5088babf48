"""Warnings and notes on the reliability of a recommendation."""

from statistics import median

import pandas as pd

from platform_core import Stream
from platform_core.utils.text_format import format_count
from skewstream.reporters.text_format import format_title
from skewstream.survey.recommendation.benchmarks import (
    MAX_TRAIT_DISTANCE,
    WeightedBenchmarks,
    compute_trait_distances,
)
from skewstream.survey.recommendation.profile import StreamTraits, format_trait
from skewstream.survey.recommendation.ranking import RankingCriterion

_MIN_NEAR_BENCHMARKS = 3
_MAX_LENGTH_RATIO = 10
_HIGH_CARDINALITY = 1000


def list_distance_warnings(profile: StreamTraits, neighbours: WeightedBenchmarks) -> list[str]:
    """Return a warning if few or none of `neighbours` are similar to `profile`."""
    distant_traits = [
        [
            trait
            for trait, distance in compute_trait_distances(profile, benchmark.profile).items()
            if distance > MAX_TRAIT_DISTANCE
        ]
        for benchmark, _ in neighbours
    ]
    if all(distant_traits):
        closest = neighbours[0][0]
        differences = "; ".join(
            f"{trait} {format_trait(trait, getattr(closest.profile, trait))}, "
            f"not {format_trait(trait, getattr(profile, trait))}"
            for trait in distant_traits[0]
        )
        return [
            f"No benchmark is near, so this list is a guess. The nearest, {closest.id}, has {differences}."
        ]
    if (n_near := distant_traits.count([])) < _MIN_NEAR_BENCHMARKS:
        return [f"This list rests on just {format_count(n_near, 'near benchmark')}."]
    return []


def list_stream_warnings(stream: Stream, neighbours: WeightedBenchmarks) -> list[str]:
    """Return warnings if `stream` is much shorter than the benchmarks, or has a high-cardinality feature."""
    warnings = []
    length = median(
        max(run.facts.get("instances") or 0 for run in benchmark.runs) for benchmark, _ in neighbours
    )
    if stream.n_rows and stream.n_rows * _MAX_LENGTH_RATIO < length:
        warnings.append(
            f"Your stream has {stream.n_rows:,} rows and the benchmarks {length:,.0f}, "
            "so learners that start slowly will do worse than shown."
        )
    cardinalities = stream.schema.cardinalities
    if (max_cardinality := cardinalities.max(initial=0)) >= _HIGH_CARDINALITY:
        warnings.append(
            f"{stream.schema.features[cardinalities.argmax()].name} has {max_cardinality:,} categories. "
            "Trees will need far more time than shown, and forests gigabytes, unless you drop it."
        )
    return warnings


def list_metric_notes(ranking: pd.DataFrame, criterion: RankingCriterion, top: int) -> list[str]:
    """Return notes that name the ranking metrics, and each metric's best learner if not in the `top`."""
    metric_titles = " and ".join(map(format_title, criterion.ranking_metrics))
    notes = [f"The order is by {'the mean of ' * (len(criterion.ranking_metrics) > 1)}{metric_titles}."]
    for metric in criterion.displayed_metrics:
        column = ranking[metric].sort_values(ascending=not criterion.higher_is_better[metric], kind="stable")
        if column.index[0] not in ranking.index[:top]:
            notes.append(
                f"By {format_title(metric)} alone, {column.index[0]} leads, with {column.iloc[0]:.3f}."
            )
    return notes
