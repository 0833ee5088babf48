"""Online target encoding of nominal features."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Schema
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Matrix, inlined, interpreted
from skewstream.fast.votes import fill, sum_of
from skewstream.learners.online_features.base import ColumnEncoder, ColumnNames
from skewstream.learners.online_features.keyed_queue import NO_ITEM, KeyedQueue, hash_value
from skewstream.learners.online_features.stateful import StatefulFeatureLearner, StatefulFeatureModel
from skewstream.tables.vocabulary import MIN_NEW_CODE

MAX_NEW_CATEGORY_MB = 100.0
EVICTED_CATEGORIES = "evicted_categories"
"""The name of the fact that counts the new categories whose weights were discarded at that limit."""


class TargetEncodedModel(StatefulFeatureModel):
    """The state of `TargetEncoded`."""

    column_indices: Ints
    offsets: Ints
    """Each column's first row in `category_weights`, which is that of its missing values."""
    category_weights: Matrix
    """The total instance weight of each category and class."""
    new_category_weights: KeyedQueue
    """The same for the categories that the schema lacks, by a hash of the code and the column."""
    zero_weights: Floats
    class_weights: Floats
    smoothing: float
    evicted_category_count: int

    def __init__(self, settings: TargetEncoded, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(settings, schema, rng)
        self.column_indices = np.array(settings.select_columns(schema), np.int64)
        row_counts = schema.cardinalities[self.column_indices] + 1
        self.offsets = np.cumsum(row_counts) - row_counts
        self.category_weights = np.zeros((row_counts.sum(), schema.n_classes))
        self.new_category_weights = KeyedQueue(schema.n_classes, MAX_NEW_CATEGORY_MB)
        self.zero_weights = np.zeros(schema.n_classes)
        self.class_weights = np.zeros(schema.n_classes)
        self.smoothing = settings.smoothing

    @inlined
    def _get_category_weights(self, x: Row, j: int) -> Floats:
        value = x.values[self.column_indices[j]]
        if value >= MIN_NEW_CODE:
            item = self.new_category_weights.find_newest(hash_value(value, j))
            return self.zero_weights if item == NO_ITEM else self.new_category_weights.get_payload(item)
        weights: Floats = self.category_weights[self.offsets[j] + (0 if np.isnan(value) else 1 + int(value))]
        return weights

    @inlined
    def _compute_lift(self, weights: Floats, c: int, share: float) -> float:
        """Return the lift of class `c` in a category that has `weights`, and `share` of the total weight."""
        return float((weights[c] + self.smoothing) / (share * self.class_weights[c] + self.smoothing))

    def _compute_features(self, x: Row, features: Floats) -> None:
        class_count = len(self.class_weights)
        total_weight = sum_of(self.class_weights)
        for j in range(len(self.column_indices)):
            weights = self._get_category_weights(x, j)
            share = sum_of(weights) / total_weight if total_weight > 0 else 0.0
            if class_count == 2:
                lift_ratio = self._compute_lift(weights, 1, share) / self._compute_lift(weights, 0, share)
                features[j] = math.log(lift_ratio)
            else:
                for c in range(class_count):
                    features[j * class_count + c] = math.log(self._compute_lift(weights, c, share))

    def _add_label(self, x: Row, y: int, weight: float) -> None:
        self.class_weights[y] += weight
        for j in range(len(self.column_indices)):
            value = x.values[self.column_indices[j]]
            if value >= MIN_NEW_CODE:
                self._ensure_new_category(hash_value(value, j))
            self._get_category_weights(x, j)[y] += weight

    def _ensure_new_category(self, key: int) -> None:
        """Add `key` to `new_category_weights` unless it is present. Evict the oldest one if necessary."""
        queue = self.new_category_weights
        if queue.find_newest(key) == NO_ITEM:
            if queue.is_full():
                queue.remove_oldest(queue.get_link(queue.first).key)
                self.evicted_category_count += 1
            fill(queue.get_payload(queue.push_item(key)), 0.0)

    @interpreted
    def facts(self) -> dict[str, float]:
        facts = super().facts()
        if self.evicted_category_count:
            facts[EVICTED_CATEGORIES] = facts.get(EVICTED_CATEGORIES, 0.0) + self.evicted_category_count
        return facts


class TargetEncoded(ColumnEncoder, StatefulFeatureLearner):
    """Replaces nominal columns with how much more frequent each class has been in the row's category.

    The lift of a class is (observed + `smoothing`) / (expected + `smoothing`), where the expected count is
    the category's size times the class prior. Both count only the labels that had arrived before the row.
    Binary classification gets one feature per column, the log ratio of the two lifts; otherwise each class
    gets its log lift. A new category gives 0, and missing values form one category.

    Example:
        >>> from platform_core import Feature, Schema
        >>> schema = Schema((Feature("amount"), Feature("card", ("debit", "credit"))), ("ok", "fraud"))
        >>> TargetEncoded().list_new_features(schema)
        ['card_target']
    """

    paper = "Micci-Barreca (2001)"
    column_kind = "nominal"

    columns: Annotated[ColumnNames, Field(description="The nominal columns. By default all.")] = []
    smoothing: Annotated[
        float,
        Field(ge=1e-6, le=1e9, description="The pseudo-count per class; higher values shrink towards 0."),
    ] = 1.0

    def select_open_columns(self, schema: Schema) -> set[str]:
        return super().select_open_columns(schema) | {*self.list_replaced_columns(schema)}

    def list_new_features(self, schema: Schema) -> list[str]:
        suffixes = [""] if schema.n_classes == 2 else [f"_{name}" for name in schema.classes]
        return [
            f"{name}_target{suffix}" for name in self.list_replaced_columns(schema) for suffix in suffixes
        ]

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return TargetEncodedModel(self, schema, rng)
