"""The JSON that annotation tools export: Label Studio, doccano and Prodigy. One record is one text."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from cclm.corpora.builder import Link, Skipped, assemble
from cclm.corpora.fields import doc_of, objects, others, take
from cclm.corpora.offsets import Locator, likeliest
from cclm.corpora.types import Sentence, Span, Token
from cclm.errors import Error

Record = Mapping[str, Any]


def _lists_objects_with(value: object, *keys: str) -> bool:
    return isinstance(value, list) and any(isinstance(v, dict) and all(k in v for k in keys) for v in value)


def _ends(place: str, record: Record, spans: Mapping[Any, list[Span]]) -> Iterator[tuple[Span, Span]]:
    """The spans that a relation joins by `from_id` and `to_id`."""
    source, target = (take(place, record, key, str, int) for key in ("from_id", "to_id"))
    for name in source, target:
        if name not in spans:
            raise Error(f"{place}: no span has the id {name!r}")
    return ((head, child) for head in spans[source] for child in spans[target])


def _labels(place: str, record: Record) -> list[str]:
    labels = take(place, record, "labels", list, default=[])
    if not all(isinstance(label, str) for label in labels):
        raise Error(f'{place}: "labels" must be a list of names')
    return labels


def is_label_studio(record: Record) -> bool:
    if "text" not in record and isinstance(record.get("data"), dict):
        return True
    return "spans" not in record and (
        "annotation_id" in record or any(_lists_objects_with(v, "start", "labels") for v in record.values())
    )


def label_studio(place: str, record: Record, default_id: str, skipped: Skipped) -> Sentence | None:
    """A task of the JSON export, or of JSON-MIN, which has no relations."""
    if isinstance(data := record.get("data"), dict):
        key = "completions" if "completions" in record else "annotations"
        done = [(at, each) for at, each in objects(place, record, key) if not each.get("was_cancelled")]
        if not done:
            skipped["tasks that nobody has annotated"] += 1
            return None
        skipped["further annotations of one task"] += len(done) - 1
        at, chosen = max(reversed(done), key=lambda pair: bool(pair[1].get("ground_truth")))
        results = list(objects(at, chosen, "result"))
    else:
        data = record
        fields = [key for key, value in record.items() if _lists_objects_with(value, "start", "labels")]
        results = [(at, {"value": value}) for key in fields for at, value in objects(place, record, key)]

    values = [(at, result, take(at, result, "value", dict, default={})) for at, result in results]
    regions = [(at, result, value) for at, result, value in values if "start" in value and _labels(at, value)]
    locator = Locator(_task_text(place, data, [value for _, _, value in regions]))
    spans: dict[Any, list[Span]] = {}
    for at, result, value in regions:
        part = take(at, value, "start", int), take(at, value, "end", int)
        quote = take(at, value, "text", str, default=None)
        if quote is not None and quote not in locator.text:
            quote = quote.replace("\\n", "\n")  # Label Studio spells out the line breaks of a quotation
        start, end = locator.checked(at, *part) if quote is None else locator.quoted(at, [part], quote)[0]
        name = take(at, result, "id", str, int, default=None)
        spans.setdefault(name, []).extend(Span(start, end, label) for label in _labels(at, value))
    links = []
    for at, result in results:
        if result.get("type") == "relation":
            for source, target in _ends(at, result, spans):
                forward, back = (source, target), (target, source)
                direction = take(at, result, "direction", str, default="right")
                for head, child in {"left": [back], "bi": [forward, back]}.get(direction, [forward]):
                    links += [Link(head, label, child) for label in _labels(at, result) or [child.label]]
    return assemble(
        take(place, record, "id", str, int, default=default_id),
        locator.text,
        [span for group in spans.values() for span in group],
        links,
        doc=doc_of(place, data),
    )


def _task_text(place: str, data: Record, regions: list[Record]) -> str:
    """The field that was annotated. A project may call it anything, and the export does not say which."""
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    if not texts:
        raise Error(f"{place}: the task's data holds no text")

    def fit(key: str) -> tuple[int, bool, int]:
        quotes = sum(str(region.get("text")) in texts[key] for region in regions)
        return quotes, key == "text", len(texts[key])

    return texts[max(texts, key=fit)]


def _doccano_key(record: Record) -> str | None:
    for key in "entities", "label", "labels":
        value = record.get(key)
        if isinstance(value, list) and (
            all(isinstance(each, list) for each in value) or _lists_objects_with(value, "start_offset")
        ):
            return key
    return None


def is_doccano(record: Record) -> bool:
    return "spans" not in record and _doccano_key(record) is not None


def doccano(place: str, record: Record, default_id: str, skipped: Skipped) -> Sentence:
    """Entities as objects, with relations, or as [start, end, label]."""
    locator = Locator(
        take(place, record, "data" if "data" in record and "text" not in record else "text", str)
    )
    key, names = str(_doccano_key(record)), ("start_offset", "end_offset", "label")
    listed = [dict(zip(names, each)) if isinstance(each, list) else each for each in record[key]]
    entities = list(objects(place, {key: listed}, key))
    parts = [
        (take(at, each, "start_offset", int), take(at, each, "end_offset", int)) for at, each in entities
    ]
    reading = likeliest(locator.text, parts, locator.readings)
    spans: dict[Any, list[Span]] = {}
    for (at, entity), (start, end) in zip(entities, parts):
        span = Span(*locator.checked(at, reading(start), reading(end)), take(at, entity, "label", str))
        spans.setdefault(take(at, entity, "id", str, int, default=None), []).append(span)
    links = [
        Link(head, take(at, relation, "type", str), child)
        for at, relation in objects(place, record, "relations")
        for head, child in _ends(at, relation, spans)
    ]
    return assemble(
        take(place, record, "id", str, int, default=default_id),
        locator.text,
        [span for group in spans.values() for span in group],
        links,
        doc=doc_of(place, record),
        extra=others(record, "id", "doc", "text", "data", key, "relations", "tokens", "Comments"),
    )


def is_prodigy(record: Record) -> bool:
    return (
        "_task_hash" in record
        or record.get("answer") in ("accept", "reject", "ignore")
        or _lists_objects_with(record.get("relations"), "head_span")
    )


def prodigy(place: str, record: Record, default_id: str, skipped: Skipped) -> Sentence | None:
    """A line of `prodigy db-out`. There, a relation's `head` and `child` count tokens, not spans."""
    if record.get("answer", "accept") != "accept":
        skipped["tasks that were rejected or ignored"] += 1
        return None
    locator = Locator(take(place, record, "text", str))

    def span(at: str, each: Record, default_label: str) -> Span:
        start, end = locator.checked(at, take(at, each, "start", int), take(at, each, "end", int))
        return Span(start, end, take(at, each, "label", str, default=default_label))

    spans = [span(at, each, "span") for at, each in objects(place, record, "spans")]
    tokens = [span(at, each, "token") for at, each in objects(place, record, "tokens")]

    def end_of(at: str, relation: Record, side: str) -> Span:
        if f"{side}_span" in relation:
            return span(at, take(at, relation, f"{side}_span", dict), "token")
        if not 0 <= (position := take(at, relation, side, int)) < len(tokens):
            raise Error(f'{at}: "{side}" is token {position}, but there are {len(tokens)} tokens')
        token = tokens[position]
        return next((each for each in spans if each.start <= token.start < each.end), token)

    links = [
        Link(end_of(at, each, "head"), take(at, each, "label", str), end_of(at, each, "child"))
        for at, each in objects(place, record, "relations")
    ]
    words = [
        Token(token.start, token.end) for token in tokens if locator.text[token.start : token.end].strip()
    ]
    return assemble(
        take(place, record, "id", str, int, default=default_id),
        locator.text,
        spans,
        links,
        tokens=tuple(words) if all(a.end <= b.start for a, b in pairwise(words)) else (),
        doc=doc_of(place, record),
        extra={"meta": record["meta"]} if record.get("meta") else {},
    )
