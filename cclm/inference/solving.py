"""Solves instances in batches: large enough to share each array operation, small enough for the cache."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from cclm.compiler.grounding import Grounding
from cclm.compiler.plan import Plan
from cclm.instances.answer import Answer
from cclm.instances.instance import Instance
from cclm.solvers.optimise import Solver, optimise
from cclm.solvers.outcome import FEASIBLE, STATUS_NAMES, Outcome
from cclm.support.joins import TooLarge

BATCH_ROWS = 28_000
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


class Settings(NamedTuple):
    """How to solve, checked already."""

    params: Mapping[str, float]
    solver: Solver
    time_limit: float | None


def answer_all(plan: Plan, instances: Iterable[Instance], settings: Settings) -> list[Answer]:
    batches = in_batches(instances, plan.rows_in)
    return [answer for batch in batches for answer in answer_batch(plan, batch, settings)]


def answer_batch(plan: Plan, batch: Sequence[Instance], settings: Settings) -> list[Answer]:
    def answer(grounding: Grounding) -> list[Answer]:
        outcome = optimise(grounding.program, grounding.cuts, settings.solver, settings.time_limit)
        return answers_of(grounding, outcome)

    return [each for answers in on_grounding(answer, plan, batch, settings) for each in answers]


def on_grounding(
    work: Callable[[Grounding], T], plan: Plan, batch: Sequence[Instance], settings: Settings
) -> list[T]:
    """Limits are for one instance, so a batch that passes one is taken an instance at a time."""
    try:
        return [work(Grounding(plan, batch, settings.params))]
    except TooLarge:
        if len(batch) == 1:
            raise
    return [work(Grounding(plan, [instance], settings.params)) for instance in batch]


def answers_of(grounding: Grounding, outcome: Outcome) -> list[Answer]:
    objectives = grounding.objectives(outcome.values)
    bounds = objectives + grounding.plan.sign * outcome.gaps
    return [
        Answer(instance.id, STATUS_NAMES[status], objective, values, bound if status == FEASIBLE else None)
        if status <= FEASIBLE
        else Answer(instance.id, STATUS_NAMES[status], None, {})
        for instance, status, objective, values, bound in zip(
            grounding.batch.instances,
            outcome.statuses.tolist(),
            objectives.tolist(),
            grounding.true_keys(outcome.values),
            bounds.tolist(),
        )
    ]
