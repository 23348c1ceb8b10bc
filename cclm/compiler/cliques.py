"""Tightens each part by growing its exclusions into cliques.

Two literals conflict when they cannot both be true, directly or through a chain of implications.
A set of literals in pairwise conflict sums to at most 1. That one rule merges `a + b <= 1` pairs,
and also lifts implications: `x -> y` is a conflict of `x` with `not y`, so variables that exclude
each other and all imply `y` come to sum to at most `y`. No answer is lost or gained.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from cclm.arrays import Ints, compiled
from cclm.compiler.parts import Parts
from cclm.compiler.program import TOLERANCE, Rows

# Sets of literals are bit sets, so their cost is quadratic. Larger parts are left as they are.
MAX_COLUMNS = 4096
MAX_CLIQUE_WORDS = 1 << 22
GROWTH = 4  # the most by which a part's entries may multiply
SWEEPS = 6

_OTHER, _AT_MOST_ONE, _STAR = range(3)
_EVEN = 0x5555555555555555


@compiled(inline="always")
def _add(bits: Ints, owner: int, literal: int) -> None:
    bits[owner, literal >> 6] |= 1 << (literal & 63)


@compiled(inline="always")
def _has(bits: Ints, owner: int, literal: int) -> bool:
    return (bits[owner, literal >> 6] >> (literal & 63)) & 1 == 1


@compiled
def tighten(parts: Parts) -> Parts:
    rows = parts.rows
    room = (GROWTH + 3) * len(rows.literals) + 1
    new = Rows(
        np.empty(room, np.int64),
        np.empty(room, np.int64),
        np.empty(room),
        np.empty(room),
        np.empty(room, np.int64),
    )
    new.starts[0] = 0
    row_starts = np.zeros_like(parts.row_starts)
    for part in range(len(row_starts) - 1):
        columns = parts.column_starts[part + 1] - parts.column_starts[part]
        first, last = parts.row_starts[part], parts.row_starts[part + 1]
        row_starts[part + 1] = _tighten_part(rows, first, last, columns, new, row_starts[part])
    count = row_starts[-1]
    entries = new.starts[count]
    new = Rows(
        new.starts[: count + 1],
        new.literals[:entries],
        new.weights[:entries],
        new.bounds[:count],
        new.instance[:count],
    )
    return Parts(parts.column_starts, row_starts, parts.columns, parts.scores, new)


@compiled(inline="always")
def _shape(rows: Rows, row: int) -> tuple[int, int]:
    """Whether the row says "at most one" or "this literal excludes the rest", and that literal's entry.

    The entry is complemented where the row says more besides.
    """
    heaviest, lightest, second, total = rows.starts[row], np.inf, np.inf, 0.0
    for k in range(rows.starts[row], rows.starts[row + 1]):
        weight = rows.weights[k]
        heaviest = k if weight > rows.weights[heaviest] else heaviest
        lightest, second = min(lightest, weight), min(second, max(lightest, weight))
        total += weight
    bound, most = rows.bounds[row] + TOLERANCE, rows.weights[heaviest]
    if most > bound or most + lightest <= bound:
        return _OTHER, heaviest
    if lightest + second > bound:
        return _AT_MOST_ONE, heaviest
    return _STAR, heaviest if total - most <= bound else ~heaviest


@compiled
def _tighten_part(rows: Rows, first: int, last: int, columns: int, new: Rows, count: int) -> int:
    """Append the tightened rows `first:last` to the `count` rows in `new`, and return the new count."""
    words, entries = (columns + 31) >> 5, rows.starts[last] - rows.starts[first]
    small = columns <= MAX_COLUMNS and entries * words <= MAX_CLIQUE_WORDS and last - first > 1
    direct = np.zeros((2 * columns * small + 1, words), np.int64)  # its last row is scratch
    shapes, hubs = np.full(last - first, _OTHER), np.zeros(last - first, np.int64)
    for row in range(first, last):
        start, end = rows.starts[row], rows.starts[row + 1]
        shape, hub = _shape(rows, row) if small else (_OTHER, 0)
        if shape == _OTHER or hub < 0:  # cliques will not say all that it says
            at = new.starts[count]
            for k in range(start, end):
                new.literals[at + k - start], new.weights[at + k - start] = rows.literals[k], rows.weights[k]
            new.starts[count + 1], new.bounds[count] = at + end - start, rows.bounds[row]
            new.instance[count] = rows.instance[row]
            count += 1
        hub = rows.literals[max(hub, ~hub)]
        shapes[row - first], hubs[row - first] = shape, hub
        if shape == _STAR or (shape == _AT_MOST_ONE and end - start == 2):
            for k in range(start, end):
                if rows.literals[k] != hub:
                    _add(direct, hub, rows.literals[k])
                    _add(direct, rows.literals[k], hub)
        elif shape == _AT_MOST_ONE:
            for word in range(words):
                direct[-1, word] = 0
            for k in range(start, end):
                _add(direct, -1, rows.literals[k])
            for k in range(start, end):
                literal = rows.literals[k]
                for word in range(words):
                    direct[literal, word] |= direct[-1, word]
                direct[literal, literal >> 6] &= ~(1 << (literal & 63))
    if not small:
        return count

    conflicts = _closure(direct)
    cliques = np.empty((entries, words), np.int64)
    latest = np.full(2 * columns, -1)  # a list for each literal, of its entries in cliques
    earlier, owner = np.empty((GROWTH + 3) * entries, np.int64), np.empty((GROWTH + 3) * entries, np.int64)
    candidates = np.empty(words, np.int64)
    made, base = 0, new.starts[count]
    for row in range(first, last):
        shape, hub = shapes[row - first], hubs[row - first]
        start, end = rows.starts[row], rows.starts[row + 1]
        for seed in range(start, end if shape == _STAR else start + (shape == _AT_MOST_ONE)):
            at = stop = new.starts[count]
            if shape == _AT_MOST_ONE:
                for k in range(start, end):
                    new.literals[stop] = rows.literals[k]
                    stop += 1
            elif rows.literals[seed] == hub:
                continue
            else:
                new.literals[at], new.literals[at + 1] = hub, rows.literals[seed]
                stop += 2
            entry, covered = latest[new.literals[stop - 1]], False
            while entry >= 0 and not covered:
                covered = True
                for k in range(at, stop - 1):
                    if not _has(cliques, owner[entry], new.literals[k]):
                        covered = False
                        break
                entry = earlier[entry]
            if covered:
                continue
            for word in range(words):
                near, common = 0, -1
                for k in range(at, stop):
                    near |= direct[new.literals[k], word]
                    common &= conflicts[new.literals[k], word]
                candidates[word], cliques[made, word] = near & common, 0
            for word in range(words):
                while candidates[word] and stop - base < GROWTH * entries:
                    literal = 64 * word + trailing_zeros(candidates[word])
                    new.literals[stop] = literal
                    stop += 1
                    for later in range(word, words):
                        candidates[later] &= conflicts[literal, later]
            for k in range(at, stop):
                literal = new.literals[k]
                _add(cliques, made, literal)
                new.weights[k], owner[k - base], earlier[k - base] = 1.0, made, latest[literal]
                latest[literal] = k - base
            new.starts[count + 1], new.bounds[count], new.instance[count] = stop, 1.0, rows.instance[row]
            count, made = count + 1, made + 1
    return count


@compiled
def _closure(direct: Ints) -> Ints:
    """Add the conflicts that follow from chains: if `a` conflicts with `b`, it inherits those of `not b`."""
    literals, words = len(direct) - 1, direct.shape[1]
    conflicts, passes_on = direct.copy(), np.zeros(words, np.int64)
    for literal in range(literals):
        for word in range(words):
            passes_on[word] |= direct[literal, word]
    for word in range(words):
        passes_on[word] = ((passes_on[word] & _EVEN) << 1) | ((passes_on[word] >> 1) & _EVEN)
    changed, visited, clock = np.ones(literals, np.int64), np.zeros(literals, np.int64), 1
    for _ in range(SWEEPS):
        before = clock
        for literal in range(literals):
            grew = 0
            for word in range(words):
                bits = direct[literal, word] & passes_on[word]
                while bits:
                    implied = (64 * word + trailing_zeros(bits)) ^ 1
                    bits &= bits - 1
                    if changed[implied] > visited[literal]:
                        for k in range(words):
                            grew |= conflicts[implied, k] & ~conflicts[literal, k]
                            conflicts[literal, k] |= conflicts[implied, k]
            visited[literal] = clock
            if grew:
                changed[literal] = clock = clock + 1
        if clock == before:
            break
    for literal in range(literals):  # a column stands in a clique once
        conflicts[literal, literal >> 6] &= ~(3 << (literal & 62))
    return conflicts
