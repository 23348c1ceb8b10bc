"""The model as published: pipelines of two stages, each sampled by MCMC and trained by SampleRank."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from cclm.cases import Case, Task, Values
from cclm.cases.state import State, nested, within
from cclm.cases.supplier import COUNTS, SEEDS
from cclm.potentials import Potential
from cclm.potentials.features import Features
from cclm.support.arrays import ranges
from cclm.tasks.reviews.sampler import FACTORS, NONE, Graph, Schedule, sample, sample_rank
from cclm.tasks.reviews.spans import CONTEXTS, KINDS, Spans, every_span

if TYPE_CHECKING:
    from cclm.spec import Spec

ALL = 2 ** len(CONTEXTS) - 1


def graph_of(spans: Spans, features: Any, labelled: np.ndarray) -> Graph:
    """The graph in which only these labelled spans are proposed."""
    start, length = spans.start[labelled >> 1], (spans.end - spans.start)[labelled >> 1]
    lookup = np.full((len(spans.tag), length.max(initial=0) + 1, len(KINDS)), NONE)
    lookup[start, length, labelled & 1] = labelled
    starts, columns = (each.astype(np.int32, copy=False) for each in (features.indptr, features.indices))
    longest = int(np.diff(spans.edges).max())
    return Graph(spans.edges, spans.heads, spans.table, lookup, starts, columns, ALL, longest)


def values_of(spans: Spans, owner: np.ndarray) -> list[Values]:
    """Each sentence's spans, from the labelled span at each token."""
    found: list[list[Any]] = [[] for _ in spans.passages]
    labelled = np.unique(owner[owner != NONE])
    sentence = spans.sentence[labelled >> 1]
    bounds = spans.table[labelled >> 1, :2] - spans.edges[sentence, None]
    for index, span, kind in zip(sentence.tolist(), bounds.tolist(), (labelled & 1).tolist()):
        found[index].append((tuple(span), KINDS[kind]))
    return [{"label": keys} for keys in found]


@dataclass(eq=False, repr=False)
class FactorGraph(Potential):
    """Trains a stage for each kind of span alone, and one that reads the other kind.

    It supplies the spans that the pipeline finds, subjective phrases first. The rest is noted for baselines.
    """

    max_length: int = 8
    epochs: int = 10
    rate: float = 0.1
    temperature: float = 0.1
    training_sweeps: int = 2
    sweeps: int = 10
    ablate: bool = False  # also train the second stages without each context
    seed: int = 0

    ranges: ClassVar = {
        **dict.fromkeys(("max_length", "epochs", "training_sweeps", "sweeps"), COUNTS),
        **dict.fromkeys(("rate", "temperature"), (1e-6, 1_000_000)),
        "seed": SEEDS,
    }

    def bind(self, name: str, spec: "Spec", task: Task) -> Self:
        ablated = {f"without {c}": ALL ^ 1 << k for k, c in enumerate(CONTEXTS) if self.ablate}
        self.stages_ = {"alone": 0, "second": ALL, **ablated}
        return super().bind(name, spec, task)

    def fit(self, cases: Sequence[Case]) -> None:
        spans, self.features_ = self._spans(cases), Features()
        matrix, gold = self.features_.fit_transform(spans.features(), min_count=2), _gold(spans, cases)
        random = np.random.default_rng(self.seed)
        order = np.concatenate([random.permutation(len(cases)) for _ in range(self.epochs)])
        self.weights_, schedule = {}, Schedule(self.training_sweeps, float(self.temperature), self.seed)
        for kind, name in enumerate(KINDS):
            graph = graph_of(spans, matrix, 2 * np.arange(matrix.shape[0]) + kind)
            known = _as_state(spans, gold[gold[:, 2] != kind])
            for stage, contexts in self.stages_.items():
                given = known if contexts else np.full_like(known, NONE)
                self.weights_[f"{name} {stage}"] = sample_rank(
                    graph._replace(contexts=contexts),
                    matrix.shape[1],
                    given,
                    order,
                    schedule,
                    gold,
                    self.rate,
                )

    def supply(self, cases: Sequence[Case]) -> None:
        spans = self._spans(cases)
        matrix, gold = self.features_.transform(spans.features()), _gold(spans, cases)
        graphs = [graph_of(spans, matrix, 2 * np.arange(matrix.shape[0]) + kind) for kind in range(2)]

        def run(kind: int, stage: str, given: np.ndarray) -> np.ndarray:
            graph = graphs[kind]._replace(contexts=self.stages_[stage])
            schedule = Schedule(self.sweeps, float(self.temperature), self.seed)
            return sample(graph, self.weights_[f"{KINDS[kind]} {stage}"], given, schedule)[0]

        for first, name in enumerate(KINDS):
            states = {
                ("first", name): run(1 - first, "second", run(first, "alone", _as_state(spans, gold[:0])))
            }
            known = _as_state(spans, gold[gold[:, 2] == first])
            for stage in list(self.stages_)[1:] if cases[0].gold is not None else ():
                states[name, stage] = run(1 - first, stage, known)
            for note, state in states.items():
                for case, values in zip(cases, values_of(spans, state)):
                    case.notes[note] = values
        for case in cases:
            keys = case.notes["first", "opinion"]["label"]
            case.give("Span", [span for span, _ in keys])
            case.give(self.target_, dict.fromkeys(keys, 1.0))

    def state(self) -> State:
        return nested("weights", self.weights_) | nested("features", self.features_.state())

    def restore(self, state: State) -> None:
        self.features_ = Features().restore(within("features", state))
        names = map(" ".join, itertools.product(KINDS, self.stages_))
        # Compiled code does not check bounds, so the shapes must be right.
        self.weights_ = {name: np.zeros((self.features_.width, len(KINDS), FACTORS)) for name in names}
        for name, weights in self.weights_.items():
            weights[:] = state[f"weights/{name}"]

    def _spans(self, cases: Sequence[Case]) -> Spans:
        return Spans(cases, [every_span(len(case.example), self.max_length) for case in cases])


def _gold(spans: Spans, cases: Sequence[Case]) -> np.ndarray:
    rows = [
        (first + start, first + end, KINDS.index(kind))
        for first, case in zip(spans.edges.tolist(), cases)
        for (start, end), kind in (case.gold or {}).get("label", ())
    ]
    return np.array(sorted(rows), np.int64).reshape(-1, 3)


def _as_state(spans: Spans, known: np.ndarray) -> np.ndarray:
    """The labelled span at each token. A known span is cut to the longest candidate, and overlaps none."""
    owner, width = np.full(len(spans.tag), NONE), len(spans.tag) + 1
    rows = (spans.start * width + spans.end).searchsorted(known[:, 0] * width + known[:, 1], "right") - 1
    apart = known[:, 0] >= np.maximum.accumulate(np.append(0, known[:, 1]))[:-1]
    index, tokens = ranges(spans.start[rows[apart]], spans.end[rows[apart]])
    owner[tokens] = (2 * rows + known[:, 2])[apart][index]
    return owner
