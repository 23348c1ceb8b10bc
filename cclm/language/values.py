"""A typed expression with what the checker knows of it, and the rules of arithmetic and logic."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cclm.language.diagnostics import Refusal
from cclm.language.typed import Access, Expr, Number, Operation, Place, Set, Symbol

Kind = Literal["number", "formula", "symbol", "text"]
_TWO_LEVELS = ("<->", "==", "!=", "<", "<=", ">", ">=")  # the compiler rewrites each as two


@dataclass(slots=True)
class Value:
    expr: Expr
    kind: Kind
    place: Place
    parts: Sequence[Value] = ()
    variables: bool = False
    positions: frozenset[str] = frozenset()  # the given sets whose members went into a number
    symbols: Set | None = None  # where a symbol comes from, unless it is written out
    size: int = 1
    depth: int = 0
    written: str | None = None  # a word or a number in a formula about one instance, which may name a member


def built(expr: Expr, kind: Kind, place: Place, parts: Sequence[Value], levels: int = 1) -> Value:
    value = Value(expr, kind, place, parts)
    for part in parts:
        value.variables |= part.variables
        value.size += part.size
        value.depth = max(value.depth, part.depth + levels)
    return value


def of_set(value: Value, owner: Set) -> Value:
    """Make `value` a member of `owner`."""
    if owner.given:
        value.kind, value.positions = "number", frozenset([owner.name])
    else:
        value.kind, value.symbols = "symbol", owner
    return value


def described(value: Value) -> str:
    if isinstance(value.expr, Symbol):
        return f"the symbol '{value.expr.name}'" if value.kind == "symbol" else "quoted text"
    if value.symbols:
        return f"a symbol of {value.symbols.name}"
    if value.positions:
        return f"a member of {' and of '.join(sorted(value.positions))}"
    return "text" if value.kind == "text" else f"a {value.kind}"


def as_number(value: Value) -> Value:
    if value.kind in ("symbol", "text"):
        raise Refusal(value.place, f"this is {described(value)}, but a number is needed here")
    return value


def as_formula(value: Value) -> Value:
    if value.kind in ("symbol", "text"):
        raise Refusal(value.place, f"this is {described(value)}, which is neither true nor false; compare it")
    if value.kind == "number" and value.variables:
        what = "a numeric variable" if isinstance(value.expr, Access) else "a sum of variables"
        raise Refusal(value.place, f"{what} is neither true nor false; compare it, as in '... >= 1'")
    return value


def as_input(value: Value, role: str, hint: str = "") -> Value:
    if value.variables:
        while inner := next((part for part in value.parts if part.variables), None):
            value = inner
        raise Refusal(value.place, f"{role} must be known from the input, but this is a variable{hint}")
    return value


def operation(operator: str, kind: Kind, place: Place, operands: Sequence[Value]) -> Value:
    value = built(Operation(operator, tuple(one.expr for one in operands), place), kind, place, operands)
    if value.variables and operator in _TWO_LEVELS:
        value.depth += 1
    if kind == "number" and not value.variables:
        value.positions = value.positions.union(*(one.positions for one in operands))
    return value


def logic(operator: str, place: Place, operands: Sequence[Value]) -> Value:
    return operation(operator, "formula", place, [as_formula(one) for one in operands])


def negated(value: Value, place: Place) -> Value:
    if isinstance(value.expr, Number):
        return Value(Number(0.0 - value.expr.value), "number", place)
    return operation("neg", "number", place, [as_number(value)])


def total(terms: Sequence[Value], signs: Sequence[str], place: Place) -> Value:
    signed = [
        negated(term, term.place) if sign == "-" else as_number(term) for term, sign in zip(terms, signs)
    ]
    value = operation("+", "number", place, signed)
    # The distance between two members of a set is a plain number.
    balance = sum(-1 if sign == "-" else 1 for term, sign in zip(terms, signs) if term.positions)
    if len(value.positions) == 1 and balance == 0:
        value.positions = frozenset()
    return value


def quotient(left: Value, right: Value, place: Place) -> Value:
    if right.expr == Number(0):
        raise Refusal(right.place, "this divides by zero")
    return operation("/", "number", place, [as_number(left), as_input(as_number(right), "a divisor")])


def product(left: Value, right: Value, place: Place) -> Value:
    """A product in which at most one factor holds variables: formulas are joined by `and`, and `when`."""
    if left.kind == right.kind == "formula":
        return logic("and", place, [left, right])
    if not (left.variables and right.variables):
        return operation("*", "number", place, [as_number(left), as_number(right)])
    factors = _factors(left, place) + _factors(right, place)
    formulas = [factor for factor in factors if factor.variables and factor.kind == "formula"]
    amounts = [factor for factor in factors if factor.variables and factor.kind != "formula"]
    if amounts[1:]:
        raise Refusal(place, "both factors hold variables and neither is a formula, so this is not linear")
    decided = logic("and", place, formulas) if formulas[1:] else formulas[0]
    if amounts:
        decided = operation("when", "number", place, [decided, *amounts])
    numbers = [factor for factor in factors if not factor.variables]
    return functools.reduce(lambda a, b: operation("*", "number", place, [a, b]), [*numbers, decided])


def _factors(value: Value, place: Place) -> list[Value]:
    """`value` as a product of as many factors as it has."""
    if value.kind == "formula" or not value.variables:
        return [value]
    match value.expr:
        case Operation(operator="neg"):
            return [Value(Number(-1.0), "number", place), *_factors(value.parts[0], place)]
        case Operation(operator="*" | "when"):
            return _factors(value.parts[0], place) + _factors(value.parts[1], place)
        case Operation(operator="/", place=division):
            inverse = quotient(Value(Number(1.0), "number", place), value.parts[1], division)
            return [inverse, *_factors(value.parts[0], place)]
    return [value]
