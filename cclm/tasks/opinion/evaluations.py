"""Further features, for one model of both news and reviews. They need the option `more_words`.

A judging adjective is an opinion in a review, and mere colour in the news, so they tell the two apart.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from cclm.cases import Case
from cclm.potentials import span_batch
from cclm.tasks.opinion.features import gaps, link_features, scale, span_features, token_features
from cclm.tasks.opinion.polarity import negated, valence
from cclm.tasks.opinion.stacking import span_evidence
from cclm.text import EXPRESSION, HOLDER, THING, Paths, TokenBatch, boolean, code, hashed, word_class


def genre(t: TokenBatch) -> np.ndarray:
    """For each token, from -2 to 2: how much more its sentence reads like a review than like news."""
    personal = np.isin(t.lemma, [code(word) for word in ("i", "my", "you", "your", "!")])
    review = (t.family == THING) | np.isin(t.kind, [word_class("delightful"), word_class("dreary")])
    news = (t.family == HOLDER) & (t.kind != word_class("pronoun")) | (t.kind == word_class("say"))
    leaning = t.sums(review * 1 + personal - news, t.first, t.last + 1)
    return leaning.clip(-2, 2)


def wide_token_features(cases: Sequence[Case]) -> tuple[sparse.csr_array, np.ndarray]:
    t = TokenBatch([case.example for case in cases])
    at, style, loaded = t.all, genre(t)[t.all], abs(valence(t))
    head, modifier, predicate = t.head[at], t.child("amod")[at], t.child("acomp", "attr")[t.head[at]]
    templates = {
        "genre kind": (style, t.kind[at]),
        "genre tag": (style, t.tag[at], t.dep[at], loaded[at]),
        "genre head": (style, t.dep[at], loaded[head], t.family[head]),
        "modifier": (style > 0, t.kind[modifier], t.family[at]),
        "predicate": (style > 0, t.kind[predicate], t.dep[at]),
        "noun": (t.pos[at], loaded[at], t.family[head], t.dep[at]),
        "negated": (negated(t)[at], t.kind[at], t.pos[at]),
        "word pair": (t.lemma[t.beside(at, -1)], t.lemma[at]),
    }
    matrix, lengths = token_features(cases)
    return boolean(matrix + hashed(templates)), lengths


def wide_span_features(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
    s, label = span_batch(cases).select(keys), np.concatenate(keys)[:, 1]
    t, head = s.tokens, s.head
    style, loaded = genre(t)[head], abs(valence(t))
    templates = {
        "genre": (style, t.pos[head], loaded[head], t.family[s.cue] == EXPRESSION),
        "genre kind": (style, t.kind[s.cue]),
        "genre dep": (style, t.dep[head], t.family[head]),
        "loaded": (style > 0, np.minimum(s.total(loaded), 2), scale(s.length)),
        "modifier": (t.kind[t.child("amod")[head]], t.child("amod")[head] < s.start),
        "predicate": (t.kind[t.child("acomp", "attr")[t.head[head]]], t.dep[head]),
    }
    return span_features(cases, keys) + hashed({name: (label, *parts) for name, parts in templates.items()})


def wide_link_features(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
    """Reviews are often parsed wrongly, so these look more at the words in between."""
    every = span_batch(cases)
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
        "genre path": (genre(t)[o.head] > 0, Paths(t, o.head, a.head).of(t.dep), t.pos[o.head]),
        "families": (t.family[o.cue], t.pos[o.head], t.family[a.head], t.pos[a.head]),
    }
    return link_features(cases, keys) + hashed({name: (role, *parts) for name, parts in templates.items()})


def wide_span_evidence(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> np.ndarray:
    s = span_batch(cases).select(keys)
    more = genre(s.tokens)[s.head], s.total(abs(valence(s.tokens)))
    return np.column_stack([span_evidence(cases, keys), *more]).astype(np.float32)
