"""Sentences as HTML, for a page or a notebook.

Under the text run lanes. A span is a bar in a lane, and a line joins it to the spans that it links to.
The text is cut into cells that wrap like words, each with its stretch of the lanes. That needs no script.
"""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

from cclm.corpora.opinion_schema import EXPRESSION, HOLDER, POLARITIES, TARGET, polarity_of, target_mentions
from cclm.corpora.types import Relation, Sentence, Span, heads_of

MAX_LANES = 12
MAX_TARGETS = 500  # in the summary
_HUES = {EXPRESSION: 295, HOLDER: 205, TARGET: 45}
_CELL = re.compile(r".{1,24}(?: |$)|[^ ]+ ?| ")


class Bar(NamedTuple):
    start: int
    end: int
    label: str
    caption: str
    polarity: str | None


class Mark(NamedTuple):
    lane: int
    hue: int | None = None  # none for the line between two bars
    caption: str | None = None  # only in a bar's first cell
    polarity: str | None = None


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
    blocks = [each and _block(each) for each in every[:limit]]
    return Shown(_template().render(blocks=blocks, total=len(every)))


# What a notebook shows. It is set here so that the types need not import their view.
Sentence._repr_html_ = lambda sentence: show([sentence]).html  # type: ignore[attr-defined]


def write(sentences: Iterable[Sentence], file: IO[bytes]) -> None:
    """The summary comes first but needs every sentence, so they wait on disk."""
    article, counts = _template("sentence.html").module.article, Counter[tuple[str, str]]()
    first: dict[str, int] = {}
    with tempfile.TemporaryFile() as articles:
        for number, sentence in enumerate(sentences):
            counts.update(targets := list(target_mentions(sentence)))
            for target, _ in targets:
                first.setdefault(target, number)
            articles.write(f"{article(**_block(sentence), number=number, targets=targets)}\n".encode())
        totals = Counter(target for target, _ in counts.elements())
        summary = [
            (target, first[target], total, [counts[target, each] for each in POLARITIES])
            for target, total in totals.most_common(MAX_TARGETS)
        ]
        polarities = POLARITIES if any(polarity for _, polarity in counts) else ()
        page = _template("page.html").render(summary=summary, polarities=polarities, targets=len(totals))
        before, after = page.split("<!-- sentences -->")
        file.write(before.encode())
        articles.seek(0)
        shutil.copyfileobj(articles, file)
        file.write(after.encode())


@cache
def _template(name: str = "notebook.html") -> Any:
    import jinja2

    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.globals["scored"] = _scored
    return environment.get_template(name)


def _block(sentence: Sentence) -> dict[str, Any]:
    """What the templates need of one sentence."""
    heads = sorted(heads_of(sentence), key=lambda pair: pair[0].start)
    lanes = _pack(row for head, listed in heads for row in _rows(sentence, head, listed))
    return {
        "sentence": sentence,
        "heads": heads,
        "cells": _cells(sentence.text, lanes[:MAX_LANES]),
        "crowded": len(lanes) > MAX_LANES,
        "best": max((score for head, _ in heads if (score := _score(head)) is not None), default=None),
    }


def _rows(sentence: Sentence, head: Span, links: list[Relation]) -> Iterator[list[Bar]]:
    """A span and those that it links to, in one row unless they overlap. Other rows name the span."""
    own = Bar(head.start, head.end, head.label, _scored(head.label, head), polarity_of(head))
    bars = [own]
    for link in links:
        child = sentence.spans[link.child]
        name = link.label if child.label == link.label else f"{link.label}: {child.label}"
        bars.append(Bar(child.start, child.end, child.label, _scored(name, link), polarity_of(child, link)))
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


def _cells(text: str, lanes: list[list[list[Bar]]]) -> Iterator[tuple[str, list[Mark]]]:
    """Stretches of the text, each with what the lanes hold under it."""
    changes: dict[int, dict[int, Mark | None]] = {0: {}, len(text): {}}
    for number, lane in enumerate(lanes, 1):
        for row in lane:
            for bar in row:
                hue = _HUES.get(bar.label, sum(map(ord, bar.label)) * 47 % 360)
                changes.setdefault(bar.start, {})[number] = Mark(number, hue, bar.caption, bar.polarity)
                changes.setdefault(bar.end, {})[number] = None if bar is row[-1] else Mark(number)
    held: dict[int, Mark] = {}
    for start, end in pairwise(sorted(changes)):
        held = {number: mark for number, mark in (held | changes[start]).items() if mark}
        stretch = re.sub(r"\s+", " ", text[start:end])
        for words in _CELL.findall(stretch) if held else [stretch]:
            yield words, list(held.values())
            held = {number: mark._replace(caption=None) for number, mark in held.items()}


def _scored(name: str, part: Span | Relation) -> str:
    if isinstance(polarity := part.extra.get("polarity"), str):
        name += f", {polarity}"
    return name if (score := _score(part)) is None else f"{name} {score:.2f}"


def _score(part: Span | Relation) -> float | None:
    score = part.extra.get("score")
    return score if isinstance(score, int | float) else None
