"""Counts of right answers, and the precision, recall and F1 that follow from them."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from cclm.errors import Error

# For each metric: right predictions, predictions, gold items found, gold items.
Counts = Mapping[str, Sequence[int]]


class Score(NamedTuple):
    right: int = 0
    predicted: int = 0
    found: int = 0
    gold: int = 0

    @property
    def precision(self) -> float:
        return self.right / self.predicted if self.predicted else 0.0

    @property
    def recall(self) -> float:
        return self.found / self.gold if self.gold else 0.0

    @property
    def f1(self) -> float:
        precision, recall = self.precision, self.recall
        return 2 * precision * recall / (precision + recall) if precision and recall else 0.0

    def to_dict(self) -> dict[str, float]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, **self._asdict()}


def exact(gold: Set[object], predicted: Set[object], missed: int = 0) -> Score:
    """`missed` counts gold items that are not listed."""
    shared = len(gold & predicted)
    return Score(shared, len(predicted), shared, len(gold) + missed)


def summed(scores: Iterable[Sequence[int]]) -> Score:
    return Score(*map(sum, zip(*scores)))


def total(counts: Iterable[Counts]) -> dict[str, list[int]]:
    rows: dict[str, list[Sequence[int]]] = {}
    for each in counts:
        for metric, row in each.items():
            rows.setdefault(metric, []).append(row)
    return {metric: list(map(int, summed(each))) for metric, each in rows.items()}


def mean_f1(counts: Counts, metrics: Sequence[str] = ()) -> float:
    """The mean F1, from 0 to 1, of `metrics` or else of all."""
    if not counts:
        raise Error("there is nothing to measure: no example has a right answer")
    if unknown := [metric for metric in metrics if metric not in counts]:
        raise Error(f"the headline metric '{unknown[0]}' is not counted; there are: {', '.join(counts)}")
    return sum(Score(*counts[metric]).f1 for metric in metrics or counts) / len(metrics or counts)
