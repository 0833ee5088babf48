"""The reader of several files as one table."""

import os
from collections.abc import Iterator
from pathlib import Path

from platform_core import DataError
from platform_core.utils.cancellation import raise_if_cancelled
from skewstream.streams.encoding.diagnosis import format_names
from skewstream.streams.files.formats import open_table
from skewstream.streams.readers.parameters import FileParameters
from skewstream.streams.readers.read_errors import wrap_read_errors
from skewstream.streams.readers.table import EmptyTableError, RawTable
from skewstream.streams.sources.concatenation import TablePart, concatenate_tables
from skewstream.streams.sources.mixed_formats import unify_formats

_MAX_OPEN_COLUMNS = 200_000
"""Up to this many columns in all, files stay open between passes, so that each layout is detected once."""


def open_file_set(files: list[Path], options: FileParameters) -> RawTable:
    """Return the rows of `files` as one table. Files without rows are skipped."""
    root = os.path.commonpath([file.parent for file in files])
    names = {file: str(file.relative_to(root)) for file in files}
    # The few rows of a small file cannot show where its header ends, so the largest file decides.
    largest = max(files, key=lambda file: file.stat().st_size)
    column_names: set[str] = set()

    def open_file(file: Path) -> RawTable | None:
        raise_if_cancelled()
        with wrap_read_errors(names[file]):
            try:
                return open_table(file, options)
            except EmptyTableError as error:
                if {cell.strip() for cell in error.only_row} - {""} <= column_names:
                    return None
                raise DataError(f"{error} It is not the header of the other files.") from None

    if table := open_file(largest):
        column_names.update(column.name for column in table.columns)
        if table.header_row_count is not None:
            options = options.clone(
                header=table.header_row_count > 0, header_rows=table.header_row_count or None
            )

    open_tables: dict[Path, RawTable] = {}

    def open_parts() -> Iterator[TablePart]:
        for file in files:
            if table := open_tables.get(file) or open_file(file):
                if table.is_lazy and len(table.columns) * len(files) <= _MAX_OPEN_COLUMNS:
                    open_tables[file] = table
                yield TablePart(names[file], table)

    result = concatenate_tables(unify_formats(open_parts, options), are_files=True)
    if len(files) > 1:
        result.notes.append(
            f"{len(files):,} files were read as one stream: {format_names([*names.values()])}."
        )
    return result
