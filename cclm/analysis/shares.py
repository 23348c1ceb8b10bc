"""Divides an answer's objective among the potentials and the penalties."""

import copy
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cclm.compiler.builder import Builder
from cclm.compiler.environment import Environment
from cclm.ilp.domains import Values
from cclm.ilp.program import truth_of
from cclm.ilp.terms import Terms
from cclm.inference.problem import Problem
from cclm.language.typed import Access, Aggregate, Expr, Operation, holds_variables, walk
from cclm.support.arrays import Floats

Kind = Literal["potential", "data", "var", "constant", "penalty"]


@dataclass(frozen=True)
class Share:
    """What the terms that read some tables add to the objective, weights included, or what a penalty does."""

    name: str
    kind: Kind
    value: float


def shares_of(problem: Problem, values: Values) -> list[Share]:
    """They sum to the objective. `problem` is of one instance, and its plan is the caller's own."""
    plan, truth, domains = problem.plan, truth_of(values), problem.program.domains
    # With true and false in place of the variables, a term grounds to its value. Numbers are
    # held by their bounds instead.
    database = copy.copy(problem.database)
    database.literals = {
        name: literals if plan.checked.tables[name].numeric else truth[literals].astype(np.int64)
        for name, literals in database.literals.items()
    }
    builder = Builder(len(values), domains and domains._replace(lows=values, highs=values))
    database.memo = {}
    sums: dict[tuple[str, Kind], float] = defaultdict(float)
    if objective := plan.checked.objective:
        for term in _terms(objective.value):
            with np.errstate(all="ignore"):
                _, literals, weights = plan.lineariser.sum(term, objective.place)(
                    Environment(database), builder
                )
            sums[_source(term)] += float(weights @ truth_of(builder.domains.lows)[literals])
    for group in problem.statements:
        if group.broken is not None:
            paid = float(group.broken.weights @ truth[group.broken.literals])
            sums[group.constraint.name, "penalty"] -= plan.sign * paid
    return [Share(name, kind, value) for (name, kind), value in sums.items()]


def own_scores(problem: Problem) -> Floats:
    """What each column gains by the objective alone, before any penalty."""
    penalties = sum(len(group.broken.literals) for group in problem.statements if group.broken is not None)
    owners, literals, weights = problem.objective
    own = slice(len(owners) - penalties)
    return problem.scores_of(Terms(owners[own], literals[own], weights[own]))


def _terms(expr: Expr) -> Iterator[Expr]:
    """Expressions that sum to `expr`, multiplied out as far as that tells tables apart."""
    match expr:
        case Operation("+", operands):
            for operand in operands:
                yield from _terms(operand)
        case Operation("neg" | "/", (first, *rest)):
            yield from (replace(expr, operands=(term, *rest)) for term in _terms(first))
        case Operation("*", (left, right)):
            # Only one side is opened, or a product of n sums would give 2**n terms.
            if _spread(left) > _spread(right):
                yield from (replace(expr, operands=(term, right)) for term in _terms(left))
            else:
                yield from (replace(expr, operands=(left, term)) for term in _terms(right))
        case Aggregate("sum", _, body):
            yield from (replace(expr, body=term) for term in _terms(body))
        case _:
            yield expr


def _spread(expr: Expr) -> tuple[int, int, bool]:
    return len(_tables(expr, "potential")), len(_tables(expr, "data")), holds_variables(expr)


def _tables(expr: Expr, kind: str) -> list[str]:
    names = (node.table.name for node in walk(expr) if isinstance(node, Access) and node.table.kind == kind)
    return list(dict.fromkeys(names))


def _source(term: Expr) -> tuple[str, Kind]:
    kinds: tuple[Kind, ...] = ("potential", "data", "var")
    return next(
        ((", ".join(names), kind) for kind in kinds if (names := _tables(term, kind))), ("", "constant")
    )
