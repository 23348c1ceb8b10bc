"""The output of `prodigy db-out`. There, a relation's `head` and `child` count tokens, not spans."""

from itertools import pairwise

from cclm.corpora.assembly import Link, Skipped, arrange
from cclm.corpora.formats.fields import Record, doc_of, lists_objects_with, objects, take, unknown
from cclm.corpora.offsets import Locator
from cclm.corpora.types import Sentence, Span, Token
from cclm.errors import Error

_SPAN = ("start", "end", "label", "text", "token_start", "token_end", "answer")
_RELATION = ("head", "child", "label", "head_span", "child_span", "color")
_BOOKKEEPING = ("_input_hash", "_task_hash", "_view_id", "_timestamp", "_session_id", "_annotator_id")


def matches(record: Record) -> bool:
    return (
        "_task_hash" in record
        or record.get("answer") in ("accept", "reject", "ignore")
        or lists_objects_with(record.get("relations"), "head_span")
    )


def read(place: str, record: Record, default_id: str, skipped: Skipped) -> Sentence | None:
    if record.get("answer", "accept") != "accept":
        skipped["tasks that were rejected or ignored"] += 1
        return None
    text = take(place, record, "text", str)
    locator = Locator(text)

    def located(at: str, each: Record) -> tuple[int, int] | None:
        start, end = take(at, each, "start", int), take(at, each, "end", int)
        quote = take(at, each, "text", str, default=None)
        return None if start == end else locator.reconciled(at, (start, end), quote, skipped)

    spans: list[Span] = []
    by_offsets: dict[tuple[int, int], list[Span]] = {}  # as the file gives them
    for at, each in objects(place, record, "spans"):
        if each.get("answer", "accept") != "accept" or not (part := located(at, each)):
            skipped["spans that are empty or were rejected"] += 1
            continue
        label = take(at, each, "label", str, default=None)
        skipped["empty labels of spans, which become 'span'"] += not label
        spans.append(Span(*part, label or "span", unknown(each, "spans", skipped, *_SPAN)))
        by_offsets.setdefault((each["start"], each["end"]), []).append(spans[-1])
    tokens = [located(at, each) for at, each in objects(place, record, "tokens")]
    added: dict[Span, Span] = {}

    def end_of(at: str, relation: Record, side: str) -> Span | None:
        """A listed span, or else a token that only relations mark."""
        if given := take(at, relation, f"{side}_span", dict, default=None):
            part, label = located(at, given), take(at, given, "label", str, default=None)
            listed = [
                s for s in by_offsets.get((given["start"], given["end"]), ()) if label in (None, s.label)
            ]
        elif 0 <= (position := take(at, relation, side, int)) < len(tokens):
            part, label = tokens[position], None
            listed = [span for span in spans if part and span.start <= part[0] < span.end]
        else:
            raise Error(f'{at}: "{side}" is token {position}, but there are {len(tokens)} tokens')
        if listed or not part:
            return next(iter(listed), None)
        return added.setdefault(span := Span(*part, label or "token"), span)

    links = []
    for at, each in objects(place, record, "relations"):
        if (head := end_of(at, each, "head")) and (child := end_of(at, each, "child")):
            extra = unknown(each, "relations", skipped, *_RELATION)
            links.append(Link(head, take(at, each, "label", str), child, extra))
        else:
            skipped["relations with an end that is no span of their text"] += 1
    words = tuple(Token(*part) for part in tokens if part and text[slice(*part)].strip())
    if any(one.end > other.start for one, other in pairwise(words)):
        skipped["tokens of texts in which some overlap"] += len(words)
        words = ()
    known = "id", "doc", "text", "spans", "relations", "tokens", "answer", *_BOOKKEEPING
    id = take(place, record, "id", str, int, default=default_id)
    extra = unknown(record, "texts", skipped, *known)
    return arrange(id, text, spans, links, tokens=words, doc=doc_of(place, record), extra=extra)
