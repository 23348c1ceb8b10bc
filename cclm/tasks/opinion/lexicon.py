"""Classes of English words, such as verbs of blame, and batches of tokens and spans that know them."""

import tomllib
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from importlib import resources
from typing import Any

import numpy as np

from cclm.cases import Case
from cclm.text import SpanBatch, TokenBatch, plain_forms

EXPRESSION, COLOUR, HOLDER, THING = 1, 2, 3, 4  # values of `family`; `kind` counts the classes from 1


@cache
def _classes(more_words: bool) -> tuple[dict[str, int], dict[str, tuple[int, int]]]:
    kinds: dict[str, int] = {}
    words: dict[str, tuple[int, int]] = {}
    for file in ["words.toml", "more_words.toml"][: 1 + more_words]:
        families = tomllib.loads(resources.files(__package__).joinpath(file).read_text("utf-8"))
        for family, classes in enumerate(families.values(), 1):
            for name, members in classes.items():
                kind = kinds.setdefault(name, len(kinds) + 1)
                words = dict.fromkeys(members.split(), (kind, family)) | words
    return kinds, words


def word_class(name: str) -> int:
    """The `kind` of the words that are listed under this name."""
    return _classes(True)[0][name]


@lru_cache(2**16)
def classes_of(word: str, lemma: str | None, tag: str | None, more_words: bool) -> tuple[int, int]:
    """A token's `kind` and `family`, or zeros."""
    known, (word, lemma) = _classes(more_words)[1], plain_forms(word, lemma)
    return (0, 0) if tag == "IN" else known.get(word) or known.get(lemma, (0, 0))


class OpinionTokens(TokenBatch):
    def __init__(self, passages: Sequence[Any]) -> None:
        super().__init__(passages)
        classes = np.concatenate([*(passage.classes for passage in passages), [(0, 0)]])
        self.kind, self.family = classes.T.copy()


class OpinionSpans(SpanBatch):
    tokens: OpinionTokens
    token_batch = OpinionTokens

    @cached_property
    def cue(self) -> np.ndarray:
        """The highest token that is a known word of opinion, else the head."""
        return self.least(self.tokens.depth + 1000 * (self.tokens.family != EXPRESSION))


def opinion_spans(cases: Sequence[Case]) -> OpinionSpans:
    return OpinionSpans.of([case.example for case in cases], [case["Span"] for case in cases])
