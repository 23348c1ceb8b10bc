"""The relations task with nothing to train: its candidates, its baseline, and output to train on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from cclm import files
from cclm.cases import Case, Task, Values
from cclm.potentials import TokenClassifier, pairs
from cclm.tasks.relations import Sentence, Span
from cclm.tasks.relations import counts as counts
from cclm.tasks.relations import read as read
from cclm.tasks.relations import tokens as tokens

headline = ["relations"]


@dataclass(eq=False, repr=False)
class Bounds(TokenClassifier):
    """The bounds that a sentence's tags give, without their types. Where it has none, the tagger's."""

    given: bool = True

    def supply(self, cases: Sequence[Case]) -> None:
        for case in cases:
            if self.given and case.example.gold is not None:
                case.give(self.target_, [span for span, _ in case.example.gold["entity"]])
        if untagged := [case for case in cases if self.target_ not in case.sets]:
            super().supply(untagged)


def triples(sentence: Sentence, case: Case) -> list[tuple[Span, str, Span]]:
    return [(head, relation, tail) for head, tail in pairs(case["Span"]) for relation in case["Relation"]]


def above(case: Case, threshold: float = 0) -> Values:
    """The baseline: each span's best type, and each pair's best relation if it passes the threshold."""
    entities, scores = case["entity_score"], case["relation_score"]
    types = dict(sorted(entities, key=entities.get))
    best = {(s, t): r for s, r, t in sorted(scores, key=scores.get) if scores[s, r, t] > threshold}
    return {"entity": list(types.items()), "relation": [(s, r, t) for (s, t), r in best.items()]}


def record(case: Case, values: Values) -> dict[str, Any]:
    """A sentence as `read` takes it, so that output can be corrected and then trained on."""
    tags, types = ["O"] * len(case.example.words), dict[Span, str](sorted(values["entity"]))
    for (start, end), label in types.items():
        tags[start:end] = [f"B-{label}", *[f"I-{label}"] * (end - start - 1)]
    numbers = {span: number for number, span in enumerate(types)}
    links = [(s, r, t) for s, r, t in values["relation"] if s in numbers and t in numbers]
    relations = [{"head": numbers[s], "type": r, "tail": numbers[t]} for s, r, t in links]
    return {"id": case.id, "tokens": case.example.words, "tags": tags, "relations": relations}


def write(records: Iterable[Any], path: str | None) -> None:
    """A sentence on each line. In a .json file they are one array, which `read` takes."""
    if not str(path).lower().endswith(".json"):
        return Task().write(records, path)
    with files.writing(path) as file:
        return file.writelines([b"[\n", b",\n".join(map(orjson.dumps, records)), b"\n]\n"])
