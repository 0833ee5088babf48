"""Structs, records and lane functions, compiled and in Python."""

import pickle
from typing import Annotated

import numpy as np
import pytest
from scipy.special import ndtr

from platform_core import Floats
from skewstream.fast import Fixed, Pool, Record, Struct, interpreted, virtual
from skewstream.fast.lanes import LANES, Lanes, compute_normal_cdf, exp, load, log, store, sum_lanes
from skewstream.fast.structs import entry, get_compiled_method


class Sums(Record):
    lanes: Lanes
    n: int
    recent: Annotated[Floats, Fixed(3)]

    def add(self, values):
        self.lanes += values
        self.recent[self.n % 3] = sum_lanes(values)
        self.n += 1


class Identity(Struct):
    @virtual
    def transform_value(self, value: float) -> float:
        return value


class Scale(Identity):
    factor: float

    def __init__(self, factor):
        self.factor = factor

    def transform_value(self, value):
        return value * self.factor


class StepRunner(Struct):
    steps: list[Identity]
    pool: Pool[Sums]

    def __init__(self):
        self.steps = [Identity(), Scale(3)]
        self.pool = Pool(Sums, 1)

    @interpreted
    def reserve_pool(self, length: int) -> int:
        if length > 100:
            raise MemoryError("too many")
        self.pool = self.pool.copy_enlarged(length)
        return length - 1

    @entry
    def run(self, values: Floats, length: int) -> float:
        self.steps[0], self.steps[1] = self.steps[1], self.steps[0]
        last = self.reserve_pool(length)
        self.pool[last].add(load(values, 0))
        return self.steps[0].transform_value(self.pool[last].lanes[2])


class LaneFunctions(Struct):
    @entry
    def run(self, logs: Floats, exps: Floats, cdfs: Floats) -> None:
        for first in range(0, len(logs), LANES):
            store(logs, first, log(load(logs, first)))
            store(exps, first, exp(load(exps, first)))
            store(cdfs, first, compute_normal_cdf(load(cdfs, first)))


def run_compiled_and_interpreted(cls):
    return pytest.mark.parametrize(
        "get_run", [lambda: get_compiled_method(cls, "run"), lambda: cls.run], ids=["jit", "python"]
    )


@run_compiled_and_interpreted(StepRunner)
def test_field_updates_are_visible_in_python(get_run):
    runner = StepRunner()
    assert get_run()(runner, np.arange(8.0), 5) == 6
    assert isinstance(runner.steps[0], Scale)
    assert (len(runner.pool), runner.pool[4].n, runner.pool[4].recent[0]) == (5, 1, 28)


def test_an_unpickled_struct_is_independent():
    runner = StepRunner()
    run = get_compiled_method(StepRunner, "run")
    run(runner, np.arange(8.0), 2)
    restored = pickle.loads(pickle.dumps(runner))
    assert run(restored, np.arange(8.0), 2) == 4
    assert (runner.pool[1].n, restored.pool[1].n) == (1, 2)


def test_a_python_exception_propagates_through_compiled_code():
    with pytest.raises(MemoryError, match="too many"):
        get_compiled_method(StepRunner, "run")(StepRunner(), np.arange(8.0), 101)


def test_invalid_declarations_raise_specific_errors():
    with pytest.raises(TypeError, match="not @virtual"):
        type("Bad", (StepRunner,), {"run": lambda self: None})
    with pytest.raises(TypeError, match=r"Bad\.names cannot be"):
        type("Bad", (Struct,), {"__annotations__": {"names": dict}})
    with pytest.raises(TypeError, match="must set steps"):
        get_compiled_method(StepRunner, "run")(StepRunner.__new__(StepRunner), np.arange(8.0), 1)
    with pytest.raises(TypeError, match="holds Identity"):
        StepRunner().steps = [LaneFunctions()]


@run_compiled_and_interpreted(LaneFunctions)
def test_lane_functions_match_numpy_and_scipy(get_run):
    rng = np.random.default_rng(0)
    inputs = 10 ** rng.uniform(-300, 300, 800), rng.uniform(-700, 700, 800), rng.uniform(-30, 8, 800)
    inputs[0][:400] = rng.uniform(0.5, 2, 400)
    logs, exps, cdfs = (values.copy() for values in inputs)
    get_run()(LaneFunctions(), logs, exps, cdfs)
    np.testing.assert_allclose(logs, np.log(inputs[0]), rtol=1e-11)
    np.testing.assert_allclose(exps, np.exp(inputs[1]), rtol=2e-10)
    np.testing.assert_allclose(cdfs, ndtr(inputs[2]), rtol=1e-7)


def test_lane_functions_at_extreme_values():
    logs = np.zeros(8)
    exps = np.full(8, -np.inf)
    cdfs = np.repeat([-1e300, 1e300], 4)
    get_compiled_method(LaneFunctions, "run")(LaneFunctions(), logs, exps, cdfs)
    assert np.isfinite(logs).all()
    assert not exps.any()
    assert cdfs.tolist() == [0] * 4 + [1] * 4
