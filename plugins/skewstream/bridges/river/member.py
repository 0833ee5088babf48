"""A learner as a member of a river model."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from river import base

from platform_core import Feature, Learner, Schema, Unsupported
from platform_core.errors import UnsupportedColumn
from skewstream.bridges.river.encoding import RiverRow, RowEncoder


def is_supported(learner: Learner, *, class_count: int = 2, has_missing: bool = False) -> bool:
    """Whether `learner` accepts a stream with `class_count` classes and, if `has_missing`, missing values."""
    classes = tuple(map(str, range(class_count)))
    try:
        learner.check(Schema((Feature("x"),), classes, has_missing=has_missing, time_column="time"))
    except UnsupportedColumn:  # the placeholder schema cannot have the columns that `learner` names
        return True
    except Unsupported:
        return False
    return True


class MemberClassifier(base.Classifier):  # type: ignore[misc]
    """A copy of `learner` that takes the rows of `schema` as dicts. `labels` has the label of each class."""

    def __init__(
        self, learner: Learner, schema: Schema, labels: tuple[Hashable, ...], seed: int | None = None
    ) -> None:
        self.learner = learner
        self.schema = schema
        self.labels = labels
        self.seed = seed
        # The rows are already encoded: a date or a duration is a number of seconds.
        features = tuple(Feature(feature.name, feature.categories) for feature in schema.features)
        self._encoder = RowEncoder.from_schema(Schema(features, schema.classes))
        self._model = learner.clone()
        self._model.start(schema, np.random.default_rng(seed))

    def learn_one(self, x: RiverRow, y: Hashable, w: float = 1.0) -> None:
        if w > 0:
            self._model.learn_one(self._encoder.encode_row(x), self.labels.index(y), float(w))

    def predict_proba_one(self, x: RiverRow, **kwargs: Any) -> dict[Hashable, float]:
        votes = np.asarray(self._model.predict_proba_one(self._encoder.encode_row(x))).tolist()
        return dict(zip(self.labels, normalize_votes(votes, range(len(votes))), strict=True))

    @property
    def _multiclass(self) -> bool:
        return is_supported(self.learner, class_count=3)


def normalize_votes(votes: list[float], indices: Sequence[int]) -> list[float]:
    """Return the `votes` at `indices` divided by the total; uniform unless it is positive and finite."""
    total = sum(votes)
    if 0 < total < math.inf:
        return [votes[index] / total for index in indices]
    return [1 / len(indices)] * len(indices)
