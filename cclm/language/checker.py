"""Checks a whole specification: its definitions, its objective and its constraints."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, cast

from cclm.language import syntax, typed, values
from cclm.language.diagnostics import Refusal
from cclm.language.expressions import Expressions
from cclm.language.inheritance import Declarations
from cclm.language.limits import MAX_BOUND, MAX_DEPTH, MAX_TERMS, TOO_DEEP, TOO_MANY_TERMS
from cclm.language.names import Names, shape
from cclm.language.scope import Scope
from cclm.language.values import Value

_ARITHMETIC: dict[str, Any] = {
    "+": sum,
    "*": math.prod,
    "/": lambda parts: parts[0] / parts[1] if parts[1] else math.nan,
    "neg": lambda parts: -parts[0],
    "abs": lambda parts: abs(parts[0]),
    "min": min,
    "max": max,
}


def constant_value(expr: typed.Expr, params: Mapping[str, float]) -> float | None:
    """The value of arithmetic on numbers and params, or None for anything else."""
    match expr:
        case typed.Number(value=value):
            return value
        case typed.Param(name=name):
            return params[name]
        case typed.Operation(operator=operator, operands=operands) if operator in _ARITHMETIC:
            parts = [constant_value(operand, params) for operand in operands]
            return None if None in parts else _ARITHMETIC[operator](parts)
    return None


def bad_bounds(variable: typed.Table, low: float, high: float) -> str | None:
    if not (abs(low) <= MAX_BOUND and abs(high) <= MAX_BOUND):
        return (
            f"the bounds of '{variable.name}' are {low:g}..{high:g}, past the limit of {MAX_BOUND:g} in size"
        )
    if math.ceil(low) > high if variable.numeric == "int" else low > high:
        return f"the bounds of '{variable.name}' are {low:g}..{high:g}, which leave it no value"
    return None


def _as_edge(value: Value) -> Value:
    edge = value.expr
    if isinstance(edge, typed.Access) and edge.table.numeric:
        raise Refusal(value.place, f"an edge is 0 or 1, but '{edge.table.name}' is {edge.table.numeric}")
    if not isinstance(edge, typed.Access) or edge.table.kind != "var":
        raise Refusal(value.place, "the term of 'acyclic' is one variable, such as arc[head, child]")
    axes = edge.table.axes
    if len(axes) < 2 or axes[0] != axes[-1]:
        cause = "an edge runs from its first index to its last, which must be in one set"
        raise Refusal(value.place, f"{cause}, but this is {shape(edge.table.name, axes)}")
    if edge.table.symmetric:
        raise Refusal(value.place, f"'acyclic' follows directed edges, but '{edge.table.name}' is symmetric")
    return value


class Checker:
    def __init__(self, reader: Declarations) -> None:
        self.names, self._reader = Names(reader), reader
        self._expressions, self._scope = Expressions(self.names), Scope(self.names)
        self._terms = 0

    def specification(self, source: str) -> typed.Checked:
        names, objective, constraints, bounds = self.names, None, {}, {}
        # Whatever is wrong with a definition for any arguments is found even if nothing calls it.
        for definition in names.definitions.values():
            unknown = [None] * len(definition.parameters)
            self._expressions.check(definition.body, self._scope.called(definition.name, definition, unknown))
        for declaration in self._reader.declarations.values():
            if isinstance(declaration, syntax.Constraint):
                constraints[declaration.name.value] = self._constraint(declaration)
            elif isinstance(declaration, syntax.Objective):
                objective = self._objective(declaration)
            elif isinstance(declaration, syntax.Table | syntax.VarOver) and declaration.domain:
                variable = names.tables.get(declaration.name.value)
                if variable and (found := self._bounds(variable, declaration.domain)):
                    bounds[variable.name] = found
        names.diagnostics.raise_any()
        return typed.Checked(
            names.params, names.sets, names.tables, objective, constraints, source, (), bounds
        )

    def formula(self, formula: syntax.Formula) -> typed.Expr:
        found = self._whole(formula.expression, self._scope, values.as_formula)
        self.names.diagnostics.raise_any()
        return cast(typed.Expr, found)

    def _whole(self, node: syntax.Expression, scope: Scope, rule: Any) -> typed.Expr | None:
        value = self._expressions.check(node, scope, rule)
        if value:
            self._count(value, scope)
        return value.expr if value else None

    def _count(self, value: Value, scope: Scope) -> None:
        self._terms += value.size
        if self._terms > MAX_TERMS or scope.depth + value.depth > MAX_DEPTH:
            raise self.names.diagnostics.last(
                value.place, TOO_MANY_TERMS if self._terms > MAX_TERMS else TOO_DEEP
            )

    def _bounds(self, variable: typed.Table, domain: syntax.Domain) -> typed.Bounds | None:
        place, scope = domain.kind.place, self._scope
        key = [scope.fresh(f"k{at}", axis, place) for at, axis in enumerate(variable.axes, 1)]
        low, high = (self._expressions.bound(end, variable, key, scope) for end in (domain.low, domain.high))
        if not (low and high):
            return None
        self._count(low, scope)
        self._count(high, scope)
        least, most = (constant_value(end.expr, self.names.params) for end in (low, high))
        if cause := least is not None and most is not None and bad_bounds(variable, least, most):
            scope.refuse(place, cause)
        return typed.Bounds(tuple(cast(typed.Local, one.expr) for one in key), low.expr, high.expr, place)

    def _objective(self, objective: syntax.Objective) -> typed.Objective | None:
        value = self._whole(objective.value, self._scope, values.as_number)
        return typed.Objective(cast(Any, objective.name.text), value, objective.name.place) if value else None

    def _constraint(self, constraint: syntax.Constraint) -> typed.Constraint:
        penalty = (
            self._whole(constraint.penalty, self._scope, self._as_penalty) if constraint.penalty else None
        )
        statements = self._statements(constraint.statements, (), self._scope, soft=bool(constraint.penalty))
        return typed.Constraint(constraint.name.value, tuple(statements), penalty, constraint.name.place)

    def _as_penalty(self, value: Value) -> Value:
        allowed = typed.Number | typed.Param | typed.Operation
        if not all(isinstance(node, allowed) for node in typed.walk(values.as_number(value).expr)):
            raise Refusal(value.place, "a penalty is built from numbers and params alone")
        number = constant_value(value.expr, self.names.params)
        if number is not None and not 0 <= number < math.inf:
            raise Refusal(
                value.place, f"a penalty is a finite number that is not negative, but this is {number:g}"
            )
        return value

    def _loop(self, loop: syntax.Loop, scope: Scope) -> tuple[typed.Loop, Scope]:
        found, tests, inner = self._expressions.loop(loop, scope, max(1, len(loop.clauses)))
        for test in tests:
            self._count(test, inner)
        return found or typed.Loop(()), inner

    def _statements(
        self,
        block: list[syntax.Formula | syntax.Block],
        loops: tuple[typed.Loop, ...],
        scope: Scope,
        soft: bool,
    ) -> Iterator[typed.Statement]:
        for statement in block:
            if isinstance(statement, syntax.Block):
                loop, inner = self._loop(statement.loop, scope)
                yield from self._statements(statement.statements, (*loops, loop), inner, soft)
            elif formula := self._statement(statement.expression, scope, soft):
                yield typed.Statement(loops, formula, statement.place, statement.text)

    def _statement(
        self, node: syntax.Expression, scope: Scope, soft: bool
    ) -> typed.Expr | typed.Acyclic | None:
        if not (isinstance(node, syntax.Node) and node.loop and node.token.value == "acyclic"):
            return self._whole(node, scope, values.as_formula)
        if soft:
            scope.refuse(node.place, "'acyclic' cannot be soft; put it in a constraint without a penalty")
        loop, inner = self._loop(node.loop, scope)
        edge = self._whole(node.operands[0], inner, _as_edge)
        return typed.Acyclic(loop, edge) if isinstance(edge, typed.Access) else None
