"""cclm's own corpus format: one sentence a line."""

from collections.abc import Iterable
from typing import IO

import orjson

from cclm.corpora.assembly import Skipped
from cclm.corpora.formats.fields import RESERVED, Record, doc_of, objects, others, take
from cclm.corpora.offsets import check_offsets
from cclm.corpora.types import Relation, Sentence, Span, Token
from cclm.errors import Error


def from_dict(record: Record, place: str = "sentence", default_id: str | int = "1") -> Sentence:
    """Check one line of a corpus. Errors start with `place`."""
    text = take(place, record, "text", str)
    spans = tuple(_span(at, span, text) for at, span in objects(place, record, "spans"))
    return Sentence(
        id=take(place, record, "id", str, int, default=default_id),
        text=text,
        spans=spans,
        relations=tuple(_relation(at, each, len(spans)) for at, each in objects(place, record, "relations")),
        tokens=_tokens(place, record, text),
        doc=doc_of(place, record),
        extra=others(record, *RESERVED["texts"]),
    )


def read(place: str, record: Record, default_id: str, skipped: Skipped) -> Sentence:
    sentence = from_dict(record, place, default_id)
    for span in sentence.spans:
        if (
            isinstance(quote := span.extra.get("text"), str)
            and quote.split() != sentence.text_of(span).split()
        ):
            skipped["quotations that disagree with their offsets, which are followed"] += 1
    return sentence


def _offsets(place: str, record: Record, text: str) -> tuple[int, int]:
    start, end = take(place, record, "start", int), take(place, record, "end", int)
    check_offsets(place, start, end, text)
    return start, end


def _span(place: str, record: Record, text: str) -> Span:
    start, end = _offsets(place, record, text)
    return Span(start, end, take(place, record, "label", str), others(record, "start", "end", "label"))


def _relation(place: str, record: Record, span_count: int) -> Relation:
    head, child = take(place, record, "head", int), take(place, record, "child", int)
    for key, position in ("head", head), ("child", child):
        if not 0 <= position < span_count:
            raise Error(f'{place}: "{key}" is {position}, but there are {span_count} spans, counted from 0')
    return Relation(head, child, take(place, record, "label", str), others(record, "head", "child", "label"))


def _tokens(place: str, record: Record, text: str) -> tuple[Token, ...]:
    tokens: list[Token] = []
    for at, each in objects(place, record, "tokens"):
        start, end = _offsets(at, each, text)
        if tokens and start < tokens[-1].end:
            raise Error(f"{at}: starts at {start}, before the previous token ends at {tokens[-1].end}")
        head = take(at, each, "head", int, default=None)
        if head is not None and not 0 <= head < len(record["tokens"]):
            raise Error(
                f'{at}: "head" is {head}, but there are {len(record["tokens"])} tokens, counted from 0'
            )
        tag, pos, lemma, dep = (take(at, each, k, str, default=None) for k in ("tag", "pos", "lemma", "dep"))
        tokens.append(Token(start, end, tag, pos, lemma, head, dep))
    check_heads(place, tokens)
    return tuple(tokens)


def check_heads(place: str, tokens: list[Token]) -> None:
    """Refuse heads that run in a circle: whatever climbs the tree would never stop."""
    reached_from = [-1] * len(tokens)
    for first in range(len(tokens)):
        position: int | None = first
        while position is not None and reached_from[position] < 0:
            reached_from[position] = first
            head = tokens[position].head
            position = None if head == position else head
        if position is not None and reached_from[position] == first:
            raise Error(f"{place}: the heads of token {position} run in a circle; a root is its own head")


def write(sentences: Iterable[Sentence], file: IO[bytes], skipped: Skipped | None = None) -> None:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    for sentence in sentences:
        file.write(orjson.dumps(sentence.to_dict(), option=options))
