"""Orders the clauses and conditions of nested loops into a sequence of joins and filters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from cclm.compiler.database import Pairs, Source
from cclm.compiler.logic import conditions, free_locals, implied_tests, may_fail, operation
from cclm.compiler.sparsity import is_idle, needs_key, stored_in
from cclm.language.typed import Access, Clause, Expr, Has, Local, Loop, Number, Operation, Set, Table, walk

_MAX_LOOKUPS = 64  # trying each one costs a pass over the formula


@dataclass(frozen=True)
class Join:
    """Keep the bindings whose `key` is in `source`, and take the variables `binds` from its rows."""

    source: Source
    axes: tuple[Set, ...]
    key: tuple[Expr, ...]
    binds: frozenset[Local] = frozenset()
    only_true: str | None = None  # a variable whose false keys may be passed over


@dataclass(frozen=True)
class RangeJoin:
    """Bind `local` to the members with `low <= ceiling` and `high >= floor`, such as overlapping spans."""

    local: Local
    low: Expr
    high: Expr
    ceiling: Expr
    floor: Expr
    strict: tuple[bool, bool]  # whether each of the two is `<` or `>` instead
    settles: frozenset[Expr]  # the tests that say just that


@dataclass(frozen=True)
class Filter:
    condition: Expr


Step = Join | RangeJoin | Filter
_Loops = tuple[tuple[Loop, ...], Expr | None]


class PlannedLoops(dict[_Loops, list[Step]]):
    """What `plan_loops` gives. Keys ignore places, but steps hold those that errors name."""

    def __missing__(self, key: _Loops) -> list[Step]:
        return self.setdefault(key, plan_loops(*key))


def plan_loops(loops: Sequence[Loop], matters: Expr | None) -> list[Step]:
    """Steps that visit the loops' bindings, though not always those at which `matters` is 0."""
    unbound = dict.fromkeys(local for loop in loops for clause in loop.clauses for local in clause.locals)
    tests = [test for loop in loops if loop.condition for test in conditions(loop.condition)]
    joins = {(join.source, join.key): join for loop in loops for join in map(_clause_join, loop.clauses)}
    if unbound:
        required = operation("and", *tests, *([matters] if matters else []))
        joins |= {(join.source, join.key): join for join in _implied_joins(required, list(unbound))}
        tests = [
            test for test in tests if not (isinstance(test, Has) and (stored_in(test), test.key) in joins)
        ]
        if matters:  # so that `overlaps(s, t) -> ...` costs what `if overlaps(s, t)` does
            implied = [test for part in implied_tests(matters) for test in conditions(part)]
            tests += [test for test in implied if _orders(test) and test not in tests]
    pending, steps = list(joins.values()), list[Step]()
    while True:
        ready = [test for test in tests if not may_fail(test) and free_locals(test).isdisjoint(unbound)]
        steps += map(Filter, ready)
        tests = [test for test in tests if test not in ready]
        if not pending:
            return steps + [Filter(test) for test in tests]
        options = [option for join in pending if (option := _option(join, set(unbound), tests))]
        _, join, step = min(options, key=lambda option: option[0])
        steps.append(step)
        binds = step.binds if isinstance(step, Join) else {step.local}
        pending.remove(join)
        tests = [test for test in tests if not (isinstance(step, RangeJoin) and test in step.settles)]
        for local in binds:
            del unbound[local]
            if set(join.axes[join.key.index(local)].symbols or ()) <= set(local.set.symbols or ()):
                pending = [
                    other for other in pending if (other.source, other.key) != (local.set.name, (local,))
                ]


def _clause_join(clause: Clause) -> Join:
    source = clause.source
    if isinstance(source, Table):
        return Join(source.over or source.name, source.axes, clause.locals)
    return Join(source.name, (source,), clause.locals)


def _implied_joins(required: Expr, loop_locals: list[Local]) -> Iterator[Join]:
    """Joins that pass over only bindings at which `required` is 0."""
    visible = free_locals(required)
    lookups = list(dict.fromkeys(node for node in walk(required) if isinstance(node, Access | Has)))
    lookups = [lookup for lookup in lookups if not set(loop_locals).isdisjoint(lookup.key)][:_MAX_LOOKUPS]
    joins: dict[tuple[Source, tuple[Expr, ...]], Join] = {}
    for lookup in lookups:
        entry = stored_in(lookup), lookup.key
        if may_fail(lookup) or not free_locals(lookup) <= visible:
            continue
        if needs_key(required, lookup):
            join = joins.setdefault(entry, Join(entry[0], lookup.table.axes, lookup.key))
            if (
                lookup.table.kind == "var"
                and isinstance(lookup, Access)
                and is_idle(required, {lookup}.__contains__)
            ):
                joins[entry] = replace(join, only_true=lookup.table.name)
    yield from joins.values()
    for first, second in combinations([local for local in loop_locals if local.set.given], 2):
        both = [
            lookup
            for lookup in lookups
            if first in lookup.key and second in lookup.key and _has_axes(lookup, first, second)
        ]
        covered = any(first in key and second in key for _, key in joins)
        if both and not covered and is_idle(required, both.__contains__):
            sources = [(stored_in(x), x.key.index(first), x.key.index(second)) for x in both]
            yield Join(Pairs(tuple(dict.fromkeys(sources))), (first.set, second.set), (first, second))


def _has_axes(lookup: Access | Has, *members: Local) -> bool:
    return all(lookup.table.axes[lookup.key.index(member)] == member.set for member in members)


def _option(join: Join, unbound: set[Local], tests: list[Expr]) -> tuple[int, Join, Join | RangeJoin] | None:
    """How to make this join now, and its rank: the lower, the less it multiplies the bindings."""
    binds = frozenset(index for index in join.key if isinstance(index, Local) and index in unbound)
    known = [(index, axis) for index, axis in zip(join.key, join.axes) if index not in binds]
    repeats = len(binds) + len(known) < len(join.key)  # as in x[i, i]
    if repeats or any(not free_locals(index).isdisjoint(unbound) for index, _ in known):
        return None
    step = replace(join, binds=binds)
    if not binds:  # a test, of which those that need no arithmetic are the cheapest
        return -all(isinstance(index, Local) for index in join.key), join, step
    if any(axis.given for _, axis in known):
        return 1, join, step
    if join.source != join.axes[0].name:
        return 3 if known else 4, join, step
    (local,) = binds
    ranged = _range_join(local, unbound, tests) if local.set.given else None
    return (2, join, ranged) if ranged else (5, join, step)


def _orders(test: Expr) -> list[tuple[Expr, ...]]:
    """The pairs (smaller or equal, larger or equal) that a comparison states."""
    if not isinstance(test, Operation) or may_fail(test):
        return []
    ways = {"<": [1], "<=": [1], ">": [-1], ">=": [-1], "==": [1, -1]}.get(test.operator, [])
    return [test.operands[::way] for way in ways]


def _windows(smaller: Expr, larger: Expr) -> Iterator[tuple[Expr, ...]]:
    """What `a - b <= c`, `c <= a - b` and `abs(a - b) <= c` say of `a` and of `b`, with room for rounding."""
    match smaller, larger:
        case Operation("abs", (inner,)), _:
            yield from _windows(inner, larger)
            yield from _windows(operation("neg", larger), inner)
        case Operation("+", (a, Operation("neg", (b,)))), _:
            reach = operation("+", larger, Number(0.5))
            yield a, operation("+", b, reach)
            yield operation("+", a, operation("neg", reach)), b
        case _, Operation("+", (a, Operation("neg", (b,)))):
            yield from _windows(operation("+", b, operation("neg", a)), operation("neg", smaller))


def _range_join(local: Local, unbound: set[Local], tests: list[Expr]) -> RangeJoin | None:
    orders = [pair for stated in sorted(map(_orders, tests), key=len, reverse=True) for pair in stated]
    orders += [window for pair in orders for window in _windows(*pair)]

    def sides(pairs: list[tuple[Expr, ...]]) -> list[tuple[Expr, Expr]]:
        usable = [
            (own, other)
            for own, other in pairs
            if free_locals(own) == {local} and free_locals(other) and free_locals(other).isdisjoint(unbound)
        ]
        # `s < t` rules out only half of the pairs, so bounds on fields come first.
        return sorted(usable, key=lambda pair: pair[0] == local and pair[::-1] not in pairs)

    below, above = sides(orders), sides([pair[::-1] for pair in orders])
    if not (below and above):
        return None
    (low, ceiling), (high, floor) = below[0], above[0]
    stating = [
        [test for test in tests if _orders(test) == [pair]] for pair in ((low, ceiling), (floor, high))
    ]
    first, second = (any(isinstance(t, Operation) and "=" not in t.operator for t in own) for own in stating)
    return RangeJoin(local, low, high, ceiling, floor, (first, second), frozenset(stating[0] + stating[1]))
