"""One call of a solver through cvxpy, and what its status really means."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np

from cclm.errors import Error
from cclm.solvers.highs import EXACT
from cclm.solvers.mip import Mip, Result
from cclm.solvers.outcome import FEASIBLE, GAP, INFEASIBLE, OPTIMAL, UNKNOWN

_NO_LIMIT = 2e6  # seconds: the most that GLPK can count

# How each solver is told to close the gap, and to stop after some seconds.
OPTIONS: dict[str, Callable[[float], dict[str, Any]]] = {
    "HIGHS": lambda seconds: {**EXACT, "time_limit": seconds},
    "SCIPY": lambda seconds: {"scipy_options": {"mip_rel_gap": 0.0, "time_limit": seconds}},
    "SCIP": lambda seconds: {
        "scip_params": {"limits/gap": 0.0, "limits/time": seconds, "misc/catchctrlc": False}
    },
    "GLPK_MI": lambda seconds: {"tm_lim": max(int(1000 * seconds), 1)},
    "CBC": lambda seconds: {"allowableFractionGap": 0.0, "maximumSeconds": seconds},
    "GUROBI": lambda seconds: {"MIPGap": 0.0, "TimeLimit": seconds},
    "CPLEX": lambda seconds: {"cplex_params": {"mip.tolerances.mipgap": 0.0, "timelimit": seconds}},
    "COPT": lambda seconds: {"RelGap": 0.0, "AbsGap": GAP, "TimeLimit": seconds},
    "XPRESS": lambda seconds: {
        "miprelstop": 0.0,
        "miprelcutoff": 0.0,
        "mipaddcutoff": -GAP,
        "timelimit": max(seconds, 1e-3),  # 0 is no limit
    },
    "MOSEK": lambda seconds: {
        "mosek_params": {"MSK_DPAR_MIO_TOL_REL_GAP": 0.0, "MSK_DPAR_OPTIMIZER_MAX_TIME": seconds}
    },
    "KNITRO": lambda seconds: {"mip_opt_gap_rel": 0.0, "mip_opt_gap_abs": GAP, "maxtime": max(seconds, 1e-3)},
    "CUOPT": lambda seconds: {"mip_relative_gap": 0.0, "mip_absolute_gap": GAP, "time_limit": seconds},
}
_WITHOUT_PRESOLVE: dict[str, dict[str, Any]] = {
    "HIGHS": {"presolve": "off"},
    "SCIPY": {"presolve": False},
    "SCIP": {"presolving/maxrounds": 0},
    "GUROBI": {"Presolve": 0},
    "COPT": {"Presolve": 0},
    "XPRESS": {"presolve": 0},
}
# These take Ctrl-C for themselves, and then report an ordinary stop.
_INTERRUPTED: dict[str, Callable[[Any], bool]] = {
    "GUROBI": lambda model: model.Status == 11,
    "COPT": lambda model: model.status == 10,
}
_lock = threading.Lock()  # cvxpy is not thread-safe


def _unlock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)


def call(name: str, mip: Mip, seconds: float) -> Result:
    seconds = min(max(seconds, 0.0), _NO_LIMIT)
    options, (whole,) = OPTIONS[name](seconds), np.full(len(mip.scores), mip.integer).nonzero()
    integer = True if len(whole) == len(mip.scores) else (whole,) if len(whole) else False
    if name == "HIGHS":
        options["mip_feasibility_tolerance"] = mip.tolerance
    if not mip.presolve:
        options.get("scipy_options", options.get("scip_params", options)).update(
            _WITHOUT_PRESOLVE.get(name, {})
        )
    with _lock, warnings.catch_warnings(action="ignore"), _banners_to_stderr(), _ctrl_c_deferred():
        x = cp.Variable(len(mip.scores), integer=integer, bounds=[mip.floors, mip.ceilings])
        rows = mip.matrix.sparse(x.size) @ x <= mip.matrix.bounds
        problem = cp.Problem(cp.Minimize(-mip.scores @ x), [rows])
        # In steps, since `solve` raises one error for a missing licence and for a time-out with no answer.
        try:
            data, chain, inverse = problem.get_problem_data(name)
            started = time.monotonic()
            solution = chain.invert(chain.solve_via_data(problem, data, solver_opts=options), inverse)
        except Exception as error:  # each vendor has classes of its own
            raise Error(f"{name} failed: {error}") from None
    details = solution.attr.get(cp.settings.EXTRA_STATS)
    if name in _INTERRUPTED and _INTERRUPTED[name](details):
        raise KeyboardInterrupt
    if solution.status in (cp.INFEASIBLE, cp.settings.INFEASIBLE_OR_UNBOUNDED):
        if name in ("HIGHS", "SCIPY") and mip.presolve:  # theirs has called feasible programs infeasible
            return call(name, mip._replace(presolve=False), seconds - (time.monotonic() - started))
        return Result(INFEASIBLE)
    values = (solution.primal_vars or {}).get(x.id)
    if values is None:
        if integer and time.monotonic() - started < seconds / 2:
            raise Error(f"{name} stopped with no answer, and the status '{solution.status}'")
        return Result(UNKNOWN)
    bound = -getattr(details, "mip_dual_bound", -np.inf) if integer else np.inf
    return Result(OPTIMAL if solution.status == cp.OPTIMAL else FEASIBLE, np.asarray(values), bound)


@contextlib.contextmanager
def _banners_to_stderr() -> Iterator[None]:
    """Vendors print licence notices on standard output, where `cclm solve` writes its answers."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


@contextlib.contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """COPT sets Ctrl-C to kill the process, and leaves it so."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not handler or os.name != "posix":
        yield
        return
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def call_in_child(name: str, mip: Mip, seconds: float) -> Result:
    """The same in a process of its own, which Ctrl-C can stop: cvxpy has no way to interrupt a solver."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "call")
        path.write_bytes(pickle.dumps((name, mip, time.time() + seconds)))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        done = subprocess.run([sys.executable, "-m", __name__, path], env=environment, capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise Error(cause or f"{name} ended with the exit status {done.returncode}")
        return pickle.loads(path.read_bytes())


def _serve(path: Path) -> None:
    name, mip, deadline = pickle.loads(path.read_bytes())
    try:
        path.write_bytes(pickle.dumps(call(name, mip, deadline - time.time())))
    except Error as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
