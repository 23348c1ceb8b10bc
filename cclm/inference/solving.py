"""Solves instances in batches: large enough to share each array operation, small enough for the cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from cclm.compiler.plan import Plan
from cclm.compiler.provenance import Provenance
from cclm.inference.problem import Problem, Settings
from cclm.instances.answer import Answer
from cclm.instances.instance import Instance
from cclm.solvers.outcome import OPTIMAL, Outcome
from cclm.support.joins import TooLarge

BATCH_ROWS = 42_000
_OVERHEAD = 20  # the rows that an instance counts for, however small it is

T = TypeVar("T")


def in_batches(items: Iterable[T], rows_in: Callable[[T], int], limit: int = BATCH_ROWS) -> Iterator[list[T]]:
    batch, rows = [], 0
    for item in items:
        batch.append(item)
        rows += rows_in(item) + _OVERHEAD
        if rows >= limit:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def answer_all(plan: Plan, instances: Iterable[Instance], settings: Settings) -> list[Answer]:
    batches = in_batches(instances, plan.rows_in)
    return [answer for batch in batches for answer in answer_batch(plan, batch, settings)]


def answer_batch(plan: Plan, batch: Sequence[Instance], settings: Settings) -> list[Answer]:
    def answer(problem: Problem) -> list[Answer]:
        return problem.answers(problem.solve())

    solved = on_problem(answer, plan.simplified, batch, settings, pruned=True)
    return [answer for answers in solved for answer in answers]


def with_usual_ties(plan: Plan, problem: Problem, outcome: Outcome) -> Outcome:
    """Of equally good answers, the ones that `solve` gives, as it takes the simplified rules."""
    if problem.settings.time_limit or not (outcome.statuses == OPTIMAL).any():
        return outcome
    usual = Problem(plan.simplified, problem.database.instances, problem.settings, pruned=True)
    chosen, values = usual.solve().values, np.zeros_like(outcome.values)
    for name in problem.plan.variables:
        values[problem.columns_of(name)] = chosen[usual.columns_of(name)]
    return outcome._replace(values=Provenance(problem, []).completed(values))


def on_problem(
    work: Callable[[Problem], T],
    plan: Plan,
    batch: Sequence[Instance],
    settings: Settings,
    pruned: bool = False,
) -> list[T]:
    """Limits are for one instance, so a batch that passes one is taken an instance at a time."""
    try:
        return [work(Problem(plan, batch, settings, pruned=pruned))]
    except TooLarge:
        if len(batch) == 1:
            raise
    return [work(Problem(plan, [instance], settings, pruned=pruned)) for instance in batch]
