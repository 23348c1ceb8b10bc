"""Checks one number, member or symbol, and says what is wrong with it."""

import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

from cclm.errors import Error, did_you_mean
from cclm.language.typed import Set

MAX_MAGNITUDE = 1e15


def _plain(value: Any) -> Any:
    """A scalar of NumPy or PyTorch as Python's own."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def brief(value: object) -> str:
    text = repr(_plain(value))
    return text if len(text) <= 60 else text[:57] + "..."


def number(value: Any, masks: Sequence[float] = ()) -> float:
    """`masks` are the infinities that may stand here. A huge number of the same sign becomes one."""
    value = _plain(value)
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


def position(value: Any, within: Set, size: int, names: Mapping[Hashable, int] | None = None) -> int:
    """Where a symbol or a member stands in its set. Without `names`, a member is its position."""
    value = _plain(value)
    if within.symbols is not None:
        if not isinstance(value, str) or value not in within.symbols:
            hint = did_you_mean(value, within.symbols) if isinstance(value, str) else ""
            raise Error(f"{brief(value)} is not a symbol of {within.name}{hint}")
        return within.symbols.index(value)
    if names is not None:
        try:
            return names[value]
        except (KeyError, TypeError):
            raise Error(f"{brief(value)} is not in {within.name}") from None
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1:
        raise Error(f"expected a position in {within.name} (a whole number), not {brief(value)}")
    if not 0 <= value < size:  # type: ignore[operator]
        raise Error(f"position {value} is outside {within.name}, which has {size} members, counted from 0")
    return int(value)  # type: ignore[call-overload]
