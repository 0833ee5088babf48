"""The Studio's root widget: a header with the Run button, and six tabs."""

import math
import os
import tempfile
from collections.abc import Callable
from functools import cached_property
from typing import Any

from ipywidgets import Box, Tab

from platform_core import SpecError
from platform_core.registry import Registry, get_default_registry
from platform_core.results import Results
from platform_core.runner.experiment import Experiment
from platform_core.runner.study import Study
from platform_core.utils.text_format import format_count
from skewstream.studio.background import BackgroundTasks
from skewstream.studio.form_state import FormState, format_arguments, parse_arguments
from skewstream.studio.header import Header
from skewstream.studio.layout import MessageBanner, iter_descendants
from skewstream.studio.session import Session, StudySession
from skewstream.studio.settings import SettingsPanel
from skewstream.studio.tabs.advice import AdviceTab
from skewstream.studio.tabs.code import CodeTab
from skewstream.studio.tabs.learners import LearnersTab
from skewstream.studio.tabs.results import ResultsTab
from skewstream.studio.tabs.run import RunTab
from skewstream.studio.tabs.streams import StreamsTab
from skewstream.studio.tuning_panel import TuningPanel
from skewstream.studio.validation import ExperimentValidator, ValidationResult
from skewstream.studio.widgets import BrowserBridge

DEFAULT_STREAM = "agrawal(ratios=[0.95, 0.05])"
DEFAULT_LEARNERS = ({"skew_stack (ours, not in the survey)": "skew_stack"}, "hoeffding_tree", "oob", "uob")
TAB_TITLES = ("Streams", "Advice", "Learners", "Run", "Results", "Code")


class Studio(Box):
    """A widget for building and running an experiment, and for inspecting its results.

    The arguments are those of `skewstream.run`, all optional, and set the form's initial values.

    Args:
        streams: Specs, paths, DataFrames, streams or suites; or a complete `Experiment`.
        learners: Specs, classes or instances.
        store: The directory for results. With `None`, they are stored in a temporary directory.
        workers: The number of local worker processes; by default one per core.
        scheduler: The address of a `dask.distributed` cluster to run on instead.
        evidence: The benchmark results for the Advice tab, as in `skewstream.recommend`.
        registry: The registry of components; by default that of the process.
        **settings: Fields of `Experiment`, such as `seeds`, `metrics` and `window`.
    """

    def __init__(
        self,
        streams: Any = None,
        learners: Any = None,
        *,
        store: str | os.PathLike[str] | None = "runs",
        workers: int | None = None,
        scheduler: str | None = None,
        evidence: Results | None = None,
        registry: Registry | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(_dom_classes=["ss-studio"])
        defaults = {"streams": DEFAULT_STREAM if streams is None else streams, "learners": DEFAULT_LEARNERS}
        initial_fields = dict(streams) if isinstance(streams, Experiment) else defaults
        overrides = settings if learners is None else settings | {"learners": learners}
        initial_experiment = Experiment(**initial_fields | overrides)
        self._registry = registry or get_default_registry()
        self._session: Session | None = None
        self._last_experiment: Experiment | None = None
        self._min_row_count: int | None = None
        self._validator = ExperimentValidator(self._registry)
        self.on_form_edited: Callable[[FormState], object] | None = None
        self.page = BrowserBridge(self._on_page_rendered)
        self.banner = MessageBanner()
        self._background = background = BackgroundTasks()
        self._validation_runner = background.create_runner()
        execution_options = {"store": store and os.fspath(store), "workers": workers, "scheduler": scheduler}
        self.settings = SettingsPanel(self._registry, execution_options, self._on_form_changed)
        self.streams_tab = StreamsTab(self._registry, self._on_form_changed, background)
        self.learners_tab = LearnersTab(self._registry, self._on_form_changed)
        self.advice_tab = AdviceTab(self._registry, evidence, self.learners_tab.add_missing, background)
        self.tuning = TuningPanel(self._registry, self._on_form_changed, self._tune, self._use_tuned_learners)
        self.run_tab = RunTab(self.settings, self.tuning)
        self.results_tab = ResultsTab(self._registry, self.page, background, self._load_stored_experiment)
        self.code_tab = CodeTab(
            self.page, self._load_experiment, lambda: self._load_experiment(initial_experiment)
        )
        self.results_tab.store_entry.value = os.fspath(store or "runs")
        self._build_layout()
        self._load_experiment(initial_experiment)
        background.create_runner(self.banner).submit_task(self.page.send_vega_bundle, lambda _: None)

    @property
    def experiment(self) -> Experiment:
        """The experiment that the form describes. Assign an `Experiment` to fill the form."""
        for tab in (self.streams_tab, self.learners_tab):
            if not tab.choices:
                raise SpecError(f"Add a {tab.noun} first.")
        self.settings.evaluation_form.require_valid()
        return Experiment(
            streams=[choice.item for choice in self.streams_tab.choices],
            learners=[choice.item for choice in self.learners_tab.choices],
            **self.settings.experiment_arguments,
        )

    @experiment.setter
    def experiment(self, experiment: Experiment) -> None:
        self._load_experiment(experiment)

    @property
    def results(self) -> Results:
        """The runs completed so far, or those of the store that was opened after the last run."""
        if isinstance(self._session, StudySession) and self._session.active:
            return self._session.study.results
        return self.results_tab.results

    def run(self) -> None:
        """Start the experiment in the background, as the Run button does. See also `wait`."""
        self._start_session(self._create_study_session, self.run_tab.draw_progress)

    def cancel(self) -> None:
        """Cancel the running experiment. Finished runs are stored, so `run` resumes it."""
        if self._session:
            self._session.cancel()
            self.header.show_session(self._session)

    def wait(self) -> Results:
        """Block until the experiment and all background tasks have ended, and return the results."""
        if self._session:
            self._session.wait()
        self._background.wait()
        return self.results

    def refresh(self) -> None:
        """Update the catalogs with the plugins installed and the classes registered since the start."""
        problems = self._registry.load_entry_points().problems
        previous_count = len(self.learners_tab.catalog.rows)
        for panel in (self.streams_tab, self.learners_tab, self.settings, self.tuning, self.results_tab):
            panel.refresh()
        new_learners = format_count(len(self.learners_tab.catalog.rows) - previous_count, "new learner")
        message = " ".join([f"The catalogs are up to date, with {new_learners}.", *map(str, problems)])
        self._on_form_changed()
        self.banner.show_message(message, "warning" if problems else "good")

    def restore_form(self, state: FormState) -> None:
        """Fill the form with a `state` that `on_form_edited` received."""
        self.settings.set_evaluation_arguments(parse_arguments(state.settings["evaluation"]))
        self.settings.set_execution_arguments(parse_arguments(state.settings["execution"]))
        self.tuning.set_arguments(parse_arguments(state.settings["tuning"]))
        self.learners_tab.load(state.learners)
        self.streams_tab.load(state.streams)

    def close(self) -> None:
        """Cancel any running experiment, and close the widget."""
        if getattr(self, "_session", None):
            self.cancel()
        super().close()

    def __repr__(self) -> str:
        return "Skewstream Studio (a widget: run this cell in Jupyter to use it)"

    @cached_property
    def _temporary_store(self) -> tempfile.TemporaryDirectory[str]:
        """The store used when none is set, so that a cancelled experiment can still resume."""
        return tempfile.TemporaryDirectory(prefix="skewstream-runs-")

    def _build_layout(self) -> None:
        self.header = Header(self.run, self.cancel, self.refresh)
        selection_tabs = (self.streams_tab, self.advice_tab, self.learners_tab)
        self.tabs = Tab((*selection_tabs, self.run_tab, self.results_tab, self.code_tab), titles=TAB_TITLES)
        self.tabs.observe(lambda _: self._on_tab_opened(), "selected_index")
        self.children = [self.page, self.header, self.banner, self.tabs]

    def _on_page_rendered(self) -> None:
        if self._background.is_started:
            # A page misses the updates that a session sends while the page restores the widgets.
            if self._session:
                for container in (self.header, self.banner, *self.run_tab.live_widgets, self.results_tab):
                    for widget in iter_descendants(container):
                        widget.send_state()
                        widget.layout.send_state("display")
            self._request_validation()
        self._background.start()

    def _on_tab_opened(self) -> None:
        self.learners_tab.refresh()  # a class may have been registered in another cell
        if self.tabs.selected_index == TAB_TITLES.index("Streams"):
            self._request_validation()  # a file may have changed
        if self.tabs.selected_index == TAB_TITLES.index("Advice"):
            self.advice_tab.set_streams(self.streams_tab.choices, self.streams_tab.current)

    def _load_experiment(self, experiment: Experiment) -> None:
        self.settings.load(experiment)
        self.learners_tab.load(experiment.learners)
        self.streams_tab.load(experiment.streams)
        self._on_tab_opened()

    def _load_stored_experiment(self, experiment: Experiment, store: str) -> None:
        self.settings.set_execution_arguments(self.settings.execution_form.arguments | {"store": store})
        self._load_experiment(experiment)

    def _on_form_changed(self) -> None:
        self.banner.clear_message()
        self._update_code()
        self._request_validation()
        if self.on_form_edited:
            forms = {
                "evaluation": self.settings.evaluation_form,
                "execution": self.settings.execution_form,
                "tuning": self.tuning.form,
            }
            state = FormState(
                streams=[choice.to_text() for choice in self.streams_tab.choices],
                learners=[choice.to_text() for choice in self.learners_tab.choices],
                settings={name: format_arguments(form.arguments) for name, form in forms.items()},
            )
            self.on_form_edited(state)

    def _update_code(self) -> None:
        self.code_tab.show_experiment(
            lambda: self.experiment, self.settings.study_arguments, self._last_experiment
        )

    def _request_validation(self) -> None:
        streams = self.streams_tab.choices
        learners = self.learners_tab.choices
        protocol = self.settings.experiment_arguments.get(
            "protocol", Experiment.model_fields["protocol"].default
        )
        self._validation_runner.submit_task(
            lambda: self._validator.validate_choices(streams, learners, protocol), self._show_validation
        )

    def _show_validation(self, validation: ValidationResult) -> None:
        self.streams_tab.show_validation(validation.messages)
        self.learners_tab.show_validation(validation.messages)
        self._min_row_count = validation.min_row_count
        try:
            sizes = {"stream": validation.stream_count, "learner": validation.learner_count}
            sizes["seed"] = len(set(self.experiment.seeds))
        except SpecError as error:
            return self.header.show_plan(str(error), "error")
        if invalid_titles := [
            choice.title for choice, (severity, _) in validation.messages.items() if severity == "error"
        ]:
            return self.header.show_plan(f"Fix {invalid_titles[0]} before the run.", "error")
        factors = " × ".join(format_count(size, noun) for noun, size in sizes.items())
        return self.header.show_plan(f"{factors} = {format_count(math.prod(sizes.values()), 'run')}")

    def _tune(self) -> None:
        def create_session(execution_options: dict[str, Any]) -> Session:
            self._validation_runner.wait()
            return self.tuning.create_session(self.experiment, self._min_row_count, execution_options)

        self._start_session(create_session, self.tuning.draw_progress)

    def _use_tuned_learners(self, learners: list[Any], min_warmup: int | None) -> None:
        arguments = self.settings.evaluation_form.arguments
        warmup = arguments.get("warmup", 0)
        if min_warmup and not (isinstance(warmup, int) and warmup > min_warmup):
            self.settings.set_evaluation_arguments(arguments | {"warmup": min_warmup})
        self.learners_tab.load(learners)

    def _create_study_session(self, execution_options: dict[str, Any]) -> Session:
        study = Study(self.experiment, self._registry, **execution_options)
        session = StudySession(study)
        self._last_experiment = study.experiment
        self.run_tab.set_monitor(session.monitor)
        self.results_tab.set_running_study(lambda: study.results)
        return session

    def _start_session(
        self, create_session: Callable[[dict[str, Any]], Session], draw_details: Callable[[], object]
    ) -> None:
        """Start a session unless one is running. `create_session` receives the execution options."""
        if self._session:
            if self._session.running:
                return
            self._session.wait()
        self.banner.clear_message()

        def draw_progress() -> None:
            self.header.show_session(session)
            with self.banner.show_exceptions():
                self.tuning.tune_button.disabled = session.running
                draw_details()

        with self.banner.show_exceptions():
            self.settings.execution_form.require_valid()
            options = self.settings.study_arguments
            session = create_session(options | {"store": options["store"] or self._temporary_store.name})
            self.tabs.selected_index = TAB_TITLES.index("Run")
            self._background.start()
            draw_progress()
            session.start(draw_progress, lambda: self._on_session_finished(session))
            self._session = session

    def _on_session_finished(self, session: Session) -> None:
        if session.error:
            self.banner.show_message(session.error, "error")
        if isinstance(session, StudySession):
            self.results_tab.set_running_study(None)
            if session.monitor.run_states:
                with self.banner.show_exceptions():
                    self.results_tab.show_results(session.study.results)
        self._update_code()
        self._request_validation()  # the session may have downloaded a data set
