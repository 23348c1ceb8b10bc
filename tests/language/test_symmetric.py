"""`symmetric`, and the error that points to it. tests/oracle compares its meaning with brute force."""

import itertools

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import cclm
from cclm.cases import Case
from cclm.model import Model
from cclm.potentials import Classifier

HEAD = "set Item\npotential alike[Item, Item]{}\nvar same over alike\nmaximize alike @ same\n"
CLUSTERS = cclm.parse(
    HEAD.format(" symmetric")
    + """constraint transitive:
    for a in Item, b in Item, c in Item if a < c:
        same[a, b] and same[b, c] -> same[a, c]
"""
)
ONE_WAY = cclm.parse(
    HEAD.format("")
    + """constraint transitive:
    for a in Item, b in Item, c in Item if a < b < c:
        same[a, b] and same[b, c] -> same[a, c]
        same[a, b] and same[a, c] -> same[b, c]
        same[a, c] and same[b, c] -> same[a, b]
"""
)
MATRIX = np.array([[0, 3, -4], [3, 0, 2], [-4, 2, 0]])
TURNED = {"Item": 3, "alike": [[0, 1, 3], [2, 1, 2], [0, 2, -4]]}


@pytest.mark.parametrize(
    "table",
    [TURNED["alike"], [*TURNED["alike"], [1, 0, 3]], np.ma.array(MATRIX, mask=np.eye(3)), MATRIX - np.eye(3)],
)
def test_a_pair_counts_once_however_it_is_given(table):
    answer = CLUSTERS.solve({"Item": 3, "alike": table})
    assert (answer.objective, answer["same"]) == (3, [(0, 1)])


def test_a_pair_with_two_numbers_is_refused():
    with pytest.raises(cclm.Error, match=r"row 2 \[0, 1, 2.0\]: the table is symmetric, but row 1"):
        CLUSTERS.solve({"Item": 2, "alike": [[1, 0, 3], [0, 1, 2]]})


def test_gold_and_why_not_take_either_order():
    found = [
        str(CLUSTERS.explain(TURNED, f"same[{pair}]")).replace(pair, "1, 2") for pair in ("2, 1", "1, 2")
    ]
    assert found[0] == found[1]
    golds = [[1, 0], [2, 1]], [[0, 1], [1, 2]], [[0, 1]]
    turned, straight, kept = (str(CLUSTERS.check([TURNED | {"gold": {"same": keys}}])) for keys in golds)
    assert turned == straight != kept


def test_transitivity_waits_and_follows_the_pairs():
    assert [statement.lazy for statement in CLUSTERS.plan.statements] == [True]
    chain = [[k + 1, k, 1 + k % 2] for k in range(5000)]  # its triples could never be listed
    assert CLUSTERS.solve({"Item": 5001, "alike": chain}).objective == 5000


def test_a_case_spells_pairs_as_answers_do():
    case = Case(CLUSTERS, None, 1, {"same": [("b", "z"), ("z", "b"), ("lost", "a"), ("a", "lost")]})
    case.give("Item", ["z", "b", "a"])
    case.give("alike", {("b", "z"): 2, ("a", "b"): -1})
    assert case.gold["same"][0] == ("z", "b")
    assert case.to_dict()["missed"] == {"same": 1}
    assert case.score("alike", ("b", "z")) == case.score("alike", ("z", "b")) == 2
    assert case.values(CLUSTERS.solve(case.instance)) == {"same": [("z", "b")]}


@pytest.mark.parametrize("turned", [False, True])
def test_a_classifier_learns_pairs_in_either_order(turned):
    def candidates(words):
        return [(b, a) for a, b in itertools.combinations(range(len(words)), 2)]

    def features(words, a, b):
        return [f"{words[a] == words[b]} {a == b}"]

    texts = ["aab", "abab", "bba", "abcb"] * 5
    gold = [{"same": [(a, b) for a, b in candidates(text) if text[a] == text[b]]} for text in texts]
    alike = Classifier(
        LogisticRegression(), features, candidates=candidates if turned else None, output="margin"
    )
    model = Model(CLUSTERS, {"Item": lambda words: len(words), "alike": alike}).fit(texts, gold)
    assert model.predict(["xyx"]) == [{"same": [(0, 2)]}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("potential p[S, T] symmetric", "exactly two indexes in one set.*none are"),
        ("var x[S, S, S] symmetric", "more are"),
        ("potential p[S, S]\nvar x over p symmetric", "follows a table's indexes"),
        ("data d[T, T] symmetric = {(a, b): 1, (b, a): 2}", "another number the other way round"),
        ("var x[S, S] symmetric\nconstraint c: acyclic(x[i, j] for (i, j) in x)", "directed edges"),
        ("var x[S, S] symetric", "did you mean 'symmetric'"),
    ],
)
def test_misuse_is_named(text, cause):
    with pytest.raises(cclm.Error, match=cause):
        cclm.parse("set S\nset T = {a, b}\n" + text)


def test_symmetric_is_still_a_name():
    spec = cclm.parse("set S = {symmetric}\nvar x[S]\nmaximize x[symmetric]")
    assert spec.solve({})["x"] == [("symmetric",)]


@pytest.mark.parametrize("table", [TURNED["alike"], MATRIX, [[2, 0, -4]]])
def test_a_pair_that_no_rule_can_reach_is_refused(table):
    with pytest.raises(
        cclm.Error, match=r"table alike: no rule can reach the pair \[[12], [01]\].*symmetric"
    ):
        ONE_WAY.solve({"Item": 3, "alike": table})


def test_half_a_matrix_and_rules_about_one_direction_are_accepted():
    assert ONE_WAY.solve({"Item": 3, "alike": np.triu(MATRIX)}).objective == 3
    forward = cclm.parse(HEAD.format("") + "constraint c:\n for (a, b) in same if a < b: not same[a, b]")
    assert forward.solve(TURNED)["same"] == [(2, 1)]
