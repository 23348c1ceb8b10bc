"""Matchings, flows and trees, alone and with side constraints, against a MIP that SciPy solves."""

import itertools
from unittest import mock

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

import cclm
from cclm.solvers import core_problem, default, lagrangian, networks, optimise
from tests.oracle.checks import FUZZ

SIDE_RULES = """
data cost[A, B]
data budget[A]
constraint side:
    for a in A if a == 0: sum(cost[i, j] * x[i, j] for (i, j) in x) <= budget[a]
"""
MATCHING = """
set A
set B
data least_a[A]
data most_a[A]
data least_b[B]
data most_b[B]
potential p[A, B]
var x over p
maximize p @ x
constraint degrees:
    for a in A: least_a[a] <= sum(x[a, b] for b in B) <= most_a[a]
    for b in B: least_b[b] <= sum(x[a, b] for a in A) <= most_b[b]
"""
FLOW = """
set A
data least[A]
data most[A]
potential p[A, A]
var x over p
maximize p @ x
constraint conservation:
    for v in A: least[v] <= sum(x[v, w] for w in A) - sum(x[u, v] for u in A) <= most[v]
"""
TREE = """
set A
data least[A]
data most_children[A]
potential p[A, A]
var x over p
maximize p @ x
constraint tree:
    acyclic(x[i, j] for (i, j) in x)
    for j in A if j > 0: least[j] <= sum(x[i, j] for i in A) <= 1
    for j in A if j == 0 and least[j] < 0: sum(x[i, j] for i in A) <= 1
    for i in A: sum(x[i, j] for j in A) <= most_children[i]
"""


@pytest.fixture(autouse=True)
def _at_any_size(monkeypatch):
    monkeypatch.setattr(networks, "MIN_COLUMNS", 1)
    monkeypatch.setattr(core_problem, "MIN_COLUMNS", 1)
    monkeypatch.setattr(lagrangian, "_FEW", 0.5)
    monkeypatch.setattr(core_problem, "_FIRST", 1)
    monkeypatch.setattr(core_problem, "_GROWTH", 2)


def table(rng, shape):
    scores = rng.normal(rng.choice([-2, 0, 2]), size=shape).round(rng.choice([0, 3]))
    present = rng.random(shape) < rng.choice([0.5, 0.8, 1])
    present[0, 1] = True
    return {key: scores[key] for key in map(tuple, np.argwhere(present).tolist())}


def optimum(scores, limits):
    rows, lower, upper = zip(*limits)
    gains, rules = np.array([*scores.values()]), LinearConstraint(np.array(rows, float), lower, upper)
    options = {"mip_rel_gap": 0, "presolve": False}
    found = milp(-gains, integrality=1, bounds=(0, 1), constraints=rules, options=options)
    return None if found.status == 2 else pytest.approx(-found.fun, abs=1e-6)


def with_budget(rng, instance, limits):
    cost = {key: int(rng.choice([0, 0, -1, 2, 3])) for key in instance["p"]}
    budget = int(rng.integers(0, 6))
    instance |= {"cost": cost, "budget": np.full(instance["A"], budget)}
    limits.append(([*cost.values()], -np.inf, budget))


def random_matching(rng, side_rule):
    shape = rng.integers(4, 7, 2).tolist()
    instance, limits = {"A": shape[0], "B": shape[1], "p": table(rng, shape)}, []
    for side, ends, size in zip("ab", np.array([*instance["p"]]).T, shape):
        most = rng.integers(1, rng.choice([2, 2, 4]), size)
        least = [0 * most, 0 * most, most, rng.integers(0, 2, size)][rng.integers(4)]
        instance |= {f"least_{side}": least, f"most_{side}": most}
        limits += [(ends == node, least[node], most[node]) for node in range(size)]
    if side_rule:
        with_budget(rng, instance, limits)
    return instance, optimum(instance["p"], limits)


def random_flow(rng, side_rule, size=None):
    size = size or int(rng.integers(5, 9))
    scores, least = table(rng, (size, size)), rng.choice([-2, -1, 0, 0, 0, 0, 1, 2], size)
    least[0] -= least.sum()
    most = least + rng.choice([0, 0, 1, 3], size) * rng.integers(2)
    instance, (tails, heads) = {"A": size, "p": scores, "least": least, "most": most}, np.array([*scores]).T
    limits = [(1 * (tails == v) - (heads == v), least[v], most[v]) for v in range(size)]
    if side_rule:
        with_budget(rng, instance, limits)
    return instance, optimum(scores, limits)


def random_tree(rng, side_rule):
    size = int(rng.integers(3, 7))
    scores, least = table(rng, (size, size)), (rng.random(size) < rng.choice([0, 0.7, 1, 1])) * 1
    least[0] = -rng.integers(2)  # whether node 0 is held to one parent
    most = np.full(size, rng.choice([2, size]) if side_rule else size)
    most[0] = rng.choice([1, size]) if side_rule or least[1:].all() else size
    instance = {"A": size, "p": scores, "least": least, "most_children": most}
    tails, heads = np.array([*scores]).T
    limits = [(heads == j, least[j], 1) for j in range(size) if j or least[j]]
    limits += [(tails == i, 0, most[i]) for i in range(size)]
    for length in range(1, size + 1):
        for cycle in itertools.permutations(range(size), length):
            if cycle[0] == min(cycle):
                edges = set(zip(cycle, cycle[1:] + cycle[:1]))
                limits.append(([key in edges for key in scores], 0, length - 1))
    if side_rule:
        with_budget(rng, instance, limits)
    return instance, optimum(scores, limits)


@pytest.mark.parametrize("side_rule", [False, True])
@pytest.mark.parametrize(
    ("text", "draw"),
    [
        (MATCHING, random_matching),
        (FLOW, random_flow),
        (TREE, random_tree),
    ],
    ids=["matching", "flow", "tree"],
)
def test_optima_are_those_of_a_mip(text, draw, side_rule):
    rng = np.random.default_rng(len(text))
    instances, optima = zip(*(draw(rng, side_rule) for _ in range(120 * (FUZZ or 1))))
    rules = SIDE_RULES.replace("[A, B]", "[A, B]" if draw is random_matching else "[A, A]") * side_rule
    with mock.patch.object(core_problem, "solve_cores", wraps=core_problem.solve_cores) as cores:
        answers = cclm.parse(text + rules).solve_many(instances)
    assert [answer.objective for answer in answers] == list(optima)
    assert {answer.status for answer in answers} == {"optimal", "infeasible"}
    assert cores.call_count > 10 or not side_rule


@pytest.mark.parametrize(("least", "most", "density"), [(0, 1, 1), (1, 1, 1), (0, 1, 0.1), (2, 3, 0.5)])
def test_a_matching_needs_no_search(least, most, density):
    rng = np.random.default_rng(0)
    scores = {(a, b): rng.random() for a in range(80) for b in range(80) if rng.random() < density}
    limits = {
        f"{name}_{side}": np.full(80, n) for name, n in [("least", least), ("most", most)] for side in "ab"
    }
    with mock.patch.object(default, "search", side_effect=AssertionError):
        answer = cclm.parse(MATCHING).solve({"A": 80, "B": 80, "p": scores, **limits})
    rows = [(ends == node, least, most) for ends in np.array([*scores]).T for node in range(80)]
    assert answer.objective == optimum(scores, rows)


@pytest.mark.parametrize("seed", range(4))
def test_a_flow_needs_no_search(seed):
    instance, expected = random_flow(np.random.default_rng(seed), False, size=40)
    with mock.patch.object(default, "search", side_effect=AssertionError):
        assert cclm.parse(FLOW).solve(instance).objective == expected


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_tree_with_one_root_needs_no_search(mirrored):
    text, scores = TREE, np.random.default_rng(0).normal(size=(12, 12))
    scores[0] += 2
    instance = {"A": 12, "p": scores, "least": np.arange(12).clip(0, 1), "most_children": np.r_[1, [12] * 11]}
    expected = cclm.parse(text).solve(instance, solver="cvxpy").objective
    if mirrored:
        text, instance["p"] = text.replace("sum(x[i, j]", "sum(x[j, i]"), scores.T
    with mock.patch.object(optimise, "solve_reduced", side_effect=AssertionError):
        assert cclm.parse(text).solve(instance).objective == pytest.approx(expected)
