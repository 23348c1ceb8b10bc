"""On given scores, the baseline takes each decision's best label."""

import json

import numpy as np
import pytest

import cclm
from cclm.cases.local_baseline import local_baseline
from cclm.evaluation.cache import Cache
from cclm.evaluation.experiment import experiment
from cclm.evaluation.predictions import Predictions
from cclm.evaluation.tagging import tagging_of

HEAD = "set K = {a, b, c}\nset W\npotential s[W, K]\nvar x over s\nmaximize s @ x\nconstraint rules:\n"
OTHERS = """
    for w in W: not (x[w, a] and x[w + 1, a])
    for w in W: x[w, b] or x[w, c]
    for w in W if w > 1: x[w, b] + x[w, c] == 1
    for w in W: any(x[w, k] for k in K if k != a)
    for k in K: sum(x[w, k] for w in W) == 1
"""
LOGS = np.log(np.random.default_rng(0).dirichlet([1, 1, 1], 12))


@pytest.mark.parametrize(
    "decision",
    [
        "for w in W: sum(x[w, k] for k in K) == 1",
        "for w in W: 1 == x[w, a] + x[w, b] + x[w, c]",
        "for w in W:\n        any(x[w, k] for k in K)\n        sum(x[w, k] for k in K) <= 1",
    ],
)
@pytest.mark.parametrize("scores", [LOGS, np.exp(LOGS)])
def test_each_decision_takes_its_best_label(decision, scores):
    baseline = local_baseline(cclm.parse(f"{HEAD}{OTHERS}    {decision}"))
    assert baseline.solve({"W": 12, "s": scores})["x"] == list(enumerate("abc"[k] for k in scores.argmax(1)))


def test_a_decision_may_take_no_label():
    baseline = local_baseline(cclm.parse(f"{HEAD}    for w in W: sum(x[w, k] for k in K) <= 1"))
    assert baseline.solve({"W": 2, "s": np.array([[1, 2, 0], [-1, -2, -3]])})["x"] == [(0, "b")]


def test_each_word_takes_its_best_head_even_in_a_cycle():
    arcs = [[0, 1, -3], [0, 2, -4], [1, 2, -1], [2, 1, -1]]
    answer = local_baseline(cclm.load("dependencies")).solve({"Node": 3, "arc_score": arcs})
    assert answer["arc"] == [(1, 2), (2, 1)]


def test_tags_are_also_scored_as_spans(tmp_path):
    spec = cclm.parse(
        HEAD.replace("a, b, c", 'O, "B-X", "I-X"')
        + "    for w in W: sum(x[w, k] for k in K) == 1\n"
        + '    for w in W: x[w, "I-X"] -> x[w - 1, "B-X"] or x[w - 1, "I-X"]'
    )
    tags, gold = ["O", "B-X", "I-X"], ["B-X", "I-X", "O", "B-X"]
    logs = [[-0.7, -0.8, -5], [-5, -5, -0.1], [-0.1, -5, -5], [-5, -0.1, -5]]  # alone: O I-X O B-X
    rows = [[w, tag, score] for w, row in enumerate(logs) for tag, score in zip(tags, row)]
    (tmp_path / "i.jsonl").write_text(json.dumps({"W": 4, "s": rows, "gold": {"x": list(enumerate(gold))}}))
    (found,) = experiment(spec, tmp_path / "i.jsonl", cache=Cache(tmp_path)).summary["settings"].values()
    f1 = {name: [score["f1"] for score in each["scores"].values()] for name, each in found["systems"].items()}
    assert f1 == {"no constraints": [0.75, 0.5], "joint": [1, 1]}
    assert found["candidate_recall"] == {"x": 1, "x spans": 1}


@pytest.mark.parametrize(
    ("symbols", "tags"), [("A, B", False), ("S, M, L", False), ("B, I, O", True), ("none, B_x, I_x", True)]
)
def test_only_tags_make_spans(symbols, tags):
    spec = cclm.parse(HEAD.replace("a, b, c", symbols).removesuffix("constraint rules:\n"))
    assert bool(tagging_of(spec.checked.tables["x"])) == tags


@pytest.mark.parametrize("scores", [LOGS, np.exp(LOGS)])
def test_scores_from_a_plain_function_have_the_same_baseline(scores):
    spec = cclm.parse(f"{HEAD}{OTHERS}    for w in W: sum(x[w, k] for k in K) == 1")
    (case,) = cclm.Model(spec, {"W": lambda _: 12, "s": lambda _: scores}).cases([{}])
    assert cclm.Task().local(case) == {"x": list(enumerate("abc"[k] for k in scores.argmax(1)))}


def test_a_baseline_may_give_a_symmetric_pair_either_way_round():
    spec = cclm.parse("set M\npotential s[M, M] symmetric\nvar same over s\nmaximize s @ same")
    model = cclm.Model(spec, {"M": lambda _: ["b", "a"], "s": lambda _: {("b", "a"): 1}})
    (case,) = model.cases([{"gold": {"same": [("b", "a")]}}])
    predictions = Predictions()
    for pairs in [("b", "a")], [("a", "b")], [("a", "b"), ("b", "a")]:
        assert cclm.Task().counts(case, {"same": pairs}) == {"same": (1, 1, 1, 1)}
        predictions.add(cclm.Task(), case, {"same": pairs})
    assert predictions.items == [["same[b, a]"]] * 3 and len(set(predictions.outputs)) == 1
