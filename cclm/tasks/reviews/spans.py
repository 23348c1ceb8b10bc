"""The candidate spans of many sentences as arrays, with the paper's features."""

import itertools
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from cclm.cases import Case
from cclm.potentials import spans_up_to
from cclm.support.arrays import ranges
from cclm.tasks.opinion.hashing import hashed
from cclm.tasks.opinion.vocabulary import ATTRIBUTES, code

KINDS = ("opinion", "target")
CONTEXTS = ("closest_noun", "same_sentence", "single_edge")
_NOUNS = [code(tag) for tag in ("NN", "NNS", "NNP", "NNPS")]


@cache
def every_span(tokens: int, length: int) -> np.ndarray:
    return np.array(spans_up_to(tokens, length), np.int64).reshape(-1, 2)


def bounds_of(case: Case) -> np.ndarray:
    return np.array(case["Span"], np.int64).reshape(-1, 2)


class Spans:
    """Tokens are numbered through all the sentences, and so are the spans, which come in order."""

    def __init__(self, cases: Sequence[Case], bounds: Sequence[np.ndarray]) -> None:
        self.passages = [case.example for case in cases]
        self.edges = np.cumsum([0, *map(len, self.passages)])
        self.sentence = np.arange(len(cases)).repeat(list(map(len, bounds)))
        self.start, self.end = np.concatenate(bounds).T + self.edges[self.sentence]
        codes = np.concatenate([passage.codes for passage in self.passages])
        self.word, self.tag = (codes[:, ATTRIBUTES.index(name)] for name in ("word", "tag"))

    @cached_property
    def heads(self) -> np.ndarray:
        heads = np.fromiter(itertools.chain.from_iterable(p.heads for p in self.passages), np.int64)
        return heads + self.edges[:-1].repeat(np.diff(self.edges))

    @cached_property
    def table(self) -> np.ndarray:
        """Rows of start, end, and the closest noun outside the span (on a tie, the later) or -1."""
        far = 2 * len(self.tag) + 2
        nouns = np.concatenate([[-far], np.flatnonzero(np.isin(self.tag, _NOUNS)), [far]])
        before, after = nouns[nouns.searchsorted(self.start) - 1], nouns[nouns.searchsorted(self.end)]
        left = np.where(before >= self.edges[self.sentence], self.start - before, far)
        right = np.where(after < self.edges[self.sentence + 1], after - self.end + 1, far)
        noun = np.where(left < right, before, np.where(right < far, after, -1))
        return np.column_stack([self.start, self.end, noun])

    def token_features(self, tokens: np.ndarray) -> dict[str, tuple[np.ndarray, ...]]:
        word, tag = self.word[tokens], self.tag[tokens]
        return {"word": (word,), "tag": (tag,), "both": (word, tag)}

    def features(self) -> sparse.csr_array:
        """The token features at the beginning, at the end and inside, and the sequence of tags."""
        rows, tokens = ranges(self.start, self.end)
        sequence = np.zeros(len(self.start), np.int64)
        np.add.at(sequence, rows, self.tag[tokens] * 1_000_003 ** (tokens - self.start[rows]))
        ends = {"B": self.start, "E": self.end - 1}
        templates = {
            side + n: parts for side, at in ends.items() for n, parts in self.token_features(at).items()
        }
        inside = {"I" + name: (rows, *parts) for name, parts in self.token_features(tokens).items()}
        matrix = hashed({**templates, "tags": (sequence,)}, inside)
        matrix.sum_duplicates()
        matrix.data[:] = 1  # the paper's features are boolean
        return matrix


def span_features(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
    return Spans(cases, [bounds_of(case)[each[:, 0]] for case, each in zip(cases, keys)]).features()


def token_features(cases: Sequence[Case]) -> tuple[sparse.csr_array, list[int]]:
    """For the CRF that prunes: each token's features, and its neighbours' words and tags."""
    spans = Spans(cases, [every_span(0, 0)] * len(cases))
    tokens = np.arange(len(spans.tag))
    templates = spans.token_features(tokens)
    for step, outside in (-1, np.isin(tokens, spans.edges)), (1, np.isin(tokens + 1, spans.edges)):
        for name, codes in ("word", spans.word), ("tag", spans.tag):
            templates[f"{name}{step}"] = (np.where(outside, 0, np.roll(codes, -step)),)
    return hashed(templates), np.diff(spans.edges).tolist()
