"""The paper's features of candidate spans, and what its contexts are read from."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import sparse

from cclm.cases import Case
from cclm.potentials import span_batch, spans_up_to
from cclm.text import SpanBatch, Template, TokenBatch, boolean, code, hashed, span_array

KINDS = ("opinion", "target")
CONTEXTS = ("closest_noun", "same_sentence", "single_edge")
_NOUNS = [code(tag) for tag in ("NN", "NNS", "NNP", "NNPS")]


@cache
def every_span(tokens: int, length: int) -> np.ndarray:
    return span_array(spans_up_to(tokens, length))


def with_closest_noun(spans: SpanBatch) -> np.ndarray:
    """Rows of start, end, and the closest noun outside the span (on a tie, the later) or -1."""
    tokens, start, end = spans.tokens, spans.start, spans.end
    far = 2 * len(tokens.tag)
    nouns = np.concatenate([[-far], np.flatnonzero(np.isin(tokens.tag, _NOUNS)), [far]])
    before, after = nouns[nouns.searchsorted(start) - 1], nouns[nouns.searchsorted(end)]
    left = np.where(before >= tokens.first[start], start - before, far)
    right = np.where(after <= tokens.last[start], after - end + 1, far)
    return np.column_stack([start, end, np.where(left < right, before, np.where(right < far, after, -1))])


def single_span_features(spans: SpanBatch) -> sparse.csr_array:
    """The token features at the beginning, at the end and inside, and the sequence of tags."""
    tokens, (rows, inside) = spans.tokens, spans.inside
    sequence = np.zeros(len(spans), np.int64)
    np.add.at(sequence, rows, tokens.tag[inside] * 1_000_003 ** (inside - spans.start[rows]))
    ends = _templates(tokens, spans.start, "B") | _templates(tokens, spans.last, "E")
    bags = {name: (rows, *columns) for name, columns in _templates(tokens, inside, "I").items()}
    return boolean(hashed({**ends, "tags": (sequence,)}, bags))


def span_features(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
    return single_span_features(span_batch(cases).select(keys))


def token_features(cases: Sequence[Case]) -> tuple[sparse.csr_array, np.ndarray]:
    """For the CRF that prunes: each token's features, and its neighbours' words and tags."""
    tokens = TokenBatch([case.example for case in cases])
    templates = _templates(tokens, tokens.all)
    for step in -1, 1:
        at = tokens.beside(tokens.all, step)
        templates |= {f"word{step}": (tokens.word[at],), f"tag{step}": (tokens.tag[at],)}
    return hashed(templates), tokens.lengths


def _templates(tokens: TokenBatch, at: np.ndarray, prefix: str = "") -> dict[str, Template]:
    word, tag = tokens.word[at], tokens.tag[at]
    return {f"{prefix}word": (word,), f"{prefix}tag": (tag,), f"{prefix}both": (word, tag)}
