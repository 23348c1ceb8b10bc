"""Explains one instance: its conflict, its answer, or why a formula does not hold in it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cclm.analysis.clock import Clock
from cclm.analysis.conflicts import minimal_conflict
from cclm.analysis.decisions import decisions_at
from cclm.analysis.explanation import Conflict, Explanation, Reasons, WhyNot
from cclm.analysis.ledger import GroundStatement, Ledger
from cclm.analysis.overrulings import overrulings_of
from cclm.analysis.shares import shares_of
from cclm.analysis.words import spell_key, words_of
from cclm.compiler.frames import Frame
from cclm.compiler.grounding import Grounding
from cclm.compiler.plan import Grounded, Plan
from cclm.errors import Error
from cclm.ilp.program import Rows, truth_of
from cclm.inference.solving import Settings, answers_of
from cclm.instances.answer import Answer
from cclm.instances.instance import Instance
from cclm.language import check_formula, typed
from cclm.support.arrays import Bools

_ASKED = "why not"  # the constraint that holds the formula; no file can give one this name


class _Attempt(NamedTuple):
    ledger: Ledger  # with as much of the waiting statements as the solver needed
    values: Bools
    answer: Answer


def explain(
    checked: typed.Checked, instance: Instance, settings: Settings, why_not: str | None
) -> Explanation:
    if not isinstance(why_not, str | None):
        raise Error(f"why_not must be a formula in a string, such as 'link[1, holder, 0]', not {why_not!r}")
    formula = None if why_not is None else check_formula(checked, why_not, "<why-not>")
    clock = Clock(settings, instance.place)
    best = _attempt(checked, instance, settings, clock)
    if best.answer.objective is None:
        return Conflict(best.answer, _conflict(best.ledger, clock))
    grounding = best.ledger.grounding
    shares = shares_of(grounding, best.values)
    if why_not is None or formula is None:
        true = list(decisions_at(grounding, best.values).values())
        return Reasons(best.answer, true, shares, _penalised(best), overrulings_of(grounding, best.values))

    other = _attempt(_requiring(checked, formula), instance, settings, clock)
    absent = _absent(other.ledger.grounding, formula)
    if other.answer.objective is None:
        return Conflict(best.answer, _conflict(other.ledger, clock), why_not, absent)
    # Declared variables come first, so both programs give them the same columns.
    values = np.zeros(len(other.values), bool)
    declared = 1 + sum(len(literals) - 1 for literals in grounding.batch.literals.values())
    values[:declared] = best.values[:declared]
    if _holds(other.ledger.grounding, other.ledger.completed(values)):
        other, values = best, best.values
    changed = other.ledger.grounding
    assert other.answer.objective is not None
    return WhyNot(
        answer=best.answer,
        formula=why_not,
        alternative=other.answer,
        loss=max(grounding.plan.sign * (best.answer.objective - other.answer.objective), 0.0) + 0.0,
        added=list(decisions_at(changed, other.values & ~values).values()),
        removed=list(decisions_at(changed, values & ~other.values).values()),
        shares=[
            replace(new, value=new.value - old.value)
            for old, new in zip(shares, shares_of(changed, other.values))
        ],
        absent=absent,
    )


def _attempt(checked: typed.Checked, instance: Instance, settings: Settings, clock: Clock) -> _Attempt:
    # Planning a formula or a term adds to the plan, so the one that threads share is not used.
    grounding = Grounding(Plan(checked), [instance], settings.params)
    graphs = [group.graph for group in grounding.statements if group.graph]
    late: list[Grounded] = []

    def cuts(values: Bools) -> list[Rows]:
        truth = truth_of(values)
        groups = [grounding.ground_waiting(statement, truth) for statement in grounding.waiting]
        late.extend(groups := [_broken_part(group, values) for group in groups])
        rows = [block.rows for group in groups for block in group.blocks]
        return rows + [graph.cuts(truth, grounding.program.rows) for graph in graphs]

    outcome = clock.prove(grounding.program, cuts)
    (answer,) = answers_of(grounding, outcome)
    return _Attempt(Ledger(grounding, grounding.statements + late), outcome.values, answer)


def _broken_part(group: Grounded, values: Bools) -> Grounded:
    blocks = [
        block._replace(rows=block.rows.select(broken), bindings=block.bindings[broken])
        for block in group.blocks
        for broken in [block.rows.broken_by(values)]
    ]
    return group._replace(blocks=blocks)


def _requiring(checked: typed.Checked, formula: typed.Expr) -> typed.Checked:
    place = typed.Place("<why-not>", 1, 1, "")
    asked = typed.Constraint(_ASKED, (typed.Statement((), formula, place),), None, place)
    return replace(checked, constraints={**checked.constraints, _ASKED: asked})


def _holds(grounding: Grounding, values: Bools) -> bool:
    """Whether the formula does, which is the last statement."""
    return not len(Ledger(grounding, grounding.statements[-1:]).broken(values)[0])


def _conflict(ledger: Ledger, clock: Clock) -> list[GroundStatement]:
    hard = ledger.fallible()
    hard = hard[~ledger.soft[hard]]
    asked = np.array([group.constraint.name == _ASKED for group in ledger.groups], bool)[
        ledger.group_of(hard)
    ]
    return ledger.describe(minimal_conflict(ledger, hard[~asked], hard[asked], clock))


def _penalised(attempt: _Attempt) -> list[GroundStatement]:
    return attempt.ledger.describe(np.unique(attempt.ledger.broken(attempt.values)[0]))


def _absent(grounding: Grounding, formula: typed.Expr) -> list[str]:
    """The keys that the formula spells out and that are not candidates."""
    found, (instance,) = [], grounding.batch.instances
    for node in typed.walk(formula):
        if not (isinstance(node, typed.Access) and node.table.kind == "var"):
            continue
        key = [part for index in node.key if (part := _constant(index)) is not None]
        if len(key) == len(node.key) and grounding.plan.inputs.rows(node)(Frame(grounding.batch))[0] < 0:
            words = [
                words_of(instance, axis, part) if part in range(instance.sizes.get(axis.name, 0)) else None
                for axis, part in zip(node.table.axes, key)
            ]
            found.append(spell_key(node.table.name, key, words))
    return list(dict.fromkeys(found))


def _constant(index: typed.Expr) -> int | str | None:
    if isinstance(index, typed.Number) and index.value % 1 == 0:
        return int(index.value)
    return index.name if isinstance(index, typed.Symbol) else None
