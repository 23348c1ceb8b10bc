"""Rewrites an expression so that the many ways to say one thing ground alike.

Counts that say "some" or "none" become logic, and tests of the input move from a body into its loop.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

from cclm.compiler.logic import (
    Member,
    as_count,
    conditions,
    flatten,
    is_formula,
    may_fail,
    negate,
    operation,
    summands,
)
from cclm.compiler.sparsity import stored_in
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
    Rank,
    Symbol,
    Table,
    children,
    holds_variables,
    walk,
)

Counts = list[tuple[float, Member]]  # each added or subtracted
ORDERS = "<", "<=", ">", ">="
_TRUE = Number(1.0)


def with_children(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    match expr:
        case Field(member):
            return replace(expr, member=change(member))
        case Rank(symbol):
            return replace(expr, symbol=change(symbol))
        case Access(_, key) | Has(_, key):
            return replace(expr, key=tuple(map(change, key)))
        case Operation(_, operands):
            return replace(expr, operands=tuple(map(change, operands)))
        case Aggregate(operator, Loop(clauses, condition), body):
            return Aggregate(operator, Loop(clauses, condition and change(condition)), change(body))
    return expr


def substituted(expr: Expr, values: Mapping[Local, Expr]) -> Expr:
    if isinstance(expr, Local):
        return values.get(expr, expr)
    return with_children(expr, lambda child: substituted(child, values))


def joined(connective: str, members: Sequence[Member]) -> Expr:
    """The reverse of `flatten`."""
    parts = []
    for loops, formula in members:
        for loop in reversed(loops):
            formula = Aggregate("any" if connective == "or" else "all", loop, formula)
        parts.append(formula)
    return operation(connective, *parts) if parts[1:] else parts[0]


def loop_of(clauses: Sequence[Clause], tests: Sequence[Expr]) -> Loop:
    return Loop(tuple(clauses), joined("and", [Member((), test) for test in tests]) if tests else None)


def tests_of(loop: Loop) -> list[Expr]:
    return conditions(loop.condition) if loop.condition else []


def merged(*loops: Loop) -> Loop:
    return loop_of([c for loop in loops for c in loop.clauses], [t for loop in loops for t in tests_of(loop)])


def over_sets(loop: Loop) -> Loop:
    """`(a, b) in table` as loops over sets and a test. A symmetric table stays, as it passes both orders."""
    clauses, tests = list[Clause](), list[Expr]()
    for clause in loop.clauses:
        if isinstance(clause.source, Table) and not clause.source.symmetric:
            clauses += [Clause((local,), local.set) for local in clause.locals]
            tests.append(Has(clause.source, clause.locals))
        else:
            clauses.append(clause)
    return loop_of(clauses, tests + tests_of(loop))


def tests_at_each_key(loop: Loop, access: Access) -> list[Expr] | None:
    """If the loop's variables are just the key, and run through its sets, its tests but for presence."""
    plain = over_sets(loop)
    axes = {
        Clause((index,), axis)
        for index, axis in zip(access.key, access.table.axes)
        if isinstance(index, Local)
    }
    if len(axes) < len(access.key) or set(plain.clauses) != axes:
        return None
    own = stored_in(access), access.key
    return [
        test for test in tests_of(plain) if not (isinstance(test, Has) and (stored_in(test), test.key) == own)
    ]


def shape(expr: Expr, names: Mapping[Local, Hashable]) -> Hashable:
    """Equal for expressions that differ only in the order of terms and the names of their own loops."""

    def unordered(operator: str, parts: list[Hashable]) -> Hashable:
        return operator, frozenset(Counter(parts).items())

    match expr:
        case Local():
            return names.get(expr, expr)
        case Aggregate(operator, loop, body):
            own = [local for clause in loop.clauses for local in clause.locals]
            inner = {**names, **{local: len(names) + k for k, local in enumerate(own)}}
            tests = frozenset(shape(test, inner) for test in tests_of(loop))
            return operator, tuple(clause.source for clause in loop.clauses), tests, shape(body, inner)
        case Operation("+"):
            return unordered("+", [(sign, shape(term, names)) for sign, term in summands(expr)])
        case Operation(">" | ">=" as operator, operands):
            return shape(operation(operator.replace(">", "<"), *operands[::-1]), names)
        case Operation("overlaps", (start, end, other_start, other_end)):
            return shape(
                operation("and", operation("<", start, other_end), operation("<", other_start, end)), names
            )
    parts = [shape(child, names) for child in children(expr)]
    match expr:
        case Operation("and" | "or" | "<->" | "==" | "!=" | "*" | "min" | "max" as commutative):
            return unordered(commutative, parts)
        case Operation(label) | Access(label) | Has(label) | Rank(_, label) | Field(name=label):
            return type(expr).__name__, label, tuple(parts)
    return expr


def is_whole(expr: Expr) -> bool:
    match expr:
        case Number(value):
            return value % 1 == 0
        case Field(set=members, name=name):
            return members.fields[name] != "float"
        case Operation("+" | "neg" | "*" | "min" | "max" | "abs", operands):
            return all(map(is_whole, operands))
        case Aggregate("sum", body=body):
            return is_whole(body)
    return isinstance(expr, Local | Rank) or is_formula(expr)


def normal(expr: Expr) -> Expr:
    """The same value, in normal form."""
    match expr := with_children(expr, normal):
        case _ if may_fail(expr):  # its tests must keep their order
            return expr
        case Operation("not", (inner,)) if is_formula(inner):
            return opposite(inner)
        case Operation("==" | "!=") if holds_variables(expr):
            return _equation(expr)
        case Operation(operator) if operator in ORDERS and holds_variables(expr):
            found = at_least(expr)
            return (found and _as_logic(*found)) or expr
        case Operation(operator) if operator in ORDERS:
            return _ordering(expr)
        case Operation("*", operands):
            return replace(expr, operands=tuple(map(_without_all, operands)))
        case Aggregate("sum" | "any" | "all" as operator, loop, body):
            terms = summands(body)
            if operator == "sum" and terms[1:] and all(_counts_variables(term) for _, term in terms):
                sums = [(sign, Aggregate("sum", *narrowed(loop, term, "and"))) for sign, term in terms]
                return operation("+", *(term if sign > 0 else operation("neg", term) for sign, term in sums))
            return Aggregate(operator, *narrowed(loop, body, "or" if operator == "all" else "and"))
    return expr


def opposite(formula: Expr) -> Expr:
    """The negation, pushed inward."""
    match formula:
        case Operation("and" | "or" as operator, operands):
            return operation("or" if operator == "and" else "and", *map(opposite, operands))
        case Operation("->", (left, right)):
            return operation("and", left, opposite(right))
        case Aggregate("any" | "all" as operator, loop, body):
            return Aggregate("all" if operator == "any" else "any", loop, opposite(body))
        case Operation("not", (inner,)) if not is_formula(inner):  # the result must still be 0 or 1
            return operation("not", formula)
    return negate(formula)


def _without_all(factor: Expr) -> Expr:
    """`x and not any(...)` as `x - (x and any(...))`, so that scores for both cases share one column."""
    match factor:
        case Operation(
            "and", (Access() as x, Aggregate("all") as none) | (Aggregate("all") as none, Access() as x)
        ):
            if holds_variables(x) and holds_variables(none):
                return operation("+", x, operation("neg", operation("and", x, opposite(none))))
    return factor


def _counts_variables(term: Expr) -> bool:
    return holds_variables(term) and is_formula(as_count(term).formula)


def narrowed(loop: Loop, body: Expr, connective: str) -> tuple[Loop, Expr]:
    """Move to the loop the tests that `connective` joins to the body, and solve those like `p == o`."""
    tests = tests_of(loop)
    # A factor of 0 drops a term from `sum` and `any`, but makes `all` false.
    if (
        connective == "and"
        and isinstance(body, Operation)
        and body.operator == "*"
        and not reads_scores(body)
    ):
        for test, rest in body.operands, body.operands[::-1]:
            if is_formula(test) and not holds_variables(test):
                return narrowed(loop_of(loop.clauses, [*tests, test]), rest, connective)
    if is_formula(body) and holds_variables(body):
        members = flatten(body, connective)
        given = [member for member in members if not holds_variables(member.formula)]
        if given:
            test = joined(connective, given)
            tests += conditions(test if connective == "and" else negate(test))
            loop = loop_of(loop.clauses, tests)
            body = joined(connective, [member for member in members if member not in given])
    for test in tests:
        if isinstance(test, Operation) and test.operator == "==":
            plain = over_sets(loop)
            for local, value in test.operands, test.operands[::-1]:
                if isinstance(local, Local) and _can_stand_for(value, local):
                    clauses = [clause for clause in plain.clauses if clause != Clause((local,), local.set)]
                    if len(clauses) < len(plain.clauses):
                        others = [substituted(t, {local: value}) for t in tests_of(plain) if t != test]
                        return narrowed(
                            loop_of(clauses, others), substituted(body, {local: value}), connective
                        )
    return loop, body


def reads_scores(expr: Expr) -> bool:
    """A masked score forbids what it multiplies, even beside a factor of 0."""
    return any(isinstance(node, Access) and node.table.kind == "potential" for node in walk(expr))


def _can_stand_for(value: Expr, local: Local) -> bool:
    if isinstance(value, Symbol):
        return value.name in (local.set.symbols or ())
    if not isinstance(value, Local) or value == local:
        return False
    if value.set.given or local.set.given:
        return value.set == local.set
    return set(value.set.symbols or ()) <= set(local.set.symbols or ())


def _difference(larger: Expr, smaller: Expr) -> tuple[list[tuple[float, Expr]], float] | None:
    """Its terms that vary, and the rest. None unless that is in halves, and so clear of any tolerance."""
    terms = summands(larger) + summands(smaller, -1.0)
    numbers = [sign * term.value for sign, term in terms if isinstance(term, Number)]
    if any(number % 0.5 or abs(number) > 2**32 for number in numbers):
        return None
    return [(sign, term) for sign, term in terms if not isinstance(term, Number)], sum(numbers)


def _whole_terms(comparison: Operation) -> tuple[list[tuple[float, Expr]], int] | None:
    """The comparison as "these whole numbers, with their signs, add up to at least this"."""
    found = _difference(*comparison.operands[:: 1 if ">" in comparison.operator else -1])
    if found is None or not all(is_whole(term) for _, term in found[0]):
        return None
    return found[0], math.ceil(-found[1]) if "=" in comparison.operator else math.floor(-found[1]) + 1


def at_least(comparison: Operation) -> tuple[Counts, int] | None:
    """The same, where each term counts a formula."""
    found = _whole_terms(comparison)
    if found is None or not all(is_formula(as_count(term).formula) for _, term in found[0]):
        return None
    return [(sign, as_count(term)) for sign, term in found[0]], found[1]


def _as_logic(counts: Counts, least: int) -> Expr | None:
    lowest = -sum(math.inf if member.loops else 1 for sign, member in counts if sign < 0)
    highest = sum(math.inf if member.loops else 1 for sign, member in counts if sign > 0)
    if least <= lowest:
        return _TRUE
    if least not in (lowest + 1, highest):
        return None
    connective = "or" if least == lowest + 1 else "and"
    members = [Member(loops, f if sign > 0 else opposite(f)) for sign, (loops, f) in counts]
    return joined(connective, members)


def _equation(equation: Operation) -> Expr:
    above, below = (at_least(replace(equation, operator=side)) for side in (">=", "<="))
    if not above or not below or not (sides := [_as_logic(*above), _as_logic(*below)])[0] or not sides[1]:
        return equation
    counts, least = above
    if _TRUE in sides:
        holds = sides[sides[0] == _TRUE] or _TRUE
    elif len(counts) == 2 and least == -below[1] == sum(sign > 0 for sign, _ in counts) - 1:
        (sign, first), (other_sign, second) = counts
        holds = operation(
            "<->", first.formula, negate(second.formula) if sign == other_sign else second.formula
        )
    else:
        return equation
    return holds if equation.operator == "==" else opposite(holds)


def _ordering(comparison: Operation) -> Expr:
    """`a + 1 <= b` is `a < b`, and `max(a, b) < c` is two tests, from which a range join can choose."""
    smaller, larger = comparison.operands[:: 1 if "<" in comparison.operator else -1]
    operator = comparison.operator.replace(">", "<")
    match _whole_terms(comparison):
        case [(first_sign, first), (second_sign, second)], (0 | 1) as gap if first_sign != second_sign:
            smaller, larger = (second, first) if first_sign > 0 else (first, second)
            operator = "<" if gap else "<="
    lows = children(smaller) if isinstance(smaller, Operation) and smaller.operator == "max" else [smaller]
    highs = children(larger) if isinstance(larger, Operation) and larger.operator == "min" else [larger]
    tests = [Operation(operator, (low, high), comparison.place) for low in lows for high in highs]
    return joined("and", [Member((), test) for test in tests])
