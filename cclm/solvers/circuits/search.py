"""AND/OR search with caching, whose trace is a circuit (Dechter and Mateescu, 2007).

It branches on a variable, propagates, and takes the subtrees below one by one. What is left of a subtree
is known by a 64-bit sum of hashes, of its fixed columns and of the slack of its rows that can still break.
"""

from typing import NamedTuple

import numpy as np

from cclm.ilp.program import Rows
from cclm.ilp.propagation import FREE, Propagation
from cclm.solvers.circuits.factors import FORBIDDEN
from cclm.solvers.circuits.nodes import ONE, Nodes, add_node, find, has_room, mix, remember, times
from cclm.support.arrays import Ints, ints
from cclm.support.jit import compiled, inlined

DEPTH, TASKS, TRAIL, LOG, TERMS, TOTAL, WORK = range(7)  # the places in `Search.counters`
# The places in a frame. It is for one variable, and one of its options at a time.
_AT, _KEY, _OPTION, _OPTION_KEY, _TRAIL, _LOG, _TASKS, _TERMS, _LEAVES, _BELOW, _CELLS, FRAME = range(12)
_SLACK, _EXCESS, _HASH, _PLACE = range(4)  # of a row


class Layout(NamedTuple):
    """Variables by their position in the pseudo-tree. Position 0 is above them all."""

    ends: Ints  # of each subtree
    option_starts: Ints
    options: Ints  # literals
    of_column: Ints
    of_row: Ints  # that of its deepest variable
    link_starts: Ints
    # For each variable's pairwise factors: the other's position, the first cell, and both strides.
    links: Ints
    cells: Ints


class Search(NamedTuple):
    counters: Ints
    frames: Ints
    tasks: Ints  # the position and key of subtrees that are still to be taken
    terms: Ints  # the two halves of each option that is done, until its variable is
    trail: Ints  # literals made true
    free: Ints  # how many columns and factors at each position: with none, there is nothing to do
    chosen: Ints  # the rank of the option at each position
    hashes: Ints  # summed by position
    rows: Ints  # what is left of each. One that can no longer break is not kept up to date
    log: Ints  # what they were before, with the row's number in its place


def new_search(layout: Layout, state: Propagation) -> Search:
    size, columns = len(layout.ends), len(layout.of_column)
    free = np.bincount(layout.of_column[state.truth[::2] == FREE], minlength=size)
    search = Search(
        counters=np.zeros(7, np.int64),
        frames=np.zeros((size, FRAME), np.int64),
        tasks=ints((size, 2)),
        terms=ints((2 * columns, 2)),
        trail=ints(columns),
        free=free + np.diff(layout.link_starts),
        chosen=ints(size),
        hashes=np.zeros(size, np.int64),
        rows=np.column_stack([state.slack, state.excess, 0 * layout.of_row, layout.of_row]).astype(np.int64),
        log=ints((len(state.use_rows), 4)),
    )
    search.frames[0, _OPTION] = -1
    return search


@inlined
def _add_hash(search: Search, at: int, change: int) -> None:
    search.hashes[at] += change
    search.counters[TOTAL] += change


@inlined
def _hash_of_row(search: Search, row: int) -> int:
    return mix(search.rows[row, _SLACK] ^ mix(~row)) if search.rows[row, _EXCESS] > 0 else 0


@inlined
def _assign(search: Search, layout: Layout, state: Propagation, literal: int) -> None:
    rows, log, logged, at = search.rows, search.log, search.counters[LOG], layout.of_column[literal >> 1]
    state.truth[literal], state.truth[literal ^ 1], search.trail[search.counters[TRAIL]] = 1, 0, literal
    total = mix(literal)
    search.free[at], search.hashes[at] = search.free[at] - 1, search.hashes[at] + total
    middle = state.use_starts[literal | 1]
    for use in range(state.use_starts[literal & ~1], state.use_starts[(literal | 1) + 1]):
        row = state.use_rows[use]
        if rows[row, _EXCESS] > 0:
            for field in range(_PLACE):
                log[logged, field] = rows[row, field]
            log[logged, _PLACE], logged = row, logged + 1
            rows[row, _SLACK if (use >= middle) == (literal & 1) else _EXCESS] -= int(state.use_weights[use])
            change = _hash_of_row(search, int(np.int64(row))) - rows[row, _HASH]
            rows[row, _HASH], total = rows[row, _HASH] + change, total + change
            search.hashes[rows[row, _PLACE]] += change
    search.counters[WORK] += 1 + logged - search.counters[LOG]
    search.counters[TOTAL] += total
    search.counters[TRAIL], search.counters[LOG] = search.counters[TRAIL] + 1, logged


@inlined
def _undo(search: Search, layout: Layout, state: Propagation, trail: int, logged: int) -> None:
    rows, log = search.rows, search.log
    for literal in search.trail[trail : search.counters[TRAIL]]:
        state.truth[literal] = state.truth[literal ^ 1] = FREE
        search.free[layout.of_column[literal >> 1]] += 1
        search.hashes[layout.of_column[literal >> 1]] -= mix(literal)
    for k in range(search.counters[LOG] - 1, logged - 1, -1):
        row = log[k, _PLACE]
        search.hashes[rows[row, _PLACE]] += log[k, _HASH] - rows[row, _HASH]
        for field in range(_PLACE):
            rows[row, field] = log[k, field]
    search.counters[TRAIL], search.counters[LOG] = trail, logged


@inlined
def _assume(search: Search, layout: Layout, state: Propagation, rows: Rows, literal: int) -> bool:
    """Make a free literal true, with all that it forces. Returns whether the rows still hold."""
    heard = search.counters[LOG]
    _assign(search, layout, state, literal)
    while heard < search.counters[LOG]:
        row, before, heard = search.log[heard, _PLACE], search.log[heard, _SLACK], heard + 1
        slack = search.rows[row, _SLACK]
        if slack < 0:
            return False
        if slack < before and slack < state.heaviest[row] and search.rows[row, _EXCESS] > 0:
            search.counters[WORK] += np.int64(rows.starts[row + 1] - rows.starts[row]) >> 3
            for k in range(rows.starts[row], rows.starts[row + 1]):
                if state.truth[rows.literals[k]] == FREE and rows.weights[k] > slack:
                    _assign(search, layout, state, rows.literals[k] ^ 1)
    return True


@inlined
def _push_children(search: Search, layout: Layout, at: int, key: int) -> None:
    """The last and largest subtree has what is left of the key, so a long chain is never summed."""
    key, child, last = key - search.hashes[at], at + 1, layout.ends[at]
    while child < last:
        if not search.free[child]:  # its children take its place
            key, child = key - search.hashes[child], child + 1
            continue
        own, end = key, layout.ends[child]
        if end < last:
            own = 0
            for below in range(child, end):
                own += search.hashes[below]
            search.counters[WORK] += (end - child) >> 3
        top = search.counters[TASKS]
        search.tasks[top, 0], search.tasks[top, 1], search.counters[TASKS] = child, own, top + 1
        key, child = key - own, end


@inlined
def _tell_factors(search: Search, layout: Layout, at: int, sign: int) -> None:
    """A factor's later variable must know the earlier one's option, so that goes into its key."""
    for link in range(layout.link_starts[at], layout.link_starts[at + 1]):
        if layout.links[link, 0] > at:
            _add_hash(search, layout.links[link, 0], sign * mix(mix(at) + search.chosen[at]))


@inlined
def _close_factors(search: Search, layout: Layout, nodes: Nodes, at: int) -> tuple[int, int]:
    """The product of the cells of the factors that end here, and their share of the key."""
    product, share = ONE, 0
    for link in range(layout.link_starts[at], layout.link_starts[at + 1]):
        other = layout.links[link, 0]
        if other < at:
            offset = search.chosen[at] * layout.links[link, 2] + search.chosen[other] * layout.links[link, 3]
            cell = layout.cells[layout.links[link, 1] + offset]
            if cell == FORBIDDEN:
                cell = nodes.leaves
            elif cell < 0:
                top = search.counters[TERMS]
                search.terms[top, 0] = search.terms[top, 1] = search.terms[top + 1, 0] = ONE
                search.terms[top + 1, 1] = -cell
                cell = add_node(nodes, search.terms, top, top + 2)
            product, share = times(nodes, product, cell), share + mix(mix(other) + search.chosen[other])
    return product, share


@inlined
def _add_term(search: Search, nodes: Nodes, left: int, right: int) -> None:
    if left != nodes.leaves and right != nodes.leaves:
        top = search.counters[TERMS]
        search.terms[top, 0], search.terms[top, 1], search.counters[TERMS] = left, right, top + 1


@inlined
def _begin_option(search: Search, layout: Layout, state: Propagation, rows: Rows, nodes: Nodes) -> bool:
    """Enter the top frame's next option that needs searching, if there is one."""
    frame, counters = search.frames[search.counters[DEPTH]], search.counters
    at = frame[_AT]
    first, paired = layout.option_starts[at], layout.link_starts[at + 1] > layout.link_starts[at]
    for rank in range(frame[_OPTION] + 1, layout.option_starts[at + 1] - first):
        literal, search.chosen[at], frame[_OPTION] = layout.options[first + rank], rank, rank
        if state.truth[literal] == 0:
            continue
        if paired:
            # What lies below does not depend on the factors that end here, so it is searched only once.
            frame[_CELLS], share = _close_factors(search, layout, nodes, at)
            frame[_OPTION_KEY] = frame[_KEY] - share + mix(mix(~at) - rank)
            known = nodes.leaves if frame[_CELLS] == nodes.leaves else find(nodes, at, frame[_OPTION_KEY])
            if known >= 0:
                _add_term(search, nodes, frame[_CELLS], known)
                continue
        counters[TOTAL], frame[_LEAVES], frame[_BELOW] = frame[_KEY], ONE, nodes.leaves
        _tell_factors(search, layout, at, 1)
        if state.truth[literal] == 1 or _assume(search, layout, state, rows, literal):
            for k in range(frame[_TRAIL], counters[TRAIL]):
                if not search.trail[k] & 1:
                    frame[_LEAVES] = times(nodes, frame[_LEAVES], search.trail[k] >> 1)
            frame[_BELOW] = ONE
            _push_children(search, layout, at, counters[TOTAL])
        return True
    return False


@inlined
def _end_option(search: Search, layout: Layout, state: Propagation, nodes: Nodes) -> None:
    frame, counters = search.frames[search.counters[DEPTH]], search.counters
    at, left, right = frame[_AT], frame[_LEAVES], frame[_BELOW]
    _undo(search, layout, state, frame[_TRAIL], frame[_LOG])
    counters[TASKS] = frame[_TASKS]
    if layout.link_starts[at + 1] > layout.link_starts[at]:
        _tell_factors(search, layout, at, -1)
        left, right = frame[_CELLS], times(nodes, left, right)
        remember(nodes, at, frame[_OPTION_KEY], right)
    _add_term(search, nodes, left, right)


@compiled
def resume(search: Search, layout: Layout, state: Propagation, rows: Rows, nodes: Nodes, budget: int) -> int:
    """Go on, and return the root. Returns -1 if `nodes` need more room first, or the work passes `budget`."""
    counters = search.counters
    if counters[WORK] == 0:
        for row in range(len(rows.bounds)):
            search.rows[row, _HASH] = _hash_of_row(search, row)
            _add_hash(search, search.rows[row, _PLACE], search.rows[row, _HASH])
        search.frames[0, _KEY] = counters[TOTAL]
    while has_room(nodes) and counters[WORK] < budget:
        frame = search.frames[counters[DEPTH]]
        counters[WORK] += 1
        if counters[TASKS] > frame[_TASKS] and frame[_BELOW] != nodes.leaves:
            counters[TASKS] -= 1
            at, key = search.tasks[counters[TASKS], 0], search.tasks[counters[TASKS], 1]
            known = find(nodes, at, key)
            if known >= 0:
                frame[_BELOW] = times(nodes, frame[_BELOW], known)
            else:
                counters[DEPTH] += 1
                frame = search.frames[counters[DEPTH]]
                frame[_AT], frame[_KEY], frame[_OPTION], frame[_LOG] = at, key, -1, counters[LOG]
                frame[_TRAIL], frame[_TASKS], frame[_TERMS] = (
                    counters[TRAIL],
                    counters[TASKS],
                    counters[TERMS],
                )
            continue
        if frame[_OPTION] >= 0:
            _end_option(search, layout, state, nodes)
        if not _begin_option(search, layout, state, rows, nodes):
            node = add_node(nodes, search.terms, frame[_TERMS], counters[TERMS])
            if counters[DEPTH] == 0:
                return node
            remember(nodes, frame[_AT], frame[_KEY], node)
            counters[WORK] += counters[TERMS] - frame[_TERMS]
            counters[TERMS], counters[DEPTH] = frame[_TERMS], counters[DEPTH] - 1
            above = search.frames[counters[DEPTH]]
            above[_BELOW] = times(nodes, above[_BELOW], node)
    return -1
