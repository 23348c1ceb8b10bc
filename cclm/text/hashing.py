"""Sparse features for a whole batch at once: each template hashes a few columns of integers."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from cclm.text.attributes import code

BITS = 22
_ODD = np.int64(0x2545F4914F6CDD1D)

Template = tuple[np.ndarray, ...]  # the columns that are hashed together


def hashed(templates: Mapping[str, Template], bags: Mapping[str, Template] | None = None) -> sparse.csr_array:
    """One feature a row from each template. A bag's first column gives the row of each of its features."""
    columns = np.stack([_hash(name, parts) for name, parts in templates.items()], axis=1)
    rows, width = columns.shape
    starts = np.arange(rows + 1, dtype=np.int32) * width
    column = columns.ravel()
    if bags:
        row = np.concatenate([np.arange(rows).repeat(width), *(parts[0] for parts in bags.values())])
        column = np.concatenate([column, *(_hash(name, parts[1:]) for name, parts in bags.items())])
        starts = np.concatenate([[0], np.bincount(row, minlength=rows).cumsum()]).astype(np.int32)
        column = column[np.argsort(row, kind="stable")]
    return sparse.csr_array((np.ones(len(column), np.float32), column, starts), (rows, 2**BITS))


def boolean(matrix: sparse.csr_array) -> sparse.csr_array:
    """A feature that a row has several times counts once."""
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix


def _hash(name: str, parts: Template) -> np.ndarray:
    value = np.full(len(parts[0]), code(name), np.int64)
    for part in parts:
        value *= _ODD
        value += part
    value *= _ODD
    value ^= value >> 29
    value *= _ODD
    return (value.view(np.uint64) >> (64 - BITS)).astype(np.int32)
