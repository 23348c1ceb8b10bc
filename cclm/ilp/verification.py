"""Checks many sparse answers against one program's rows, looking only at the rows of their true columns."""

import numpy as np

from cclm.ilp.matrix import matrix_of
from cclm.ilp.program import Rows
from cclm.support.arrays import PLACE, Bools, Floats, Ints, starts_of
from cclm.support.jit import compiled


class Verifier:
    def __init__(self, rows: Rows, columns: int) -> None:
        matrix, order = matrix_of(rows), (rows.literals >> 1).argsort(kind="stable")
        self._starts = starts_of(np.bincount(matrix.columns, minlength=columns))
        self._rows, self._coefficients = rows.owners()[order].astype(PLACE), matrix.coefficients[order]
        self._bounds, self._broken_by_nothing = matrix.bounds, int((matrix.bounds < 0).sum())

    def broken(self, answers: Bools) -> Ints:
        """How many rows each answer breaks."""
        counts = np.full(len(answers), self._broken_by_nothing)
        owners, columns = np.divmod(np.flatnonzero(answers), answers.shape[1])
        ends = owners.searchsorted(np.arange(len(answers)), "right")
        _count(self._starts, self._rows, self._coefficients, self._bounds.copy(), columns, ends, counts)
        return counts


@compiled
def _count(
    starts: Ints, rows: Ints, coefficients: Floats, slack: Floats, columns: Ints, ends: Ints, counts: Ints
) -> None:
    first = 0
    for answer in range(len(ends)):
        change = 0
        for column in columns[first : ends[answer]]:
            for k in range(starts[column], starts[column + 1]):
                before = slack[rows[k]]
                slack[rows[k]] = after = before - coefficients[k]
                change += int(np.int64(after < 0) - np.int64(before < 0))
        for column in columns[first : ends[answer]]:
            for k in range(starts[column], starts[column + 1]):
                slack[rows[k]] += coefficients[k]
        counts[answer], first = counts[answer] + change, ends[answer]
