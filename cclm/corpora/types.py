"""What a corpus is made of. Offsets count characters of the sentence's text, end exclusive."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cclm.errors import Error

Parts = tuple[tuple[int, int], ...]


class Token(NamedTuple):
    start: int
    end: int
    tag: str | None = None  # Penn Treebank
    pos: str | None = None  # universal
    lemma: str | None = None
    head: int | None = None  # a position in the sentence's tokens; the root is its own head
    dep: str | None = None


@dataclass(frozen=True, slots=True)
class Span:
    start: int
    end: int
    label: str
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)  # such as a score or a polarity


@dataclass(frozen=True, slots=True)
class Relation:
    """`head` (for an opinion, its expression) and `child` are positions in the sentence's spans."""

    head: int
    child: int
    label: str
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def to_dict(self) -> dict[str, Any]:
        return {"head": self.head, "child": self.child, "label": self.label, **self.extra}


@dataclass(frozen=True, slots=True)
class Sentence:
    id: str | int
    text: str
    spans: tuple[Span, ...] = ()
    relations: tuple[Relation, ...] = ()
    tokens: tuple[Token, ...] = ()  # empty when the corpus brings none
    doc: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def text_of(self, part: Span | Token) -> str:
        return self.text[part.start : part.end]

    def links(self) -> Iterator[tuple[Span, str, Span]]:
        """Each relation as (head, label, child)."""
        return ((self.spans[each.head], each.label, self.spans[each.child]) for each in self.relations)

    def to_dict(self) -> dict[str, Any]:
        """The sentence as one line of a JSON Lines corpus."""
        line: dict[str, Any] = {"id": self.id} if self.doc is None else {"id": self.id, "doc": self.doc}
        line["text"] = self.text
        line["spans"] = [{"start": s.start, "end": s.end, "label": s.label, **s.extra} for s in self.spans]
        line["relations"] = [each.to_dict() for each in self.relations]
        if self.tokens:
            line["tokens"] = [
                {name: value for name, value in zip(Token._fields, token) if value is not None}
                for token in self.tokens
            ]
        return {**line, **self.extra}


def heads_of(sentence: Sentence) -> Iterator[tuple[Span, list[Relation]]]:
    """Each span that heads a relation or is in none, with the relations that it heads."""
    links: dict[int, list[Relation]] = {}
    for each in sentence.relations:
        links.setdefault(each.head, []).append(each)
    children = {each.child for each in sentence.relations}
    return ((s, links.get(k, [])) for k, s in enumerate(sentence.spans) if k in links or k not in children)


def parts(sentence: Sentence, span: Span) -> Parts:
    """The span without its `gaps`, which count from its start so that it can be moved."""
    try:
        inner = [span.start + at for a, b in span.extra.get("gaps", ()) for at in (a, b)]
        edges = [span.start, *inner, span.end]
    except (TypeError, ValueError):
        edges = []
    if not edges or edges != sorted(set(edges)) or not all(type(edge) is int for edge in edges[1:-1]):
        raise Error(
            f"sentence '{sentence.id}': \"gaps\" must list [start, end] pairs inside their span, in order"
        )
    return tuple(zip(edges[::2], edges[1::2]))
