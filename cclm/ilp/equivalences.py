"""Merges columns that are always equal or always opposite, as a span's last label is to its "none".

Each would otherwise cost the simplex a pivot and a row of its basis.
"""

import numpy as np

from cclm.ilp.components import Components
from cclm.ilp.program import Rows, first_rows
from cclm.support.arrays import Floats, Ints, unsigned
from cclm.support.jit import allocating, called, inlined

_MOST_COMPARED = 8  # earlier exclusions, for each new one


def merge_equivalent(components: Components) -> tuple[Components, Ints]:
    """The smaller components, and the literal among all their columns that stands for each old column."""
    return _merge(*components.flat())


@allocating
def _merge(
    column_starts: Ints, row_starts: Ints, columns: Ints, scores: Floats, rows: tuple
) -> tuple[Components, Ints]:
    starts, literals, weights, bounds, instance = rows
    width, height = len(scores), len(bounds)
    aliases, lists = np.empty(width, np.int64), np.empty(2 * (width + height), np.int64)
    new_column_starts, new_row_starts = np.empty_like(column_starts), np.empty_like(row_starts)
    new_columns, new_scores = np.empty_like(columns), np.empty_like(scores)
    new = np.empty_like(starts), np.empty_like(literals), np.empty_like(weights), np.empty_like(bounds)
    owner = np.empty_like(instance)
    n = m = new_column_starts[0] = new_row_starts[0] = new[0][0] = 0
    for component in range(len(row_starts) - 1):
        start, end = column_starts[component], column_starts[component + 1]
        first, last, own = row_starts[component], row_starts[component + 1], aliases[start:end]
        kept = _number(rows, first, last, own, lists)
        m = _substitute(rows, first, last, own, lists, new, m)
        new_scores[n : n + kept] = 0.0
        for j in range(end - 1, start - 1, -1):
            aliases[j] += 2 * n
            new_scores[aliases[j] >> 1] += scores[j] * (1 - 2 * (aliases[j] & 1))
            new_columns[aliases[j] >> 1] = columns[j]
        owner[new_row_starts[component] : m], n = instance[first], n + kept
        new_column_starts[component + 1], new_row_starts[component + 1] = n, m
    merged = first_rows(Rows(*new, owner), m)
    return Components(new_column_starts, new_row_starts, new_columns[:n], new_scores[:n], merged), aliases


@inlined
def _root(alias: Ints, literal: int) -> int:
    while alias[literal >> 1] >> 1 != literal >> 1:
        parent = alias[literal >> 1]
        alias[literal >> 1] = alias[parent >> 1] ^ (parent & 1)
        literal = alias[literal >> 1] ^ (literal & 1)
    return literal


@called
def _number(rows: tuple, first: int, last: int, alias: Ints, lists: Ints) -> int:
    """Give each column its new literal, and count the new columns.

    If `a` and `b` exclude each other, and so do their negations, then `a` is `not b`.
    """
    starts, literals, weights, bounds, _ = rows
    latest, earlier = lists[: 2 * len(alias)], lists[2 * len(alias) :]  # each literal's exclusions, linked
    for column in range(len(alias)):
        alias[column], latest[2 * column], latest[2 * column + 1] = 2 * column, -1, -1
    count = 0
    for row in range(first, last):
        k = starts[row]
        if starts[row + 1] - k == 2 and weights[k] + weights[k + 1] > bounds[row]:
            a, b = min(literals[k], literals[k + 1]), max(literals[k], literals[k + 1])
            earlier[count], earlier[count + 1], latest[a], at = latest[a], b, count, latest[a ^ 1]
            count += 2
            for _step in range(_MOST_COMPARED):
                if at < 0:
                    break
                if earlier[at + 1] == b ^ 1:
                    a, b = _root(alias, a), _root(alias, b ^ 1)
                    if a >> 1 != b >> 1:  # else the rows themselves will show any contradiction
                        alias[max(a, b) >> 1] = min(a, b) ^ (max(a, b) & 1)
                    break
                at = earlier[at]
    count = 0
    for column in range(len(alias)):  # each follows an earlier one, which has its new literal by now
        parent = alias[column]
        is_root = parent >> 1 == column
        alias[column] = 2 * count if is_root else alias[parent >> 1] ^ (parent & 1)
        count += is_root
    return count


@called
def _substitute(rows: tuple, first: int, last: int, alias: Ints, place: Ints, new: tuple, count: int) -> int:
    """Append the rows that can still break, and return the new count. A component keeps at least one."""
    starts, literals, weights, bounds, _ = rows
    new_starts, new_literals, new_weights, new_bounds = new
    before = count
    for row in range(first, last):
        begin = end = new_starts[count]
        bound, total, cancelled = bounds[row], 0.0, False
        for k in range(starts[row], starts[row + 1]):
            old, weight = literals[unsigned(k)], weights[unsigned(k)]
            literal = alias[unsigned(old >> 1)] ^ (old & 1)
            at, total = place[unsigned(literal >> 1)], total + weight
            if not (unsigned(at - begin) < unsigned(end - begin) and new_literals[at] >> 1 == literal >> 1):
                new_literals[unsigned(end)], new_weights[unsigned(end)] = literal, weight
                place[unsigned(literal >> 1)], end = end, end + 1
            elif new_literals[at] == literal:
                new_weights[at] += weight
            else:  # one of the two is always true
                common, cancelled = min(weight, new_weights[at]), True
                new_literals[at] ^= weight > common
                new_weights[at] += weight - 2 * common
                bound, total = bound - common, total - 2 * common
        if total <= bound and (count > before or row < last - 1):
            continue
        if cancelled:
            stop, end = end, begin
            for k in range(begin, stop):
                new_literals[end], new_weights[end] = new_literals[k], new_weights[k]
                end += new_weights[k] > 0
        if end == begin:
            new_literals[end], new_weights[end], end, bound = 0, 1.0, end + 1, -1.0 if bound < 0 else 1.0
        new_starts[count + 1], new_bounds[count], count = end, bound, count + 1
    return count
