"""Explains one instance: its conflict, its answer, or why a formula does not hold in it."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cclm.analysis.explanation import Conflict, Explanation, Reasons, WhyNot
from cclm.analysis.iis import find_iis
from cclm.analysis.overrulings import MAX_LISTED, overrulings_of
from cclm.analysis.shares import shares_of
from cclm.analysis.traps import ZeroRows
from cclm.analysis.user_terms import GroundStatement, decisions_at, describe, spell_key, words_of
from cclm.compiler.environment import Environment
from cclm.compiler.loops import PlannedLoops
from cclm.compiler.plan import Grounded, Plan
from cclm.compiler.provenance import Provenance
from cclm.errors import Error, naming
from cclm.ilp.domains import Values
from cclm.inference.problem import Problem, Settings
from cclm.inference.prover import OutOfTime, Prover
from cclm.inference.solving import solve_as_usual, solve_if_chains
from cclm.instances.answer import Answer
from cclm.instances.instance import Instance
from cclm.language import check_formula, typed
from cclm.solvers.optimise import optimise
from cclm.solvers.outcome import OPTIMAL

_ASKED = "why not"  # the constraint that holds the formula; no file can give one this name
_SOLVING = 0.75  # of the time left: the rest is for the solver's overtime, and for explaining


class _Solved(NamedTuple):
    problem: Problem
    provenance: Provenance  # with those lazy constraints that the solver needed
    values: Values
    answer: Answer


def explain(plan: Plan, instance: Instance, settings: Settings, why_not: str | None) -> Explanation:
    explanation = _explained(plan, instance, settings, why_not)
    explanation.warnings.extend(ZeroRows(plan.checked).add(instance).warnings)
    return explanation


def _explained(plan: Plan, instance: Instance, settings: Settings, why_not: str | None) -> Explanation:
    checked = plan.checked
    if not isinstance(why_not, str | None):
        raise Error(f"why_not must be a formula in a string, such as 'link[1, holder, 0]', not {why_not!r}")
    formula = None if why_not is None else _formula(checked, instance, why_not)
    prover = Prover(settings)
    best = _solve(plan, None, instance, settings, prover, _SOLVING / (2 if formula else 1))
    if best.answer.objective is None:
        conflict, minimal = _conflict(best.provenance, prover)
        return Conflict(best.answer, conflict, complete=minimal)
    shares = shares_of(best.problem, best.values)
    if why_not is None or formula is None:
        true = list(decisions_at(best.problem, best.values != 0, best.values).values())
        penalised = describe(best.provenance, best.provenance.broken(best.values))
        overruled, count = overrulings_of(best.problem, best.values, prover)
        complete = best.answer.status == "optimal" and len(overruled) == min(count, MAX_LISTED)
        return Reasons(best.answer, true, shares, penalised, overruled, count, complete)

    other = _solve(plan, formula, instance, settings, prover, _SOLVING)
    absent = _absent(other.problem, formula)
    if other.answer.objective is None:
        conflict, minimal = _conflict(other.provenance, prover)
        return Conflict(best.answer, conflict, why_not, absent, minimal)
    # Declared variables come first, so both programs give them the same columns.
    values = np.zeros_like(other.values)
    declared = 1 + sum(len(best.problem.columns_of(name)) for name in best.problem.plan.variables)
    values[:declared] = best.values[:declared]
    asked = Provenance(other.problem, other.problem.statements[-1:])
    if not len(asked.broken(asked.completed(values))):
        other, values = best, best.values
    assert other.answer.objective is not None
    loss = best.problem.plan.sign * _difference(best.answer.objective, other.answer.objective)
    changed = ~np.isclose(other.values, values, rtol=1e-12, atol=1e-9)
    return WhyNot(
        answer=best.answer,
        formula=why_not,
        alternative=other.answer,
        loss=(max(loss, 0.0) if best.answer.status == "optimal" else loss) + 0.0,
        added=list(decisions_at(other.problem, changed & (other.values != 0), other.values).values()),
        removed=list(decisions_at(other.problem, changed & (values != 0), values).values()),
        shares=[
            replace(new, value=_difference(new.value, old.value))
            for old, new in zip(shares, shares_of(other.problem, other.values))
        ],
        absent=absent,
        complete=best.answer.status == other.answer.status == "optimal",
    )


def _formula(checked: typed.Checked, instance: Instance, text: str) -> typed.Expr:
    def find(within: typed.Set, written: str) -> int | None:
        members = instance.members(within)
        if not members.named:
            return None
        if written in members.as_text:
            return members.as_text[written]
        raise members.unknown(written)

    names = {name: None for one in instance.listed.values() if one.named for name in one.as_text}
    return check_formula(checked, text, "<why-not>", find, names)


def _solve(
    plan: Plan, asked: typed.Expr | None, instance: Instance, settings: Settings, prover: Prover, share: float
) -> _Solved:
    # Planning a formula or a term adds to the plan, so the one that threads share is not used.
    if asked:  # a copy, or later errors would quote this formula
        own = Plan(_requiring(plan.checked, asked), loops=PlannedLoops(plan.loops))
    else:
        own = Plan(plan.checked, loops=plan.loops)
    problem, lazy = Problem(own, [instance], settings), list[Grounded]()
    with naming(instance.place):
        solve = solve_if_chains if settings.time_limit else solve_as_usual
        outcome = None if asked else solve(plan, problem)
        if outcome is None or outcome.statuses[0] != OPTIMAL:  # a conflict needs the lazy rows behind it
            cuts = partial(problem.cuts, record=lazy)
            outcome = optimise(
                problem.program, cuts, settings.solver, prover.seconds(share), graphs=problem.graphs
            )
        (answer,) = problem.answers(outcome)
        if answer.status == "unknown":
            wanted = "an answer in which the formula holds" if asked else "an answer"
            raise OutOfTime(f"the time limit passed before {wanted} was found or ruled out")
    return _Solved(
        problem, Provenance(problem, problem.statements + lazy), problem.without_slack(outcome.values), answer
    )


def _difference(one: float, other: float) -> float:
    """Sums are right to 14 digits or so. Beyond those, a difference would show only their rounding."""
    largest = max(abs(one), abs(other))
    return round(one - other, 13 - math.floor(math.log10(largest))) if largest else 0.0


def _requiring(checked: typed.Checked, formula: typed.Expr) -> typed.Checked:
    place = typed.Place("<why-not>", 1, 1, "")
    asked = typed.Constraint(_ASKED, (typed.Statement((), formula, place),), None, place)
    return replace(checked, constraints={**checked.constraints, _ASKED: asked})


def _conflict(provenance: Provenance, prover: Prover) -> tuple[list[GroundStatement], bool]:
    hard = provenance.fallible()
    hard = hard[~provenance.soft[hard]]
    is_asked = np.array([group.constraint.name == _ASKED for group in provenance.groups], bool)
    asked = is_asked[provenance.group_of(hard)]
    statements, minimal = find_iis(provenance, hard[~asked], hard[asked], prover)
    return describe(provenance, statements), minimal


def _absent(problem: Problem, formula: typed.Expr) -> list[str]:
    """The keys that the formula spells out and that are not candidates."""
    found, (instance,) = [], problem.database.instances
    for node in typed.walk(formula):
        if not (isinstance(node, typed.Access) and node.table.kind == "var"):
            continue
        key = [part for index in node.key if (part := _constant(index)) is not None]
        if len(key) == len(node.key) and problem.plan.inputs.rows(node)(Environment(problem.database))[0] < 0:
            words: list[str | None] = [None] * len(key)
            for k, (axis, part) in enumerate(zip(node.table.axes, key)):
                if isinstance(part, int) and 0 <= part < instance.sizes[axis.name]:
                    key[k], words[k] = instance.members(axis).names[part], words_of(instance, axis, part)
            found.append(spell_key(node.table.name, key, words))
    return list(dict.fromkeys(found))


def _constant(index: typed.Expr) -> int | str | None:
    if isinstance(index, typed.Number) and index.value % 1 == 0:
        return int(index.value)
    return index.name if isinstance(index, typed.Symbol) else None
