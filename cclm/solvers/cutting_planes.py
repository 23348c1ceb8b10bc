"""The one loop over lazy constraints: find an answer, add the rows that it breaks, and go round again."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cclm.errors import Error
from cclm.ilp.program import Program, Rows, stack
from cclm.solvers.outcome import FEASIBLE, Outcome
from cclm.support.arrays import Bools

Cuts = Callable[[Bools], list[Rows]]  # the rows, beyond the program's, that some values break


class Round(NamedTuple):
    outcome: Outcome
    answered: Bools  # the instances whose values keep the rows so far
    refuted: Bools  # those of them that break a lazy constraint. Clear one to leave it out of later rounds


class CuttingPlanes:
    """Keeps the rows that it has found, so that each search starts with those of the earlier ones."""

    def __init__(self, program: Program, cuts: Cuts) -> None:
        self.program, self._cuts = program, cuts
        self._found: list[Rows] = []

    def refute(self, values: Bools, answered: Bools, most: float = np.inf) -> tuple[Bools, list[Rows]]:
        """The `answered` instances that break a lazy constraint, and up to about `most` rows for each."""
        # Values of the other instances are hidden from `cuts`, which then spends no time on them.
        shown = (
            values
            if np.count_nonzero(answered) == len(answered)
            else values * answered[self.program.instance]
        )
        if not (missing := self._cuts(shown)):
            return np.zeros(len(answered), bool), []
        rows = stack(missing)
        counts = np.bincount(rows.instance, minlength=len(answered)) * answered
        if counts.max() > most:
            lots = np.random.default_rng(len(self._found)).random(len(rows.bounds))
            rows = rows.select(lots * counts[rows.instance] < most)
        self._found.append(rows)
        return counts > 0, [rows]

    def rounds(
        self, solve: Callable[[Program], Outcome], unsolved: Bools, *given: Rows, most: float = np.inf
    ) -> Iterator[Round]:
        """Solve the `unsolved` instances, with the rows `given` too, for as long as some are refuted."""
        program, added = self.program, [*self._found, *given]
        while count := np.count_nonzero(unsolved):  # quicker than `any`, which tells on one sentence
            if added:
                program = program.with_rows(*added)
            if count < len(unsolved):
                program = program._replace(rows=program.rows.select(unsolved[program.rows.instance]))
            outcome = solve(program)
            answered = unsolved & (outcome.statuses <= FEASIBLE)
            if np.count_nonzero(answered[program.rows.instance[program.rows.broken_by(outcome.values)]]):
                raise Error("the solver returned an answer that breaks the constraints; try another solver")
            unsolved, added = self.refute(outcome.values, answered, most)
            yield Round(outcome, answered, unsolved)
