"""`acyclic`: a graph of literals, and the cuts that an answer's cycles call for."""

from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np

from cclm.arrays import Bools, Ints, starts_of
from cclm.compiler.program import TOLERANCE, Rows


class Graph:
    """Edge `e` leads from `tails[e]` to `heads[e]` when `literals[e]` is true.

    Each binding of the statement's loops has nodes of its own, and its edges stand together.
    """

    def __init__(self, bindings: Ints, tails: Ints, heads: Ints, literals: Ints, instance: Ints) -> None:
        _, edges = np.unique(bindings * (literals.max(initial=0) + 1) + literals, return_index=True)
        edges = edges[literals[edges] > 0]
        self.bindings, self.literals, self.instance = bindings[edges], literals[edges], instance[edges]
        self._members = np.array([heads[edges], tails[edges]])
        codes = self.bindings * (self._members.max(initial=0) + 1) + self._members
        nodes, ends = np.unique(codes.ravel(), return_inverse=True)
        self.nodes = len(nodes)
        self.heads, self.tails = self._ends = ends.reshape(2, -1)
        self._rivals: list[Ints] = []

    def cycles(self, truth: Bools) -> Iterator[list[int]]:
        """Shortest cycles of true edges, enough to cover every edge that lies on one."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        edges = truth[self.literals].nonzero()[0]
        tails, heads = self.tails[edges], self.heads[edges]
        matrix = csr_array((np.ones(len(edges)), (tails, heads)), shape=(self.nodes, self.nodes))
        _, component = connected_components(matrix, connection="strong")
        cyclic = np.array([edges, tails, heads]).T[component[tails] == component[heads]].tolist()
        leaving, covered = defaultdict(list), set()
        for edge, tail, head in cyclic:
            leaving[tail].append((edge, head))
        for edge, tail, head in cyclic:
            if edge not in covered:
                paths, queue = {head: [edge]}, deque([head])
                while tail not in paths:
                    node = queue.popleft()
                    for step, following in leaving[node]:
                        if following not in paths:
                            paths[following] = [*paths[node], step]
                            queue.append(following)
                covered.update(paths[tail])
                yield paths[tail]

    def cuts(self, truth: Bools, rows: Rows) -> Rows:
        """One row against each cycle. If `rows` allow a node one parent, it bars all on those nodes."""
        cycles = list(self.cycles(truth))
        if cycles and not self._rivals:
            self._rivals = [self._exclusive_groups(members, rows, len(truth)) for members in self._members]
        cuts = [self.literals[self._widen(cycle)] for cycle in cycles]
        literals = np.concatenate([self.literals[:0], *cuts])
        return Rows(
            starts_of(np.array([len(cut) for cut in cuts], np.int64)),
            literals,
            np.ones(len(literals)),
            np.array([len(cycle) - 1.0 for cycle in cycles]),
            self.instance[[cycle[0] for cycle in cycles]],
        )

    def _widen(self, cycle: list[int]) -> Ints:
        """The edges among the cycle's nodes that could stand in for one of its own."""
        first, last = self.bindings.searchsorted(self.bindings[cycle[0]] + np.arange(2))
        inside = (self._ends[:, first:last, None] == self.heads[cycle]).any(axis=2).all(axis=0)
        edges = first + inside.nonzero()[0]
        return max(
            (edges[(group[edges, None] == group[cycle]).any(axis=1)] for group in self._rivals), key=len
        )

    def _exclusive_groups(self, ends: Ints, rows: Rows, literals: int) -> Ints:
        """Label the edges, so that those of one label share an end and at most one of them is true."""
        end_of = np.full(literals, -1)
        end_of[self.literals] = ends
        owners = rows.owners()
        rivals = (2 * rows.weights > rows.bounds[owners] + TOLERANCE) & (end_of[rows.literals] >= 0)
        members = rows.literals[rivals]
        codes = owners[rivals] * (ends.max() + 1) + end_of[members]
        _, group, sizes = np.unique(codes, return_inverse=True, return_counts=True)
        largest = -np.arange(literals)
        np.maximum.at(largest, members, sizes[group] * len(sizes) + group)
        return largest[self.literals]
