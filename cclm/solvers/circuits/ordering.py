"""The order in which to branch: a pseudo-tree, from a minimum-degree elimination of the incidence graph.

A long row is a vertex of its own, since all that is left of it at any point is one number. So a count
over a thousand variables costs a few bits of width, not a thousand.
"""

import heapq
from typing import NamedTuple

import numpy as np

from cclm.ilp.components import find_root
from cclm.ilp.program import Rows
from cclm.support.arrays import Bools, Floats, Ints, starts_of, unsigned
from cclm.support.jit import allocating, compiled

_WIDE = 12.0  # bits, past which the width of an elimination says little
_SHORT = 3  # variables in a row that joins them directly
_VISITS_A_STEP = 8  # of neighbours, in the time of one step of the search


class PseudoTree(NamedTuple):
    """Variables in preorder, with the largest subtree last. Each scope lies on one path from the root."""

    variables: Ints
    ends: Ints  # of the subtree at each position
    is_swept: bool = False
    is_tangle: bool = False  # whether its width is that of long rows, and most variables are on one path


def distinct(codes: Ints) -> Ints:
    """`np.unique`, which would hash them in several times as long."""
    codes = np.sort(codes)
    return np.append(codes[:1], codes[1:][codes[1:] != codes[:-1]])


def pseudo_tree(
    starts: Ints, scopes: Ints, bits: Floats, scope_bits: Floats, groups: int, budget: int
) -> PseudoTree | None:
    """Scope `s` is the variables `scopes[starts[s]:starts[s + 1]]`. Bits are logs of counts of states.

    The first variables are `groups`, and the rest single columns.
    """
    count, lengths = len(bits), np.diff(starts)
    owners, long = np.arange(len(lengths)).repeat(lengths), lengths > _SHORT
    inside = long[owners]
    members, of_rows = scopes[inside], count - 1 + long.cumsum()[owners[inside]]
    tails, heads = [members], [of_rows]
    for step in range(1, _SHORT):
        (near,) = (~inside[step:] & (owners[step:] == owners[:-step])).nonzero()
        tails.append(scopes[near])
        heads.append(scopes[near + step])
    weights = np.concatenate([bits, scope_bits[long]])
    codes = distinct(np.concatenate(tails + heads) * len(weights) + np.concatenate(heads + tails))
    vertices, neighbours = np.divmod(codes, max(len(weights), 1))
    # As in sparse Cholesky, a few dense vertices go last, where they would end up at quadratic cost.
    dense = np.bincount(vertices, minlength=len(weights)) > 64 + 4 * np.sqrt(len(weights))
    kept = ~dense[vertices] & ~dense[neighbours]
    degrees = np.bincount(vertices[kept], minlength=len(weights))
    order, parents, widths = _eliminate(
        starts_of(degrees), neighbours[kept], weights, _VISITS_A_STEP * budget
    )
    if len(order) < len(weights):
        return None
    order = _preorder(order, parents)[0]
    order = order[(~dense[order]).argsort(kind="stable")]
    order = order[order < count]
    wide, crossed = (widths > _WIDE) | dense, np.zeros(count, bool)
    crossed[members[(wide[of_rows] | wide[members]) & (members >= groups)]] = True
    # A sweep pays if the width comes from long rows and their single columns, and takes in little else.
    of_crossing, rest = weights[count:] @ wide[count:], bits @ (wide[:count] ^ crossed)
    from_rows = crossed.any() and 2 * (of_crossing + (wide[:count] & crossed).sum()) > rest
    if is_swept := from_rows and of_crossing > _WIDE:
        order = _swept(order, owners, scopes, crossed, wide[:count] | (np.arange(count) < groups), long)
    tree = _tree(order, owners, scopes, len(lengths))
    is_tangle = from_rows and 2 * (np.arange(count + 1) - np.bincount(tree.ends).cumsum()).max() > count
    return tree._replace(is_swept=bool(is_swept), is_tangle=bool(is_tangle))


def _tree(order: Ints, owners: Ints, scopes: Ints, count: int) -> PseudoTree:
    """That in which the variables of each scope are branched on in this order."""
    uses, order = starts_of(np.bincount(scopes, minlength=len(order))), order[::-1].copy()
    return PseudoTree(*_preorder(order, _elimination_tree(order, uses, owners[scopes.argsort()], count)))


def _swept(order: Ints, owners: Ints, scopes: Ints, swept: Bools, hubs: Bools, long: Bools) -> Ints:
    """Put the `swept` first, part by part as they are numbered, and a hub before any in a short row with it.

    Where many long rows cross, as in a matching, elimination sees one clique and takes it in any order.
    A sweep finishes one row before it begins the next.
    """
    count, own = len(order), swept[scopes]
    ranks, firsts = np.empty(count), np.full(len(long), float(count))
    ranks[_tree(np.arange(count), owners[own], scopes[own], len(long)).variables] = np.arange(count)
    np.minimum.at(firsts, owners[own], ranks[scopes[own]])
    ranks[~swept] = count
    needed = (hubs & ~swept)[scopes] & ~long[owners]
    np.minimum.at(ranks, scopes[needed], firsts[owners[needed]] - 0.5)
    return order[ranks[order].argsort(kind="stable")]


def by_consequence(rows: Rows, implications: Ints, is_option: Bools) -> Ints | None:
    """Another order for a tangle, of single columns. None unless some imply the options of groups.

    Such a column follows the option that decides the most, and those options go first: until one is
    settled, it multiplies the states. Columns that the rows join, as a board, are finished before any others,
    so that no state holds the counts of two boards. `implications` are bit sets of literals.
    """
    count = len(is_option)
    implied = np.unpackbits(implications[::2].view(np.uint8), axis=1, count=2 * count, bitorder="little")
    decided = implied.sum(axis=1, dtype=np.int16)
    of_options = implied[:, ::2] * (decided * is_option)
    follows = ~is_option & of_options.any(axis=1)
    if not follows.any():
        return None
    leaders, boards = of_options[follows].argmax(axis=1), np.arange(count)
    _find_boards(rows, follows, boards)
    keys = np.full(count, count**2)
    keys[follows] = _ranks(-np.bincount(boards))[boards[follows]] * count + _ranks(-decided)[leaders]
    np.minimum.at(keys, leaders, keys[follows])
    return np.lexsort((-decided * follows, follows, keys))


def _ranks(values: Ints) -> Ints:
    return values.argsort(kind="stable").argsort()


@compiled
def _find_boards(rows: Rows, wanted: Bools, boards: Ints) -> None:
    for row in range(len(rows.bounds)):
        anchor = -1
        for k in range(rows.starts[row], rows.starts[row + 1]):
            if wanted[rows.literals[k] >> 1]:
                root = find_root(boards, rows.literals[k] >> 1)
                boards[root] = anchor = root if anchor < 0 else anchor
    for column in range(len(boards)):
        boards[column] = find_root(boards, column)


@allocating
def _eliminate(starts: Ints, pool: Ints, weights: Floats, budget: int) -> tuple[Ints, Ints, Floats]:
    """The vertices as they are eliminated (past the budget, the first few), their parents and widths."""
    count, used = len(weights), len(pool)
    firsts, ends, limits = starts[:-1].copy(), starts[1:].copy(), starts[1:].copy()
    order, stamps, marks = np.empty(count, np.int64), np.zeros(count, np.int64), np.full(count, -1)
    # Among equals the latest touched goes first, so that a chain is swept from one end.
    heap = [(weights[pool[firsts[v] : ends[v]]].sum(), 0, -v) for v in range(count)]
    heapq.heapify(heap)
    done = clock = 0
    while done < count and budget > 0:
        _, stamp, vertex = heapq.heappop(heap)
        vertex = -vertex
        if stamp != stamps[vertex]:
            continue
        order[done], stamps[vertex], done = vertex, 1, done + 1
        for k in range(firsts[vertex], ends[vertex]):
            other, clock = pool[k], clock + 1
            most = ends[other] - firsts[other] + ends[vertex] - firsts[vertex]
            at, budget = firsts[other], budget - most
            if at + most > limits[other]:
                if used + 2 * most > len(pool):
                    pool = np.concatenate((pool, np.empty(len(pool) + 2 * most, np.int64)))
                at, used, limits[other] = used, used + 2 * most, used + 2 * most
            marks[vertex] = marks[other] = clock
            first, weight = at, 0.0
            for source in (other, vertex):
                for j in range(unsigned(firsts[source]), unsigned(ends[source])):
                    near = unsigned(pool[j])
                    if marks[near] != clock:
                        marks[near], weight, pool[unsigned(at)] = clock, weight + weights[near], near
                        at += 1
            firsts[other], ends[other], stamps[other] = first, at, -clock
            heapq.heappush(heap, (weight, -clock, -other))
    parents, widths = np.full(count, -1), np.zeros(count)
    marks[order[:done]] = np.arange(done)
    for vertex in range(count):
        for k in range(firsts[vertex], ends[vertex]):
            widths[vertex] += weights[pool[k]]
            if parents[vertex] < 0 or marks[pool[k]] < marks[parents[vertex]]:
                parents[vertex] = pool[k]
    for vertex in order[:done]:  # the last of a clique are as wide as the first
        if parents[vertex] >= 0:
            widths[parents[vertex]] = max(widths[parents[vertex]], widths[vertex])
    return order[:done], parents, widths


@allocating
def _elimination_tree(order: Ints, uses: Ints, scopes: Ints, count: int) -> Ints:
    """Each variable's parent, when they are eliminated in this order (Liu, 1986)."""
    parents, ancestors, latest = np.full(len(order), -1), np.full(len(order), -1), np.full(count, -1)
    for variable in order:
        for k in range(uses[variable], uses[variable + 1]):
            other, latest[scopes[k]] = latest[scopes[k]], variable
            while other >= 0 and other != variable:
                if ancestors[other] < 0:
                    parents[other] = variable
                following = ancestors[other]
                ancestors[other], other = variable, following
    return parents


@allocating
def _preorder(order: Ints, parents: Ints) -> tuple[Ints, Ints]:
    """`order` has children before their parents. Returns the vertices, and where each one's subtree ends."""
    count = len(order)
    sizes, largest = np.ones(count + 1, np.int64), np.full(count + 1, -1)  # the last is above all roots
    for vertex in order:
        parent = parents[vertex]
        sizes[parent] += sizes[vertex]
        if largest[parent] < 0 or sizes[vertex] > sizes[largest[parent]]:
            largest[parent] = vertex
    vertices, ends = np.empty(count, np.int64), np.empty(count, np.int64)
    cursors, limits = np.zeros(count + 1, np.int64), np.full(count + 1, count)
    for vertex in order[::-1]:
        parent = parents[vertex]
        at = limits[parent] - sizes[vertex] if vertex == largest[parent] else cursors[parent]
        cursors[parent] += sizes[vertex] * (vertex != largest[parent])
        vertices[at], cursors[vertex] = vertex, at + 1
        ends[at] = limits[vertex] = at + sizes[vertex]
    return vertices, ends
