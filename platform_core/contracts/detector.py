"""The contract of concept drift detectors."""

from enum import IntEnum

import numpy as np

from platform_core.component import Component
from platform_core.schema import Floats, Schema


class Signal(IntEnum):
    """A detector's output after an instance: no change, a possible drift, or a detected drift."""

    STABLE = 0
    WARNING = 1
    DRIFT = 2


class Detector(Component):
    """Base class of concept drift detectors, which monitor a learner's predictions.

    Implement `start`, and either `update_error` or `update`. After it returns `Signal.DRIFT`, a detector must
    be ready to monitor the new concept without another call to `start`.

    Example:
        >>> class ErrorStreak(Detector):
        ...     limit: int = 2
        ...     def start(self, schema, rng):
        ...         self.streak = 0
        ...     def update_error(self, error):
        ...         self.streak = self.streak % self.limit + 1 if error else 0
        ...         return Signal.DRIFT if self.streak == self.limit else Signal.STABLE
        >>> detector = ErrorStreak()
        >>> detector.start(Schema((), ("a", "b")), np.random.default_rng(1))
        >>> [detector.update_error(error).name for error in (0, 1, 1, 1)]
        ['STABLE', 'STABLE', 'DRIFT', 'STABLE']
    """

    kind = "detector"

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        """Initialise the state, discarding any earlier state.

        Args:
            schema: The schema of the stream.
            rng: The only permitted source of randomness.
        """

    def update(self, x: Floats, y: int, proba: Floats) -> Signal:
        """Process one labelled instance and return the signal. The default calls `update_error`.

        Args:
            x: The feature values.
            y: The true class index.
            proba: The class probabilities that the learner predicted for `x`.
        """
        return self.update_error(float(proba.argmax() != y))

    def update_error(self, error: float) -> Signal:
        """Process the outcome of one prediction and return the signal.

        Args:
            error: 1.0 for a misclassification, 0.0 for a correct prediction.
        """
        raise NotImplementedError(f"{type(self).__name__} must define update_error or update.")
