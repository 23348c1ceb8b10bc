"""Solves components by a circuit, where compiling one costs less than the search that it saves.

Most solves need none, so the rest of this package is imported on first use.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cclm.ilp.components import Components
from cclm.ilp.program import Rows
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN
from cclm.support.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from cclm.solvers.circuits.semirings import Circuit, Weights

_LARGE = 1_500  # columns, past which the simplex's dense basis costs more than a circuit's set-up
_STEPS_FOR_EACH_ENTRY = 15  # about what the LP relaxation would cost
_LAST_RESORT_STEPS = 400_000  # about one call of HiGHS's MIP solver
_SET_UP_STEPS = 2  # for each entry
_STEPS_A_SECOND = 4e7


def circuit_of_local_rows(rows: Rows, columns: int, seconds: Floats) -> Circuit | None:
    """A large component's circuit, less the rows that reach across it, as a count does across a chain."""
    if columns <= _LARGE:
        return None
    from cclm.solvers.circuits.factors import far_reaching

    far = far_reaching(rows, columns)
    return _compile(rows.select(~far) if far.any() else rows, columns, 0, seconds)


def settle_hard(components: Components, values: Bools, statuses: Ints, seconds: Floats) -> None:
    """Try the components on which branch and bound gave up, unless they were tried for being large."""
    hard = ((statuses == UNKNOWN) | (statuses == FEASIBLE)) & (np.diff(components.column_starts) <= _LARGE)
    for component in hard.nonzero()[0]:
        rows, span = components.rows_of(component), components.span(component)
        scores, own_seconds = components.scores[span], seconds[rows.instance[0] :][:1]
        if circuit := _compile(rows, len(scores), _LAST_RESORT_STEPS, own_seconds):
            if (answer := best_answer(circuit, scores)) is None:
                statuses[component] = INFEASIBLE
            else:
                values[span], statuses[component] = answer, OPTIMAL


def best_answer(circuit: Circuit, scores: Floats) -> Bools | None:
    _, (answer,) = circuit.best(_weights(scores))
    return answer[1:] if answer[0] else None


def with_losses(circuit: Circuit, scores: Floats) -> tuple[Bools, Floats] | None:
    """The best answer, and what each column loses by being true."""
    answer = best_answer(circuit, scores)
    return None if answer is None else (answer, circuit.losses(_weights(scores))[1:])


def _weights(scores: Floats) -> Weights:
    """A circuit's column 0 is special, and a component's is not."""
    from cclm.solvers.circuits.semirings import NO_EVIDENCE, Weights

    return Weights(np.append(0.0, scores), np.arange(0), np.zeros((1, 0)), NO_EVIDENCE)


def _compile(rows: Rows, columns: int, steps: int, seconds: Floats) -> Circuit | None:
    """`seconds` is an array of one. Steps are charged to it, as the clock would count loading the loops."""
    entries = len(rows.literals)
    budget = int(min(steps + _STEPS_FOR_EACH_ENTRY * entries, seconds[0] / 4 * _STEPS_A_SECOND))
    if budget < entries:
        return None
    from cclm.solvers.circuits.compilation import compile_circuit

    circuit = compile_circuit(rows._replace(literals=rows.literals + 2), columns + 1, budget)
    seconds -= (_SET_UP_STEPS * entries + (0 if circuit else budget)) / _STEPS_A_SECOND
    return circuit
