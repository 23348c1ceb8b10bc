"""The same factors for exact inference: likely candidates and their contexts."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cclm.cases import Case, Entries, Values
from cclm.potentials import Lattice, SpanCRF, overlaps, span_batch
from cclm.tasks.reviews.factor_graph import graph_of, values_of
from cclm.tasks.reviews.features import CONTEXTS, KINDS, every_span, with_closest_noun
from cclm.tasks.reviews.sampler import FACTORS, NONE, Schedule, contexts_between, sample
from cclm.text import Passage


@dataclass(eq=False, repr=False)
class Candidates(SpanCRF):
    """Supplies the spans, and as the table's keys the labels that the CRF finds at all likely."""

    max_length: int = 8
    threshold: float = 0.02
    limit: int = 18  # a sentence; the search grows quickly with them

    def give(self, case: Case, lattice: Lattice) -> None:
        lattice = self.put_lattice(case, lattice.well_formed())
        bounds = every_span(len(case.example), self.max_length)
        probabilities = np.exp(lattice.span_log_marginals(bounds)[:, :-1])
        best_left_out = np.sort(probabilities, None)[: -self.limit].max(initial=0)
        likely = probabilities > max(self.threshold, best_left_out)
        case.give("Span", list(map(tuple, bounds[likely.any(1)].tolist())))
        self.put(case, Entries(np.argwhere(likely[likely.any(1)]), probabilities[likely]))


def likely_labels(passage: Passage, case: Case) -> np.ndarray:
    return case.tables["single"].keys


def likely_contexts(passage: Passage, case: Case) -> np.ndarray:
    keys = case.tables["single"].keys
    return np.column_stack(
        [keys.repeat(len(CONTEXTS), 0), np.arange(len(keys) * len(CONTEXTS)) % len(CONTEXTS)]
    )


def related(passage: Passage, case: Case) -> Entries:
    spans, keys, rows = span_batch([case]), case.tables["single"].keys.tolist(), []
    table = with_closest_noun(spans)
    opinions, targets = ([span for span, label in keys if label == kind] for kind in range(2))
    for o, t in itertools.product(opinions, targets):
        if not overlaps(case["Span"][o], case["Span"][t]):
            bits = contexts_between(table, spans.tokens.head, o, t)
            rows += [
                key for c in range(len(CONTEXTS)) if bits >> c & 1 for key in ((o, 0, c, t), (t, 1, c, o))
            ]
    return Entries(np.array(rows, np.int64).reshape(-1, 4), np.ones(len(rows)))


def nothing(passage: Passage) -> Entries:
    return Entries(np.zeros((0, 2), np.int64), np.zeros(0))


def sample_jointly(
    cases: Sequence[Case], sweeps: int, temperature: float, seed: int = 0
) -> tuple[list[Values], np.ndarray]:
    """MCMC on the joint model's own scores and candidates: each case's best state, and its objective."""
    spans = span_batch(cases)
    scores, labelled = np.zeros((len(spans.start), len(KINDS), FACTORS)), []
    for case, first in zip(cases, spans.offsets):
        for table, factor in ("single", 0), ("within", 1), ("without", 1 + len(CONTEXTS)):
            keys, values, *_ = case.tables[table]
            scores[first + keys[:, 0], keys[:, 1], factor + keys[:, 2:].sum(1)] = values
        labelled.append(2 * (first + keys[:, 0]) + keys[:, 1])
    graph = graph_of(spans, sparse.eye_array(len(scores), format="csr"), np.concatenate(labelled))
    schedule = Schedule(sweeps, float(temperature), seed)
    state, objectives = sample(graph, scores, np.full(len(spans.tokens.all), NONE), schedule)
    return values_of(spans, state), objectives
