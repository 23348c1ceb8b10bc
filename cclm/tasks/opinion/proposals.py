"""The default recipe's candidates. Each step keeps only the keys that the step before found plausible."""

import numpy as np

from cclm.model import Case
from cclm.tasks.opinion.candidates import nearby_phrases
from cclm.tasks.opinion.passage import LABELS, Bounds, Passage

LONGEST_OPINION = 6  # unless one of the CRF's best taggings has it
LIKELY_OPINION = 0.004  # the CRF's probability of exactly this span
LIKELY_SPAN = 0.025
LIKELY_LINK = 0.03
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
    """Each likely opinion with each likely argument that is outside it and within reach."""
    keys = _likely(case)
    opinions, arguments = keys[keys[:, 1] == 0, 0], keys[keys[:, 1] > 0]
    first, second = case.notes["bounds"][opinions, None], case.notes["bounds"][arguments[:, 0]]
    gaps = np.maximum(first[..., 0] - second[:, 1], second[:, 0] - first[..., 1])
    o, a = np.nonzero((gaps >= 0) & (gaps <= FARTHEST))
    return np.column_stack([opinions[o], arguments[a, 1] - 1, arguments[a, 0]])


def _likely(case: Case) -> np.ndarray:
    table = case.notes["scores", "span_words"]
    return table.keys[table.values > LIKELY_SPAN]


def likely_links(passage: Passage, case: Case) -> np.ndarray:
    table = case.tables["relation"]
    return table.keys[table.values > LIKELY_LINK]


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
