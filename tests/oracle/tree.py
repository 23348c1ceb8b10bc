"""A syntax tree of the oracle's own, and its printing as cclm text with the fewest parentheses."""

from dataclasses import dataclass, field
from functools import cached_property

ARROWS = ("<->", "->")
LEVELS = {"<->": 0, "->": 1, "or": 2, "and": 3, "not": 4, "==": 5, "+": 6, "-": 6, "*": 7, "/": 7, "neg": 8}
ATOM = 9


def within(node, level):
    """The text of `node` where only operators of at least this level may stand bare."""
    return str(node) if getattr(node, "level", ATOM) >= level else f"({node})"


def commas(parts):
    return ", ".join(map(str, parts))


@dataclass(frozen=True)
class Name:
    """A param, a loop variable or an argument of a definition. Numbers stand for themselves."""

    name: str

    def __str__(self):
        return self.name


@dataclass(frozen=True)
class Symbol:
    text: str
    quoted: bool = False

    def __str__(self):
        return f'"{self.text}"' if self.quoted or not self.text.isidentifier() else self.text


@dataclass(frozen=True)
class Index:
    table: str
    key: tuple

    def __str__(self):
        return f"{self.table}[{commas(self.key)}]" if self.key else self.table


@dataclass(frozen=True)
class Field:
    member: object
    set: str
    name: str

    def __str__(self):
        return f"{within(self.member, ATOM)}.{self.name}"


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple

    def __str__(self):
        return f"{self.function}({commas(self.arguments)})"


@dataclass(frozen=True)
class Unary:
    operator: str  # "not" or "neg"
    operand: object

    @property
    def level(self):
        return LEVELS[self.operator]

    def __str__(self):
        return ("not " if self.operator == "not" else "-") + within(self.operand, self.level)


@dataclass(frozen=True)
class Binary:
    operator: str
    left: object
    right: object

    @property
    def level(self):
        return LEVELS[self.operator]

    def __str__(self):
        if self.operator in ARROWS:
            return f"{within(self.left, LEVELS['or'])} {self.operator} {within(self.right, LEVELS['or'])}"
        return f"{within(self.left, self.level)} {self.operator} {within(self.right, self.level + 1)}"


@dataclass(frozen=True)
class Compare:
    first: object
    rest: tuple  # of (operator, operand)
    symbols: str | None = None  # the set whose order applies, when symbols are compared
    level = LEVELS["=="]

    def __str__(self):
        rest = (f"{operator} {within(operand, self.level + 1)}" for operator, operand in self.rest)
        return " ".join([within(self.first, self.level + 1), *rest])


@dataclass(frozen=True)
class HasKey:
    key: tuple
    table: str  # or a set
    negated: bool
    level = LEVELS["=="]

    def __str__(self):
        return f"({commas(self.key)}) {'not in' if self.negated else 'in'} {self.table}"


@dataclass(frozen=True)
class Dot:
    table: str
    variable: str
    level = LEVELS["*"]

    def __str__(self):
        return f"{self.table} @ {self.variable}"


@dataclass(frozen=True)
class Loop:
    clauses: tuple  # of (name, set) or (tuple of names, table)
    condition: object = None

    def __str__(self):
        clauses = (f"{n if isinstance(n, str) else f'({commas(n)})'} in {over}" for n, over in self.clauses)
        return f"for {commas(clauses)}" + ("" if self.condition is None else f" if {self.condition}")


@dataclass(frozen=True)
class Aggregate:
    function: str  # sum, any, all, min, max or acyclic
    term: object
    loop: Loop

    def __str__(self):
        return f"{self.function}({self.term} {self.loop})"


@dataclass(frozen=True, eq=False)
class Holds:
    """A statement that is a formula."""

    formula: object


@dataclass(frozen=True)
class Block:
    """A `for` block, or an `if` block when its loop has no clauses."""

    loop: Loop
    body: tuple


@dataclass(frozen=True)
class Constraint:
    name: str
    body: tuple
    penalty: object = None


@dataclass(frozen=True)
class Table:
    kind: str  # potential, data or var
    sets: tuple
    over: str | None = None
    facts: dict | None = None  # from key to number
    symmetric: bool = False  # in its first and last index
    bounds: tuple | None = None  # the two expressions, for an int variable


@dataclass
class Specification:
    params: dict = field(default_factory=dict)
    symbols: dict = field(default_factory=dict)  # set -> its symbols
    given: dict = field(default_factory=dict)  # set -> {field: type}
    tables: dict = field(default_factory=dict)
    definitions: dict = field(default_factory=dict)  # name -> (argument names, expression)
    sense: str | None = None
    objective: object = 0
    constraints: tuple = ()

    @property
    def variables(self):
        return [name for name, table in self.tables.items() if table.kind == "var"]

    @property
    def integers(self):
        return [name for name, table in self.tables.items() if table.bounds]

    @cached_property
    def line_of(self):
        """The line number of each `Holds`."""
        return {statement: n for n, (_, statement) in enumerate(self._lines(), 1) if statement}

    def __str__(self):
        return "".join(f"{text}\n" for text, _ in self._lines())

    def _lines(self):
        yield from ((text, None) for text in self._declarations())
        for constraint in self.constraints:
            penalty = "" if constraint.penalty is None else f" penalty {constraint.penalty}"
            yield f"constraint {constraint.name}{penalty}:", None
            yield from _statement_lines(constraint.body, "    ")

    def _declarations(self):
        for name, value in self.params.items():
            yield f"param {name} = {value}"
        for name, symbols in self.symbols.items():
            yield f"set {name} = {{{commas(map(Symbol, symbols))}}}"
        for name, fields in self.given.items():
            yield f"set {name}" + (f"({commas(map(': '.join, fields.items()))})" if fields else "")
        for name, table in self.tables.items():
            shape = f" over {table.over}" if table.over else f"[{commas(table.sets)}]".replace("[]", "")
            shape += " symmetric" * (table.symmetric and not table.over)
            shape += ": int in {}..{}".format(*table.bounds) if table.bounds else ""
            yield f"{table.kind} {name}{shape}{_facts(table.facts)}"
        for name, (arguments, expression) in self.definitions.items():
            yield f"def {name}({commas(arguments)}) = {expression}"
        if self.sense:
            yield f"{self.sense} {self.objective}"


def _facts(facts):
    if facts is None:
        return ""
    bare = all(value == 1 for value in facts.values())
    rows = (f"({commas(map(Symbol, key))})" + ("" if bare else f": {value}") for key, value in facts.items())
    return f" = {{{commas(rows)}}}"


def _statement_lines(statements, indent):
    for statement in statements:
        if isinstance(statement, Holds):
            yield f"{indent}{statement.formula}", statement
        else:
            loop = statement.loop
            yield f"{indent}{loop if loop.clauses else f'if {loop.condition}'}:", None
            yield from _statement_lines(statement.body, indent + "    ")
