"""One instance's whole program, with nothing left to add later, for cvxpy and for files."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cclm.compiler.grounding import Grounding
from cclm.ilp.domains import FLOAT, Domains
from cclm.ilp.matrix import matrix_of
from cclm.support.arrays import Floats


class Whole(NamedTuple):
    """Optimise `objective @ x + constant` with `matrix @ x <= bounds`.

    `x` is the program's columns, of which column 0 is in no row, and then one continuous column for
    each node of an `acyclic`: its place in an order that every true edge goes up in. The rows are the
    program's, and then one for each edge.
    """

    objective: Floats
    constant: float
    matrix: sparse.csr_array
    bounds: Floats
    domains: Domains


def whole_program(grounding: Grounding) -> Whole:
    """`grounding` is eager, and of one instance."""
    program, graphs = grounding.program, grounding.graphs
    first = len(program.scores)
    width = first + sum(graph.nodes for graph in graphs)
    plain = matrix_of(program.rows.scaled(above=2.0**49))  # only rounded rows: amounts stay whole
    blocks, bounds, domains = [plain.sparse(width)], [plain.bounds], grounding.builder.domains
    for graph in graphs:
        edges = len(graph.literals)
        columns = np.concatenate([first + graph.tails, first + graph.heads, graph.literals >> 1])
        entries = np.repeat([1.0, -1.0, graph.nodes], edges), (np.tile(np.arange(edges), 3), columns)
        blocks.append(sparse.csr_array(entries, shape=(edges, width)))
        bounds.append(np.full(edges, graph.nodes - 1.0))
        domains = domains.followed_by(
            Domains(*(np.full(graph.nodes, n) for n in (0, graph.nodes - 1, FLOAT)))
        )
        first += graph.nodes
    objective = np.zeros(width)
    objective[: len(program.scores)] = grounding.plan.sign * program.scores
    constant = float(f"{grounding.objective.weights @ (grounding.objective.literals & 1):.15g}")
    return Whole(objective, constant, sparse.vstack(blocks, "csr"), np.concatenate(bounds), domains)
