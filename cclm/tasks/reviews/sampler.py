"""MCMC over labelled spans, and SampleRank (Wick et al., 2011), compiled.

A labelled span is `2 * span + kind`. Weights are (features, kinds, factors), where factor 0 is the
single-span template, `1 + c` is the context `c`, and `4 + c` is its negation.
"""

from typing import NamedTuple

import numpy as np

from cclm.potentials import allocating, compiled, inlined

FACTORS = 7
ALPHA = 0.01
NONE = -1
_MOVES = 7
_STAY = 4  # moves in a row at one token, so that a new span can grow before its neighbour is born


class Graph(NamedTuple):
    edges: np.ndarray  # where each sentence's tokens start
    heads: np.ndarray  # of each token
    spans: np.ndarray  # rows of start, end and closest noun
    lookup: np.ndarray  # [first token, length, kind]: that labelled span, or NONE if it may not be proposed
    starts: np.ndarray  # where each span's features start
    features: np.ndarray
    contexts: int  # a bit for each that is in use
    longest: int  # sentence


class Schedule(NamedTuple):
    sweeps: int
    temperature: float
    seed: int


class Teacher(NamedTuple):
    gold: np.ndarray
    edges: np.ndarray  # where each sentence's gold starts
    rate: float
    lag: np.ndarray  # how far the mean of the weights is behind them


@compiled
def contexts_between(spans: np.ndarray, heads: np.ndarray, opinion: int, target: int) -> int:
    """A bit for each context that two spans of one sentence give each other."""
    edge = False
    for token in range(spans[opinion, 0], spans[opinion, 1]):
        edge |= spans[target, 0] <= heads[token] < spans[target, 1]
    for token in range(spans[target, 0], spans[target, 1]):
        edge |= spans[opinion, 0] <= heads[token] < spans[opinion, 1]
    return (spans[target, 0] <= spans[opinion, 2] < spans[target, 1]) + 2 + 4 * edge


@inlined
def _contexts(graph: Graph, state: np.ndarray, own: int, old: int, new: int) -> int:
    """The contexts of `own`, once `new` has replaced `old`."""
    bits = 0
    for index in range(len(state) + 1):
        other = state[index] if index < len(state) else new
        if other != NONE and other != old and (other ^ own) & 1:
            opinion, target = (other, own) if own & 1 else (own, other)
            bits |= contexts_between(graph.spans, graph.heads, opinion >> 1, target >> 1)
    return bits & graph.contexts


@inlined
def _factor(bits: int, context: int) -> int:
    return 1 + context if bits >> context & 1 else 4 + context


@inlined
def _add(changes: np.ndarray, count: int, own: int, factor: int, sign: int) -> int:
    changes[count, 0], changes[count, 1], changes[count, 2] = own, factor, sign
    return count + 1


@inlined
def _unroll(graph: Graph, state: np.ndarray, old: int, new: int, changes: np.ndarray) -> int:
    """List the factors that a move adds and removes, as rows of labelled span, factor and sign."""
    count = 0
    for own, sign in (old, -1), (new, 1):
        if own != NONE:
            bits = _contexts(graph, state, own, old, NONE)
            count = _add(changes, count, own, 0, sign)
            for c in range(3):
                if graph.contexts >> c & 1:
                    count = _add(changes, count, own, _factor(bits, c), sign)
    for own in state:
        if (
            graph.contexts
            and own != old
            and ((old != NONE and (own ^ old) & 1) or (new != NONE and (own ^ new) & 1))
        ):
            before, after = _contexts(graph, state, own, NONE, NONE), _contexts(graph, state, own, old, new)
            for c in range(3):
                if (before ^ after) >> c & 1:
                    count = _add(changes, count, own, _factor(before, c), -1)
                    count = _add(changes, count, own, _factor(after, c), 1)
    return count


@inlined
def _score(graph: Graph, changes: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for row in range(len(changes)):
        own, factor, part = changes[row, 0], changes[row, 1], 0.0
        for k in range(graph.starts[own >> 1], graph.starts[(own >> 1) + 1]):
            part += weights[graph.features[k], own & 1, factor]
        total += part * changes[row, 2]
    return total


@inlined
def _update(graph: Graph, changes: np.ndarray, weights: np.ndarray, step: float) -> None:
    for row in range(len(changes)):
        own = changes[row, 0]
        for k in range(graph.starts[own >> 1], graph.starts[(own >> 1) + 1]):
            weights[graph.features[k], own & 1, changes[row, 1]] += step * changes[row, 2]


@compiled
def objective(spans: np.ndarray, own: int, gold: np.ndarray) -> float:
    """The paper's f: the best share of a gold span (start, end, kind) covered, less ALPHA a token outside."""
    if own == NONE:
        return 0.0
    start, end = spans[own >> 1, 0], spans[own >> 1, 1]
    best = -ALPHA * (end - start)
    for row in range(len(gold)):
        shared = min(end, gold[row, 1]) - max(start, gold[row, 0])
        if gold[row, 2] == own & 1 and shared > 0:
            best = max(best, shared / (gold[row, 1] - gold[row, 0]) - ALPHA * (end - start - shared))
    return best


@inlined
def _resized(graph: Graph, owner: np.ndarray, old: int, start: int, end: int, kind: int, way: int) -> int:
    """The first candidate reached by moving the start (ways 0, 1) or the end (2, 3), left or right."""
    while True:
        step = 2 * (way & 1) - 1
        start, end = (start + step, end) if way < 2 else (start, end + step)
        if start < 0 or end > len(owner) or not 0 < end - start < graph.lookup.shape[1]:
            return NONE
        if owner[start] not in (NONE, old) or owner[end - 1] not in (NONE, old):
            return NONE
        if graph.lookup[start, end - start, kind] != NONE:
            return graph.lookup[start, end - start, kind]


@inlined
def _propose(graph: Graph, owner: np.ndarray, token: int, moves: np.ndarray) -> int:
    """List what may replace the span at this token: first itself, then the paper's moves."""
    old = moves[0] = owner[token]
    count = 1
    if old == NONE:
        for kind in range(2):
            moves[count] = _resized(graph, owner, old, token, token, kind, 3)
            count += moves[count] != NONE
        return count
    start, end = graph.spans[old >> 1, 0], graph.spans[old >> 1, 1]
    if graph.lookup[start, end - start, old & 1] == NONE:  # it is known beforehand
        return count
    for way in range(5):
        relabelled = graph.lookup[start, end - start, 1 - (old & 1)]
        moves[count] = _resized(graph, owner, old, start, end, old & 1, way) if way < 4 else relabelled
        count += moves[count] != NONE
    moves[count] = NONE
    return count + 1


@inlined
def _listed(graph: Graph, owner: np.ndarray, first: int, last: int, state: np.ndarray) -> int:
    count = 0
    for token in range(first, last):
        if owner[token] != NONE and graph.spans[owner[token] >> 1, 0] == token:
            state[count] = owner[token]
            count += 1
    return count


@allocating
def _run_chains(
    graph: Graph,
    weights: np.ndarray,
    given: np.ndarray,
    order: np.ndarray,
    schedule: Schedule,
    teacher: Teacher,
) -> tuple[np.ndarray, np.ndarray]:
    """Run a chain on each sentence in `order`, from the labelled span that `given` has at each token.

    Returns the same for each chain's best state, and what that state gains over the first.
    """
    np.random.seed(schedule.seed)
    owner, best, gains = given.copy(), given.copy(), np.zeros(len(graph.edges) - 1)
    state, changes = np.empty(len(given), np.int64), np.empty((_MOVES, 8 + 6 * graph.longest, 3), np.int64)
    moves, sizes = np.empty(_MOVES, np.int64), np.empty(_MOVES, np.int64)
    scores, values, sizes[0] = np.zeros(_MOVES), np.zeros(_MOVES), 0  # the first move changes nothing
    for chain, sentence in enumerate(order):
        first, last, gain = graph.edges[sentence], graph.edges[sentence + 1], 0.0
        _copy(given, owner, first, last)
        size = _listed(graph, owner, first, last, state)
        for step in range(schedule.sweeps * (last - first)):
            token = first + step % (last - first)
            for _ in range(_STAY):
                count, old = _propose(graph, owner, token, moves), owner[token]
                for m in range(1, count):
                    sizes[m] = _unroll(graph, state[:size], old, moves[m], changes[m])
                    scores[m] = _score(graph, changes[m, : sizes[m]], weights)
                if teacher.rate:
                    gold = teacher.gold[teacher.edges[sentence] : teacher.edges[sentence + 1]]
                    for m in range(count):
                        values[m] = objective(graph.spans, moves[m], gold)
                    better, worse = _misranked(scores[:count], values[:count])
                    for m, rate in (better, teacher.rate), (worse, -teacher.rate):
                        if worse != NONE:
                            _update(graph, changes[m, : sizes[m]], weights, rate)
                            _update(graph, changes[m, : sizes[m]], teacher.lag, rate * chain / len(order))
                m = _draw(scores[:count], schedule.temperature)
                if m == 0:
                    break
                for own, mark in (old, NONE), (moves[m], moves[m]):
                    if own != NONE:
                        owner[graph.spans[own >> 1, 0] : graph.spans[own >> 1, 1]] = mark
                size, gain = _listed(graph, owner, first, last, state), gain + scores[m]
                if gain > gains[sentence] + 1e-12:
                    gains[sentence] = gain
                    _copy(owner, best, first, last)
    return best, gains


def sample(
    graph: Graph, weights: np.ndarray, given: np.ndarray, schedule: Schedule
) -> tuple[np.ndarray, np.ndarray]:
    """One chain for each sentence."""
    idle = Teacher(np.zeros((0, 3), np.int64), graph.edges, 0.0, weights)
    return _run_chains(graph, weights, given, np.arange(len(graph.edges) - 1), schedule, idle)


def sample_rank(
    graph: Graph,
    width: int,
    given: np.ndarray,
    order: np.ndarray,
    schedule: Schedule,
    gold: np.ndarray,
    rate: float,
) -> np.ndarray:
    """The weights of `width` features, averaged over the chains. `gold` is as for `objective`, sorted."""
    weights, lag = np.zeros((2, width, 2, FACTORS))
    teacher = Teacher(gold, gold[:, 0].searchsorted(graph.edges), float(rate), lag)
    _run_chains(graph, weights, given, order, schedule, teacher)
    return weights - lag


@inlined
def _copy(source: np.ndarray, target: np.ndarray, first: int, last: int) -> None:
    for token in range(first, last):
        target[token] = source[token]


@inlined
def _misranked(scores: np.ndarray, values: np.ndarray) -> tuple[int, int]:
    """The best move by the objective, and the model's favourite among worse ones unless it trails by 1."""
    better, worse = 0, NONE
    for m in range(len(scores)):
        if values[m] > values[better] or (values[m] == values[better] and scores[m] > scores[better]):
            better = m
    for m in range(len(scores)):
        if values[m] < values[better] and scores[m] > (
            scores[better] - 1 if worse == NONE else scores[worse]
        ):
            worse = m
    return better, worse


@inlined
def _draw(scores: np.ndarray, temperature: float) -> int:
    """A move, with probability proportional to exp(score / temperature)."""
    top, total, drawn = 0.0, 0.0, 0
    for score in scores:
        top = max(top, score)
    for m in range(len(scores)):
        if scores[m] > top - 20 * temperature:
            weight = np.exp((scores[m] - top) / temperature)
            total += weight
            if weight == total or np.random.random() * total < weight:
                drawn = m
    return drawn
