"""Forms generated from parameter declarations, so that no component needs its own widget code."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ipywidgets import Box, Checkbox, Dropdown, Text, ToggleButton, Widget

from platform_core import Component, Parameter, SpecError
from platform_core.registry import Registry
from platform_core.specs import Spec
from skewstream.studio import values
from skewstream.studio.choices import find_equivalent_spec, get_default_argument
from skewstream.studio.layout import (
    create_box,
    create_button,
    create_text,
    format_element,
    observe_value,
    replace_children,
)
from skewstream.studio.widgets import ChipSelector

ChangeCallback = Callable[[Any], object]


class ParameterForm(Box):
    """A field per parameter. After an edit, `on_change` receives the non-default arguments."""

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        arguments: Mapping[str, Any],
        registry: Registry,
        on_change: Callable[[dict[str, Any]], object],
    ) -> None:
        self.arguments = dict(arguments)
        self._on_change = on_change
        self.fields = {
            name: ParameterField(
                parameter,
                arguments.get(name, get_default_argument(parameter)),
                registry,
                partial(self._set_argument, name),
            )
            for name, parameter in sorted(parameters.items(), key=lambda item: _get_sort_key(item[1]))
        }
        super().__init__(list(self.fields.values()), _dom_classes=["ss-form"])

    def set_field_options(self, options: Mapping[str, Sequence[Any]]) -> None:
        """Give fields a fixed list of `options` that no declaration has, such as a file's columns."""
        for name in options.keys() & self.fields.keys():
            self.fields[name].set_options(list(options[name]))

    def require_valid(self) -> None:
        """Raise `SpecError` if a field shows a validation error."""
        for name, field in self.fields.items():
            if field.validation_error:
                raise SpecError(f"{name}: {field.validation_error}")

    def _set_argument(self, name: str, value: Any) -> None:
        parameter = self.fields[name].parameter
        arguments = self.arguments | {name: value}
        if value == get_default_argument(parameter) and not parameter.field.is_required():
            del arguments[name]
        # `tuned_on` has no field. Without it, an edited learner could be scored on its tuning rows.
        self.arguments = {name: arguments[name] for name in [*self.fields, "tuned_on"] if name in arguments}
        self._on_change(self.arguments)


def _get_sort_key(parameter: Parameter) -> tuple[bool, bool]:
    """Sort required parameters first, and nested components last because each fills a whole row."""
    return not parameter.field.is_required(), parameter.contract is not None


class ParameterField(Box):
    """A control, above the parameter's description or its validation error."""

    def __init__(
        self, parameter: Parameter, value: Any, registry: Registry, on_change: ChangeCallback
    ) -> None:
        super().__init__(_dom_classes=["ss-field"])
        self.parameter = parameter
        self._registry = registry
        self._on_change = on_change
        self.value = value if parameter.contract else values.convert_specs_to_text(value)
        self.note = create_text("note")
        self._options = values.get_literal_options(parameter)
        self._render_children()
        self._update_help_text(self.value is not None)

    def set_options(self, options: list[Any]) -> None:
        if options != self._options and self.comm:
            self._options = options
            self._render_children()

    def _render_children(self) -> None:
        self.control = self._make_control()
        if self.control.has_trait("description"):  # the view of any other widget fails on a tooltip
            self.control.tooltip = self.parameter.field.description
        has_label = self.control.has_trait("description") or isinstance(self.control, ComponentSelector)
        label = [] if has_label else [create_text("label", self.parameter.name)]
        replace_children(self, [*label, self.control, self.note])
        if isinstance(self.control, Box | ChipSelector):
            self.add_class("ss-wide")

    def _make_control(self) -> Widget:
        parameter = self.parameter
        name = parameter.name
        value = self.value
        items = value if isinstance(value, list) else [] if value is None else [value]
        if self._options and values.supports_list(parameter):
            return self._make_chips(items)
        if contract := parameter.contract:
            if values.is_list(parameter):
                return ComponentListEditor(name, contract, items, self._registry, self._set_value)
            return ComponentSelector(
                name, contract, value, self._registry, self._set_value, values.is_optional(parameter)
            )
        if values.is_boolean(parameter):
            return observe_value(Checkbox(bool(value), description=name, indent=False), self._set_value)
        if self._options:
            return self._make_dropdown()
        placeholder = "optional" if values.is_optional(parameter) else ""
        if parameter.field.is_required():
            placeholder = "required"
        entry_widget = Text(
            values.to_text(parameter, value),
            description=name,
            placeholder=placeholder,
            continuous_update=False,
        )
        return observe_value(entry_widget, self._set_text)

    def _make_chips(self, items: list[Any]) -> Widget:
        options = {str(option): option for option in [*self._options, *items]}
        empty_value: Any = None if values.is_optional(self.parameter) else []
        return observe_value(
            ChipSelector(options=list(options), value=list(map(str, items))),
            lambda labels: self._set_value([options[label] for label in labels] or empty_value),
        )

    def _make_dropdown(self) -> Widget:
        default = get_default_argument(self.parameter)
        is_optional = values.is_optional(self.parameter)
        options: list[Any] = []
        for value in [default, None, self.value] if is_optional else [default, self.value]:
            if value not in [*self._options, *options]:
                options.append(value)
        options += self._options
        blank_label = "(default)" if default in (None, "") else "(none)"
        labels = [blank_label if option in (None, "") else str(option) for option in options]
        indexed_labels = [(label, index) for index, label in enumerate(labels)]
        dropdown = Dropdown(
            options=indexed_labels, index=options.index(self.value), description=self.parameter.name
        )
        return observe_value(dropdown, lambda index: self._set_value(options[index]))

    def _set_text(self, text: str) -> None:
        try:
            value = values.from_text(self.parameter, text)
        except SpecError as error:
            return self._set_value(text, str(error))
        normalised_text = values.to_text(self.parameter, value)
        is_valid = not values.get_validation_error(self.parameter, value)
        if is_valid and normalised_text != text:
            self.control.value = normalised_text  # shows how the text was read, and calls this again
            return None
        return self._set_value(value)

    def _set_value(self, value: Any, parse_error: str = "") -> None:
        self.value = value
        self._update_help_text(True, parse_error)
        self._on_change(value)

    def _update_help_text(self, should_validate: bool, parse_error: str = "") -> None:
        self.validation_error = parse_error or (
            values.get_validation_error(self.parameter, self.value)
            if should_validate and not self.parameter.contract
            else ""
        )
        description = self.parameter.field.description or ""
        self.note.value = format_element(
            "span", "error" if self.validation_error else "plain", self.validation_error or description
        )
        if self.validation_error:
            self.add_class("ss-invalid")
        else:
            self.remove_class("ss-invalid")


class ComponentSelector(Box):
    """A dropdown of components, such as base learners, and a form that is built when it is expanded."""

    def __init__(
        self,
        name: str,
        contract: type[Component],
        value: Any,
        registry: Registry,
        on_change: ChangeCallback,
        optional: bool = False,
    ) -> None:
        self._kind = contract.kind
        self._registry = registry
        self._on_change = on_change
        self._initial_value = value
        self._spec = None if value is None else find_equivalent_spec(value, contract, registry)
        self._initial_name = self._spec.name if self._spec else "(none)" if value is None else str(value)
        names = [
            entry.component.name
            for entry in registry.iter_entries(contract.kind)
            if issubclass(entry.component, contract)
        ]
        options = sorted({self._initial_name, *names})
        if optional:
            options = list(dict.fromkeys(["(none)", *options]))
        self.menu = observe_value(
            Dropdown(options=options, value=self._initial_name, description=name), self._select_component
        )
        self.toggle = observe_value(ToggleButton(description="Settings"), lambda _: self._render_children())
        self._form_box = create_box("inner")
        self._initial_spec = self._spec
        self._retained_arguments: dict[tuple[str, str | None], Any] = {}
        super().__init__(
            [create_box("line", self.menu, self.toggle), self._form_box], _dom_classes=["ss-nested"]
        )
        self._render_children()

    def _select_component(self, name: str) -> None:
        self._retain_arguments()
        is_component = self._registry.has_component(self._kind, name)
        is_initial = name == self._initial_name
        self._spec = self._create_spec(name) if is_component else None
        value = self._initial_value if is_initial and self._spec == self._initial_spec else self._spec
        if self.toggle.value:
            self._render_children()
        self.toggle.value = True
        self._on_change(value)

    def _get_parameters(self, name: str) -> dict[str, Parameter]:
        return self._registry.find_entry(name, self._kind).component.get_parameters()

    def _retain_arguments(self) -> None:
        """Record the current arguments. Parameters with equal names and descriptions share a value."""
        if self._spec:
            for name, parameter in self._get_parameters(self._spec.name).items():
                key = (name, parameter.field.description)
                self._retained_arguments.pop(key, None)
                if name in self._spec.arguments:
                    self._retained_arguments[key] = self._spec.arguments[name]

    def _create_spec(self, component_name: str) -> Spec:
        """Return the spec of `component_name` with the retained arguments, such as a generator's `length`."""
        arguments = {
            name: self._retained_arguments[key]
            for name, parameter in self._get_parameters(component_name).items()
            if (key := (name, parameter.field.description)) in self._retained_arguments
        }
        return Spec(component_name, arguments)

    def _render_children(self) -> None:
        """Show the form if it is expanded, and otherwise the explicit arguments."""
        children = []
        self.toggle.disabled = True
        if spec := self._spec:
            component = self._registry.find_entry(spec.name, self._kind).component
            self.toggle.disabled = not component.get_parameters()
            if self.toggle.value:
                self.form = ParameterForm(
                    component.get_parameters(), spec.arguments, self._registry, self._set_arguments
                )
                children = [create_text("note", component.get_summary()), self.form]
            elif spec.arguments:
                children = [create_text("given", str(spec))]
        replace_children(self._form_box, children)

    def _set_arguments(self, arguments: dict[str, Any]) -> None:
        self._spec = Spec(self.menu.value, arguments)
        self._on_change(self._spec)


class ComponentListEditor(Box):
    """A list of components, such as the concepts of a scenario."""

    def __init__(
        self,
        name: str,
        contract: type[Component],
        items: list[Any],
        registry: Registry,
        on_change: ChangeCallback,
    ) -> None:
        super().__init__(_dom_classes=["ss-nested-list"])
        self._name = name
        self._contract = contract
        self._registry = registry
        self._on_change = on_change
        self._items = list(items)
        self._render_children()

    def _render_children(self) -> None:
        self.entries = [
            ComponentSelector(
                f"{index + 1}", self._contract, item, self._registry, partial(self._set_item, index)
            )
            for index, item in enumerate(self._items)
        ]
        cards = [
            create_box("item", entry, create_button("Remove", partial(self.remove_item, index), "quiet"))
            for index, entry in enumerate(self.entries)
        ]
        replace_children(self, [*cards, create_button(f"Add to {self._name}", self.append_item)])

    def _set_item(self, index: int, value: Any) -> None:
        self._items[index] = value
        self._on_change(list(self._items))

    def append_item(self) -> None:
        """Append a copy of the last item, because adjacent items usually differ in one parameter."""
        self._items.append(self._items[-1] if self._items else None)
        self._render_children()
        self.entries[-1].toggle.value = True
        self._on_change(list(self._items))

    def remove_item(self, index: int) -> None:
        del self._items[index]
        self._render_children()
        self._on_change(list(self._items))
