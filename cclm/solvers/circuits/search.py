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
from cclm.support.arrays import Ints
from cclm.support.jit import compiled, inlined

DEPTH, TASKS, TRAIL, TERMS, TOTAL, WORK = range(6)  # the places in `Search.counters`
# The places in a frame. It is for one variable, and one of its options at a time.
_AT, _KEY, _OPTION, _OPTION_KEY, _TRAIL, _TASKS, _TERMS, _LEAVES, _BELOW, _CELLS, FRAME = range(11)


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
    free: Ints  # how many columns at each position
    chosen: Ints  # the rank of the option at each position
    hashes: Ints  # summed by position
    row_hashes: Ints


def new_search(layout: Layout, free: Ints, columns: int) -> Search:
    size = len(layout.ends)
    frames, tasks, terms = (
        np.zeros(shape, np.int64) for shape in ((size, FRAME), (size, 2), (2 * columns, 2))
    )
    rest = (np.zeros(length, np.int64) for length in (size, size, len(layout.of_row)))
    frames[0, _OPTION] = -1
    return Search(np.zeros(6, np.int64), frames, tasks, terms, np.zeros(columns, np.int64), free, *rest)


@inlined
def _add_hash(search: Search, at: int, change: int) -> None:
    search.hashes[at] += change
    search.counters[TOTAL] += change


@inlined
def _rehash(search: Search, layout: Layout, state: Propagation, row: int) -> None:
    new = mix(mix(~row) + int(state.slack[row])) if state.excess[row] > 0 else 0
    _add_hash(search, layout.of_row[row], new - search.row_hashes[row])
    search.row_hashes[row] = new


@inlined
def _apply(search: Search, layout: Layout, state: Propagation, literal: int, sign: int) -> None:
    """Make a literal true or, with a `sign` of -1, free again."""
    state.truth[literal], state.truth[literal ^ 1] = (1, 0) if sign > 0 else (FREE, FREE)
    search.free[layout.of_column[literal >> 1]] -= sign
    _add_hash(search, layout.of_column[literal >> 1], sign * mix(literal))
    first, middle = state.use_starts[literal & ~1], state.use_starts[literal | 1]
    last = state.use_starts[(literal | 1) + 1]
    for use in range(first, last):
        row = np.int64(state.use_rows[use])
        was_live = state.excess[row] > 0
        if (use >= middle) == (literal & 1):
            state.slack[row] -= sign * state.use_weights[use]
        else:
            state.excess[row] -= sign * state.use_weights[use]
        if was_live or state.excess[row] > 0:
            _rehash(search, layout, state, row)
    search.counters[WORK] += 1 + np.int64(last - first)


@inlined
def _assume(search: Search, layout: Layout, state: Propagation, rows: Rows, literal: int) -> bool:
    """Make a free literal true, with all that it forces. Returns whether the rows still hold."""
    heard = end = search.counters[TRAIL]
    search.trail[end], end, holds = literal, end + 1, True
    _apply(search, layout, state, literal, 1)
    while heard < end and holds:
        literal, heard = search.trail[heard], heard + 1
        for use in range(state.use_starts[literal], state.use_starts[literal + 1]):
            row = state.use_rows[use]
            holds &= state.slack[row] >= 0
            if holds and state.excess[row] > 0 and state.heaviest[row] > state.slack[row]:
                search.counters[WORK] += (rows.starts[row + 1] - rows.starts[row]) // 4
                for k in range(rows.starts[row], rows.starts[row + 1]):
                    if state.truth[rows.literals[k]] == FREE and rows.weights[k] > state.slack[row]:
                        search.trail[end], end = rows.literals[k] ^ 1, end + 1
                        _apply(search, layout, state, rows.literals[k] ^ 1, 1)
    search.counters[TRAIL] = end
    return holds


@inlined
def _push_children(search: Search, layout: Layout, at: int, key: int) -> None:
    """The last and largest subtree has what is left of the key, so a long chain is never summed."""
    key, child = key - search.hashes[at], at + 1
    while child < layout.ends[at]:
        own, end = key, layout.ends[child]
        if end < layout.ends[at]:
            own = 0
            for below in range(child, end):
                own += search.hashes[below]
            search.counters[WORK] += (end - child) // 8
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
        before, frame[_LEAVES], frame[_BELOW] = counters[TOTAL], ONE, nodes.leaves
        _tell_factors(search, layout, at, 1)
        if state.truth[literal] == 1 or _assume(search, layout, state, rows, literal):
            for k in range(frame[_TRAIL], counters[TRAIL]):
                if not search.trail[k] & 1:
                    frame[_LEAVES] = times(nodes, frame[_LEAVES], search.trail[k] >> 1)
            frame[_BELOW] = ONE
            _push_children(search, layout, at, frame[_KEY] + counters[TOTAL] - before)
        return True
    return False


@inlined
def _end_option(search: Search, layout: Layout, state: Propagation, nodes: Nodes) -> None:
    frame, counters = search.frames[search.counters[DEPTH]], search.counters
    at, left, right = frame[_AT], frame[_LEAVES], frame[_BELOW]
    for k in range(frame[_TRAIL], counters[TRAIL]):
        _apply(search, layout, state, search.trail[k], -1)
    counters[TRAIL], counters[TASKS] = frame[_TRAIL], frame[_TASKS]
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
            _rehash(search, layout, state, row)
        search.frames[0, _KEY] = counters[TOTAL]
    while has_room(nodes) and counters[WORK] < budget:
        frame = search.frames[counters[DEPTH]]
        counters[WORK] += 1
        if counters[TASKS] > frame[_TASKS] and frame[_BELOW] != nodes.leaves:
            counters[TASKS] -= 1
            at, key = search.tasks[counters[TASKS], 0], search.tasks[counters[TASKS], 1]
            if not search.free[at] and layout.link_starts[at] == layout.link_starts[at + 1]:
                _push_children(search, layout, at, key)
                continue
            known = find(nodes, at, key)
            if known >= 0:
                frame[_BELOW] = times(nodes, frame[_BELOW], known)
            else:
                counters[DEPTH] += 1
                frame = search.frames[counters[DEPTH]]
                frame[_AT], frame[_KEY], frame[_OPTION] = at, key, -1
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
