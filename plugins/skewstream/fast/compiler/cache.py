"""A disk cache for compiled code that is keyed on all dependencies and is safe across processes.

numba's own cache ignores edits to callees in other files, and its index is not safe for concurrent writers.
"""

import pickle
import time
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from numba.core import entrypoints
from numba.core.compiler import CompileResult, compile_result
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from platform_core.fingerprints.digests import compute_fingerprint
from platform_core.storage.cache import get_cache_directory
from skewstream.fast.compiler.dependencies import Dependencies
from skewstream.fast.compiler.libraries import CalleeLibrary, is_symbol_defined, list_external_symbols

_MAX_IDLE_SECONDS = 30 * 24 * 3600


class _MachineCode(NamedTuple):
    """numba's own serialisation of a compiled function."""

    reduced_result: tuple[Any, ...]
    external_symbols: list[str]

    def load_into(self, context: Any) -> Any:
        rtsys.initialize(context)
        # A refresh imports all of numba's implementations and scipy.linalg, which few functions need.
        if not all(is_symbol_defined(context.codegen(), name) for name in self.external_symbols):
            context.refresh()
        return CompileResult._rebuild(context, *self.reduced_result)


class _LinkOnlyCode(NamedTuple):
    """A function that has an optimised LLVM module but no machine code."""

    bitcode: bytes
    descriptor: Any
    environment: Any
    signature: Any

    def load_into(self, context: Any) -> Any:
        library = CalleeLibrary.from_bitcode(context.codegen(), self.descriptor.qualname, self.bitcode)
        return compile_result(
            typing_context=context.typing_context,
            target_context=context,
            entry_point=context.get_executable(library, self.descriptor, self.environment),
            library=library,
            fndesc=self.descriptor,
            environment=self.environment,
            signature=self.signature,
            objectmode=False,
            lifted=(),
            reload_init=[],
        )


def _extract_code(result: Any) -> _MachineCode | _LinkOnlyCode:
    library = result.library
    if not (isinstance(library, CalleeLibrary) and library.is_link_only):
        return _MachineCode(result._reduce(), list_external_symbols(library))
    result.fndesc.typemap = None  # neither is needed after lowering, and they may be unpicklable
    result.fndesc.calltypes = None
    return _LinkOnlyCode(library.to_bitcode(), result.fndesc, result.environment, result.signature)


class DiskCache:
    """Replaces a numba dispatcher's cache, with one file per signature, named by its dependencies' digest."""

    cache_path = None

    def __init__(self, dispatcher: Any, is_checked: bool) -> None:
        self._dispatcher = dispatcher
        self._is_checked = is_checked

    def get_lock(self, blocking: bool) -> AbstractContextManager[object]:
        """Return a file lock to hold while compiling, so that only one worker compiles the function."""
        function = self._dispatcher.py_func
        key = compute_fingerprint(function.__module__, function.__qualname__, self._is_checked)
        return FileLock(get_cache_directory("compiled") / f"{key}.lock", blocking=blocking)

    def list_pending_callees(self, signature: Any, context: Any) -> list[Any]:
        """Return the methods that compiling `signature` may need, or none if its code is already cached."""
        dependencies = self._find_dependencies(signature)
        return [] if self._get_path(dependencies, context).exists() else dependencies.methods

    def _find_dependencies(self, signature: Any) -> Dependencies:
        return Dependencies(self._dispatcher, signature, include_locations=self._is_checked)

    def _get_path(self, dependencies: Dependencies, context: Any) -> Path:
        key = compute_fingerprint(
            dependencies.compute_key(), self._is_checked, context.codegen().magic_tuple()
        )
        return get_cache_directory("compiled") / f"{key}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        entrypoints.init_all()  # the overloads of numba extensions are dependencies
        dependencies = self._find_dependencies(signature)
        if not dependencies.is_importable:
            return None
        path = self._get_path(dependencies, context)
        try:
            cached_code = pickle.loads(path.read_bytes())
            path.touch()
        except OSError, EOFError, pickle.UnpicklingError:
            return None
        return cached_code.load_into(context)

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses in this process
            return
        dependencies = self._find_dependencies(signature)
        if not dependencies.is_importable or dependencies.has_changed:
            return
        path = self._get_path(dependencies, result.target_context)
        temporary_path = path.with_suffix(f".{time.time_ns()}.partial")
        with suppress(OSError):  # on a full disk, the code still runs
            _delete_unused_files(path.parent)
            temporary_path.write_bytes(dumps(_extract_code(result)))
            temporary_path.replace(path)

    def flush(self) -> None:
        """numba calls this before it recompiles; a changed source has a new key anyway."""


@cache
def _delete_unused_files(directory: Path) -> None:
    for file in directory.iterdir():
        with suppress(FileNotFoundError, PermissionError):  # another process renamed it, or owns it
            if file.stat().st_mtime < time.time() - _MAX_IDLE_SECONDS:
                file.unlink()
