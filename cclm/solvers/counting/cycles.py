"""`acyclic` as rows, one for each cycle."""

import numpy as np

from cclm.ilp.acyclic import Graph
from cclm.ilp.program import NO_ROWS, Rows, stack
from cclm.support.arrays import Bools, ranges

_MOST_STEPS = 2_000_000  # edges in all the paths that are tried


def cycle_rows(graph: Graph, possible: Bools) -> tuple[Rows, bool]:
    """The shortest cycles of literals that are `possible`, and whether those are all."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    edges = np.array([graph.tails, graph.heads, graph.literals])[:, possible[graph.literals]]
    if not edges.size:
        return NO_ROWS, True
    matrix = csr_array((np.ones(edges.shape[1]), tuple(edges[:2])), shape=(graph.nodes, graph.nodes))
    _, component = connected_components(matrix, connection="strong")
    edges = edges[:, component[edges[0]] == component[edges[1]]]
    tails, heads, literals = edges[:, edges[0].argsort(kind="stable")]
    starts = tails.searchsorted(np.arange(graph.nodes + 1))

    paths, found, steps = (tails <= heads).nonzero()[0][:, None], [], 0  # each from its lowest node
    while len(paths):
        closed, length = heads[paths[:, -1]] == tails[paths[:, 0]], paths.shape[1]
        found.append(_not_all(literals[paths[closed]]))
        paths = paths[~closed]
        ends = heads[paths[:, -1]]
        steps += (starts[ends + 1] - starts[ends]).sum() * (length + 1)
        if steps > _MOST_STEPS:
            return stack(found), False
        before, following = ranges(starts[ends], starts[ends + 1])
        paths, reached = paths[before], heads[following]
        is_new = (reached >= tails[paths[:, 0]]) & (heads[paths] != reached[:, None]).all(axis=1)
        paths = np.column_stack([paths, following])[is_new]
    return stack(found), True


def _not_all(literals: np.ndarray) -> Rows:
    count, length = literals.shape
    bounds = np.full(count, length - 1.0)
    starts = length * np.arange(count + 1)
    return Rows(starts, literals.ravel(), np.ones(literals.size), bounds, np.zeros(count, np.int64))
