"""Limits of size and of time, and rules that must not come near them."""

import itertools
import math
import signal
import threading
import time
import tracemalloc

import numpy as np
import pytest

import cclm
from cclm.compiler import grounding
from cclm.ilp.matrix import Matrix
from cclm.solvers import Mip, branch_and_bound, highs
from cclm.support import jit

SPANS = "set Span(start: int, end: int)\npotential p[Span]\nvar x over p\nmaximize p @ x\nconstraint rule:\n"


def pairs(rule):
    return cclm.parse(f"{SPANS}    for s in Span, t in Span{rule}")


def spans(count):
    members = [{"start": k, "end": k + 3} for k in range(count)]
    return {"Span": members, "p": np.random.default_rng(0).integers(-5, 10, count)}


@pytest.mark.parametrize(
    "rule",
    [
        ": s != t and overlaps(s, t) -> not (x[s] and x[t])",
        ": x[s] and x[t] and s < t -> not overlaps(s, t)",
        ": x[s] and x[t] and s < t -> s.end <= t.start",
        " if s < t and t - s <= 2: x[s] + x[t] <= 1",
        " if s != t and abs(s.start - t.start) < 3: x[s] + x[t] <= 1",
        " if -2 <= s - t < 0: x[s] + x[t] <= 1",
    ],
)
def test_a_rule_about_neighbours_does_not_visit_every_pair(rule):
    instance, best = spans(4000), [0, 0, 0]
    for score in instance["p"].tolist():
        best.append(max(best[-1], best[-3] + score))
    assert pairs(rule).solve(instance).objective == best[-1]


def test_a_guard_holds_beside_a_variable():
    spec = cclm.parse(f"{SPANS}    for t in Span: t > 0 and x[t] -> (t - 1).start == 1")
    assert spec.solve({**spans(3), "p": np.ones(3)})["x"] == [(0,), (2,)]


@pytest.mark.parametrize(
    "rule",
    [
        ", u in Span if s != t: x[s] or x[t] or x[u]",
        ": x[s] + x[t] + sum(x[u] for u in Span if u > t) <= 3",
    ],
)
def test_an_explosion_is_found_before_the_outer_loops_fill_the_memory(rule):
    spec = pairs(rule)
    spec.solve(spans(2))
    tracemalloc.start()
    with pytest.raises(cclm.Error, match="the constraint rule has more than 10,000,000 bindings"):
        spec.solve(spans(3000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 250 * 2**20


def test_large_rules_before_an_explosion_are_not_kept():
    large = "".join(f"    for s in Span, t in Span: x[s] or x[t + {k}]\n" for k in range(6))
    spec = cclm.parse(f"{SPANS}{large}    for s in Span, t in Span, u in Span: x[s] or x[t] or x[u]")
    spec.solve(spans(2))
    tracemalloc.start()
    with pytest.raises(cclm.Error, match=r"<string>:12:.* the constraint rule has more than"):
        spec.solve(spans(900))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 350 * 2**20


def test_variables_with_too_many_keys_are_refused_before_any_is_made():
    spec = cclm.parse("set S\nvar x[S]\nvar y[S, S]")
    with pytest.raises(cclm.Error, match=r"the variable y has 1,000,000 keys, and the limit .* is 1,000,000"):
        spec.solve({"S": 1000})


def test_a_trial_changes_no_answer(monkeypatch):
    spec = pairs(" if s < t and 1 / sum(u <= s for u in Span) > 0.1: x[s] + x[t] <= 1")
    expected = spec.solve(spans(20))
    monkeypatch.setattr(grounding, "TRIAL_BINDINGS", 30)
    assert spec.solve(spans(20)) == expected


def test_rows_past_the_trial_change_no_answer(monkeypatch):
    rules = "".join(f"    for s in Span: x[s] + (x[s + {k}] and x[s + 1]) <= 1\n" for k in range(2, 7))
    spec = cclm.parse(SPANS + rules)
    expected = spec.solve(spans(20))
    monkeypatch.setattr(grounding, "TRIAL_BINDINGS", 30)
    assert spec.solve(spans(20)) == expected


def test_an_endless_time_limit_is_none():
    spec = cclm.parse("""
set Node
potential p[Node, Node]
var arc over p
maximize p @ arc
constraint tree: acyclic(arc[i, j] for (i, j) in arc)
""")
    answer = spec.solve({"Node": 3, "p": np.ones((3, 3))}, time_limit=math.inf)
    assert (answer.status, answer.objective) == ("optimal", 3)


def test_the_quick_search_keeps_the_time_limit_and_still_answers(monkeypatch):
    spec = cclm.parse("""
set Bag
set Item
potential p[Bag, Item]
var x over p
maximize p @ x
constraint fits:
    for b in Bag: sum(p[b, i] * x[b, i] for i in Item) <= 10001
""")
    # A clock that moves a second at each look, and a count of the pivots.
    ticks, pivots, search = itertools.count(), [], branch_and_bound._search

    def counted(*arguments):
        done = search(*arguments)
        pivots.append(arguments[3][arguments[-1] : done].sum())
        return done

    monkeypatch.setattr(branch_and_bound, "_search", counted)
    monkeypatch.setattr(time, "monotonic", ticks.__next__)
    scores = 2 * np.random.default_rng(0).integers(100, 1000, (50, 40))
    answer = spec.solve({"Bag": 50, "Item": 40, "p": scores}, time_limit=1)
    assert answer.status == "feasible"
    assert answer.bound >= 50 * 10000 >= answer.objective > 40 * 10000
    assert sum(pivots) < 2 * branch_and_bound.MAX_PIVOTS


def test_ctrl_c_stops_highs():
    weights = np.random.default_rng(0).integers(1, 1000, (30, 200)).astype(float)
    matrix = Matrix(
        np.arange(31) * 200, np.tile(np.arange(200), 30), weights.ravel(), weights.sum(axis=1) / 4
    )
    mip = Mip(weights.mean(axis=0), matrix, np.ones(200))
    highs.solve_mip(mip, 0.0)
    earlier, started = signal.signal(signal.SIGINT, signal.default_int_handler), time.monotonic()
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        highs.solve_mip(mip, 30.0)
    signal.signal(signal.SIGINT, earlier)
    assert time.monotonic() - started < 30  # otherwise it was the time limit that stopped it


def test_a_loop_compiles_where_no_cache_can_be_kept():
    loop = eval("lambda: 7")  # numba finds no folder for a function that has no file
    assert jit.compiled(loop)() == 7
