"""Solvers for the integer linear program."""

from cclm.solvers.mip import Mip, Result
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN
from cclm.solvers.registry import register

__all__ = ["FEASIBLE", "INFEASIBLE", "OPTIMAL", "UNKNOWN", "Mip", "Result", "register"]
