"""HiGHS, for the components that cclm does not settle itself: the LP relaxation first, then the MIP."""

import os
import signal
import sys
import threading
import time
from typing import Any

import numpy as np

from cclm.solvers.mip import Mip, Result
from cclm.solvers.outcome import FEASIBLE, GAP, INFEASIBLE, OPTIMAL, UNKNOWN, is_whole

# The default gap of 1e-4 would call a worse answer optimal.
EXACT = {"mip_rel_gap": 0.0, "mip_abs_gap": GAP}
_LONGEST_ROW = 20_000  # on a longer one, a single pivot of HiGHS's simplex can outlast the time limit
_CUTTING_SECONDS = 1e-4  # for each entry of the matrix: the longest that we have seen a round take
_WIDE = 10  # columns for a row: on a wider linear program, we have not seen HiGHS's presolve pay for itself
# A vertex has no more columns between their bounds than there are rows, so a core is a little larger.
_CORE_FOR_A_ROW, _CORE_MARGIN, _CORE_NODES = 1.5, 500, 200


def _stop_threads() -> None:
    """A forked child has none of HiGHS's threads, and would wait for them for ever."""
    for module in "highspy._core", "scipy.optimize._highspy._core":  # SciPy has a copy of its own
        if module in sys.modules:
            sys.modules[module]._Highs.resetGlobalScheduler(True)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_stop_threads)


def _run_until_ctrl_c(highs: Any) -> None:
    """Python hears a signal only during a callback, and HiGHS would swallow an exception from there."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        highs.run()
        return
    heard = threading.Event()
    for callbacks in highs.cbMipInterrupt, highs.cbSimplexInterrupt:
        callbacks.subscribe(lambda event: heard.is_set() and event.interrupt())
    signal.signal(signal.SIGINT, lambda *_: heard.set())
    try:
        highs.run()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if heard.is_set():
        raise KeyboardInterrupt


def _relaxation(mip: Mip, **options: Any) -> Any:
    import highspy

    width, highs, matrix = len(mip.scores), highspy.Highs(), mip.matrix
    usual = {"presolve": "choose" if mip.presolve else "off", "mip_feasibility_tolerance": mip.tolerance}
    for name, value in {"output_flag": False, **EXACT, **usual, **options}.items():
        highs.setOptionValue(name, value)
    highs.addVars(width, np.full(width, mip.floors), mip.ceilings)
    highs.changeColsCost(width, np.arange(width, dtype=np.int32), -mip.scores)
    lows, matrix = (
        (np.full(len(matrix.bounds), -np.inf), matrix) if mip.integer is True else matrix.two_sided()
    )
    starts, columns, coefficients, bounds = matrix
    highs.addRows(len(bounds), lows, bounds, len(columns), starts, columns, coefficients)
    return highs


def solve_with_core(mip: Mip, seconds: float) -> Result:
    """For a mixed program. If it has far more integers than rows, first search the few that are likely.

    An interior point of the relaxation ranks them even where reduced costs tie, as in a max-min.
    """
    size, deadline = int(_CORE_FOR_A_ROW * len(mip.matrix.bounds)) + _CORE_MARGIN, time.monotonic() + seconds
    (integers,) = np.full(len(mip.scores), mip.integer).nonzero()
    if not len(integers) and len(mip.scores) > _WIDE * len(mip.matrix.bounds):
        return solve_mip(mip._replace(presolve=False), seconds)
    if len(integers) < 5 * size:
        return solve_mip(mip, seconds)
    highs = _relaxation(mip, solver="ipm", run_crossover="off", presolve="off", time_limit=seconds / 3)
    _run_until_ctrl_c(highs)
    found, solution, floors = Result(UNKNOWN), highs.getSolution(), np.full(len(mip.scores), mip.floors)
    bound = np.inf
    if solution.value_valid and solution.dual_valid:
        # The Lagrangian bound holds for any prices, however rough the interior point is.
        prices, (lows, matrix) = -np.nan_to_num(solution.row_dual), mip.matrix.two_sided()
        prices = np.where(lows > -np.inf, prices, prices.clip(0))
        net = mip.scores - prices @ matrix.sparse(len(floors))
        bound = prices @ matrix.bounds + np.maximum(net * floors, net * mip.ceilings).sum()
        used = (np.array(solution.col_value) - floors)[integers]
        unlikely = integers[(-used).argsort(kind="stable")[max(size, (used > 0.5).sum() + _CORE_MARGIN) :]]
        ceilings = mip.ceilings.copy()
        ceilings[unlikely] = floors[unlikely]
        found = solve_mip(mip._replace(ceilings=ceilings), 0.9 * (deadline - time.monotonic()), _CORE_NODES)
    start = found.values if found.status <= FEASIBLE else None
    if start is not None and mip.scores @ start >= bound - mip.tolerance:
        return Result(OPTIMAL, start)
    status, values, own = solve_mip(mip._replace(start=start), deadline - time.monotonic())
    if status == OPTIMAL or start is None or (values is not None and mip.scores @ (values - start) > 0):
        return Result(status, values, min(bound, own))
    return Result(FEASIBLE, start, min(bound, own))


def solve_mip(mip: Mip, seconds: float, nodes: int | None = None) -> Result:
    """With a limit on `nodes` it is only a search for a good answer."""
    import highspy

    scores, (starts, columns, _, _), ceilings, start, presolve, floors, integer, _ = mip
    statuses, deadline = highspy.HighsModelStatus, time.monotonic() + seconds
    width, highs = len(scores), _relaxation(mip, **{"mip_max_nodes": nodes} if nodes else {})
    everything = np.arange(width, dtype=np.int32)

    def run() -> highspy.HighsModelStatus:
        highs.setOptionValue("time_limit", max(deadline - time.monotonic(), 0.0))
        _run_until_ctrl_c(highs)
        return highs.getModelStatus()

    # With an answer to start from, the search has already seen that the relaxation does not settle it.
    # That of a mixed program seldom does.
    relaxed, bound = None, np.inf
    if np.diff(starts).max(initial=0) > _LONGEST_ROW:
        highs.setOptionValue("solver", "ipm")
    if start is None and integer is True and run() == statuses.kOptimal:
        relaxed = np.array(highs.getSolution().col_value)
        bound = scores @ relaxed
        if is_whole(relaxed).all():
            return Result(OPTIMAL, relaxed)
    # HiGHS does not look at the clock during a round of its cuts, so it must stop that much sooner.
    entries = np.count_nonzero((ceilings > floors)[columns]) if np.any(integer) else 0
    deadline -= min(0.4 * (deadline - time.monotonic()), _CUTTING_SECONDS * entries)
    if time.monotonic() >= deadline:
        return Result(UNKNOWN, relaxed, bound)
    highs.clearSolver()
    highs.setOptionValue("solver", "choose")
    highs.changeColsIntegrality(width, everything, np.full(width, integer, np.uint8))
    if start is not None:
        highs.setSolution(len(start), everything[: len(start)], start.astype(float))
    status = run()
    if presolve and not nodes and status not in (statuses.kOptimal, statuses.kTimeLimit):
        highs.setOptionValue("presolve", "off")  # it has called feasible programs infeasible
        status = run()
    if status == statuses.kInfeasible:
        return Result(INFEASIBLE)
    info = highs.getInfo()
    if info.primal_solution_status != highspy.kSolutionStatusFeasible:
        return Result(UNKNOWN, relaxed, bound)
    values = np.array(highs.getSolution().col_value)
    bound = min(-info.mip_dual_bound, bound) if np.any(integer) else bound
    return Result(OPTIMAL if status == statuses.kOptimal else FEASIBLE, values, bound)
