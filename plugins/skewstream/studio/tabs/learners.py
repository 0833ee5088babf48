"""The Learners tab: the catalog of learners, presets, and each learner's form."""

from collections.abc import Callable, Iterable
from typing import Any, cast

from ipywidgets import Dropdown

from platform_core import Learner, Method
from platform_core.registry import Registry, RegistryEntry
from skewstream.studio.choices import ExperimentItem
from skewstream.studio.layout import create_box, create_button, create_section, set_visible
from skewstream.studio.selection_tab import SelectionTab


class LearnersTab(SelectionTab):
    contract = Method
    kinds = ("learner",)
    noun = "learner"

    def __init__(self, registry: Registry, on_change: Callable[[], object]) -> None:
        super().__init__(registry, on_change)
        self.presets = Dropdown()
        self._preset_section = create_section(
            "Presets", create_box("line", self.presets, create_button("Add", self.add_preset))
        )
        self.build_layout([self._preset_section])

    def refresh(self) -> None:
        super().refresh()
        members = dict(sorted(self.registry.list_presets().items(), key=lambda item: -len(item[1])))
        options = tuple((f"{name} ({len(names)})", tuple(names)) for name, names in members.items())
        if options != self.presets.options:
            self.presets.options = options
            self.presets.index = 0 if options else None
        set_visible(self._preset_section, members)

    def get_sort_key(self, entry: RegistryEntry) -> tuple[Any, ...]:
        """Sort by plugin; then preset members first, other stream learners next, batch learners last."""
        learner = cast(type[Method], entry.component)
        is_batch = not issubclass(learner, Learner)
        return *super().get_sort_key(entry), not learner.presets, is_batch, learner.family

    def load(self, items: Iterable[Any]) -> None:
        super().load(self.registry.expand_presets(items))

    def add_preset(self) -> None:
        self.add_missing(self.presets.value)

    def add_missing(self, learners: Iterable[Any]) -> int:
        """Add the `learners` that are not yet in the experiment, and return their number."""
        existing_specs = {str(choice.spec or choice.title) for choice in self.choices}
        candidates = (ExperimentItem.from_item(learner, Method, self.registry) for learner in learners)
        if missing := [
            choice for choice in candidates if str(choice.spec or choice.title) not in existing_specs
        ]:
            self.add(*missing)
        return len(missing)
