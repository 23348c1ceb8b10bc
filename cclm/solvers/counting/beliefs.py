"""Approximate probabilities, by belief propagation between parts that are each exact."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from cclm.solvers.circuits.semirings import Weights
from cclm.solvers.counting.parts import Part
from cclm.support.arrays import Floats, joined

_ROUNDS, _TOLERANCE, _STRIDE = 100, 1e-5, 0.7
_CERTAIN = 20.0  # log-odds, past which a probability has too few digits to tell more


class Beliefs:
    """The Bethe approximation, for parts that share columns. Once settled, its gradient is its marginals."""

    def __init__(self, parts: Sequence[Part], columns: int) -> None:
        self._parts = parts
        self._degrees = np.bincount(joined(part.columns for part in parts), minlength=columns)
        self.bytes = sum(part.columns.nbytes + part.distribution.bytes for part in parts)

    def marginals(self, weights: Weights, wanted: bool = True) -> tuple[Floats, Floats]:
        scores, evidence = weights.dense(), weights.evidence
        found = [self._settle(own, evidence[k : k + 1]) for k, own in enumerate(scores)]
        return np.array([total for total, _ in found]), np.array([each for _, each in found])

    def _settle(self, odds: Floats, evidence: np.ndarray) -> tuple[float, Floats]:
        """For one instance. `odds` start as its scores, and take in each part's message."""
        known = evidence[0] if len(evidence) else np.zeros(len(odds), np.int8)
        total, true, free = odds[0], known > 0, (known == 0) & (odds > -np.inf)
        free[0] = False
        messages = [np.zeros(len(part.columns)) for part in self._parts]

        def ask(part: Part, message: Floats) -> tuple[Floats, Floats]:
            return part.distribution.marginals(part.weights((odds[part.columns] - message)[None], evidence))

        for _ in range(_ROUNDS):
            disagreement = 0.0
            for part, message in zip(self._parts, messages):
                (own,), (chances,) = ask(part, message)
                if own == -np.inf or (odds[true] == -np.inf).any():
                    return -np.inf, np.zeros(len(odds))
                believed, movable = odds[part.columns].clip(-_CERTAIN, _CERTAIN), free[part.columns]
                change = _STRIDE * movable * (logit(chances.clip(0, 1)).clip(-_CERTAIN, _CERTAIN) - believed)
                message += change
                odds[part.columns] += change
                disagreement = max(disagreement, (movable * abs(chances - expit(believed))).max())
            if disagreement < _TOLERANCE:
                break
        total += sum(ask(part, message)[0][0] for part, message in zip(self._parts, messages))
        total += (1 - self._degrees) @ np.where(free, np.logaddexp(0, odds), np.where(true, odds, 0))
        true[0] = True
        return total, np.where(free, expit(odds), true)
