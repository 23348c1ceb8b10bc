"""Each Python interface against the other solvers."""

from collections.abc import Iterator

import cclm
from benchmarks.measuring import Data, Row, agree, timed, timed_solving

SLOW_SAMPLE = 100


def measure(data: Data) -> Iterator[Row | str]:
    spec, everything, few = cclm.load("opinion"), data.sentences, data.sample(SLOW_SAMPLE)
    optima, _ = data.peer("glpk-paper", everything)
    if all("optimum" in sentence for sentence in everything):
        agree("the file's own optima", [sentence["optimum"] for sentence in everything], optima)

    for what, sentences, solver, goals in (
        ("`solve_many`", everything, "highs", {"glpk-paper": 35, "glpk-tightened": 3}),
        ("`solve_many` †", few, "highs", dict.fromkeys(("scip-paper", "scip-tightened", "cvxpy-paper"))),
        ('`solve_many(solver="cvxpy")` †', few, "cvxpy", {"cvxpy-paper": 10}),
    ):
        expected, _ = data.peer("glpk-paper", sentences)
        ours = timed_solving(spec, sentences, expected, solver=solver)
        for peer, goal in goals.items():
            found, theirs = data.peer(peer, sentences)
            agree(peer, found.tolist(), expected)
            yield Row(what, ours / len(sentences), peer, theirs / len(sentences), goal=goal)

    theirs = data.peer("glpk-paper", everything)[1] / len(everything)
    for what, run, goal in (
        ("`solve_many` from dicts", spec.solve_many, 25),
        ("`solve`, one dict a call", lambda dicts: list(map(spec.solve, dicts)), 6),
    ):
        answers, ours = timed(run, lambda: everything)
        agree(what, [answer.objective for answer in answers], optima)
        yield Row(what, ours / len(everything), "glpk-paper", theirs, goal=goal)
    yield f"Time a sentence, on {data.source}; † both sides on {len(few):,} of them."
