"""The default solver's order of steps: matchings, specialists, cliques, branch and bound, and HiGHS."""

from collections.abc import Callable

import numpy as np

from cclm.ilp.cliques import tighten
from cclm.ilp.components import Components
from cclm.ilp.products import link_products
from cclm.ilp.program import Program, Rows
from cclm.solvers import core, highs, matchings
from cclm.solvers.branch_and_bound import search
from cclm.solvers.mip import settle
from cclm.solvers.outcome import INFEASIBLE, OPTIMAL, UNKNOWN, Outcome
from cclm.solvers.reduced import solve_reduced
from cclm.support.arrays import Bools, Floats, Ints

# Among the components whose status is UNKNOWN, it takes those that it recognises and can solve sooner than
# a search would. It writes their columns' values, and makes their statuses OPTIMAL or INFEASIBLE.
Specialist = Callable[[Components, Bools, Ints], None]

SPECIALISTS: list[Specialist] = []


def solve(components: Components, seconds: Floats) -> Outcome:
    count = len(components.row_starts) - 1
    values, statuses = np.zeros(len(components.scores), bool), np.full(count, UNKNOWN)
    gaps, starts = np.zeros(count), components.column_starts
    for large in (starts[1:] - starts[:-1] >= matchings.MIN_COLUMNS).nonzero()[0].tolist():
        if found := _as_matching(
            components.scores[components.span(large)], components.rows_of(large), seconds
        ):
            values[components.span(large)], statuses[large], gaps[large] = found
    for settle_some in SPECIALISTS:
        settle_some(components, values, statuses)
    left = statuses == UNKNOWN
    if left.all():
        return _solve_any(components, seconds)
    if left.any():
        columns = left.repeat(np.diff(components.column_starts))
        values[columns], statuses[left], gaps[left] = _solve_any(components.select(left), seconds)
    return Outcome(values, statuses, gaps)


def strengthen(components: Components) -> Components:
    """The same answers, with a tighter LP relaxation."""
    return tighten(link_products(components))


def _as_matching(scores: Floats, rows: Rows, seconds: Floats) -> core.Found | None:
    """Solve a component that is a matching, perhaps with a few side constraints."""
    if (matching := matchings.find_matching(rows, len(scores))) is None:
        return None
    values, instance = matchings.best_assignment(matching, scores), rows.instance[0]
    seconds = seconds[instance : instance + 1]
    if values is not None and not rows.broken_by(values).any():
        return core.Found(values, OPTIMAL)
    if values is not None and len(scores) < core.MIN_COLUMNS:
        return None
    if (solved := matchings.best_matching(matching, scores, seconds)) is None:
        return core.Found(np.zeros(len(scores), bool), INFEASIBLE if seconds[0] > 0 else UNKNOWN)
    relaxed, losses = solved
    if not rows.broken_by(relaxed).any():
        return core.Found(relaxed, OPTIMAL)
    if len(scores) < core.MIN_COLUMNS:
        return None
    rows = rows._replace(literals=rows.literals + 2, instance=np.zeros_like(rows.instance))
    alone = Program(np.append(0.0, scores), np.zeros(len(scores) + 1, np.int64), 1, rows)

    def solve_core(free: Bools) -> core.Found:
        program = alone.with_rows(core.holding((~free).nonzero()[0] + 1, relaxed[~free], 0))
        values, (status,), (gap,) = solve_reduced(program, _solve_any, seconds)
        return core.Found(values[1:], status, gap)

    return core.solve_cores(scores, relaxed, losses, solve_core)


def _solve_any(components: Components, seconds: Floats) -> Outcome:
    components = strengthen(components)
    return settle(components, *search(components, seconds), seconds, highs.solve_mip)
