"""CSV for spreadsheets: one opinion a row, with its holders and targets beside it."""

import csv
import io
from collections.abc import Iterable
from typing import IO

from cclm.corpora.segmentation import origin
from cclm.corpora.types import Sentence

_ROLES = ("holder", "target")
_FORMULA_SIGNS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def write(sentences: Iterable[Sentence], file: IO[bytes]) -> None:
    """In a corpus of another task, a row is a span that heads a relation or is in none."""
    sentences = list(sentences)
    roles = sorted({*_ROLES} | {each.label for sentence in sentences for each in sentence.relations})
    rows: list[list[object]] = [
        ["id", "doc", "label", "opinion", *roles, "polarity", "score", "start", "end", "text", "record_id"]
    ]
    for sentence in sentences:
        arguments: dict[int, dict[str, list[str]]] = {}
        for each in sentence.relations:
            child = sentence.text_of(sentence.spans[each.child])
            arguments.setdefault(each.head, {}).setdefault(each.label, []).append(child)
        record, offset = origin(sentence) or (sentence.id, 0)  # offsets point into the original text
        children = {each.child for each in sentence.relations}
        for position, span in enumerate(sentence.spans):
            if position in arguments or not (position in children or span.label in _ROLES):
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
    table = io.StringIO()
    csv.writer(table, quoting=csv.QUOTE_NONNUMERIC).writerows([map(_cell, row) for row in rows])
    file.write(table.getvalue().encode("utf-8-sig"))  # without the mark, Excel garbles accents


def _cell(value: object) -> object:
    if isinstance(value, int | float):
        return value
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) or text.startswith(("\t", "\r")) else text
