"""Many sentences' tokens, spans and dependency paths as flat arrays, which all features are read from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import ClassVar, Self

import numpy as np

from cclm.support.arrays import ranges
from cclm.support.jit import allocating
from cclm.text.attributes import code
from cclm.text.passage import Bounds, Passage


def span_array(spans: Sequence[Bounds] | np.ndarray) -> np.ndarray:
    """(spans, 2)"""
    if isinstance(spans, np.ndarray):
        return spans
    return np.fromiter(chain.from_iterable(spans), np.int64, 2 * len(spans)).reshape(-1, 2)


class TokenBatch:
    """One entry for each token, then one of zeros, at -1, which stands for "no token"."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self.lengths = np.array([len(passage) for passage in self.passages])
        self.offsets = self.lengths.cumsum() - self.lengths
        self.all = np.arange(self.lengths.sum())
        self.sentence = np.append(np.arange(len(passages)).repeat(self.lengths), -1)
        self.first = np.append(self.offsets, 0)[self.sentence]  # of the token's sentence
        self.last = np.append(self.offsets + self.lengths, 0)[self.sentence] - 1
        codes = np.pad(
            np.concatenate([passage.codes for passage in self.passages]), ((0, 1), (0, 0))
        ).T.copy()
        self.word, self.lemma, self.tag, self.pos, self.dep = codes[:5]
        self.stem, self.suffix, self.shape = codes[5:]
        self.depth, start, end, head = (
            np.array(
                [value for passage in self.passages for value in (*passage.tree, passage.heads)[i]] + [-1]
            )
            for i in range(4)
        )
        self.start, self.end, self.head = start + self.first, end + self.first, head + self.first
        self.head[self.depth <= 0] = -1

    def beside(self, tokens: np.ndarray, step: int) -> np.ndarray:
        moved = tokens + step
        return np.where((self.first[tokens] <= moved) & (moved <= self.last[tokens]), moved, -1)

    def has_dep(self, *deps: str) -> np.ndarray:
        return np.isin(self.dep, [code(dep) for dep in deps])

    def child(self, *deps: str) -> np.ndarray:
        """Each token's last child with one of these dependencies."""
        children = np.full(len(self.dep), -1)
        found = np.flatnonzero(self.has_dep(*deps) & (self.head >= 0))
        np.maximum.at(children, self.head[found], found)
        return children

    def sums(self, values: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The sum of the tokens' `values`, which are whole numbers, from each `start` to its `end`."""
        running = np.concatenate([[0], values.cumsum()])
        return running[np.maximum(end, start)] - running[start]

    @cached_property
    def quoted(self) -> np.ndarray:
        """Whether a token comes after an odd number of its sentence's quotation marks."""
        return np.append(self.sums(self.word == code('"'), self.first[:-1], self.all) % 2, 0)


class SpanBatch:
    """Spans of many sentences in one list, with their tokens numbered through the batch."""

    token_batch: ClassVar[Callable[..., TokenBatch]] = TokenBatch  # a subclass may know more of each token

    def __init__(self, tokens: TokenBatch, start: np.ndarray, end: np.ndarray, index: np.ndarray) -> None:
        self.tokens, self.start, self.end = tokens, start, end
        self.index = index  # in the batch that these were selected from
        self.sentence, self.last, self.length = tokens.sentence[start], end - 1, end - start

    @classmethod
    def of(cls, passages: Sequence[Passage], spans: Sequence[Sequence[Bounds] | np.ndarray]) -> Self:
        tokens, bounds = cls.token_batch(passages), np.concatenate(list(map(span_array, spans)))
        start, end = bounds.T + tokens.offsets.repeat(list(map(len, spans)))
        return cls(tokens, start, end, np.arange(len(start)))

    def select(self, keys: Sequence[np.ndarray], axis: int = 0) -> Self:
        """For each sentence, the spans at the positions in one column of its keys."""
        index = np.concatenate(keys)[:, axis] + self.offsets.repeat(list(map(len, keys)))
        return type(self)(self.tokens, self.start[index], self.end[index], index)

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each sentence's spans start."""
        return self.sentence.searchsorted(np.arange(len(self.tokens.passages)))

    @cached_property
    def head(self) -> np.ndarray:
        return self.least(self.tokens.depth)

    @cached_property
    def before(self) -> np.ndarray:
        return self.tokens.beside(self.start, -1)

    @cached_property
    def after(self) -> np.ndarray:
        return self.tokens.beside(self.last, 1)

    @cached_property
    def inside(self) -> tuple[np.ndarray, np.ndarray]:
        """Every (span, token in it)."""
        return ranges(self.start, self.end)

    def least(self, values: np.ndarray) -> np.ndarray:
        """The first token of each span that has the least of the tokens' `values`."""
        return _least(values, self.start, self.end)

    def total(self, values: np.ndarray) -> np.ndarray:
        return self.tokens.sums(values, self.start, self.end)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.inside[0], values[self.inside[1]], len(self.start)) / self.length

    def peak(self, values: np.ndarray) -> np.ndarray:
        return values[self.least(-values)]


class Paths:
    """The way through the dependency tree from each token in `source` to its token in `goal`."""

    def __init__(self, tokens: TokenBatch, source: np.ndarray, goal: np.ndarray) -> None:
        self.tokens, self.source, self.goal = tokens, source, goal
        self.top = _meetings(tokens.head, tokens.depth, source, goal)
        self.up, self.down = (tokens.depth[end] - tokens.depth[self.top] for end in (source, goal))

    def of(self, values: np.ndarray) -> np.ndarray:
        """A hash of the `values` on the way, up and then down. The top token and zeros are left out."""
        up, down = (_climb(self.tokens.head, values, end, self.top) for end in (self.source, self.goal))
        return up * 1_000_003 + down * 7919


@allocating
def _least(values: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    least = start.copy()
    for row in range(len(start)):
        for token in range(start[row] + 1, end[row]):
            if values[token] < values[least[row]]:
                least[row] = token
    return least


@allocating
def _meetings(head: np.ndarray, depth: np.ndarray, source: np.ndarray, goal: np.ndarray) -> np.ndarray:
    top = np.empty_like(source)
    for row in range(len(source)):
        one, other = source[row], goal[row]
        while one != other:
            if depth[one] >= depth[other]:
                one = head[one]
            else:
                other = head[other]
        top[row] = one
    return top


@allocating
def _climb(head: np.ndarray, values: np.ndarray, bottom: np.ndarray, top: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(bottom), np.int64)
    for row in range(len(bottom)):
        token = bottom[row]
        while token != top[row]:
            if values[token]:
                hashes[row] = (hashes[row] * 8191 + values[token]) % (2**48 - 59)
            token = head[token]
    return hashes
