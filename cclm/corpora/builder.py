"""What the readers share: assembling a sentence, and counting what had to be left out."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from cclm.corpora.types import Relation, Sentence, Span, Token

Skipped = Counter[str]  # by what was skipped, in the plural
Link = tuple[Span, str, Span]


def assemble(
    id: str | int, text: str, spans: Iterable[Span], links: Iterable[Link], **fields: Any
) -> Sentence:
    """A sentence that holds each span and link once, in reading order. Links bring their spans along."""
    links = list(links)
    unique: dict[tuple[int, int, str], Span] = {}
    for span in (*spans, *(end for head, _, child in links for end in (head, child))):
        unique.setdefault(_key(span), span)
    position = {key: number for number, key in enumerate(sorted(unique))}
    pairs = sorted({(position[_key(head)], position[_key(child)], label) for head, label, child in links})
    relations = tuple(Relation(*pair) for pair in pairs)
    return Sentence(id, text, tuple(unique[key] for key in position), relations, **fields)


def _key(span: Span) -> tuple[int, int, str]:
    return span.start, span.end, span.label


def trim(text: str, start: int, end: int) -> tuple[int, int]:
    """The offsets without white space at either end. They are equal if nothing else is there."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def join_words(words: Iterable[str]) -> tuple[str, tuple[Token, ...]]:
    """The text that has one space between the words, and its tokens."""
    words, tokens, start = list(words), [], 0
    for word in words:
        tokens.append(Token(start, start + len(word)))
        start += len(word) + 1
    return " ".join(words), tuple(tokens)
