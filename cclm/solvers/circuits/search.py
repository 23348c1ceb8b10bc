"""AND/OR search with caching, whose trace is a circuit (Dechter and Mateescu, 2007).

It branches on a variable, propagates, and takes the subtrees below one by one. What is left of a subtree
is known by the sum of its hashes in `assignment.py`.
"""

from typing import NamedTuple

import numpy as np

from cclm.solvers.circuits.assignment import LOG, TOTAL, TRAIL, WORK, Assignment, add_hash, assume, undo
from cclm.solvers.circuits.factors import FORBIDDEN
from cclm.solvers.circuits.nodes import ONE, Nodes, add_node, find, has_room, mix, remember, times
from cclm.support.arrays import PLACE, Ints, ints, unsigned
from cclm.support.jit import compiled, inlined

DEPTH, TASKS, TERMS = range(3)  # the places in `Search.counters`
# The places in a frame. It is for one variable, and one of its options at a time.
_AT, _KEY, _OPTION, _OPTION_KEY, _TRAIL, _LOG, _TASKS, _TERMS, _LEAVES, _BELOW, _CELLS, FRAME = range(12)
WORK_A_STEP = 6  # visits to a literal or a row


class Layout(NamedTuple):
    """Variables by their position in the pseudo-tree. Position 0 is above them all."""

    ends: Ints  # of each subtree
    option_starts: Ints
    options: Ints  # literals
    link_starts: Ints
    # For each variable's pairwise factors: the other's position, the first cell, and both strides.
    links: Ints
    cells: Ints
    leaves: Ints  # of each column


class Search(NamedTuple):
    counters: Ints
    frames: Ints
    tasks: Ints  # the position and key of subtrees that are still to be taken
    terms: Ints  # the two halves of each option that is done, until its variable is
    chosen: Ints  # the rank of the option at each position


def new_search(layout: Layout, state: Assignment) -> Search:
    size = len(layout.ends)
    frames = np.zeros((size, FRAME), np.int64)
    frames[0, _OPTION], frames[0, _KEY] = -1, state.counters[TOTAL]
    return Search(np.zeros(3, np.int64), frames, ints((size, 2)), ints((len(state.truth), 2)), ints(size))


@inlined
def _push_children(search: Search, layout: Layout, state: Assignment, at: int) -> None:
    """The last and largest subtree has what is left of the key, so a long chain is never summed."""
    key, child, last = state.counters[TOTAL] - state.hashes[at], at + 1, layout.ends[at]
    while child < last:
        if not state.hashes[unsigned(child)]:  # its children take its place
            child += 1
            continue
        own, end = key, layout.ends[unsigned(child)]
        if end < last:
            own = 0
            for below in range(unsigned(child), unsigned(end)):
                own += state.hashes[below]
            state.counters[WORK] += (end - child) >> 2
        top = unsigned(search.counters[TASKS])
        search.tasks[top, 0], search.tasks[top, 1] = child, own
        key, child, search.counters[TASKS] = key - own, end, search.counters[TASKS] + 1
        if not key:
            break


@inlined
def _tell_factors(search: Search, layout: Layout, state: Assignment, at: int, sign: int) -> None:
    """A factor's later variable must know the earlier one's option, so that goes into its key."""
    for link in range(layout.link_starts[at], layout.link_starts[at + 1]):
        if layout.links[link, 0] > at:
            add_hash(state, layout.links[link, 0], sign * mix(mix(at) + search.chosen[at]))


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
    top = unsigned(search.counters[TERMS])
    search.terms[top, 0], search.terms[top, 1] = left, right
    search.counters[TERMS] += (left != nodes.leaves) & (right != nodes.leaves)


@inlined
def _begin_option(search: Search, layout: Layout, state: Assignment, nodes: Nodes, frame: Ints) -> bool:
    """Enter the top frame's next option that needs searching, if there is one."""
    at = PLACE(frame[_AT])
    first, paired = layout.option_starts[at], layout.link_starts[at + 1] > layout.link_starts[at]
    for rank in range(frame[_OPTION] + 1, layout.option_starts[at + 1] - first):
        literal, frame[_OPTION] = layout.options[unsigned(first + rank)], rank
        if state.truth[literal] == 0:
            continue
        state.counters[TOTAL] = frame[_KEY]
        if paired:
            # What lies below does not depend on the factors that end here, so it is searched only once.
            search.chosen[at] = rank
            frame[_CELLS], share = _close_factors(search, layout, nodes, at)
            frame[_OPTION_KEY] = frame[_KEY] - share + mix(mix(-1 - at) - rank)
            known = nodes.leaves if frame[_CELLS] == nodes.leaves else find(nodes, at, frame[_OPTION_KEY])
            if known >= 0:
                _add_term(search, nodes, frame[_CELLS], known)
                continue
            _tell_factors(search, layout, state, at, 1)
        leaves, frame[_BELOW] = ONE, nodes.leaves
        if state.truth[literal] == 1 or assume(state, literal):
            for k in range(unsigned(frame[_TRAIL]), unsigned(state.counters[TRAIL])):
                if not state.trail[k] & 1:
                    leaves = times(nodes, leaves, layout.leaves[state.trail[k] // 2])
            frame[_BELOW] = ONE
            _push_children(search, layout, state, at)
        frame[_LEAVES] = leaves
        return True
    return False


@inlined
def _end_option(search: Search, layout: Layout, state: Assignment, nodes: Nodes, frame: Ints) -> None:
    at, left, right = PLACE(frame[_AT]), frame[_LEAVES], frame[_BELOW]
    undo(state, frame[_TRAIL], frame[_LOG])
    search.counters[TASKS] = frame[_TASKS]
    if layout.link_starts[at + 1] > layout.link_starts[at]:
        _tell_factors(search, layout, state, at, -1)
        left, right = frame[_CELLS], times(nodes, left, right)
        remember(nodes, at, frame[_OPTION_KEY], right)
    _add_term(search, nodes, left, right)


@compiled
def resume(search: Search, layout: Layout, state: Assignment, nodes: Nodes, budget: int) -> int:
    """Go on, and return the root. Returns -1 if `nodes` need more room first, or the work passes `budget`."""
    counters, work = search.counters, state.counters
    while has_room(nodes) and work[WORK] < budget:
        frame = search.frames[unsigned(counters[DEPTH])]
        work[WORK] += WORK_A_STEP
        if counters[TASKS] > frame[_TASKS] and frame[_BELOW] != nodes.leaves:
            counters[TASKS] -= 1
            at, key = search.tasks[unsigned(counters[TASKS]), 0], search.tasks[unsigned(counters[TASKS]), 1]
            known = find(nodes, at, key)
            if known >= 0:
                frame[_BELOW] = times(nodes, frame[_BELOW], known)
                continue
            counters[DEPTH] += 1
            frame = search.frames[unsigned(counters[DEPTH])]
            frame[_AT], frame[_KEY], frame[_OPTION] = at, key, -1
            frame[_TRAIL], frame[_LOG] = work[TRAIL], work[LOG]
            frame[_TASKS], frame[_TERMS] = counters[TASKS], counters[TERMS]
        elif frame[_OPTION] >= 0:
            _end_option(search, layout, state, nodes, frame)
        if not _begin_option(search, layout, state, nodes, frame):
            node = add_node(nodes, search.terms, frame[_TERMS], counters[TERMS])
            if counters[DEPTH] == 0:
                return node
            remember(nodes, frame[_AT], frame[_KEY], node)
            work[WORK] += WORK_A_STEP * (counters[TERMS] - frame[_TERMS])
            counters[TERMS], counters[DEPTH] = frame[_TERMS], counters[DEPTH] - 1
            above = search.frames[unsigned(counters[DEPTH])]
            above[_BELOW] = times(nodes, above[_BELOW], node)
    return -1
