"""Collects the columns and rows of a program, and reifies formulas: gives them columns of their own."""

from typing import NamedTuple

import numpy as np

from cclm.compiler.frames import INSTANCE, Frame
from cclm.ilp.program import FALSE, TRUE, Rows
from cclm.ilp.terms import Inequality, reified, rows_of
from cclm.support.arrays import Ints


class Block(NamedTuple):
    """Rows made together. Row `r` is for the binding `bindings[r]` of `frame`."""

    rows: Rows
    frame: Frame
    bindings: Ints
    defines: Ints | None  # the literal that each row helps to define, where it only defines one


class Builder:
    def __init__(self, columns: int = 1) -> None:
        self.columns = columns
        self.column_instances = [np.zeros(1, np.int64)]
        self.blocks: list[Block] = []
        self.rows, self.keeps_rows = 0, True

    def new_literals(self, instance: Ints) -> Ints:
        first, self.columns = self.columns, self.columns + len(instance)
        self.column_instances.append(instance)
        return np.arange(2 * first, 2 * self.columns, 2)

    def require(self, frame: Frame, inequality: Inequality, unless: Ints | None) -> None:
        """Add a row for each binding, which need not hold where the literal in `unless` is true."""
        if self.keeps_rows:
            rows, bindings = rows_of(inequality, unless, frame[INSTANCE], self.columns)
            self._add(Block(rows, frame, bindings, None))

    def reify(self, frame: Frame, inequality: Inequality) -> Ints:
        """For each binding, a literal that is true exactly when an inequality holds."""
        rows, bindings = rows_of(inequality, None, frame[INSTANCE], self.columns)
        literals = np.full(frame.size, TRUE)
        lengths, possible = np.diff(rows.starts), rows.bounds >= 0
        literals[bindings[~possible]] = FALSE
        single, compound = possible & (lengths == 1), possible & (lengths > 1)
        literals[bindings[single]] = rows.literals[rows.starts[:-1][single]] ^ 1
        rows, bindings = rows if compound.all() else rows.select(compound), bindings[compound]
        literals[bindings] = new = self.new_literals(rows.instance)
        if self.keeps_rows:
            self._add(Block(reified(rows, new), frame, bindings.repeat(2), new.repeat(2)))
        return literals

    def _add(self, block: Block) -> None:
        self.blocks.append(block)
        self.rows += len(block.bindings)
