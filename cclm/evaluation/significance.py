"""Confidence intervals and paired tests for F1. Documents, not sentences, are taken to be independent."""

from collections.abc import Iterator

import numpy as np

from cclm.counts import Score

RESAMPLES = 9999
_CELLS = 2**22  # of random numbers at a time


def f1(counts: np.ndarray) -> np.ndarray:
    """F1 from (..., 4) counts: right predictions, predictions, gold items found, gold items."""
    return np.asarray(Score(*np.moveaxis(counts, -1, 0)).f1)


def _chunks(total: int, documents: int) -> Iterator[int]:
    size = max(_CELLS // documents, 1)
    return (min(size, total - start) for start in range(0, total, size))


def _weighted(weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.tensordot(weights.astype(float), counts, 1)


def intervals(counts: np.ndarray, seed: int = 0) -> np.ndarray:
    """The 95% bootstrap interval of F1: (documents, ..., 4) counts give (2, ...) bounds."""
    random, documents, counts = np.random.default_rng(seed), len(counts), counts.astype(float)
    scores = [
        f1(_weighted(random.multinomial(documents, np.full(documents, 1 / documents), size), counts))
        for size in _chunks(RESAMPLES // 5, documents)
    ]
    return np.quantile(np.concatenate(scores), [0.025, 0.975], axis=0)


def permutation_test(one: np.ndarray, other: np.ndarray, seed: int = 0) -> np.ndarray:
    """Two-sided p-values for the difference in F1, from (documents, ..., 4) counts.

    If two systems were alike, swapping their outputs on random documents would often give as large a gap.
    """
    random, gain = np.random.default_rng(seed), (other - one).astype(float)
    first, second = one.sum(0), other.sum(0)
    observed = np.abs(f1(first) - f1(second))
    as_large = np.zeros(observed.shape)
    for size in _chunks(RESAMPLES, len(gain)):
        moved = _weighted(random.integers(0, 2, (size, len(gain)), np.int8), gain)
        as_large += (np.abs(f1(first + moved) - f1(second - moved)) >= observed - 1e-12).sum(0)
    return (as_large + 1) / (RESAMPLES + 1)


def t_test(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Two-sided p-values of the paired t-test on F1, from (folds, ..., 4) counts of two folds or more."""
    from scipy.special import stdtr  # scipy.stats takes half a second to import

    gaps = f1(one) - f1(other)
    mean, error = np.abs(gaps.mean(0)), gaps.std(0, ddof=1) / np.sqrt(len(gaps))
    t = np.divide(mean, error, out=np.where(mean > 0, np.inf, 0), where=error > 0)
    return 2 * stdtr(len(gaps) - 1, -t)
