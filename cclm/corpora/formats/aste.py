"""ASTE triplets (Xu et al., 2020): the aspects of reviews, with their opinion terms."""

import re
from collections.abc import Iterable, Iterator

from cclm.corpora.builder import Link, assemble, join_words
from cclm.corpora.types import Sentence, Span, Token
from cclm.errors import Error

MARK = "####"
_POSITIONS = r"\[(\d{1,9}(?:,\d{1,9})*)\]"
_TRIPLET = re.compile(rf"""\({_POSITIONS},{_POSITIONS},['"](POS|NEG|NEU)['"]\)""")
_POLARITIES = {"POS": "positive", "NEG": "negative", "NEU": "neutral"}


def read(lines: Iterable[tuple[str, str]], prefix: str) -> Iterator[Sentence]:
    """Lines such as `Great screen####[([1], [0], 'POS')]`: the target's words, the opinion's, a polarity."""
    for number, (place, line) in enumerate(lines, 1):
        words, mark, listed = line.rpartition(MARK)
        listed = "".join(listed.split())
        if not mark or not re.fullmatch(r"\[,*\]", _TRIPLET.sub("", listed)):
            raise Error(f"{place}: expected words, then {MARK}, then a list such as [([1], [0], 'POS')]")
        text, tokens = join_words(words.split())
        links = []
        for target, opinion, polarity in _TRIPLET.findall(listed):
            extra = {"polarity": _POLARITIES[polarity]}
            head = Span(*_words(place, opinion, tokens), "opinion", extra)
            links.append(Link(head, "target", Span(*_words(place, target, tokens), "target"), extra))
        yield assemble(f"{prefix}{number}", text, (), links, tokens=tokens)


def _words(place: str, listed: str, tokens: tuple[Token, ...]) -> tuple[int, int]:
    positions = [int(position) for position in listed.split(",")]
    if max(positions) >= len(tokens):
        raise Error(f"{place}: there is no word {max(positions)} among {len(tokens)} words, counted from 0")
    return tokens[min(positions)].start, tokens[max(positions)].end
