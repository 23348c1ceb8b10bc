"""Linear-chain CRFs: trained by CRFsuite, and decoded exactly from their weights."""

import contextlib
import itertools
import logging
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from cclm.cases.case import Case
from cclm.cases.state import State, nested, within
from cclm.cases.supplier import Callback, HeldOut, Potential, each_case
from cclm.cases.task import Task
from cclm.errors import Error
from cclm.instances.tables import Entries, every_key
from cclm.potentials.candidates import apart
from cclm.potentials.classifier import UNSEEN
from cclm.potentials.features import Features, Matrix
from cclm.potentials.labeller import EVEN_ODDS, check_output
from cclm.potentials.lattice import Lattice
from cclm.spec import Spec

Weights = tuple[np.ndarray, np.ndarray, np.ndarray]  # (features, tags), (tags,) and (tags, tags)


class BestSpans(NamedTuple):
    """The spans of a `SpanCRF`'s n-best taggings. Its `candidates` function can read them already."""

    rows: np.ndarray  # start, end, label and rank


class Proposed(NamedTuple):
    """What a `SpanCRF`'s `candidates` function returned. As a dict, it can say more about each span."""

    spans: Collection[tuple[int, int]]


@dataclass(eq=False, repr=False)
class _Chain(Potential):
    features: Callback  # example -> a dict or a list of strings for each token
    output: str = "probability"
    c1: float = 0.1
    c2: float = 1.0
    max_iterations: int = 100
    batched: bool = False  # features(cases) gives one matrix for all tokens, and each case's token count
    min_count: int = 1

    outputs: ClassVar[tuple[type, ...]] = (Lattice,)

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task).callback(self.features)
        if [axis.given for axis in self.table_.axes] != [True, False]:
            raise Error(f"a {type(self).__name__} needs a table of a given set and a set of symbols")
        self.set_, self.symbols_ = self.table_.axes[0], self.table_.axes[1].symbols or ()
        self.tag_count_ = len(self.symbols_)
        return self

    def tags(self, case: Case, tokens: int) -> list[int]:
        """The right tag of each token."""
        raise NotImplementedError

    def give(self, case: Case, lattice: Lattice) -> None:
        raise NotImplementedError

    def put_lattice(self, case: Case, lattice: Lattice) -> Lattice:
        self.publish(case, lattice)
        case.notes[self.name_] = lattice
        return lattice

    def fit(self, cases: Sequence[Case]) -> None:
        self.fit_for_folds(cases)

    def fit_for_folds(self, cases: Sequence[Case]) -> HeldOut:
        rows, edges = self._rows(cases)
        if not edges[-1][1]:
            raise Error("the training examples have no tokens")
        self.features_ = Features()
        matrix = sparse.csr_array(self.features_.fit_transform(rows, self.min_count))
        tags = each_case(self.tags, cases, [end - start for start, end in edges])
        sequences = list(_sequences(matrix, edges, tags))
        self.weights_ = self._train(sequences, matrix)

        def supply(held_out: np.ndarray) -> None:
            others = list(itertools.compress(sequences, ~held_out))
            weights = self._train(others, matrix) if others else self.weights_
            self._supply(cases, matrix, edges, weights, held_out)

        return supply

    def supply(self, cases: Sequence[Case]) -> None:
        rows, edges = self._rows(cases)
        matrix = self.features_.transform(rows) if edges[-1][1] else np.zeros((0, self.features_.width))
        self._supply(cases, matrix, edges, self.weights_, np.ones(len(cases), bool))

    def state(self) -> State:
        weights = dict(zip(("emission", "bias", "transition"), self.weights_))
        return weights | nested("features", self.features_.state())

    def restore(self, state: State) -> None:
        self.features_ = Features().restore(within("features", state))
        self.weights_ = state["emission"], state["bias"], state["transition"]
        tags = self.tag_count_
        if [array.shape for array in self.weights_] != [(self.features_.width, tags), (tags,), (tags, tags)]:
            raise ValueError("the CRF's weights do not fit its features and tags")

    def _rows(self, cases: Sequence[Case]) -> tuple[Any, list[tuple[int, int]]]:
        if self.batched:
            rows, lengths = self.callback(self.features)(cases)
        else:
            tokens = [list(each) for each in each_case(self.on_example(self.features), cases)]
            rows, lengths = list(itertools.chain.from_iterable(tokens)), list(map(len, tokens))
        return rows, list(itertools.pairwise(np.cumsum([0, *lengths]).tolist()))

    def _supply(
        self,
        cases: Sequence[Case],
        matrix: Matrix,
        edges: list[tuple[int, int]],
        weights: Weights,
        chosen: np.ndarray,
    ) -> None:
        emission = matrix @ weights[0] + weights[1]
        lattices = (Lattice(emission[a:b], weights[2]) for a, b in itertools.compress(edges, chosen))
        each_case(self.give, list(itertools.compress(cases, chosen)), lattices)

    def _train(self, sequences: list[tuple[Any, list[str]]], matrix: Matrix) -> Weights:
        import sklearn_crfsuite

        crf = sklearn_crfsuite.CRF(
            c1=self.c1,
            c2=self.c2,
            max_iterations=self.max_iterations,
            all_possible_transitions=True,
            min_freq=-1e300,  # by default, it drops a feature whose values add up to less than 0
        )
        emission = np.zeros((self.features_.width, self.tag_count_))
        bias, transition = np.full(self.tag_count_, UNSEEN), np.zeros((self.tag_count_,) * 2)
        if sequences := [each for each in sequences if each[1]]:
            crf.fit(*zip(*sequences))
            for array, weights in zip((emission, transition), _read_back(crf)):
                for (row, tag), weight in weights.items():
                    array[int(row), int(tag)] = weight
            if np.abs(matrix.data).max(initial=0) > 1:  # large values would magnify the rounding
                _unround(crf, emission)
            bias[list(map(int, crf.classes_))] = 0
        return emission, bias, transition


def _read_back(crf: Any) -> tuple[dict, dict]:
    """The trained weights. CRFsuite passes them through temporary files, and ignores a failure to write."""
    with contextlib.suppress(ValueError, AttributeError, AssertionError):
        weights = crf.state_features_, crf.transition_features_
        if sum(map(len, weights)) >= (crf.training_log_.last_iteration or {}).get("active_features", 0):
            return weights
    raise Error(f"{tempfile.gettempdir()}: the CRF's weights could not be written there; is the disk full?")


def _unround(crf: Any, emission: np.ndarray) -> None:
    """CRFsuite reports weights to six decimals. Its model file has them whole."""
    content, info = Path(crf.modelfile.name).read_bytes(), crf.tagger_.info()
    start = int.from_bytes(content[28:32], "little")  # of the chunk of features: a name, a size and a count
    count = int.from_bytes(content[start + 8 : start + 12], "little")
    columns, tags = (
        {int(id): int(name) for name, id in ids.items()} for ids in (info.attributes, info.labels)
    )
    for is_transition, source, tag, weight in np.frombuffer(
        content, "<u4,<u4,<u4,<f8", count, start + 12
    ).tolist():
        if not is_transition:
            emission[columns[source], tags[tag]] = weight


def _sequences(matrix: Matrix, edges: list[tuple[int, int]], tags: list[list[int]]) -> Iterator[Any]:
    """CRFsuite's input. It sees only column numbers, since it cannot dump every name."""
    import pycrfsuite

    names = np.array([b"%d" % column for column in range(matrix.shape[1])], object)
    if not (all_ones := (matrix.data == 1).all()):
        matrix = matrix.astype(float)
        matrix.sum_duplicates()  # a dict would keep only the last
    starts = matrix.indptr.tolist()
    for (first, last), path in zip(edges, tags):
        tokens = [slice(starts[token], starts[token + 1]) for token in range(first, last)]
        items: list[Any] = [names[matrix.indices[token]].tolist() for token in tokens]
        if not all_ones:
            items = [dict(zip(item, matrix.data[token].tolist())) for item, token in zip(items, tokens)]
        yield pycrfsuite.ItemSequence(items), list(map(str, path))


@dataclass(eq=False, repr=False)
class CRF(_Chain):
    """Scores a table [Token, Tag], with marginals or, as the margin, with the CRF's emission scores.

    `transitions` names a second table to fill: [Tag, Tag], or [Token, Tag, Tag] for the step into
    each token. The set of tokens is supplied too, unless it is there already.
    """

    transitions: str | None = None
    default: str | None = None  # the tag of a token that gold leaves out

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        check_output(self.output, ("probability", "log_probability", "margin"))
        token, tag = self.table_.axes
        self.check_symbol("default", self.default, self.symbols_)
        if self.transitions is not None:
            table = spec.checked.tables.get(self.transitions)
            if table is None or table.axes not in ((tag, tag), (token, tag, tag)):
                shapes = f"[{tag.name}, {tag.name}] or [{token.name}, {tag.name}, {tag.name}]"
                raise Error(f"transitions must name a table {shapes}, not '{self.transitions}'")
        return self

    def tags(self, case: Case, tokens: int) -> list[int]:
        self._give_tokens(case, tokens)
        tags = np.full(tokens, -1 if self.default is None else self.symbols_.index(self.default))
        keys = case.to_positions(self.table_.axes, self.gold(case))
        tags[keys[:, 0]] = keys[:, 1]
        if (tags < 0).any():
            raise Error(f"gold has no tag for token {tags.argmin()}; give one, or name a default")
        return tags.tolist()

    def give(self, case: Case, lattice: Lattice) -> None:
        tokens = len(lattice.emission)
        self._give_tokens(case, tokens)
        self.put_lattice(case, lattice)
        scores = lattice.emission if self.output == "margin" else lattice.log_marginals
        scores = np.exp(scores) if self.output == "probability" else scores
        self.put(case, Entries(every_key(scores.shape), scores.ravel(), 1, self.default))
        if self.transitions is not None:
            keys = every_key(
                (tokens, *lattice.transition.shape)[-len(case.spec.checked.tables[self.transitions].axes) :]
            )
            keys = keys if keys.shape[1] == 2 else keys[keys[:, 0] > 0]
            case.give(
                self.transitions,
                Entries(keys, lattice.transition[keys[:, -2], keys[:, -1]], threshold=np.inf),
            )

    def _give_tokens(self, case: Case, tokens: int) -> None:
        if self.set_.name not in case.sets:
            case.give(self.set_.name, tokens)
        if len(case.sets[self.set_.name]) != tokens:
            raise Error(
                f"{tokens} tokens have features, but {self.set_.name} has {len(case[self.set_.name])}"
            )


@dataclass(eq=False, repr=False)
class SpanCRF(_Chain):
    """Scores a table [Span, Label] with exact marginals. A span is (start, end) in tokens, end exclusive.

    A label's score is for exactly this span; the default's is for all its tokens being outside any
    span. Unless the set is there already, it is supplied too: the spans of the `n_best` taggings,
    and those of `candidates(example)`.
    """

    n_best: int = 50
    default: str | None = None  # the symbol that means "no label"
    candidates: Callback | None = None

    ranges: ClassVar = {"n_best": (0, 1000)}
    outputs: ClassVar = (Lattice, BestSpans, Proposed)
    _unlearned = 0  # gold spans, in the last training

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        check_output(self.output, EVEN_ODDS)
        self.check_symbol("default", self.default, self.symbols_)
        if self.candidates is not None:
            self.callback(self.candidates)
        self.labels_ = [symbol for symbol in self.symbols_ if symbol != self.default]
        self.tag_count_ = 2 * len(self.labels_) + 1
        return self

    def fit_for_folds(self, cases: Sequence[Case]) -> HeldOut:
        self._unlearned = 0
        supply = super().fit_for_folds(cases)
        if self._unlearned:
            logging.getLogger("cclm").warning(
                f"{self.name_}: tags cannot overlap, so it does not learn {self._unlearned:,} gold spans "
                "that overlap one that is no longer"
            )
        return supply

    def tags(self, case: Case, tokens: int) -> list[int]:
        """Tags cannot say that spans overlap: of those that do, the shortest is learned."""
        tags = [0] * tokens
        gold = [(span, label) for span, label in self.gold(case) if label != self.default]
        bounds = _bounds([span for span, _ in gold], tokens).tolist()
        labels: dict[tuple[int, int], str] = {}
        for (start, end), (_, label) in zip(bounds, gold):
            labels.setdefault((start, end), label)
        learned = apart({(start, end): start - end for start, end in labels})
        self._unlearned += len(set(gold)) - len(learned)
        for start, end in learned:
            begin = 2 * self.labels_.index(labels[start, end]) + 1
            tags[start:end] = [begin] + [begin + 1] * (end - start - 1)
        return tags

    def give(self, case: Case, lattice: Lattice) -> None:
        lattice = self.put_lattice(case, lattice.well_formed())
        if self.set_.name not in case.sets:
            best = lattice.best_spans(self.n_best)
            self.publish(case, BestSpans(best))
            spans = {(start, end) for start, end in best[:, :2].tolist()}
            if self.candidates is not None:
                proposed = self.on_example(self.candidates)(case)
                proposed = proposed if isinstance(proposed, Collection) else list(proposed)
                self.publish(case, Proposed(proposed))
                spans.update(proposed)
            case.give(self.set_.name, sorted(spans))
        scores = lattice.span_log_marginals(_bounds(case.sets[self.set_.name], len(lattice.emission)))
        scores = np.exp(scores) if self.output in ("probability", "difference") else scores
        scores = scores - scores[:, -1:] if self.output in ("margin", "difference") else scores
        scores = scores[:, [-1 if s == self.default else self.labels_.index(s) for s in self.symbols_]]
        threshold = EVEN_ODDS[self.output] if self.default is None else -np.inf
        self.put(case, Entries(every_key(scores.shape), scores.ravel(), 1, self.default, threshold))


def _bounds(spans: Sequence[Any], tokens: int) -> np.ndarray:
    try:
        bounds = np.array([(s.start, s.end) if hasattr(s, "end") else s for s in spans], np.int64)
        bounds = bounds.reshape(len(spans), 2)
    except (TypeError, ValueError):
        raise Error(f"a span must be (start, end), not {spans[0]!r:.60}") from None
    wrong = (bounds[:, 0] < 0) | (bounds[:, 0] >= bounds[:, 1]) | (bounds[:, 1] > tokens)
    if wrong.any():
        raise Error(f"the span {spans[int(wrong.argmax())]} does not lie within the {tokens} tokens")
    return bounds
