"""Splits what presolve leaves into independent parts, each a small program of its own."""

from typing import NamedTuple

import numpy as np

from cclm.ilp.presolve import Reduced
from cclm.ilp.program import TOLERANCE, Program, Rows, empty_rows, stack
from cclm.ilp.propagation import FREE
from cclm.support.arrays import Floats, Ints, ints, starts_of
from cclm.support.jit import compiled, inlined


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
        return self.rows.between(self.row_starts[part], self.row_starts[part + 1])

    def largest(self) -> list[int]:
        """The most columns, rows and entries in any part."""
        starts = np.array([self.column_starts, self.row_starts, self.rows.starts[self.row_starts]])
        return np.maximum.reduce(starts[:, 1:] - starts[:, :-1], axis=1, initial=0).tolist()

    def of_rows(self) -> Ints:
        """The part of each row."""
        return np.arange(len(self.row_starts) - 1).repeat(np.diff(self.row_starts))

    def with_rows(self, rows: Rows, parts: Ints) -> "Parts":
        order = np.concatenate([self.of_rows(), parts]).argsort(kind="stable")
        added = starts_of(np.bincount(parts, minlength=len(self.row_starts) - 1))
        return self._replace(row_starts=self.row_starts + added, rows=stack([self.rows, rows]).select(order))

    def instances(self) -> Ints:
        """The instance of each part."""
        return self.rows.instance[self.row_starts[:-1]]


def split(program: Program, reduced: Reduced) -> Parts:
    """The free columns that are in a row that can still break, for the instances that may be feasible."""
    rows, columns = program.rows, len(program.scores)
    live = ((reduced.excess > TOLERANCE) & ~reduced.infeasible[rows.instance]).nonzero()[0]
    part_of, row_parts = np.full(columns, -1), ints(len(live))
    sizes = np.zeros((3, min(len(live), columns) + 1), np.int64)
    count = _find_parts(rows, reduced.fixed, live, part_of, row_parts, ints(len(live)), sizes)
    starts = np.add.accumulate(sizes[:, : count + 1], axis=1)
    width, height, entries = starts[:, -1].tolist()
    parts = Parts(starts[0], starts[1], ints(width), np.empty(width), empty_rows(height, entries))
    _fill_parts(program, reduced, live, part_of, row_parts, starts.copy(), parts)
    return parts


@inlined
def _root(leader: Ints, column: int) -> int:
    while leader[column] != column:
        leader[column] = leader[leader[column]]
        column = leader[column]
    return column


@compiled
def _find_parts(
    rows: Rows, fixed: Ints, live: Ints, part_of: Ints, row_parts: Ints, lengths: Ints, sizes: Ints
) -> int:
    """Number the parts, and count each one's columns, rows and entries into `sizes[:, part + 1]`."""
    leader = part_of  # a forest first, in which each column follows an earlier one
    for index in range(len(live)):
        anchor, length = -1, 0
        for k in range(rows.starts[live[index]], rows.starts[live[index] + 1]):
            column = rows.literals[k] >> 1
            if fixed[column] == FREE:
                if leader[column] < 0:
                    leader[column] = column
                root = _root(leader, column)
                if anchor >= 0:
                    leader[max(root, anchor)] = root = min(root, anchor)
                anchor, length = root, length + 1
        row_parts[index], lengths[index] = anchor, length
    count = 0
    for column in range(len(fixed)):
        if leader[column] >= 0:
            is_root = leader[column] == column
            part_of[column] = count if is_root else part_of[leader[column]]
            count += is_root
            sizes[0, part_of[column] + 1] += 1
    for index in range(len(live)):
        if lengths[index]:  # rounding can leave a hair of excess in a row with nothing free
            row_parts[index] = part_of[row_parts[index]]
            sizes[1, row_parts[index] + 1] += 1
            sizes[2, row_parts[index] + 1] += lengths[index]
    return count


@compiled
def _fill_parts(
    program: Program,
    reduced: Reduced,
    live: Ints,
    part_of: Ints,
    row_parts: Ints,
    cursors: Ints,
    parts: Parts,
) -> None:
    rows, new, local = program.rows, parts.rows, part_of
    for column in range(len(part_of)):
        part = part_of[column]
        if part >= 0:
            at = cursors[0, part]
            parts.columns[at], parts.scores[at], cursors[0, part] = column, program.scores[column], at + 1
            local[column] = at - parts.column_starts[part]
    for index in range(len(live)):
        row, part = live[index], row_parts[index]
        if part >= 0:
            at, entry = cursors[1, part], cursors[2, part]
            excess, room = reduced.excess[row], reduced.slack[row]
            for k in range(rows.starts[row], rows.starts[row + 1]):
                literal, weight = rows.literals[k], rows.weights[k]
                if reduced.fixed[literal >> 1] == FREE:
                    # A literal that satisfies the row by being false need weigh no more than the excess.
                    trimmed = min(weight, np.ceil(excess))
                    new.literals[entry], new.weights[entry] = 2 * local[literal >> 1] + (literal & 1), trimmed
                    entry, room = entry + 1, room - (weight - trimmed)
            new.starts[at + 1], new.bounds[at], new.instance[at] = entry, room, rows.instance[row]
            cursors[1, part], cursors[2, part] = at + 1, entry
