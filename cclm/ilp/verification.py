"""Checks many sparse answers against one program's rows, looking only at the rows of their true columns."""

import numpy as np

from cclm.ilp.matrix import matrix_of
from cclm.ilp.program import Rows
from cclm.support.arrays import PLACE, Bools, Ints, starts_of, totals, unsigned
from cclm.support.jit import compiled, inlined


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
        self._broken_by_nothing = int((matrix.bounds < 0).sum())

    def finds_fault(self, answers: Bools) -> bool:
        """Whether one breaks a row. Column 0 is true in an answer, and none is where there is no answer."""
        matrix, true = (self._starts, self._rows, self._coefficients), answers.ravel().nonzero()[0]
        return _check(matrix, self._bounds.copy(), self._broken_by_nothing, true, answers.shape[1])


@compiled
def _check(matrix: tuple, slack: Ints, broken_by_nothing: int, true: Ints, width: int) -> bool:
    first = 0
    while first < len(true):
        last, offset, broken = first, true[first] // width * width, broken_by_nothing
        while last < len(true) and true[last] < offset + width:
            broken, last = broken + _add(matrix, true[last] - offset, 1, slack), last + 1
        if broken:
            return True
        for at in true[first:last]:
            _add(matrix, at - offset, -1, slack)
        first = last
    return False


@inlined
def _add(matrix: tuple, column: int, times: int, slack: Ints) -> int:
    """Take a column from the slack of its rows, and return how many more of them are broken."""
    starts, rows, coefficients = matrix
    more = 0
    for k in range(starts[unsigned(column)], starts[unsigned(column + 1)]):
        before = slack[rows[k]]
        slack[rows[k]] = after = before - times * coefficients[k]
        more += int(after < 0) - int(before < 0)
    return more
