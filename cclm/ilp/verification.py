"""Checks many sparse answers against one program's rows, adding up only their true columns."""

import numpy as np

from cclm.ilp.matrix import matrix_of
from cclm.ilp.program import Rows
from cclm.support.arrays import PLACE, Bools, Ints, starts_of, totals, unsigned
from cclm.support.jit import compiled


class Verifier:
    def __init__(self, rows: Rows, columns: int) -> None:
        matrix, order, owners = matrix_of(rows), (rows.literals >> 1).argsort(kind="stable"), rows.owners()
        # Checking mostly waits for memory, so the numbers are as narrow as they can be.
        reach = totals(owners, rows.weights, len(rows.bounds)) + np.abs(matrix.bounds)
        kind: type = np.int16 if reach.max(initial=0) < 2**15 else np.int64
        self._starts = starts_of(np.bincount(matrix.columns, minlength=columns)).astype(PLACE)
        self._rows = owners[order].astype(PLACE)
        self._coefficients: Ints = matrix.coefficients[order].astype(kind)
        self._bounds: Ints = matrix.bounds.astype(kind)

    def finds_fault(self, answers: Bools) -> bool:
        """Whether one breaks a row. Column 0 is true in an answer, and none is where there is no answer."""
        matrix, true = (self._starts, self._rows, self._coefficients), answers.ravel().nonzero()[0]
        return _check(matrix, self._bounds, self._bounds.copy(), true, answers.shape[1])


@compiled
def _check(matrix: tuple, bounds: Ints, slack: Ints, true: Ints, width: int) -> bool:
    starts, rows, coefficients = matrix
    at, broken = 0, False
    while at < len(true) and not broken:
        offset = true[at] // width * width
        while at < len(true) and true[at] < offset + width:
            column, at = true[at] - offset, at + 1
            for k in range(starts[unsigned(column)], starts[unsigned(column + 1)]):
                slack[rows[k]] -= coefficients[k]
        for row in range(len(slack)):  # in SIMD registers, this is quicker than visiting those rows again
            broken |= slack[row] < 0
            slack[row] = bounds[row]
    return broken
