"""The cheapest arborescence of a sparse or dense graph, by Chu-Liu-Edmonds, with its dual solution."""

import numpy as np

from cclm.ilp.components import find_root
from cclm.support.arrays import Bools, Floats, Ints
from cclm.support.jit import allocating, inlined

_NEW, _ON_PATH, _DONE = range(3)


@allocating
def arborescence(tails: Ints, heads: Ints, costs: Floats, last_resort: Bools, root: int) -> tuple[Ints, Ints]:
    """The edge into each node before `root`, or -1 for some if there is no tree, and the contracted sets.

    Sets are numbered on from `root`, and the second result has the next set around each node or set, or -1.
    Edges from a node that is a `last_resort` are as few as can be. `costs` become reduced costs.
    """
    size, edges = 2 * root + 1, len(tails)
    first, following = np.full(size, -1), np.full(edges, -1)  # the edges into each set, as linked lists
    for edge in range(edges):
        following[edge], first[heads[edge]] = first[heads[edge]], edge
    leader, around, entering = np.arange(size), np.full(size, -1), np.full(size, -1)
    state, cheapest, sources = np.full(size, _NEW), np.full(size, -1), np.full(size, -1)
    beaten, winners = np.full(edges, -1), np.full(edges, -1)
    state[root], sets, dropped = _DONE, root + 1, 0
    for start in range(root):
        node = find_root(leader, start)
        while state[node] == _NEW:
            entering[node] = best = _take_cheapest(first[node], following, tails, costs, last_resort)
            state[node] = _ON_PATH if best >= 0 else _DONE
            node = find_root(leader, tails[best]) if best >= 0 else root
            if state[node] != _ON_PATH:
                continue
            member, node, sets, count = node, sets, sets + 1, 0
            while around[member] < 0:
                around[member], member = node, find_root(leader, tails[entering[member]])
            while member != node:
                # Of the edges from one source, only the cheapest goes on.
                edge = first[member]
                while edge >= 0:
                    source = find_root(leader, tails[edge])
                    if source != node and around[source] != node:
                        rival = cheapest[source]
                        if rival < 0:
                            cheapest[source], sources[count], count = edge, source, count + 1
                        else:
                            winner, loser = (edge, rival) if costs[edge] < costs[rival] else (rival, edge)
                            costs[loser] -= costs[winner]
                            cheapest[source], beaten[dropped], winners[dropped] = winner, loser, winner
                            dropped += 1
                    edge = following[edge]
                leader[member] = node
                member = find_root(leader, tails[entering[member]])
            for k in range(count):
                edge, cheapest[sources[k]] = cheapest[sources[k]], -1
                following[edge], first[node] = first[node], edge
        node = find_root(leader, start)
        while state[node] == _ON_PATH:
            state[node], node = _DONE, find_root(leader, tails[entering[node]])
    for k in range(dropped - 1, -1, -1):
        costs[beaten[k]] += costs[winners[k]]
    for outer in range(sets - 1, root, -1):  # the edge into a set replaces those on the way down to its head
        edge = entering[outer]
        node = heads[edge] if edge >= 0 else outer
        while entering[node] != edge:
            entering[node], node = edge, around[node]
    for node in range(root):
        if entering[find_root(leader, node)] < 0:
            entering[node] = -1
    return entering[:root], around[:sets]


@inlined
def _take_cheapest(first: int, following: Ints, tails: Ints, costs: Floats, last_resort: Bools) -> int:
    """The best edge of a list, or -1. Its cost is taken from them all."""
    best = edge = first
    while edge >= 0:
        late, best_late = last_resort[tails[edge]], last_resort[tails[best]]
        if best_late if late != best_late else costs[edge] < costs[best]:
            best = edge
        edge = following[edge]
    least, edge = costs[best] if best >= 0 else 0.0, first
    while edge >= 0:
        costs[edge] -= least
        edge = following[edge]
    return best
