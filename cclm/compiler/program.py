"""The 0-1 program that every solver takes.

A literal is `2 * column` for a column and `2 * column + 1` for its negation. Column 0 is always
false and is in no row, so the literals 0 and 1 stand for false and true.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cclm.arrays import Bools, Floats, Ints, compiled, starts_of

FALSE, TRUE = 0, 1
TOLERANCE = 1e-9


class Rows(NamedTuple):
    """Row `r` says that the weights of its true literals sum to at most `bounds[r]`.

    Its entries are `starts[r]:starts[r + 1]`. Weights are positive, and no column repeats in a row.
    """

    starts: Ints
    literals: Ints
    weights: Floats
    bounds: Floats
    instance: Ints

    def select(self, chosen: Bools) -> "Rows":
        lengths = np.diff(self.starts)
        entries = chosen.repeat(lengths)
        return Rows(
            starts_of(lengths[chosen]),
            self.literals[entries],
            self.weights[entries],
            self.bounds[chosen],
            self.instance[chosen],
        )

    def owners(self) -> Ints:
        """The row of each entry."""
        return np.arange(len(self.bounds)).repeat(np.diff(self.starts))

    def broken_by(self, values: Bools) -> Bools:
        return _broken(self.starts, self.literals, self.weights, self.bounds, values)


NO_ROWS = Rows(np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.zeros(0, np.int64))


class Program(NamedTuple):
    """Maximise `scores @ x` over 0-1 vectors that satisfy `rows`. No row joins two instances."""

    scores: Floats
    instance: Ints  # of each column
    instances: int
    rows: Rows

    def with_rows(self, *more: Rows) -> "Program":
        return self._replace(rows=stack([self.rows, *more]))


def stack(blocks: Sequence[Rows]) -> Rows:
    starts, entries = [NO_ROWS.starts], 0
    for block in blocks:
        starts.append(block.starts[1:] + entries)
        entries += len(block.literals)
    _, *rest = zip(NO_ROWS, *blocks)
    return Rows(np.concatenate(starts), *map(np.concatenate, rest))


def truth_of(values: Bools) -> Bools:
    """The truth of each literal, from that of each column."""
    truth = values.repeat(2)
    truth[1::2] ^= True
    return truth


@compiled("(i8[::1], i8[::1], f8[::1], f8[::1], b1[::1])")
def _broken(starts: Ints, literals: Ints, weights: Floats, bounds: Floats, values: Bools) -> Bools:
    broken = np.empty(len(bounds), np.bool_)
    for row in range(len(bounds)):
        load = 0.0
        for k in range(starts[row], starts[row + 1]):
            load += weights[k] * (values[literals[k] >> 1] ^ (literals[k] & 1))
        broken[row] = load > bounds[row] + TOLERANCE
    return broken
