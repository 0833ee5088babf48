"""Bounds-checked code raises `IndexError` at the offending source line."""

import inspect
import re
import traceback
from typing import Annotated

import numpy as np
import pytest

import skewstream as ss
from platform_core import Floats, Ints
from platform_core.utils.bounds_checks import enable_bounds_checks
from skewstream.fast import (
    CompiledLearner,
    Fixed,
    Matrix,
    Model,
    Pool,
    Record,
    Row,
    Struct,
    copy,
    fill,
    kernel,
)
from skewstream.fast.lanes import gather, load, splat, store, sum_lanes
from skewstream.fast.simd.scan_blocks import Singles, fill_block, load_block, store_block
from skewstream.fast.structs import entry, get_compiled_method


class Item(Record):
    value: float
    recent: Annotated[Floats, Fixed(3)]


@kernel
def get_item(values, index):
    return values[index]


class Accessor(Struct):
    values: Floats
    matrix: Matrix
    singles: Singles
    indices: Ints
    items: Pool[Item]
    rows: list[Row]

    def __init__(self):
        self.values = np.zeros(10)
        self.matrix = np.zeros((2, 9))
        self.singles = np.zeros(40)
        self.indices = np.zeros(9)
        self.items = Pool(Item, 4)
        self.rows = [Row(5), Row(5)]

    @entry
    def run_case(self, case: int, index: int) -> float:
        result = 0.0
        if case == 0:
            self.values[index] = 1.0
        if case == 1:
            result = self.matrix[0, index]
        if case == 2:
            result = self.items[index].value
        if case == 3:
            self.items[index] = self.items[0]
        if case == 4:
            result = self.items[0].recent[index]
        if case == 5:
            self.rows[index].changed()
        if case == 6:
            self.rows[index] = self.rows[0]
        if case == 7:
            result = self.rows[0][index]
        if case == 8:
            result = sum_lanes(load(self.values, index))
        if case == 9:
            store(self.matrix[0], index, splat(1.0))
        if case == 10:
            result = sum_lanes(gather(self.values, self.indices, index))
        if case == 11:
            result = sum_lanes(gather(self.values[index:], self.indices, 0))
        if case == 12:
            result = splat(1.0)[index]
        if case == 13:
            result = load_block(self.singles, index)[0]
        if case == 14:
            store_block(self.singles, index, fill_block(1.0))
        if case == 15:
            copy(self.values[:index], self.matrix[0])
        if case == 16:
            result = get_item(self.values, index)
        return result


LAST_VALID_INDICES = [9, 8, 3, 3, 2, 1, 1, 4, 2, 1, 1, 9, 7, 8, 8, 9, 9]


@pytest.mark.parametrize(("case", "last_index"), list(enumerate(LAST_VALID_INDICES)))
def test_the_first_index_out_of_bounds_raises_at_its_line(case, last_index):
    with enable_bounds_checks():
        run_case = get_compiled_method(Accessor, "run_case")
    run_case(Accessor(), case, last_index)
    with pytest.raises(IndexError, match="out of bounds for length") as raised:
        run_case(Accessor(), case, last_index + 1)
    [frame] = [frame for frame in traceback.extract_tb(raised.tb) if frame.name == "run_case"]
    assert find_line_number(Accessor, f"if case == {case}:") + 1 == frame.lineno
    assert frame.filename == __file__


@pytest.mark.parametrize("case", [2, 3, 8, 9, 10, 12, 13, 14])
def test_a_pool_or_vector_rejects_a_negative_index(case):
    with enable_bounds_checks(), pytest.raises(IndexError, match="index -1"):
        get_compiled_method(Accessor, "run_case")(Accessor(), case, -1)


def test_a_kernel_is_checked_only_inside_the_context():
    values = np.arange(10.0)
    with enable_bounds_checks(), pytest.raises(IndexError, match="index 5 is out of bounds for length 5"):
        get_item(values[:5], 5)
    assert get_item(values[:5], 5) == 5


class OverrunModel(Model):
    totals: Floats

    def __init__(self, schema):
        super().__init__(schema)
        self.totals = np.zeros(2)

    def _predict(self, x):
        fill(self.votes, 1.0)

    def _learn(self, x, y, weight):
        self.totals[y] += weight  # it has no item for a third class


class Overrun(CompiledLearner):
    def build(self, schema, rng):
        return OverrunModel(schema)


def test_check_names_the_line_even_after_an_unchecked_run():
    ss.test_then_train(Overrun(), "sea(length=100)")
    report = ss.check(Overrun)
    [failure] = [outcome for outcome in report.failures if outcome.check == "multiclass"]
    line_number = find_line_number(OverrunModel, "self.totals[y]")
    assert re.search(
        rf"index 2 .* length 2 \(test_bounds_checks.py, line {line_number}, in _learn\)", failure.message
    )


class TupleOverrunModel(OverrunModel):
    def _learn(self, x, y, weight):
        self.totals[0] += (1.0, 4.0)[y]


class TupleOverrun(CompiledLearner):
    def build(self, schema, rng):
        return TupleOverrunModel(schema)


def test_check_does_not_attribute_an_authors_error_to_a_file_of_skewstream():
    [failure] = [outcome for outcome in ss.check(TupleOverrun).failures if outcome.check == "multiclass"]
    assert "IndexError" in failure.message
    assert set(re.findall(r"\w+\.py", failure.message)) <= {"test_bounds_checks.py"}


def find_line_number(cls, text):
    lines, first_line_number = inspect.getsourcelines(cls)
    return first_line_number + next(offset for offset, line in enumerate(lines) if text in line)
