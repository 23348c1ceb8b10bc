"""A circuit and its passes: max-plus for the best answer, and sum-product for probabilities.

A sum is held as `mantissa * exp(value)`, where the value is a multiple of `_STEP`. That has the range of
log space, and needs `exp` only at the leaves. Instances pass through side by side, in `lanes.py`.
"""

import math
from typing import NamedTuple

import numpy as np

from cclm.solvers.circuits import lanes
from cclm.solvers.circuits.lanes import Lanes, any_above, get, if_above, put, read, write
from cclm.support.arrays import Bools, Floats, Ints, ints, places, unsigned
from cclm.support.jit import compiled, inlined

NO_EVIDENCE = np.zeros((0, 0), np.int8)
_REACHED, _HIDDEN = 1, 2
_CONSTANT, _REST, _TOTAL, _FLOW, _RESULTS = range(5)  # the rows of `_Space.results`
_NOTHING, _NO_COLUMNS = np.zeros((0, 0)), np.arange(0)
_STEP = 128.0
_SHRINKING = math.exp(-_STEP)  # of a term for each step that it is below the top
_MOST_MANTISSA = math.exp(_STEP / 2)
_MOST_FOR_LANES = 2**20  # leaves and edges, past which a copy for each lane takes too much memory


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

    def best(self, weights: Weights) -> tuple[Floats, Bools]:
        """Each instance's best score, or -inf, and its columns."""
        totals, answers = self.sample(weights, 1, 0)
        return totals, answers[:, 0]

    def losses(self, weights: Weights) -> Floats:
        """How much less than one instance's best answer the best one with each column scores."""
        space = _space(self, weights)
        _choose(self, weights, space, np.empty(1), np.empty((1, 0, 0), bool), 0, _NO_COLUMNS)
        found = np.full(len(space.values), np.inf)
        _lose(self, space.values, space.shares, found)
        found[self.forced] = 0
        return found[: self.leaves]

    def sample(self, weights: Weights, count: int, seed: int) -> tuple[Floats, Bools]:
        """Each instance's log partition function, and `count` answers. With the seed 0, they are the best."""
        totals, answers = np.empty(len(weights.own)), np.zeros((len(weights.own), count, self.leaves), bool)
        _choose(self, weights, _space(self, weights), totals, answers, seed, ints(len(self.starts) + 1))
        return totals, answers

    def marginals(self, weights: Weights, wanted: bool = True) -> tuple[Floats, Floats]:
        """Each instance's log partition function and, if wanted, its columns' probabilities."""
        return self._expect(weights, np.arange(self.leaves), np.ones(len(weights.own) * wanted))[:2]

    def gradient(self, weights: Weights, shares: Floats, relative: bool = False) -> tuple[Floats, Gradient]:
        """The log partition functions, and the gradient of their sum by `shares`.

        If `relative`, each is less that without the evidence, which makes it the evidence's log probability.
        """
        totals, own, shared = self._expect(weights, weights.columns, shares, _NOTHING, relative)
        return totals, Gradient(shared, own)

    def covariances(self, weights: Weights, directions: Floats) -> Floats:
        """How each instance's marginals change as its scores move in a direction."""
        shares = np.ones(len(directions))
        return self._expect(weights, np.arange(self.leaves), shares, np.ascontiguousarray(directions))[1]

    def _expect(
        self,
        weights: Weights,
        columns: Ints,
        shares: Floats,
        directions: Floats = _NOTHING,
        relative: bool = False,
    ) -> tuple[Floats, Floats, Floats]:
        totals, found = np.empty(len(weights.own)), np.empty((len(shares), len(columns)))
        space, together = _space(self, weights, len(directions) > 0), np.zeros(self.leaves)
        _expect(self, weights, space, columns, shares, directions, relative, totals, found, together)
        return totals, found, together


class _Space(NamedTuple):
    observed: Ints  # the columns that any instance has evidence on
    marks: np.ndarray  # of each node
    visible: Ints  # how many nodes the evidence does not hide, and then those, from the root down
    results: Floats  # in lanes, like the rest
    values: Floats  # of each node
    mantissas: Floats
    flows: Floats  # of each node: how likely an answer is to pass through it
    agreement: Floats  # of each node: the most true columns of the evidence that it holds with no false one
    shares: Floats  # of each edge in its node's sum or, under max-plus, its value
    changes: Floats  # of each node's value, and then of each one's flow


def _space(circuit: Circuit, weights: Weights, changing: bool = False) -> _Space:
    nodes, edges = circuit.leaves + len(circuit.starts) - 1, len(circuit.edges)
    observed = np.bitwise_or.reduce(weights.evidence).nonzero()[0] if len(weights.evidence) else _NO_COLUMNS
    wide = len(weights.own) > 1 and circuit.leaves + edges <= _MOST_FOR_LANES
    shares = (4 if len(observed) else 3) * nodes
    rows = lanes.empty(shares + edges + 2 * nodes * changing + _RESULTS, wide)
    lists = observed, np.zeros(nodes, np.int8), places(len(circuit.starts))
    of_nodes = rows[:nodes], rows[nodes : 2 * nodes], rows[2 * nodes : 3 * nodes], rows[3 * nodes : shares]
    return _Space(*lists, rows[-_RESULTS:], *of_nodes, rows[shares:], rows[shares + edges :])


@compiled
def _lose(circuit: Circuit, values: Floats, of_edges: Floats, found: Floats) -> None:
    found[circuit.root] = 0.0
    for node in range(len(circuit.starts) - 2, -1, -1):
        for edge in range(circuit.starts[node], circuit.starts[node + 1]):
            left, right = circuit.edges[edge, 0], circuit.edges[edge, 1]
            loss = found[circuit.leaves + node] + (values[circuit.leaves + node] - of_edges[edge])
            found[left], found[right] = min(found[left], loss), min(found[right], loss)


@inlined
def _both(circuit: Circuit, numbers: Floats, edge: int) -> Lanes:
    return get(numbers, circuit.edges[edge, 0]) + get(numbers, circuit.edges[edge, 1])


@inlined
def _add(numbers: Floats, node: int, more: Lanes) -> None:
    put(numbers, node, get(numbers, node) + more)


@inlined
def _split(space: _Space, column: int) -> None:
    """Turn a leaf's score into a value and a mantissa."""
    score = get(space.values, column)
    value = _STEP * lanes.rounded(score * (1 / _STEP))
    put(space.values, column, value)
    put(space.mantissas, column, lanes.exp(if_above(score, -np.inf, score - value, 0.0)))


@inlined
def _begin(circuit: Circuit, weights: Weights, space: _Space, summing: bool) -> None:
    """Set the leaves as all the instances have them."""
    put(space.values, 0, 0.0)
    put(space.mantissas, 0, 1.0)
    previous, value, mantissa = 0.0, get(space.values, 0), get(space.mantissas, 0)
    for node in range(len(space.values)):
        score = weights.shared[unsigned(node)] if node < circuit.leaves else -np.inf
        put(space.values, node, score)
        if len(space.observed):
            put(space.agreement, node, 0.0)
        if summing:
            if score != previous:  # a shared table gives long runs
                _split(space, node)
                previous, value, mantissa = score, get(space.values, node), get(space.mantissas, node)
            put(space.values, node, value)
            put(space.mantissas, node, mantissa)
            put(space.flows, node, 0.0)
    space.visible[0] = 0


@inlined
def _observe(circuit: Circuit, evidence: np.ndarray, space: _Space) -> Lanes:
    """List the nodes that false columns do not hide in every lane. Returns how many columns are true."""
    marks, needed, count = space.marks, get(space.agreement, 0), 0
    for lane in range(lanes.width(space.agreement)):
        known = evidence[min(lane, len(evidence) - 1)]
        for column in space.observed:
            write(space.agreement, column, lane, known[unsigned(column)])
    for column in space.observed:
        sign = get(space.agreement, column)
        put(space.agreement, column, if_above(0.0, sign, -np.inf, sign))
        marks[unsigned(column)] = _HIDDEN * (not any_above(sign, -1.0))
        needed += if_above(0.0, sign, 0.0, sign)
    marks[circuit.root] |= _REACHED
    for node in range(len(circuit.starts) - 2, 0, -1):
        if marks[unsigned(circuit.leaves + node)]:
            marks[unsigned(circuit.leaves + node)], count = 0, count + 1
            space.visible[unsigned(count)] = node
            for edge in range(circuit.starts[unsigned(node)], circuit.starts[unsigned(node + 1)]):
                left, right = circuit.edges[edge, 0], circuit.edges[edge, 1]
                if marks[left] | marks[right] < _HIDDEN:
                    marks[left] = marks[right] = _REACHED
    space.visible[0] = count
    return needed


@inlined
def _value(circuit: Circuit, space: _Space, edge: int, observing: bool, most: Lanes) -> Lanes:
    """Under evidence, only the edges of a node that agree with it `most` count."""
    value = _both(circuit, space.values, edge)
    if observing:
        return if_above(most, _both(circuit, space.agreement, edge), -np.inf, value)
    return value


@inlined
def _product(circuit: Circuit, space: _Space, edge: int) -> Lanes:
    return get(space.mantissas, circuit.edges[edge, 0]) * get(space.mantissas, circuit.edges[edge, 1])


@inlined
def _sum(
    circuit: Circuit, space: _Space, first: int, last: int, observing: bool, most: Lanes
) -> tuple[Lanes, Lanes]:
    """The value and the mantissa of the sum of some edges. Each gets its share."""
    shares, zero = space.shares, get(space.values, 0)
    top = bottom = _value(circuit, space, first, observing, most)
    total = zero
    for edge in range(first, last):
        value, share = _value(circuit, space, edge, observing, most), _product(circuit, space, edge)
        top, bottom = if_above(value, top, value, top), if_above(bottom, value, value, bottom)
        put(shares, edge, share)
        total += share
    if any_above(top, bottom):
        total = zero
        for edge in range(first, last):
            below = top - _value(circuit, space, edge, observing, most)
            far = if_above(2 * _STEP, below, _SHRINKING, if_above(3 * _STEP, below, _SHRINKING**2, 0.0))
            put(shares, edge, get(shares, edge) * if_above(_STEP, below, 1.0, far))
            total += get(shares, edge)
    inverse = if_above(total, 0.0, 1.0 / total, 0.0)
    for edge in range(first, last):
        put(shares, edge, get(shares, edge) * inverse)
    return top, total


@inlined
def _evaluate(circuit: Circuit, space: _Space, node: int, summing: bool, observing: bool) -> None:
    first, last, at = circuit.starts[node], circuit.starts[unsigned(node + 1)], circuit.leaves + node
    most = top = get(space.values, circuit.leaves)  # -inf
    if observing:
        for edge in range(first, last):
            agreement = _both(circuit, space.agreement, edge)
            most = if_above(agreement, most, agreement, most)
        put(space.agreement, at, most)
    if not summing:
        for edge in range(first, last):
            value = _value(circuit, space, edge, observing, most)
            put(space.shares, edge, value)
            top = if_above(value, top, value, top)
        put(space.values, at, top)
        return
    if last - first == 1:
        top, total = _both(circuit, space.values, first), _product(circuit, space, first)
        put(space.shares, first, 1.0)
    else:
        top, total = _sum(circuit, space, first, last, observing, most)
    if any_above(total, _MOST_MANTISSA) | any_above(1 / _MOST_MANTISSA, total):
        step = if_above(total, _MOST_MANTISSA, _STEP, if_above(1 / _MOST_MANTISSA, total, -_STEP, 0.0))
        total *= if_above(step, 0.0, _SHRINKING, if_above(0.0, step, 1 / _SHRINKING, 1.0))
        top += step
    put(space.values, at, top)
    put(space.mantissas, at, total)
    put(space.flows, at, 0.0)


@inlined
def _load(weights: Weights, space: _Space, first: int, summing: bool) -> int:
    """Set the leaves of the instances from `first` on, as many as there are lanes. Returns how many."""
    values, count = space.values, min(lanes.width(space.values), len(weights.own) - first)
    put(values, 0, weights.shared[0])
    for lane in range(count):
        for k, column in enumerate(weights.columns):
            write(values, column, lane, weights.shared[unsigned(column)] + weights.own[first + lane, k])
    put(space.results, _CONSTANT, get(values, 0))
    put(values, 0, 0.0)
    if summing:
        put(space.mantissas, 0, 1.0)
        for column in weights.columns:
            _split(space, column)
    return count


@inlined
def _upward(circuit: Circuit, evidence: np.ndarray, space: _Space, summing: bool) -> None:
    """Evaluate the nodes, and find each lane's total. The evidence may be empty."""
    observing, count = len(evidence) > 0 and len(space.observed) > 0, len(circuit.starts) - 2
    missing = _observe(circuit, evidence, space) if observing else get(space.values, 0)
    if not observing and space.visible[0] < count:
        space.visible[0] = count
        for k in range(count):
            space.visible[k + 1] = count - k
    for k in range(space.visible[0], 0, -1):
        _evaluate(circuit, space, space.visible[unsigned(k)], summing, observing)
    put(space.results, _TOTAL, get(space.results, _CONSTANT))
    for k in range(len(circuit.forced) + 1):
        node = circuit.forced[k - 1] if k else circuit.root
        for lane in range(lanes.width(space.values)):
            rest = math.log(read(space.mantissas, node, lane)) if summing else 0.0
            write(space.results, _REST, lane, rest)
        _add(space.results, _TOTAL, get(space.values, node) + get(space.results, _REST))
        if observing:
            missing -= get(space.agreement, node)
    put(space.results, _TOTAL, if_above(missing, 0.0, -np.inf, get(space.results, _TOTAL)))


@compiled
def _choose(
    circuit: Circuit, weights: Weights, space: _Space, totals: Floats, answers: Bools, seed: int, stack: Ints
) -> None:
    if seed:
        np.random.seed(seed)
    _begin(circuit, weights, space, seed != 0)
    for first in range(0, len(totals), lanes.width(space.values)):
        count = _load(weights, space, first, seed != 0)
        _upward(circuit, weights.evidence[first:], space, seed != 0)
        for lane in range(count):
            totals[first + lane] = read(space.results, _TOTAL, lane)
            for draw in range(answers.shape[1] if totals[first + lane] > -np.inf else 0):
                _walk(circuit, space, lane, seed != 0, answers[first + lane, draw], stack)


@inlined
def _walk(circuit: Circuit, space: _Space, lane: int, drawing: bool, answer: Bools, stack: Ints) -> None:
    """Down from the root, along random edges or else the best ones."""
    answer[0], stack[0], depth = True, circuit.root, 1
    for column in circuit.forced:
        answer[column] = True
    while depth:
        node, depth = stack[depth - 1], depth - 1
        if node < circuit.leaves:
            answer[node] = True
            continue
        chosen, left = 0, np.random.random() if drawing else 0.0
        for edge in range(circuit.starts[node - circuit.leaves], circuit.starts[node - circuit.leaves + 1]):
            share = read(space.shares, edge, lane)
            if drawing:
                chosen, left = int(np.int64(edge)) if share else chosen, left - share
            elif share == read(space.values, node, lane):
                chosen, left = int(np.int64(edge)), -1.0
            if left < 0:
                break
        stack[depth], stack[depth + 1], depth = circuit.edges[chosen, 0], circuit.edges[chosen, 1], depth + 2


@compiled
def _expect(
    circuit: Circuit,
    weights: Weights,
    space: _Space,
    columns: Ints,
    shares: Floats,
    directions: Floats,
    relative: bool,
    totals: Floats,
    found: Floats,
    together: Floats,
) -> None:
    """Each instance's flows into `columns` are `found`, and those of all into each column are `together`."""
    flows, results, totals[:] = space.flows, space.results, 0.0
    _begin(circuit, weights, space, True)
    for first in range(0, len(totals), lanes.width(flows)):
        count = _load(weights, space, first, True)
        for sign in range(1, -1 - relative, -2):
            _upward(circuit, weights.evidence[first if sign > 0 else len(totals) :], space, True)
            put(results, _FLOW, 0.0)
            for lane in range(count):
                if totals[first + lane] > -np.inf:
                    totals[first + lane] += sign * read(results, _TOTAL, lane)
                if len(found) and totals[first + lane] > -np.inf:
                    write(results, _FLOW, lane, sign * shares[first + lane])
            if len(found):
                _downward(circuit, space, get(results, _FLOW))
        if not len(found):
            continue
        if len(directions):
            _differentiate(circuit, space, directions[first : first + count])
        result = space.changes[len(flows) :] if len(directions) else flows
        for lane in range(count):
            for k, column in enumerate(columns):
                found[first + lane, k] = read(result, column, lane)
        for column in columns:
            _collect(flows, column, together)
    for column in range(circuit.leaves):
        _collect(flows, column, together)


@inlined
def _collect(flows: Floats, column: int, together: Floats) -> None:
    total = together[unsigned(column)]
    for lane in range(lanes.width(flows)):
        total += read(flows, column, lane)
    together[unsigned(column)] = total
    put(flows, column, 0.0)


@inlined
def _downward(circuit: Circuit, space: _Space, whole: Lanes) -> None:
    flows, edges = space.flows, circuit.edges
    if circuit.root:
        _add(flows, circuit.root, whole)
    for node in space.visible[1 : space.visible[0] + 1]:
        flow = get(flows, circuit.leaves + node)
        for edge in range(circuit.starts[node], circuit.starts[unsigned(node + 1)]):
            part = flow * get(space.shares, edge)
            for child in edges[edge, 0], edges[edge, 1]:
                if child:  # most edges of a tree have the empty product, and each would wait for the last
                    _add(flows, child, part)
    _add(flows, 0, whole)
    for column in circuit.forced:
        _add(flows, column, whole)


@inlined
def _differentiate(circuit: Circuit, space: _Space, directions: Floats) -> None:
    """Both passes again in forward mode: the change in each node's value, and then in its flow."""
    starts, edges, leaves = circuit.starts, circuit.edges, circuit.leaves
    values, flows = space.changes, space.changes[len(space.flows) :]
    for row in range(len(space.changes)):
        put(space.changes, row, 0.0)
    for lane in range(len(directions)):
        for column in range(1, leaves):
            write(values, column, lane, directions[lane, column])
    visible = space.visible[1 : space.visible[0] + 1]
    for node in visible[::-1]:
        for edge in range(starts[node], starts[node + 1]):
            _add(values, leaves + node, get(space.shares, edge) * _both(circuit, values, edge))
    for node in visible:
        for edge in range(starts[node], starts[node + 1]):
            pull = (_both(circuit, values, edge) - get(values, leaves + node)) * get(
                space.flows, leaves + node
            )
            change = get(space.shares, edge) * (get(flows, leaves + node) + pull)
            _add(flows, edges[edge, 0], change)
            _add(flows, edges[edge, 1], change)
    put(flows, 0, 0.0)
