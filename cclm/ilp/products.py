"""Tightens pairwise potentials, such as `p[a, b] * (tag[t - 1, a] and tag[t, b])`.

If some `x[a]` must be true, and each `x[a] and y` implies `z[a]`, then `y` implies some `z[a]`. With the
cliques that bound the same sum from above, the relaxation of a chain or a tree has a 0-1 optimum.
"""

from typing import NamedTuple

import numpy as np

from cclm.ilp.components import Components, largest, unflattened
from cclm.ilp.program import Rows
from cclm.ilp.terms import Inequality, Terms, rows_of
from cclm.support.arrays import Ints, ints
from cclm.support.jit import allocating, called, inlined, jitable

_MOST_ROWS_FOR_EACH = 8


class _Space(NamedTuple):
    """Scratch space for one component at a time."""

    choice: Ints  # of each literal: of the clauses that offer it, the one that ends at the earliest column
    latest: Ints  # of each literal: its last product
    seen: Ints  # of each literal: when it was last met as `x`
    reach: Ints  # of each clause: its last literal
    met: Ints  # of each clause: how many of its options have a product with `y`
    cursor: Ints  # of each clause: where the next literal of its new clause goes
    # The products of each `y`, as linked lists.
    earlier: Ints
    x: Ints
    not_z: Ints


def link_products(components: Components) -> Components:
    """Add those clauses. No answer is lost or gained."""
    if not (found := _links(components.flat())).size:
        return components
    owners, members, homes = np.ascontiguousarray(found)
    homes = homes[np.diff(owners, prepend=-1) > 0]
    # A row's columns count from 1 here, as in a program.
    clauses = Inequality(Terms(owners, (members + 2) ^ 1, np.full(1, -1.0)), -1.0)
    new, kept = rows_of(clauses, None, components.instances()[homes], len(components.scores) + 1)
    return components.with_rows(new._replace(literals=new.literals - 2), homes[kept])


@inlined
def _is_clause(rows: Rows, row: int) -> bool:
    plain = rows.bounds[row] == rows.starts[row + 1] - rows.starts[row] - 1
    for k in range(rows.starts[row], rows.starts[row + 1] if plain else 0):
        plain &= rows.weights[k] == 1
    return plain


@inlined
def _is_promising(rows: Rows, first: int, last: int) -> bool:
    """A component with products has a ternary clause for each, among few other rows."""
    ternary = 0
    for row in range(first, last):
        ternary += (rows.starts[row + 1] - rows.starts[row] == 3) & (rows.bounds[row] == 2)
    return ternary >= 4 and ternary * _MOST_ROWS_FOR_EACH >= last - first


@jitable
def _three(size: int) -> tuple[Ints, Ints, Ints]:
    return ints(size), ints(size), ints(size)


@allocating
def _links(flat: tuple) -> Ints:
    """Each literal of a new clause, between the clause's number and its component."""
    components = unflattened(flat)
    (columns, height, _), found = largest(components), ints((3, 4 * len(components.rows.bounds)))
    space = _Space(*_three(2 * columns), *_three(height), *_three(2 * height))
    return found[:, : _find_links(components, space, found)]


@called
def _find_links(components: Components, space: _Space, found: Ints) -> int:
    rows, count = components.rows, 0
    for component in range(len(components.row_starts) - 1):
        first, last = components.row_starts[component], components.row_starts[component + 1]
        if _is_promising(rows, first, last):
            literals = 2 * (components.column_starts[component + 1] - components.column_starts[component])
            _read_clauses(space, rows, first, last, literals)
            for y in range(literals):
                count = _link(space, rows, first, y, component, found, count)
    return count


@inlined
def _read_clauses(space: _Space, rows: Rows, first: int, last: int, literals: int) -> None:
    for literal in range(literals):
        space.choice[literal] = space.latest[literal] = space.seen[literal] = -1
    listed = 0
    for row in range(first, last):
        if not _is_clause(rows, row):
            continue
        start, end, low, high, total = rows.starts[row], rows.starts[row + 1], literals, -1, 0
        for k in range(start, end):
            low, high = min(low, rows.literals[k]), max(high, rows.literals[k])
            total += rows.literals[k]
        space.reach[row - first], space.met[row - first] = high, 0
        for k in range(start, end):
            option = rows.literals[k] ^ 1
            if space.choice[option] < 0 or high < space.reach[space.choice[option]]:
                space.choice[option] = row - first
        # A product's column comes after those of its factors, and each factor takes a turn as `y`.
        for turn in range(2 * (end - start == 3)):
            y = low if turn else total - low - high
            space.earlier[listed], space.x[listed], space.not_z[listed] = (
                space.latest[y],
                total - high - y,
                high,
            )
            space.latest[y], listed = listed, listed + 1


@inlined
def _link(space: _Space, rows: Rows, first: int, y: int, component: int, found: Ints, count: int) -> int:
    """Count the options of each choice that `y` meets, write a clause where it meets all, and clear."""
    for step in range(3):
        at = space.latest[y]
        while at >= 0:
            x = space.x[at]
            row = space.choice[x]
            if row >= 0 and space.seen[x] != 3 * y + step:
                space.seen[x] = 3 * y + step
                length = rows.starts[first + row + 1] - rows.starts[first + row]
                if step != 1:
                    space.met[row] = (space.met[row] + 1) * (step == 0)
                    space.cursor[row] = -1
                elif space.met[row] == length:
                    if space.cursor[row] < 0:
                        number = found[0, count - 1] + 1 if count else 0
                        for k in range(count, count + length + 1):
                            found[0, k], found[1, k], found[2, k] = number, y, component
                        space.cursor[row] = count + 1
                        count += length + 1
                    found[1, space.cursor[row]] = space.not_z[at]
                    space.cursor[row] += 1
            at = space.earlier[at]
    return count
