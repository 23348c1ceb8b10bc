"""Splits what presolve leaves into independent components, each a small program of its own."""

from typing import NamedTuple

import numpy as np

from cclm.ilp.presolve import Reduced
from cclm.ilp.program import Program, Rows, empty_rows, stack
from cclm.ilp.propagation import FREE
from cclm.support.arrays import Bools, Floats, Ints, Truths, floats, ints, starts_of, unsigned, zeroed
from cclm.support.jit import allocating, called, inlined, jitable


class Components(NamedTuple):
    """Component `c` has the columns `column_starts[c]:column_starts[c + 1]`, and likewise its rows.

    Literals count from the component's first column, and no column is special.
    """

    column_starts: Ints
    row_starts: Ints
    columns: Ints  # where each column stands in the whole program
    scores: Floats
    rows: Rows

    def span(self, component: int) -> slice:
        return slice(self.column_starts[component], self.column_starts[component + 1])

    def rows_of(self, component: int) -> Rows:
        return self.rows.between(self.row_starts[component], self.row_starts[component + 1])

    def select(self, chosen: Bools) -> "Components":
        widths, heights = np.diff(self.column_starts), np.diff(self.row_starts)
        columns, rows = chosen.repeat(widths), self.rows.select(chosen.repeat(heights))
        starts = starts_of(widths[chosen]), starts_of(heights[chosen])
        return Components(*starts, self.columns[columns], self.scores[columns], rows)

    def joined_rows(self) -> Rows:
        """The rows with their literals numbered through all the components."""
        offsets = (2 * self.column_starts[:-1]).repeat(np.diff(self.rows.starts[self.row_starts]))
        return self.rows._replace(literals=self.rows.literals + offsets)

    def flat(self) -> tuple:
        """As plain tuples, for a compiled loop, which names them again with `unflattened`."""
        return *self[:4], tuple(self.rows)

    def of_rows(self) -> Ints:
        """The component of each row."""
        return np.arange(len(self.row_starts) - 1).repeat(np.diff(self.row_starts))

    def with_rows(self, rows: Rows, components: Ints) -> "Components":
        order = np.concatenate([self.of_rows(), components]).argsort(kind="stable")
        added = starts_of(np.bincount(components, minlength=len(self.row_starts) - 1))
        return self._replace(row_starts=self.row_starts + added, rows=stack([self.rows, rows]).select(order))

    def instances(self) -> Ints:
        """The instance of each component."""
        return self.rows.instance[self.row_starts[:-1]]


@jitable
def unflattened(flat: tuple) -> Components:
    return Components(flat[0], flat[1], flat[2], flat[3], Rows(*flat[4]))


@inlined
def largest(components: Components) -> tuple[int, int, int]:
    """The most columns, rows and entries in any component."""
    column_starts, row_starts, _, _, (starts, _, _, _, _) = components
    columns = rows = entries = 0
    for k in range(len(row_starts) - 1):
        columns = max(columns, column_starts[k + 1] - column_starts[k])
        rows = max(rows, row_starts[k + 1] - row_starts[k])
        entries = max(entries, int(np.int64(starts[row_starts[k + 1]]) - np.int64(starts[row_starts[k]])))
    return columns, rows, entries


def split(program: Program, reduced: Reduced) -> Components:
    """The free columns that are in a row that can still break, for the instances that may be feasible."""
    return _split(tuple(program.rows), program.scores, tuple(reduced))


@allocating
def _split(given: tuple, scores: Floats, known: tuple) -> Components:
    rows, reduced, count = Rows(*given), Reduced(*known), 0
    live = ints(len(rows.bounds))
    for row in range(len(live)):
        live[count] = row
        count += (reduced.excess[row] > 0) & ~reduced.infeasible[rows.instance[row]]
    live, component_of, row_components = live[:count], ints(len(scores)), ints(count)
    cursors = zeroed(ints((3, min(count, len(scores)) + 1)))
    count = _find_components(rows, reduced.fixed, live, component_of, row_components, ints(count), cursors)
    width, new = cursors[0, count], empty_rows(cursors[1, count], cursors[2, count])
    components = Components(ints(count + 1), ints(count + 1), ints(width), floats(width), new)
    _fill_components(rows, scores, reduced, live, component_of, row_components, cursors, components)
    return components


@inlined
def find_root(leader: Ints, node: int) -> int:
    """The "find" of union-find, with path halving."""
    while leader[unsigned(node)] != node:
        leader[unsigned(node)] = leader[unsigned(leader[unsigned(node)])]
        node = leader[unsigned(node)]
    return node


@called
def _find_components(
    rows: Rows,
    fixed: Truths,
    live: Ints,
    component_of: Ints,
    row_components: Ints,
    lengths: Ints,
    sizes: Ints,
) -> int:
    """Number the components, and put where their columns, rows and entries start in `sizes[:, component]`."""
    leader = component_of  # a forest first, in which each column follows an earlier one
    for column in range(len(leader)):
        leader[column] = -1
    for index in range(len(live)):
        anchor, length = -1, 0
        for k in range(rows.starts[unsigned(live[index])], rows.starts[unsigned(live[index] + 1)]):
            column = rows.literals[unsigned(k)] >> 1
            if fixed[unsigned(column)] == FREE:
                if leader[unsigned(column)] < 0:
                    leader[unsigned(column)] = column
                root = find_root(leader, column)
                if anchor >= 0:
                    leader[max(root, anchor)] = root = min(root, anchor)
                anchor, length = root, length + 1
        row_components[index], lengths[index] = anchor, length
    count = 0
    for column in range(len(fixed)):
        if leader[column] >= 0:
            is_root = leader[column] == column
            component_of[column] = count if is_root else component_of[leader[column]]
            count += is_root
            sizes[0, component_of[column] + 1] += 1
    for index in range(len(live)):
        row_components[index] = component = component_of[row_components[index]]
        sizes[1, component + 1] += 1
        sizes[2, component + 1] += lengths[index]
    for part in range(3):
        for component in range(count):
            sizes[part, component + 1] += sizes[part, component]
    return count


@called
def _fill_components(
    rows: Rows,
    scores: Floats,
    reduced: Reduced,
    live: Ints,
    component_of: Ints,
    row_components: Ints,
    cursors: Ints,
    components: Components,
) -> None:
    new, local = components.rows, component_of
    for k in range(len(components.row_starts)):
        components.column_starts[k], components.row_starts[k] = cursors[0, k], cursors[1, k]
    for column in range(len(component_of)):
        component = component_of[column]
        if component >= 0:
            at = cursors[0, component]
            components.columns[at], components.scores[at] = column, scores[column]
            cursors[0, component] = at + 1
            local[column] = at - components.column_starts[component]
    for index in range(len(live)):
        row, component = live[index], row_components[index]
        at, entry = cursors[1, component], cursors[2, component]
        excess, room = reduced.excess[row], reduced.slack[row]
        for k in range(rows.starts[row], rows.starts[row + 1]):
            literal, weight = rows.literals[unsigned(k)], rows.weights[unsigned(k)]
            if reduced.fixed[unsigned(literal >> 1)] == FREE:
                # A literal that satisfies the row by being false need weigh no more than the excess.
                trimmed = min(weight, excess)
                new.literals[entry], new.weights[entry] = 2 * local[literal >> 1] + (literal & 1), trimmed
                entry, room = entry + 1, room - (weight - trimmed)
        new.starts[at + 1], new.bounds[at], new.instance[at] = entry, room, rows.instance[row]
        cursors[1, component], cursors[2, component] = at + 1, entry
