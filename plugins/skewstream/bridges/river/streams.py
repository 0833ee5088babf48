"""Adapters for river's datasets and synthetic generators."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from platform_core import NO_LABEL, Block, DataError, Schema, Stream
from platform_core.errors import format_suggestion
from platform_core.fingerprints.digests import compute_fingerprint
from skewstream.bridges.river.encoding import RowEncoder
from skewstream.bridges.river.models import clone_with_seeds, format_model
from skewstream.bridges.river.values import is_missing

DEFAULT_GENERATOR_ROWS = 100_000
"""The number of rows read from an infinite generator when `length` is None."""
MAX_ITERATOR_ROWS = 1_000_000


class GivenDataset(Stream):
    """A river dataset or generator, read into memory once."""

    name = "river"

    dataset: Any
    length: Annotated[int | None, Field(ge=1, description="Number of rows to read; by default all.")] = None
    positive: Annotated[str | bool | int | None, Field(description="Positive class, if binary.")] = None
    seed: Annotated[int, Field(ge=0, description="Random seed for an unseeded generator.")] = 1

    @classmethod
    def from_iterator(cls, pairs: Iterator[Any]) -> Self:
        rows = _IteratorRows(islice(pairs, MAX_ITERATOR_ROWS + 1))
        if len(rows) > MAX_ITERATOR_ROWS:
            raise DataError(
                f"An iterator may yield at most {MAX_ITERATOR_ROWS:,} rows. Limit it with take, "
                "or pass the dataset itself."
            )
        return cls(dataset=rows)

    @property
    def spec(self) -> str:
        if isinstance(self.dataset, _IteratorRows):
            source = f"rows_{self.fingerprint()[:6]}"
        else:
            source = format_model(self.dataset) if self._is_generator else type(self.dataset).__name__
        names = (name for name in self.arguments if name != "dataset" and name in self.given_arguments)
        changed = [f"{name}={self.arguments[name]!r}" for name in names]
        return f"river.{source}" + (f"[{', '.join(changed)}]" if changed else "")

    @property
    def schema(self) -> Schema:
        return self._table[0]

    @property
    def n_rows(self) -> int:
        return len(self._table[1].y)

    def blocks(self, size: int) -> Iterator[Block]:
        X, y = self._table[1]
        for start_index in range(0, len(y), size):
            yield Block(
                X[start_index : start_index + size].copy(), y[start_index : start_index + size].copy()
            )

    def fingerprint(self) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        schema, block = self._table
        return compute_fingerprint(schema.features, schema.classes, block)

    @property
    def _is_generator(self) -> bool:
        return hasattr(self.dataset, "_get_params")

    @cached_property
    def _table(self) -> tuple[Schema, Block]:
        rows, labels = self._read_rows()
        encoder = RowEncoder.from_rows(rows)
        X = np.array([encoder.encode_row(row) for row in rows])
        if getattr(self.dataset, "sparse", False):
            X[np.isnan(X)] = 0.0
        classes = self._order_classes([label for label in labels if label is not None])
        index = {label: i for i, label in enumerate(classes)}
        y = np.array([index.get(label, NO_LABEL) for label in labels], dtype=np.int64)
        names = tuple(map(str, classes))
        return Schema(encoder.features, names, has_missing=bool(np.isnan(X).any())), Block(X, y)

    def _read_rows(self) -> tuple[list[Any], list[Any]]:
        task = getattr(self.dataset, "task", "Binary classification")
        if task not in ("Binary classification", "Multi-class classification"):
            raise DataError(f"{type(self.dataset).__name__} is for {task.lower()}: it has no class labels.")
        is_infinite = self._is_generator and not self.dataset.n_samples
        source = clone_with_seeds(self.dataset, np.random.default_rng(self.seed))
        pairs = list(islice(source, self.length or (DEFAULT_GENERATOR_ROWS if is_infinite else None)))
        if not pairs:
            raise DataError("The dataset has no rows. An iterator, as from take, can be used only once.")
        if not all(isinstance(pair, tuple) and len(pair) > 1 and isinstance(pair[0], dict) for pair in pairs):
            raise DataError("Each row must be a pair of a dict of features and a label, as in river.")
        if not all(isinstance(pair[1], Hashable) for pair in pairs):
            raise DataError("Each row must have one label, not a list or a dict of them.")
        return [pair[0] for pair in pairs], [None if is_missing(pair[1]) else pair[1] for pair in pairs]

    def _order_classes(self, labels: list[Any]) -> list[Any]:
        """Return the classes in index order, with the positive class last in binary classification.

        Unless `positive` is set, that is a dataset's minority class; a generator's labels are sorted.
        """
        counts = Counter(labels)
        if len(counts) < 2:
            raise DataError(f"A stream requires at least 2 classes, but the dataset has {len(counts)}.")
        if self.positive is not None:
            if len(counts) > 2:
                raise DataError(f"positive requires 2 classes, but the dataset has {len(counts)}.")
            if str(self.positive) not in (names := [str(label) for label in counts]):
                raise DataError(
                    f"There is no class {self.positive!r}. {format_suggestion(str(self.positive), names)}"
                )
            return sorted(counts, key=lambda label: str(label) == str(self.positive))
        if self._is_generator:
            return sorted(counts)
        return [label for label, _ in counts.most_common()] if len(counts) == 2 else list(counts)


class _IteratorRows(list[Any]):
    """Rows read from an iterator. A plain list would be traversed as a parameter value."""
