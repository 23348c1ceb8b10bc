"""Any MIP solver that cvxpy has: all the LP relaxations in one call, then each component that is left."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.defines import INSTALLED_MI_SOLVERS

from cclm.errors import Error, did_you_mean
from cclm.ilp.components import Components
from cclm.ilp.matrix import Matrix, matrix_of
from cclm.solvers.highs import EXACT
from cclm.solvers.mip import Result, settle
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN, Outcome, is_whole, scale_of
from cclm.support.arrays import Bools, Floats

_LOCK = threading.Lock()  # cvxpy is not thread-safe
_NO_LIMIT = 2e6  # seconds: the most that GLPK can count

# How each solver is told to close the gap, and to stop after some seconds.
_OPTIONS: dict[str, Callable[[float], dict[str, Any]]] = {
    "HIGHS": lambda seconds: {**EXACT, "time_limit": seconds},
    "SCIPY": lambda seconds: {"scipy_options": {"mip_rel_gap": 0.0, "time_limit": seconds}},
    "SCIP": lambda seconds: {"scip_params": {"limits/gap": 0.0, "limits/time": seconds}},
    "GLPK_MI": lambda seconds: {"tm_lim": max(int(1000 * seconds), 1)},
    "CBC": lambda seconds: {"allowableFractionGap": 0.0, "maximumSeconds": seconds},
    "GUROBI": lambda seconds: {"MIPGap": 0.0, "TimeLimit": seconds},
    "CPLEX": lambda seconds: {"cplex_params": {"mip.tolerances.mipgap": 0.0, "timelimit": seconds}},
    "COPT": lambda seconds: {"RelGap": 0.0, "TimeLimit": seconds},
    "XPRESS": lambda seconds: {"miprelstop": 0.0, "timelimit": seconds},
    "MOSEK": lambda seconds: {
        "mosek_params": {"MSK_DPAR_MIO_TOL_REL_GAP": 0.0, "MSK_DPAR_OPTIMIZER_MAX_TIME": seconds}
    },
}
_WITHOUT_PRESOLVE: dict[str, dict[str, Any]] = {"HIGHS": {"presolve": "off"}, "SCIPY": {"presolve": False}}


class CvxpySolver:
    def __init__(self, name: str, limited: bool) -> None:
        self.name = name.upper()
        if self.name not in INSTALLED_MI_SOLVERS:
            hint = did_you_mean(self.name, INSTALLED_MI_SOLVERS)
            installed = ", ".join(INSTALLED_MI_SOLVERS)
            raise Error(f"cvxpy has no integer solver called {name} here (it has {installed}){hint}")
        if limited and self.name not in _OPTIONS:
            raise Error(
                f"a time limit cannot be passed on to {self.name}; leave it out or choose another solver"
            )

    def __call__(self, components: Components, seconds: Floats) -> Outcome:
        count = len(components.row_starts) - 1
        values, statuses = np.zeros(len(components.scores), bool), np.full(count, UNKNOWN)
        if count:
            widths, firsts = np.diff(components.column_starts), components.column_starts[:-1]
            scales = np.array(
                [scale_of(components.scores[components.span(component)]) for component in range(count)]
            )
            matrix = matrix_of(components.rows).scaled()
            matrix = matrix._replace(
                columns=matrix.columns + firsts.repeat(np.diff(matrix.starts[components.row_starts]))
            )
            x = cp.Variable(len(values), bounds=[0, 1])
            allowance = seconds[components.instances()].max() / 2
            if (
                self._run(x, components.scores * scales.repeat(widths), matrix, allowance).status
                == cp.OPTIMAL
            ):
                relaxed = np.asarray(x.value)
                values = relaxed > 0.5
                statuses[np.logical_and.reduceat(is_whole(relaxed), firsts)] = OPTIMAL
        return settle(components, values, statuses, seconds, self._solve_component)

    def _run(self, x: cp.Variable, scores: Floats, matrix: Matrix, seconds: float, **more: Any) -> cp.Problem:
        options = _OPTIONS.get(self.name, lambda _: {})(min(max(seconds, 0.0), _NO_LIMIT))
        options.get("scipy_options", options).update(more)
        with _LOCK, warnings.catch_warnings(action="ignore"):
            problem = cp.Problem(cp.Minimize(-scores @ x), [matrix.sparse(x.size) @ x <= matrix.bounds])
            try:
                problem.solve(solver=self.name, **options)
            except cp.SolverError as error:
                if seconds == np.inf:  # otherwise this is how some solvers say that time ran out
                    raise Error(f"cvxpy: {error}") from None
        return problem

    def _solve_component(self, scores: Floats, matrix: Matrix, seconds: float, start: Bools | None) -> Result:
        x = cp.Variable(len(scores), boolean=True)
        problem = self._run(x, scores, matrix, seconds)
        if problem.status in cp.settings.INF_OR_UNB and self.name in _WITHOUT_PRESOLVE:
            problem = self._run(x, scores, matrix, seconds, **_WITHOUT_PRESOLVE[self.name])
        if problem.status in cp.settings.INF_OR_UNB:
            return Result(INFEASIBLE)
        if x.value is None:
            return Result(UNKNOWN)
        bound = -getattr(problem.solver_stats.extra_stats, "mip_dual_bound", -np.inf)
        return Result(OPTIMAL if problem.status == cp.OPTIMAL else FEASIBLE, np.asarray(x.value) > 0.5, bound)
