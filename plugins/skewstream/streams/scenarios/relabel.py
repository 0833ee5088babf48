"""Concept drift by remapping the classes of a stream."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import NO_LABEL, Block, Ints, Schema
from skewstream.streams.generators.base import RowSeed, create_index_names
from skewstream.streams.scenarios.base import StreamWrapper, filter_drift_points, get_class_indices
from skewstream.streams.scenarios.timeline import (
    MAX_PHASES,
    PhaseLengths,
    Timeline,
    TransitionWidth,
    describe_truncated_transitions,
    divide_rows,
    expand_to_list,
)

_ClassIndex = Annotated[int, Field(ge=0, lt=1000)]


class Relabel(StreamWrapper):
    """A stream whose classes are merged or swapped differently in each phase: known drift on real data."""

    preserves_rows = True

    mappings: Annotated[
        list[list[_ClassIndex] | dict[str, _ClassIndex]],
        Field(
            min_length=1,
            max_length=MAX_PHASES,
            examples=[[[0, 1], [1, 0]]],
            description="For each phase, the new index of every class: listed in order, or by name.",
        ),
    ]
    lengths: Annotated[
        PhaseLengths, Field(description="Rows in each phase but the last. By default, equal parts.")
    ] = None
    width: TransitionWidth = 0
    seed: RowSeed = 1

    def build_schema(self) -> Schema:
        schema = self.stream.schema
        n_classes = int(self._label_lookup.max()) + 1
        if n_classes < 2:
            raise ValueError("the mappings leave a single class.")
        if unused := sorted(set(range(n_classes)) - set(self._label_lookup.flat)):
            raise ValueError(
                f"no class is mapped to {unused[0]}; number the new classes from 0, without gaps."
            )
        expand_to_list("width", self.width, len(self._lengths) - 1)
        return (
            schema
            if n_classes == schema.n_classes
            else replace(schema, classes=create_index_names(n_classes))
        )

    @cached_property
    def _label_lookup(self) -> Ints:
        """The new class index by phase and source class. The last column maps unlabelled rows."""
        schema = self.stream.schema
        table = np.full((len(self.mappings), schema.n_classes + 1), NO_LABEL)
        for row, mapping in zip(table, self.mappings, strict=True):
            if len(mapping) != schema.n_classes:
                raise ValueError(
                    f"a mapping needs an entry for each of {schema.n_classes} classes: {mapping}."
                )
            if isinstance(mapping, dict):
                row[get_class_indices(list(mapping), schema)] = list(mapping.values())
            else:
                row[:-1] = mapping
        return table

    @cached_property
    def _lengths(self) -> list[int]:
        if self.lengths is None:
            return divide_rows(self.source_row_count, [1] * len(self.mappings))
        lengths = expand_to_list("lengths", self.lengths, len(self.mappings) - 1)
        if sum(lengths) >= self.source_row_count:
            raise ValueError(
                f"the lengths leave none of the {self.source_row_count:,} rows for the last phase."
            )
        return [*lengths, self.source_row_count - sum(lengths)]

    @property
    def drift_points(self) -> tuple[int, ...]:
        self.ensure_valid()
        return filter_drift_points(
            [*self.stream.drift_points, *accumulate(self._lengths)], self.source_row_count
        )

    def notes(self) -> list[str]:
        self.ensure_valid()
        return super().notes() + describe_truncated_transitions(self._lengths, self.width)

    def tags(self) -> dict[str, Any]:
        return self.get_tags_without_ratio()

    def blocks(self, size: int) -> Iterator[Block]:
        self.ensure_valid()
        timeline = Timeline(self._lengths, self.width, self.create_rng(self.seed))
        for X, y in self.stream.blocks(size):
            yield Block(X, self._label_lookup[timeline.assign_phases(len(y)), y])
