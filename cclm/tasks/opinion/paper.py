"""Candidates and features as sections 3.2 and 4 of Yang and Cardie (2013) give them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from cclm.cases import Case
from cclm.potentials import BestSpans, Proposed, overlaps, span_batch
from cclm.tasks.opinion import resources
from cclm.tasks.opinion.annotation import LABELS
from cclm.tasks.opinion.classifiers import OpinionClassifier
from cclm.tasks.opinion.features import gaps, scale
from cclm.tasks.opinion.phrases import constituent, patterned
from cclm.tasks.opinion.proposals import Proposals, by_span, proposed_labels
from cclm.text import (
    Passage,
    Paths,
    SpanBatch,
    Template,
    TokenBatch,
    boolean,
    code,
    hashed,
    ranges,
    span_array,
)

_PHRASES = {"NN": "NP", "PR": "NP", "CD": "NP", "DT": "NP", "WP": "NP", "VB": "VP", "MD": "VP"}
_PHRASES |= {"IN": "PP", "TO": "PP", "JJ": "ADJP", "RB": "ADVP"}


def pattern_spans(passage: Passage, case: Case) -> Proposals:
    """The n-best spans, and the constituents that the patterns reach from the opinions among them."""
    best = {((start, end), label) for start, end, label, _ in case.outputs.last(BestSpans).rows.tolist()}
    reached = {found for span, label in best if label == 0 for found in patterned(passage, span)}
    phrases = {(constituent(passage, token), LABELS.index(role)) for role, token in reached}
    return by_span(best | phrases)


def every_link(passage: Passage, case: Case) -> np.ndarray:
    """Each candidate opinion with each candidate argument outside it."""
    keys = proposed_labels(passage, case)
    opinions, arguments = keys[keys[:, 1] == 0, 0], keys[keys[:, 1] > 0]
    bounds = span_array(case["Span"])
    first, second = bounds[opinions, None], bounds[arguments[:, 0]]
    o, a = np.nonzero((first[..., 1] <= second[:, 0]) | (second[:, 1] <= first[..., 0]))
    return np.column_stack([opinions[o], arguments[a, 1] - 1, arguments[a, 0]])


def every_role(passage: Passage, case: Case) -> np.ndarray:
    keys = proposed_labels(passage, case)
    return np.array([(o, role) for o in keys[keys[:, 1] == 0, 0] for role in (0, 1)], np.int64).reshape(-1, 2)


@dataclass(eq=False, repr=False)
class PaperLinks(OpinionClassifier):
    """Learns only from the pairs that overlap a gold relation at one end or both."""

    def fit_candidates(self, case: Case, keys: np.ndarray) -> np.ndarray:
        ends = np.zeros((2, 2, len(case["Span"])), bool)  # by role, and by end of the relation
        for opinion, role, argument in case.example.gold[1]:
            for end, gold in enumerate((opinion, argument)):
                ends[LABELS.index(role) - 1, end] |= [overlaps(gold, span) for span in case["Span"]]
        return keys[ends[keys[:, 1], 0, keys[:, 0]] | ends[keys[:, 1], 1, keys[:, 2]]]


@dataclass(eq=False, repr=False)
class PaperUnstated(OpinionClassifier):
    """Learns from the gold opinions, not from candidates."""

    def fit(self, cases: Sequence[Case]) -> None:
        of_gold = [Case(case.spec, case.example, case.id, case.gold) for case in cases]
        for case in of_gold:
            opinions = sorted({span for span, label in case.example.gold[0] if label == "opinion"})
            case.give("Span", opinions)
            case.outputs.add(self.name_, Proposed({span: [0] for span in opinions}))
        super().fit(of_gold)


@dataclass(frozen=True)
class PaperFeatures:
    lexicon: str | None

    def tokens(self, cases: Sequence[Case]) -> tuple[sparse.csr_array, np.ndarray]:
        resources.subjectivity_lexicon(self.lexicon)
        resources.check_installed()  # now, not after the CRF is trained
        t = TokenBatch([case.example for case in cases])
        columns = {"word": t.word, "tag": t.tag, "strength": self._strengths(t)}
        window = {step: t.beside(t.all, step) for step in (-1, 0, 1)}
        templates = {
            f"{name} {step}": (column[at],) for name, column in columns.items() for step, at in window.items()
        }
        return hashed(templates), t.lengths

    def links(self, cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
        every = span_batch(cases)
        t, o, a = every.tokens, every.select(keys), every.select(keys, 2)
        paths = Paths(t, o.head, a.head)
        path = paths.of(t.dep)
        templates: dict[str, Template] = {
            "opinion phrase": (_phrase_types(t)[_covering(t, o)],),
            "argument phrase": (_phrase_types(t)[_covering(t, a)],),
            "distance": (a.start > o.start, scale(gaps(o, a))),
            "path": (path,),
            "path words": (path, paths.of(t.word), t.word[paths.top]),
            "path tags": (path, paths.of(t.tag), t.tag[paths.top]),
        }
        bags = (
            self._contents("opinion", o)
            | self._contents("argument", a)
            | _related("frame", o, resources.frames)
        )
        return _for_each_role(keys, templates, bags)

    def unstated(self, cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
        o = span_batch(cases).select(keys)
        t = o.tokens
        top, types = _covering(t, o), _phrase_types(t)
        templates: dict[str, Template] = {"phrase": (types[top],), "parent": (types[t.head[top]], t.dep[top])}
        for side, token in ("left", o.before), ("right", o.after):
            sibling = _sibling(t, token, o.head)
            templates |= {
                f"{side} word": (t.word[sibling],),
                f"{side} role": (types[sibling], t.dep[sibling]),
            }
        reached = [
            (row, LABELS.index(role), token + t.offsets[index])
            for row, (index, *span) in enumerate(
                zip(o.sentence, o.start - t.first[o.head], o.end - t.first[o.head])
            )
            for role, token in patterned(t.passages[index], (span[0], span[1]))
        ]
        row, role, token = np.array(reached, np.int64).reshape(-1, 3).T
        bags = self._contents("opinion", o) | _related("frame", o, resources.frames)
        bags |= {
            "argument word": (row, role, t.word[token]),
            "argument tag": (row, role, t.dep[token], t.tag[token]),
        }
        return _for_each_role(keys, templates, bags)

    def _strengths(self, t: TokenBatch) -> np.ndarray:
        lexicon = resources.subjectivity_lexicon(self.lexicon)
        strength = lru_cache(None)(lambda *token: code(resources.subjectivity(lexicon, *token)))
        return np.array([*(strength(*token) for token in _plain(t)), 0])

    def _contents(self, name: str, spans: SpanBatch) -> dict[str, Template]:
        t, (row, token) = spans.tokens, spans.inside
        columns = {"word": t.word, "tag": t.tag, "strength": self._strengths(t)}
        bags: dict[str, Template] = {
            f"{name} {kind}": (row, column[token]) for kind, column in columns.items()
        }
        return bags | _related(f"{name} hypernym", spans, resources.hypernyms)


def _plain(t: TokenBatch) -> Iterable[tuple[str, str, str]]:
    """Each token's word, lemma and tag."""
    for passage in t.passages:
        for word, token in zip(passage.words, passage.sentence.tokens):
            yield word.lower(), (token.lemma or word).lower(), token.tag or ""


def _related(
    name: str, spans: SpanBatch, look_up: Callable[[str, str], Sequence[str]]
) -> dict[str, Template]:
    """A bag of all that `look_up` says about the words in each span."""
    found = [look_up(lemma, tag) for _, lemma, tag in _plain(spans.tokens)]
    edges = np.cumsum([0, *map(len, found)])
    row, index = ranges(edges[spans.start], edges[spans.end])
    return {name: (row, np.array([code(each) for some in found for each in some], np.int64)[index])}


def _for_each_role(
    keys: Sequence[np.ndarray], templates: dict[str, Template], bags: dict[str, Template]
) -> sparse.csr_array:
    """Each role gets its own copy of every feature, which makes two classifiers of one."""
    role = np.concatenate(keys)[:, 1]
    matrix = hashed(
        {"bias": (role,)} | {name: (role, *parts) for name, parts in templates.items()},
        {name: (row, role[row], *parts) for name, (row, *parts) in bags.items()},
    )
    return boolean(matrix)


def _phrase_types(t: TokenBatch) -> np.ndarray:
    """The category of the phrase that each token heads."""
    types = np.array([*(code(_PHRASES.get(tag[:2], tag)) for _, _, tag in _plain(t)), 0])
    return np.where((types == code("VP")) & (t.child("nsubj", "nsubjpass") >= 0), code("S"), types)


def _covering(t: TokenBatch, spans: SpanBatch) -> np.ndarray:
    """The lowest token whose subtree holds both ends of each span."""
    return Paths(t, spans.start, spans.last).top


def _sibling(t: TokenBatch, token: np.ndarray, head: np.ndarray) -> np.ndarray:
    """The head of the largest phrase that holds `token` and not `head`."""
    token = token.copy()
    while True:
        above = t.head[token]
        climbs = (above >= 0) & ((head < t.start[above]) | (head >= t.end[above]))
        if not climbs.any():
            return token
        token[climbs] = above[climbs]
