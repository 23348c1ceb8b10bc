"""Sentences as HTML, for a page or a notebook.

Under the text run lanes. A span is a bar in a lane, and a line joins it to the spans that it links to.
The text is cut into cells that wrap like words, each with its stretch of the lanes. That needs no script.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

from cclm.corpora.types import Relation, Sentence, Span

MAX_LANES = 12
_HUES = {"opinion": 295, "holder": 205, "target": 125}
_CELL = re.compile(r".{1,24}(?: |$)|[^ ]+ ?| ")


class Bar(NamedTuple):
    start: int
    end: int
    label: str
    caption: str


@dataclass
class Shown:
    html: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return "<sentences for a notebook>"


def show(sentences: Iterable[Sentence | None], limit: int = 200) -> Shown:
    """For a notebook: the first `limit` sentences of a corpus, or of what `Model.predict` returns."""
    every = list(sentences)
    blocks = [_block(each) if each else "<p>The rules allow no answer.</p>" for each in every[:limit]]
    if len(every) > limit:
        blocks.append(f"<p>The first {limit:,} of {len(every):,} sentences.</p>")
    return Shown(f"<style>{_asset('.css')}</style>{''.join(blocks)}")


def write(sentences: Iterable[Sentence], file: IO[bytes]) -> None:
    before, after = _asset(".html").replace("/* view.css */", _asset(".css")).split("<!-- sentences -->")
    file.write(before.encode())
    file.writelines(f"{_block(sentence)}\n".encode() for sentence in sentences)
    file.write(after.encode())


@cache
def _asset(suffix: str) -> str:
    return Path(__file__).with_suffix(suffix).read_text("utf-8")


def _block(sentence: Sentence) -> str:
    """The text with its lanes. The id opens a list that says the same in words, and all of it."""
    spans, children = sentence.spans, {each.child for each in sentence.relations}
    links: dict[int, list[Relation]] = {k: [] for k in range(len(spans)) if k not in children}
    for each in sentence.relations:
        links.setdefault(each.head, []).append(each)
    heads = sorted(links, key=lambda position: spans[position].start)
    lanes = _pack(row for head in heads for row in _rows(sentence, spans[head], links[head]))
    name = f"<bdi>{escape(str(sentence.id))}</bdi>"
    if len(lanes) > MAX_LANES:
        name += " (too many overlaps to draw them all: open the list)"
    items = "".join(_item(sentence, spans[head], links[head]) for head in heads)
    about = f"<details><summary>{name}</summary><ul>{items}</ul></details>" if spans else f"<div>{name}</div>"
    scores = [score for head in heads if (score := _score(spans[head])) is not None]
    best = f' data-score="{max(scores)}"' if scores else ""
    # The last two classes keep a notebook from reading dollar signs as mathematics.
    return (
        f'<article class="cclm tex2jax_ignore mathjax_ignore"{best}>'
        f'<p dir="auto">{"".join(_cells(sentence.text, lanes[:MAX_LANES]))}</p>{about}</article>'
    )


def _rows(sentence: Sentence, head: Span, links: list[Relation]) -> Iterator[list[Bar]]:
    """A span and those that it links to, in one row unless they overlap. Other rows name the span."""
    own = Bar(head.start, head.end, head.label, _scored(head.label, head))
    bars = [own]
    for link in links:
        child = sentence.spans[link.child]
        name = link.label if child.label == link.label else f"{link.label}: {child.label}"
        bars.append(Bar(child.start, child.end, child.label, _scored(name, link)))
    for lane in _pack([bar] for bar in bars):
        row = [bar for (bar,) in lane]
        of = "" if own in row else f" of \u201c{sentence.text_of(head)[:20]}\u201d"
        yield [bar._replace(caption=bar.caption + of) for bar in row]


def _pack(rows: Iterable[list[Bar]]) -> list[list[list[Bar]]]:
    """Each row in the first lane that has room. One lane past the limit takes all the rest."""
    lanes: list[list[list[Bar]]] = [[] for _ in range(MAX_LANES + 1)]
    for row in sorted(rows, key=lambda row: row[0].start):
        free = (lane for lane in lanes if not lane or lane[-1][-1].end <= row[0].start)
        next(free, lanes[-1]).append(row)
    return [lane for lane in lanes if lane]


def _cells(text: str, lanes: list[list[list[Bar]]]) -> Iterator[str]:
    # From each offset on, what a lane holds: in the first cell, and in those that follow.
    changes: dict[int, dict[int, tuple[str, str]]] = {0: {}, len(text): {}}
    for number, lane in enumerate(lanes):
        for row in lane:
            for bar in row:
                hue = _HUES.get(bar.label, sum(map(ord, bar.label)) * 47 % 360)
                tag = f'<span class="bar" style="grid-row:{number + 1};--hue:{hue}"'
                first = f'{tag} data-caption="{escape(bar.caption)}"></span>'
                line = "" if bar is row[-1] else f'<span class="link" style="grid-row:{number + 1}"></span>'
                changes.setdefault(bar.start, {})[number] = first, f"{tag}></span>"
                changes.setdefault(bar.end, {})[number] = line, line
    held: dict[int, tuple[str, str]] = {}
    for start, end in pairwise(sorted(changes)):
        held = {number: pair for number, pair in (held | changes[start]).items() if pair[0]}
        stretch = re.sub(r"\s+", " ", text[start:end])
        if not held:
            yield escape(stretch)
        for words in _CELL.findall(stretch) if held else ():
            under = f'<span aria-hidden="true">{"".join(now for now, _ in held.values())}</span>'
            yield f'<span class="cell"><span>{escape(words)}</span>{under}</span>'
            held = {number: (later, later) for number, (_, later) in held.items()}


def _item(sentence: Sentence, head: Span, links: list[Relation]) -> str:
    def quoted(span: Span) -> str:
        return f"<q><bdi>{escape(sentence.text_of(span))}</bdi></q> ({escape(_scored(span.label, span))})"

    lines = (
        f"<li>{escape(_scored(r.label, r))} &rarr; {quoted(sentence.spans[r.child])}</li>" for r in links
    )
    return f"<li>{quoted(head)}{'<ul>' + ''.join(lines) + '</ul>' if links else ''}</li>"


def _scored(name: str, part: Span | Relation) -> str:
    if isinstance(polarity := part.extra.get("polarity"), str):
        name += f", {polarity}"
    return name if (score := _score(part)) is None else f"{name} {score:.2f}"


def _score(part: Span | Relation) -> float | None:
    score = part.extra.get("score")
    return score if isinstance(score, int | float) else None
