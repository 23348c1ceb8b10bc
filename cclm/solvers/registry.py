"""Solvers by name. Others join through `register`, or the entry-point group `cclm.solvers`."""

import numpy as np

from cclm.errors import Error, did_you_mean
from cclm.ilp.components import Components
from cclm.solvers import default
from cclm.solvers.mip import MipSolver, settle
from cclm.solvers.outcome import UNKNOWN, Outcome
from cclm.solvers.reduced import Solver
from cclm.support.arrays import Floats

_registered: dict[str, MipSolver] = {}


def register(name: str, solve: MipSolver) -> None:
    """Let `solver=name` send each component to `solve(mip, seconds)`, which returns a `Result`."""
    _registered[name.lower()] = solve


def find_solver(name: str) -> Solver:
    family, _, backend = str(name).lower().partition(":")
    if family in _registered and not backend:
        return _Outside(_registered[family])
    if (family, backend) == ("highs", ""):
        return default.solve
    if family == "cvxpy":
        from cclm.solvers.cvxpy_solver import CvxpySolver

        return CvxpySolver(backend or "HIGHS")
    from importlib.metadata import entry_points

    installed = {entry.name.lower(): entry for entry in entry_points(group="cclm.solvers")}
    if family in installed and not backend:
        return _Outside(installed[family].load())
    known = ["highs", *_registered, *installed, "cvxpy"]
    raise Error(
        f"the solver must be {', '.join(known)} or cvxpy:NAME, not '{name}'{did_you_mean(name, known)}"
    )


class _Outside:
    def __init__(self, solve_mip: MipSolver) -> None:
        self.solve_mip = solve_mip

    def __call__(self, components: Components, seconds: Floats) -> Outcome:
        unsolved = np.zeros(len(components.scores), bool), np.full(len(components.instances()), UNKNOWN)
        return settle(default.strengthen(components), *unsolved, seconds, self.solve_mip)
