"""Entities and the relations between them, with any corpus's labels."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cclm import Error, Spec
from cclm.cases import Case, SentenceTask, State, Task, Values
from cclm.corpora import Relation, Sentence, read_corpus
from cclm.corpora import Span as LabelledSpan
from cclm.counts import Counts, exact
from cclm.potentials import Classifier, Lattice, apart, overlaps, pairs
from cclm.tasks.relations_labels import as_label, as_symbol, declare, is_declared, labels_in
from cclm.text import Passage, into_sentences, is_short, read_sentences, tokenized

Span = tuple[int, int]
_ONLY_WORDS = "this model takes only lists of words; to read text, give it the option corpus=true"


class Example(Passage):
    crossing = 0  # relations that were lost when its record was cut into sentences

    @cached_property
    def gold(self) -> dict[str, list[Any]]:
        """The corpus's annotation, widened to whole tokens."""
        at = {span: self.in_tokens((span.start, span.end)) for span in self.sentence.spans}
        return {
            "entity": [(bounds, span.label) for span, bounds in at.items() if bounds],
            "relation": [(at[s], r, at[t]) for s, r, t in self.sentence.links() if at[s] and at[t]],
        }


@dataclass(eq=False)
class RelationsTask(SentenceTask):
    """Without `corpus`, sentences come as words, labels are the specification's, and answers count words."""

    corpus: bool = False
    language: str | None = None  # spaCy's code, for its tokenizer
    nested: bool = False  # whether the suppliers can learn spans that overlap
    headline: Sequence[str] = ()

    def __post_init__(self) -> None:
        for hook in () if self.corpus else ("decode", "record", "write", "show"):
            setattr(self, hook, getattr(Task(), hook))

    def read(self, path: str | Path) -> list[Example]:
        if not self.corpus:
            return self.prepare(list(self.read_new(path)))
        examples, records = [], read_corpus(path)
        if bare := [each.id for each in records if each.doc == each.id and each.text and not each.spans]:
            logging.getLogger("cclm").warning(
                f"{path}: {len(bare):,} documents, such as {bare[0]}, have no span; are they labelled?"
            )
        for record in records:
            own = self.prepare(into_sentences(record))
            own[0].crossing = len(record.relations) - sum(len(each.sentence.relations) for each in own)
            examples += own
        return examples

    def read_new(self, path: str | Path) -> Iterator[Sentence]:
        return read_sentences(path, self.fits, into_sentences if self.corpus else lambda record: [record])

    def fits(self, sentence: Sentence) -> bool:
        return not self.corpus or is_short(sentence)

    def from_sentence(self, sentence: Sentence) -> Sentence:
        """Without a pipeline's tokens, which need not be those of training."""
        if not self.corpus:
            raise Error(_ONLY_WORDS)
        return replace(sentence, tokens=())

    def passages(self, sentences: Sequence[Sentence]) -> Iterator[Example]:
        for each in sentences:
            if not self.corpus and each.text and not each.tokens:
                raise Error(_ONLY_WORDS)
            example = Example(tokenized(each, self.language), each.tokens)
            if not self.corpus and each.extra.get("record_id", each.id) != each.id:
                example.id = None  # type: ignore[assignment]  # its file gave it none, so it is numbered
            yield example

    def gold(self, example: Example) -> Values:
        if not self.corpus:
            return example.gold
        return {name: [(s, as_symbol(z), *t) for s, z, *t in keys] for name, keys in example.gold.items()}

    def declarations(self, spec: Spec, gold: Iterable[Values], folds: Sequence[Sequence[int]]) -> str:
        gold = list(gold)
        if not any(each.get("entity") for each in gold):
            raise Error("the corpus has no labelled spans to learn from")
        return declare(spec, gold, folds, self.nested) if self.corpus else ""

    def cases(
        self, spec: Spec, examples: Iterable[Any], gold: Sequence[Values | None] | None = None, first: int = 1
    ) -> list[Case]:
        """A label that training never saw is no slip, so it only counts as missed."""
        if gold is not None or not is_declared(spec):
            return super().cases(spec, examples, gold, first)
        examples, known = list(examples), dict(zip(("entity", "relation"), map(set, labels_in(spec))))
        whole = list(map(self.gold, examples))
        kept = [{name: [k for k in each[name] if k[1] in known[name]] for name in each} for each in whole]
        cases = super().cases(spec, examples, kept, first)
        for case, each in zip(cases, whole):
            case.notes["gold"] = each
        return cases

    def check_training(self, cases: Sequence[Case]) -> None:
        found = [(what, case.id) for case in cases for what in _unlearnable(case, self.nested)]
        first = dict(reversed(found))
        if counted := Counter(what for what, _ in found).most_common():
            lines = (f"  {count:,} {what} (first in {first[what]})" for what, count in counted)
            logging.getLogger("cclm").warning("\n".join(["training cannot learn", *lines]))

    def decode(self, case: Case, values: Values) -> Sentence:
        """The sentence with the predicted spans and relations, each with its `score`, in place of its own."""
        entities, links = sorted(values.get("entity", ())), sorted(values.get("relation", ()))
        # Without `typed_arguments`, the end of a relation need not be an entity.
        untyped = {end for key in links for end in key[::2]}.difference(span for span, _ in entities)
        entities = sorted([*entities, *((span, "span") for span in untyped)])
        position = {span: number for number, (span, _) in enumerate(entities)}
        places = (case.example.in_characters(span) for span, _ in entities)
        spans = (
            LabelledSpan(start, end, as_label(z), case.shown_score("entity_score", (s, z)))
            for (start, end), (s, z) in zip(places, entities)
        )
        relations = (
            Relation(position[s], position[t], as_label(r), case.shown_score("relation_score", (s, r, t)))
            for s, r, t in links
        )
        return replace(case.example.sentence, spans=tuple(spans), relations=tuple(relations))

    def counts(self, case: Case, values: Values) -> Counts:
        return counts(case, values)


def _unlearnable(case: Case, nested: bool) -> Iterator[str]:
    """What kind of thing it is, for each. A `SpanCRF` counts for itself the spans that overlap."""
    example, gold = case.example, case.gold or {}
    entities, links = gold.get("entity", []), gold.get("relation", [])
    yield from ["relations across sentences"] * example.crossing
    for span in example.sentence.spans:
        bounds = example.in_tokens((span.start, span.end))
        if not bounds or example.in_characters(bounds) != (span.start, span.end):
            yield "bounds of spans that start or end inside a word, which is taken whole"
        if "gaps" in span.extra:
            yield "gaps in spans, which are taken whole"
    for name, keys in case.notes.get("gold", {}).items():
        yield from ["labels that the specification lacks"] * len({*keys} - {*gold[name]})
    spans = {span: span[0] - span[1] for span, _ in entities}
    yield from ["further labels of one span"] * (len(entities) - len(spans))
    yield from ["further relations of one pair"] * (len(links) - len({key[::2] for key in links}))
    lost = set() if nested else spans.keys() - apart(spans)
    for s, _, t in links:
        if overlaps(s, t):
            yield "relations between spans that overlap"
        elif s in lost or t in lost:
            yield "relations of a span that overlaps a shorter one"


def read(path: str | Path) -> list[Example]:
    """With `tokens` and `counts`, for a task that is made of plain functions."""
    return RelationsTask().read(path)


def tokens(sentence: Example) -> list[str]:
    return sentence.words


def shape(word: str) -> str:
    return re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", re.sub(r"\d+", "0", word)))


def word_features(sentence: Example) -> Iterator[list[str]]:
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


def span_pairs(sentence: Example, case: Case) -> list[tuple[Span, Span]]:
    return pairs(case["Span"], keep=lambda one, other: not overlaps(one, other)) if case["Relation"] else []


def pair_features(sentence: Example, head: Span, tail: Span) -> list[str]:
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

    # A corpus with no relations leaves it no candidates, and nothing to learn or to store.

    def fit(self, cases: Sequence[Case]) -> None:
        if self.labels_:
            super().fit(cases)
        else:
            self.restore({})

    def state(self) -> State:
        return super().state() if self.labels_ else {}

    def restore(self, state: State) -> None:
        if self.labels_:
            super().restore(state)
        else:
            self.classes_ = np.zeros(1, int)


def separately(case: Case, bonus: float) -> Values:
    """The baseline: the CRF's best tagging, and the best relation for each pair of its entities."""
    tagged = case.outputs.last(Lattice).best_spans(1).tolist()
    types, scores = {(start, end): case["Type"][z] for start, end, z, _ in tagged}, case["relation_score"]
    linkable = pairs(types) if case["Relation"] else []
    best = (max(((s, r, t) for r in case["Relation"]), key=scores.get) for s, t in linkable)
    return {"entity": list(types.items()), "relation": [key for key in best if scores[key] + bonus > 0]}


def likeliest(case: Case, least: float) -> tuple[dict[Span, str], dict[tuple[Span, Span], str]]:
    """For baselines: each span's best type, and each pair's best relation if it scores above `least`."""
    entities, scores = case["entity_score"], case["relation_score"]
    best = {(s, t): r for s, r, t in sorted(scores, key=scores.get) if scores[s, r, t] > least}
    return dict(sorted(entities, key=entities.get)), best


def counts(case: Case, values: Values) -> Counts:
    gold, found = items(case.notes.get("gold") or case.gold or {}), items(values)
    missed = {"entities": 0, "relations": getattr(case.example, "crossing", 0)}
    measured = [name for name in gold if name == "entities" or case["Relation"] or gold[name] or missed[name]]
    return {name: exact(gold[name], found[name], missed[name]) for name in measured}


def items(values: Values) -> dict[str, set[Any]]:
    """Strict: a relation is right only if both its entities have the right bounds and type."""
    entities = set(values.get("entity", ()))
    types = {span: [z for other, z in entities if other == span] for span, _ in entities}
    links = values.get("relation", ())
    relations = {(s, a, r, t, b) for s, r, t in links for a in types.get(s, [""]) for b in types.get(t, [""])}
    return {"entities": entities, "relations": relations}
