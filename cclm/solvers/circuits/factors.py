"""Reads rows as a factor graph: exactly-one groups, and pairwise factors between two of them.

A transition score has a column for each pair of options, tied to the groups by products or by sums.
Whatever the wording, those columns and their rows come to one table, with a cell for each pair.
"""

from typing import NamedTuple

import numpy as np

from cclm.ilp.program import Rows
from cclm.support.arrays import Bools, Ints, ints, starts_of
from cclm.support.jit import compiled, inlined

FORBIDDEN = np.iinfo(np.int64).min
_SPARSEST = 16  # cells for each column, past which a table is not worth its space
_LARGE = 200  # cells
_NEAR = 8  # groups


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


def find_factors(rows: Rows, columns: int) -> tuple[Groups, Factors]:
    groups, implied = _find_groups(rows, columns), np.zeros((columns, 2), np.int64)
    _find_implied(rows, groups.of_column, implied)
    is_pair = implied[:, 1] > 0
    if is_pair[groups.members].any():  # "exactly one step" is a row of the table, not a group
        loose = np.logical_and.reduceat(is_pair[groups.members], groups.starts[:-1])
        sizes = np.diff(groups.starts)
        groups = _groups(sizes[~loose], groups.members[~loose.repeat(sizes)], columns)
    ends = groups.of_column[implied]
    (pairs,) = ((groups.of_column < 0) & (ends[:, 0] >= 0) & (ends[:, 1] > ends[:, 0])).nonzero()
    count, sizes = len(groups.starts), np.diff(groups.starts)
    codes = ends[pairs, 0] * count + ends[pairs, 1]
    of_column, of_row = np.full(columns, -1), ints(len(rows.bounds))
    _find_binary_rows(rows, groups.of_column, count, of_row)
    (binary,) = (of_row >= 0).nonzero()
    distinct = np.union1d(codes[np.diff(codes, prepend=-1) != 0], of_row[binary])
    of_column[pairs], of_row[binary] = distinct.searchsorted(codes), distinct.searchsorted(of_row[binary])
    joined = np.column_stack(np.divmod(distinct, count))
    areas = sizes[joined].prod(axis=1)
    scored, ruled = (np.bincount(of, minlength=len(areas)) for of in (of_column[pairs], of_row[binary]))
    # Rules alone are left to propagation, which merges more states, until that costs too much.
    kept = (areas <= _SPARSEST * scored) | ((areas >= _LARGE) & (areas <= _SPARSEST * ruled**2))
    kept = np.append(kept, False)
    _find_local_rows(rows, groups, of_column, joined, of_row, kept)
    starts = starts_of(areas * kept[:-1])
    cells, scratch = np.zeros((2, starts[-1]), np.int64), np.zeros((2, columns))
    factors = Factors(joined, starts, cells[0], kept[of_column], kept[of_row])
    _tabulate(rows, groups, factors, implied, of_column, of_row, kept, cells[1], scratch[0], scratch[1])
    return groups, Factors(joined[kept[:-1]], starts[kept], cells[0], kept[of_column], kept[of_row])


def far_reaching(rows: Rows, columns: int) -> Bools:
    """The rows over many groups. There are none unless other rows join the groups too."""
    groups, far = _find_groups(rows, columns), np.empty(len(rows.bounds), bool)
    _find_far(rows, groups.of_column, far)
    return far & (np.diff(rows.starts) @ ~far > 3 * len(groups.members))


@compiled
def _find_far(rows: Rows, group: Ints, far: Bools) -> None:
    for row in range(len(far)):
        count, last = 0, -1
        for k in range(rows.starts[row], rows.starts[row + 1]):
            if group[rows.literals[k] >> 1] > last:
                count, last = count + 1, group[rows.literals[k] >> 1]
        far[row] = count > _NEAR


def _groups(sizes: Ints, members: Ints, columns: int) -> Groups:
    starts, of_column, rank = starts_of(sizes), np.full(columns, -1), np.zeros(columns, np.int64)
    of_column[members] = np.arange(len(sizes)).repeat(sizes)
    rank[members] = np.arange(len(members)) - starts[of_column[members]]
    return Groups(starts, members, of_column, rank)


def _find_groups(rows: Rows, columns: int) -> Groups:
    sizes, members = ints(columns), ints(columns)
    count = _match_halves(rows, np.full(columns, -1), np.zeros(columns, bool), sizes, members)
    return _groups(sizes[:count], members[: sizes[:count].sum()], columns)


@inlined
def _is_plain(rows: Rows, row: int, negated: int) -> bool:
    for k in range(rows.starts[row], rows.starts[row + 1]):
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
        start, end, options = rows.starts[row], rows.starts[row + 1], 0
        for k in range(start, end):
            option = rows.literals[k] >> 1
            if rows.literals[k] & 1 and group[option] >= 0 and options < 2:
                options += 1
                for j in range(start, end):
                    column = rows.literals[j] >> 1
                    if rows.literals[j] & 1 or rows.weights[j] + rows.weights[k] <= rows.bounds[row]:
                        continue
                    first = implied[column, 0]
                    if not first:
                        implied[column, 0] = option
                    elif not implied[column, 1] and group[first] < group[option]:
                        implied[column, 1] = option
                    elif not implied[column, 1] and group[first] > group[option]:
                        implied[column, 0], implied[column, 1] = option, first


@compiled
def _find_binary_rows(rows: Rows, group: Ints, count: int, codes: Ints) -> None:
    """A code for the first and the last group of each row that holds options alone, or else -1."""
    for row in range(len(rows.bounds)):
        low, high = count, -1
        for k in range(rows.starts[row], rows.starts[row + 1]):
            low, high = min(low, group[rows.literals[k] >> 1]), max(high, group[rows.literals[k] >> 1])
        codes[row] = low * count + high if 0 <= low < high else -1


@compiled
def _find_local_rows(
    rows: Rows, groups: Groups, of_column: Ints, joined: Ints, of_row: Ints, kept: Bools
) -> None:
    """A row is a factor's if it holds nothing else. A factor whose columns are in other rows is not kept."""
    for row in range(len(rows.bounds)):
        start, end, factor = rows.starts[row], rows.starts[row + 1], of_row[row]
        for k in range(start, end):
            factor = max(factor, of_column[rows.literals[k] >> 1])
        local = factor >= 0
        for k in range(start, end if local else start):
            column = rows.literals[k] >> 1
            group = groups.of_column[column]
            local &= of_column[column] == factor or group == joined[factor, 0] or group == joined[factor, 1]
        of_row[row] = factor if local else -1
        for k in range(start, start if local else end):
            kept[of_column[rows.literals[k] >> 1]] = False


@inlined
def _cell(groups: Groups, factors: Factors, factor: int, first: int, second: int) -> int:
    other = factors.groups[factor, 1]
    width = groups.starts[other + 1] - groups.starts[other]
    return factors.starts[factor] + groups.rank[first] * width + groups.rank[second]


@compiled
def _tabulate(
    rows: Rows,
    groups: Groups,
    factors: Factors,
    implied: Ints,
    of_column: Ints,
    of_row: Ints,
    kept: Bools,
    broken: Ints,
    weight: np.ndarray,
    change: np.ndarray,
) -> None:
    """Count the rows `broken` at each cell with its column false, and the `change` if that is true."""
    for row in range(len(rows.bounds)):
        if factors.has_row[row]:
            _count_breaks(rows, row, groups, factors, of_row[row], implied, broken, weight, change)
    cells = factors.cells
    for column in range(len(of_column)):
        if factors.has_column[column]:
            cell = _cell(groups, factors, of_column[column], implied[column, 0], implied[column, 1])
            kept[of_column[column]] &= cells[cell] == 0  # a cell has room for one column
            cells[cell] = column
    for cell in range(len(cells)):
        column = cells[cell]
        if column and broken[cell] + change[column] == 0:
            cells[cell] = column if broken[cell] else -column
        else:
            cells[cell] = FORBIDDEN if broken[cell] else 0


@inlined
def _count_breaks(
    rows: Rows,
    row: int,
    groups: Groups,
    factors: Factors,
    factor: int,
    implied: Ints,
    broken: Ints,
    weight: np.ndarray,
    change: np.ndarray,
) -> None:
    start, end, bound = rows.starts[row], rows.starts[row + 1], rows.bounds[row]
    one, other = factors.groups[factor, 0], factors.groups[factor, 1]
    most_of_one = most_of_other = 0.0
    for k in range(start, end):
        column, negated = rows.literals[k] >> 1, rows.literals[k] & 1
        weight[column], bound = rows.weights[k] * (1 - 2 * negated), bound - rows.weights[k] * negated
        most_of_one = max(most_of_one, weight[column] * (groups.of_column[column] == one))
        most_of_other = max(most_of_other, weight[column] * (groups.of_column[column] == other))
    # An option that is not in the row is looked at only if the other group can break the row alone.
    all_ones, all_others = most_of_other > bound, most_of_one > bound
    for i in range(groups.starts[one] if all_ones else start, groups.starts[one + 1] if all_ones else end):
        first = groups.members[i] if all_ones else rows.literals[i] >> 1
        if groups.of_column[first] == one and weight[first] + most_of_other > bound:
            for j in range(
                groups.starts[other] if all_others else start, groups.starts[other + 1] if all_others else end
            ):
                second = groups.members[j] if all_others else rows.literals[j] >> 1
                if groups.of_column[second] == other and weight[first] + weight[second] > bound:
                    broken[_cell(groups, factors, factor, first, second)] += 1
    for k in range(start, end):
        column = rows.literals[k] >> 1
        if factors.has_column[column]:
            load = weight[implied[column, 0]] + weight[implied[column, 1]]
            change[column] += int(load + weight[column] > bound) - int(load > bound)
    for k in range(start, end):
        weight[rows.literals[k] >> 1] = 0.0
