"""Reads rows as a factor graph: exactly-one groups, and pairwise factors between two of them.

A transition score has a column for each pair of options, tied to the groups by products or by sums.
Whatever the wording, those columns and their rows come to one table, with a cell for each pair.
"""

from typing import Any, NamedTuple

import numpy as np

from cclm.ilp.program import Rows
from cclm.support.arrays import Bools, Floats, Ints, ints, starts_of, unsigned
from cclm.support.jit import compiled, inlined

_SMALL: Any = np.int32  # for what is kept of each column, row or cell, as a long chain has millions
FORBIDDEN = np.iinfo(_SMALL).min
_SPARSEST = 16  # cells for each column, past which a table is not worth its space
_LARGE = 200  # cells
_NEAR = 8  # groups
_CODE, _COLUMNS, _ROWS = range(3)  # of a run of columns or rows that join the same two groups


class Groups(NamedTuple):
    """Exactly one of the columns `members[starts[g]:starts[g + 1]]` is true. No two groups meet."""

    starts: Ints
    members: Ints
    of_column: Ints  # or -1
    rank: Ints  # of each column in its group


class Factors(NamedTuple):
    """Factor `f` joins the groups `groups[f]`, and its table is `cells[starts[f]:]`, row by row.

    A cell holds the column that its pair makes true, 0 for none, or FORBIDDEN. A negative column is free
    to be true or false there.
    """

    groups: Ints
    starts: Ints
    cells: Ints
    has_column: Bools
    has_row: Bools


class _Tally(NamedTuple):
    broken: Ints  # of each cell: the rows that it breaks with its column false
    change: Ints  # of each column: how many more it breaks by being true
    weights: Floats  # in the row at hand, of each option of the factor's two groups
    ranks: Ints  # of the options of each that the row holds


def find_factors(rows: Rows, columns: int) -> tuple[Groups, Factors]:
    groups, implied = _find_groups(rows, columns), np.zeros((columns, 2), _SMALL)
    _find_implied(rows, groups.of_column, implied)
    if (is_pair := implied[groups.members, 1] > 0).any():  # "exactly one step" is in the table, not a group
        loose = np.logical_and.reduceat(is_pair, groups.starts[:-1])
        sizes = np.diff(groups.starts)
        groups = new_groups(sizes[~loose], groups.members[~loose.repeat(sizes)], columns)
    count, sizes = len(groups.starts), np.diff(groups.starts)
    of_column, of_row = np.empty(columns, _SMALL), np.empty(len(rows.bounds), _SMALL)
    runs = ints((columns + len(rows.bounds) + 1, 3))
    runs = runs[1 : _find_joins(rows, groups.of_column, count, implied, of_column, of_row, runs) + 1]
    codes, of_run = np.unique(runs[:, _CODE], return_inverse=True)
    _relabel(np.append(-1, of_run), of_column, of_row)
    joined = np.column_stack(np.divmod(codes, count))
    areas = sizes[joined].prod(axis=1)
    scored, ruled = (np.bincount(of_run, runs[:, field], len(areas)) for field in (_COLUMNS, _ROWS))
    # Rules alone are left to propagation, which merges more states, until that costs too much.
    kept = (areas <= _SPARSEST * scored) | ((areas >= _LARGE) & (areas <= _SPARSEST * ruled**2))
    kept = np.append(kept, False)
    _find_local_rows(rows, groups, of_column, joined, of_row, kept)
    starts = starts_of(areas * kept[:-1])
    cells, broken = np.zeros(starts[-1], _SMALL), np.zeros(starts[-1], _SMALL)
    factors = Factors(joined, starts, cells, kept[of_column], kept[of_row])
    widest = sizes.max(initial=0)
    tally = _Tally(broken, np.zeros(columns, _SMALL), np.zeros((2, widest)), ints((2, widest)))
    _tabulate(rows, groups, factors, implied, of_column, of_row, kept, tally)
    if kept.sum() < np.count_nonzero(np.diff(starts)):
        factors = factors._replace(has_column=kept[of_column], has_row=kept[of_row])
    return groups, factors._replace(groups=joined[kept[:-1]], starts=starts[kept])


def far_reaching(rows: Rows, columns: int) -> Bools:
    """The rows over many groups. There are none unless other rows join the groups too."""
    groups, far = _find_groups(rows, columns), np.empty(len(rows.bounds), bool)
    _find_far(rows, groups.of_column, far)
    return far & (far.any() and np.diff(rows.starts) @ ~far > 3 * len(groups.members))


@inlined
def _entries(rows: Rows, row: int) -> range:
    return range(unsigned(rows.starts[unsigned(row)]), unsigned(rows.starts[unsigned(row + 1)]))


@inlined
def _column(rows: Rows, entry: int) -> int:
    return unsigned(rows.literals[entry] >> 1)


@compiled
def _find_far(rows: Rows, group: Ints, far: Bools) -> None:
    for row in range(len(far)):
        count, last = 0, -1
        for k in _entries(rows, row):
            if group[_column(rows, k)] > last:
                count, last = count + 1, group[_column(rows, k)]
        far[row] = count > _NEAR


def new_groups(sizes: Ints, members: Ints, columns: int) -> Groups:
    starts, of_column, rank = starts_of(sizes), np.full(columns, -1, _SMALL), np.zeros(columns, _SMALL)
    of_column[members] = np.arange(len(sizes)).repeat(sizes)
    rank[members] = np.arange(len(members)) - starts[of_column[members]]
    return Groups(starts, members, of_column, rank)


def _find_groups(rows: Rows, columns: int) -> Groups:
    sizes, members = ints(columns), ints(columns)
    count = _match_halves(rows, np.full(columns, -1, _SMALL), np.zeros(columns, bool), sizes, members)
    return new_groups(sizes[:count], members[: sizes[:count].sum()].copy(), columns)


@inlined
def _is_plain(rows: Rows, row: int, negated: int) -> bool:
    for k in _entries(rows, row):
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


@compiled
def _find_implied(rows: Rows, group: Ints, implied: Ints) -> None:
    """For each column, up to two options of other groups that it implies, in the order of their groups."""
    for row in range(len(rows.bounds)):
        options = 0
        for k in _entries(rows, row):
            option = _column(rows, k)
            if rows.literals[k] & 1 and group[option] >= 0 and options < 2:
                options += 1
                for j in _entries(rows, row):
                    column = _column(rows, j)
                    if rows.literals[j] & 1 or rows.weights[j] + rows.weights[k] <= rows.bounds[row]:
                        continue
                    first = implied[column, 0]
                    if not first:
                        implied[column, 0] = option
                    elif not implied[column, 1] and group[first] < group[option]:
                        implied[column, 1] = option
                    elif not implied[column, 1] and group[first] > group[option]:
                        implied[column, 0], implied[column, 1] = option, first


@inlined
def _join(runs: Ints, last: int, code: int, field: int) -> int:
    if runs[unsigned(last), _CODE] != code:
        last += 1
        runs[last, _CODE], runs[last, _COLUMNS], runs[last, _ROWS] = code, 0, 0
    runs[unsigned(last), field] += 1
    return last


@compiled
def _find_joins(
    rows: Rows, group: Ints, count: int, implied: Ints, of_column: Ints, of_row: Ints, runs: Ints
) -> int:
    """A column joins the groups that it implies, and a row of options alone its first and its last.

    Each gets the number of its run, or else 0. Returns the last number.
    """
    last, runs[0, _CODE] = 0, -1
    for column in range(len(group)):
        low, high, of_column[column] = group[implied[column, 0]], group[implied[column, 1]], 0
        if group[column] < 0 <= low < high:
            of_column[column] = last = _join(runs, last, low * count + high, _COLUMNS)
    for row in range(len(rows.bounds)):
        low, high, of_row[row] = count, -1, 0
        for k in _entries(rows, row):
            low, high = min(low, group[_column(rows, k)]), max(high, group[_column(rows, k)])
            if low < 0:
                break
        if 0 <= low < high:
            of_row[row] = last = _join(runs, last, low * count + high, _ROWS)
    return last


@compiled
def _relabel(labels: Ints, of_column: Ints, of_row: Ints) -> None:
    for numbers in of_column, of_row:
        for k in range(len(numbers)):
            numbers[k] = labels[unsigned(numbers[k])]


@compiled
def _find_local_rows(
    rows: Rows, groups: Groups, of_column: Ints, joined: Ints, of_row: Ints, kept: Bools
) -> None:
    """A row is a factor's if it holds nothing else. A factor whose columns are in other rows is not kept."""
    for row in range(len(rows.bounds)):
        factor = of_row[row]
        for k in _entries(rows, row):
            factor = max(factor, of_column[_column(rows, k)])
        if factor < 0:
            continue
        local = True
        for k in _entries(rows, row):
            group, own = groups.of_column[_column(rows, k)], of_column[_column(rows, k)]
            local &= own == factor or group == joined[factor, 0] or group == joined[factor, 1]
        of_row[row] = factor if local else -1
        if not local:
            for k in _entries(rows, row):
                kept[of_column[_column(rows, k)]] = False


@inlined
def _size(groups: Groups, group: int) -> int:
    return groups.starts[unsigned(group + 1)] - groups.starts[unsigned(group)]


@inlined
def _ranks(groups: Groups, implied: Ints, column: int) -> tuple[int, int]:
    return groups.rank[unsigned(implied[column, 0])], groups.rank[unsigned(implied[column, 1])]


@compiled
def _tabulate(
    rows: Rows,
    groups: Groups,
    factors: Factors,
    implied: Ints,
    of_column: Ints,
    of_row: Ints,
    kept: Bools,
    tally: _Tally,
) -> None:
    for row in range(len(rows.bounds)):
        if factors.has_row[row]:
            _count_breaks(rows, row, groups, factors, unsigned(of_row[row]), implied, tally)
    cells, broken = factors.cells, tally.broken
    for column in range(len(of_column)):
        if factors.has_column[column]:
            factor, (first, second) = unsigned(of_column[column]), _ranks(groups, implied, column)
            cell = unsigned(
                factors.starts[factor] + first * _size(groups, factors.groups[factor, 1]) + second
            )
            if cells[cell]:  # a cell has room for one column
                kept[factor] = False
            cells[cell] = column
    for cell in range(len(cells)):
        column = cells[cell]
        if column and broken[cell] + tally.change[column] == 0:
            cells[cell] = column if broken[cell] else -column
        else:
            cells[cell] = FORBIDDEN if broken[cell] else 0


@inlined
def _count_breaks(
    rows: Rows, row: int, groups: Groups, factors: Factors, factor: int, implied: Ints, tally: _Tally
) -> None:
    one, other, bound = factors.groups[factor, 0], factors.groups[factor, 1], rows.bounds[row]
    of_one, of_other, ranks = tally.weights[0], tally.weights[1], tally.ranks
    ones = others = 0
    most_of_one = most_of_other = 0.0
    for k in _entries(rows, row):
        column, weight = _column(rows, k), rows.weights[k]
        if rows.literals[k] & 1:
            bound, weight = bound - weight, -weight
        if groups.of_column[column] == one:
            ranks[0, unsigned(ones)], of_one[unsigned(groups.rank[column])] = groups.rank[column], weight
            ones, most_of_one = ones + 1, max(most_of_one, weight)
        elif groups.of_column[column] == other:
            ranks[1, unsigned(others)], of_other[unsigned(groups.rank[column])] = groups.rank[column], weight
            others, most_of_other = others + 1, max(most_of_other, weight)
    # An option that is not in the row is looked at only if the other group can break the row alone.
    all_ones, all_others, width = most_of_other > bound, most_of_one > bound, _size(groups, other)
    for i in range(_size(groups, one) if all_ones else ones):
        first = i if all_ones else ranks[0, i]
        if of_one[unsigned(first)] + most_of_other > bound:
            for j in range(width if all_others else others):
                second = j if all_others else ranks[1, j]
                if of_one[unsigned(first)] + of_other[unsigned(second)] > bound:
                    tally.broken[unsigned(factors.starts[factor] + first * width + second)] += 1
    for k in _entries(rows, row):
        column = _column(rows, k)
        if factors.has_column[column]:
            first, second = _ranks(groups, implied, column)
            load = of_one[unsigned(first)] + of_other[unsigned(second)]
            weight = -rows.weights[k] if rows.literals[k] & 1 else rows.weights[k]
            tally.change[column] += int(load + weight > bound) - int(load > bound)
    for i in range(ones):
        of_one[unsigned(ranks[0, i])] = 0.0
    for j in range(others):
        of_other[unsigned(ranks[1, j])] = 0.0
