"""Weighted sums of literals, one for each binding of a frame, and the rows that they become."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cclm.ilp.program import FALSE, TRUE, Rows, empty_rows
from cclm.ilp.scaling import add, to_integers
from cclm.support.arrays import Bools, Floats, Ints, ints, unsigned
from cclm.support.jit import allocating, called, compiled_for, inlined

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


def rows_of(inequality: Inequality, unless: Ints | None, instance: Ints, columns: int) -> tuple[Rows, Ints]:
    """The rows that could fail, and their bindings. A row need not hold if its literal in `unless` does."""
    sums, bound, tolerance, strict = inequality
    guards = _NONE.literals if unless is None else unless
    found = _rows(*sums, guards, instance, columns, bound, tolerance, strict)
    return Rows(*found[:5]), found[5]


def reified(rows: Rows, literals: Ints) -> Rows:
    """Two rows for each, which make its literal, a new one, true exactly when it holds."""
    new = empty_rows(2 * len(literals), 2 * (len(rows.literals) + len(literals)))
    _reify(*rows[:4], literals, *new[:4])
    return new._replace(instance=rows.instance.repeat(2))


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
    at = 0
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


@allocating
def _rows(
    owners: Ints,
    literals: Ints,
    weights: Floats,
    unless: Ints,
    instance: Ints,
    columns: int,
    bound: float,
    tolerance: float,
    strict: bool,
) -> tuple[Ints, Ints, Floats, Floats, Ints, Ints]:
    size, room, runs = len(instance), len(owners) + len(unless), 1
    for k in range(1, len(owners)):
        runs += owners[k] < owners[k - 1]
    cursors, bounds = np.empty(2 * runs + 1, np.int64), np.empty(size + 3)
    starts, instances = np.empty(size + 1, np.int64), np.empty(size, np.int64)
    entries, coefficients = np.empty(room, np.int64), np.empty(room)
    bindings, place = np.empty(size, np.int64), np.empty(columns, np.int64)
    new, scratch = (starts, entries, coefficients, bounds, bindings), (cursors, place, bounds[size:])
    count = _normalise((owners, literals, weights), unless, new, scratch, bound, tolerance, strict)
    for row in range(count):
        instances[row] = instance[bindings[row]]
    used = starts[count]
    return (
        starts[: count + 1],
        entries[:used],
        coefficients[:used],
        bounds[:count],
        instances[:count],
        bindings[:count],
    )


@called
def _normalise(
    terms: tuple[Ints, Ints, Floats],
    unless: Ints,
    new: tuple[Ints, Ints, Floats, Floats, Ints],
    scratch: tuple[Ints, Ints, Floats],
    limit: float,
    tolerance: float,
    strict: bool,
) -> int:
    """Merge the runs of terms into the rows that could fail, in normal form, and count those.

    `place` may hold anything: what it says of a column is believed only if the entry there agrees.
    """
    owners, literals, weights = terms
    starts, entries, coefficients, bounds, bindings = new
    cursors, place, exact = scratch
    runs, cursors[0], stride = 0, 0, unsigned(len(weights) > 1)
    for k in range(1, len(owners) if len(cursors) > 3 else 0):
        if owners[k] < owners[k - 1]:
            cursors[2 * runs + 1] = cursors[2 * runs + 2] = k
            runs += 1
    cursors[2 * runs + 1] = len(owners)
    count = first = starts[0] = 0
    for row in range(len(bindings)):
        last, whole, fraction, inexact = first, limit, 0.0, 0.0
        for run in range(runs + 1):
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
        end, total, bound, guard = first, 0.0, whole - strict, unless[row] if len(unless) else FALSE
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
        if guard == TRUE or total <= bound:
            continue
        bound = max(bound, -1.0)
        if guard != FALSE:
            end, bound = _add_big_m(entries, coefficients, first, end, total, bound, guard)
        if end >= 0:
            bounds[count], bindings[count], starts[count + 1] = bound, row, end
            count, first = count + 1, end
    return count
