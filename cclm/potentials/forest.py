"""Trained trees as plain arrays, and a fast way through them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cclm.cases.state import State
from cclm.potentials.features import Matrix, dense
from cclm.support.jit import allocating

TINY = 1e-12  # stands for a probability of 0, whose logarithm would not be finite


class Forest(NamedTuple):
    """All trees' nodes in one list, each parent before its children. A leaf is both its own children."""

    roots: np.ndarray
    columns: np.ndarray  # the features that some node tests
    column: np.ndarray  # (nodes,): a position in `columns`
    threshold: np.ndarray
    children: np.ndarray  # (nodes, 2): for a value up to the threshold, and above it
    value: np.ndarray  # (nodes, classes)
    bias: np.ndarray  # empty when leaves hold probabilities to average, not logits to add

    def logits(self, matrix: Matrix) -> np.ndarray:
        boosted = len(self.bias) > 0
        # scikit-learn's plain trees compare features as 32-bit floats.
        rows = dense(matrix[:, self.columns]).astype(np.float64 if boosted else np.float32)
        rows = np.ascontiguousarray(rows, np.float64)
        sums = _sum_leaves(rows, self.roots, self.column, self.threshold, self.children, self.value)
        return sums + self.bias if boosted else np.log(np.maximum(sums / len(self.roots), TINY))

    def state(self) -> State:
        return self._asdict()

    @classmethod
    def from_state(cls, state: State) -> Forest:
        """Compiled code follows these indices unchecked, so they are checked here."""
        forest = cls(**state)
        count = len(forest.threshold)
        nodes = np.arange(count)[:, None]
        indices = (forest.roots, count), (forest.children, count), (forest.column, len(forest.columns))
        if not (
            (forest.children.shape, forest.column.shape, forest.value.shape[:-1])
            == ((count, 2), (count,), (count,))
            and all(array.dtype == np.uint32 and (array < limit).all() for array, limit in indices)
            and ((forest.children > nodes).all(1) | (forest.children == nodes).all(1)).all()
        ):
            raise ValueError("the trees are not well formed")
        return forest

    @classmethod
    def from_estimator(cls, fitted: Any) -> Forest | None:
        """None if `fitted` is not made of trees that this form can hold."""
        kind = type(fitted).__name__ if type(fitted).__module__.startswith("sklearn.") else None
        if kind in ("DecisionTreeClassifier", "RandomForestClassifier", "ExtraTreesClassifier"):
            plain = [each.tree_ for each in getattr(fitted, "estimators_", [fitted])]
            trees = [
                (t.feature, t.threshold, t.children_left, t.children_right, t.value[:, 0]) for t in plain
            ]
            return cls._joined(trees, np.zeros(0))
        if kind != "HistGradientBoostingClassifier" or fitted.is_categorical_ is not None:
            return None
        # With two classes there is one tree a round, for the second class.
        unit = np.eye(len(fitted.classes_))[-fitted.n_trees_per_iteration_ :]
        trees = []
        for predictors in fitted._predictors:
            for direction, nodes in zip(unit, (predictor.nodes for predictor in predictors)):
                value = np.outer(nodes["value"], direction)
                trees.append(
                    (nodes["feature_idx"], nodes["num_threshold"], nodes["left"], nodes["right"], value)
                )
        return cls._joined(trees, fitted._baseline_prediction.ravel() @ unit)

    @classmethod
    def _joined(cls, trees: Sequence[tuple[np.ndarray, ...]], bias: np.ndarray) -> Forest:
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        feature, threshold, left, right, value = map(np.concatenate, zip(*trees))
        leaf = left <= 0
        children = np.stack([left, right], 1) + np.repeat(roots, sizes)[:, None]
        children[leaf] = np.flatnonzero(leaf)[:, None]
        columns, column = np.unique(np.where(leaf, 0, feature), return_inverse=True)
        index = np.uint32  # unsigned, so that compiled code need not test for negative positions
        return cls(
            roots.astype(index), columns, column.astype(index), threshold, children.astype(index), value, bias
        )


@allocating
def _sum_leaves(
    rows: np.ndarray,
    roots: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    children: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    # A block of rows steps down together, with no branch to mispredict, so that their loads overlap.
    block = 32
    sums = np.zeros((len(rows), value.shape[1]))
    at = np.empty(block, np.uint32)
    for first in range(0, len(rows), block):
        some = rows[first : first + block]
        for root in roots:
            at[:] = root
            moved = True
            while moved:
                moved = False
                for i in range(len(some)):
                    node = at[i]
                    at[i] = children[node, np.uint32(some[i, column[node]] > threshold[node])]
                    moved |= at[i] != node
            for i in range(len(some)):
                for k in range(value.shape[1]):
                    sums[first + i, k] += value[at[i], k]
    return sums
