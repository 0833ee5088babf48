"""The base of the Streams and Learners tabs: a catalog, the selected items and an editor."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ipywidgets import Box, Text, Widget

from platform_core import Component, SpecError
from platform_core.hookspecs import PROJECT_NAME
from platform_core.registry import Registry, RegistryEntry
from platform_core.specs import Spec
from skewstream.studio.choices import ExperimentItem, expand_sweep, find_nested_parameters
from skewstream.studio.forms import ParameterForm
from skewstream.studio.layout import (
    MessageBanner,
    create_box,
    create_button,
    create_text,
    format_element,
    observe_value,
    replace_children,
    set_visible,
)
from skewstream.studio.messages import rewrite_remedies
from skewstream.studio.sweep import SweepControls
from skewstream.studio.validation import ValidationMessage
from skewstream.studio.widgets import ListRow, ListWidget


def create_catalog_row(entry: RegistryEntry) -> ListRow:
    """Return the catalog row of `entry`, grouped by its family ("branch: leaf") or else by its plugin."""
    component = entry.component
    branch, _, leaf = component.family.partition(": ")
    group = branch or ("suites" if component.kind == "suite" else entry.plugin)
    key = f"{component.kind}:{component.name}"
    keywords = f"{component.paper} {entry.plugin}"
    return ListRow(key, component.name, component.get_summary(), group=group, leaf=leaf, keywords=keywords)


def create_description(entry: RegistryEntry) -> Widget:
    component = entry.component
    facts = [
        component.family,
        component.paper,
        f"from {entry.plugin}" if entry.plugin != PROJECT_NAME else "",
    ]
    widget = create_text("introduction")
    widget.value = (
        format_element("div", "name", component.name)
        + format_element("div", "summary", component.get_summary())
        + format_element("div", "facts", " · ".join(filter(None, facts)))
    )
    paragraphs = re.split(r"\n\n(?=\w+:\n)", component.get_docstring())[0].split("\n\n")[1:]
    if paragraphs:  # those after the summary and before any section, such as a data set's licence
        content = (format_element("p", "plain", paragraph) for paragraph in paragraphs)
        widget.value += format_element(
            "details", "details", format_element("summary", "cause", "More"), *content
        )
    return widget


class SelectionTab(Box):
    """Selecting a catalog entry opens a draft. An item of the experiment is edited in place."""

    contract: type[Component]
    kinds: tuple[str, ...]
    noun: str

    def __init__(self, registry: Registry, on_change: Callable[[], object]) -> None:
        super().__init__(_dom_classes=["ss-columns", f"ss-{self.noun}s"])
        self.registry = registry
        self._on_change = on_change
        self.choices: list[ExperimentItem] = []
        self.current: ExperimentItem | None = None
        self.form: ParameterForm | None = None
        self._messages: dict[ExperimentItem, ValidationMessage] = {}
        self.banner = MessageBanner()
        self.sweep_banner = MessageBanner()
        self.catalog = ListWidget(
            {"select": self.open_draft, "add": lambda key: self.add(self.create_draft(key))},
            search=f"Search {self.noun}s",
            _dom_classes=["ss-catalog"],
        )
        self.selection_list = ListWidget(
            {
                "select": self._create_row_handler(self.open_choice),
                "copy": self._create_row_handler(lambda choice: self.add(replace(choice, name=""))),
                "remove": self._create_row_handler(self.remove_choice),
            },
            empty=f"No {self.noun} yet. Press + beside one in the catalog.",
            _dom_classes=["ss-selection"],
        )
        self._editor = create_box("editor")
        self._extras = create_box("extras")

    def build_layout(self, shortcuts: Iterable[Widget], *extra_widgets: Widget) -> None:
        heading = create_box(
            "line",
            create_text("heading", "In this experiment"),
            create_button("Clear", lambda: self.load([]), "quiet"),
        )
        self._description_box = create_box("editor")
        self._card = create_box(
            "card", self._description_box, *extra_widgets, self._editor, self._extras, self.sweep_banner
        )
        self.children = [
            create_box("side", *shortcuts, create_text("heading", "Catalog"), self.catalog),
            create_box("main", heading, self.selection_list, self.banner, self._card),
        ]
        self.refresh()

    def refresh(self) -> None:
        """Reload the catalog from the registry."""
        entries = [entry for kind in self.kinds for entry in self.registry.iter_entries(kind)]
        # Groups are ordered by the smallest sort key of their members.
        groups = dict.fromkeys(
            create_catalog_row(entry).group for entry in sorted(entries, key=self.get_sort_key)
        )
        group_order = {group: index for index, group in enumerate(groups)}
        self.catalog.set_rows(
            sorted(map(create_catalog_row, entries), key=lambda row: (group_order[row.group], row.leaf))
        )

    def get_sort_key(self, entry: RegistryEntry) -> tuple[Any, ...]:
        """Return the sort key of `entry`. Third-party components precede the built-in ones."""
        return (entry.plugin == PROJECT_NAME,)

    def create_draft(self, key: str) -> ExperimentItem:
        component = self.registry.find_entry(key).component
        return ExperimentItem(component.name, component.kind, Spec(component.name))

    def open_draft(self, key: str) -> None:
        self.open_choice(self.create_draft(key))
        self.catalog.selected = key

    def load(self, items: Iterable[Any]) -> None:
        self.choices = [ExperimentItem.from_item(item, self.contract, self.registry) for item in items]
        self._update_selection(self.choices[0] if self.choices else None)

    def add(self, *choices: ExperimentItem) -> None:
        self.choices = [*self.choices, *choices]
        self._update_selection(choices[-1])

    def remove_choice(self, choice: ExperimentItem) -> None:
        self.choices = [other for other in self.choices if other is not choice]
        self._update_selection(next(iter(self.choices), None) if choice is self.current else self.current)

    def sweep_parameter(self, path: str, values: str) -> None:
        """Replace the current item with a copy for each of the `values` of the parameter at `path`."""
        choice = self.current
        assert choice and choice.spec
        specs = expand_sweep(choice.spec, choice.kind, path, values, self.registry)
        for assignment, spec in specs.items():
            try:
                self.registry.build_component(self.contract, str(spec))
            except SpecError as error:
                raise SpecError(f"Nothing was changed, because {assignment} is invalid. {error}") from None
        copies = [
            ExperimentItem(str(spec), choice.kind, spec, choice.name and f"{choice.name} ({assignment})")
            for assignment, spec in specs.items()
        ]
        index = self.choices.index(choice) if choice in self.choices else len(self.choices)
        self.choices = [*self.choices[:index], *copies, *self.choices[index + 1 :]]
        self._update_selection(copies[0])

    def show_validation(self, messages: dict[ExperimentItem, ValidationMessage]) -> None:
        """Show the validation message of each item."""
        self._messages = messages
        self._render_selected_items()

    def open_choice(self, choice: ExperimentItem | None) -> None:
        self.current = choice
        self.form = None
        self._clear_banners()
        self.selection_list.selected = choice.key if choice else ""
        self.catalog.selected = ""
        set_visible(self._card, choice)
        header = []
        body = []
        if choice and choice.spec:
            entry = self.registry.find_entry(choice.spec.name, choice.kind)
            self.form = ParameterForm(
                entry.component.get_parameters(), choice.spec.arguments, self.registry, self._set_arguments
            )
            header = [create_description(entry)]
            body = [self.form]
            if choice not in self.choices:
                header.append(create_button("Add to experiment", lambda: self.add(choice), "primary"))
        elif choice:
            header = [
                create_text("summary", "This was given as an object, so its settings cannot be edited here.")
            ]
        replace_children(self._description_box, [create_box("line top", *header)])
        replace_children(self._editor, body)
        replace_children(self._extras, self._make_extras(choice) if choice and choice.kind != "suite" else [])
        self.on_choice_opened()

    def on_choice_opened(self) -> None:
        """Handle a change of the current item or of its arguments. Subclasses override this."""

    def _make_extras(self, choice: ExperimentItem) -> list[Widget]:
        name = Text(
            choice.name, description="Name in results", placeholder="its spec", continuous_update=False
        )
        extras = [observe_value(name, self._rename_current)]
        if self.form and self.form.fields:
            self.sweep = SweepControls(self._apply_sweep)
            self._update_sweep_controls(choice)
            extras.append(self.sweep)
        return extras

    def _apply_sweep(self, path: str, values: str) -> None:
        with self.sweep_banner.show_exceptions():
            self.sweep_parameter(path, values)

    def _update_sweep_controls(self, choice: ExperimentItem) -> None:
        if choice.spec and choice.kind != "suite":
            self.sweep.set_parameters(find_nested_parameters(choice.spec, choice.kind, self.registry))

    def _set_arguments(self, arguments: dict[str, Any]) -> None:
        assert self.current and self.current.spec
        self.current.set_spec(Spec(self.current.spec.name, arguments))
        self._messages.pop(self.current, None)
        self._clear_banners()
        self._update_sweep_controls(self.current)
        self.on_choice_opened()
        self._render_selected_items()
        self._on_change()

    def _clear_banners(self) -> None:
        self.banner.clear_message()
        self.sweep_banner.clear_message()

    def _rename_current(self, name: str) -> None:
        assert self.current
        self.current.name = name.strip()
        self._render_selected_items()
        self._on_change()

    def _update_selection(self, current: ExperimentItem | None) -> None:
        self._render_selected_items()
        self.open_choice(current)
        self._on_change()

    def _render_selected_items(self) -> None:
        messages = [(choice, *self._messages.get(choice, ("plain", "…"))) for choice in self.choices]
        self.selection_list.set_rows(
            ListRow(choice.key, choice.title, rewrite_remedies(message), severity)
            for choice, severity, message in messages
        )

    def _create_row_handler(self, handle: Callable[[ExperimentItem], object]) -> Callable[[str], None]:
        """Return a handler of row keys. It ignores a removed item's key, which a double click sends."""

        def handle_key(key: str) -> None:
            if choice := next((choice for choice in self.choices if choice.key == key), None):
                handle(choice)

        return handle_key
