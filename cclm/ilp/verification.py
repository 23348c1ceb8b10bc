"""Checks many sparse answers against one program's rows, looking only at the rows of their true columns."""

import numpy as np

from cclm.ilp.matrix import matrix_of
from cclm.ilp.program import Rows
from cclm.support.arrays import PLACE, Bools, Floats, Ints, starts_of, unsigned
from cclm.support.jit import compiled


class Verifier:
    def __init__(self, rows: Rows, columns: int) -> None:
        matrix, order = matrix_of(rows), (rows.literals >> 1).argsort(kind="stable")
        self._starts = starts_of(np.bincount(matrix.columns, minlength=columns)).astype(PLACE)
        self._rows, self._coefficients = rows.owners()[order].astype(PLACE), matrix.coefficients[order]
        self._bounds, self._broken_by_nothing = matrix.bounds, (matrix.bounds < 0).nonzero()[0]

    def finds_fault(self, answers: Bools) -> bool:
        """Whether one breaks a row. Column 0 is true in an answer, and none is where there is no answer."""
        matrix = self._starts, self._rows, self._coefficients, self._bounds, self._broken_by_nothing
        return _check(*matrix, np.zeros(len(self._bounds)), answers.ravel().nonzero()[0], answers.shape[1])


@compiled
def _check(
    starts: Ints,
    rows: Ints,
    coefficients: Floats,
    bounds: Floats,
    broken_by_nothing: Ints,
    loads: Floats,
    true: Ints,
    width: int,
) -> bool:
    first, broken = 0, False
    while first < len(true):
        last, offset = first, true[first] // width * width
        while last < len(true) and true[last] < offset + width:
            column, last = unsigned(true[last] - offset), last + 1
            for k in range(starts[column], starts[column + unsigned(1)]):
                loads[rows[k]] += coefficients[k]
        for row in broken_by_nothing:
            broken |= loads[row] > bounds[row]
        for at in true[first:last]:
            for k in range(starts[unsigned(at - offset)], starts[unsigned(at - offset + 1)]):
                broken |= loads[rows[k]] > max(bounds[rows[k]], 0.0)
                loads[rows[k]] = 0.0
        first = last
    return broken
