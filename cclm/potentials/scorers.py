"""Trained scikit-learn classifiers in forms that are stored without pickle.

Logistic regressions and trees become plain arrays, which outlive any release of scikit-learn.
Other estimators are kept as they are, and stored through skops.
"""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from cclm.cases.state import State
from cclm.errors import Error
from cclm.potentials.features import Matrix, dense
from cclm.potentials.forest import TINY, Forest

# Inert holders of numbers that skops does not list by itself.
_ALSO_TRUSTED = [
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
]


class Scorer(Protocol):
    def logits(self, matrix: Matrix) -> np.ndarray:
        """(rows, classes): log-probabilities up to a constant in each row, or else margins."""

    def state(self) -> State: ...


class Linear(NamedTuple):
    weights: np.ndarray  # (features, classes), or one column for the second of two classes
    bias: np.ndarray

    def logits(self, matrix: Matrix) -> np.ndarray:
        return _both_classes(matrix @ self.weights + self.bias)

    def state(self) -> State:
        return self._asdict()


class Estimator(NamedTuple):
    estimator: Any

    def logits(self, matrix: Matrix) -> np.ndarray:
        matrix = acceptable(self.estimator, matrix)
        if hasattr(self.estimator, "predict_proba"):
            return np.log(np.maximum(self.estimator.predict_proba(matrix), TINY))
        return _both_classes(self.estimator.decision_function(matrix).reshape(matrix.shape[0], -1))

    def state(self) -> State:
        import skops.io

        content = skops.io.dumps(self.estimator)
        if unsafe := sorted(set(skops.io.get_untrusted_types(data=content)) - set(_ALSO_TRUSTED)):
            raise Error(
                f"a {type(self.estimator).__name__} cannot be stored safely, since it holds {unsafe[0]}; "
                "linear models, SVMs, MLPs, random forests and HistGradientBoostingClassifier can"
            )
        return {"skops": np.frombuffer(content, np.uint8)}


def from_estimator(fitted: Any) -> Scorer:
    from sklearn.linear_model import LogisticRegression

    if type(fitted) is LogisticRegression:
        return Linear(np.ascontiguousarray(fitted.coef_.T), np.atleast_1d(fitted.intercept_))
    return Forest.from_estimator(fitted) or Estimator(fitted)


def from_state(state: State) -> Scorer:
    if "weights" in state:
        return Linear(state["weights"], state["bias"])
    if "skops" not in state:
        return Forest.from_state(state)
    import skops.io

    return Estimator(skops.io.loads(state["skops"].tobytes(), trusted=_ALSO_TRUSTED))


def check_storable(estimator: Any) -> None:
    """What an estimator holds shows only once it is fitted, so fit a copy on a few made-up rows."""
    trial = clone(estimator)
    with warnings.catch_warnings(action="ignore"):
        try:
            scorer = from_estimator(trial.fit(np.random.default_rng(0).random((60, 8)), np.arange(60) % 2))
        except Exception:  # it needs particular features; judge it untrained
            scorer = Estimator(clone(estimator))
    scorer.state()


def acceptable(estimator: Any, matrix: Matrix) -> Matrix:
    takes_sparse = not hasattr(estimator, "__sklearn_tags__") or get_tags(estimator).input_tags.sparse
    return matrix if takes_sparse else dense(matrix)


def _both_classes(scores: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
