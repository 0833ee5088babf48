"""Sample data and placeholder components for the conformance checks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from platform_core.component import Component
from platform_core.contracts import Learner, Stream
from platform_core.errors import SpecError
from platform_core.schema import NO_LABEL, Block, Feature, Floats, Schema, append_time_feature

_ROW_INTERVAL_SECONDS = 600.0


def append_row_times(X: Floats) -> Floats:
    """Return `X` with evenly spaced times as its last column, for a learner with `uses_time`."""
    return np.column_stack([X, _ROW_INTERVAL_SECONDS * np.arange(len(X))])


def add_time_column(schema: Schema) -> Schema:
    """Return the schema of the rows that `append_row_times` returns."""
    return append_time_feature(replace(schema, time_column="time"))


@dataclass(frozen=True)
class Sample:
    """A dataset with class imbalance, concept drift at 60% of the rows and five optional data conditions."""

    n_rows: int
    multiclass: bool = False
    nominal: bool = False
    missing_values: bool = False
    late_class: bool = False
    """The last class is absent at first: a third one for 80% of the rows, a second one for 10%."""
    unlabelled: bool = False
    has_time: bool = False
    """Each row ends with its time."""
    seed: int = 0

    def with_changes(self, **changes: Any) -> Sample:
        return replace(self, **changes)

    @property
    def schema(self) -> Schema:
        last_feature = Feature("colour", ("red", "green", "blue")) if self.nominal else Feature("x3")
        classes = ("common", "rare", "rarest")[: 2 + self.multiclass]
        schema = Schema(
            (*(Feature(f"x{i}") for i in range(3)), last_feature), classes, has_missing=self.missing_values
        )
        return add_time_column(schema) if self.has_time else schema

    @property
    def drift_point(self) -> int:
        return self.n_rows * 6 // 10

    def generate_block(self) -> Block:
        """Generate the rows as new arrays, so that checks cannot affect each other."""
        rng = np.random.default_rng(self.seed)
        row_count = self.n_rows
        y = rng.choice(3, row_count, p=[0.65, 0.2, 0.15] if self.multiclass else [0.8, 0.2, 0])
        if self.late_class:
            early_labels = y[: row_count * (8 if self.multiclass else 1) // 10]
            early_labels[early_labels == 1 + self.multiclass] = 0
        X = rng.normal(size=(row_count, 4)) + np.array([[0, 0, 0, 0], [2.5, 1, 0, 1], [-1, 3, 0, -1]])[y]
        X[self.drift_point :, 0] *= -1
        if self.nominal:
            X[:, 3] = np.digitize(X[:, 3], [-0.5, 0.5])
        if self.missing_values:
            X[rng.random(X.shape) < 0.03] = np.nan
        if self.unlabelled:
            y[rng.random(row_count) < 0.03] = NO_LABEL
        return Block(append_row_times(X) if self.has_time else X, y)


class SampleStream(Stream):
    """A small drifting stream."""

    length: int = 2000
    multiclass: bool = False
    seed: int = 0

    @property
    def sample(self) -> Sample:
        return Sample(self.length, self.multiclass, seed=self.seed)

    @property
    def schema(self) -> Schema:
        return self.sample.schema

    @property
    def n_rows(self) -> int:
        return self.length

    @property
    def drift_points(self) -> tuple[int, ...]:
        return (self.sample.drift_point,)

    def blocks(self, size: int) -> Iterator[Block]:
        X, y = self.generate_rows()
        for start_index in range(0, self.length, size):
            yield Block(X[start_index : start_index + size], y[start_index : start_index + size])

    def generate_rows(self) -> Block:
        return self.sample.generate_block()


class SampleLearner(Learner):
    """A nearest-mean classifier on the moving average of one feature."""

    feature: int = 0

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        self.means = rng.normal(size=schema.n_classes)

    def predict_proba_one(self, x: Floats) -> Floats:
        votes: Floats = 1 / (1 + (self.means - np.nan_to_num(x[self.feature])) ** 2)
        return votes / float(votes.sum())

    def learn_one(self, x: Floats, y: int, weight: float = 1.0) -> None:
        self.means[y] += weight / (weight + 20) * (np.nan_to_num(x[self.feature]) - self.means[y])


def build_placeholder_arguments(component: type[Component]) -> dict[str, Any]:
    """Return arguments for the required parameters of `component`: `examples` or sample components."""
    arguments: dict[str, Any] = {}
    for name, parameter in component.get_parameters().items():
        if parameter.field.is_required() and parameter.field.examples:
            arguments[name] = parameter.field.examples[0]
        elif parameter.field.is_required():
            candidates = [c for c in (SampleStream, SampleLearner) if issubclass(c, parameter.contract or ())]
            if not candidates:
                raise SpecError(
                    f"{component.name} requires the parameter {name!r}: check a spec or an instance "
                    f"that sets it, as in {component.name}({name}=...)."
                )
            is_list = getattr(parameter.field.annotation, "__origin__", None) is list
            arguments[name] = [candidates[0](), candidates[0]()] if is_list else candidates[0]()
    return arguments
