"""The batch learners, resamplers and feature maps as scikit-learn estimators, under their classes' names.

>>> from skewstream.estimators import SelfPacedEnsemble
>>> SelfPacedEnsemble(n_members=20, base="knn(k=3)", random_state=0).get_params()["n_bins"]
10

Features are numeric, and NaN is a missing value. A hyperparameter that holds components accepts specs,
components or scikit-learn objects, and None selects its default. After a fit, `fallback_counts_` maps the
name of each fallback that occurred to its count.
"""

import inspect
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from platform_core import (
    NO_LABEL,
    BatchLearner,
    Component,
    DataError,
    Feature,
    FeatureMap,
    Floats,
    Ints,
    Pool,
    Resampler,
    Schema,
    Unsupported,
)
from platform_core.fallbacks import collect_fallbacks
from platform_core.registry import get_default_registry

_VALIDATION_OPTIONS = {"dtype": np.float64, "order": "C", "ensure_all_finite": "allow-nan"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Base class of the generated estimators. `component` is the wrapped component class."""

    component: ClassVar[Any]
    _defaults: ClassVar[dict[str, Any]]

    def _validate_training_data(self, X: Any, y: Any) -> tuple[Schema, Floats, Ints]:
        X, y = validate_data(self, X, y, **_VALIDATION_OPTIONS)
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError(f"{type(self).__name__} requires at least two classes, but y has one class.")
        features = tuple(Feature(f"x{column}") for column in range(X.shape[1]))
        return Schema(features, tuple(map(str, self.classes_)), has_missing=bool(np.isnan(X.sum()))), X, y

    def _validate_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_VALIDATION_OPTIONS)

    def _build_component(self) -> Any:
        values = {name: getattr(self, name) for name in self.component.get_parameters()}
        arguments = {name: value for name, value in values.items() if value is not self._defaults[name]}
        return get_default_registry().build_component(self.component, self.component, **arguments)

    def _create_rng(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


class _Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A batch learner as a scikit-learn classifier."""

    def fit(self, X: Any, y: Any, X_unlabelled: Any = None) -> Self:
        """Fit the learner and return this estimator.

        Args:
            X: The numeric feature values. NaN is a missing value.
            y: The class labels.
            X_unlabelled: Unlabelled rows for the semi-supervised methods. Other methods ignore them.

        Raises:
            DataError: If `y` has one class, or the learner does not support the data.
        """
        schema, X, y = self._validate_training_data(X, y)
        learner = self._build_component()
        try:
            learner.check(schema)
        except Unsupported as error:
            is_binary_only = schema.n_classes > 2 and not learner.capabilities.multiclass
            # scikit-learn's estimator checks require this sentence.
            prefix = "Only binary classification is supported. " if is_binary_only else ""
            raise DataError(f"{prefix}{error}") from None
        learner.start(schema, self._create_rng())
        with collect_fallbacks({}) as self.fallback_counts_:
            if X_unlabelled is None:
                learner.fit(X, y)
            else:
                X = np.vstack([X, self._validate_rows(X_unlabelled)])
                learner.fit_pool(Pool(X, np.pad(y, (0, len(X) - len(y)), constant_values=NO_LABEL)))
        self.learner_: BatchLearner = learner
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the probabilities for the rows `X`, with one column per entry of `classes_`."""
        X = self._validate_rows(X)
        return self.learner_.predict_proba(X)

    def predict(self, X: Any) -> Any:
        """Return the most probable class label of each row of `X`."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.component.capabilities.missing_values
        tags.classifier_tags.multi_class = self.component.capabilities.multiclass
        return tags


class _Sampler(_Estimator):
    """A resampler as an imbalanced-learn sampler."""

    def fit(self, X: Any, y: Any) -> Self:
        """Validate the rows `X` and labels `y`, and return this estimator."""
        self._validate_training_data(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Floats, Any]:
        """Return the resampled rows `X` and labels `y`."""
        with collect_fallbacks({}) as self.fallback_counts_:
            X, y = self._build_component().resample(*self._validate_training_data(X, y), self._create_rng())
        return X, self.classes_[y]


class _Transformer(TransformerMixin, _Estimator):  # type: ignore[misc]
    """A feature map as a scikit-learn transformer."""

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the feature map on the rows `X` and labels `y`, and return this estimator."""
        self.map_: FeatureMap = self._build_component()
        with collect_fallbacks({}) as self.fallback_counts_:
            self.map_.fit(*self._validate_training_data(X, y), self._create_rng())
        return self

    def transform(self, X: Any) -> Floats:
        """Return the mapped features of the rows `X`."""
        X = self._validate_rows(X)
        return self.map_.transform(X)


_INTERFACES = {BatchLearner: _Classifier, Resampler: _Sampler, FeatureMap: _Transformer}


@cache
def _build_estimator_class(component: Any) -> type:
    """Return an estimator class with the hyperparameters of `component`, and `random_state`."""
    parameters = component.get_parameters()
    # scikit-learn requires immutable defaults.
    defaults = {
        name: None if isinstance(parameter.default, Component | list) else parameter.default
        for name, parameter in parameters.items()
    } | {"random_state": None}
    signature = inspect.Signature(
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
        + [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            for name, default in defaults.items()
        ]
    )

    def initialise_estimator(self: _Estimator, **arguments: Any) -> None:
        signature.bind(self, **arguments)
        self.__dict__.update(defaults | arguments)

    initialise_estimator.__signature__ = signature  # type: ignore[attr-defined]
    parameter_docs = "".join(
        f"\n{name}\n    {parameter.field.description}" for name, parameter in parameters.items()
    )
    namespace = {
        "__init__": initialise_estimator,
        "__module__": __name__,
        "__doc__": f"{component.get_docstring()}\n\nParameters\n----------{parameter_docs}",
        "component": component,
        "_defaults": defaults,
    }
    interface = next(base for contract, base in _INTERFACES.items() if issubclass(component, contract))
    return type(component.__name__, (interface,), namespace)


def _find_components() -> dict[str, Any]:
    """Return the registered batch learners, resamplers and feature maps by class name."""
    components = (entry.component for entry in get_default_registry().iter_entries())
    return {
        component.__name__: component for component in components if issubclass(component, tuple(_INTERFACES))
    }


def __getattr__(name: str) -> type:
    if name.startswith("_") or name not in _find_components():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _build_estimator_class(_find_components()[name])


def __dir__() -> list[str]:
    return sorted(_find_components())
