"""The classifiers of the opinion recipes, which learn from spans that only overlap the right ones too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cclm.model import Case, Scores
from cclm.potentials import Classifier
from cclm.tasks.opinion.passage import LABELS, ROLES


@dataclass(eq=False, repr=False)
class OpinionClassifier(Classifier):
    """Decides whole keys of `entity`, `relation` or `implicit`, from batched features.

    A key that only overlaps a right one is right by `partial`. `threshold` is the probability at
    which a key starts to pay: it is the score of `none` for a span, and is taken off a link's.
    """

    batched: bool = True
    partial: float = 1.0
    power: float = 0.0
    threshold: float = 0.0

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
            truth, spans = np.array(gold), case.notes["bounds"][keys[:, ::2]].reshape(len(keys), 1, -1)
            alike, bounds = keys[:, 1:2] == truth[:, 0], truth[:, 1:]
            inner = np.minimum(spans[..., 1::2], bounds[:, 1::2]) - np.maximum(
                spans[..., ::2], bounds[:, ::2]
            )
            outer = np.maximum(spans[..., 1::2], bounds[:, 1::2]) - np.minimum(
                spans[..., ::2], bounds[:, ::2]
            )
            share = (alike * (inner.clip(0) / outer).prod(2)).max(1)
            right = np.where(share == 1, 1, (share > 0) * self.partial * share**self.power)
        return np.column_stack([right, 1 - right])

    def give(self, cases: Sequence[Case], keys: Sequence[np.ndarray], logits: np.ndarray) -> None:
        super().give(cases, keys, logits)
        for case in cases if self.threshold else ():
            table = case.tables[self.target_]
            if self.target_ == "entity":
                count = len(case["Span"])
                nones = np.column_stack([np.arange(count), np.full(count, len(LABELS))])
                values = np.concatenate([table.values, np.full(count, self.threshold)])
                case.give("entity", Scores(np.concatenate([table.keys, nones]), values, 1, "none"))
            else:
                case.give(self.target_, Scores(table.keys, table.values - self.threshold, threshold=0.0))
                case.notes["threshold", self.target_] = self.threshold
