"""Which ground statement made each row, so that statements can be named, tested and left out one by one."""

from collections.abc import Iterator

import numpy as np

from cclm.compiler.environment import INSTANCE
from cclm.compiler.grounding import Grounding
from cclm.compiler.plan import Grounded
from cclm.ilp.acyclic import Graph
from cclm.ilp.domains import Values
from cclm.ilp.program import FALSE, Rows, forbidding, stack, truth_of
from cclm.language.typed import Local, Statement
from cclm.support.arrays import Bools, Ints, joined, starts_of


def loop_variables(statement: Statement) -> list[Local]:
    clauses = (clause for loop in statement.loops for clause in loop.clauses)
    return [local for clause in clauses for local in clause.locals if local.name != "_"]


class Provenance:
    """Ground statement `starts[g] + k` is `groups[g]` at its binding `k`, and owns some rows or some edges.

    A soft one owns a row that forbids it to fail. Rows that only define a formula's column hold in
    every answer, so nothing owns them.
    """

    def __init__(self, grounding: Grounding, groups: list[Grounded]) -> None:
        self.grounding, self.groups = grounding, groups
        sizes = np.array([group.env.size for group in groups], np.int64)
        self.starts = starts_of(sizes)
        self.instance = joined(group.env[INSTANCE] for group in groups)
        self.soft = np.array([group.broken is not None for group in groups], bool).repeat(sizes)
        owned = [(rows, start + at) for start, group in zip(self.starts, groups) for rows, at in _rows(group)]
        self.rows, self.owners = stack([rows for rows, _ in owned]), joined(owners for _, owners in owned)
        self.graphs = [(start, group.graph) for start, group in zip(self.starts, groups) if group.graph]
        self.definitions = [
            (block.rows, block.defines >> 1)
            for block in grounding.builder.blocks
            if block.defines is not None
        ]

    @classmethod
    def within_reach(cls, grounding: Grounding, truth: Bools) -> "Provenance":
        """With the lazy statements too, wherever their premises are true in `truth`."""
        return cls(grounding, grounding.statements + grounding.ground_lazy(truth))

    def group_of(self, statements: Ints) -> Ints:
        return self.starts.searchsorted(statements, "right") - 1

    def fallible(self) -> Ints:
        """The statements that own a row or an edge. The others hold whatever the answer."""
        return np.unique(joined([self.owners, *(start + graph.bindings for start, graph in self.graphs)]))

    def completed(self, values: Values) -> Values:
        """`values` with each formula's column brought into line with the variables."""
        values = values.copy()
        for block in self.grounding.builder.blocks:
            if deferred := block.deferred:
                values[deferred.literals >> 1] = deferred.value(values)
            elif block.defines is not None:
                wrong = block.defines[block.rows.broken_by(values)] >> 1
                values[wrong] = values[wrong] == 0
        return values

    def broken(self, values: Values) -> Ints:
        """The statements that completed `values` break."""
        owners = [self.owners[self.rows.broken_by(values)]]
        for start, graph in self.graphs:
            owners.append(start + graph.bindings[[cycle[0] for cycle in graph.cycles(truth_of(values))]])
        return np.unique(joined(owners))

    def defining(self, read: Ints) -> list[Rows]:
        """The rows that define the columns of these literals, and those that they need in turn."""
        needed, found = np.zeros(len(self.grounding.program.scores), bool), []
        needed[read >> 1] = True
        for rows, columns in reversed(self.definitions):
            if needed[columns].any():
                found.append(rows.select(needed[columns]))
                needed[found[-1].literals >> 1] = True
        return found

    def depending_on(self, marked: Bools) -> Bools:
        """The marked columns, and those of the formulas that read any."""
        marked = marked.copy()
        for rows, columns in self.definitions:
            marked[columns[rows.owners()[marked[rows.literals >> 1]]]] = True
        return marked

    def graphs_of(self, chosen: Bools) -> list[Graph]:
        """Fresh graphs of the chosen statements: a graph remembers the rows that its first cuts relied on."""
        return [
            Graph(*(part[kept] for part in (g.bindings, g.tails, g.heads, g.literals, g.instance)))
            for start, g in self.graphs
            if (kept := chosen[start + g.bindings]).any()
        ]


def _rows(group: Grounded) -> Iterator[tuple[Rows, Ints]]:
    """A statement's own rows, with the binding of its loops that each is for."""
    if group.broken is not None:
        bindings = (group.broken.literals != FALSE).nonzero()[0]
        yield forbidding(group.broken.literals[bindings], group.broken.owners[bindings]), bindings
    for block in group.blocks:
        if block.defines is None:
            rows, bindings = block.cut()
            yield rows, block.env.within(group.env)[bindings]
