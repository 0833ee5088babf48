"""The settings of tuning, its live trials, and the button that puts the best learners in the form."""

from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any

from ipywidgets import Box
from markupsafe import Markup
from pydantic import Field

from platform_core import Metric, Protocol, SpecError
from platform_core.registry import Registry
from platform_core.runner.experiment import Experiment
from platform_core.specs import format_value
from skewstream.reporters.charts.style import assign_learner_colours
from skewstream.studio import charts, status_panels
from skewstream.studio.forms import ParameterForm
from skewstream.studio.layout import (
    create_box,
    create_button,
    create_disclosure,
    create_text,
    format_element,
    replace_children,
    set_visible,
)
from skewstream.studio.tuning_session import TuningSession
from skewstream.studio.values import as_parameters, declare_field
from skewstream.studio.widgets import VegaChart
from skewstream.tuning import Tuner, TuningSettings, TuningTrial

_DEFAULT_PREFIX_DIVISOR = 5
_FIELDS = TuningSettings.model_fields | {
    "metric": declare_field(str, "kappa", "The metric to optimise."),
    "row_count": declare_field(
        Annotated[int, Field(ge=1)] | None,
        None,
        "Tune on this prefix of each stream. By default, a fifth of the shortest stream.",
    ),
    "search_spaces": declare_field(
        dict[str, Any] | None, None, 'Overrides, as in {"oob": {"n_members": [5, 10, 20]}}.'
    ),
}


class TuningPanel(Box):
    """`on_accept` receives the named best learners, and the `warmup` that excludes the tuning rows."""

    def __init__(
        self,
        registry: Registry,
        on_change: Callable[[], object],
        on_tune: Callable[[], object],
        on_accept: Callable[[list[Any], int | None], object],
    ) -> None:
        self._registry = registry
        self._on_change = on_change
        self._on_accept = on_accept
        self._session: TuningSession | None = None
        self._required_warmup: int | None = None
        self._chart_key: tuple[str, dict[str, str]] | None = None
        self._form_box = create_box("editor")
        self.set_arguments({})
        self.tune_button = create_button("Tune", on_tune)
        self.accept_button = create_button("Use the tuned learners", self._accept_learners, "primary")
        self.chart = VegaChart()
        self.table = create_text("trials")
        self.note = create_text("note")
        self._trials_box = create_box("section themed", self.chart, self.table)
        for widget in (self.accept_button, self._trials_box):
            set_visible(widget, False)
        introduction = create_text(
            "note",
            "Every learner gets the same number of trials, of which the first is the learner as it is. "
            "A parameter that you have set stays fixed.",
        )
        buttons = create_box("line inline", self.tune_button, self.accept_button, self.note)
        section = create_disclosure(
            "Tune hyperparameters", introduction, self._form_box, buttons, self._trials_box
        )
        super().__init__([section], _dom_classes=["ss-section", "ss-tuning"])

    def set_arguments(self, arguments: dict[str, Any]) -> None:
        self.form = ParameterForm(
            as_parameters(_FIELDS), arguments, self._registry, lambda _: self._on_change()
        )
        replace_children(self._form_box, [self.form])
        self.refresh()

    def refresh(self) -> None:
        names = [entry.component.name for entry in self._registry.iter_entries("metric")]
        self.form.set_field_options({"metric": names})

    def create_session(
        self, experiment: Experiment, min_row_count: int | None, execution_options: dict[str, Any]
    ) -> TuningSession:
        """Return a session that tunes `experiment`, whose shortest stream has `min_row_count` rows."""
        self.form.require_valid()
        arguments = dict(self.form.arguments)
        self._required_warmup = None
        if self._registry.build_component(Protocol, experiment.protocol).windowed:
            if "row_count" not in arguments:
                if min_row_count is None:
                    raise SpecError("Set row_count under Tune hyperparameters: a stream's length is unknown.")
                arguments["row_count"] = max(1, min_row_count // _DEFAULT_PREFIX_DIVISOR)
            if min_row_count is None or arguments["row_count"] < min_row_count:
                self._required_warmup = arguments["row_count"]
            if isinstance(experiment.warmup, int) and experiment.warmup >= arguments["row_count"]:
                experiment = experiment.model_copy(update={"warmup": 0})  # no row would be scored
        tuner = Tuner(experiment, TuningSettings(**arguments), self._registry, **execution_options)
        self._session = TuningSession(tuner)
        self._metric = self._registry.build_component(Metric, tuner.settings.metric)
        self.note.value = ""
        return self._session

    def draw_progress(self) -> None:
        assert self._session
        session = self._session
        trials_by_learner = defaultdict(list)
        for trial in session.monitor.trials:
            trials_by_learner[trial.learner].append(trial)
        colours = assign_learner_colours(list(trials_by_learner))
        with self.chart.hold_sync():
            if (chart_key := (self._metric.label, colours)) != self._chart_key:
                self._chart_key = chart_key
                self.chart.spec = charts.build_trial_spec(*chart_key)
            self.chart.rows = [
                {
                    "learner": trial.learner,
                    "trial": trial.trial,
                    "score": trial.score,
                    "values": _format_values(trial),
                }
                for trial in session.monitor.trials
                if trial.score is not None
            ]
        rows = [self._format_row(trials, colours[name]) for name, trials in trials_by_learner.items()]
        titles = ("", "Learner", "Trials", "Untuned", "Best", "Best values")
        header = format_element("tr", "head", *(format_element("th", "learner", title) for title in titles))
        notices = status_panels.format_notices(session.monitor.notices)
        self.table.value = format_element("table", "table", header, *rows) + notices
        set_visible(self._trials_box, trials_by_learner)
        set_visible(self.accept_button, session.results and session.results.best_learners)

    def _format_row(self, trials: list[TuningTrial], colour: str) -> Markup:
        select_best = max if self._metric.higher_is_better else min
        scored_trials = [trial for trial in trials if trial.score is not None]
        best = select_best(scored_trials, key=lambda trial: trial.score or 0, default=trials[0])
        scores = ["–" if trial.score is None else f"{trial.score:.3f}" for trial in (trials[0], best)]
        return format_element(
            "tr",
            "trial-row",
            format_element("td", "key", status_panels.format_swatch(colour)),
            format_element("td", "learner", best.learner),
            *(format_element("td", "number", cell) for cell in (len(trials), *scores)),
            format_element("td", "values", best.error or _format_values(best)),
        )

    def _accept_learners(self) -> None:
        if self._session and (results := self._session.results):
            learners = [
                {f"{name.removesuffix(' (tuned)')} (tuned)": learner}
                for name, learner in zip(results.best_trials, results.best_learners, strict=True)
            ]
            self._on_accept(learners, warmup := self._required_warmup)
            warmup_note = f" warmup excludes the {warmup:,} rows that they were tuned on." if warmup else ""
            self.note.value = format_element("span", "plain", f"They are in the form.{warmup_note}")


def _format_values(trial: TuningTrial) -> str:
    return ", ".join(f"{path}={format_value(value)}" for path, value in trial.values.items()) or "untuned"
