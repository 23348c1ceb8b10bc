"""Weighted sums of literals, one for each binding of a frame, and the rows that they become."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cclm.ilp.program import FALSE, TRUE, Rows, empty_rows
from cclm.ilp.scaling import add, to_integers
from cclm.support.arrays import Bools, Floats, Ints, ints
from cclm.support.jit import compiled_for, inlined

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
    """`sums <= bound + tolerance` at each binding or, if `strict`, `sums < bound`."""

    sums: Terms
    bound: float
    tolerance: float = 0.0
    strict: bool = False


def rows_of(inequality: Inequality, unless: Ints | None, instance: Ints, columns: int) -> tuple[Rows, Ints]:
    """The rows that could fail, and their bindings. A row need not hold if its literal in `unless` does."""
    sums, bound, tolerance, strict = inequality
    size = len(instance)
    room = len(sums.owners) + size
    starts, entries, coefficients, bounds = ints(size + 1), ints(room), np.empty(room), np.empty(3 * size)
    bindings, guards = ints(size + 1), _NONE.literals if unless is None else unless
    _group(sums.owners, sums.literals, sums.weights, bound, bindings, entries, coefficients, bounds)
    count = _normalise(
        starts, entries, coefficients, bounds, bindings, guards, ints(columns), tolerance, strict
    )
    used, bindings = starts[count], bindings[:count]
    return Rows(
        starts[: count + 1], entries[:used], coefficients[:used], bounds[:count], instance[bindings]
    ), bindings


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


@compiled_for("(i8[::1], i8[::1], f8[::1], f8, i8[::1], i8[::1], f8[::1], f8[::1])")
def _group(
    owners: Ints,
    literals: Ints,
    weights: Floats,
    bound: float,
    ends: Ints,
    entries: Ints,
    coefficients: Floats,
    bounds: Floats,
) -> None:
    """Sort terms by row, as signed weights on columns, with one spare entry before each row's.

    `bounds` gets three numbers for each row, as `to_integers` takes them.
    """
    ends[0] = 1
    for row in range(len(ends) - 1):
        ends[row + 1], bounds[3 * row], bounds[3 * row + 1], bounds[3 * row + 2] = 1, bound, 0.0, 0.0
    for k in range(len(owners)):
        ends[owners[k] + 1] += literals[k] > TRUE
    for row in range(len(ends) - 1):
        ends[row + 1] += ends[row]
    for k in range(len(owners)):
        row, literal, weight = owners[k], literals[k], weights[k]
        if weight == np.rint(weight):
            bounds[3 * row] -= weight * (literal & 1)
        elif literal != FALSE:
            bounds[3 * row + 2] += abs(weight)
            if literal & 1:
                bounds[3 * row], bounds[3 * row + 1] = add(bounds[3 * row], bounds[3 * row + 1], -weight)
        if literal > TRUE:
            entries[ends[row]], coefficients[ends[row]] = literal >> 1, -weight if literal & 1 else weight
            ends[row] += 1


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


@compiled_for("(i8[::1], i8[::1], f8[::1], f8[::1], i8[::1], i8[::1], i8[::1], f8, b1)")
def _normalise(
    starts: Ints,
    entries: Ints,
    coefficients: Floats,
    bounds: Floats,
    ends: Ints,
    unless: Ints,
    place: Ints,
    tolerance: float,
    strict: bool,
) -> int:
    """Pack the rows that could fail to the front, in normal form, and overwrite `ends` with their bindings.

    `place` may hold anything: what it says of a column is believed only if the entry there agrees.
    """
    count = read = first = starts[0] = 0
    for row in range(len(ends) - 1):
        last, bound, guard = first, bounds[3 * row] - strict, unless[row] if len(unless) else FALSE
        for k in range(read + 1, ends[row]):
            column, at = entries[k], place[entries[k]]
            if (at >= first) & (at < last) and entries[at] == column:
                coefficients[at] += coefficients[k]
                if bounds[3 * row + 2]:  # the sum is rounded again
                    bounds[3 * row + 2] += abs(coefficients[at]) * (coefficients[at] % 1 != 0)
            else:
                place[column], entries[last], coefficients[last] = last, column, coefficients[k]
                last += 1
        read, end, total = ends[row], first, 0.0
        for k in range(first, last):
            coefficient = coefficients[k]
            entries[end], coefficients[end] = 2 * entries[k] + (coefficient < 0), abs(coefficient)
            end += coefficient != 0
            bound -= min(coefficient, 0.0)
            total += abs(coefficient)
        scaled = total > _HEAVY or bounds[3 * row + 2] > 0
        if scaled:
            end, bound = to_integers(entries, coefficients, first, end, bounds[3 * row :], tolerance, strict)
        if scaled or total > end - first:
            total, bound = _divide_by_gcd(coefficients, first, end, bound)
        if guard == TRUE or total <= bound:
            continue
        bound = max(bound, -1.0)
        if guard != FALSE:
            end, bound = _add_big_m(entries, coefficients, first, end, total, bound, guard)
        if end >= 0:
            bounds[count], ends[count], starts[count + 1] = bound, row, end
            count, first = count + 1, end
    return count
