"""Exactly-one groups of columns, and what scores and rows say of each pair of options from two of them."""

from typing import Any, NamedTuple

import numpy as np

from cclm.ilp.program import Rows
from cclm.support.arrays import Bools, Floats, Ints, ints, starts_of, unsigned
from cclm.support.jit import compiled, inlined

SMALL: Any = np.int32  # for what is kept of each column, row or cell, as a long chain has millions


class Groups(NamedTuple):
    """Exactly one of the columns `members[starts[g]:starts[g + 1]]` is true. No two groups meet."""

    starts: Ints
    members: Ints
    of_column: Ints  # or -1
    rank: Ints  # of each column in its group


class PairScores(NamedTuple):
    """An answer gains `gains[k]` if the columns `left[k]` and `right[k]` are both true. -inf forbids that."""

    left: Ints
    right: Ints
    gains: Floats
    exhaustive: bool  # whether two groups that these join may take no other pair


class Loads(NamedTuple):
    """One row, as each of two groups sees it."""

    weights: Floats  # of each option
    ranks: Ints  # of the options that the row holds
    counts: Ints  # of those


def new_loads(groups: Groups) -> Loads:
    widest = np.diff(groups.starts).max(initial=0)
    return Loads(np.zeros((2, widest)), ints((2, widest)), np.zeros(2, np.int64))


def new_groups(sizes: Ints, members: Ints, columns: int) -> Groups:
    starts, of_column, rank = starts_of(sizes), np.full(columns, -1, SMALL), np.zeros(columns, SMALL)
    of_column[members] = np.arange(len(sizes)).repeat(sizes)
    rank[members] = np.arange(len(members)) - starts[of_column[members]]
    return Groups(starts, members, of_column, rank)


def find_groups(rows: Rows, columns: int) -> Groups:
    sizes, members = ints(columns), ints(columns)
    count = _match_halves(rows, np.full(columns, -1, SMALL), np.zeros(columns, bool), sizes, members)
    return new_groups(sizes[:count], members[: sizes[:count].sum()].copy(), columns)


@inlined
def _is_plain(rows: Rows, row: int, negated: int) -> bool:
    for k in entries_of(rows, row):
        if rows.weights[k] != 1 or rows.literals[k] & 1 != negated:
            return False
    return rows.starts[row + 1] - rows.starts[row] > 1


@compiled
def _match_halves(rows: Rows, at_least: Ints, taken: Bools, sizes: Ints, members: Ints) -> int:
    """Find each "at most one" row whose columns are just those of an "at least one" row."""
    for row in range(len(rows.bounds)):
        start, end = rows.starts[row], rows.starts[row + 1]
        if rows.bounds[row] == end - start - 1 and _is_plain(rows, row, 1):
            unclaimed = True
            for k in range(start, end):
                unclaimed &= at_least[rows.literals[k] >> 1] < 0
            for k in range(start, end if unclaimed else start):
                at_least[rows.literals[k] >> 1] = row
    count = used = 0
    for row in range(len(rows.bounds)):
        start, end = rows.starts[row], rows.starts[row + 1]
        if rows.bounds[row] == 1 and _is_plain(rows, row, 0) and not taken[rows.literals[start] >> 1]:
            twin = at_least[rows.literals[start] >> 1]
            same = twin >= 0 and rows.starts[twin + 1] - rows.starts[twin] == end - start
            for k in range(start, end):
                same &= at_least[rows.literals[k] >> 1] == twin
            if same:
                for k in range(start, end):
                    members[used], taken[rows.literals[k] >> 1] = rows.literals[k] >> 1, True
                    used += 1
                sizes[count], count = end - start, count + 1
    return count


@inlined
def entries_of(rows: Rows, row: int) -> range:
    return range(unsigned(rows.starts[unsigned(row)]), unsigned(rows.starts[unsigned(row + 1)]))


@inlined
def column_at(rows: Rows, entry: int) -> int:
    return unsigned(rows.literals[entry] >> 1)


@inlined
def size_of(groups: Groups, group: int) -> int:
    return groups.starts[unsigned(group + 1)] - groups.starts[unsigned(group)]


@inlined
def load_row(rows: Rows, row: int, groups: Groups, one: int, other: int, loads: Loads) -> float:
    """Returns the row's bound, once no literal is negated. `unload` before the next."""
    bound, ones, others = rows.bounds[row], 0, 0
    for k in entries_of(rows, row):
        column, weight = column_at(rows, k), rows.weights[k]
        if rows.literals[k] & 1:
            bound, weight = bound - weight, -weight
        rank = unsigned(groups.rank[column])
        if groups.of_column[column] == one:
            loads.ranks[0, unsigned(ones)], loads.weights[0, rank], ones = rank, weight, ones + 1
        elif groups.of_column[column] == other:
            loads.ranks[1, unsigned(others)], loads.weights[1, rank], others = rank, weight, others + 1
    loads.counts[0], loads.counts[1] = ones, others
    return bound


@inlined
def unload(loads: Loads) -> None:
    for side in range(2):
        for k in range(loads.counts[side]):
            loads.weights[side, unsigned(loads.ranks[side, k])] = 0.0


@inlined
def _heaviest(loads: Loads, side: int) -> float:
    most = 0.0
    for k in range(loads.counts[side]):
        most = max(most, loads.weights[side, unsigned(loads.ranks[side, k])])
    return most


@inlined
def add_where_broken(
    groups: Groups, one: int, other: int, loads: Loads, bound: float, table: np.ndarray, amount: float
) -> None:
    """Add to the cell of each pair of options whose loads pass the bound. `table` runs row by row."""
    of_one, of_other, most_of_other = loads.weights[0], loads.weights[1], _heaviest(loads, 1)
    # An option that is not in the row is looked at only if the other group can break the row alone.
    all_ones, all_others, width = most_of_other > bound, _heaviest(loads, 0) > bound, size_of(groups, other)
    for i in range(size_of(groups, one) if all_ones else loads.counts[0]):
        first = i if all_ones else loads.ranks[0, i]
        if of_one[unsigned(first)] + most_of_other > bound:
            for j in range(width if all_others else loads.counts[1]):
                second = j if all_others else loads.ranks[1, j]
                if of_one[unsigned(first)] + of_other[unsigned(second)] > bound:
                    table[unsigned(first * width + second)] += amount
