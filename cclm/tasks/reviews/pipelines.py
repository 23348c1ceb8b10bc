"""Both pipelines with all that the joint model has: its candidates, its learner and exact inference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone

import cclm
from cclm import Error, Spec
from cclm.cases import Case, Entries, Scored, State, Values, nested, within
from cclm.potentials import Perceptron, Potential, apart
from cclm.tasks.reviews.features import KINDS
from cclm.tasks.reviews.joint import related


class Piped(NamedTuple):
    """A case's place in its batch, whose answers are solved together when a baseline first asks."""

    answers: Callable[[int], list[Values]]  # by the kind that is predicted first
    place: int


@dataclass(eq=False, repr=False)
class Pipelines(Potential):
    """Trains two stages for each order of the kinds. It scores each candidate by its kind's first stage."""

    first: Perceptron
    second: Perceptron
    candidates: str = "candidates"  # the supplier whose out-of-fold guesses the second stage trains on
    guess: float = 0.3  # the probability above which a candidate is guessed

    outputs: ClassVar = (Piped,)

    def fit(self, cases: Sequence[Case]) -> None:
        has_both = all(any(len(_candidates(case, kind)) for case in cases) for kind in range(len(KINDS)))
        self.stages_ = self._untrained() if has_both else []  # the joint model needs no stages
        guesses = [case.outputs.last(Scored, self.candidates).entries for case in cases]
        for kind, (first, second) in enumerate(self.stages_):
            first.fit([_first_stage(first.spec_, case, kind) for case in cases])
            known = [_guessed(each, case, kind, self.guess) for case, each in zip(cases, guesses)]
            second.fit([_second_stage(case, kind, each) for case, each in zip(cases, known)])

    def supply(self, cases: Sequence[Case]) -> None:
        if not self.stages_:
            return
        alone = []
        for kind, (first, _) in enumerate(self.stages_):
            alone.append([_first_stage(first.spec_, case, kind) for case in cases])
            first.supply(alone[-1])
        answers = cache(partial(self._run, cases, alone))
        for place, case in enumerate(cases):
            self.publish(case, Piped(answers, place))
            # Where the joint model comes first in a recipe, its scores stay.
            if case.tables["single"] is case.outputs.last(Scored, self.candidates).entries:
                scores = {kind: each[place]["single"] for kind, each in zip(KINDS, alone)}
                case.give("single", {key: scores[key[1]].get(key, 0) for key in case["single"]})

    def state(self) -> State:
        stages = (stage for pair in self.stages_ for stage in pair)
        return {k: v for n, stage in enumerate(stages) for k, v in nested(str(n), stage.state()).items()}

    def restore(self, state: State) -> None:
        """A model of cclm 0.1.0, or of one kind of span, holds no stages. It predicts without them."""
        self.stages_ = self._untrained() if state else []
        for number, stage in enumerate(stage for pair in self.stages_ for stage in pair):
            stage.restore(within(str(number), state))

    def _untrained(self) -> list[tuple[Perceptron, Perceptron]]:
        def bound(stage: Perceptron, spec: Spec) -> Perceptron:
            stage = clone(stage).bind("single", spec, self.task_)
            stage.solving_ = self.solving_
            return stage

        alone = cclm.load("review-spans")
        return [(bound(self.first, alone), bound(self.second, self.spec_)) for _ in KINDS]

    def _run(self, cases: Sequence[Case], alone: list[list[Case]], kind: int) -> list[Values]:
        first, second = self.stages_[kind]
        found = _solved(first, alone[kind])
        known = (case.to_positions(self.table_.axes, each["label"]) for case, each in zip(cases, found))
        informed = [_second_stage(case, kind, each) for case, each in zip(cases, known)]
        second.supply(informed)
        return _solved(second, informed)


def _solved(stage: Potential, cases: list[Case]) -> list[Values]:
    answers = stage.spec_.solve_many([case.instance for case in cases], **stage.solving_)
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
    if not case.outputs.all(Piped):
        raise Error("the pipelines are not trained; they need a corpus with both opinions and targets")
    answers, place = case.outputs.last(Piped)
    return answers(KINDS.index(first))[place]
