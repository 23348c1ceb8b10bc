"""Dense features for the boosted trees, which weigh the CRF's and the linear classifiers' scores together.

They expect a CRF and then a classifier to have scored `entity`, and a classifier `relation`.
"""

from collections.abc import Sequence

import numpy as np

from cclm.cases import Case
from cclm.potentials import Lattice
from cclm.tasks.opinion.features import gaps, roots
from cclm.tasks.opinion.lexicon import (
    COLOUR,
    EXPRESSION,
    OpinionSpans,
    opinion_spans,
    word_class,
)
from cclm.tasks.opinion.proposals import representatives
from cclm.text import Paths, code


class _Evidence:
    """What the earlier steps say about a batch's tokens and spans."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases, self.spans = cases, opinion_spans(cases)
        self.tokens = self.spans.tokens
        tags = np.exp(np.concatenate([case.outputs.last(Lattice).log_marginals for case in cases]))
        self.token = np.pad(tags[:, 1::2] + tags[:, 2::2], ((0, 1), (0, 0))).T.copy()  # (labels, tokens)
        self.crf, self.words = self.by_span(0), self.by_span(1)

    def scores(self, table: str, turn: int) -> tuple[np.ndarray, np.ndarray]:
        """A step's keys, with each span as its place in the batch, and its probabilities."""
        tables = [case.outputs.scores(table, turn) for case in self.cases]
        keys = np.concatenate([table.keys for table in tables])
        keys[:, ::2] += self.spans.offsets.repeat([len(table.values) for table in tables])[:, None]
        return keys, np.concatenate([table.values for table in tables])

    def by_span(self, turn: int) -> np.ndarray:
        keys, values = self.scores("entity", turn)
        return _best(keys[:, 0] * 4 + keys[:, 1], values, len(self.spans) * 4).reshape(-1, 4)

    def over_tokens(self, values: np.ndarray) -> np.ndarray:
        """For each token, the best of the `values` of the spans that hold it."""
        row, inside = self.spans.inside
        return _best(inside, values[row], len(self.tokens.dep))

    def describe(self, label: np.ndarray, span: np.ndarray) -> list[np.ndarray]:
        s, t = self.spans, self.tokens
        rival = [s.peak(self.over_tokens(each)) for each in (*self.crf.T[:3], *self.words.T[:3])]
        crf, words = self.crf[span, label], self.words[span, label]
        mean, peak = (np.array([f(each) for each in self.token]) for f in (s.mean, s.peak))
        return [
            crf,
            words,
            crf / (np.array(rival[:3])[label, span] + 1e-9),
            words / (np.array(rival[3:])[label, span] + 1e-9),
            np.array(rival[3:])[label, span],
            mean[label, span],
            peak[label, span],
            peak[np.where(label == 0, 1, 0), span],
            s.length[span],
            t.kind[s.cue[span]],
        ]


def link_evidence(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> np.ndarray:
    e = _Evidence(cases)
    t, o, a = e.tokens, e.spans.select(keys), e.spans.select(keys, 2)
    role, count = np.concatenate(keys)[:, 1], len(e.spans)
    scored, values = e.scores("relation", 0)
    flat = np.ravel_multi_index(scored.T, (count, 2, count))
    order = np.argsort(flat)

    representative = np.concatenate([representatives(case)[0] for case in cases])
    representative += e.spans.offsets[e.spans.sentence, None]
    opinion, argument = representative[o.index, 0], representative[a.index, role + 1]

    def score(roles: np.ndarray) -> np.ndarray:
        wanted = np.ravel_multi_index((opinion, roles, argument), (count, 2, count))
        rows = order[np.searchsorted(flat, wanted, sorter=order).clip(max=len(flat) - 1)]
        return np.where(flat[rows] == wanted, values[rows], 0)

    own = score(role)
    of_opinion, of_argument = (
        _best(scored[:, i] * 2 + scored[:, 1], values, count * 2).reshape(-1, 2) for i in (0, 2)
    )
    paths = Paths(t, o.head, a.head)
    between = np.minimum(o.end, a.end), np.maximum(o.start, a.start)
    columns = [
        role,
        own,
        score(1 - role),
        own / of_opinion[opinion, role],
        own / of_argument[argument, role],
        of_opinion[opinion, role],
        of_opinion[opinion, 1 - role],
        of_argument[argument, 1 - role],
        *e.describe(np.zeros_like(role), o.index),
        *e.describe(role + 1, a.index),
        np.where(a.start > o.start, 1, -1) * (gaps(o, a) + 1),
        paths.up,
        paths.down,
        t.sums(e.token[0] > 0.3, *between),
        t.sums(e.token[1] > 0.3, *between),
        t.sums(e.token[2] > 0.3, *between),
        t.sums(t.word == code(","), *between),
        t.family[a.head],
        t.has_dep("nsubj", "nsubjpass")[a.head],
        a.total(t.family == COLOUR),
        *_context(e, o),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


def span_evidence(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> np.ndarray:
    e = _Evidence(cases)
    t, every = e.tokens, e.spans
    s, label = every.select(keys), np.concatenate(keys)[:, 1]
    scored, values = e.scores("relation", -1)
    of_opinion, of_argument = (
        _best(scored[:, i] * 2 + scored[:, 1], values, len(every) * 2).reshape(-1, 2) for i in (0, 2)
    )
    linked = np.column_stack([of_opinion.max(1), of_argument])
    rival = np.column_stack([every.peak(e.over_tokens(each)) for each in linked.T])
    columns = [
        label,
        *e.describe(label, s.index),
        linked[s.index, label],
        linked[s.index, label] / (rival[s.index, label] + 1e-9),
        *of_opinion[s.index].T,
        *rival[s.index].T,
        e.token[label, s.before],
        e.token[label, s.after],
        e.token[label, s.start],
        e.token[label, s.last],
        e.token[0, s.before],
        e.token[0, s.after],
        s.start - t.start[s.head],
        t.end[s.head] - s.end,
        roots(t, s),
        t.depth[s.head],
        *_context(e, s),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


def _context(e: _Evidence, s: OpinionSpans) -> list[np.ndarray]:
    """How opinionated the rest of the sentence is."""
    t = e.tokens
    first, end = t.first[s.head], t.last[s.head] + 1
    best = _best(t.sentence[:-1], e.token[0, :-1], len(t.lengths))[s.sentence]
    loaded = np.isin(t.kind, [word_class("good"), word_class("bad")])
    counted = loaded, t.family == COLOUR, t.family == EXPRESSION, t.quoted, e.token[0] > 0.3
    return [
        best,
        s.peak(e.token[0]) / (best + 1e-9),
        end - first,
        *(t.sums(each, first, end) - s.total(each) for each in counted),
    ]


def _best(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    best = np.zeros(count)
    np.maximum.at(best, groups, values)
    return best
