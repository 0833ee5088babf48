"""Conformance checks of streams."""

from typing import Any

import numpy as np

from platform_core.conformance.checklist import (
    Checklist,
    CheckSkipped,
    copy_by_pickling,
    expect_same,
    expect_true,
)
from platform_core.contracts import Stream
from platform_core.schema import NO_LABEL, Block

ROW_COUNT = 3000
MAX_COUNTED_ROWS = 300_000


class StreamChecks(Checklist):
    """Checks of a stream, most of which read only the first `ROW_COUNT` rows."""

    contract = Stream

    def check_schema(self) -> None:
        """Provide a `Schema` with at least one feature, at least two classes and unique names."""
        schema = self.component.schema
        names = [feature.name for feature in schema.features]
        expect_true(names and len(set(names)) == len(names), f"the feature names are {names[:20]}.")
        has_distinct_classes = len(set(schema.classes)) == schema.n_classes >= 2
        expect_true(
            has_distinct_classes and all(isinstance(c, str) for c in schema.classes),
            f"the classes are {schema.classes}.",
        )

    def check_blocks(self) -> None:
        """Yield `Block(X, y)` with at most `size` rows: `X` has a column of floats for each feature, with
        indices for nominal ones, and `y` holds class indices. Set `has_missing` if there is any NaN."""
        self.require_check(self.check_schema)
        expect_valid_block(self.component.schema, self.call_cached(read_first_rows, self.component, 1000))

    def expect_same_rows(self, stream: Stream, size: int, description: str) -> None:
        first = self.call_cached(read_first_rows, self.component, 1000)
        expect_same(np.column_stack(first), np.column_stack(read_first_rows(stream, size)), description)

    def check_same_rows_again(self) -> None:
        """Create a new random generator from a `seed` parameter in each call of `blocks`."""
        self.require_check(self.check_blocks)
        self.expect_same_rows(self.component, 1000, "a second iteration differs")
        self.expect_same_rows(self.component.clone(), 1000, "a copy differs")

    def check_any_block_size(self) -> None:
        """Generate rows in fixed-size batches and split those to `size`, or use a separate generator from
        `rng.spawn` for each random variable. Yield new arrays each time.
        """
        self.require_check(self.check_same_rows_again)
        self.expect_same_rows(self.component, 97, "blocks of 1,000 and of 97 rows differ")

    def check_pickling(self) -> None:
        """Open files inside `blocks`, and keep none in attributes."""
        self.require_check(self.check_same_rows_again)
        self.expect_same_rows(copy_by_pickling(self.component), 1000, "the copy differs")

    def check_length(self) -> None:
        """Let `n_rows` be the number of rows in `blocks`, or None, and put `drift_points` within it."""
        self.require_check(self.check_blocks)
        declared_count = self.component.n_rows
        drift_points = list(self.component.drift_points)
        row_count = 0
        is_in_range = all(0 <= point <= (declared_count or point) for point in drift_points)
        expect_true(
            is_in_range and drift_points == sorted(drift_points),
            f"it has {declared_count} rows and drift points {drift_points[:20]}.",
        )
        if declared_count is None or declared_count > MAX_COUNTED_ROWS:
            raise CheckSkipped(f"n_rows is None or exceeds {MAX_COUNTED_ROWS:,}.")
        for _, y in self.component.blocks(self.component.schema.block_rows):
            if (row_count := row_count + len(y)) > declared_count:
                break
        expect_true(
            row_count == declared_count,
            f"n_rows is {declared_count:,}, but blocks yielded {row_count:,} rows.",
        )

    def check_fingerprint(self) -> None:
        """Rows are cached under `fingerprint()`. Let it cover every parameter, and nothing that varies."""
        self.require_check(self.check_same_rows_again)
        key = self.component.fingerprint()
        expect_true(key == self.component.clone().fingerprint(), "a copy has another fingerprint.")
        if (reseeded_stream := self.component.with_run_seed(1)).fingerprint() == key:
            self.expect_same_rows(
                reseeded_stream, 1000, "another seed gives the same fingerprint but other rows"
            )


def read_first_rows(stream: Stream, size: int, n_rows: int = ROW_COUNT) -> Block:
    """Return the first `n_rows` rows of `stream`, read in blocks of `size`."""
    blocks = []
    row_count = 0
    for X, y in stream.blocks(size):
        expect_true(len(X) == len(y) <= size, f"blocks({size}) yielded {len(X)} rows and {len(y)} labels.")
        blocks.append((X, y))
        if (row_count := row_count + len(y)) >= n_rows:
            break
    expect_true(row_count, "blocks yielded no rows.")
    return Block(*(np.concatenate(part)[:n_rows] for part in zip(*blocks, strict=True)))


def expect_valid_block(schema: Any, block: Block) -> None:
    """Raise `CheckFailure` unless the shape and values of `block` conform to `schema`."""
    X, y = block
    expect_true(
        X.shape == (len(y), schema.n_features), f"X has shape {X.shape} for {schema.n_features} features."
    )
    expect_true(y.dtype.kind in "iub", f"the labels are of type {y.dtype}.")
    expect_true(((y >= NO_LABEL) & (y < schema.n_classes)).all(), f"the labels include {np.unique(y)[-5:]}.")
    expect_true(not np.isinf(X).any(), "a value is infinite.")
    expect_true(schema.has_missing or not np.isnan(X).any(), "a value is NaN, though has_missing is False.")
    for feature, values in zip(schema.features, X.T, strict=True):
        if feature.categories is not None:
            indices = np.isin(values, np.arange(len(feature.categories))) | np.isnan(values)
            expect_true(indices.all(), f"nominal feature {feature.name!r} has {values[indices.argmin()]}.")
