"""Solves a program as it stands, with no lazy constraints: presolve, split, and a solver for the rest."""

from collections.abc import Callable

import numpy as np

from cclm.ilp.components import Components, split
from cclm.ilp.presolve import presolve
from cclm.ilp.program import Program
from cclm.ilp.propagation import FREE
from cclm.solvers.outcome import INFEASIBLE, OPTIMAL, Outcome
from cclm.support.arrays import Floats, totals

# Takes the seconds that each instance has left, and lowers them by what it spends on one alone.
Solver = Callable[[Components, Floats], Outcome]


def solve_reduced(program: Program, solver: Solver, seconds: Floats) -> Outcome:
    reduced = presolve(program)
    components = split(program, reduced)
    solved, instances = solver(components, seconds), components.instances()
    values = (reduced.fixed == 1) | ((reduced.fixed == FREE) & (program.scores > 0))
    values[components.columns] = solved.values
    statuses = np.where(reduced.infeasible, INFEASIBLE, OPTIMAL)
    np.maximum.at(statuses, instances, solved.statuses)
    return Outcome(values, statuses, totals(instances, solved.gaps, program.instances))
