"""Exact marginals and n-best paths of a linear chain, from its scores."""

from functools import cache, cached_property

import numpy as np

from cclm.support.jit import allocating


class Lattice:
    """A path scores the sum of its `emission` (tokens, tags) and `transition` (tags, tags) entries.

    For spans, tag 0 is outside, and label z begins with tag 2z + 1 and goes on with tag 2z + 2.
    """

    def __init__(self, emission: np.ndarray, transition: np.ndarray) -> None:
        self.emission, self.transition = np.ascontiguousarray(emission, float), transition

    @cached_property
    def _messages(self) -> tuple[np.ndarray, np.ndarray, float]:
        return _forward_backward(self.emission, self.transition)

    @property
    def log_marginals(self) -> np.ndarray:
        """(tokens, tags)"""
        forward, backward, log_total = self._messages
        return forward + backward - log_total

    def well_formed(self) -> "Lattice":
        """The lattice without the paths in which a span goes on that never began."""
        emission = self.emission.copy()
        emission[:1, 2::2] = -np.inf
        return Lattice(emission, self.transition + _barred(len(self.transition)))

    def n_best(self, count: int) -> np.ndarray:
        """(paths, tokens): the tags of the `count` best paths, best first. Impossible paths are left out."""
        return _n_best(self.emission, self.transition, count)

    def span_log_marginals(self, spans: np.ndarray) -> np.ndarray:
        """(spans, labels + 1): that exactly this (start, end) has each label, or else is all outside."""
        return _span_log_marginals(self.emission, self.transition, *self._messages, spans)

    def best_spans(self, count: int) -> np.ndarray:
        """Rows (start, end, label, rank): each labelled span of the `count` best paths, at its best rank."""
        return _spans_of(self.n_best(count))


@cache
def _barred(tags: int) -> np.ndarray:
    before, after = np.indices((tags, tags))
    return np.where((after > 0) & (after % 2 == 0) & (before != after) & (before != after - 1), -np.inf, 0)


@allocating
def _forward_backward(emission: np.ndarray, transition: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    tokens = len(emission)
    forward, backward = emission.copy(), np.zeros_like(emission)
    if tokens == 0:
        return forward, backward, 0.0
    factor = np.exp(transition)
    for t in range(1, tokens):
        _step(forward[t - 1], factor, forward[t])
        back = tokens - 1 - t
        _step(backward[back + 1] + emission[back + 1], factor.T, backward[back])
    top = forward[-1].max()
    return forward, backward, top + np.log(np.exp(forward[-1] - top).sum())


@allocating
def _step(message: np.ndarray, factor: np.ndarray, into: np.ndarray) -> None:
    top = message.max()
    scaled = np.exp(message - top)
    for j in range(len(into)):
        total = 0.0
        for i in range(len(scaled)):
            total += scaled[i] * factor[i, j]
        into[j] += top + np.log(total)


@allocating
def _closing(emission: np.ndarray, transition: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """(tokens, tags): the backward message when the next token must not go on with this tag's span."""
    closing = np.zeros_like(backward)
    for t in range(len(emission) - 1):
        ahead = backward[t + 1] + emission[t + 1]
        top = ahead.max()
        scaled = np.exp(ahead - top)
        for tag in range(1, len(transition)):
            total = 0.0
            for following in range(len(transition)):
                if following != tag + tag % 2 and transition[tag, following] > -np.inf:
                    total += scaled[following] * np.exp(transition[tag, following])
            closing[t, tag] = top + np.log(total)
    return closing


@allocating
def _span_log_marginals(
    emission: np.ndarray,
    transition: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    log_total: float,
    spans: np.ndarray,
) -> np.ndarray:
    labels = len(transition) // 2
    closing = _closing(emission, transition, backward)
    closing[:, 0] = backward[:, 0]
    result = np.empty((len(spans), labels + 1))
    for row in range(len(spans)):
        start, end = spans[row]
        for label in range(labels + 1):
            tag, inside = (0, 0) if label == labels else (2 * label + 1, 2 * label + 2)
            score = forward[start, tag]
            for t in range(start + 1, end):
                score += transition[tag, inside] + emission[t, inside]
                tag = inside
            result[row, label] = score + closing[end - 1, tag] - log_total
    return result


@allocating
def _n_best(emission: np.ndarray, transition: np.ndarray, count: int) -> np.ndarray:
    """Viterbi that keeps each tag's `count` best prefixes, by merging its predecessors' sorted lists."""
    tokens, tags = emission.shape
    if tokens == 0:
        return np.zeros((1, 0), np.int32)
    scores = np.full((tags, count + 1), -np.inf)
    scores[:, 0] = emission[0]
    came_from = np.zeros((tokens + 1, tags, count), np.int32)  # tag * count + rank
    taken, heads = np.empty(tags, np.int64), np.empty(tags)
    for t in range(1, tokens + 1):
        merged = np.full((tags, count + 1), -np.inf)
        for tag in range(tags if t < tokens else 1):  # after the last token, all tags meet in one end
            step = transition[:, tag] + emission[t, tag] if t < tokens else np.zeros(tags)
            taken[:] = 0
            heads[:] = scores[:, 0] + step
            for rank in range(count):
                best = 0
                for other in range(1, tags):
                    if heads[other] > heads[best]:
                        best = other
                if heads[best] == -np.inf:
                    break
                merged[tag, rank] = heads[best]
                came_from[t, tag, rank] = best * count + taken[best]
                taken[best] += 1
                heads[best] = scores[best, taken[best]] + step[best]
        scores = merged
    paths = np.empty(((scores[0] > -np.inf).sum(), tokens), np.int32)
    for path in range(len(paths)):
        tag, rank = 0, path
        for t in range(tokens, 0, -1):
            tag, rank = divmod(came_from[t, tag, rank], count)
            paths[path, t - 1] = tag
    return paths


@allocating
def _spans_of(paths: np.ndarray) -> np.ndarray:
    seen, rows = {(0, 0, 0)}, []
    for rank, path in enumerate(paths):
        for start, tag in enumerate(path):
            if tag % 2:
                end = start + 1
                while end < len(path) and path[end] == tag + 1:
                    end += 1
                if (start, end, tag // 2) not in seen:
                    seen.add((start, end, tag // 2))
                    rows.append((start, end, tag // 2, rank))
    return np.array(rows) if rows else np.zeros((0, 4), np.int64)
