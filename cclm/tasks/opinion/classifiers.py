"""The classifiers of the opinion recipes, which learn from spans that only overlap the right ones too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from cclm import Error, Spec
from cclm.cases import Case, Entries, Shifted, Task
from cclm.potentials import Classifier
from cclm.tasks.opinion.annotation import LABELS, ROLES
from cclm.text import span_array


@dataclass(eq=False, repr=False)
class OpinionClassifier(Classifier):
    """Decides whole keys of `entity`, `relation` or `implicit`, from batched features.

    A key that only overlaps a right one is right by `partial * share ** power`, where `share` is the
    part of their tokens that they have in common. `threshold` is the probability at which a key
    starts to pay: it is the score of `none` for a span, and is taken off any other score.
    """

    batched: bool = True
    output: str = "probability"
    partial: float = 1.0
    power: float = 0.0
    threshold: Any = 0.0  # for spans, it may be a list: opinion, target, holder
    grain: float = 0.0  # linear weights are rounded to multiples of this, so that they compress

    outputs: ClassVar = (Shifted,)

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        symbols = super().bind(name, spec, task).table_.axes[1].symbols
        if symbols not in (ROLES, (*LABELS, "none")):
            raise Error('Label and Role must stay as they are in the specification "opinion"')
        return self

    def fit_supply(self, cases: Sequence[Case]) -> None:
        if not any(case.example.gold[1] for case in cases):
            raise Error("no training sentence has a relation labelled 'target' or 'holder' to learn from")
        super().fit_supply(cases)

    def targets(self, case: Case, keys: np.ndarray) -> np.ndarray:
        labels, links = case.example.gold
        if self.target_ == "entity":
            gold = [(LABELS.index(label), *span) for span, label in labels]
        elif self.target_ == "relation":
            gold = [(ROLES.index(role), *opinion, *argument) for opinion, role, argument in links]
        else:
            stated = {(opinion, role) for opinion, role, _ in links}
            opinions = [span for span, label in labels if label == "opinion"]
            gold = [(r, *o) for o in opinions for r, role in enumerate(ROLES) if (o, role) not in stated]
        right = np.zeros(len(keys))
        if gold and len(keys):
            truth, spans = np.array(gold), span_array(case["Span"])[keys[:, ::2]].reshape(len(keys), 1, -1)
            share = ((keys[:, 1:2] == truth[:, 0]) * common_share(spans, truth[:, 1:])).max(1)
            right = np.where(share == 1, 1, (share > 0) * self.partial * share**self.power)
        return np.column_stack([right, 1 - right])

    def train(self, matrix: Any, classes: np.ndarray, weights: np.ndarray) -> Any:
        trained: Any = super().train(matrix, classes, weights)
        if self.grain and (learned := getattr(trained[0], "weights", None)) is not None:
            learned[...] = np.rint(learned / self.grain) * self.grain
        return trained

    def give(self, cases: Sequence[Case], keys: Sequence[np.ndarray], logits: np.ndarray) -> None:
        super().give(cases, keys, logits)
        for case in cases if self.threshold else ():
            table = case.tables[self.target_]
            if self.target_ == "entity":
                case.give("entity", self._with_none(table, len(case["Span"])))
            else:
                case.give(self.target_, Entries(table.keys, table.values - self.threshold, threshold=0.0))
                self.publish(case, Shifted(self.target_, self.threshold))

    def _with_none(self, table: Entries, spans: int) -> Entries:
        """`none` is worth the threshold of the span's likeliest label."""
        thresholds = np.broadcast_to(self.threshold, len(LABELS))
        scores = np.zeros((spans, len(LABELS)))
        scores[table.keys[:, 0], table.keys[:, 1]] = table.values
        keys = np.column_stack([np.arange(spans), np.full(spans, len(LABELS))])
        values = np.concatenate([table.values, thresholds[scores.argmax(1)]])
        return Entries(np.concatenate([table.keys, keys]), values, 1, "none")


def common_share(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The part of their tokens that spans have in common. For links, that of both ends multiplied."""
    low, high = np.minimum(one, other), np.maximum(one, other)
    inner, outer = low[..., 1::2] - high[..., ::2], high[..., 1::2] - low[..., ::2]
    return (inner.clip(0) / outer).prod(-1)
