"""What the network reads and what it concludes, as plain values. Labels are numbers here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

Span = tuple[int, int]  # in words, end exclusive
START, STOP, INSIDE = range(3)  # the logits of each word, for each label
LEAST = 1e-6  # log-odds take a probability to be no nearer than this to 0 or 1


class Text(NamedTuple):
    words: Sequence[str]
    focus: Span  # heads lie within it; the other words are context


class Lesson(NamedTuple):
    text: Text
    spans: list[tuple[Span, int]] | None  # None where nobody has labelled them
    links: dict[Span, list[tuple[Span, int]] | None]  # for every head, its children with their roles
    traits: dict[Span, int]


class Pointed:
    """The probability of every span under every label: that one starts there, and stops no sooner."""

    def __init__(self, logits: np.ndarray, trust: np.ndarray | None = None) -> None:
        """`logits` is (words, labels, networks, 3). Each network's probabilities count by its `trust`."""
        logits = logits.astype(float)
        going_on = log_expit(-logits[..., STOP])
        going_on[-1:] = 0
        passed = np.cumsum(going_on, 0) - going_on
        stopping = log_expit(logits[..., STOP])
        stopping[-1:] = 0  # a span that reaches the last word stops there
        self._starts = expit(logits[..., START])
        self._opening, self._closing = log_expit(logits[..., START]) - passed, stopping + passed
        trust = np.ones(logits.shape[2]) if trust is None else trust
        self.shares = trust / trust.sum()

    def by_network(self, span: Span) -> np.ndarray:
        """(labels, networks)"""
        return np.exp(self._opening[span[0]] + self._closing[span[1] - 1])

    def probabilities(self, span: Span) -> np.ndarray:
        return self.by_network(span) @ self.shares

    def above(self, floor: float) -> list[tuple[Span, int]]:
        return [
            ((start, start + 1 + width), label)
            for start, label in np.argwhere(self._starts @ self.shares > floor).tolist()
            for width in np.flatnonzero(
                np.exp(self._opening[start, label] + self._closing[start:, label]) @ self.shares > floor
            ).tolist()
        ]

    def absent(self) -> np.ndarray:
        """For each label, the probability that no span starts anywhere."""
        return np.prod(1 - self._starts, 0) @ self.shares


class Head(NamedTuple):
    probability: float
    children: Pointed  # given that this is a head
    traits: np.ndarray


class Beliefs(NamedTuple):
    spans: Pointed
    heads: dict[Span, Head]
