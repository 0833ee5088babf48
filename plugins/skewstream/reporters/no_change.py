"""Notes on learners that do not beat `no_change`, the baseline that repeats the previous label."""

from collections import defaultdict
from statistics import median

import numpy as np

from platform_core.runner.aggregation import compute_median
from platform_core.storage.run_record import Run
from platform_core.utils.text_format import format_list
from skewstream.reporters.selection import Selection
from skewstream.reporters.text_format import format_title

MIN_NO_CHANGE_KAPPA = 0.1
"""If `no_change` has a lower Kappa, the labels are too weakly autocorrelated to merit a note."""
_MAX_CASES = 3


def list_no_change_notes(selection: Selection, metric: str) -> list[str]:
    """Return notes that name the learners that do not beat `no_change`, and the streams on which they do not.

    On a stream with runs of `no_change`, they are compared by `metric`. On any other stream, they are
    compared by whole-run Kappa, which the fact `no_change_accuracy` determines.
    """
    if metric not in selection.results.metrics:
        return []
    streams_by_measure: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for stream, by_learner in selection.finished.items():
        if baseline := next((name for name, runs in by_learner.items() if _is_no_change(runs[0])), None):
            measure = format_title(metric)
            learners = _find_dominated_learners(
                by_learner, baseline, metric, selection.is_higher_better(metric)
            )
        else:
            measure = "whole-run Kappa"
            learners = [name for name, runs in by_learner.items() if _fails_recorded_baseline(runs)]
        if learners:
            streams_by_measure[measure][format_list(learners, 8)].append(stream)
    notes = []
    for measure, streams_by_learners in streams_by_measure.items():
        cases = [f"{learners} on {format_list(streams)}" for learners, streams in streams_by_learners.items()]
        if omitted_count := sum(map(len, list(streams_by_learners.values())[_MAX_CASES:])):
            cases[_MAX_CASES:] = [f"and others on {omitted_count} more"]
        notes.append(
            f"No better by {measure} than repeating the previous label (no_change): {'; '.join(cases)}."
        )
    return notes


def add_no_change_notes(selection: Selection, metric: str) -> None:
    """Add `list_no_change_notes` to the notes of `selection`."""
    for note in list_no_change_notes(selection, metric):
        selection.add_note(note)


def _is_no_change(run: Run) -> bool:
    return bool(run.parameters.get("learner", {}).get("name", run.learner) == "no_change")


def _find_dominated_learners(
    by_learner: dict[str, list[Run]], baseline: str, metric: str, is_higher_better: bool
) -> list[str]:
    """Return the learners whose median of `metric` is no better than that of the learner `baseline`."""
    sign = 1 if is_higher_better else -1
    medians = {name: compute_median(runs, metric) for name, runs in by_learner.items()}
    if (threshold := medians.pop(baseline)) is None:
        return []
    return [name for name, value in medians.items() if value is not None and sign * value <= sign * threshold]


def _fails_recorded_baseline(runs: list[Run]) -> bool:
    """Return whether the labels are autocorrelated, and `runs` have no higher Kappa than `no_change`."""
    kappas = []
    baseline_kappas = []
    for run in runs:
        if (baseline_accuracy := run.facts.get("no_change_accuracy")) is None:
            continue
        shares = np.array(run.confusion) / np.sum(run.confusion)
        true_shares = shares.sum(axis=1)
        kappas.append(_compute_kappa(shares.trace(), true_shares @ shares.sum(axis=0)))
        baseline_kappas.append(_compute_kappa(baseline_accuracy, true_shares @ true_shares))
    return bool(kappas) and median(baseline_kappas) >= max(median(kappas), MIN_NO_CHANGE_KAPPA)


def _compute_kappa(accuracy: float, chance_accuracy: float) -> float:
    return (accuracy - chance_accuracy) / (1 - chance_accuracy) if chance_accuracy < 1 else 0.0
