"""Merges the shipped runs into a user's results as baselines, if the two are comparable."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from platform_core import Unsupported
from platform_core.results import SCORING_SETTINGS, Results
from platform_core.storage.run_record import Run, SummaryRun
from skewstream.survey.summary import REAL_LENGTH, REAL_PART, STREAM_LENGTH, load_shipped_runs


def among_survey(results: Results) -> Results:
    """Add the shipped runs of the survey's learners on the same streams to `results`.

    A run in `results` takes precedence over the shipped run of the same learner on the same stream.

    Args:
        results: Runs on synthetic streams of the survey suite at its full length, or on
            `real(length=50000)`.

    Returns:
        New results that contain both sets of runs.

    Raises:
        Unsupported: If no stream has shipped runs, or if a run on one of the survey's streams differs from
            the shipped runs in its settings, data or metrics. The message names the difference.
    """
    results = results.resolve_identities()
    user_runs = [run for run in results.runs if not isinstance(run, SummaryRun)]
    baselines = find_baseline_runs(user_runs)
    user_pairs = {(run.stream, run.learner) for run in user_runs}
    metrics = results.with_runs(user_runs).metrics
    added_runs = [
        # Drop metrics that the user did not request, which could become a report's default.
        replace(
            run,
            stream=stream,
            scores={name: score for name, score in run.scores.items() if name in metrics},
            higher_is_better={
                name: is_higher_better
                for name, is_higher_better in run.higher_is_better.items()
                if name in metrics
            },
        )
        for stream, runs in baselines.items()
        for run in runs
        if (stream, run.learner) not in user_pairs
    ]
    if not metrics:
        raise Unsupported("There is no finished run to compare with the shipped runs.")
    if added_runs and not any(run.scores for run in added_runs):
        shipped_metrics = dict.fromkeys(name for runs in baselines.values() for name in runs[0].scores)
        raise Unsupported(
            f"These runs have none of the shipped scores, which are {', '.join(shipped_metrics)}."
        )
    combined = Results([*user_runs, *added_runs], results.registry, results.jobs.values())
    combined.identity_notes = list(results.identity_notes)
    return combined.mark_resolved()


def find_baseline_runs(user_runs: Iterable[Run]) -> dict[str, list[SummaryRun]]:
    """Return the shipped runs for each stream of `user_runs`, keyed by the stream's name in `user_runs`.

    The runs need not be finished. Raises `Unsupported` if they are not comparable with the shipped runs.
    """
    by_spec = defaultdict(list)
    by_name = {}
    for baseline in load_shipped_runs():
        by_spec[baseline.specs["stream"]].append(baseline)
        by_name[baseline.stream] = by_spec[baseline.specs["stream"]]
    baselines = {}
    for run in user_runs:
        name = run.parameters["stream"]["name"] if "dataset" in run.tags else run.stream
        if stream_runs := by_spec.get(run.specs["stream"]) or by_name.get(name):
            if reason := _describe_mismatch(run, stream_runs):
                raise Unsupported(
                    f"{run.learner} on {run.stream} cannot be compared with the shipped runs: {reason}"
                )
            baselines[run.stream] = stream_runs
    if not baselines:
        raise Unsupported(
            "No results are shipped for any of these streams. Run on a part of the survey suite, such as "
            f"survey/bin_static, at its full length of {STREAM_LENGTH:,}, or on real(length={REAL_LENGTH})."
        )
    return baselines


def _describe_mismatch(run: Run, baselines: list[SummaryRun]) -> str | None:
    """Return the reason why `run` is not comparable with `baselines`, or None if it is."""
    baseline = baselines[0]
    run_settings, baseline_settings = (
        {name: getattr(compared_run, name) for name in SCORING_SETTINGS}
        | {"length": compared_run.tags.get("length")}
        for compared_run in (run, baseline)
    )
    for name, value in baseline_settings.items():
        if run_settings[name] not in (value, None):
            return (
                f"it has {name}={run_settings[name]!r}, and they have {name}={value!r}. Run it with that, "
                f"or leave such runs out with results.filter({name}={value!r})."
            )
    if baseline.part == REAL_PART:
        if _get_data_set_arguments(run) != _get_data_set_arguments(baseline):
            return (
                f"they ran on {baseline.specs['stream']}. Run it on that, or on real(length={REAL_LENGTH})."
            )
    elif run.specs["stream"] != baseline.specs["stream"]:
        return (
            "its stream has other seeds or parameters than theirs, as with vary_streams, and so other rows."
        )
    if run.status == "ok" and list(map(sum, run.confusion)) != list(map(sum, baseline.confusion)):
        return (
            "its stream's class counts differ from those of the shipped runs. It was made by Skewstream "
            f"{run.versions.get('skewstream')}, and theirs by {baseline.versions.get('skewstream')}."
        )
    for candidate in baselines:
        is_same = run.specs["learner"] == candidate.learner or (
            run.parameters["learner"] == candidate.parameters["learner"]
        )
        if run.learner == candidate.learner and not is_same:
            return f"one of them has that name, and yours is {run.specs['learner']}. Give it another name."
    return None


def _get_data_set_arguments(run: Run) -> dict[str, object]:
    """Return the parameters of the data set of `run`, with the number of rows used as its `length`."""
    return dict(run.parameters["stream"]["parameters"]) | {"length": run.tags.get("n_rows")}
