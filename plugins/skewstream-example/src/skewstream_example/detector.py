"""An example drift detector."""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Detector, Schema, Signal

RECENT_ROWS = 50


class ErrorGap(Detector):
    """Signals drift when the recent error rate exceeds the error rate since the last drift."""

    gap: Annotated[float, Field(gt=0, lt=1, description="Drift threshold; half of it warns.")] = 0.2

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        self.reset_statistics()

    def reset_statistics(self) -> None:
        self.instance_count = 0
        self.overall_error = 0.0
        self.recent_error = 0.0

    def update_error(self, error: float) -> Signal:
        self.instance_count += 1
        self.overall_error += (error - self.overall_error) / self.instance_count
        self.recent_error += (error - self.recent_error) / min(self.instance_count, RECENT_ROWS)
        difference = self.recent_error - self.overall_error
        if difference > self.gap:
            self.reset_statistics()
            return Signal.DRIFT
        return Signal.WARNING if difference > self.gap / 2 else Signal.STABLE
