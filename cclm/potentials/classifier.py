"""A potential from any scikit-learn classifier and a feature function."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np

from cclm.cases.case import Case
from cclm.cases.state import State, nested, within
from cclm.cases.supplier import Callback, HeldOut, each_case
from cclm.cases.task import Task
from cclm.errors import Error
from cclm.potentials import scorers
from cclm.potentials.features import Features, Matrix
from cclm.potentials.labeller import Labeller
from cclm.spec import Spec

UNSEEN = -30.0  # the logit of a label that training never saw, relative to the best label's


@dataclass(eq=False, repr=False)
class Classifier(Labeller):
    """Scores each candidate from `features(example, *candidate)`.

    A candidate that leaves out the table's last set of symbols is a choice among those symbols and
    "no label". A candidate that is a whole key is a choice between yes and no.
    """

    estimator: Any
    features: Callback
    candidates: Callback | None = None  # example -> candidates; by default, all of them
    output: str = "difference"
    default: str | None = None  # the symbol that means "no label"
    batched: bool = False  # features(cases, keys) gives one matrix; each of keys is an array of positions
    min_count: int = 1

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        self.callback(self.features)
        self.check_estimator()
        return self

    def check_estimator(self) -> None:
        estimator = self.estimator
        if isinstance(estimator, type):
            raise Error(f"the estimator is a class; write {estimator.__name__}()")
        if isinstance(estimator, str):
            raise Error(f'the estimator is a string; in a recipe, write {{ use = "{estimator}" }}')
        if any(type(step).__name__.endswith("Vectorizer") for _, step in getattr(estimator, "steps", ())):
            raise Error("leave the vectorizer out: cclm makes a matrix of dicts and of lists of strings")
        if estimator is None or hasattr(estimator, "predict_proba"):  # None: to be restored from a folder
            return
        if not hasattr(estimator, "decision_function"):
            raise Error(f"{estimator!r:.60} is not a classifier with predict_proba or decision_function")
        if self.output != "margin":
            raise Error(f'a {type(estimator).__name__} gives no probabilities; use output="margin"')

    def check_storable(self) -> None:
        scorers.check_storable(self.estimator)

    def fit_candidates(self, case: Case, keys: np.ndarray) -> np.ndarray:
        """The candidates to learn from. Override it to leave some out."""
        return keys

    def targets(self, case: Case, keys: np.ndarray) -> np.ndarray:
        """(candidates, labels + 1): each class's weight in training. Override it for soft labels."""
        targets = np.zeros((len(keys), len(self.labels_) + 1))
        rows = {key: row for row, key in enumerate(case.to_members(self.axes_, keys))}
        for key in self.gold(case) if len(keys) else ():
            parts, axis = list(key), self.label_axis_
            label = 0 if axis is None else self.labels_.index(parts.pop(axis))
            if (row := rows.get(tuple(parts))) is not None:
                targets[row, label] = 1
        targets[~targets.any(1), self.nothing_] = 1
        return targets

    def train(
        self, matrix: Matrix, classes: np.ndarray, weights: np.ndarray
    ) -> tuple[scorers.Scorer, np.ndarray]:
        """A trained scorer, and the class of each of its columns."""
        seen = np.unique(classes)
        if len(seen) == 1:  # scikit-learn refuses a single class
            return scorers.Linear(np.zeros((matrix.shape[1], 1)), np.zeros(1)), seen[[0, 0]]
        return scorers.from_estimator(scorers.fitted(self.estimator, matrix, classes, weights)), seen

    def fit(self, cases: Sequence[Case]) -> None:
        self._fit(cases)

    def supply(self, cases: Sequence[Case]) -> None:
        keys = self.candidate_keys(cases)
        logits = np.zeros((0, len(self.labels_) + 1))
        if any(map(len, keys)):
            matrix = self.features_.transform(self._rows(cases, keys))
            logits = self._logits(self.scorer_, self.classes_, matrix)
        self.give(cases, keys, logits)

    def fit_for_folds(self, cases: Sequence[Case]) -> HeldOut:
        keys, matrix, targets = self._fit(cases)

        def supply(held_out: np.ndarray) -> None:
            rows = held_out.repeat(list(map(len, keys)))
            logits = targets[:0]
            if rows.any():
                others = targets * ~rows[:, None]
                teacher = self._trained(matrix, others) if others.any() else (self.scorer_, self.classes_)
                logits = self._logits(*teacher, matrix[np.flatnonzero(rows)])
            self.give(list(compress(cases, held_out)), list(compress(keys, held_out)), logits)

        return supply

    def state(self) -> State:
        own = {"classes": self.classes_, "whole_keys": np.array(self.label_axis_ is None)}
        return own | nested("features", self.features_.state()) | nested("scorer", self.scorer_.state())

    def restore(self, state: State) -> None:
        self.classes_ = state["classes"]
        self.label_axis_ = None if state["whole_keys"] else self.label_axis_
        self.features_ = Features().restore(within("features", state))
        self.scorer_ = self.restored(within("scorer", state))

    def restored(self, state: State) -> scorers.Scorer:
        return scorers.from_state(state)

    def _fit(self, cases: Sequence[Case]) -> tuple[list[np.ndarray], Matrix, np.ndarray]:
        keys = list(map(self.fit_candidates, cases, self.candidate_keys(cases, learning=True)))
        targets = np.concatenate(each_case(self.targets, cases, keys))
        if not targets.any():
            raise Error("the training examples have no candidates")
        if type(self).targets is Classifier.targets and not np.delete(targets, self.nothing_, 1).any():
            self._refuse_unmatched_gold(cases, keys)
        self.features_ = Features()
        matrix = self.features_.fit_transform(self._rows(cases, keys), self.min_count)
        self.scorer_, self.classes_ = self._trained(matrix, targets)
        return keys, matrix, targets

    def _refuse_unmatched_gold(self, cases: Sequence[Case], keys: Sequence[np.ndarray]) -> None:
        """No candidate is right. If gold has keys all the same, the two spell their members differently."""
        axis = self.label_axis_
        for case, each in zip(cases, keys):
            gold = self.gold(case) if len(each) else []
            if missed := [key for key in gold if axis is None or key[axis] != self.default]:
                (candidate,) = case.to_members(self.axes_, each[:1])
                raise Error(
                    f"no gold key is among the candidates, so there is nothing to learn: example {case.id} "
                    f"has gold such as {missed[0]!r:.80}, and candidates such as {candidate!r:.80}"
                )

    def _trained(self, matrix: Matrix, targets: np.ndarray) -> tuple[scorers.Scorer, np.ndarray]:
        rows, classes = np.nonzero(targets)
        return self.train(matrix[rows], classes, targets[rows, classes])

    def _logits(self, scorer: scorers.Scorer, classes: np.ndarray, matrix: Matrix) -> np.ndarray:
        seen = scorer.logits(matrix)
        if seen.shape != (matrix.shape[0], len(classes)):
            raise Error(
                f"the classifier's scores have shape {seen.shape}, not {(matrix.shape[0], len(classes))}"
            )
        logits = np.repeat(seen.max(1, keepdims=True) + UNSEEN, len(self.labels_) + 1, axis=1).astype(float)
        logits[:, classes] = seen
        return logits

    def _rows(self, cases: Sequence[Case], keys: Sequence[np.ndarray]) -> Any:
        return self.feature_rows(self.features, self.batched, self.axes_, cases, keys)
