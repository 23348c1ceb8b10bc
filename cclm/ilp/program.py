"""The program that every solver takes. Its columns are 0 or 1, unless it has `domains`.

A literal is `2 * column` for a column and `2 * column + 1` for its negation. Column 0 is always
false and is in no row, so the literals 0 and 1 stand for false and true. The negation of a numeric
column is 1 minus its value.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cclm.ilp.domains import Domains, Values, exceeding
from cclm.support.arrays import PLACE, Bools, Floats, Ints, floats, ints, starts_of, totals, unsigned
from cclm.support.jit import compiled_for, jitable

FALSE, TRUE = 0, 1
_HEAVY = 1024.0


class Rows(NamedTuple):
    """Row `r` says that the weights of its true literals sum to at most `bounds[r]`.

    Its entries are `starts[r]:starts[r + 1]`. No column repeats in a row. Weights are positive, and they
    and the bounds are whole numbers below 2**53, so that sums of them are exact. Only a row with a numeric
    column, a mixed one, has any numbers.
    """

    starts: Ints
    literals: Ints
    weights: Floats
    bounds: Floats
    instance: Ints

    def select(self, chosen: Bools | Ints) -> "Rows":
        lengths = self.lengths()[chosen]
        starts = starts_of(lengths)
        entries = (self.starts[:-1][chosen] - starts[:-1]).repeat(lengths) + np.arange(starts[-1])
        return Rows(
            starts,
            self.literals[entries],
            self.weights[entries],
            self.bounds[chosen],
            self.instance[chosen],
        )

    def between(self, first: int, last: int) -> "Rows":
        start, end = self.starts[first], self.starts[last]
        return Rows(
            self.starts[first : last + 1] - start,
            self.literals[start:end],
            self.weights[start:end],
            self.bounds[first:last],
            self.instance[first:last],
        )

    def scaled(self, above: float = _HEAVY) -> "Rows":
        """For an LP, whose tolerances are absolute: rows that total more are scaled by a power of two."""
        if not np.count_nonzero(self.weights > _HEAVY):
            return self
        owners, largest = self.owners(), np.zeros(len(self.bounds))
        np.maximum.at(largest, owners, self.weights)
        heavy = (largest > _HEAVY) & (totals(owners, self.weights, len(largest)) > above)
        scale = np.where(heavy, np.ldexp(_HEAVY, -np.frexp(largest)[1]), 1.0)
        return self._replace(weights=self.weights * scale[owners], bounds=self.bounds * scale)

    def is_weighted(self) -> bool:
        return bool(np.count_nonzero(self.weights != 1))

    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def owners(self) -> Ints:
        """The row of each entry."""
        return np.arange(len(self.bounds)).repeat(self.lengths())

    def holding(self, marked: Bools) -> Bools:
        """Whether each row has any of the marked columns."""
        return np.bincount(self.owners()[marked[self.literals >> 1]], minlength=len(self.bounds)) > 0

    def broken_by(self, values: Values) -> Bools:
        if values.dtype != bool:
            return exceeding(self.owners(), self.weights * truth_of(values)[self.literals], self.bounds)
        broken = np.empty(len(self.bounds), bool)
        _find_broken(self.starts, self.literals, self.weights, self.bounds, values.copy(), broken)
        return broken


@jitable
def unsigned_rows(rows: tuple) -> Rows:
    """For a compiled loop that reads the rows many times: see `arrays.places`."""
    starts, literals, weights, bounds, instance = rows
    return Rows(starts.astype(PLACE), literals.astype(PLACE), weights, bounds, instance)


@jitable
def empty_rows(count: int, entries: int) -> Rows:
    """Space for rows that a loop will fill."""
    starts = ints(count + 1)
    starts[0] = 0
    return Rows(starts, ints(entries), floats(entries), floats(count), ints(count))


@jitable
def first_rows(rows: Rows, count: int) -> Rows:
    starts, end = rows.starts[: count + 1], rows.starts[count]
    return Rows(starts, rows.literals[:end], rows.weights[:end], rows.bounds[:count], rows.instance[:count])


NO_ROWS = empty_rows(0, 0)


class Program(NamedTuple):
    """Maximise `scores @ x` over the vectors that satisfy `rows`. No row joins two instances."""

    scores: Floats
    instance: Ints  # of each column
    instances: int
    rows: Rows
    domains: Domains | None = None

    def binary_rows(self) -> Rows:
        """Those with no numeric column."""
        return self.rows.select(~self.rows.holding(self.domains.numeric)) if self.domains else self.rows

    def worth(self, values: Values) -> Floats:
        """The score of each instance."""
        return totals(self.instance, self.scores * values, self.instances)

    def with_rows(self, *more: Rows) -> "Program":
        return self._replace(rows=stack([self.rows, *more]))


def forbidding(literals: Ints, instance: Ints) -> Rows:
    """A row for each literal, which makes it false."""
    count = len(literals)
    return Rows(np.arange(count + 1), literals, np.ones(count), np.zeros(count), instance)


def stack(blocks: Sequence[Rows]) -> Rows:
    starts, entries = [NO_ROWS.starts], 0
    for block in blocks:
        starts.append(block.starts[1:] + entries)
        entries += len(block.literals)
    _, *rest = zip(NO_ROWS, *blocks)
    return Rows(np.concatenate(starts), *map(np.concatenate, rest))


def truth_of(values: Values) -> Values:
    """The value of each literal, from that of each column."""
    truth = np.empty(2 * len(values), values.dtype)
    truth[::2], truth[1::2] = values, ~values if values.dtype == bool else 1 - values
    return truth


@compiled_for("(i8[::1], i8[::1], f8[::1], f8[::1], b1[::1], b1[::1])")
def _find_broken(
    starts: Ints, literals: Ints, weights: Floats, bounds: Floats, values: Bools, broken: Bools
) -> None:
    for row in range(len(bounds)):
        load = 0.0
        for k in range(starts[row], starts[row + 1]):
            literal = literals[unsigned(k)]
            load += weights[unsigned(k)] * (values[unsigned(literal >> 1)] ^ (literal & 1))
        broken[row] = load > bounds[row]
