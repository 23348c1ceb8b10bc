"""Counts of right answers, and the precision, recall and F1 that follow from them."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

from cclm.errors import Error

# For each metric: right predictions, predictions, gold items found, gold items.
Counts = Mapping[str, Sequence[float]]


class Score(NamedTuple):
    """Partial credit makes fractions. Arrays of counts give arrays of figures."""

    right: float = 0
    predicted: float = 0
    found: float = 0
    gold: float = 0

    @property
    def precision(self) -> float:
        return _ratio(self.right, self.predicted)

    @property
    def recall(self) -> float:
        return _ratio(self.found, self.gold)

    @property
    def f1(self) -> float:
        precision, recall = self.precision, self.recall
        return _ratio(2 * precision * recall, precision + recall)

    def to_dict(self) -> dict[str, float]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, **self._asdict()}


def _ratio(part: float, whole: float) -> float:
    """0 where `whole` is. It has no branch, so that arrays pass through it."""
    return part * (whole != 0) / (whole + (whole == 0))


def plain_counts(row: Iterable[float]) -> list[float]:
    """Python's own numbers, whole where they can be."""
    return [int(count) if count % 1 == 0 else float(count) for count in row]


def exact(gold: Set[object], predicted: Set[object], missed: int = 0) -> Score:
    """`missed` counts gold items that are not listed."""
    shared = len(gold & predicted)
    return Score(shared, len(predicted), shared, len(gold) + missed)


def by_variable(
    gold: Mapping[str, Set[Any]], missed: Mapping[str, int], values: Mapping[str, Iterable[Any]]
) -> Counts:
    """One metric for each variable in `gold`, on whole keys."""
    return {name: exact(keys, set(values.get(name, ())), missed.get(name, 0)) for name, keys in gold.items()}


def summed(scores: Iterable[Sequence[float]]) -> Score:
    return Score(*map(sum, zip(*scores)))


def total(counts: Iterable[Counts]) -> dict[str, list[float]]:
    rows: dict[str, list[Sequence[float]]] = {}
    for each in counts:
        for metric, row in each.items():
            rows.setdefault(metric, []).append(row)
    return {metric: plain_counts(summed(each)) for metric, each in rows.items()}


def mean_f1(counts: Counts, metrics: Sequence[str] = ()) -> float:
    """The mean F1, from 0 to 1, of `metrics` or else of all."""
    if not counts:
        raise Error("there is nothing to measure: no example has a right answer")
    if unknown := [metric for metric in metrics if metric not in counts]:
        raise Error(f"the headline metric '{unknown[0]}' is not counted; there are: {', '.join(counts)}")
    return sum(Score(*counts[metric]).f1 for metric in metrics or counts) / len(metrics or counts)
