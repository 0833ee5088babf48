"""The base classes of wrappers that add features to each row before their base learner gets it."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from platform_core import (
    Feature,
    Floats,
    Ints,
    Learner,
    Schema,
    Unsupported,
    append_time_feature,
    remove_time_feature,
)
from platform_core.errors import UnsupportedColumn, format_suggestion
from skewstream.fast.arrivals import ArrivalTracker, require_tracker
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.model import Row
from skewstream.fast.structs import inlined, virtual
from skewstream.fast.votes import copy
from skewstream.learners.algorithm_level.hoeffding_tree import HoeffdingTree
from skewstream.learners.declarations import BaseLearnerParameter
from skewstream.learners.open_columns import find_open_columns
from skewstream.tables.vocabulary import MIN_NEW_CODE

FAMILY = "composition: online features"


def _wrap_string(value: object) -> object:
    return [value] if isinstance(value, str) else value


ACCEPTS_ONE_STRING = BeforeValidator(_wrap_string)
"""Lets a parameter that is a list of strings take a single string."""
ColumnNames = Annotated[list[str], ACCEPTS_ONE_STRING]


class FeatureLayout(NamedTuple):
    """The row that a base learner gets: the retained columns, the new features, and the time if it uses it.

    Attributes:
        base: The base learner.
        base_schema: The schema of that row.
        retained_indices: The indices of the retained columns in the input row.
    """

    base: Learner
    base_schema: Schema
    retained_indices: list[int]


class FeatureLearner(CompiledLearner):
    """Base class of feature wrappers. Subclasses implement `list_new_features` and `build`."""

    family = FAMILY

    base: BaseLearnerParameter = HoeffdingTree()
    drop: Annotated[ColumnNames, Field(description="Input columns that `base` does not get.")] = []

    def list_new_features(self, schema: Schema) -> list[str]:
        """Return the names of the numeric features that the wrapper computes from the columns of `schema`."""
        raise NotImplementedError

    def list_replaced_columns(self, schema: Schema) -> list[str]:
        """Return the columns of `schema` that the new features replace."""
        return []

    def list_named_columns(self) -> list[str]:
        """Return the input columns that the parameters name, apart from `drop`."""
        return []

    def select_open_columns(self, schema: Schema) -> set[str]:
        """Return the columns of `schema` in which the wrapper or its base uses a new category."""
        layout = self.compute_layout(schema)
        return find_open_columns(layout.base, layout.base_schema)

    def check(self, schema: Schema) -> None:
        try:
            layout = self.compute_layout(schema)
        except UnsupportedColumn:
            with suppress(UnsupportedColumn):  # a limit of the base applies whatever the columns are
                self.base.check(schema)
            raise
        layout.base.check(layout.base_schema)
        if self.uses_time and schema.time_column is None:
            raise Unsupported(f"{self.name} uses each row's time, but this stream has no time_column.")

    def compute_layout(self, schema: Schema) -> FeatureLayout:
        """Return the layout of the base learner's rows, for input rows of `schema`.

        A removed column that a nested wrapper names is retained, and that wrapper drops it instead.

        Raises:
            UnsupportedColumn: If a named column is absent or has the wrong type, or no feature remains.
        """
        input_schema = remove_time_feature(schema)
        for name in self.drop:
            self.find_column(input_schema, name)
        new_features = tuple(map(Feature, self.list_new_features(input_schema)))
        removed_names = {*self.drop, *self.list_replaced_columns(input_schema)}
        base = self.base
        if isinstance(base, FeatureLearner):
            deferred_names = removed_names & base._collect_named_columns()
            removed_names -= deferred_names
            base = base.clone(drop=sorted({*base.drop, *deferred_names}))
        features = input_schema.features
        retained_indices = [j for j, feature in enumerate(features) if feature.name not in removed_names]
        base_schema = replace(
            input_schema, features=(*(features[j] for j in retained_indices), *new_features)
        )
        if not base_schema.features:
            raise UnsupportedColumn(f"{self.name}: drop={self.drop} leaves no feature for {base.name}.")
        if schema.has_time_feature and base.uses_time:
            base_schema = append_time_feature(base_schema)
        return FeatureLayout(base, base_schema, retained_indices)

    def _collect_named_columns(self) -> set[str]:
        nested_names = self.base._collect_named_columns() if isinstance(self.base, FeatureLearner) else ()
        return {*self.list_named_columns(), *self.drop, *nested_names}

    def find_column(
        self, schema: Schema, name: str, kind: Literal["numeric", "nominal"] | None = None
    ) -> int:
        """Return the index of the feature `name`. Raise `UnsupportedColumn` unless it is one of `kind`."""
        names = [feature.name for feature in schema.features]
        if name not in names:
            raise UnsupportedColumn(
                f"{self.name}: there is no feature {name!r}. {format_suggestion(name, names)}"
            )
        index = names.index(name)
        actual_kind = _get_kind(schema.features[index])
        if kind not in (None, actual_kind):
            remedy = f" Read the stream with nominal=[{name!r}]." if kind == "nominal" else ""
            raise UnsupportedColumn(
                f"{self.name}: feature {name!r} must be {kind}, but is {actual_kind}.{remedy}"
            )
        return index

    def require_time_index(self, schema: Schema) -> int:
        """Return `schema.time_index`, or raise `Unsupported` if `schema` has no time feature."""
        if schema.time_index is None:
            raise Unsupported(f"{self.name} uses each row's time, but its rows have no time feature.")
        return schema.time_index


def _get_kind(feature: Feature) -> str:
    return "numeric" if feature.categories is None else "nominal"


class ColumnEncoder(FeatureLearner):
    """Base class of feature wrappers that replace each of `columns` with new features."""

    column_kind: ClassVar[Literal["numeric", "nominal"]]

    columns: ColumnNames = []

    def is_default_column(self, feature: Feature) -> bool:
        """Return whether `feature` is encoded when `columns` is empty."""
        return _get_kind(feature) == self.column_kind

    def list_named_columns(self) -> list[str]:
        return self.columns

    def list_replaced_columns(self, schema: Schema) -> list[str]:
        return [schema.features[index].name for index in self.select_columns(schema)]

    def select_columns(self, schema: Schema) -> list[int]:
        """Return the indices in `schema` of the columns to encode."""
        schema = remove_time_feature(schema)
        if self.columns:
            return [self.find_column(schema, name, self.column_kind) for name in dict.fromkeys(self.columns)]
        return [
            index
            for index, feature in enumerate(schema.features)
            if self.is_default_column(feature) and feature.name not in self.drop
        ]


class FeatureModel(ArrivalTracker):
    """Passes rows with new features to a base model. Subclasses implement `_compute_features`."""

    nested_trackers: list[ArrivalTracker]
    """`base` if it tracks arrivals; otherwise empty."""
    retained_indices: Ints
    closed_indices: Ints
    """The nominal columns of `base_row` in which a new category must be missing."""
    new_feature_count: int
    base_row: Row
    source_row_serial: int
    """The serial number of the input row for which `base_row` is valid, or 0."""

    def __init__(self, settings: FeatureLearner, schema: Schema, rng: np.random.Generator) -> None:
        layout = settings.compute_layout(schema)
        super().__init__(layout.base, layout.base_schema, rng)
        self.nested_trackers = (
            [require_tracker(layout.base, self.base)] if layout.base.tracks_arrivals else []
        )
        self.retained_indices = np.array(layout.retained_indices, np.int64)
        open_names = find_open_columns(layout.base, layout.base_schema)
        is_closed = [
            feature.categories is not None and feature.name not in open_names
            for feature in layout.base_schema.features
        ]
        self.closed_indices = np.flatnonzero(is_closed).astype(np.int64)
        self.new_feature_count = len(settings.list_new_features(remove_time_feature(schema)))
        self.base_row = Row(layout.base_schema.n_features)

    @virtual
    def _compute_features(self, x: Row, features: Floats) -> None:
        """Write the new features of the row `x` to `features`, without changing any statistic."""

    def compute_base_row(self, x: Row) -> None:
        """Fill `base_row` from `x` and the current statistics, unless it is already valid."""
        if self.source_row_serial != x.serial:
            self._compute_features(x, self.get_new_features())
            self.copy_retained_columns(x)
            self.source_row_serial = x.serial

    @inlined
    def get_new_features(self) -> Floats:
        """Return a view of the new features in `base_row`."""
        start = len(self.retained_indices)
        return self.base_row.values[start : start + self.new_feature_count]

    @inlined
    def copy_retained_columns(self, x: Row) -> None:
        """Copy the retained columns of `x` to `base_row`, and the time if the base model uses it."""
        values = self.base_row.values
        for j in range(len(self.retained_indices)):
            values[j] = x.values[self.retained_indices[j]]
        for index in self.closed_indices:
            if values[index] >= MIN_NEW_CODE:
                values[index] = np.nan
        if len(values) > len(self.retained_indices) + self.new_feature_count:
            values[len(values) - 1] = x.values[len(x.values) - 1]
        self.base_row.changed()

    def _predict(self, x: Row) -> None:
        self.compute_base_row(x)
        copy(self.votes, self.base.votes_for(self.base_row))

    def wants_label(self, x: Row) -> bool:
        self.compute_base_row(x)
        return self.base.wants_label(self.base_row)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.compute_base_row(x)
        self.teach(self.base_row, y, weight)

    def _observe(self, x: Row) -> None:
        self.compute_base_row(x)
        self.observe_base_row()

    def register_arrival(self, x: Row) -> None:
        self.compute_base_row(x)
        self.register_base_row()

    @inlined
    def register_base_row(self) -> None:
        """Register the arrival of `base_row` with the nested wrappers."""
        for tracker in self.nested_trackers:
            tracker.register_arrival(self.base_row)
        self.cached_row_serial = 0

    @inlined
    def observe_base_row(self) -> None:
        """Let the base model observe `base_row`, and propagate its signal."""
        self.base.signal = 0
        self.base.observe(self.base_row)
        self.signal = max(self.signal, self.base.signal)
