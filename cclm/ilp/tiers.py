"""Brings huge penalties near the other scores, so that rounding cannot hide those from a solver.

Say each score is a multiple of one unit, plus a rest, and the rests together are less than the unit.
Answers then rank by their multiples first, and do so for any smaller unit that still outweighs the rests.
"""

import math
from collections.abc import Callable

import numpy as np

from cclm.ilp.program import Program
from cclm.support.arrays import Floats

_HUGE = 2.0**20  # for an LP, with its tolerances
HUGE_FOR_SUMS = 2.0**30  # for an algorithm that only adds and compares

# From how much better an answer could be on the narrowed scores, to the same on the given ones.
Widen = Callable[[float], float]


def narrow(program: Program) -> tuple[Program, dict[int, Widen]]:
    """A program whose answers rank the same, and the way back for each instance that may have changed."""
    huge = np.abs(program.scores) > _HUGE
    if not np.count_nonzero(huge):
        return program, {}
    scores, ways_back, order = program.scores.copy(), {}, program.instance.argsort(kind="stable")
    starts = program.instance[order].searchsorted(np.arange(program.instances + 1))
    for instance in np.unique(program.instance[huge]).tolist():
        columns = order[starts[instance] : starts[instance + 1]]
        scores[columns], ways_back[instance] = _narrowed(scores[columns])
    return program._replace(scores=scores), ways_back


def _narrowed(scores: Floats) -> tuple[Floats, Widen]:
    rests = scores
    # Euclid's algorithm, in whole units so that the rests are exact.
    while (unit := np.abs(rests).max().round()) > 2**10:
        multiples = (scores / unit).round()
        rests = scores - multiples * unit
        if (spread := np.abs(rests).sum()) < unit / 16:
            break
        if np.abs(rests).max() > 0.75 * unit:  # scores past 2**53 have no exact rests
            return scores, float
    else:
        return scores, float
    rests, widen_rests = _narrowed(rests)
    reach = np.abs(rests).sum()
    step = math.ldexp(2.0, math.frexp(reach)[1])

    def widen(gap: float) -> float:
        units = (gap + reach) // step
        return units * unit + spread if units else widen_rests(gap)

    return multiples * step + rests, widen
