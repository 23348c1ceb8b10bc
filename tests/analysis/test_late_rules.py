"""Cycles and transitivity are added only once an answer breaks them. Explanations must not show that."""

import itertools

import numpy as np
import pytest

import cclm
from cclm.ilp.acyclic import Graph

TREE = """
set Node
potential score[Node, Node]
var arc over score
maximize score @ arc
constraint one_head:
    for d in Node if d > 0:
        sum(arc[h, d] for h in Node) == 1
constraint no_cycles:
    acyclic(arc[h, d] for (h, d) in arc)
"""
ORDER = """
set Item
potential score[Item, Item]
var before over score
maximize score @ before
constraint total:
    for a in Item, b in Item if a < b:
        before[a, b] + before[b, a] == 1
constraint transitive:
    for a in Item, b in Item, c in Item if a != c:
        before[a, b] and before[b, c] -> before[a, c]
"""


def scores(nodes, seed, first=0):
    normal = np.random.default_rng(seed).normal
    return {(h, d): normal() for h in range(nodes) for d in range(first, nodes) if h != d}


def best_tree(score, nodes):
    """By attaching one node at a time, over all subsets."""
    best = {frozenset([0]): 0.0}
    for _ in range(1, nodes):
        grown = {}
        for (tree, total), new in itertools.product(best.items(), range(nodes)):
            if new not in tree:
                gain = total + max(score[old, new] for old in tree)
                grown[tree | {new}] = max(gain, grown.get(tree | {new}, -np.inf))
        best = grown
    return max(best.values())


@pytest.mark.parametrize(("seed", "mirrored"), [(0, False), (1, True), (2, False), (3, True)])
def test_a_tree_whose_root_arcs_score_badly_takes_few_rounds_of_cuts(seed, mirrored, monkeypatch):
    score = {(h, d): value - 5 * (h == 0) for (h, d), value in scores(12, seed, first=1).items()}
    text = TREE.replace("sum(arc[h, d]", "sum(arc[d, h]") if mirrored else TREE
    given = {key[::-1]: value for key, value in score.items()} if mirrored else score
    rounds, cuts = [], Graph.cuts
    monkeypatch.setattr(Graph, "cuts", lambda *arguments: rounds.append(1) or cuts(*arguments))
    answer = cclm.parse(text).solve({"Node": 12, "score": given})
    assert answer.objective == pytest.approx(best_tree(score, 12))
    assert len(rounds) < 12


def test_the_best_trees_are_those_of_enumeration():
    score, totals = scores(5, 0, first=1), []
    for heads in itertools.product(range(5), repeat=4):
        ancestors = np.array([0, *heads])
        if not ancestors[ancestors][ancestors][ancestors].any():
            totals.append(sum(score[head, d] for d, head in enumerate(heads, 1)))
    answers = cclm.parse(TREE).top({"Node": 5, "score": score}, 200)
    assert [answer.objective for answer in answers] == pytest.approx(sorted(totals, reverse=True))


def test_a_conflict_about_cycles_names_only_the_rules_that_it_needs():
    spec, instance = cclm.parse(TREE), {"Node": 9, "score": scores(9, 0, first=1)}
    cycle = spec.explain(instance, "arc[3, 5] and arc[5, 8] and arc[8, 3]")
    assert [statement.constraint for statement in cycle.conflict] == ["no_cycles"]
    rootless = spec.explain(instance, "not any(arc[0, d] for d in Node)")
    assert [statement.bindings for statement in rootless.conflict] == [*({"d": d} for d in range(1, 9)), {}]


def test_the_best_orders_are_the_best_permutations_in_a_batch_too():
    spec, tables = cclm.parse(ORDER), [scores(5, seed) for seed in range(3)]
    assert spec.plan.statements[-1].lazy
    ranked = spec.top_many([{"Item": 5, "score": score} for score in tables], 15, confidence=True)
    for score, answers in zip(tables, ranked):
        orders = [list(itertools.combinations(order, 2)) for order in itertools.permutations(range(5))]
        totals = [sum(map(score.get, pairs)) for pairs in orders]
        assert [answer.objective for answer in answers] == pytest.approx(sorted(totals, reverse=True)[:15])
        for pair, loss in answers[0].confidence["before"].items():
            without = max(total for total, pairs in zip(totals, orders) if pair not in pairs)
            assert loss == pytest.approx(max(totals) - without)


def test_transitivity_is_named_by_conflicts_overrulings_and_gold():
    spec = cclm.parse(ORDER)
    score = dict.fromkeys(scores(3, 0), 0) | {(0, 1): 3, (1, 2): 2, (2, 0): 1}
    instance = {"Item": 3, "score": score, "gold": {"before": [[0, 1], [1, 2], [2, 0]]}}
    chain = {"a": 0, "b": 1, "c": 2}
    why = spec.explain(instance, "before[0, 1] and before[1, 2] and not before[0, 2]")
    assert [(one.constraint, one.bindings) for one in why.conflict] == [("transitive", chain)]
    (overruled,) = spec.explain(instance).overruled
    assert (overruled.preferred.key, overruled.chosen.key, overruled.gain) == ((2, 0), (0, 2), 1)
    assert [one.constraint for one in overruled.rules] == ["transitive"] * 3
    rule = spec.check([instance]).rules["transitive"]
    assert (rule.statements, rule.fallible, rule.broken, rule.broken_in) == (18, 6, 3, 1)
