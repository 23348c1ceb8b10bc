"""Approximate probabilities, by belief propagation between regions that are each exact."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from cclm.solvers.circuits.semirings import Weights
from cclm.solvers.counting.regions import Region
from cclm.support.arrays import Floats, joined

_ROUNDS, _TOLERANCE, _STRIDE = 100, 1e-5, 0.7
_CERTAIN = 20.0  # log-odds, past which a probability has too few digits to tell more


class Bethe:
    """The Bethe approximation, for regions that overlap. Once settled, its gradient is its marginals."""

    def __init__(self, regions: Sequence[Region], columns: int) -> None:
        self._regions = regions
        self._degrees = np.bincount(joined(region.columns for region in regions), minlength=columns)
        self.bytes = sum(region.columns.nbytes + region.distribution.bytes for region in regions)

    def marginals(self, weights: Weights, wanted: bool = True) -> tuple[Floats, Floats]:
        scores, evidence = weights.dense(), weights.evidence
        found = [self._settle(own, evidence[k : k + 1]) for k, own in enumerate(scores)]
        return np.array([total for total, _ in found]), np.array([each for _, each in found])

    def _settle(self, odds: Floats, evidence: np.ndarray) -> tuple[float, Floats]:
        """For one instance. `odds` start as its scores, and take in each region's message."""
        known = evidence[0] if len(evidence) else np.zeros(len(odds), np.int8)
        total, true, free = odds[0], known > 0, (known == 0) & (odds > -np.inf)
        free[0] = False
        messages = [np.zeros(len(region.columns)) for region in self._regions]

        def ask(region: Region, message: Floats) -> tuple[Floats, Floats]:
            return region.distribution.marginals(
                region.weights((odds[region.columns] - message)[None], evidence)
            )

        for _ in range(_ROUNDS):
            disagreement = 0.0
            for region, message in zip(self._regions, messages):
                (own,), (chances,) = ask(region, message)
                if own == -np.inf or (odds[true] == -np.inf).any():
                    return -np.inf, np.zeros(len(odds))
                believed, movable = odds[region.columns].clip(-_CERTAIN, _CERTAIN), free[region.columns]
                change = _STRIDE * movable * (logit(chances.clip(0, 1)).clip(-_CERTAIN, _CERTAIN) - believed)
                message += change
                odds[region.columns] += change
                disagreement = max(disagreement, (movable * abs(chances - expit(believed))).max())
            if disagreement < _TOLERANCE:
                break
        total += sum(ask(region, message)[0][0] for region, message in zip(self._regions, messages))
        total += (1 - self._degrees) @ np.where(free, np.logaddexp(0, odds), np.where(true, odds, 0))
        true[0] = True
        return total, np.where(free, expit(odds), true)
