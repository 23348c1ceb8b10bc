"""The base of suppliers that choose a label for each candidate, and the kinds of score that they give."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from cclm.cases.case import Case, hashable
from cclm.cases.supplier import Callback, Potential, each_case
from cclm.cases.task import Task
from cclm.errors import Error
from cclm.instances.tables import Entries
from cclm.language.typed import Set
from cclm.spec import Spec

# Each kind of output, and its score for a label that is as likely as not.
EVEN_ODDS = {"probability": 0.5, "log_probability": math.log(0.5), "margin": 0.0, "difference": 0.0}


class Labeller(Potential):
    """A subclass has these settings, and knows the `classes_` that can be chosen."""

    candidates: Callback | None
    output: str
    default: str | None
    classes_: np.ndarray

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        check_output(self.output, EVEN_ODDS)
        if self.candidates:
            self.callback(self.candidates)
        symbolic = [index for index, axis in enumerate(self.table_.axes) if not axis.given]
        self.label_axis_: int | None = symbolic[-1] if symbolic else None
        self.check_symbol("default", self.default, self.labels_)
        return self

    @property
    def axes_(self) -> list[Set]:
        """The axes of a candidate."""
        return [axis for index, axis in enumerate(self.table_.axes) if index != self.label_axis_]

    @property
    def labels_(self) -> Sequence[str]:
        return ("yes",) if self.label_axis_ is None else self.table_.axes[self.label_axis_].symbols or ()

    @property
    def nothing_(self) -> int:
        """The class that means "no label": the default's, else the one after all labels."""
        return len(self.labels_) if self.default is None else self.labels_.index(self.default)

    def give(self, cases: Sequence[Case], keys: Sequence[np.ndarray], logits: np.ndarray) -> None:
        """Turn all cases' logits (candidates, labels + 1) into their tables."""
        nothing = self.nothing_ if self.nothing_ in self.classes_ else None
        self.give_scores(cases, keys, convert(logits, self.output, nothing)[:, : len(self.labels_)])

    def give_scores(self, cases: Sequence[Case], keys: Sequence[np.ndarray], scores: np.ndarray) -> None:
        """The same, from scores (candidates, labels)."""
        count, axis, optional = len(self.labels_), self.label_axis_, self.nothing_ in self.classes_
        threshold = EVEN_ODDS[self.output] if optional and self.default is None else -math.inf
        whole = np.concatenate(keys)
        if axis is not None:
            whole = np.insert(whole.repeat(count, 0), axis, np.tile(np.arange(count), len(whole)), axis=1)
        edges = pairwise(np.cumsum([0, *map(len, keys)]).tolist())
        tables = (
            Entries(whole[a * count : b * count], scores[a:b].ravel(), axis, self.default, threshold)
            for a, b in edges
        )
        each_case(self.put, cases, tables)

    def candidate_keys(self, cases: Sequence[Case], learning: bool = False) -> list[np.ndarray]:
        if self.candidates is None:
            return [case.all_keys(self.table_, self.axes_) for case in cases]
        found = each_case(_distinct, cases, each_case(self.on_example(self.candidates), cases))
        if learning and self._are_whole_keys(next(filter(len, found), found[0])):
            self.label_axis_ = None
        axes = self.axes_
        return each_case(lambda case, keys: case.to_positions(axes, keys), cases, found)

    def _are_whole_keys(self, keys: Any) -> bool:
        if isinstance(keys, np.ndarray):
            return keys.shape[1:] == (len(self.table_.axes),)
        if not keys or not isinstance(keys[0], tuple) or len(keys[0]) != len(self.table_.axes):
            return False
        return self.label_axis_ is None or isinstance(keys[0][self.label_axis_], str)


def _distinct(case: Case, candidates: Any) -> Any:
    if not isinstance(candidates, Iterable):
        raise Error(f"expected a list of candidates, not {candidates!r:.60}")
    return (
        candidates if isinstance(candidates, np.ndarray) else list(dict.fromkeys(map(hashable, candidates)))
    )


def check_output(output: str, known: Iterable[str]) -> None:
    if output not in list(known):
        raise Error(f"output must be one of {', '.join(known)}, not {output!r}")


def convert(logits: np.ndarray, output: str, nothing: int | None) -> np.ndarray:
    """Logits (rows, classes) as `output`. Margins and differences are against the class `nothing`, if any."""
    scores = logits
    if output != "margin":
        scores = logits - logits.max(1, keepdims=True)
        scores -= np.log(np.exp(scores).sum(1, keepdims=True))
        scores = scores if output == "log_probability" else np.exp(scores)
    if nothing is None or output not in ("margin", "difference"):
        return scores
    return scores - scores[:, [nothing]]
