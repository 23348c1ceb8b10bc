"""A shortcut for the commonest table: a flawless list of rows, as JSON gives it.

Python takes longer to visit each number than cclm takes to solve. So msgspec writes the rows as
MessagePack, and one compiled loop reads that. Whatever it does not expect is left to the full reader.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from cclm.instances.scalars import MAX_MAGNITUDE
from cclm.language.typed import Set
from cclm.support.arrays import Floats, Ints, starts_of, unsigned
from cclm.support.jit import allocating, inlined, jitable

_MAX_SYMBOLS = 100  # of an axis: they are tried one by one
_MOVES_FOR_EACH = 8
_MAX_AXES = 14  # so that a row's length fits in its first byte

# MessagePack's first bytes. A small integer stands for itself.
_ARRAY, _FLOAT64, _UINT8, _UINT32, _ARRAY16, _ARRAY32, _NEGATIVE = 0x90, 0xCB, 0xCC, 0xCE, 0xDC, 0xDD, 0xE0
_NOT_A_NUMBER = -(2**40)


class PlainRows:
    def __init__(self, axes: Sequence[Set]) -> None:
        packed = [msgspec.msgpack.encode(symbol) for axis in axes for symbol in axis.symbols or ()]
        # Where each axis's symbols start, where each symbol's bytes do, and the bytes: all in one array.
        axis_starts = starts_of(np.array([len(axis.symbols or ()) for axis in axes])) + len(axes) + 1
        symbol_starts = starts_of(np.array(list(map(len, packed)), np.int64)) + axis_starts[-1] + 1
        self._spellings = np.array([*axis_starts, *symbol_starts, *b"".join(packed)], np.int64)

    @staticmethod
    def suits(axes: Sequence[Set]) -> bool:
        return len(axes) <= _MAX_AXES and all(len(axis.symbols or ()) <= _MAX_SYMBOLS for axis in axes)

    def read(self, tables: list[list[Any]], shapes: Ints) -> tuple[Ints, Floats] | None:
        """The keys (rows, axes) of one table after another, each in order, and their numbers."""
        try:
            packed = np.frombuffer(msgspec.msgpack.encode(tables), np.uint8)
        except (TypeError, ValueError, OverflowError, RecursionError):
            return None
        rows = sum(map(len, tables))
        keys, values = np.empty((rows, shapes.shape[1]), np.int64), np.empty(rows)
        return (keys, values) if _unpack(packed, self._spellings, shapes, keys, values) else None


@inlined
def _big_endian(packed: np.ndarray, at: int, size: int) -> int:
    bits: Any = 0
    for k in range(size):
        bits = bits << 8 | np.int64(packed[unsigned(at + k)])
    return bits


@inlined
def _integer(packed: np.ndarray, at: int) -> tuple[int, int]:
    """The integer that starts here, and where it ends."""
    first: Any = np.int64(packed[unsigned(at)])
    if first < 0x80 or first >= _NEGATIVE:
        return first - 256 * (first >= _NEGATIVE), at + 1
    if _UINT8 <= first <= _UINT32:
        size = 1 << (first - _UINT8)
        return _big_endian(packed, at + 1, size), at + 1 + size
    return _NOT_A_NUMBER, at


@inlined
def _length(packed: np.ndarray, at: int) -> tuple[int, int]:
    """The length of the list that starts here, and where its first item does."""
    size = 2 if packed[at] == _ARRAY16 else 4 if packed[at] == _ARRAY32 else 0
    return _big_endian(packed, at + 1, size) if size else int(packed[at]) - _ARRAY, at + 1 + size


@inlined
def _symbol(packed: np.ndarray, at: int, spellings: Ints, axis: int) -> tuple[int, int]:
    """The position of the symbol that starts here, and where it ends. Its first bytes give its length."""
    for symbol in range(spellings[axis], spellings[axis + 1]):
        start, length, same = spellings[symbol], spellings[symbol + 1] - spellings[symbol], 0
        while same < length and packed[unsigned(at + same)] == spellings[unsigned(start + same)]:
            same += 1
        if same == length:
            return symbol - spellings[axis], at + length
    return -1, at


@jitable
def _order(codes: Ints) -> Ints:
    """A bucket sort, unless the codes prove too uneven for one."""
    shift, highest = 0, 0
    for code in codes:
        highest |= code
    while highest >> shift > 4 * len(codes):
        shift += 1
    order, starts, moves = np.empty_like(codes), np.zeros((highest >> shift) + 2, np.int64), 0
    for code in codes:
        starts[unsigned((code >> shift) + 1)] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    ends = starts.copy()
    for row, code in enumerate(codes):
        bucket = unsigned(code >> shift)
        at, ends[bucket] = ends[bucket], ends[bucket] + 1
        while at > starts[bucket] and codes[order[at - 1]] > code:
            order[at], at, moves = order[at - 1], at - 1, moves + 1
        order[at] = row
        if moves > _MOVES_FOR_EACH * len(codes):
            return np.argsort(codes)
    return order


@allocating
def _unpack(packed: np.ndarray, spellings: Ints, shapes: Ints, keys: Ints, values: Floats) -> bool:
    given, numbers, codes = np.empty_like(keys), np.empty_like(values), np.empty(len(values), np.int64)
    end, (_, at) = 0, _length(packed, 0)
    for shape in shapes:
        start, (length, at) = end, _length(packed, at)
        end += length
        at = _read_rows(packed, at, spellings, shape, given[start:end], numbers[start:end], codes[start:end])
        if at < 0:
            return False
        order = _order(codes[start:end])
        for k in range(length):
            row = start + order[k]
            if not abs(numbers[row]) < MAX_MAGNITUDE or (k and codes[row] == codes[start + order[k - 1]]):
                return False
            values[start + k] = numbers[row]
            for axis in range(len(shape)):
                keys[start + k, axis] = given[row, axis]
    return True


@inlined
def _read_rows(
    packed: np.ndarray, at: int, spellings: Ints, shape: Ints, keys: Ints, numbers: Floats, codes: Ints
) -> int:
    """Read one table, with a code for each key that sorts it. Returns where it ends, or -1."""
    bits = numbers.view(np.int64)
    for row in range(len(codes)):
        if packed[at] != _ARRAY + len(shape) + 1:
            return -1
        at, code = at + 1, 0
        for axis in range(len(shape)):
            if spellings[axis] < spellings[axis + 1]:
                part, at = _symbol(packed, at, spellings, axis)
            else:
                part, at = _integer(packed, at)
            if not 0 <= part < shape[axis]:
                return -1
            keys[row, axis], code = part, code * shape[axis] + part
        if packed[at] == _FLOAT64:
            bits[row], at = _big_endian(packed, at + 1, 8), at + 9
        else:
            numbers[row], at = _integer(packed, at)
            if numbers[row] == _NOT_A_NUMBER:
                return -1
        codes[row] = code
    return at
