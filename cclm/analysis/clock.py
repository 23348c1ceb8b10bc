"""One time limit for the many solves that an analysis makes."""

import time
from collections.abc import Callable

from cclm.errors import Error
from cclm.ilp.program import Program, Rows
from cclm.inference.solving import Settings
from cclm.solvers.optimise import optimise
from cclm.solvers.outcome import FEASIBLE, UNKNOWN, Outcome
from cclm.support.arrays import Bools


class OutOfTime(Error):
    """The time limit passed before a question was settled."""


class Clock:
    def __init__(self, settings: Settings, place: str) -> None:
        self.solver, self._place = settings.solver, place
        self._deadline = settings.time_limit and time.monotonic() + settings.time_limit

    def prove(self, program: Program, cuts: Callable[[Bools], list[Rows]]) -> Outcome:
        """An outcome in which each instance is optimal or infeasible."""
        seconds = self._deadline and self._deadline - time.monotonic()
        if seconds is None or seconds > 0:
            outcome = optimise(program, cuts, self.solver, seconds, overtime=0)
            if not ((outcome.statuses == FEASIBLE) | (outcome.statuses == UNKNOWN)).any():
                return outcome
        raise OutOfTime(f"{self._place}: the time limit passed before the explanation was proven")
