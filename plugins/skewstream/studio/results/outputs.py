"""What the Results tab can display and download: reports, a run's predictions and a trained model."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from markupsafe import Markup
from pydantic import Field

from platform_core import Learner, Reporter, Stream, Unsupported
from platform_core.results import Results
from platform_core.storage.cached_stream import CachedStream
from platform_core.storage.run_record import Run, SummaryRun
from skewstream.reporters.export import saving
from skewstream.reporters.export.document import build_chart_spec
from skewstream.reporters.export.options import CHART_OPTIONS, TABLE_OPTIONS
from skewstream.reporters.export.table_text import to_html
from skewstream.studio.layout import format_element
from skewstream.studio.messages import rewrite_remedies, rewrite_subtitles

MAX_TABLE_ROWS = 200
_FORMAT_NAMES = {"md": "Markdown", "tex": "LaTeX", "bib": "BibTeX"}


@dataclass(frozen=True)
class Download:
    filename: str
    create_content: Callable[..., bytes]
    """Receives the export options as keywords."""


@dataclass(frozen=True)
class Output:
    """A chart or HTML to display, and the downloads by the label of their button."""

    chart_spec: dict[str, Any] | None = None
    html: str = ""
    downloads: dict[str, Download] = field(default_factory=dict)
    option_names: tuple[str, ...] = ()
    """The parameters of `ExportOptions` that apply to `downloads`."""


def create_output(name: str, report: Any) -> Output:
    """Return the display and the downloads of the `report` of the reporter `name`."""
    if isinstance(report, Output):
        return report
    formats = saving.formats(report)
    downloads = {
        _FORMAT_NAMES.get(extension, extension.upper()): Download(
            f"{name}.{extension}", partial(saving.to_bytes, report, extension)
        )
        for extension in formats
    }
    if "svg" in formats:
        rewrite_subtitles(spec := build_chart_spec(report))
        return Output(spec, "", downloads, ("style", *CHART_OPTIONS))
    if "csv" in formats:
        displayed = report.copy(deep=False)  # a downloaded file must not refer to the Studio's controls
        displayed.attrs["notes"] = list(map(rewrite_remedies, report.attrs.get("notes", ())))
        return Output(None, to_html(displayed, MAX_TABLE_ROWS), downloads, ("style", *TABLE_OPTIONS))
    return Output(None, _format_placeholder("This report is a page. Download it to read it."), downloads)


def _format_placeholder(text: str) -> Markup:
    return format_element("div", "placeholder", text)


class SingleRunReporter(Reporter):
    """Base class of the outputs of one finished run. They are not registered, as they return an `Output`."""

    display_group = "Predictions and models"

    stream: Annotated[str | None, Field(description="By default, the first.")] = None
    learner: Annotated[str | None, Field(description="By default, the first.")] = None
    seed: Annotated[int | None, Field(description="By default, the first.")] = None

    def find_run(self, results: Results) -> Run:
        for run in results.filter(self.stream, self.learner, seed=self.seed).runs:
            if run.status == "ok" and not isinstance(run, SummaryRun):
                return run
        raise Unsupported("None of your finished runs has this stream, learner and seed.")


class RunPredictions(SingleRunReporter):
    """The true label and the predicted probabilities of each scored row of one run."""

    name = "predictions"
    display_name = "Per-row predictions"

    def report(self, results: Results) -> Output:
        run = self.find_run(results)
        table = results.with_runs([run]).load_predictions()
        preview = table.drop(columns=["stream", "learner", "seed"])
        preview.attrs["notes"] = [f"{run.learner} on {run.stream}, seed {run.seed}."]
        downloads = {
            "CSV": Download("predictions.csv", partial(saving.to_bytes, table, "csv")),
            "Parquet": Download("predictions.parquet", partial(table.to_parquet, index=False)),
        }
        return Output(None, to_html(preview, MAX_TABLE_ROWS), downloads)


class TrainedModel(SingleRunReporter):
    """Trains a run's learner on its whole stream, and saves a model file for `skewstream predict`."""

    name = "model"
    display_name = "Trained model"

    def report(self, results: Results) -> Output:
        run = self.find_run(results)
        text = (
            f"Trains {run.learner} on {run.stream} with seed {run.seed}. The model accepts the stream's raw "
            "columns. It does not learn labels that arrive after the last row's time."
        )
        download = Download("skewstream.model", partial(_train_model, results, run))
        return Output(None, _format_placeholder(text), {"Trained model": download})


def _train_model(results: Results, run: Run) -> bytes:
    from skewstream.serving import save_model, train_model

    job = results.jobs.get(run.key)
    learner = results.registry.build_component(Learner, job.learner if job else run.specs["learner"])
    stream = results.registry.build_component(Stream, job.stream if job else run.specs["stream"])
    rows = CachedStream.from_stream(stream)
    rows.ensure_cached()
    if run.fingerprints.get("data") not in (None, rows.compute_content_digest()):
        raise Unsupported(f"{run.stream} does not have the rows of this run. Run the experiment again.")
    with tempfile.TemporaryDirectory(prefix="skewstream-model-") as directory:
        path = Path(directory) / "model"
        save_model(train_model(learner, stream, run.seed), path)
        return path.read_bytes()


SINGLE_RUN_REPORTERS: tuple[type[Reporter], ...] = (RunPredictions, TrainedModel)
