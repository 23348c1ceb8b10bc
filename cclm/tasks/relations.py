"""Entities and relations. A file is a JSON array of sentences, each with tokens, tags and relations."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cclm import Error
from cclm.cases import Case, Values
from cclm.corpora import tagged_spans
from cclm.counts import Counts, exact
from cclm.files import read_text
from cclm.potentials import Classifier, Lattice, overlaps, pairs

Span = tuple[int, int]


class Sentence(NamedTuple):
    id: str | int | None
    words: list[str]
    gold: Values | None


def read(path: str) -> Iterator[Sentence]:
    text, number = read_text(path), 1
    try:
        for number, line in enumerate(json.loads(text), 1):  # noqa: B007
            words = line["tokens"]
            if not isinstance(words, list) or len(line.get("tags", words)) != len(words):
                raise Error("tokens must be a list, with one tag for each")
            yield Sentence(line.get("id"), [*map(str, words)], annotations(line) if "tags" in line else None)
    except json.JSONDecodeError as error:
        raise Error(f"{path}:{error.lineno}: expected one JSON array of sentences: {error.msg}") from None
    except (Error, LookupError, TypeError) as error:
        cause = f"it has no key or entity number {error}" if isinstance(error, KeyError) else error
        raise Error(f"{path}: sentence {number}: expected tokens, tags and relations: {cause}") from None


def annotations(line: dict[str, Any]) -> Values:
    """A relation's head and tail count the sentence's entities from 0."""
    entities = tagged_spans(line["tags"])
    spans = {number: span for number, (span, _) in enumerate(entities)}
    relations = [(spans[each["head"]], each["type"], spans[each["tail"]]) for each in line["relations"]]
    return {"entity": entities, "relation": relations}


def tokens(sentence: Sentence) -> list[str]:
    return sentence.words


def shape(word: str) -> str:
    return re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", re.sub(r"\d+", "0", word)))


def word_features(sentence: Sentence) -> Iterator[list[str]]:
    words = ["<s>", "<s>", *sentence.words, "</s>", "</s>"]
    for i in range(2, len(words) - 2):
        word = words[i].lower()
        yield [
            *(f"word{step}={words[i + step].lower()}" for step in range(-2, 3)),
            *(f"shape{step}={shape(words[i + step])}" for step in range(-2, 3)),
            *(f"prefix={word[:length]}" for length in (2, 3, 4)),
            *(f"suffix={word[-length:]}" for length in (1, 2, 3, 4)),
            f"after={words[i - 1].lower()} {shape(words[i])}",
            f"shapes={' '.join(map(shape, words[i - 1 : i + 2]))}",
        ]


def span_pairs(sentence: Sentence, case: Case) -> list[tuple[Span, Span]]:
    return pairs(case["Span"], keep=lambda one, other: not overlaps(one, other))


def pair_features(sentence: Sentence, head: Span, tail: Span) -> list[str]:
    words, (first, second) = [word.lower() for word in sentence.words], sorted([head, tail])
    between = words[first[1] : second[0]]
    alone = [
        f"distance={len(between).bit_length()}",
        f"between={' '.join(between) if len(between) < 4 else 'long'}",
        *(f"has={word[:5]}" for word in between),
        f"opens={between[:1]}",
        f"closes={between[-1:]}",
        f"before={words[: first[0]][-1:]}",
        f"after={words[second[1] :][:1]}",
        *(f"head={word}" for word in words[slice(*head)]),
        *(f"tail={word}" for word in words[slice(*tail)]),
    ]
    return [*alone, *(f"{head < tail} {feature}" for feature in alone)]


class PairClassifier(Classifier):
    """Learns only from pairs of real entities: whether a span is one is for the CRF to say."""

    def targets(self, case: Case, keys: np.ndarray) -> np.ndarray:
        entities = {span for span, _ in (case.gold or {})["entity"]}
        real = np.array([span in entities for span in case["Span"]], bool)
        return super().targets(case, keys) * real[keys].all(axis=1, keepdims=True)


def separately(case: Case, bonus: float) -> Values:
    """The baseline: the CRF's best tagging, and the best relation for each pair of its entities."""
    tagged = case.outputs.last(Lattice).best_spans(1).tolist()
    types, scores = {(start, end): case["Type"][z] for start, end, z, _ in tagged}, case["relation_score"]
    best = (max(((s, r, t) for r in case["Relation"]), key=scores.get) for s, t in pairs(types))
    return {"entity": list(types.items()), "relation": [key for key in best if scores[key] + bonus > 0]}


def counts(case: Case, values: Values) -> Counts:
    gold, found = items(case.gold or {}), items(values)
    return {name: exact(gold[name], found[name]) for name in gold}


def items(values: Values) -> dict[str, set[Any]]:
    """Strict: a relation is right only if both its entities have the right bounds and type."""
    entities = set(values.get("entity", ()))
    types = {span: [z for other, z in entities if other == span] for span, _ in entities}
    links = values.get("relation", ())
    relations = {(s, a, r, t, b) for s, r, t in links for a in types.get(s, [""]) for b in types.get(t, [""])}
    return {"entities": entities, "relations": relations}
