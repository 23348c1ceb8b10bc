"""A MIP solver of cvxpy's: all the LP relaxations in one call, then each component that is left."""

import time

import numpy as np
from cvxpy.reductions.solvers.defines import INSTALLED_MI_SOLVERS

from cclm.errors import Error, did_you_mean
from cclm.ilp.components import Components
from cclm.ilp.matrix import matrix_of
from cclm.solvers import cvxpy_call
from cclm.solvers.default import strengthen
from cclm.solvers.mip import Mip, Result, settle
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN, Outcome, is_whole, scale_of
from cclm.support.arrays import Bools, Floats, Ints

# Ctrl-C waits for a call in this process, so one that needs longer starts again in another.
FIRST_TRY, LONGEST_WAIT = 1.0, 5.0


class CvxpySolver:
    def __init__(self, name: str) -> None:
        self.name = name.upper()
        if self.name not in INSTALLED_MI_SOLVERS:
            hint = did_you_mean(self.name, INSTALLED_MI_SOLVERS)
            installed = ", ".join(INSTALLED_MI_SOLVERS)
            raise Error(f"cvxpy has no integer solver called {name} here (it has {installed}){hint}")
        if self.name not in cvxpy_call.OPTIONS:
            raise Error(
                f"cclm cannot tell {self.name} to close its gap, so it might call a worse answer optimal; "
                "choose another solver, or add this one with cclm.solvers.register"
            )

    def __call__(self, components: Components, seconds: Floats) -> Outcome:
        components = strengthen(components)
        return settle(components, *self._relax(components, seconds), seconds, self.solve_mip)

    def _relax(self, components: Components, seconds: Floats) -> tuple[Bools, Ints]:
        """A component whose LP relaxation has a 0-1 optimum is solved."""
        count, width = len(components.row_starts) - 1, len(components.scores)
        values, statuses = np.zeros(width, bool), np.full(count, UNKNOWN)
        if not count:
            return values, statuses
        rows, firsts = components.joined_rows(), components.column_starts[:-1]
        scales = np.array([scale_of(components.scores[components.span(k)]) for k in range(count)])
        scores = components.scores * scales.repeat(np.diff(components.column_starts))
        allowance = min(seconds[components.instances()].max() / 2, LONGEST_WAIT)
        relaxation = Mip(scores, matrix_of(rows.scaled()), np.ones(width), integer=False)
        started = time.monotonic()
        try:
            result = cvxpy_call.call(self.name, relaxation, allowance)
        except Error:  # a free licence may allow each component, and if not, that call says why
            return values, statuses
        seconds -= (time.monotonic() - started) / len(seconds)
        if result.status == OPTIMAL and result.values is not None:
            values = result.values > 0.5
            statuses[np.logical_and.reduceat(is_whole(result.values), firsts)] = OPTIMAL
            statuses[components.of_rows()[rows.broken_by(values)]] = UNKNOWN
        return values, statuses

    def solve_mip(self, mip: Mip, seconds: float) -> Result:
        if seconds <= LONGEST_WAIT:
            return cvxpy_call.call(self.name, mip, seconds)
        deadline = time.monotonic() + seconds
        first = cvxpy_call.call(self.name, mip, FIRST_TRY)
        if first.status in (OPTIMAL, INFEASIBLE):
            return first
        second = cvxpy_call.call_in_child(self.name, mip, deadline - time.monotonic())
        return first if (first.status, second.status) == (FEASIBLE, UNKNOWN) else second
