"""Checks expressions: resolves names, binds loops and writes definitions out.

An expression that is in error gives None, and so does all that holds it, without another message.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

from cclm.language import members, syntax, typed, values
from cclm.language.diagnostics import Refusal, counted
from cclm.language.limits import MAX_DEPTH, MAX_TERMS, TOO_DEEP, TOO_MANY_TERMS
from cclm.language.names import AGGREGATES, FUNCTIONS, Names, shape
from cclm.language.scope import Scope
from cclm.language.syntax import Expression, Node
from cclm.language.tokens import Token
from cclm.language.typed import Place
from cclm.language.values import Value, built

TRUTHS = {"false": 0.0, "true": 1.0}


class Expressions:
    def __init__(self, names: Names) -> None:
        self.names = names
        self._visits = 0

    def check(
        self, node: Expression, scope: Scope, rule: Callable[[Value], Value] | None = None
    ) -> Value | None:
        """The value of `node`, once it has passed `rule`."""
        self._visits += 1
        if self._visits > MAX_TERMS:
            raise self.names.diagnostics.last(scope.origin(node.place), TOO_MANY_TERMS)
        scope.depth += 1
        try:
            if scope.depth > MAX_DEPTH + 1:
                raise self.names.diagnostics.last(scope.origin(node.place), TOO_DEEP)
            form = node.form if isinstance(node, Node) else "leaf"
            value = getattr(self, f"_{form}")(node, scope)
            if value and self.names.find_member and not scope.calls and self._is_written(node, scope):
                token = cast(Token, node)
                value = dataclasses.replace(
                    value, written=token.text if token.kind == "NUMBER" else token.value
                )
            if value and (value.size > MAX_TERMS or value.depth > MAX_DEPTH):
                cause = TOO_DEEP if value.depth > MAX_DEPTH else TOO_MANY_TERMS
                raise self.names.diagnostics.last(scope.origin(node.place), cause)
            return rule(value) if value and rule else value
        except Refusal as refusal:
            scope.refuse(refusal.place, refusal.cause)
            return None
        finally:
            scope.depth -= 1

    def _is_written(self, node: Expression, scope: Scope) -> bool:
        """Whether `node` spells something out, and does not stand for what a name is bound to."""
        if not isinstance(node, Token):
            return False
        return (
            node.kind != "NAME"
            or node.value in self.names.symbols
            or not (node.value in scope.locals or node.value in self.names.declared)
        )

    def _all(self, nodes: Iterable[Expression], scope: Scope) -> list[Value] | None:
        found = [self.check(node, scope) for node in nodes]
        return cast(list[Value], found) if all(found) else None

    def loop(
        self, loop: syntax.Loop, outer: Scope, levels: int
    ) -> tuple[typed.Loop | None, list[Value], Scope]:
        """The loop, the value of its condition if it has one, and the scope of its body."""
        scope = outer.inner(levels)
        if scope.depth > MAX_DEPTH:
            first = loop.clauses[0].source if loop.clauses else cast(Expression, loop.condition)
            raise self.names.diagnostics.last(scope.origin(first.place), TOO_DEEP)
        clauses = [scope.bind(clause) for clause in loop.clauses]
        tests = [self.check(loop.condition, scope, _as_condition)] if loop.condition else []
        if not all(clauses) or not all(tests):
            return None, [], scope
        passed = cast(list[Value], tests)
        found = typed.Loop(tuple(cast(list[typed.Clause], clauses)), passed[0].expr if passed else None)
        return found, passed, scope

    def _leaf(self, token: Token, scope: Scope) -> Value | None:
        names, name, place = self.names, token.value, token.place
        if token.kind == "NUMBER":
            return Value(typed.Number(float(token.text)), "number", place)
        if token.kind == "NAME" and name in scope.locals:
            return scope.read(token)
        names.note_use(token)
        if token.kind == "STRING":
            if name not in names.symbols and name in names.unparsed_words:
                return None
            return Value(typed.Symbol(name), "symbol" if name in names.symbols else "text", place)
        if name in names.params:
            return Value(typed.Param(name), "number", place)
        if name in names.tables and not names.tables[name].axes:
            return members.access(names.tables[name], [], place)
        if name in names.tables:
            raise Refusal(place, f"'{name}' needs its indexes here: {shape(name, names.tables[name].axes)}")
        if name in names.definitions:
            return self._inline(token, [], scope)
        if name in names.symbols:
            return Value(typed.Symbol(name), "symbol", place)
        if name in TRUTHS and name not in names.declared:
            return Value(typed.Number(TRUTHS[name]), "formula", place)
        if name in names.member_names and name not in names.declared:
            return Value(typed.Symbol(name), "text", place)
        return scope.misuse(
            token, "a value", itertools.chain(scope.locals, names.declared, TRUTHS, names.member_names)
        )

    def _prefix(self, node: Node, scope: Scope) -> Value | None:
        if not (operand := self.check(node.operands[0], scope)):
            return None
        if node.token.kind == "not":
            return values.logic("not", node.place, [operand])
        return values.negated(operand, node.place)

    def _chain(self, node: Node, scope: Scope) -> Value | None:
        operator, place = node.token.kind, node.place
        if operator == "@":
            return self._dot(node, scope)
        if operator == "*" and all(self._is_table(side) for side in node.operands):
            raise Refusal(node.place, "write '@' to multiply two tables key by key, and sum")
        if not (operands := self._all(node.operands, scope)):
            return None
        match operator:
            case "and" | "or" | "->" | "<->":
                return values.logic(operator, place, operands)
            case "+" | "-":
                return values.total(operands, ["+", *(mark.kind for mark in node.marks)], place)
            case "*":
                return values.product(operands[0], operands[1], place)
            case "/":
                return values.quotient(operands[0], operands[1], place)
        tests = [
            members.compared(self.names, mark.kind, left, right, mark.place)
            for mark, (left, right) in zip(node.marks, itertools.pairwise(operands))
        ]
        return tests[0] if len(tests) == 1 else values.logic("and", place, tests)

    def _is_table(self, node: Expression) -> bool:
        table = isinstance(node, Token) and node.kind == "NAME" and self.names.tables.get(node.value)
        return bool(table and table.axes)

    def bound(self, node: Expression, variable: typed.Table, key: list[Value], scope: Scope) -> Value | None:
        """One end of a variable's range. The bare name of a table stands for its number at the same key."""
        if not self._is_table(node):
            return self.check(node, scope, _as_bound)
        table = cast(typed.Table, scope.table(cast(Token, node)))
        if table.kind != "var" and members.fits(self.names, variable, table):
            return members.access(table, key, node.place)
        cause = f"a table of bounds is input with the indexes of {shape(variable.name, variable.axes)}"
        scope.refuse(node.place, cause + ", and symmetric too" * bool(variable.symmetric))
        return None

    def _dot(self, node: Node, scope: Scope) -> Value | None:
        if not all(isinstance(side, Token) and side.kind == "NAME" for side in node.operands):
            raise Refusal(node.place, "'@' goes between the bare names of two tables, as in 'score @ x'")
        left, right = (scope.table(cast(Token, side)) for side in node.operands)
        if not left or not right:
            return None
        if not (left.axes and right.axes):
            raise Refusal(node.place, "'@' sums over indexes; write '*' for a variable that has none")
        pairs = [(a, b) for a, b in ((left, right), (right, left)) if members.fits(self.names, a, b)]
        if not pairs:
            shapes = " and ".join(shape(table.name, table.axes) for table in (left, right))
            raise Refusal(node.place, f"'@' needs tables with the same indexes, but these are {shapes}")
        source = min((inner for inner, _ in pairs), key=lambda table: table.kind == "var")
        key = [scope.fresh(f"k{at}", axis, node.place) for at, axis in enumerate(source.axes, 1)]
        first, second = (members.access(table, key, node.place) for table in (left, right))
        term = values.product(first, second, node.place)
        clause = typed.Clause(tuple(cast(typed.Local, index.expr) for index in key), source)
        return built(typed.Aggregate("sum", typed.Loop((clause,)), term.expr), "number", node.place, [term])

    def _key(
        self, table: typed.Table | None, nodes: Sequence[Expression], scope: Scope, place: Place
    ) -> list[Value] | None:
        if not table or len(nodes) != len(table.axes):
            self._all(nodes, scope)
            if not table:
                return None
            wanted = counted(len(table.axes), "index", "indexes")
            raise Refusal(place, f"{shape(table.name, table.axes)} has {wanted}, not {len(nodes)}")
        key = []
        for number, (node, axis) in enumerate(zip(nodes, table.axes), 1):
            rule = functools.partial(members.as_index, self.names, axis, f"index {number} of '{table.name}'")
            key.append(self.check(node, scope, rule))
        return cast(list[Value], key) if all(key) else None

    def _index(self, node: Node, scope: Scope) -> Value | None:
        table = scope.table(node.token)
        key = self._key(table, node.operands, scope, node.place)
        return members.access(table, key, node.place) if table and key else None

    def _membership(self, node: Node, scope: Scope) -> Value | None:
        item, name = node.operands
        items = item.operands if isinstance(item, Node) and item.form == "group" else (item,)
        source = scope.source(cast(Token, name))
        if not isinstance(source, typed.Set):
            if not (key := self._key(source, items, scope, name.place)) or not source:
                return None
            return built(typed.Has(source, tuple(index.expr for index in key)), "formula", node.place, key)
        if len(items) > 1:
            raise Refusal(name.place, f"{source.name} is a set, so it holds single members, not keys")
        if not (value := self.check(items[0], scope)):
            return None
        values.as_input(value, "what 'in' looks for")
        if not source.given:
            return members.among(self.names, value, source, node.place)
        value = members.as_index(self.names, source, "what 'in' looks for", value)
        keys = typed.Table(source.name, "data", (source,))
        return built(typed.Has(keys, (value.expr,)), "formula", node.place, [value])

    def _group(self, node: Node, scope: Scope) -> None:
        raise Refusal(node.place, "a key such as (a, b) stands only before 'in'; index a table as x[a, b]")

    def _attribute(self, node: Node, scope: Scope) -> Value | None:
        member = self.check(node.operands[0], scope)
        value = member and members.field(self.names, member, node.token.value, node.place)
        if value and isinstance(value.expr, typed.Field):
            self.names.uses[node.place] = self.names.fields[value.expr.set.name, value.expr.name]
        return value

    def _generator(self, node: Node, scope: Scope) -> Value | None:
        name: Any = node.token.value
        head = cast(syntax.Loop, node.loop)
        loop, tests, inner = self.loop(head, scope, len(head.clauses) - 1)
        rule = values.as_formula if name in ("any", "all") else values.as_number
        body = self.check(node.operands[0], inner, rule)
        if name == "acyclic":
            raise Refusal(
                node.place, "'acyclic' is a whole statement, never part of a formula or a definition"
            )
        if name not in FUNCTIONS and name not in self.names.definitions:
            return scope.misuse(node.token, "sum, any, all, min or max", (*AGGREGATES, "acyclic"))
        if name not in AGGREGATES:
            cause = f"only sum, any, all, min and max take a 'for'; '{name}' takes plain arguments"
            raise Refusal(node.place, cause)
        if not loop or not body:
            return None
        kind: values.Kind = "formula" if name in ("any", "all") else "number"
        expr = typed.Aggregate(name, loop, body.expr, node.place)
        return built(expr, kind, node.place, [*tests, body], len(loop.clauses))

    def _call(self, node: Node, scope: Scope) -> Value | None:
        name, place, names = node.token.value, node.place, self.names
        if name in ("sum", "any", "all", "acyclic"):
            raise Refusal(place, f"'{name}' takes a term and a loop, as in {name}(x[i] for i in S)")
        if name not in FUNCTIONS and name not in names.definitions:
            if name in names.tables:
                raise Refusal(place, f"a table takes square brackets: {shape(name, names.tables[name].axes)}")
            if name in ("len", "count") and name not in names.declared:
                raise Refusal(place, f"there is no '{name}'; count with a sum, as in sum(1 for i in S)")
            return scope.misuse(node.token, "a function", (*names.definitions, *FUNCTIONS))
        if name in names.definitions:
            return self._inline(node.token, [self.check(one, scope) for one in node.operands], scope)
        arguments = self._all(node.operands, scope)
        wanted, given = 1 if name in ("abs", "log", "exp") else 2, len(node.operands)
        if given < wanted or (given > wanted and name not in ("min", "max")):
            more = " or more, or a term and a loop" if name in ("min", "max") else ""
            raise Refusal(place, f"'{name}' takes {counted(wanted, 'argument')}{more}, not {given}")
        if not arguments:
            return None
        if name in ("overlaps", "contains"):
            return members.spans(names, name, arguments, place)
        if name in ("log", "exp"):
            values.as_input(arguments[0], f"an argument of '{name}'")
        return values.operation(name, "number", place, list(map(values.as_number, arguments)))

    def _inline(self, call: Token, arguments: list[Value | None], scope: Scope) -> Value | None:
        self.names.note_use(call)
        definition = self.names.definitions[call.value]
        if len(arguments) != (wanted := len(definition.parameters)):
            raise Refusal(
                call.place, f"'{call.value}' takes {counted(wanted, 'argument')}, not {len(arguments)}"
            )
        if call.value in (active := [token.value for token in scope.calls]):
            circle = " -> ".join([*active[active.index(call.value) :], call.value])
            self.names.diagnostics.add(call.place, f"a definition cannot use itself: {circle}")
            return None
        value = self.check(definition.body, scope.called(call, definition, arguments))
        return value and dataclasses.replace(value, place=call.place)


def _as_bound(value: Value) -> Value:
    return values.as_input(values.as_number(value), "a bound", "; write a constraint")


def _as_condition(value: Value) -> Value:
    return values.as_formula(values.as_input(value, "the test of an 'if'", "; write 'a -> b' or 'a and b'"))
