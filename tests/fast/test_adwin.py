"""ADWIN against a naive implementation."""

import numpy as np
import pytest

from platform_core import Floats
from skewstream.fast import AdaptiveWindow, Matrix, Struct
from skewstream.fast.structs import entry, get_compiled_method
from support.naive import NaiveAdwin


class WindowRecorder(Struct):
    window: AdaptiveWindow

    @entry
    def record_states(self, values: Floats, delta: float, states: Matrix) -> None:
        self.window.clear_window()
        for i in range(len(values)):
            states[i, 0] = self.window.add(values[i], delta)
            states[i, 1] = self.window.width
            states[i, 2] = self.window.get_mean()


@pytest.mark.parametrize("seed", range(4))
def test_cuts_match_the_naive_implementation(seed):
    rng = np.random.default_rng(seed)
    values = (rng.random(3000) < np.repeat(rng.choice([0, 0.05, 0.3, 0.9], 10), 300)).astype(float)
    naive = NaiveAdwin(0.01)
    states = np.empty((3000, 3))
    recorder = WindowRecorder()
    get_compiled_method(WindowRecorder, "record_states")(
        recorder, values[::-1].copy(), 0.01, states
    )  # `clear_window` must discard this state
    get_compiled_method(WindowRecorder, "record_states")(recorder, values, 0.01, states)
    expected = [(naive.add(value), len(naive.window), np.mean(naive.window)) for value in values]
    assert states[:, 0].sum() > 3
    np.testing.assert_allclose(states, expected)


def test_a_stationary_input_keeps_most_of_the_window():
    values = (np.random.default_rng(0).random(1_000_000) < 0.2).astype(float)
    states = np.empty((len(values), 3))
    get_compiled_method(WindowRecorder, "record_states")(WindowRecorder(), values, 1e-5, states)
    assert states[-1, 1] > 500_000
    assert states[-1, 2] == pytest.approx(0.2, abs=0.002)
