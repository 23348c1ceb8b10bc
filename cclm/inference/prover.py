"""One time limit for the many solves of a k-best search or an explanation."""

import math
import time
from collections.abc import Sequence

from cclm.errors import Error
from cclm.ilp.acyclic import Graph
from cclm.ilp.program import Program
from cclm.inference.problem import Settings
from cclm.solvers.cutting_planes import Cuts
from cclm.solvers.optimise import optimise
from cclm.solvers.outcome import FEASIBLE, UNKNOWN, Outcome


class OutOfTime(Error):
    """The time limit passed before a question was settled."""

    def __init__(self, message: str = "the time limit passed") -> None:
        super().__init__(message)


class Prover:
    """The time limit runs from when this is made."""

    def __init__(self, settings: Settings) -> None:
        self.solver, self._deadline = settings.solver, time.monotonic() + (settings.time_limit or math.inf)

    def seconds(self, share: float = 1.0) -> float | None:
        """A share of the time that is left, or None without a limit. Raises `OutOfTime` if none is."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise OutOfTime
        return share * left if left < math.inf else None

    def prove(self, program: Program, cuts: Cuts, graphs: Sequence[Graph] = ()) -> Outcome:
        """An outcome in which each instance is optimal or infeasible."""
        outcome = optimise(program, cuts, self.solver, self.seconds(), overtime=0, graphs=graphs)
        if ((outcome.statuses == FEASIBLE) | (outcome.statuses == UNKNOWN)).any():
            raise OutOfTime
        return outcome
