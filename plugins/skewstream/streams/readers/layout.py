"""Detection of the titles, header, margin and footer of a table in a grid of text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from platform_core import DataError
from skewstream.streams.readers.parameters import FileParameters
from skewstream.streams.readers.profile import SampleProfile, count_filled
from skewstream.streams.readers.table import (
    Column,
    EmptyTableError,
    RawTable,
    check_width,
    format_option,
    to_repr,
)
from skewstream.streams.readers.tokens import normalize_text

SAMPLE_ROWS = 200
TextRow = tuple[int, list[str]]
_MIN_SAMPLE_ROWS = 40
_SAMPLE_CELLS = 50_000
_MAX_HEADER_ROWS = 4
_MAX_FOOTER_ROWS = 20
_RULE = re.compile(r"```\w*|:?[-=]{3}[-=+:]*")
_WORD = re.compile(r"[^\W\d_]{3}")
_TOTAL_NAMES = {"total", "totals", "grand total", "sum", "average", "mean"}
_REPEAT_NOTE = "The header is repeated further down, as in concatenated files. The repeats were skipped."


@dataclass(kw_only=True)
class Layout(RawTable):
    """A table in a grid of text, which may have titles, margins and a footer."""

    first_line: int
    margin: int
    """The number of empty columns to the left of the table."""
    heading: list[list[str]]
    """The title and header rows, normalised by `_normalize_row`."""
    total_names: set[str]

    def select_rows(self, rows: Iterator[TextRow]) -> Iterator[TextRow]:
        """Yield the data rows without margins. Raise `DataError` for a row of the wrong length."""
        start = self.margin
        stop = self.margin + len(self.columns)
        follows_blank = False
        for row in rows:
            if row[0] < self.first_line or not self.is_data_row(*row):
                follows_blank = row[0] >= self.first_line
                continue
            self.footer.append(row)
            if self.is_footer(row[1], follows_blank) and len(self.footer) <= _MAX_FOOTER_ROWS:
                continue
            for line, cells in self.footer:
                if len(cells) < stop or "".join(cells[:start] + cells[stop:]).strip():
                    count = max(len(cells[start:]), _get_width(cells))
                    text = ", ".join(cells)
                    remedy = f" If \\ escapes, pass {format_option('escape', True)}." if "\\" in text else ""
                    raise DataError(
                        f"{self.unit} {line} has {count} values, not {stop - start}: {to_repr(text)}.{remedy}"
                    )
                yield line, cells[start:stop]
            self.footer.clear()
            follows_blank = False

    def is_footer(self, cells: list[str], follows_blank: bool) -> bool:
        """Return whether `cells` hold totals or prose. A truncated data row is not a footer."""
        first = next(filter(None, cells), "").strip()
        if first.lower().rstrip(":") in self.total_names:
            return True
        is_prose = follows_blank or (count_filled(cells) == 1 and " " in first)
        return is_prose and _get_width(cells) < self.margin + len(self.columns) and bool(_WORD.search(first))

    def is_data_row(self, line: int, cells: list[str]) -> bool:
        """Return False for a blank row, a horizontal rule, or a repeated title or header."""
        if _is_blank(cells):
            return False
        last = cells[_get_width(cells) - 1].strip().lower()
        for heading_row in self.heading:
            if last not in heading_row:
                continue
            if (row := _normalize_row(cells)) == heading_row:
                self.notes.extend({_REPEAT_NOTE} - {*self.notes})
                return False
            if sorted(row) == sorted(heading_row) and not any(map(str.isdecimal, row)):
                raise DataError(f"{self.unit} {line} repeats the header in another order.")
        return True


def find_layout(sample: Sequence[TextRow], options: FileParameters, unit: str) -> Layout:
    """Infer the layout from `sample`, the first rows of a file."""
    lines, rows = _trim_sample(sample)
    profile = SampleProfile(rows)
    start, has_header = _find_start(lines, profile)
    if options.header_rows or options.header is not None:
        has_header = options.header is not False
    if has_header is None:
        raise DataError(
            f"{unit} {lines[start]} may be the header or a row of data: {to_repr(', '.join(rows[start]))}. "
            f"Pass {format_option('header', True)} or {format_option('header', False)}."
        )
    depth = options.header_rows or (_count_header_rows(start, profile, lines, unit) if has_header else 0)
    if not (body := rows[start + depth :]):
        raise EmptyTableError("the table has no rows.")
    modal_width = Counter(map(len, body)).most_common(1)[0][0]
    # An unnamed column with values is part of the table; one stray value is an error in its row.
    stop = max((width for width in map(_get_width, body) if width <= modal_width), default=0)
    names = [""] * stop
    margin = 0
    if depth:
        names = _merge_names(rows[start : start + depth], body, stop)
        if len(names) < stop:
            raise DataError(f"{unit} {lines[start]} has {len(names)} names, but the rows have {stop} values.")
        margin = min(next(index for index, cell in enumerate(row) if cell) for row in rows[start:])
        names = names[margin : max(stop, _get_width(names))]
    notes = [f"The text above {unit} {lines[start]} was skipped as a title."] if start else []
    if depth > 1:
        notes.append(f"The header was read as {depth} rows, up to {unit} {lines[start + depth - 1]}.")
    if not depth:
        notes.append(f"The first row was read as data, so the columns are named x1 to x{len(names)}.")
    index_count = next((index for index, name in enumerate(names) if name), 0)
    columns = [Column(normalize_text(name), is_index=index < index_count) for index, name in enumerate(names)]
    # A header that could be a row of data, such as 0,1,2 above codes, is data when it recurs.
    heading = [
        _normalize_row(row)
        for index, row in enumerate(rows[: start + depth])
        if len(profile.find_recurring(index)) < count_filled(row)
    ]
    totals = _TOTAL_NAMES - {row[margin].lower() for row in body[: len(body) // 2] if len(row) > margin}
    first_line = lines[start + depth]
    return Layout(
        columns,
        unit,
        header_row_count=depth,
        notes=notes,
        first_line=first_line,
        margin=margin,
        heading=heading,
        total_names=totals,
    )


def _trim_sample(sample: Sequence[TextRow]) -> tuple[list[int], list[list[str]]]:
    """Return the line numbers and stripped cells of the non-blank rows; fewer rows of a wide table."""
    filled = [row for row in sample if not _is_blank(row[1])]
    if not filled:
        raise EmptyTableError("the table is empty.")
    if len(filled) == 1:
        raise EmptyTableError("the table has a single row.", filled[0][1])
    width = max(_get_width(cells) for _, cells in filled)
    check_width(width)
    title_count = next(index for index, (_, cells) in enumerate(filled) if 2 * _get_width(cells) > width)
    filled = filled[: title_count + max(_MIN_SAMPLE_ROWS, _SAMPLE_CELLS // width)]
    return [line for line, _ in filled], [[cell.strip() for cell in cells] for _, cells in filled]


def _find_start(lines: list[int], profile: SampleProfile) -> tuple[int, bool | None]:
    """Return the index of the first row below the titles, and whether it is a header (None if ambiguous)."""
    rows = profile.rows
    first = next((index for index in range(len(rows)) if profile.is_data(index) is not False), len(rows))
    candidates = [index for index in range(first) if count_filled(rows[index]) >= max(2, profile.width / 2)]
    if max(map(len, rows)) < 2 or (first == len(rows) and not candidates):
        raise DataError(
            f"each row is a single cell, such as {to_repr(''.join(rows[-1]))}. Split the rows into columns, "
            f"or name the separator of a CSV file, as in {format_option('separator', ';')}."
        )

    def rank_as_header(index: int) -> tuple[int, bool, bool]:
        """Rank by width. A title as wide as the header is a comment or is followed by a blank row."""
        is_comment = rows[index][0].startswith("#")
        return min(count_filled(rows[index]), profile.width), not is_comment, lines[index] + 1 in lines

    if candidates:
        return max(candidates, key=rank_as_header), True
    return first, False if profile.is_data(first) else None


def _count_header_rows(start: int, profile: SampleProfile, lines: list[int], unit: str) -> int:
    stop = start + 1
    while stop < min(start + _MAX_HEADER_ROWS, len(lines) - 1) and profile.is_header_continuation(stop):
        stop += 1
    # Without a numeric column, a row of names looks like a row of rare categories.
    if not profile.numeric and len(profile.categorical) > 1 and profile.is_data(stop) is False:
        raise DataError(
            f"{unit} {lines[stop]} shares no value with the rows below it. Pass "
            f"{format_option('header_rows', stop - start + 1)} if it belongs to the header, or "
            f"{format_option('header_rows', stop - start)} if it is data."
        )
    return stop - start


def _merge_names(header_rows: list[list[str]], body: list[list[str]], width: int) -> list[str]:
    """Return the first header row with distinct names, or else the joined names of all header rows."""
    levels = list(zip_longest(*header_rows, fillvalue=""))
    names = [" ".join(filter(None, parts)) for parts in levels]
    for depth, row in enumerate(header_rows):
        if len(set(row) - {""}) == count_filled(row) >= count_filled(names) - 1:
            names = [parts[depth] or joined for parts, joined in zip(levels, names, strict=True)]
            break
    if len(names) == width + 1 and names[0] == "#":  # as numpy.savetxt writes it
        return names[1:]
    has_row_names = len(names) == width - 1 and len({row[0] for row in body}) == len(body)  # as R writes them
    return ["", *names] if has_row_names and not re.fullmatch(r"-?\d+[.,]\d+", body[0][0]) else names


def _is_blank(cells: list[str]) -> bool:
    return all(_RULE.fullmatch(cell) for cell in map(str.strip, cells) if cell)


def _normalize_row(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells[: _get_width(cells)]]


def _get_width(row: list[str]) -> int:
    return next((index for index in range(len(row), 0, -1) if row[index - 1].strip()), 0)
