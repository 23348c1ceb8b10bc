"""Solves a program as it stands, with no lazy constraints: presolve, split, and a solver for the rest."""

from collections.abc import Callable

import numpy as np

from cclm.ilp.components import Components, split
from cclm.ilp.presolve import presolve
from cclm.ilp.program import Program
from cclm.solvers.outcome import INFEASIBLE, OPTIMAL, Outcome
from cclm.support.arrays import Floats, filled, totals

# Takes the seconds that each instance has left, and lowers them by what it spends on one alone.
Solver = Callable[[Components, Floats], Outcome]


def solve_reduced(program: Program, solver: Solver, seconds: Floats) -> Outcome:
    reduced = presolve(program)
    components = split(program, reduced)
    values, statuses, gaps = reduced.values, filled(program.instances, OPTIMAL), np.zeros(program.instances)
    statuses[reduced.infeasible] = INFEASIBLE
    if len(components.columns):
        solved = solver(components, seconds)
        values[components.columns] = solved.values
        if np.count_nonzero(solved.statuses != OPTIMAL):
            np.maximum.at(statuses, components.instances(), solved.statuses)
            gaps = totals(components.instances(), solved.gaps, program.instances)
    return Outcome(values, statuses, gaps)
