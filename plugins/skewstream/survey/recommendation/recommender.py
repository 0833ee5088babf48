"""Recommends learners for a stream or for a described scenario."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import pandas as pd

from platform_core import Feature, Method, Schema, SkewstreamError, SpecError, Stream, Unsupported
from platform_core.errors import format_suggestion
from platform_core.registry import Registry
from platform_core.results import Results
from platform_core.runner.experiment import find_suite
from platform_core.runner.stream_lookup import build_single_stream
from platform_core.storage.run_record import Run, SummaryRun
from platform_core.utils.text_format import format_count, format_list
from skewstream.reporters.origins import describe_origins
from skewstream.streams.files.streams import File, TableStream
from skewstream.streams.real.base import DataSet
from skewstream.survey.recommendation import caveats
from skewstream.survey.recommendation.advice import Advice, format_duration
from skewstream.survey.recommendation.benchmarks import (
    WeightedBenchmarks,
    collect_benchmarks,
    find_nearest_benchmarks,
)
from skewstream.survey.recommendation.budget import parse_budget
from skewstream.survey.recommendation.measurement import measure_stream
from skewstream.survey.recommendation.profile import StreamTraits, format_trait
from skewstream.survey.recommendation.ranking import RankingCriterion, rank_learners, tabulate_scores
from skewstream.survey.summary import REAL_PART

DEFAULT_METRICS = ("kappa", "g_mean")
_TABLE_OPTIONS = [name for name in File.get_parameters() if name != "path"]


def recommend_learners(
    source: object,
    arguments: dict[str, Any],
    metric: str | Sequence[str] | None,
    budget: str | None,
    top: int,
    evidence: Results | str | None,
    load_shipped_part: Callable[[str], Results],
    registry: Registry,
) -> Advice:
    """Implement `skewstream.recommend`. `arguments` holds described traits and data file options."""
    arguments = {name: value for name, value in arguments.items() if value is not None}
    options = {name: arguments.pop(name) for name in _TABLE_OPTIONS if name in arguments}
    described = StreamTraits.from_description(arguments).known
    if source is None and options:
        raise SpecError(f"{next(iter(options))} applies to a data file, and none is given.")
    if source is None and not described:
        raise SpecError("Give a stream, or describe one by its classes, ratio or drift.")
    if not isinstance(top, Integral) or top < 1:
        raise SpecError(f"top must be an integer of at least 1, got {top!r:.80}.")
    max_microseconds = None if budget is None else parse_budget(budget)
    registry = evidence.registry if isinstance(evidence, Results) else registry
    stream, spec = (None, "") if source is None else _resolve_stream(source, options, registry)
    if evidence is None:
        evidence = REAL_PART if isinstance(stream, TableStream | DataSet) else "survey"
    if isinstance(evidence, str):
        evidence = load_shipped_part(evidence)
    criterion = _build_criterion(metric, evidence)
    profile, origins = _build_profile(stream, described)

    benchmarks = collect_benchmarks(evidence, criterion.ranking_metrics)
    if not benchmarks:
        raise SpecError(f"No run of the evidence has all of {', '.join(criterion.ranking_metrics)}.")
    neighbours = find_nearest_benchmarks(profile, benchmarks)
    scores = tabulate_scores(neighbours, criterion)
    ranking = rank_learners(scores, neighbours, criterion, profile)
    notes = []
    if excluded := sorted(set(scores["learner"]) - set(ranking.index)):
        notes.append(f"Left out, with too few scores on these benchmarks: {format_list(excluded)}.")
    specs, rejections = _partition_by_support(
        list(ranking.index), neighbours, evidence, _list_schemas(stream, profile)
    )
    if not specs:
        raise Unsupported(
            f"No learner of the evidence can take this stream. {next(iter(rejections.values()))}"
        )
    if rejections:
        notes.append(f"Left out: {format_list(rejections)}. {next(iter(rejections.values()))}")
    ranking = ranking.loc[list(specs)]
    if max_microseconds is not None:
        ranking = _filter_by_budget(max_microseconds, ranking, criterion, notes)
    learners = [specs[name] for name in ranking.index[:top]]
    shipped_learners = {run.learner for run in neighbours[0][0].runs if isinstance(run, SummaryRun)}
    return Advice(
        profile=profile,
        origins=origins,
        learners=learners,
        ranking=ranking,
        benchmarks=pd.DataFrame(
            [{"weight": weight, **benchmark.profile.model_dump()} for benchmark, weight in neighbours],
            pd.Index([benchmark.id for benchmark, _ in neighbours], name="benchmark"),
            dtype=object,
        ).astype({"weight": float}),
        scores=scores,
        metrics=criterion.displayed_metrics,
        warnings=caveats.list_distance_warnings(profile, neighbours)
        + (caveats.list_stream_warnings(stream, neighbours) if stream else []),
        notes=[
            *caveats.list_metric_notes(ranking, criterion, top),
            *describe_origins((name for name in ranking.index[:top] if name in shipped_learners), registry),
            *notes,
            *(stream.notes() if stream else ()),
        ],
        **_build_run_commands(spec, learners),
    )


def _build_criterion(metric: str | Sequence[str] | None, evidence: Results) -> RankingCriterion:
    """Validate `metric` against `evidence`, and return the ranking criterion."""
    if not isinstance(evidence, Results):
        raise SpecError(
            f"evidence must be Results or the name of shipped results, got {type(evidence).__name__}."
        )
    available = evidence.metrics
    if not available:
        raise SpecError("The evidence holds no finished run.")
    if mixed := evidence.mixed_settings:
        raise SpecError(f"The runs of the evidence differ in {mixed[0]}. Filter them to one {mixed[0]}.")
    defaults = [name for name in DEFAULT_METRICS if name in available]
    requested = metric if isinstance(metric, list | tuple) else [] if metric is None else [metric]
    ranking_metrics = list(dict.fromkeys(map(str, requested))) or defaults or list(available)[:1]
    for name in ranking_metrics:
        if name not in available:
            hint = format_suggestion(name, available, evidence.registry.list_metric_synonyms())
            raise SpecError(f"The evidence has no metric {name!r}. {hint}")
    return RankingCriterion(ranking_metrics, list(dict.fromkeys([*ranking_metrics, *defaults])), available)


def _resolve_stream(source: object, options: dict[str, Any], registry: Registry) -> tuple[Stream, str]:
    """Return the stream for `source`, and a spec that rebuilds it, or "" if there is none."""
    if isinstance(source, list | tuple):
        raise SpecError("Give one stream at a time.")
    stream = build_single_stream(registry, source, **options)
    if (suite := find_suite(registry, source)) is not None:
        return stream, source if isinstance(source, str) else suite.spec
    try:
        registry.build_component(Stream, stream.label)
    except SkewstreamError:
        return stream, ""
    return stream, stream.label


def _build_profile(stream: Stream | None, described: dict[str, Any]) -> tuple[StreamTraits, dict[str, str]]:
    """Return the measured traits overridden by `described`, and the origin of each trait's value."""
    if stream is None:
        origins = dict.fromkeys(StreamTraits.model_fields, "not given, so it matches any")
        origins |= {"classes": "assumed"} | dict.fromkeys(described, "described")
        return StreamTraits(classes=2).model_copy(update=described), origins
    measured = measure_stream(stream)
    measured_traits = measured.profile.known
    origins = {
        trait: ": ".join(filter(None, ["measured" * (trait in measured_traits), measured.remarks[trait]]))
        for trait in StreamTraits.model_fields
    }
    origins |= {
        trait: f"described (measured: {format_trait(trait, measured_traits.get(trait))})"
        for trait in described
    }
    return measured.profile.model_copy(update=described), origins


def _list_schemas(stream: Stream | None, profile: StreamTraits) -> list[Schema]:
    """Return the schemas that a learner must support: the actual one and the described one."""
    schema = stream.schema if stream else Schema((Feature("x"),) * (profile.features or 1), ("0", "1"))
    return [schema, replace(schema, classes=tuple(map(str, range(profile.classes or 2))))]


def _partition_by_support(
    learners: list[str], neighbours: WeightedBenchmarks, evidence: Results, schemas: list[Schema]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the source of each learner that supports `schemas`, and the error message of each other one."""
    examples = {run.learner: run for benchmark, _ in neighbours for run in benchmark.runs}
    supported: dict[str, Any] = {}
    rejections = {}
    for name in learners:
        try:
            source, learner = _rebuild_learner(examples[name], evidence)
            for schema in schemas:
                learner.check(schema)
            supported[name] = source
        except SkewstreamError as error:
            rejections[name] = str(error)
    return supported, rejections


def _rebuild_learner(run: Run, evidence: Results) -> tuple[str | Method, Method]:
    """Return the source of the learner of `run`, and the learner.

    The source is its spec, or the learner itself if it is not registered.
    """
    spec = run.specs["learner"]
    job = evidence.jobs.get(run.key)
    if job is None:
        return spec, evidence.registry.build_component(Method, spec)
    with suppress(SkewstreamError):
        if type(evidence.registry.build_component(Method, spec)) is type(job.learner):
            return spec, job.learner
    return job.learner, job.learner


def _filter_by_budget(
    max_microseconds: float, ranking: pd.DataFrame, criterion: RankingCriterion, notes: list[str]
) -> pd.DataFrame:
    """Return the rows of `ranking` that cost at most `max_microseconds`, and append a note to `notes`."""
    costs = ranking["microseconds"]
    affordable = ranking[costs <= max_microseconds]
    if affordable.empty:
        fastest = costs.sort_values().index[0]
        raise Unsupported(
            f"No learner is expected to keep to {format_duration(max_microseconds)} an instance. "
            f"The fastest, {fastest}, needs about {format_duration(costs[fastest])}."
        )
    budget_text = format_duration(max_microseconds)
    note = f"{len(affordable)} of {format_count(len(ranking), 'learner')} fit the budget of {budget_text}."
    if (best := ranking.index[0]) not in affordable.index:
        score_gap = criterion.compute_utility(ranking).iloc[0] - criterion.compute_utility(affordable).iloc[0]
        note += f" With {format_duration(costs[best])}, {best} would score {score_gap:.3f} better."
    notes.append(note)
    return affordable


def _build_run_commands(stream: str, learners: list[Any]) -> dict[str, Any]:
    """Return the shell command and the Python call that evaluate `learners` on `stream`."""
    specs = list(map(str, learners))
    argv = ["skewstream", "run", "--stream", stream or "your-data.csv"]
    argv += [argument for spec in specs for argument in ("--learner", spec)]
    learners_text = repr(specs) if specs == learners else "advice.learners"
    return {
        "command": shlex.join([*argv, "--seeds", "3", "--store", "runs"]),
        "call": f"ss.run({repr(stream) if stream else 'your_data'}, {learners_text}, seeds=3)",
    }
