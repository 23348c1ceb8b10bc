"""Sentences as HTML, for a page or a notebook: spans, links and scores on the text, with no script."""

from collections.abc import Iterable
from html import escape
from itertools import pairwise
from typing import IO

from cclm.corpora.types import Relation, Sentence, Span

_COLOURS = {"opinion": "#e9c6f5", "holder": "#bfe0fa", "target": "#c4ecc9"}
_MORE_COLOURS = ("#ffe2a8", "#ffc9c2", "#c6efea", "#dcd9fb", "#e6e6b0", "#e3d3c4")
_STYLE = """<style>
.cclm { font: 15px/1.8 system-ui, sans-serif; padding: .5em 0; border-top: 1px solid #8885; }
.cclm p, .cclm ul { margin: 0; overflow-wrap: anywhere; }
.cclm ul { font-size: 13px; padding-left: 1.2em; }
.cclm small { opacity: .7; }
.cclm mark { color: #111; padding: .1em 0; }
.cclm sub { font-size: 10px; font-weight: 600; line-height: 0; padding: 0 .3em; }
</style>"""
_HEAD = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Sentences</title>
<style>body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }</style>
"""


def write(sentences: Iterable[Sentence], file: IO[bytes]) -> None:
    file.write((_HEAD + _STYLE).encode())
    for sentence in sentences:
        file.write(f"\n{_block(sentence)}".encode())


def fragment(sentence: Sentence) -> str:
    return _STYLE + _block(sentence)


def _block(sentence: Sentence) -> str:
    """The spans of one opinion share its number, in the text and in the list below it."""
    spans, children = sentence.spans, {each.child for each in sentence.relations}
    links: dict[int, list[Relation]] = {k: [] for k in range(len(spans)) if k not in children}
    for each in sentence.relations:
        links.setdefault(each.head, []).append(each)
    numbers: list[list[str]] = [[] for _ in spans]
    lines = []
    for number, head in enumerate(sorted(links, key=lambda position: spans[position].start), 1):
        for position in {head, *(each.child for each in links[head])}:
            numbers[position].append(str(number))
        parts = [_named(sentence, f"{spans[head].label} {number}", spans[head], spans[head])]
        parts += [_named(sentence, each.label, spans[each.child], each) for each in links[head]]
        lines.append(f"<li>{' &middot; '.join(parts)}</li>")
    return (
        f'<div class="cclm"><small>{escape(str(sentence.id))}</small>'
        f'<p dir="auto">{_marked(sentence, numbers)}</p><ul>{"".join(lines)}</ul></div>'
    )


def _marked(sentence: Sentence, numbers: list[list[str]]) -> str:
    """The text, a stretch at a time. Where spans overlap, the shortest gives the colour."""
    spans = sentence.spans
    starting: dict[int, list[int]] = {}
    for position, span in enumerate(spans):
        starting.setdefault(span.start, []).append(position)
    parts, inside = [], list[int]()
    for start, end in pairwise(sorted({0, len(sentence.text), *starting, *(span.end for span in spans)})):
        inside = [k for k in inside if spans[k].end > start] + starting.get(start, [])
        text = escape(sentence.text[start:end])
        for k in inside:
            if spans[k].end == end:
                text += f"<sub>{escape(spans[k].label)} {','.join(numbers[k])}{_score(spans[k])}</sub>"
        shortest = min((spans[k] for k in inside), key=lambda span: span.end - span.start, default=None)
        parts.append(_mark(shortest, text) if shortest else text)
    return "".join(parts)


def _named(sentence: Sentence, name: str, span: Span, scored: Span | Relation) -> str:
    words = _mark(span, f"<bdi>{escape(sentence.text_of(span))}</bdi>")
    return f"{escape(name)}: {words}<small>{_score(scored)}</small>"


def _mark(span: Span, content: str) -> str:
    colour = _COLOURS.get(span.label) or _MORE_COLOURS[sum(map(ord, span.label)) % len(_MORE_COLOURS)]
    return f'<mark style="background: {colour}">{content}</mark>'


def _score(part: Span | Relation) -> str:
    score = part.extra.get("score")
    return f" ({score:.2f})" if isinstance(score, int | float) else ""
