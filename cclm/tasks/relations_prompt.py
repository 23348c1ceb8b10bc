"""The relations task with nothing to train: its candidates and its baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from cclm.cases import Case, Values
from cclm.potentials import TokenClassifier, pairs
from cclm.tasks.relations import Example, Span, likeliest
from cclm.tasks.relations import RelationsTask as RelationsTask


@dataclass(eq=False, repr=False)
class Bounds(TokenClassifier):
    """The bounds of a sentence's own spans, without their types. Where it has none, the tagger's."""

    given: bool = True

    def supply(self, cases: Sequence[Case]) -> None:
        for case in cases:
            if self.given and (entities := case.example.gold["entity"]):
                case.give(self.target_, list(dict(entities)))
        if untagged := [case for case in cases if self.target_ not in case.sets]:
            super().supply(untagged)


def triples(sentence: Example, case: Case) -> list[tuple[Span, str, Span]]:
    return [(head, relation, tail) for head, tail in pairs(case["Span"]) for relation in case["Relation"]]


def above(case: Case, threshold: float = 0) -> Values:
    """The baseline: each span's best type, and each pair's best relation if it passes the threshold."""
    types, best = likeliest(case, threshold)
    return {"entity": list(types.items()), "relation": [(s, r, t) for (s, t), r in best.items()]}
