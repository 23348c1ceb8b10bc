"""From a program to verified optima: presolve, split, solve; again if a rule is broken."""

import itertools
import time
from collections.abc import Callable
from numbers import Real

import numpy as np

from cclm.errors import Error
from cclm.ilp.components import split
from cclm.ilp.presolve import presolve
from cclm.ilp.program import Program, Rows, stack
from cclm.ilp.propagation import FREE
from cclm.ilp.tiers import narrow
from cclm.solvers import default
from cclm.solvers.greedy import best_greedy
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN, Outcome
from cclm.solvers.registry import Solver, find_solver
from cclm.support.arrays import Bools, Floats, totals

OVERTIME = 0.25  # the share of its time limit that an instance with no answer gets on top, to find one


def choose_solver(name: str, time_limit: float | None) -> Solver:
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
        raise Error(f"the time limit must be a positive number of seconds, not {time_limit!r}")
    return find_solver(name)


def optimise(
    program: Program,
    cuts: Callable[[Bools], list[Rows]],
    solver: Solver = default.solve,
    time_limit: float | None = None,
    overtime: float = OVERTIME,
) -> Outcome:
    """Solve each instance. `cuts` gives the rows, beyond the program's, that some values break."""
    program, ways_back = narrow(program)
    outcome, ceilings = _in_rounds(program, cuts, solver, time_limit or np.inf)
    if time_limit and overtime and (unknown := outcome.statuses == UNKNOWN).any():
        values, reached = best_greedy(program, cuts, unknown, overtime * time_limit * unknown.sum())
        found, ceilings = reached > -np.inf, np.minimum(ceilings, program.worth(program.scores > 0))
        np.copyto(outcome.values, values, where=found[program.instance])
        outcome.statuses[found], outcome.gaps[found] = FEASIBLE, (ceilings - reached)[found].clip(0)
    for instance, widen in ways_back.items():
        outcome.gaps[instance] = widen(outcome.gaps[instance])
    return outcome


def _in_rounds(
    program: Program, cuts: Callable[[Bools], list[Rows]], solver: Solver, limit: float
) -> tuple[Outcome, Floats]:
    """Also a score that each instance cannot beat, even if every answer so far broke a rule."""
    count = program.instances
    values, statuses, gaps = np.zeros(len(program.scores), bool), np.zeros(count, np.int64), np.zeros(count)
    seconds, unsolved = np.full(count, limit, float), np.ones(count, bool)
    ceilings = np.full(count, np.inf)
    for earlier_rounds in itertools.count():
        started, allowed = time.monotonic(), seconds.copy()
        latest = _solve_once(program, solver, seconds)
        np.copyto(values, latest.values, where=unsolved[program.instance])
        np.copyto(statuses, latest.statuses, where=unsolved)
        np.copyto(gaps, latest.gaps, where=unsolved)
        answered = unsolved & (statuses <= FEASIBLE)
        if (program.rows.broken_by(values) & answered[program.rows.instance]).any():
            raise Error("the solver returned an answer that breaks the constraints; try another solver")
        # Values of instances that are done are hidden from `cuts`, which then spends no time on them.
        missing = cuts(values & answered[program.instance])
        if not missing:
            break
        added = stack(missing)
        unsolved = answered & (np.bincount(added.instance, minlength=count) > 0)
        if limit < np.inf:
            if earlier_rounds:  # the first also loads libraries and loops, which is not searching
                seconds -= (time.monotonic() - started - (allowed - seconds).sum()) / max(answered.sum(), 1)
            np.minimum(ceilings, program.worth(values) + gaps, out=ceilings, where=unsolved)
            statuses[unsolved] = UNKNOWN
            unsolved &= seconds > 0
        if not unsolved.any():
            break
        rows = stack([program.rows, added])
        program = program._replace(rows=rows.select(unsolved[rows.instance]))
    return Outcome(values, statuses, gaps), ceilings


def _solve_once(program: Program, solver: Solver, seconds: Floats) -> Outcome:
    reduced = presolve(program)
    components = split(program, reduced)
    solved, instances = solver(components, seconds), components.instances()
    values = np.where(reduced.fixed == FREE, program.scores > 0, reduced.fixed == 1)
    values[components.columns] = solved.values
    statuses = np.where(reduced.infeasible, INFEASIBLE, OPTIMAL)
    np.maximum.at(statuses, instances, solved.statuses)
    return Outcome(values, statuses, totals(instances, solved.gaps, program.instances))
