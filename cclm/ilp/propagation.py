"""Keeps track of what is left of each row as literals are fixed, and fixes those that are forced."""

from typing import NamedTuple

import numpy as np

from cclm.ilp.program import Program, Rows, unsigned_rows
from cclm.support.arrays import PLACE, Bools, Floats, Ints, Truths, floats, places, zeroed
from cclm.support.jit import compiled, inlined, jitable

FREE = -1


class Propagation(NamedTuple):
    use_starts: Ints  # the uses of literal `l` are `use_starts[l]:use_starts[l + 1]`
    use_rows: Ints
    use_weights: Floats  # read by `weight_of`
    mask: int  # of a use, which gives its place there
    slack: Floats  # of each row: its bound less its true literals
    excess: Floats  # of each row: its true and free literals less its bound. It can break only if positive
    heaviest: Floats  # of each row: at least the weight of each free literal
    lightest: Floats  # of each row: at most that
    truth: Truths  # of each literal: 1, 0 or FREE
    queue: Ints  # literals made true, whose rows have yet to hear of it
    infeasible: Bools  # of each instance


def allocate(program: Program) -> Propagation:
    return space_for(program.rows, len(program.scores), program.instances, program.rows.is_weighted())


@jitable
def space_for(rows: Rows, columns: int, instances: int, weighted: bool) -> Propagation:
    literals, entries, height = 2 * columns, len(rows.literals), len(rows.bounds)
    # Where every weight is 1, as in a chain or a flow, one number serves for all.
    mask = PLACE(2**32 - 1 if weighted else 0)
    uses = zeroed(places(literals + 2)), places(entries), floats(entries if weighted else 1), mask
    by_row = floats(height), floats(height), floats(height), floats(height)
    truth = np.empty(literals, np.int8)
    return Propagation(*uses, *by_row, truth, places(columns), np.zeros(instances, np.bool_))


@inlined
def weight_of(state: Propagation, use: int) -> float:
    return state.use_weights[use & state.mask]


@inlined
def start(state: Propagation, rows: Rows) -> int:
    """Index the rows, and queue what they force from the outset. Returns the length of the queue."""
    starts = state.use_starts
    for k in range(len(rows.literals)):
        starts[rows.literals[k] + 2] += 1
    for literal in range(len(state.truth)):
        starts[literal + 2] += starts[literal + 1]
        state.truth[literal] = FREE
    state.truth[0], state.truth[1], queued = 0, 1, 0
    for row in range(len(rows.bounds)):
        total, heaviest, lightest = 0.0, 0.0, np.inf
        for k in range(rows.starts[row], rows.starts[row + 1]):
            use, weight = starts[rows.literals[k] + 1], rows.weights[k]
            starts[rows.literals[k] + 1] = use + 1
            state.use_rows[use], state.use_weights[use & state.mask] = row, weight
            total, heaviest, lightest = total + weight, max(heaviest, weight), min(lightest, weight)
        state.slack[row], state.excess[row] = rows.bounds[row], total - rows.bounds[row]
        state.heaviest[row], state.lightest[row] = heaviest, lightest
        queued = _force(state, rows, row, queued)
    return queued


@inlined
def assume(state: Propagation, literal: int, queued: int) -> int:
    state.truth[literal], state.truth[literal ^ 1], state.queue[queued] = 1, 0, literal
    return queued + 1


@inlined
def _force(state: Propagation, rows: Rows, row: int, queued: int) -> int:
    """Make false each free literal for which the row has no room."""
    room = state.slack[row]
    if state.heaviest[row] > room:
        state.infeasible[rows.instance[row]] |= room < 0
        heaviest = 0.0
        for k in range(rows.starts[row], rows.starts[row + 1]):
            if state.truth[rows.literals[k]] == FREE:
                if rows.weights[k] > room:
                    queued = assume(state, rows.literals[k] ^ 1, queued)
                else:
                    heaviest = max(heaviest, rows.weights[k])
        state.heaviest[row] = heaviest
    return queued


@inlined
def propagate(state: Propagation, rows: Rows, queued: int) -> None:
    heard = 0
    while heard < queued:
        queued, heard = hear(state, rows, state.queue[heard], queued), heard + 1


@inlined
def hear(state: Propagation, rows: Rows, literal: int, queued: int) -> int:
    """Tell its rows that a literal is true, and queue what they force."""
    for use in range(state.use_starts[literal ^ 1], state.use_starts[(literal ^ 1) + 1]):
        state.excess[state.use_rows[use]] -= weight_of(state, use)
    for use in range(state.use_starts[literal], state.use_starts[literal + 1]):
        state.slack[state.use_rows[use]] -= weight_of(state, use)
        queued = _force(state, rows, state.use_rows[use], queued)
    return queued


@inlined
def retract(state: Propagation, heard: int, queued: int) -> None:
    """Free the literals in the queue, of which the rows have heard the first few."""
    for at in range(queued):
        literal = state.queue[at]
        state.truth[literal] = state.truth[literal ^ 1] = FREE
        for use in range(state.use_starts[literal ^ 1], state.use_starts[(literal ^ 1) + 1]):
            row, weight = state.use_rows[use], weight_of(state, use)
            state.excess[row] += weight * (at < heard)
            state.heaviest[row] = max(state.heaviest[row], weight)
        for use in range(state.use_starts[literal], state.use_starts[literal + 1]):
            row, weight = state.use_rows[use], weight_of(state, use)
            state.slack[row] += weight * (at < heard)
            state.heaviest[row] = max(state.heaviest[row], weight)


def forced(program: Program) -> tuple[Truths, Bools]:
    """The truth of each literal as far as the rows force it, and the instances that they show infeasible."""
    state = allocate(program)
    _force_all(state, unsigned_rows(program.rows))
    return state.truth, state.infeasible


@compiled
def _force_all(state: Propagation, rows: Rows) -> None:
    propagate(state, rows, start(state, rows))
