"""What an instance gets when time runs out before the solver has any answer."""

import random
from collections import Counter
from unittest import mock

import numpy as np
import pytest

import cclm
from cclm.solvers import default, optimise
from cclm.solvers.outcome import UNKNOWN, Outcome
from tests.oracle import test_graphs as graphs
from tests.oracle.checks import FUZZ
from tests.oracle.generator import random_case


def giving_up(after):
    """Stands in for a solver whose time is gone after so many rounds."""
    solvers = iter([default.solve] * after)

    def find_nothing(components, _):
        count = len(components.row_starts) - 1
        return Outcome(np.zeros(len(components.scores), bool), np.full(count, UNKNOWN), np.zeros(count))

    return mock.patch.object(default, "solve", lambda *arguments: next(solvers, find_nothing)(*arguments))


def test_a_greedy_answer_keeps_the_rules_and_its_bound_holds():
    statuses = Counter()
    for case in (random_case(random.Random(seed)) for seed in range(100 * (FUZZ or 1))):
        with giving_up(after=0):
            answers = cclm.parse(case.text).solve_many(case.instances, params=case.params, time_limit=60)
        for oracle, answer in zip(case.oracles, answers, strict=True):
            statuses[answer.status] += oracle.best() is not None
            if answer.status == "feasible":
                # Helper variables are not shown, and other values of theirs may score more.
                worth = oracle.best(oracle.matching(answer.values))
                assert oracle.sign * (worth - answer.objective) > -1e-6
                assert oracle.sign * (answer.bound - oracle.best()) > -1e-6
    assert statuses["feasible"] > 5 * statuses["unknown"]


def is_acyclic(edges):
    return not np.linalg.matrix_power(edges, len(edges)).any()


def is_transitive(edges):
    return not (edges @ edges > 0)[edges == 0].any()


SHAPES = {
    graphs.best_acyclic: is_acyclic,
    graphs.best_order: lambda edges: is_acyclic(edges) and (edges + edges.T == 1 - np.eye(len(edges))).all(),
    graphs.best_partition: lambda edges: is_transitive(edges) and (edges == edges.T).all(),
    graphs.best_tree: lambda edges: is_acyclic(edges) and (edges[:, 1:].sum(axis=0) == 1).all(),
}


@pytest.mark.parametrize("best", SHAPES)
def test_cycles_and_transitivity_still_get_a_good_answer(best):
    tables = np.random.default_rng(1).normal(size=(20, graphs.NODES, graphs.NODES)).round(2)
    instances = [{"Node": graphs.NODES, "score": scores} for scores in tables]
    with giving_up(after=1), mock.patch.object(optimise, "best_trees", return_value=None):
        answers = cclm.parse(graphs.HEAD + graphs.RULES[best]).solve_many(instances, time_limit=60)
    greedy = [(answer, scores) for answer, scores in zip(answers, tables) if answer.status != "optimal"]
    assert {answer.status for answer, _ in greedy} == {"feasible"}
    for answer, scores in greedy:
        edges = np.zeros(scores.shape, int)
        edges[tuple(np.transpose(answer["edge"]))] = 1
        assert SHAPES[best](edges)
        assert answer.objective == pytest.approx((scores * edges).sum())
        assert best(scores) - 1e-6 <= answer.bound <= scores.clip(0).sum() + 1e-6
    assert sum(answer.objective for answer, _ in greedy) > 0.5 * sum(best(scores) for _, scores in greedy)


def test_rules_that_greedy_choices_cannot_keep_leave_it_unknown():
    spec = cclm.parse("set I\nvar x[I]\nconstraint odd: sum(2 * x[i] for i in I) == 7")
    with giving_up(after=0), mock.patch.object(optimise, "repair", wraps=optimise.repair) as tried:
        assert spec.solve({"I": 9}, time_limit=60).status == "unknown"
    assert tried.called


def test_clusters_are_repaired_from_the_relaxed_answer():
    rng = np.random.default_rng(0)
    planted = rng.integers(0, 6, 60)[:, None] == np.arange(6)
    same = planted @ planted.T
    scores = np.triu(np.where(same, 1, -1) + rng.normal(size=same.shape), 1)
    spec = cclm.parse(graphs.HEAD + graphs.RULES[graphs.best_partition])
    with giving_up(after=0):  # the first round has no rows yet, so it needs no solver
        answer = spec.solve({"Node": 60, "score": scores}, time_limit=600)
    assert answer.status == "feasible"
    assert answer.bound > answer.objective > 0.6 * scores[same].sum()


@pytest.mark.parametrize(
    "rule",
    [
        "for i in Node: sum(edge[i, j] for j in Node) <= 2",
        "sum(abs(i - j) * edge[i, j] for (i, j) in edge) <= 80",
    ],
)
def test_a_tree_with_side_rules_is_repaired(rule):
    nodes = np.arange(60)
    scores = np.random.default_rng(0).normal(3, size=(60, 60)) - abs(nodes[:, None] - nodes) / 2
    spec = cclm.parse(f"{graphs.HEAD}{graphs.RULES[graphs.best_tree]}    {rule}")
    best = spec.solve({"Node": 60, "score": scores}).objective
    with giving_up(after=0):
        answer = spec.solve({"Node": 60, "score": scores}, time_limit=600)
    assert answer.status == "feasible"
    assert answer.bound + 1e-6 >= best >= answer.objective - 1e-6 > 0.9 * best
