"""The matrix-tree theorem, by an elimination that never subtracts, so that it runs in log space.

Each pivot of the Laplacian is the sum of the weights that enter its node (Grassmann, Taksar and Heyman,
1985). For a single child of the root, the root's weights are infinitesimal beside the others.
"""

from typing import NamedTuple

import numpy as np

from cclm.solvers.circuits.semirings import Weights
from cclm.support.arrays import Bools, Floats, Ints, ints
from cclm.support.jit import compiled, inlined

_IMAGINARY_STEP = 1e-40
_NEGLIGIBLE = -40.0  # the log of a ratio that is lost in rounding


class Arborescences(NamedTuple):
    """Each node takes one of its options, with no cycle. Options go by child. Node `nodes` is the root."""

    parents: Ints
    children: Ints
    columns: Ints  # 0 for the option of having no parent
    nodes: int
    one_child: bool

    @property
    def bytes(self) -> int:
        return 3 * self.columns.nbytes

    def marginals(self, weights: Weights, wanted: bool = True) -> tuple[Floats, Floats]:
        totals, found = self._expect(self._scores(weights), wanted)
        return totals, self._by_column(found.clip(0, 1), weights, 1.0)

    def sample(self, weights: Weights, count: int, seed: int) -> tuple[Floats, Bools]:
        """Each node's parent in turn, by its marginals given those before."""
        rng, scores = np.random.default_rng(seed), self._scores(weights)
        totals, left = self._expect(scores, False)[0], scores.repeat(count, axis=0)
        starts = self.children.searchsorted(np.arange(self.nodes + 1))
        for options in map(slice, starts, starts[1:]):
            chances = self._expect(left, True)[1][:, options].clip(0)
            chosen = (chances / rng.exponential(size=chances.shape)).argmax(axis=1)
            left[:, options] = np.where(chosen[:, None] == np.arange(chances.shape[1]), 0, -np.inf)
        answers = self._by_column(left == 0, weights, True)
        return totals, answers.reshape(len(totals), count, len(weights.shared))

    def covariances(self, weights: Weights, directions: Floats) -> Floats:
        """By the complex-step derivative, which is exact to rounding."""
        steps = _IMAGINARY_STEP * directions[:, self.columns] * (self.columns > 0)
        changes = self._expect(self._scores(weights) + 1j * steps, True)[1].imag
        return self._by_column(changes / _IMAGINARY_STEP, weights, 0.0)

    def _scores(self, weights: Weights) -> Floats:
        """Of each option, or -inf where the evidence rules it out."""
        scores = np.where(self.columns > 0, weights.dense()[:, self.columns], 0)
        if len(weights.evidence):
            known = weights.evidence[:, self.columns]
            starts = self.children.searchsorted(np.arange(self.nodes))
            true = np.add.reduceat(known > 0, starts, axis=1)[:, self.children]
            scores[(known < 0) | (true > (known > 0))] = -np.inf
        return scores

    def _by_column(self, values: np.ndarray, weights: Weights, constant: float) -> np.ndarray:
        found = np.empty((len(values), len(weights.shared)), values.dtype)
        found[:, self.columns] = values
        found[:, 0] = constant
        return found

    def _expect(self, scores: np.ndarray, wanted: bool) -> tuple[np.ndarray, np.ndarray]:
        size, like = self.nodes + 1, scores.dtype
        totals, found = np.empty(len(scores), like), np.zeros((len(scores) * wanted, scores.shape[1]), like)
        weights, flows = np.empty((2, size, size), like)
        space = _Space(weights, flows, np.empty(size, like), ints(size))
        _expect(self, np.ascontiguousarray(scores), space, totals, found)
        return totals, found


class _Space(NamedTuple):
    weights: np.ndarray  # logs, by parent and child
    flows: np.ndarray  # the derivative of the total by each
    pivots: np.ndarray
    order: Ints  # of elimination, and last the root


@compiled
def _expect(trees: Arborescences, scores: Floats, space: _Space, totals: Floats, found: Floats) -> None:
    weights, size = space.weights, trees.nodes + 1
    for row in range(len(scores)):
        for parent in range(size):
            space.order[parent] = parent
            for child in range(size):
                weights[parent, child], space.flows[parent, child] = -np.inf, 0
        for option in range(len(trees.parents)):
            at = trees.parents[option], trees.children[option]
            weights[at] = _plus(weights[at], scores[row, option])
        totals[row] = _eliminate(trees, space)
        if len(found) and totals[row].real > -np.inf:
            _flow_back(trees, space)
            for option in range(len(trees.parents)):
                if scores[row, option].real > -np.inf:
                    at = trees.parents[option], trees.children[option]
                    found[row, option] = space.flows[at] * np.exp(scores[row, option] - weights[at])


@inlined
def _plus(one: float, other: float) -> float:
    high, low = (one, other) if one.real > other.real else (other, one)
    return high + np.log(1 + np.exp(low - high)) if low.real - high.real > _NEGLIGIBLE else high


@inlined
def _pivot_end(trees: Arborescences, step: int) -> int:
    """How far along the order a pivot's parents go."""
    return trees.nodes if trees.one_child and step < trees.nodes - 1 else trees.nodes + 1


@inlined
def _set_pivot(trees: Arborescences, space: _Space, step: int) -> bool:
    """Returns whether it is positive."""
    space.pivots[step] = -np.inf
    for parent in space.order[step + 1 : _pivot_end(trees, step)]:
        space.pivots[step] = _plus(space.pivots[step], space.weights[parent, space.order[step]])
    return space.pivots[step].real > -np.inf


@inlined
def _eliminate(trees: Arborescences, space: _Space) -> float:
    """Hand each node's children to its parents, and return the log of the determinant."""
    weights, order, last, total = space.weights, space.order, trees.nodes - 1, 0.0
    for step in range(trees.nodes):
        if not _set_pivot(trees, space, step):
            order[step], order[last] = order[last], order[step]  # it may yet be the root's one child
            if not _set_pivot(trees, space, step):
                return -np.inf
        node, total = order[step], total + space.pivots[step]
        for parent in order[step + 1 :]:
            if weights[parent, node].real > -np.inf:
                share = weights[parent, node] - space.pivots[step]
                for child in order[step + 1 : last + 1]:
                    weights[parent, child] = _plus(weights[parent, child], share + weights[node, child])
    return total


@inlined
def _flow_back(trees: Arborescences, space: _Space) -> None:
    """The elimination, differentiated in reverse."""
    weights, flows, order = space.weights, space.flows, space.order
    for step in range(trees.nodes - 1, -1, -1):
        node, by_pivot = order[step], 1.0
        for parent in order[step + 1 :]:
            if weights[parent, node].real > -np.inf:
                share = weights[parent, node] - space.pivots[step]
                for child in order[step + 1 : trees.nodes]:
                    ratio = share + weights[node, child] - weights[parent, child]
                    if ratio.real > _NEGLIGIBLE:
                        flow = flows[parent, child] * np.exp(ratio)
                        flows[parent, node] += flow
                        flows[node, child] += flow
                        by_pivot -= flow
        for parent in space.order[step + 1 : _pivot_end(trees, step)]:
            if weights[parent, node].real > -np.inf:
                flows[parent, node] += by_pivot * np.exp(weights[parent, node] - space.pivots[step])
