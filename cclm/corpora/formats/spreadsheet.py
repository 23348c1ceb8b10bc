"""CSV for spreadsheets: one span a row, with the spans that it links to beside it."""

import csv
import io
from collections.abc import Iterable
from typing import IO

from cclm.corpora.assembly import Skipped
from cclm.corpora.formats.fields import others
from cclm.corpora.segmentation import origin
from cclm.corpora.tuples import EXPRESSION, ROLES
from cclm.corpora.types import Sentence

_FORMULA_SIGNS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def write(sentences: Iterable[Sentence], file: IO[bytes], skipped: Skipped) -> None:
    """A row is a span that heads a relation or is in none.

    A corpus of opinions has the same columns whatever was found in it, and its arguments head no row.
    """
    sentences = list(sentences)
    labels = {span.label for sentence in sentences for span in sentence.spans}
    of_opinions = not labels or not labels.isdisjoint([EXPRESSION, *ROLES])
    head, usual = (EXPRESSION, ROLES) if of_opinions else ("span", ())
    roles = sorted({*usual} | {each.label for sentence in sentences for each in sentence.relations})
    rows: list[list[object]] = [
        ["id", "doc", "label", head, *roles, "polarity", "score", "start", "end", "text", "record_id"]
    ]
    for sentence in sentences:
        arguments: dict[int, dict[str, list[str]]] = {}
        for each in sentence.relations:
            child = sentence.text_of(sentence.spans[each.child])
            arguments.setdefault(each.head, {}).setdefault(each.label, []).append(child)
        record, offset = origin(sentence) or (sentence.id, 0)  # offsets point into the original text
        children = {each.child for each in sentence.relations}
        before = len(rows)
        for position, span in enumerate(sentence.spans):
            if position in arguments or not (position in children or span.label in usual):
                filled = [" | ".join(arguments.get(position, {}).get(role, ())) for role in roles]
                rest = (
                    span.extra.get("polarity"),
                    span.extra.get("score"),
                    offset + span.start,
                    offset + span.end,
                    sentence.text,
                    sentence.extra.get("record_id", record),
                )
                rows.append([sentence.id, sentence.doc, span.label, sentence.text_of(span), *filled, *rest])
                skipped.keys_of("spans", others(span.extra, "polarity", "score"))
            elif position in children:
                skipped.keys_of("linked spans", span.extra)
            else:
                skipped["spans that are linked to nothing"] += 1
        skipped["sentences with no row"] += len(rows) == before
        skipped["tokens"] += len(sentence.tokens)
        skipped.keys_of("texts", others(sentence.extra, "offset", "record_id"))
        for each in sentence.relations:
            shown = sentence.spans[each.head].extra
            skipped.keys_of(
                "relations", (key for key, value in each.extra.items() if shown.get(key) != value)
            )
            skipped["labels of linked spans"] += sentence.spans[each.child].label != each.label
    table = io.StringIO()
    csv.writer(table, quoting=csv.QUOTE_NONNUMERIC).writerows([map(_cell, row) for row in rows])
    file.write(table.getvalue().encode("utf-8-sig"))  # without the mark, Excel garbles accents


def _cell(value: object) -> object:
    if isinstance(value, int | float):
        return value
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) or text.startswith(("\t", "\r")) else text
