"""Trained scikit-learn classifiers in forms that are stored without pickle.

Logistic regressions and trees become plain arrays, which outlive any release of scikit-learn.
Other estimators are kept as they are, and stored through skops.
"""

from __future__ import annotations

import contextlib
import warnings
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from cclm.cases.state import State, nested, within
from cclm.errors import Error
from cclm.potentials.features import Matrix, dense
from cclm.potentials.forest import TINY, Forest

# Inert holders of numbers that skops does not list by itself.
_ALSO_TRUSTED = [
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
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


class PipedForest(NamedTuple):
    """A pipeline that ends in trees, which skops does not trust."""

    transformers: Estimator
    forest: Forest

    def logits(self, matrix: Matrix) -> np.ndarray:
        pipeline = self.transformers.estimator
        rows = pipeline.transform(acceptable(pipeline, matrix))
        return self.forest.logits(sparse.csr_array(rows) if sparse.issparse(rows) else np.asarray(rows))

    def state(self) -> State:
        return {**self.transformers.state(), **nested("forest", self.forest.state())}


def fitted(estimator: Any, matrix: Matrix, classes: np.ndarray, weights: np.ndarray) -> Any:
    """A trained copy, which is the same on every run and has one score for each class."""
    copy = clone(estimator)
    _settle(copy)
    last, prefix = copy, ""
    while isinstance(last, Pipeline):
        last, prefix = last[-1], f"{prefix}{last.steps[-1][0]}__"
    options = {} if (weights == 1).all() else {f"{prefix}sample_weight": weights}
    try:
        copy.fit(acceptable(copy, matrix), classes, **options)
    except (ValueError, TypeError) as error:
        if isinstance(error, TypeError) and "sample_weight" not in str(error):
            raise
        raise Error(f"{type(copy).__name__}: {error}") from None
    return copy


def _settle(value: Any) -> None:
    """Seeds and SVMs can lie at any depth: in a pipeline's steps, in a search's grid, or in its splitter."""
    if isinstance(value, type | FrozenEstimator):
        return
    if getattr(value, "random_state", 0) is None:
        value.random_state = 0
    if getattr(value, "decision_function_shape", None) == "ovo":  # it would score each pair of classes
        value.decision_function_shape = "ovr"
    inside = value.get_params(deep=False) if hasattr(value, "get_params") else value
    if isinstance(inside, dict):
        for name, each in inside.items():
            if inside is value and str(name).endswith("decision_function_shape"):
                inside[name] = ["ovr"]
            _settle(each)
    for each in inside if isinstance(inside, list | tuple) else ():
        _settle(each)


def from_estimator(trained: Any) -> Scorer:
    from sklearn.linear_model import LogisticRegression

    if type(trained) is LogisticRegression:
        return Linear(np.ascontiguousarray(trained.coef_.T), np.atleast_1d(trained.intercept_))
    if type(trained) is Pipeline and (forest := Forest.from_estimator(trained[-1])):
        return PipedForest(Estimator(trained[:-1]), forest) if len(trained) > 1 else forest
    return Forest.from_estimator(trained) or Estimator(trained)


def from_state(state: State) -> Scorer:
    if "weights" in state:
        return Linear(state["weights"], state["bias"])
    if "skops" not in state:
        return Forest.from_state(state)
    import skops.io

    estimator = Estimator(skops.io.loads(state["skops"].tobytes(), trusted=_ALSO_TRUSTED))
    forest = within("forest", state)
    return PipedForest(estimator, Forest.from_state(forest)) if forest else estimator


def check_storable(estimator: Any) -> None:
    """What an estimator holds shows only once it is fitted, so fit copies on a few made-up rows."""
    rows = np.random.default_rng(0).random((60, 8))
    trials: list[Scorer] = []
    for matrix, classes in (rows, 2), (sparse.csr_array(rows), 3):
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
            trials.append(from_estimator(fitted(estimator, matrix, np.arange(60) % classes, np.ones(60))))
    for scorer in trials or [Estimator(clone(estimator))]:  # it needs particular features; judge it untrained
        scorer.state()


def acceptable(estimator: Any, matrix: Matrix) -> Matrix:
    takes_sparse = not hasattr(estimator, "__sklearn_tags__") or get_tags(estimator).input_tags.sparse
    return matrix if takes_sparse else dense(matrix)


def _both_classes(scores: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
