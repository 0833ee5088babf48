"""An uncompiled `java.util.Random` for drawing the generators' models."""

from typing import Any

from skewstream.fast.random import Random


class JavaRandom:
    """`java.util.Random` on Python integers, so that a model equals MOA's for the same seed.

    >>> JavaRandom(1).draw_uniform()
    0.7308781907032909
    """

    seed: Any = Random.seed
    draw_bits: Any = Random.draw_bits
    draw_integer: Any = Random.draw_integer
    _draw_fraction: Any = Random.draw_uniform

    def __init__(self, seed: int) -> None:
        self.seed(seed)

    def draw_uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """Draw a float in [`low`, `high`)."""
        return low + (high - low) * float(self._draw_fraction())
