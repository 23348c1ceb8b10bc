"""Some answer for an instance on which time ran out with none: one decision at a time, never undone."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cclm.ilp import propagation
from cclm.ilp.program import Program, Rows, stack
from cclm.ilp.propagation import FREE, Propagation, assume, propagate
from cclm.support.arrays import Bools, Floats, Ints
from cclm.support.jit import compiled


class _Tactic(NamedTuple):
    order: Ints  # of the columns
    preferred: Bools  # for each column
    gives_up: bool  # whether a value that one round refused is not tried again, which saves rounds


def _tactics(scores: Floats) -> list[_Tactic]:
    """The quickest first. Saying no to everything scores little, but seldom needs a second round."""
    by_score, by_size = (np.argsort(-urgency, kind="stable") for urgency in (scores, np.abs(scores)))
    return [
        _Tactic(np.arange(len(scores)), np.zeros(len(scores), bool), True),
        _Tactic(by_score, scores > 0, True),
        _Tactic(by_size, scores > 0, False),
    ]


def best_greedy(
    program: Program, cuts: Callable[[Bools], list[Rows]], wanted: Bools, seconds: float
) -> tuple[Bools, Floats]:
    """Values for the `wanted` instances, and each one's score, which is -inf where nothing was found."""
    program = program._replace(rows=program.rows.select(wanted[program.rows.instance]))
    best, reached = np.zeros(len(program.scores), bool), np.full(program.instances, -np.inf)
    _decide(program, np.arange(0))  # loading the loop is not searching
    deadline = time.monotonic() + seconds
    for tactic in _tactics(program.scores):
        for values, answered in _rounds(program, cuts, wanted, tactic):
            score = program.worth(values)
            better = answered & (score > reached)
            np.copyto(best, values, where=better[program.instance])
            np.copyto(reached, score, where=better)
            if time.monotonic() > deadline:
                break
    return best, reached


def _rounds(
    program: Program, cuts: Callable[[Bools], list[Rows]], waiting: Bools, tactic: _Tactic
) -> Iterator[tuple[Bools, Bools]]:
    """Each round's values, and the instances in which they keep every rule. A broken rule gains its rows."""
    order, preferred, gives_up = tactic
    while waiting.any():
        values = _decide(program, 2 * order + ~preferred[order]) & waiting[program.instance]
        missing = stack(cuts(values))
        lacking = np.bincount(missing.instance, minlength=len(waiting))
        broken = np.bincount(program.rows.instance[program.rows.broken_by(values)], minlength=len(waiting))
        yield values, waiting & (lacking + broken == 0)
        waiting = waiting & (lacking > broken)  # or else those rows may be no news
        program, preferred = program.with_rows(missing), values if gives_up else preferred


def _decide(program: Program, literals: Ints) -> Bools:
    state = propagation.allocate(program)
    _assume_each(state, program.rows.unsigned(), literals)
    return state.truth[::2] == 1


@compiled
def _assume_each(state: Propagation, rows: Rows, literals: Ints) -> None:
    propagate(state, rows, propagation.start(state, rows))
    for literal in literals:
        if state.truth[literal] == FREE:
            propagate(state, rows, assume(state, literal, 0))
