import pickle
import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import cclm
from cclm.evaluation.stored import read_cases, write_cases
from cclm.potentials import Classifier, Function, Network, pairs, spans_up_to

SPEC = cclm.parse("""
param bonus = 0
set Size = {small, large}
set Item
potential score[Item, Size]
var size over score
maximize score @ size + bonus * sum(size[i, large] for i in Item)
constraint at_most_one:
    for i in Item:
        sum(size[i, z] for z in Size) <= 1
""")
X = [tuple(row) for row in np.random.default_rng(0).random((24, 3)).round(4).tolist()]
Y = [{"size": [(x, "large" if x > 0.5 else "small") for x in row]} for row in X]
ITEMS, LARGE = [[x] for row in X for x in row], [x > 0.5 for row in X for x in row]


def features(example, item):
    return [item]


def sizes(estimator=None, kind=Classifier, features=features, **options):
    estimator = LogisticRegression(C=1e4) if estimator is None else estimator
    return cclm.Model(SPEC, {"Item": list, "score": kind(estimator, features, **options)})


def scored_by(function):
    return cclm.Model(SPEC, {"Item": list, "score": function})


@pytest.mark.parametrize(
    "supplier",
    [
        lambda e: {("a", "small"): 1, ("a", "large"): 2, ("b", "small"): 3},
        lambda e: [("a", "small", 1), ("a", "large", 2), ("b", "small", 3)],
        lambda e: np.array([[1, 2], [3, 0]]),
        lambda e, case: {(case["Item"][0], "large"): 2, ("b", "small"): 3},
        Function(lambda examples: [np.array([[1, 2], [3, 0]])] * len(examples), batched=True),
    ],
)
def test_functions_need_no_training(supplier):
    assert scored_by(supplier).predict(["ab", "ab"]) == [{"size": [("a", "large"), ("b", "small")]}] * 2


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.ones((3, 2)), r"shape \(2, 2\) for \[Item, Size\], not \(3, 2\)"),
        ({("c", "small"): 1}, "'c' is not in Item"),
        ({("a", "smal"): 1}, "did you mean 'small'"),
        ({"a": 1}, r"expected \[Item, Size, number\]"),
        ({("a", "small"): float("nan")}, "is not a finite number"),
        ({("a", "small"): "high"}, "expected a number"),
        ({("a", "small"): [1, 2]}, "expected a number"),
        ([("a", "small", 1), ("a", "small", 2)], "repeats the key of row 1"),
        (None, "expected a list of rows"),
    ],
)
def test_a_wrong_table_names_its_potential(result, message):
    with pytest.raises(cclm.Error, match=f"score: example 1: .*{message}"):
        scored_by(lambda example: result).predict(["ab"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cclm.Model(SPEC, {"Item": list}).predict(["ab"]), "nothing supplies 'score'"),
        (lambda: cclm.Model(SPEC, {"scores": list}).predict(["ab"]), "did you mean 'score'"),
        (lambda: sizes().predict(X), "not trained"),
        (lambda: sizes().fit(X), "example 1 has no gold"),
        (lambda: sizes().fit(X, Y[1:]), "24 examples but 23"),
        (lambda: sizes().fit([(1, 1)], Y[:1]), "Item: example 1: the member 1 is there twice"),
        (lambda: sizes().fit(X[:1], [{"size": [(1, "huge")]}]), "'huge', which is not in Size"),
        (lambda: sizes(LinearSVC()).fit(X, Y), 'score: .* use output="margin"'),
        (lambda: sizes(features=lambda e: [1]).fit(X, Y), r"score: .* as <lambda>\(example, Item\)"),
        (lambda: sizes(LinearSVC).fit(X, Y), "score: the estimator is a class"),
        (lambda: scored_by(LinearSVC()).fit(X, Y), r"score: .* Classifier\(estimator, features\)"),
        (lambda: sizes(output="odds").fit(X, Y), "score: output must be one of"),
        (lambda: sizes(features=lambda e, x: [x] * (1 + (x > 0.5))).fit(X, Y), "score: features must be"),
        (lambda: sizes(features=lambda e, x: [np.inf]).fit(X, Y), "score: a feature is not a finite"),
        (lambda: sizes().set_params(tune={"bonsu": [1]}).fit(X, Y), "did you mean 'bonus'"),
        (lambda: sizes().set_params(bonus=1), "did you mean 'params__bonus'"),
        (lambda: sizes().set_params(task=np).fit(X, Y), "task must be an instance of cclm.Task"),
        (lambda: sizes().set_params(tune={"bonus": [1]}).fit(X, Y, dev=X), "development example 1 has no"),
        (lambda: sizes().fit("train.jsonl"), "read a file first"),
        (lambda: sizes().fit(X[:1], [{"score": []}]), "name its variable, 'size'"),
        (lambda: sizes().fit([(1, 2)], [{"size": [("1", "small")]}]), r"\('1', 'small'\), and .* \(1,\)"),
        (lambda: sizes(candidates=lambda e: None).fit(X, Y), "score: example 1: expected a list of cand"),
        (lambda: sizes(features=lambda e, x: None).fit(X, Y), "the function returned None"),
        (lambda: sizes(features=lambda e, x: {"n": None}).fit(X, Y), "'n' is None"),
        (lambda: sizes(features=lambda e, x: {"n": ["a"]}).fit(X, Y), r"'n' is \['a'\]"),
        (lambda: sizes(make_pipeline(DictVectorizer(), LinearSVC())).fit(X, Y), "leave the vectorizer out"),
    ],
)
def test_wrong_calls(call, message):
    with pytest.raises(cclm.Error, match=message):
        call()


@pytest.mark.parametrize("output", ["probability", "log_probability", "margin", "difference"])
def test_outputs_are_scikit_learns(output):
    fitted = LogisticRegression().fit(ITEMS, LARGE)
    expected = {
        "probability": fitted.predict_proba([[0.7]])[0, 1],
        "log_probability": fitted.predict_log_proba([[0.7]])[0, 1],
        "margin": fitted.decision_function([[0.7]])[0],
        "difference": np.diff(fitted.predict_proba([[0.7]]))[0, 0],
    }
    only_large = [{"size": [key for key in gold["size"] if key[1] == "large"]} for gold in Y]
    for candidates in None, lambda example: [(x, "large") for x in example]:
        model = sizes(
            LogisticRegression(), features=lambda e, x, *_: [x], candidates=candidates, output=output
        )
        (case,) = model.fit(X, only_large).cases([(0.7,)])
        assert case["score"][0.7, "large"] == pytest.approx(expected[output], abs=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"features": lambda e, x: {"half": "upper" if x > 0.5 else "lower", f"rare {x}": 1}, "min_count": 2},
        {"features": lambda e, x: [f"upper={x > 0.5}"]},
        {"features": lambda cases, keys: np.concatenate([c.example for c in cases]), "batched": True},
        {"estimator": LinearSVC(C=100), "output": "margin"},
    ],
)
def test_kinds_of_features_and_estimators(options, tmp_path):
    model = sizes(**options).set_params(params={"bonus": 0}).fit(X, Y)
    model.save(tmp_path / "model")
    for each in model, cclm.Model.load(tmp_path / "model", sizes(**options)):
        assert each.predict([(0.9, 0.1), ()]) == [{"size": [(0.9, "large"), (0.1, "small")]}, {"size": []}]


def test_a_fault_in_a_users_function_says_where():
    with pytest.raises(ZeroDivisionError) as caught:
        sizes(features=lambda example, item: [1 / 0]).fit(X, Y)
    assert caught.value.__notes__ == ["in example 1", "in score"]


def test_a_fault_in_gold_says_where():
    class Faulty(cclm.Task):
        def gold(self, example):
            return {}["size"]

    with pytest.raises(KeyError) as caught:
        sizes().set_params(task=Faulty()).fit(X)
    assert caught.value.__notes__ == ["in example 1"]


def test_gold_with_no_label_at_all_can_be_learned():
    for gold, default in ([], None), ([(1, "small")], "small"):
        model = sizes(output="margin", default=default).fit([(1, 2)], [{"size": gold}])
        assert (3, "large") not in model.predict([(3,)])[0]["size"]


def test_candidates_may_be_lists_as_in_json():
    assert sizes(candidates=lambda example: [[x] for x in example]).fit(X, Y).score(X, Y) > 0.9


def test_a_param_that_a_search_sets_is_not_tuned_away():
    model = sizes().set_params(tune={"bonus": [0]})
    assert model.set_params(params__bonus=5).fit(X, Y).params_ == {"bonus": 5}


def test_explanations_name_the_members():
    (case,) = scored_by(lambda example: np.array([[1, 0]])).cases([["Ada"]])
    assert 'size[0 "Ada", small]' in str(SPEC.explain(case.instance))


def test_scikit_learns_tools():
    model = sizes()
    assert cross_val_score(model, X, Y, cv=3).min() > 0.9
    search = GridSearchCV(model, {"score__estimator__C": [1e-6, 1e4], "params__bonus": [5, 0]}, cv=2).fit(
        X, Y
    )
    assert search.best_params_ == {"score__estimator__C": 1e4, "params__bonus": 0}
    assert not hasattr(clone(search.best_estimator_), "steps_")
    assert pickle.loads(pickle.dumps(search.best_estimator_)).predict(X) == search.predict(X)


@pytest.mark.parametrize("dev", [None, [{"items": row, "gold": gold} for row, gold in zip(X, Y)]])
def test_tuning_undoes_a_planted_bias(dev):
    def biased(example):
        return {(x, z): s for x in example["items"] for z, s in (("small", 0.5), ("large", x - 2))}

    model = cclm.Model(SPEC, {"Item": lambda e: e["items"], "score": biased}, tune={"bonus": [0, 1, 2, 3]})
    assert model.fit([{"items": row} for row in X], Y, dev=dev).params_ == {"bonus": 2}


def test_other_rules_keep_the_models_params_unless_they_set_their_own():
    model = scored_by(lambda example: np.array([[1, 0]])).set_params(params={"bonus": 5})
    cases = model.cases(["a"])
    assert model.solve(cases, SPEC.without("at_most_one"))[0].objective == 6
    assert model.solve(cases, cclm.parse(SPEC.source.replace("bonus = 0", "bonus = 2")))[0].objective == 2
    assert model.set_params(score=lambda example: np.array([[9, 0]])).predict(["a"]) == [
        {"size": [("a", "small")]}
    ]


def test_held_out_documents_are_not_trained_on():
    seen = []

    class Spy(Classifier):
        def fit(self, cases):
            seen.extend(case.example["doc"] for case in cases)
            super().fit(cases)

    supply = {"Item": lambda e: e["items"], "score": Spy(LogisticRegression(), features)}
    examples = [{"items": row, "doc": i // 3} for i, row in enumerate(X)]
    cclm.Model(SPEC, supply, tune={"bonus": [0, 1]}).fit(examples, Y)
    assert sorted(seen.count(doc) for doc in range(8)) == [0] + [3] * 7


def test_no_answer_is_none():
    spec = cclm.parse("set Item\nvar x[Item]\nconstraint two:\n    sum(x[i] for i in Item) == 2")
    assert cclm.Model(spec, {"Item": len}).predict(["a", "ab"]) == [None, {"x": [(0,), (1,)]}]


def test_cached_cases_are_the_same_instances(tmp_path):
    item = namedtuple("Item", "value")
    model = cclm.Model(
        SPEC, {"Item": lambda e: list(map(item, e)), "score": lambda e: np.c_[e, e] - [0, 0.2]}
    )
    cases = model.cases([(), *X])
    again = read_cases(write_cases(cases), SPEC, [(), *X], cclm.Task())
    assert [case.to_dict() for case in again] == [case.to_dict() for case in cases]
    assert again[1]["Item"][0].value == X[0][0]


def test_a_pytorch_module(tmp_path):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    untrained = sizes(torch.nn.Linear(1, 2), Network, epochs=60, learning_rate=0.2)
    model = clone(untrained).fit(X, Y)
    assert model.score(X, Y) > 0.9
    model.save(tmp_path / "model")
    assert cclm.Model.load(tmp_path / "model", untrained).cases(X)[0]["score"] == model.cases(X)[0]["score"]
    with pytest.raises(cclm.Error, match="score: the module gives 5 logits"):
        sizes(torch.nn.Linear(1, 5), Network).fit(X, Y)


def test_heavy_libraries_wait_until_they_are_used():
    code = "import sys, cclm.tasks.opinion; print({'torch', 'spacy', 'nltk'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_candidate_builders():
    assert spans_up_to(3, 2) == [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)]
    assert pairs("ab") == [("a", "b"), ("b", "a")]
    assert pairs([1, 2], [2, 4], keep=lambda a, b: b - a < 3) == [(1, 2), (2, 2), (2, 4)]
