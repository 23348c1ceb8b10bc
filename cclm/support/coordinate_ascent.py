"""Coordinate ascent: the one search for params, whether their values come from a list or from scaling."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

Point = dict[str, float]
Line = Callable[[Point], Iterable[Point]]  # the points to try from one, in order of preference
Measured = TypeVar("Measured")


class Search(Generic[Measured]):
    """Measures each point once, since that solves every instance."""

    def __init__(self, measure: Callable[[Point], Measured], value: Callable[[Measured], float]) -> None:
        self._measure, self._value = measure, value
        self.trials: dict[tuple[float, ...], tuple[Point, Measured]] = {}

    def score(self, point: Point) -> float:
        if (key := tuple(point.values())) not in self.trials:
            self.trials[key] = point, self._measure(point)
        return self._value(self.trials[key][1])

    def ascend(self, best: Point, lines: Sequence[Line]) -> Point:
        """Move to the best point of each line in turn, until none moves. A tie goes to the earlier."""
        before = None
        while best != before:
            before = best
            for line in lines:
                best = max(line(best), key=self.score)
        return best
