"""Splits what presolve leaves into independent parts, each a small program of its own."""

from typing import NamedTuple

import numpy as np

from cclm.arrays import Bools, Floats, Ints, compiled
from cclm.compiler.presolve import FREE
from cclm.compiler.program import TOLERANCE, Program, Rows


class Parts(NamedTuple):
    """Part `p` has the columns `column_starts[p]:column_starts[p + 1]`, and likewise its rows.

    Literals count from the part's first column, and no column is special.
    """

    column_starts: Ints
    row_starts: Ints
    columns: Ints  # where each column stands in the whole program
    scores: Floats
    rows: Rows

    def span(self, part: int) -> slice:
        return slice(self.column_starts[part], self.column_starts[part + 1])

    def rows_of(self, part: int) -> Rows:
        rows, first, last = self.rows, self.row_starts[part], self.row_starts[part + 1]
        entries = slice(rows.starts[first], rows.starts[last])
        return Rows(
            rows.starts[first : last + 1] - entries.start,
            rows.literals[entries],
            rows.weights[entries],
            rows.bounds[first:last],
            rows.instance[first:last],
        )

    def instances(self) -> Ints:
        """The instance of each part."""
        return self.rows.instance[self.row_starts[:-1]]


@compiled(inline="always")
def _root(leader: Ints, column: int) -> int:
    while leader[column] != column:
        leader[column] = leader[leader[column]]
        column = leader[column]
    return column


@compiled
def split(program: Program, fixed: Ints, skipped: Bools) -> Parts:
    """The free columns that are still in a row that can break, apart from the `skipped` instances."""
    rows, columns = program.rows, len(fixed)
    leader, used = np.arange(columns), np.zeros(columns, np.bool_)
    live, anchors, rooms = (
        np.empty_like(rows.instance),
        np.empty_like(rows.instance),
        np.empty_like(rows.bounds),
    )
    lengths, count = np.empty_like(rows.instance), 0
    for row in range(len(rows.bounds)):
        room, load, length = rows.bounds[row], 0.0, 0
        for k in range(rows.starts[row], rows.starts[row + 1]):
            value = fixed[rows.literals[k] >> 1]
            room -= rows.weights[k] * (value == 1 - (rows.literals[k] & 1))
            load += rows.weights[k] * (value == FREE)
            length += value == FREE
        if length and load > room + TOLERANCE and not skipped[rows.instance[row]]:
            anchor = -1
            for k in range(rows.starts[row], rows.starts[row + 1]):
                column = rows.literals[k] >> 1
                if fixed[column] == FREE:
                    used[column], root = True, _root(leader, column)
                    if anchor >= 0:
                        leader[max(root, anchor)] = root = min(root, anchor)
                    anchor = root
            live[count], anchors[count], rooms[count], lengths[count] = row, anchor, room, length
            count += 1

    part, local = np.empty(columns, np.int64), np.empty(columns, np.int64)
    sizes, parts = np.zeros((3, min(count, columns) + 1), np.int64), 0  # columns, rows and entries
    for column in range(columns):
        if used[column]:
            part[column] = parts if leader[column] == column else part[leader[column]]
            parts += leader[column] == column
            local[column] = sizes[0, part[column] + 1]
            sizes[0, part[column] + 1] += 1
    for k in range(count):
        sizes[1, part[anchors[k]] + 1] += 1
        sizes[2, part[anchors[k]] + 1] += lengths[k]
    for p in range(parts):
        for kind in range(3):
            sizes[kind, p + 1] += sizes[kind, p]
    column_starts, row_starts = sizes[0, : parts + 1].copy(), sizes[1, : parts + 1].copy()

    kept, scores = np.empty(column_starts[-1], np.int64), np.empty(column_starts[-1])
    for column in range(columns):
        if used[column]:
            at = column_starts[part[column]] + local[column]
            kept[at], scores[at] = column, program.scores[column]
    entries = sizes[2, parts]
    new = Rows(
        np.zeros(count + 1, np.int64),
        np.empty(entries, np.int64),
        np.empty(entries),
        np.empty(count),
        np.empty(count, np.int64),
    )
    for index in range(count):
        row, p = live[index], part[anchors[index]]
        at, entry = sizes[1, p], sizes[2, p]
        for k in range(rows.starts[row], rows.starts[row + 1]):
            literal = rows.literals[k]
            if fixed[literal >> 1] == FREE:
                new.literals[entry], new.weights[entry] = (
                    2 * local[literal >> 1] + (literal & 1),
                    rows.weights[k],
                )
                entry += 1
        new.starts[at + 1], new.bounds[at], new.instance[at] = entry, rooms[index], rows.instance[row]
        sizes[1, p], sizes[2, p] = at + 1, entry
    return Parts(column_starts, row_starts, kept, scores, new)
