"""Reads any formula as a conjunction or a disjunction of smaller ones, with negations pushed inward."""

from collections.abc import Sequence
from typing import NamedTuple

from cclm.language.typed import (
    Access,
    Aggregate,
    Clause,
    Expr,
    Field,
    Has,
    Local,
    Loop,
    Number,
    Operation,
    Place,
    Rank,
    Table,
    holds_variables,
    walk,
)

NOWHERE = Place("", 0, 0, "")
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_LOGIC = "not", "and", "or", "->", "<->", "any", "all", "overlaps", "contains"


class Member(NamedTuple):
    """A formula, for each binding of some loops."""

    loops: tuple[Loop, ...]
    formula: Expr


def operation(operator: str, *operands: Expr) -> Operation:
    return Operation(operator, operands, NOWHERE)


def key_locals(table: Table) -> tuple[Local, ...]:
    """A loop variable for each axis, under a name that no user can write."""
    return tuple(Local(f"axis {k}", axis) for k, axis in enumerate(table.axes))


def every_key_loop(variable: Table, axes: Sequence[Local]) -> Loop:
    """A loop that binds `axes` to each key of a variable that is over no table."""
    clauses = tuple(Clause((axis,), axis.set) for axis in axes)
    if not variable.symmetric:
        return Loop(clauses)
    pair = [axes[k] if axes[k].set.given else Rank(axes[k], axes[k].set) for k in variable.symmetric]
    return Loop(clauses, operation("<=", *pair))


def negate(formula: Expr) -> Expr:
    match formula:
        case Operation("not", (inner,)):
            return inner
        case Operation(operator, operands, place) if operator in _OPPOSITE:
            return Operation(_OPPOSITE[operator], operands, place)
    return operation("not", formula)


def is_literal(member: Member) -> bool:
    """Whether the formula is input, a variable or a negated variable, which need no column of their own."""
    formula = member.formula
    return not holds_variables(formula) or isinstance(formula, Access) or isinstance(negate(formula), Access)


def is_formula(expr: Expr) -> bool:
    """Whether `expr` is surely 0 or 1."""
    match expr:
        case Access(table):
            return table.kind == "var" and not table.numeric
        case Operation(operator) | Aggregate(operator):
            return operator in _OPPOSITE or operator in _LOGIC
    return isinstance(expr, Has)


def summands(expr: Expr, sign: float = 1.0) -> list[tuple[float, Expr]]:
    """The terms that `+` and `-` join into `expr`, each after its sign."""
    match expr:
        case Operation("+", operands):
            return [term for operand in operands for term in summands(operand, sign)]
        case Operation("neg", (operand,)):
            return summands(operand, -sign)
    return [(sign, expr)]


def as_count(term: Expr) -> Member:
    """What a term adds up, and over which loops."""
    if isinstance(term, Aggregate) and term.operator == "sum":
        loops, body = as_count(term.body)
        return Member((term.loop, *loops), body)
    return Member((), term)


def may_fail(expr: Expr) -> bool:
    """Whether reading `expr` can be an error, so that it must wait for the conditions before it."""
    for node in walk(expr):
        match node:
            case Field(member=member) if not isinstance(member, Local):
                return True
            case Operation("/", (_, divisor)) if not (isinstance(divisor, Number) and divisor.value):
                return True
            case Operation("log" | "exp"):
                return True
    return False


def may_mask(formula: Expr) -> bool:
    """Whether a masked score in it may forbid a decision, at any binding that its loops visit."""
    return any(
        node.table.kind == "potential" if isinstance(node, Access) else node.operator == "log"
        for product in walk(formula)
        if isinstance(product, Operation) and product.operator == "*" and holds_variables(product)
        for node in walk(product)
        if isinstance(node, Access | Operation)
    )


def free_locals(expr: Expr) -> set[Local]:
    nodes = list(walk(expr))
    clauses = [clause for node in nodes if isinstance(node, Aggregate) for clause in node.loop.clauses]
    return {node for node in nodes if isinstance(node, Local)}.difference(*(c.locals for c in clauses))


def split(formula: Expr) -> tuple[str, list[Member]] | None:
    """The formula as "and" or "or" of its members, or None when it is atomic."""
    match formula:
        case Operation("not", (Operation("not", (inner,)),)):
            return "and", [Member((), inner)]
        case Operation("not", (Operation("<->", (left, right)),)):
            return split(operation("<->", left, negate(right)))
        case Operation("not", (Operation(operator) as inner,)) if operator in _OPPOSITE:
            return "and", [Member((), negate(inner))]
        case Operation("not", (inner,)) if parts := split(inner):
            return "or" if parts[0] == "and" else "and", [Member(loops, negate(f)) for loops, f in parts[1]]
        case Operation("and" | "or" as operator, operands):
            return operator, _short_circuit(operator, operands)
        case Operation("->", (left, right)):
            return split(operation("or", negate(left), right))
        case Operation("<->", (left, right)):
            ways = [operation("->", left, right), operation("->", right, left)]
            return "and", [Member((), way) for way in ways]
        case Aggregate("any" | "all" as operator, loop, body):
            return "or" if operator == "any" else "and", [Member((loop,), body)]
        case Operation("overlaps", (start, end, other_start, other_end)):
            return split(operation("and", operation("<", start, other_end), operation("<", other_start, end)))
        case Operation("contains", (start, end, other_start, other_end)):
            return split(
                operation("and", operation("<=", start, other_start), operation("<=", other_end, end))
            )
        case Operation("==" | "!=" as operator) if holds_variables(formula):
            return "and" if operator == "==" else "or", _as_inequalities(formula)
    return None


def _as_inequalities(equation: Operation) -> list[Member]:
    sides = ("<=", ">=") if equation.operator == "==" else ("<", ">")
    return [Member((), Operation(side, equation.operands, equation.place)) for side in sides]


def _short_circuit(operator: str, operands: tuple[Expr, ...]) -> list[Member]:
    """As in Python, `t > 0 and (t - 1).end == t.start` reads the field only where `t > 0`."""
    members, undecided = [], list[Expr]()
    for operand in operands:
        waits = undecided and may_fail(operand)
        members.append(Member((Loop((), operation("and", *undecided)),) if waits else (), operand))
        undecided += implied_tests(operand if operator == "and" else negate(operand))
    return members


def implied_tests(formula: Expr) -> list[Expr]:
    """Tests of the input alone that pass wherever `formula` is true."""
    match formula:
        case _ if not holds_variables(formula):
            return [formula]
        case Operation("and", operands):
            parts = list(operands)
        case Operation("not", (Operation("or", operands),)):
            parts = list(map(negate, operands))
        case Operation("not", (Operation("->", (left, right)),)):
            parts = [left, negate(right)]
        case _:
            return []
    return [test for part in parts for test in implied_tests(part)]


def flatten(formula: Expr, connective: str) -> list[Member]:
    """The members that `connective` joins into `formula`, however deeply it is nested."""
    parts = split(formula)
    if parts is None:
        return [Member((), formula)]
    kind, members = parts
    if kind != connective and (len(members) > 1 or members[0].loops):
        return [Member((), formula)]
    return [
        Member(loops + inner.loops, inner.formula)
        for loops, member in members
        for inner in flatten(member, connective)
    ]


def conditions(formula: Expr) -> list[Expr]:
    """A condition as tests to apply one after another."""
    match formula:
        case Operation("and", operands):
            return [test for operand in operands for test in conditions(operand)]
    members = flatten(formula, "and")
    return [formula] if any(member.loops for member in members) else [member.formula for member in members]
