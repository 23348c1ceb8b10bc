"""The model as published: pipelines of two stages, each sampled by MCMC and trained by SampleRank."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from cclm import Spec
from cclm.cases import Case, State, Task, Values, nested, within
from cclm.potentials import COUNTS, SEEDS, Features, Potential
from cclm.tasks.reviews.features import CONTEXTS, KINDS, every_span, single_span_features, with_closest_noun
from cclm.tasks.reviews.sampler import FACTORS, NONE, Graph, Schedule, sample, sample_rank
from cclm.text import SpanBatch, ranges

ALL = 2 ** len(CONTEXTS) - 1


def graph_of(spans: SpanBatch, features: Any, labelled: np.ndarray) -> Graph:
    """The graph in which only these labelled spans are proposed."""
    start, length = spans.start[labelled >> 1], (spans.end - spans.start)[labelled >> 1]
    lookup = np.full((len(spans.tokens.all), length.max(initial=0) + 1, len(KINDS)), NONE)
    lookup[start, length, labelled & 1] = labelled
    starts, columns = (each.astype(np.int32, copy=False) for each in (features.indptr, features.indices))
    tokens, table = spans.tokens, with_closest_noun(spans)
    edges = np.append(tokens.offsets, len(tokens.all))
    return Graph(edges, tokens.head, table, lookup, starts, columns, ALL, int(tokens.lengths.max()))


def values_of(spans: SpanBatch, owner: np.ndarray) -> list[Values]:
    """Each sentence's spans, from the labelled span at each token."""
    found: list[list[Any]] = [[] for _ in spans.tokens.passages]
    labelled = np.unique(owner[owner != NONE])
    sentence = spans.sentence[labelled >> 1]
    bounds = np.column_stack([spans.start, spans.end])[labelled >> 1] - spans.tokens.offsets[sentence, None]
    for index, span, kind in zip(sentence.tolist(), bounds.tolist(), (labelled & 1).tolist()):
        found[index].append((tuple(span), KINDS[kind]))
    return [{"label": keys} for keys in found]


class Sampled(NamedTuple):
    pipelines: dict[str, Values]  # by the kind that is predicted first
    given: dict[tuple[str, str], Values]  # by the kind that is read from gold, and the second stage


@dataclass(eq=False, repr=False)
class FactorGraph(Potential):
    """Trains a stage for each kind of span alone, and one that reads the other kind.

    It supplies the spans that the pipeline finds, subjective phrases first. The rest is for baselines.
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
    outputs: ClassVar = (Sampled,)

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        ablated = {f"without {c}": ALL ^ 1 << k for k, c in enumerate(CONTEXTS) if self.ablate}
        self.stages_ = {"alone": 0, "second": ALL, **ablated}
        return super().bind(name, spec, task)

    def fit(self, cases: Sequence[Case]) -> None:
        spans, self.features_ = self._spans(cases), Features()
        matrix = self.features_.fit_transform(single_span_features(spans), min_count=2)
        gold = _gold(spans, cases)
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
        matrix, gold = self.features_.transform(single_span_features(spans)), _gold(spans, cases)
        graphs = [graph_of(spans, matrix, 2 * np.arange(matrix.shape[0]) + kind) for kind in range(2)]

        def run(kind: int, stage: str, given: np.ndarray) -> np.ndarray:
            graph = graphs[kind]._replace(contexts=self.stages_[stage])
            schedule = Schedule(self.sweeps, float(self.temperature), self.seed)
            return sample(graph, self.weights_[f"{KINDS[kind]} {stage}"], given, schedule)[0]

        outputs, nothing = [Sampled({}, {}) for _ in cases], _as_state(spans, gold[:0])
        for first, name in enumerate(KINDS):
            state = run(1 - first, "second", run(first, "alone", nothing))
            for output, values in zip(outputs, values_of(spans, state)):
                output.pipelines[name] = values
            known = _as_state(spans, gold[gold[:, 2] == first])
            for stage in list(self.stages_)[1:] if cases[0].gold is not None else ():
                for output, values in zip(outputs, values_of(spans, run(1 - first, stage, known))):
                    output.given[name, stage] = values
        for case, output in zip(cases, outputs):
            self.publish(case, output)
            keys = list(output.pipelines["opinion"]["label"])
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

    def _spans(self, cases: Sequence[Case]) -> SpanBatch:
        passages = [case.example for case in cases]
        return SpanBatch.of(passages, [every_span(len(each), self.max_length) for each in passages])


def _gold(spans: SpanBatch, cases: Sequence[Case]) -> np.ndarray:
    rows = [
        (first + start, first + end, KINDS.index(kind))
        for first, case in zip(spans.tokens.offsets.tolist(), cases)
        for (start, end), kind in (case.gold or {}).get("label", ())
    ]
    return np.array(sorted(rows), np.int64).reshape(-1, 3)


def _as_state(spans: SpanBatch, known: np.ndarray) -> np.ndarray:
    """The labelled span at each token. A known span is cut to the longest candidate, and overlaps none."""
    owner, width = np.full(len(spans.tokens.all), NONE), len(spans.tokens.all) + 1
    rows = (spans.start * width + spans.end).searchsorted(known[:, 0] * width + known[:, 1], "right") - 1
    apart = known[:, 0] >= np.maximum.accumulate(np.append(0, known[:, 1]))[:-1]
    index, tokens = ranges(spans.start[rows[apart]], spans.end[rows[apart]])
    owner[tokens] = (2 * rows + known[:, 2])[apart][index]
    return owner
