"""Sentences with their neighbours around them, so that an opinion's arguments can lie there."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby, pairwise

from cclm.corpora.assembly import Link, arrange
from cclm.corpora.types import Sentence, Span

# Until then, a reader notes such arguments on their opinion, as (role, start, end) counted from the start of
# the previous sentence or of the next.
BEFORE, AFTER = "arguments before", "arguments after"


def with_neighbours(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Each sentence between the two next to it in its document. `focus` tells where it is in the new text."""
    nothing = Sentence("", "")
    for _, document in groupby(sentences, lambda sentence: sentence.doc or object()):
        for (before, middle), (_, after) in pairwise(pairwise(chain([nothing], document, [nothing]))):
            yield middle if "focus" in middle.extra else _between(before.text, middle, after.text)


def _between(before: str, middle: Sentence, after: str) -> Sentence:
    start = len(before) + bool(before)
    end = start + len(middle.text)
    spans: list[Span] = []
    links: list[Link] = []
    beside: dict[Span, Span] = {}
    for span in middle.spans:
        extra = {key: value for key, value in span.extra.items() if key not in (BEFORE, AFTER)}
        spans.append(replace(span, start=span.start + start, end=span.end + start, extra=extra))
        for key, shift in (BEFORE, 0), (AFTER, end + 1):
            noted = dict.fromkeys(Span(a + shift, b + shift, role) for role, a, b in span.extra.get(key, ()))
            links += [Link(spans[-1], child.label, beside.setdefault(child, child)) for child in noted]
    links += [Link(spans[each.head], each.label, spans[each.child], each.extra) for each in middle.relations]
    text = " ".join(filter(None, (before, middle.text, after)))
    extra = {key: value for key, value in middle.extra.items() if key != "offset"}
    return arrange(middle.id, text, spans, links, doc=middle.doc, extra={**extra, "focus": [start, end]})
