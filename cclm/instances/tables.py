"""Reads a table of an instance, in any of its forms, into checked arrays."""

import math
from array import array
from collections.abc import Mapping, Sequence
from numbers import Real
from operator import length_hint
from typing import Any, NamedTuple, cast

import numpy as np

from cclm.errors import Error, did_you_mean, naming
from cclm.language.typed import Set
from cclm.support.arrays import Floats, Ints

MAX_MAGNITUDE = 1e15


class Columns(NamedTuple):
    """A table given column by column: one sequence for each axis, and the numbers."""

    keys: Sequence[Any]
    values: Any


class Entries(NamedTuple):
    """A table as arrays. A member or a symbol is its position in the set of its axis."""

    keys: Ints  # (rows, axes)
    values: Floats  # (rows,)
    label_axis: int | None = None  # the axis among whose symbols a classifier chose
    default: str | None = None  # the symbol there that means "no label"
    threshold: float = -math.inf  # the score above which the supplier alone would say yes


def rough_size(table: Any) -> int:
    """About how many rows something has, before it is known to be a table."""
    table = table.values if isinstance(table, Columns) else table
    return table.size if isinstance(table, np.ndarray) else length_hint(table)


def brief(value: object) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def number(value: Any, masks: Sequence[float] = ()) -> float:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, Real):
        raise Error(f"expected a number, not {brief(value)}")
    if -math.inf in masks and value <= -MAX_MAGNITUDE:
        return -math.inf
    if math.inf in masks and cast(float, value) > MAX_MAGNITUDE:
        return math.inf
    if not abs(cast(float, value)) <= MAX_MAGNITUDE:
        raise Error(f"{brief(value)} is not a finite number of size at most {MAX_MAGNITUDE:g}")
    return float(value)


def position(value: Any, within: Set, size: int) -> int:
    """Where a symbol or a member stands in its set."""
    if within.symbols is not None:
        if not isinstance(value, str) or value not in within.symbols:
            hint = did_you_mean(value, within.symbols) if isinstance(value, str) else ""
            raise Error(f"{brief(value)} is not a symbol of {within.name}{hint}")
        return within.symbols.index(value)
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1:
        raise Error(f"expected a position in {within.name} (a whole number), not {brief(value)}")
    if not 0 <= value < size:  # type: ignore[operator]
        raise Error(f"position {value} is outside {within.name}, which has {size} members, counted from 0")
    return int(value)  # type: ignore[call-overload]


class TableReader:
    """Reads the tables that have these axes."""

    def __init__(self, axes: Sequence[Set], masks: Sequence[float] = ()) -> None:
        self.masks = masks  # the infinities that forbid a decision
        self.axes = axes
        self._positions = [{symbol: k for k, symbol in enumerate(axis.symbols or ())} for axis in axes]

    def read(self, table: Any, sizes: Mapping[str, int]) -> Entries:
        shape = [sizes[axis.name] if axis.symbols is None else len(axis.symbols) for axis in self.axes]
        if math.prod(shape) >= 2**63:
            raise Error("its sets are too large: together they allow more than 2**63 keys")
        if isinstance(table, np.ndarray):
            return self._dense(table, shape)
        table = self._as_rows_or_columns(table)
        try:
            return self._at_once(table, shape)
        except (TypeError, ValueError, KeyError, OverflowError):
            return self._row_by_row(table, shape)

    def _as_rows_or_columns(self, table: Any) -> Columns | Sequence[Any]:
        if hasattr(table, "columns"):
            *keys, values = [np.asarray(table[name]) for name in table.columns] or [np.empty(0)]
            table = Columns(keys, values)
        if isinstance(table, Columns):
            lengths = [length_hint(column, -1) for column in (*table.keys, table.values)]
            if lengths != lengths[:1] * (len(self.axes) + 1) or -1 in lengths:
                raise Error(f"expected columns of one length for {self._layout()}, but found {lengths}")
        elif isinstance(table, Mapping):
            return [(*key, value) if isinstance(key, tuple) else (key, value) for key, value in table.items()]
        elif not isinstance(table, list | tuple):
            raise Error(f"expected a list of rows {self._layout()}, not {brief(table)}")
        return table

    def _layout(self) -> str:
        return f"[{', '.join([*(axis.name for axis in self.axes), 'number'])}]"

    def _dense(self, table: np.ndarray, shape: list[int]) -> Entries:
        if list(table.shape) != shape:
            names = ", ".join(axis.name for axis in self.axes)
            raise Error(f"expected an array of shape {tuple(shape)} for [{names}], not {table.shape}")
        if table.dtype.kind not in "biuf":
            raise Error(f"expected an array of numbers, not of {table.dtype}")
        keys, values = np.indices(shape).reshape(len(shape), table.size), np.array(table, float).ravel()
        if hasattr(table, "mask"):
            present = ~np.ma.getmaskarray(table).ravel()
            keys, values = keys[:, present], values[present]
        for row in np.flatnonzero(~(np.abs(values) < MAX_MAGNITUDE)):
            with naming(f"at {keys[:, row].tolist()}"):
                values[row] = number(values[row], self.masks)
        return Entries(keys.T, values)

    def _at_once(self, table: Columns | Sequence[Any], shape: list[int]) -> Entries:
        """The quick way for a flawless table. It fails, without saying why, on any other."""
        columns: Sequence[Any]
        *columns, numbers = (
            (*table.keys, table.values) if isinstance(table, Columns) else zip(*table, strict=True)
        )
        keys = np.empty((len(self.axes), len(numbers)), np.int64)
        for axis, (column, positions) in enumerate(zip(columns, self._positions, strict=True)):
            if positions:
                keys[axis] = array("q", [positions[symbol] for symbol in _plain(column)])
            elif isinstance(column, np.ndarray) and column.dtype.kind in "iu" and column.ndim == 1:
                keys[axis] = column
            elif set(map(type, column)) == {int}:
                keys[axis] = array("q", column)
            else:
                raise TypeError
        values = np.frombuffer(array("d", _plain(numbers)))
        codes = np.asarray(np.ravel_multi_index(tuple(keys), shape))
        order = codes.argsort(kind="stable")
        codes = codes[order]
        if not np.abs(values).max() < MAX_MAGNITUDE or np.count_nonzero(codes[1:] == codes[:-1]):
            raise ValueError
        return Entries(keys.take(order, axis=1).T, values[order])

    def _row_by_row(self, table: Columns | Sequence[Any], shape: list[int]) -> Entries:
        rows = zip(*map(_plain, table.keys), _plain(table.values)) if isinstance(table, Columns) else table
        seen: dict[tuple[int, ...], tuple[int, float]] = {}
        for count, row in enumerate(rows, 1):
            try:
                if not isinstance(row, list | tuple | np.ndarray) or length_hint(row) != len(shape) + 1:
                    raise Error(f"expected {self._layout()}")
                key = tuple(map(position, row, self.axes, shape))
                if key in seen:
                    raise Error(f"repeats the key of row {seen[key][0]}")
                seen[key] = count, number(row[-1], self.masks)
            except Error as error:
                raise Error(f"row {count} {brief(row)}: {error}") from None
        keys = sorted(seen)
        return Entries(
            np.array(keys, np.int64).reshape(len(keys), len(shape)),
            np.array([seen[key][1] for key in keys], float),
        )


def _plain(column: Any) -> Any:
    return column.tolist() if isinstance(column, np.ndarray) else column
