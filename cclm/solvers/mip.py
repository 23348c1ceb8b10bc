"""Hands each unsettled component to a mixed-integer (MIP) solver, within the time of its instance."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cclm.ilp.components import Components
from cclm.ilp.matrix import Matrix, matrix_of
from cclm.ilp.program import Rows
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN, Outcome, scale_of
from cclm.support.arrays import Bools, Floats, Ints


class Result(NamedTuple):
    status: int
    values: Bools | None = None
    bound: float = np.inf


# Takes scores to maximise, rows, seconds, and an answer to start from if one is known.
IntegerSolver = Callable[[Floats, Matrix, float, Bools | None], Result]


def settle(
    components: Components, values: Bools, statuses: Ints, seconds: Floats, solve: IntegerSolver
) -> Outcome:
    """Improves `values` and `statuses` in place, and takes the time spent from each instance's `seconds`."""
    gaps, instances = np.zeros(len(statuses)), components.instances()
    unsettled = ((statuses == FEASIBLE) | (statuses == UNKNOWN)).nonzero()[0]
    if not len(unsettled):
        return Outcome(values, statuses, gaps)
    waiting = np.bincount(instances[unsettled], minlength=len(seconds))
    hopeless = set(instances[statuses == INFEASIBLE].tolist())
    for component in unsettled:
        instance, span, rows = instances[component], components.span(component), components.rows_of(component)
        if instance in hopeless:
            continue
        scores, known = components.scores[span], values[span] if statuses[component] == FEASIBLE else None
        scale, started = scale_of(scores), time.monotonic()
        share = seconds[instance] / waiting[instance]  # so that each component gets some answer
        result = (
            solve(scale * scores, matrix_of(rows).scaled(), share, known) if share > 0 else Result(UNKNOWN)
        )
        seconds[instance] -= time.monotonic() - started
        waiting[instance] -= 1
        found = result.values
        if result.status == INFEASIBLE and known is None:
            statuses[component] = INFEASIBLE
            hopeless.add(instance)
        elif found is not None and (result.status == OPTIMAL or _improves(found, known, scores, rows)):
            values[span], statuses[component] = found, result.status
        if statuses[component] == FEASIBLE:
            gaps[component] = max(min(result.bound / scale, scores.clip(0).sum()) - scores @ values[span], 0)
    return Outcome(values, statuses, gaps)


def _improves(found: Bools, known: Bools | None, scores: Floats, rows: Rows) -> bool:
    # A solver that stops early can return values that break the rows.
    return not rows.broken_by(found).any() and (known is None or bool(scores @ found > scores @ known))
