"""A vector of 16 floats for Numba, which LLVM maps to the CPU's SIMD registers.

Attention over a few dozen tokens is made of loops too short for LLVM to vectorise by itself.
"""

import math
import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import config, njit, types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray
from torch import Tensor

LANES = 16
# AVX-512 holds 32 such vectors in registers, and AVX2 holds 8.
MANY_REGISTERS = "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features())
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_BF16_BITS = ir.VectorType(ir.IntType(16), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


lanes = Lanes()
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


helper = njit(forceinline=True, error_model="numpy")
subroutine = njit(error_model="numpy")  # too large to inline
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def kernel(function: Callable[..., None]) -> Any:
    """Compile on first use, and cache on disk."""
    # Numba's cache sees edits to the function's own file only, and is filed under this name.
    function.__qualname__ += f"_{zlib.crc32(_SOURCES):x}"
    options = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    return njit(cache=True, **options)(function)


@subroutine
def aligned_zeros(shape: tuple) -> NDArray:
    """Numba aligns to 32 bytes, which would split every other vector over two cache lines."""
    size = 1
    for length in shape:
        size *= length
    room = np.zeros(size + LANES, np.float32)
    skip = np.intp(-room.ctypes.data % 64 // 4)
    return room[skip : skip + size].reshape(shape)


def arrays(*tensors: Tensor) -> list[NDArray]:
    """Views for a kernel, where no gradient is being recorded. NumPy holds bf16 as int16."""
    views = (x.view(torch.int16) if x.dtype == torch.bfloat16 else x for x in tensors)
    return [view.contiguous().numpy() for view in views]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _broadcast(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _integers(value: int) -> Any:
    return _INTEGERS([value] * LANES)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The 16 floats from a flat offset. Bounds are not checked, here or below."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        if array.dtype == types.float32:
            return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)
        bits = builder.load(builder.bitcast(address, _BF16_BITS.as_pointer()), align=2)
        return builder.bitcast(builder.shl(builder.zext(bits, _INTEGERS), _integers(16)), _VECTOR)

    return (lanes(array, types.intp), emit) if array.dtype in (types.float32, types.int16) else None


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored = arguments[2]
        if array.dtype != types.float32:  # to the nearest bf16, and to the even one in a tie
            bits = builder.bitcast(stored, _INTEGERS)
            odd = builder.and_(builder.lshr(bits, _integers(16)), _integers(1))
            bits = builder.add(bits, builder.add(odd, _integers(0x7FFF)))
            stored = builder.trunc(builder.lshr(bits, _integers(16)), _BF16_BITS)
        address = _address(context, builder, signature, arguments)
        builder.store(stored, builder.bitcast(address, stored.type.as_pointer()), 2)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (sums,) = arguments
        for bit in (8, 4, 2, 1):
            partners = _INTEGERS([lane ^ bit for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(lanes), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return lanes(types.float32), lambda c, b, s, a: _broadcast(b, a[0])


@intrinsic
def splat_at(_: Any, array: Any, offset: Any) -> Any:
    """The float at a flat offset, in every lane."""
    return lanes(array, types.intp), lambda c, b, s, a: _broadcast(b, b.load(_address(c, b, s, a)))


@intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return lanes(lanes, lanes, lanes, lanes), emit


def _shuffle(pattern: list[int]) -> Any:
    """A function that picks these lanes from two vectors laid end to end."""

    @intrinsic
    def pick(_: Any, left: Any, right: Any) -> Any:
        return lanes(lanes, lanes), lambda c, b, s, a: b.shuffle_vector(*a, _INTEGERS(pattern))

    return pick


# These two take even lanes from the first vector, and odd lanes from the second.
evens = _shuffle([(lane & ~1) + lane % 2 * LANES for lane in range(LANES)])
odds = _shuffle([(lane | 1) + lane % 2 * LANES for lane in range(LANES)])


@intrinsic
def transpose(_: Any, target: Any, to: Any, to_row: Any, source: Any, at: Any, row: Any) -> Any:
    """Copy a square of 16 x 16, transposed. Each side is an array, an offset and a row stride."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def rows(first: int) -> list[Any]:
            array, start, stride = arguments[first : first + 3]
            data = context.make_array(signature.args[first])(context, builder, array).data
            offsets = [builder.add(start, builder.mul(stride, start.type(i))) for i in range(LANES)]
            return [builder.bitcast(builder.gep(data, [o]), _VECTOR.as_pointer()) for o in offsets]

        vectors = [builder.load(address, align=4) for address in rows(3)]
        for bit in (1, 2, 4, 8):  # exchange one bit of the row and column indices at a time
            keep = [(lane & ~bit) + (LANES if lane & bit else 0) for lane in range(LANES)]
            patterns = _INTEGERS(keep), _INTEGERS([lane + bit for lane in keep])
            vectors = [
                builder.shuffle_vector(vectors[i & ~bit], vectors[i | bit], patterns[bool(i & bit)])
                for i in range(LANES)
            ]
        for vector, address in zip(vectors, rows(0), strict=True):
            builder.store(vector, address, 4)

    return types.void(target, types.intp, types.intp, source, types.intp, types.intp), emit


@intrinsic
def exp2(_: Any, power: Any) -> Any:
    """2 ** power to float32 precision, and exactly 0 below 2 ** -60, which avoids denormals."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        rint = get_or_insert_function(builder.module, kind, f"llvm.rint.v{LANES}f32")
        tiny = builder.fcmp_ordered("<", arguments[0], _VECTOR([-60.0] * LANES))
        power = builder.select(tiny, _VECTOR([-127.0] * LANES), arguments[0])
        whole = builder.call(rint, [power])
        fraction, series = builder.fsub(power, whole), _VECTOR([_EXP2_SERIES[-1]] * LANES)
        for coefficient in reversed(_EXP2_SERIES[:-1]):
            product = builder.fmul(series, fraction, flags=["contract"])
            series = builder.fadd(product, _VECTOR([coefficient] * LANES), flags=["contract"])
        exponent = builder.add(builder.fptosi(whole, _INTEGERS), _integers(127))
        scale = builder.bitcast(builder.shl(exponent, _integers(23)), _VECTOR)
        return builder.fmul(series, scale)

    return lanes(lanes), emit


_EXP2_SERIES = [math.log(2) ** order / math.factorial(order) for order in range(7)]


def _define(python_operator: Any, instruction: str) -> None:
    @type_callable(python_operator)
    def typer(_: Any) -> Any:
        return lambda left, right: lanes if left == right == lanes else None

    @lower_builtin(python_operator, Lanes, Lanes)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # `contract` lets a product and a sum become one fused multiply-add.
        return getattr(builder, instruction)(*arguments, flags=["contract"])


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
