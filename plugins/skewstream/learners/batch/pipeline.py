"""Pipelines that apply resamplers and feature maps before a learner."""

from collections.abc import Sequence
from typing import Annotated, cast

import numpy as np
from pydantic import Field

from platform_core import (
    NO_LABEL,
    BatchLearner,
    Event,
    FeatureMap,
    Floats,
    Ints,
    Learner,
    Method,
    Resampler,
    Schema,
    Transformer,
    record_fallback,
)
from skewstream.learners.batch.one_pass import OnePass
from skewstream.learners.batch.sliding_window import SlidingWindow
from skewstream.learners.batch.trees.decision_tree import DecisionTree
from skewstream.learners.open_columns import find_open_columns
from skewstream.learners.wrapping import reject_time_use
from skewstream.tables import Table
from skewstream.tables.learner import SemiSupervised
from skewstream.tables.periodic import PeriodicLearner
from skewstream.tables.transformer import apply_resampler

PipelineSteps = Annotated[
    list[Transformer], Field(description="Resamplers and feature maps, applied in order.")
]


def _has_feature_map(steps: list[Transformer]) -> bool:
    return any(isinstance(step, FeatureMap) for step in steps)


class _TransformerChain:
    """The state of a pipeline's steps. Each feature map is fitted once, on the first table it receives."""

    def __init__(self, steps: list[Transformer], rng: np.random.Generator) -> None:
        self._steps = [step.clone() for step in steps]
        self._rng = rng
        self._schemas: dict[FeatureMap, Schema] = {}

    def transform_training_table(self, table: Table) -> Table:
        """Return `table` after all resamplers and feature maps."""
        for step in self._steps:
            if isinstance(step, Resampler):
                table = apply_resampler(step, table, self._rng)
            elif isinstance(step, FeatureMap):
                if step not in self._schemas:
                    self._schemas[step] = step.fit(table.schema, table.X, table.y, self._rng)
                table = Table.from_arrays(
                    self._schemas[step], step.transform(table.X), table.y, table.weights
                )
        return table

    def transform_test_rows(self, X: Floats) -> Floats:
        """Return `X` after the fitted feature maps only."""
        for step in self._schemas:
            X = np.ascontiguousarray(step.transform(X), np.float64)
        return X


class Pipeline(SemiSupervised):
    """Applies resamplers and feature maps to the training rows of any learner.

    An example is `pipeline(steps=[filter_select, smote], base=knn)`. Test rows pass through the feature maps
    only. On a stream it runs in `sliding_window`, or as `stream_pipeline` if `base` is a stream learner.
    """

    family = "composition: pipelines"

    steps: PipelineSteps = []
    base: Annotated[Method, Field(description="The batch or stream learner.")] = DecisionTree()

    @property
    def _batch_base(self) -> BatchLearner:
        return self.base if isinstance(self.base, BatchLearner) else OnePass(base=cast(Learner, self.base))

    @property
    def uses_unlabelled(self) -> bool:
        return self._batch_base.uses_unlabelled

    def select_open_columns(self, schema: Schema) -> set[str]:
        """Return the open columns of `base`, if test rows reach it unchanged."""
        is_open = isinstance(self.base, BatchLearner) and all(
            isinstance(step, Resampler) for step in self.steps
        )
        return find_open_columns(self.base, schema) if is_open else set()

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if _has_feature_map(self.steps):
            reject_time_use(self, self.base)

    def _fit(self, table: Table) -> None:
        self._chain = _TransformerChain(self.steps, self.rng)
        table = self._chain.transform_training_table(table)
        if len(self.unlabelled) and self.uses_unlabelled:  # like test rows, they skip the resamplers
            table = table.with_appended_rows(self._chain.transform_test_rows(self.unlabelled), NO_LABEL)
        self.model = self.fit_member(self._batch_base, table)

    def _proba(self, X: Floats) -> Floats:
        return self.model.predict_proba(self._chain.transform_test_rows(X))


class StreamPipeline(PeriodicLearner):
    """Applies resamplers and feature maps to each chunk, then trains a stream learner on it in random order.

    Feature maps are fitted only once, on the first chunk with at least two classes, so that the learner's
    input features keep their meaning. With a feature map, earlier chunks are skipped.
    """

    family = "composition: pipelines"

    steps: PipelineSteps = []
    base: Annotated[Learner, Field(description="The base stream learner.")] = SlidingWindow()
    chunk_size: Annotated[int, Field(ge=1, description="Number of labelled instances per chunk.")] = 500

    @property
    def period(self) -> int:
        return self.chunk_size

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if _has_feature_map(self.steps):
            reject_time_use(self, self.base)

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self._chain = _TransformerChain(self.steps, rng)
        self._learner = self.base.clone()
        self._learner.start(schema, rng.spawn(1)[0])  # so that its compilation is not timed
        self._rows_used = 0
        self._events: list[Event] = []

    def _update_model(self, X: Floats, y: Ints, weights: Floats) -> None:
        table = Table(self.schema, X, y, weights)
        if self.model is None and _has_feature_map(self.steps) and len(table.classes) < 2:
            record_fallback("skipped_chunks")
            return
        table = self._chain.transform_training_table(table)
        if self.model is None:
            self.model = self._learner
            self.model.start(table.schema, self.rng.spawn(1)[0])
        table = table[self.rng.permutation(len(table))]
        self._learner.learn(table.X, table.y, table.weights)
        self._rows_used += len(table)
        # The learner's event indices count resampled rows, so each event gets the index of the chunk's end.
        self._events += [
            Event(self._period_end, event.kind) for event in self._learner.events()[len(self._events) :]
        ]

    def predict_proba(self, X: Floats) -> Floats:
        return super().predict_proba(self._chain.transform_test_rows(X))

    def events(self) -> Sequence[Event]:
        return self._events

    def facts(self) -> dict[str, float]:
        return {"rows_used": self._rows_used}
