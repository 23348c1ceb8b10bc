"""Branch and bound on a warm basis, for small components and within a budget. The rest is left to HiGHS."""

import time

import numpy as np

from cclm.ilp.components import Components, largest, unflattened
from cclm.ilp.program import Rows, unsigned_rows
from cclm.solvers import simplex
from cclm.solvers.outcome import FEASIBLE, GAP, INFEASIBLE, OPTIMAL, UNKNOWN, scale_of
from cclm.solvers.simplex import Simplex
from cclm.support.arrays import Bools, Floats, Ints, ints, totals
from cclm.support.jit import allocating, called, inlined

MAX_COLUMNS = 20_000
MAX_PIVOTS = 10_000
MAX_WORK = 20_000_000  # entries looked at, over all nodes: about the cost of one call to HiGHS's MIP solver
_PIVOTS_AT_ONCE = 5_000  # between looks at the clock, and at Ctrl-C


def search(components: Components, seconds: Floats) -> tuple[Bools, Ints]:
    """Each column's value and each component's status, which is FEASIBLE or UNKNOWN where it gave up.

    It takes its time from each instance's `seconds`. Once half are gone, a component's first answer will do.
    """
    count, rows = len(components.row_starts) - 1, unsigned_rows(components.rows.scaled())
    values, statuses, pivots = np.zeros(len(components.scores), bool), ints(count), ints(count)
    arrays = (*components[:4], tuple(rows)), values, statuses, pivots
    done, reserve, limited = 0, seconds / 2, np.count_nonzero(seconds < np.inf)
    if limited:
        _search(*arrays, seconds < reserve, count)  # loading the loop is not searching
    while done < count:
        started, first, done = time.monotonic(), done, _search(*arrays, seconds < reserve, done)
        if limited:
            effort = totals(components.instances()[first:done], pivots[first:done] + 1.0, len(seconds))
            seconds -= (time.monotonic() - started) * effort / effort.sum()
    return values, statuses


@allocating
def _search(flat: tuple, values: Bools, statuses: Ints, pivots: Ints, late: Bools, done: int) -> int:
    components = unflattened(flat)
    columns, rows, entries = largest(components)
    lp = simplex.allocate(columns, rows, entries)
    return _search_some(components, lp, ints(columns), values, statuses, pivots, late, done)


@called
def _search_some(
    components: Components,
    lp: Simplex,
    path: Ints,
    values: Bools,
    statuses: Ints,
    pivots: Ints,
    late: Bools,
    done: int,
) -> int:
    """Search some components after the first `done`, and return how many are done then."""
    spent = 0
    for component in range(done, len(statuses)):
        if spent > _PIVOTS_AT_ONCE:
            return component
        start, end = components.column_starts[component], components.column_starts[component + 1]
        first, last = components.row_starts[component], components.row_starts[component + 1]
        statuses[component], pivots[component], hurry = UNKNOWN, 0, late[components.rows.instance[first]]
        if end - start <= MAX_COLUMNS:
            statuses[component] = _search_component(
                lp, components.scores[start:end], components.rows, first, last, path, values[start:end], hurry
            )
            pivots[component] = lp.counters[simplex.PIVOTS]
            spent += pivots[component]
    return len(statuses)


@inlined
def _search_component(
    lp: Simplex, scores: Floats, rows: Rows, first: int, last: int, path: Ints, best: Bools, hurry: bool
) -> int:
    """Depth first. `path` holds each column branched on, complemented once its second branch is begun."""
    n, scale = len(scores), scale_of(scores)
    for j in range(n):
        lp.scores[j], lp.lower[j], lp.upper[j] = scale * scores[j], 0.0, 1.0
    incumbent, depth, lp.counters[simplex.PIVOTS], fresh = -np.inf, 0, 0, True
    for _ in range(2 + MAX_WORK // (n + rows.starts[last] - rows.starts[first])):
        if hurry and incumbent > -np.inf:
            break
        if fresh:
            simplex.restart(lp, n, last - first)
        outcome = simplex.optimise(lp, n, rows, first, last, incumbent + GAP / 2, MAX_PIVOTS)
        if outcome == simplex.SOLVED:
            j = _branching_column(lp, n)
            if j >= 0:
                path[depth], side = j, 1.0 if lp.value[j] >= 0.5 else 0.0
                depth, fresh = depth + 1, False
                simplex.set_bounds(lp, n, j, side, side)
                continue
            incumbent = _keep_if_better(lp, n, rows, first, last, incumbent, best)
        empty = outcome == simplex.INFEASIBLE
        if outcome == simplex.STUCK or not simplex.proven_bound(lp, n, rows, empty) < (
            0.0 if empty else incumbent + GAP
        ):
            if not fresh:
                fresh = True
                continue
            if outcome == simplex.STUCK:
                break
            # Even a new basis cannot tell, as when a budget is missed by a cent: go down to exact leaves.
            j = _free_column(lp, n)
            if j >= 0:
                path[depth], depth = j, depth + 1
                lp.lower[j] = 1.0
                continue
            simplex.restart(lp, n, last - first)
            incumbent = _keep_if_better(lp, n, rows, first, last, incumbent, best)
        fresh = False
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
    """The fractional column with the most at stake, in its own score and in the rows' prices, or -1."""
    chosen, highest = -1, 0.0
    for i in range(lp.counters[simplex.ACTIVE]):
        j = lp.basis[i]
        doubt = min(lp.value[j], 1 - lp.value[j])
        if j < n and doubt > 1e-6:
            stake, entry = abs(lp.scores[j]) + 1, lp.latest[j]
            while entry >= 0:
                stake += abs(lp.entry_weight[entry] * lp.reduced[n + lp.entry_row[entry]])
                entry = lp.earlier[entry]
            if doubt * stake > highest:
                chosen, highest = j, doubt * stake
    return chosen


@inlined
def _free_column(lp: Simplex, n: int) -> int:
    for j in range(n):
        if lp.lower[j] < lp.upper[j]:
            return j
    return -1


@inlined
def _keep_if_better(
    lp: Simplex, n: int, rows: Rows, first: int, last: int, incumbent: float, best: Bools
) -> float:
    """Take the nearest 0-1 point as `best` if it keeps every row and scores more. Returns the best score."""
    for row in range(first, last):
        load = 0.0
        for k in range(rows.starts[row], rows.starts[row + 1]):
            load += rows.weights[k] * ((lp.value[rows.literals[k] // 2] > 0.5) ^ (rows.literals[k] & 1))
        if load > rows.bounds[row]:
            return incumbent
    objective = 0.0
    for j in range(n):
        objective += lp.scores[j] * (lp.value[j] > 0.5)
    if objective > incumbent:
        for j in range(n):
            best[j] = lp.value[j] > 0.5
    return max(objective, incumbent)
