"""The default recipe's candidates. Each step keeps only the keys that the step before found plausible."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np

from cclm import Error
from cclm.cases import Case, Entries
from cclm.potentials import BestSpans, Lattice, Proposed
from cclm.tasks.opinion.annotation import LABELS
from cclm.tasks.opinion.phrases import nearby_phrases
from cclm.text import Bounds, Passage, span_array

LONGEST_OPINION = 6  # unless one of the CRF's best taggings has it
LIKELY_OPINION = 0.004  # the CRF's probability of exactly this span
LIKELY_SPAN = 0.03
LIKELY_LINK = 0.025
FARTHEST = 60  # tokens between an opinion and its argument


Proposals = dict[Bounds, list[int]]  # each span's possible labels, by their numbers
Representatives = tuple[np.ndarray, dict[tuple[int, int], int]]

# Three steps ask for these. Each entry holds the scores that it came from, so it is never stale.
_representatives: WeakKeyDictionary[Case, tuple[Entries, Representatives]] = WeakKeyDictionary()


def proposed_spans(passage: Passage, case: Case) -> Proposals:
    """Likely opinions, the phrases near them in the tree, and the CRF's best arguments."""
    lattice, tokens = case.outputs.last(Lattice), len(passage)
    starts, lengths = np.divmod(np.arange(tokens * LONGEST_OPINION), LONGEST_OPINION)
    short = np.column_stack([starts, starts + lengths + 1])[starts + lengths < tokens]
    likely = short[lattice.span_log_marginals(short)[:, 0] > np.log(LIKELY_OPINION)].tolist()
    best = [
        ((start, end), label, rank) for start, end, label, rank in case.outputs.last(BestSpans).rows.tolist()
    ]
    opinions = {*map(tuple, likely), *(span for span, label, rank in best if label == 0 and rank < 10)}
    phrases = {p for head in set(map(passage.head_of, opinions)) for p in nearby_phrases(passage, head)}
    labels = {(span, 0) for span in opinions} | {(span, label) for span in phrases for label in (1, 2)}
    return by_span(labels | {(span, label) for span, label, _ in best if label})


def by_span(labelled: Iterable[tuple[Bounds, int]]) -> Proposals:
    proposals: Proposals = {}
    for span, label in labelled:
        proposals.setdefault(span, []).append(label)
    return proposals


def proposed_labels(passage: Passage, case: Case) -> np.ndarray:
    """Keys (span, label), as positions."""
    proposals = case.outputs.last(Proposed).spans
    if not isinstance(proposals, dict):
        raise Error("the CRF's candidates must be a dict from each span to the numbers of its labels")
    keys = sorted((at, label) for at, span in enumerate(case["Span"]) for label in proposals.get(span, ()))
    return np.array(keys, np.int64).reshape(-1, 2)


def span_scores(case: Case) -> Entries:
    """The first classifier's, which follow the CRF's."""
    return case.outputs.scores("entity", 1)


def representatives(case: Case) -> Representatives:
    """Of the likely spans that share a head and a label, the likeliest stands for all.

    The first result finds it by a span and a label, and the second by a head and a label.
    """
    table, spans = span_scores(case), case["Span"]
    if (known := _representatives.get(case)) and known[0] is table:
        return known[1]
    likely = np.flatnonzero(table.values > LIKELY_SPAN)
    representative = np.full((len(spans), len(LABELS)), -1)
    by_head: dict[tuple[int, int], int] = {}
    for span, label in table.keys[likely[np.argsort(-table.values[likely], kind="stable")]].tolist():
        representative[span, label] = by_head.setdefault((case.example.head_of(spans[span]), label), span)
    _representatives[case] = table, (representative, by_head)
    return representative, by_head


def proposed_links(passage: Passage, case: Case) -> np.ndarray:
    """Likely opinions with likely arguments, among the representatives."""
    _, by_head = representatives(case)
    opinions = [(head, span) for (head, label), span in by_head.items() if label == 0]
    keys = [
        (opinion, label - 1, argument)
        for (head, label), argument in by_head.items()
        for word, opinion in (opinions if label else ())
        if 0 < abs(head - word) <= FARTHEST
    ]
    return np.array(keys, np.int64).reshape(-1, 3)


def likely_links(passage: Passage, case: Case) -> np.ndarray:
    """Pairs of spans that do not overlap, and that are likely enough together with their heads' link."""
    table, linked = span_scores(case), case.outputs.scores("relation", 0)
    likely, bounds = table.values > LIKELY_SPAN, span_array(case["Span"])
    representative, _ = representatives(case)
    (span, label), chance = table.keys[likely].T, table.values[likely]
    place = {key: index for index, key in enumerate(zip(span.tolist(), label.tolist()))}
    heads = np.zeros((len(span), len(span)))
    for (opinion, role, argument), value in zip(linked.keys.tolist(), linked.values.tolist()):
        heads[place[opinion, 0], place[argument, role + 1]] = value
    best = [place[key] for key in zip(representative[span, label].tolist(), label.tolist())]
    together = heads[np.ix_(best, best)] * np.sqrt(chance[:, None] * chance)
    before = bounds[span, 1, None] <= bounds[span, 0]
    o, a = np.nonzero((together > LIKELY_LINK) & (before | before.T))
    return np.column_stack([span[o], label[a] - 1, span[a]])


def _likely(case: Case) -> np.ndarray:
    table = span_scores(case)
    return table.keys[table.values > LIKELY_SPAN]


def likely_labels(passage: Passage, case: Case) -> np.ndarray:
    """The proposed opinions, and the arguments that some link still has."""
    keys, links = _likely(case), case.tables["relation"].keys
    wanted = np.zeros((len(case["Span"]), len(LABELS)), bool)
    wanted[:, 0] = wanted[links[:, 2], links[:, 1] + 1] = True
    return keys[wanted[keys[:, 0], keys[:, 1]]]


def proposed_roles(passage: Passage, case: Case) -> np.ndarray:
    """Keys (opinion, role)."""
    keys = _likely(case)
    opinions = keys[keys[:, 1] == 0, 0]
    return np.column_stack([opinions.repeat(2), np.arange(2 * len(opinions)) % 2])
