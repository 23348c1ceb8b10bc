"""The default recipe's candidates. Each step keeps only the keys that the step before found plausible."""

import numpy as np

from cclm.cases import Case
from cclm.tasks.opinion.candidates import nearby_phrases
from cclm.tasks.opinion.passage import LABELS, Bounds, Passage

LONGEST_OPINION = 6  # unless one of the CRF's best taggings has it
LIKELY_OPINION = 0.004  # the CRF's probability of exactly this span
LIKELY_SPAN = 0.03
LIKELY_LINK = 0.025
FARTHEST = 60  # tokens between an opinion and its argument


def proposed_spans(passage: Passage, case: Case) -> list[Bounds]:
    """Likely opinions, and the phrases near them in the tree. They are noted with the CRF's best spans."""
    lattice, tokens = case.notes["crf"], len(passage)
    starts, lengths = np.divmod(np.arange(tokens * LONGEST_OPINION), LONGEST_OPINION)
    short = np.column_stack([starts, starts + lengths + 1])[starts + lengths < tokens]
    likely = short[lattice.span_log_marginals(short)[:, 0] > np.log(LIKELY_OPINION)].tolist()
    best = [((start, end), label, rank) for start, end, label, rank in case.notes["crf", "spans"].tolist()]
    opinions = {*map(tuple, likely), *(span for span, label, rank in best if label == 0 and rank < 10)}
    phrases = {p for head in set(map(passage.head_of, opinions)) for p in nearby_phrases(passage, head)}
    labels = {(span, 0) for span in opinions} | {(span, label) for span in phrases for label in (1, 2)}
    case.notes["proposed"] = labels | {(span, label) for span, label, _ in best if label}
    return [*opinions, *phrases]


def proposed_labels(passage: Passage, case: Case) -> np.ndarray:
    """Keys (span, label), as positions."""
    if "bounds" not in case.notes:
        position = {span: index for index, span in enumerate(case["Span"])}
        keys = sorted((position[span], label) for span, label in case.notes["proposed"])
        case.notes["bounds"] = np.array(case["Span"], np.int64).reshape(-1, 2)
        case.notes["labels"] = np.array(keys, np.int64).reshape(-1, 2)
    return case.notes["labels"]


def proposed_links(passage: Passage, case: Case) -> np.ndarray:
    """Likely opinions with likely arguments. Of the spans that share a head, the likeliest stands for all."""
    table, spans = case.notes["scores", "span_words"], case["Span"]
    likely = np.flatnonzero(table.values > LIKELY_SPAN)
    stand_in = case.notes["stand_in"] = np.full((len(spans), len(LABELS)), -1)
    by_head: dict[tuple[int, int], int] = {}
    for span, label in table.keys[likely[np.argsort(-table.values[likely], kind="stable")]].tolist():
        stand_in[span, label] = by_head.setdefault((passage.head_of(spans[span]), label), span)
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
    table, linked = case.notes["scores", "span_words"], case.notes["scores", "link_words"]
    likely, stand_in, bounds = table.values > LIKELY_SPAN, case.notes["stand_in"], case.notes["bounds"]
    (span, label), chance = table.keys[likely].T, table.values[likely]
    place = {key: index for index, key in enumerate(zip(span.tolist(), label.tolist()))}
    heads = np.zeros((len(span), len(span)))
    for (opinion, role, argument), value in zip(linked.keys.tolist(), linked.values.tolist()):
        heads[place[opinion, 0], place[argument, role + 1]] = value
    best = [place[key] for key in zip(stand_in[span, label].tolist(), label.tolist())]
    together = heads[np.ix_(best, best)] * np.sqrt(chance[:, None] * chance)
    before = bounds[span, 1, None] <= bounds[span, 0]
    o, a = np.nonzero((together > LIKELY_LINK) & (before | before.T))
    return np.column_stack([span[o], label[a] - 1, span[a]])


def _likely(case: Case) -> np.ndarray:
    table = case.notes["scores", "span_words"]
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
