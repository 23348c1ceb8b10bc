"""What the readers share: assembling a sentence, and counting what had to be left out."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from cclm.corpora.types import Relation, Sentence, Span, Token

Skipped = Counter[str]  # by what was skipped, in the plural


@dataclass(frozen=True)
class Link:
    """A relation that holds its spans rather than their positions."""

    head: Span
    label: str
    child: Span
    extra: Mapping[str, Any] = field(default_factory=dict, compare=False)


def assemble(
    id: str | int, text: str, spans: Iterable[Span], links: Iterable[Link] = (), **fields: Any
) -> Sentence:
    """A sentence that holds each span and link once, in reading order. Links bring their spans along."""
    links = list(links)
    unique: dict[tuple[int, int, str], Span] = {}
    for span in (*spans, *(end for link in links for end in (link.head, link.child))):
        unique.setdefault(_key(span), span)
    position = {key: number for number, key in enumerate(sorted(unique))}
    extras: dict[tuple[int, int, str], Mapping[str, Any]] = {}
    for link in links:
        extras.setdefault((position[_key(link.head)], position[_key(link.child)], link.label), link.extra)
    relations = tuple(Relation(*key, extras[key]) for key in sorted(extras))
    return Sentence(id, text, tuple(unique[key] for key in position), relations, **fields)


def _key(span: Span) -> tuple[int, int, str]:
    return span.start, span.end, span.label


def hull(text: str, parts: list[tuple[int, int]], skipped: Skipped) -> tuple[int, int]:
    """One span around the parts of a discontinuous one."""
    parts = sorted(parts)
    if any(text[end:start].strip() for (_, end), (start, _) in pairwise(parts)):
        skipped["gaps in discontinuous spans, which are read as whole spans"] += 1
    return parts[0][0], max(end for _, end in parts)


def join_words(words: Iterable[str]) -> tuple[str, tuple[Token, ...]]:
    """The text that has one space between the words, and its tokens."""
    words, tokens, start = list(words), [], 0
    for word in words:
        tokens.append(Token(start, start + len(word)))
        start += len(word) + 1
    return " ".join(words), tuple(tokens)
