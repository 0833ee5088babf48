"""Lists the components that the runs of an experiment used."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from platform_core import Component, Suite
from platform_core.results import Results
from platform_core.storage.run_record import Run, SummaryRun

_KINDS_BY_ROLE = {"learner": "learner", "stream": "generator", "protocol": "protocol"}
_SURVEY_SUITE = "survey"


class UsedComponent(NamedTuple):
    """The kind and name of a component, and its class, or None if that is not available in this process."""

    kind: str
    name: str
    component: type[Component] | None


def list_used_components(results: Results) -> list[UsedComponent]:
    """Return the distinct components of the runs that were not skipped, including nested components.

    They are read from the resolved parameters, which a store keeps and renaming does not change.
    """
    runs = [run for run in results.runs if run.status != "skipped"]
    used: list[UsedComponent] = []
    for role, kind in _KINDS_BY_ROLE.items():
        for run in {getattr(run, role): run for run in runs}.values():
            job = results.jobs.get(run.key)
            used += _iter_components(results, kind, run.parameters.get(role), getattr(job, role, None))
    if _uses_survey(results, runs):
        used.append(_find_component(results, "suite", _SURVEY_SUITE))
    metrics = {metric.label: metric for job in results.jobs.values() for metric in job.metrics}
    for label in dict.fromkeys(label for run in runs for label in run.higher_is_better):
        name = label.partition("(")[0]
        if not results.registry.has_component("metric", name):
            name = name.removeprefix("cumulative_")
        used.append(_find_component(results, "metric", name, metrics.get(label)))
    return list(dict.fromkeys(used))


def _iter_components(results: Results, kind: str, resolved: Any, instance: Any) -> Iterator[UsedComponent]:
    """Yield the components in `resolved`, the plain-data form of `instance`, which is None after loading."""
    if isinstance(resolved, list | tuple):
        for index, item in enumerate(resolved):
            yield from _iter_components(results, kind, item, instance and instance[index])
    elif isinstance(resolved, Mapping) and resolved.keys() == {"name", "parameters"}:
        used = _find_component(results, kind, resolved["name"], instance)
        yield used
        declarations = used.component.get_parameters() if used.component else {}
        for name, value in resolved["parameters"].items():
            contract = declarations[name].contract if name in declarations else Component
            if contract:
                nested_kind = getattr(contract, "kind", kind)
                yield from _iter_components(results, nested_kind, value, getattr(instance, name, None))


def _find_component(results: Results, kind: str, name: str, instance: object = None) -> UsedComponent:
    if isinstance(instance, Component):  # its class need not be registered
        return UsedComponent(instance.kind, instance.name, type(instance))
    is_registered = results.registry.has_component(kind, name)
    component = results.registry.find_entry(name, kind).component if is_registered else None
    return UsedComponent(kind, name, component)


def _uses_survey(results: Results, runs: list[Run]) -> bool:
    """Return whether a run is shipped, or its stream is tagged with a family of the survey's benchmarks."""
    if not results.registry.has_component("suite", _SURVEY_SUITE):
        return False
    families = results.registry.build_component(Suite, _SURVEY_SUITE).list_families()
    return any(isinstance(run, SummaryRun) or run.tags.get("family") in families for run in runs)
