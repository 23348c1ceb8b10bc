"""Plans a specification as a pairwise factor graph, whose pairs need no columns and no rows.

Each variable must be a choice of one option at most, or a step between two choices. The graph leaves out the
other rules about steps, so it is a relaxation: its best answer is optimal if it keeps them.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cclm.compiler.database import Database, Facts
from cclm.compiler.environment import Environment
from cclm.compiler.inputs import InputPlanner, Reader
from cclm.compiler.linearise import MAX_WEIGHT, Lineariser, factors_of
from cclm.compiler.logic import as_count, flatten, is_formula, key_locals, may_fail, may_mask, operation
from cclm.compiler.loops import PlannedLoops
from cclm.compiler.normal_form import loop_of, merged, narrowed, reads_scores, with_children
from cclm.compiler.simplify import exclusive_axes
from cclm.compiler.steps import Choices, Rule, Step, find_step
from cclm.errors import Error
from cclm.ilp.groups import SMALL, PairScores
from cclm.language import typed
from cclm.language.typed import Access, Aggregate, Checked, Clause, Expr, Loop, Operation, holds_variables
from cclm.support.arrays import Bools, Floats, Ints

_FREE = -1  # in place of the ends of a step, at a key that its rules pass over
_Scores = Callable[[Environment], PairScores]


class _Term(NamedTuple):
    """A part of the objective: at each binding of `loops`, a number times the product of some decisions."""

    loops: tuple[Loop, ...]
    product: Expr
    decisions: list[Access]

    @property
    def total(self) -> Expr:
        return Aggregate("sum", merged(*self.loops), self.product)


def plan_pairwise(checked: Checked, facts: Facts, loops: PlannedLoops) -> "PairwisePlan | None":
    """It takes simplified rules. None if they are not of this kind, or if nothing is about a pair."""
    goal, constraints = checked.objective, checked.constraints.values()
    if not goal or checked.bounds or any(constraint.penalty is not None for constraint in constraints):
        return None
    statements = [statement for constraint in constraints for statement in constraint.statements]
    rules: list[Rule] = [
        (merged(*statement.loops), statement.formula)
        for statement in statements
        if not isinstance(statement.formula, typed.Acyclic)
    ]
    if any(typed.is_mixed(formula) or may_mask(formula) for _, formula in rules):
        return None
    choices, steps = _choices(checked, rules), {}
    for table in checked.tables.values():
        if table.kind == "var" and table.name not in choices:
            if table.symmetric or not (step := find_step(table, rules, choices)):
                return None
            steps[table.name] = step
    # Checking a proposal visits only its true steps, so it would miss an error in the input at the others.
    if any(_reads_any(steps, *each.expressions) and _may_refuse_input(each) for each in statements):
        return None
    terms = []
    for term in (_term(*summand) for summand in _summands((), goal.value)):
        names = {decision.table.name for decision in term.decisions} if term else set()
        if term is None or (len(term.decisions) > 1 and not names <= choices.keys()):
            return None
        terms.append(term)
    if not steps and all(len(term.decisions) < 2 for term in terms):
        return None
    return PairwisePlan(checked, choices, steps, terms, Lineariser(InputPlanner(facts, loops)))


def _choices(checked: Checked, rules: list[Rule]) -> Choices:
    """Where a variable has several such axes, the last one over symbols is most likely to be its label."""
    axes = [axis for rule in rules for axis in exclusive_axes(*rule)]
    return dict(sorted(axes, key=lambda axis: (not checked.tables[axis[0]].axes[axis[1]].given, axis[1])))


def _reads_any(tables: Collection[str], *parts: Expr) -> bool:
    nodes = (node for part in parts for node in typed.walk(part))
    return any(isinstance(node, Access) and node.table.name in tables for node in nodes)


def _may_refuse_input(statement: typed.Statement) -> bool:
    """A masked score that stands among decisions can be an error too."""
    parts = statement.expressions
    return any(may_fail(part) or (holds_variables(part) and reads_scores(part)) for part in parts)


def _summands(loops: tuple[Loop, ...], expr: Expr) -> Iterator[tuple[tuple[Loop, ...], Expr]]:
    """The products that `expr` adds up, less the constants."""
    match expr:
        case _ if not holds_variables(expr):
            return
        case Operation("+", operands):
            for operand in operands:
                yield from _summands(loops, operand)
            return
        case Aggregate("sum", loop, body):
            yield from _summands((*loops, loop), body)
            return
    _, factors, divisions, inner = factors_of(expr)
    numbers = [*factors, *(division.operands[1] for division in divisions)]
    # A mask forbids a sum as a whole, which only for a count is to forbid each term.
    if (
        isinstance(inner, Operation | Aggregate)
        and inner.operator in ("+", "sum")
        and not any(map(_has_loop, numbers))
        and (is_formula(as_count(inner).formula) or not any(may_fail(f) or reads_scores(f) for f in factors))
    ):
        for within, product in _summands(loops, inner):
            yield within, _replaced(expr, inner, product)
    else:
        yield loops, expr


def _has_loop(number: Expr) -> bool:
    """Such a factor would run its loop again for each term that it was moved into."""
    return any(isinstance(node, Aggregate) for node in typed.walk(number))


def _replaced(expr: Expr, old: Expr, new: Expr) -> Expr:
    return new if expr is old else with_children(expr, lambda child: _replaced(child, old, new))


def _term(loops: tuple[Loop, ...], product: Expr) -> _Term | None:
    """None unless it scores one decision or the product of two."""
    formula = factors_of(product)[-1]
    if formula is None or may_fail(formula):
        return None
    tests, formula = narrowed(Loop(()), formula, "and")
    members = flatten(formula, "and")
    decisions = [part for inner, part in members if not inner and isinstance(part, Access)]
    return _Term((*loops, tests), product, decisions) if len(decisions) == len(members) <= 2 else None


class PairwisePlan:
    """`unary` is the specification of the choices alone. The methods read a grounding of it."""

    def __init__(
        self,
        checked: Checked,
        choices: Choices,
        steps: Mapping[str, Step],
        terms: list[_Term],
        lineariser: Lineariser,
    ) -> None:
        self._lineariser, self._inputs = lineariser, lineariser.inputs
        self._tables, self._choices, self._steps = checked.tables, choices, list(steps)
        self._sign = -1.0 if checked.objective and checked.objective.sense == "minimize" else 1.0
        self.step_keys = [self._inputs.keys(step.access.table) for step in steps.values()]
        self._scores = [self._step_scores(step, terms) for step in steps.values()]
        self._scores += [self._product_scores(term) for term in terms if len(term.decisions) == 2]
        self.unary = _without_pairs(checked, steps, terms)

    def scores(self, root: Environment) -> list[PairScores]:
        """As numbers to maximise. First come those of each step variable, one for each of its keys."""
        return [read(root) for read in self._scores]

    def leaders(self, database: Database, columns: int) -> Ints:
        """For each column, the first of the choice that it is an option of, or else 0."""
        leaders = np.zeros(columns, np.int64)
        for name, axis in self._choices.items():
            relation, own = database.relations[self._tables[name].over or name], database.literals[name] >> 1
            rest = [k for k in range(len(relation.keys)) if k != axis]
            leaders[own[:-1]] = own[relation.index(tuple(rest)).find(relation.keys[rest])]
        return leaders

    def true_rows(self, database: Database, values: Bools, scores: list[PairScores]) -> dict[str, Ints]:
        """The true keys of every variable, from the values of the choices' columns."""
        true = {name: values[database.literals[name][:-1] >> 1].nonzero()[0] for name in self._choices}
        either = np.append(values, True)  # which `_FREE` reads
        for name, (left, right, gains, _) in zip(self._steps, scores):
            (rows,) = either[left].nonzero()
            true[name] = rows[np.where(left[rows] == _FREE, gains[rows] > 0, values[right[rows]])]
        return true

    def _columns(self, decision: Access) -> Reader:
        rows, name = self._inputs.rows(decision), decision.table.name
        return lambda env: env.database.literals[name][rows(env)] >> 1

    def _gains(self, term: _Term) -> Callable[[Environment], Iterator[tuple[Environment, Floats]]]:
        blocks = self._inputs.blocks(term.loops, term.product)
        coefficient = self._lineariser.coefficient(term.product, self._sign)

        def gains(root: Environment) -> Iterator[tuple[Environment, Floats]]:
            for env in blocks(root):
                found = env.full(coefficient(env))
                if (np.abs(found) > MAX_WEIGHT).any():  # grounding in full says why, and where
                    raise Error("a pair's score is out of range")
                yield env, np.where(np.isnan(found), -np.inf, found) if env.database.masked else found

        return gains

    def _product_scores(self, term: _Term) -> _Scores:
        gains, ends = self._gains(term), list(map(self._columns, term.decisions))

        def scores(root: Environment) -> PairScores:
            blocks: list[Sequence[np.ndarray]] = [(np.empty(0, SMALL), np.empty(0, SMALL), np.empty(0))]
            blocks += [(*(end(env).astype(SMALL) for end in ends), found) for env, found in gains(root)]
            left, right, found = map(np.concatenate, zip(*blocks))
            return PairScores(left, right, found, False)

        return scores

    def _step_scores(self, step: Step, terms: list[_Term]) -> _Scores:
        inputs, table = self._inputs, step.access.table
        tied = inputs.blocks([loop_of([Clause(key_locals(table), table)], step.tests)], None)
        keys, rows, ends = inputs.keys(table), inputs.rows(step.access), list(map(self._columns, step.ends))
        scored = [
            (self._gains(term), inputs.rows(term.decisions[0]))
            for term in terms
            if term.decisions[0].table == table
        ]

        def scores(root: Environment) -> PairScores:
            count = keys(root).size
            columns, totals = np.full((2, count), _FREE, SMALL), np.zeros(count + 1)  # the last if absent
            for env in tied(root):
                for own, end in zip(columns, ends):
                    own[rows(env)] = end(env)
            for gains, scored_rows in scored:
                for env, found in gains(root):
                    np.add.at(totals, scored_rows(env), found)
            return PairScores(columns[0], columns[1], totals[:-1], step.exhaustive)

        return scores


def _without_pairs(checked: Checked, steps: Mapping[str, Step], terms: list[_Term]) -> Checked:
    def has_no_step(*parts: Expr) -> bool:
        return not _reads_any(steps, *parts)

    unary = [term.total for term in terms if len(term.decisions) == 1 and has_no_step(*term.decisions)]
    goal = checked.objective
    return replace(
        checked,
        tables={name: table for name, table in checked.tables.items() if name not in steps},
        objective=replace(goal, value=operation("+", *unary)) if goal and unary else None,
        constraints={
            name: replace(rule, statements=tuple(s for s in rule.statements if has_no_step(*s.expressions)))
            for name, rule in checked.constraints.items()
        },
    )
