"""Components that are network flows, among them bipartite matchings with any limits on each node's degree.

A node is a set of literals that rows count, and a column is an arc between its two nodes. Dense one-to-one
matchings go to SciPy, and the rest to `flow.py`. A few rows may be left over, as side constraints.
"""

from typing import NamedTuple

import numpy as np

from cclm.ilp.components import Components
from cclm.ilp.program import Rows
from cclm.solvers.flow import FlowNetwork, best_flow
from cclm.support.arrays import Bools, Floats, Ints, ints
from cclm.support.jit import allocating, compiled_for

MIN_COLUMNS = 400  # with fewer, the simplex is done before a network is recognised
_ROWS_FOR_EACH_SIDE_ROW = 4
_CELLS_FOR_EACH_COLUMN = 8  # up to here, a dense matrix is quicker than lists of arcs


class Digraph(NamedTuple):
    """Nodes count from 1. In `ends`, 0 stands for none."""

    ends: Ints  # of each column: its tail, and its head
    on_right: Bools  # of each node: whether its limits are on inflow less outflow, or else the reverse
    lower: Ints
    upper: Ints
    bipartite: bool  # whether it is known that every arc goes from the left to the right


def candidates(components: Components) -> list[int]:
    """The components that are large enough for `find_network`."""
    if len(components.scores) < MIN_COLUMNS:
        return []
    starts = components.column_starts
    return (starts[1:] - starts[:-1] >= MIN_COLUMNS).nonzero()[0].tolist()


def find_network(rows: Rows, width: int, bipartite: bool, side_rows: bool) -> Digraph | None:
    if not side_rows and len(rows.literals) > 4 * width:  # each of a column's two nodes has two limits
        return None
    counts, most = np.empty(len(rows.bounds), bool), side_rows * len(rows.bounds) // _ROWS_FOR_EACH_SIDE_ROW
    if not _mark_counts(rows.starts, rows.literals, rows.weights, bipartite, counts, most):
        return None
    # A side's rows are many and of like length, so they go before the odd long or short one.
    lengths = np.diff(rows.starts)
    sizes = np.frexp(lengths)[1]
    order = (-np.bincount(sizes)[sizes] * np.sqrt(lengths)).argsort(kind="stable")
    ends, limits, node_rows = np.zeros((2, width), np.int64), ints((2, len(order) + 1)), ints(len(order) + 1)
    nodes, used = _choose_nodes(rows, order[counts[order]], ends, limits, node_rows)
    if len(order) - used > most or 2 * np.count_nonzero(ends[1]) < width:
        return None
    sides = np.full(nodes, -1)
    if not _two_colour(rows, node_rows, ends, sides):
        return None
    limits[:, 0] = 0
    return Digraph(ends >> 1, sides == 1, limits[0, :nodes], limits[1, :nodes], bipartite)


def best_assignment(graph: Digraph, scores: Floats) -> Bools | None:
    """The optimum, if the matching is dense and one to one, and needs all of a side or none of either."""
    ends, on_right, lower, upper, bipartite = graph
    if not bipartite:
        return None
    from scipy.optimize import linear_sum_assignment

    sides = (~on_right).nonzero()[0][1:], on_right.nonzero()[0]
    shape, needed = (len(sides[0]), len(sides[1])), [int(lower[side].sum()) for side in sides]
    if (upper[1:] != 1).any() or shape[0] * shape[1] > _CELLS_FOR_EACH_COLUMN * len(scores) or not ends.all():
        return None
    if any(needed) and not (max(needed) == min(shape) and any(np.equal(needed, shape))):
        return None
    place = ints(len(on_right))
    place[sides[0]], place[sides[1]] = np.arange(shape[0]), np.arange(shape[1])
    costs, columns = np.full(shape, np.inf if any(needed) else 0.0), np.full(shape, -1)
    _fill(ends, place, scores, costs, columns)
    try:
        chosen = columns[linear_sum_assignment(costs)]
    except ValueError:  # infeasible
        return None
    values = np.zeros(len(scores), bool)
    values[chosen[chosen >= 0]] = True
    return values


def best_arcs(graph: Digraph, scores: Floats, seconds: Floats) -> tuple[Bools, Floats] | None:
    """The optimum and each column's reduced cost, or None if there is none or time runs out."""
    (left, right), on_right, lower, upper, bipartite = graph
    if (lower > upper).any():
        return None
    if upper[on_right].sum() < upper[~on_right].sum():  # each unit that the left may send costs a search
        left, right, on_right = right, left, ~on_right
    nodes, width, prices = np.arange(len(lower)), len(scores), np.zeros(len(lower))
    if bipartite:
        np.maximum.at(prices, left, scores)
        prices[0] = 0.0
    network = FlowNetwork(
        np.append(left, nodes * on_right),
        np.append(right, nodes * ~on_right),
        np.append(scores, np.zeros(len(nodes))),
        np.append(np.zeros(width, np.int64), lower),
        np.append(np.ones(width, np.int64), upper),
    )
    if (found := best_flow(network, prices, seconds)) is None:
        return None
    return found[0][:width] == 1, np.abs(found[1][:width])


@compiled_for("(i8[::1], i8[::1], f8[::1], b1, b1[::1], i8)")
def _mark_counts(
    starts: Ints, literals: Ints, weights: Floats, alike: bool, counts: Bools, most: int
) -> bool:
    """Mark the rows that only count literals: if `alike`, of one sign. Stops once over `most` do not."""
    for row in range(len(counts)):
        plain = True
        for k in range(starts[row], starts[row + 1]):
            plain &= (weights[k] == 1) & ((literals[k] ^ literals[starts[row]]) & alike == 0)
        counts[row] = plain
        most -= not plain
        if most < 0:
            return False
    return True


@allocating
def _choose_nodes(rows: Rows, order: Ints, ends: Ints, limits: Ints, node_rows: Ints) -> tuple[int, int]:
    """Take each row whose columns are a node already, or can have one more. Returns the nodes and rows.

    An end is twice its node, plus 1 if the node's sum, on which `limits` are, subtracts the column.
    """
    starts, literals, nodes, used = rows.starts, rows.literals, 1, 0
    for row in order:
        first, last, node = starts[row], starts[row + 1], 0  # as an end, it has 1 if this row is turned round
        for side in range(2):
            twin = ends[side, literals[first] >> 1] ^ (literals[first] & 1)
            same = (
                twin > 1 and starts[node_rows[twin >> 1] + 1] - starts[node_rows[twin >> 1]] == last - first
            )
            for k in range(first, last if same else first):
                end = twin ^ (literals[k] & 1)
                same &= (ends[0, literals[k] >> 1] == end) | (ends[1, literals[k] >> 1] == end)
            node = twin if same else node
        full, negated = False, 0
        for k in range(first, last):
            full, negated = full | (ends[1, literals[k] >> 1] > 0), negated + (literals[k] & 1)
        if node == 0:
            if full:
                continue
            node, node_rows[nodes] = 2 * nodes + (literals[first] & 1), row
            subtracted = last - first - negated if node & 1 else negated
            limits[0, nodes], limits[1, nodes], nodes = -subtracted, last - first - subtracted, nodes + 1
            for k in range(first, last):
                ends[int(ends[0, literals[k] >> 1] > 0), literals[k] >> 1] = node ^ (literals[k] & 1)
        most = int(rows.bounds[row]) - negated
        if node & 1:
            limits[0, node >> 1] = max(limits[0, node >> 1], -most)
        else:
            limits[1, node >> 1] = min(limits[1, node >> 1], most)
        used += 1
    return nodes, used


@allocating
def _two_colour(rows: Rows, node_rows: Ints, ends: Ints, sides: Ints) -> bool:
    """Give each node a side, so that each column has a tail and a head, and put its ends in that order."""
    for start in range(1, len(sides)):
        stack = [start]
        if sides[start] >= 0:
            continue
        sides[start] = 0
        while stack:
            node = stack.pop()
            for k in range(rows.starts[node_rows[node]], rows.starts[node_rows[node] + 1]):
                column = rows.literals[k] >> 1
                own = ends[int(ends[1, column] >> 1 == node), column]
                other, side = ends[0, column] + ends[1, column] - own, sides[node] ^ (own & 1)
                ends[side, column], ends[1 - side, column] = own, other
                wanted = (1 - side) ^ (other & 1)
                if sides[other >> 1] == 1 - wanted:
                    return False
                if other and sides[other >> 1] < 0:
                    sides[other >> 1] = wanted
                    stack.append(other >> 1)
    return True


@allocating
def _fill(ends: Ints, place: Ints, scores: Floats, costs: Floats, columns: Ints) -> None:
    for column in range(len(scores)):
        left, right = place[ends[0, column]], place[ends[1, column]]
        if -scores[column] < costs[left, right]:
            costs[left, right], columns[left, right] = -scores[column], column
