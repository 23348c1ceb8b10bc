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


def solve_mip(mip: Mip, seconds: float) -> Result:
    import highspy

    scores, matrix, ceilings, start, presolve = mip
    statuses, deadline = highspy.HighsModelStatus, time.monotonic() + seconds
    width, highs = len(scores), highspy.Highs()
    for name, value in {"output_flag": False, "presolve": "choose" if presolve else "off", **EXACT}.items():
        highs.setOptionValue(name, value)
    everything = np.arange(width, dtype=np.int32)
    highs.addVars(width, np.zeros(width), ceilings)
    highs.changeColsCost(width, everything, -scores)
    starts, columns, coefficients, bounds = matrix
    highs.addRows(
        len(bounds), np.full(len(bounds), -np.inf), bounds, len(columns), starts, columns, coefficients
    )

    def run() -> highspy.HighsModelStatus:
        highs.setOptionValue("time_limit", max(deadline - time.monotonic(), 0.0))
        _run_until_ctrl_c(highs)
        return highs.getModelStatus()

    # With an answer to start from, the search has already seen that the relaxation does not settle it.
    relaxed, bound = None, np.inf
    if np.diff(starts).max(initial=0) > _LONGEST_ROW:
        highs.setOptionValue("solver", "ipm")
    if start is None and run() == statuses.kOptimal:
        relaxed = np.array(highs.getSolution().col_value)
        bound = scores @ relaxed
        if is_whole(relaxed).all():
            return Result(OPTIMAL, relaxed)
    # HiGHS does not look at the clock during a round of its cuts, so it must stop that much sooner.
    deadline -= min(0.4 * (deadline - time.monotonic()), _CUTTING_SECONDS * len(columns))
    if time.monotonic() >= deadline:
        return Result(UNKNOWN, relaxed, bound)
    highs.clearSolver()
    highs.setOptionValue("solver", "choose")
    highs.changeColsIntegrality(width, everything, np.full(width, highspy.HighsVarType.kInteger, np.uint8))
    if start is not None:
        highs.setSolution(len(start), everything[: len(start)], start.astype(float))
    status = run()
    if presolve and status not in (statuses.kOptimal, statuses.kTimeLimit):
        highs.setOptionValue("presolve", "off")  # it has called feasible programs infeasible
        status = run()
    if status == statuses.kInfeasible:
        return Result(INFEASIBLE)
    info = highs.getInfo()
    if info.primal_solution_status != highspy.kSolutionStatusFeasible:
        return Result(UNKNOWN, relaxed, bound)
    values = np.array(highs.getSolution().col_value)
    return Result(
        OPTIMAL if status == statuses.kOptimal else FEASIBLE, values, min(-info.mip_dual_bound, bound)
    )
