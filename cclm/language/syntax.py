"""The syntax tree: a specification as it was written. Tokens are its leaves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from cclm.language.tokens import Token
from cclm.language.typed import Place


@dataclass(slots=True, eq=False)
class Node:
    """An expression that is more than one token.

    form        token               operands
    prefix      `not` or `-`        one
    chain       the first operator  two or more, with `marks` between them
    membership  `in`                the key, then the name of a table or set
    group       (the first item's)  the items of `(a, b)`
    attribute   the field           the member
    index       the table           the indexes
    call        the function        the arguments
    generator   the function        the term, under `loop`
    """

    form: Literal["prefix", "chain", "membership", "group", "attribute", "index", "call", "generator"]
    token: Token
    operands: tuple[Expression, ...]
    depth: int
    marks: tuple[Token, ...] = ()
    loop: Loop | None = None

    @property
    def place(self) -> Place:
        return self.token.place


Expression = Token | Node


@dataclass
class Clause:
    names: list[Token]
    source: Token


@dataclass
class Loop:
    clauses: list[Clause]
    condition: Expression | None


@dataclass
class Formula:
    expression: Expression
    place: Place
    text: str


@dataclass
class Block:
    loop: Loop
    statements: list[Formula | Block]


@dataclass
class Extends:
    name: Token


@dataclass
class Drop:
    names: list[Token]


@dataclass
class Param:
    name: Token
    value: float


@dataclass
class SymbolSet:
    name: Token
    symbols: list[Token]


@dataclass
class GivenSet:
    name: Token
    fields: list[tuple[Token, Token]]


@dataclass
class Domain:
    kind: Token
    low: Expression
    high: Expression


@dataclass
class Table:
    name: Token
    kind: Literal["potential", "data", "var"]
    axes: list[Token]
    symmetric: Token | None
    facts: list[tuple[list[Token], float]] | None = None
    domain: Domain | None = None


@dataclass
class VarOver:
    name: Token
    table: Token
    domain: Domain | None


@dataclass
class Definition:
    name: Token
    parameters: list[Token]
    body: Expression


@dataclass
class Objective:
    name: Token  # `maximize` or `minimize`
    value: Expression


@dataclass
class Constraint:
    name: Token
    penalty: Expression | None
    statements: list[Formula | Block]


Named = Param | SymbolSet | GivenSet | Table | VarOver | Definition
Declaration = Extends | Drop | Named | Objective | Constraint
