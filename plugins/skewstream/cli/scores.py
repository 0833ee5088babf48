"""Print the scores of `skewstream run`."""

import sys
from collections import defaultdict
from statistics import fmean

from platform_core.results import Results
from platform_core.runner.aggregation import compute_median, describe_aggregation
from platform_core.storage.run_record import Run
from platform_core.utils.terminal_text import escape_control_characters
from skewstream.reporters.export.terminal import format_table, get_terminal_width

_MAX_TABLES = 12
_MAX_WIDTH = 200
_NAME_WIDTH = 36


def print_scores(results: Results) -> None:
    """Print a table of medians over seeds per stream, or one table of their means for many streams."""
    finished = [run for run in results.runs if run.status == "ok"]
    if not finished:
        return
    metrics = _select_fitting_metrics(list(results.metrics), results.learners)
    # Only common streams count: otherwise, skipping or failing hard streams would raise a learner's mean.
    streams_by_learner = [{run.stream for run in runs} for runs in _group_runs(finished, "learner").values()]
    if len(results.streams) > _MAX_TABLES and (common_streams := set.intersection(*streams_by_learner)):
        qualifier = f" of {len(results.streams)}, which each learner finished"
        is_subset = len(common_streams) < len(results.streams)
        print(f"\nMean over {len(common_streams)} streams{qualifier if is_subset else ''}")
        _print_learners([run for run in results.runs if run.stream in common_streams], metrics)
    else:
        for stream, runs in _group_runs(results.runs, "stream").items():
            if classes := next((run.classes for run in runs if run.status == "ok"), None):
                class_description = (
                    f"positive class: {classes[1]}" if len(classes) == 2 else f"{len(classes)} classes"
                )
                target = f"target: {runs[0].tags['target']}, " if "target" in runs[0].tags else ""
                print("\n" + escape_control_characters(f"{stream} ({target}{class_description})"))
                _print_learners(runs, [name for name in metrics if any(name in run.scores for run in runs)])
    print("\n" + describe_aggregation(run.scoring for run in finished))
    cumulative_metrics = {name for name in results.metrics if name.startswith("cumulative_")}
    if cumulative_metrics and cumulative_metrics.isdisjoint(metrics):
        print("For the whole-run scores, select fewer metrics with --metric, or use `skewstream report`.")
    if not sys.stdout.isatty():  # a terminal has already shown the notes on standard error
        for note in results.notes:
            print(note)
    if hidden_metrics := [name for name in results.metrics if name not in metrics]:
        print(f"Omitted to fit the terminal width: {', '.join(hidden_metrics)}.")


def _select_fitting_metrics(metrics: list[str], learners: list[str]) -> list[str]:
    """Return the leading `metrics` whose columns fit the terminal width; at least one."""
    free_width = min(get_terminal_width(), _MAX_WIDTH) - min(
        _NAME_WIDTH, max(map(len, ["learner", *learners]))
    )
    free_width -= len("  runs ok  CPU s  ")
    for count, name in enumerate(metrics):
        free_width -= max(len(name), len("-0.000")) + 2
        if free_width < 0 and count:
            return metrics[:count]
    return metrics


def _print_learners(runs: list[Run], metrics: list[str]) -> None:
    rows = []
    for learner, learner_runs in _group_runs(runs, "learner").items():
        finished = [run for run in learner_runs if run.status == "ok"]
        scores = [_format_mean(finished, name, ".3f") for name in metrics]
        seconds = _format_mean(finished, "cpu_seconds", ".2f")
        rows.append([learner, *scores, seconds, f"{len(finished)}/{len(learner_runs)}"])
    print(format_table(["learner", *metrics, "CPU s", "runs ok"], rows, text_columns=1))


def _group_runs(runs: list[Run], attribute: str) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[getattr(run, attribute)].append(run)
    return groups


def _format_mean(runs: list[Run], name: str, format_spec: str) -> str:
    """Format the mean over streams of the median over seeds of the score or fact `name`."""
    medians = (compute_median(seeds, name) for seeds in _group_runs(runs, "stream").values())
    defined = [value for value in medians if value is not None]
    return format(fmean(defined), format_spec) if defined else "-"
