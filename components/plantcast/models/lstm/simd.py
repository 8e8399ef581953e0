"""A SIMD vector of float32 for Numba code, since the compiler leaves short loops mostly scalar.

Vectors take `+ - * /` with each other and with numbers. LLVM maps them to the instructions of any CPU.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, extending, njit, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

from ...utils.numba_cache import compiled

# The kernels allocate nothing, so they can do without reference counts, which cost more than a vector's work.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel = compiled(**OPTIONS)
helper = njit(**OPTIONS)
inlined = njit(forceinline=True, **OPTIONS)
# Numba's own annotation misreads the arguments of an intrinsic.
intrinsic: Callable[[Callable], Callable] = extending.intrinsic
_CHOSEN_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES)
LANES = 16 if HAS_AVX512 else 8

VOID = ir.VoidType()
INT32 = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
FLOAT_BYTES = 4
# Allows fused multiply-adds. The other fast-math flags would lose NaNs.
CONTRACT = ("contract",)


class VectorType(types.Type):
    """Numba's type for `LANES` floats held in registers."""


VECTOR = VectorType("Vector")
# For annotations: a vector exists only in compiled code.
Vector: TypeAlias = Any


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, FLOATS)


def broadcast(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    """Emit a vector with `scalar` in every lane."""
    empty = ir.VectorType(scalar.type, LANES)(None)
    first = builder.insert_element(empty, scalar, INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(INT32, LANES)(None))


def address(context: Any, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, index: list) -> ir.Value:
    """Emit the address of `array[index]`, unchecked."""
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), index)


def _as_vectors(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> list[ir.Value]:
    return [
        value if kind == VECTOR else broadcast(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _define_operator(operation: Callable, instruction: str) -> None:
    @type_callable(operation)
    def result_type(_context: Any) -> Callable:
        return lambda left, right: VECTOR if VECTOR in (left, right) else None

    @lower_builtin(operation, VectorType, VectorType)
    @lower_builtin(operation, VectorType, types.Number)
    @lower_builtin(operation, types.Number, VectorType)
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> ir.Value:
        return getattr(builder, instruction)(*_as_vectors(context, builder, signature, values), flags=CONTRACT)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def where_less(_typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> tuple:
    """`then if left < right else otherwise` in each lane, so a NaN picks `otherwise`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> ir.Value:
        left, right, then, otherwise = _as_vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return VECTOR(left, right, then, otherwise), emit


def _first_element(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> ir.Value:
    """Emit the address that an intrinsic's first two arguments, an array and an index, stand for."""
    array_kind, index_kind = signature.args[:2]
    index = context.cast(builder, values[1], index_kind, types.UniTuple(types.intp, array_kind.ndim))
    return address(context, builder, array_kind, values[0], cgutils.unpack_tuple(builder, index))


def _first_lanes(builder: ir.IRBuilder, count: ir.Value) -> ir.Value:
    lanes = ir.VectorType(INT32, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", lanes, broadcast(builder, builder.trunc(count, INT32)))


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def load(_typing: Any, array: Any, index: Any, count: Any) -> tuple:
    """Read up to `count` floats from `array[index]` on. The other lanes are zero, and touch no memory."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> ir.Value:
        pointer, lanes = _first_element(context, builder, signature, values), _first_lanes(builder, values[2])
        return _call(
            builder, f"llvm.masked.load.v{LANES}f32.p0", FLOATS, pointer, INT32(FLOAT_BYTES), lanes, FLOATS(None)
        )

    return VECTOR(array, index, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, index: Any, count: Any, vector: Any) -> tuple:
    """Write up to `count` lanes of `vector` from `array[index]` on."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> None:
        pointer, lanes = _first_element(context, builder, signature, values), _first_lanes(builder, values[2])
        _call(builder, f"llvm.masked.store.v{LANES}f32.p0", VOID, values[3], pointer, INT32(FLOAT_BYTES), lanes)

    return types.void(array, index, types.intp, VECTOR), emit


@intrinsic
def prefetch(_typing: Any, array: Any, index: Any) -> tuple:
    """Start moving `array[index]` into the cache. An index out of bounds is harmless."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> None:
        for_reading, to_second_level, as_data = INT32(0), INT32(2), INT32(1)
        pointer = _first_element(context, builder, signature, values)
        _call(builder, "llvm.prefetch.p0", VOID, pointer, for_reading, to_second_level, as_data)

    return types.void(array, index), emit
