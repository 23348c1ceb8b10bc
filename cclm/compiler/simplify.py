"""A specification with the same answers and scores, whose statements are the quickest to ground and solve.

Its statements and bindings are no longer the user's, so it serves solving and not explaining.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from cclm.compiler import logic
from cclm.compiler.logic import Member, flatten, free_locals, negate, operation
from cclm.compiler.normal_form import (
    ORDERS,
    at_least,
    is_whole,
    joined,
    loop_of,
    merged,
    narrowed,
    normal,
    opposite,
    over_sets,
    shape,
    substituted,
    tests_at_each_key,
    tests_of,
)
from cclm.compiler.sparsity import needs_key
from cclm.language import typed
from cclm.language.typed import (
    Access,
    Aggregate,
    Checked,
    Clause,
    Expr,
    Has,
    Local,
    Loop,
    Operation,
    Statement,
)

_MAX_NODES = 400  # a larger statement was not written by hand, and is left as it is
_MAX_LOCALS = 6  # among which a symmetry is looked for

Rule = tuple[Loop, Expr]
Axis = tuple[str, int]  # of a variable


def simplified(checked: Checked) -> Checked:
    rules = {
        (name, k): _rule(statement, constraint.penalty is None)
        for name, constraint in checked.constraints.items()
        for k, statement in enumerate(constraint.statements)
    }
    hard = {at: rule for at, rule in rules.items() if rule and checked.constraints[at[0]].penalty is None}
    exclusive = {axis for rule in hard.values() for axis in exclusive_axes(*rule)}

    def statements(name: str) -> Iterator[Statement]:
        for k, statement in enumerate(checked.constraints[name].statements):
            if (rule := rules[name, k]) is None:
                yield statement
                continue
            for loop, formula in _as_clauses(*rule, exclusive) if (name, k) in hard else [rule]:
                yield replace(statement, loops=(loop,), formula=formula)

    goal = checked.objective
    return replace(
        checked,
        objective=replace(goal, value=normal(goal.value)) if goal and _is_plain(goal.value) else goal,
        constraints={
            name: replace(constraint, statements=tuple(statements(name)))
            for name, constraint in checked.constraints.items()
        },
    )


def _is_plain(*parts: Expr) -> bool:
    small = sum(1 for part in parts for _ in typed.walk(part)) <= _MAX_NODES
    return small and not any(map(typed.is_mixed, parts))


def _rule(statement: Statement, hard: bool) -> Rule | None:
    formula, tests = statement.formula, [loop.condition for loop in statement.loops if loop.condition]
    if isinstance(formula, typed.Acyclic) or not _is_plain(formula, *tests):
        return None
    if any(map(logic.may_fail, [formula, *tests])) or logic.may_mask(formula):
        return None
    loop = loop_of([clause for loop in statement.loops for clause in loop.clauses], list(map(normal, tests)))
    tolerant, (loop, formula) = _tolerant(formula), narrowed(loop, normal(formula), "or")
    while hard and len(members := flatten(formula, "and")) == 1 and members[0].loops:
        loop, formula = narrowed(merged(loop, *members[0].loops), members[0].formula, "or")
    if hard and _tolerant(formula) and not tolerant:
        formula = operation("or", typed.Number(0.0), formula)  # a nested comparison is exact
    return _once_for_each_pair(loop, formula) if hard else (loop, formula)


def _tolerant(formula: Expr) -> bool:
    return any(
        isinstance(part, Operation)
        and part.operator in ("<=", ">=", "==")
        and not all(map(is_whole, part.operands))
        for _, part in flatten(formula, "and")
    )


def _once_for_each_pair(loop: Loop, formula: Expr) -> Rule:
    """Where swapping two loop variables says nothing new, visit one order, or state the pairs as a sum."""
    plain = over_sets(loop)
    bound = [clause.locals[0] for clause in plain.clauses if isinstance(clause.source, typed.Set)]
    if len(bound) > _MAX_LOCALS:
        return loop, formula
    pairs = [(u, v) for u, v in combinations(bound, 2) if u.set == v.set]
    options, failure = flatten(formula, "or"), negate(formula)
    needed = [test for test in tests_of(plain) if not (isinstance(test, Has) and needs_key(failure, test))]

    def is_symmetric(tests: list[Expr], *swapped: tuple[Local, Local]) -> bool:
        swap = {u: v for pair in swapped for u, v in (pair, pair[::-1])}
        same = {u: u for u in swap}
        return all(
            {shape(part, same) for part in parts} == {shape(part, swap) for part in parts}
            for parts in (tests, [joined("or", [option]) for option in options])
        )

    for u, v in sorted(pairs, key=lambda pair: not pair[0].set.given):
        first, second = (local if local.set.given else typed.Rank(local, local.set) for local in (u, v))
        distinct = [operation("!=", u, v), operation("!=", v, u)]
        ordered = [operation("<", first, second), operation("<", second, first)]
        tests = [test for test in needed if test not in distinct + ordered]
        apart = [test for test in needed if test in distinct + ordered]
        if all(test in apart for test in ordered):  # the loop visits nothing
            continue
        about_u = [option for option in options if v not in free_locals(joined("or", [option]))]
        about_v = [option for option in options if u not in free_locals(joined("or", [option]))]
        separable = len(about_u) + len(about_v) == len(options) and set(about_u).isdisjoint(about_v)
        separable &= len(options) == 2 and not any({u, v} <= free_locals(test) for test in tests)
        if apart and separable and is_symmetric(tests, (u, v)):
            inner = loop_of([Clause((u,), u.set)], [test for test in tests if u in free_locals(test)])
            count = Aggregate("sum", inner, opposite(joined("or", about_u)))
            clauses = [clause for clause in plain.clauses if clause.locals[0] not in (u, v)]
            outer = loop_of(clauses, [test for test in tests if free_locals(test).isdisjoint((u, v))])
            return outer, operation("<=", count, typed.Number(1.0))
        swaps = [[(u, v)], *([(u, v), pair] for pair in pairs if not {u, v} & {*pair})]
        if not any(test in ordered for test in apart) and any(is_symmetric(tests, *swap) for swap in swaps):
            order = operation("<" if apart else "<=", first, second)
            return loop_of(loop.clauses, [order, *(t for t in tests_of(loop) if t not in apart)]), formula
    return loop, formula


def exclusive_axes(loop: Loop, formula: Expr) -> Iterator[Axis]:
    """The axis along which a rule lets at most one key of a variable be true, whatever its other parts."""
    for loops, part in flatten(formula, "and"):
        match isinstance(part, Operation) and part.operator in ORDERS and at_least(part):
            case [(-1, Member([Loop([Clause([option])]) as inner], Access(table, key) as access))], -1:
                if not table.symmetric and tests_at_each_key(merged(loop, *loops, inner), access) == []:
                    yield table.name, key.index(option)


def _as_clauses(loop: Loop, formula: Expr, exclusive: set[Axis]) -> list[Rule]:
    """`any(x[a] and y[b] for a, b if fits(a, b))` needs no column for each pair if only one `x` is true."""
    options = flatten(formula, "or")
    others = [option for option in options if logic.is_literal(option)]
    match [option for option in options if option not in others]:
        case [Member(loops, both)] if loops:
            pair = over_sets(merged(*loops))
        case _:
            return [(loop, formula)]
    match [clause.locals for clause in pair.clauses], flatten(both, "and"):
        case [[a], [b]], [Member((), Access() as x), Member((), Access() as y)]:
            for a, b, x, y in (a, b, x, y), (b, a, x, y), (a, b, y, x), (b, a, y, x):  # noqa: B020
                axes = [k for k, index in enumerate(x.key) if a in free_locals(index)]
                separate = b not in free_locals(x) and a not in free_locals(y)
                if (
                    separate
                    and len(axes) == 1
                    and x.key[axes[0]] == a
                    and (x.table.name, axes[0]) in exclusive
                ):
                    break
            else:
                return [(loop, formula)]
        case _:
            return [(loop, formula)]

    def some(local: Local, test: Expr, body: Expr) -> Expr:
        return Aggregate("any", Loop((Clause((local,), local.set),), test), body)

    def clause(*parts: Expr) -> Expr:
        return joined("or", [*others, *(Member((), part) for part in parts)])

    true, other = typed.Number(1.0), replace(a, name=f"{a.name}'")
    fits = pair.condition or true
    a_fits, b_fits = some(b, fits, true), some(other, substituted(fits, {a: other}), true)
    # Only a choice of `a` that rules out some `b` needs a clause of its own.
    choosy = loop_of([Clause((a,), a.set)], [a_fits, some(b, negate(fits), b_fits)])
    return [
        (loop, clause(some(a, a_fits, x))),
        (loop, clause(some(b, b_fits, y))),
        (merged(loop, choosy), clause(negate(x), some(b, fits, y))),
    ]
