"""Solves instances in batches: large enough to share each array operation, small enough for the cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from cclm.compiler.plan import Plan
from cclm.compiler.provenance import Provenance
from cclm.inference.chains import solve_chains
from cclm.inference.problem import Problem, Settings
from cclm.instances.answer import Answer
from cclm.instances.instance import Instance
from cclm.solvers.outcome import Outcome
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
    def answer(instances: Sequence[Instance]) -> list[Answer]:
        problem, outcome = _solved(plan.simplified, instances, settings)
        return problem.answers(outcome)

    return [answer for answers in _within_limits(answer, batch) for answer in answers]


def _solved(plan: Plan, batch: Sequence[Instance], settings: Settings) -> tuple[Problem, Outcome]:
    if found := solve_chains(plan, batch, settings):
        return found
    problem = Problem(plan, batch, settings, pruned=True)
    return problem, problem.solve()


def solve_as_usual(plan: Plan, problem: Problem) -> Outcome:
    """What `solve` gives, ties and all, in the columns of a problem that has the user's own rules."""
    return _in_columns_of(problem, *_solved(plan.simplified, problem.database.instances, problem.settings))


def solve_if_chains(plan: Plan, problem: Problem) -> Outcome | None:
    """The same, or None unless Viterbi settles an instance, for a caller with its own use for the time."""
    found = solve_chains(plan.simplified, problem.database.instances, problem.settings)
    return _in_columns_of(problem, *found) if found else None


def _in_columns_of(problem: Problem, usual: Problem, outcome: Outcome) -> Outcome:
    values = np.zeros(len(problem.program.scores), outcome.values.dtype)
    for name in problem.plan.variables:
        values[problem.columns_of(name)] = outcome.values[usual.columns_of(name)]
    return outcome._replace(values=Provenance(problem, []).completed(values))


def on_problem(
    work: Callable[[Problem], T], plan: Plan, batch: Sequence[Instance], settings: Settings
) -> list[T]:
    return _within_limits(lambda instances: work(Problem(plan, instances, settings)), batch)


def _within_limits(work: Callable[[Sequence[Instance]], T], batch: Sequence[Instance]) -> list[T]:
    """Limits are for one instance, so a batch that passes one is taken an instance at a time."""
    try:
        return [work(batch)]
    except TooLarge:
        if len(batch) == 1:
            raise
    return [work([instance]) for instance in batch]
