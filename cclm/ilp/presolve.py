"""Fixes the columns that are forced, and those that some optimum can do without.

Take any answer and make one literal true. Rows that hold the literal may break. If each of them is
a clause (it breaks only when all its literals are true), it has a repair: one of its other literals
is made false, which may break further clauses in turn. When the literal gains at least what all
those repairs can cost, some optimum has it true. A link with a poor score goes this way, even
though it would let its argument take a label.

Each program is reduced afresh, so rows added for the next-best answer or an explanation are respected.
"""

from typing import NamedTuple

import numpy as np

from cclm.ilp import propagation
from cclm.ilp.program import Program, Rows, unsigned_rows
from cclm.ilp.propagation import FREE, Propagation, assume, propagate, weight_of
from cclm.support.arrays import Bools, Floats, Ints, Truths, floats, ints, places, zeroed
from cclm.support.jit import allocating, called, inlined

_MOST_USES = 32  # of a literal that may repair a clause, or the work would grow with the square of its uses


class Reduced(NamedTuple):
    fixed: Truths  # of each column: 1, 0 or FREE
    slack: Floats  # of each row: its bound less its true literals
    excess: Floats  # of each row: how far its free literals could overshoot that
    infeasible: Bools  # of each instance
    values: Bools  # of each column: as it is fixed, or else as its score prefers


class _Repairs(NamedTuple):
    gain: Floats  # of making each literal true, after shifts that change no answer's standing
    relied_on: Bools  # whether some repair makes each literal true
    heads: Bools  # whether each literal is the first of some row that allows at most one
    clauses: Ints  # the rows that are clauses
    default: Ints  # of each clause: its default option, or -1
    cost: Floats  # of repairing each row at worst, or infinity
    relief: Floats  # of each row: the weight in it of the options of one clause
    relieved_by: Ints  # of each row: that clause, counted from 1


def presolve(program: Program) -> Reduced:
    rows = program.rows
    return _presolve(tuple(unsigned_rows(rows)), program.scores, program.instances, rows.is_weighted())


@allocating
def _presolve(given: tuple, scores: Floats, instances: int, weighted: bool) -> Reduced:
    rows, columns = Rows(*given), len(scores)
    state, height = propagation.space_for(rows, columns, instances, weighted), len(rows.bounds)
    by_literal = floats(2 * columns), np.zeros(2 * columns, np.bool_), np.zeros(2 * columns, np.bool_)
    by_row = places(height), ints(height), floats(height), floats(height), zeroed(places(height))
    _reduce(state, _Repairs(*by_literal, *by_row), rows, scores)  # type: ignore[arg-type]
    fixed, values = np.empty(columns, np.int8), np.empty(columns, np.bool_)
    for column in range(columns):
        fixed[column] = truth = state.truth[2 * column]
        values[column] = (truth == 1) | ((truth == FREE) & (scores[column] > 0))
    return Reduced(fixed, state.slack, state.excess, state.infeasible, values)


@called
def _reduce(state: Propagation, repairs: _Repairs, rows: Rows, scores: Floats) -> None:
    propagate(state, rows, propagation.start(state, rows))
    for column in range(len(scores)):
        repairs.gain[2 * column], repairs.gain[2 * column + 1] = scores[column], -scores[column]
    count = 0
    for row in range(len(rows.bounds)):
        if _is_exclusion(state, rows, row):
            repairs.heads[rows.literals[rows.starts[row]]] = True
        repairs.cost[row], repairs.clauses[count] = np.inf if state.excess[row] > 0 else 0.0, row
        count += _is_clause(state, row)
    clauses = repairs.clauses[:count]
    for k, row in enumerate(clauses):
        mirrored = repairs.heads[rows.literals[rows.starts[row]] ^ 1]
        repairs.default[k] = _default_option(state, repairs, rows, row) if mirrored else -1
    for row, default in zip(clauses, repairs.default):
        if default >= 0:
            _rely_on(repairs, row, default, -repairs.gain[default])
    for row in clauses:
        if repairs.cost[row] > 0:
            _price_clause(state, repairs, rows, row)
    queued = 0
    for literal in range(len(repairs.gain)):
        wanted = (
            (state.truth[literal] == FREE) & (repairs.gain[literal] >= 0) & ~repairs.relied_on[literal ^ 1]
        )
        if wanted and _net_gain(state, repairs, literal) >= 0:
            queued = assume(state, literal, queued)
    propagate(state, rows, queued)


@inlined
def _is_clause(state: Propagation, row: int) -> bool:
    excess, lightest = state.excess[row], state.lightest[row]
    return (excess > 0) & (excess <= lightest) & (lightest < np.inf)  # an empty row has no first literal


@inlined
def _is_exclusion(state: Propagation, rows: Rows, row: int) -> bool:
    """Whether the row allows at most one of its literals."""
    return (2 * state.lightest[row] > state.slack[row]) & (rows.starts[row + 1] > rows.starts[row])


@inlined
def _default_option(state: Propagation, repairs: _Repairs, rows: Rows, row: int) -> int:
    """If the clause is half of "exactly one", an option that nothing else limits, such as the label "none".

    The gains of all the options are then measured from it, so it repairs the clause for nothing.
    """
    start, end = rows.starts[row], rows.starts[row + 1]
    best = twin = -1
    for k in range(start, end):
        option = rows.literals[k] ^ 1
        if state.truth[option] == FREE and (best < 0 or repairs.gain[option] > repairs.gain[best]):
            limits = limit = 0
            for use in range(state.use_starts[option], state.use_starts[option + 1]):
                if state.excess[state.use_rows[use]] > 0:
                    limits, limit = limits + 1, state.use_rows[use]
                    if limits > 1:
                        break
            if limits == 1 and (limit == twin or _mirrors(state, rows, row, limit)):
                best, twin = option, limit
    if best >= 0:
        shift = repairs.gain[best]
        for k in range(start, end):
            repairs.gain[rows.literals[k]] += shift
            repairs.gain[rows.literals[k] ^ 1] -= shift
    return best


@inlined
def _mirrors(state: Propagation, rows: Rows, clause: int, row: int) -> bool:
    """Whether `row` allows at most one of the options of which `clause` wants at least one."""
    start, other, length = (
        rows.starts[clause],
        rows.starts[row],
        rows.starts[clause + 1] - rows.starts[clause],
    )
    if length != rows.starts[row + 1] - other or not _is_exclusion(state, rows, row):
        return False
    same = 0
    while same < length and rows.literals[start + same] == rows.literals[other + same] ^ 1:
        same += 1
    return same == length


@inlined
def _price_clause(state: Propagation, repairs: _Repairs, rows: Rows, row: int) -> None:
    """Find the cheapest repair. It is needed only with all the clause's literals true, which spares rows."""
    start, end, relief = rows.starts[row], rows.starts[row + 1], repairs.relief
    first = rows.literals[start] ^ 1
    if end - start == 2 and _may_repair(state, first) and _net_gain(state, repairs, first) >= 0:
        _rely_on(repairs, row, first, 0.0)  # most implications have a premise that is better false
        return
    for k in range(start, end):
        option = rows.literals[k] ^ 1
        if _may_repair(state, option):
            for use in range(state.use_starts[option], state.use_starts[option + 1]):
                other = state.use_rows[use]
                so_far = relief[other] if repairs.relieved_by[other] == row + 1 else 0.0
                relief[other], repairs.relieved_by[other] = so_far + weight_of(state, use), row + 1
    best, cheapest = -1, np.inf
    for k in range(start, end):
        option = rows.literals[k] ^ 1
        if _may_repair(state, option) and -repairs.gain[option] < cheapest:
            cost = -repairs.gain[option]
            for use in range(state.use_starts[option], state.use_starts[option + 1]):
                other = state.use_rows[use]
                breaks = state.excess[other] - relief[other] + weight_of(state, use) > 0
                cost += repairs.cost[other] if breaks else 0.0
                if cost >= cheapest:
                    break
            if cost < cheapest:
                best, cheapest = option, cost
    if best >= 0:
        _rely_on(repairs, row, best, cheapest)


@inlined
def _may_repair(state: Propagation, literal: int) -> bool:
    uses = state.use_starts[literal + 1] - state.use_starts[literal]
    return (state.truth[literal] == FREE) & (uses <= _MOST_USES)


@inlined
def _net_gain(state: Propagation, repairs: _Repairs, literal: int) -> float:
    gain = repairs.gain[literal]
    for use in range(state.use_starts[literal], state.use_starts[literal + 1]):
        gain -= repairs.cost[state.use_rows[use]]
    return gain


@inlined
def _rely_on(repairs: _Repairs, row: int, option: int, cost: float) -> None:
    # The row may not break, so a repair that gains cannot be counted on.
    repairs.cost[row], repairs.relied_on[option] = max(cost, 0.0), True
