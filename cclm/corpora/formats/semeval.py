"""The JSON of SemEval 2022 task 10: each sentence with its opinions, as tuples."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import IO, Any

import orjson

from cclm.corpora import segmentation
from cclm.corpora.assembly import Link, Skipped, around, arrange
from cclm.corpora.formats.fields import Record, doc_of, objects, others, take, unknown
from cclm.corpora.offsets import Locator
from cclm.corpora.opinion_schema import EXPRESSION, QUALITIES, ROLES, Opinion, opinions
from cclm.corpora.types import Sentence, Span
from cclm.errors import Error

_KEYS = ("Source", "Target", "Polar_expression", "Polarity", "Intensity")
_Arguments = dict[Span | None, list[Span | None]]  # each holder's targets; None is one that is not stated


def matches(record: Record) -> bool:
    return "sent_id" in record and "opinions" in record and "spans" not in record


def read(place: str, record: Record, default_id: str, skipped: Skipped) -> Sentence:
    locator = Locator(take(place, record, "text", str))
    unique: dict[Span, Span] = {}

    def span(at: str, opinion: Record, key: str, label: str, extra: Record) -> Span | None:
        if not (parts := _parts(at, opinion, key, locator, skipped)):
            return None
        return unique.setdefault(found := around(locator.text, parts, label, extra), found)

    expressions: dict[Span, _Arguments] = {}
    for at, opinion in objects(place, record, "opinions"):
        given = {key: take(at, opinion, key.capitalize(), str, default="") for key in QUALITIES}
        extra = {key: value.lower() for key, value in given.items() if value}
        extra |= unknown(opinion, "spans", skipped, *_KEYS)
        if not (head := span(at, opinion, "Polar_expression", EXPRESSION, extra)):
            skipped["opinions with no expression"] += 1
            continue
        holder, target = (span(at, opinion, key, role, {}) for key, role in zip(_KEYS, ROLES))
        if target in (targets := expressions.setdefault(head, {}).setdefault(holder, [])):
            skipped["opinions that are listed twice"] += 1
        else:
            targets.append(target)
    spans, links = [], []
    for expression, arguments in expressions.items():
        extra = {key: expression.extra[key] for key in QUALITIES if key in expression.extra}
        for children in _products(arguments):
            spans.append(replace(expression))
            links += [Link(spans[-1], child.label, child, extra) for child in children if child]
    name = take(place, record, "sent_id", str, int)
    extra = unknown(record, "texts", skipped, "sent_id", "doc", "text", "opinions")
    return arrange(name, locator.text, spans, links, doc=doc_of(place, record) or _doc(name), extra=extra)


def _doc(id: str | int) -> str:
    """An id is the document's name and the sentence's numbers, which keeps a review within one fold."""
    return re.sub(r"^(\d+)-\d+-\d+$|-\d{1,9}$", r"\1", str(id))


def _parts(
    place: str, opinion: Record, key: str, locator: Locator, skipped: Skipped
) -> list[tuple[int, int]]:
    match take(place, opinion, key, list, default=None) or [[], []]:
        case [list(quotes), list(listed)] if all(
            re.fullmatch(r"-?\d{1,12}:-?\d{1,12}", str(x)) for x in listed
        ):
            skipped["quotations with no offsets of their own"] += len(quotes) * (len(quotes) != len(listed))
            parts = []
            for number, each in enumerate(listed):
                start, end = map(int, each.split(":"))
                quote = str(quotes[number]) if len(quotes) == len(listed) else None
                try:
                    parts.append(locator.reconciled(place, (start, end), quote, skipped))
                except Error:
                    skipped["spans or parts that are empty or outside their sentence"] += 1
            return parts
    raise Error(f'{place}: "{key}" must hold texts and their offsets, such as [["room"], ["4:8"]]')


def _products(arguments: _Arguments) -> list[list[Span | None]]:
    """Groups in which every holder goes with every target. Each needs its own copy of the expression."""
    groups: dict[tuple[bool, frozenset[Span | None]], list[Span | None]] = {}
    for holder, targets in arguments.items():
        for some in [each for each in targets if each], [each for each in targets if not each]:
            if some:
                groups.setdefault((holder is None, frozenset(some)), [*some]).append(holder)
    return list(groups.values())


def write(sentences: Iterable[Sentence], file: IO[bytes], skipped: Skipped) -> None:
    file.write(b"[")
    for number, sentence in enumerate(_uncut(sentences)):
        _count_losses(sentence, skipped)
        listed = [_record(sentence.text, each) for each in opinions(_in_whole_words(sentence, skipped))]
        record = {"sent_id": sentence.id, "text": sentence.text, "opinions": listed}
        record |= others(sentence.extra, *record)
        record |= {} if sentence.doc in (None, _doc(sentence.id)) else {"doc": sentence.doc}
        file.write((b",\n" if number else b"") + orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY))
    file.write(b"]\n")


def _count_losses(sentence: Sentence, skipped: Skipped) -> None:
    spans = sentence.spans
    links = [
        each for each in sentence.relations if spans[each.head].label == EXPRESSION and each.label in ROLES
    ]
    arguments = {each.child for each in links}
    rest = [position for position, span in enumerate(spans) if span.label != EXPRESSION]
    skipped["spans that are no part of an opinion"] += sum(position not in arguments for position in rest)
    skipped["relations that are no part of an opinion"] += len(sentence.relations) - len(links)
    skipped["tokens"] += len(sentence.tokens)
    for each in links:
        skipped["labels of arguments, which take their role's"] += spans[each.child].label != each.label
        skipped.keys_of("relations", others(each.extra, *QUALITIES))
    for position in arguments.intersection(rest):
        skipped.keys_of("spans", others(spans[position].extra, "gaps"))


def _in_whole_words(sentence: Sentence, skipped: Skipped) -> Sentence:
    """Predicted spans reach to the next white space: the task's scorer misreads an offset inside a word."""
    words = [match.span() for match in re.finditer(r"\S+", sentence.text)]

    def widened(span: Span) -> Span:
        touched = [(start, end) for start, end in words if start < span.end and span.start < end]
        if not touched or "score" not in span.extra or "gaps" in span.extra:
            return span
        whole = replace(span, start=touched[0][0], end=touched[-1][1])
        skipped["edges of predicted spans, which are widened to whole words"] += whole != span
        return whole

    return replace(sentence, spans=tuple(map(widened, sentence.spans)))


def _uncut(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """A long sentence that was cut up is put together under its own id. A document stays in sentences."""
    for name, group in groupby(sentences, lambda sentence: str(sentence.id).rpartition(":")[0]):
        some = list(group)
        yield from some if name in ("", some[0].doc) else segmentation.join(some, " ")


def _record(text: str, opinion: Opinion) -> dict[str, Any]:
    spans = [[[text[a:b] for a, b in each], [f"{a}:{b}" for a, b in each]] for each in opinion[:3]]
    labels = [label and label.capitalize() for label in opinion[3:5]]
    return dict(zip(_KEYS, spans + labels)) | others(opinion.extra, *_KEYS)
