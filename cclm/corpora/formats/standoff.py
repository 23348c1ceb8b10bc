"""Collects the annotations of one text, where a format gives spans offsets and relations refer to them."""

from collections.abc import Hashable, Mapping
from typing import Any

from cclm.corpora.assembly import Link, Skipped, around, arrange
from cclm.corpora.offsets import Locator
from cclm.corpora.types import Sentence, Span


class Standoff:
    def __init__(self, text: str, skipped: Skipped) -> None:
        self.locator, self.skipped = Locator(text), skipped
        self.spans: dict[Hashable, list[Span]] = {}  # a region with several labels is several spans
        self.links: list[Link] = []

    def add(
        self,
        place: str,
        id: Hashable,
        parts: list[tuple[int, int]],
        label: str,
        extra: Mapping[str, Any],
        quote: str | None = None,
    ) -> None:
        text = self.locator.text
        if not (parts := [(start, end) for start, end in parts if not 0 <= start == end <= len(text)]):
            self.skipped["spans that are empty"] += 1
        elif found := self.locator.quoted(place, parts, quote, self.skipped):
            self.spans.setdefault(id, []).append(around(text, found, label, extra))
        else:
            self.skipped.note(
                place, "spans whose quotation is not at their offsets, as if the text was edited"
            )

    def link(self, head: Hashable, label: str | None, child: Hashable, extra: Mapping[str, Any]) -> None:
        pairs = [(one, other) for one in self.spans.get(head, ()) for other in self.spans.get(child, ())]
        self.links += [Link(one, label or other.label, other, extra) for one, other in pairs]
        if not pairs:
            self.skipped["relations with an end that is no span of their text"] += 1
        elif not label:
            self.skipped["empty labels of relations, which take their child's"] += 1

    def sentence(self, id: str | int, **fields: Any) -> Sentence:
        spans = [span for group in self.spans.values() for span in group]
        return arrange(id, self.locator.text, spans, self.links, **fields)
