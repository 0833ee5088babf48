"""Aggregation of a learner's runs over seeds, shared by all front ends, and its description."""

from collections.abc import Iterable
from statistics import median

from platform_core.runner.segments import MIN_CLASS_COUNT
from platform_core.storage.run_record import Run

TIME_PER_INSTANCE = "microseconds_per_instance"
"""The name of a derived cost: CPU time divided by the number of stream rows up to the last tested one."""
CUMULATIVE_HINT = "The cumulative option adds whole-run scores, as scikit-learn computes them."
_SCORING_DESCRIPTIONS = {
    "pooled": f"length-weighted mean over windows merged until each class has {MIN_CLASS_COUNT} instances",
    "standard": "mean over the windows in which it is defined",
    "survey": "mean over all windows, as the survey's code scores them",
}


def get_run_value(run: Run, name: str) -> float | None:
    """Return the score or fact `name` of `run`, or its `TIME_PER_INSTANCE`. None means undefined."""
    if name != TIME_PER_INSTANCE:
        return run.scores[name] if name in run.scores else run.facts.get(name)
    if (seconds := run.facts.get("cpu_seconds")) is None:
        return None
    row_count = (run.facts.get("instances") or 0) + (run.facts.get("unlabelled_instances") or 0)
    if not row_count or run.warmup or run.protocol != "prequential":  # unscored rows also cost time
        row_count = int(run.windows()["instance"][-1])
    return 1e6 * seconds / row_count


def compute_median(runs: Iterable[Run], name: str) -> float | None:
    """Return the median of the score or fact `name` over the `runs` that have it, or None if none does."""
    defined = [value for run in runs if (value := get_run_value(run, name)) is not None]
    return median(defined) if defined else None


def describe_aggregation(scorings: Iterable[str]) -> str:
    """Describe how runs with these `scoring` settings aggregate windows and seeds."""
    rules = {scoring: _SCORING_DESCRIPTIONS[scoring] for scoring in scorings}
    texts = [f"{rule} (scoring={scoring})" if len(rules) > 1 else rule for scoring, rule in rules.items()]
    return f"Each score is the median over seeds of the {', or the '.join(texts)}. {CUMULATIVE_HINT}"
