"""The meaning of a specification by brute force. Shares no code with cclm.

An expression of input evaluates to a number or a symbol. One that holds variables evaluates to an
array with an entry for every assignment: digit k of assignment n is the variable `columns[k]`.
"""

import itertools
import math
import operator
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from tests.oracle import tree

TOLERANCE = 1e-9
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
CONNECTIVES = {"and": np.logical_and, "or": np.logical_or, "->": np.less_equal, "<->": np.equal}
EXTREMES = {"min": np.minimum, "max": np.maximum}
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Ground(NamedTuple):
    """One statement at one binding of its loops."""

    constraint: str
    line: int
    bindings: dict
    penalty: float | None  # None when it is hard
    holds: np.ndarray  # for each assignment


def truth(value):
    return np.abs(value * 1.0) > TOLERANCE


class Oracle:
    """Every assignment of one instance's variables, with its feasibility and objective."""

    def __init__(self, spec, instance, params=None):
        self.spec, self.instance = spec, instance
        self.params = {**spec.params, **(params or {})}
        self.members = dict(spec.symbols)
        for name, fields in spec.given.items():
            self.members[name] = range(len(instance[name]) if fields else instance[name])
        self.tables = {}
        for name, table in spec.tables.items():
            if table.kind != "var":
                rows = table.facts or {tuple(row[:-1]): row[-1] for row in instance[name]}
                self.tables[name] = {self.stored(name, key): value for key, value in rows.items()}
        keys = {
            name: list(dict.fromkeys(self.stored(name, key) for key in self._keys(spec.tables[name])))
            for name in spec.variables
        }
        self.columns = [(name, key) for name in keys for key in keys[name]]
        ranges = [self._range(spec.tables[name]) for name, _ in self.columns]
        self.assignments = rest = np.arange(math.prod(map(len, ranges)))
        self.tables.update({name: {} for name in keys})
        for values, (name, key) in zip(ranges, self.columns):
            self.tables[name][key], rest = values[rest % len(values)], rest // len(values)

    def _range(self, table):
        if not table.bounds:
            return np.array([False, True])
        low, high = (self.value(end, {}) for end in table.bounds)
        return np.arange(math.ceil(low), math.floor(high) + 1)

    def stored(self, name, key):
        """A symmetric table keeps a pair with its earlier member first."""
        table = self.spec.tables[name]
        if not table.symmetric:
            return key
        symbols = self.spec.symbols.get(table.sets[0])
        first, last = sorted((key[0], key[-1]), key=symbols.index if symbols else None)
        return (first, *key[1:-1], last)

    def _keys(self, table):
        return (
            self.tables[table.over] if table.over else itertools.product(*map(self.members.get, table.sets))
        )

    @cached_property
    def statements(self):
        """Every ground statement."""
        return [
            Ground(c.name, self.spec.line_of[statement], bindings, penalty, holds)
            for c in self.spec.constraints
            for penalty in [None if c.penalty is None else self.value(c.penalty, {})]
            for statement, bindings, holds in self.ground(c.body, {})
        ]

    def satisfying(self, truths):
        """For each assignment, whether all of these arrays are true."""
        return reduce(np.logical_and, truths, np.ones(len(self.assignments), bool))

    @cached_property
    def feasible(self):
        """For each assignment, whether every hard statement holds."""
        return self.satisfying(s.holds for s in self.statements if s.penalty is None)

    @property
    def sign(self):
        """1 when more is better."""
        return -1 if self.spec.sense == "minimize" else 1

    @cached_property
    def objectives(self):
        """For each assignment, the objective with its penalties."""
        paid = sum(s.penalty * ~s.holds for s in self.statements if s.penalty is not None)
        return np.zeros(len(self.assignments)) + self.value(self.spec.objective, {}) - self.sign * paid

    def best(self, among=True):
        """The best objective of the feasible assignments in the mask `among`, or None."""
        objectives = self.objectives[self.feasible & among]
        return float(self.sign * np.max(self.sign * objectives)) if len(objectives) else None

    def matching(self, values):
        """The mask of assignments in which each listed variable has exactly these true keys, or rows."""
        chosen = dict(
            ((name, tuple(row[:-1])), row[-1]) if name in self.spec.integers else ((name, tuple(row)), 1)
            for name, rows in values.items()
            for row in rows
        )
        assert set(chosen) <= set(self.columns), f"no such variables: {set(chosen) - set(self.columns)}"
        listed = (column for column in self.columns if column[0] in values)
        return self.satisfying(self.tables[name][key] == chosen.get((name, key), 0) for name, key in listed)

    def values(self, assignment):
        """The true keys of each variable that an answer shows."""
        shown = (name for name in self.spec.variables if not name.startswith("_"))
        return {name: self.rows(name, assignment) for name in shown}

    def rows(self, name, assignment):
        found = [
            (key, int(value[assignment])) for key, value in self.tables[name].items() if value[assignment]
        ]
        return sorted((*key, value) if name in self.spec.integers else key for key, value in found)

    def ranking(self):
        """Every distinct answer as (objective, values), best first. Helpers take their best values."""
        shown = [self.tables[name][key] for name, key in self.columns if not name.startswith("_")]
        shown = np.array([0 * self.assignments, *shown]).T
        best = {}
        for n in sorted(self.assignments[self.feasible], key=lambda n: -self.sign * self.objectives[n]):
            best.setdefault(shown[n].tobytes(), n)
        return [(float(self.objectives[n]), self.values(n)) for n in best.values()]

    def ground(self, statements, scope):
        for statement in statements:
            if isinstance(statement, tree.Holds):
                yield statement, scope, self.satisfying([truth(self.value(statement.formula, scope))])
            else:
                for inner in self.bindings(statement.loop, scope):
                    yield from self.ground(statement.body, inner)

    def bindings(self, loop, scope):
        ranges = [
            [{names: member} for member in self.members[over]]
            if isinstance(names, str)
            else [dict(zip(names, key)) for key in self.tables[over]]
            for names, over in loop.clauses
        ]
        for parts in itertools.product(*ranges):
            inner = reduce(operator.or_, parts, scope)
            if loop.condition is None or truth(self.value(loop.condition, inner)):
                yield inner

    def value(self, node, scope):
        def value(child):
            return self.value(child, scope)

        match node:
            case int() | float():
                return node
            case tree.Name(name):
                return scope[name] if name in scope else self.params[name]
            case tree.Symbol(text):
                return text
            case tree.Index(table, key):
                return self.tables[table].get(self.stored(table, tuple(map(value, key))), 0)
            case tree.HasKey((member,), set_name, negated) if set_name in self.members:
                return (value(member) in self.members[set_name]) != negated
            case tree.HasKey(key, table, negated):
                return (self.stored(table, tuple(map(value, key))) in self.tables[table]) != negated
            case tree.Field(member, set_name, name):
                return self.member(set_name, value(member))[name]
            case tree.Dot(table, variable):
                names = sorted((table, variable), key=lambda name: self.spec.tables[name].symmetric)
                directed, other = map(self.tables.get, names)
                return sum(v * 1.0 * other.get(self.stored(names[1], k), 0) for k, v in directed.items())
            case tree.Unary("not", operand):
                return ~truth(value(operand))
            case tree.Unary("neg", operand):
                return -1.0 * value(operand)
            case tree.Binary(sign, left, right) if sign in ARITHMETIC:
                return ARITHMETIC[sign](1.0 * value(left), 1.0 * value(right))
            case tree.Binary(sign, left, right):
                first = truth(value(left))
                if np.ndim(first) == 0 and (sign, first) in (("and", False), ("or", True)):
                    return first
                return CONNECTIVES[sign](first, truth(value(right)))
            case tree.Compare(first, rest, symbols):
                sides = [value(first), *(value(operand) for _, operand in rest)]
                if symbols:
                    sides = list(map(self.members[symbols].index, sides))
                return reduce(np.logical_and, map(compare, sides, (sign for sign, _ in rest), sides[1:]))
            case tree.Call(function, arguments):
                return self.call(function, list(map(value, arguments)))
            case tree.Aggregate(function, term, loop):
                return self.aggregate(function, term, list(self.bindings(loop, scope)))
        raise TypeError(node)

    def member(self, set_name, position):
        assert position in self.members[set_name], "the generator reads fields only behind a guard"
        return self.instance[set_name][int(position)]

    def call(self, function, arguments):
        if function in self.spec.definitions:
            names, expression = self.spec.definitions[function]
            return self.value(expression, dict(zip(names, arguments)))
        if function in EXTREMES:
            return reduce(EXTREMES[function], (1.0 * a for a in arguments))
        if function == "abs":
            return abs(1.0 * arguments[0])
        spans = (self.member("Span", position) for position in arguments)
        outer, inner = (set(range(span["start"], span["end"])) for span in spans)
        return bool(outer & inner) if function == "overlaps" else inner <= outer

    def aggregate(self, function, term, scopes):
        terms = [self.value(term, scope) for scope in scopes]
        if function == "sum":
            return sum(1.0 * term for term in terms)
        if function in EXTREMES:
            return reduce(EXTREMES[function], [1.0 * term for term in terms] or [0.0])
        if function != "acyclic":
            combine = np.logical_or if function == "any" else np.logical_and
            return reduce(combine, map(truth, terms), function == "all")
        reaches = {}
        for scope, on in zip(scopes, terms):
            edge = self.value(term.key[0], scope), self.value(term.key[-1], scope)
            reaches[edge] = reaches.get(edge, False) | truth(on)
        nodes = {node for edge in reaches for node in edge}
        for via, a, b in itertools.product(nodes, repeat=3):
            reaches[a, b] = reaches.get((a, b), False) | reaches.get((a, via), False) & reaches.get(
                (via, b), False
            )
        return self.satisfying(~truth(reaches[node, node]) for node in nodes)


def compare(left, sign, right):
    if isinstance(left, str):
        return COMPARISONS[sign](left, right)
    difference = 1.0 * left - 1.0 * right
    return COMPARISONS[sign](np.round(difference, 9), 0)
