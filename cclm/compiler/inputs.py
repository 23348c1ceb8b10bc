"""Plans loops, and expressions that read only the input, as functions of an environment."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from cclm.compiler import logic
from cclm.compiler.database import BothWays, Facts, Relation
from cclm.compiler.environment import INSTANCE, Environment, slot
from cclm.compiler.loops import Filter, Join, PlannedLoops, RangeJoin, Step
from cclm.compiler.normal_form import is_whole
from cclm.compiler.sparsity import stored_in
from cclm.ilp.scaling import as_amounts, coarse
from cclm.language import typed
from cclm.language.typed import Access, Aggregate, Expr, Field, Has, Local, Loop, Operation, Set
from cclm.support.arrays import Floats, Ints, totals
from cclm.support.joins import range_join, within_limit

Reader = Callable[[Environment], Any]  # gives an array with a value for each binding, or one value for all
Planner = Callable[[Expr], Reader]
Enter = Callable[[Environment], Environment]

_BLOCK = 1 << 14  # bindings, few enough for their arrays to stay in the processor's cache
_ARITHMETIC = {"+": np.add, "*": np.multiply, "min": np.minimum, "max": np.maximum}
_UNARY = {"neg": np.negative, "abs": np.abs}
_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


class InputPlanner:
    def __init__(self, facts: Facts, planned: PlannedLoops) -> None:
        self.facts, self._planned = facts, planned
        self._tokens: dict[Hashable, int] = {}
        self._step = cache(self._plan_step)

    def number(self, expr: Expr, part: Planner | None = None) -> Reader:
        """The value of `expr`: a member is its position, and a symbol is its code. `part` plans operands."""
        part = part or self.number
        match expr:
            case typed.Number(value):
                return lambda env: float(value)
            case typed.Param(name):
                return lambda env: env.database.params[name]
            case typed.Symbol(name):
                code = self.facts.code(name)
                return lambda env: code
            case Local(set=members):
                name = slot(expr)
                if members.given:
                    return lambda env: env.database.positions[members.name][env[name]]
                return lambda env: env[name]
            case Field():
                return self._field(expr)
            case typed.Rank(symbol, members):
                ranks, codes = np.zeros(len(self.facts.symbols)), self.number(symbol)
                ranks[self.facts.relations[members.name].keys[0]] = range(len(members.symbols or ()))
                return lambda env: ranks[codes(env)]
            case Access(table):
                rows = self.rows(expr)
                return lambda env: env.database.values[table.name][rows(env)]
            case Aggregate("sum", loop, body):
                return self._total([loop], body, self.number(body))
            case Aggregate("min" | "max" as operator, loop, body):
                return self._extreme(_ARITHMETIC[operator], loop, part(body))
            case Operation("log" | "exp"):
                return self._log_or_exp(expr)
            case Operation(operator, (operand,)) if operator in _UNARY:
                inner, unary = part(operand), _UNARY[operator]
                return lambda env: unary(inner(env))
            case Operation(operator, operands) if operator in _ARITHMETIC:
                first, *rest = map(part, operands)
                binary = _ARITHMETIC[operator]
                return lambda env: reduce(binary, [read(env) for read in rest], first(env) * 1.0)
            case Operation("/", (dividend, _)):
                above, below = part(dividend), self.divisor(expr, part)
                return lambda env: above(env) / below(env)
        holds = self.truth(expr)
        return lambda env: holds(env) * 1.0

    def amount(self, expr: Expr) -> Reader:
        """`expr` for a rule, which must find 0.1 + 0.2 to be 0.3. Only its own rounding is undone."""
        match expr:
            case Operation("neg"):
                return self.number(expr, self.amount)
            case Operation() | Aggregate() if not is_whole(expr):
                read = self._with_size(expr)
                return lambda env: as_amounts(*read(env), allowance=0.0)
        return self.number(expr)

    def _compared(self, expr: Expr) -> Reader:
        """`expr` for a test, as a row would read it."""
        if isinstance(expr, typed.Symbol) or is_whole(expr):
            return self.number(expr)
        read = self._with_size(expr)
        return lambda env: as_amounts(*read(env))

    def _with_size(self, expr: Expr) -> Callable[[Environment], tuple[Any, Any]]:
        """Its value, and what that would be if no terms cancelled, which bounds its rounding."""
        match expr:
            case Operation("neg", (operand,)):
                inner = self._with_size(operand)
                return lambda env: (-(both := inner(env))[0], both[1])
            case Operation("+", operands):
                parts = list(map(self._with_size, operands))
                return lambda env: _added(*zip(*(read(env) for read in parts)))
            case Aggregate("sum", loop, body):
                enter, term = self.loops([loop], body), self._with_size(body)

                def total(env: Environment) -> tuple[Floats, Floats]:
                    inner = enter(env.in_full())
                    owners, (terms, each) = inner.within(env), map(inner.full, term(inner))
                    sizes = totals(owners, each, env.size)
                    most = coarse(terms, sizes[owners])
                    return totals(owners, most, env.size) + totals(owners, terms - most, env.size), sizes

                return total
        read = self.number(expr, self.amount)
        return lambda env: (value := read(env) * 1.0, abs(value))

    def divisor(self, division: Operation, plan: Planner | None = None) -> Reader:
        read = (plan or self.number)(division.operands[1])

        def checked(env: Environment) -> np.ndarray:
            values = env.full(read(env))
            if not values.all():
                raise env.error(int(np.argmax(values == 0)), division.place, "this divides by zero")
            return values

        return checked

    def truth(self, expr: Expr) -> Reader:
        match expr:
            case Has():
                rows = self.rows(expr)
                return lambda env: rows(env) >= 0
            case Operation("not", (operand,)):
                inner = self.truth(operand)
                return lambda env: np.logical_not(inner(env))
            case Operation(operator, (Local() as a, Local() as b)) if (
                operator in _COMPARISONS and a.set == b.set
            ):
                order, first, second = _COMPARISONS[operator], slot(a), slot(b)  # as their positions compare
                return lambda env: order(env[first], env[second])
            case Operation(operator, operands) if operator in _COMPARISONS or operator == "<->":
                left, right = map(self.truth if operator == "<->" else self._compared, operands)
                compare = _COMPARISONS.get(operator, np.equal)
                return lambda env: compare(left(env), right(env))
        if parts := logic.split(expr):
            connective, members = parts
            tests = [self._quantified(connective, member) for member in members]
            combine = np.logical_and if connective == "and" else np.logical_or
            return lambda env: reduce(combine, [test(env) for test in tests])
        read = self.number(expr) if isinstance(expr, Access) else self._compared(expr)
        return lambda env: np.not_equal(read(env), 0)

    def _quantified(self, connective: str, member: logic.Member) -> Reader:
        if not member.loops:
            return self.truth(member.formula)
        decisive = member.formula if connective == "or" else logic.negate(member.formula)
        count = self._total(member.loops, decisive, self.truth(decisive))
        return lambda env: (count(env) > 0) == (connective == "or")

    def _total(self, loops: Sequence[Loop], body: Expr, read: Reader) -> Reader:
        enter = self.loops(loops, body)

        def total(env: Environment) -> np.ndarray:
            inner = enter(env.in_full())  # conditions must be right, even in a trial
            return totals(inner.within(env), inner.full(read(inner)), env.size)

        return total

    def _extreme(self, pick: np.ufunc, loop: Loop, read: Reader) -> Reader:
        enter = self.loops([loop], None)

        def extreme(env: Environment) -> np.ndarray:
            inner, found = enter(env.in_full()), np.zeros(env.size)
            owners, values = inner.within(env), inner.full(read(inner) * 1.0)
            found[owners] = values
            pick.at(found, owners, values)
            return found

        return extreme

    def _log_or_exp(self, call: Operation) -> Reader:
        """The log of 0 is a mask."""
        read, function = self.number(call.operands[0]), getattr(np, call.operator)

        def checked(env: Environment) -> np.ndarray:
            given = env.full(read(env) * 1.0)
            values = function(given)
            for binding in (~(values < np.inf)).nonzero()[0][:1]:
                cause = f"this is the {call.operator} of {given[binding]:g}, which is no finite number"
                raise env.error(binding, call.place, cause)
            env.database.masked |= bool(np.isinf(values).any())
            return values

        return checked

    def _field(self, field: Field) -> Reader:
        index, name = self.index(field.member, field.set), (field.set.name, field.name)
        if not logic.may_fail(field):
            return lambda env: env.database.fields[name][index(env)]

        def checked(env: Environment) -> np.ndarray:
            members = index(env)
            if (members < 0).any():
                cause = (
                    f"this reads '{field.name}' at a position outside {field.set.name}; guard it with an if"
                )
                raise env.error(int(members.argmin()), field.place, cause)
            return env.database.fields[name][members]

        return checked

    def index(self, expr: Expr, axis: Set) -> Reader:
        """`expr` as it is stored in a key, or -1 for a position outside the set."""
        if isinstance(expr, Local) and expr.set == axis:
            name = slot(expr)
            return lambda env: env[name]
        read = self.amount(expr)
        if not axis.given:
            return read
        return lambda env: env.database.members_at(env.floats(read(env)), env[INSTANCE], axis)

    def _token(self, source: Hashable, key: tuple[Expr, ...]) -> int:
        """The name under which an environment keeps the rows that it found for a key."""
        return self._tokens.setdefault((source, key), len(self._tokens))

    def rows(self, lookup: Access | Has) -> Callable[[Environment], Ints]:
        """The row of each binding's key, or -1 where it is absent."""
        source = stored_in(lookup)
        token = self._token(source, lookup.key)
        axes, probes = self._probes(Join(source, lookup.table.axes, lookup.key))

        def rows(env: Environment) -> Ints:
            if (found := env.known.get(token)) is None and (found := env.get(token)) is None:
                relation = env.database.relations[source]
                found = env.known[token] = relation.stored(relation.index(axes, env.size).find(probes(env)))
            return found

        return rows

    def _probes(self, join: Join) -> tuple[tuple[int, ...], Callable[[Environment], Ints]]:
        """The axes that are known before a join, and their values at each binding."""
        known = [k for k, index in enumerate(join.key) if index not in join.binds]
        readers = [self.index(join.key[k], join.axes[k]) for k in known]
        stored = join.source.table if isinstance(join.source, BothWays) else join.source
        if stored not in self.facts.relations and not any(join.axes[k].given for k in known):
            known.append(len(join.key))
            readers.append(lambda env: env[INSTANCE])

        if len(known) == 1 and (known[0] == len(join.key) or isinstance(join.key[known[0]], Local)):
            return tuple(known), lambda env: np.ascontiguousarray(readers[0](env), np.int64)[None]

        def probes(env: Environment) -> Ints:
            values = np.empty((len(readers), env.size), np.int64)
            for k, read in enumerate(readers):
                values[k] = read(env)
            return values

        return tuple(known), probes

    def loops(self, loops: Sequence[Loop], matters: Expr | None) -> Enter:
        """From an environment to the bindings of `loops`, less some of those at which `matters` is 0."""
        steps = [self._step(step) for step in self._planned[tuple(loops), matters]]

        def enter(env: Environment) -> Environment:
            memo = env.database.memo  # statements share their first steps
            for step in steps:
                if (inner := memo.get((step, env))) is None:
                    inner = memo[step, env] = step(env)
                env = inner
            return env

        return enter if steps else lambda env: env

    def blocks(
        self, loops: Sequence[Loop], matters: Expr | None
    ) -> Callable[[Environment], Iterator[Environment]]:
        """The same bindings, a few at a time, for a caller that keeps little of each."""
        steps = [self._step(step) for step in self._planned[tuple(loops), matters]]

        def visit(env: Environment, made: list[int], done: int = 0) -> Iterator[Environment]:
            made[done] = within_limit(made[done] + env.size)
            for start in range(0, env.size, _BLOCK):
                block = env.between(start, start + _BLOCK)
                yield from visit(steps[done](block), made, done + 1) if done < len(steps) else [block]

        return lambda env: visit(env, [0] * (len(steps) + 1))

    def keys(self, variable: typed.Table) -> Callable[[Environment], Relation]:
        """From the root to a variable's keys, which are made first if it is over no table."""
        axes = logic.key_locals(variable)
        every_key, name = (
            self.loops([logic.every_key_loop(variable, axes)], None),
            variable.over or variable.name,
        )

        def keys(root: Environment) -> Relation:
            relations = root.database.relations
            if name not in relations:
                env = every_key(root)
                relations[name] = Relation(np.array([*(env[slot(a)] for a in axes), env[INSTANCE]]))
            return relations[name]

        return keys

    def _plan_step(self, step: Step) -> Enter:
        if isinstance(step, Filter):
            holds = self.truth(step.condition)
            return lambda env: env.where(env.full(holds(env)))
        return self._join(step) if isinstance(step, Join) else self._range_join(step)

    def _join(self, join: Join) -> Enter:
        token, (axes, probes) = self._token(join.source, join.key), self._probes(join)
        binds = [(slot(local), join.key.index(local)) for local in join.binds]
        scans, source, variable = axes == (len(join.key),), join.source, join.only_true

        def enter(env: Environment) -> Environment:
            database = env.database
            if variable and (env.truth is not None or variable in database.pruned):
                relation = database.possible(source, variable, env.truth)
            else:
                relation = database.relations[source]
            if whole := scans and env.parent is None:
                origin, rows = relation.keys[-1], np.arange(relation.size)
                inner = Environment(database, env, origin, rows)
            else:
                origin, rows = relation.index(axes, env.size).join(probes(env), env.enough)
                inner = Environment(database, env, origin)
                database.cut_short |= len(rows) >= env.enough
            for name, axis in binds:
                inner.known[name] = relation.keys, axis, None if whole else rows
            inner.known[token] = relation.stored(rows)
            return inner

        return enter

    def _range_join(self, join: RangeJoin) -> Enter:
        members, name = join.local.set, slot(join.local)
        everyone = self.loops([Loop((typed.Clause((join.local,), members),))], None)
        low, high, ceiling, floor = map(self._compared, (join.low, join.high, join.ceiling, join.floor))

        def enter(env: Environment) -> Environment:
            scan = everyone(Environment(env.database))
            lows, highs = scan.floats(low(scan)), scan.floats(high(scan))
            order, starts = np.lexsort((lows, scan.origin)), env.database.starts[members.name]
            probes = env[INSTANCE], env.floats(ceiling(env)), env.floats(floor(env))
            origin, rows = range_join(lows, highs, starts, order, *probes, join.strict)
            inner = env.extend(origin)
            inner.known[name] = rows
            return inner

        return enter


def _added(terms: Sequence[Any], each: Sequence[Any]) -> tuple[Any, Any]:
    """The sum of some terms, rounded once, and that of their sizes."""
    sizes = sum(each)
    if len(terms) < 3:
        return sum(terms), sizes
    most = [coarse(term, sizes) for term in terms]
    return sum(most) + sum(map(np.subtract, terms, most)), sizes
