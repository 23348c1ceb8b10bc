"""From a program to verified optima: trees by their own algorithm, the rest in rounds, and a late repair."""

import time
from collections.abc import Sequence
from functools import partial
from numbers import Real

import numpy as np

from cclm.errors import Error
from cclm.ilp.acyclic import Graph
from cclm.ilp.program import Program, Rows
from cclm.ilp.tiers import narrow
from cclm.solvers import core_problem, default
from cclm.solvers.cutting_planes import Cuts, CuttingPlanes
from cclm.solvers.lagrangian import price_rows
from cclm.solvers.mixed import solve_mixed
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN, Outcome
from cclm.solvers.reduced import Solver, solve_reduced
from cclm.solvers.registry import find_solver
from cclm.solvers.repair import repair
from cclm.solvers.trees import Trees, best_trees
from cclm.support.arrays import Bools, Floats, filled

OVERTIME = 0.15  # the share of its time limit that an instance gets on top, to repair a relaxed answer
# HiGHS overruns its limit on a large program, so a round adds only so many rows for each second of ours.
CUTS_A_SECOND = 400


def choose_solver(name: str, time_limit: float | None) -> Solver:
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
        raise Error(f"the time limit must be a positive number of seconds, not {time_limit!r}")
    return find_solver(name)


def optimise(
    program: Program,
    cuts: Cuts,
    solver: Solver = default.solve,
    time_limit: float | None = None,
    overtime: float = OVERTIME,
    graphs: Sequence[Graph] = (),
) -> Outcome:
    """Solve each instance. `cuts` gives the lazy constraints, among them that `graphs` have no cycle."""
    if program.domains:
        search = _Search(program, cuts, solver, time_limit or np.inf)
        search.in_rounds(np.ones(program.instances, bool))
        return search.outcome
    program, ways_back = narrow(program)
    search = _Search(program, cuts, solver, time_limit or np.inf)
    unsolved = filled(program.instances, True)
    if graphs and solver is default.solve and (trees := best_trees(program, graphs)):
        unsolved = search.from_trees(trees, graphs)
    search.in_rounds(unsolved)
    if time_limit and overtime:
        search.repair(overtime * time_limit)
    for instance, widen in ways_back.items():
        search.outcome.gaps[instance] = widen(search.outcome.gaps[instance])
    return search.outcome


class _Search:
    def __init__(self, program: Program, cuts: Cuts, solver: Solver, limit: float) -> None:
        count, width = program.instances, len(program.scores)
        nothing = np.zeros(width, float if program.domains else bool)
        self.outcome = Outcome(nothing.copy(), filled(count, UNKNOWN), np.zeros(count))
        self._program, self._planes, self._solver = program, CuttingPlanes(program, cuts), solver
        self._limited, self._seconds = limit < np.inf, filled(count, float(limit))
        self._most_cuts = CUTS_A_SECOND * max(limit, 1.0)
        self._looked: tuple[float, float] | None = None  # the clock then, and the seconds that were left
        # The last optimum of a relaxation of each instance, and a score that the instance cannot beat.
        self._relaxed, self._ceilings = nothing, filled(count, np.inf)

    def from_trees(self, trees: Trees, graphs: Sequence[Graph]) -> Bools:
        """Settle what the best trees can. Returns the instances that are left."""
        program, (values, statuses, gaps), kept = self._program, self.outcome, trees.solved.copy()
        kept[program.rows.instance[program.rows.broken_by(trees.values)]] = False
        kept &= ~self._planes.refute(trees.values, kept, self._most_cuts)[0]
        values[:], statuses[kept], statuses[trees.infeasible] = trees.values, OPTIMAL, INFEASIBLE
        unsolved = statuses == UNKNOWN
        if not unsolved.any():
            return unsolved
        self._note_relaxed(trees.values, trees.solved, gaps)
        large = np.bincount(program.instance, minlength=len(kept)) >= core_problem.MIN_COLUMNS
        for instance in (unsolved & trees.solved & large).nonzero()[0].tolist():
            self._solve_near_tree(trees, instance, graphs)
            unsolved[instance] = False
        return unsolved

    def _solve_near_tree(self, trees: Trees, instance: int, graphs: Sequence[Graph]) -> None:
        program, (values, statuses, gaps) = self._program, self.outcome
        own, rows = program.instance == instance, program.rows.select(program.rows.instance == instance)
        own[0] = False

        def best(scores: Floats) -> Trees:
            return best_trees(program._replace(scores=scores), graphs) or trees

        priced, constant, known = price_rows(
            program.scores * own,
            rows,
            trees.values,
            lambda each: best(each).values,
            self._seconds[instance:][:1],
        )
        if known is not None:
            known = (
                None if self._planes.refute(known, np.arange(len(gaps)) == instance)[0].any() else known[own]
            )
        near = best(priced)
        bound, solve = float(priced @ near.values) + constant, partial(self._solve_core, near, instance, own)
        found = core_problem.solve_cores(
            program.scores[own], near.values[own], near.losses[own], bound, known, solve
        )
        values[own], statuses[instance], gaps[instance] = found

    def _solve_core(self, trees: Trees, instance: int, own: Bools, chosen: Bools) -> core_problem.Found:
        (values, statuses, gaps), free = self.outcome, np.zeros(len(own), bool)
        free[own] = chosen
        (held,) = (own & ~free).nonzero()
        given = core_problem.holding(held, trees.values[held], instance), trees.entries(instance, free)
        self.in_rounds(np.arange(len(statuses)) == instance, *given)
        return core_problem.Found(values[own], statuses[instance], gaps[instance])

    def in_rounds(self, unsolved: Bools, *given: Rows) -> None:
        """With rows `given`, which rule out some answers, the rounds say nothing of the ceilings."""
        (values, statuses, gaps), seconds, instance = self.outcome, self._seconds, self._program.instance
        solve = partial(
            solve_mixed if self._program.domains else solve_reduced, solver=self._solver, seconds=seconds
        )
        for latest, answered, refuted in self._planes.rounds(solve, unsolved, *given, most=self._most_cuts):
            if np.count_nonzero(unsolved) == len(unsolved):
                values[:], statuses[:], gaps[:] = latest
            else:
                for kept, new, where in zip(self.outcome, latest, (unsolved[instance], unsolved, unsolved)):
                    np.copyto(kept, new, where=where)
            if self._limited:
                self._charge(unsolved)
                if given:
                    np.copyto(self._relaxed, latest.values, where=answered[instance])
                else:
                    self._note_relaxed(latest.values, answered, gaps)
                statuses[refuted] = UNKNOWN
                refuted &= (seconds > 0) & (latest.statuses == OPTIMAL)
            unsolved = refuted

    def _charge(self, unsolved: Bools) -> None:
        """Share out the time that the solver did not count. The first round loads libraries, and is free."""
        now = time.monotonic()
        if self._looked:
            then, left = self._looked
            self._seconds[unsolved] -= (now - then - (left - self._seconds.sum())) / unsolved.sum()
        self._looked = now, self._seconds.sum()

    def _note_relaxed(self, values: Bools, answered: Bools, gaps: Floats) -> None:
        ceilings = self._program.worth(values) + gaps
        lower = answered & (ceilings <= self._ceilings)
        np.copyto(self._relaxed, values, where=lower[self._program.instance])
        np.copyto(self._ceilings, ceilings, where=lower)

    def repair(self, overtime: float) -> None:
        program, (values, statuses, gaps) = self._program, self.outcome
        if not (late := (statuses == FEASIBLE) | (statuses == UNKNOWN)).any():
            return
        # With no relaxed optimum, there are still the components that were solved.
        relaxed = np.where((self._ceilings < np.inf)[program.instance], self._relaxed, values)
        ceilings = np.where(
            statuses == FEASIBLE, program.worth(values) + gaps, program.worth(program.scores > 0)
        )
        seconds = (overtime + self._seconds[late].clip(-overtime)).sum()
        reached = repair(self._planes, relaxed, self.outcome, late, seconds)
        found = late & (reached > -np.inf)
        statuses[found], gaps[found] = (
            FEASIBLE,
            (np.minimum(ceilings, self._ceilings) - reached)[found].clip(0),
        )
