"""Fixes the columns that are forced, and those that some optimum can do without."""

from typing import NamedTuple

import numpy as np

from cclm.arrays import Bools, Floats, Ints, compiled
from cclm.compiler.program import TOLERANCE, Program, Rows

FREE = -1


class _State(NamedTuple):
    use_starts: Ints  # the uses of literal `l` are `use_starts[l]:use_starts[l + 1]`
    use_rows: Ints
    use_weights: Floats
    slack: Floats  # of each row: its bound less its true literals
    excess: Floats  # of each row: its true and free literals less its bound; it can break only if positive
    truth: Ints  # of each literal: 1, 0 or FREE
    queue: Ints  # literals made true, whose rows have yet to hear of it


def presolve(program: Program) -> tuple[Ints, Bools]:
    """Each column's value or FREE, and the instances found infeasible. An optimum always survives."""
    return _presolve(program)


@compiled
def _presolve(program: Program) -> tuple[Ints, Bools]:
    rows = program.rows
    state = _start(program)
    infeasible = np.zeros(program.instances, np.bool_)
    queued = 0
    for row in range(len(rows.bounds)):
        queued = _force(rows, state, row, queued, infeasible)
    _propagate(rows, state, queued, infeasible)
    return state.truth[::2].copy(), infeasible


@compiled
def _start(program: Program) -> _State:
    rows, literals = program.rows, 2 * len(program.scores)
    starts = np.zeros(literals + 2, np.int64)
    for literal in rows.literals:
        starts[literal + 2] += 1
    for literal in range(literals):
        starts[literal + 2] += starts[literal + 1]
    use_rows, use_weights = np.empty(len(rows.literals), np.int64), np.empty(len(rows.literals))
    excess = np.empty(len(rows.bounds))
    for row in range(len(rows.bounds)):
        total = 0.0
        for k in range(rows.starts[row], rows.starts[row + 1]):
            use = starts[rows.literals[k] + 1]
            starts[rows.literals[k] + 1] += 1
            use_rows[use], use_weights[use] = row, rows.weights[k]
            total += rows.weights[k]
        excess[row] = total - rows.bounds[row]
    truth = np.full(literals, FREE)
    truth[0], truth[1] = 0, 1
    return _State(
        starts, use_rows, use_weights, rows.bounds.copy(), excess, truth, np.empty(literals, np.int64)
    )


@compiled(inline="always")
def _assume(state: _State, literal: int, queued: int) -> int:
    state.truth[literal], state.truth[literal ^ 1], state.queue[queued] = 1, 0, literal
    return queued + 1


@compiled(inline="always")
def _force(rows: Rows, state: _State, row: int, queued: int, infeasible: Bools) -> int:
    """Make false each free literal for which the row has no room."""
    room = state.slack[row] + TOLERANCE
    if room < 0:
        infeasible[rows.instance[row]] = True
    elif state.excess[row] > TOLERANCE:
        for k in range(rows.starts[row], rows.starts[row + 1]):
            if rows.weights[k] > room and state.truth[rows.literals[k]] == FREE:
                queued = _assume(state, rows.literals[k] ^ 1, queued)
    return queued


@compiled
def _propagate(rows: Rows, state: _State, queued: int, infeasible: Bools) -> None:
    while queued:
        queued -= 1
        literal = state.queue[queued]
        for use in range(state.use_starts[literal ^ 1], state.use_starts[(literal ^ 1) + 1]):
            state.excess[state.use_rows[use]] -= state.use_weights[use]
        for use in range(state.use_starts[literal], state.use_starts[literal + 1]):
            state.slack[state.use_rows[use]] -= state.use_weights[use]
            queued = _force(rows, state, state.use_rows[use], queued, infeasible)
