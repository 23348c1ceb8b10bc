"""How a corpus marks opinions, and their tuples (Barnes et al., 2022). Writers take these labels from here.

They belong to the corpus and to no task, since `cclm convert` reads and writes opinions without a model.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from cclm.corpora.types import Parts, Relation, Sentence, Span, parts

EXPRESSION, HOLDER, TARGET = "opinion", "holder", "target"
ROLES = HOLDER, TARGET
POLARITIES = ("positive", "negative", "neutral")
QUALITIES = ("polarity", "intensity")


class Opinion(NamedTuple):
    holder: Parts  # none for an argument that is not stated
    target: Parts
    expression: Parts
    polarity: str | None
    intensity: str | None
    extra: Mapping[str, Any] = {}  # the expression's other keys


def polarity_of(span: Span, *links: Relation) -> str | None:
    """The last link's that has one, or else the span's."""
    said = [span.extra.get("polarity"), *(link.extra.get("polarity") for link in links)]
    return next((str(each).lower() for each in reversed(said) if each), None)


def opinions(sentence: Sentence) -> Iterator[Opinion]:
    """One for each holder with each target of each expression. A link's own polarity comes first."""
    arguments: dict[tuple[int, str], list[tuple[Parts, Mapping[str, Any]]]] = {}
    for link in sentence.relations:
        argument = parts(sentence, sentence.spans[link.child]), link.extra
        arguments.setdefault((link.head, link.label), []).append(argument)
    for position, span in enumerate(sentence.spans):
        if span.label != EXPRESSION:
            continue
        extra = {key: value for key, value in span.extra.items() if key not in (*QUALITIES, "gaps")}
        holders, targets = (arguments.get((position, role), [((), {})]) for role in ROLES)
        for (holder, of_holder), (target, of_target) in product(holders, targets):
            said = {**span.extra, **of_holder, **of_target}
            polarity, intensity = (str(said[key]).lower() if said.get(key) else None for key in QUALITIES)
            yield Opinion(holder, target, parts(sentence, span), polarity, intensity, extra)


def target_mentions(sentence: Sentence) -> Iterator[tuple[str, str]]:
    """Each mention of a target, without its case or article, and with its polarity or ""."""
    links = [each for each in sentence.relations if each.label == TARGET]
    found = [(each.child, polarity_of(sentence.spans[each.head], each)) for each in links]
    linked = {each.child for each in links}
    found += [
        (k, polarity_of(s)) for k, s in enumerate(sentence.spans) if s.label == TARGET and k not in linked
    ]
    for position, polarity in found:
        words = " ".join(sentence.text_of(sentence.spans[position]).lower().split())
        yield re.sub("^(the|an?) ", "", words), polarity if polarity in POLARITIES else ""
