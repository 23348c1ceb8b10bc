"""A sentence with its tokens, and what follows from their dependency tree."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from operator import attrgetter

import numpy as np

from cclm.corpora import Sentence, Token
from cclm.text.attributes import ATTRIBUTES, codes

Bounds = tuple[int, int]  # start and end, exclusive


class Passage:
    """Everything derived is computed on first use, and kept."""

    def __init__(self, sentence: Sentence, own_tokens: tuple[Token, ...] = ()) -> None:
        self.own_tokens = own_tokens  # as the corpus had them, before any parsing
        self.sentence, self.id, self.doc = sentence, sentence.id, sentence.doc

    def __len__(self) -> int:
        return len(self.sentence.tokens)

    @cached_property
    def words(self) -> list[str]:
        return [self.sentence.text[token.start : token.end] for token in self.sentence.tokens]

    @cached_property
    def deps(self) -> list[str]:
        return [token.dep or "" for token in self.sentence.tokens]

    @cached_property
    def heads(self) -> list[int]:
        return [token.head or 0 for token in self.sentence.tokens]

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.heads]
        for child, head in enumerate(self.heads):
            if child != head:
                children[head].append(child)
        return children

    @cached_property
    def tree(self) -> tuple[list[int], list[int], list[int]]:
        """Each token's depth, and the start and end of its subtree."""
        heads, depth = self.heads, [0] * len(self)
        order = [token for token, head in enumerate(heads) if token == head]
        for token in order:
            order.extend(self.children[token])
            depth[token] = depth[heads[token]] + (heads[token] != token)
        start, end = list(range(len(self))), list(range(1, len(self) + 1))
        for token in reversed(order):
            head = heads[token]
            start[head], end[head] = min(start[head], start[token]), max(end[head], end[token])
        return depth, start, end

    @cached_property
    def codes(self) -> np.ndarray:
        """(tokens, `ATTRIBUTES`)"""
        tokens = zip(self.words, self.sentence.tokens)
        rows = [codes(word, t.lemma, t.tag, t.pos, t.dep) for word, t in tokens]
        return np.frombuffer(b"".join(rows), np.int64).reshape(len(rows), len(ATTRIBUTES))

    def head_of(self, span: Bounds) -> int:
        return min(range(*span), key=self.tree[0].__getitem__)

    def in_characters(self, span: Bounds) -> Bounds:
        return self.sentence.tokens[span[0]].start, self.sentence.tokens[span[1] - 1].end

    def in_tokens(self, characters: Bounds) -> Bounds | None:
        """The tokens that these characters touch, if any."""
        start = bisect_right(self.sentence.tokens, characters[0], key=attrgetter("end"))
        end = bisect_left(self.sentence.tokens, characters[1], key=attrgetter("start"))
        return (start, end) if start < end else None
