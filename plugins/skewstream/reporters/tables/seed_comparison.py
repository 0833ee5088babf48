"""A table of tests over seeds, separately on each stream."""

from collections import defaultdict
from statistics import median
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Unsupported
from platform_core.utils.text_format import format_list
from skewstream.reporters.base import MetricName, SelectingReporter, titled
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.selection import Selection
from skewstream.reporters.statistics.rank_tests import (
    apply_holm_correction,
    describe_sample_limit,
    list_pairs,
)
from skewstream.reporters.statistics.seed_tests import (
    SeedComparison,
    SeedDesign,
    SeedTest,
    compare_samples,
    compute_min_rank_p_value,
)
from skewstream.reporters.sweeps.axes import list_parameter_values
from skewstream.reporters.tables.ranks import Alpha, Control
from skewstream.reporters.text_format import format_title

SeedTestName = Annotated[
    SeedTest, Field(description="The test over seeds: by ranks, or a t-test, which assumes normal scores.")
]
_TEST_TITLES = {
    ("rank", "independent"): "the Mann-Whitney U test",
    ("rank", "paired"): "Wilcoxon's signed-rank test",
    ("t", "independent"): "Welch's t-test",
    ("t", "paired"): "the paired t-test",
}
_COLUMNS = ["stream", "learner", "rival", "seeds", "difference", "effect_size", "p_value"]


class SeedComparisonTable(SelectingReporter):
    """A table of which learners differ on each stream, by tests over their seeds, with effect sizes."""

    name = "seed_comparison"
    display_name = "Tests over seeds"
    display_group = "Ranks and significance"
    family = "evaluation: statistics"

    metric: MetricName = None
    control: Control = None
    test: SeedTestName = "rank"
    alpha: Alpha = 0.05

    def build(self, selection: Selection) -> pd.DataFrame:
        metric = selection.resolve_metric(self.metric)
        table = compare_over_seeds(selection, metric, self.control, self.test, self.alpha)
        selection.add_aggregation_note(metric)
        note = (
            "The difference is the learner's median minus the rival's. The effect size is the rank-biserial "
            "correlation over seeds: 1 if the learner is always better, -1 if it never is."
        )
        return titled(table, f"{format_title(metric)}: tests over seeds", [note, *selection.notes])


def compare_over_seeds(
    selection: Selection, metric: str, control: str | None, test: SeedTest, alpha: float
) -> pd.DataFrame:
    """Return a row per stream and pair of learners, and add notes on the tests to `selection`."""
    selection.validate_learner(control, selection.learners)
    sign = 1 if selection.is_higher_better(metric) else -1
    rows = []
    families = {}
    for stream, by_learner in selection.finished.items():
        samples = {
            name: values for name in by_learner if (values := selection.get_seed_values(stream, name, metric))
        }
        pairs = [pair for pair in list_pairs(list(samples), control) if pair[0] in samples]
        is_paired = selection.get_first_run(stream).vary_streams
        comparisons = [compare_samples(samples[a], samples[b], is_paired, test) for a, b in pairs]
        p_values = np.array([comparison.p_value for comparison in comparisons])
        # Untested pairs count in the family, so that every stream has the same correction.
        p_values = np.where(np.isnan(p_values), np.nan, apply_holm_correction(np.nan_to_num(p_values, nan=1)))
        for (a, b), comparison, p_value in zip(pairs, comparisons, p_values, strict=True):
            difference = median(samples[a].values()) - median(samples[b].values())
            rows.append(
                [stream, a, b, comparison.seed_count, difference, sign * comparison.effect_size, p_value]
            )
        families[stream] = comparisons
    if not rows:
        raise Unsupported(f"A comparison needs two learners or more with {metric} on one stream.")
    for note in [*_list_test_notes(families, test, alpha), *_list_untested_notes(selection, families)]:
        selection.add_note(note)
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.assign(significant=table["p_value"].astype("Float64") < alpha)


def _list_test_notes(families: dict[str, list[SeedComparison]], test: SeedTest, alpha: float) -> list[str]:
    """Name the tests of `families`, the comparisons on each stream, and say which cannot be significant."""
    designs = {comparison.design for family in families.values() for comparison in family}
    notes = []
    if titles := [_TEST_TITLES[test, design] for design in sorted(designs - {"untestable"})]:
        notes.append(f"Tested over seeds by {' or '.join(titles)}, with Holm's correction on each stream.")
    streams_by_limit = defaultdict(list)
    for stream, family in families.items() if test == "rank" else []:
        for limit in _list_limit_notes(family, alpha):
            streams_by_limit[limit].append(stream)
    for limit, streams in streams_by_limit.items():
        notes.append(
            f"For {limit}" if len(streams) == len(families) else f"On {format_list(streams)}, for {limit}"
        )
    return notes


def _list_untested_notes(selection: Selection, families: dict[str, list[SeedComparison]]) -> list[str]:
    """Return a note on the untested pairs of `families`, with the settings that would make them testable."""
    untested = [
        (selection.get_first_run(stream), comparison)
        for stream, family in families.items()
        for comparison in family
        if comparison.design == "untestable"
    ]
    if not untested:
        return []
    note = "Pairs with one seed, or whose scores do not vary with the seed, are not tested."
    if any(comparison.seed_count < 2 for _, comparison in untested):
        note += " Run more seeds."
    if any(not run.vary_streams and list_parameter_values(run, "stream", "seed") for run, _ in untested):
        note += " Run with vary_streams=True to give each seed other rows."
    return [note]


def _list_limit_notes(family: list[SeedComparison], alpha: float) -> list[str]:
    """Return a note for each design in `family` whose rank test cannot be significant with so few seeds."""
    notes = []
    # In Holm's procedure, a comparison has a smaller multiplier if more powerful ones are rejected first.
    multiplier = len(family)
    for design in sorted({comparison.design for comparison in family} - {"untestable"}):
        seed_counts = [comparison.seed_count for comparison in family if comparison.design == design]

        def compute_min_p(size: int, design: SeedDesign = design, multiplier: int = multiplier) -> float:
            return min(1.0, multiplier * compute_min_rank_p_value(design, size))

        if limit := describe_sample_limit(compute_min_p, max(seed_counts), "seed", alpha):
            notes.append(f"{_TEST_TITLES['rank', design]}: {limit[0].lower()}{limit[1:]}")
        else:
            multiplier -= len(seed_counts)
    return notes
