"""ADWIN, the adaptive windowing drift detector (Bifet & Gavaldà 2007)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Schema
from skewstream.fast.adwin import AdaptiveWindow
from skewstream.fast.model import Model, Row
from skewstream.fast.watcher import DRIFT, STABLE, CompiledDetector, Watcher


class AdwinWatcher(Watcher):
    """The compiled state of `Adwin`: an adaptive window of errors."""

    delta: float
    window: AdaptiveWindow

    def __init__(self, delta: float) -> None:
        self.delta = delta

    def _update(self, error: float, model: Model, x: Row, y: int) -> int:
        return DRIFT if self.window.detect_increase(error, self.delta) else STABLE

    def _reset(self) -> None:
        self.window.clear_window()

    def get_error_rate(self) -> float:
        return self.window.get_mean()


class Adwin(CompiledDetector):
    """ADWIN: keeps the longest window of errors with a stationary mean, and signals when the mean rises.

    The window is cut where the means of two sub-windows differ significantly. Only a cut that raises the mean
    error signals drift.
    """

    family = "drift handling: explicit, error-based"
    paper = "Bifet & Gavaldà (2007)"

    delta: Annotated[
        float,
        Field(
            gt=0, lt=1, description="Confidence parameter δ: the bound on the false positive rate of a cut."
        ),
    ] = 0.002

    def build(self, schema: Schema, rng: np.random.Generator) -> Watcher:
        return AdwinWatcher(self.delta)
