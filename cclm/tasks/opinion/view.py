"""A sentence with its opinions, for a terminal."""

import re

from rich.text import Text

from cclm.corpora import Relation, Sentence, Span
from cclm.text import printable

_STYLES = {"opinion": "bold magenta", "holder": "cyan", "target": "green"}


def marked(sentence: Sentence) -> Text:
    """The sentence with its spans in brackets, then each opinion with its polarity, arguments and scores."""
    view, at = Text(), 0
    edges = [(span.start, 1, -span.end, span.label) for span in sentence.spans]
    edges += [(span.end, 0, -span.start, span.label) for span in sentence.spans]
    inside: list[str] = []
    for offset, opens, _, label in sorted(edges):
        view.append(_shown(sentence.text[at:offset]), _STYLES[inside[-1]] if inside else None)
        view.append("[" if opens else "]", _STYLES[label])
        (inside.append if opens else inside.remove)(label)
        at = offset
    view.append(_shown(sentence.text[at:]), None if sentence.spans else "dim")
    linked = {relation.child for relation in sentence.relations}
    for position, span in enumerate(sentence.spans):
        if position not in linked:
            view += _line("  ", sentence, span)
        for relation in sentence.relations:
            if relation.head == position:
                view += _line("    ", sentence, sentence.spans[relation.child], relation)
    return view + "\n" if sentence.spans else view


def _line(indent: str, sentence: Sentence, span: Span, link: Relation | None = None) -> Text:
    extras = {"": span.extra, "link ": link.extra if link else {}}
    scores = ", ".join(f"{name}{extra['score']:.2f}" for name, extra in extras.items() if "score" in extra)
    polarity = span.extra.get("polarity")
    return Text.assemble(
        f"\n{indent}{span.label:<{12 - len(indent)}}",
        (_shown(sentence.text_of(span)), _STYLES[span.label]),
        f"  {_shown(str(polarity))}" if polarity else "",
        (f"  ({scores})" if scores else "", "dim"),
    )


def _shown(text: str) -> str:
    return printable(re.sub(r"\s+", " ", text))
