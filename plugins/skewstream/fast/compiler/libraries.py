"""Code libraries that skip the work of numba's own which no caller needs."""

from types import SimpleNamespace
from typing import Any, Self

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary, RuntimeLinker

_ENVIRONMENT_OPERAND = "ptr @_ZN08NumbaEnv"
_NULL_CODEGEN = SimpleNamespace(set_env=lambda _name, _environment: None)


class EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    """The library of a function that is called by address."""

    def _optimize_functions(self, module: Any) -> None:
        """Optimise the definitions. numba also builds a pass pipeline for each declaration."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                pass_manager, pass_builder = self._codegen._function_pass_manager()
                pass_manager.run(function, pass_builder)


class CalleeLibrary(EntryLibrary):
    """The library of a function that has only direct, compiled callers.

    Each caller links a copy of the LLVM module and optimises the whole, so the function needs neither module
    passes nor machine code of its own. The exception is a module with a global that numba sets after code
    generation: an environment of Python objects, or the target of a recursive call.
    """

    is_link_only = False

    @classmethod
    def from_bitcode(cls, codegen: Any, name: str, bitcode: bytes) -> Self:
        library = cls(codegen, name)
        library._shared_module = llvm.parse_bitcode(bitcode)
        library.is_link_only = True
        library._finalized = True
        return library

    def to_bitcode(self) -> bytes:
        return bytes(self._get_module_for_linking().as_bitcode())

    @property
    def codegen(self) -> Any:
        """numba reads this only to set the function's environment in its machine code."""
        return _NULL_CODEGEN if self.is_link_only else self._codegen

    def _optimize_final_module(self) -> None:
        """Do nothing: `_finalize_final_module` runs the module passes if it generates machine code."""

    def _finalize_final_module(self) -> None:
        text = str(self._final_module)
        if _ENVIRONMENT_OPERAND in text or RuntimeLinker.PREFIX in text:
            super()._optimize_final_module()
            super()._finalize_final_module()
            return
        self._finalize_dynamic_globals()
        self.is_link_only = True
        self._finalized = True


def list_external_symbols(library: Any) -> list[str]:
    """Return the symbols that the machine code of `library` uses but does not define."""
    module = library._get_module_for_linking()
    symbols = (
        symbol.name for symbol in (*module.functions, *module.global_variables) if symbol.is_declaration
    )
    return [name for name in symbols if not name.startswith("llvm.")]


def is_symbol_defined(codegen: Any, name: str) -> bool:
    return bool(llvm.address_of_symbol(name) or codegen._engine.is_symbol_defined(name))
