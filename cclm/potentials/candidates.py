"""The usual ways to list candidates. For a CRF's n-best spans, see `SpanCRF`."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from cclm.cases import Case
from cclm.text import SpanBatch

T = TypeVar("T")


def spans_up_to(tokens: int, length: int) -> list[tuple[int, int]]:
    """Every (start, end) of at most `length` among `tokens` tokens, end exclusive."""
    return [
        (start, end) for start in range(tokens) for end in range(start + 1, min(start + length, tokens) + 1)
    ]


def pairs(
    first: Iterable[T], second: Iterable[T] | None = None, keep: Callable[[T, T], bool] | None = None
) -> list[tuple[T, T]]:
    """Every ordered pair of two different members of `first`, or every pair from `first` to `second`."""
    every = itertools.permutations(first, 2) if second is None else itertools.product(first, second)
    return [(a, b) for a, b in every if keep is None or keep(a, b)]


def overlaps(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def apart(scores: Mapping[tuple[int, int], float], threshold: float = -math.inf) -> list[tuple[int, int]]:
    """Greedy decoding: from the best span down to the threshold, each that overlaps none before it.

    Spans that tie keep their order.
    """
    chosen: list[tuple[int, int]] = []
    for span in sorted(scores, key=lambda span: -scores[span]):
        if scores[span] > threshold and not any(overlaps(span, other) for other in chosen):
            chosen.append(span)
    return chosen


def span_batch(cases: Sequence[Case], name: str = "Span") -> SpanBatch:
    """For batched features: every member of a set of spans, in cases whose examples are `Passage`s."""
    return SpanBatch.of([case.example for case in cases], [case[name] for case in cases])
