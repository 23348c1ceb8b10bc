"""Weighted sums of literals, one for each binding of a frame, and the rows that they become."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cclm.ilp.program import FALSE, TRUE, Rows, empty_rows, first_rows
from cclm.ilp.scaling import add, to_integers
from cclm.support.arrays import Bools, Floats, Ints, ints, unsigned
from cclm.support.jit import compiled, compiled_for, inlined

_HEAVY = 1e4  # a row whose weights total more may hold a big-M


class Terms(NamedTuple):
    """Adds `weights * literals` to the sum of the bindings `owners`. A constant is a term on TRUE."""

    owners: Ints
    literals: Ints
    weights: Floats

    def select(self, chosen: Bools) -> "Terms":
        return Terms(self.owners[chosen], self.literals[chosen], self.weights[chosen])


_NONE = Terms(ints(0), ints(0), np.empty(0))


def merge(parts: Sequence[Terms]) -> Terms:
    if len(parts) < 2:
        return parts[0] if parts else _NONE
    return Terms(*map(np.concatenate, zip(*parts)))


class Inequality(NamedTuple):
    """`sums <= bound + tolerance` at each binding or, if `strict`, `sums < bound`, which is a whole number.

    The terms are a few runs, each in order of its bindings. A single weight stands for that of every term.
    """

    sums: Terms
    bound: float
    tolerance: float = 0.0
    strict: bool = False


class RowStore:
    """Rows and their bindings, each written after the last, so that they need no stacking."""

    def __init__(self, height: int, entries: int) -> None:
        """It starts with room for so many rows and entries, and grows."""
        self.count = self._used = 0
        self._scratch = _NONE.literals
        self._allocate(height, entries)

    @property
    def rows(self) -> Rows:
        return first_rows(self._rows, self.count)

    def between(self, first: int, last: int) -> tuple[Rows, Ints]:
        return self._rows.between(first, last), self._bindings[first:last]

    def add(self, inequality: Inequality, unless: Ints | None, instance: Ints, columns: int) -> None:
        """The rows that could fail. A row need not hold if its literal in `unless` does."""
        (owners, literals, weights), bound, tolerance, strict = inequality
        guards = _NONE.literals if unless is None else unless
        self._reserve(len(instance) + 3, len(owners) + len(guards))
        if len(self._scratch) < (needed := columns + 2 * len(owners) + 3):
            self._scratch = ints(needed)
        given = owners, literals, weights, guards, instance, self._scratch
        self.count, self._used = _normalise(given, self._space, self.count, columns, bound, tolerance, strict)

    def add_reified(self, rows: Rows, bindings: Ints, literals: Ints) -> None:
        """Two rows for each, which make its literal, a new one, true exactly when it holds."""
        first, entries = self.count, 2 * (len(rows.literals) + len(literals))
        self._reserve(2 * len(literals), entries)
        self.count, self._used, new = first + 2 * len(literals), self._used + entries, self._rows
        _reify(*rows[:4], literals, new.starts[first:], new.literals, new.weights, new.bounds[first:])
        for side in first, first + 1:
            new.instance[side : self.count : 2] = rows.instance
            self._bindings[side : self.count : 2] = bindings

    def _allocate(self, height: int, entries: int) -> None:
        self._rows, self._bindings = empty_rows(height, entries), ints(height)
        self._room, self._space = (height, entries), (*self._rows, self._bindings)

    def _reserve(self, rows: int, entries: int) -> None:
        needed, room = (self.count + rows, self._used + entries), self._room
        if needed[0] > room[0] or needed[1] > room[1]:
            old = *self.rows, self._bindings[: self.count]
            # The sixteenth lets small rules follow a huge one with no copying.
            grown = [
                had if size <= had else max(size + size // 16, 2 * had) for size, had in zip(needed, room)
            ]
            self._allocate(*grown)
            for new, kept in zip(self._space, old):
                new[: len(kept)] = kept


def rows_of(inequality: Inequality, unless: Ints | None, instance: Ints, columns: int) -> tuple[Rows, Ints]:
    """What `RowStore.add` writes, with its bindings."""
    store = RowStore(len(instance) + 3, len(inequality.sums.owners) + len(instance))
    store.add(inequality, unless, instance, columns)
    return store.between(0, store.count)


@compiled_for("(i8[::1], i8[::1], f8[::1], f8[::1], i8[::1], i8[::1], i8[::1], f8[::1], f8[::1])")
def _reify(
    starts: Ints,
    literals: Ints,
    weights: Floats,
    bounds: Floats,
    defined: Ints,
    new_starts: Ints,
    new_literals: Ints,
    new_weights: Floats,
    new_bounds: Floats,
) -> None:
    at = new_starts[0]
    for row in range(len(bounds)):
        for negated in range(2):
            total = 0.0
            for k in range(starts[row], starts[row + 1]):
                new_literals[at], new_weights[at] = literals[k] ^ negated, weights[k]
                at, total = at + 1, total + weights[k]
            big_m = bounds[row] + 1 if negated else total - bounds[row]
            new_literals[at], new_weights[at], at = defined[row] ^ negated, big_m, at + 1
            new_starts[2 * row + negated + 1], new_bounds[2 * row + negated] = at, total


@inlined
def _add_big_m(
    entries: Ints, coefficients: Floats, first: int, end: int, total: float, bound: float, guard: int
) -> tuple[int, float]:
    """Let a row hold whenever `guard` is true. Returns its new end, or -1 if it cannot fail, and bound."""
    for k in range(first, end):
        if entries[k] >> 1 == guard >> 1:  # the row matters only where `guard` is false
            total, bound = total - coefficients[k], bound - coefficients[k] * (entries[k] != guard)
            end -= 1
            entries[k], coefficients[k] = entries[end], coefficients[end]
            break
    entries[end], coefficients[end] = guard ^ 1, total - bound
    return end + 1 if total > bound else -1, total


@inlined
def _divide_by_gcd(coefficients: Floats, first: int, end: int, bound: float) -> tuple[float, float]:
    """Returns the new total and bound."""
    divisor, total = 0, 0.0
    for k in range(first, end):
        divisor = 1 if divisor == 1 else math.gcd(divisor, int(coefficients[k]))
    for k in range(first, end):
        coefficients[k] /= divisor
        total += coefficients[k]
    return total, bound // max(divisor, 1)


@compiled
def _normalise(
    given: tuple,
    space: tuple,
    count: int,
    columns: int,
    limit: float,
    tolerance: float,
    strict: bool,
) -> tuple[int, int]:
    """Merge the runs of terms into rows in normal form, after `count` others. Counts all rows and entries.

    `place` may hold anything: what it says of a column is believed only if the entry there agrees.
    """
    owners, literals, weights, unless, instance, scratch = given
    starts, entries, coefficients, bounds, instances, bindings = space
    place, cursors, exact = scratch[:columns], scratch[columns:], bounds[count + len(instance) :]
    runs, cursors[0], first = 0, 0, starts[count]
    for k in range(1, len(owners)):
        if owners[k] < owners[k - 1]:
            cursors[2 * runs + 1] = cursors[2 * runs + 2] = k
            runs += 1
    cursors[2 * runs + 1] = len(owners)
    terms, cursors = Terms(owners, literals, weights), cursors[: 2 * runs + 2]
    counting = len(weights) == 1 and abs(weights[0]) == 1
    for row in range(len(instance)):
        end, bound = -1, 0.0
        if counting:
            end, bound = _write_count(terms, cursors, row, place, entries, coefficients, first)
            total, bound = float(end - first), bound + limit - strict
        if end < 0:
            counting, exact[0] = False, limit
            end, total, bound = _write_sum(
                terms, cursors, row, place, entries, coefficients, first, exact, tolerance, strict
            )
        guard = unless[row] if len(unless) else FALSE
        if guard == TRUE or total <= bound:
            continue
        bound = max(bound, -1.0)
        if guard != FALSE:
            end, bound = _add_big_m(entries, coefficients, first, end, total, bound, guard)
        if end >= 0:
            bounds[count], bindings[count], starts[count + 1] = bound, row, end
            instances[count], count, first = instance[row], count + 1, end
    return count, first


@inlined
def _write_count(
    terms: Terms, cursors: Ints, row: int, place: Ints, entries: Ints, coefficients: Floats, first: int
) -> tuple[int, float]:
    """Most rows count distinct literals, and are in normal form as they stand or with each negated.

    Returns the row's end and what its bound gains. If a column repeats, it takes no term and returns -1.
    """
    owners, literals, weights = terms
    end, turned, gained, repeats = first, int(weights[0] < 0), 0, False
    for run in range(len(cursors) // 2):
        k, stop = cursors[2 * run], cursors[2 * run + 1]
        while k < stop and owners[unsigned(k)] == row:
            literal, k = literals[unsigned(k)] ^ turned, k + 1
            gained += turned - (literal == TRUE)
            if literal > TRUE:
                at = place[unsigned(literal >> 1)]
                if unsigned(at - first) < unsigned(end - first):
                    repeats |= entries[at] >> 1 == literal >> 1
                entries[unsigned(end)], coefficients[unsigned(end)] = literal, 1.0
                place[unsigned(literal >> 1)], end = end, end + 1
        cursors[2 * run] = k
    for run in range(len(cursors) // 2 if repeats else 0):
        while cursors[2 * run] > (cursors[2 * run - 1] if run else 0) and owners[cursors[2 * run] - 1] == row:
            cursors[2 * run] -= 1
    return -1 if repeats else end, float(gained)


@inlined
def _write_sum(
    terms: Terms,
    cursors: Ints,
    row: int,
    place: Ints,
    entries: Ints,
    coefficients: Floats,
    first: int,
    exact: Floats,
    tolerance: float,
    strict: bool,
) -> tuple[int, float, float]:
    """Any row, whose limit is `exact[0]`. Returns its end, its total weight and its bound."""
    owners, literals, weights = terms
    last, whole, fraction, inexact, stride = first, exact[0], 0.0, 0.0, unsigned(len(weights) > 1)
    for run in range(len(cursors) // 2):
        k, stop = cursors[2 * run], cursors[2 * run + 1]
        while k < stop and owners[unsigned(k)] == row:
            literal, weight = literals[unsigned(k)], weights[unsigned(k) * stride]
            k += 1
            if weight == np.rint(weight):
                whole -= weight * (literal & 1)
            elif literal != FALSE:
                inexact += abs(weight)
                if literal & 1:
                    whole, fraction = add(whole, fraction, -weight)
            if literal > TRUE:
                column, weight = literal >> 1, weight * (1 - 2 * (literal & 1))
                at = place[unsigned(column)]
                if unsigned(at - first) < unsigned(last - first) and entries[at] == column:
                    coefficients[at] += weight
                    if inexact:  # the sum is rounded again
                        inexact += abs(coefficients[at]) * (coefficients[at] % 1 != 0)
                else:
                    entries[unsigned(last)], coefficients[unsigned(last)] = column, weight
                    place[unsigned(column)], last = last, last + 1
        cursors[2 * run] = k
    end, total, bound = first, 0.0, whole - strict
    for k in range(first, last):
        coefficient = coefficients[unsigned(k)]
        entries[unsigned(end)] = 2 * entries[unsigned(k)] + (coefficient < 0)
        coefficients[unsigned(end)] = abs(coefficient)
        end += coefficient != 0
        bound -= min(coefficient, 0.0)
        total += abs(coefficient)
    scaled = total > _HEAVY or inexact > 0
    if scaled:
        exact[0], exact[1], exact[2] = whole, fraction, inexact
        end, bound = to_integers(entries, coefficients, first, end, exact, tolerance, strict)
    if scaled or total > end - first:
        total, bound = _divide_by_gcd(coefficients, first, end, bound)
    return end, total, bound
