"""A checked specification: what the checker produces and the compiler reads.

Names are resolved, definitions are inlined, `p @ x` is a `sum`, a chained comparison is an `and`,
and blocks are flattened into statements. Expressions are equal when they say the same thing,
wherever they stand.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar, cast

T = TypeVar("T")


@dataclass(frozen=True)
class Place:
    file: str
    line: int
    column: int
    text: str  # the whole line

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Set:
    """Symbols in declared order or, when `symbols` is None, members that each instance gives."""

    name: str
    symbols: tuple[str, ...] | None = None
    # A field's type is "int", "float", "bool", "str" or the name of a set.
    fields: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def given(self) -> bool:
        return self.symbols is None


@dataclass(frozen=True)
class Table:
    name: str
    kind: Literal["potential", "data", "var"]
    axes: tuple[Set, ...]
    over: str | None = None  # the table whose keys a variable takes; None means every key
    facts: Mapping[tuple[str, ...], float] | None = field(default=None, compare=False)  # data in the file
    symmetric: tuple[int, int] | None = None  # two axes whose members make one key in either order
    numeric: str | None = None  # "int" or "float", for a variable that is not 0 or 1

    def mirrored(self, key: tuple[T, ...]) -> tuple[T, ...]:
        """The other way to write the same key, if there is one."""
        parts = list(key)
        if self.symmetric:
            first, second = self.symmetric
            parts[first], parts[second] = key[second], key[first]
        return tuple(parts)

    def stored(self, key: tuple[T, ...]) -> tuple[T, ...]:
        """A key of positions and symbols as it is kept: if symmetric, with the earlier member first."""
        if not self.symmetric:
            return key
        symbols = self.axes[self.symmetric[0]].symbols
        first, second = (symbols.index(key[k]) if symbols else cast(int, key[k]) for k in self.symmetric)
        return key if first <= second else self.mirrored(key)


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Param:
    name: str


@dataclass(frozen=True)
class Symbol:
    """A symbol, or quoted text that is compared with a `str` field."""

    name: str


@dataclass(frozen=True)
class Local:
    """A loop variable. `serial` tells apart the locals of one name that inlining brings together."""

    name: str
    set: Set
    serial: int = 0


@dataclass(frozen=True)
class Field:
    """`member.name`, where `member` is a member of `set` or a number that is a position in it."""

    member: Expr
    set: Set
    name: str
    place: Place = field(compare=False)


@dataclass(frozen=True)
class Rank:
    """A symbol's position in `set`. Comparisons of order on symbols are made on these."""

    symbol: Expr
    set: Set


@dataclass(frozen=True)
class Access:
    """`table[key]`. An index on a given set is a member of it or any number from the input."""

    table: Table
    key: tuple[Expr, ...]


@dataclass(frozen=True)
class Has:
    """`(key) in table`. In `position in Set`, the given set stands as a table of its own name."""

    table: Table
    key: tuple[Expr, ...]


@dataclass(frozen=True)
class Operation:
    """An operator or a built-in function.

    `+`, `and`, `or`, `min` and `max` take any number of operands; `neg`, `not`, `abs`, `log` and `exp`
    take one; `* / -> <-> == != < <= > >=` take two. `a - b` is `a + neg(b)`. `overlaps` and `contains`
    take four: the `start` and `end` fields of the first member, then those of the second. `when` is the
    product of a formula and a number that both hold variables.
    """

    operator: str
    operands: tuple[Expr, ...]
    place: Place = field(compare=False)


@dataclass(frozen=True)
class Clause:
    """`name in Set` or `(names) in table`."""

    locals: tuple[Local, ...]
    source: Set | Table


@dataclass(frozen=True)
class Loop:
    """The head of a `for` block or a generator. An `if` block is a loop with no clauses."""

    clauses: tuple[Clause, ...]
    condition: Expr | None = None


@dataclass(frozen=True)
class Aggregate:
    operator: Literal["sum", "any", "all", "min", "max"]
    loop: Loop
    body: Expr
    place: Place = field(default=Place("", 0, 0, ""), compare=False)


Expr = Number | Param | Symbol | Local | Field | Rank | Access | Has | Operation | Aggregate


@dataclass(frozen=True)
class Acyclic:
    """`acyclic(edge for ...)`: `edge` reads a variable whose first and last axes are one set."""

    loop: Loop
    edge: Access


@dataclass(frozen=True)
class Statement:
    loops: tuple[Loop, ...]  # the enclosing blocks, outermost first
    formula: Expr | Acyclic
    place: Place
    text: str = field(default="", compare=False)  # the formula as written, on one line

    @property
    def all_loops(self) -> tuple[Loop, ...]:
        """Its blocks, and then the loop of an `acyclic`."""
        return (*self.loops, self.formula.loop) if isinstance(self.formula, Acyclic) else self.loops

    @property
    def expressions(self) -> list[Expr]:
        """Its formula or edge, and the conditions of `all_loops`."""
        body = self.formula.edge if isinstance(self.formula, Acyclic) else self.formula
        return [body, *(loop.condition for loop in self.all_loops if loop.condition)]


@dataclass(frozen=True)
class Constraint:
    name: str
    statements: tuple[Statement, ...]
    penalty: Expr | None  # None when the constraint is hard
    place: Place


@dataclass(frozen=True)
class Objective:
    sense: Literal["maximize", "minimize"]
    value: Expr
    place: Place


@dataclass(frozen=True)
class Bounds:
    """The least and the most that a numeric variable is, at the `key` that they may read."""

    key: tuple[Local, ...]
    low: Expr
    high: Expr
    place: Place = field(compare=False)


@dataclass(frozen=True)
class Checked:
    """Every mapping is in declared order."""

    params: Mapping[str, float]
    sets: Mapping[str, Set]
    tables: Mapping[str, Table]
    objective: Objective | None
    constraints: Mapping[str, Constraint]
    source: str = field(default="", compare=False)  # a text that extends nothing and checks to the same
    files: tuple[str, ...] = field(default=(), compare=False)  # those that it was read from
    bounds: Mapping[str, Bounds] = field(default_factory=dict)


def children(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Field(member=inner) | Rank(symbol=inner):
            return (inner,)
        case Access(key=parts) | Has(key=parts) | Operation(operands=parts):
            return parts
        case Aggregate(loop=Loop(condition=condition), body=body):
            return (body,) if condition is None else (condition, body)
    return ()


def walk(expr: Expr) -> Iterator[Expr]:
    """`expr` and everything inside it."""
    pending = [expr]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(children(node)))


def holds_variables(expr: Expr) -> bool:
    return any(isinstance(node, Access) and node.table.kind == "var" for node in walk(expr))


def is_mixed(expr: Expr | Acyclic) -> bool:
    """Whether it needs columns that are not 0 or 1."""
    return not isinstance(expr, Acyclic) and any(
        node.table.numeric if isinstance(node, Access) else is_piecewise(node) for node in walk(expr)
    )


def is_piecewise(expr: Expr) -> bool:
    """Whether it is one of several sums of variables, and an answer decides which."""
    operator = expr.operator if isinstance(expr, Operation | Aggregate) else None
    return operator in ("min", "max", "abs", "when") and holds_variables(expr)
