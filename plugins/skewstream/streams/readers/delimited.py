"""The reader of CSV and other delimited text."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from platform_core import DataError, Ints
from skewstream.streams.readers.layout import SAMPLE_ROWS, Layout, TextRow, find_layout
from skewstream.streams.readers.parameters import FileParameters
from skewstream.streams.readers.splitting import split_regular_lines
from skewstream.streams.readers.table import Batch, FloatColumns, RawTable
from skewstream.streams.readers.text import Chunks
from skewstream.streams.readers.tokens import MAX_CODES
from skewstream.streams.readers.value_parsing import to_numbers

_SEPARATORS = [",", ";", "\t", "|", " "]
_SNIFFED_CHARACTERS = 4000
_ESCAPED_NULL = re.compile(r"(?<![^,;|\s])\\N(?![^,;|\s])")  # MySQL's
_RULES = pa.array(["--", "=="])


def read_delimited(read_chunks: Callable[..., Chunks], options: FileParameters) -> RawTable:
    _, first_chunk = next(read_chunks(), (1, ""))
    head = list(islice(io.StringIO(first_chunk), SAMPLE_ROWS))
    dialect = _detect_dialect(head, options)
    separator = dialect["delimiter"]
    endings = {line[-2:] for line in head[len(head) // 2 :]}
    terminator = next((end for end in (";\n", "|\n") if endings == {end} and end[0] != separator), None)

    def read_clean_chunks(first_line: int) -> Chunks:
        for line, raw in read_chunks(first_line):
            text = raw.replace(terminator, "\n") if terminator else raw
            yield line, _ESCAPED_NULL.sub("", text) if dialect["escapechar"] else text

    def read_batches(floats: FloatColumns) -> Iterator[Batch]:
        layout.footer.clear()
        for line, text in (chunks := read_clean_chunks(layout.first_line)):
            if batch := _split_plain(text, line, layout, floats(), dialect):
                yield batch
            else:
                yield from layout.to_batches(layout.select_rows(_parse_rows(line, text, chunks, dialect)))

    head_chunks = read_clean_chunks(1)
    sample = islice(_parse_rows(*next(head_chunks, (1, "")), head_chunks, dialect), SAMPLE_ROWS)
    layout = find_layout(list(sample), options, "line")
    layout.read_batches = read_batches
    layout.is_lazy = True
    body = head[layout.first_line - 1 :]
    layout.codes = _find_quoted_codes(body, len(layout.columns), separator, dialect["quotechar"])
    layout.default_decimal = None if separator == ";" else "."
    return layout


def _detect_dialect(head: list[str], options: FileParameters) -> dict[str, Any]:
    """Return arguments for `csv.reader`, from the last lines of `head`, as the first may be titles."""
    lines = [line for line in head if line.strip()] or [""]
    count = max(2, min(40, _SNIFFED_CHARACTERS // (len(lines[-1]) + 1)))
    lines = lines[-count:] + [line for line in lines[1:-count] if "\\" in line][:count]
    sample = "".join(line[:_SNIFFED_CHARACTERS].strip(" \n").removesuffix(";") + "\n" for line in lines)
    # A space is the delimiter only if no other candidate is, because text contains spaces too.
    rows = sample.splitlines()
    separators = [options.separator] if options.separator else _SEPARATORS
    line_counts = {separator: sum(separator in row for row in rows) for separator in separators}
    min_count = max(1, line_counts.get(" ", 0) * 0.6)
    present = [s for s in separators if s != " " and line_counts[s] >= min_count] or separators[-1:]
    dialect = None
    if len(present) > 1 or "'" in sample or "\\" in sample:  # otherwise there is only one candidate
        import clevercsv

        dialect = clevercsv.Detector().detect(sample, delimiters=present, method="consistency")
    has_escapes = dialect and dialect.escapechar == "\\" if options.escape is None else options.escape
    return {
        "delimiter": (dialect and dialect.delimiter) or present[0],
        "quotechar": "'" if dialect and dialect.quotechar == "'" else '"',
        "escapechar": "\\" if has_escapes else None,
    }


def _split_plain(
    text: str, line: int, layout: Layout, floats: Collection[int], dialect: dict[str, Any]
) -> Batch | None:
    """Split `text` with pyarrow. Return None if it needs `csv.reader` or `Layout.select_rows`."""
    separator = dialect["delimiter"]
    quote = dialect["quotechar"]
    last_line = text.rstrip(f"{separator} \n").rpartition("\n")[2].replace(quote, "")
    if layout.margin or layout.footer or layout.is_footer(last_line.split(separator), follows_blank=True):
        return None
    if separator == " " or dialect["escapechar"] or (" " in text and f"{separator} {quote}" in text):
        return None
    batch = split_regular_lines(text, line, len(layout.columns), separator, quote, floats)
    if batch is None or not len(suspects := _find_suspect_rows(batch, layout)):
        return batch
    lines = text.split("\n")
    rows = csv.reader((lines[i] for i in suspects), **dialect)
    skipped = [i for i, row in zip(suspects, rows, strict=True) if not layout.is_data_row(line + i, row)]
    indices = np.delete(np.arange(len(batch.lines)), skipped)
    return Batch([cells.take(indices) for cells in batch.columns], batch.lines[indices])


def _find_suspect_rows(batch: Batch, layout: Layout) -> Ints:
    """Return the indices of the rows whose cells all occur in the heading, are blank or are rules."""
    words = ["", *{cell for row in layout.heading for cell in row}]
    rows = np.arange(len(batch.lines))
    texts = pa.array(words)
    numbers = None
    for cells in reversed(batch.columns):
        if cells.type == pa.string():
            text = pc.utf8_lower(pc.utf8_trim_whitespace(cells.take(rows)))
            is_match = pc.or_(pc.is_in(text, texts), pc.is_in(pc.utf8_slice_codeunits(text, 1, 3), _RULES))
        else:
            numbers = numbers or pa.array(to_numbers(words), from_pandas=True)
            is_match = pc.is_in(cells.take(rows), numbers)
        if not len(rows := rows[is_match.to_numpy(zero_copy_only=False)]):
            break
    return rows


def _parse_rows(line: int, text: str, chunks: Chunks, dialect: dict[str, Any]) -> Iterator[TextRow]:
    """Yield the rows of the chunk `text`, and of the next chunk if a quoted cell continues into it."""
    pending = deque(io.StringIO(text))
    separator = dialect["delimiter"]

    def iter_lines() -> Iterator[str]:
        while pending:
            yield pending.popleft().strip(" \n") + "\n" if separator == " " else pending.popleft()
            if not pending:
                pending.extend(io.StringIO(next(chunks, (0, ""))[1]))

    reader = csv.reader(iter_lines(), **dialect, skipinitialspace=True)
    while pending:
        start = line + reader.line_num
        try:
            cells = next(reader)
        except csv.Error as error:
            raise DataError(f"line {start}: {error}. Is a quote left open?") from None
        spans_lines = line + reader.line_num > start + 1
        if spans_lines and any(_contains_rows(cell, separator, len(cells)) for cell in cells):
            raise DataError(f"line {start} opens a quote that it does not close.")
        yield start, cells


def _contains_rows(cell: str, separator: str, width: int) -> bool:
    """Return whether a multi-line `cell` contains table rows, which indicates an unclosed quote."""
    _, *lines = cell.rstrip("\n").split("\n")
    return bool(lines) and all(part.count(separator) >= max(1, width - 1) for part in lines if part)


def _find_quoted_codes(lines: list[str], width: int, separator: str, quote: str) -> tuple[int, ...]:
    """Return the columns of quoted integers, if the file leaves other numbers unquoted."""
    if not any(re.search(rf"{quote}-?\d+{quote}", line) for line in lines):
        return ()
    rows = [cells for line in lines if len(cells := line.rstrip("\n").split(separator)) == width]
    columns = [set(cells) - {""} for cells in zip(*rows, strict=True)]
    if all(cell.startswith(quote) for cells in columns for cell in cells):
        return ()
    return tuple(
        i
        for i, cells in enumerate(columns)
        if 0 < len(cells) <= min(MAX_CODES, len(rows) / 2)
        if all(cell.startswith(quote) and cell.strip(quote).lstrip("-").isdecimal() for cell in cells)
    )
