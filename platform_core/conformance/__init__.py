"""Conformance checks, which verify that a built-in or plugin component satisfies its contract.

In a plugin's tests, `assert_conforms(MyLearner)` runs all checks.
"""

import inspect
from contextlib import suppress

from platform_core.component import Component
from platform_core.conformance import (
    batch_learners,
    common,
    detectors,
    learners,
    metrics,
    protocols,
    reporters,
    streams,
    suites,
    transformers,
)
from platform_core.conformance.checklist import Checklist, Outcome, Report
from platform_core.conformance.invariances import InvarianceChecks
from platform_core.conformance.samples import build_placeholder_arguments
from platform_core.contracts import Method
from platform_core.errors import SpecError
from platform_core.hookspecs import CONTRACTS
from platform_core.registry import Registry

__all__ = ["Outcome", "Report", "assert_conforms", "check", "check_invariances"]

CHECKLISTS: tuple[type[Checklist], ...] = (
    common.ComponentChecks,
    learners.LearnerChecks,
    batch_learners.BatchLearnerChecks,
    streams.StreamChecks,
    detectors.DetectorChecks,
    transformers.ResamplerChecks,
    transformers.FeatureMapChecks,
    metrics.MetricChecks,
    protocols.ProtocolChecks,
    reporters.ReporterChecks,
    suites.SuiteChecks,
)


def check(source: object, registry: Registry | None = None, *, advisory: bool = True) -> Report:
    """Run the conformance checks of a component.

    Args:
        source: A registered name, a spec, a class or an instance.
        registry: The registry that resolves names. By default, one with all installed plugins.
        advisory: Whether a learner that passes also gets the invariance checks. A violation only warns,
            but an exception fails.

    Returns:
        A report with the outcome of each check.

    Raises:
        SpecError: If `source` is not a component, or a required parameter has no value.

    Example:
        >>> check("metric:kappa").passed
        True
    """
    registry = registry or Registry().load_entry_points()
    component = _build_component(source, registry)
    checklists = [checklist for checklist in CHECKLISTS if isinstance(component, checklist.contract)]
    if len(checklists) == 1:
        bases = " or ".join(c.contract.__name__ for c in CHECKLISTS[1:] if c.contract.kind == component.kind)
        raise SpecError(f"{component.name} must be a subclass of {bases}.")
    outcomes = [outcome for checklist in checklists for outcome in checklist(component, registry).run()]
    report = Report(f"{component.kind} {component.label}", tuple(outcomes))
    if advisory and report.passed and isinstance(component, Method):
        return Report(report.subject, report.outcomes + check_invariances(component, registry).outcomes)
    return report


def check_invariances(source: object, registry: Registry | None = None) -> Report:
    """Run only the advisory invariance checks of a learner.

    Args:
        source: A registered name, a spec, a class or an instance.
        registry: The registry that resolves names. By default, one with all installed plugins.

    Returns:
        A report whose `warnings` are the violated invariances.

    Raises:
        SpecError: If `source` is not a learner.
    """
    registry = registry or Registry().load_entry_points()
    learner = _build_component(source, registry)
    if not isinstance(learner, Method):
        raise SpecError(f"Invariance checks apply to learners, got the {learner.kind} {learner.name}.")
    return Report(f"learner {learner.label}", tuple(InvarianceChecks(learner, registry).run()))


def assert_conforms(source: object) -> None:
    """Assert that a component passes every mandatory check, and raises no exception in an advisory one.

    Args:
        source: A registered name, a spec, a class or an instance.

    Raises:
        AssertionError: If a check fails. The message is the report, with advice for each failure.

    Example:
        >>> assert_conforms("metric:kappa")
    """
    __tracebackhide__ = True
    if not (report := check(source)).passed:
        raise AssertionError(str(report))


def _build_component(source: object, registry: Registry) -> Component:
    if isinstance(source, str):
        name, bracket, _ = source.partition("(")
        component_class = registry.find_entry(name.strip()).component
        return registry.build_component(
            CONTRACTS[component_class.kind],
            source,
            **({} if bracket else build_placeholder_arguments(component_class)),
        )
    if inspect.isclass(source) and issubclass(source, Component):
        return registry.build_component(source, source, **build_placeholder_arguments(source))
    if isinstance(source, Component):
        return source
    for contract in CONTRACTS.values():
        with suppress(SpecError):
            return registry.build_component(contract, source)
    raise SpecError(f"source of type {type(source).__name__} is not a component, and no adapter converts it.")
