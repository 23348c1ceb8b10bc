"""Plans expressions that hold variables, as functions from an environment to terms, literals or rows."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from cclm.compiler import logic
from cclm.compiler.builder import Builder
from cclm.compiler.environment import INSTANCE, Environment, once_per_environment, slot
from cclm.compiler.inputs import InputPlanner, Planner, Reader
from cclm.compiler.logic import Member, flatten, is_literal, negate, operation
from cclm.compiler.normal_form import shape
from cclm.ilp import mixed
from cclm.ilp.program import TRUE
from cclm.ilp.terms import Inequality, Terms, merge
from cclm.language.typed import (
    Access,
    Aggregate,
    Expr,
    Local,
    Loop,
    Number,
    Operation,
    Param,
    Place,
    holds_variables,
    is_mixed,
    is_piecewise,
    walk,
)
from cclm.support.arrays import Floats, Ints, ints
from cclm.support.joins import Index

Sum = Callable[[Environment, Builder], Terms]
Literals = Callable[[Environment, Builder], Ints]
Row = Callable[[Environment, Builder], Inequality]
Require = Callable[
    [Environment, Builder, Ints | None], None
]  # the literals that switch off each binding, if any

MAX_WEIGHT = 1e100
TOLERANCE = 1e-9  # of a hard `<=`, `>=` or `==`


class Lineariser:
    """Negation is pushed inward, so a formula gets a column of its own only where one row cannot say it."""

    def __init__(self, inputs: InputPlanner) -> None:
        self.inputs = inputs
        self.literals = cache(self._literals)
        self._piecewise = cache(self._plan_piecewise)
        self._forms: dict[Hashable, object] = {}

    def sum(self, expr: Expr, place: Place, for_rows: bool = False) -> Sum:
        """`expr` as a number. `place` is blamed if it overflows. `for_rows` keeps amounts exact."""
        read = self._sum(expr, self.inputs.amount if for_rows else self.inputs.number)

        def checked(env: Environment, builder: Builder) -> Terms:
            result = read(env, builder)
            if np.count_nonzero(small := np.abs(result.weights) <= MAX_WEIGHT) < len(small):
                binding = result.owners[small.argmin()]
                cause = f"a number here is larger than the limit of {MAX_WEIGHT:g}"
                if env.database.masked and not np.isfinite(result.weights).all():
                    cause = "a masked score here multiplies no decision, or is subtracted from another"
                raise env.error(binding, place, cause)
            return result

        return checked

    def _sum(self, expr: Expr, given: Planner, scale: float = 1.0) -> Sum:
        if not holds_variables(expr):
            number = given(expr)
            return lambda env, builder: Terms(env.within(env), env.full(TRUE), env.full(number(env) * scale))
        match expr:
            case Operation(operator) | Aggregate(operator) if is_piecewise(expr):
                columns, weight = self._piecewise(expr), -scale if operator == "min" else scale
                return lambda env, builder: Terms(env.within(env), columns(env, builder), env.full(weight))
            case Operation("+", operands):
                return _added([self._sum(operand, given, scale) for operand in operands])
            case Operation("neg", (operand,)):
                return self._sum(operand, given, -scale)
            case Operation("*" | "/"):
                return self._product(expr, given, scale)
            case Aggregate("sum", loop, body):
                if isinstance(body, Access):
                    return self._counted(Member((loop,), body), scale)
                return self._over([loop], body, self._sum(body, given, scale))
        return self._counted(Member((), expr), scale)

    def _plan_piecewise(self, expr: Operation | Aggregate) -> Literals:
        """For each binding, a numeric column: the value of `expr` or, of a `min`, minus that."""

        def plan(part: Expr) -> Sum:
            return self.sum(
                operation("neg", part) if expr.operator == "min" else part, expr.place, for_rows=True
            )

        if isinstance(expr, Aggregate):
            enter, read = self.inputs.loops([expr.loop], None), plan(expr.body)

            def columns(env: Environment, builder: Builder) -> Ints:
                inner = enter(env)
                options = mixed.Options(mixed.collected(read(inner, builder)), inner.within(env))
                return builder.maximum(env, options)

        elif expr.operator == "when":
            holds, read = self.literals(expr.operands[0]), plan(expr.operands[1])

            def columns(env: Environment, builder: Builder) -> Ints:
                factors = holds(env, builder), read(env, builder)
                return builder.maximum(env, *mixed.product(*factors, builder.domains))

        else:
            reads = list(map(plan, expr.operands))

            def columns(env: Environment, builder: Builder) -> Ints:
                parts = [read(env, builder) for read in reads]
                if expr.operator == "abs":
                    parts += [mixed.negated(parts[0]), merge([])]
                return builder.maximum(env, mixed.side_by_side(parts, env.size))

        return once_per_environment(self._shared(columns, expr))

    def _counted(self, member: Member, weight: float) -> Sum:
        enter, literals = self.inputs.loops(*member), self.literals(member.formula)

        def count(env: Environment, builder: Builder) -> Terms:
            inner = enter(env)
            return Terms(inner.within(env), literals(inner, builder), inner.full(weight))

        return count

    def _over(self, loops: Sequence[Loop], matters: Expr, read: Sum) -> Sum:
        enter = self.inputs.loops(loops, matters)

        def total(env: Environment, builder: Builder) -> Terms:
            inner = enter(env)
            owners, literals, weights = read(inner, builder)
            return Terms(inner.each(inner.within(env), owners), literals, weights)

        return total

    def coefficient(self, product: Expr, sign: float, given: Planner | None = None) -> Reader:
        """What multiplies the part that holds variables. It is NaN where a score is masked."""
        turned, numbers, divisions, _ = factors_of(product)
        factors = [self._factor(number, given or self.inputs.number) for number in numbers]
        divisors = [self.inputs.divisor(division, given) for division in divisions]

        def coefficient(env: Environment) -> float | Floats:
            scale: float | Floats = sign * turned
            for factor in factors:
                scale = scale * factor(env)
            for divisor in divisors:
                scale = scale / divisor(env)
            return scale

        return coefficient

    def _product(self, expr: Expr, given: Planner, sign: float) -> Sum:
        formula, coefficient = factors_of(expr)[-1], self.coefficient(expr, sign, given)
        assert formula is not None
        read, may_be_negative = self._sum(formula, given), not logic.is_formula(formula)
        literals = self.literals(formula) if isinstance(formula, Access) else None

        def product(env: Environment, builder: Builder) -> Terms:
            scale = coefficient(env)
            if literals and not env.database.masked:  # as in `score @ chosen`
                return Terms(env.within(env), literals(env, builder), env.full(scale))
            terms = read(env, builder)
            if type(scale) is np.ndarray:
                scale = env.each(scale, terms.owners)
                if env.database.masked and (masked := np.isnan(scale)).any():
                    forbidden = terms.select(masked)
                    builder.require(env, Inequality(forbidden, 0.0), None)
                    if may_be_negative:
                        builder.require(env, Inequality(mixed.negated(forbidden), 0.0), None)
                    scale[masked] = 0.0
            return Terms(terms.owners, terms.literals, terms.weights * scale)

        return product

    def _factor(self, expr: Expr, given: Planner) -> Reader:
        """A masked score reads as NaN, which survives every other factor, and forbids what it multiplies."""
        read, goal = given(expr), self.inputs.facts.checked.objective
        # In `p[a] - p[b]`, a mask on `p[b]` is an infinite reward, and an error.
        may_reward = not (goal and goal.sense == "minimize") and any(
            isinstance(node, Operation | Aggregate) and node.operator in ("+", "sum") for node in walk(expr)
        )

        def factor(env: Environment) -> float | Floats:
            values = read(env)
            if env.database.masked and type(values) is np.ndarray:
                return np.where(values == -np.inf if may_reward else np.isinf(values), np.nan, values)
            return values

        return factor

    def _literals(self, formula: Expr) -> Literals:
        """For each binding, a literal that is true exactly when `formula` is."""
        if not holds_variables(formula):
            holds = self.inputs.truth(formula)
            return lambda env, builder: env.full(holds(env)).astype(np.int64)
        match formula:
            case Access(table):
                rows = self.inputs.rows(formula)
                return lambda env, builder: env.database.literals[table.name].take(rows(env))
            case Operation("not", (operand,)):
                inner = self.literals(operand)
                return lambda env, builder: inner(env, builder) ^ 1
        return once_per_environment(self._shared(_reified(self._row(formula, exact=True)), formula))

    def _shared(self, literals: Literals, formula: Expr) -> Literals:
        """A formula gets one column for the members that it reads, in whichever loops it stands."""
        free = logic.free_locals(formula)
        read = list(dict.fromkeys(node for node in walk(formula) if isinstance(node, Local) and node in free))
        form = shape(formula, {local: (k, local.set) for k, local in enumerate(read)})
        names, token = [INSTANCE, *map(slot, read)], self._forms.setdefault(form, object())
        axes, nothing = np.arange(len(names)), (ints((len(names), 0)), ints(0))

        def shared(env: Environment, builder: Builder) -> Ints:
            old_keys, old = env.database.memo.get(token, nothing)
            keys = np.concatenate([old_keys, [env[name] for name in names]], axis=1)
            groups = Index(keys, axes).find(keys)
            (firsts,) = (groups == np.arange(len(groups))).nonzero()
            new, found = firsts[len(old) :], np.concatenate([old, ints(env.size)])
            found[new] = literals(env if len(new) == env.size else env.extend(new - len(old)), builder)
            env.database.memo[token] = keys.take(firsts, axis=1), found[firsts]
            return found[groups[len(old) :]]

        return shared

    def _row(self, formula: Expr, exact: bool) -> Row:
        """`formula` as one inequality for each binding."""
        match formula:
            case Operation("<" | "<=" | ">" | ">=" as operator):
                exact = exact or "=" not in operator
                if holds_variables(formula) or not exact:
                    return self._inequality(formula, exact)
        parts = logic.split(formula)
        if parts and parts[0] == "and":
            failures = [Member(loops, negate(member)) for loops, member in flatten(formula, "and")]
            return self._count(failures, 1.0, 0.0)
        return self._count(flatten(formula, "or"), -1.0, -1.0)

    def _count(self, members: Sequence[Member], weight: float, bound: float) -> Row:
        """`weight * (the number of true members) <= bound`."""
        read = self._counts([(member, weight) for member in members])
        return lambda env, builder: Inequality(read(env, builder), bound)

    def _counts(self, weighted: Sequence[tuple[Member, float]]) -> Sum:
        """Members times whole numbers, as the terms of an `Inequality`."""
        plans = [(self.inputs.loops(*member), self.literals(member.formula)) for member, _ in weighted]
        weights = np.array([weight for _, weight in weighted])
        single = weights[:1] if len(set(weights)) == 1 else None

        def counts(env: Environment, builder: Builder) -> Terms:
            owners, literals = [], []
            for enter, read in plans:
                inner = enter(env)
                owners.append(inner.within(env))
                literals.append(read(inner, builder))
            each = weights.repeat(list(map(len, owners))) if single is None else single
            if len(plans) == 1:
                return Terms(owners[0], literals[0], each)
            return Terms(np.concatenate(owners), np.concatenate(literals), each)

        return counts

    def _inequality(self, comparison: Operation, exact: bool) -> Row:
        smaller, larger = comparison.operands[:: 1 if "<" in comparison.operator else -1]
        place, strict = comparison.place, "=" not in comparison.operator
        difference = operation("+", smaller, operation("neg", larger))
        read, tolerance = self.sum(difference, place, for_rows=True), 0.0 if exact else TOLERANCE

        def row(env: Environment, builder: Builder) -> Inequality:
            return Inequality(read(env, builder), 0.0, tolerance, strict)

        terms = logic.summands(difference)
        limits = [
            (sign, self.inputs.number(term)) for sign, term in terms if isinstance(term, Number | Param)
        ]
        counted = [
            (logic.as_count(term), sign) for sign, term in terms if not isinstance(term, Number | Param)
        ]
        if not counted or not all(logic.is_formula(member.formula) for member, _ in counted):
            return row
        counted, constant = _of_one_sign(counted)
        counts = self._counts(counted)

        def count(env: Environment, builder: Builder) -> Inequality:
            """Most rows limit a count, and need no array of weights, no scaling and no check for overflow."""
            bound = -constant
            for sign, limit in limits:
                if (value := limit(env)) % 1 or abs(value) > 2**32:
                    return row(env, builder)
                bound -= sign * value
            return Inequality(counts(env, builder), bound, tolerance, strict)

        return count

    def require(self, formula: Expr, guarded: bool = False) -> Require:
        """Rows that make `formula` hold. A `guarded` one is nested in another formula."""
        if not guarded and isinstance(formula, Operation) and formula.operator == "==":
            return self._equation(formula)  # even on input alone, it holds within the tolerance
        members = flatten(formula, "and")
        if members != [Member((), formula)] and not (guarded and all(map(is_literal, members))):
            return self._require_each(members, guarded)
        options = flatten(formula, "or")
        compound = [member for member in options if not is_literal(member)]
        if len(set(options)) == len(options) == len(compound) == 2 and is_mixed(
            formula
        ):  # one column chooses between the two
            compound = compound[1:]
        if not guarded and len(options) > 1 and len(compound) == 1 and not compound[0].loops:
            # The other options switch the compound one off with a big-M, so it needs no column of its own.
            guard = self._any([member for member in options if member not in compound])
            rest = self.require(compound[0].formula, guarded=True)
            return lambda env, builder, _: rest(env, builder, guard(env, builder))
        row = self._row(formula, exact=guarded)
        return lambda env, builder, unless: builder.require(env, row(env, builder), unless)

    def _equation(self, equation: Operation) -> Require:
        row = self._inequality(replace(equation, operator="<="), exact=False)

        def require(env: Environment, builder: Builder, unless: Ints | None) -> None:
            sums, bound, tolerance, _ = at_most = row(env, builder)
            builder.require(env, at_most, unless)
            builder.require(env, Inequality(mixed.negated(sums), -bound, tolerance), unless)

        return require

    def _any(self, members: Sequence[Member]) -> Literals:
        if len(members) == 1 and not members[0].loops:
            return self.literals(members[0].formula)
        return _reified(self._count(members, -1.0, -1.0))

    def _require_each(self, members: Sequence[Member], guarded: bool) -> Require:
        plans = [
            (self.inputs.loops(loops, negate(member)), self.require(member, guarded))
            for loops, member in members
        ]

        def require(env: Environment, builder: Builder, unless: Ints | None) -> None:
            for enter, each in plans:
                inner = enter(env)
                each(inner, builder, None if unless is None else unless[inner.within(env)])

        return require


def factors_of(product: Expr) -> tuple[float, list[Expr], list[Operation], Expr | None]:
    """A product's sign, its factors of input, its divisions, and the part that holds variables, if any."""
    sign, factors, divisions, deciding, pending = 1.0, [], [], [], [product]
    while pending:
        match pending.pop():
            case node if not holds_variables(node):
                factors.append(node)
            case Operation("*", operands):
                pending += operands
            case Operation("/", (dividend, _)) as division:
                pending.append(dividend)
                divisions.append(division)
            case Operation("neg", (operand,)):
                pending.append(operand)
                sign = -sign
            case node:
                deciding.append(node)
    return (
        sign,
        factors,
        divisions,
        operation("and", *deciding) if deciding[1:] else next(iter(deciding), None),
    )


def _of_one_sign(counted: list[tuple[Member, float]]) -> tuple[list[tuple[Member, float]], float]:
    """The same sum, less a constant, by `-x == (not x) - 1`. With one sign it needs no array of weights."""
    for usual in 1.0, -1.0:
        odd = [member for member, sign in counted if sign != usual]
        if len(odd) < len(counted) and all(not member.loops and is_literal(member) for member in odd):
            turned = [each if sign == usual else Member((), negate(each.formula)) for each, sign in counted]
            return [(member, usual) for member in turned], -usual * len(odd)
    return counted, 0.0


def _reified(row: Row) -> Literals:
    return lambda env, builder: builder.reify(env, row(env, builder))


def _added(parts: Sequence[Sum]) -> Sum:
    return lambda env, builder: merge([part(env, builder) for part in parts])
