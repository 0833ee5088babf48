"""The definition of an experiment, shared by the Python API, TOML files, the command line and the Studio."""

import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from platform_core.component import Component
from platform_core.contracts import Method, Metric, Protocol, Stream, Suite
from platform_core.contracts.metric import Scoring
from platform_core.durations import NonNegativeRowCountOrDuration, RowCountOrDuration
from platform_core.errors import SpecError, Unsupported, describe_error, format_suggestion
from platform_core.fingerprints.digests import compute_fingerprint, compute_fingerprint_and_versions
from platform_core.fingerprints.module_versions import ModuleVersions, cache_package_versions
from platform_core.registry import Registry
from platform_core.runner.evaluation import MAX_SEED, require_time_column
from platform_core.runner.job import Job
from platform_core.runner.tuning_overlap import OverlapDetector, list_provenances
from platform_core.runner.windowing import DEFAULT_WINDOW_SIZE
from platform_core.storage.cached_stream import CachedStream
from platform_core.storage.identity.names import (
    Attributes,
    compute_suffixes,
    describe_location,
    flatten_parameters,
)
from platform_core.utils.cancellation import CancelledError, enable_cancellation, raise_if_cancelled

MAX_SEEDS = 10_000
RunSeed = Annotated[int, Field(ge=0, le=MAX_SEED)]


class Experiment(BaseModel):
    """The streams, learners and evaluation settings of an experiment, without its store and executor.

    A stream or learner is a spec or any other source that the registry can build. A one-entry dict, `{"my
    name": spec}`, sets its name in the results. A preset, such as `"survey"`, stands for its learners.
    `seeds` is a list, or a count `n` for the seeds 1 to `n`.

    Raises:
        SpecError: From the constructor, if a setting is unknown or invalid.

    Example:
        >>> experiment = Experiment(streams="sea", learners=["oob", "uob"], seeds=2)
        >>> experiment.seeds
        [1, 2]
        >>> Experiment.from_toml(experiment.to_toml()) == experiment
        True
    """

    model_config = ConfigDict(frozen=True)

    streams: Annotated[list[Any], Field(min_length=1)]
    learners: Annotated[list[Any], Field(min_length=1)]
    seeds: Annotated[list[RunSeed], Field(min_length=1, description="Seeds of the learners.")] = [1]
    protocol: Any = "prequential"
    metrics: Annotated[list[Any] | None, Field(description="By default, the standard ones.")] = None
    window: Annotated[
        RowCountOrDuration, Field(description='Instances per scored window, or a duration such as "1D".')
    ] = DEFAULT_WINDOW_SIZE
    warmup: Annotated[
        NonNegativeRowCountOrDuration,
        Field(description='Initial instances, or a duration such as "7D", that are learnt but not scored.'),
    ] = 0
    cumulative: Annotated[bool, Field(description="Also score all instances so far, at each window.")] = False
    scoring: Annotated[
        Scoring,
        Field(
            description="How windows make a run's score: 'pooled' merges those with few minority instances, "
            "'standard' averages them as they are, and 'survey' does so as the survey's code does."
        ),
    ] = "pooled"
    vary_streams: Annotated[bool, Field(description="Generate different rows for each seed.")] = False
    keep_predictions: Annotated[bool, Field(description="Keep the prediction of every scored instance.")] = (
        False
    )
    allow_tuning_overlap: Annotated[
        bool, Field(description="Score a tuned learner even on the rows on which it was tuned.")
    ] = False
    time_limit: Annotated[float | None, Field(gt=0, description="Seconds allowed for each run.")] = None
    memory_limit: Annotated[float | None, Field(gt=0, description="GiB allowed for each run.")] = None

    def __init__(self, /, **settings: Any) -> None:
        known_settings = type(self).model_fields
        for name in settings:
            if name in ("store", "workers", "scheduler"):
                raise SpecError(f"{name} is not an experiment setting: pass it to run, as in --{name}.")
            if name in ("target", "positive", "drop"):
                raise SpecError(f"{name} is a stream parameter, as in file(path=..., {name}=...).")
            if name not in known_settings:
                raise SpecError(
                    f"An experiment has no setting {name!r}. {format_suggestion(name, known_settings)}"
                )
        try:
            super().__init__(**settings)
        except ValidationError as error:
            first_error = error.errors()[0]
            raise SpecError(
                f"{first_error['loc'][0]}: {first_error['msg'].removeprefix('Value error, ')}."
            ) from None

    @field_validator("streams", "learners", "metrics", mode="before")
    @classmethod
    def _coerce_to_list(cls, value: Any) -> Any:
        if isinstance(value, Mapping) and not isinstance(value, Suite):
            return [{name: item} for name, item in value.items()]
        return value if value is None or isinstance(value, list | tuple | Iterator) else [value]

    @field_validator("seeds", mode="before")
    @classmethod
    def _expand_seed_count(cls, seeds: Any) -> Any:
        if isinstance(seeds, Iterable) and not isinstance(seeds, str):
            return seeds
        if not isinstance(seeds, Integral) or not 1 <= int(seeds) <= MAX_SEEDS:
            raise ValueError(f"expected a count from 1 to {MAX_SEEDS:,}, or a list")
        return range(1, int(seeds) + 1)

    @classmethod
    def from_toml(cls, text: str, /, **changes: Any) -> Self:
        """Parse the TOML document `text`. `changes` override its settings."""
        try:
            document = tomllib.loads(text)
            document.pop("tuning", None)  # the settings of `skewstream tune`
            return cls(**document | changes)
        except tomllib.TOMLDecodeError as error:
            raise SpecError(f"The experiment is not valid TOML: {error}.") from None

    def to_dict(self) -> dict[str, Any]:
        """Return the settings that differ from the defaults, with each component as its spec."""
        defaults = type(self).model_fields
        return {name: _to_spec(value) for name, value in self if value != defaults[name].default}

    def to_toml(self) -> str:
        """Return a TOML document that `from_toml` parses to an equivalent experiment."""
        return tomli_w.dumps(self.to_dict())

    def to_python(self) -> str:
        """Return a Python script that runs the experiment."""
        settings = "".join(f"    {name}={value!r},\n" for name, value in self.to_dict().items())
        return f"import skewstream as ss\n\nresults = ss.run(\n{settings})\n"

    def build_streams(self, registry: Registry) -> dict[str, Stream]:
        """Return the streams by their names in the results, with suites expanded."""
        streams: list[tuple[str | None, str, Stream]] = []
        for name, source in map(_split_name, self.streams):
            if (suite := find_suite(registry, source)) is not None:
                for benchmark in suite:
                    raise_if_cancelled()
                    streams.append((None, benchmark, suite[benchmark]))
            else:
                stream = registry.build_component(Stream, source)
                streams.append((name, stream.label, stream))
        return _index_by_name(streams)

    def build_learners(self, registry: Registry) -> dict[str, Method]:
        """Return the learners by their names in the results, adapted to the protocol's contract."""
        contract = registry.build_component(Protocol, self.protocol).takes
        learners = [
            (name, registry.build_component(contract, source))
            for name, source in map(_split_name, registry.expand_presets(self.learners))
        ]
        return _index_by_name((name, learner.label, learner) for name, learner in learners)

    def build_metrics(self, registry: Registry) -> list[Metric]:
        """Return the distinct metrics, with their cumulative variants if `cumulative` is set."""
        registered_metrics: list[Any] = [entry.component for entry in registry.iter_entries("metric")]
        sources = (
            [metric for metric in registered_metrics if metric.by_default]
            if self.metrics is None
            else self.metrics
        )
        metrics = [registry.build_component(Metric, source) for source in sources]
        if self.cumulative:
            metrics += [metric.clone(cumulative=True) for metric in metrics]
        by_label = {metric.label: metric for metric in metrics}
        for metric in metrics:
            retained = by_label[metric.label]
            if retained is not metric and compute_fingerprint(retained) != compute_fingerprint(metric):
                raise SpecError(f"Two different metrics have the name {metric.label}. Rename one class.")
        return list(by_label.values())

    def plan_jobs(self, registry: Registry, is_cancelled: Callable[[], bool] = lambda: False) -> list[Job]:
        """Return one job per stream, seed and learner, in that order, or none once `is_cancelled()`.

        Raises:
            SpecError: If a spec is invalid.
            DataError: If a data file is invalid.
        """
        with cache_package_versions(), enable_cancellation(is_cancelled), suppress(CancelledError):
            return self._create_jobs(registry)
        return []

    def _create_jobs(self, registry: Registry) -> list[Job]:
        protocol = registry.build_component(Protocol, self.protocol)
        if self.warmup and not protocol.windowed:
            raise SpecError(f"warmup does not apply to {protocol.name}, which scores a separate test set.")
        learners = self.build_learners(registry)
        metrics = self.build_metrics(registry)
        learner_fingerprints = {
            label: compute_fingerprint_and_versions(learner) for label, learner in learners.items()
        }
        provenances = {label: list_provenances(learner) for label, learner in learners.items()}
        settings_key, settings_versions = compute_fingerprint_and_versions(
            Job, protocol, self.window, self.warmup, self.scoring
        )
        metric_keys = {metric.label: compute_fingerprint(metric) for metric in metrics}
        metrics_key, metric_versions = compute_fingerprint_and_versions(metrics)
        settings = self.model_dump(include={"window", "warmup", "scoring", "time_limit", "memory_limit"})
        jobs = []
        for stream_label, stream, seeds, varied_key in self._iter_seeded_streams(
            self.build_streams(registry)
        ):
            raise_if_cancelled()
            stream_key, unavailable_reason = _compute_stream_key(stream)
            cached_stream = None
            stream_versions: ModuleVersions = {}
            applicable_metrics: tuple[Metric, ...] = ()
            shared_keys = {"settings": settings_key}
            if not unavailable_reason:
                cached_stream = CachedStream(stream, stream_key)
                stream_versions = compute_fingerprint_and_versions(stream)[1]
                applicable_metrics = tuple(metric for metric in metrics if metric.applies(stream.schema))
                shared_keys["stream"] = varied_key or stream_key
            applicable_metric_keys = {
                metric.label: metric_keys[metric.label] for metric in applicable_metrics
            }
            skip_reasons = {
                label: unavailable_reason or self._get_skip_reason(stream, protocol, learner)
                for label, learner in learners.items()
            }
            detector = OverlapDetector(cached_stream or stream, protocol, self.warmup)
            for seed, (label, (learner_key, versions)) in product(seeds, learner_fingerprints.items()):
                overlap = None if skip_reasons[label] else detector.describe_overlap(provenances[label], seed)
                if overlap and not self.allow_tuning_overlap:
                    raise SpecError(
                        f"Scoring {label} on {stream_label} would use {overlap}, or accept optimistic scores "
                        "with allow_tuning_overlap=True (--allow-tuning-overlap)."
                    )
                job = Job(
                    key=compute_fingerprint(stream_key, learner_key, settings_key, metrics_key, seed),
                    stream_label=stream_label,
                    learner_label=label,
                    stream=stream,
                    learner=learners[label],
                    seed=seed,
                    protocol=protocol,
                    metrics=applicable_metrics,
                    skip_reason=skip_reasons[label],
                    rows=cached_stream,
                    module_versions=versions | settings_versions | metric_versions | stream_versions,
                    fingerprints=shared_keys | {"learner": learner_key},
                    metric_fingerprints=applicable_metric_keys,
                    vary_streams=varied_key is not None,
                    tuning=tuple(item.to_summary() for item in provenances[label] if item.streams),
                    has_tuning_overlap=bool(overlap),
                    **settings,
                )
                jobs.append(job)
        return jobs

    def _get_skip_reason(self, stream: Stream, protocol: Protocol, learner: Method) -> str | None:
        try:
            protocol.check(stream.schema)
            require_time_column(
                stream.schema, window=self.window if protocol.windowed else None, warmup=self.warmup
            )
            learner.check(stream.schema)
        except Unsupported as reason:
            return str(reason)
        return None

    def _iter_seeded_streams(
        self, streams: dict[str, Stream]
    ) -> Iterator[tuple[str, Stream, list[int], str | None]]:
        """Yield (label, stream, seeds, key). `key` is the base stream's fingerprint if seeds vary it."""
        seeds = list(dict.fromkeys(self.seeds))
        for label, stream in streams.items():
            if self.vary_streams and stream.with_run_seed(1).to_resolved_dict() != stream.to_resolved_dict():
                varied_key = _compute_stream_key(stream)[0]
                yield from ((label, stream.with_run_seed(seed), [seed], varied_key) for seed in seeds)
            else:
                yield label, stream, seeds, None


def find_suite(registry: Registry, source: object) -> Suite | None:
    """Return the suite that `source` is or names, such as `survey/bin_static`, or else None."""
    if isinstance(source, Suite):
        return source
    if not isinstance(source, str):
        return None
    name, slash, selected = source.removeprefix("suite:").partition("/")
    has_suite_prefix = source.startswith("suite:")
    if slash and "(" not in name:
        is_suite = has_suite_prefix or (registry.has_component("suite", name) and not Path(source).is_file())
        return registry.build_component(Suite, name, select=selected) if is_suite else None
    return (
        registry.build_component(Suite, source)
        if has_suite_prefix or registry.has_component("suite", name.partition("(")[0])
        else None
    )


def _compute_stream_key(stream: Stream) -> tuple[str, str | None]:
    """Return (fingerprint, None), or (reason, reason) if `stream` is unavailable."""
    try:
        _ = stream.schema
    except Unsupported as reason:
        return str(reason), str(reason)
    try:
        return stream.fingerprint(), None
    except CancelledError:
        raise
    except Exception as error:  # reading the rows raises it again, which fails only this stream's runs
        return compute_fingerprint(stream, describe_error(error)), None


def _split_name(item: Any) -> tuple[str | None, Any]:
    if type(item) is not dict:
        return None, item
    if len(item) != 1:
        raise SpecError(
            f'A named component must be a one-entry dict, as in {{"my name": "arf"}}; got {list(item)}.'
        )
    [(name, source)] = item.items()
    return str(name), source


def _index_by_name[C: Component](entries: Iterable[tuple[str | None, str, C]]) -> dict[str, C]:
    """Index (explicit name, default name, component) entries. Colliding default names get suffixes."""
    variants: dict[str, list[C]] = defaultdict(list)
    for explicit_name, default_name, component in entries:
        components = variants[explicit_name or default_name]
        if any(compute_fingerprint(other) == compute_fingerprint(component) for other in components):
            continue
        if components and explicit_name:
            raise SpecError(
                f'Two different components have the name {explicit_name}. Rename one: {{"new name": ...}}.'
            )
        components.append(component)
    names = {(name, index): name for name, components in variants.items() for index in range(len(components))}
    suffixes = compute_suffixes(names, lambda key: _describe_component(variants[key[0]][key[1]]))
    return {name + suffix: variants[name][index] for (name, index), suffix in suffixes.items()}


def _describe_component(component: Component) -> Attributes:
    location = describe_location(component.get_source_path()) if isinstance(component, Stream) else {}
    return location | flatten_parameters(component.to_resolved_dict())


def _to_spec(value: Any) -> Any:
    if isinstance(value, Component):
        return value.spec
    if isinstance(value, list):
        return [_to_spec(item) for item in value]
    if isinstance(value, dict):
        return {name: _to_spec(item) for name, item in value.items()}
    if isinstance(value, type) and issubclass(value, Component):
        return value.name
    if isinstance(value, bool | int | float | str | Path):
        return str(value) if isinstance(value, Path) else value
    raise SpecError(f"A {type(value).__name__} has no spec, so this experiment cannot be written as text.")
