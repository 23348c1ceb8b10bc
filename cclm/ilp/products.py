"""Tightens pairwise potentials, such as `p[a, b] * (tag[t - 1, a] and tag[t, b])`.

If some `x[a]` must be true, and each `x[a] and y` implies `z[a]`, then `y` implies some `z[a]`. With the
cliques that bound the same sum from above, the relaxation of a chain or a tree has a 0-1 optimum.
"""

import numpy as np

from cclm.ilp.components import Components
from cclm.ilp.program import Rows
from cclm.ilp.terms import Inequality, Terms, rows_of
from cclm.support.arrays import Bools, Floats, Ints, totals
from cclm.support.jit import compiled_for
from cclm.support.joins import Index

_MOST_ROWS_FOR_EACH = 8


def link_products(components: Components) -> Components:
    """Add those clauses. No answer is lost or gained."""
    rows, promising = components.rows, np.empty(len(components.row_starts) - 1, bool)
    if not _find_promising(components.row_starts, rows.starts, rows.bounds, promising):
        return components
    component_of = components.of_rows()
    rows, component_of = rows.select(promising[component_of]), component_of[promising[component_of]]
    lengths, owners = np.diff(rows.starts), rows.owners()
    clauses = (rows.bounds == lengths - 1) & (totals(owners, np.abs(rows.weights - 1), len(lengths)) == 0)
    # Numbered through all the components, and from 2, as in a program.
    offsets = 2 * components.column_starts + 2
    rows = rows._replace(literals=rows.literals + offsets[component_of][owners])

    # A product's column comes after those of its factors, and each factor takes a turn as `x`.
    triples = np.sort(rows.literals[rows.starts[:-1][clauses & (lengths == 3), None] + np.arange(3)]).T
    x, y, not_z = np.concatenate([triples, triples[[1, 0, 2]]], axis=1)
    found = np.array([_choices(rows, clauses, offsets[-1])[x ^ 1], y, x, not_z])
    found = found.compress((found[0] >= 0) & (Index(found, np.arange(3)).counts[:-1] > 0), axis=1)
    groups = Index(found, np.arange(2))
    complete = found[:2].compress(groups.counts[:-1] == lengths[found[0]], axis=1)
    if not complete.size:
        return components

    clause, products = groups.join(complete)
    members = np.concatenate([complete[1], found[3, products]]) ^ 1
    terms = Terms(np.concatenate([np.arange(complete.shape[1]), clause]), members, -np.ones(len(members)))
    new, kept = rows_of(Inequality(terms, -1.0), None, rows.instance[complete[0]], offsets[-1] // 2)
    new_components = component_of[complete[0, kept]]
    return components.with_rows(
        new._replace(literals=new.literals - offsets[new_components][new.owners()]), new_components
    )


@compiled_for("(i8[::1], i8[::1], f8[::1], b1[::1])")
def _find_promising(row_starts: Ints, starts: Ints, bounds: Floats, promising: Bools) -> int:
    """A component with products has a ternary clause for each, among few other rows."""
    found = 0
    for component in range(len(promising)):
        first, last, ternary = row_starts[component], row_starts[component + 1], 0
        for row in range(first, last):
            ternary += (starts[row + 1] - starts[row] == 3) & (bounds[row] == 2)
        promising[component] = ternary >= 4 and ternary * _MOST_ROWS_FOR_EACH >= last - first
        found += promising[component]
    return found


def _choices(rows: Rows, clauses: Bools, literals: int) -> Ints:
    """For each literal, a clause that holds it, or -1. Ending earliest marks the one over the factors."""
    count, owners = len(clauses), rows.owners()
    ranks = np.maximum.reduceat(rows.literals, rows.starts[:-1]) * count + np.arange(count)
    best = np.full(literals, literals * count)
    np.minimum.at(best, rows.literals[clauses[owners]], ranks[owners[clauses[owners]]])
    return np.where(best < literals * count, best % count, -1)
