"""Finds the trees and forests in a program, and which of its rows they keep by being so."""

from typing import NamedTuple

import numpy as np

from cclm.ilp.acyclic import Graph
from cclm.ilp.program import Program, Rows
from cclm.solvers.counting.matrix_tree import Arborescences
from cclm.solvers.counting.regions import Region
from cclm.solvers.trees import Trees, best_trees
from cclm.support.arrays import Bools, Floats, Ints, totals

MOST_NODES = 1_000  # of one tree, whose elimination is cubic
_PROOF_ENTRIES = 20_000_000  # the rows that need a search to be proven, times the size of the program


class Forests(NamedTuple):
    regions: list[Region]  # one for each binding of the statement
    impossible: Ints  # the literals of the other edges
    implied: Bools  # of each row


def find_forests(program: Program, graph: Graph) -> Forests | None:
    """None unless the rows give each node one parent at most."""
    for each in _with_roots(program, graph, graph.heads), _with_roots(program, graph, graph.tails), graph:
        if not (each and (trees := best_trees(program, [each]))):
            continue
        if trees.infeasible.all():
            return Forests([], each.literals[0] ^ np.arange(2), np.ones(len(program.rows.bounds), bool))
        binding = np.zeros(each.nodes, np.int64)
        binding[each.heads] = binding[each.tails] = each.bindings
        if np.bincount(binding).max() <= MOST_NODES + 1:
            impossible = np.setdiff1d(each.literals, trees.forest.literals)
            return Forests(_regions(trees, binding), impossible, _implied(program, each, trees))
    return None


def _with_roots(program: Program, graph: Graph, children: Ints) -> Graph | None:
    """In `root[d] + sum(arc[h, d] for h in Node) == 1`, `root[d]` is an edge from one more node."""
    rows, child_of = program.rows, np.full(2 * len(program.scores), -1)
    child_of[graph.literals] = children
    owners, ends = rows.owners(), child_of[rows.literals]
    child = np.full(len(rows.bounds), -1)
    np.maximum.at(child, owners, ends)
    alike = totals(owners, 1.0 * (ends == child[owners]), len(child))
    whole = (child >= 0) & (rows.bounds == 1) & (alike == np.bincount(children)[child])
    whole &= (totals(owners, 1.0 * (ends >= 0), len(child)) == alike) & (alike == np.diff(rows.starts) - 1)
    (extra,) = (whole[owners] & (ends < 0) & (rows.literals & 1 == 0)).nonzero()
    if not 0 < len(extra) == len(np.unique(rows.literals[extra])):
        return None
    binding = np.zeros(graph.nodes, np.int64)
    binding[children], orphans = graph.bindings, child[owners[extra]]
    edges = (
        np.append(graph.bindings, binding[orphans]),
        np.append(graph.heads + graph.tails - children, np.full(len(extra), graph.nodes)),
        np.append(children, orphans),
        np.append(graph.literals, rows.literals[extra]),
    )
    return Graph(*edges, np.zeros_like(edges[0]))


def _regions(trees: Trees, binding: Ints) -> list[Region]:
    """The nodes of a binding are numbered together."""
    forest = trees.forest
    (optional,) = (~forest.needs_parent & ~forest.lone_root).nonzero()
    children = np.append(forest.children, optional)
    order = children.argsort(kind="stable")
    parents = np.append(forest.parents, np.full(len(optional), -1))[order]
    children, columns = children[order], np.append(forest.literals >> 1, np.zeros_like(optional))[order]
    regions = []
    for own in np.split(np.arange(len(order)), np.diff(binding[children]).nonzero()[0] + 1):
        nodes, numbers = np.unique(children[own], return_inverse=True)
        from_root = (parents[own] < 0) | forest.lone_root[parents[own]]
        used = np.union1d([0], columns[own])
        distribution = Arborescences(
            np.where(from_root, len(nodes), nodes.searchsorted(parents[own])),
            numbers,
            used.searchsorted(columns[own]),
            len(nodes),
            bool((from_root & (parents[own] >= 0)).any()),
        )
        regions += [Region(used, distribution)] * bool(len(own))
    return regions


def _implied(program: Program, graph: Graph, trees: Trees) -> Bools:
    """The rows on edges alone that every forest keeps."""
    rows, is_edge = program.rows, np.zeros(len(program.scores), bool)
    is_edge[graph.literals >> 1] = True
    on_edges = np.bincount(rows.owners(), ~is_edge[rows.literals >> 1], len(rows.bounds)) == 0
    implied = on_edges & (_heaviest_loads(rows, trees) <= rows.bounds)
    (doubtful,) = (on_edges & ~implied).nonzero()
    for row in doubtful[: _PROOF_ENTRIES // (len(rows.literals) + 20_000)]:
        own, scores = rows.between(row, row + 1), np.zeros(len(is_edge))
        scores[own.literals >> 1] = own.weights * (1 - 2 * (own.literals & 1))
        heaviest = best_trees(program._replace(scores=scores), [graph])
        if not heaviest or own.broken_by(heaviest.values).any():
            break
        implied[row] = True
    return implied


def _heaviest_loads(rows: Rows, trees: Trees) -> Floats:
    """If each node chose its parent alone."""
    forest, owners = trees.forest, rows.owners()
    nodes, child_of = len(forest.instance), np.full(len(trees.values), -1)
    child_of[forest.literals >> 1], negated = forest.children, rows.literals & 1
    (possible,) = (child_of[rows.literals >> 1] >= 0).nonzero()
    codes = (owners * nodes + child_of[rows.literals >> 1])[possible]
    codes, choice, present = np.unique(codes, return_inverse=True, return_counts=True)
    row, child = np.divmod(codes, nodes)
    options = np.bincount(forest.children, minlength=nodes) + ~forest.needs_parent
    gains = np.where(present < options[child], 0.0, -np.inf)
    np.maximum.at(gains, choice, (rows.weights * (1 - 2 * negated))[possible])
    return totals(owners, rows.weights * negated, len(rows.bounds)) + totals(row, gains, len(rows.bounds))
