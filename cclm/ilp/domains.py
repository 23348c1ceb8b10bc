"""The values that each column may take, in a program that has more than 0-1 columns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cclm.support.arrays import Bools, Floats, Ints, totals

# `DECIMAL + n` stands for a number with n decimals, such as the larger of two. To a solver it is a float.
BINARY, INTEGER, DECIMAL = range(3)
FLOAT = DECIMAL + 5
TOLERANCE = 1e-6  # by which a row with a numeric column may be off

Values = NDArray[Any]  # of each column: booleans or, in a program with domains, floats


class Domains(NamedTuple):
    lows: Floats
    highs: Floats
    kinds: Ints

    @classmethod
    def binary(cls, count: int) -> "Domains":
        return cls(np.zeros(count), np.ones(count), np.full(count, BINARY))

    @property
    def numeric(self) -> Bools:
        return self.kinds != BINARY

    @property
    def integer(self) -> Bools:
        return self.kinds <= INTEGER

    def select(self, columns: Ints) -> "Domains":
        return Domains(self.lows[columns], self.highs[columns], self.kinds[columns])

    def followed_by(self, more: "Domains") -> "Domains":
        return Domains._make(map(np.concatenate, zip(self, more)))


def exceeding(owners: Ints, amounts: Floats, bounds: Floats) -> Bools:
    """Whether each sum of amounts is over its bound. Sums of whole numbers are exact."""
    rounding = 1e-12 * totals(owners, np.abs(amounts) * (amounts != amounts.round()), len(bounds))
    return totals(owners, amounts, len(bounds)) - bounds > TOLERANCE + rounding
