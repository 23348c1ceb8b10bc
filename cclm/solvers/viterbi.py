"""Viterbi's algorithm, for choices that pairwise scores join into chains or any other forest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cclm.ilp.components import find_root
from cclm.ilp.groups import (
    SMALL,
    Groups,
    Loads,
    PairScores,
    add_where_broken,
    column_at,
    entries_of,
    load_row,
    new_groups,
    new_loads,
    size_of,
    unload,
)
from cclm.ilp.program import Program, Rows
from cclm.ilp.tiers import HUGE_FOR_SUMS
from cclm.support.arrays import Bools, Floats, Ints, ints, starts_of, totals, unsigned
from cclm.support.jit import compiled

_SPARSEST = 64  # cells for each score or row, past which the tables cost more than rows would


class _Forest(NamedTuple):
    """Each group has a table, with a row for each of its options and a column for each of its parent's.

    The last group has one option, and is the parent of every root.
    """

    parents: Ints
    starts: Ints  # of each table in `cells`
    cells: Floats
    unsuited: Bools  # of each group: whether it closes a cycle, or has a score that needs exact sums


def best_choices(program: Program, leaders: Ints, scores: Sequence[PairScores]) -> tuple[Bools, Bools]:
    """The values of the columns, and the instances for which they are the optimum of a relaxation.

    Columns with the same leader, other than 0, are a choice of one at most. The relaxation keeps the rows
    that are about one choice or two neighbours.
    """
    groups, instance = _groups(leaders, program.instance)
    rows, beliefs = program.rows, program.scores[groups.members]
    row_ends = np.empty(len(rows.bounds), SMALL), np.empty(len(rows.bounds), SMALL)
    _find_row_ends(rows, groups.of_column, *row_ends)
    parents, order, links = _spanning_forest(groups, [*(each[:2] for each in scores), row_ends])

    sizes = np.diff(groups.starts)
    areas = sizes[:-1] * sizes[parents]
    solved = totals(instance, areas - _SPARSEST * (links + sizes[:-1]), program.instances) <= 0
    solved[program.instance[np.abs(program.scores) > HUGE_FOR_SUMS]] = False
    parents[~solved[instance]] = len(parents)
    starts = starts_of(sizes[:-1] * sizes[parents])
    forest = _Forest(parents, starts, np.zeros(starts[-1]), np.zeros(len(parents), bool))
    closed = np.zeros(len(parents), bool)
    for each in sorted(scores, key=lambda each: not each.exhaustive):
        _add_scores(groups, forest, beliefs, closed, *each)
    _forbid(groups, forest, rows, *row_ends, new_loads(groups))
    solved[instance[forest.unsuited]] = False

    chosen, values = np.zeros(len(sizes), np.int64), np.zeros(len(leaders), bool)
    _decode(groups, forest, order, beliefs, np.empty(sizes.max()), chosen)
    values[groups.members[groups.starts[:-1] + chosen]] = True
    values[0] = False
    return values, solved


def _groups(leaders: Ints, instance: Ints) -> tuple[Groups, Ints]:
    """With the instance of each but the last. Column 0 is the first option of all, and stands for none."""
    (columns,) = leaders.nonzero()
    (firsts,) = (leaders[columns] == columns).nonzero()
    owners = np.concatenate([np.arange(len(firsts) + 1), columns[firsts].searchsorted(leaders[columns])])
    members = np.concatenate([np.zeros(len(firsts) + 1, np.int64), columns])[owners.argsort(kind="stable")]
    return new_groups(np.bincount(owners), members, len(leaders)), instance[columns[firsts]]


def _spanning_forest(groups: Groups, edges: Sequence[tuple[Ints, Ints]]) -> tuple[Ints, Ints, Ints]:
    """Each group's parent, the groups with children first, and how many pairs of columns start in each."""
    count = len(groups.starts) - 2
    degrees, neighbours, links = np.zeros((3, count), np.int64)
    components, order = np.arange(count), ints(count)
    for left, right in edges:
        _link(groups.of_column, left, right, components, degrees, neighbours, links)
    _peel(degrees, neighbours, order)
    return neighbours, order, links


@compiled
def _find_row_ends(rows: Rows, group: Ints, left: Ints, right: Ints) -> None:
    """A column from each of a row's groups, or the same twice. `left` is 0 unless there are one or two."""
    for row in range(len(left)):
        one = other = 0
        for k in entries_of(rows, row):
            column = int(np.int64(column_at(rows, k)))
            if group[column] < 0 or (one != other and group[column] not in (group[one], group[other])):
                one = 0
                break
            if not one:
                one = other = column
            elif group[column] != group[one]:
                other = column
        left[row], right[row] = one, other


@compiled
def _link(
    group: Ints, left: Ints, right: Ints, components: Ints, degrees: Ints, neighbours: Ints, links: Ints
) -> None:
    """Add each edge that closes no cycle. `neighbours` is the exclusive or of each group's."""
    last = -1, -1
    for k in range(len(left)):
        if left[k] > 0 and right[k] > 0:
            one, other = int(np.int64(group[unsigned(left[k])])), int(np.int64(group[unsigned(right[k])]))
            links[unsigned(one)] += 1
            if (one, other) != last:
                last, first, second = (one, other), find_root(components, one), find_root(components, other)
                if first != second:
                    components[max(first, second)] = min(first, second)
                    degrees[one], neighbours[one] = degrees[one] + 1, neighbours[one] ^ other
                    degrees[other], neighbours[other] = degrees[other] + 1, neighbours[other] ^ one


@compiled
def _peel(degrees: Ints, neighbours: Ints, order: Ints) -> None:
    """Take off leaf after leaf, which leaves each group's parent as its one neighbour."""
    done, top = 0, len(order)
    for latest in range(top):
        leaf = latest
        while leaf <= latest and degrees[leaf] <= 1:
            order[done], done = leaf, done + 1
            if degrees[leaf]:
                degrees[neighbours[leaf]] -= 1
                neighbours[neighbours[leaf]] ^= leaf
            else:
                neighbours[leaf] = top
            leaf = neighbours[leaf]


@compiled
def _add_scores(
    groups: Groups,
    forest: _Forest,
    beliefs: Floats,
    closed: Bools,
    left: Ints,
    right: Ints,
    gains: Floats,
    exhaustive: bool,
) -> None:
    """Exhaustive scores come first. They close a table, and open the cells that any of them has."""
    last, start, steps = (-1, -1), -1, (0, 0)
    for k in range(len(gains)):
        if left[k] <= 0 or right[k] <= 0:
            continue
        first, second, gain = unsigned(left[k]), unsigned(right[k]), gains[k]
        one, other = int(np.int64(groups.of_column[first])), int(np.int64(groups.of_column[second]))
        if (one, other) != last:
            last, start = (one, other), -1
            if forest.parents[one] == other or forest.parents[other] == one:
                child = one if forest.parents[one] == other else other
                start, width = forest.starts[child], size_of(groups, forest.parents[child])
                steps = (width, 1) if child == one else (1, width)
                if exhaustive and not closed[child]:
                    closed[child] = True
                    for row in range(start + width, forest.starts[child + 1], width):
                        forest.cells[row + 1 : row + width] = -np.inf
        if not (abs(gain) <= HUGE_FOR_SUMS or gain == -np.inf) or (start < 0 and one != other):
            forest.unsuited[one] = True
        elif start >= 0:
            cell = unsigned(start + groups.rank[first] * steps[0] + groups.rank[second] * steps[1])
            before = forest.cells[cell]
            forest.cells[cell] = gain + (0.0 if exhaustive and before == -np.inf else before)
        elif first == second:
            beliefs[groups.starts[one] + groups.rank[first]] += gain


@compiled
def _forbid(groups: Groups, forest: _Forest, rows: Rows, left: Ints, right: Ints, loads: Loads) -> None:
    for row in range(len(left)):
        if left[row]:
            one, other = groups.of_column[left[row]], groups.of_column[right[row]]
            child = other if forest.parents[other] == one else one
            parent = forest.parents[child]
            if one == other or parent in (one, other):
                bound = load_row(rows, row, groups, child, parent, loads)
                add_where_broken(
                    groups, child, parent, loads, bound, forest.cells[forest.starts[child] :], -np.inf
                )
                unload(loads)


@compiled
def _decode(
    groups: Groups, forest: _Forest, order: Ints, beliefs: Floats, best: Floats, chosen: Ints
) -> None:
    """Each option's belief becomes the best score of all below it, less a constant. Roots choose first."""
    for child in order:
        parent, table = forest.parents[child], forest.cells[forest.starts[child] :]
        width, own, above = (
            size_of(groups, parent),
            beliefs[groups.starts[child] :],
            beliefs[groups.starts[parent] :],
        )
        best[:width] = -np.inf
        for i in range(size_of(groups, child)):
            belief, cells = own[i], table[i * width :]
            for j in range(width):
                best[j] = max(best[j], belief + cells[j])
        # Only differences matter, and a total that grew along the chain would round the small ones away.
        most = -np.inf
        for j in range(width):
            most = max(most, best[j])
        for j in range(width):
            above[j] += best[j] - most if most > -np.inf else most
    for child in order[::-1]:
        parent, most = forest.parents[child], -np.inf
        width, start = size_of(groups, parent), forest.starts[child] + chosen[parent]
        for i in range(size_of(groups, child)):
            total = beliefs[groups.starts[child] + i] + forest.cells[start + i * width]
            if total > most:
                most, chosen[child] = total, i
