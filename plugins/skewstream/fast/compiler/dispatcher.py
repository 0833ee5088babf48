"""numba's dispatcher, with the disk cache, a bounds-checked variant and short error messages."""

from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

from numba import types
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.core.registry import CPUDispatcher

from platform_core.utils import bounds_checks
from platform_core.utils.garbage_collection import throttle_garbage_collection
from skewstream.fast.compiler.bounds import should_check_bounds
from skewstream.fast.compiler.cache import DiskCache
from skewstream.fast.compiler.diagnostics import make_compile_error
from skewstream.fast.compiler.pipeline import CalleeCompiler, ShortLoopCompiler


class KernelDispatcher(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, *arguments: Any, pipeline_class: type | None = None, **keywords: Any) -> None:
        super().__init__(*arguments, pipeline_class=pipeline_class or Compiler, **keywords)
        self._is_checked = bool(self.targetoptions.get("boundscheck"))
        self._cache = DiskCache(self, self._is_checked)

    @cached_property
    def _checked_variant(self) -> KernelDispatcher:
        options = self.targetoptions | {"boundscheck": True}
        is_callee = self._compiler.pipeline_class is CalleeCompiler
        pipeline_class = CalleeCompiler if is_callee else ShortLoopCompiler
        return KernelDispatcher(self.py_func, self.locals, options, pipeline_class=pipeline_class)

    def select_variant(self) -> KernelDispatcher:
        """Return the dispatcher for the current bounds-checking mode."""
        return self._checked_variant if should_check_bounds() and not self._is_checked else self

    @property
    def _numba_type_(self) -> Any:
        """numba reads this to compile a call to the kernel."""
        return types.Dispatcher(self.select_variant())

    def lock_cache(self, blocking: bool) -> AbstractContextManager[object]:
        return self._cache.get_lock(blocking)

    def list_pending_callees(self, signature: Any) -> list[Any]:
        return self._cache.list_pending_callees(signature, self.targetctx)

    def compile(self, signature: Any) -> Any:
        is_nested = global_compiler_lock.is_locked()
        try:
            with throttle_garbage_collection():
                return super().compile(signature)
        except (NumbaError, UnsupportedBytecodeError) as error:
            if is_nested:  # the caller's type inference may try other argument types
                raise
            code = self.py_func.__code__
            raise make_compile_error(error, (code.co_filename, code.co_firstlineno)) from None


def _call_variant(dispatcher: KernelDispatcher, *arguments: Any, **keywords: Any) -> Any:
    return CPUDispatcher.__call__(dispatcher.select_variant(), *arguments, **keywords)


def _route_python_calls() -> None:
    """Route Python calls through `select_variant`. Until bounds are first checked, they go directly to C."""
    KernelDispatcher.__call__ = _call_variant


bounds_checks.listeners.append(_route_python_calls)
if should_check_bounds():
    _route_python_calls()
