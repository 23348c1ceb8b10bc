"""Opinions as SemEval 2022's tuples of holder, target, expression and polarity, and its file format."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, product
from typing import IO, Any, NamedTuple

import orjson

from cclm.corpora import segmentation
from cclm.corpora.builder import Link, Skipped, assemble
from cclm.corpora.fields import objects, take
from cclm.corpora.offsets import Locator
from cclm.corpora.types import Sentence, Span
from cclm.errors import Error

Parts = tuple[tuple[int, int], ...]  # none for an argument that is not stated


class Opinion(NamedTuple):
    holder: Parts
    target: Parts
    expression: Parts
    polarity: str | None
    intensity: str | None


def opinions(sentence: Sentence) -> Iterator[Opinion]:
    """One for each holder with each target of each expression. A link's own polarity comes first."""
    for position, span in enumerate(sentence.spans):
        if span.label != "opinion":
            continue
        links = [link for link in sentence.relations if link.head == position]
        holders, targets = (
            [
                (parts(sentence, sentence.spans[link.child]), link.extra)
                for link in links
                if link.label == role
            ]
            or [((), {})]
            for role in ("holder", "target")
        )
        for (holder, of_holder), (target, of_target) in product(holders, targets):
            said = {**span.extra, **of_holder, **of_target}
            polarity, intensity = (
                str(said[k]).lower() if said.get(k) else None for k in ("polarity", "intensity")
            )
            yield Opinion(holder, target, parts(sentence, span), polarity, intensity)


def parts(sentence: Sentence, span: Span) -> Parts:
    """The span without its `gaps`, which count from its start so that it can be moved."""
    try:
        edges = [
            span.start,
            *(span.start + at for a, b in span.extra.get("gaps", ()) for at in (a, b)),
            span.end,
        ]
    except (TypeError, ValueError):
        edges = []
    if not edges or edges != sorted(set(edges)) or not all(type(edge) is int for edge in edges):
        raise Error(
            f"sentence '{sentence.id}': \"gaps\" must list [start, end] pairs inside their span, in order"
        )
    return tuple(zip(edges[::2], edges[1::2]))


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


def read(place: str, record: Mapping[str, Any], default_id: str, skipped: Skipped) -> Sentence:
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


def write(sentences: Iterable[Sentence], file: IO[bytes]) -> None:
    file.write(b"[")
    for number, sentence in enumerate(_uncut(sentences)):
        listed = [_record(sentence.text, opinion) for opinion in opinions(_in_whole_words(sentence))]
        record = {"sent_id": sentence.id, "text": sentence.text, "opinions": listed}
        file.write((b",\n" if number else b"") + orjson.dumps(record))
    file.write(b"]\n")


def _in_whole_words(sentence: Sentence) -> Sentence:
    """Predicted spans reach to the next white space: the task's scorer misreads an offset inside a word."""
    words = [match.span() for match in re.finditer(r"\S+", sentence.text)]

    def widened(span: Span) -> Span:
        touched = [(start, end) for start, end in words if start < span.end and span.start < end]
        if not touched or "score" not in span.extra or "gaps" in span.extra:
            return span
        return replace(span, start=touched[0][0], end=touched[-1][1])

    return replace(sentence, spans=tuple(map(widened, sentence.spans)))


def _uncut(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """A long sentence that was cut up is put together under its own id. A document stays in sentences."""
    for name, group in groupby(sentences, lambda sentence: str(sentence.id).rpartition(":")[0]):
        some = list(group)
        if name in ("", some[0].doc):
            yield from some
        else:
            yield from (
                replace(whole, text=whole.text.replace("\n", " ")) for whole in segmentation.join(some)
            )


def _record(text: str, opinion: Opinion) -> dict[str, Any]:
    spans = [[[text[a:b] for a, b in each], [f"{a}:{b}" for a, b in each]] for each in opinion[:3]]
    labels = [label and label.capitalize() for label in opinion[3:]]
    return dict(zip(("Source", "Target", "Polar_expression", "Polarity", "Intensity"), spans + labels))
