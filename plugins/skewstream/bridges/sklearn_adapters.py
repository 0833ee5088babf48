"""Adapters that accept scikit-learn and imbalanced-learn objects as learners and transformers."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import (
    Adapter,
    Component,
    DataError,
    Floats,
    Learner,
    Schema,
    Unsupported,
    hookimpl,
    record_fallback,
)
from platform_core.errors import describe_error
from platform_core.utils.serialised_size import measure_serialised_size
from skewstream.bridges.sklearn_common import EstimatorBacked, count_warnings, predict_estimator_proba
from skewstream.bridges.sklearn_frames import FrameEncoding, accepts_frames, accepts_missing_numbers
from skewstream.bridges.sklearn_learners import SklearnLearner
from skewstream.bridges.sklearn_transformers import ImblearnResampler, SklearnFeatureMap
from skewstream.tables import Table
from skewstream.tables.table import create_empty_table


class _UserEstimator(EstimatorBacked):
    """Wraps a user's estimator. Only unfitted clones of it are used, and features are not standardised."""

    estimator: Annotated[Any, Field(description="The scikit-learn estimator.")]

    def build(self, table: Table) -> Any:
        from sklearn.base import clone

        return clone(self.estimator)

    @property
    def spec(self) -> str:
        return " ".join(self.estimator.__repr__(N_CHAR_MAX=100_000).split())


class SklearnClassifierAdapter(_UserEstimator, SklearnLearner):
    """A scikit-learn classifier as a batch learner.

    It gets a DataFrame with names and categories, unless it needs numbers.
    """

    name = "sklearn"
    standardise = False

    def check(self, schema: Schema) -> None:
        from sklearn.utils import get_tags

        if schema.n_classes > 2 and not get_tags(self.estimator).classifier_tags.multi_class:
            raise Unsupported(
                f"{self.spec} supports only binary classification, "
                f"but the stream has {schema.n_classes} classes."
            )

    def select_open_columns(self, schema: Schema) -> set[str]:
        """Return the columns of `schema` in which the fitted estimator gets the text of a new category."""
        is_open = accepts_frames(self.estimator) and not isinstance(self, Learner)
        return {feature.name for feature in schema.features} if is_open else set()

    def _fit_estimator(
        self, table: Table, original_rows: Floats, weight_arguments: dict[str, Floats]
    ) -> None:
        from sklearn.base import clone

        if not accepts_frames(self.model):
            super()._fit_estimator(table, original_rows, weight_arguments)
            return
        encoding = FrameEncoding(table)
        self.encoding = encoding
        self._keep_missing = accepts_missing_numbers(self.model)
        frame = encoding.fit_encode(table, self.model, self._keep_missing, self._seed % 2**32)
        # No estimator tag tells whether third-party code needs an array: only its exception does.
        try:
            self.model.fit(frame, table.y, **weight_arguments)
            self._proba(table.X[:2])
        except Exception as frame_error:
            self.model = clone(self.model)
            try:
                super()._fit_estimator(table, original_rows, weight_arguments)
            except Exception as array_error:
                raise DataError(
                    f"{type(self.model).__name__} cannot be fitted on a DataFrame "
                    f"({describe_error(frame_error)}) or on a numeric array ({describe_error(array_error)})."
                ) from frame_error
            record_fallback("numeric_array_fits")


class SklearnIncrementalAdapter(SklearnClassifierAdapter, Learner):
    """A scikit-learn classifier with `partial_fit`, as both a stream learner and a batch learner."""

    name = "sklearn_incremental"

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self.model = self.build_seeded(create_empty_table(schema), rng)
        self._takes_weights = "sample_weight" in inspect.signature(self.model.partial_fit).parameters
        self._rng = rng
        self._rows_learnt = 0
        self._feature_sums = np.zeros(schema.n_features)
        self._feature_counts = np.zeros(schema.n_features)

    def _encode_rows(self, X: Floats) -> Floats:
        """Return `X` one-hot encoded, with missing numbers replaced by the running mean of the stream."""
        cardinalities = self.schema.cardinalities
        numeric_values = np.where(
            np.isfinite(X), X, self._feature_sums / np.maximum(self._feature_counts, 1)
        )[:, cardinalities == 0]
        return np.hstack(
            [
                numeric_values,
                *(X[:, [f]] == np.arange(cardinalities[f]) for f in np.flatnonzero(cardinalities)),
            ]
        )

    def learn_one(self, x: Floats, y: int, weight: float = 1.0) -> None:
        self.require_valid_weights(weight)
        self._feature_sums += np.where(np.isfinite(x), x, 0.0)
        self._feature_counts += np.isfinite(x)
        point = self._encode_rows(x[None])
        classes = np.arange(self.schema.n_classes)
        weight_arguments = {"sample_weight": [weight]} if self._takes_weights else {}
        repeat_count = 1 if weight_arguments else int(weight + self._rng.random())
        with count_warnings(), _maintain_variance_smoothing(self.model):
            for _ in range(repeat_count):
                self.model.partial_fit(point, [y], classes=classes, **weight_arguments)
        self._rows_learnt += repeat_count

    def predict_proba(self, X: Floats) -> Floats:
        if self.rows_used or not self._rows_learnt or not len(X):
            return super().predict_proba(X)
        return predict_estimator_proba(self.model, self._encode_rows(X), self.schema.n_classes)

    def predict_proba_one(self, x: Floats) -> Floats:
        proba: Floats = self.predict_proba(x[None])[0]
        return proba

    def size_bytes(self) -> int | None:
        return measure_serialised_size(self.model)

    def facts(self) -> dict[str, float]:
        return {"rows_used": self.rows_used or self._rows_learnt}


@contextmanager
def _maintain_variance_smoothing(model: Any) -> Iterator[None]:
    """Around `partial_fit`, give each `GaussianNB` in `model` the variance smoothing of `fit`.

    `partial_fit` scales `var_smoothing` by the variance of its batch, which is 0 for one row. A feature that
    is constant within one class would then make every probability NaN.
    """
    for gaussian_model in _find_gaussian_models(model):
        gaussian_model.var_ -= gaussian_model.epsilon_
    yield
    for gaussian_model in _find_gaussian_models(model):
        class_priors = gaussian_model.class_count_ / gaussian_model.class_count_.sum()
        variances = class_priors @ (
            gaussian_model.var_ + np.square(gaussian_model.theta_ - class_priors @ gaussian_model.theta_)
        )
        max_variance = variances.max() or 1.0  # 0 until two rows differ
        gaussian_model.epsilon_ = gaussian_model.var_smoothing * max_variance
        gaussian_model.var_ += gaussian_model.epsilon_


def _find_gaussian_models(model: Any) -> list[Any]:
    """Return the fitted `GaussianNB` instances among `model` and its `estimators_`."""
    from sklearn.naive_bayes import GaussianNB

    candidates = [model, *getattr(model, "estimators_", ())]
    return [
        candidate
        for candidate in candidates
        if isinstance(candidate, GaussianNB) and hasattr(candidate, "var_")
    ]


class ImblearnSamplerAdapter(_UserEstimator, ImblearnResampler):
    """An imbalanced-learn sampler."""

    name = "imblearn"
    standardise = False


class SklearnTransformerAdapter(_UserEstimator, SklearnFeatureMap):
    """A scikit-learn transformer."""

    name = "sklearn"
    standardise = False


def _clone_estimator(source: object) -> Any:
    """Return an unfitted estimator if `source` is an estimator or an estimator class, and otherwise None."""
    sklearn_base = sys.modules.get("sklearn.base")  # already imported if `source` is an estimator
    if sklearn_base and inspect.isclass(source) and issubclass(source, sklearn_base.BaseEstimator):
        source = source()
    if not (sklearn_base and isinstance(source, sklearn_base.BaseEstimator)):
        return None
    return sklearn_base.clone(source)


def _as_learner(source: object) -> Component | None:
    """Return `source` as a learner, or None if it is not a scikit-learn classifier."""
    if (estimator := _clone_estimator(source)) is None:
        return None
    from sklearn.base import is_classifier

    if not is_classifier(estimator):
        return None
    if hasattr(estimator, "partial_fit"):
        return SklearnIncrementalAdapter(estimator=estimator)
    return SklearnClassifierAdapter(estimator=estimator)


def _as_transformer(source: object) -> Component | None:
    """Return `source` as a transformer, or None if it is neither a sampler nor a scikit-learn transformer."""
    estimator = _clone_estimator(source)
    if hasattr(estimator, "fit_resample"):
        return ImblearnSamplerAdapter(estimator=estimator)
    return SklearnTransformerAdapter(estimator=estimator) if hasattr(estimator, "transform") else None


@hookimpl
def register_adapters() -> list[Adapter]:
    return [Adapter("learner", _as_learner), Adapter("transformer", _as_transformer)]
