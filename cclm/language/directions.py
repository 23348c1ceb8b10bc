"""Finds tables of pairs that the rules read one way round only, so that a key the other way escapes them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from cclm.language.typed import (
    Access,
    Acyclic,
    Aggregate,
    Checked,
    Expr,
    Local,
    Operation,
    Statement,
    children,
)

Order = frozenset[tuple[Expr, Expr]]  # pairs of a member, and one that is known not to come before it


class Direction(NamedTuple):
    """At every key that a rule reads, the member at axis `earlier` does not come after that at `later`."""

    earlier: int
    later: int
    constraint: str  # one that relates several pairs


def one_way_tables(checked: Checked) -> dict[str, Direction]:
    """A rule about each pair alone may mean one direction. One that relates pairs takes them as edges."""
    reads: dict[str, list[tuple[Access, Order]]] = defaultdict(list)
    relating: dict[str, list[tuple[str, set[tuple[Expr, ...]]]]] = defaultdict(list)
    for constraint in checked.constraints.values():
        for statement in constraint.statements:
            keys: dict[str, set[tuple[Expr, ...]]] = defaultdict(set)
            for access, order in _statement_reads(statement):
                if access.table.over and not access.table.symmetric:
                    reads[access.table.over].append((access, order))
                    keys[access.table.over].add(access.key)
            for name in keys:
                relating[name].append((constraint.name, keys[name]))
    found: dict[str, Direction] = {}
    for name in reads:
        axes = checked.tables[name].axes
        for pair in combinations(range(len(axes)), 2):
            if not axes[pair[0]].given or axes[pair[0]] != axes[pair[1]]:
                continue
            for a, b in (pair, pair[::-1]):
                if all(_follows(access.key[a], access.key[b], order) for access, order in reads[name]):
                    for rule, read in relating[name]:
                        if len({(key[a], key[b]) for key in read}) > 1:
                            found.setdefault(name, Direction(a, b, rule))
    return found


def _statement_reads(statement: Statement) -> Iterator[tuple[Access, Order]]:
    order = frozenset(pair for loop in statement.loops for pair in _stated(loop.condition))
    formula = statement.formula
    return _reads(
        Aggregate("all", formula.loop, formula.edge) if isinstance(formula, Acyclic) else formula, order
    )


def _reads(expr: Expr, order: Order) -> Iterator[tuple[Access, Order]]:
    match expr:
        case Access():
            yield expr, order
        case Aggregate(loop=loop):
            order = order.union(_stated(loop.condition))
        case Operation("->", (premise, _)):
            order = order.union(_stated(premise))
    for child in children(expr):
        yield from _reads(child, order)


def _stated(test: Expr | None) -> Iterator[tuple[Expr, Expr]]:
    match test:
        case Operation("and", operands):
            for operand in operands:
                yield from _stated(operand)
        case Operation("<" | "<=", (Local() as a, Local() as b)):
            yield a, b
        case Operation(">" | ">=", (Local() as a, Local() as b)):
            yield b, a


def _follows(first: Expr, second: Expr, order: Order) -> bool:
    reached = {first}
    while more := {b for a, b in order if a in reached} - reached:
        reached |= more
    return second in reached - {first}
