"""Reduced-cost fixing, for a structure with side constraints that its own optimum breaks.

An answer that changes a column of that optimum loses at least the column's reduced cost. So a general
solver gets only the core of cheap columns, which grows until no column outside it could pay.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cclm.ilp.program import Rows
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL
from cclm.support.arrays import Bools, Floats, Ints

MIN_COLUMNS = 2_000  # with fewer, one solve of them all is as quick as two of a core
_FIRST, _GROWTH = 6, 8  # columns in the first core for each true one, and the most by which a core grows


class Found(NamedTuple):
    values: Bools
    status: int
    gap: float = 0.0


def solve_cores(
    scores: Floats,
    relaxed: Bools,
    losses: Floats,
    bound: float,
    best: Bools | None,
    solve: Callable[[Bools], Found],
) -> Found:
    """An answer falls short of `bound` by at least the loss of any column in which it leaves `relaxed`.

    `solve` is told which columns are free, and must keep the others as they are in `relaxed`.
    `best` is an answer, if one is known.
    """
    ranked, noise = np.sort(losses), 1e-9 * np.abs(scores).max()
    size, shortfall = (
        _FIRST * max(int(relaxed.sum()), 1),
        np.inf if best is None else bound - float(scores @ best),
    )
    while True:
        free = losses <= min(ranked[min(size, len(ranked) - 1)], max(shortfall, 0.0)) + noise
        values, status, gap = solve(free)
        loss, outside = bound - float(scores @ values), losses[~free].min(initial=np.inf)
        if status <= FEASIBLE and loss < shortfall:
            best, shortfall = values, loss
        if status not in (OPTIMAL, INFEASIBLE):
            least = min(loss - gap, outside) if status == FEASIBLE else 0.0
            return Found(values, status) if best is None else Found(best, FEASIBLE, max(shortfall - least, 0))
        if outside >= shortfall + noise:
            return Found(values, INFEASIBLE) if best is None else Found(best, OPTIMAL)
        size = _GROWTH * max(int(free.sum()), 1)


def holding(columns: Ints, values: Bools, instance: int) -> Rows:
    """One row, which keeps these columns at these values."""
    ends, literals = np.array([0, len(columns)]), 2 * columns + values
    return Rows(ends, literals, np.ones(len(columns)), np.zeros(1), np.array([instance]))
