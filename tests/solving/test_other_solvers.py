"""Solvers other than the default. A vendor's is tested where it is installed."""

import itertools
import multiprocessing
import os
import signal
import threading
import time

import numpy as np
import pytest
from cvxpy.reductions.solvers.defines import INSTALLED_MI_SOLVERS, SOLVER_MAP_CONIC

import cclm
from cclm import solvers
from cclm.solvers import cvxpy_call, cvxpy_solver, registry

each_solver = pytest.mark.parametrize(
    "solver", [f"cvxpy:{name}" for name in cvxpy_call.OPTIONS if name in INSTALLED_MI_SOLVERS]
)
TEXT = """
set Item
set Limit
potential worth[Item]
data weight[Limit, Item]
data size[Limit]
var take over worth
maximize worth @ take
constraint fits:
    for k in Limit: sum(weight[k, i] * take[i] for i in Item) <= size[k]
"""
KNAPSACK, SPLIT = cclm.parse(TEXT), cclm.parse(TEXT.replace("<=", "=="))


def planted(items, limits, seed=0):
    """Feasible even with `==`, and then very hard to find an answer for."""
    rng = np.random.default_rng(seed)
    weight = rng.integers(1, 1000, (limits, items))
    tables = {"weight": weight, "size": weight @ (rng.random(items) < 0.5), "worth": rng.random(items)}
    return {"Item": items, "Limit": limits, **tables}


@each_solver
def test_running_out_of_time_is_not_infeasible(solver):
    assert SPLIT.solve(planted(60, 7), solver=solver, time_limit=0.3).status == "unknown"


@each_solver
def test_near_ties_are_told_apart(solver):
    every = np.array(list(itertools.product([0, 1], repeat=14)))
    for seed in range(12):
        given = planted(14, 3, seed)
        given["worth"] = 1e5 + given["worth"]
        best = (every[(every @ given["weight"].T <= given["size"]).all(axis=1)] @ given["worth"]).max()
        assert KNAPSACK.solve(given, solver=solver).objective == pytest.approx(best, abs=1e-6, rel=0)


@pytest.mark.parametrize("time_limit", [None, 1e-3, 60])
def test_a_licence_error_is_reported(monkeypatch, time_limit):
    def refuse(*_):
        raise RuntimeError("no licence")

    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    monkeypatch.setattr(type(SOLVER_MAP_CONIC["HIGHS"]), "solve_via_data", refuse)
    with pytest.raises(cclm.Error, match="HIGHS failed: no licence"):
        KNAPSACK.solve(planted(10, 2), solver="cvxpy", time_limit=time_limit)


def test_a_solver_that_would_keep_its_own_gap_is_refused(monkeypatch):
    monkeypatch.setattr(cvxpy_solver, "INSTALLED_MI_SOLVERS", ["ECOS_BB"])
    with pytest.raises(cclm.Error, match="cannot tell ECOS_BB to close its gap"):
        KNAPSACK.solve(planted(10, 2), solver="cvxpy:ecos_bb")


def test_a_long_search_goes_on_in_another_process(monkeypatch):
    monkeypatch.setattr(cvxpy_solver, "FIRST_TRY", 0.0)
    answer, expected = (KNAPSACK.solve(planted(30, 3), solver=name) for name in ("cvxpy", "highs"))
    assert (answer.status, answer["take"]) == ("optimal", expected["take"])


@each_solver
def test_ctrl_c_stops_cvxpy(solver):
    SPLIT.solve(planted(4, 1), solver=solver)  # so that it is not an import that Ctrl-C stops
    earlier, started = signal.signal(signal.SIGINT, signal.default_int_handler), time.monotonic()
    threading.Timer(1.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        SPLIT.solve(planted(60, 7), solver=solver, time_limit=60)
    signal.signal(signal.SIGINT, earlier)
    assert time.monotonic() - started < 60  # otherwise it was the time limit that stopped it


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_highs_runs_in_a_forked_child():
    import highspy

    highspy.Highs.resetGlobalScheduler(True)
    starter = highspy.Highs()
    starter.setOptionValue("threads", 4)
    starter.addVar(0, 1)
    starter.run()
    child = multiprocessing.get_context("fork").Process(
        target=KNAPSACK.solve, args=[planted(30, 3)], kwargs={"solver": "cvxpy"}, daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_registered_solver_is_used(monkeypatch):
    def enumerate_all(mip, seconds):
        every = np.array(list(itertools.product(*(range(int(top) + 1) for top in mip.ceilings))))
        allowed = every[(every @ mip.matrix.sparse(len(mip.scores)).T <= mip.matrix.bounds).all(axis=1)]
        calls.append(seconds)
        return solvers.Result(solvers.OPTIMAL, allowed[np.argmax(allowed @ mip.scores)])

    calls = []
    monkeypatch.setattr(registry, "_registered", {})
    solvers.register("brute", enumerate_all)
    assert KNAPSACK.solve(planted(10, 2), solver="brute") == KNAPSACK.solve(planted(10, 2))
    assert calls == [np.inf]
