"""A stored classifier scores as scikit-learn's own does."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

import cclm
from cclm.potentials import Classifier, scorers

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
        make_pipeline(StandardScaler(), RandomForestClassifier(5, max_depth=4)),
        make_pipeline(MaxAbsScaler(), DecisionTreeClassifier()),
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


SPEC = cclm.parse("""
set Kind = {a, b, c}
potential score[Kind]
var kind over score
maximize score @ kind
constraint one:
    sum(kind[k] for k in Kind) == 1
""")
WORDS = list("abc") * 10
GOLD = [{"kind": [(word,)]} for word in WORDS]


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        NuSVC(decision_function_shape="ovo"),
        OneVsRestClassifier(SVC()),
        make_pipeline(MaxAbsScaler(), SVC(decision_function_shape="ovo")),
    ],
    ids=repr,
)
def test_an_svm_on_named_features_is_read_rightly_and_saved(estimator, tmp_path):
    model = cclm.Model(SPEC, {"score": Classifier(estimator, lambda word: [word], output="margin")})
    model.fit(WORDS, GOLD).save(tmp_path / "model")
    assert cclm.Model.load(tmp_path / "model", model).predict(WORDS) == GOLD


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), RandomForestClassifier(3)),
        VotingClassifier([("one", make_pipeline(SGDClassifier("log_loss")))], voting="soft"),
        GridSearchCV(make_pipeline(GaussianNB()), {"gaussiannb": [RandomForestClassifier(3)]}, cv=2),
        GridSearchCV(GaussianNB(), {"var_smoothing": np.logspace(-2, 1, 9)}, cv=KFold(2, shuffle=True)),
    ],
    ids=["pipeline", "voting", "grid", "splitter"],
)
def test_training_never_draws_from_the_global_generator(estimator):
    before, settings = np.random.get_state(), repr(estimator)
    one, other = (scorers.fitted(estimator, X, labels(3), np.ones(len(X))) for _ in range(2))
    assert np.array_equal(one.predict_proba(X), other.predict_proba(X))
    assert all(map(np.array_equal, before, np.random.get_state())) and repr(estimator) == settings


def test_soft_labels_reach_the_end_of_a_pipeline():
    weights = np.linspace(0.1, 1, len(X))
    piped = scorers.fitted(make_pipeline("passthrough", LogisticRegression()), X, labels(2), weights)
    assert np.allclose(piped[-1].coef_, LogisticRegression().fit(X, labels(2), weights).coef_)
