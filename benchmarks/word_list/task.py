"""Opinions from a list of words. The holder comes before one, and each dish after it is a target."""

import re
from dataclasses import replace

from cclm.cases import Case, Values
from cclm.corpora import Link, Sentence, Span, assemble

POLARITY = {"loved": "positive", "hated": "negative", "noticed": "neutral"}
DISH = re.compile(r"the\s+(pasta|wine|soup)")


def from_sentence(sentence: Sentence) -> Sentence:
    return sentence


def words(sentence: Sentence) -> int:
    return len(sentence.text.split())


def scores(sentence: Sentence) -> list[tuple[int, float]]:
    return [(k, 1.0) for k, word in enumerate(sentence.text.split()) if k and word in POLARITY]


def decode(case: Case, values: Values) -> Sentence:
    text, links = case.example.text, []
    found = list(re.finditer(r"\S+", text))
    for (k,) in values["opinion"]:
        opinion = Span(*found[k].span(), "opinion", {"polarity": POLARITY[found[k][0]], "score": 1.0})
        links.append(Link(opinion, "holder", Span(*found[k - 1].span(), "holder")))
        links += [
            Link(opinion, "target", Span(*m.span(), "target")) for m in DISH.finditer(text, opinion.end)
        ]
    marked = assemble(case.id, text, (), links)
    return replace(case.example, spans=marked.spans, relations=marked.relations)
