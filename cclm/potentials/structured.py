"""What the suppliers that train under the specification share."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cclm.cases.case import Case, Key, layout
from cclm.cases.supplier import Potential
from cclm.errors import Error, naming
from cclm.inference.stacked import LOSSES, Stack
from cclm.support.arrays import Ints


def check_loss(loss: str | None, output: str, logarithmic: Sequence[str]) -> None:
    if loss is not None and loss not in LOSSES:
        raise Error(f"loss must be {' or '.join(LOSSES)}, not {loss!r:.40}")
    if loss and output not in logarithmic:
        raise Error(f'with a loss the scores must be logarithms, so set output = "{logarithmic[0]}"')


def stack_of(step: Potential, cases: Sequence[Case], tables: Sequence[str], loss: str) -> Stack:
    """The step has given the cases its tables."""
    _complete(step, cases)
    settings = step.spec_.settings(step.params_, **step.solving_)
    return Stack(step.spec_.plan, [case.instance for case in cases], settings, tables, loss)


def in_stacks(
    step: Any,
    count: int,
    supplied: Callable[[Ints], Sequence[Case]],
    tables: Sequence[str],
    loss: str,
    random: np.random.Generator,
) -> list[tuple[Ints, Stack]]:
    """Deal the numbers of `count` cases into the step's batches, once, so that each is grounded once."""
    dealt = np.array_split(random.permutation(count), math.ceil(count / step.batch_size))
    stacks, any_gold = [], False
    for cases in map(supplied, dealt):
        stacks.append(stack_of(step, cases, tables, loss))
        any_gold |= any(any((case.gold or {}).values()) for case in cases)
    if not any(stack.gold.known.any() for stack in stacks):
        raise Error("gold lists no variable that has candidates, so there is nothing to learn from")
    if any_gold and not any(stack.gold.values.any() for stack in stacks):
        raise Error("no gold key is among the candidates; do the two spell their members alike?")
    return list(zip(dealt, stacks))


def report(unreachable: Sequence[Case], tangled: int) -> None:
    """Say where a loss was not quite the one asked for."""
    log = logging.getLogger("cclm")
    if unreachable:
        log.warning(
            f"gold breaks a hard rule or is not among the candidates in {len(unreachable):,} of the "
            f"examples, such as example {unreachable[0].id}; the nearest answer stood in for it"
        )
    if tangled:
        log.warning(f"the hinge stood in for log_prob in {tangled:,} of the examples, which are too tangled")


def blank(case: Case) -> Case:
    """A copy to which a step can give candidates that change as it learns."""
    other = Case(case.spec, case.example, case.id)
    other.gold, other.tokens, other.notes = case.gold, case.tokens, dict(case.notes)
    other.outputs = case.outputs.copy()
    for name, content in (*case.sets.items(), *case.tables.items()):
        other.give(name, content)
    return other


def best_answers(step: Potential, cases: Sequence[Case]) -> list[dict[str, list[Key]] | None]:
    """Under the scores that the step has given. None where the rules allow no answer."""
    _complete(step, cases)
    answers = step.spec_.solve_many([case.instance for case in cases], step.params_, **step.solving_)
    return [None if answer.objective is None else case.values(answer) for case, answer in zip(cases, answers)]


def unlabelled_at(step: int, steps: int, pool: int, batch_size: int, seed: int) -> list[Ints]:
    """The batches of unlabelled examples for one step: one, or as many as it takes to see them all."""
    if step < 0 or not pool:
        return []
    count = max(min(batch_size, pool), math.ceil(pool / steps))
    order = np.random.default_rng(seed).permutation(pool)
    chosen = order.take(np.arange(count) + count * step, mode="wrap")
    return np.array_split(chosen, math.ceil(count / batch_size))


def _complete(step: Potential, cases: Sequence[Case]) -> None:
    for later in step.followers_:
        with naming(later.name_):
            later.supply(cases)
    for name in layout(step.spec_):
        if name not in cases[0].sets and name not in cases[0].tables:
            raise Error(f"training solves whole instances, so '{name}' must be supplied earlier")
