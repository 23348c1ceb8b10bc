"""The search's partial answer: it propagates literals, takes them back, and hashes what is left.

What is left is the free columns, and the slack of each row that can still break. Each adds a 64-bit hash
at its position in the pseudo-tree.
"""

from typing import NamedTuple

import numpy as np

from cclm.ilp.program import Rows
from cclm.ilp.propagation import FREE
from cclm.solvers.circuits.nodes import mix
from cclm.support.arrays import PLACE, Bools, Ints, Truths, ints, places, ranges, starts_of, unsigned
from cclm.support.jit import compiled, inlined

TRAIL, LOG, TOTAL, WORK = range(4)  # the places in `Assignment.counters`
_PLACE, _COUNTS, _HEAVIEST, _FIRST, _LAST = range(5)  # of a row
_HASH, _IMPLIED, _USES = range(1, 4)  # of a literal, after its place
_CELL, _WEIGHT, _ALARM = range(3)  # of a use
_MOST_EXCLUSIVE = 12  # literals in an "at most one" that is written out in pairs


class Assignment(NamedTuple):
    counters: Ints
    truth: Truths  # of each literal
    trail: Ints  # literals made true
    hashes: Ints  # summed by position, and 0 where nothing is left to do
    log: Ints  # the positions whose hashes rows have changed, and by how much
    cells: Ints  # each row's slack plus 1, and then its excess, as in `ilp.propagation`
    literals: Ints  # each one's position, what it adds to the hash, and where its next two lists start
    implied: Ints  # literals
    uses: Ints  # a cell, what comes off it, and the most that it can have held for the row to need a look
    rows: Ints  # each one's position, whether its slack is part of its hash, its top weight, and its entries
    entries: Ints  # literals
    weights: Ints


def numbering(columns: Ints) -> Ints:
    """The new literal for each of theirs, when the columns are known by their places in this list."""
    numbers = ints((int(columns.max(initial=0)) + 1, 2))
    numbers[columns] = np.arange(2 * len(columns)).reshape(-1, 2)
    return numbers.ravel()


def renumbered(rows: Rows, columns: Ints) -> Rows:
    return rows._replace(literals=numbering(columns)[rows.literals])


def clashes(rows: Rows, most_exclusive: int) -> tuple[Ints, Bools]:
    """Most rows only say that some pairs of literals clash. Returns those pairs, and which rows say more."""
    weights, bounds, heaviest, lightest, total = _weights(rows)
    exclusive = (2 * lightest > bounds) & (rows.lengths() <= most_exclusive)
    star = (heaviest + lightest > bounds) & (total - heaviest <= bounds) & ~exclusive  # one is in each pair
    owners = rows.owners()
    (hubs,) = (exclusive[owners] | (star[owners] & (weights == heaviest[owners]))).nonzero()
    row = owners[hubs]
    ones, others = ranges(np.where(exclusive[row], hubs + 1, rows.starts[row]), rows.starts[row + 1])
    return rows.literals[np.array([hubs[ones], others])[:, hubs[ones] != others]], ~(exclusive | star)


def _weights(rows: Rows) -> tuple[Ints, ...]:
    """As integers: the weights, and each row's bound, heaviest, lightest and total."""
    weights = rows.weights.astype(np.int64)
    of_rows = (each.reduceat(weights, rows.starts[:-1]) for each in (np.maximum, np.minimum, np.add))
    return weights, rows.bounds.astype(np.int64), *of_rows


def new_assignment(rows: Rows, truth: Truths, of_column: Ints, of_row: Ints, paired: Bools) -> Assignment:
    """`rows` hold free literals alone, and can break. A `paired` position's option stays in its hash."""
    weights, bounds, heaviest, lightest, total = _weights(rows)
    (pairs, counted), owners = clashes(rows, _MOST_EXCLUSIVE), rows.owners()  # pairs need no cells
    causes, implied = pairs.ravel(), pairs[::-1].ravel() ^ 1

    counts = total - bounds > lightest  # in a clause, the free columns tell the slack
    (kept,) = counted[owners].nonzero()
    row, weight = owners[kept], weights[kept]
    alarms = np.where(counts[row], 2**62, heaviest[row] + weight)
    users = np.concatenate([rows.literals[kept], rows.literals[kept] ^ 1])
    uses = np.hstack([[2 * row, weight, alarms], [2 * row + 1, weight, weight]]).T

    literals = np.zeros((len(truth) + 1, 4), np.int64)
    literals[:-1, _PLACE] = of_column.repeat(2)
    for field, of in (_IMPLIED, causes), (_USES, users):
        literals[:, field] = starts_of(np.bincount(of, minlength=len(truth)))
    state = Assignment(
        counters=np.zeros(4, np.int64),
        truth=truth.astype(np.int8),
        trail=places(len(truth) // 2 + 1),
        hashes=np.zeros(len(paired), np.int64),
        log=ints((len(kept) + 1, 2)),
        cells=np.column_stack([bounds + 1, total - bounds]).ravel(),
        literals=literals,
        implied=implied[causes.argsort(kind="stable")].astype(PLACE),
        uses=np.ascontiguousarray(uses[users.argsort(kind="stable")]),
        rows=np.column_stack([of_row, counts, heaviest, rows.starts[:-1], rows.starts[1:]]),
        entries=rows.literals.astype(PLACE),
        weights=weights,
    )
    _start_hashes(state, counted, paired)
    return state


@inlined
def add_hash(state: Assignment, at: int, change: int) -> None:
    state.hashes[unsigned(at)] += change
    state.counters[TOTAL] += change


@inlined
def _hash_of_row(state: Assignment, row: int, slack: int) -> int:
    return mix(mix(~row) + slack * state.rows[unsigned(row), _COUNTS])


@compiled
def _start_hashes(state: Assignment, counted: Bools, paired: Bools) -> None:
    for true in range(2, len(state.truth), 2):
        at, free = state.literals[true, _PLACE], mix(true)
        chosen = mix(true + 1) * paired[at]
        state.literals[true, _HASH], state.literals[true + 1, _HASH] = chosen - free, -free
        add_hash(state, at, free if state.truth[true] == FREE else chosen * state.truth[true])
    for row in range(len(counted)):
        add_hash(
            state, state.rows[row, _PLACE], _hash_of_row(state, row, state.cells[2 * row] - 1) * counted[row]
        )


@inlined
def _push(state: Assignment, literal: int, length: int) -> int:
    state.truth[literal], state.truth[literal ^ 1], state.trail[unsigned(length)] = 1, 0, literal
    return length + 1


@inlined
def _look(state: Assignment, cell: int, weight: int, length: int) -> int:
    """At a row whose cell has just lost this weight. Returns the length of the trail."""
    row, rows = cell >> 1, state.rows
    slack, at = state.cells[unsigned(2 * row)] - 1, unsigned(row)
    if cell & 1:
        change = -_hash_of_row(state, row, slack)
    elif state.cells[unsigned(cell + 1)] <= 0:
        return length
    else:
        change = 0
        if rows[at, _COUNTS]:
            change = _hash_of_row(state, row, slack) - _hash_of_row(state, row, slack + weight)
        if 0 <= slack < rows[at, _HEAVIEST]:
            state.counters[WORK] += rows[at, _LAST] - rows[at, _FIRST]
            for k in range(unsigned(rows[at, _FIRST]), unsigned(rows[at, _LAST])):
                if state.truth[state.entries[k]] == FREE and state.weights[k] > slack:
                    length = _push(state, state.entries[k] ^ 1, length)
    logged = unsigned(state.counters[LOG])
    state.log[logged, 0], state.log[logged, 1] = rows[at, _PLACE], change
    state.counters[LOG] += 1
    add_hash(state, rows[at, _PLACE], change)
    return length


@inlined
def assume(state: Assignment, literal: int) -> bool:
    """Make a free literal true, with all that it forces. Returns whether the rows still hold."""
    cells, uses, literals, heard = state.cells, state.uses, state.literals, state.counters[TRAIL]
    length, holds, work = _push(state, literal, heard), True, 0
    while heard < length and holds:
        true, heard = state.trail[unsigned(heard)], heard + 1
        add_hash(state, literals[true, _PLACE], literals[true, _HASH])
        for k in range(unsigned(literals[true, _IMPLIED]), unsigned(literals[true + 1, _IMPLIED])):
            known, work = state.truth[state.implied[k]], work + 1
            holds &= known != 0
            if known == FREE:
                length = _push(state, state.implied[k], length)
        for k in range(unsigned(literals[true, _USES]), unsigned(literals[true + 1, _USES])):
            cell, weight, work = uses[k, _CELL], uses[k, _WEIGHT], work + 1
            before = cells[unsigned(cell)]
            cells[unsigned(cell)] = before - weight
            if unsigned(before - 1) < unsigned(uses[k, _ALARM]):
                holds &= before > weight or cell & 1 == 1
                length = _look(state, cell, weight, length)
    for k in range(heard, length):
        state.truth[state.trail[k]] = state.truth[state.trail[k] ^ 1] = FREE
    state.counters[WORK] += work + 3 * (heard - state.counters[TRAIL])
    state.counters[TRAIL] = heard
    return holds


@inlined
def undo(state: Assignment, length: int, logged: int) -> None:
    """Go back to these lengths of the trail and the log. The total of the hashes is not restored."""
    literals, uses = state.literals, state.uses
    for at in range(unsigned(length), unsigned(state.counters[TRAIL])):
        true = state.trail[at]
        state.truth[true] = state.truth[true ^ 1] = FREE
        state.hashes[unsigned(literals[true, _PLACE])] -= literals[true, _HASH]
        for k in range(unsigned(literals[true, _USES]), unsigned(literals[true + 1, _USES])):
            state.cells[unsigned(uses[k, _CELL])] += uses[k, _WEIGHT]
    for at in range(unsigned(logged), unsigned(state.counters[LOG])):
        state.hashes[unsigned(state.log[at, 0])] -= state.log[at, 1]
    state.counters[TRAIL], state.counters[LOG] = length, logged
