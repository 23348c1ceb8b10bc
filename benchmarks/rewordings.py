"""Mechanical rewordings of any specification, each a habit that users have. All keep the optimum.

They assume that spans are not empty, and that a param which limits a count is a whole number.
"""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from cclm.compiler.logic import conditions, is_formula
from cclm.compiler.logic import operation as op
from cclm.compiler.normal_form import is_whole, loop_of, over_sets, substituted, with_children
from cclm.language import check_text, typed
from cclm.language.typed import (
    Access,
    Aggregate,
    Checked,
    Clause,
    Expr,
    Local,
    Loop,
    Number,
    Operation,
    Param,
    Statement,
    holds_variables,
)

Rewording = Callable[[Checked], Checked]
ONE, ZERO = Number(1.0), Number(0.0)
_serials = itertools.count(10**6)


def _statements(change: Callable[[Statement], Iterable[Statement]], hard_only: bool = False) -> Rewording:
    def reword(checked: Checked) -> Checked:
        constraints = dict(checked.constraints)
        for name, constraint in constraints.items():
            if constraint.penalty is None or not hard_only:
                each = [
                    [s] if isinstance(s.formula, typed.Acyclic) else change(s) for s in constraint.statements
                ]
                constraints[name] = replace(constraint, statements=tuple(itertools.chain(*each)))
        return replace(checked, constraints=constraints)

    return reword


def _everywhere(change: Callable[[Expr], Expr | None]) -> Rewording:
    """Apply `change` to each part of every formula and condition, from the leaves up."""

    def visit(expr: Expr) -> Expr:
        expr = with_children(expr, visit)
        return change(expr) or expr

    def statement(old: Statement) -> list[Statement]:
        loops = tuple(Loop(loop.clauses, loop.condition and visit(loop.condition)) for loop in old.loops)
        return [replace(old, loops=loops, formula=visit(old.formula))]

    def reword(checked: Checked) -> Checked:
        goal = checked.objective
        return replace(_statements(statement)(checked), objective=replace(goal, value=visit(goal.value)))

    return reword


def _loops(change: Callable[[Loop], Loop]) -> Rewording:
    inner = _everywhere(lambda e: replace(e, loop=change(e.loop)) if isinstance(e, Aggregate) else None)
    outer = _statements(lambda s: [replace(s, loops=tuple(map(change, s.loops)))])
    return lambda checked: outer(inner(checked))


def _fresh(local: Local) -> Local:
    return replace(local, serial=next(_serials))


def _minus(left: Expr, right: Expr) -> Expr:
    return op("+", left, op("neg", right))


def _test_in_statement(statement: Statement) -> list[Statement]:
    formula = statement.formula
    for loop in reversed(statement.loops):
        formula = op("->", loop.condition, formula) if loop.condition else formula
    return [replace(statement, loops=tuple(Loop(loop.clauses) for loop in statement.loops), formula=formula)]


def _test_in_generator(expr: Expr) -> Expr | None:
    match expr:
        case Aggregate(operator, Loop(clauses, test), body) if test and is_formula(body):
            return Aggregate(operator, Loop(clauses), op("->" if operator == "all" else "and", test, body))
        case Aggregate("sum", Loop(clauses, test), body) if test and is_formula(test):
            return Aggregate("sum", Loop(clauses), op("*", test, body))
    return None


def _offsets(expr: Expr) -> Expr | None:
    match expr:
        case Operation("overlaps", (start, end, other_start, other_end)):
            return op("not", op("or", op("<=", end, other_start), op("<=", other_end, start)))
        case Operation("contains", (start, end, other_start, other_end)):
            return op("and", op(">=", other_start, start), op(">=", end, other_end))
    return None


def _shared_length(expr: Expr) -> Expr | None:
    match expr:
        case Operation("overlaps", (start, end, other_start, other_end)):
            return op(">", _minus(op("min", end, other_end), op("max", start, other_start)), ZERO)
    return None


def _both_ways(statement: Statement) -> list[Statement]:
    """Every bundled rule with `s < t` among its tests is symmetric. The check of optima would tell if not."""

    def unordered(test: Expr) -> Expr:
        match test:
            case Operation("<", (Local() as first, Local() as second)):
                return op("!=", first, second)
        return test

    def change(loop: Loop) -> Loop:
        match loop.condition:
            case Operation("and", tests):
                return Loop(loop.clauses, op("and", *map(unordered, tests)))
        return Loop(loop.clauses, loop.condition and unordered(loop.condition))

    return [replace(statement, loops=tuple(map(change, statement.loops)))]


def _strict(expr: Expr) -> Expr | None:
    match expr:
        case Operation("<" | "<=" | ">" | ">=" as operator, (left, right)):
            if is_whole(left) and (is_whole(right) or (isinstance(right, Param) and holds_variables(left))):
                turned, step = {"<": ("<=", -1), "<=": ("<", 1), ">": (">=", 1), ">=": (">", -1)}[operator]
                return op(turned, left, op("+", right, Number(float(step))))
    return None


def _one_side(expr: Expr) -> Expr | None:
    match expr:
        case Operation("<" | "<=" | ">" | ">=" as operator, (left, right)):
            return op(operator.translate(str.maketrans("<>", "><")), _minus(right, left), ZERO)
    return None


def _arithmetic(expr: Expr) -> Expr | None:
    if not holds_variables(expr):
        return None
    match expr:
        case Aggregate("any", loop, body) if is_formula(body):
            return op(">=", Aggregate("sum", loop, body), ONE)
        case Operation(operator, operands) if all(map(is_formula, operands)):
            match operator:
                case "not":
                    return op("==", *operands, ZERO)
                case "or" | "and":
                    return op(">=", op("+", *operands), ONE if operator == "or" else Number(len(operands)))
                case "->" | "<->":
                    return op("<=" if operator == "->" else "==", *operands)
    return None


def _de_morgan(expr: Expr) -> Expr | None:
    match expr:
        case Operation("and" | "or" as operator, operands):
            return op(
                "not", op("or" if operator == "and" else "and", *(op("not", part) for part in operands))
            )
        case Operation("->", (left, right)):
            return op("->", op("not", right), op("not", left))
        case Aggregate("any", loop, body):
            return op("not", Aggregate("all", loop, op("not", body)))
    return None


def _halves(statement: Statement) -> list[Statement]:
    match statement.formula:
        case Operation("<->", sides):
            return [replace(statement, formula=op("->", *way)) for way in (sides, sides[::-1])]
        case Operation("==", sides):
            return [replace(statement, formula=op(half, *sides)) for half in (">=", "<=")]
    return [statement]


def _quantified(statement: Statement) -> list[Statement]:
    formula = statement.formula
    for loop in reversed(statement.loops):
        formula = Aggregate("all", loop, formula)
    return [replace(statement, loops=(), formula=formula)]


def _pairwise(statement: Statement) -> list[Statement]:
    match statement.formula:
        case Operation(
            "<=" | "==" as operator, (Aggregate("sum", Loop([Clause([one])], None), Access() as x), Number(1))
        ):
            other = _fresh(one)
            pairs = Loop((Clause((one,), one.set), Clause((other,), one.set)), op("!=", one, other))
            apart = op("not", op("and", x, substituted(x, {one: other})))
            some = replace(statement, formula=Aggregate("any", Loop(pairs.clauses[:1]), x))
            return [
                replace(statement, loops=(*statement.loops, pairs), formula=apart),
                *[some][: operator == "=="],
            ]
    return [statement]


def _filtered_keys(expr: Expr) -> Expr | None:
    """`x[o, a] for a in Span` as `x[p, a] for (p, a) in x if p == o`."""
    match expr:
        case Aggregate(operator, Loop([Clause([own], typed.Set() as within)], None), Access(table, key)):
            plain = all(isinstance(index, Local | typed.Symbol) for index in key) and not table.symmetric
            if plain and operator != "all" and key.count(own) == 1 and table.axes[key.index(own)] == within:
                names = tuple(
                    own if index == own else _fresh(Local("k", a)) for index, a in zip(key, table.axes)
                )
                tests = [op("==", name, index) for name, index in zip(names, key) if name != own]
                return Aggregate(operator, loop_of([Clause(names, table)], tests), Access(table, names))
    return None


def _reversed_terms(expr: Expr) -> Expr | None:
    match expr:
        case Operation("and" | "or" | "+" | "*" | "<->" | "==", operands):
            return replace(expr, operands=operands[::-1])
    return None


def _backwards(checked: Checked) -> Checked:
    def loop(old: Loop) -> Loop:
        return loop_of(old.clauses[::-1], conditions(old.condition) if old.condition else [])

    checked = _loops(loop)(_everywhere(_reversed_terms)(checked))
    constraints = {
        n: replace(c, statements=c.statements[::-1]) for n, c in reversed(checked.constraints.items())
    }
    return replace(checked, constraints=constraints)


def _negated(checked: Checked) -> Checked:
    goal = checked.objective
    sense = "minimize" if goal.sense == "maximize" else "maximize"
    return replace(checked, objective=replace(goal, sense=sense, value=op("neg", goal.value)))


_SIGNATURES = """extends "relations"
constraint typed_arguments:
    for (s, r, t) in relation:
        relation[s, r, t] -> any(entity[s, a] and entity[t, b]
                                 for a in Type, b in Type if (r, a, b) in signature)
"""


def _any_signature(checked: Checked) -> Checked:
    """No habit leads here from the bundled rule, so this one is written out."""
    if "signature" not in checked.tables:
        return checked
    rule = check_text(_SIGNATURES).constraints["typed_arguments"]
    return replace(checked, constraints={**checked.constraints, rule.name: rule})


# In the order in which they are applied, so that each still finds what it looks for.
REWORDINGS: dict[str, Rewording] = {
    "any signature": _any_signature,
    "pairs both ways round": _statements(_both_ways, hard_only=True),
    "at most one, pair by pair": _statements(_pairwise, hard_only=True),
    "each direction by itself": _statements(_halves, hard_only=True),
    "loops over sets": _loops(over_sets),
    "loops over keys": _everywhere(_filtered_keys),
    "overlap as shared length": _everywhere(_shared_length),
    "offsets written out": _everywhere(_offsets),
    "tests inside formulas": lambda c: _statements(_test_in_statement)(_everywhere(_test_in_generator)(c)),
    "`all` for `for`": _statements(_quantified, hard_only=True),
    "De Morgan": _everywhere(_de_morgan),
    "logic as arithmetic": _everywhere(_arithmetic),
    "strict for weak": _everywhere(_strict),
    "all terms on one side": _everywhere(_one_side),
    "backwards": _backwards,
    "`minimize` of the negation": _negated,
}


def reworded(checked: Checked, names: Sequence[str]) -> Checked:
    for name in names:
        checked = REWORDINGS[name](checked)
    return checked


def mixtures(count: int) -> Iterator[list[str]]:
    """Each rewording alone, all at once, and `count` random halves of them."""
    yield from ([name] for name in REWORDINGS)
    yield list(REWORDINGS)
    dice = random.Random(0)
    for _ in range(count):
        yield [name for name in REWORDINGS if dice.random() < 0.5]


def filled(checked: Checked, instance: dict[str, Any], dice: random.Random) -> dict[str, Any]:
    """`instance`, with whatever sets and tables it lacks made up."""
    instance, members = dict(instance), {}
    for name, one in checked.sets.items():
        if one.given and name not in instance:
            starts = [dice.randrange(12) for _ in range(5)]
            instance[name] = [{"start": at, "end": at + dice.randint(1, 3)} for at in starts]
        given = instance.get(name)
        members[name] = one.symbols or range(given if isinstance(given, int) else len(given))
    for name, table in checked.tables.items():
        if table.kind != "var" and table.facts is None and name not in instance:
            keys = itertools.product(*(members[axis.name] for axis in table.axes))
            if table.kind == "data":
                instance[name] = [[*key, 1] for key in keys if dice.random() < 0.15]
            else:
                instance[name] = [[*key, round(dice.uniform(-1, 1), 3)] for key in keys]
    return instance
