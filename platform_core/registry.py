"""Plugin discovery, and construction of components from names and specs."""

import importlib
import inspect
import logging
import re
import site
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from itertools import chain, islice
from typing import Any, cast

import pluggy

from platform_core.component import Component, Parameter
from platform_core.contracts import Method
from platform_core.errors import DataError, SpecError, describe_error, format_suggestion
from platform_core.hookspecs import CONTRACTS, PROJECT_NAME, Adapter, Hooks, PeekedIterator
from platform_core.specs import Spec, parse_spec
from platform_core.utils.garbage_collection import throttle_garbage_collection

LOCAL_PLUGIN = "local"
"""The plugin name of components that were added with `Registry.register`."""


@dataclass(frozen=True)
class RegistryEntry:
    """A registered `component` class and the name of the `plugin` that provides it."""

    component: type[Component]
    plugin: str


@dataclass(frozen=True)
class PluginProblem:
    """The reason (`message`) why a `plugin`, or one of its components, was not registered."""

    plugin: str
    message: str

    def __str__(self) -> str:
        return f"Plugin {self.plugin}: {self.message}"


class Registry:
    """The available components, by kind and name.

    A plugin that fails to load, or a name collision, is recorded in `problems` and affects no other plugin.
    """

    def __init__(self) -> None:
        self.problems: list[PluginProblem] = []
        self._entries: dict[str, dict[str, RegistryEntry]] = {kind: {} for kind in CONTRACTS}
        self._adapters: list[Adapter] = []
        self._loaded: set[str] = set()

    @throttle_garbage_collection()
    def load_entry_points(self) -> Registry:
        """Load each installed plugin that is not loaded yet, and return `self`. Call it after an install."""
        for directory in site.getsitepackages():  # an editable install's .pth file is read only at start-up
            site.addsitedir(directory)
        importlib.invalidate_caches()
        installed_plugins = [
            (entry_point.dist.name if entry_point.dist else entry_point.name, entry_point)
            for entry_point in entry_points(group=PROJECT_NAME)
        ]
        # Built-in plugins load first, so that an installed plugin never shadows a built-in name.
        for plugin, entry_point in sorted(
            installed_plugins, key=lambda item: (item[0] != PROJECT_NAME, item[0], item[1].name)
        ):
            if entry_point.value in self._loaded:
                continue
            self.problems = [
                problem
                for problem in self.problems
                if not problem.message.startswith(f"{entry_point.value} ")
            ]
            try:
                self.add_plugin(entry_point.load(), plugin)
                self._loaded.add(entry_point.value)
            except (Exception, SystemExit) as error:
                self.problems.append(
                    PluginProblem(plugin, f"{entry_point.value} did not load. {describe_error(error)}")
                )
        return self

    def add_plugin(self, hooks: object, plugin: str) -> None:
        """Register the components that a plugin's hooks return.

        Args:
            hooks: A module or object with `hookimpl` functions.
            plugin: The plugin's name in listings and messages.
        """
        manager = pluggy.PluginManager(PROJECT_NAME)
        manager.add_hookspecs(Hooks)
        manager.register(hooks)
        manager.check_pending()
        components_by_kind = {kind: _call_hook(manager, f"register_{kind}s") for kind in CONTRACTS}
        self._adapters += _call_hook(manager, "register_adapters")
        for kind, components in components_by_kind.items():
            for component in components:
                if not (inspect.isclass(component) and issubclass(component, CONTRACTS[kind])):
                    reason = f"{component!r} is not a subclass of {CONTRACTS[kind].__name__}."
                    self.problems.append(PluginProblem(plugin, reason))
                elif existing := self._entries[kind].get(component.name):
                    reason = f"its {kind} {component.name} is ignored: {existing.plugin} has that name."
                    self.problems.append(PluginProblem(plugin, reason))
                else:
                    self._entries[kind][component.name] = RegistryEntry(component, plugin)

    def register(self, component: type[Component]) -> None:
        """Register the class `component` under its name.

        It replaces an earlier class registered this way, as when a notebook cell is run again.

        Raises:
            SpecError: If `component` does not subclass a contract, or a plugin already uses its name.
        """
        if not (inspect.isclass(component) and issubclass(component, tuple(CONTRACTS.values()))):
            raise SpecError(f"Expected a component class, such as a Learner subclass, got {component!r}.")
        existing = self._entries[component.kind].get(component.name)
        if existing and existing.plugin != LOCAL_PLUGIN:
            raise SpecError(f"{existing.plugin} already has a {component.kind} named {component.name}.")
        self._entries[component.kind][component.name] = RegistryEntry(component, LOCAL_PLUGIN)

    def iter_entries(self, kind: str | None = None) -> Iterator[RegistryEntry]:
        """Yield the entries of `kind`, or of all kinds if it is None, ordered by kind and name."""
        for entry_kind in self._entries if kind is None else [self._validate_kind(kind)]:
            yield from (entry for _, entry in sorted(self._entries[entry_kind].items()))

    def has_component(self, kind: str, name: str) -> bool:
        """Return whether a component of `kind` is registered under `name`."""
        return name in self._entries[kind]

    def list_presets(self) -> dict[str, list[str]]:
        """Return the names of the learners in each preset, such as `survey`."""
        members: dict[str, list[str]] = {}
        for entry in self.iter_entries("learner"):
            for preset in cast(type[Method], entry.component).presets:
                members.setdefault(preset, []).append(entry.component.name)
        return {name: members[name] for name in sorted(members) if not self.has_component("learner", name)}

    def expand_presets(self, learners: Iterable[Any]) -> list[Any]:
        """Return `learners` with each name of a preset replaced by the names of its members."""
        presets = self.list_presets()
        return [
            member
            for learner in learners
            for member in (presets.get(learner.strip(), [learner]) if isinstance(learner, str) else [learner])
        ]

    def list_metric_synonyms(self) -> dict[str, str]:
        """Return the name of the metric that declares each synonym. Subclasses do not inherit synonyms."""
        return {
            synonym: entry.component.name
            for entry in self.iter_entries("metric")
            for synonym in vars(entry.component).get("synonyms", ())
        }

    def find_entry(self, name: str, kind: str | None = None) -> RegistryEntry:
        """Return the entry registered under a name.

        Args:
            name: The component's name, optionally prefixed with its kind, as in `learner:sea`.
            kind: The kind to search, or None for all kinds.

        Raises:
            SpecError: If the name is unknown, or ambiguous between kinds.
        """
        if ":" in name:
            kind, name = name.split(":", 1)
        candidates = list(self.iter_entries(kind))
        matches = [entry for entry in candidates if entry.component.name == name]
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = " or ".join(f"{entry.component.kind}:{name}" for entry in matches)
            raise SpecError(f"{name} is ambiguous: write {choices}.")
        known_names = {entry.component.name for entry in candidates}
        hint = format_suggestion(name, known_names, self.list_metric_synonyms())
        if other_kinds := [other for other in self._entries if self.has_component(other, name)]:
            hint = f"That is a {other_kinds[0]}."
        if kind == "learner" and (members := self.list_presets().get(name)):
            hint = f"That is a preset of {len(members)} learners, valid only as an unnamed item of a list."
        problems = "".join(f" {problem}" for problem in self.problems)
        raise SpecError(f"There is no {kind or 'component'} named {name!r}. {hint}{problems}")

    def build_component[C: Component](self, contract: type[C], source: object, /, **arguments: Any) -> C:
        """Return a new component without state.

        Args:
            contract: The required base class, such as `Learner`.
            source: A spec, a component class or instance, or an object that an adapter converts.
            **arguments: Parameter values, which override those of `source`.

        Raises:
            SpecError: If `source` or an argument is invalid, or cannot be adapted to `contract`.
        """
        if isinstance(source, str):
            source = self._parse_source(contract.kind, source)
        if isinstance(source, Spec):
            arguments = source.arguments | arguments
            source = self.find_entry(source.name, contract.kind).component
        if inspect.isclass(source) and issubclass(source, Component):
            component = source(**self._build_arguments(source, arguments))
        else:
            component = source if isinstance(source, Component) else self._adapt_source(contract, source)
            component = component.clone(**self._build_arguments(type(component), arguments))
        return (
            component if isinstance(component, contract) else cast(C, self._adapt_source(contract, component))
        )

    def _parse_source(self, kind: str, text: str) -> object:
        text = text.strip().removeprefix(f"{kind}:")
        name_match = re.match(r"(\w+)\s*(\(|$)", text)
        if name_match and self.has_component(kind, name_match[1]):
            return parse_spec(text)
        return self._apply_adapters(kind, text) or parse_spec(text)

    def _apply_adapters(self, kind: str, source: object) -> Component | None:
        converted = (adapter.convert(source) for adapter in self._adapters if adapter.kind == kind)
        return next((component for component in converted if component is not None), None)

    def _adapt_source(self, contract: type[Component], source: object) -> Component:
        component = self._apply_adapters(contract.kind, source)
        if component is None and isinstance(source, Iterator):
            if not (head := list(islice(source, 1))):
                raise DataError("The source has no items. An iterator can be consumed only once.")
            component = self._apply_adapters(contract.kind, PeekedIterator(head[0], chain(head, source)))
            if component is None and contract.kind == "generator":
                raise DataError(f"An iterator must yield tables, paths or (x, y) pairs, got {head[0]!r:.80}.")
        if component is None or (isinstance(source, Component) and not isinstance(component, contract)):
            subject = source.spec if isinstance(source, Component) else f"A {type(source).__name__}"
            raise SpecError(f"{subject} cannot be used as a {contract.__name__}.")
        return component

    def _build_arguments(self, owner: type[Component], arguments: dict[str, Any]) -> dict[str, Any]:
        parameters = owner.get_parameters()
        return {name: self.build_argument(parameters.get(name), value) for name, value in arguments.items()}

    def build_argument(self, parameter: Parameter | None, value: Any) -> Any:
        """Return `value` with the components that `parameter` declares built from their sources."""
        if type(value) in (list, tuple):
            return [self.build_argument(parameter, item) for item in value]
        if type(value) is dict:
            return {key: self.build_argument(parameter, item) for key, item in value.items()}
        if parameter and parameter.contract and value is not None:
            return self.build_component(parameter.contract, value)
        return str(value) if isinstance(value, Spec) else value  # unquoted string: variant=survey

    def _validate_kind(self, kind: str) -> str:
        if kind not in self._entries:
            raise SpecError(
                f"There is no kind of component named {kind!r}. {format_suggestion(kind, self._entries)}"
            )
        return kind


def _call_hook(manager: pluggy.PluginManager, hook_name: str) -> list[Any]:
    return [item for result in getattr(manager.hook, hook_name)() for item in result]


@cache
def get_default_registry() -> Registry:
    """Return the process-wide registry of installed and locally registered components."""
    return load_plugins(Registry())


def load_plugins(registry: Registry) -> Registry:
    """Load the installed plugins into `registry`, and log a warning for each that fails."""
    for problem in registry.load_entry_points().problems:
        logging.getLogger("skewstream").warning("%s", problem)
    return registry
