"""Adapters for river's classifiers."""

import inspect
from typing import Any

import numpy as np

from platform_core import Floats, Learner, Schema, Unsupported
from skewstream.bridges.river.models import (
    RiverModelMixin,
    RiverProviderMixin,
    clone_with_seeds,
    get_final_step,
)
from skewstream.tables.encoding import MAX_CATEGORIES


class RiverLearner(RiverProviderMixin, Learner):
    """Base class of a learner that river implements.

    Set `provider` to the dotted name of river's class, and declare parameters with river's names:

        class HardSampling(RiverLearner):
            provider = "river.imblearn.HardSamplingClassifier"
            classifier: Learner = HoeffdingTree()
            size: int = 30
            p: float = 0.2

    Override `build` if the names differ or the model has several parts. A seed of None is drawn from the
    run's random generator.
    """

    def build(self, schema: Schema) -> Any:
        """Return the river model for `schema`. Its labels are booleans if binary, else class indices."""
        return self.create_river_model(
            **{name: as_river(value, schema) for name, value in self.arguments.items()}
        )

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        self.rng = rng
        self.labels = get_river_labels(schema)
        self._feature_names = [feature.name for feature in schema.features]
        self._categories = {f.name: f.categories for f in schema.features if f.categories is not None}
        # Scalers need the zeros, but a high-cardinality feature would add too many to every row.
        self._one_hot_zeros = {
            name: {f"{name}={category}": 0.0 for category in categories if len(categories) <= MAX_CATEGORIES}
            for name, categories in self._categories.items()
        }
        model = self.build(schema)
        self._uses_one_hot = False  # the probe below calls `to_river_row`, which reads it
        self._uses_one_hot = bool(self._categories) and not self._accepts_string_categories(model, schema)
        self.estimator = clone_with_seeds(
            model, rng, nominal=[] if self._uses_one_hot else list(self._categories)
        )
        self._accepts_weight = "w" in inspect.signature(get_final_step(self.estimator).learn_one).parameters

    def to_river_row(self, x: Floats) -> dict[str, Any]:
        """Return `x` as a river dict without missing values. Categories are strings or one-hot encoded."""
        row = {
            name: value for name, value in zip(self._feature_names, x.tolist(), strict=True) if value == value
        }
        for name, categories in self._categories.items():
            if name in row and self._uses_one_hot:
                row |= self._one_hot_zeros[name]
                row[f"{name}={categories[int(row.pop(name))]}"] = 1.0
            elif name in row:
                row[name] = categories[int(row[name])]
        return row

    def predict_proba_one(self, x: Floats) -> Floats:
        votes = np.zeros(len(self.labels))
        for label, vote in _predict_votes(self.estimator, self.to_river_row(x)).items():
            if label is not None and vote > 0:
                votes[int(label)] = vote
        total = votes.sum()
        return votes / total if total > 0 else np.full(len(votes), 1 / len(votes))

    def learn_one(self, x: Floats, y: int, weight: float = 1.0) -> None:
        self.require_valid_weights(weight)
        if weight == 1.0:
            self.estimator.learn_one(self.to_river_row(x), self.labels[y])
        elif self._accepts_weight:
            self.estimator.learn_one(self.to_river_row(x), self.labels[y], w=weight)
        else:  # ignoring the weight would undo the resampling of any ensemble around this learner
            for _ in range(int(weight + self.rng.random())):
                self.estimator.learn_one(self.to_river_row(x), self.labels[y])

    def _accepts_string_categories(self, model: Any, schema: Schema) -> bool:
        """Return whether `model` accepts string categories, as trees do and linear models do not.

        river has no tag for this, so a copy is trained on a few rows.
        """
        probe_model = clone_with_seeds(model, np.random.default_rng(0), list(self._categories))
        rows = [
            self.to_river_row(np.minimum(i, np.maximum(schema.cardinalities - 1, 0.0))) for i in (0, 1, 0, 1)
        ]
        try:
            for row, label in zip(rows, self.labels[:2] * 2, strict=False):
                if hasattr(get_final_step(probe_model), "score_one"):  # an anomaly detector takes no labels
                    probe_model.learn_one(row)
                    probe_model.score_one(row)
                else:
                    probe_model.learn_one(row, label)
                    _predict_votes(probe_model, row)
        except TypeError, ValueError:
            return False
        return True


class GivenClassifier(RiverModelMixin, RiverLearner):
    """A user-supplied river classifier or pipeline."""

    name = "river"

    def build(self, schema: Schema) -> Any:
        return self.model

    def check(self, schema: Schema) -> None:
        if schema.n_classes > 2 and not get_final_step(self.model)._multiclass:
            raise Unsupported(f"{self.spec} takes two classes only; this stream has {schema.n_classes}.")


def get_river_labels(schema: Schema) -> tuple[Any, ...]:
    """Return the label of each class of `schema`. river's binary classifiers require booleans."""
    return (False, True) if schema.n_classes == 2 else tuple(range(schema.n_classes))


def as_river(value: Any, schema: Schema) -> Any:
    """Wrap a learner as a classifier for use inside a river model.

    Args:
        value: A learner, a list of learners, or any other argument of the river model.
        schema: The features and classes of the stream.

    Returns:
        `value` with each learner wrapped. Other values are unchanged.
    """
    from skewstream.bridges.river.member import MemberClassifier

    if isinstance(value, list):
        return [as_river(item, schema) for item in value]
    if isinstance(value, Learner):
        return MemberClassifier(value, schema, get_river_labels(schema))
    return value


def _predict_votes(model: Any, row: dict[str, Any]) -> dict[Any, float]:
    try:
        votes: dict[Any, float] = model.predict_proba_one(row)
    except NotImplementedError:
        votes = {model.predict_one(row): 1.0}
    return votes
