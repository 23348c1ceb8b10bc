"""Weighted sums of literals, one for each binding of a frame, and the rows that they become."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cclm.ilp.program import FALSE, TOLERANCE, TRUE, Rows
from cclm.support.arrays import Floats, Ints, ints
from cclm.support.jit import compiled_for, inlined

_HEAVY = 1e4  # in a row whose weights total more, rounding comes near the tolerance


class Terms(NamedTuple):
    """Adds `weights * literals` to the sum of the bindings `owners`. A constant is a term on TRUE."""

    owners: Ints
    literals: Ints
    weights: Floats


_NONE = Terms(ints(0), ints(0), np.empty(0))


def merge(parts: Sequence[Terms]) -> Terms:
    if len(parts) < 2:
        return parts[0] if parts else _NONE
    return Terms(*map(np.concatenate, zip(*parts)))


class Inequality(NamedTuple):
    """`sums <= bound` at each binding."""

    sums: Terms
    bound: float
    reducible: bool = False  # its weights are integers that may share a factor

    def negated(self) -> "Inequality":
        """The opposite of an inequality in integers."""
        return Inequality(self.sums._replace(weights=-self.sums.weights), -self.bound - 1, self.reducible)


def rows_of(inequality: Inequality, unless: Ints | None, instance: Ints, columns: int) -> tuple[Rows, Ints]:
    """The rows that could fail, and their bindings. A true literal in `unless` excuses its row."""
    (owners, literals, weights), bound, reducible = inequality
    size = len(instance)
    room = len(owners) + size
    starts, entries, coefficients, bounds = ints(size + 1), ints(room), np.empty(room), np.empty(2 * size)
    bindings, excuses = ints(size + 1), _NONE.literals if unless is None else unless
    _group(owners, literals, weights, bound, bindings, entries, coefficients, bounds)
    count = _normalise(starts, entries, coefficients, bounds, bindings, excuses, ints(columns), reducible)
    used, bindings = starts[count], bindings[:count]
    return Rows(
        starts[: count + 1], entries[:used], coefficients[:used], bounds[:count], instance[bindings]
    ), bindings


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

    `bounds` gets each bound's whole part and then its fraction, so that `0.3 + 1e9` loses no digits.
    """
    ends[0] = 1
    for row in range(len(ends) - 1):
        ends[row + 1], bounds[2 * row], bounds[2 * row + 1] = 1, bound, 0.0
    for k in range(len(owners)):
        ends[owners[k] + 1] += literals[k] > TRUE
    for row in range(len(ends) - 1):
        ends[row + 1] += ends[row]
    for k in range(len(owners)):
        row, literal, weight = owners[k], literals[k], weights[k]
        if literal & 1:
            bounds[2 * row] -= np.rint(weight)
            bounds[2 * row + 1] -= weight - np.rint(weight)
            weight = -weight
        if literal > TRUE:
            at = ends[row]
            entries[at], coefficients[at], ends[row] = literal >> 1, weight, at + 1


@inlined
def _lighten(
    entries: Ints, coefficients: Floats, first: int, end: int, whole: float, fraction: float
) -> tuple[float, float]:
    """Cut big-M weights down to what the row needs, before they round its small ones away.

    Returns the total weight and the bound, which allows for the rounding that is left.
    """
    room, room_fraction, excess, excess_fraction, inexact = whole, fraction, -whole, -fraction, 0.0
    for k in range(first, end):
        part, negated = np.rint(coefficients[k]), entries[k] & 1
        rest = coefficients[k] - part
        room, room_fraction = room + part * negated, room_fraction + rest * negated
        excess, excess_fraction = excess + part * (1 - negated), excess_fraction + rest * (1 - negated)
        inexact += coefficients[k] * (rest != 0)  # as 0.1 is in binary
    room, excess = room + room_fraction, excess + excess_fraction
    # Past the excess, a literal satisfies the row by being false. Past the room, it cannot be true.
    most, total = max(np.ceil(excess if excess < room else room + 1), 1.0), 0.0
    for k in range(first, end):
        coefficients[k] = min(coefficients[k], most)
        total += coefficients[k]
    if inexact or total >= 2.0**53:
        inexact += total * math.sqrt(end - first)  # from adding up
    return total, (total - excess if excess < room else room) + 2.0**-52 * inexact


@inlined
def _excuse(
    entries: Ints, coefficients: Floats, first: int, end: int, total: float, bound: float, excuse: int
) -> tuple[int, float]:
    """Let a row hold whenever `excuse` is true. Returns its new end, or -1 if it cannot fail, and bound."""
    for k in range(first, end):
        if entries[k] >> 1 == excuse >> 1:  # the row matters only where `excuse` is false
            total, bound = total - coefficients[k], bound - coefficients[k] * (entries[k] != excuse)
            end -= 1
            entries[k], coefficients[k] = entries[end], coefficients[end]
            break
    entries[end], coefficients[end] = excuse ^ 1, total - bound
    return end + 1 if total > bound else -1, total


@compiled_for("(i8[::1], i8[::1], f8[::1], f8[::1], i8[::1], i8[::1], i8[::1], b1)")
def _normalise(
    starts: Ints,
    entries: Ints,
    coefficients: Floats,
    bounds: Floats,
    ends: Ints,
    unless: Ints,
    place: Ints,
    reducible: bool,
) -> int:
    """Pack the rows that could fail to the front, in normal form, and overwrite `ends` with their bindings.

    `place` may hold anything: what it says of a column is believed only if the entry there agrees.
    """
    count = read = first = starts[0] = 0
    for row in range(len(ends) - 1):
        whole, fraction = bounds[2 * row], bounds[2 * row + 1]
        last, bound, excuse = first, whole + fraction, unless[row] if len(unless) else FALSE
        for k in range(read + 1, ends[row]):
            column, at = entries[k], place[entries[k]]
            if (at >= first) & (at < last) and entries[at] == column:
                coefficients[at] += coefficients[k]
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
        if total > _HEAVY and not reducible:
            total, bound = _lighten(entries, coefficients, first, end, whole, fraction)
        if excuse == TRUE or total <= bound + TOLERANCE:
            continue
        if reducible and end > first:
            divisor = 0
            for k in range(first, end):
                divisor = math.gcd(divisor, int(coefficients[k]))
            for k in range(first, end):
                coefficients[k] /= divisor
            total, bound = total / divisor, bound // divisor
        if excuse != FALSE:
            end, bound = _excuse(entries, coefficients, first, end, total, bound, excuse)
        if end >= 0:
            bounds[count], ends[count], starts[count + 1] = bound, row, end
            count, first = count + 1, end
    return count
