"""Each Python interface against the other solvers."""

import gc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import cclm
from benchmarks import peers
from benchmarks.measuring import WEIGHT, Data, Row, agree, timed_solving

SLOW_SAMPLE = 100
TURNS = 10


def measure(data: Data) -> Iterator[Row | str]:
    spec, everything, few = cclm.load("opinion"), data.sentences, data.sample(SLOW_SAMPLE)
    optima, _ = data.peer("glpk-paper", everything)
    if all("optimum" in sentence for sentence in everything):
        agree("the file's own optima", [sentence["optimum"] for sentence in everything], optima)
    agree("glpk-tightened", data.peer("glpk-tightened", everything)[0], optima)
    yield from _against_glpk(spec, everything, optima)

    expected, _ = data.peer("glpk-paper", few)
    for what, solver, goals in (
        ("`solve_many` †", "highs", dict.fromkeys(("scip-paper", "scip-tightened", "cvxpy-paper"))),
        ('`solve_many(solver="cvxpy")` †', "cvxpy", {"cvxpy-paper": 10}),
    ):
        ours = timed_solving(spec, few, expected, solver=solver)
        for peer, goal in goals.items():
            found, theirs = data.peer(peer, few)
            agree(peer, found.tolist(), expected)
            yield Row(what, ours / len(few), peer, theirs / len(few), goal=goal)
    yield (
        f"Time a sentence, on {data.source}. Against GLPK it is the mean of {TURNS} turns, in each of which "
        f"GLPK solves its share of them and cclm solves all, after a garbage collection. "
        f"† Both sides on {len(few):,} of them."
    )


def _against_glpk(spec: cclm.Spec, sentences: list[dict], optima: np.ndarray) -> Iterator[Row]:
    """The two sides take short turns, so that a slow spell of the machine meets both."""
    interfaces: dict[str, tuple[Callable, Callable, dict[str, float]]] = {
        "`solve_many`": (spec.instance, spec.solve_many, {"glpk-paper": 35, "glpk-tightened": 3}),
        "`solve_many` from dicts": (dict, spec.solve_many, {"glpk-paper": 25}),
        "`solve`, one dict a call": (dict, lambda dicts: list(map(spec.solve, dicts)), {"glpk-paper": 6}),
    }
    for what, (prepare, solve, _) in interfaces.items():
        agree(what, [answer.objective for answer in solve(list(map(prepare, sentences)))], optima)
    ours, theirs = dict.fromkeys(interfaces, 0.0), {"glpk-paper": 0.0, "glpk-tightened": 0.0}
    for turn in range(TURNS):
        for peer in theirs:
            theirs[peer] += sum(
                seconds for _, seconds in peers.solve_all(peer, sentences[turn::TURNS], WEIGHT)
            )
        for what, (prepare, solve, _) in interfaces.items():
            run = partial(solve, list(map(prepare, sentences)))
            gc.collect()  # so that a run pays for its own garbage, and not for that of the steps before it
            ours[what] += peers.seconds_of(run) / TURNS
    for what, (_, _, goals) in interfaces.items():
        for peer, goal in goals.items():
            yield Row(what, ours[what] / len(sentences), peer, theirs[peer] / len(sentences), goal=goal)
