"""Solves a structure that may have side constraints: without them first, and then on a core of columns."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cclm.ilp.program import Program, Rows
from cclm.solvers import core_problem
from cclm.solvers.circuits.specialist import best_answer, circuit_of_local_rows, with_losses
from cclm.solvers.lagrangian import price_rows
from cclm.solvers.networks import best_arcs, best_assignment, find_network
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN
from cclm.solvers.reduced import Solver, solve_reduced
from cclm.support.arrays import Bools, Floats


class Structure(NamedTuple):
    """An algorithm for some of the rows. Each call takes scores and seconds, and may find nothing."""

    best: Callable[[Floats, Floats], Bools | None]
    with_losses: Callable[[Floats, Floats], tuple[Bools, Floats] | None]  # as `solve_cores` takes them


def as_network(rows: Rows, columns: int, bipartite: bool = False, side_rows: bool = True) -> Structure | None:
    if (graph := find_network(rows, columns, bipartite, side_rows)) is None:
        return None

    def best(scores: Floats, seconds: Floats) -> Bools | None:
        if (values := best_assignment(graph, scores)) is not None:
            return values
        return solved[0] if (solved := best_arcs(graph, scores, seconds)) else None

    return Structure(best, partial(best_arcs, graph))


def as_circuit(rows: Rows, columns: int, seconds: Floats) -> Structure | None:
    if (circuit := circuit_of_local_rows(rows, columns, seconds)) is None:
        return None
    return Structure(
        lambda scores, _: best_answer(circuit, scores), lambda scores, _: with_losses(circuit, scores)
    )


def solve_around(
    structure: Structure, scores: Floats, rows: Rows, seconds: Floats, general: Solver
) -> core_problem.Found | None:
    """None for a component that is better left to the `general` solver. `seconds` is an array of one."""
    best = structure.best
    if (relaxed := best(scores, seconds)) is None:
        return core_problem.Found(np.zeros(len(scores), bool), INFEASIBLE if seconds[0] > 0 else UNKNOWN)
    if not rows.broken_by(relaxed).any():
        return core_problem.Found(relaxed, OPTIMAL)
    if len(scores) < core_problem.MIN_COLUMNS:
        return None
    third = seconds / 3
    priced, constant, known = price_rows(scores, rows, relaxed, lambda each: best(each, third), seconds)
    if (solved := structure.with_losses(priced, seconds)) is None:
        if known is None:
            return core_problem.Found(relaxed, UNKNOWN)
        return core_problem.Found(known, FEASIBLE, float(scores @ relaxed - scores @ known))
    near, losses = solved
    rows = rows._replace(literals=rows.literals + 2, instance=np.zeros_like(rows.instance))
    alone = Program(np.append(0.0, scores), np.zeros(len(scores) + 1, np.int64), 1, rows)

    def solve_core(free: Bools) -> core_problem.Found:
        program = alone.with_rows(core_problem.holding((~free).nonzero()[0] + 1, near[~free], 0))
        values, (status,), (gap,) = solve_reduced(program, general, seconds)
        return core_problem.Found(values[1:], status, gap)

    return core_problem.solve_cores(scores, near, losses, float(priced @ near) + constant, known, solve_core)
