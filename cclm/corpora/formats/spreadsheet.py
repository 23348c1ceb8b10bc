"""Spans and links as a table: one span a row, with the spans that it links to beside it."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

from cclm.corpora import sheets
from cclm.corpora.assembly import Skipped
from cclm.corpora.formats.fields import others
from cclm.corpora.opinion_schema import EXPRESSION, HOLDER, ROLES, TARGET, polarity_of
from cclm.corpora.segmentation import origin
from cclm.corpora.sheets import Cell, Column, Row
from cclm.corpora.types import Relation, Sentence, Span, heads_of


class _Role(NamedTuple):
    """The column for a kind of relation, which may have any name."""

    label: str
    of_labels: bool = False  # whether it holds the linked spans' labels, and not their words


_Record = dict[str | _Role | Column, Any]
_Columns = list[tuple[Any, str | _Role | Column]]  # each heading, with its key in the records
Annotated = tuple[Row, list[Sentence]]  # a row, and the sentences of its text


class _Layout:
    """The columns depend on the labels in all the sentences."""

    def __init__(self) -> None:
        self.labels: set[str] = set()
        self.roles: set[str] = set()
        self.mislabelled = 0  # links to a span whose label is not the link's own

    def see(self, sentence: Sentence) -> None:
        self.labels.update(span.label for span in sentence.spans)
        self.roles.update(each.label for each in sentence.relations)
        self.mislabelled += sum(sentence.spans[each.child].label != each.label for each in sentence.relations)

    @property
    def of_opinions(self) -> bool:
        return EXPRESSION in self.labels or self.labels <= {*ROLES}

    def spans(self) -> _Columns:
        """Opinions have the same columns whatever was found."""
        head, usual = (EXPRESSION, ROLES) if self.of_opinions else ("span", ())
        return [(head, head), *((role, _Role(role)) for role in sorted({*usual, *self.roles}))]

    def linked_labels(self) -> _Columns:
        return (
            [] if self.of_opinions else [(f"{role} label", _Role(role, True)) for role in sorted(self.roles)]
        )


def _own(names: str) -> _Columns:
    return [(name, name) for name in names.split()]


def _table(records: Iterable[_Record], columns: Callable[[], _Columns]) -> Iterator[list[Any]]:
    """The header, then the rows. They wait on disk, as the header is known only after the last."""
    with tempfile.TemporaryFile() as spool:
        count = 0
        for record in records:
            pickle.dump(record, spool)
            count += 1
        spool.seek(0)
        headings, keys = zip(*columns())
        yield list(headings)
        for _ in range(count):
            yield list(map(pickle.load(spool).get, keys))


def _record(sentence: Sentence, span: Span, links: list[Relation]) -> _Record:
    arguments: dict[_Role, list[str]] = {}
    for each in links:
        child = sentence.spans[each.child]
        arguments.setdefault(_Role(each.label), []).append(sentence.text_of(child))
        arguments.setdefault(_Role(each.label, True), []).append(child.label)
    _, offset = origin(sentence) or ("", 0)  # offsets point into the original text
    record: _Record = {role: " | ".join(words) for role, words in arguments.items()}
    record["span"] = record[EXPRESSION] = sentence.text_of(span)
    record |= {"label": span.label, "text": sentence.text}
    record |= {"polarity": span.extra.get("polarity"), "score": span.extra.get("score")}
    return record | {"start": offset + span.start, "end": offset + span.end}


def write(sentences: Iterable[Sentence], file: IO[bytes], skipped: Skipped, format: str = "csv") -> None:
    """A corpus. The arguments of opinions head no row."""
    layout = _Layout()

    def records() -> Iterator[_Record]:
        for sentence in sentences:
            layout.see(sentence)
            roles = ROLES if layout.of_opinions else ()
            heads = [(span, links) for span, links in heads_of(sentence) if links or span.label not in roles]
            _count_losses(sentence, [span for span, _ in heads], skipped)
            record_id = sentence.extra.get("record_id", (origin(sentence) or [sentence.id])[0])
            source: _Record = {"id": sentence.id, "doc": sentence.doc, "record_id": record_id}
            yield from (_record(sentence, span, links) | source for span, links in heads)

    def columns() -> _Columns:
        rest = _own("polarity score start end text record_id")
        return [*_own("id doc label"), *layout.spans(), *rest, *layout.linked_labels()]

    sheets.write(_table(records(), columns), file, skipped, format)
    skipped["labels of linked spans"] += layout.mislabelled if layout.of_opinions else 0


def _count_losses(sentence: Sentence, heads: list[Span], skipped: Skipped) -> None:
    for span in heads:
        skipped.keys_of("spans", others(span.extra, "polarity", "score"))
    linked = {each.child for each in sentence.relations} - {each.head for each in sentence.relations}
    for position in linked:
        skipped.keys_of("linked spans", sentence.spans[position].extra)
    skipped["spans that are linked to nothing"] += len(sentence.spans) - len(heads) - len(linked)
    skipped["sentences with no row"] += not heads
    skipped["tokens"] += len(sentence.tokens)
    skipped.keys_of("texts", others(sentence.extra, "offset", "record_id"))
    for each in sentence.relations:
        shown = sentence.spans[each.head].extra
        skipped.keys_of("relations", (key for key, value in each.extra.items() if shown.get(key) != value))


def _by_target(sentence: Sentence) -> Iterator[_Record]:
    """One record for each target of a span. Line breaks are spaces, so that equal words count as equal."""
    for span, links in heads_of(sentence):
        rest = [each for each in links if each.label != TARGET]
        for target in [[each] for each in links if each.label == TARGET] or [[]]:
            record = _record(sentence, span, rest + target) | {"polarity": polarity_of(span, *rest, *target)}
            if span.label in ROLES and not links:
                record[_Role(span.label)] = record.pop(EXPRESSION)
            yield {key: " ".join(v.split()) if isinstance(v, str) else v for key, v in record.items()}


def beside(rows: Iterable[Annotated], carried: Callable[[], Sequence[Column]]) -> Iterator[list[Any]]:
    """A table of the `carried` columns, and then what was found. Each row appears at least once."""
    layout = _Layout()

    def records() -> Iterator[_Record]:
        for row, sentences in rows:
            found: list[_Record] = []
            for sentence in sentences:
                layout.see(sentence)
                found += _by_target(sentence)
            yield from ({**each, **row.cells, "record_id": row.id} for each in found or [{}])

    def columns() -> _Columns:
        added = sorted(layout.spans(), key=lambda column: column[0] != HOLDER)
        added += _own("label") if layout.labels - {EXPRESSION, *ROLES} else []
        added += layout.linked_labels()
        added += _own("polarity") if layout.of_opinions else []
        added += [*_own("score"), ("sentence", "text"), *_own("start end record_id")]
        found: _Columns = [(Cell(column.name), column) for column in carried()]
        taken = {column.name.strip().casefold() for column in carried()}
        for name, key in added:
            while name.casefold() in taken:
                name = f"predicted_{name}"
            taken.add(name.casefold())
            found.append((name, key))
        return found

    return _table(records(), columns)
