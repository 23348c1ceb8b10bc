"""Data frames of pandas and Polars, in and out. Neither library is imported until a frame is asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from cclm.errors import Error, naming

if TYPE_CHECKING:
    from cclm.instances.members import Members
    from cclm.support.arrays import Floats, Ints

_LIBRARIES = "pandas", "polars"


def is_frame(given: Any) -> bool:
    if hasattr(type(given), "collect"):
        raise Error("expected a data frame, but this one is lazy; call its collect()")
    return hasattr(given, "columns")


def _columns(frame: Any) -> list[Any]:
    if hasattr(frame, "iloc"):  # labels may repeat
        return [column for _, column in frame.items()]
    return [frame[label] for label in frame.columns]


def _has_labels(frame: Any) -> bool:
    """Whether it has an index that does more than count its rows."""
    index = getattr(frame, "index", None)
    counts = (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1)
    return hasattr(index, "names") and (any(index.names) or not counts)  # type: ignore[union-attr]


def _may_be_row_numbers(frame: Any) -> bool:
    """Whether its index, if it has one, could be what filtering or sorting leaves of the default."""
    return not _has_labels(frame) or (frame.index.dtype.kind in "iu" and frame.index.name is None)


def long_columns(frame: Any, width: int) -> list[Any]:
    """A frame's columns, after those of its index if it takes them to make `width`."""
    columns = _columns(frame) if hasattr(frame, "columns") else [frame]
    if _has_labels(frame) and len(columns) + frame.index.nlevels == width:
        columns[:0] = map(frame.index.get_level_values, range(frame.index.nlevels))
    return [column.to_list() if hasattr(column, "to_list") else column for column in columns]


def is_keyed_series(given: Any, axes: Sequence[Members]) -> bool:
    """Whether it is a Series whose index holds keys, and not the row numbers that filtering leaves."""
    if not _has_labels(given):
        return False
    if given.index.nlevels > 1 or len(axes) > 1:
        return True
    if _may_be_row_numbers(given) and given.index.equals(axes[0].index):  # two columns of one frame
        return False
    has_ids = not _may_be_row_numbers(given) or any(type(name) is int for name in axes[0].names)
    return axes[0].named and has_ids


def in_order(frame: Any, axes: Sequence[Members]) -> Any:
    """If its first columns are headed by the sets' names, they go in the sets' order."""
    labels, wanted = list(frame.columns), [axis.within.name.lower() for axis in axes]
    heads = {str(label).lower(): label for label in labels[: len(axes)]}
    if list(heads) == wanted or sorted(heads) != sorted(wanted):
        return frame
    return frame[[*map(heads.get, wanted), *labels[len(axes) :]]]


def key_rows(frame: Any, width: int) -> list[tuple[Any, ...]]:
    """The keys in a frame's first columns. Later ones, such as an answer's scores, are no part of them."""
    return list(zip(*long_columns(frame, 0)[:width])) if width else [()] * len(frame)


def _column_position(label: Any, members: Members) -> int | None:
    at = members.positions.get(label)
    return members.as_text.get(label) if at is None and members.named else at


def is_wide(frame: Any, axes: Sequence[Members]) -> bool:
    """Whether most of its columns are headed by members of the second of two axes."""
    labels = list(frame.columns)
    if len(axes) != 2 or not labels:
        return False
    if getattr(frame.columns, "name", None) is None:  # a pivot names them, and pandas numbers what has none
        numbered = labels == list(range(len(labels)))
        if (numbered or not axes[1].named) if len(labels) == 3 else (numbered and not _has_labels(frame)):
            return False
    heads = [_column_position(label, axes[1]) is not None for label in labels]
    if 2 * sum(heads) < len(labels):
        return False
    # A column of names, before the numbers, may happen to be headed by a name itself.
    texts = [any(isinstance(cell, str) for cell in column) for column in _columns(frame[:1])[-2:]]
    return not (texts == [True, False] and heads[-2])


def wide_entries(frame: Any, axes: Sequence[Members]) -> tuple[Ints, Floats]:
    """Keys and numbers. Rows are named by the index, or else by the first column. An empty cell is absent."""
    import numpy as np

    (down, across), labels, columns = axes, list(frame.columns), _columns(frame)
    if _column_position(labels[0], across) is None and _may_be_row_numbers(frame):
        names, labels, columns = columns[0].to_list(), labels[1:], columns[1:]
    elif _has_labels(frame):
        names = frame.index.to_list()
    elif len(frame) == len(down.names):
        names = down.names
    else:
        raise Error(
            f"its {len(frame)} rows have no names, and {down.within.name} has {len(down.names)} members"
        )
    with naming("its rows"):
        rows = _distinct([down.position(name) for name in names], down)
    with naming("its columns"):
        found = [_column_position(label, across) for label in labels]
        heads = _distinct([across.position(z) if at is None else at for z, at in zip(labels, found)], across)
    cells = np.full((len(rows), len(heads)), np.nan)
    for k, column in enumerate(columns):
        filled = ~np.asarray(column.isna() if hasattr(column, "isna") else column.is_null())
        numbers = np.array(np.asarray(column)[filled].tolist())
        if numbers.dtype.kind not in "biuf":
            raise Error(f"the column {labels[k]!r:.60} must hold only numbers")
        cells[filled, k] = numbers
    row, column = np.nonzero(~np.isnan(cells))
    return np.array([np.take(rows, row), np.take(heads, column)], np.int64).T, cells[row, column]


def _distinct(positions: list[int], members: Members) -> list[int]:
    seen = set()
    for at in positions:
        if at in seen:
            raise Error(f"{members.names[at]!r:.60} is there twice")
        seen.add(at)
    return positions


def frame_of(
    heads: Sequence[str], rows: Sequence[Sequence[Any]], more: Mapping[str, Any], library: str | None
) -> Any:
    """Rows under `heads`, numbered where they repeat, and then `more` columns."""
    if library not in (None, *_LIBRARIES):
        raise Error(f"library must be 'pandas' or 'polars', not {library!r:.60}")
    wanted = [library] if library else _LIBRARIES
    if not (installed := next(filter(find_spec, wanted), None)):
        raise Error(f"a data frame needs {' or '.join(wanted)}: pip install {wanted[0]}")
    every = [*heads, *more]
    names = [
        f"{head}_{heads[: k + 1].count(head)}" if every.count(head) > 1 else head
        for k, head in enumerate(heads)
    ]
    columns = {name: [row[k] for row in rows] for k, name in enumerate(names)} | dict(more)
    return import_module(installed).DataFrame(columns, **({"strict": False} if installed == "polars" else {}))
