"""A job, which specifies one run, and the creation of its run record."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from traceback import format_exception
from typing import Any, NamedTuple

from platform_core.component import Component
from platform_core.contracts import Method, Metric, Protocol, Stream
from platform_core.contracts.metric import Scoring
from platform_core.errors import Unsupported, describe_error
from platform_core.fingerprints.module_versions import ModuleVersions
from platform_core.runner.scoring import Columns
from platform_core.storage.cached_stream import CachedStream
from platform_core.storage.environment import describe_hardware, get_core_versions
from platform_core.storage.run_record import Run, RunStatus
from platform_core.utils.cancellation import CancelledError

_LABEL_FIELDS = (
    *("stream", "learner", "protocol", "parameters", "specs"),
    *("tags", "notes", "source_path", "vary_streams", "tuning", "has_tuning_overlap"),
)
"""The fields in which runs with equal keys can differ."""


class ComponentDescription(NamedTuple):
    """The label, spec and resolved parameters of a component, as stored in a run record."""

    label: str
    spec: str
    resolved: dict[str, Any]


def describe_component(component: Component) -> ComponentDescription:
    return ComponentDescription(component.label, component.spec, component.to_resolved_dict())


@dataclass(frozen=True)
class Job:
    """The components and settings that a worker needs to execute one run."""

    key: str
    stream_label: str
    learner_label: str
    stream: Stream
    learner: Method
    seed: int
    protocol: Protocol
    metrics: tuple[Metric, ...]
    window: int | str
    scoring: Scoring
    time_limit: float | None = None
    skip_reason: str | None = None
    """The reason why the job cannot run, if it is known at planning time."""
    memory_limit: float | None = None
    rows: CachedStream | None = None
    """The stream as it was when `key` was computed, or None if it is unavailable."""
    module_versions: ModuleVersions = field(default_factory=dict)
    """The versions of the modules that the key covers."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    """This and the next five fields are those of `Run`."""
    metric_fingerprints: dict[str, str] = field(default_factory=dict)
    vary_streams: bool = False
    warmup: int | str = 0
    tuning: tuple[dict[str, Any], ...] = ()
    has_tuning_overlap: bool = False
    predictions_path: Path | None = None
    """The file to which the run writes its predictions, or None if they are not kept."""

    @property
    def cached_stream(self) -> CachedStream:
        if self.rows is None:
            raise Unsupported(self.skip_reason)
        return self.rows

    def create_record(
        self,
        status: RunStatus,
        error: str | None = None,
        describe: Callable[[Component], ComponentDescription] = describe_component,
        **details: Any,
    ) -> Run:
        """Return the job's run record with `status`, `error` and the further fields in `details`.

        To record thousands of jobs, pass one memoised function as `describe`.
        """
        stream, learner, protocol = map(describe, (self.stream, self.learner, self.protocol))
        rows = self.rows  # not `stream`, whose file may have changed since planning
        data_fingerprint = rows.compute_content_digest() if rows and status != "cancelled" else None
        source_path = rows.get_source_path() if rows else None
        return Run(
            key=self.key,
            stream=self.stream_label,
            learner=self.learner_label,
            seed=self.seed,
            protocol=protocol.label,
            window=self.window,
            warmup=self.warmup,
            scoring=self.scoring,
            status=status,
            error=error,
            tags=(rows or self.stream).tags(),
            parameters={
                "stream": stream.resolved,
                "learner": learner.resolved,
                "protocol": protocol.resolved,
            },
            specs={"stream": stream.spec, "learner": learner.spec, "protocol": protocol.spec},
            versions=get_core_versions(),
            hardware=describe_hardware(),
            finished=time.time(),
            fingerprints=self.fingerprints | ({"data": data_fingerprint} if data_fingerprint else {}),
            metric_fingerprints=self.metric_fingerprints,
            notes=rows.notes() if rows else [],
            source_path=str(source_path) if source_path else None,
            vary_streams=self.vary_streams,
            tuning=list(self.tuning),
            has_tuning_overlap=self.has_tuning_overlap,
            overlap_keys=rows.overlap_keys if rows and data_fingerprint and status == "ok" else [],
            **details,
        )

    def record_error(self, error: BaseException) -> Run:
        """Return the record of a run that raised `error`: cancelled, skipped or failed."""
        if isinstance(error, CancelledError):
            return self.create_record("cancelled")
        if isinstance(error, Unsupported):
            return self.create_record("skipped", describe_error(error))
        return self.create_record("failed", describe_error(error), traceback="".join(format_exception(error)))

    def relabel_run(self, run: Run) -> Run:
        """Return `run`, which has this job's key, with this job's names, specs and tags."""
        template = self.create_record(run.status)
        labels = {name: getattr(template, name) for name in _LABEL_FIELDS}
        fingerprints = template.fingerprints | run.fingerprints | self.fingerprints
        labels["overlap_keys"] = run.overlap_keys or template.overlap_keys
        return replace(run, **labels, fingerprints=fingerprints, finished=template.finished)


@dataclass(frozen=True)
class Progress:
    """A run's progress, with the windows completed since the previous message."""

    key: str
    rows_done: int
    rows_total: int
    windows: Columns
    scores: dict[str, float] = field(default_factory=dict)
    """The run's scores so far."""
