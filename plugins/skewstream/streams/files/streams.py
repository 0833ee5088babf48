"""Streams whose rows come from a file or a DataFrame."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field

from platform_core import Block, DataError, RowMetadata, Schema, Stream
from platform_core.errors import format_suggestion
from platform_core.fingerprints.digests import compute_fingerprint
from platform_core.schema import TextFormat
from platform_core.specs import Spec
from platform_core.storage.cache import ensure_cache_entry
from skewstream.streams.encoding.scanned import FEATURES_FILE, ScanSummary
from skewstream.streams.readers.parameters import FileParameters, TableParameters
from skewstream.streams.readers.read_errors import wrap_read_errors
from skewstream.streams.sources.file_listing import compute_files_digest, list_files

if TYPE_CHECKING:
    from skewstream.streams.readers.table import RawTable


class TableStream(TableParameters):
    """Base class of table streams. The source is scanned once, and rows are then read from the cache."""

    family = "real data"

    _scan_cache: tuple[object, ScanSummary, Schema] | None = None
    _scan_entry: Path | None = None

    def _open_table(self) -> RawTable:
        raise NotImplementedError

    def _get_digest(self) -> str:
        raise NotImplementedError

    @property
    def _source_name(self) -> str:
        raise NotImplementedError

    @property
    def columns(self) -> list[str]:
        """The names of all columns. Only the first rows are read, so the target need not be valid."""
        with wrap_read_errors(self._source_name):
            return [column.name for column in self._open_table().columns]

    @property
    def schema(self) -> Schema:
        return self._load_scan()[1]

    @property
    def n_rows(self) -> int:
        return self._load_scan()[0].n_rows

    @property
    def class_counts(self) -> dict[str, int]:
        """The number of rows of each class, in the schema's order."""
        summary, schema = self._load_scan()
        return {name: summary.sizes[summary.classes.index(name)] for name in schema.classes}

    @property
    def time_format(self) -> TextFormat | None:
        """The text format of `time_column`, or None if there is no such column."""
        column = self._load_scan()[0].metadata.get("time")
        return None if column is None else column.text_format

    def notes(self) -> list[str]:
        summary, schema = self._load_scan()
        note = f"With {schema.n_classes} classes, positive= has no effect."
        return summary.notes + ([note] if self.positive is not None and schema.n_classes > 2 else [])

    def tags(self) -> dict[str, Any]:
        return {"target": self.schema.target}

    def blocks(self, size: int) -> Iterator[Block]:
        summary, schema = self._load_scan()
        return summary.iter_blocks(self._get_cache_entry(), size, schema.classes)

    def read_metadata(self, start: int, stop: int) -> RowMetadata:
        summary, _ = self._load_scan()
        if not (self._scan_entry and self._scan_entry.exists()):  # verifying it on every call would be slow
            self._scan_entry = self._get_cache_entry()
        return summary.read_metadata(self._scan_entry, start, stop)

    def get_features_path(self) -> Path | None:
        # A subclass that overrides `blocks` may transform the rows.
        return self._get_cache_entry() / FEATURES_FILE if type(self).blocks is TableStream.blocks else None

    def identity(self) -> dict[str, Any]:
        options = {name: value for name, value in self.arguments.items() if name not in ("path", "data")}
        if self.like is not None:
            options["like"] = self.like.fingerprint()
        return options | {"content": self._get_digest()}

    def _select_label_arguments(self) -> dict[str, Any]:
        """Return the given arguments except the metadata columns, which would make `label` too long."""
        omitted_names = {f"{attribute}_column" for attribute in self.metadata_columns}
        return {name: value for name, value in self.given_arguments.items() if name not in omitted_names}

    def _load_scan(self) -> tuple[ScanSummary, Schema]:
        identity = self.identity()
        if self._scan_cache is None or self._scan_cache[0] != identity:
            self._scan_entry = self._get_cache_entry()
            summary = ScanSummary.read_from(self._scan_entry)
            classes = self._order_classes(summary)
            columns: dict[str, Any] = {f"{key}_column": each.name for key, each in summary.metadata.items()}
            schema = Schema(summary.features, classes, summary.target, summary.has_missing, **columns)
            self._scan_cache = identity, summary, schema
        return self._scan_cache[1:]

    def _get_cache_entry(self) -> Path:
        key = compute_fingerprint(TableStream, self.identity() | {"positive": None})
        with wrap_read_errors(self._source_name):
            return ensure_cache_entry("tables", key, self._scan_table)

    def _scan_table(self, entry: Path) -> None:
        from skewstream.streams.files.scan import scan_table
        from skewstream.streams.sources.template import EncodingTemplate

        if self.like is None:
            return scan_table(self._open_table(), self, entry, None)
        columns = self.like._load_scan()[0].metadata if isinstance(self.like, TableStream) else {}
        parsers = {name: column.text_format.reading for name, column in columns.items()}
        stream = self.clone(like=None, **self._inherit_arguments(self.like))
        return scan_table(stream._open_table(), stream, entry, EncodingTemplate(self.like.schema, parsers))

    def _inherit_arguments(self, like: Stream) -> dict[str, Any]:
        """Return the arguments that are unset here and that `like` determines."""
        inherited = {f"{name}_column": column for name, column in like.schema.metadata_columns.items()}
        inherited["target"] = like.schema.target
        own = self.arguments
        reader_arguments = like.arguments
        if isinstance(like, TableStream) and like.like:
            reader_arguments = reader_arguments | like._inherit_arguments(like.like)
        names = ["separator", "escape", "encoding", "sheet"]
        if own.get("header") is None and not own.get("header_rows"):  # either could contradict the other
            names += ["header", "header_rows"]
        inherited |= {name: reader_arguments[name] for name in names if name in reader_arguments}
        unset = {name: value for name, value in inherited.items() if name in own and own[name] is None}
        return unset | {"missing": [*self.missing, *reader_arguments.get("missing", ())]}

    def _order_classes(self, summary: ScanSummary) -> tuple[str, ...]:
        classes = summary.classes
        positive = summary.positive if self.positive is None else self._find_class(self.positive, classes)
        if len(classes) > 2:
            return tuple(classes)
        should_swap = positive == classes[0] if positive in classes else summary.sizes[0] < summary.sizes[1]
        return tuple(classes[::-1] if should_swap else classes)

    def _find_class(self, label: str | float, classes: list[str]) -> str:
        if str(label) in classes:
            return str(label)
        for name in classes:
            with suppress(ValueError):
                if name.lower() == str(label).lower() or float(name) == float(label):
                    return name
        raise DataError(f"{self._source_name}: no class {label!r}. {format_suggestion(str(label), classes)}")


class File(FileParameters, TableStream):
    """The rows of one or more CSV, ARFF, KEEL, Parquet, JSON Lines, LIBSVM or spreadsheet files."""

    _pinned_digest: str | None = None
    _last_digest: str | None = None

    def validate(self) -> None:
        super().validate()
        self._base_directory = Path.cwd()
        if self.path == []:
            raise ValueError("path is an empty list")
        if self.header is False and self.header_rows:
            raise ValueError(f"header_rows={self.header_rows} contradicts header=False")
        try:
            b"a".decode(self.encoding or "ascii", "ignore")
        except LookupError:
            raise ValueError(f"there is no text encoding named {self.encoding!r}") from None

    @property
    def _paths(self) -> list[str | Path]:
        return self.path if isinstance(self.path, list) else [self.path]

    @property
    def location(self) -> Path:
        """`path`, or its first element, resolved against the working directory at construction."""
        return self._base_directory / Path(self._paths[0]).expanduser()

    def get_source_path(self) -> Path:
        return self.location.resolve()

    @property
    def label(self) -> str:
        stream = self if len(self._paths) == 1 else self.clone(path=self._source_name)
        arguments = stream._select_label_arguments()
        return self._source_name if [*arguments] == ["path"] else type(self)(**arguments).spec

    def clone(self, **changes: Any) -> Self:
        copy = super().clone(**changes)
        if "path" not in changes:
            copy._base_directory = self._base_directory
            copy._pinned_digest = self._pinned_digest
        return copy

    def __getstate__(self) -> dict[str, Any]:
        # A worker must read the content that its run key was computed from, even after an edit.
        return vars(self) | {"_pinned_digest": self._pinned_digest or self._last_digest}

    @property
    def _source_name(self) -> str:
        return str(self._paths[0]) + (f" and {len(self._paths) - 1:,} more" if len(self._paths) > 1 else "")

    def _get_digest(self) -> str:
        if self._pinned_digest:
            return self._pinned_digest
        with wrap_read_errors(self._source_name):
            self._last_digest = compute_files_digest(self._list_files())
        return self._last_digest

    def _list_files(self) -> list[Path]:
        return list_files(self._paths, self._base_directory)

    def _open_table(self) -> RawTable:
        from skewstream.streams.files.file_set import open_file_set
        from skewstream.streams.files.formats import open_table

        files = self._list_files()
        return open_table(self.location, self) if files == [self.location] else open_file_set(files, self)

    def _scan_table(self, entry: Path) -> None:
        expected = self._pinned_digest or self._last_digest
        super()._scan_table(entry)
        if compute_files_digest(self._list_files()) != expected:
            raise DataError("the file changed while in use. Run again.")


class ObjectStream(TableStream):
    """Base class of streams of a Python object, which are named by a digest of its content."""

    data: Annotated[Any, Field(description="The table.")]

    @property
    def label(self) -> str:
        return self._format_name(self._select_label_arguments())

    @property
    def spec(self) -> str:
        """A name that identifies the content, but cannot be parsed to rebuild the stream."""
        return self._format_name(self.given_arguments)

    def _format_name(self, arguments: dict[str, Any]) -> str:
        options = {name: value for name, value in arguments.items() if name != "data"}
        return str(Spec(self._source_name, options))

    @property
    def _source_name(self) -> str:
        return f"frame_{self._get_digest()[:8]}"


class Frame(ObjectStream):
    """The rows of a pandas DataFrame, as they are when the stream is created."""

    def validate(self) -> None:
        super().validate()
        self.data = self.data.copy(deep=False)  # pandas copies on write, so later edits are isolated
        for name in set(self.metadata_columns.values()) & {*self.data.index.names} - {*self.data.columns}:
            self.data[name] = self.data.index.get_level_values(name)

    def notes(self) -> list[str]:
        from skewstream.streams.encoding.diagnosis import generate_order_notes
        from skewstream.streams.readers.table import TimeColumn

        index = self.data.index  # not part of the cache key, so the scan cannot check it
        if index.dtype.kind != "M" or self.time_column is not None:
            return super().notes()
        name = index.name if isinstance(index.name, str) and index.name not in self.data.columns else None
        return [*super().notes(), *generate_order_notes([TimeColumn("the index", name, index.dropna().asi8)])]

    def _get_digest(self) -> str:
        return self._content_digest

    @cached_property
    def _content_digest(self) -> str:
        from skewstream.streams.readers.typed import hash_frame

        return hash_frame(self.data)

    def _open_table(self) -> RawTable:
        from skewstream.streams.readers.typed import read_frame

        return read_frame(self.data)
