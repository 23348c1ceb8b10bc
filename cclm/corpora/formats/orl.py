"""MPQA as preprocessed for opinion role labelling: words, and rows of positions with inclusive ends."""

from collections.abc import Mapping
from typing import Any

from cclm.corpora.builder import Link, Skipped, assemble, join_words
from cclm.corpora.fields import take
from cclm.corpora.types import Sentence, Span
from cclm.errors import Error

_LABELS = {"DSE": "opinion", "AGENT": "holder", "TARGET": "target"}


def is_orl(record: Mapping[str, Any]) -> bool:
    return "sentences" in record and "orl" in record and "text" not in record


def read(place: str, record: Mapping[str, Any], default_id: str, skipped: Skipped) -> Sentence:
    words = take(place, record, "sentences", list)
    if not all(isinstance(word, str) and word for word in words):
        raise Error(f'{place}: "sentences" must be a list of words')
    text, tokens = join_words(words)
    spans, links = [], []
    for row in take(place, record, "orl", list):
        match row:
            case [int(a), int(b), int(c), int(d), str(kind)] if (
                kind in _LABELS and 0 <= a <= b < len(words) and 0 <= c <= d < len(words)
            ):
                spans.append(Span(tokens[a].start, tokens[b].end, "opinion"))
                if (role := _LABELS[kind]) != "opinion":
                    links.append(Link(spans[-1], role, Span(tokens[c].start, tokens[d].end, role)))
            case _:
                raise Error(
                    f'{place}: "orl" has {row!r:.60}, but expected the first and last word of an opinion and '
                    f"of its argument, below {len(words)}, then DSE, AGENT or TARGET"
                )
    return assemble(default_id, text, spans, links, tokens=tokens)
