"""The compiler's shortcuts, and the division of its work between processes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import literal_unroll, objmode, types
from numba.core.postproc import PostProcessor

from skewstream.fast import Struct, kernel, virtual
from skewstream.fast.compiler.pipeline import ShortLoopCompiler
from support.commands import wait_until


def test_constructs_that_read_the_liveness_analysis_compile():
    def count_up(stop):
        for index in range(stop):  # noqa: UP028  (numba has no `yield from`)
            yield index

    def add_lengths(items):
        total = 0
        for item in literal_unroll(items):
            total += len(item)
        with objmode(digit_count="int64"):
            digit_count = len(str(total))
        return total + digit_count

    assert list(kernel(count_up, ShortLoopCompiler)(3)) == [0, 1, 2]
    assert kernel(add_lengths, ShortLoopCompiler, nogil=False)((np.zeros(9), (1, 2))) == 13
    assert PostProcessor.run.__module__ == "numba.core.postproc"


def test_callees_are_compiled_while_another_holds_the_callers_lock():
    class Counter(Struct):
        total: float

        def double(self, value: int) -> int:
            return 2 * value

        def get_first(self, pair: float) -> float:  # it does not compile for this annotation
            return pair[0]

        @virtual
        def add(self, value: int) -> None:
            self.total += self.double(np.int32(value)) + self.get_first((1.0, 2.0))

    caller = Counter._methods["add"].dispatcher
    callee = Counter._methods["double"].dispatcher
    with ThreadPoolExecutor() as executor, caller.lock_cache(blocking=True):
        construction = executor.submit(Counter)
        wait_until(lambda: callee.overloads or construction.done())
        assert not caller.overloads
    assert isinstance(construction.result(), Counter)
    assert [arguments[1:] for arguments in callee.overloads] == [(types.int64,)]
