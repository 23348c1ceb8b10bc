"""Conflicts that take search, explanations that run out of time, and large sums of money."""

import itertools
import json
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

import cclm
from cclm.analysis import iis, overrulings
from cclm.inference import prover

COLOURING = cclm.parse("""
set Node
set Colour
data edge[Node, Node]
var paint[Node, Colour]
constraint painted:
    for n in Node:
        sum(paint[n, c] for c in Colour) == 1
constraint differ:
    for (a, b) in edge, c in Colour:
        not (paint[a, c] and paint[b, c])
""")
# Groetzsch's graph has no triangle, yet needs four colours. The last three edges are beside the point.
EDGES = [
    edge
    for k in range(5)
    for edge in [(k, (k + 1) % 5), (5 + k, (k + 1) % 5), (5 + k, (k - 1) % 5), (5 + k, 10)]
] + [(0, 11), (11, 12), (12, 3)]
GRAPH = {"Node": 13, "Colour": 3, "edge": dict.fromkeys(EDGES, 1)}
MATCHING = cclm.parse("""
set S
set T
potential p[S, T]
var match over p
maximize p @ match
constraint each:
    for s in S:
        sum(match[s, t] for t in T) == 1
    for t in T:
        sum(match[s, t] for s in S) <= 1
""")
BUDGET = cclm.parse("""
param total = 0
set Item
potential worth[Item]
data price[Item]
var take over worth
maximize worth @ take
constraint budget:
    price @ take <= total
""")


def can_paint(statements):
    rows = np.zeros((len(statements), 13, 3))
    for row, one in zip(rows, statements):
        at = one.bindings
        row[(at["n"],) if "n" in at else ([at["a"], at["b"]], at["c"])] = 1
    least = ["n" in one.bindings for one in statements]
    return milp(
        np.zeros(39), integrality=1, constraints=LinearConstraint(rows.reshape(-1, 39), least, 1)
    ).success


def stop_after(looks, monkeypatch):
    ticks = iter([0] * looks)
    monkeypatch.setattr(prover, "time", type("Time", (), {"monotonic": lambda: next(ticks, 1e9)}))


@pytest.mark.parametrize("sat_calls", [iis._SAT_CALLS, 0])
def test_a_conflict_that_takes_search_is_irreducible_by_either_solver(sat_calls, monkeypatch):
    monkeypatch.setattr(iis, "_SAT_CALLS", sat_calls)
    found = COLOURING.explain(GRAPH)
    assert found.complete and not can_paint(found.conflict)
    assert all(map(can_paint, itertools.combinations(found.conflict, len(found.conflict) - 1)))


def test_too_many_pigeons_take_few_solves(monkeypatch):
    solves, solve = [], iis.solve_under
    monkeypatch.setattr(iis, "solve_under", lambda *arguments: solves.append(1) or solve(*arguments))
    found = MATCHING.explain({"S": 31, "T": 30, "p": np.ones((31, 30))})
    assert (len(found.conflict), found.complete) == (61, True)
    assert len(solves) < 10  # without model rotation, one for each statement


@pytest.mark.parametrize("looks", [2, 5, 12])
def test_a_conflict_that_is_cut_short_is_still_a_conflict_and_says_so(looks, monkeypatch):
    stop_after(looks, monkeypatch)
    found = COLOURING.explain(GRAPH, time_limit=1000)
    assert not can_paint(found.conflict) and found.to_dict()["complete"] is False
    assert "time limit passed" in str(found) and "without any one" not in str(found)


def test_the_largest_overrulings_are_listed_as_time_allows_and_all_are_counted(monkeypatch):
    spec = cclm.parse(
        "set I\npotential p[I]\nvar x over p\nmaximize p @ x\nconstraint c:\n  sum(x[i] for i in I) <= 2"
    )
    instance = {"I": 200, "p": np.arange(1.0, 201)}
    whole = spec.explain(instance)
    assert [one.gain for one in whole.overruled] == list(range(198, 198 - overrulings.MAX_LISTED, -1))
    assert (whole.overrulings, whole.complete) == (198, True) and "and 178 more" in str(whole)
    stop_after(5, monkeypatch)
    short = spec.explain(instance, time_limit=1000)
    assert (short.overruled, short.overrulings, short.complete) == (whole.overruled[:3], 198, False)
    assert "cut short" in str(short)


@pytest.mark.parametrize("digits", [4, 7, 10])
@pytest.mark.parametrize("seed", range(4))
def test_every_cent_counts(digits, seed, tmp_path):
    random = np.random.default_rng([digits, seed])
    prices = random.integers(10 ** (digits + 1), 10 ** (digits + 2), 7)
    worths = prices if seed % 2 else 10 ** (digits + 2) + random.integers(0, 9, 7)
    subsets = np.array(list(itertools.product([0, 1], repeat=7)))
    gold = [[0], [2], [5]]
    instance = {"Item": 7, "worth": worths / 100, "price": prices / 100, "gold": {"take": gold}}
    for short in 0, 1:
        total = int(prices[[0, 2, 5]].sum()) - short
        params, fits = {"total": total / 100}, subsets[subsets @ prices <= total]
        ranked = sorted((fits @ worths).tolist(), reverse=True)
        assert [round(100 * one.objective) for one in BUDGET.top(instance, 6, params)] == ranked[:6]
        assert BUDGET.check([instance], params).unreachable == short
        why = BUDGET.explain(instance, "take[0] and take[2] and take[5]", params)
        if short:
            assert [one.constraint for one in why.conflict] == ["budget"]
        else:
            assert Fraction(json.dumps(why.loss)) * 100 == ranked[0] - int(worths[[0, 2, 5]].sum())
            assert ("just as good" in str(why) or "already holds" in str(why)) == (why.loss == 0)
        assert f"objective {ranked[0] / 100:.2f}".rstrip("0").rstrip(".") in why.answer.headline
        BUDGET.export(instance, tmp_path / "budget.lp", params)
        row = (tmp_path / "budget.lp").read_text().partition(" budget.9:")[2].partition("Binary")[0].split()
        weights = {name: Fraction(float(weight)) for weight, name in zip(row[1::3], row[2::3])}
        loads = subsets @ [weights[f"take({item})"] for item in range(7)]
        assert ((loads <= Fraction(float(row[-1]))) == (subsets @ prices <= total)).all()
