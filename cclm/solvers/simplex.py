"""A dual simplex for the relaxation of one small component.

A call into HiGHS costs more than this takes to solve a sentence. It starts from each column's
preferred value and takes a row in only once it is broken, so the basis stays small. Nothing rests
on its arithmetic: `proven_bound` recomputes each bound from the rows themselves.
"""

import math
from typing import NamedTuple

import numpy as np

from cclm.ilp.program import Rows
from cclm.support.arrays import Floats, Ints, ints, places
from cclm.support.jit import inlined, jitable

MAX_ACTIVE = 512
SOLVED, INFEASIBLE, CUT_OFF, STUCK = range(4)
ACTIVE, PIVOTS, LEAVING, ENTRIES = range(4)  # the places in `Simplex.counters`
_FEASIBLE, _PIVOT = 1e-7, 1e-7


class Simplex(NamedTuple):
    """Variables are the `n` columns and then one slack for each active row."""

    scores: Floats
    value: Floats
    lower: Floats
    upper: Floats
    reduced: Floats  # the gain from raising each variable
    place: Ints  # of each variable in the basis, or -1
    basis: Ints
    inverse: Floats  # of the basis, indexed [active row, place]
    active: Ints  # which rows are active
    is_active: Ints
    # Each column's entries in the active rows, as linked lists.
    latest: Ints
    earlier: Ints
    entry_row: Ints
    entry_weight: Floats
    counters: Ints
    # Scratch space. `pivot_row` is all zero between pivots.
    direction: Floats
    pivot_row: Floats
    touched: Ints
    candidates: Ints
    ratios: Floats


@jitable
def allocate(columns: int, rows: int, entries: int) -> Simplex:
    active = min(rows, MAX_ACTIVE)
    size = columns + active
    return Simplex(
        scores=np.empty(columns),
        value=np.empty(size),
        lower=np.empty(size),
        upper=np.empty(size),
        reduced=np.empty(size),
        place=ints(size),
        basis=places(active),
        inverse=np.empty((active, active | 1)),  # an odd stride keeps a column out of one cache set
        active=places(active),
        is_active=ints(rows),
        latest=ints(columns),
        earlier=ints(entries),
        entry_row=places(entries),
        entry_weight=np.empty(entries),
        counters=ints(4),
        direction=np.empty(active),
        pivot_row=np.zeros(size),
        touched=places(size + 1),
        candidates=places(size),
        ratios=np.empty(size),
    )


@inlined
def restart(lp: Simplex, n: int, rows: int) -> None:
    """Keep the columns' scores and bounds, and forget the basis with whatever rounding it has gathered."""
    for j in range(n):
        lp.value[j] = lp.upper[j] if lp.scores[j] > 0 else lp.lower[j]
        lp.reduced[j], lp.place[j], lp.latest[j] = lp.scores[j], -1, -1
    for row in range(rows):
        lp.is_active[row] = False
    lp.counters[ACTIVE] = lp.counters[ENTRIES] = 0


@inlined
def _activate(lp: Simplex, n: int, rows: Rows, first: int, last: int) -> int:
    """Take in the rows that the current point breaks. Returns how many, or -1 if there is no room."""
    before = lp.counters[ACTIVE]
    for row in range(first, last):
        if lp.is_active[row - first]:
            continue
        slack = rows.bounds[row]
        for k in range(rows.starts[row], rows.starts[row + 1]):
            literal = rows.literals[k]
            slack -= rows.weights[k] * abs((literal & 1) - lp.value[literal // 2])
        if slack >= -_FEASIBLE:
            continue
        new = lp.counters[ACTIVE]
        if new == len(lp.active):
            return -1
        lp.counters[ACTIVE] += 1
        for i in range(new):
            lp.inverse[new, i] = lp.inverse[i, new] = 0.0
        lp.inverse[new, new] = 1.0
        for k in range(rows.starts[row], rows.starts[row + 1]):
            j, weight = rows.literals[k] // 2, rows.weights[k] * (1 - 2 * (rows.literals[k] & 1))
            entry = lp.counters[ENTRIES]
            lp.counters[ENTRIES] += 1
            lp.entry_row[entry], lp.entry_weight[entry], lp.earlier[entry] = new, weight, lp.latest[j]
            lp.latest[j] = entry
            if lp.place[j] >= 0:
                for i in range(before):
                    lp.inverse[i, new] -= weight * lp.inverse[i, lp.place[j]]
        lp.active[new], lp.is_active[row - first], lp.basis[new], lp.place[n + new] = row, True, n + new, new
        lp.value[n + new], lp.lower[n + new], lp.upper[n + new], lp.reduced[n + new] = slack, 0.0, np.inf, 0.0
    return lp.counters[ACTIVE] - before


@inlined
def _aim(lp: Simplex, n: int, j: int) -> None:
    """Set `direction` to how far each basic variable falls as variable `j` rises by 1."""
    m, direction = lp.counters[ACTIVE], lp.direction
    for i in range(m):
        direction[i] = lp.inverse[j - n, i] if j >= n else 0.0
    entry = lp.latest[j] if j < n else -1
    while entry >= 0:
        weight, source = lp.entry_weight[entry], lp.entry_row[entry]
        for i in range(m):
            direction[i] += weight * lp.inverse[source, i]
        entry = lp.earlier[entry]
    for i in range(m):
        direction[i] = direction[i] if abs(direction[i]) > 1e-11 else 0.0


@inlined
def _step(lp: Simplex, j: int, length: float) -> None:
    lp.value[j] += length
    for i in range(lp.counters[ACTIVE]):
        lp.value[lp.basis[i]] -= length * lp.direction[i]


@inlined
def set_bounds(lp: Simplex, n: int, j: int, lower: float, upper: float) -> None:
    """The basis stays dual feasible, as a column outside it moves to the bound that it prefers."""
    lp.lower[j], lp.upper[j] = lower, upper
    target = upper if lp.reduced[j] > 0 else lower
    if lp.place[j] < 0 and lp.value[j] != target:
        _aim(lp, n, j)
        _step(lp, j, target - lp.value[j])


@inlined
def optimise(lp: Simplex, n: int, rows: Rows, first: int, last: int, cutoff: float, max_pivots: int) -> int:
    """Solve the relaxation of the rows `first:last`, unless its value falls to `cutoff`."""
    objective = 0.0
    for j in range(n):
        objective += lp.scores[j] * lp.value[j]
    while objective > cutoff:
        leaving, worst, highest = -1, 0.0, 0.0
        stride = lp.counters[PIVOTS] * 0x9E3779B1
        for i in range(lp.counters[ACTIVE]):
            j = lp.basis[i]
            outside = max(lp.lower[j] - lp.value[j], lp.value[j] - lp.upper[j])
            # A repeatable jitter, so that ties cannot lead round in a cycle.
            priority = (outside - _FEASIBLE) * (256 + (((i + 1) * stride >> 24) & 255))
            if priority > highest:
                leaving, worst, highest = i, outside, priority
        if leaving < 0:
            added = _activate(lp, n, rows, first, last)
            if added <= 0:
                return STUCK if added else SOLVED
            continue
        lp.counters[PIVOTS] += 1
        if lp.counters[PIVOTS] > max_pivots:
            return STUCK
        lp.counters[LEAVING] = leaving
        loss = _pivot(lp, n, rows, leaving, worst)
        if loss < 0:
            return INFEASIBLE
        objective -= loss
    return CUT_OFF


@inlined
def _pivot(lp: Simplex, n: int, rows: Rows, place: int, outside: float) -> float:
    """Bring the basic variable at `place` to its bound. Returns the objective lost, or -1 if none can."""
    m, leaving, alpha = lp.counters[ACTIVE], lp.basis[place], lp.pivot_row
    rising = lp.value[leaving] < lp.lower[leaving]
    sign, touched = -1.0 if rising else 1.0, 0
    for i in range(m):  # listing without a branch is quicker, here and below
        lp.touched[touched] = n + i
        touched += abs(lp.inverse[i, place]) > 1e-11
    slacks = touched
    for t in range(slacks):
        i = lp.touched[t] - n
        alpha[n + i] = share = lp.inverse[i, place]
        for k in range(rows.starts[lp.active[i]], rows.starts[lp.active[i] + 1]):
            j = rows.literals[k] // 2
            lp.touched[touched] = j
            touched += alpha[j] == 0
            # The tiny term keeps a sum that cancels from being listed twice.
            alpha[j] = alpha[j] + share * rows.weights[k] * (1 - 2 * (rows.literals[k] & 1)) + 1e-200

    count = 0
    for t in range(touched):
        j = lp.touched[t]
        pull = sign * alpha[j] * (1.0 if lp.value[j] < 0.5 else -1.0)
        lp.candidates[count] = j
        count += (pull > _PIVOT) & (lp.place[j] < 0) & (lp.lower[j] < lp.upper[j])
    for c in range(count):
        lp.ratios[c] = abs(lp.reduced[lp.candidates[c]] / alpha[lp.candidates[c]])

    # Columns too weak to close the gap are flipped to their other bound, cheapest first.
    entering, loss = -1, 0.0
    while count and entering < 0:
        best = 0
        for c in range(1, count):
            gap = lp.ratios[c] - lp.ratios[best]
            if gap < -1e-12 or (
                gap < 1e-12 and abs(alpha[lp.candidates[c]]) > abs(alpha[lp.candidates[best]])
            ):
                best = c
        j = lp.candidates[best]
        _aim(lp, n, j)
        if j >= n or abs(alpha[j]) >= outside - 0.5 * _FEASIBLE:
            entering, loss = j, loss + outside * lp.ratios[best]
        else:
            _step(lp, j, 1 - 2 * lp.value[j])
            outside, loss, count = outside - abs(alpha[j]), loss + abs(lp.reduced[j]), count - 1
            lp.candidates[best], lp.ratios[best] = lp.candidates[count], lp.ratios[count]
    if entering < 0:
        for t in range(touched):
            alpha[lp.touched[t]] = 0.0
        for j in range(n):  # undo the flips
            set_bounds(lp, n, j, lp.lower[j], lp.upper[j])
        return -1.0

    pivot, target = alpha[entering], lp.lower[leaving] if rising else lp.upper[leaving]
    _step(lp, entering, (lp.value[leaving] - target) / pivot)
    price, direction = lp.reduced[entering] / pivot, lp.direction
    direction[place] -= 1.0
    for t in range(slacks):
        row, factor = lp.touched[t] - n, alpha[lp.touched[t]] / pivot
        for i in range(m):
            lp.inverse[row, i] -= factor * direction[i]
    for t in range(touched):
        j = lp.touched[t]
        lp.reduced[j] -= price * alpha[j]
        alpha[j] = 0.0
    lp.value[leaving], lp.reduced[entering] = target, 0.0
    lp.basis[place], lp.place[entering], lp.place[leaving] = entering, place, -1
    return loss


@inlined
def proven_bound(lp: Simplex, n: int, rows: Rows, infeasible: bool) -> float:
    """A bound on the objective that holds for any prices on the rows, and allows for its own rounding.

    After INFEASIBLE, the prices are those of the failed pivot, and a negative bound is the proof.
    """
    gains, total, size, place = lp.ratios, 0.0, 0.0, lp.counters[LEAVING]
    for j in range(n):
        gains[j] = 0.0 if infeasible else lp.scores[j]
    sign = 1.0 if infeasible and lp.value[lp.basis[place]] < lp.lower[lp.basis[place]] else -1.0
    for i in range(lp.counters[ACTIVE]):
        price, row = sign * (lp.inverse[i, place] if infeasible else lp.reduced[n + i]), lp.active[i]
        if price > 0:
            total += price * rows.bounds[row]
            size += price * abs(rows.bounds[row])
            for k in range(rows.starts[row], rows.starts[row + 1]):
                negated = rows.literals[k] & 1
                size += price * rows.weights[k]
                total -= price * rows.weights[k] * negated
                gains[rows.literals[k] // 2] -= price * rows.weights[k] * (1 - 2 * negated)
    for j in range(n):
        total += gains[j] * (lp.upper[j] if gains[j] > 0 else lp.lower[j])
        size -= 0.0 if infeasible else 16 * abs(lp.scores[j])
    # Prices of the scores' own size round as the objective does. Far larger ones mean a singular basis.
    return total + 2.0**-50 * max(size, 0.0) * math.sqrt(1 + lp.counters[ENTRIES])
