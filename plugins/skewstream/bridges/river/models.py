"""Cloning, seeding and formatting of river objects."""

import inspect
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from platform_core import Component
from platform_core.fingerprints.digests import compute_fingerprint

_COMPOSITION_OPERATORS = {"steps": " | ", "_transformers": " + "}
"""The operators of a pipeline and a transformer union, by the attribute that holds their parts."""


class RiverProviderMixin(Component):
    """Mixin for a component that is implemented by the river class named in `provider`."""

    provider: ClassVar[str]
    """The dotted name of river's class, such as "river.drift.binary.DDM"."""

    def create_river_model(self, **arguments: Any) -> Any:
        """Return an instance of the `provider` class, constructed with `arguments`."""
        return resolve_name(self.provider)(**arguments)

    def identity(self) -> object:
        return self.arguments, get_river_version()


class RiverModelMixin(Component):
    """Mixin for a component that wraps a user-supplied river `model` and derives its spec from it."""

    model: Any

    @property
    def spec(self) -> str:
        return f"river.{format_model(self.model)}"

    def identity(self) -> object:
        # The model's state is excluded: runs start untrained, and unseeded state is random.
        return _get_hyperparameters(self.model), get_river_version()


@cache
def get_river_version() -> str:
    return version("river")


def get_final_step(model: Any) -> Any:
    """Return the last step of `model` if it is a pipeline, else `model`."""
    while hasattr(model, "steps"):
        model = list(model.steps.values())[-1]
    return model


def clone_with_seeds(value: Any, rng: np.random.Generator, nominal: Sequence[str] = ()) -> Any:
    """Return an untrained copy of the model `value`, with every nested seed of None drawn from `rng`.

    Trees without `nominal_attributes` get `nominal`, since they treat all other features as numeric.
    """
    if type(value) in (list, tuple):
        return type(value)(clone_with_seeds(item, rng, nominal) for item in value)
    if not _is_model(value):
        return value
    arguments = {
        name: clone_with_seeds(argument, rng, nominal) for name, argument in _get_arguments(value).items()
    }
    for name, argument in arguments.items():
        if argument is None and "seed" in name.split("_"):  # some generators have seed_model and seed_sample
            arguments[name] = int(rng.integers(2**31))
    if nominal and arguments.get("nominal_attributes", ()) is None:
        arguments["nominal_attributes"] = list(nominal)
    return value.clone(arguments) if hasattr(value, "clone") else type(value)(**arguments)


def format_model(value: Any) -> str:
    """Format the model `value` on one line, with its non-default arguments."""
    if type(value) in (list, tuple):
        return f"[{', '.join(map(format_model, value))}]"
    if not _is_model(value):
        return str(getattr(value, "__name__", None) or " ".join(repr(value).split()))
    arguments = _get_arguments(value)
    for attribute_name, operator in _COMPOSITION_OPERATORS.items():
        if hasattr(value, attribute_name):
            return operator.join(map(format_model, arguments.values()))
    defaults = _get_default_arguments(type(value))
    changed = [
        format_model(argument).strip("[]")
        if name == "_POSITIONAL_ARGS"
        else f"{name}={format_model(argument)}"
        for name, argument in arguments.items()
        if name not in defaults
        or compute_fingerprint(_get_hyperparameters(argument))
        != compute_fingerprint(_get_hyperparameters(defaults[name]))
    ]
    return type(value).__name__ + (f"({', '.join(changed)})" if changed else "")


def _is_model(value: Any) -> bool:
    return hasattr(value, "_get_params") and not inspect.isclass(value)


def _get_arguments(model: Any) -> dict[str, Any]:
    """Return the arguments for `model.clone`. Unlike in `_get_params`, nested models are instances."""
    for attribute_name in _COMPOSITION_OPERATORS:
        if hasattr(model, attribute_name):
            return dict(getattr(model, attribute_name))
    return {
        name: getattr(model, name) if _is_model(getattr(model, name, None)) else argument
        for name, argument in model._get_params().items()
    }


def _get_hyperparameters(value: Any) -> object:
    if type(value) in (list, tuple):
        return [_get_hyperparameters(item) for item in value]
    if _is_model(value):
        return type(value), {
            name: _get_hyperparameters(argument) for name, argument in _get_arguments(value).items()
        }
    return value


def _get_default_arguments(cls: type) -> dict[str, Any]:
    """Return the defaults of `cls`, from an instance if possible: river replaces many None defaults."""
    parameters = inspect.signature(cls).parameters.values()
    if any(p.default is p.empty for p in parameters):
        return {p.name: p.default for p in parameters if p.default is not p.empty}
    return _get_arguments(cls())
