"""The search for a small, tangled program, whose trace is an ordered decision diagram.

Where nothing falls apart into subtrees, `search.py` spends its time on propagating and undoing. Here a
state is a few words that are copied, never undone: a bit for each free literal, and two bytes for each row.
"""

from typing import NamedTuple

import numpy as np

from cclm.ilp.cliques import lowest_bit
from cclm.ilp.program import Rows
from cclm.solvers.circuits.assignment import WORK, clashes, numbering, renumbered
from cclm.solvers.circuits.nodes import ONE, Nodes, add_node, find, has_room, mix, remember, times
from cclm.support.arrays import PLACE, Ints, ints, unsigned
from cclm.support.jit import compiled, inlined

_DEPTH = 0  # in `Diagram.counters`, beside WORK
_LITERAL, _KEY, _STATE, _LEAVES, _TERMS, _FRAME = range(6)  # of a frame, which is for one column
_FIRST, _LAST, _HASH, _TOUCHED, _USES, _FIELDS = range(6)  # of a literal; a row has the first two
_MOST_COLUMNS, _MOST_ROWS = 1024, 4 * 63
# A row's bytes count its true and its false literals. The first gets to this when the row has no slack
# left, and the second when it can no longer break. Four rows share a word.
_FULL = 64
_EACH_ROW, _EACH_COLUMN = 0x0001000100010001, 0x5555555555555555
_WORK_AN_OPTION, _WORK_A_LITERAL = 20, 4


class Diagram(NamedTuple):
    """Literals are numbered in the order of branching."""

    counters: Ints
    frames: Ints
    terms: Ints  # the two halves of each option that is done, until its column is
    trail: Ints  # the leaves that an option makes true
    states: Ints  # the words of the free literals, and then each word of the rows with its hash
    sets: Ints  # of literals: what each literal implies, then what each full row forces, and last all
    literals: Ints  # the words that each set spans, the words of the rows that it touches, and so on
    uses: Ints  # a place in a state, and what is added to it
    leaves: Ints  # of each literal


class Counts(NamedTuple):
    """A program as a diagram takes it."""

    pairs: Ints  # of literals that clash
    rows: Rows  # short, and with weights of 1
    leaves: Ints  # of each column

    def in_order(self, columns: Ints) -> "Counts":
        """With these columns alone, which must be all that it uses."""
        return Counts(numbering(columns)[self.pairs], renumbered(self.rows, columns), self.leaves[columns])

    def implications(self) -> Ints:
        """For each literal, the set of itself and all that it forces through pairs."""
        pairs, every = self.pairs, np.arange(2 * len(self.leaves))
        sets = np.zeros((len(every), (len(every) + 63) // 64), np.int64)
        _include(sets, np.append(pairs, every), np.append(pairs[::-1] ^ 1, every))
        is_used = np.bincount(pairs.ravel(), minlength=len(every)) > 0
        _close(sets, every[is_used & is_used[every ^ 1]])
        return sets


def as_counts(rows: Rows, leaves: Ints, columns: Ints) -> Counts | None:
    """None unless it is small enough. `rows` hold the `columns` alone, and can break."""
    if not 0 < len(columns) <= _MOST_COLUMNS:
        return None
    pairs, counted = clashes(rows, _FULL)
    rows = rows.select(counted)
    if len(rows.bounds) > _MOST_ROWS or rows.is_weighted() or (rows.lengths() > _FULL).any():
        return None
    return Counts(pairs, rows, leaves).in_order(columns)


def new_diagram(program: Counts) -> Diagram:
    """It branches on the columns in order."""
    rows, width, count = program.rows, len(program.leaves), 2 * len(program.leaves)
    lasts = np.maximum.reduceat(rows.literals, rows.starts[:-1])
    rows = rows.select(lasts.argsort(kind="stable"))  # so that the rows of a literal tend to share a word
    owners, height = rows.owners(), len(rows.bounds)
    sets = program.implications()
    sets = np.vstack([sets, np.zeros((height + 1, sets.shape[1]), np.int64)])
    _include(sets, count + owners, rows.literals ^ 1)
    _include(sets, -1, np.arange(count))
    words, row_words = sets.shape[1], (height + 3) // 4

    counts = np.zeros((count + 1, 4 * row_words, 2), np.uint8)  # what each literal adds, and last the start
    counts[rows.literals, owners, 0] = counts[rows.literals ^ 1, owners, 1] = 1
    counts[-1, :height] = _FULL - np.column_stack([rows.bounds, rows.lengths() - rows.bounds])
    added = counts.reshape(count + 1, -1).view(np.int64)
    users, used = added[:-1].nonzero()
    literals = np.zeros((len(sets), _FIELDS), np.int64)
    literals[:, _FIRST], literals[:, _LAST] = (sets != 0).argmax(1), words - (sets != 0)[:, ::-1].argmax(1)
    literals[:count, _TOUCHED] = (added[:-1] != 0) @ (1 << np.arange(row_words))
    literals[:, _USES] = users.searchsorted(np.arange(len(sets)))
    diagram = Diagram(
        counters=np.zeros(WORK + 1, np.int64),
        frames=np.zeros((width, _FRAME), np.int64),
        terms=ints((count, 2)),
        trail=ints(count),
        states=ints((width + 1, words + 2 * row_words)),
        sets=sets,
        literals=literals,
        uses=np.column_stack([words + 2 * used, added[users, used]]),
        leaves=program.leaves.repeat(2).astype(PLACE),
    )
    diagram.states[0, :words], diagram.states[0, words::2] = sets[-1], added[-1]
    _start_hashes(diagram)
    return diagram


def _include(sets: Ints, owners: Ints | int, members: Ints) -> None:
    np.bitwise_or.at(sets.ravel(), owners * sets.shape[1] + (members >> 6), 1 << (members & 63))


@compiled
def _close(sets: Ints, middles: Ints) -> None:
    """Warshall's algorithm, through the literals that both imply and are implied."""
    for middle in middles:
        for literal in range(len(sets)):
            if sets[literal, middle >> 6] >> (middle & 63) & 1:
                for word in range(sets.shape[1]):
                    sets[literal, word] |= sets[middle, word]


@inlined
def _hash_of_rows(counts: int, at: int) -> int:
    """Of the true literals of the rows that can still break."""
    return mix((counts & (~counts >> 14 & _EACH_ROW) * 127) | at << 7)


@compiled
def _start_hashes(diagram: Diagram) -> None:
    for literal in range(len(diagram.leaves)):
        diagram.literals[literal, _HASH] = mix(~(literal >> 1))
    for at in range(diagram.sets.shape[1], diagram.states.shape[1], 2):
        diagram.states[0, at + 1] = _hash_of_rows(diagram.states[0, at], at)


@inlined
def _follow(diagram: Diagram, state: Ints, literal: int, length: int) -> tuple[int, int, int]:
    """Make a literal's set true. Returns the change in the key, the words touched, and the trail's length."""
    literals, change, touched, work = diagram.literals, 0, 0, 0
    for word in range(literals[unsigned(literal), _FIRST], literals[unsigned(literal), _LAST]):
        new = diagram.sets[unsigned(literal), unsigned(word)] & state[unsigned(word)]
        state[unsigned(word)] &= ~(((new | new >> 1) & _EACH_COLUMN) * 3)
        while new:
            true, new = PLACE(64 * word + lowest_bit(new)), new & new - 1
            change, touched = change + literals[true, _HASH], touched | literals[true, _TOUCHED]
            diagram.trail[unsigned(length)] = diagram.leaves[true]
            length, work = length + 1 - (true & 1), work + _WORK_A_LITERAL
            for k in range(unsigned(literals[true, _USES]), unsigned(literals[unsigned(true + 1), _USES])):
                state[unsigned(diagram.uses[k, 0])] += diagram.uses[k, 1]
    diagram.counters[WORK] += work
    return change, touched, length


@inlined
def _first_free(diagram: Diagram, state: Ints, of: int, word: int) -> int:
    """The first free literal of a set from this word on, or -1."""
    while word < diagram.sets.shape[1]:
        free = diagram.sets[unsigned(of), unsigned(word)] & state[unsigned(word)]
        if free:
            return 64 * word + lowest_bit(free)
        word += 1
    return -1


@inlined
def _assume(diagram: Diagram, nodes: Nodes, state: Ints, literal: int, key: int) -> tuple[int, int]:
    """Make a free literal true, with all that it forces. Returns the product of the leaves, and the key."""
    unseen = length = 0
    while literal >= 0:
        # A free literal's set can clash with the state only by clashing with itself.
        if diagram.sets[unsigned(literal), unsigned(literal >> 6)] >> ((literal & 63) ^ 1) & 1:
            return nodes.leaves, key
        change, touched, length = _follow(diagram, state, literal, length)
        key, unseen, literal = key + change, unseen | touched, -1
        while unseen and literal < 0:
            word = lowest_bit(unseen)
            at = PLACE(diagram.sets.shape[1] + 2 * word)
            full = state[at] >> 6 & ~state[at] >> 14 & _EACH_ROW
            if not full:
                own, unseen = _hash_of_rows(state[at], at), unseen & unseen - 1
                key, state[at + 1] = key + own - state[at + 1], own
            elif state[at] >> lowest_bit(full) & _FULL - 1:  # it is more than full
                return nodes.leaves, key
            else:
                row = len(diagram.leaves) + 4 * word + (lowest_bit(full) >> 4)
                literal = _first_free(diagram, state, row, diagram.literals[unsigned(row), _FIRST])
    product = ONE
    for k in range(length):
        product = times(nodes, product, diagram.trail[k])
    return product, key


@compiled
def resume(diagram: Diagram, nodes: Nodes, budget: int) -> int:
    """Like `search.resume`. A column is tried true on a copy of its state, and then false on the state."""
    counters, terms = diagram.counters, diagram.terms
    while has_room(nodes) and counters[WORK] < budget:
        depth, counters[WORK] = counters[_DEPTH], counters[WORK] + _WORK_AN_OPTION
        frame = diagram.frames[unsigned(depth)]
        literal, level = frame[_LITERAL], frame[_STATE] + 1 - (frame[_LITERAL] & 1)
        state, source = diagram.states[unsigned(level)], diagram.states[unsigned(frame[_STATE])]
        if not literal & 1:
            for k in range(len(state)):
                state[k] = source[k]
        frame[_LEAVES], key = _assume(diagram, nodes, state, literal, frame[_KEY])
        node = nodes.leaves if frame[_LEAVES] == nodes.leaves else find(nodes, 0, key)
        if node < 0:
            node, literal = ONE, _first_free(diagram, state, len(diagram.sets) - 1, literal >> 6)
            if literal >= 0:
                below, counters[_DEPTH] = diagram.frames[unsigned(depth + 1)], depth + 1
                below[_LITERAL], below[_KEY], below[_STATE], below[_TERMS] = (
                    literal,
                    key,
                    level,
                    2 * depth + 2,
                )
                continue
        while True:
            terms[unsigned(frame[_TERMS]), 0], terms[unsigned(frame[_TERMS]), 1] = frame[_LEAVES], node
            frame[_TERMS] += node != nodes.leaves
            if not frame[_LITERAL] & 1:
                break
            node = add_node(nodes, terms, 2 * depth, frame[_TERMS])
            if not depth:
                return node
            remember(nodes, 0, frame[_KEY], node)
            depth -= 1
            frame = diagram.frames[unsigned(depth)]
        frame[_LITERAL], counters[_DEPTH] = frame[_LITERAL] + 1, depth
    return -1
