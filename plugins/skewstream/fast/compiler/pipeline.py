"""A numba pipeline that optimises for size, and emits bounds checks when they are enabled.

A learner's loops run over two classes or a few groups of lanes. Unrolling and vectorising them makes the code
several times longer, slower to compile and slower to run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from llvmlite.binding import ffi
from numba import types
from numba.core import cgutils
from numba.core.callconv import RETCODE_EXC
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.ir import SetAttr
from numba.core.lowering import Lower
from numba.core.postproc import PostProcessor, VariableLifetime
from numba.core.transforms import canonicalize_cfg
from numba.core.typed_passes import NativeLowering

from skewstream.fast.compiler.bounds import emit_bounds_check, emit_traceback_entry, should_check_bounds
from skewstream.fast.compiler.diagnostics import INT_FIELD_REMEDY, make_typing_error
from skewstream.fast.compiler.libraries import CalleeLibrary, EntryLibrary

_run_full_post_processor = PostProcessor.run


@contextmanager
def _replace_attribute(owner: object, name: str, value: object) -> Iterator[None]:
    """Patch numba within the context. The compiler lock must be held, so that no other thread compiles."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _run_lazy_post_processor(processor: Any, emit_dels: bool = False, extend_lifetimes: bool = False) -> None:
    """Defer the liveness analysis, which numba repeats after many passes although few read its result."""
    function_ir = processor.func_ir
    if emit_dels or function_ir.is_generator:
        _run_full_post_processor(processor, emit_dels, extend_lifetimes)
        return
    function_ir.blocks = canonicalize_cfg(function_ir.blocks)
    function_ir.variable_lifetime = VariableLifetime(function_ir.blocks)
    function_ir.generator_info = None


class _CompactLower(Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")

    def lower_inst(self, instruction: Any) -> None:
        """Reject a float assigned to an int field, which numba would truncate."""
        if isinstance(instruction, SetAttr):
            owner, field_type = self.fndesc.calltypes[instruction].args
            value_type = self.typeof(instruction.value.name)
            if isinstance(field_type, types.Integer) and isinstance(value_type, types.Float):
                label = f"{str(owner).rpartition('.')[2]}.{instruction.attr}"
                raise make_typing_error(
                    f"{label} is an int field, but this value is a float. {INT_FIELD_REMEDY}"
                )
        super().lower_inst(instruction)


class _CheckedLower(_CompactLower):
    def lower(self) -> None:
        """Replace numba's check, whose error has no index, length or location."""
        with _replace_attribute(cgutils, "do_boundscheck", _check_array_index):
            super().lower()

    def lower_inst(self, instruction: Any) -> None:
        """Add a traceback entry to each error return that `instruction` emits."""
        block_count = len(self.function.blocks)
        super().lower_inst(instruction)
        for block in self.function.blocks[block_count:]:
            if isinstance(block.terminator, ir.Ret):
                status_code = block.terminator.return_value
                if not isinstance(status_code, ir.Constant) or status_code == RETCODE_EXC:
                    builder = ir.IRBuilder(block)
                    builder.position_before(block.terminator)
                    name = self.func_ir.func_id.func_name
                    emit_traceback_entry(self.context, builder, status_code, name, instruction.loc)


def _check_array_index(context: Any, builder: Any, index: Any, length: Any, _axis: Any = None) -> None:
    emit_bounds_check(context, builder, index, length)


@register_pass(mutates_CFG=True, analysis_only=False)
class _CompactLowering(NativeLowering):  # type: ignore[misc]
    _name = "compact_lowering"
    lowering_class = _CompactLower


@register_pass(mutates_CFG=True, analysis_only=False)
class _CheckedLowering(NativeLowering):  # type: ignore[misc]
    _name = "checked_lowering"
    lowering_class = _CheckedLower


class ShortLoopCompiler(CompilerBase):  # type: ignore[misc]
    library_class = EntryLibrary

    def __init__(
        self, typing: Any, target: Any, library: Any, arguments: Any, result: Any, flags: Any, variables: Any
    ) -> None:
        # numba keys an `@inline` function's variants on its caller's flags, and mangles flags into symbols.
        flags.boundscheck = should_check_bounds()
        super().__init__(typing, target, library, arguments, result, flags, variables)

    def compile_extra(self, function: Any) -> Any:
        with (
            _replace_attribute(PostProcessor, "run", _run_lazy_post_processor),
            _replace_attribute(ffi.lib._lock, "_cblist", []),  # numba's timer around every call to LLVM
        ):
            return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        if self.state.library is None:
            name = self.state.func_id.func_qualname
            self.state.library = self.library_class(self.state.targetctx.codegen(), name)
            self.state.library.enable_object_caching()
        lowering = _CheckedLowering if self.state.flags.boundscheck else _CompactLowering
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (lowering if step is NativeLowering else step, text) for step, text in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class CalleeCompiler(ShortLoopCompiler):
    """Compiles a function that has only direct, compiled callers."""

    library_class = CalleeLibrary
