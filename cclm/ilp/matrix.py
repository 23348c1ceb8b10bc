"""Programs in the form that outside solvers take: one matrix over columns, with no literals."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cclm.ilp.program import Rows
from cclm.support.arrays import Floats, Ints, totals

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Matrix(NamedTuple):
    """`A @ x <= bounds`, with `A` stored row by row."""

    starts: Ints
    columns: Ints
    coefficients: Floats
    bounds: Floats

    def sparse(self, width: int) -> csr_array:
        from scipy.sparse import csr_array

        return csr_array((self.coefficients, self.columns, self.starts), shape=(len(self.bounds), width))

    def scaled(self) -> Matrix:
        """Each row whose largest coefficient is far from 1 brought near it, as solvers' tolerances assume."""
        lengths, largest = np.diff(self.starts), np.zeros(len(self.bounds))
        np.maximum.at(largest, np.arange(len(lengths)).repeat(lengths), np.abs(self.coefficients))
        exponent = np.frexp(largest)[1]
        scale = np.ldexp(1.0, exponent.clip(1, 20) - exponent)
        return self._replace(
            coefficients=self.coefficients * scale.repeat(lengths), bounds=self.bounds * scale
        )


def matrix_of(rows: Rows) -> Matrix:
    negated = rows.literals & 1
    shift = totals(rows.owners(), rows.weights * negated, len(rows.bounds))
    return Matrix(rows.starts, rows.literals >> 1, rows.weights * (1 - 2 * negated), rows.bounds - shift)
