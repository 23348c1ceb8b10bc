"""Array types, and the one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])

# Cached on disk, so only the first run compiles, and free of the GIL, so threads solve side by side.
# The caller allocates every array: without numba's reference counts, loops compile and run in half the time.
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}

# Once glibc has freed a block this large, it stops handing each batch's memory back to the system.
np.empty(30 * 2**20, np.uint8)


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(**_OPTIONS)(function))


def compiled_for(signature: str) -> Callable[[Function], Function]:
    """Compiles at import, so that a run never pauses for a loop that earlier runs did not need."""
    return cast(Any, numba.njit(signature, **_OPTIONS))


def inlined(function: Function) -> Function:
    """For helpers that only compiled loops call."""
    options = {**_OPTIONS, "cache": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **options)(function))


def ints(size: int | tuple[int, int]) -> Ints:
    """Space for integers that a loop will fill."""
    return np.empty(size, np.int64)


def totals(groups: Ints, values: Floats, count: int) -> Floats:
    """The sum of the values in each of `count` groups."""
    return np.bincount(groups, values, count).astype(float, copy=False)


def starts_of(sizes: Ints) -> Ints:
    """Where each of consecutive groups starts, and last the total."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=starts[1:])
    return starts
