"""Numbers the ground statements of a batch, so that they can be named, tested and left out one by one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cclm.analysis.words import with_words, words_of
from cclm.compiler.frames import INSTANCE, slot
from cclm.compiler.grounding import Grounding
from cclm.compiler.plan import Grounded
from cclm.ilp.acyclic import Graph
from cclm.ilp.program import FALSE, Rows, stack, truth_of
from cclm.language.typed import Local, Statement
from cclm.support.arrays import Bools, Ints, joined, starts_of


@dataclass(frozen=True)
class GroundStatement:
    """One statement at one binding of its loops. `words` has those that the instance gives for members."""

    constraint: str
    file: str
    line: int
    text: str
    bindings: Mapping[str, int | str]
    words: Mapping[str, str]

    @property
    def where(self) -> str:
        return ", ".join(
            f"{name} = {with_words(v, self.words.get(name))}" for name, v in self.bindings.items()
        )

    def __str__(self) -> str:
        return f"{self.constraint} ({self.file}:{self.line})" + (f" at {self.where}" if self.bindings else "")

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def loop_variables(statement: Statement) -> list[Local]:
    clauses = (clause for loop in statement.loops for clause in loop.clauses)
    return [local for clause in clauses for local in clause.locals if local.name != "_"]


def forbidding(literals: Ints, instance: Ints) -> Rows:
    """A row for each literal, which makes it false."""
    count = len(literals)
    return Rows(np.arange(count + 1), literals, np.ones(count), np.zeros(count), instance)


class Ledger:
    """Ground statement `starts[g] + k` is `groups[g]` at its binding `k`, and owns some rows or some edges.

    A soft one owns a row that forbids it to fail. Rows that only define a formula's column hold in
    every answer, so nothing owns them.
    """

    def __init__(self, grounding: Grounding, groups: list[Grounded]) -> None:
        self.grounding, self.groups = grounding, groups
        sizes = np.array([group.frame.size for group in groups], np.int64)
        self.starts = starts_of(sizes)
        self.instance = joined(group.frame[INSTANCE] for group in groups)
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
    def within_reach(cls, grounding: Grounding, truth: Bools) -> "Ledger":
        """With the waiting statements too, wherever their premises are true in `truth`."""
        waiting = [grounding.ground_waiting(statement, truth) for statement in grounding.waiting]
        return cls(grounding, grounding.statements + waiting)

    def group_of(self, statements: Ints) -> Ints:
        return self.starts.searchsorted(statements, "right") - 1

    def fallible(self) -> Ints:
        """The statements that own a row or an edge. The others hold whatever the answer."""
        return np.unique(joined([self.owners, *(start + graph.bindings for start, graph in self.graphs)]))

    def describe(self, statements: Ints) -> list[GroundStatement]:
        """These statements, in the order of the file."""
        batch, found = self.grounding.batch, []
        order = list(self.grounding.plan.checked.constraints)
        for number, at in zip(statements, self.group_of(statements)):
            constraint, statement, frame, *_ = self.groups[at]
            instance, binding = batch.instances[self.instance[number]], [number - self.starts[at]]
            bindings, words = {}, {}
            for local in loop_variables(statement):
                (bindings[local.name],) = batch.spell(frame[slot(local)][binding], local.set)
                if (text := words_of(instance, local.set, bindings[local.name])) is not None:
                    words[local.name] = text
            place = statement.place
            found.append(
                GroundStatement(constraint.name, place.file, place.line, statement.text, bindings, words)
            )
        return sorted(found, key=lambda one: (order.index(one.constraint), one.line, *one.bindings.values()))

    def completed(self, values: Bools) -> Bools:
        """`values` with each formula's column brought into line with the variables."""
        values = values.copy()
        for rows, columns in self.definitions:
            values[columns[rows.broken_by(values)]] ^= True
        return values

    def broken(self, values: Bools) -> tuple[Ints, Ints]:
        """The owner of each row or cycle that completed `values` break, and a column in it, or 0."""
        broken = self.rows.broken_by(values)
        starts = self.rows.starts
        columns = np.where(np.diff(starts), np.append(self.rows.literals, 0)[starts[:-1]] >> 1, 0)
        owners, anchors = [self.owners[broken]], [columns[broken]]
        for start, graph in self.graphs:
            edges = [cycle[0] for cycle in graph.cycles(truth_of(values))]
            owners.append(start + graph.bindings[edges])
            anchors.append(graph.literals[edges] >> 1)
        return joined(owners), joined(anchors)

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
            yield block.rows, block.frame.within(group.frame)[block.bindings]
