"""Checks one number, and says what is wrong with it."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

from cclm.errors import Error

MAX_MAGNITUDE = 1e15


def plain(value: Any) -> Any:
    """A scalar of NumPy or PyTorch as Python's own."""
    if getattr(value, "ndim", None) != 0:
        return value
    if getattr(getattr(value, "dtype", None), "kind", None) == "M" and isinstance(value.item(), int):
        value = value.astype("datetime64[us]")  # a date in nanoseconds would become their count
    return value.item()


def brief(value: object) -> str:
    text = repr(plain(value))
    return text if len(text) <= 60 else text[:57] + "..."


def number(value: Any, masks: Sequence[float] = ()) -> float:
    """`masks` are the infinities that may stand here. A huge number of the same sign becomes one."""
    value = plain(value)
    if not isinstance(value, int | float | Real):
        raise Error(f"expected a number, not {brief(value)}")
    size: Any = value
    if -math.inf in masks and size <= -MAX_MAGNITUDE:
        return -math.inf
    if math.inf in masks and size > MAX_MAGNITUDE:
        return math.inf
    if not abs(size) <= MAX_MAGNITUDE:
        raise Error(f"{brief(value)} is not a finite number of size at most {MAX_MAGNITUDE:g}")
    return float(value)
