"""Adapters between `Learner` and `Model`: compiled models as learners, and any learner as a model."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property, partial
from math import inf
from typing import Any

import numpy as np

from platform_core import (
    NO_LABEL,
    DataError,
    Event,
    Floats,
    Ints,
    Learner,
    Schema,
    Signal,
    SkewstreamError,
    remove_time_feature,
)
from skewstream.fast.compiler.events import log_compilation
from skewstream.fast.compiler.ownership import free_retired_values, link_struct, thread_state, walk_structs
from skewstream.fast.driver import Driver
from skewstream.fast.member_scheduler import MIN_SEGMENT_ROWS, MemberScheduler
from skewstream.fast.memberwise import MemberwiseModel
from skewstream.fast.model import Masked, Model, Row, SubspaceModel, divide_memory_budget
from skewstream.fast.structs import MemoryFootprint, Struct, get_compiled_method, interpreted
from skewstream.fast.watcher import PythonWatcher

MAX_EVENTS = 100_000
DEFAULT_MEGABYTES = 512
"""The default memory budget of all trees of a learner."""
_FLOAT64 = np.dtype(np.float64)
"""numpy resolves a dtype faster than a scalar class, which matters in per-row calls."""
_SINGLE_ROW = np.empty((1, 0))
_NO_LABELS = np.empty(0, np.int64)
_NO_WEIGHTS = np.empty(0)
_NO_PROBA = np.empty((0, 0))


class CompiledLearner(Learner):
    """A learner that is implemented by a `Model`. Subclasses declare parameters and implement `build`.

    It provides the compiled block loop, input validation, pickling and the disk cache.
    """

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        """Return a new, untrained model. Build its members with `model_of`.

        Args:
            schema: The stream's features and classes.
            rng: The source of random seeds.
        """
        raise NotImplementedError(f"{type(self).__name__} must define build(schema, rng).")

    def get_memory_budget(self) -> float:
        """Return the megabytes that the model's trees share: 512, or a nested learner's budget if higher."""
        nested = (inner for inner in self.list_nested_methods() if isinstance(inner, CompiledLearner))
        return max([DEFAULT_MEGABYTES, *(inner.get_memory_budget() for inner in nested)])

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        with log_compilation(self.name):
            self.model = _built(self, schema, rng)
            self._driver = Driver(schema, self.model)
            link_struct(self._driver)
            self._bind_entry_points()
            vars(self)["_scheduler"] = _build_scheduler(self._driver)
        self._row_shape = (schema.n_features,)
        self._n_classes = schema.n_classes
        self._footprint = MemoryFootprint(self._driver)
        self._events: deque[Event] = deque(maxlen=MAX_EVENTS)

    def _bind_entry_points(self) -> None:
        self._run = get_compiled_method(Driver, "process_block")
        self._wants_label = get_compiled_method(Driver, "wants_label")
        self._predict_one = get_compiled_method(Driver, "predict_one")
        self._learn_one = get_compiled_method(Driver, "learn_one")

    @cached_property
    def _scheduler(self) -> MemberScheduler | None:
        """Set by `start`, and rebuilt on first use after unpickling."""
        return _build_scheduler(self._driver)

    def __getstate__(self) -> dict[str, Any]:
        """Return the attributes to pickle, which exclude the compiled entry points."""
        entry_points = ("_run", "_wants_label", "_predict_one", "_learn_one", "_scheduler")
        return {name: value for name, value in vars(self).items() if name not in entry_points}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_driver" in state:
            self._bind_entry_points()

    def predict_proba_one(self, x: Floats) -> Floats:
        proba = np.empty(self._n_classes)
        self._predict_one(self._driver, self._convert_row(x), proba)
        if thread_state.retired:
            free_retired_values()
        return proba

    def learn_one(self, x: Floats, y: int, weight: float = 1.0) -> None:
        try:
            is_valid = NO_LABEL <= y < self._n_classes and not y % 1 and 0 <= weight < inf
        except TypeError, ValueError:
            is_valid = False
        if not is_valid:  # the slower block checks raise a more specific error
            self._convert_labels(np.array([y]), _SINGLE_ROW)
            self._convert_weights(np.array([weight]), _SINGLE_ROW)
            raise DataError(
                f"{self.name} takes a class index and a weight as numbers, got {y!r} and {weight!r}."
            )
        signal = self._learn_one(self._driver, self._convert_row(x), y, weight)
        if thread_state.retired:
            free_retired_values()
        if signal:
            self._events.append(Event(int(self._driver.row_count), Signal(signal).name.lower()))

    def observe_one(self, x: Floats) -> None:
        CompiledLearner.learn_one(self, x, NO_LABEL)

    def wants_label(self, x: Floats) -> bool:
        return bool(self._wants_label(self._driver, self._convert_row(x)))

    def predict_proba(self, X: Floats) -> Floats:
        return self._predict_block(self._convert_rows(X)) if is_compiled(self) else super().predict_proba(X)

    def learn(self, X: Floats, y: Ints, weights: Floats | None = None) -> None:
        if not is_compiled(self):
            return super().learn(X, y, weights)
        X = self._convert_rows(X)
        weights = _NO_WEIGHTS if weights is None else self._convert_weights(weights, X)
        return self._learn_block(X, self._convert_labels(y, X), weights, _NO_PROBA)

    def test_then_train(self, X: Floats, y: Ints) -> Floats:
        if not is_compiled(self):
            return super().test_then_train(X, y)
        X = self._convert_rows(X)
        proba = np.empty((len(X), self._n_classes))
        self._learn_block(X, self._convert_labels(y, X), _NO_WEIGHTS, proba)
        return proba

    def events(self) -> Sequence[Event]:
        return tuple(self._events)

    def facts(self) -> dict[str, float]:
        return {"empty_votes": float(self._driver.abstention_count)} | self.model.facts()

    def size_bytes(self) -> int:
        """Return the model's size in bytes."""
        return self._footprint.size_bytes()

    def _predict_block(self, X: Floats) -> Floats:
        proba = np.empty((len(X), self._n_classes))
        self._process_block(X, _NO_LABELS, _NO_WEIGHTS, proba, _NO_LABELS)
        return proba

    def _learn_block(self, X: Floats, y: Ints, weights: Floats, proba: Floats) -> None:
        signals = np.empty(len(y), np.int64)
        if self._process_block(X, y, weights, proba, signals):
            row_offset = int(self._driver.row_count) - len(y)
            for row in np.flatnonzero(signals).tolist():
                self._events.append(Event(row_offset + row + 1, Signal(signals[row]).name.lower()))

    def _process_block(self, X: Floats, y: Ints, weights: Floats, proba: Floats, signals: Ints) -> bool:
        """Return whether any row has a signal."""
        if len(X) < MIN_SEGMENT_ROWS or not self._scheduler or NO_LABEL in y:
            return bool(self._run(self._driver, X, y, weights, proba, signals, thread_state.has_retired))
        self._scheduler.process_block(X, y, weights, proba, signals)
        return bool(signals.any())

    # Compiled code has no bounds checks, so shapes and labels are validated here.
    def _convert_row(self, x: Floats) -> Floats:
        x = np.ascontiguousarray(x, _FLOAT64)
        if x.shape != self._row_shape:
            raise self._make_shape_error(x)
        return x

    def _convert_rows(self, X: Floats) -> Floats:
        X = np.ascontiguousarray(X, np.float64)
        if X.shape[1:] != self._row_shape:
            raise self._make_shape_error(X)
        return X

    def _make_shape_error(self, X: Floats) -> DataError:
        return DataError(f"{self.name} takes rows of {self._row_shape[0]} values, not shape {X.shape}.")

    def _convert_labels(self, y: Ints, X: Floats) -> Ints:
        labels = self._convert_per_row(y, X)
        is_valid = (labels >= NO_LABEL) & (labels < self._n_classes)
        if labels.dtype.kind == "f":
            is_valid &= labels == np.trunc(labels)
        if not is_valid.all():
            label = labels[is_valid.argmin()]
            raise DataError(f"{self.name} takes class indices from 0 to {self._n_classes - 1}, got {label}.")
        return np.ascontiguousarray(labels, np.int64)

    def _convert_weights(self, weights: Floats, X: Floats) -> Floats:
        weights = np.ascontiguousarray(self._convert_per_row(weights, X), np.float64)
        self.require_valid_weights(weights)
        return weights

    def _convert_per_row(self, values: Any, X: Floats) -> Any:
        array = np.asarray(values)
        if array.shape != (len(X),):
            raise DataError(f"{len(X)} rows need one label and one weight each, got shape {array.shape}.")
        try:
            return array if array.dtype.kind in "if" else array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise DataError(f"{self.name} takes class indices and weights as numbers: {error}.") from None


def is_compiled(learner: Learner) -> bool:
    """Return whether `learner` is a `CompiledLearner` that overrides no per-row method in Python."""
    cls = type(learner)
    return (
        cls.learn_one is CompiledLearner.learn_one
        and cls.predict_proba_one is CompiledLearner.predict_proba_one
        and cls.observe_one is CompiledLearner.observe_one
    )


def _build_scheduler(driver: Driver) -> MemberScheduler | None:
    """Return a scheduler if the members of the driver's model can run in any order and on any thread."""
    model = driver.model
    if not (isinstance(model, MemberwiseModel) and model._has_independent_members()):
        return None
    return None if any(map(_runs_foreign_python, walk_structs(model))) else MemberScheduler(driver, model)


def _runs_foreign_python(struct: Struct) -> bool:
    """Return whether `struct` calls Python code of a plugin, which may share state between members."""
    return isinstance(struct, PythonModel | PythonWatcher) or any(
        "interpreted" in method.marks and not method.owner.__module__.startswith("skewstream.")
        for name, method in struct._methods.items()
        if name != "facts"
    )


class PythonModel(Model):
    """Adapts a learner that is written in Python for use by compiled code."""

    def __init__(self, learner: Learner, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.learner = learner.clone()
        self.learner.start(schema, rng)

    def _predict(self, x: Row) -> None:
        self._call_predict_proba_one(x)
        for c in range(len(self.votes)):
            if self.votes[c] < 0:
                self.raise_negative_vote_error()
            self.votes[c] = min(self.votes[c], 1e300) if self.votes[c] > 0 else 0.0

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self._call_learn_one(x, y, weight)

    def wants_label(self, x: Row) -> bool:
        return self._call_wants_label(x)

    def _observe(self, x: Row) -> None:
        self._call_observe_one(x)

    @interpreted
    def _call_wants_label(self, x: Row) -> bool:
        return bool(self.learner.wants_label(x.values.copy()))

    @interpreted
    def _call_observe_one(self, x: Row) -> None:
        self.learner.observe_one(x.values.copy())

    @interpreted
    def _call_predict_proba_one(self, x: Row) -> None:
        # `__dict__` bypasses the field descriptors, which are slow for a call per row.
        votes = self.__dict__["votes"]
        proba = self.learner.predict_proba_one(x.__dict__["values"].copy())
        if len(proba) != len(votes):
            raise SkewstreamError(
                f"{self.learner.name} gave {len(proba)} probabilities for {len(votes)} classes."
            )
        votes[:] = proba

    @interpreted
    def _call_learn_one(self, x: Row, y: int, weight: float) -> None:
        self.learner.learn_one(x.__dict__["values"].copy(), y, weight)


def model_of(learner: Learner, schema: Schema, rng: np.random.Generator) -> Model:
    """Return a new model of a compiled or Python learner, as a member of an ensemble or wrapper.

    If `schema` has a time feature for another member, a learner that does not use time does not get it.

    Args:
        learner: The learner to build.
        schema: The stream's features and classes.
        rng: The generator from which the model's own is spawned.
    """
    drops_time = schema.has_time_feature and not learner.uses_time
    member_schema = remove_time_feature(schema) if drops_time else schema
    model = _built(learner, member_schema, rng.spawn(1)[0], as_python=not is_compiled(learner))
    return Masked(member_schema, model) if drops_time else model


def build_models(learner: Learner, count: int, schema: Schema, rng: np.random.Generator) -> list[Model]:
    """Return independent models of one learner, each built by `model_of`.

    Args:
        learner: The learner to build.
        count: The number of models.
        schema: The stream's features and classes.
        rng: The generator from which each model's own is spawned.
    """
    return [model_of(learner, schema, rng) for _ in range(count)]


def build_subspace_model(learner: Learner, schema: Schema, rng: np.random.Generator) -> SubspaceModel:
    """Return a new model with a `visible` feature mask, wrapped in `Masked` if it has none or gets time.

    Args:
        learner: The learner to build.
        schema: The stream's features and classes.
        rng: The generator from which the model's own is spawned.
    """
    model = model_of(learner, schema, rng)
    if isinstance(model, SubspaceModel) and not schema.has_time_feature:
        return model
    return Masked(schema, model)


def _built(learner: Any, schema: Schema, rng: np.random.Generator, as_python: bool = False) -> Model:
    """Build and validate a model of `learner`. Model files refer to this function by name."""
    if not as_python and schema.n_classes > 2 and not learner.capabilities.multiclass:
        learner.check(schema)  # callers of `start` may skip `check`; a third class would be out of bounds
    with np.errstate(all="ignore"):  # as in compiled code
        model: Model = PythonModel(learner, schema, rng) if as_python else learner.build(schema, rng)
    if not isinstance(model, Model):
        raise SkewstreamError(
            f"{type(learner).__name__}.build must return a Model, not {type(model).__name__}."
        )
    for name in ("_predict", "_learn"):
        if getattr(type(model), name) is getattr(Model, name):
            raise SkewstreamError(f"{type(model).__name__} must define {name}.")
    if isinstance(model, MemberwiseModel) and (type(model)._learn, type(model)._draw_member_weights) == (
        MemberwiseModel._learn,
        MemberwiseModel._draw_member_weights,
    ):
        raise SkewstreamError(f"{type(model).__name__} must define _learn or _draw_member_weights.")
    if not as_python:
        divide_memory_budget(model, learner.get_memory_budget() * 2**20)
    vars(model)["build"] = partial(_built, learner, schema, rng, as_python)
    return model
