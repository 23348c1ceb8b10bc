"""Hands each unsettled component to a mixed-integer (MIP) solver, within the time of its instance."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cclm.ilp.components import Components
from cclm.ilp.domains import TOLERANCE, Values
from cclm.ilp.matrix import Matrix, with_carries
from cclm.ilp.program import Rows
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN, Outcome, scale_of
from cclm.support.arrays import Bools, Floats, Ints


class Mip(NamedTuple):
    """Maximise `scores @ x` from `floors` to `ceilings` under the rows of `matrix`, whole where `integer`."""

    scores: Floats
    matrix: Matrix
    ceilings: Floats
    start: Values | None = None  # the first columns' values in some answer, if one is known
    presolve: bool = True  # false where it would undo what `with_carries` did
    floors: Floats | float = 0.0
    integer: Bools | bool = True
    tolerance: float = TOLERANCE  # how far a column may be from whole, and a row from holding


class Result(NamedTuple):
    status: int
    values: Floats | None = None
    bound: float = np.inf  # no answer scores more


MipSolver = Callable[[Mip, float], Result]  # also takes the seconds that it may spend


def settle(
    components: Components, values: Bools, statuses: Ints, seconds: Floats, solve: MipSolver
) -> Outcome:
    """Improves `values` and `statuses` in place, and takes the time spent from each instance's `seconds`."""
    gaps, instances = np.zeros(len(statuses)), components.instances()
    unsettled = ((statuses == FEASIBLE) | (statuses == UNKNOWN)).nonzero()[0]
    if not len(unsettled):
        return Outcome(values, statuses, gaps)
    queued = np.bincount(instances[unsettled], minlength=len(seconds))
    hopeless = set(instances[statuses == INFEASIBLE].tolist())
    for component in unsettled:
        instance, span, rows = instances[component], components.span(component), components.rows_of(component)
        if instance in hopeless:
            continue
        scores, known = components.scores[span], values[span] if statuses[component] == FEASIBLE else None
        scale, started = scale_of(scores), time.monotonic()
        share = seconds[instance] / queued[instance]  # so that each component gets some answer
        matrix, ceilings = with_carries(rows, len(scores))
        carries = len(ceilings) - len(scores)
        mip = Mip(np.pad(scale * scores, (0, carries)), matrix, ceilings, known, presolve=not carries)
        result = solve(mip, share) if share > 0 else Result(UNKNOWN)
        seconds[instance] -= time.monotonic() - started
        queued[instance] -= 1
        found = None if result.values is None else result.values[: len(scores)] > 0.5
        if result.status == INFEASIBLE and known is None:
            statuses[component] = INFEASIBLE
            hopeless.add(instance)
        elif found is not None and (result.status == OPTIMAL or _improves(found, known, scores, rows)):
            values[span], statuses[component] = found, min(result.status, FEASIBLE)
        elif found is not None and known is None:
            values[span] = found  # no answer, but a start for a repair
        if statuses[component] == FEASIBLE:
            gaps[component] = max(min(result.bound / scale, scores.clip(0).sum()) - scores @ values[span], 0)
    return Outcome(values, statuses, gaps)


def _improves(found: Bools, known: Bools | None, scores: Floats, rows: Rows) -> bool:
    # A solver that stops early can return values that break the rows.
    return not rows.broken_by(found).any() and (known is None or bool(scores @ found > scores @ known))
