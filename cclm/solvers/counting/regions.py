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


def gradient(distribution: Marginal, weights: Weights, shares: Floats) -> tuple[Floats, Gradient]:
    """As `Circuit.gradient`, which needs no room for each instance's marginals."""
    if isinstance(distribution, Circuit):
        return distribution.gradient(weights, shares)
    totals, flows = distribution.marginals(weights)
    return totals, Gradient.of(flows, weights, shares)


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
