"""A circuit and its passes: max-plus for the best answer, and sum-product for probabilities.

A sum is held as `mantissa * exp(value)`, where the value is a multiple of `_STEP`. That has the range of
log space, and needs `exp` only at the leaves.
"""

import math
from typing import NamedTuple

import numpy as np

from cclm.support.arrays import Bools, Floats, Ints, ints, places, unsigned
from cclm.support.jit import compiled, inlined

NO_EVIDENCE = np.zeros((0, 0), np.int8)
_NOTHING = np.zeros((0, 0))
_STEP = 128.0
_SHRINKING = (1.0, math.exp(-_STEP), math.exp(-2 * _STEP), 0.0)  # for a term so many steps below the top
_MOST_MANTISSA = math.exp(_STEP / 2)


class Weights(NamedTuple):
    """The scores of instances that share a circuit. Column 0 holds a constant, and -inf forbids a column."""

    shared: Floats  # [columns]
    columns: Ints  # those to which each instance adds scores of its own
    own: Floats  # [instances, len(columns)]
    evidence: np.ndarray  # [instances, columns], or empty: 1 where a column must be true, and -1 false

    def dense(self) -> Floats:
        scores = np.tile(self.shared, (len(self.own), 1))
        scores[:, self.columns] += self.own
        return scores

    @classmethod
    def of(cls, scores: Floats, evidence: np.ndarray = NO_EVIDENCE) -> "Weights":
        """From dense scores, a row for each instance."""
        width = scores.shape[1]
        return cls(np.zeros(width), np.arange(width), *map(np.ascontiguousarray, (scores, evidence)))


class Gradient(NamedTuple):
    """By the two kinds of scores in `Weights`."""

    shared: Floats
    own: Floats

    @classmethod
    def of(cls, flows: np.ndarray, weights: Weights, shares: Floats) -> "Gradient":
        """From each instance's gradient by all its columns."""
        return cls(shares @ flows, shares[:, None] * flows.take(weights.columns, axis=1))


class Circuit(NamedTuple):
    """The answers are those of `root`, each with the columns `forced`. `nodes.py` has the numbering."""

    leaves: int
    starts: Ints
    edges: Ints
    root: int
    forced: Ints

    @property
    def bytes(self) -> int:
        return self.starts.nbytes + self.edges.nbytes

    def sample(self, weights: Weights, count: int, seed: int) -> tuple[Floats, Bools]:
        """Each instance's log partition function, and `count` answers. The seed is not 0."""
        totals, answers = np.empty(len(weights.own)), np.zeros((len(weights.own), count, self.leaves), bool)
        _choose(self, weights, _space(self, weights), totals, answers, seed)
        return totals, answers

    def marginals(self, weights: Weights, wanted: bool = True) -> tuple[Floats, Floats]:
        """Each instance's log partition function and, if wanted, its columns' probabilities."""
        totals, found, _ = self._expect(weights, np.arange(self.leaves), np.ones(len(weights.own) * wanted))
        return totals, found

    def gradient(self, weights: Weights, shares: Floats) -> tuple[Floats, Gradient]:
        """The log partition functions, and the gradient of their sum by `shares`."""
        totals, own, shared = self._expect(weights, weights.columns, shares)
        shared[weights.columns] = np.ones(len(own)) @ own
        return totals, Gradient(shared, own)

    def covariances(self, weights: Weights, directions: Floats) -> Floats:
        """How each instance's marginals change as its scores move in a direction."""
        shares = np.ones(len(directions))
        return self._expect(weights, np.arange(self.leaves), shares, np.ascontiguousarray(directions))[1]

    def _expect(
        self, weights: Weights, columns: Ints, shares: Floats, directions: Floats = _NOTHING
    ) -> tuple[Floats, Floats, Floats]:
        space, totals, found = (
            _space(self, weights),
            np.empty(len(weights.own)),
            np.empty((len(shares), len(columns))),
        )
        changes = np.empty((2, len(space.flows))) if len(directions) else _NOTHING
        _expect(self, weights, space, columns, shares, totals, found, directions, changes)
        return totals, found, space.flows[: self.leaves].copy()


class _Space(NamedTuple):
    values: Floats  # of each node
    mantissas: Floats
    shares: Floats  # of each edge in its node's sum
    flows: Floats  # of each node: how likely an answer is to pass through it
    stack: Ints
    agreement: Floats  # of each node: the most true columns of the evidence that it can hold
    # The part of the circuit that agrees with the evidence, and each node's number in it.
    starts: Ints
    edges: Ints
    numbers: Ints


def _space(circuit: Circuit, weights: Weights) -> _Space:
    nodes, edges = circuit.leaves + len(circuit.starts), len(circuit.edges)
    sums = np.empty(nodes), np.empty(nodes), np.empty(edges), np.zeros(nodes), ints(nodes)
    if not len(weights.evidence):
        return _Space(*sums, sums[0], circuit.starts, circuit.edges, circuit.starts)  # the rest is not used
    numbers = np.arange(nodes).astype(circuit.starts.dtype)
    return _Space(
        *sums, np.zeros(nodes), places(len(circuit.starts) + 1), np.empty_like(circuit.edges), numbers
    )


def best(circuit: Circuit, weights: Weights) -> tuple[Floats, Bools]:
    """Each instance's best score, or -inf, and its columns."""
    totals, answers = np.empty(len(weights.own)), np.zeros((len(weights.own), 1, circuit.leaves), bool)
    _choose(circuit, weights, _space(circuit, weights), totals, answers, 0)
    return totals, answers[:, 0]


def losses(circuit: Circuit, scores: Floats) -> Floats:
    """How much less than the best answer the best one with each column scores, by its max-marginal."""
    values, found = np.empty((2, circuit.leaves + len(circuit.starts)))
    values[: circuit.leaves], found[:] = scores, np.inf
    _lose(circuit, values, found)
    found[circuit.forced] = 0
    return found[: circuit.leaves]


@inlined
def _best_edge(circuit: Circuit, values: Floats, node: int) -> float:
    top = -np.inf
    for edge in range(circuit.starts[node], circuit.starts[node + 1]):
        value = values[circuit.edges[edge, 0]] + values[circuit.edges[edge, 1]]
        top = value if value > top else top
    return top


@inlined
def _total(circuit: Circuit, values: Floats) -> float:
    total = values[circuit.root]
    for column in circuit.forced:
        total += values[column]
    return total


@inlined
def _maximise(circuit: Circuit, values: Floats) -> float:
    """Give each node its value from those of the leaves, and return the whole circuit's."""
    for node in range(len(circuit.starts) - 1):
        values[unsigned(circuit.leaves + node)] = _best_edge(circuit, values, node)
    return _total(circuit, values)


@compiled
def _lose(circuit: Circuit, values: Floats, found: Floats) -> None:
    values[0] = 0.0
    _maximise(circuit, values)
    found[circuit.root] = 0.0
    for node in range(len(circuit.starts) - 2, -1, -1):
        for edge in range(circuit.starts[node], circuit.starts[node + 1]):
            left, right = circuit.edges[edge, 0], circuit.edges[edge, 1]
            shortfall = values[circuit.leaves + node] - (values[left] + values[right])
            loss = found[circuit.leaves + node] + shortfall
            found[left], found[right] = min(found[left], loss), min(found[right], loss)


@inlined
def _sum(circuit: Circuit, space: _Space) -> float:
    """Likewise for the log partition function. Each edge also gets its share."""
    starts, edges, values, mantissas = circuit.starts, circuit.edges, space.values, space.mantissas
    shares = space.shares
    for node in range(len(starts) - 1):
        first, last, top, total = starts[node], starts[node + 1], -np.inf, 0.0
        if last - first == 1:
            left, right, shares[first] = edges[first, 0], edges[first, 1], 1.0
            top, total = values[left] + values[right], mantissas[left] * mantissas[right]
        elif last > first:
            top, level = values[edges[first, 0]] + values[edges[first, 1]], True
            for edge in range(first, last):
                left, right = edges[edge, 0], edges[edge, 1]
                level &= values[left] + values[right] == top
                shares[edge] = share = mantissas[left] * mantissas[right]
                total += share
            if not level:
                top, total = _best_edge(circuit, values, node), 0.0
                for edge in range(first, last):
                    steps = (top - (values[edges[edge, 0]] + values[edges[edge, 1]])) / _STEP
                    shares[edge] *= _SHRINKING[int(min(steps, 3.0))]
                    total += shares[edge]
            inverse = 1 / total if total else 0.0
            for edge in range(first, last):
                shares[edge] *= inverse
        while total > _MOST_MANTISSA:
            top, total = top + _STEP, total * _SHRINKING[1]
        while 0 < total < 1 / _MOST_MANTISSA:
            top, total = top - _STEP, total / _SHRINKING[1]
        at = unsigned(circuit.leaves + node)
        values[at], mantissas[at] = top, total
    total = values[circuit.root] + math.log(mantissas[circuit.root])
    for column in circuit.forced:
        total += values[column] + math.log(mantissas[column])
    return total


@inlined
def _look_up(evidence: np.ndarray, values: Floats, node: int) -> float:
    """Give a leaf its value, on demand as most are hidden."""
    if node < len(evidence):
        values[node] = -np.inf if evidence[node] < 0 else evidence[node]
    return values[node]


@inlined
def _list_visible(circuit: Circuit, evidence: np.ndarray, values: Floats, listed: Ints) -> int:
    """List the nodes that no false column hides, from the root down. Their values are 0 until reached."""
    starts, edges, count = circuit.starts, circuit.edges, 0
    values[circuit.root] = _look_up(evidence, values, circuit.root) + (circuit.root >= circuit.leaves)
    for node in range(len(starts) - 2, -1, -1):
        if values[unsigned(circuit.leaves + node)]:
            listed[count], count = node, count + 1
            for edge in range(starts[node], starts[node + 1]):
                left, right = edges[edge, 0], edges[edge, 1]
                if _look_up(evidence, values, left) + _look_up(evidence, values, right) >= 0:
                    values[left] += left >= circuit.leaves
                    values[right] += right >= circuit.leaves
    return count


@inlined
def _agreeing(circuit: Circuit, evidence: np.ndarray, space: _Space) -> Circuit:
    """The part of a circuit whose answers agree with the evidence: those that score most by it."""
    values, numbers, leaves, needed = space.agreement, space.numbers, circuit.leaves, 0
    for column in range(leaves):
        needed += evidence[unsigned(column)] > 0
    for column in circuit.forced:
        _look_up(evidence, values, column)
    count = _list_visible(circuit, evidence, values, space.stack)
    at = space.starts[0] = space.starts[1] = 0
    for made in range(1, count + 1):
        node = space.stack[count - made]
        values[leaves + node] = top = _best_edge(circuit, values, node)
        for edge in range(circuit.starts[node], circuit.starts[node + (top >= 0)]):
            left, right = circuit.edges[edge, 0], circuit.edges[edge, 1]
            if values[left] + values[right] == top:
                space.edges[at, 0], space.edges[at, 1], at = numbers[left], numbers[right], at + 1
        numbers[leaves + node], space.starts[made + 1] = leaves + made, at
    root = int(np.int64(numbers[circuit.root])) if _total(circuit, values) == needed else leaves
    for node in space.stack[:count]:
        values[leaves + node] = 0.0
    return Circuit(leaves, space.starts[: count + 2], space.edges, root, circuit.forced)


@inlined
def _set_leaf(space: _Space, column: int, score: float, summing: bool) -> None:
    if summing:
        space.values[column] = value = _STEP * np.rint(score / _STEP)
        space.mantissas[column] = 0.0 if score == -np.inf else math.exp(score - value) if score else 1.0
    else:
        space.values[column] = score


@inlined
def _upward(
    circuit: Circuit, weights: Weights, space: _Space, instance: int, summing: bool
) -> tuple[Circuit, float]:
    """The part of the circuit that an instance may use, and its total. Instances come in order."""
    if len(weights.evidence):
        circuit = _agreeing(circuit, weights.evidence[instance], space)
    for column in range(0 if instance else circuit.leaves):
        _set_leaf(space, column, weights.shared[column], summing)
    constant = weights.shared[0]
    for k, column in enumerate(weights.columns):
        if not len(weights.evidence) or weights.evidence[instance, unsigned(column)] >= 0:
            _set_leaf(space, unsigned(column), weights.shared[column] + weights.own[instance, k], summing)
        constant += 0.0 if column else weights.own[instance, k]
    space.values[0], space.mantissas[0] = 0.0, 1.0
    return circuit, constant + (_sum(circuit, space) if summing else _maximise(circuit, space.values))


@compiled
def _choose(
    whole: Circuit, weights: Weights, space: _Space, totals: Floats, answers: Bools, seed: int
) -> None:
    """Walk down from the root along the best edges or, with a seed, along random ones."""
    values, stack = space.values, space.stack
    if seed:
        np.random.seed(seed)
    for instance in range(len(totals)):
        circuit, totals[instance] = _upward(whole, weights, space, instance, seed != 0)
        for draw in range(answers.shape[1] if totals[instance] > -np.inf else 0):
            answer, stack[0], depth = answers[instance, draw], circuit.root, 1
            for column in circuit.forced:
                answer[column] = True
            while depth:
                node, depth = stack[depth - 1], depth - 1
                if node < circuit.leaves:
                    answer[node] = True
                    continue
                chosen, left = 0, np.random.random() if seed else 0.0
                for edge in range(
                    circuit.starts[node - circuit.leaves], circuit.starts[node - circuit.leaves + 1]
                ):
                    if seed:
                        chosen, left = (
                            int(np.int64(edge)) if space.shares[edge] else chosen,
                            left - space.shares[edge],
                        )
                    elif values[circuit.edges[edge, 0]] + values[circuit.edges[edge, 1]] == values[node]:
                        chosen, left = int(np.int64(edge)), -1.0
                    if left < 0:
                        break
                stack[depth], stack[depth + 1] = circuit.edges[chosen, 0], circuit.edges[chosen, 1]
                depth += 2
            answer[0] = True


@compiled
def _expect(
    whole: Circuit,
    weights: Weights,
    space: _Space,
    columns: Ints,
    shares: Floats,
    totals: Floats,
    found: Floats,
    directions: Floats,
    changes: Floats,
) -> None:
    """Each instance's flows into `columns` are `found`. Those into the others add up in `space.flows`."""
    for instance in range(len(totals)):
        circuit, totals[instance] = _upward(whole, weights, space, instance, True)
        if len(found):
            _downward(circuit, space, shares[instance] if totals[instance] > -np.inf else 0.0)
            result = space.flows
            if len(directions):
                _differentiate(circuit, space, directions[instance], changes[0], changes[1])
                result = changes[1]
            for k, column in enumerate(columns):
                found[instance, k], space.flows[unsigned(column)] = result[unsigned(column)], 0.0


@inlined
def _downward(circuit: Circuit, space: _Space, whole: float) -> None:
    flows, edges, constant = space.flows, circuit.edges, space.flows[0]
    for node in range(len(circuit.starts) - 1):
        flows[unsigned(circuit.leaves + node)] = 0.0
    flows[circuit.root] += whole
    for node in range(len(circuit.starts) - 2, -1, -1):
        flow = flows[unsigned(circuit.leaves + node)]
        if flow:
            for edge in range(circuit.starts[unsigned(node)], circuit.starts[unsigned(node + 1)]):
                left, right, part = edges[edge, 0], edges[edge, 1], flow * space.shares[edge]
                flows[left] += part
                flows[right] += part
    flows[0] = constant + whole
    for column in circuit.forced:
        flows[column] += whole


@inlined
def _differentiate(circuit: Circuit, space: _Space, direction: Floats, values: Floats, flows: Floats) -> None:
    """Both passes again in forward mode: the change in each node's value, and then in its flow."""
    starts, edges, leaves = circuit.starts, circuit.edges, circuit.leaves
    for node in range(len(values)):
        values[node], flows[node] = direction[node] if 0 < node < leaves else 0.0, 0.0
    for node in range(len(starts) - 1):
        for edge in range(starts[node], starts[node + 1]):
            values[leaves + node] += space.shares[edge] * (values[edges[edge, 0]] + values[edges[edge, 1]])
    for node in range(len(starts) - 2, -1, -1):
        for edge in range(starts[node], starts[node + 1]):
            left, right = edges[edge, 0], edges[edge, 1]
            pull = values[left] + values[right] - values[leaves + node]
            change = space.shares[edge] * (flows[leaves + node] + space.flows[leaves + node] * pull)
            flows[left] += change
            flows[right] += change
    flows[0] = 0.0
