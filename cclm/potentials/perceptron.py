"""Linear potentials that are trained together, with constrained inference in the loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from cclm.cases.case import Case, layout
from cclm.cases.state import State, nested, within
from cclm.cases.supplier import COUNTS, RATES, SEEDS, Callback, Potential, each_case
from cclm.cases.task import Task
from cclm.errors import Error, did_you_mean
from cclm.instances.tables import Entries
from cclm.potentials.features import Features
from cclm.potentials.structured import in_stacks
from cclm.spec import Spec
from cclm.support.progress import track


@dataclass(eq=False, repr=False)
class Perceptron(Potential):
    """An averaged structured perceptron. With a `margin` it minimises the structured SVM's hinge loss.

    `features(example, *members)` describes a key without its symbols; each combination of symbols has weights
    of its own. A dict from table to function trains several tables as one model.
    """

    features: Callback | Mapping[str, Callback]
    candidates: Callback | Mapping[str, Callback] | None = None  # example -> whole keys; by default, all
    epochs: int = 10
    margin: float = 1.0  # gold must win by this much for each key that another answer has too many
    recall: float = 1.0  # and by this many margins for each that it lacks
    rate: float = 0.1  # of AdaGrad
    batch_size: int = 32
    batched: bool = False  # features(cases, keys) gives one matrix; each of keys is an array of positions
    seed: int = 0

    ranges: ClassVar = {
        "epochs": COUNTS,
        "batch_size": COUNTS,
        "margin": RATES,
        "recall": RATES,
        "rate": RATES,
        "seed": SEEDS,
    }

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        self.describe_, self.propose_ = (
            dict(each) if isinstance(each, Mapping) else {self.table_.name: each} if each else {}
            for each in (self.features, self.candidates)
        )
        tables = [name for name in layout(spec) if name in spec.checked.tables]
        for table, function in (*self.describe_.items(), *self.propose_.items()):
            if table not in tables:
                raise Error(f"the specification needs no table called '{table}'{did_you_mean(table, tables)}")
            self.callback(function)
        if lacking := [table for table in (self.target_, *self.propose_) if table not in self.describe_]:
            raise Error(f"there are no features for '{lacking[0]}'")
        return self

    def fit(self, cases: Sequence[Case]) -> None:
        self.features_ = {table: Features() for table in self.describe_}
        keys, design = self._design(cases, learning=True)
        self._give(cases, keys, np.arange(design.shape[0], dtype=float))
        random, batches = np.random.default_rng(self.seed), []
        stacks = in_stacks(self, len(cases), lambda some: [cases[n] for n in some], [*keys], "hinge", random)
        for _, stack in stacks:
            rows = design[stack.entries.astype(int)]  # each entry holds its row of the design
            used, columns = np.unique(rows.indices, return_inverse=True)
            narrow = sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(used)))
            batches.append((stack, used, narrow))

        weights, squares, lag = np.zeros((3, design.shape[1]))
        order = np.concatenate([random.permutation(len(batches)) for _ in range(self.epochs)])
        for step, index in enumerate(track(order.tolist(), self.name_)):
            stack, used, narrow = batches[index]
            gradient = -stack.hinge(narrow @ weights[used], self.margin, self.recall)[1] @ narrow
            squares[used] += gradient**2
            change = self.rate * gradient / np.sqrt(1 + squares[used])
            weights[used] += change
            lag[used] += step * change
        self.weights_ = weights - lag / len(order)  # the mean over all steps

    def supply(self, cases: Sequence[Case]) -> None:
        keys, design = self._design(cases, learning=False)
        self._give(cases, keys, design @ self.weights_)

    def state(self) -> State:
        state = {"weights": self.weights_}
        for table, features in self.features_.items():
            state |= nested(table, features.state())
        return state

    def restore(self, state: State) -> None:
        self.features_ = {table: Features().restore(within(table, state)) for table in self.describe_}
        self.weights_ = state["weights"]

    def _give(self, cases: Sequence[Case], keys: Mapping[str, list[np.ndarray]], scores: np.ndarray) -> None:
        start = 0
        for table, every in keys.items():
            for case, own in zip(cases, every):
                case.give(table, Entries(own, scores[start : start + len(own)], threshold=0.0))
                start += len(own)

    def _design(self, cases: Sequence[Case], learning: bool) -> tuple[dict[str, list[np.ndarray]], Any]:
        """Each table's keys, case by case, and the matrix that turns weights into all their scores."""
        keys = {
            table: each_case(lambda case, t=table: self._keys(case, t), cases) for table in self.describe_
        }
        blocks = [self._block(cases, table, every, learning) for table, every in keys.items()]
        return keys, sparse.block_diag(blocks, "csr")

    def _keys(self, case: Case, table: str) -> np.ndarray:
        axes = self.spec_.checked.tables[table].axes
        if table not in self.propose_:
            return case.all_keys(self.spec_.checked.tables[table], axes)
        found = self.on_example(self.propose_[table])(case)
        return case.to_positions(axes, found if isinstance(found, np.ndarray) else dict.fromkeys(found))

    def _block(self, cases: Sequence[Case], table: str, keys: list[np.ndarray], learning: bool) -> Any:
        axes, whole = self.spec_.checked.tables[table].axes, np.concatenate(keys)
        combination, combinations = np.zeros(len(whole), int), 1
        for column, axis in zip(whole.T, axes):
            if axis.symbols is not None:
                combination = combination * len(axis.symbols) + column
                combinations *= len(axis.symbols)
        features = self.features_[table]
        if not len(whole):
            if learning:
                raise Error(f"the training examples have no candidates for '{table}'")
            return sparse.csr_array((0, features.width * combinations))

        # Keys that differ only in symbols share one row of features.
        given = [axis for axis in axes if axis.given]
        owners = np.arange(len(cases)).repeat(list(map(len, keys)))
        parts = np.column_stack([owners, whole[:, [axis.given for axis in axes]]])
        codes = np.ravel_multi_index(parts.T, parts.max(0) + 1)
        _, first, row = np.unique(codes, return_index=True, return_inverse=True)
        members = np.split(parts[first, 1:], owners[first].searchsorted(np.arange(1, len(cases))))
        rows = self.feature_rows(self.describe_[table], self.batched, given, cases, members)
        matrix = sparse.csr_array(features.fit_transform(rows) if learning else features.transform(rows))
        matrix = matrix[row]
        columns = matrix.indices.astype(int) * combinations + combination.repeat(np.diff(matrix.indptr))
        return sparse.csr_array(
            (matrix.data, columns, matrix.indptr), (len(row), features.width * combinations)
        )
