"""Array types, and small steps on arrays that many modules share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cclm.support.jit import allocator, jitable

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Truths = NDArray[np.int8]  # 1, 0, or -1 for unknown

PLACE: Any = np.uint32
unsigned: Any = np.uint64  # around an index, it spares a compiled loop the check for a negative one


@allocator
def ints(size: int | tuple[int, int]) -> Ints:
    """Space for integers that a loop will fill."""
    return np.empty(size, np.int64)


@allocator
def floats(size: int) -> Floats:
    return np.empty(size)


@allocator
def places(size: int) -> Ints:
    """Like `ints`, for positions. Being unsigned, they spare a compiled loop the check for a negative index.

    numba keeps `>>` of one unsigned, which then mixes with no other integer, so halve it with `// 2`.
    """
    return np.empty(size, PLACE)


@jitable
def zeroed(array: np.ndarray) -> np.ndarray:
    array.fill(0)
    return array


def filled(size: int, value: Any) -> np.ndarray:
    """`np.full`, in a third of the time if it is small."""
    values = np.empty(size, type(value))
    values.fill(value)
    return values


def totals(groups: Ints, values: NDArray[np.floating], count: int) -> Floats:
    """The sum of the values in each of `count` groups."""
    return np.bincount(groups, values, count).astype(float, copy=False)


def starts_of(sizes: Ints) -> Ints:
    """Where each of consecutive groups starts, and last the total."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=starts[1:])
    return starts


def joined(arrays: Iterable[Ints]) -> Ints:
    return np.concatenate([np.zeros(0, np.int64), *arrays])


def ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (row, i) with starts[row] <= i < ends[row]."""
    lengths = np.maximum(ends - starts, 0)
    rows = np.arange(len(starts)).repeat(lengths)
    return rows, np.arange(len(rows)) + (starts - lengths.cumsum() + lengths)[rows]
