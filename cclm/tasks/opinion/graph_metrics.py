"""Sentiment-graph F1, as SemEval 2022 Task 10 scores it (Barnes et al., 2022)."""

import re
from collections.abc import Iterable, Sequence
from itertools import product

from cclm.corpora import Parts, Sentence, opinions
from cclm.counts import Score, summed
from cclm.text import pair_up

_Tuple = tuple[list[set[int]], str | None]  # the words of holder, target and expression; the polarity
_UNSTATED = {-1}  # an argument that is not stated matches another such


def graph_score(gold: Iterable[Sentence], predicted: Iterable[Sentence]) -> Score:
    return summed(graph_counts(truth, guess) for truth, guess in pair_up(gold, predicted))


def graph_counts(gold: Sentence, predicted: Sentence) -> Score:
    """Counts of tuples, in which `right` and `found` have fractions."""
    truth, guess = _tuples(gold), _tuples(predicted)
    return Score(
        sum(_credit(each, truth) for each in guess),
        len(guess),
        sum(_credit(each, guess) for each in truth),
        len(truth),
    )


def graph_ceiling(gold: Sentence, candidates: Sentence) -> Score:
    """The most that a choice among the candidates could find. It may leave arguments unstated."""
    truth = _tuples(gold)
    choices = [
        [holder, target, spans[2]]
        for spans, _ in _tuples(candidates)
        for holder, target in product((spans[0], _UNSTATED), (spans[1], _UNSTATED))
    ]
    found = sum(_credit(each, [(spans, each[1]) for spans in choices]) for each in truth)
    return Score(found=found, gold=len(truth))


def _tuples(sentence: Sentence) -> list[_Tuple]:
    words = [match.span() for match in re.finditer(r"\S+", sentence.text)]

    def covered(parts: Parts) -> set[int]:
        return {n for n, (start, end) in enumerate(words) for a, b in parts if a < end and start < b}

    return [([covered(parts) or _UNSTATED for parts in o[:3]], o.polarity) for o in opinions(sentence)]


def _credit(one: _Tuple, others: Sequence[_Tuple]) -> float:
    """The mean share of its spans that is matched, if a tuple of its polarity overlaps all three.

    As in the task's own scorer, that share is the best among all such overlaps, whatever their polarity.
    """
    shares = [([len(a & b) / len(a) for a, b in zip(one[0], spans)], polarity) for spans, polarity in others]
    matches = [(sum(each) / 3, polarity) for each, polarity in shares if all(each)]
    return max(share for share, _ in matches) if any(polarity == one[1] for _, polarity in matches) else 0.0
