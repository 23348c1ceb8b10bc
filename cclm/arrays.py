"""Array types, and the one way in which loops are compiled."""

from functools import partial

import numba
import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

# Cached on disk, so only the first run compiles. Without the GIL, so threads solve side by side.
compiled = partial(numba.njit, cache=True, nogil=True, error_model="numpy")


def starts_of(sizes: Ints) -> Ints:
    """Where each of consecutive groups starts, and last the total."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=starts[1:])
    return starts
