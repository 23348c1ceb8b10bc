"""Distributions over the answers of a program, and how one is made from regions."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from cclm.solvers.circuits.semirings import Circuit, Gradient, Weights
from cclm.support.arrays import Bools, Floats, Ints


class Marginal(Protocol):
    """What an approximation can give too. `Circuit` documents the methods."""

    @property
    def bytes(self) -> int: ...

    def marginals(self, weights: Weights, wanted: bool = True) -> tuple[Floats, Floats]: ...


class Distribution(Marginal, Protocol):
    def sample(self, weights: Weights, count: int, seed: int) -> tuple[Floats, Bools]: ...

    def covariances(self, weights: Weights, directions: Floats) -> Floats: ...


def log_share(
    distribution: Marginal, whole: Weights, part: Weights | None, shares: Floats
) -> tuple[Floats, Gradient]:
    """The log partition functions of the `whole` or else, less them, those of a `part` with more evidence.

    The gradient is that of their sum by `shares`, which are empty if it is not wanted.
    """
    if part and (len(whole.evidence) or not isinstance(distribution, Circuit)):
        totals, found = log_share(distribution, part, None, shares)
        partitions, expected = log_share(distribution, whole, None, shares)
        np.subtract(totals, partitions, out=totals, where=totals > -np.inf)
        return totals, Gradient(*map(np.subtract, found, expected))
    if isinstance(distribution, Circuit):  # which needs no room for each instance's marginals
        return distribution.gradient(part or whole, shares, relative=part is not None)
    totals, flows = distribution.marginals(whole, len(shares) > 0)
    return totals, Gradient.of(flows[: len(shares)], whole, shares)


class Region(NamedTuple):
    """As in belief propagation: a distribution over some of the columns, in order. The first is column 0."""

    columns: Ints
    distribution: Distribution

    def weights(self, scores: Floats, evidence: np.ndarray) -> Weights:
        """`scores` are those of its own columns, and lose their constant."""
        scores[:, 0] = 0
        return Weights.of(scores, evidence[:, self.columns] if len(evidence) else evidence)


class Product:
    """Of regions that hold each column once."""

    def __init__(self, regions: Sequence[Region]) -> None:
        self._regions = regions
        self.bytes = sum(region.columns.nbytes + region.distribution.bytes for region in regions)

    def _split(self, weights: Weights) -> tuple[Floats, list[tuple[Region, Weights]]]:
        scores, evidence = weights.dense(), weights.evidence
        return scores[:, 0].copy(), [(r, r.weights(scores[:, r.columns], evidence)) for r in self._regions]

    def marginals(self, weights: Weights, wanted: bool = True) -> tuple[Floats, Floats]:
        totals, regions = self._split(weights)
        found = np.empty((len(totals) * wanted, len(weights.shared)))
        for region, own in regions:
            total, found[:, region.columns] = region.distribution.marginals(own, wanted)
            totals += total
        return totals, found * (totals[: len(found), None] > -np.inf)

    def sample(self, weights: Weights, count: int, seed: int) -> tuple[Floats, Bools]:
        totals, regions = self._split(weights)
        answers = np.empty((len(totals), count, len(weights.shared)), bool)
        seeds = np.random.default_rng(seed).integers(1, 2**32, len(regions)).tolist()
        for (region, own), own_seed in zip(regions, seeds):
            total, answers[..., region.columns] = region.distribution.sample(own, count, own_seed)
            totals += total
        return totals, answers

    def covariances(self, weights: Weights, directions: Floats) -> Floats:
        found = np.empty(directions.shape)
        for region, own in self._split(weights)[1]:
            found[:, region.columns] = region.distribution.covariances(own, directions[:, region.columns])
        return found
