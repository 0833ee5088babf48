"""The Streams tab: generators, data sets, suites and files, with a preview."""

import filecmp
import shutil
from collections.abc import Callable
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Any

from platform_core import SkewstreamError, Stream, Suite
from platform_core.registry import Registry, RegistryEntry
from platform_core.runner.experiment import find_suite
from platform_core.specs import Spec
from skewstream.studio.background import BackgroundTasks
from skewstream.studio.choices import ExperimentItem, remove_arguments
from skewstream.studio.downloads import DownloadRequiredError, forbid_downloads
from skewstream.studio.layout import MessageBanner, create_box, create_button, create_section, set_visible
from skewstream.studio.preview import StreamPreview
from skewstream.studio.selection_tab import SelectionTab
from skewstream.studio.stream_sample import StreamSample
from skewstream.studio.widgets import TextEntry, UploadButton

UPLOAD_DIRECTORY = Path("uploads")
EXAMPLE_SCENARIO = (
    "concepts(streams=[agrawal(length=50000, ratios=[0.9, 0.1]), "
    "agrawal(length=50000, ratios=[0.98, 0.02], function=3)], width=5000)"
)


class StreamsTab(SelectionTab):
    contract = Stream
    kinds = ("generator", "suite")
    noun = "stream"

    def __init__(
        self, registry: Registry, on_change: Callable[[], object], background: BackgroundTasks
    ) -> None:
        super().__init__(registry, on_change)
        self.preview = StreamPreview()
        self.preview_banner = MessageBanner()
        self.preview_runner = background.create_runner(self.preview_banner)
        self._columns_by_fingerprint: dict[str, list[str]] = {}
        self.options_runner = background.create_runner()
        self.upload = UploadButton(
            "Upload a file", lambda path: self.add_file(str(_store_upload(path))), self.banner
        )
        self.path_entry = TextEntry("Add", self.add_file, placeholder="or give its path")
        upload_section = create_section("Your data", self.upload, self.path_entry)
        scenario = create_button(
            "Build a scenario", lambda: self.add(ExperimentItem.from_item(EXAMPLE_SCENARIO, Stream, registry))
        )
        self.download_button = create_button("Download and preview", lambda: self._request_preview(True))
        self.cancel_download_button = create_button("Cancel download", self._request_preview)
        self.build_layout(
            [upload_section, create_section("Drift and imbalance", scenario)],
            create_box("line inline", self.preview_banner, self.download_button, self.cancel_download_button),
            self.preview,
        )

    def add_file(self, path: str) -> None:
        if not path.strip():
            return self.banner.show_message("Type the path of a CSV, ARFF or Parquet file first.", "warning")
        spec = Spec("file", {"path": path.strip()})
        return self.add(ExperimentItem(str(spec), Stream.kind, spec))

    def get_sort_key(self, entry: RegistryEntry) -> tuple[Any, ...]:
        """Sort by plugin; then real data sets first, other streams next, suites last."""
        return *super().get_sort_key(entry), entry.component.family != "real data"

    def create_draft(self, key: str) -> ExperimentItem:
        """Preselect the first family of a large suite, because the whole suite may take hours."""
        choice = super().create_draft(key)
        if choice.kind == Suite.kind:
            with suppress(SkewstreamError):
                suite = self.registry.build_component(Suite, choice.source)
                if len(suite) > 50:
                    choice.set_spec(Spec(suite.name, {"select": suite.list_families()[0]}))
        return choice

    def on_choice_opened(self) -> None:
        choice = self.current
        if choice and self.form and (spec := choice.spec):
            self.options_runner.submit_task(
                lambda: self._find_options(spec, choice.kind), self.form.set_field_options
            )
        self._request_preview()

    def _request_preview(self, may_download: bool = False) -> None:
        set_visible(self.download_button, False)
        set_visible(self.cancel_download_button, may_download)
        if self.current is None:
            return self.preview_runner.discard_task()
        source = self.current.source
        kind = self.current.kind

        def load_sample() -> StreamSample | DownloadRequiredError:
            try:
                with nullcontext() if may_download else forbid_downloads():
                    return self._sample_stream(source, kind)
            except DownloadRequiredError as reason:
                return reason

        def show_outcome(outcome: StreamSample | DownloadRequiredError | None = None) -> None:
            self.preview.show_sample(outcome if isinstance(outcome, StreamSample) else None)
            self.preview.remove_class("ss-stale")
            set_visible(self.cancel_download_button, False)
            if isinstance(outcome, DownloadRequiredError):
                self.preview_banner.show_message(str(outcome))
                set_visible(self.download_button, True)
            elif may_download:
                self._on_change()  # the item's summary needs the file

        self.preview.add_class("ss-stale")
        pending_message = "Reading the stream…" if self.preview.layout.display else ""
        return self.preview_runner.submit_task(load_sample, show_outcome, pending_message, show_outcome)

    def _sample_stream(self, source: Any, kind: str) -> StreamSample:
        if kind != Suite.kind:
            return StreamSample.from_stream(self.registry.build_component(Stream, source))
        suite = find_suite(self.registry, source)
        assert suite is not None
        benchmark = next(iter(suite))
        sample = StreamSample.from_stream(suite[benchmark])
        sample.notes.insert(0, f"This is {benchmark}, the first of {len(suite)}.")
        return sample

    def _find_options(self, spec: Spec, kind: str) -> dict[str, list[str]]:
        """Return the data-dependent options: a suite's families, or a table's columns and classes."""
        if kind == Suite.kind:
            return {"select": self.registry.build_component(Suite, spec.name).list_families()}
        options: dict[str, list[str]] = {}
        with suppress(SkewstreamError, DownloadRequiredError), forbid_downloads():
            parameters = self.registry.find_entry(spec.name, kind).component.get_parameters()
            role_parameters = [name for name in parameters if name.endswith("_column")]
            column_parameters = ("target", "drop", "keep", "nominal", *role_parameters)
            table = self.registry.build_component(
                Stream, remove_arguments(spec, "positive", *column_parameters)
            )
            if columns := self._list_columns(table):
                options = dict.fromkeys(column_parameters, columns)
                options["positive"] = list(
                    self.registry.build_component(Stream, remove_arguments(spec, "positive")).schema.classes
                )
        return options

    def _list_columns(self, stream: Any) -> list[str]:
        """Return the columns of a table, or none for another stream. Listing them opens each of its files."""
        if not hasattr(type(stream), "columns"):
            return []
        if (fingerprint := stream.fingerprint()) not in self._columns_by_fingerprint:
            self._columns_by_fingerprint[fingerprint] = list(stream.columns)
        return self._columns_by_fingerprint[fingerprint]


def _store_upload(upload: Path) -> Path:
    """Move `upload` to the directory that exported code refers to, without overwriting another file."""
    directories = (UPLOAD_DIRECTORY / str(number) if number > 1 else UPLOAD_DIRECTORY for number in count(1))
    paths = (directory / upload.name for directory in directories)
    path = next(path for path in paths if not path.exists() or filecmp.cmp(path, upload, shallow=False))
    path.parent.mkdir(parents=True, exist_ok=True)
    return path if path.exists() else Path(shutil.move(upload, path))
