"""Encoding and validation of the target column."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from platform_core import NO_LABEL, DataError, Floats, Ints
from skewstream.streams.encoding.encoders import CategoryEncoder
from skewstream.streams.readers.table import MAX_CLASSES, Cells, format_option, to_repr
from skewstream.streams.readers.tokens import MAX_CODES, NUMERIC_NAS, find_variants
from skewstream.streams.readers.value_parsing import to_numbers


class TargetEncoder(CategoryEncoder):
    """Labels are text, so None and NA can be classes, and 01 is not 1."""

    def start_pass(self) -> None:
        super().start_pass()
        self._counts = np.zeros(MAX_CLASSES, np.int64)

    def encode_cells(self, cells: Cells, lines: Ints) -> Floats:
        codes = super().encode_cells(cells, lines)
        if len(self.indices) > MAX_CLASSES:
            self._reject_if_continuous(list(self.indices)[:MAX_CLASSES], n_rows=0)
            raise self._to_error(f"has more than the limit of {MAX_CLASSES:,} classes")
        self._counts += np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=MAX_CLASSES)
        self.row_count += len(codes)
        self._last_line = int(lines[-1])
        self._last_code = codes[-1]
        return codes

    def reorder_categories(self, order: Ints) -> None:
        super().reorder_categories(order)
        self._counts[: len(order)] = self._counts[order]
        if not np.isnan(self._last_code):
            self._last_code = np.argmax(order == self._last_code)

    def resolve_classes(self, verbatim: bool) -> tuple[list[str], list[int], list[int]]:
        """Return the classes, their sizes and each label's class index. `verbatim` disables merging."""
        if not self.row_count:
            raise DataError("the table has no rows.")
        names = tuple(self.indices)
        verbatim |= self.column.kind == "nominal"
        canonical = list(names) if verbatim else self._normalize_labels(names)
        classes = list(dict.fromkeys(name for name in canonical if name is not None))
        lookup = np.array([NO_LABEL if name is None else classes.index(name) for name in canonical], np.int64)
        counts = self._counts[: len(names)]
        sizes = np.array([counts[lookup == index].sum() for index in range(len(classes))], np.int64)
        present = [name for name, size in zip(classes, sizes, strict=True) if size]
        if len(present) < 2:
            raise self._to_error(f"has a single class, {to_repr(present[0])}" if present else "is empty")
        self._reject_if_continuous(present, int(sizes.sum()))
        if len(present) > MAX_CODES and len(present) > 0.9 * sizes.sum():
            raise self._to_error("has a different value in nearly every row")
        if not verbatim and len(present) > 2:
            self._reject_if_ambiguous(present, sizes[sizes > 0], canonical)
        return classes, sizes.tolist(), lookup.tolist()

    def _reject_if_ambiguous(self, classes: list[str], sizes: Ints, canonical: Sequence[str | None]) -> None:
        remedy = format_option("nominal", [self.column.name])
        if variants := find_variants(classes):
            raise DataError(
                f"the target has both {to_repr(variants[0])} and {to_repr(variants[1])}. Unify them if they "
                f"are one class; if they are two, pass {remedy}."
            )
        singletons = [name for name, size in zip(classes, sizes, strict=True) if size == 1]
        if not np.isnan(self._last_code) and singletons == [canonical[int(self._last_code)]]:
            raise DataError(
                f"{self.format_location(self._last_line)}, the last, is the only row of class "
                f"{to_repr(singletons[0])}. Remove it if it is a total or truncated; otherwise pass {remedy}."
            )

    def _normalize_labels(self, names: tuple[str, ...]) -> list[str | None]:
        """Among numeric labels, map NA and - to None, and 1.0 and +1 to 1. A leading zero marks a code."""
        others = [name for name in names if name.lower() not in NUMERIC_NAS - {"none"}]
        values = to_numbers(others)
        if len(others) < 2 or np.isnan(values).any():
            return list(names)
        is_integer = (values == values.round()) & (np.abs(values) < 2**53)
        keys = {
            name: value if is_int and not re.match(r"0\d", name) else name
            for name, value, is_int in zip(others, values, is_integer, strict=True)
        }
        shortest = {keys[name]: name for name in sorted(others, key=len, reverse=True)}
        return [shortest[keys[name]] if name in keys else None for name in names]

    def _reject_if_continuous(self, names: Collection[str], n_rows: int) -> None:
        values = to_numbers(names)
        fractional = (values[np.isfinite(values)] % 1).any() and np.isnan(values).mean() < 0.1
        if fractional and (len(names) > MAX_CODES or len(names) > max(3, n_rows / 2)):
            examples = ", ".join(list(names)[:3])
            raise self._to_error(f"is continuous ({examples}, ...), not a set of classes")

    def _to_error(self, reason: str) -> DataError:
        remedy = format_option("target", "COLUMN")
        return DataError(f"the target, {to_repr(self.column.name)}, {reason}. Choose another with {remedy}.")
