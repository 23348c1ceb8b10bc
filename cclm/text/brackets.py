"""A sentence with its spans and relations, for a terminal."""

import re
import zlib

from rich.text import Text

from cclm.corpora.opinion_schema import EXPRESSION, HOLDER, TARGET
from cclm.corpora.types import Relation, Sentence, Span, heads_of
from cclm.support.terminal import printable

_STYLES = {EXPRESSION: "bold magenta", HOLDER: "cyan", TARGET: "green"}
_OTHER_STYLES = ("blue", "magenta", "cyan", "green", "yellow", "red")


def bracketed(sentence: Sentence) -> Text:
    """The sentence with its spans in brackets, then each span with its polarity, relations and scores."""
    view, at = Text(), 0
    edges = [(span.start, 1, -span.end, span.label) for span in sentence.spans]
    edges += [(span.end, 0, -span.start, span.label) for span in sentence.spans]
    inside: list[str] = []
    for offset, opens, _, label in sorted(edges):
        view.append(_shown(sentence.text[at:offset]), _style(inside[-1]) if inside else None)
        view.append("[" if opens else "]", _style(label))
        (inside.append if opens else inside.remove)(label)
        at = offset
    view.append(_shown(sentence.text[at:]), None if sentence.spans else "dim")
    for span, links in heads_of(sentence):
        view += _line("  ", sentence, span)
        for link in links:
            view += _line("    ", sentence, sentence.spans[link.child], link)
    return view + "\n" if sentence.spans else view


def _line(indent: str, sentence: Sentence, span: Span, link: Relation | None = None) -> Text:
    extras = {"": span.extra, "link ": link.extra if link else {}}
    scores = ", ".join(f"{name}{extra['score']:.2f}" for name, extra in extras.items() if "score" in extra)
    polarity = span.extra.get("polarity")
    label = f"{link.label} -> {span.label}" if link and link.label != span.label else span.label
    return Text.assemble(
        f"\n{indent}{_shown(label):<{11 - len(indent)}} ",
        (_shown(sentence.text_of(span)), _style(span.label)),
        f"  {_shown(str(polarity))}" if polarity else "",
        (f"  ({scores})" if scores else "", "dim"),
    )


def _style(label: str) -> str:
    return _STYLES.get(label) or _OTHER_STYLES[zlib.crc32(label.encode()) % len(_OTHER_STYLES)]


def _shown(text: str) -> str:
    return printable(re.sub(r"\s+", " ", text))
