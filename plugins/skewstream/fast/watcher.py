"""The base class of compiled drift detectors, and adapters to and from `Detector`."""

from math import inf
from typing import Any

import numpy as np

from platform_core import DataError, Detector, Floats, Schema, Signal
from skewstream.fast.compiler.events import log_compilation
from skewstream.fast.compiler.ownership import free_retired_values, link_struct, thread_state
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Struct, entry, get_compiled_method, inlined, interpreted, virtual
from skewstream.fast.votes import copy, normalise_votes

STABLE = int(Signal.STABLE)
"""The signal for no change."""
WARNING = int(Signal.WARNING)
"""The signal for a possible concept drift."""
DRIFT = int(Signal.DRIFT)
"""The signal for a detected concept drift."""


class Watcher(Struct):
    """The state and compiled methods of a drift detector.

    Subclasses implement `_update` and `_reset`. The base class always returns `STABLE`.
    """

    error_sum: float
    seen_count: float

    @virtual
    def _update(self, error: float, model: Model, x: Row, y: int) -> int:
        """Process the `error` of `model` on row `x` of class `y`. Return `STABLE`, `WARNING` or `DRIFT`."""
        return STABLE

    @virtual
    def _reset(self) -> None:
        """Restore the initial state."""

    @virtual
    def get_error_rate(self) -> float:
        """Return the estimated current error rate. The default is the mean error since the last reset."""
        return self.error_sum / max(1.0, self.seen_count)

    @inlined
    def update(self, error: float, model: Model, x: Row, y: int) -> int:
        """Update the detector with one prediction.

        Args:
            error: 1.0 for a misclassification, else 0.0.
            model: The monitored model.
            x: The row.
            y: The class index.

        Returns:
            `STABLE`, `WARNING` or `DRIFT`.
        """
        self.error_sum += error
        self.seen_count += 1
        return self._update(error, model, x, y)

    @inlined
    def observe_prediction(self, model: Model, x: Row, y: int) -> int:
        """Call `update` with the current error of `model` on row `x` of class `y`, and return the signal."""
        return self.update(model.error(x, y), model, x, y)

    @inlined
    def reset(self) -> None:
        """Restore the initial state."""
        self.error_sum = 0.0
        self.seen_count = 0.0
        self._reset()


class _WatcherDriver(Struct):
    """Passes given probabilities to a watcher as the cached votes of a placeholder model."""

    watcher: Watcher
    model: Model
    row: Row

    def __init__(self, schema: Schema, watcher: Watcher) -> None:
        self.watcher = watcher
        self.model = Model(schema)
        self.row = Row(schema.n_features)

    @entry
    def update_watcher(self, values: Floats, y: int, proba: Floats) -> int:
        self.row.take(values)
        copy(self.model.votes, proba)
        self.model.cached_row_serial = self.row.serial
        return self.watcher.observe_prediction(self.model, self.row, y)


class CompiledDetector(Detector):
    """A detector that is implemented by a `Watcher`. Subclasses declare parameters and implement `build`."""

    def build(self, schema: Schema, rng: np.random.Generator) -> Watcher:
        """Return a new watcher.

        Args:
            schema: The stream's features and classes.
            rng: The source of random seeds.
        """
        raise NotImplementedError(f"{type(self).__name__} must define build(schema, rng).")

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        with log_compilation(self.name):
            self._schema = schema
            self._driver = _WatcherDriver(schema, self.build(schema, rng))
            link_struct(self._driver)
            get_compiled_method(_WatcherDriver, "update_watcher")

    def update(self, x: Floats, y: int, proba: Floats) -> Signal:
        x = np.ascontiguousarray(x, np.float64)
        proba = np.ascontiguousarray(proba, np.float64)
        n_features = self._schema.n_features
        n_classes = self._schema.n_classes
        if x.shape != (n_features,) or proba.shape != (n_classes,) or not 0 <= y < n_classes or y % 1:
            raise DataError(
                f"{self.name} takes {n_features} values, a class index and {n_classes} probabilities, "
                f"got x of shape {x.shape}, y={y} and proba of shape {proba.shape}."
            )
        if not all(0 <= value < inf for value in proba.tolist()):
            raise DataError(f"{self.name} takes probabilities that are finite and not negative, got {proba}.")
        signal = get_compiled_method(_WatcherDriver, "update_watcher")(self._driver, x, y, proba)
        if thread_state.retired:
            free_retired_values()
        return Signal(signal)

    def update_error(self, error: float) -> Signal:
        """Call `update` for a row of class 0 that is misclassified if `error` is not 0."""
        proba = np.zeros(self._schema.n_classes)
        proba[int(bool(error))] = 1.0
        return self.update(np.zeros(self._schema.n_features), 0, proba)


class PythonWatcher(Watcher):
    """Adapts a detector that is written in Python for use by compiled code."""

    proba: Floats

    def __init__(self, detector: Detector, schema: Schema, rng: np.random.Generator) -> None:
        self.detector = detector.clone()
        self.schema = schema
        self.rng = rng
        self.proba = np.zeros(schema.n_classes)
        self._start_detector()

    def _update(self, error: float, model: Model, x: Row, y: int) -> int:
        normalise_votes(self.proba, model.votes_for(x))
        return self._update_detector(error, x, y)

    def _reset(self) -> None:
        self._start_detector()

    @interpreted
    def _update_detector(self, error: float, x: Row, y: int) -> int:
        if type(self.detector).update is Detector.update:
            return Signal(self.detector.update_error(error))
        return Signal(self.detector.update(x.values.copy(), y, self.proba.copy()))

    @interpreted
    def _start_detector(self) -> None:
        self.detector.start(self.schema, self.rng)


def watcher_of(detector: Detector | None, schema: Schema, rng: np.random.Generator) -> Watcher:
    """Return a new watcher for a compiled or Python detector.

    Args:
        detector: The detector, or None for a watcher that always returns `STABLE`.
        schema: The stream's features and classes.
        rng: The random generator from which the watcher's generator is spawned.
    """
    if detector is None:
        return Watcher()
    cls: Any = type(detector)
    child_rng = rng.spawn(1)[0]
    if cls.update is CompiledDetector.update:
        watcher: Watcher = cls.build(detector, schema, child_rng)
        return watcher
    return PythonWatcher(detector, schema, child_rng)
