"""The base class, assertions and report of the conformance checks."""

import inspect
import io
import pickle
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import cloudpickle
import numpy as np

from platform_core.component import Component
from platform_core.errors import Unsupported, describe_error
from platform_core.hookspecs import PROJECT_NAME
from platform_core.registry import Registry
from platform_core.utils.bounds_checks import enable_bounds_checks
from platform_core.utils.source_files import find_package_path, format_source_file


class CheckFailure(Exception):
    """Raised when a check detects a contract violation."""


class CheckSkipped(Exception):
    """Raised when a check does not apply. The message is the reason."""


@dataclass(frozen=True)
class Outcome:
    """The result of one check.

    Attributes:
        check: The name of the check.
        status: The result. A violated advisory check gives "warning", which does not fail the report.
        message: The reason for a failure or a skip, or the measurements of a passed check.
        advice: How to fix the component, if the check failed and the cause is specific to it.
    """

    check: str
    status: Literal["passed", "failed", "warning", "skipped"]
    message: str = ""
    advice: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    """The outcomes of all checks of one component.

    Attributes:
        subject: The kind and label of the component.
        outcomes: One outcome per check, in execution order.
    """

    subject: str
    outcomes: tuple[Outcome, ...]

    @property
    def failures(self) -> list[Outcome]:
        """The outcomes of the failed checks. An advisory check fails only on an exception."""
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]

    @property
    def warnings(self) -> list[Outcome]:
        """The outcomes of the violated advisory checks."""
        return [outcome for outcome in self.outcomes if outcome.status == "warning"]

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return not self.failures

    def __repr__(self) -> str:
        failed = f"fails {len(self.failures)} of {len(self.outcomes)} checks"
        passed = (
            f"passes {sum(outcome.status == 'passed' for outcome in self.outcomes)} checks and fails none"
        )
        lines = [f"{self.subject} {passed if self.passed else failed}."]
        if self.warnings:
            lines[0] += f" Advisory checks with a warning: {len(self.warnings)}."
        for outcome in self.outcomes:
            status = outcome.status.upper() if outcome.status in ("failed", "warning") else outcome.status
            lines.append(f"  {status:8}{outcome.check}{outcome.message and ': '}{outcome.message}")
            if outcome.advice:
                lines.append(f"{'':10}{outcome.advice}")
        return "\n".join(lines)


class Checklist:
    """The checks of one contract.

    Each `check_` method is a check, and its docstring is the advice that is reported when it fails. A check
    may return its measurements as text, which the report shows.
    """

    contract: ClassVar[type[Component]]
    failure_status: ClassVar[Literal["failed", "warning"]] = "failed"

    def __init__(self, component: Any, registry: Registry) -> None:
        self.component = component
        self.registry = registry
        self._results: dict[tuple[Any, ...], Any] = {}

    @classmethod
    def list_checks(cls) -> dict[str, Callable[[Any], str | None]]:
        """Return the check methods by name, in definition order."""
        members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        return {name.removeprefix("check_"): m for name, m in members.items() if name.startswith("check_")}

    def run(self) -> Iterator[Outcome]:
        """Run each check with bounds checking enabled, and yield its outcome."""
        check_names_by_error: dict[str, str] = {}
        has_passed_check = False
        for name, check in self.list_checks().items():
            advice = " ".join(str(inspect.getdoc(check)).split())
            try:
                with enable_bounds_checks():
                    measurements = self.call_cached(getattr(self, check.__name__))
            except (CheckSkipped, Unsupported) as reason:
                yield Outcome(name, "skipped", str(reason))
            except CheckFailure as failure:
                yield Outcome(name, self.failure_status, str(failure), advice)
            except (Exception, SystemExit) as error:
                message = _describe_exception(error, self.component)
                if (first_name := check_names_by_error.setdefault(message, name)) != name:
                    yield Outcome(name, "skipped", f"it raised the same exception as in {first_name}.")
                    continue
                # The advice explains an exception only if the component works without this check's input.
                # An advisory check's advice is about scores.
                is_advice_relevant = has_passed_check and self.failure_status == "failed"
                yield Outcome(name, "failed", message, advice if is_advice_relevant else "")
            else:
                has_passed_check = True
                yield Outcome(name, "passed", measurements or "")

    def call_cached[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(*arguments)`, caching the result or the exception for all checks."""
        key = (function, *arguments)
        if key not in self._results:
            try:
                self._results[key] = function(*arguments)
            except Exception as error:
                self._results[key] = error
        if isinstance(self._results[key], Exception):
            raise self._results[key]
        result: T = self._results[key]
        return result

    def is_successful(self, function: Callable[..., object], *arguments: Any) -> bool:
        """Return whether the cached call `function(*arguments)` raises no exception."""
        try:
            self.call_cached(function, *arguments)
        except Exception:
            return False
        return True

    def require_check(self, check: Callable[[], None]) -> None:
        """Skip the current check if `check` fails, so that a defect is reported under one name only."""
        if not self.is_successful(check):
            raise CheckSkipped(f"requires {check.__name__.removeprefix('check_')} to pass first.")


def expect_true(condition: object, message: str) -> None:
    """Raise `CheckFailure` with `message` unless `condition` is true."""
    if not condition:
        raise CheckFailure(message)


def expect_same(first: Any, second: Any, description: str) -> None:
    """Raise `CheckFailure` unless the arrays `first` and `second` are equal up to rounding."""
    first = np.asarray(first, np.float64)
    second = np.asarray(second, np.float64)
    expect_true(first.shape == second.shape, f"{description}: shape {first.shape} versus {second.shape}.")
    if len(rows := find_differing_rows(first, second)):
        row = rows[0]
        raise CheckFailure(
            f"{description}: row {row} is {first[row].round(6)} versus {second[row].round(6)}."
        )


def find_differing_rows(first: Any, second: Any) -> Any:
    """Return the indices of the rows in which `first` and `second` differ beyond rounding."""
    close = np.isclose(first, second, rtol=1e-6, atol=1e-9, equal_nan=True)
    return np.flatnonzero(~close.all(axis=tuple(range(1, close.ndim))))


def expect_probabilities(proba: Any, n_rows: int, n_classes: int) -> None:
    """Raise `CheckFailure` unless `proba` has `n_rows` distributions over `n_classes` classes."""
    proba = np.asarray(proba, np.float64)
    expect_true(
        proba.shape == (n_rows, n_classes),
        f"for {n_rows} rows and {n_classes} classes, the probabilities have shape {proba.shape}.",
    )
    valid = (proba >= 0).all(axis=1) & (abs(proba.sum(axis=1) - 1) < 1e-6)
    expect_true(valid.all(), f"row {valid.argmin()} got the probabilities {proba[valid.argmin()]}.")


def expect_unmodified(call: Callable[..., object], *arrays: Any) -> None:
    """Raise `CheckFailure` if `call` modifies any of `arrays`."""
    copies = [array.copy() for array in arrays]
    call(*copies)
    for array, copy in zip(arrays, copies, strict=True):
        expect_same(array, copy, "an input array was modified")


def copy_by_pickling[T](value: T) -> T:
    """Return a copy of `value` from a pickle round trip.

    Classes are pickled by reference: unpickling a notebook's class by value would freeze its globals.
    """
    cloudpickle.dumps(value)  # the classes must be picklable too
    file = io.BytesIO()
    classes: dict[int, type] = {}

    class ClassReferencePickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, item: object) -> int | None:
            return id(classes.setdefault(id(item), item)) if isinstance(item, type) else None

    class ClassReferenceUnpickler(pickle.Unpickler):
        def persistent_load(self, key: int) -> object:
            return classes[key]

    ClassReferencePickler(file).dump(value)
    file.seek(0)
    copy: T = ClassReferenceUnpickler(file).load()
    return copy


def _describe_exception(error: BaseException, component: object) -> str:
    """Return the message of `error`, with its location if the traceback has a frame in the author's code."""
    frames = list(traceback.extract_tb(error.__traceback__))
    excluded_packages = ["platform_core", "numba"]
    if type(component).__module__.partition(".")[0] != PROJECT_NAME:
        excluded_packages.append(PROJECT_NAME)
    frames = [frame for frame in frames if not find_package_path(frame.filename, excluded_packages)]
    # The first external file is the component author's; deeper frames are in libraries.
    external_files = [f.filename for f in frames if not find_package_path(f.filename, [PROJECT_NAME])]
    frames = [frame for frame in frames if frame.filename in external_files[:1]] or frames
    message = f"it raised {describe_error(error)}"
    if not frames:
        return message
    frame = frames[-1]
    return f"{message} ({format_source_file(frame.filename)}, line {frame.lineno}, in {frame.name})"
