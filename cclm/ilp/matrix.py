"""Programs in the form that outside solvers take: one matrix over columns, with no literals."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cclm.ilp.program import Rows
from cclm.support.arrays import Floats, Ints, starts_of, totals

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BASE = 4096.0


class Matrix(NamedTuple):
    """`A @ x <= bounds`, with `A` stored row by row."""

    starts: Ints
    columns: Ints
    coefficients: Floats
    bounds: Floats

    def sparse(self, width: int) -> csr_array:
        from scipy.sparse import csr_array

        return csr_array((self.coefficients, self.columns, self.starts), shape=(len(self.bounds), width))

    def two_sided(self) -> tuple[Floats, Matrix]:
        """Lower bounds and rows, with each equation as one row. Random sums tell which rows are opposites."""
        lengths, count = np.diff(self.starts), len(self.bounds)
        owners, noise = (
            np.arange(count).repeat(lengths),
            np.random.default_rng(0).random(self.columns.max(initial=0) + 1),
        )
        prints = totals(owners, self.coefficients * noise[self.columns], count)
        _, firsts, groups = np.unique(np.abs(prints), return_index=True, return_inverse=True)
        earlier, lows = firsts[groups], np.full(count, -np.inf)
        turned = (prints != prints[earlier]) & (self.bounds == -self.bounds[earlier])
        lows[earlier[turned]], kept = -self.bounds[turned], ~turned[owners]
        rest = starts_of(lengths[~turned]), self.columns[kept], self.coefficients[kept], self.bounds[~turned]
        return lows[~turned], Matrix(*rest)


def matrix_of(rows: Rows) -> Matrix:
    negated = rows.literals & 1
    shift = totals(rows.owners(), rows.weights * negated, len(rows.bounds))
    return Matrix(rows.starts, rows.literals >> 1, rows.weights * (1 - 2 * negated), rows.bounds - shift)


def component_labels(rows: Rows, width: int) -> Ints:
    """Numbers the columns, alike where rows join them."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    columns = rows.literals >> 1
    links = np.ones(len(columns), bool), (columns, columns[rows.starts[rows.owners()]])
    return connected_components(csr_array(links, shape=(width, width)), directed=False)[1].astype(np.int64)


def with_carries(rows: Rows, width: int) -> tuple[Matrix, Floats]:
    """The same rows with small coefficients only, and the upper bound of each integer column.

    A MIP solver takes 0.999999 for 1, so with a weight of a million it misjudges a row by a whole unit,
    and may prune the optimum. Such a row is written as long addition: one row for each digit, with a
    new column for what it carries to the next. A last column may loosen those rows by half a unit. That
    lets no more answers in, but an equation's relaxation would otherwise be too thin for an LP to find.
    """
    if rows.weights.max(initial=0) <= _BASE:
        return matrix_of(rows), np.ones(width)
    from scipy import sparse

    blocks, bounds, margins, ceilings = [], [], [], [np.ones(width)]
    carried = np.full(len(rows.bounds), -1)  # the column that carries into each row
    while len(rows.bounds):
        owners, count = rows.owners(), len(rows.bounds)
        heavy = np.bincount(owners[rows.weights > _BASE], minlength=count) > 0
        digits = rows._replace(
            weights=np.where(heavy[owners], rows.weights % _BASE, rows.weights),
            bounds=np.where(heavy, rows.bounds % _BASE, rows.bounds),
        )
        into, out_of = (carried >= 0).nonzero()[0], heavy.nonzero()[0]
        carries, width = width + np.arange(len(out_of)), width + len(out_of)
        entries = np.repeat([1.0, -_BASE], [len(into), len(out_of)])
        places = np.concatenate([into, out_of]), np.concatenate([carried[into], carries])
        plain = matrix_of(digits)
        blocks.append(plain.sparse(width) + sparse.csr_array((entries, places), shape=(count, width)))
        bounds.append(plain.bounds)
        margins.append(heavy | (carried >= 0))
        ceilings.append(np.diff(rows.starts)[heavy])
        rows, carried = rows.select(heavy), carries
        rows = rows._replace(weights=rows.weights // _BASE, bounds=rows.bounds // _BASE)
    for block in blocks:
        block.resize(block.shape[0], width)
    margin = sparse.csr_array(-0.5 * np.concatenate(margins)[:, None])
    whole = sparse.hstack([sparse.vstack(blocks), margin], "csr")
    matrix = Matrix(whole.indptr, whole.indices, whole.data, np.concatenate(bounds))
    return matrix, np.concatenate([*ceilings, [1]])
