"""Label Studio's exports: JSON, with a record for each task, and JSON-MIN, with one for each annotation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cclm.corpora.assembly import Skipped
from cclm.corpora.formats.fields import Record, doc_of, lists_objects_with, objects, others, take, unknown
from cclm.corpora.formats.standoff import Standoff
from cclm.corpora.types import Sentence
from cclm.errors import Error

_BOOKKEEPING = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time")
_POSITION = ("start", "end", "text", "labels")


class _Result(NamedTuple):
    place: str
    record: Record
    value: Record
    tag: str  # of the labelling interface, which shows one field of the data under any name

    @property
    def is_region(self) -> bool:
        """Regions of HTML, paragraphs, images and sound are not counted in characters."""
        offsets = [self.value.get("start"), self.value.get("end")]
        whole = all(type(each) is int or (type(each) is float and each.is_integer()) for each in offsets)
        return whole and "original_length" not in self.record and "startOffset" not in self.value


class _Task(NamedTuple):
    place: str
    id: str | int
    data: Record
    results: list[_Result]


def matches(record: Record) -> bool:
    if "text" not in record and isinstance(record.get("data"), dict):
        return True
    return "spans" not in record and (
        "annotation_id" in record or any(lists_objects_with(v, "start", "labels") for v in record.values())
    )


def read(records: Sequence[tuple[str, Record]], prefix: str, skipped: Skipped) -> Iterator[Sentence]:
    """A sentence for each annotated field of each task."""
    numbered = any("annotation_id" in record for _, record in records)
    tasks = []
    for number, (place, record) in enumerate(records, 1):
        id = take(place, record, "id", str, int, default=f"{prefix}{number}")
        if isinstance(record.get("data"), dict):
            task = _task(place, id, record, skipped)
        else:
            task = _minimal_task(place, id, record)
            task = task if task.results or record.get("annotation_id") is not None or not numbered else None
        skipped["tasks that nobody has annotated"] += task is None
        tasks += [task] if task else []
    fits = Counter(pair for task in tasks for pair in _fits(task))
    tags = list(dict.fromkeys(each.tag for task in tasks for each in task.results if each.is_region))
    for task in tasks:
        yield from _sentences(task, _fields(task, tags, fits), skipped)


def _task(place: str, id: str | int, record: Record, skipped: Skipped) -> _Task | None:
    for key in "predictions", "drafts":
        skipped[key] += len(take(place, record, key, list, default=()))
    listed = list(objects(place, record, "completions" if "completions" in record else "annotations"))
    if not (done := [(at, each) for at, each in listed if not each.get("was_cancelled")]):
        return None
    skipped["further annotations of one task"] += len(listed) - 1
    at, chosen = max(reversed(done), key=lambda pair: bool(pair[1].get("ground_truth")))
    results = [
        _Result(
            at, each, take(at, each, "value", dict, default={}), take(at, each, "to_name", str, default="")
        )
        for at, each in objects(at, chosen, "result")
    ]
    meta = {"meta": record["meta"]} if record.get("meta") else {}
    return _Task(place, id, {**meta, **record["data"]}, results)


def _minimal_task(place: str, id: str | int, record: Record) -> _Task:
    keys = [key for key, value in record.items() if lists_objects_with(value, "start", "end")]
    results = [
        _Result(at, {"from_name": key}, value, key)
        for key in keys
        for at, value in objects(place, record, key)
    ]
    return _Task(place, id, others(record, *keys, *_BOOKKEEPING), results)


def _fits(task: _Task) -> Iterator[tuple[str, str]]:
    """(tag, field) for each field that holds a region's quotation, and again if at its offsets."""
    for each in task.results:
        if each.is_region and isinstance(quote := each.value.get("text"), str):
            for key, text in task.data.items():
                if isinstance(text, str) and (quote in text or quote.replace("\\n", "\n") in text):
                    yield from [(each.tag, key)] * (1 + text.startswith(quote, int(each.value["start"])))


def _fields(task: _Task, tags: list[str], fits: Counter[tuple[str, str]]) -> dict[str, str]:
    """The field that each tag shows. The export does not say, so the whole file's quotations tell."""
    keys = [key for key, value in task.data.items() if isinstance(value, str) and key != "doc"]
    own, fields = Counter(_fits(task)), {}
    used = {each.tag for each in task.results if each.is_region}
    for tag in tags or [next((each.tag for each in task.results), "")]:
        evidence = {key: (own[tag, key], fits[tag, key], key == tag, key == "text") for key in keys}
        best = max(keys, key=evidence.__getitem__, default="")
        if keys and (any(evidence[best]) or len(keys) == 1):
            fields[tag] = best
    if not fields or not used <= fields.keys():
        cause = f"any of {', '.join(keys)} may be the text; name it 'text'" if keys else "it holds no text"
        raise Error(f"{task.place}: cannot tell what was annotated in the task's data: {cause}")
    return fields


def _sentences(task: _Task, fields: dict[str, str], skipped: Skipped) -> Iterator[Sentence]:
    texts = {key: Standoff(task.data[key], skipped) for key in fields.values()}
    regions: dict[tuple[str, Any], list[_Result]] = {}
    extra = others(task.data, "doc", *texts)
    for each in task.results:
        kind = str(each.record.get("type", "region"))
        if each.is_region:
            offsets = each.value["start"], each.value["end"]
            id = take(each.place, each.record, "id", str, int, default=offsets)
            regions.setdefault((fields[each.tag], id), []).append(each)
        elif len(each.value) == 1 and (name := str(each.record.get("from_name", kind))) not in extra:
            extra[name] = _single(*each.value.values())  # an answer about the whole task
        elif kind != "relation":
            skipped[f"regions and answers of the kind {kind!r}"] += 1
    for (key, id), results in regions.items():
        _add_region(texts[key], id, results, skipped)
    for at, record, _, _ in task.results:
        if record.get("type") == "relation":
            ends = tuple(take(at, record, end, str, int) for end in ("from_id", "to_id"))
            found = max(texts.values(), key=lambda text: ends[0] in text.spans)
            direction = take(at, record, "direction", str, default="right")
            for head, child in {"left": [ends[::-1]], "bi": [ends, ends[::-1]]}.get(direction, [ends]):
                for label in _labels(at, record) or [""]:
                    found.link(head, label, child, {})
    doc, extra = doc_of(task.place, task.data), unknown(extra, "texts", skipped)
    for key, found in texts.items():
        if len(texts) == 1:
            yield found.sentence(task.id, doc=doc, extra=extra)
        else:
            yield found.sentence(f"{task.id}-{key}", doc=doc or str(task.id), extra=extra)


def _add_region(found: Standoff, id: Any, results: list[_Result], skipped: Skipped) -> None:
    """A span for each label. Choices, ratings and notes on the region become keys of those spans."""
    labels, extra, quote = [], {}, None
    for at, record, value, _ in results:
        labels += _labels(at, value)
        answers = others(value, *_POSITION)
        if isinstance(value.get("text"), list):  # what was typed about the region
            answers["text"] = value["text"]
        else:
            quote = take(at, value, "text", str, default=quote)
        for key, answer in answers.items():
            is_own = len(answers) == 1 and "labels" not in value
            extra[str(record.get("from_name", key)) if is_own else key] = _single(answer)
        extra |= {key: record[key] for key in ("score", "meta") if record.get(key) is not None}
    if quote and quote not in found.locator.text:
        quote = quote.replace("\\n", "\n")  # Label Studio spells out the line breaks of a quotation
    at, _, value, _ = results[0]
    if not labels:
        paths = [path for each in results for path in take(at, each.value, "taxonomy", list, default=())]
        labels = ["/".join(map(str, path)) for path in paths if isinstance(path, list)]
    skipped["regions with no label"] += not labels
    extra = unknown(extra, "spans", skipped)
    for label in labels:
        found.add(at, id, [(int(value["start"]), int(value["end"]))], label, extra, quote)


def _single(answer: Any) -> Any:
    return answer[0] if isinstance(answer, list) and len(answer) == 1 else answer


def _labels(place: str, record: Record) -> list[str]:
    labels = take(place, record, "labels", list, default=[])
    if not all(isinstance(label, str) for label in labels):
        raise Error(f'{place}: "labels" must be a list of names')
    return labels
