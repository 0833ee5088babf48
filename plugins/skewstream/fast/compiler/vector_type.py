"""numba types for LLVM's vectors of doubles and of booleans, with their operators."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from skewstream.fast.compiler.bounds import emit_bounds_check

LANES = 8
"""Fixed, so that sums round alike on every machine. LLVM splits a vector to fit narrower registers."""
DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
WORDS = ir.VectorType(ir.IntType(64), LANES)
BITS = ir.VectorType(ir.IntType(1), LANES)


class VectorType(types.Type):  # type: ignore[misc]
    """`Lanes`, `Mask` or `ScanBlock`."""


lanes_type = VectorType("Lanes")
mask_type = VectorType("Mask")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        super().__init__(manager, vector_type, DOUBLES if vector_type == lanes_type else BITS)


def emit_broadcast(builder: Any, scalar: Any, vector: Any = DOUBLES) -> Any:
    """Return a vector with `scalar` in every lane."""
    first = builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, arguments, fastmath=flags)


def emit_store_fence(builder: Any, values: Any) -> Any:
    """Force a full-width store. LLVM would otherwise store only changed lanes, and stall the next load."""
    return call_llvm(builder, f"arithmetic.fence.v{LANES}f64", DOUBLES, values)


def make_span_check(width: int) -> Callable[..., None]:
    """Return a bounds check for `(array, start, ...)` operands that access `width` items, or one lane."""

    def check(context: Any, builder: Any, lengths: list[Any], values: list[Any]) -> None:
        emit_bounds_check(context, builder, values[1], lengths[0], width)

    return check


def register_primitive(
    function: Any,
    result: Any,
    operands: tuple[Any, ...],
    emit: Callable[..., Any],
    check: Callable[..., None] | None = None,
) -> None:
    """Compile calls of `function` to `emit(builder, *values)`. Scalars are broadcast to `Lanes` operands.

    With bounds checks enabled, `check(context, builder, lengths, values)` runs first, with the operands'
    lengths.
    """
    is_operator = getattr(function, "__module__", "") in ("_operator", "builtins")

    def is_type_match(actual: Any, expected: Any) -> bool:
        if expected == lanes_type and isinstance(actual, types.Number):
            return True
        return isinstance(actual, expected) if isinstance(expected, type) else bool(actual == expected)

    def infer_result_type(*actual: Any) -> Any:
        has_vector_operand = not is_operator or any(isinstance(operand, VectorType) for operand in actual)
        applies = (
            has_vector_operand
            and len(actual) == len(operands)
            and all(map(is_type_match, actual, operands, strict=True))
        )
        return result if applies else None

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def convert_operand(value: Any, actual: Any, expected: Any) -> Any:
            if isinstance(actual, types.Array):
                return context.make_array(actual)(context, builder, value).data
            if expected == lanes_type and actual != expected:
                return emit_broadcast(builder, context.cast(builder, value, actual, types.float64))
            return context.cast(builder, value, actual, types.intp) if expected is types.Integer else value

        def get_length(value: Any, actual: Any) -> Any:
            if isinstance(actual, types.Array):
                return context.make_array(actual)(context, builder, value).nitems
            return cgutils.intp_t(value.type.count if isinstance(actual, VectorType) else 1)

        arguments = list(map(convert_operand, values, signature.args, operands, strict=True))
        if check and context.enable_boundscheck:
            check(context, builder, list(map(get_length, values, signature.args, strict=True)), arguments)
        return emit(builder, *arguments) or context.get_dummy_value()

    # numba binds the arguments by the typer's own signature, so it must have the right length.
    typers = [
        lambda: infer_result_type(),
        lambda a: infer_result_type(a),
        lambda a, b: infer_result_type(a, b),
        lambda a, b, c: infer_result_type(a, b, c),
    ]
    type_callable(function)(lambda _context: typers[len(operands)])
    if not is_operator:
        lower_builtin(function, types.VarArg(types.Any))(lower_call)
        return
    lower_builtin(function, *operands)(lower_call)
    if operands == (lanes_type, lanes_type):
        lower_builtin(function, lanes_type, types.Number)(lower_call)
        lower_builtin(function, types.Number, lanes_type)(lower_call)


class Primitive:
    """A decorator that makes a Python function compile to emitted LLVM code instead of to its body."""

    def __init__(self, result: Any, operands: tuple[Any, ...], emit: Callable[..., Any], check: Any) -> None:
        self._arguments = result, operands, emit, check

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        register_primitive(function, *self._arguments)
        vars(function)["marks"] = {f"primitive {self._arguments[2].__name__}"}  # for the cache key
        return function


def define_primitive(
    result: Any, *operands: Any, check: Any = None
) -> Callable[[Callable[..., Any]], Primitive]:
    """Make a `Primitive` from `emit(builder, *values)`, which receives arrays as data pointers."""
    return lambda emit: Primitive(result, operands, emit, check)


def _register_operators() -> None:
    two_lanes = (lanes_type, lanes_type)
    two_masks = (mask_type, mask_type)
    for name, instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for function in (getattr(operator, name), getattr(operator, f"i{name}")):
            register_primitive(
                function, lanes_type, two_lanes, _make_instruction_emitter(instruction, flags=["contract"])
            )
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        register_primitive(
            getattr(operator, name), mask_type, two_lanes, _make_instruction_emitter("fcmp_ordered", symbol)
        )
    register_primitive(operator.ne, mask_type, two_lanes, _make_instruction_emitter("fcmp_unordered", "!="))
    register_primitive(operator.and_, mask_type, two_masks, _make_instruction_emitter("and_"))
    register_primitive(operator.or_, mask_type, two_masks, _make_instruction_emitter("or_"))
    register_primitive(operator.invert, mask_type, (mask_type,), _make_instruction_emitter("not_"))
    register_primitive(operator.neg, lanes_type, (lanes_type,), _make_instruction_emitter("fneg"))
    register_primitive(
        abs, lanes_type, (lanes_type,), lambda b, a: call_llvm(b, f"fabs.v{LANES}f64", DOUBLES, a)
    )
    register_primitive(
        operator.getitem,
        types.float64,
        (lanes_type, types.Integer),
        _make_instruction_emitter("extract_element"),
        make_span_check(1),
    )


def _make_instruction_emitter(name: str, *leading: Any, **options: Any) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*leading, *values, **options)


_register_operators()
