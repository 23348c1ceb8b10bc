"""Solves components by a circuit, where compiling one costs less than the search that it saves."""

import numpy as np

from cclm.ilp.components import Components
from cclm.solvers.circuits import semirings
from cclm.solvers.circuits.compilation import compile_circuit
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN
from cclm.support.arrays import Bools, Floats, Ints

_LARGE = 1_500  # columns, past which the simplex's dense basis costs more than a circuit's set-up
_STEPS_FOR_EACH_ENTRY = 15  # about what the LP relaxation would cost
_LAST_RESORT_STEPS = 400_000  # about one call of HiGHS's MIP solver
_STEPS_A_SECOND = 4e7


def settle_large(components: Components, values: Bools, statuses: Ints, seconds: Floats) -> None:
    if len(values) > _LARGE:
        large = (np.diff(components.column_starts) > _LARGE) & (statuses == UNKNOWN)
        _settle(components, values, statuses, seconds, large, 0)


def settle_hard(components: Components, values: Bools, statuses: Ints, seconds: Floats) -> None:
    """For those on which branch and bound gave up."""
    if statuses.any():
        hard = (statuses == UNKNOWN) | (statuses == FEASIBLE)
        _settle(components, values, statuses, seconds, hard, _LAST_RESORT_STEPS)


def _settle(
    components: Components, values: Bools, statuses: Ints, seconds: Floats, chosen: Bools, steps: int
) -> None:
    for component in chosen.nonzero()[0]:
        rows, span = components.rows_of(component), components.span(component)
        scores = np.concatenate([[0], components.scores[span]])  # a circuit's column 0 is special
        budget, instance = steps + _STEPS_FOR_EACH_ENTRY * len(rows.literals), rows.instance[0]
        budget = int(min(budget, seconds[instance] / 4 * _STEPS_A_SECOND))
        if budget < len(rows.literals):
            continue
        if circuit := compile_circuit(rows._replace(literals=rows.literals + 2), len(scores), budget):
            weights = semirings.Weights(scores, np.arange(0), np.zeros((1, 0)), semirings.NO_EVIDENCE)
            _, (answer,) = semirings.best(circuit, weights)
            values[span], statuses[component] = answer[1:], OPTIMAL if answer[0] else INFEASIBLE
        else:
            seconds[instance] -= budget / _STEPS_A_SECOND
