"""Branch and bound on a warm basis, for small parts and within a budget. The rest is left to HiGHS."""

import numpy as np

from cclm.arrays import Bools, Floats, Ints, compiled, inlined, ints
from cclm.compiler.parts import Parts
from cclm.compiler.program import TOLERANCE, Rows
from cclm.solvers import simplex
from cclm.solvers.outcome import FEASIBLE, GAP, INFEASIBLE, OPTIMAL, UNKNOWN, scale_of
from cclm.solvers.simplex import Simplex

MAX_COLUMNS = 20_000
MAX_PIVOTS = 10_000
MAX_WORK = 20_000_000  # entries looked at, over all nodes: about the cost of one call to HiGHS's MIP solver


def search(parts: Parts) -> tuple[Bools, Ints]:
    """The value of each column, and the status of each part: FEASIBLE or UNKNOWN where the search gave up."""
    columns, rows, entries = parts.largest()
    values, statuses = np.zeros(len(parts.scores), bool), ints(len(parts.row_starts) - 1)
    _search(parts, simplex.allocate(columns, rows, entries), ints(columns), values, statuses)
    return values, statuses


@compiled
def _search(parts: Parts, lp: Simplex, path: Ints, values: Bools, statuses: Ints) -> None:
    for part in range(len(statuses)):
        start, end = parts.column_starts[part], parts.column_starts[part + 1]
        first, last = parts.row_starts[part], parts.row_starts[part + 1]
        statuses[part] = UNKNOWN
        if end - start <= MAX_COLUMNS:
            statuses[part] = _search_part(
                lp, parts.scores[start:end], parts.rows, first, last, path, values[start:end]
            )


@inlined
def _search_part(
    lp: Simplex, scores: Floats, rows: Rows, first: int, last: int, path: Ints, best: Bools
) -> int:
    """Depth first. `path` holds each column branched on, complemented once its second branch is begun."""
    n, scale = len(scores), scale_of(scores)
    for j in range(n):
        lp.scores[j] = scale * scores[j]
    simplex.reset(lp, n, last - first)
    incumbent, depth = -np.inf, 0
    for _ in range(1 + MAX_WORK // (n + rows.starts[last] - rows.starts[first])):
        outcome = simplex.optimise(lp, n, rows, first, last, incumbent + GAP / 2, MAX_PIVOTS)
        if outcome == simplex.STUCK:
            break
        if outcome == simplex.SOLVED:
            j = _branching_column(lp, n)
            if j >= 0:
                path[depth], side = j, 1.0 if lp.value[j] >= 0.5 else 0.0
                depth += 1
                simplex.set_bounds(lp, n, j, side, side)
                continue
            if not _rounds_to_an_answer(lp, rows, first, last):
                break
            objective = 0.0
            for j in range(n):
                objective += lp.scores[j] * (lp.value[j] > 0.5)
            if objective > incumbent:
                incumbent = objective
                for j in range(n):
                    best[j] = lp.value[j] > 0.5
        empty = outcome == simplex.INFEASIBLE
        if not simplex.proven_bound(lp, n, rows, empty) <= (-1e-6 if empty else incumbent + GAP):
            break
        while depth and path[depth - 1] < 0:
            depth -= 1
            simplex.set_bounds(lp, n, ~path[depth], 0.0, 1.0)
        if depth == 0:
            return OPTIMAL if incumbent > -np.inf else INFEASIBLE
        j = path[depth - 1]
        path[depth - 1], side = ~j, 1 - lp.lower[j]
        simplex.set_bounds(lp, n, j, side, side)
    return FEASIBLE if incumbent > -np.inf else UNKNOWN


@inlined
def _branching_column(lp: Simplex, n: int) -> int:
    """The fractional column with the most at stake, or -1."""
    chosen, highest = -1, 0.0
    for i in range(lp.counters[simplex.ACTIVE]):
        j = lp.basis[i]
        doubt = min(lp.value[j], 1 - lp.value[j])
        if j < n and doubt > 1e-6 and doubt * (abs(lp.scores[j]) + 1) > highest:
            chosen, highest = j, doubt * (abs(lp.scores[j]) + 1)
    return chosen


@inlined
def _rounds_to_an_answer(lp: Simplex, rows: Rows, first: int, last: int) -> bool:
    for row in range(first, last):
        load = 0.0
        for k in range(rows.starts[row], rows.starts[row + 1]):
            load += rows.weights[k] * ((lp.value[rows.literals[k] >> 1] > 0.5) ^ (rows.literals[k] & 1))
        if load > rows.bounds[row] + TOLERANCE:
            return False
    return True
