"""Features for one model of both news and reviews. They need the option `more_words`.

A judging adjective is an opinion in a review, and mere colour in the news. So a first step guesses a
sentence's genre, and each genre has its own copy of every sparse feature.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cclm.cases import Case
from cclm.potentials import Classifier
from cclm.tasks.opinion.features import gaps, link_features, scale, span_features, token_matrix
from cclm.tasks.opinion.lexicon import (
    EXPRESSION,
    THING,
    OpinionTokens,
    opinion_spans,
)
from cclm.tasks.opinion.polarity import negated, valence
from cclm.tasks.opinion.stacking import link_evidence, span_evidence
from cclm.text import Paths, boolean, code, hashed


@dataclass(eq=False, repr=False)
class GenreClassifier(Classifier):
    """It learns from the key `genre` of a corpus's sentences. One that has none is a review."""

    batched: bool = True
    output: str = "probability"

    def targets(self, case: Case, keys: np.ndarray) -> np.ndarray:
        genre = case.example.sentence.extra.get("genre")
        return np.eye(len(self.labels_) + 1)[[self.labels_.index(genre) if genre in self.labels_ else 0]]


def genre_features(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
    t = OpinionTokens([case.example for case in cases])
    at, row = t.all, t.sentence[t.all]
    bags = {
        "words": (row, t.lemma[at]),
        "kinds": (row, t.kind[at]),
        "families": (row, t.family[at], t.pos[at]),
        "tags": (row, t.tag[at], t.dep[at]),
        "suffixes": (row, t.suffix[at]),
    }
    return boolean(hashed({"length": (scale(t.lengths),)}, bags))


def _news(cases: Sequence[Case], rows: Iterable[int]) -> np.ndarray:
    """The probability of news, for each of so many rows of each case."""
    return np.repeat([case["genre"]["news",] for case in cases], list(rows))


def _by_genre(matrix: sparse.csr_array, cases: Sequence[Case], rows: Iterable[int]) -> sparse.csr_array:
    columns = matrix.indices ^ (_news(cases, rows) > 0.5).repeat(np.diff(matrix.indptr))
    return sparse.csr_array((matrix.data, columns, matrix.indptr), matrix.shape)


def wide_token_features(cases: Sequence[Case]) -> tuple[sparse.csr_array, np.ndarray]:
    t = OpinionTokens([case.example for case in cases])
    at, loaded = t.all, abs(valence(t))
    head, modifier, predicate = t.head[at], t.child("amod")[at], t.child("acomp", "attr")[t.head[at]]
    templates = {
        "loaded": (t.tag[at], t.dep[at], loaded[at]),
        "loaded head": (t.dep[at], loaded[head], t.family[head]),
        "modifier": (t.kind[modifier], t.family[at]),
        "predicate": (t.kind[predicate], t.dep[at]),
        "noun": (t.pos[at], loaded[at], t.family[head], t.dep[at]),
        "negated": (negated(t)[at], t.kind[at], t.pos[at]),
        "word pair": (t.lemma[t.beside(at, -1)], t.lemma[at]),
    }
    return _by_genre(boolean(token_matrix(t) + hashed(templates)), cases, t.lengths), t.lengths


def wide_span_features(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
    s, label = opinion_spans(cases).select(keys), np.concatenate(keys)[:, 1]
    t, head = s.tokens, s.head
    loaded, modifier = abs(valence(t)), t.child("amod")[head]
    templates = {
        "loaded head": (t.pos[head], loaded[head], t.family[s.cue] == EXPRESSION),
        "family": (t.dep[head], t.family[head]),
        "loaded": (np.minimum(s.total(loaded), 2), scale(s.length)),
        "modifier": (t.kind[modifier], modifier < s.start),
        "predicate": (t.kind[t.child("acomp", "attr")[t.head[head]]], t.dep[head]),
    }
    more = hashed({name: (label, *parts) for name, parts in templates.items()})
    return _by_genre(span_features(cases, keys) + more, cases, map(len, keys))


def wide_link_features(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
    """Reviews are often parsed wrongly, so these look more at the words in between."""
    every = opinion_spans(cases)
    t, o, a = every.tokens, every.select(keys), every.select(keys, 2)
    role, side, gap = np.concatenate(keys)[:, 1], a.start > o.start, gaps(o, a)
    first, end = np.minimum(o.end, a.end), np.maximum(o.start, a.start)

    def between(values: np.ndarray) -> np.ndarray:
        return np.minimum(t.sums(values, first, end), 2)

    nouns = np.isin(t.pos, [code("NOUN"), code("PROPN")])
    tags = [np.where(step < gap, t.pos[np.minimum(first + step, t.last[o.head])], 0) for step in range(3)]
    templates = {
        "nouns between": (between(nouns), between(t.family == THING), side, t.pos[o.head]),
        "breaks between": (
            between(t.pos == code("PUNCT")),
            between(t.pos == code("CCONJ")),
            side,
            between(nouns),
        ),
        "verbs between": (
            between(t.lemma == code("be")),
            between(t.pos == code("VERB")),
            side,
            between(nouns),
        ),
        "tags between": (*tags, gap > 3, side, t.pos[o.head]),
        "noun follows": (nouns[o.after], t.pos[o.last], side, np.minimum(gap, 2)),
        "path pos": (Paths(t, o.head, a.head).of(t.dep), t.pos[o.head]),
        "families": (t.family[o.cue], t.pos[o.head], t.family[a.head], t.pos[a.head]),
    }
    more = hashed({name: (role, *parts) for name, parts in templates.items()})
    return _by_genre(link_features(cases, keys) + more, cases, map(len, keys))


def wide_span_evidence(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> np.ndarray:
    s = opinion_spans(cases).select(keys)
    more = _news(cases, map(len, keys)), s.total(abs(valence(s.tokens)))
    return np.column_stack([span_evidence(cases, keys), *more]).astype(np.float32)


def wide_link_evidence(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> np.ndarray:
    return np.column_stack([link_evidence(cases, keys), _news(cases, map(len, keys))]).astype(np.float32)
