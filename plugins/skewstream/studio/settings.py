"""The forms for an experiment's evaluation settings and execution options."""

from collections.abc import Callable
from typing import Annotated, Any

from ipywidgets import Box
from pydantic import Field
from pydantic.fields import FieldInfo

from platform_core import Metric, Protocol
from platform_core.registry import Registry
from platform_core.runner.experiment import MAX_SEEDS, Experiment
from platform_core.specs import Spec
from skewstream.studio.forms import ParameterForm
from skewstream.studio.layout import create_section, replace_children
from skewstream.studio.values import as_parameters, declare_field

_SEEDS = Annotated[int, Field(ge=1, le=MAX_SEEDS)] | list[Annotated[int, Field(ge=0)]]


# `Experiment` accepts several types for these three fields, but a form field needs a single type.
_EVALUATION_FIELDS = Experiment.model_fields | {
    "seeds": declare_field(_SEEDS, 1, "A count, or a list such as [3, 7]."),
    "protocol": declare_field(
        Protocol, Spec("prequential"), "When a learner is tested, and which labels it sees."
    ),
    "metrics": declare_field(list[Metric] | None, None, "If none is selected, the default metrics."),
}
_EXECUTION_FIELDS = {
    "store": declare_field(
        str | None, "runs", "The results directory. Without one, results last until the kernel stops."
    ),
    "workers": declare_field(
        Annotated[int, Field(ge=1)] | None, None, "Processes. By default, one for each core."
    ),
    "scheduler": declare_field(str | None, None, "The address of a Dask cluster to run on instead."),
}


class SettingsPanel(Box):
    def __init__(
        self, registry: Registry, execution_options: dict[str, Any], on_change: Callable[[], object]
    ) -> None:
        super().__init__(_dom_classes=["ss-main"])
        self._registry = registry
        self._on_change = on_change
        self._evaluation_section = create_section("Evaluation")
        self._execution_section = create_section("Execution")
        self.children = [self._evaluation_section, self._execution_section]
        self.set_execution_arguments(execution_options)

    def load(self, experiment: Experiment) -> None:
        arguments = {
            name: value for name, value in experiment if value != Experiment.model_fields[name].default
        }
        del arguments["streams"], arguments["learners"]
        if "seeds" in arguments and experiment.seeds == list(range(1, len(experiment.seeds) + 1)):
            arguments["seeds"] = len(experiment.seeds)
        self.set_evaluation_arguments(arguments)

    def set_evaluation_arguments(self, arguments: dict[str, Any]) -> None:
        visible_fields = {
            name: field for name, field in _EVALUATION_FIELDS.items() if name not in ("streams", "learners")
        }
        order = dict.fromkeys(["seeds", "window", "scoring", "time_limit", "memory_limit", *visible_fields])
        ordered_fields = {name: visible_fields[name] for name in order}
        self.evaluation_form = self._create_form(self._evaluation_section, ordered_fields, arguments)
        self.refresh()

    def set_execution_arguments(self, arguments: dict[str, Any]) -> None:
        self.execution_form = self._create_form(self._execution_section, _EXECUTION_FIELDS, arguments)

    def _create_form(
        self, section: Box, fields: dict[str, FieldInfo], arguments: dict[str, Any]
    ) -> ParameterForm:
        """Return a form for `fields`, which replaces the content of `section`."""
        form = ParameterForm(as_parameters(fields), arguments, self._registry, lambda _: self._on_change())
        replace_children(section, [section.children[0], form])
        return form

    def refresh(self) -> None:
        self.evaluation_form.set_field_options(
            {"metrics": [entry.component.name for entry in self._registry.iter_entries("metric")]}
        )

    @property
    def experiment_arguments(self) -> dict[str, Any]:
        arguments = self.evaluation_form.arguments
        return {name: str(value) if isinstance(value, Spec) else value for name, value in arguments.items()}

    @property
    def study_arguments(self) -> dict[str, Any]:
        return {name: field.value for name, field in self.execution_form.fields.items()}
