"""Conversion of a learner, trained or not, to a river classifier."""

from __future__ import annotations

import copy
import inspect
import logging
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from platform_core import DataError, Learner, Schema, SpecError
from platform_core.contracts import Method
from platform_core.registry import get_default_registry
from platform_core.specs import Spec
from skewstream.fast import CompiledLearner

if TYPE_CHECKING:
    from skewstream.serving.classifier import SkewstreamClassifier


def to_river(
    learner: object,
    schema: Schema | None = None,
    *,
    classes: Sequence[Hashable] | None = None,
    memory: int = 1000,
    seed: int = 1,
) -> SkewstreamClassifier:
    """Return `learner` as a thread-safe river classifier, which accepts dict rows and any labels.

    A trained learner, such as `trace.learner` or an earlier result of `to_river`, is copied with its state
    and its encoding. `schema` is then only validated, and `classes` is matched by name.

    Args:
        learner: A registered name, a spec, a class or an instance of a stream learner.
        schema: The features and classes. If None, the features are inferred from the rows.
        classes: All labels, with the positive class second in binary classification. If None, labels are
            added as they occur.
        memory: Without `schema`, the number of recent rows that are buffered to train a learner for a new
            feature or class.
        seed: The learner's random seed.

    Returns:
        A classifier with river's `learn_one`, `predict_one` and `predict_proba_one`.

    Raises:
        SpecError: If `learner` is a fitted batch learner, or is trained and its schema is unknown.
        DataError: If `schema` or `classes` does not match a trained learner.

    Example:
        >>> from skewstream import to_river
        >>> model = to_river("naive_bayes", classes=["normal", "fraud"])
        >>> model.predict_proba_one({"amount": 12.5})
        {'normal': 0.5, 'fraud': 0.5}
    """
    from skewstream.serving.classifier import SkewstreamClassifier  # river is slow to import

    if isinstance(learner, SkewstreamClassifier):
        training_schema = learner.get_schema()
        if training_schema is None or not learner.has_labels:
            return to_river(
                learner.learner,
                schema or learner.schema,
                classes=classes or learner.classes,
                memory=learner.memory,
                seed=seed if learner.seed is None else learner.seed,
            )
        classifier = copy.copy(learner)  # its `__getstate__` copies deeply
    elif isinstance(learner, Method) and _is_trained(learner):
        if not isinstance(learner, Learner):
            raise SpecError(
                f"This {learner.name} is a fitted batch learner, which cannot go on learning row by row. "
                "To start untrained, pass learner.clone()."
            )
        training_schema = _find_training_schema(learner) or schema
        if training_schema is None:
            raise SpecError(
                f"This {learner.name} is trained. To go on with it, pass its training schema; "
                "to start untrained, pass learner.clone()."
            )
        classifier = SkewstreamClassifier(learner.clone(), training_schema, None, memory, seed)
        classifier.adopt_learner(copy.deepcopy(learner))
    else:
        untrained = get_default_registry().build_component(Learner, learner)
        if not isinstance(learner, str | Spec | Method) and not inspect.isclass(learner):
            logging.getLogger("skewstream").warning(
                "to_river starts from an untrained copy of %s.", untrained
            )
        return SkewstreamClassifier(untrained, schema, classes, memory, seed)
    if schema is not None:
        _check_compatible(schema, training_schema)
    if classes is not None:
        classifier.replace_labels(classes)
    return classifier


def _is_trained(learner: Method) -> bool:
    return vars(learner).keys() > vars(learner.clone()).keys()


def _find_training_schema(learner: Learner) -> Schema | None:
    """A run records the schema on its learner. Most learners that were started by hand hold it too."""
    state = vars(learner)
    if isinstance(learner, CompiledLearner) and "model" in state:
        candidates = vars(learner.model)["build"].args
    else:
        candidates = state.get("training_schema"), state.get("schema")
    return next((candidate for candidate in candidates if isinstance(candidate, Schema)), None)


def _check_compatible(schema: Schema, training_schema: Schema) -> None:
    """Raise `DataError` unless `schema` has the training features and classes, in whatever order."""
    is_nominal = {feature.name: feature.categories is not None for feature in schema.features}
    for feature in training_schema.features:
        if is_nominal.get(feature.name) != (feature.categories is not None):
            kind = "numeric" if feature.categories is None else "nominal"
            raise DataError(
                f"The model was trained with the {kind} feature {feature.name!r}, which schema lacks."
            )
    if not set(schema.classes) <= set(training_schema.classes):
        raise DataError(
            f"The model was trained on the classes {list(training_schema.classes)}, "
            f"but schema has {list(schema.classes)}."
        )
