"""Assembles a sentence from spans and links, and counts what a reader or a writer leaves out."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cclm.corpora.types import Relation, Sentence, Span


class Skipped(Counter[str]):
    """Counts by what was left out, in the plural."""

    @cached_property
    def first_places(self) -> dict[str, str]:
        return {}

    def note(self, place: str, what: str) -> None:
        """Count something that the user will want to find and mend."""
        self[what] += 1
        self.first_places.setdefault(what, place)

    def keys_of(self, owners: str, keys: Iterable[str]) -> None:
        self.update(f"values of {key!r} on {owners}" for key in keys)

    def report(self, name: object) -> None:
        where = {what: f" (first at {place})" for what, place in self.first_places.items()}
        if counts := [f"  {n:,} {what}{where.get(what, '')}" for what, n in self.most_common() if n]:
            logging.getLogger("cclm").warning("\n".join([f"{name}: left out", *counts]))


@dataclass(frozen=True)
class Link:
    """A relation that holds its spans rather than their positions."""

    head: Span
    label: str
    child: Span
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)


def arrange(
    id: str | int, text: str, spans: Iterable[Span], links: Iterable[Link] = (), **fields: Any
) -> Sentence:
    """A sentence in reading order. Links bring their spans along, and two equal objects stay two spans."""
    links = list(links)
    ordered, position = _numbered([*spans, *(end for link in links for end in (link.head, link.child))])
    relations = [Relation(position(k.head), position(k.child), k.label, k.extra) for k in links]
    relations.sort(key=lambda each: (each.head, each.child, each.label))
    return Sentence(id, text, ordered, tuple(relations), **fields)


def _numbered(spans: list[Span]) -> tuple[tuple[Span, ...], Callable[[Span], int]]:
    ordered = sorted({id(span): span for span in spans}.values(), key=lambda s: (s.start, s.end, s.label))
    positions = {id(span): position for position, span in enumerate(ordered)}
    return tuple(ordered), lambda span: positions[id(span)]


def assemble(
    id: str | int,
    text: str,
    spans: Iterable[Span],
    links: Iterable[Link] = (),
    skipped: Skipped | None = None,
    **fields: Any,
) -> Sentence:
    """As `arrange`, but equal spans are one span, and equal links one link."""
    unique = {span: span for span in spans}
    one = unique.setdefault
    listed = [Link(one(k.head, k.head), k.label, one(k.child, k.child), k.extra) for k in links]
    distinct = dict.fromkeys(listed)
    if skipped is not None:
        skipped["relations that are listed twice"] += len(listed) - len(distinct)
    return arrange(id, text, unique.values(), distinct, **fields)


def around(text: str, parts: Iterable[tuple[int, int]], label: str, extra: Mapping[str, Any]) -> Span:
    """One span around all parts. Its `gaps`, counted from its start, are where words lie between them."""
    (start, end), *rest = sorted(parts)
    gaps = []
    for part_start, part_end in rest:
        if text[end:part_start].strip():
            gaps.append([end - start, part_start - start])
        end = max(end, part_end)
    return Span(start, end, label, {**extra, "gaps": gaps} if gaps else dict(extra))
