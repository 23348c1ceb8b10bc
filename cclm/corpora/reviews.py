"""Review corpora: ASTE triplets (Xu et al., 2020) and SemEval 2022 structured sentiment (Barnes et al.)."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cclm.corpora.builder import Link, Skipped, assemble, join_words
from cclm.corpora.fields import objects, take
from cclm.corpora.offsets import Locator
from cclm.corpora.types import Sentence, Span, Token
from cclm.errors import Error

ASTE_MARK = "####"
_POSITIONS = r"\[(\d{1,9}(?:,\d{1,9})*)\]"
_TRIPLET = re.compile(rf"""\({_POSITIONS},{_POSITIONS},['"](POS|NEG|NEU)['"]\)""")
_POLARITIES = {"POS": "positive", "NEG": "negative", "NEU": "neutral"}


def aste(lines: Iterable[tuple[str, str]], prefix: str) -> Iterator[Sentence]:
    """Lines such as `Great screen####[([1], [0], 'POS')]`: the target's words, the opinion's, a polarity."""
    for number, (place, line) in enumerate(lines, 1):
        words, mark, listed = line.rpartition(ASTE_MARK)
        listed = "".join(listed.split())
        if not mark or not re.fullmatch(r"\[,*\]", _TRIPLET.sub("", listed)):
            raise Error(f"{place}: expected words, then {ASTE_MARK}, then a list such as [([1], [0], 'POS')]")
        text, tokens = join_words(words.split())
        links = []
        for target, opinion, polarity in _TRIPLET.findall(listed):
            extra = {"polarity": _POLARITIES[polarity]}
            head = Span(*_words(place, opinion, tokens), "opinion", extra)
            links.append(Link(head, "target", Span(*_words(place, target, tokens), "target"), extra))
        yield assemble(f"{prefix}{number}", text, (), links, tokens=tokens)


def _words(place: str, listed: str, tokens: tuple[Token, ...]) -> tuple[int, int]:
    positions = [int(position) for position in listed.split(",")]
    if max(positions) >= len(tokens):
        raise Error(f"{place}: there is no word {max(positions)} among {len(tokens)} words, counted from 0")
    return tokens[min(positions)].start, tokens[max(positions)].end


def _around(text: str, parts: list[tuple[int, int]], label: str, extra: Mapping[str, str]) -> Span:
    """One span around all parts. Its `gaps`, counted from its start, are where words lie between them."""
    (start, end), gaps = min(parts), []
    for part_start, part_end in sorted(parts):
        if text[end:part_start].strip():
            gaps.append([end - start, part_start - start])
        end = max(end, part_end)
    return Span(start, end, label, {**extra, "gaps": gaps} if gaps else extra)


def is_semeval(record: Mapping[str, Any]) -> bool:
    return "sent_id" in record and "opinions" in record and "spans" not in record


def semeval(place: str, record: Mapping[str, Any], default_id: str, skipped: Skipped) -> Sentence:
    locator = Locator(take(place, record, "text", str))

    def span(at: str, opinion: Mapping[str, Any], key: str, label: str, **extra: str) -> Span | None:
        match take(at, opinion, key, list, default=[[], []]):
            case [list(), []]:
                return None
            case [list(), list(listed)] if all(
                re.fullmatch(r"-?\d{1,12}:-?\d{1,12}", str(x)) for x in listed
            ):
                parts = [(int(start), int(end)) for start, end in (each.split(":") for each in listed)]
                if parts := [locator.checked(at, a, b) for a, b in parts if 0 <= a < b <= len(locator.text)]:
                    return _around(locator.text, parts, label, extra)
                skipped["spans that are empty or outside their sentence"] += 1
                return None
        raise Error(f'{at}: "{key}" must hold texts and their offsets, such as [["room"], ["4:8"]]')

    spans, links = [], []
    for at, opinion in objects(place, record, "opinions"):
        given = {key.lower(): take(at, opinion, key, str, default="") for key in ("Polarity", "Intensity")}
        extra = {key: value.lower() for key, value in given.items() if value}
        if not (head := span(at, opinion, "Polar_expression", "opinion", **extra)):
            skipped["opinions with no expression"] += 1
            continue
        spans.append(head)
        for key, role in ("Source", "holder"), ("Target", "target"):
            if child := span(at, opinion, key, role):
                links.append(Link(head, role, child, extra))
    name = take(place, record, "sent_id", str, int)
    # An id is the document's name and the sentence's numbers, which keeps a review within one fold.
    doc = re.sub(r"^(\d+)-\d+-\d+$|-\d{1,9}$", r"\1", str(name))
    return assemble(name, locator.text, spans, links, doc=doc)
