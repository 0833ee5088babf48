"""Splits the runs of a store into groups whose learners can be ranked together."""

from collections import defaultdict
from collections.abc import Iterator

from platform_core.results import Results
from platform_core.storage.run_record import Run, SummaryRun
from skewstream.reporters.groups import group_by_class_count
from skewstream.reporters.selection import describe_settings

EXPERIMENT_LABEL = "experiment"
type Cells = set[tuple[str, str]]
"""Pairs of a stream and a learner."""


def iter_comparable_groups(results: Results) -> Iterator[tuple[str, Results]]:
    """Yield each group of runs with a label of its experiment, settings and class count, where those vary."""
    mixed = results.mixed_settings
    for settings in dict.fromkeys(describe_settings(run, mixed) for run in results.runs):
        matching = results.with_runs(run for run in results.runs if describe_settings(run, mixed) == settings)
        experiments = _split_by_experiment(matching)
        for number, experiment in enumerate(experiments, 1):
            title = f"{EXPERIMENT_LABEL} {number}" if len(experiments) > 1 else ""
            groups = {
                f"{classes} classes": runs for classes, runs in group_by_class_count(experiment).items()
            }
            for classes, group in (groups or {"": experiment}).items():
                yield ", ".join(filter(None, [title, settings, classes])), group


def _split_by_experiment(results: Results) -> list[Results]:
    """Return the runs of each experiment. Experiments that complete each other's grid are merged."""
    if _is_complete(_list_cells(results.runs)) or any(isinstance(run, SummaryRun) for run in results.runs):
        return [results]
    recorded = [_list_cells(record.select_runs(results.runs)) for record in results.experiments]
    unrecorded = _list_cells(results.runs).difference(*recorded)
    groups: list[Cells] = []
    for cells in filter(None, [*_split_unrecorded(results, unrecorded), *recorded]):
        for group in list(groups):
            if group <= cells or cells <= group or _is_complete(group | cells):
                groups.remove(group)
                cells |= group
        groups.append(cells)
    return [
        results.with_runs(run for run in results.runs if (run.stream, run.learner) in cells)
        for cells in groups
    ]


def _split_unrecorded(results: Results, cells: Cells) -> list[Cells]:
    """Group `cells` by each stream's set of learners, unless some stream has all of the learners."""
    learners_by_stream = defaultdict(set)
    for stream, learner in cells:
        learners_by_stream[stream].add(learner)
    if {learner for _, learner in cells} in learners_by_stream.values():
        return [cells]
    groups: dict[frozenset[str], Cells] = defaultdict(set)
    for stream in filter(learners_by_stream.__contains__, results.streams):
        groups[frozenset(learners_by_stream[stream])] |= {
            (stream, name) for name in learners_by_stream[stream]
        }
    return list(groups.values())


def _list_cells(runs: list[Run]) -> Cells:
    return {(run.stream, run.learner) for run in runs}


def _is_complete(cells: Cells) -> bool:
    """Return whether `cells` pair every one of their streams with every one of their learners."""
    return len(cells) == len({stream for stream, _ in cells}) * len({learner for _, learner in cells})
