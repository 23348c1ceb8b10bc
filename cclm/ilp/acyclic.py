"""`acyclic`: a graph of literals, and the cuts that an answer's cycles call for."""

from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np

from cclm.ilp.program import Rows
from cclm.support.arrays import Bools, Ints, starts_of


class Graph:
    """Edge `e` leads from `tails[e]` to `heads[e]` when `literals[e]` is true.

    Each binding of the statement's loops has nodes of its own, and its edges stand together.
    """

    def __init__(self, bindings: Ints, tails: Ints, heads: Ints, literals: Ints, instance: Ints) -> None:
        edges, codes = (literals > 0).nonzero()[0], bindings * (literals.max(initial=0) + 1) + literals
        if (np.diff(codes[edges]) <= 0).any():
            edges = edges[np.unique(codes[edges], return_index=True)[1]]
        self.bindings, self.literals, self.instance = bindings[edges], literals[edges], instance[edges]
        self._members = np.array([heads[edges], tails[edges]])
        codes = self.bindings * (self._members.max(initial=0) + 1) + self._members
        ends, sizes = _numbered(codes.ravel())
        self.nodes = len(sizes)
        self.heads, self.tails = self._ends = ends.reshape(2, -1)
        self._rivals: list[Ints] = []
        self._sets: dict[int, list[frozenset[int]]] = defaultdict(list)  # of nodes cut so far, by binding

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
        """Rows against each cycle. If `rows` allow a node one parent, they bar all on some sets of nodes."""
        cycles = list(self.cycles(truth))
        if cycles and not self._rivals:
            self._rivals = [self._exclusive_groups(members, rows, len(truth)) for members in self._members]
        circuits, cuts = [], []
        for cycle in cycles:
            span = self._span(cycle[0])
            rivals = [np.count_nonzero(_among(group[span], group[cycle])) for group in self._rivals]
            side = int(rivals[1] > rivals[0])
            for edges in [cycle, *(self._enclosing(cycle, side, truth) if rivals[side] > len(cycle) else ())]:
                widened = self._widen(edges, side)
                if edges is cycle or len(widened) > len(edges):
                    circuits.append(edges)
                    cuts.append(self.literals[widened])
        literals = np.concatenate([self.literals[:0], *cuts])
        return Rows(
            starts_of(np.array([len(cut) for cut in cuts], np.int64)),
            literals,
            np.ones(len(literals)),
            np.array([len(edges) - 1.0 for edges in circuits]),
            self.instance[[edges[0] for edges in circuits]],
        )

    def _span(self, edge: int) -> slice:
        binding = self.bindings[edge]
        return slice(*self.bindings.searchsorted([binding, binding + 1]).tolist())

    def _enclosing(self, cycle: list[int], side: int, truth: Bools) -> list[list[int]]:
        """Larger sets of nodes that all have their parent inside, each as the edges from those parents.

        Cutting cycles alone can take exponentially many rounds. These are the sets that Edmonds' algorithm
        would contract, the cycle with earlier sets that it meets, and last all that hangs from the cycle.
        """
        span, below = self._span(cycle[0]), defaultdict(list)
        if not self._sets[span.start]:  # most graphs need one cut only
            self._sets[span.start].append(frozenset(self._ends[side, cycle].tolist()))
            return []
        true = span.start + truth[self.literals[span]].nonzero()[0]
        child, parent = (dict(zip(true.tolist(), self._ends[end, true].tolist())) for end in (side, 1 - side))
        for edge in child:
            below[parent[edge]].append(edge)
        entering = {child[edge]: edge for edge in cycle}
        nodes, queue = set(entering), list(entering)
        for node in queue:
            for edge in below[node]:
                if entering.setdefault(child[edge], edge) == edge and child[edge] not in nodes:
                    queue.append(child[edge])
        earlier, found = self._sets[span.start], [frozenset(nodes)]
        for other in earlier:
            if other <= entering.keys() and not (other <= nodes or other.isdisjoint(nodes)):
                for node in other:
                    while node not in nodes:
                        nodes.add(node)
                        node = parent[entering[node]]
                found.append(frozenset(nodes))
        earlier[:] = sorted({*earlier, *found}, key=len)
        larger = dict.fromkeys([*found, frozenset(entering)])
        return [[entering[node] for node in sorted(each)] for each in larger if len(each) > len(cycle)]

    def _widen(self, edges: list[int], side: int) -> Ints:
        """The edges among the same nodes that could stand in for one of these."""
        span, group = self._span(edges[0]), self._rivals[side]
        inside = _among(self._ends[:, span], self._ends[side, edges])
        return span.start + (inside[0] & inside[1] & _among(group[span], group[edges])).nonzero()[0]

    def _exclusive_groups(self, ends: Ints, rows: Rows, literals: int) -> Ints:
        """Label the edges, so that those of one label share an end and at most one of them is true."""
        end_of = np.full(literals, -1)
        end_of[self.literals] = ends
        owners = rows.owners()
        rivals = (2 * rows.weights > rows.bounds[owners]) & (end_of[rows.literals] >= 0)
        members = rows.literals[rivals]
        codes = owners[rivals] * (ends.max() + 1) + end_of[members]
        group, sizes = _numbered(codes)
        largest = -np.arange(literals)
        np.maximum.at(largest, members, sizes[group] * len(sizes) + group)
        return largest[self.literals]


def _among(values: Ints, few: Ints) -> Bools:
    """`np.isin`, without its cost for each call."""
    few = np.sort(few)
    return few.take(few.searchsorted(values), mode="clip") == values


def _numbered(codes: Ints) -> tuple[Ints, Ints]:
    """Each code's rank among the distinct ones, and their counts. Codes that lie close need no sorting."""
    if codes.max(initial=0) > 8 * len(codes):
        return np.unique(codes, return_inverse=True, return_counts=True)[1:]
    counts = np.bincount(codes)
    return ((counts > 0).cumsum() - 1)[codes], counts[counts > 0]
