"""Formats that list words, and mark spans by their positions: ASTE, SpERT, and MPQA for role labelling."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from cclm.corpora.assembly import Link, Skipped, around, arrange, assemble
from cclm.corpora.formats.conll import tagged_spans
from cclm.corpora.formats.fields import Record, doc_of, objects, take, unknown
from cclm.corpora.types import Sentence, Span, Token
from cclm.errors import Error

ASTE_MARK = "####"
_POSITIONS = r"\[(\d{1,9}(?:,\d{1,9})*)\]"
_TRIPLET = re.compile(rf"""\({_POSITIONS},{_POSITIONS},['"](POS|NEG|NEU)['"]\)""")
_POLARITIES = {"POS": "positive", "NEG": "negative", "NEU": "neutral"}
_ROLES = {"DSE": "opinion", "AGENT": "holder", "TARGET": "target"}


class _Words:
    def __init__(self, place: str, words: list[Any], skipped: Skipped) -> None:
        if not all(isinstance(word, str) for word in words):
            raise Error(f"{place}: expected a list of words, not {words!r:.60}")
        kept = {position: word for position, word in enumerate(words) if word.strip()}
        starts = accumulate((len(word) + 1 for word in kept.values()), initial=0)
        self.at = {at: Token(start, start + len(word)) for (at, word), start in zip(kept.items(), starts)}
        self.text, self.tokens = " ".join(kept.values()), tuple(self.at.values())
        self.count, self.skipped = len(words), skipped
        skipped["blank words"] += len(words) - len(kept)

    def span(self, place: str, positions: Iterable[int], label: str, extra: Mapping[str, Any]) -> Span | None:
        parts = []
        for position in positions:
            if not 0 <= position < self.count:
                raise Error(f"{place}: there is no word {position} among {self.count} words, counted from 0")
            parts += [self.at[position][:2]] if position in self.at else []
        self.skipped["spans that are empty"] += not parts
        return around(self.text, parts, label, extra) if parts else None

    def links(self, head: Span | None, label: str, child: Span | None, extra: Record) -> list[Link]:
        self.skipped["relations with an end that is no span of their text"] += not (head and child)
        return [Link(head, label, child, extra)] if head and child else []

    def fields(self, place: str, record: Record, default_id: str, *known: str) -> dict[str, Any]:
        return {
            "id": take(place, record, "id", str, int, default=default_id),
            "text": self.text,
            "tokens": self.tokens,
            "doc": doc_of(place, record),
            "extra": unknown(record, "texts", self.skipped, "id", "doc", *known),
        }


def aste(lines: Iterable[tuple[str, str]], prefix: str, skipped: Skipped) -> Iterator[Sentence]:
    """Lines such as `Great screen####[([1], [0], 'POS')]`: the target's words, the opinion's, a polarity."""
    for number, (place, line) in enumerate(lines, 1):
        text, mark, listed = line.rpartition(ASTE_MARK)
        listed = "".join(listed.split())
        if not mark or not re.fullmatch(r"\[,*\]", _TRIPLET.sub("", listed)):
            raise Error(f"{place}: expected words, then {ASTE_MARK}, then a list such as [([1], [0], 'POS')]")
        words, links = _Words(place, re.findall(r"[^ \t]+", text), skipped), []
        for target, opinion, polarity in _TRIPLET.findall(listed):
            extra = {"polarity": _POLARITIES[polarity]}
            head = words.span(place, map(int, opinion.split(",")), "opinion", extra)
            child = words.span(place, map(int, target.split(",")), "target", {})
            links += words.links(head, "target", child, extra)
        yield assemble(f"{prefix}{number}", words.text, (), links, skipped, tokens=words.tokens)


def is_orl(record: Record) -> bool:
    return "sentences" in record and "orl" in record and "text" not in record


def orl(place: str, record: Record, default_id: str, skipped: Skipped) -> Sentence:
    """Rows of an opinion's first and last word, its argument's, and the role."""
    words, spans, links = _Words(place, take(place, record, "sentences", list), skipped), [], []
    for row in take(place, record, "orl", list):
        match row:
            case [int(a), int(b), int(c), int(d), str(kind)] if (
                kind in _ROLES and 0 <= a <= b < words.count and 0 <= c <= d < words.count
            ):
                head = words.span(place, range(a, b + 1), "opinion", {})
                spans += [head] if head else []
                if (role := _ROLES[kind]) != "opinion":
                    links += words.links(head, role, words.span(place, range(c, d + 1), role, {}), {})
            case _:
                raise Error(
                    f'{place}: "orl" has {row!r:.60}, but expected the first and last word of an opinion and '
                    f"of its argument, below {words.count}, then DSE, AGENT or TARGET"
                )
    fields = words.fields(place, record, default_id, "sentences", "orl")
    return assemble(spans=spans, links=links, skipped=skipped, **fields)


def is_spert(record: Record) -> bool:
    return "tokens" in record and "text" not in record and "spans" not in record


def spert(place: str, record: Record, default_id: str, skipped: Skipped) -> Sentence:
    """Entities by their words, end exclusive, or as a tag for each word; relations by their entities."""
    words = _Words(place, take(place, record, "tokens", list), skipped)
    key = "tags" if "tags" in record and "entities" not in record else "entities"
    spans, links = [], []
    if key == "tags":
        if len(tags := take(place, record, key, list)) != words.count:
            raise Error(f"{place}: there are {len(tags)} tags for {words.count} words")
        spans = [
            words.span(place, range(*at), label, {}) for at, label in tagged_spans(map(str, tags), place)
        ]
    for at, each in objects(place, record, "entities"):
        positions = range(take(at, each, "start", int), take(at, each, "end", int))
        extra = unknown(each, "spans", skipped, "start", "end", "type")
        spans.append(words.span(at, positions, take(at, each, "type", str), extra))
    for at, each in objects(place, record, "relations"):
        head, tail = take(at, each, "head", int), take(at, each, "tail", int)
        if not 0 <= min(head, tail) <= max(head, tail) < len(spans):
            raise Error(f"{at}: joins entities {head} and {tail}, but there are {len(spans)}, counted from 0")
        extra = unknown(each, "relations", skipped, "head", "tail", "type")
        links += words.links(spans[head], take(at, each, "type", str), spans[tail], extra)
    fields = words.fields(place, record, default_id, "tokens", key, "relations")
    return arrange(spans=filter(None, spans), links=links, **fields)
