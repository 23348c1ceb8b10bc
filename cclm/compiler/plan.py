"""The plan of a specification: everything about grounding that does not depend on the data."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cclm.compiler import logic
from cclm.compiler.builder import Block, Builder
from cclm.compiler.database import Database, Facts, Settled
from cclm.compiler.dependence import Dependence
from cclm.compiler.environment import INSTANCE, Environment, slot
from cclm.compiler.inputs import InputPlanner
from cclm.compiler.linearise import Lineariser
from cclm.compiler.loops import Join, PlannedLoops, plan_loops
from cclm.compiler.pairwise import PairwisePlan, plan_pairwise
from cclm.compiler.pruning import Pruning
from cclm.compiler.simplify import simplified
from cclm.errors import Error
from cclm.ilp.acyclic import Graph
from cclm.ilp.domains import FLOAT, INTEGER, Domains
from cclm.ilp.terms import Inequality, Terms
from cclm.instances.instance import Instance
from cclm.language import typed
from cclm.language.checker import bad_bounds
from cclm.language.limits import MAX_BOUND
from cclm.language.typed import (
    Access,
    Aggregate,
    Checked,
    Constraint,
    Expr,
    Operation,
    Statement,
)
from cclm.support.arrays import Ints

MAX_DENSE_KEYS = 1_000_000  # of the variables that are over no table


class Grounded(NamedTuple):
    """One statement on a batch. `env` holds those bindings of its loops at which it could fail."""

    constraint: Constraint
    statement: Statement
    env: Environment
    blocks: list[Block]  # its rows, and those that define the columns which it was first to need
    broken: Terms | None = None  # if soft: each binding's literal of failing, weighted by the penalty
    graph: Graph | None = None  # if `acyclic`


@dataclass(frozen=True)
class StatementPlan:
    constraint: Constraint
    statement: Statement
    ground: Callable[[Environment, Builder], Grounded]
    lazy: bool  # its rows are many and few will matter, so each is added once an answer breaks it


class Plan:
    def __init__(
        self, checked: Checked, facts: Facts | None = None, loops: PlannedLoops | None = None
    ) -> None:
        """It adds to `loops`, so only plans of the same text may share them."""
        self.checked = checked
        self.facts = facts or Facts(checked)
        self.loops = PlannedLoops() if loops is None else loops
        self.dependence = Dependence(checked)
        self.inputs = InputPlanner(self.facts, self.loops)
        self.lineariser = Lineariser(self.inputs)
        variables = [table for table in checked.tables.values() if table.kind == "var"]
        self.variables = {table.name: self._columns(table) for table in variables}
        self.shown = [name for name in self.variables if not name.startswith("_")]  # the rest are helpers
        self.axes = {name: [axis.name for axis in checked.tables[name].axes] for name in self.shown}
        self.binary = [name for name in self.shown if not checked.tables[name].numeric]
        self._dense = [table for table in variables if table.over is None]
        self._copied = sum(len(table.values) for table in self.facts.copied.values())
        goal = checked.objective
        self.sign = -1.0 if goal and goal.sense == "minimize" else 1.0
        self.objective = self.lineariser.sum(goal.value, goal.place) if goal else None
        self._costs: list[Callable[[Database], float]] = []
        self.statements = [
            self._statement(constraint, statement)
            for constraint in checked.constraints.values()
            for statement in constraint.statements
        ]

    @cached_property
    def simplified(self) -> "Plan":
        """The same answers and scores, from rules reworded for speed, whose bindings are not the user's."""
        return Plan(simplified(self.checked), self.facts, self.loops)

    @cached_property
    def pairwise(self) -> PairwisePlan | None:
        """The scores of pairs of choices, if the objective has some and nothing more tangled."""
        return plan_pairwise(self.checked, self.facts, self.loops)

    @cached_property
    def unary(self) -> "Plan":
        """Without those scores, and without the variables that only carry them."""
        return Plan(self.pairwise.unary, self.facts, self.loops) if self.pairwise else self

    @cached_property
    def pruning(self) -> Pruning:
        return Pruning(self.checked, self.facts)

    def rows_in(self, instance: Instance) -> int:
        """The members and keys that an instance brings to a batch."""
        rows = instance.rows + self._copied
        for variable in self._dense:
            rows += _size(variable, instance)
        return rows

    def check_size(self, instance: Instance) -> None:
        """These keys cost the instance no bytes, so they are counted before they are made."""
        if not self._dense:
            return
        sizes = {variable.name: _size(variable, instance) for variable in self._dense}
        if sum(sizes.values()) > MAX_DENSE_KEYS:
            largest = max(sizes, key=sizes.__getitem__)
            raise Error(
                f"{instance.place}: the variable {largest} has {sizes[largest]:,} keys, and the limit for "
                f"all such variables is {MAX_DENSE_KEYS:,}; declare it over a table of candidates"
            )

    def check_penalties(self, instance: Callable[[], Instance], params: Mapping[str, float]) -> None:
        """As grounding does, for params that meet a program which is grounded already."""
        if self._costs:
            database = Database(self.facts, [instance()], params)
            for cost in self._costs:
                cost(database)

    def _columns(self, variable: typed.Table) -> Callable[[Environment, Builder], None]:
        name, keys = variable.name, self.inputs.keys(variable)
        domains = self._domains(variable) if variable.numeric else None

        def add_columns(root: Environment, builder: Builder) -> None:
            instance, database = keys(root).keys[-1], root.database
            if database.settled:
                database.literals[name] = _settled_literals(root, builder, instance, database.settled, name)
                database.pruned.add(name)
                return
            new = builder.new_numbers(instance, domains(root)) if domains else builder.new_literals(instance)
            database.literals[name] = np.concatenate([new, _ABSENT])

        return add_columns

    def _domains(self, variable: typed.Table) -> Callable[[Environment], Domains]:
        bounds, whole = self.checked.bounds[variable.name], variable.numeric == "int"
        ends = self.inputs.amount(bounds.low), self.inputs.amount(bounds.high)

        def domains(root: Environment) -> Domains:
            keys = root.database.relations[variable.over or variable.name].keys
            env = root.extend(keys[-1])
            env.known.update(zip(map(slot, bounds.key), keys))
            given = np.array([env.full(end(env) * 1.0) for end in ends])
            # 0.29 * 100 is a little under 29.
            lows, highs = (np.ceil(given[0] - 1e-9), np.floor(given[1] + 1e-9)) if whole else given
            for at in (~((lows >= -MAX_BOUND) & (lows <= highs) & (highs <= MAX_BOUND))).nonzero()[0][:1]:
                key = [root.database.spell(part[[at]], axis)[0] for part, axis in zip(keys, variable.axes)]
                where = f"at the key {key}, " * bool(key)
                raise env.error(at, bounds.place, f"{where}{bad_bounds(variable, *given[:, at])}")
            return Domains(lows + 0.0, highs + 0.0, np.full(env.size, INTEGER if whole else FLOAT))

        return domains

    def _statement(self, constraint: Constraint, statement: Statement) -> StatementPlan:
        formula = statement.formula
        if isinstance(formula, typed.Acyclic):
            enter, graph = self.inputs.loops(statement.loops, None), self._graph(formula)
        else:
            enter = self.inputs.loops(statement.loops, logic.negate(formula))
            if constraint.penalty is None:
                require = self.lineariser.require(formula)
            else:
                broken = self._penalties(formula, constraint, constraint.penalty)

        def ground(root: Environment, builder: Builder) -> Grounded:
            # An answer picks the bindings of a lazy statement, but their rows must hold of every answer.
            env, first = enter(root).for_any_answer(), len(builder.blocks)
            if isinstance(formula, typed.Acyclic):
                return Grounded(constraint, statement, env, [], graph=graph(env, builder))
            if constraint.penalty is not None:
                penalties = broken(env, builder)
                return Grounded(constraint, statement, env, builder.blocks[first:], penalties)
            require(env, builder, None)
            return Grounded(constraint, statement, env, builder.blocks[first:])

        return StatementPlan(
            constraint, statement, ground, constraint.penalty is None and _is_lazy(statement)
        )

    def _penalties(
        self, formula: Expr, constraint: Constraint, penalty: Expr
    ) -> Callable[[Environment, Builder], Terms]:
        holds, amount = self.lineariser.literals(formula), self.lineariser.sum(penalty, constraint.place)

        def cost(database: Database) -> float:
            root = Environment(database)
            (found, *_) = amount(root, Builder()).weights
            if found < 0:
                raise root.error(0, constraint.place, f"with these params the penalty is negative: {found:g}")
            return found

        def broken(env: Environment, builder: Builder) -> Terms:
            return Terms(env[INSTANCE], holds(env, builder) ^ 1, np.full(env.size, cost(env.database)))

        self._costs.append(cost)
        return broken

    def _graph(self, acyclic: typed.Acyclic) -> Callable[[Environment, Builder], Graph]:
        edge = acyclic.edge
        enter, literals = self.inputs.loops([acyclic.loop], edge), self.lineariser.literals(edge)
        tail, head = (self.inputs.index(edge.key[k], edge.table.axes[k]) for k in (0, -1))

        def graph(env: Environment, builder: Builder) -> Graph:
            inner = enter(env)
            tails, heads = inner.full(tail(inner)), inner.full(head(inner))
            return Graph(inner.within(env), tails, heads, literals(inner, builder), inner[INSTANCE])

        return graph


_ABSENT: Ints = np.zeros(1, np.int64)


def _settled_literals(
    root: Environment, builder: Builder, instance: Ints, settled: Settled, name: str
) -> Ints:
    """In a settled instance, only the true keys get columns, and a row holds each of them true."""
    true, kept = settled.true_rows[name], (~settled.instances)[instance]
    kept[true] = True
    (rows,), literals = kept.nonzero(), np.zeros(len(instance) + 1, np.int64)
    literals[rows] = builder.new_literals(instance[rows])
    env = root.extend(instance[true])
    builder.require(env, Inequality(Terms(env.within(env), literals[true] ^ 1, np.ones(1)), 0.0), None)
    return literals


def _size(variable: typed.Table, instance: Instance) -> int:
    return math.prod(
        len(a.symbols) if a.symbols is not None else instance.sizes[a.name] for a in variable.axes
    )


def _is_lazy(statement: Statement) -> bool:
    """Whether this is a rule like transitivity: one plain row for each of some triples of members."""
    formula = statement.formula
    if isinstance(formula, typed.Acyclic) or typed.is_mixed(formula):
        return False
    members = {local for local in logic.free_locals(formula) if local.set.given}
    decisions = {
        node for node in typed.walk(formula) if isinstance(node, Access) and node.table.kind == "var"
    }
    if len(members) < 3 or len(decisions) < 3 or any(members <= set(node.key) for node in decisions):
        return False
    steps = plan_loops(statement.loops, logic.negate(formula))
    premises = [step for step in steps if isinstance(step, Join) and step.only_true]
    return len(premises) >= 2 and _needs_no_columns(formula)


def _needs_no_columns(formula: Expr) -> bool:
    if isinstance(formula, Operation) and formula.operator in ("<", "<=", ">", ">="):
        return _all_linear(formula.operands)
    return all(map(logic.is_literal, logic.flatten(formula, "or")))


def _all_linear(sums: Iterable[Expr]) -> bool:
    return all(
        _all_linear(typed.children(part))
        if isinstance(part, Operation | Aggregate) and part.operator in ("+", "neg", "*", "/", "sum")
        else logic.is_literal(logic.Member((), part))
        for part in sums
    )
