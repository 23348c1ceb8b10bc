"""Turns whatever a feature function returns into one matrix, with the same columns as in training."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse

from cclm.cases.state import State, from_json, to_json
from cclm.errors import Error

Matrix = Any  # a NumPy array or a SciPy CSR array, with one row for each decision


class Features:
    """Rows are dicts, lists of strings or arrays of numbers; or they come as one matrix, sparse or dense.

    Named and sparse features are kept only if training saw them `min_count` times.
    """

    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self.shape: tuple[int, ...] = ()  # of a row as it is given
        self.kept: np.ndarray | None = None  # None for dense rows

    @property
    def width(self) -> int:
        return int(np.prod(self.shape)) if self.kept is None else len(self.kept)

    def fit_transform(self, rows: Any, min_count: int = 1) -> Matrix:
        matrix = self._as_matrix(rows, learning=True)
        self.shape = matrix.shape[1:]
        if not sparse.issparse(matrix):
            return matrix
        self.kept = np.flatnonzero(np.bincount(matrix.indices, minlength=matrix.shape[1]) >= min_count)
        if not len(self.kept):
            raise Error(f"no feature is seen {min_count} times or more in training")
        narrow = self._narrowed(matrix)
        if self.names:
            names = list(self.names)
            self.names = {names[column]: index for index, column in enumerate(self.kept.tolist())}
            self.kept, self.shape = np.arange(len(self.names)), (len(self.names),)
            del self._column
        return narrow

    def transform(self, rows: Any) -> Matrix:
        matrix = self._as_matrix(rows, learning=False)
        if matrix.shape[1:] != self.shape or sparse.issparse(matrix) != (self.kept is not None):
            raise Error(f"the features have shape {matrix.shape[1:]}, but had {self.shape} in training")
        return matrix if self.kept is None or self.names else self._narrowed(matrix)

    def state(self) -> State:
        state = {"names": to_json(list(self.names)), "shape": np.array(self.shape, np.int64)}
        return state if self.kept is None else {**state, "kept": self.kept}

    def restore(self, state: State) -> Self:
        self.names = {name: column for column, name in enumerate(from_json(state["names"]))}
        self.shape, self.kept = tuple(state["shape"].tolist()), state.get("kept")
        return self

    @cached_property
    def _column(self) -> np.ndarray:
        column = np.full(self.shape, -1, np.int32)
        column[self.kept] = np.arange(self.width)
        return column

    def _narrowed(self, matrix: Matrix) -> Matrix:
        columns = self._column[matrix.indices]
        known = np.flatnonzero(columns >= 0)
        starts = np.searchsorted(known, matrix.indptr).astype(np.int32)
        return sparse.csr_array((matrix.data[known], columns[known], starts), (matrix.shape[0], self.width))

    def _as_matrix(self, rows: Any, learning: bool) -> Matrix:
        try:
            if sparse.issparse(rows):
                matrix = sparse.csr_array(rows)
            elif isinstance(rows, list) and (self.names or _are_named(rows)):
                matrix = self._named(rows, learning)
            else:
                matrix = np.asarray(rows)
                matrix = matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix
            finite = np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all()
        except (TypeError, ValueError) as error:
            cause = _culprit(rows) or f": {error}"
            raise Error(f"features must be dicts, lists of strings, or numbers of one shape{cause}") from None
        if not finite:
            raise Error(f"a feature is not a finite number{_culprit(rows)}")
        return matrix

    def _named(self, rows: Sequence[Any], learning: bool) -> Matrix:
        names, columns, values, starts = self.names, [], [], [0]
        for row in rows:
            if isinstance(row, str):
                raise TypeError(f"{row!r:.40} is one string")
            for name, value in row.items() if isinstance(row, Mapping) else dict.fromkeys(row, 1).items():
                if isinstance(value, str):
                    name, value = f"{name}={value}", 1
                name = name if isinstance(name, str) else str(name)
                column = names.setdefault(name, len(names)) if learning else names.get(name)
                if column is not None and value != 0:
                    columns.append(column)
                    values.append(value)
            starts.append(len(columns))
        arrays = np.array(values, float), np.array(columns, np.int32), np.array(starts, np.int32)
        return sparse.csr_array(arrays, (len(rows), len(names)))


def _are_named(rows: Sequence[Any]) -> bool:
    for row in rows:
        if isinstance(row, Mapping | set | frozenset | str):
            return True
        if isinstance(row, list | tuple) and row:
            return isinstance(row[0], str | tuple)
    return False


def _culprit(rows: Any) -> str:
    """A suffix for a message: the first row that is missing, or named feature that has no usable value."""
    for row in rows if isinstance(rows, list) else ():
        if row is None:
            return ": the function returned None"
        for name, value in row.items() if isinstance(row, Mapping) else ():
            if not (isinstance(value, str) or (isinstance(value, Real | np.bool_) and math.isfinite(value))):
                return f": {name!r:.40} is {value!r:.40}, but must be a number or a string"
    return ""


def dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
