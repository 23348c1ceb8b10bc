"""Arithmetic on several instances at once, in the lanes of one SIMD register.

A compiled loop takes a row of an array with `get`, and computes with it as with a float. If the array has
one axis it is a float, so the same source serves a single instance. LLVM does not find these vectors
itself: the loops are too short, and their arrays might overlap.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from cclm.support.arrays import Floats
from cclm.support.jit import inlined

WIDTH = 4
_LOG_2, _REST_OF_LOG_2 = 0.693145751953125, 1.4286068203094173e-06  # multiples of the first are exact
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))

Lanes = Any


def get(array: Floats, at: Any) -> Lanes:
    """Like the next five, it exists only in compiled loops."""


def put(array: Floats, at: Any, value: Lanes) -> None:
    """A float goes to every lane."""


def if_above(one: Lanes, other: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """`then if one > other else otherwise`."""


def any_above(one: Lanes, other: Lanes) -> Any:
    """Whether `one > other` in any lane."""


def rounded(value: Lanes) -> Lanes:
    """The nearest whole number."""


def _power_of_two(whole: Lanes) -> Lanes:
    """For a power from -1022 to 1023."""


def empty(rows: int, wide: bool) -> Floats:
    """No row of it straddles two cache lines."""
    _teach_numba()
    if not wide:
        return np.empty(rows)
    space = np.empty((rows + 1) * WIDTH)
    start = -(ctypes.addressof(ctypes.c_char.from_buffer(space.data)) // 8) % WIDTH  # `space.ctypes` is slow
    return space[start : start + rows * WIDTH].reshape(rows, WIDTH)


@inlined
def width(array: Floats) -> int:
    return 1 if array.ndim == 1 else WIDTH


@inlined
def read(array: Floats, at: int, lane: int) -> float:
    return array.flat[np.int64(at) * width(array) + lane]


@inlined
def write(array: Floats, at: int, lane: int, value: float) -> None:
    array.flat[np.int64(at) * width(array) + lane] = value


@inlined
def exp(value: Lanes) -> Lanes:
    """To rounding, for values from -700 to 700."""
    power = rounded(value * (1 / math.log(2)))
    rest = value - power * _LOG_2 - power * _REST_OF_LOG_2
    total = rest * _TAYLOR[0] + _TAYLOR[1]
    for k in range(2, len(_TAYLOR)):
        total = total * rest + _TAYLOR[k]
    return total * _power_of_two(power)


@cache
def _teach_numba() -> None:
    from llvmlite import ir
    from numba import types
    from numba.core.cgutils import get_or_insert_function
    from numba.extending import lower_builtin, models, register_model, type_callable

    class Vector(types.Type):
        pass

    vector, doubles = Vector("lanes"), ir.VectorType(ir.DoubleType(), WIDTH)
    register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, doubles))

    def of_rows(array: Any) -> Any:
        return types.float64 if array.ndim == 1 else vector

    def spread(builder: Any, value: Any) -> Any:
        if value.type == doubles:
            return value
        lanes = doubles(None)
        for lane in range(WIDTH):
            lanes = builder.insert_element(lanes, value, ir.IntType(32)(lane))
        return lanes

    def row(context: Any, builder: Any, signature: Any, array: Any, at: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, array).data
        start = builder.bitcast(start, context.get_value_type(of_rows(signature.args[0])).as_pointer())
        return builder.gep(start, [context.cast(builder, at, signature.args[1], types.intp)])

    type_callable(get)(lambda _: lambda array, at: of_rows(array))
    type_callable(put)(lambda _: lambda array, at, value: types.none)

    @lower_builtin(get, types.Array, types.Integer)
    def load(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(row(context, builder, signature, *given), align=8)

    @lower_builtin(put, types.Array, types.Integer, types.Any)
    def store(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        value = given[2] if signature.args[0].ndim == 1 else spread(builder, given[2])
        builder.store(value, row(context, builder, signature, *given[:2]), align=8)
        return context.get_dummy_value()

    def define(function: Any, emit: Callable[..., Any], *patterns: tuple[Any, ...]) -> None:
        def lower(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            wide = vector in signature.args
            return emit(builder, *(spread(builder, each) if wide else each for each in given))

        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *pattern)(lower)

    def rint(builder: Any, value: Any) -> Any:
        name = f"llvm.rint.v{WIDTH}f64" if value.type == doubles else "llvm.rint.f64"
        kind = ir.FunctionType(value.type, [value.type])
        return builder.call(get_or_insert_function(builder.module, kind, name), [value])

    def into_exponent(builder: Any, whole: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), WIDTH) if whole.type == doubles else ir.IntType(64)
        bits = builder.bitcast(builder.fadd(whole, whole.type(2.0**52 + 1023)), words)
        return builder.bitcast(builder.shl(bits, words(52)), whole.type)

    def any_lane(builder: Any, one: Any, other: Any) -> Any:
        mask = ir.IntType(WIDTH if one.type == doubles else 1)
        return builder.icmp_unsigned(
            "!=", builder.bitcast(builder.fcmp_ordered(">", one, other), mask), mask(0)
        )

    type_callable(any_above)(lambda _: lambda a, b: types.boolean)
    define(any_above, any_lane)
    type_callable(if_above)(lambda _: lambda a, b, c, d: vector if vector in (a, b, c, d) else types.float64)
    define(if_above, lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered(">", a, b), c, d))
    for function, emit in (rounded, rint), (_power_of_two, into_exponent):
        type_callable(function)(lambda _: lambda value: value)
        define(function, emit)
    for name, instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
        mixed = (vector, vector), (vector, types.float64), (types.float64, vector)
        for operation in getattr(operator, name), getattr(operator, f"i{name}"):
            type_callable(operation)(lambda _: lambda a, b: vector if vector in (a, b) else None)
            define(operation, getattr(ir.IRBuilder, instruction), *mixed)
