"""The baseline for bare scores: each decision takes its best label, and no other rule binds it."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from cclm.language.typed import (
    Access,
    Aggregate,
    Expr,
    Local,
    Number,
    Operation,
    Statement,
    Symbol,
    walk,
)
from cclm.spec import Spec


class Choice(NamedTuple):
    """A statement says that the keys of `variable` that differ only on `axes` are the labels of a decision.

    The least choice is the plainest one.
    """

    soft: bool
    among_members: bool  # and not among symbols
    conditional: bool
    one_sided: bool  # at most one label, or at least one
    variable: str
    axes: tuple[int, ...]


@lru_cache(maxsize=1)  # a baseline asks for it case by case
def local_baseline(spec: Spec) -> Spec:
    """`spec` with only the statements that say what a decision is: one label for each token, or one head.

    Without them, log-probabilities would choose no label, and probabilities every label.
    """
    found = [
        (choice, rule.name, statement)
        for rule in spec.checked.constraints.values()
        for statement in rule.statements
        if (choice := _choice(statement, soft=rule.penalty is not None))
    ]
    # A variable has one kind of decision. In an assignment, the second "exactly one" is a real constraint.
    plainest: dict[str, Choice] = {}
    kept: dict[str, tuple[Statement, ...]] = {}
    for choice, name, statement in sorted(found, key=lambda each: each[0][:4]):
        if plainest.setdefault(choice.variable, choice) == choice:
            kept[name] = (*kept.get(name, ()), statement)
    checked = spec.without(*(name for name in spec.constraints if name not in kept)).checked
    constraints = {name: replace(rule, statements=kept[name]) for name, rule in checked.constraints.items()}
    # The source names a system in the cache, so it must differ where a constraint is kept in part.
    source = f"{checked.source}\n# Only the statements that make a decision.\n"
    return Spec(replace(checked, constraints=constraints, source=source))


def _choice(statement: Statement, soft: bool) -> Choice | None:
    if not (counting := _counting(statement)):
        return None
    counted, one_sided = counting
    terms = _terms(counted)
    keys = [term.key for term in terms if isinstance(term, Access) and term.table.kind == "var"]
    tables = {term.table for term in terms if isinstance(term, Access)}
    if len(keys) < len(terms) or len(tables) > 1:
        return None
    variable, axes = tables.pop(), []
    outer = {local for loop in statement.loops for clause in loop.clauses for local in clause.locals}
    for k, (axis, parts) in enumerate(zip(variable.axes, map(set, zip(*keys)))):
        one_local = len(parts) == 1 and all(isinstance(part, Local) and part.set == axis for part in parts)
        if not one_local and parts != set(map(Symbol, axis.symbols or ())):
            return None
        if not parts <= outer:
            axes.append(k)
    loops = [*statement.loops, *(node.loop for node in walk(counted) if isinstance(node, Aggregate))]
    conditional = any(loop.condition is not None for loop in loops)
    among_members = any(variable.axes[k].given for k in axes)
    # A bound on how many members are picked, or on the labels of only some, stands between decisions.
    if not axes or not outer <= set(keys[0]) or (one_sided and (among_members or conditional)):
        return None
    return Choice(soft, among_members, conditional, one_sided, variable.name, tuple(axes))


def _counting(statement: Statement) -> tuple[Expr, bool] | None:
    """What a statement compares with 1, and whether it bounds that on one side only."""
    match statement.formula:
        case Operation("==" | "<=" | ">=" as operator, (counted, Number(1)) | (Number(1), counted)):
            return counted, operator != "=="
        case Operation("<->", (one, Operation("not", (other,))) | (Operation("not", (other,)), one)):
            return Operation("+", (one, other), statement.place), False
        case Aggregate("any") | Operation("or") as counted:
            return counted, True
    return None


def _terms(counted: Expr) -> list[Expr]:
    match counted:
        case Aggregate("sum" | "any", body=body):
            return _terms(body)
        case Operation("+" | "or", operands):
            return [term for operand in operands for term in _terms(operand)]
    return [counted]
