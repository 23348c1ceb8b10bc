"""Both pipelines with all that the joint model has: its candidates, its learner and exact inference."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from sklearn.base import clone

import cclm
from cclm.cases import Case, Entries, Values
from cclm.cases.state import State
from cclm.potentials import Perceptron, Potential, apart
from cclm.spec import Spec
from cclm.tasks.reviews.joint import related
from cclm.tasks.reviews.spans import KINDS


@dataclass(eq=False, repr=False)
class Pipelines(Potential):
    """It supplies nothing. It trains only when a baseline asks, so that `cclm train` does not wait for it."""

    first: Perceptron
    second: Perceptron
    candidates: str = "candidates"  # the supplier whose out-of-fold guesses the second stage trains on
    guess: float = 0.3  # the probability above which a candidate is guessed

    def fit(self, cases: Sequence[Case]) -> None:
        self.trained_ = cache(partial(self._train, cases))

    def supply(self, cases: Sequence[Case]) -> None:
        answers = cache(partial(self._run, cases))
        for index, case in enumerate(cases):
            case.notes["pipeline"] = lambda kind, index=index: answers(kind)[index]

    def state(self) -> State:
        return {}

    def _train(self, cases: Sequence[Case], kind: int) -> tuple[Potential, Potential]:
        alone = cclm.load("review-spans")
        first = clone(self.first).bind("single", alone, self.task_)
        first.fit([_first_stage(alone, case, kind) for case in cases])
        second = clone(self.second).bind("single", self.spec_, self.task_)
        guesses = (case.notes["scores", self.candidates] for case in cases)
        known = [_guessed(each, case, kind, self.guess) for case, each in zip(cases, guesses)]
        second.fit([_second_stage(case, kind, each) for case, each in zip(cases, known)])
        return first, second

    def _run(self, cases: Sequence[Case], kind: int) -> list[Values]:
        first, second = self.trained_(kind)
        found = _solved(first, [_first_stage(first.spec_, case, kind) for case in cases])
        known = (case.to_positions(self.table_.axes, each["label"]) for case, each in zip(cases, found))
        return _solved(second, [_second_stage(case, kind, each) for case, each in zip(cases, known)])


def _solved(stage: Potential, cases: list[Case]) -> list[Values]:
    stage.supply(cases)
    answers = stage.spec_.solve_many([case.instance for case in cases])
    return [case.values(answer) for case, answer in zip(cases, answers)]


def _guessed(scores: Entries, case: Case, kind: int, threshold: float) -> np.ndarray:
    """The likely spans of a kind, less those that overlap a likelier one."""
    rows = {case["Span"][span]: row for row, (span, label) in enumerate(scores.keys) if label == kind}
    kept = apart({span: scores.values[row] for span, row in rows.items()}, threshold)
    return scores.keys[[rows[span] for span in kept]]


def _candidates(case: Case, kind: int) -> np.ndarray:
    keys = case.tables["single"].keys
    return keys[keys[:, 1] == kind]


def _with_candidates(spec: Spec, case: Case, keys: np.ndarray) -> Case:
    copy = Case(spec, case.example, case.id, case.gold)
    copy.give("Span", case["Span"])
    copy.give("single", Entries(keys, np.zeros(len(keys))))
    return copy


def _first_stage(spec: Spec, case: Case, kind: int) -> Case:
    return _with_candidates(spec, case, _candidates(case, kind))


def _second_stage(case: Case, kind: int, known: np.ndarray) -> Case:
    copy = _with_candidates(case.spec, case, np.concatenate([known, _candidates(case, 1 - kind)]))
    copy.give("known", Entries(known, np.ones(len(known))))
    copy.give("related", related(case.example, copy))
    return copy


def exact_pipeline(case: Case, first: str) -> Values:
    return case.notes["pipeline"](KINDS.index(first))
