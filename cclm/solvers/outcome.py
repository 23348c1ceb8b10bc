"""What every solver reports, and the precision to which it works."""

import math
from typing import NamedTuple

from cclm.instances.answer import Status
from cclm.support.arrays import Bools, Floats, Ints
from cclm.support.jit import compiled

# An instance has the highest status of any of its components.
OPTIMAL, FEASIBLE, UNKNOWN, INFEASIBLE = range(4)
STATUS_NAMES: tuple[Status, ...] = ("optimal", "feasible", "unknown", "infeasible")

GAP = 1e-7  # in scaled scores: what floating point lets a solver tell apart


class Outcome(NamedTuple):
    values: Bools  # of each column
    statuses: Ints  # of each component, or of each instance
    gaps: Floats  # how much better than `values` an answer could be, where the status is FEASIBLE


@compiled
def scale_of(scores: Floats) -> float:
    """A power of two that brings the largest score between 2**10 and 2**30, since tolerances are absolute."""
    largest = 0.0
    for score in scores:
        largest = max(largest, abs(score))
    exponent = math.frexp(largest)[1]
    return math.ldexp(1.0, min(min(max(exponent, 11), 30) - exponent, 1000))


def is_whole(relaxed: Floats) -> Bools:
    return abs(relaxed - relaxed.round()) <= 1e-9
