"""A stored classifier scores as scikit-learn's own does."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import cclm
from cclm.potentials import scorers

X = np.random.default_rng(0).normal(size=(150, 5))


def labels(classes):
    return (X[:, :classes] + X[:, 4:] * X[:, 1 : classes + 1]).argmax(1)


def stored(estimator):
    return scorers.from_state(scorers.from_estimator(estimator).state())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        LogisticRegression(fit_intercept=False),
        HistGradientBoostingClassifier(max_iter=5),
        HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=200),
        RandomForestClassifier(5, max_depth=4),
        DecisionTreeClassifier(),
        GaussianNB(),
    ],
    ids=repr,
)
def test_probabilities(estimator, classes):
    scorer = stored(estimator.fit(X[:100], labels(classes)[:100]))
    for matrix in X, sparse.csr_array(X):
        assert np.allclose(softmax(scorer.logits(matrix), axis=1), estimator.predict_proba(X))


def test_margins():
    svm = LinearSVC().fit(X, labels(2))
    assert np.allclose(np.diff(stored(svm).logits(X)).ravel(), svm.decision_function(X))


@pytest.mark.parametrize(
    ("name", "value"), [("children", 10**6), ("children", 0), ("column", 99), ("roots", 10**6)]
)
def test_trees_that_lead_astray_are_refused(name, value):
    state = dict(scorers.from_estimator(DecisionTreeClassifier().fit(X, labels(2))).state())
    state[name].flat[-1] = value
    with pytest.raises(ValueError, match="not well formed"):
        scorers.from_state(state)


def test_what_cannot_be_stored_is_known_before_training():
    scorers.check_storable(RandomForestClassifier(2))
    with pytest.raises(cclm.Error, match="GradientBoostingClassifier cannot be stored safely"):
        scorers.check_storable(GradientBoostingClassifier(n_estimators=2))
