"""doccano's JSONL export: entities as objects, with relations, or as [start, end, label]."""

from cclm.corpora.assembly import Skipped
from cclm.corpora.formats.fields import Record, doc_of, lists_objects_with, objects, others, take, unknown
from cclm.corpora.formats.standoff import Standoff
from cclm.corpora.offsets import likeliest
from cclm.corpora.types import Sentence

_ENTITY = ("start_offset", "end_offset", "label")


def _entities_key(record: Record) -> str | None:
    keys = [
        key
        for key in ("entities", "label", "labels", "annotations")
        if isinstance(value := record.get(key), list)
        and (all(isinstance(each, list) for each in value) or lists_objects_with(value, "start_offset"))
    ]
    return max(keys, key=lambda key: bool(record[key]), default=None)


def matches(record: Record) -> bool:
    has_text = "text" in record or isinstance(record.get("data"), str)
    return has_text and "spans" not in record and _entities_key(record) is not None


def read(place: str, record: Record, default_id: str, skipped: Skipped) -> Sentence:
    text_key, key = "text" if "text" in record else "data", str(_entities_key(record))
    text = take(place, record, text_key, str)
    found = Standoff(text, skipped)
    listed = [dict(zip((*_ENTITY, "id"), each)) if isinstance(each, list) else each for each in record[key]]
    entities = list(objects(place, {key: listed}, key))
    parts = [(take(at, e, "start_offset", int), take(at, e, "end_offset", int)) for at, e in entities]
    reading = likeliest(text, parts, found.locator.readings)
    for (at, entity), (start, end) in zip(entities, parts):
        quote = take(at, entity, "text", str, default=None)
        part = (start, end) if quote else (reading(start), reading(end))
        skipped["offsets that cut words, which are recounted for emoji or CRLF"] += part != (start, end)
        id, label = take(at, entity, "id", str, int, default=at), str(take(at, entity, "label", str, int))
        found.add(at, id, [part], label, unknown(entity, "spans", skipped, "id", "text", *_ENTITY), quote)
    for at, relation in objects(place, record, "relations"):
        head, child = (take(at, relation, end, str, int) for end in ("from_id", "to_id"))
        extra = unknown(relation, "relations", skipped, "id", "from_id", "to_id", "type")
        found.link(head, take(at, relation, "type", str, default=None), child, extra)
    rest = record if record.get("Comments") else others(record, "Comments")
    return found.sentence(
        take(place, record, "id", str, int, default=default_id),
        doc=doc_of(place, record),
        extra=unknown(rest, "texts", skipped, "id", "doc", text_key, key, "relations"),
    )
