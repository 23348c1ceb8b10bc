"""Reads rows as a factor graph: exactly-one groups, and pairwise factors between two of them.

A transition score has a column for each pair of options, tied to the groups by products or by sums.
Whatever the wording, those columns and their rows come to one table, with a cell for each pair.
"""

from typing import NamedTuple

import numpy as np

from cclm.ilp.groups import (
    SMALL,
    Groups,
    Loads,
    add_where_broken,
    column_at,
    entries_of,
    find_groups,
    load_row,
    new_groups,
    new_loads,
    size_of,
    unload,
)
from cclm.ilp.program import Rows
from cclm.support.arrays import Bools, Ints, ints, starts_of, unsigned
from cclm.support.jit import compiled, inlined

FORBIDDEN = np.iinfo(SMALL).min
_SPARSEST = 16  # cells for each column, past which a table is not worth its space
_LARGE = 200  # cells
_NEAR = 8  # groups
_CODE, _COLUMNS, _ROWS = range(3)  # of a run of columns or rows that join the same two groups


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
    loads: Loads


def find_factors(rows: Rows, columns: int) -> tuple[Groups, Factors]:
    groups, implied = find_groups(rows, columns), np.zeros((columns, 2), SMALL)
    _find_implied(rows, groups.of_column, implied)
    if (is_pair := implied[groups.members, 1] > 0).any():  # "exactly one step" is in the table, not a group
        loose = np.logical_and.reduceat(is_pair, groups.starts[:-1])
        sizes = np.diff(groups.starts)
        groups = new_groups(sizes[~loose], groups.members[~loose.repeat(sizes)], columns)
    count, sizes = len(groups.starts), np.diff(groups.starts)
    of_column, of_row = np.empty(columns, SMALL), np.empty(len(rows.bounds), SMALL)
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
    cells, broken = np.zeros(starts[-1], SMALL), np.zeros(starts[-1], SMALL)
    factors = Factors(joined, starts, cells, kept[of_column], kept[of_row])
    tally = _Tally(broken, np.zeros(columns, SMALL), new_loads(groups))
    _tabulate(rows, groups, factors, implied, of_column, of_row, kept, tally)
    if kept.sum() < np.count_nonzero(np.diff(starts)):
        factors = factors._replace(has_column=kept[of_column], has_row=kept[of_row])
    return groups, factors._replace(groups=joined[kept[:-1]], starts=starts[kept])


def far_reaching(rows: Rows, columns: int) -> Bools:
    """The rows over many groups. There are none unless other rows join the groups too."""
    groups, far = find_groups(rows, columns), np.empty(len(rows.bounds), bool)
    _find_far(rows, groups.of_column, far)
    return far & (far.any() and np.diff(rows.starts) @ ~far > 3 * len(groups.members))


@compiled
def _find_far(rows: Rows, group: Ints, far: Bools) -> None:
    for row in range(len(far)):
        count, last = 0, -1
        for k in entries_of(rows, row):
            if group[column_at(rows, k)] > last:
                count, last = count + 1, group[column_at(rows, k)]
        far[row] = count > _NEAR


@compiled
def _find_implied(rows: Rows, group: Ints, implied: Ints) -> None:
    """For each column, up to two options of other groups that it implies, in the order of their groups."""
    for row in range(len(rows.bounds)):
        options = 0
        for k in entries_of(rows, row):
            option = column_at(rows, k)
            if rows.literals[k] & 1 and group[option] >= 0 and options < 2:
                options += 1
                for j in entries_of(rows, row):
                    column = column_at(rows, j)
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
        for k in entries_of(rows, row):
            low, high = min(low, group[column_at(rows, k)]), max(high, group[column_at(rows, k)])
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
        for k in entries_of(rows, row):
            factor = max(factor, of_column[column_at(rows, k)])
        if factor < 0:
            continue
        local = True
        for k in entries_of(rows, row):
            group, own = groups.of_column[column_at(rows, k)], of_column[column_at(rows, k)]
            local &= own == factor or group == joined[factor, 0] or group == joined[factor, 1]
        of_row[row] = factor if local else -1
        if not local:
            for k in entries_of(rows, row):
                kept[of_column[column_at(rows, k)]] = False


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
                factors.starts[factor] + first * size_of(groups, factors.groups[factor, 1]) + second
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
    one, other, loads = factors.groups[factor, 0], factors.groups[factor, 1], tally.loads
    bound = load_row(rows, row, groups, one, other, loads)
    add_where_broken(groups, one, other, loads, bound, tally.broken[factors.starts[factor] :], 1)
    for k in entries_of(rows, row):
        column = column_at(rows, k)
        if factors.has_column[column]:
            first, second = _ranks(groups, implied, column)
            load = loads.weights[0, unsigned(first)] + loads.weights[1, unsigned(second)]
            weight = -rows.weights[k] if rows.literals[k] & 1 else rows.weights[k]
            tally.change[column] += int(load + weight > bound) - int(load > bound)
    unload(loads)
