"""Cycles and transitivity on more nodes than brute force over variables allows: enumerate the structures."""

import itertools

import numpy as np
import pytest

import cclm
from tests.oracle.checks import FUZZ

NODES = 6
HEAD = """
set Node
potential score[Node, Node]
var edge over score
maximize score @ edge
constraint shape:
"""
TRANSITIVE = """
    for i in Node, j in Node, k in Node:
        edge[i, j] and edge[j, k] -> edge[i, k]
"""
ORDERS = np.array(list(itertools.permutations(range(NODES))))
FUNCTIONS = np.array(list(itertools.product(range(NODES), repeat=NODES)))
BEFORE = ORDERS[:, :, None] < ORDERS[:, None, :]


def best_acyclic(scores):
    return (BEFORE * np.maximum(scores, 0)).sum(axis=(1, 2)).max()


def best_order(scores):
    return (BEFORE * scores).sum(axis=(1, 2)).max()


def best_partition(scores):
    return ((FUNCTIONS[:, :, None] == FUNCTIONS[:, None, :]) * scores).sum(axis=(1, 2)).max()


def best_tree(scores):
    heads = ancestors = FUNCTIONS[FUNCTIONS[:, 0] == 0]
    for _ in range(NODES):
        ancestors = np.take_along_axis(heads, ancestors, axis=1)
    trees = heads[(ancestors == 0).all(axis=1)]
    return scores[trees[:, 1:], np.arange(1, NODES)].sum(axis=1).max()


RULES = {
    best_acyclic: "    acyclic(edge[i, j] for (i, j) in edge)",
    best_order: TRANSITIVE + "    for (i, j) in edge:\n        edge[i, j] + edge[j, i] == (i != j)",
    best_partition: TRANSITIVE + "    for (i, j) in edge:\n        edge[i, i] and (edge[i, j] -> edge[j, i])",
    best_tree: """
    acyclic(edge[i, j] for i in Node, j in Node)
    for j in Node:
        sum(edge[i, j] for i in Node) == (j > 0)
""",
}


@pytest.mark.parametrize("solver", ["highs", "cvxpy"])
@pytest.mark.parametrize("best", RULES)
def test_graph_shapes(best, solver):
    tables = np.random.default_rng(0).normal(size=(6 * (FUZZ or 1), NODES, NODES)).round(2)
    instances = [{"Node": NODES, "score": scores} for scores in tables]
    answers = cclm.parse(HEAD + RULES[best]).solve_many(instances, solver=solver)
    assert [answer.objective for answer in answers] == pytest.approx(list(map(best, tables)), abs=1e-6)


CLOSED_BY_A_LABEL = """
set Node
set Label = {u, v}
potential score[Node, Node]
potential cost[Node, Node, Label]
var edge over score
var label over cost
maximize score @ edge + cost @ label
constraint closed:
    for i in Node, j in Node, k in Node:
"""


@pytest.mark.parametrize(
    "rule",
    [
        "edge[i, j] and edge[j, k] -> any(label[i, k, z] for z in Label)",
        "edge[i, j] + edge[j, k] - 1 <= sum(label[i, k, z] for z in Label)",
        "2 * edge[i, j] + 2 * edge[j, k] - sum(3 * label[i, k, z] for z in Label) <= 2",
    ],
)
def test_a_lazy_rule_can_be_met_by_keys_that_were_false_when_it_broke(rule):
    spec, rng = cclm.parse(f"{CLOSED_BY_A_LABEL}        {rule}"), np.random.default_rng(0)
    assert spec.plan.statements[0].lazy
    graphs = np.array(list(itertools.product([0, 1], repeat=9))).reshape(-1, 3, 3)
    for _ in range(8):
        scores, costs = rng.normal(1, size=(3, 3)), -rng.random((3, 3, 2))
        totals = np.sort((graphs * scores + (graphs @ graphs > 0) * costs.max(axis=2)).sum(axis=(1, 2)))
        instance = {"Node": 3, "score": scores, "cost": costs}
        assert spec.solve(instance).objective == pytest.approx(totals[-1])
        assert spec.explain(instance).answer.objective == pytest.approx(totals[-1])
        assert spec.top(instance, 2)[0].objective == pytest.approx(totals[-1])
