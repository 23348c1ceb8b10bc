"""The one reader of tables: rows, dicts, columns, frames, arrays and tensors in, checked `Entries` out."""

import math
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from operator import countOf, iconcat, itemgetter, length_hint
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from cclm.errors import Error, naming
from cclm.instances import data_frames
from cclm.instances.members import Members, members_of
from cclm.instances.plain_rows import PlainRows
from cclm.instances.scalars import MAX_MAGNITUDE, brief, number
from cclm.language.typed import Checked, Table
from cclm.support.arrays import Floats, Ints
from cclm.support.jit import compiled

_OUTSIDE, _HUGE, _UNSORTED = 1, 2, 4
_MOST_KEYS = 2**63
_ROUNDING = 1e-6  # by which the two halves of a symmetric matrix may differ, as they do in float32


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


def every_key(sizes: Sequence[int], dtype: DTypeLike = np.int64) -> Ints:
    return np.indices(sizes, dtype).reshape(len(sizes), math.prod(sizes)).T


def as_array(array: Any) -> np.ndarray:
    """A NumPy array, from a tensor too: on any device, with gradients, or of a type that NumPy lacks."""
    if hasattr(array, "detach"):
        array = array.detach().cpu().to_dense()
        return (array.double() if array.is_floating_point() else array).numpy()
    return np.asanyarray(array)


def rough_size(table: Any) -> int:
    """About how many rows something has, before it is known to be a table."""
    if type(table) is list:  # the commonest, and the questions below would take longer than its length
        return len(table)
    table = table.values if isinstance(table, Columns | Entries) else table
    shape = getattr(table, "shape", None)
    return math.prod(shape) if isinstance(shape, tuple) else length_hint(table)


def masks_of(table: Table, checked: Checked) -> tuple[float, ...]:
    """The infinities by which this table may forbid a decision."""
    if table.kind != "potential":
        return ()
    minimises = checked.objective is not None and checked.objective.sense == "minimize"
    return (-math.inf, math.inf) if minimises else (-math.inf,)


class TableReader:
    """Reads one declared table. `listed` is for the given sets whose members are not spelled as positions."""

    def __init__(
        self, table: Table, masks: Sequence[float] = (), listed: Mapping[str, Members] | None = None
    ) -> None:
        self.table, self.axes, self._symmetric, self._masks = table, table.axes, table.symmetric, masks
        self._listed = {a.name: Members(a, a.symbols) for a in self.axes if a.symbols is not None}
        self._listed |= listed or {}
        self._names = [self._listed[a.name].positions if a.name in self._listed else None for a in self.axes]
        is_plain = listed is None and not table.symmetric and PlainRows.suits(self.axes)
        self._plain = PlainRows(self.axes) if is_plain else None

    def by_name(self, named: Mapping[str, Members]) -> "TableReader":
        """The reader for an instance that names these sets' members."""
        needed = any(axis.name in named for axis in self.axes)
        return TableReader(self.table, self._masks, named) if needed else self

    def _members(self, shape: list[int]) -> list[Members]:
        return [members_of(axis, {axis.name: size}, self._listed) for axis, size in zip(self.axes, shape)]

    def read(self, table: Any, sizes: Mapping[str, int], sort: bool = True) -> Entries:
        """The entries, sorted by key or else in the order given. `sizes` are those of the given sets."""
        shape = [sizes[axis.name] if axis.symbols is None else len(axis.symbols) for axis in self.axes]
        if math.prod(shape) >= _MOST_KEYS:
            raise Error("its sets are too large: together they allow more than 2**63 keys")
        if type(table) is list:
            if sort and self._plain and (plain := self._plain.read([table], np.array([shape], np.int64))):
                return Entries(*plain)
            entries = self._rows(table, shape)
        elif isinstance(table, Entries):
            if table.keys.shape != (len(table.values), len(shape)) or table.values.ndim != 1:
                raise Error(f"expected one number for each key of {len(shape)} parts")
            entries = table._replace(values=table.values.astype(float)) if sort else table
        elif isinstance(table, Columns):
            entries = self._columns([*table.keys, table.values], shape)
        elif data_frames.is_frame(table):
            entries = self._frame(table, shape)
        elif hasattr(table, "to_numpy") and data_frames.is_keyed_series(table, self._members(shape)):
            entries = self._columns(data_frames.long_columns(table, len(shape) + 1), shape)
        elif hasattr(table, "ndim") or hasattr(table, "to_numpy"):
            # Sorted keys are only read by grounding, and would be three quarters of a large table's memory.
            narrowest = np.min_scalar_type(-1 - max(shape, default=0))
            entries = self._dense(as_array(table), shape, narrowest if sort else np.int64)
            if not self._symmetric:  # it is checked and in order
                return entries
        elif isinstance(table, Mapping):
            entries = self._rows([(*self.parts(key), value) for key, value in table.items()], shape)
        elif isinstance(table, Iterable) and not isinstance(table, str | bytes):
            entries = self._rows(list(table), shape)
        else:
            raise Error(f"expected a list of rows {self._layout()}, not {brief(table)}")
        return self._checked(entries, shape, sort)

    def read_plain(self, tables: list[Any], sizes: Mapping[str, list[int]]) -> list[Entries]:
        """This table of each of many instances, in one step. There are none unless all are flawless lists."""
        if not self._plain or countOf(map(type, tables), list) < len(tables):
            return []
        shapes = np.empty((len(tables), len(self.axes)), np.int64)
        for k, axis in enumerate(self.axes):
            shapes[:, k] = sizes[axis.name] if axis.symbols is None else len(axis.symbols)
        if math.prod(shapes.max(0).tolist()) >= _MOST_KEYS or not (plain := self._plain.read(tables, shapes)):
            return []
        (keys, values), ends = plain, accumulate(map(len, tables), initial=0)
        return [Entries(keys[start:end], values[start:end]) for start, end in pairwise(ends)]

    def parts(self, key: Any) -> tuple[Any, ...]:
        """A key of one part may stand bare, even if that member is itself a tuple."""
        bare = not isinstance(key, tuple) or (len(self.axes) == 1 and key in (self._names[0] or ()))
        return (key,) if bare else key

    def _layout(self) -> str:
        return f"[{', '.join([*(axis.name for axis in self.axes), 'number'])}]"

    def _dense(self, table: np.ndarray, shape: list[int], key_type: DTypeLike) -> Entries:
        if list(table.shape) != shape:
            names = ", ".join(axis.name for axis in self.axes)
            raise Error(f"expected an array of shape {tuple(shape)} for [{names}], not {table.shape}")
        if table.dtype.kind not in "biuf":
            raise Error(f"expected an array of numbers, not of {table.dtype}")
        keys, values = every_key(shape, key_type), np.array(table, float).ravel()
        if hasattr(table, "mask"):
            present = ~np.ma.getmaskarray(table).ravel()
            keys, values = keys.T.compress(present, axis=1).T, values[present]
        if not np.abs(values).max(initial=0) < MAX_MAGNITUDE:
            values = self._masked(values)
            for row in np.flatnonzero(self._is_refused(values))[:1]:
                with naming(f"at {keys[row].tolist()}"):
                    number(values[row])
        return Entries(keys, values)

    def _frame(self, frame: Any, shape: list[int]) -> Entries:
        members = self._members(shape)
        if data_frames.is_wide(frame, members):
            return Entries(*data_frames.wide_entries(frame, members))
        if not any(frame.shape):  # made from no rows
            return self._rows([], shape)
        if self.axes[0] != self.axes[-1] and members[0].named and data_frames.is_wide(frame, members[::-1]):
            raise Error(
                f"its columns are members of {self.axes[0].name}, which must be its rows; transpose it"
            )
        columns = data_frames.long_columns(data_frames.in_order(frame, members), len(shape) + 1)
        if len(columns) != len(shape) + 1:
            wide = f", or one for each member of {self.axes[-1].name}" * (len(shape) == 2)
            raise Error(f"expected the columns {self._layout()}{wide}, not {brief(list(frame.columns))}")
        return self._columns(columns, shape)

    def _columns(self, given: Iterable[Any], shape: list[int]) -> Entries:
        columns = [as_array(column).tolist() if hasattr(column, "ndim") else column for column in given]
        lengths = [length_hint(column, -1) for column in columns]
        if lengths != lengths[:1] * (len(shape) + 1) or not lengths or -1 in lengths:
            raise Error(f"expected columns of one length for {self._layout()}, but found {lengths}")
        return self._at_once(columns) or self._row_by_row(zip(*columns), shape)

    def _rows(self, rows: list[Any], shape: list[int]) -> Entries:
        width = len(shape) + 1
        try:
            even = countOf(map(len, rows), width) == len(rows)
            flat: list[Any] = reduce(iconcat, rows, []) if even else []
        except (TypeError, ValueError):
            flat = []
        entries = (
            self._at_once([flat[k::width] for k in range(width)]) if type(flat) is list and flat else None
        )
        return entries or self._row_by_row(rows, shape)

    def _at_once(self, columns: Sequence[Sequence[Any]]) -> Entries | None:
        """The quick way, for columns of plain values. `struct` packs them much faster than NumPy does."""
        count = len(columns[-1])
        keys, values, integers = np.empty((len(self.axes), count), np.int64), np.empty(count), f"{count}q"
        try:
            for axis, names in enumerate(self._names):
                column = columns[axis]
                if names is not None:
                    column = itemgetter(*column)(names) if count > 1 else [names[part] for part in column]
                elif countOf(map(type, column), int) < count:
                    return None
                struct.pack_into(integers, keys.data, 8 * count * axis, *column)
            struct.pack_into(f"{count}d", values.data, 0, *columns[-1])
        except (TypeError, KeyError, struct.error):
            return None
        return Entries(keys.T, values)

    def _row_by_row(self, rows: Iterable[Any], shape: list[int]) -> Entries:
        keys, values, members = [], [], self._members(shape)
        for count, row in enumerate(rows, 1):
            try:
                if not isinstance(row, list | tuple | np.ndarray) or length_hint(row) != len(shape) + 1:
                    raise Error(f"expected {self._layout()}")
                keys.append(list(map(Members.position, members, row)))
                values.append(number(row[-1], self._masks))
            except Error as error:
                raise Error(f"row {count} {brief(row)}: {error}") from None
        return Entries(np.array(keys, np.int64).reshape(len(keys), len(shape)), np.array(values, float))

    def _checked(self, entries: Entries, shape: list[int], sort: bool) -> Entries:
        by_axis, sizes = np.ascontiguousarray(entries.keys.T, np.int64), np.array(shape)
        codes = np.empty(len(entries.values), np.int64)
        flaws = _encode(by_axis, np.ascontiguousarray(entries.values, float), sizes, codes)
        if flaws & _HUGE:
            entries = entries._replace(values=self._masked(entries.values))
        if flaws & _OUTSIDE or (flaws & _HUGE and self._is_refused(entries.values).any()):
            self._row_by_row(self._spelled(entries), shape)
            raise Error(f"expected rows of positions below {tuple(shape)}")
        order = None
        if flaws & _UNSORTED:
            order = codes.argsort(kind="stable")
            if _repeats(codes, order):
                self._refuse(entries, order, np.diff(codes[order]) == 0, "repeats the key of row {}")
        if self._symmetric:
            return self._folded(entries, shape, sort)
        if order is None or not sort:
            return entries
        return Entries(by_axis.take(order, 1).T, entries.values[order], *entries[2:])

    def _folded(self, entries: Entries, shape: list[int], sort: bool) -> Entries:
        """One row for each key of a symmetric table, with the earlier member of the pair first."""
        keys, pair = entries.keys.astype(np.int64), list(self._symmetric or ())
        keys[:, pair] = np.sort(keys[:, pair])
        codes = np.asarray(np.ravel_multi_index(tuple(keys.T), shape))
        order = codes.argsort(kind="stable")
        repeats, values = np.diff(codes[order]) == 0, entries.values[order]
        differs = repeats & ~np.isclose(values[1:], values[:-1], _ROUNDING, _ROUNDING)
        cause = "the table is symmetric, but row {} gives this pair another number; give each pair once"
        self._refuse(entries, order, differs, cause)
        kept = np.delete(order, np.flatnonzero(repeats) + 1)
        kept = kept if sort else np.sort(kept)
        return entries._replace(keys=keys[kept], values=entries.values[kept])

    def _refuse(self, entries: Entries, order: Ints, clashes: np.ndarray, cause: str) -> None:
        """Name the first row that clashes with the one before it in `order`."""
        if clashes.any():
            row, other = min(zip(order[1:][clashes].tolist(), order[:-1][clashes].tolist()))
            (shown,) = self._spelled(Entries(entries.keys[[row]], entries.values[[row]]))
            raise Error(f"row {row + 1} {brief(shown)}: {cause.format(other + 1)}")

    def _spelled(self, entries: Entries) -> Iterator[list[Any]]:
        """Rows as they were given. A position outside its set stays a number."""
        members = [dict(enumerate(names or ())) for names in self._names]
        for key, value in zip(entries.keys.tolist(), entries.values.tolist()):
            yield [*(each.get(part, part) for each, part in zip(members, key)), value]

    def _masked(self, values: Floats) -> Floats:
        values = values.astype(float)
        if -math.inf in self._masks:
            values[values <= -MAX_MAGNITUDE] = -math.inf
        if math.inf in self._masks:
            values[values > MAX_MAGNITUDE] = math.inf
        return values

    def _is_refused(self, values: Floats) -> np.ndarray:
        return ~((np.abs(values) <= MAX_MAGNITUDE) | np.isin(values, self._masks))


@compiled
def _encode(by_axis: Ints, values: Floats, shape: Ints, codes: Ints) -> int:
    """Number each key, and say what needs a closer look. On small tables this beats one call of NumPy."""
    flaws, last = 0, -1
    for row in range(len(values)):
        code = 0
        for axis in range(len(shape)):
            if not 0 <= by_axis[axis, row] < shape[axis]:
                flaws |= _OUTSIDE
            code = code * shape[axis] + by_axis[axis, row]
        if code <= last:
            flaws |= _UNSORTED
        if not abs(values[row]) < MAX_MAGNITUDE:
            flaws |= _HUGE
        last = codes[row] = code
    return flaws


@compiled
def _repeats(codes: Ints, order: Ints) -> int:
    repeats = 0
    for k in range(1, len(order)):
        repeats += codes[order[k]] == codes[order[k - 1]]
    return repeats
