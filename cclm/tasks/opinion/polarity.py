"""Whether an opinion is for, against or neither, from its words and what negates them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cclm import Error
from cclm.cases import Case
from cclm.potentials import Classifier
from cclm.tasks.opinion.annotation import Label
from cclm.tasks.opinion.classifiers import common_share
from cclm.tasks.opinion.lexicon import (
    THING,
    OpinionTokens,
    opinion_spans,
    word_class,
)
from cclm.text import Passage, code, hashed, ranges, span_array

_FOR = "want", "urge", "approve", "praise", "like", "pleased", "good", "delightful"
_AGAINST = "doubt", "warn", "oppose", "blame", "dislike", "fear", "upset", "bad", "dreary"


@dataclass(eq=False, repr=False)
class PolarityClassifier(Classifier):
    """A span's polarity if it is an opinion. So it learns only from spans that overlap one."""

    batched: bool = True
    output: str = "probability"

    def fit(self, cases: Sequence[Case]) -> None:
        if not any(map(self.gold, cases)):
            raise Error("no opinion has a polarity to learn from; the recipe `opinion` needs none")
        super().fit(cases)

    def targets(self, case: Case, keys: np.ndarray) -> np.ndarray:
        targets, spans = np.zeros((len(keys), len(self.labels_) + 1)), span_array(case["Span"])[keys[:, 0]]
        gold: Sequence[Label] = self.gold(case)
        for bounds, polarity in gold:
            targets[:, self.labels_.index(polarity)] += common_share(spans, np.array(bounds)) ** 3
        return targets


def likely_opinions(passage: Passage, case: Case) -> np.ndarray:
    keys = case.tables["entity"].keys
    return keys[keys[:, 1] == 0, :1]


def valence(t: OpinionTokens) -> np.ndarray:
    """1, -1 or 0 for each token, by its class alone."""
    return np.isin(t.kind, list(map(word_class, _FOR))) * 1 - np.isin(t.kind, list(map(word_class, _AGAINST)))


def negated(t: OpinionTokens) -> np.ndarray:
    """Whether a negation comes shortly before a token, with no break in between."""
    negation = (t.kind == word_class("negation")) & (np.roll(t.word, -1) != code("only"))
    is_break = (t.pos == code("PUNCT")) | np.isin(t.word, [code("but"), code("and"), code("though")])
    found, reached = np.zeros(len(t.kind), bool), np.append(t.all, -1)
    for _ in range(5):
        reached = np.where(is_break[reached] | (reached < 0), -1, t.beside(reached, -1))
        found |= negation[reached]
    return found


def polarity_features(cases: Sequence[Case], keys: Sequence[np.ndarray]) -> sparse.csr_array:
    """For keys (span,)."""
    s = opinion_spans(cases).select(keys)
    t, head = s.tokens, s.head
    flipped = negated(t)
    signed = np.where(flipped, -1, 1) * valence(t)
    own, everywhere = s.total(signed), t.sums(signed, t.first[head], t.last[head] + 1)
    parent = t.head[head]
    subject = t.child("nsubj", "nsubjpass")
    about = np.where(t.has_dep("amod", "compound")[head], parent, np.maximum(subject[head], subject[parent]))
    first_conjunct = np.where(t.has_dep("conj")[head], parent, -1)
    templates = {
        "valence": (own.clip(-2, 2),),
        "negated": (s.total(t.kind == word_class("negation")) > 0, flipped[s.start], np.sign(own)),
        "excess": (s.total(t.word == code("too")) > 0, flipped[head]),
        "head": (t.lemma[head], flipped[head]),
        "head stem": (t.stem[head], flipped[head]),
        "about": (t.lemma[head], t.lemma[about], flipped[head]),
        "about kind": (t.kind[head], t.kind[about] * (t.family[about] == THING), flipped[head]),
        "before": (t.word[s.before],),
        "after": (t.word[s.after],),
        "conjunct": (signed[first_conjunct], t.word[s.before] == code("but"), own == 0),
        "around": ((everywhere - own).clip(-2, 2), own == 0),
        "reported": (t.sums(signed, t.start[head], t.end[head]).clip(-2, 2), t.kind[s.cue] * (own == 0)),
    }
    row, inside = s.inside
    near, beside = ranges(np.maximum(s.start - 3, t.first[head]), s.start)
    bags = {
        "words": (row, t.lemma[inside], flipped[inside]),
        "stems": (row, t.stem[inside], flipped[inside]),
        "kinds": (row, t.kind[inside], flipped[inside]),
        "signs": (row, signed[inside]),
        "pairs": (row, t.lemma[inside], t.lemma[t.beside(inside, 1)]),
        "kind pairs": (row, t.lemma[t.beside(inside, -1)], t.kind[inside]),
        "lead": (near, t.lemma[beside]),
    }
    return hashed(templates, bags)
