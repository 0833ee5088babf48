"""The CSV output of `skewstream predict`."""

import csv
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from platform_core.storage.atomic_write import replace_atomically


class ScoreOutput:
    """Writes CSV rows to `file`."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._writer = csv.writer(file, lineterminator="\n")

    def write_header(self, names: list[str]) -> None:
        self.write_rows([names])

    def write_rows(self, rows: Iterable[list[Any]]) -> None:
        self.buffer_rows(rows)
        self.flush()

    def buffer_rows(self, rows: Iterable[list[Any]]) -> None:
        self._writer.writerows(rows)

    def flush(self) -> None:
        self._file.flush()

    def retain_row(self, row_id: str) -> None:
        """Keep the row that an earlier command wrote for `row_id`, if the output has one."""


class _AppendingOutput(ScoreOutput):
    """Appends to `file`, which is `path` opened for appending, so that a failure loses no earlier row."""

    def __init__(self, file: IO[str], path: Path) -> None:
        super().__init__(file)
        self._path = path
        self._retained_ids: set[str] = set()
        self._earlier_line_count = 0

    def write_header(self, names: list[str]) -> None:
        with _open_text(self._path, "r") as earlier_file:
            if next(csv.reader(earlier_file), None) != names:
                self._file.truncate(0)
                super().write_header(names)
                return
            line = "\n"
            for line in earlier_file:  # noqa: B007
                self._earlier_line_count += 1
        if not line.endswith("\n"):  # the earlier command was killed within a row
            self._file.write("\n")

    def retain_row(self, row_id: str) -> None:
        if self._earlier_line_count:
            self._retained_ids.add(row_id)

    def remove_earlier_rows(self) -> None:
        """Atomically remove the rows of earlier commands, except the retained ones."""
        if not self._earlier_line_count:
            return
        with (
            replace_atomically(self._path) as temporary_path,
            _open_text(self._path, "r") as source,
            _open_text(temporary_path, "w") as destination,
        ):
            destination.write(source.readline())
            earlier_rows = csv.reader(islice(source, self._earlier_line_count))
            ScoreOutput(destination).write_rows(
                row for row in earlier_rows if row and row[0] in self._retained_ids
            )
            destination.writelines(source)


def _open_text(path: Path, mode: str) -> IO[str]:
    return path.open(mode, encoding="utf-8", errors="surrogateescape", newline="")


@contextmanager
def open_score_output(path: Path | None, *, is_piped: bool, is_learning: bool) -> Iterator[ScoreOutput]:
    """Yield the output to the file `path`, or to standard output if it is None.

    Args:
        path: The file. If the context succeeds, it holds the rows of this input only.
        is_piped: Whether the input cannot be read again, so that its output must survive an error.
        is_learning: Whether the model scores each row only once, so that earlier output must survive too.
    """
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(write_through=False)  # PYTHONUNBUFFERED would defeat `buffer_rows`
        try:
            yield ScoreOutput(sys.stdout)
        finally:
            sys.stdout.flush()
        return
    path = path.expanduser()
    is_regular_file = path.is_file() or not path.exists()  # a device or a named pipe is not replaced
    if is_regular_file and is_learning:
        with _open_text(path, "a") as file:
            output = _AppendingOutput(file, path)
            yield output
        output.remove_earlier_rows()
        return
    with ExitStack() as stack:
        if is_regular_file and not is_piped:
            path = stack.enter_context(replace_atomically(path))
        yield ScoreOutput(stack.enter_context(_open_text(path, "w")))
