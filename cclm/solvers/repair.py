"""An answer for an instance on which time ran out, by mending the last relaxed one.

Decisions are taken one at a time, with all that each forces. One that breaks a row is taken back.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cclm.ilp import propagation
from cclm.ilp.program import NO_ROWS, Program, Rows, unsigned_rows
from cclm.ilp.propagation import FREE, Propagation, assume, hear, propagate, retract
from cclm.solvers.cutting_planes import CuttingPlanes
from cclm.solvers.outcome import FEASIBLE, UNKNOWN, Outcome
from cclm.support.arrays import Bools, Floats, Ints
from cclm.support.jit import compiled, inlined

_RETRACTIONS = 20  # for each column, after which decisions stand, so that a pass takes linear time
_LATE_ROUNDS = 10  # that a quick tactic gets even after the deadline, while there is no answer at all


class _Tactic(NamedTuple):
    literals: Ints  # to make true, in this order
    weighs: bool = False  # whether to take back a decision that makes columns true at a loss
    gives_up: bool = False  # whether a value that one round refused is not tried again, which saves rounds


def _tactics(scores: Floats, relaxed: Bools, best: Bools) -> Iterator[_Tactic]:
    """The quickest first. `best` is read as late as can be, since the earlier ones improve it."""
    order = np.argsort(-scores, kind="stable")
    best_first, kept = 2 * order, relaxed[order]
    yield _Tactic(np.append(best_first[~kept][::-1] + 1, best_first), gives_up=True)
    yield _Tactic(np.append(best_first[kept], best_first), gives_up=True)
    yield _Tactic(best_first[::-1] + 1, gives_up=True)  # scores little, but seldom needs a second round
    yield _Tactic(np.append(best_first[kept], best_first))
    yield _Tactic(np.append(best_first[best[order]], best_first), weighs=True)
    yield _Tactic(best_first, weighs=True)
    order = np.argsort(-np.abs(scores), kind="stable")
    yield _Tactic(2 * order + (scores[order] <= 0))


def repair(planes: CuttingPlanes, relaxed: Bools, outcome: Outcome, wanted: Bools, seconds: float) -> Floats:
    """Improve the values of the `wanted` instances in place. Returns their scores, with -inf for none."""
    program, best = planes.program, outcome.values
    reached = np.where(outcome.statuses == FEASIBLE, program.worth(best), -np.inf)
    _Pass(_Tactic(np.arange(0)), reached).decide(program._replace(rows=NO_ROWS))  # loading is not searching
    looked = time.monotonic()
    deadline = looked + seconds
    for tactic in _tactics(program.scores, relaxed, best):
        rounds = planes.rounds(_Pass(tactic, reached).decide, wanted)
        for number, ((values, _, _), answered, refuted) in enumerate(rounds, 1):
            np.copyto(best, values, where=(answered & ~refuted)[program.instance])
            np.copyto(reached, program.worth(values), where=answered & ~refuted)
            before, looked = looked, time.monotonic()
            if 2 * looked - before > deadline:  # another round like this one would be late
                if (reached[wanted] > -np.inf).all():
                    return reached
                if not tactic.gives_up or number >= _LATE_ROUNDS:
                    break
    return reached


class _Pass:
    """Values that do not beat `reached` count as none, so that no time goes on their lazy constraints."""

    def __init__(self, tactic: _Tactic, reached: Floats) -> None:
        self._tactic, self._literals, self._reached = tactic, tactic.literals, reached

    def decide(self, program: Program) -> Outcome:
        state, rows = propagation.allocate(program), program.rows
        _assume_each(state, unsigned_rows(rows), self._literals, program.scores, self._tactic.weighs)
        values = state.truth[::2] == 1
        if self._tactic.gives_up:
            # The worst are refused first, so that a choice which must change falls on the next best.
            literals = self._literals = self._literals | ~values[self._literals >> 1]
            refused = literals[literals & 1 == 1]
            literals[literals & 1 == 1] = refused[program.scores[refused >> 1].argsort(kind="stable")]
        statuses = np.where(program.worth(values) > self._reached, FEASIBLE, UNKNOWN)
        statuses[rows.instance[rows.broken_by(values)]] = UNKNOWN
        return Outcome(values, statuses, np.zeros(program.instances))


@compiled
def _assume_each(state: Propagation, rows: Rows, literals: Ints, scores: Floats, weighs: bool) -> None:
    propagate(state, rows, propagation.start(state, rows))
    retractions = _RETRACTIONS * len(scores)
    for literal in literals:
        if state.truth[literal] != FREE:
            continue
        if scores[literal >> 1] < 0 and not _could_break(state, literal | 1):
            literal |= 1
        queued, heard, fits, gain = assume(state, literal, 0), 0, True, 0.0
        while heard < queued and (fits or retractions < 0):
            latest = state.queue[heard]
            queued, heard = hear(state, rows, latest, queued), heard + 1
            gain += scores[latest // 2] if weighs and not latest & 1 else 0.0
            for use in range(state.use_starts[latest], state.use_starts[latest + 1]):
                fits &= state.slack[state.use_rows[use]] >= 0
        if (gain < 0 or not fits) and retractions >= 0:
            retractions -= queued
            retract(state, heard, queued)
            propagate(state, rows, assume(state, literal ^ 1, 0))


@inlined
def _could_break(state: Propagation, literal: int) -> bool:
    could = False
    for use in range(state.use_starts[literal], state.use_starts[literal + 1]):
        could |= state.excess[state.use_rows[use]] > 0
    return could
