"""Instances in which an `acyclic` graph is a tree or a forest, as rows give each node one parent at most.

Edmonds' algorithm solves that much, with the rule of a single root if there is one. The other rows are
side constraints.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cclm.ilp.acyclic import Graph
from cclm.ilp.program import Program, Rows
from cclm.ilp.propagation import FREE, forced
from cclm.solvers.edmonds import arborescence
from cclm.support.arrays import Bools, Floats, Ints, Truths, ints, joined, starts_of
from cclm.support.jit import allocating


class _Forest(NamedTuple):
    """The edges that may be true, from parent to child."""

    parents: Ints
    children: Ints
    literals: Ints
    needs_parent: Bools  # of each node
    lone_root: Bools  # of each node: whether all hang from it, and by one child
    instance: Ints  # of each node


class Trees(NamedTuple):
    """The optimum without side constraints, for the instances that are `solved`."""

    solved: Bools
    infeasible: Bools
    values: Bools
    losses: Floats  # of each column: at least what an answer loses by changing it
    forest: _Forest
    around: Ints  # the sets that the algorithm contracted

    def entries(self, instance: int, free: Bools) -> Rows:
        """Rows by which one of the `free` or true edges enters each of those sets, as one must."""
        forest, nodes = self.forest, len(self.forest.instance)
        usable = (free[forest.literals >> 1] | (self.values[forest.literals >> 1] ^ forest.literals & 1)) > 0
        parents, children, literals = (each[usable] for each in forest[:3])
        members, cuts = {node: [node] for node in (forest.instance == instance).nonzero()[0].tolist()}, []
        for inner, outer in enumerate(self.around.tolist()):
            if inner > nodes and inner in members and forest.needs_parent[members[inner]].all():
                inside = np.zeros(nodes, bool)
                inside[members[inner]] = True
                cuts.append(literals[inside[children] & ~inside[parents]] ^ 1)
            if inner in members:
                members.setdefault(outer, []).extend(members.pop(inner))
        lengths = np.array([len(cut) for cut in cuts], np.int64)
        return Rows(
            starts_of(lengths),
            joined(cuts),
            np.ones(lengths.sum()),
            lengths.astype(float) - 1,
            np.full(len(cuts), instance),
        )


def best_trees(program: Program, graphs: Sequence[Graph]) -> Trees | None:
    truth, infeasible = forced(program)
    best, most = None, 0
    for graph in graphs:
        for parents, children in (graph.tails, graph.heads), (graph.heads, graph.tails):
            if most < len(graph.literals):
                forest, fits = _as_forest(program, truth, graph, parents, children)
                if (edges := int(fits[graph.instance].sum())) > most:
                    best, most = (graph, forest, fits), edges
    if best is None:
        return None
    graph, forest, fits = best
    nodes, literals = len(forest.instance), forest.literals
    (optional,) = (~forest.needs_parent).nonzero()  # these may hang from one more node, for nothing
    costs = np.append(program.scores[literals >> 1] * (2 * (literals & 1) - 1), np.zeros(len(optional)))
    tails, heads = (
        np.append(forest.parents, np.full(len(optional), nodes)),
        np.append(forest.children, optional),
    )
    entering, around = arborescence(tails, heads, costs, np.append(forest.lone_root, False), nodes)
    infeasible[forest.instance[entering < 0]] |= fits[forest.instance[entering < 0]]

    free, chosen = truth[::2] == FREE, literals[entering[(entering >= 0) & (entering < len(literals))]]
    values, losses = np.where(free, program.scores > 0, truth[::2] == 1), np.abs(program.scores)
    values[graph.literals >> 1], values[chosen >> 1] = graph.literals & 1, ~chosen & 1
    values[0] = False
    losses[~free] = losses[graph.literals >> 1] = np.inf
    losses[literals >> 1] = costs[: len(literals)].clip(0)
    return Trees(fits & ~infeasible, infeasible, values, losses, forest, around)


def _as_forest(
    program: Program, truth: Truths, graph: Graph, parents: Ints, children: Ints
) -> tuple[_Forest, Bools]:
    """Also the instances of which it is true."""
    instance, binding, fits = ints(graph.nodes), ints(graph.nodes), np.zeros(program.instances, bool)
    for ends in parents, children:
        instance[ends], binding[ends] = graph.instance, graph.bindings
    fits[instance], columns = True, graph.literals >> 1
    fits[graph.instance[(np.bincount(columns)[columns] > 1) | (columns == 0)]] = False
    possible = (truth[graph.literals] != 0) & (parents != children)
    one_parent, needs_parent = _degrees(program.rows, truth, graph.literals, children, possible, graph.nodes)

    # Where just one node needs no parent, all hang from it, and an edge into it would close a cycle.
    roots = ~needs_parent & (np.bincount(binding, ~needs_parent)[binding] == 1)
    possible &= ~roots[children]
    fits[instance[~(one_parent | roots)]] = False
    possible &= fits[graph.instance]
    one_child, _ = _degrees(program.rows, truth, graph.literals, parents, possible, graph.nodes)
    edges = (each[possible] for each in (parents, children, graph.literals))
    return _Forest(*edges, needs_parent, roots & one_child, instance), fits  # type: ignore[call-arg]


@allocating
def _degrees(
    rows: Rows, truth: Truths, literals: Ints, ends: Ints, possible: Bools, nodes: int
) -> tuple[Bools, Bools]:
    """For each node, whether at most one of its `possible` edges is true, and whether some edge of it is."""
    node_of, counted = np.full(len(truth), -1, np.int32), np.zeros(len(truth), np.bool_)
    degree, rivals, at_least = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64), np.zeros(nodes, np.bool_)
    for edge in range(len(literals)):
        node_of[literals[edge]], counted[literals[edge]] = ends[edge], possible[edge]
        degree[ends[edge]] += possible[edge]
        at_least[ends[edge]] |= truth[literals[edge]] == 1
    at_most = degree <= 1
    for row in range(len(rows.bounds)):
        entries, load, owner, alike = range(rows.starts[row], rows.starts[row + 1]), 0.0, -1, True
        for k in entries:
            literal = rows.literals[k]
            load += rows.weights[k] * (truth[literal] != 0)
            if truth[literal] == FREE:
                owner = node_of[literal ^ 1] if owner < 0 else owner
                alike &= owner >= 0 and node_of[literal ^ 1] == owner
            if counted[literal] and 2 * rows.weights[k] > rows.bounds[row]:
                rivals[node_of[literal]] += 1
                at_most[node_of[literal]] |= rivals[node_of[literal]] == degree[node_of[literal]]
        if alike and owner >= 0 and load > rows.bounds[row]:  # it breaks if all these edges are false
            at_least[owner] = True
        for k in entries:
            if counted[rows.literals[k]]:
                rivals[node_of[rows.literals[k]]] = 0
    return at_most, at_least
