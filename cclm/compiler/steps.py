"""Recognises a step variable: one that its rules make the product of two choices, as of neighbouring tags."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cclm.compiler.logic import Member, flatten, free_locals, key_locals, negate
from cclm.compiler.normal_form import (
    ORDERS,
    at_least,
    merged,
    over_sets,
    substituted,
    tests_at_each_key,
    tests_of,
)
from cclm.language.typed import Access, Expr, Local, Loop, Operation, Table

Rule = tuple[Loop, Expr]
Choices = Mapping[str, int]  # of some variables, an axis along which at most one key is true


class Step(NamedTuple):
    """Wherever the `tests` pass, `access` is true exactly when both `ends` are."""

    access: Access
    tests: list[Expr]
    ends: list[Access]
    exhaustive: bool  # whether the ends may take only the pairs for which it has a key


class _Implication(NamedTuple):
    """At each binding of `loops`, the premises together imply the conclusion. A member reads as `any`."""

    loops: tuple[Loop, ...]
    premises: list[Member]
    conclusion: Member


class _Tie(NamedTuple):
    """An implication that visits each key of the variable once, in terms of its `key_locals`."""

    others: list[Expr]  # what the variable implies, or the premises from which it follows
    tests: list[Expr]
    inner: set[Local]  # the loop variables of its `any`
    skips_absent: bool  # whether it says nothing where the key is absent


def find_step(variable: Table, rules: Sequence[Rule], choices: Choices) -> Step | None:
    """It must imply both ends, and they must imply some step between the same two choices.

    As each choice has one option at most, that step can only be this one.
    """
    implied, covers = list[_Tie](), list[_Tie]()
    for loops, premises, conclusion in (each for rule in rules for each in _implications(*rule)):
        if len(premises) == 1 and (tie := _tie(variable, loops, premises[0], [conclusion])):
            implied.append(tie)
        elif tie := _tie(variable, loops, conclusion, premises):
            covers.append(tie)
    ends = [end for end in dict.fromkeys(tie.others[0] for tie in implied) if isinstance(end, Access)]
    if len(ends) != 2 or len(options := {_option(end, choices) for end in ends} - {None}) != 2:
        return None
    covers = [tie for tie in covers if set(tie.others) <= set(ends) and tie.inner <= options]
    tests = list(dict.fromkeys(test for tie in [*implied, *covers[:1]] for test in tie.tests))
    rest = [index for end in ends for k, index in enumerate(end.key) if k != choices[end.table.name]]
    if not covers or any(options & free_locals(part) for part in [*tests, *rest]):
        return None
    return Step(Access(variable, key_locals(variable)), tests, ends, not covers[0].skips_absent)


def _option(end: Access, choices: Choices) -> Local | None:
    """The loop variable that runs through all the options of a choice."""
    if (axis := choices.get(end.table.name)) is None:
        return None
    index = end.key[axis]
    return index if isinstance(index, Local) and index.set == end.table.axes[axis] else None


def _implications(loop: Loop, formula: Expr) -> Iterator[_Implication]:
    for inner, part in flatten(formula, "and"):
        if isinstance(part, Operation) and part.operator in ORDERS:
            counts, least = at_least(part) or ([], 0)
            larger, smaller = ([member for sign, member in counts if sign == way] for way in (1, -1))
            if len(larger) == 1 and least + len(smaller) == 1 and least >= 0:
                yield _Implication((loop, *inner), smaller, larger[0])
            continue
        premises, conclusions = [], []
        for option in flatten(part, "or"):
            match flatten(negate(option.formula), "or"):
                case [Member(_, Access()) as premise] if not option.loops:
                    premises.append(premise)
                case _:
                    conclusions.append(option)
        match conclusions:
            case [Member((), conjunction)]:
                for loops, conjunct in flatten(conjunction, "and"):
                    yield _Implication((loop, *inner, *loops), premises, Member((), conjunct))
            case [some]:
                yield _Implication((loop, *inner), premises, some)


def _tie(variable: Table, loops: tuple[Loop, ...], own: Member, others: list[Member]) -> _Tie | None:
    access, whole = own.formula, merged(*loops, *own.loops)
    if not isinstance(access, Access) or access.table != variable or any(other.loops for other in others):
        return None
    if (tests := tests_at_each_key(whole, access)) is None:
        return None
    names = {
        index: local for index, local in zip(access.key, key_locals(variable)) if isinstance(index, Local)
    }
    inner = {names[local] for loop in own.loops for clause in loop.clauses for local in clause.locals}
    return _Tie(
        [substituted(other.formula, names) for other in others],
        [substituted(test, names) for test in tests],
        inner,
        not inner and len(tests) < len(tests_of(over_sets(whole))),
    )
