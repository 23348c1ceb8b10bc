"""Collects the columns and rows of a program, and gives formulas columns of their own."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cclm.arrays import Floats, Ints, compiled
from cclm.compiler.frames import INSTANCE, Frame
from cclm.compiler.program import FALSE, TOLERANCE, TRUE, Rows


class Terms(NamedTuple):
    """Adds `weights * literals` to the sum of the bindings `owners`. A constant is a term on TRUE."""

    owners: Ints
    literals: Ints
    weights: Floats


def terms(literals: Ints, weights: float | Floats = 1.0) -> Terms:
    """One term for each binding."""
    if type(weights) is not np.ndarray:
        weight, weights = weights, np.empty(len(literals))
        weights.fill(weight)
    return Terms(np.arange(len(literals)), literals, weights)


def constants(frame: Frame, values: float | Floats) -> Terms:
    return terms(np.full(frame.size, TRUE), values)


def merge(parts: Sequence[Terms]) -> Terms:
    if len(parts) == 1:
        return parts[0]
    return Terms(*map(np.concatenate, zip(terms(np.zeros(0, np.int64)), *parts)))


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

    def new_literals(self, instance: Ints) -> Ints:
        first, self.columns = self.columns, self.columns + len(instance)
        self.column_instances.append(instance)
        return np.arange(2 * first, 2 * self.columns, 2)

    def normalise(self, frame: Frame, sums: Terms, bound: float, whole: bool = False) -> Block:
        """`sums <= bound` for each binding at which it could fail. With `whole`, weights are integers."""
        *arrays, bindings = _normalise(*sums, frame.size, bound, self.columns, whole)
        return Block(Rows(*arrays, frame[INSTANCE][bindings]), frame, bindings, None)  # type: ignore[call-arg]

    def require(self, block: Block, unless: Ints | None = None, defines: Ints | None = None) -> None:
        """Add the rows, which need not hold at the bindings whose literal in `unless` is true."""
        if unless is not None:
            rows, bindings = block.rows, block.bindings
            owners, shortfall = rows.owners(), _totals(rows) - rows.bounds
            sums = [
                Terms(bindings[owners], rows.literals, rows.weights),
                Terms(bindings, np.full(len(bindings), TRUE), -rows.bounds),
                Terms(bindings, unless[bindings], -shortfall),
            ]
            block = self.normalise(block.frame, merge(sums), 0.0)
        self.blocks.append(block if defines is None else block._replace(defines=defines[block.bindings]))

    def define(self, block: Block) -> Ints:
        """For each binding, a literal that is true exactly when its row holds. Weights are integers."""
        rows, bindings = block.rows, block.bindings
        literals = np.full(block.frame.size, TRUE)
        lengths, possible = np.diff(rows.starts), rows.bounds >= 0
        literals[bindings[~possible]] = FALSE
        single, compound = possible & (lengths == 1), possible & (lengths > 1)
        literals[bindings[single]] = rows.literals[rows.starts[:-1][single]] ^ 1
        rows, bindings = rows.select(compound), bindings[compound]
        literals[bindings] = self.new_literals(rows.instance)
        opposite = rows._replace(literals=rows.literals ^ 1, bounds=_totals(rows) - rows.bounds - 1)
        self.require(Block(rows, block.frame, bindings, None), literals ^ 1, literals)
        self.require(Block(opposite, block.frame, bindings, None), literals, literals)
        return literals


def _totals(rows: Rows) -> Floats:
    return np.bincount(rows.owners(), rows.weights, len(rows.bounds))


@compiled("(i8[::1], i8[::1], f8[::1], i8, f8, i8, b1)")
def _normalise(
    owners: Ints, literals: Ints, weights: Floats, size: int, bound: float, columns: int, whole: bool
) -> tuple[Ints, Ints, Floats, Floats, Ints]:
    """Group terms into rows, fold constants and repeats, and negate literals to make weights positive."""
    ends, limits = np.zeros(size + 1, np.int64), np.full(size, bound)
    for k in range(len(owners)):
        ends[owners[k] + 1] += literals[k] > TRUE
    for row in range(size):
        ends[row + 1] += ends[row]
    entries, coefficients = np.empty(ends[size], np.int64), np.empty(ends[size])
    for k in range(len(owners)):
        row, negated = owners[k], literals[k] & 1
        limits[row] -= weights[k] * negated
        if literals[k] > TRUE:
            entries[ends[row]], coefficients[ends[row]] = literals[k] >> 1, weights[k] * (1 - 2 * negated)
            ends[row] += 1
    # Rows are packed to the front of the same arrays, which the reading position always stays ahead of.
    place = np.zeros(columns, np.int32)
    starts, bindings = np.zeros(size + 1, np.int64), np.empty(size, np.int64)
    kept = read = 0
    for row in range(size):
        first = last = starts[kept]
        for k in range(read, ends[row]):
            column = entries[k]
            if first <= place[column] < last and entries[place[column]] == column:
                coefficients[place[column]] += coefficients[k]
            else:
                place[column], entries[last], coefficients[last] = last, column, coefficients[k]
                last += 1
        read, written, total, limit, divisor = ends[row], first, 0.0, limits[row], 0
        for k in range(first, last):
            coefficient = coefficients[k]
            entries[written], coefficients[written] = 2 * entries[k] + (coefficient < 0), abs(coefficient)
            written += coefficient != 0
            limit -= min(coefficient, 0.0)
            total += abs(coefficient)
            if whole:
                divisor = math.gcd(divisor, int(abs(coefficient)))
        if total > limit + TOLERANCE:
            if divisor > 1:
                limit //= divisor
                for k in range(first, written):
                    coefficients[k] /= divisor
            limits[kept], bindings[kept], starts[kept + 1] = limit, row, written
            kept += 1
    return (
        starts[: kept + 1],
        entries[: starts[kept]],
        coefficients[: starts[kept]],
        limits[:kept],
        bindings[:kept],
    )
