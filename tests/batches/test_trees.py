"""`acyclic`: trees in each wording against enumeration and determinants, and other graphs by their counts."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import cclm
from cclm.solvers.counting import distributions

GRAPH = """
set Node
potential score[Node, Node]
var arc over score
maximize score @ arc
constraint rules:
    acyclic(arc[h, d] for (h, d) in arc)
"""
TREE = "    for d in Node if d > 0: sum(arc[h, d] for h in Node) == 1\n"
ROOT = "    sum(arc[0, d] for d in Node) "
FLAGGED = "    for d in Node: root[d] + sum(arc[h, d] for h in Node) == 1\n"


def is_tree(arcs):
    return arcs.sum(0).tolist() == [0] + [1] * (len(arcs) - 1)


def is_rooted(arcs):
    return is_tree(arcs) and arcs[0].sum() == 1


FORESTS = {
    TREE: is_tree,
    TREE + ROOT + "<= 1": is_rooted,
    TREE + ROOT + "== 1": is_rooted,
    TREE + ROOT + ">= 1": is_tree,
    TREE + "    for (h, d) in arc if h != d: arc[h, d] -> not arc[d, h]": is_tree,
    TREE + "    arc[1, 2] and not arc[0, 3]": lambda arcs: is_tree(arcs) and arcs[1, 2] > arcs[0, 3],
    TREE.replace("arc[h, d]", "arc[d, h]"): lambda arcs: is_tree(arcs.T),
    "    for d in Node: sum(arc[h, d] for h in Node) <= 1": lambda arcs: arcs.sum(0).max() <= 1,
    FLAGGED + "var root[Node]": lambda arcs: arcs.sum(0).max() <= 1,
    FLAGGED + "    sum(root[d] for d in Node) == 1\nvar root[Node]": lambda arcs: (
        arcs.sum(0).max() <= 1 and arcs.sum() == len(arcs) - 1
    ),
}
OTHERS = {
    "": lambda arcs: True,
    TREE + ROOT + "<= 2": lambda arcs: is_tree(arcs) and arcs[0].sum() <= 2,
    TREE + "    arc[1, 2] -> arc[1, 3]": lambda arcs: is_tree(arcs) and arcs[1, 2] <= arcs[1, 3],
}


@pytest.fixture(scope="module")
def dags():
    every = np.zeros((2**12, 4, 4), int)
    every[:, ~np.eye(4, dtype=bool)] = list(itertools.product([0, 1], repeat=12))
    return every[~np.linalg.matrix_power(every, 4).any(axis=(1, 2))]


@pytest.mark.parametrize("rules", FORESTS | OTHERS)
def test_each_wording_equals_enumeration(rules, dags, monkeypatch):
    if rules in FORESTS:
        monkeypatch.setattr(distributions, "cycle_rows", None)
    spec, graphs = cclm.parse(GRAPH + rules), np.array(list(filter((FORESTS | OTHERS)[rules], dags)))
    scores = np.random.default_rng(0).normal(size=(3, 4, 4)) * [[[1]], [[1]], [[1e6]]]
    scores[1, 2:, 1] = scores[1, 1, 3] = -np.inf
    gains = np.where(graphs, scores[:, None], 0).sum(axis=(2, 3))
    batch, chances = spec.batch({"score": scores}), softmax(gains, axis=1)
    assert batch.log_partition() == pytest.approx(logsumexp(gains, axis=1))
    assert batch.marginals()["arc"] == pytest.approx(np.tensordot(chances, graphs, 1), abs=1e-7)
    assert spec.marginals({"Node": 4, "score": scores[1]}).log_partition == pytest.approx(logsumexp(gains[1]))

    drawn = batch.sample(2000, seed=0)["arc"][:, 1]
    counts = (drawn[:, None] == graphs).all(axis=(2, 3)).sum(axis=0)
    assert counts.sum() == 2000 and counts / 2000 == pytest.approx(chances[1], abs=0.04)

    gold = np.where(np.arange(4) % 2, drawn[0], -1)
    agrees = ((graphs == gold) | (gold < 0)).all(axis=(1, 2))
    expected = logsumexp(gains[:, agrees], axis=1) - logsumexp(gains, axis=1)
    assert batch.log_prob({"arc": gold}) == pytest.approx(expected)


def test_a_long_sentence_equals_the_determinant():
    scores = np.random.default_rng(0).normal(size=(61, 61))
    weights = np.exp(scores[1:, 1:]) * (1 - np.eye(60))
    laplacian = np.diag(weights.sum(axis=0)) - weights
    laplacian[0] = np.exp(scores[0, 1:])
    shifts = 1e4 * np.arange(61.0)  # one head each, so they change no probability
    found = cclm.load("dependencies").marginals({"Node": 61, "arc_score": scores + shifts})
    assert found.log_partition - shifts.sum() == pytest.approx(np.linalg.slogdet(laplacian)[1])
    roots = laplacian[0] * np.linalg.inv(laplacian)[:, 0]
    assert [found["arc"][0, d] for d in range(1, 61)] == pytest.approx(roots)


def test_labelled_trees_side_by_side_with_other_variables():
    spec = cclm.parse("""
set Layer
set Node
set Label = {a, b, c}
var arc[Node, Layer, Label, Node]
var flag[Node]
constraint trees:
    for k in Layer:
        for d in Node if d > 0: sum(arc[h, k, z, d] for h in Node, z in Label) == 1
        acyclic(arc[h, k, z, d] for h in Node, z in Label, d in Node)
    sum(flag[d] for d in Node) <= 1
""")
    cayley = 12**10 * 3**11
    assert spec.marginals({"Layer": 2, "Node": 12}).log_partition == pytest.approx(math.log(cayley**2 * 13))


def test_the_number_of_dags():
    found = cclm.parse(GRAPH).marginals({"Node": 5, "score": np.zeros((5, 5))})
    assert found.log_partition == pytest.approx(math.log(29281))


def test_no_tree_and_gold_that_is_none():
    spec, scores = cclm.load("dependencies"), np.zeros((30, 30))
    with pytest.raises(cclm.Error, match="gold breaks no_cycles"):
        gold = np.full((30, 30), -1)
        gold[1, 2] = gold[2, 1] = 1
        spec.batch({"arc_score": scores}).log_prob({"arc": gold})
    scores[:15, 15:] = -np.inf
    assert spec.batch({"arc_score": scores}).log_partition()[0] == -np.inf
    assert spec.marginals({"Node": 30, "arc_score": scores}).log_partition == -np.inf


@pytest.mark.parametrize("rules", [TREE, TREE + ROOT + "<= 1", FLAGGED + "var root[Node]"])
def test_gradients(rules):
    torch, spec, gold = pytest.importorskip("torch"), cclm.parse(GRAPH + rules), np.full((4, 4), -1)
    gold[1, 2] = 1

    def results(scores):
        batch = spec.batch({"Node": [4, 3], "score": scores})
        return batch.log_prob({"arc": gold}), batch.marginals()["arc"]

    scores = torch.tensor(np.random.default_rng(0).normal(size=(2, 4, 4)), requires_grad=True)
    assert torch.autograd.gradcheck(results, [scores])
