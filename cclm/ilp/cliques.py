"""Tightens each component by growing its exclusions into cliques.

Two literals conflict when they cannot both be true, directly or through a chain of implications.
A set of literals in pairwise conflict sums to at most 1. That one rule merges `a + b <= 1` pairs,
and also lifts implications: `x -> y` is a conflict of `x` with `not y`, so variables that exclude
each other and all imply `y` come to sum to at most `y`. No answer is lost or gained.
"""

from typing import NamedTuple

import numpy as np

from cclm.ilp.components import Components, largest
from cclm.ilp.program import Rows, empty_rows, first_rows, unsigned_rows
from cclm.support.arrays import Ints, ints
from cclm.support.jit import allocating, called, inlined

# Sets of literals are bit sets, so their cost is quadratic. Larger components are left as they are.
MAX_COLUMNS = 8192
MAX_CLIQUE_WORDS = 1 << 24
GROWTH = 4  # the most by which a component's entries may multiply
SWEEPS = 6

_OTHER, _AT_MOST_ONE, _STAR = range(3)  # in a star, one literal excludes each of the rest
_EVEN = 0x5555555555555555
_DE_BRUIJN = 0x03F79D71B4CB0A89  # its top six bits differ for each shift
_SHIFTS = np.argsort([(_DE_BRUIJN << shift >> 58) & 63 for shift in range(64)])


class _Space(NamedTuple):
    """Scratch space for one component at a time. A set of literals is `words` consecutive integers."""

    direct: Ints  # for each literal, those that one row says it conflicts with
    conflicts: Ints  # and those that chains of rows say
    cliques: Ints
    candidates: Ints
    shapes: Ints  # of each row
    hubs: Ints  # of each row: its heaviest literal
    # For each literal, a linked list of its entries in cliques.
    latest: Ints
    earlier: Ints
    owner: Ints
    # When each literal's conflicts last grew, and when it last took in those of others.
    changed: Ints
    visited: Ints


def tighten(components: Components) -> Components:
    row_starts, rows = _tighten(components.flat())
    return Components(components.column_starts, row_starts, components.columns, components.scores, rows)


@allocating
def _tighten(flat: tuple) -> tuple[Ints, Rows]:
    components = Components(flat[0], flat[1], flat[2], flat[3], unsigned_rows(flat[4]))
    (columns, rows, entries), total = largest(components), len(components.rows.literals)
    literals = 2 * min(columns, MAX_COLUMNS)
    words, room = (literals + 63) >> 6, (GROWTH + 3) * min(entries, MAX_CLIQUE_WORDS)
    bit_sets = ints(literals * words), ints(literals * words), ints(min(entries * words, MAX_CLIQUE_WORDS))
    lists, clocks = (ints(literals), ints(room), ints(room)), (ints(literals), ints(literals))
    space = _Space(*bit_sets, ints(words), ints(rows), ints(rows), *lists, *clocks)
    new = empty_rows(total + len(components.rows.bounds), (GROWTH + 3) * total)
    row_starts = ints(len(components.row_starts))
    _tighten_each(components, space, new, row_starts)
    return row_starts, first_rows(new, row_starts[-1])


@called
def _tighten_each(components: Components, space: _Space, new: Rows, row_starts: Ints) -> None:
    rows, count = components.rows, 0
    row_starts[0] = 0
    for component in range(len(row_starts) - 1):
        literals = 2 * (components.column_starts[component + 1] - components.column_starts[component])
        first, last = components.row_starts[component], components.row_starts[component + 1]
        words, entries = (literals + 63) >> 6, rows.starts[last] - rows.starts[first]
        small = literals <= 2 * MAX_COLUMNS and entries * words <= MAX_CLIQUE_WORDS and last - first > 1
        for row in range(first, last):
            shape, hub, more = _shape(rows, row) if small else (_OTHER, 0, True)
            space.shapes[row - first], space.hubs[row - first] = shape, hub
            if more:
                at = new.starts[count]
                for k in range(rows.starts[row], rows.starts[row + 1]):
                    new.literals[at], new.weights[at] = rows.literals[k], rows.weights[k]
                    at += 1
                new.starts[count + 1], new.bounds[count], new.instance[count] = (
                    at,
                    rows.bounds[row],
                    rows.instance[row],
                )
                count += 1
        if small:
            _read_conflicts(space, rows, first, last, literals, words)
            _follow_chains(space, literals, words)
            count = _cover(space, rows, first, last, words, new, count)
        row_starts[component + 1] = count


@inlined
def _add(sets: Ints, first_word: int, literal: int) -> None:
    sets[first_word + (literal >> 6)] |= 1 << (literal & 63)


@inlined
def lowest_bit(bits: int) -> int:
    return _SHIFTS[((bits & -bits) * _DE_BRUIJN >> 58) & 63]


@inlined
def _shape(rows: Rows, row: int) -> tuple[int, int, bool]:
    """The conflicts that a row states, its heaviest literal, and whether it says anything more."""
    heaviest, lightest, second, total = rows.starts[row], np.inf, np.inf, 0.0
    for k in range(rows.starts[row], rows.starts[row + 1]):
        weight = rows.weights[k]
        heaviest = k if weight > rows.weights[heaviest] else heaviest
        lightest, second = min(lightest, weight), min(second, max(lightest, weight))
        total += weight
    bound, most, hub = rows.bounds[row], rows.weights[heaviest], rows.literals[heaviest]
    if most > bound or most + lightest <= bound:
        return _OTHER, hub, True
    if lightest + second > bound and rows.starts[row + 1] - rows.starts[row] > 2:
        return _AT_MOST_ONE, hub, False
    return _STAR, hub, total - most > bound


@inlined
def _read_conflicts(space: _Space, rows: Rows, first: int, last: int, literals: int, words: int) -> None:
    direct, members = space.direct, space.candidates
    for word in range(literals * words):
        direct[word] = 0
    for row in range(first, last):
        start, end, hub = rows.starts[row], rows.starts[row + 1], space.hubs[row - first]
        if space.shapes[row - first] == _STAR:
            for k in range(start, end):
                if rows.literals[k] != hub:
                    _add(direct, hub * words, rows.literals[k])
                    _add(direct, rows.literals[k] * words, hub)
        elif space.shapes[row - first] == _AT_MOST_ONE:
            for word in range(words):
                members[word] = 0
            for k in range(start, end):
                _add(members, 0, rows.literals[k])
            for k in range(start, end):
                literal = rows.literals[k]
                for word in range(words):
                    direct[literal * words + word] |= members[word]
                direct[literal * words + (literal >> 6)] &= ~(1 << (literal & 63))


@inlined
def _follow_chains(space: _Space, literals: int, words: int) -> None:
    """If `a` conflicts with `b`, it implies `not b`, and so inherits the conflicts of `not b`."""
    direct, conflicts, passes_on, clock = space.direct, space.conflicts, space.candidates, 1
    for word in range(words):
        seen = 0
        for literal in range(literals):
            seen |= direct[literal * words + word]
            conflicts[literal * words + word] = direct[literal * words + word]
        passes_on[word] = ((seen & _EVEN) << 1) | ((seen >> 1) & _EVEN)
    for literal in range(literals):
        space.changed[literal], space.visited[literal], space.latest[literal] = 1, 0, -1
    for _ in range(SWEEPS):
        before = clock
        for literal in range(literals):
            grew, own = 0, literal * words
            for word in range(words):
                bits = direct[own + word] & passes_on[word]
                while bits:
                    implied = (64 * word + lowest_bit(bits)) ^ 1
                    bits &= bits - 1
                    if space.changed[implied] > space.visited[literal]:
                        for k in range(words):
                            grew |= conflicts[implied * words + k] & ~conflicts[own + k]
                            conflicts[own + k] |= conflicts[implied * words + k]
            space.visited[literal] = clock
            if grew:
                space.changed[literal] = clock = clock + 1
        if clock == before:
            break
    for literal in range(literals):  # a column stands in a clique once
        conflicts[literal * words + (literal >> 6)] &= ~(3 << (literal & 62))


@inlined
def _cover(space: _Space, rows: Rows, first: int, last: int, words: int, new: Rows, count: int) -> int:
    """Append a clique for each stated conflict that is not in one yet. Returns the new count of rows."""
    made, base, members = 0, new.starts[count], new.literals
    limit = base + GROWTH * (rows.starts[last] - rows.starts[first])
    for row in range(first, last):
        shape, hub = space.shapes[row - first], space.hubs[row - first]
        start, end = rows.starts[row], rows.starts[row + 1]
        for seed in range(start, end if shape == _STAR else start + (shape == _AT_MOST_ONE)):
            at = stop = new.starts[count]
            if shape == _AT_MOST_ONE:
                for k in range(start, end):
                    members[stop] = rows.literals[k]
                    stop += 1
            elif rows.literals[seed] != hub:
                members[at], members[at + 1], stop = hub, rows.literals[seed], stop + 2
            if stop == at or _is_covered(space, members, at, stop, words):
                continue
            stop = _grow(space, members, at, stop, words, limit)
            for word in range(words):
                space.cliques[made * words + word] = 0
            for k in range(at, stop):
                _add(space.cliques, made * words, members[k])
                new.weights[k], space.owner[k - base], space.earlier[k - base] = (
                    1.0,
                    made,
                    space.latest[members[k]],
                )
                space.latest[members[k]] = k - base
            new.starts[count + 1], new.bounds[count], new.instance[count] = stop, 1.0, rows.instance[row]
            count, made = count + 1, made + 1
    return count


@inlined
def _is_covered(space: _Space, members: Ints, at: int, stop: int, words: int) -> bool:
    entry = space.latest[members[stop - 1]]
    while entry >= 0:
        k, clique = at, space.owner[entry] * words
        while k < stop and (space.cliques[clique + (members[k] >> 6)] >> (members[k] & 63)) & 1:
            k += 1
        if k == stop:
            return True
        entry = space.earlier[entry]
    return False


@inlined
def _grow(space: _Space, members: Ints, at: int, stop: int, words: int, limit: int) -> int:
    """Add direct neighbours that conflict with every member. One further down a chain would be weaker."""
    candidates = space.candidates
    for word in range(words):
        near, common = 0, -1
        for k in range(at, stop):
            near |= space.direct[members[k] * words + word]
            common &= space.conflicts[members[k] * words + word]
        candidates[word] = near & common
    for word in range(words):
        while candidates[word] and stop < limit:
            members[stop] = literal = 64 * word + lowest_bit(candidates[word])
            stop += 1
            for later in range(word, words):
                candidates[later] &= space.conflicts[literal * words + later]
    return stop
