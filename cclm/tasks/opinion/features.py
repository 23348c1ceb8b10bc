"""The default recipe's sparse features of tokens, spans and links.

Trained models rely on these exact templates, and on the word classes: for other features, add a function.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from cclm.cases import Case
from cclm.tasks.opinion.lexicon import (
    COLOUR,
    EXPRESSION,
    OpinionTokens,
    opinion_spans,
)
from cclm.text import Paths, SpanBatch, TokenBatch, code, hashed, ranges


def token_features(cases: Sequence[Case]) -> tuple[sparse.csr_array, np.ndarray]:
    t = OpinionTokens([case.example for case in cases])
    return token_matrix(t), t.lengths


def token_matrix(t: OpinionTokens) -> sparse.csr_array:
    at = t.all
    left, right, head = t.beside(at, -1), t.beside(at, 1), t.head[at]
    subject, object_, clause = (
        t.child("nsubj", "nsubjpass")[at],
        t.child("dobj", "obj")[at],
        t.child("ccomp", "xcomp")[at],
    )
    governor, branch, steps = governors(t)
    colour = np.minimum(t.sums(t.family == COLOUR, t.first[at], t.last[at] + 1), 4)
    opens, closes = t.start[branch] == at, t.end[branch] == at + 1
    templates = {
        "word": (t.word[at],),
        "lemma": (t.lemma[at],),
        "stem": (t.stem[at],),
        "suffix": (t.suffix[at], t.pos[at]),
        "shape": (t.shape[at], left < 0),
        "kind": (t.kind[at], t.pos[at]),
        "family": (t.family[at], t.dep[at]),
        "tag": (t.tag[at], t.dep[at]),
        "left word": (t.word[left],),
        "right word": (t.word[right],),
        "left tags": (t.tag[left], t.tag[at]),
        "right tags": (t.tag[at], t.tag[right]),
        "left kind": (t.kind[left], t.pos[at]),
        "right kind": (t.kind[right], t.pos[at]),
        "head lemma": (t.lemma[head], t.dep[at]),
        "head kind": (t.kind[head], t.dep[at], head < at),
        "head dep": (t.dep[head], t.dep[at], t.family[head]),
        "subject": (t.family[at], t.family[subject], t.pos[subject], clause >= 0),
        "object": (t.kind[object_], t.family[at]),
        "colour": (t.kind[at], colour),
        "governor": (t.kind[governor], t.dep[branch], governor < at),
        "governor lemma": (t.lemma[governor], t.dep[branch]),
        "branch": (t.dep[branch], opens, closes, governor < at),
        "branch dep": (t.dep[branch], t.dep[at], np.minimum(steps, 3)),
    }
    return hashed(templates)


def governors(t: OpinionTokens) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each token's nearest ancestor that is a word of opinion, its child on the way, and the steps."""
    branch, steps = t.all.copy(), np.zeros(len(t.all), int)
    climbing = t.all
    while len(climbing):
        above = t.head[branch[climbing]]
        climbing = climbing[(above >= 0) & (t.family[above] != EXPRESSION)]
        branch[climbing] = t.head[branch[climbing]]
        steps[climbing] += 1
    governor = t.head[branch]
    return governor, np.where(governor < 0, -1, branch), steps


def span_features(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
    """For keys (span, label)."""
    s, label = opinion_spans(cases).select(keys), np.concatenate(keys)[:, 1]
    t = s.tokens
    head, cue, parent, size = s.head, s.cue, t.head[s.head], scale(s.length)
    subject, object_ = t.child("nsubj", "nsubjpass")[head], t.child("dobj", "obj")[head]
    clause = t.child("ccomp", "xcomp")[head]
    opens, closes = np.sign(s.start - t.start[head]), np.sign(t.end[head] - s.end)
    colour = np.minimum(t.sums(t.family == COLOUR, t.first[head], t.last[head] + 1), 4)
    row, inside = s.inside
    phrase, pattern = (np.zeros(len(head), np.int64) for _ in range(2))
    np.add.at(phrase, row, t.lemma[inside] * (inside - s.start[row] + 1))
    np.add.at(pattern, row, np.where(inside == cue[row], 1, t.tag[inside]) * (inside - s.start[row] + 1))
    templates = {
        "size": (size,),
        "phrase": (phrase,),
        "pattern": (pattern,),
        "head": (t.lemma[head],),
        "cue": (t.lemma[cue], t.pos[cue]),
        "cue word": (t.word[cue],),
        "cue stem": (t.stem[cue],),
        "cue kind": (t.kind[cue], t.pos[cue]),
        "cue dep": (t.family[cue], t.tag[cue], t.dep[cue]),
        "cue colour": (t.kind[cue], colour),
        "cue quoted": (
            t.kind[cue],
            t.quoted[cue],
            t.quoted[t.last[head]],
            t.quoted[s.before],
            t.word[s.before] == code('"'),
        ),
        "cue subject": (t.kind[cue], t.family[subject], t.pos[subject]),
        "cue frame": (t.lemma[cue], subject >= 0, object_ >= 0, clause >= 0),
        "cue after": (t.lemma[cue], t.word[s.after]),
        "cue before": (t.lemma[cue], t.tag[s.before]),
        "subject": (t.lemma[subject],),
        "object": (t.lemma[object_], t.family[cue]),
        "parent": (t.lemma[parent], t.dep[head]),
        "parent kind": (t.kind[parent], t.dep[head]),
        "subtree": (opens, closes, t.dep[head]),
        "roots": (np.minimum(roots(t, s), 3),),
        "first": (t.lemma[s.start], s.start == cue),
        "last": (t.lemma[s.last], s.last == cue),
        "before": (t.word[s.before],),
        "after": (t.word[s.after],),
        "opening tags": (t.tag[s.before], t.tag[s.start]),
        "closing tags": (t.tag[s.last], t.tag[s.after]),
        "opening deps": (t.dep[s.before], t.dep[s.start], t.head[s.before] == head, t.head[s.start] == head),
        "closing deps": (t.dep[s.last], t.dep[s.after], t.head[s.after] == head, t.head[s.last] == head),
        "opening kinds": (t.kind[s.before], t.kind[s.start]),
        "closing kinds": (t.kind[s.last], t.kind[s.after]),
    }
    short = s.length[row] <= 6
    row, inside = row[short], inside[short]
    speech, said = ranges(t.first[head], np.where((label == 0) & (t.kind[cue] == 1), t.last[head] + 1, 0))
    bags = {
        "words": (row, label[row], t.lemma[inside]),
        "deps": (row, label[row], t.dep[inside], t.family[inside], np.sign(inside - cue[row])),
        "said": (speech, t.lemma[said]),
    }
    return hashed({name: (label, *parts) for name, parts in templates.items()}, bags)


def link_features(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
    """For keys (opinion, role, argument)."""
    every = opinion_spans(cases)
    t, o, a = every.tokens, every.select(keys), every.select(keys, 2)
    role, cue, head = np.concatenate(keys)[:, 1], o.cue, a.head
    paths = Paths(t, o.head, head)
    path, from_cue = paths.of(t.dep), Paths(t, cue, head).of(t.dep)
    short = paths.of(t.dep * ~t.has_dep("conj", "appos", "xcomp", "compound"))
    with_prepositions = paths.of(np.choose(t.has_dep("prep", "agent"), [t.dep, t.lemma]))
    side, gap = a.start > o.start, gaps(o, a)
    passive = t.child("auxpass", "nsubjpass")[o.head] >= 0
    has_subject, has_object = (
        t.child("nsubj")[o.head] >= 0,
        t.child("dobj", "obj", "ccomp", "xcomp")[o.head] >= 0,
    )
    near, between = (
        np.where(side, o.after, o.before),
        (np.minimum(o.end, a.end), np.maximum(o.start, a.start)),
    )
    opens, closes = np.sign(a.start - t.start[head]), np.sign(t.end[head] - a.end)
    templates = {
        "gap": (side, scale(gap)),
        "steps": (np.minimum(paths.up, 5), np.minimum(paths.down, 5), side),
        "path": (path, side),
        "short path": (short,),
        "prepositions": (with_prepositions, t.family[cue]),
        "path cue": (from_cue, t.lemma[cue]),
        "path kind": (with_prepositions, t.kind[cue]),
        "short path kind": (short, t.kind[cue], passive),
        "path tag": (path, t.tag[o.head]),
        "path frame": (short, has_subject, has_object),
        "path top": (path, t.lemma[paths.top]),
        "path argument": (path, t.pos[head], t.family[head]),
        "tag path": (paths.of(t.pos), t.pos[paths.top]),
        "ends": (t.dep[o.head], t.dep[head], side, np.minimum(paths.up + paths.down, 4)),
        "cue": (t.lemma[cue], side),
        "cue dep": (t.lemma[cue], t.dep[head], side),
        "kind dep": (t.kind[cue], t.dep[head], side),
        "kind gap": (t.kind[cue], t.pos[cue], side, scale(gap)),
        "near": (t.word[near], side, scale(gap)),
        "cue near": (t.stem[cue], t.word[near], side, np.minimum(gap, 3)),
        "head": (t.lemma[head],),
        "head kind": (t.kind[head], t.tag[head], t.shape[head]),
        "size": (scale(a.length), t.pos[head]),
        "subtree": (opens, closes, t.dep[head]),
        "first": (t.tag[a.start], t.word[a.before], side),
        "last": (t.tag[a.last], t.word[a.after], side),
        "quoted": (t.quoted[cue], t.quoted[head], t.kind[cue] == 1),
        "cues between": (np.minimum(t.sums(t.family == EXPRESSION, *between), 2), side),
        "commas between": (np.minimum(t.sums(t.word == code(","), *between), 3), side),
        "cues inside": (
            np.minimum(a.total(t.family == EXPRESSION), 2),
            np.minimum(a.total(t.family == COLOUR), 2),
        ),
    }
    return hashed({name: (role, *parts) for name, parts in templates.items()})


def gaps(one: SpanBatch, other: SpanBatch) -> np.ndarray:
    return np.maximum(one.start - other.end, other.start - one.end)


def roots(t: TokenBatch, spans: SpanBatch) -> np.ndarray:
    """How many of a span's tokens have their heads outside it."""
    row, inside = spans.inside
    outside = (t.head[inside] < spans.start[row]) | (t.head[inside] >= spans.end[row])
    return np.bincount(row[outside], minlength=len(spans.start))


def scale(counts: np.ndarray) -> np.ndarray:
    return np.searchsorted([0, 1, 2, 3, 4, 6, 9, 14, 22], counts)
