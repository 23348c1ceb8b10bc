"""The k best answers of each instance, and the confidence of its decisions."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np

from cclm.compiler.plan import Plan
from cclm.errors import Error
from cclm.inference.lawler import LawlerSearch, Limit, SharedSolves
from cclm.inference.problem import Problem, Settings
from cclm.inference.prover import OutOfTime, Prover
from cclm.inference.solving import in_batches, on_problem, solve_as_usual
from cclm.instances.answer import Answer, Key
from cclm.instances.instance import Instance
from cclm.solvers.outcome import OPTIMAL, Outcome
from cclm.support.arrays import Bools

MAX_TOP = 100_000

# What a combination changes: a component, which of its answers it takes, and the changes before that.
_Changes = tuple[LawlerSearch, int, "_Changes"] | None


class Wanted(NamedTuple):
    top: int | None  # None for the best answer alone, without a rank
    confidence: bool


def wanted(top: int | None, confidence: bool) -> Wanted:
    if top is not None and (
        isinstance(top, bool) or not isinstance(top, Integral) or not 1 <= top <= MAX_TOP
    ):
        raise Error(f"the number of answers must be a whole number from 1 to {MAX_TOP:,}, not {top!r}")
    return Wanted(top, confidence)


def rank_all(
    plan: Plan, instances: Iterable[Instance], settings: Settings, want: Wanted
) -> list[list[Answer]]:
    """For each instance its answers, best first. Where time ran out, the last is "unknown"."""
    batches = ([one] for one in instances) if settings.time_limit else in_batches(instances, plan.rows_in)
    rank = partial(_rank, want=want)
    ranked = (some for batch in batches for some in on_problem(rank, plan, batch, settings))
    return [answers for some in ranked for answers in some]


def _rank(problem: Problem, want: Wanted) -> list[list[Answer]]:
    prover, count = Prover(problem.settings), want.top or 1
    outcome = problem.solve() if problem.settings.time_limit else solve_as_usual(problem.plan, problem)
    ranked = [[answer] for answer in problem.answers(outcome)]
    searches = _search(problem, outcome, count, prover) if count > 1 or want.confidence else []
    if want.confidence:
        for number, confidence in _confidences(problem, outcome, searches):
            ranked[number][0] = replace(ranked[number][0], confidence=confidence)
    combinations = [_combine(own, count) for own in searches]
    for row in itertools.zip_longest(*(changes[1:] for changes in combinations)):
        values = outcome.values.copy()
        for changes in row:
            while changes:
                search, choice, changes = changes
                values[search.columns] = search.answers[choice]
        for answers, changes, answer in zip(ranked, row, problem.answers(outcome._replace(values=values))):
            if changes:
                answers.append(_no_better(answer, answers[-1], problem.plan.sign))
    for answers, own in zip(ranked, searches):
        unfinished = answers[0].status == "feasible" or any(search.frontier < math.inf for search in own)
        if unfinished and len(answers) < count:
            answers.append(Answer(answers[0].id, "unknown", None, {}))
    if want.top is None:
        return ranked
    return [[replace(answer, rank=rank) for rank, answer in enumerate(answers, 1)] for answers in ranked]


def _no_better(answer: Answer, previous: Answer, sign: float) -> Answer:
    """Rounding must not put tied answers out of order."""
    assert answer.objective is not None and previous.objective is not None
    return (
        replace(answer, objective=previous.objective)
        if sign * (answer.objective - previous.objective) > 0
        else answer
    )


def _search(problem: Problem, outcome: Outcome, count: int, prover: Prover) -> list[list[LawlerSearch]]:
    """Search the components of the instances that have an optimum. Each solve answers a question of each."""
    program, solves = problem.program, SharedSolves(problem)
    shown = problem.variable_numbers(problem.plan.shown) >= 0
    if program.domains:  # floats have no next best value, so they follow the rest, as helpers do
        shown &= program.domains.integer
    searches: list[list[LawlerSearch]] = [[] for _ in range(program.instances)]
    rivals: list[list[float]] = [[] for _ in range(program.instances)]
    running = {}
    for component, columns in enumerate(solves.columns):
        if shown[columns].any() and outcome.statuses[at := program.instance[columns[0]]] == OPTIMAL:
            own = program.scores[columns], shown[columns], outcome.values[columns]
            search = LawlerSearch(
                columns, *own, program.domains and program.domains.select(columns), rivals[at]
            )
            searches[at].append(search)
            running[component] = search.search(count)
    replies: dict[int, Bools | None] = dict.fromkeys(running)
    with contextlib.suppress(OutOfTime):
        while replies:
            questions: dict[int, list[Limit]] = {}
            for component, reply in replies.items():
                with contextlib.suppress(StopIteration):
                    questions[component] = running[component].send(reply)
            replies = solves.solve(questions, prover) if questions else {}
    return searches


def _confidences(
    problem: Problem, outcome: Outcome, searches: list[list[LawlerSearch]]
) -> Iterator[tuple[int, dict[str, dict[Key, float]]]]:
    worth, names = np.zeros(len(outcome.values)), problem.plan.binary
    for search in itertools.chain(*searches):
        worth[search.columns] = search.worth
    found: list[dict[str, dict[Key, float]]] = [{name: {} for name in names} for _ in searches]
    for name in names:
        keys, columns = problem.keys_and_columns(name, outcome.values)
        for key, number, loss in zip(
            keys, problem.program.instance[columns].tolist(), worth[columns].tolist()
        ):
            found[number][name][key] = loss
    for number, own in enumerate(searches):
        if outcome.statuses[number] == OPTIMAL and all(search.weighed for search in own):
            yield number, found[number]


def _combine(searches: list[LawlerSearch], count: int) -> list[_Changes]:
    """The best ways to take one answer of each component, as far as they are proven."""
    best: list[tuple[float, _Changes]] = [(0.0, None)]
    varied = sorted(
        (search for search in searches if len(search.losses) > 1), key=lambda search: search.losses[1]
    )
    for search in varied:
        if len(best) == count and search.losses[1] >= best[-1][0]:
            break
        # The i-th best so far with this component's j-th is beaten by i * j - 1 others, counting from 1.
        best += [
            (loss + more, (search, choice, changes))
            for choice, more in enumerate(search.losses[1:], 1)
            for loss, changes in best[: count // (choice + 1)]
        ]
        best = sorted(best, key=lambda pair: pair[0])[:count]
    frontier = min((search.frontier for search in searches), default=math.inf)
    return [changes for loss, changes in best if loss <= frontier]
