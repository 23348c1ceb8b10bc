"""Rules that are legal, but on some instance seldom say what was meant."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cclm.instances.instance import Instance
from cclm.language import typed
from cclm.language.typed import Access, Aggregate, Checked, Expr, Has, Loop, Place, Table


class _Use(NamedTuple):
    """A statement takes the keys of a table, and not its numbers."""

    table: str
    place: Place | None
    what: str
    remedy: str


class ZeroRows:
    """Finds loops and tests that treat a row worth 0 like any other, as in a dense matrix of conflicts."""

    def __init__(self, checked: Checked) -> None:
        self._checked, self._found = checked, dict[_Use, str]()
        goal, rules = checked.objective, checked.constraints.values()
        statements = [typed.Statement((), goal.value, goal.place)] if goal else []
        statements += [statement for rule in rules for statement in rule.statements]
        statements += [
            typed.Statement((), end, b.place) for b in checked.bounds.values() for end in (b.low, b.high)
        ]
        self._read: set[str] = set()
        self._uses: list[_Use] = []
        for statement in statements:
            nodes = [node for root in statement.expressions for node in typed.walk(root)]
            loops = [*statement.all_loops, *(node.loop for node in nodes if isinstance(node, Aggregate))]
            read = {node.table.name for node in nodes if isinstance(node, Access)}
            self._read |= read
            self._uses += [use for use in _uses(loops, nodes, statement.place) if use.table not in read]
        # A variable has a key at each row, so a table that only lists its candidates is a loop too.
        self._uses += [
            _Use(
                table.over,
                None,
                f"{table.name} may be true at the rows of {table.over} worth 0",
                "leave those rows out",
            )
            for table in checked.tables.values()
            if table.over and table.over not in self._read
        ]

    def add(self, instance: Instance) -> "ZeroRows":
        for use in self._uses:
            if use not in self._found and (count := self._zeros(instance, use.table)):
                where = f"{use.place.file}:{use.place.line}: " if use.place else ""
                self._found[use] = f"{where}warning: {use.what} {count}; {use.remedy}"
        return self

    @property
    def warnings(self) -> list[str]:
        return [self._found[use] for use in dict.fromkeys(self._uses) if use in self._found]

    def _zeros(self, instance: Instance, name: str) -> str | None:
        """In a table that is read elsewhere, 0 is an ordinary number, unless it is data of 0s and 1s."""
        if name not in instance.tables:
            return None
        values = instance.tables[name].values
        zeros = len(values) - np.count_nonzero(values)
        if not zeros:
            return None
        if name in self._read and (
            self._checked.tables[name].kind != "data" or not np.isin(values, (0, 1)).all()
        ):
            return None
        return f"({zeros:,} of {len(values):,} in {instance.place})"


def _uses(loops: Iterable[Loop], nodes: Iterable[Expr], place: Place) -> Iterator[_Use]:
    for loop in loops:
        for clause in loop.clauses:
            if isinstance(table := clause.source, Table) and table.kind != "var":
                names = [f"k{k}" if one.name == "_" else one.name for k, one in enumerate(clause.locals, 1)]
                key = ", ".join(names)
                meant = f"for {f'({key})' if names[1:] else key} in {table.name} if {table.name}[{key}]"
                what = f"the loop over {table.name} also visits its rows worth 0"
                yield _Use(table.name, place, what, f"to skip them, write '{meant}'")
    for node in nodes:
        if isinstance(node, Has) and node.table.kind != "var":
            name, key = node.table.name, ", ".join(getattr(part, "name", "...") for part in node.key)
            what = f"'in {name}' also holds for its rows worth 0"
            yield _Use(name, place, what, f"to test the number, write '{name}[{key}]'")
