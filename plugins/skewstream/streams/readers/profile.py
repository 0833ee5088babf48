"""Classification of a table's first rows as data, or as titles and header rows."""

import re
from itertools import zip_longest

import numpy as np

from skewstream.streams.readers.table import TARGET_NAMES
from skewstream.streams.readers.tokens import NUMERIC_NAS
from skewstream.streams.readers.value_parsing import to_numbers

_NUMBER_OR_DATE = re.compile(r"[-+−($€£ ]*+(?:[.,]?\d[\d\s.,:/'’+\-TZeE]*+|(?i:inf))[)%$€£\s]*+")


def count_filled(row: list[str]) -> int:
    return sum(map(bool, row))


class SampleProfile:
    """The column types of `rows`, inferred from their second half, which contains no titles."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.rows = rows
        body = rows[len(rows) // 2 :]
        self.width = max(map(count_filled, body))
        self.numeric: set[int] = set()
        self.categorical: set[int] = set()
        for index, column in enumerate(zip_longest(*body, fillvalue="")):
            cells = [cell for cell in column if cell.lower() not in NUMERIC_NAS]
            if 2 * sum(bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in cells) > len(cells):
                self.numeric.add(index)
            elif 0 < 3 * len(set(cells)) <= len(cells):
                self.categorical.add(index)

    def find_recurring(self, row_index: int) -> set[int]:
        """Return the columns in which a later row has the same value as row `row_index`."""
        row = self.rows[row_index]
        pairs = (enumerate(zip(row, other, strict=False)) for other in self._get_later_rows(row_index))
        return {index for cells in pairs for index, (cell, other) in cells if cell and cell == other}

    def is_data(self, row_index: int) -> bool | None:
        """Return whether row `row_index` is data, or None if it could equally be a header."""
        row = self.rows[row_index]
        numbers, words, unknown = self._classify_cells(row_index)
        recurring = self.find_recurring(row_index)
        known = recurring - self.numeric
        has_known_label = len(row) - 1 in recurring
        if count_filled(row) == 1 and not known:  # a title, unless it is a truncated row of data
            return bool(re.fullmatch(r"-?\d+[.,]\d+", row[0]))
        if words:  # a data row with a typo is still data
            return bool(numbers) and (has_known_label or bool(known))
        if not numbers and not known:
            return False
        if numbers and has_known_label and not _is_column_range(row):
            return True
        new_names = {cell.lower() for index, cell in enumerate(row) if index not in recurring}
        if _is_column_range(row) or new_names & {*TARGET_NAMES}:
            return len(recurring) == count_filled(row)
        if known:
            return True if numbers or len(known) >= len(unknown) else None
        is_short = len(row) < self.width or 2 * count_filled(row) <= self.width
        is_metadata = is_short and len(numbers) < count_filled(row)
        if is_metadata or all(self._is_outlier(row_index, index) for index in numbers):
            return False
        return None if unknown else True

    def is_header_continuation(self, row_index: int) -> bool:
        """Return whether a row below the column names holds units, types or further names."""
        row = self.rows[row_index]
        _, words, unknown = self._classify_cells(row_index)
        if len(row) < self.width or self.find_recurring(row_index) - self.numeric:
            return False
        has_units = all(cell in ("", "-") or cell.startswith(("(", "[")) for cell in row)
        has_names = 0 < len(self.numeric) <= 2 * len(words) or (self.numeric and bool(words) != bool(unknown))
        return bool(has_units or has_names) and self.is_data(row_index) is False

    def _classify_cells(self, row_index: int) -> tuple[set[int], set[int], set[int]]:
        """Return the numeric columns with a number, those with a word, and categoricals with a new value."""
        row = self.rows[row_index]
        present = {index for index, cell in enumerate(row) if cell.lower() not in NUMERIC_NAS}
        numbers = {index for index in present & self.numeric if _NUMBER_OR_DATE.fullmatch(row[index])}
        unknown = (present & self.categorical) - self.find_recurring(row_index)
        return numbers, (present & self.numeric) - numbers, unknown

    def _get_later_rows(self, row_index: int) -> list[list[str]]:
        """Return the later rows. Copies, possibly repeated headers, are omitted if other values recur too."""
        later = self.rows[row_index + 1 :]
        cells = set(self.rows[row_index])
        others = [row for row in later if set(row) != cells]
        distinct = {tuple(row) for row in others if len(row) >= self.width}
        shares_values = any(len(set(column)) < len(distinct) for column in zip(*distinct, strict=False))
        return others if shares_values else later

    def _is_outlier(self, row_index: int, index: int) -> bool:
        """Return whether a number lies outside its column's range by more than the width of that range."""
        rows = [self.rows[row_index], *self._get_later_rows(row_index)]
        value, *others = to_numbers([row[index] for row in rows if index < len(row)])
        finite = [other for other in others if np.isfinite(other)] or [0]
        span = max(max(finite) - min(finite), 2)  # a label column may be constant in the sample
        return not min(finite) - span <= value <= max(finite) + span


def _is_column_range(row: list[str]) -> bool:
    """Return whether `row` counts from 0 or 1, like pandas' default names. The last name may be any text."""
    names = [cell for cell in row[:-1] if cell] + [cell for cell in row[-1:] if cell.isdecimal()]
    return len(names) > 2 and names in ([str(n + first) for n in range(len(names))] for first in (0, 1))
