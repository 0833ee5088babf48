"""Conformance checks of drift detectors."""

from typing import Any

import numpy as np

from platform_core.conformance.checklist import Checklist, copy_by_pickling, expect_same, expect_true
from platform_core.conformance.samples import Sample
from platform_core.contracts import Detector, Signal
from platform_core.schema import Floats, Ints

SAMPLE = Sample(2000)
DRIFT_INDEX = SAMPLE.drift_point


class DetectorChecks(Checklist):
    """Checks on a sample whose errors, recalls, scores and features all drift at `DRIFT_INDEX`."""

    contract = Detector

    def run_detector(
        self, call_pattern: str = "", sample: Sample = SAMPLE
    ) -> tuple[list[Any], tuple[Floats, Ints, Floats]]:
        """Return the signals and the input arrays of a run. `call_pattern` is "", "restart" or "pickle"."""
        detector = self.component.clone()
        X, y, proba = _generate_predictions(sample)
        signals = []
        if call_pattern == "restart":
            detector.start(SAMPLE.schema, np.random.default_rng(2))
            for row in range(DRIFT_INDEX - 40, DRIFT_INDEX + 40):
                detector.update(X[row], int(y[row]), proba[row])
        detector.start(SAMPLE.schema, np.random.default_rng(1))
        for row in range(len(y)):
            if call_pattern == "pickle" and row == DRIFT_INDEX:
                detector = copy_by_pickling(detector)
            signals.append(detector.update(X[row], int(y[row]), proba[row]))
        return signals, (X, y, proba)

    @property
    def alarms(self) -> Any:
        self.require_check(self.check_signals)
        return np.array(self.call_cached(self.run_detector)[0]) == Signal.DRIFT

    def check_signals(self) -> None:
        """Return `Signal.STABLE`, `Signal.WARNING` or `Signal.DRIFT` from every update."""
        for signal in self.call_cached(self.run_detector)[0]:
            expect_true(
                signal in tuple(Signal) and not isinstance(signal, bool | np.bool_),
                f"update returned {signal!r}.",
            )

    def check_notices_drift(self) -> None:
        """Return `Signal.DRIFT` after a large abrupt drift, at least with the default parameters."""
        # A detector may be slow, or have just been reset by a false alarm, so retry on longer samples.
        longer_samples = (Sample(10_000, seed=seed) for seed in (1, 2))
        expect_true(
            self.alarms[DRIFT_INDEX:].any()
            or any(Signal.DRIFT in self.run_detector("", s)[0][s.drift_point :] for s in longer_samples),
            "no alarm in the 4,000 rows after the features shifted and the error rate rose from 10% to 70%.",
        )

    def check_recovers(self) -> None:
        """Return `Signal.DRIFT` once per drift, then reset the statistics of the old concept."""
        alarm_rate = self.alarms[-400:].mean()
        expect_true(
            alarm_rate < 0.2, f"long after the drift, it signals drift on {alarm_rate:.0%} of the rows."
        )

    def check_inputs_unmodified(self) -> None:
        """The learner gets the same arrays. Work on copies."""
        self.require_check(self.check_signals)
        for original, passed in zip(
            _generate_predictions(SAMPLE), self.call_cached(self.run_detector)[1], strict=True
        ):
            expect_same(original, passed, "an input array was modified")

    def check_same_seed(self) -> None:
        """Draw all randomness from the `rng` that `start` gets, and reset all state there."""
        self.require_check(self.check_signals)
        expect_same(
            self.call_cached(self.run_detector)[0],
            self.run_detector("restart")[0],
            "signals differ after a restart",
        )

    def check_pickling(self) -> None:
        """Keep all state in attributes that can be pickled: no open files, locks or generator objects."""
        self.require_check(self.check_same_seed)
        expect_same(
            self.call_cached(self.run_detector)[0],
            self.run_detector("pickle")[0],
            "the copy's signals differ",
        )


def _generate_predictions(sample: Sample) -> tuple[Floats, Ints, Floats]:
    """Return `X`, `y` and probabilities whose error rate rises from 10% to 70% at the drift point."""
    X, y = sample.generate_block()
    rng = np.random.default_rng([sample.seed, 1])
    is_after_drift = np.arange(len(y)) >= sample.drift_point
    X[is_after_drift] += 5
    is_error = rng.random(len(y)) < np.where(is_after_drift, 0.7, 0.1)
    confidence = np.where(is_after_drift, 0.5, 0.8) + rng.uniform(0.01, 0.19, len(y))
    positive_proba = np.where(y ^ is_error, confidence, 1 - confidence)
    return X, y, np.column_stack([1 - positive_proba, positive_proba])
