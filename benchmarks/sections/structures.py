"""Trees, matchings and flows beside their own algorithms, and hard cases beside their time limits."""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, linear_sum_assignment, milp
from scipy.sparse.csgraph import dijkstra
from ufal.chu_liu_edmonds import chu_liu_edmonds

import cclm
from benchmarks.measuring import ROOT, Data, Row, agree, cpu_timed
from cclm import files

WORDS, SIDE, MENTIONS, TOKENS, TAGS, GRID = 300, 500, 200, 200, 37, 100
COOKBOOK = dict(
    re.findall(
        r'```cclm title="(\w+)\.cclm"\n(.*?)```', files.read_text(ROOT / "docs/guides/cookbook.md"), re.DOTALL
    )
)
FEW_CHILDREN = """
constraint few_children:
    for parent in Node if parent < {parents}: sum(edge[parent, child] for child in Node) <= {most}
"""
NO_CROSSING = """
data crossing[Source, Target, Source, Target]
constraint not_both:
    for (s, t, u, v) in crossing: not (match[s, t] and match[u, v])
"""
PATH = """
set Node
data supply[Node]
potential cost[Node, Node]
var used over cost
minimize cost @ used
constraint conservation:
    for v in Node: sum(used[v, w] for w in Node) - sum(used[u, v] for u in Node) == supply[v]
"""
CAPPED_CHAIN = """
set Token
set Tag
potential score[Token, Tag]
potential transition[Token, Tag, Tag]
var tag over score
var step over transition
maximize score @ tag + transition @ step
constraint chain:
    for t in Token: sum(tag[t, z] for z in Tag) == 1
    for t in Token, z in Tag if t > 0:
        sum(step[t, z, after] for after in Tag) == tag[t - 1, z]
        sum(step[t, before, z] for before in Tag) == tag[t, z]
constraint caps:
    for z in Tag: sum(tag[t, z] for t in Token) <= 7
"""


def measure(data: Data) -> Iterator[Row | str]:
    yield from _trees()
    yield from _matchings()
    yield _path()
    yield from _limits()
    yield "Whole calls, on random scores: CPU time beside a peer, and wall time beside a limit."


def _beside(
    what: str, spec: cclm.Spec, instance: dict, peer: str, run: Callable[[], float], goal: float | None = None
) -> Row:
    answer, ours = cpu_timed(partial(spec.solve, instance))
    optimum, theirs = cpu_timed(run, 1 if peer == "HiGHS" else 5)
    agree(what, [answer.objective], [optimum])
    return Row(what, ours, peer, theirs, goal=goal, growth=True)


def _near_heads() -> np.ndarray:
    nodes = np.arange(WORDS + 1)
    return np.random.default_rng(0).normal(size=(WORDS + 1, WORDS + 1)) - abs(nodes[:, None] - nodes) / 2


def _trees() -> Iterator[Row]:
    scores = _near_heads()

    def edmonds(scores: np.ndarray, toll: float) -> Callable[[], float]:
        tolled = scores.T.copy()
        tolled[:, 0] -= toll
        return lambda: scores[chu_liu_edmonds(tolled)[0][1:], np.arange(1, WORDS + 1)].sum()

    tree, instance = cclm.parse(COOKBOOK["tree"]), {"Node": WORDS + 1, "score": scores}
    yield _beside(f"a tree of {WORDS} words", tree, instance, "Chu-Liu-Edmonds", edmonds(scores, 0), 10)
    rooted = np.vstack([np.ones(WORDS + 1), scores[1:]])  # many words would like to be the root
    spec, instance = cclm.load("dependencies"), {"Node": WORDS + 1, "arc_score": rooted}
    yield _beside("with one root", spec, instance, "Chu-Liu-Edmonds", edmonds(rooted, 1e5), 10)


def _matchings() -> Iterator[Row]:
    scores, text = np.random.default_rng(0).random((SIDE, SIDE)), COOKBOOK["matching"]
    instance = {"Source": SIDE, "Target": SIDE, "similarity": scores}

    def assignment() -> float:
        return scores[linear_sum_assignment(scores, maximize=True)].sum()

    def highs(most: int, *more: LinearConstraint) -> float:
        eye, ones = sparse.eye(SIDE), np.ones((1, SIDE))
        degrees = LinearConstraint(sparse.vstack([sparse.kron(eye, ones), sparse.kron(ones, eye)]), ub=most)
        rules, options = [degrees, *more], {"mip_rel_gap": 0, "presolve": False}
        found = milp(-scores.ravel(), bounds=(0, 1), constraints=rules)
        if (abs(found.x - found.x.round()) > 1e-9).any():
            found = milp(-scores.ravel(), integrality=1, bounds=(0, 1), constraints=rules, options=options)
        return -found.fun

    yield _beside(f"a matching, {SIDE} by {SIDE}", cclm.parse(text), instance, "SciPy", assignment, 10)
    yield _beside("with `== 1`", cclm.parse(text.replace("<=", "==")), instance, "SciPy", assignment, 10)
    yield _beside(
        "with `<= 3`", cclm.parse(text.replace("<= 1", "<= 3")), instance, "HiGHS", partial(highs, 3)
    )
    # Each rule forbids two pairs of the best matching together.
    pairs = np.transpose(linear_sum_assignment(scores, maximize=True))[:20]
    places = np.arange(20) // 2, pairs @ [SIDE, 1]
    not_both = LinearConstraint(sparse.csr_array((np.ones(20), places), shape=(10, SIDE**2)), ub=1)
    instance = {**instance, "crossing": dict.fromkeys(map(tuple, pairs.reshape(10, 4).tolist()), 1)}
    spec = cclm.parse(text + NO_CROSSING)
    yield _beside("with 10 more rules", spec, instance, "HiGHS", partial(highs, 1, not_both))


def _hard_cases() -> Iterator[tuple[str, str, dict, float]]:
    rng = np.random.default_rng(0)
    cluster = rng.integers(0, MENTIONS // 10, MENTIONS)
    scores = np.where(cluster[:, None] == cluster, 1, -1) + rng.normal(size=(MENTIONS, MENTIONS))
    pairs = {(a, b): scores[a, b] for a in range(MENTIONS) for b in range(a + 1, MENTIONS)}
    text = COOKBOOK["clusters"]
    yield f"clusters of {MENTIONS} noisy mentions", text, {"Mention": MENTIONS, "score": pairs}, 10
    text = text.replace(" symmetric", "").replace("a < c", "a != c")
    yield "without `symmetric`", text, {"Mention": MENTIONS, "score": scores}, 10
    text = COOKBOOK["tree"] + FEW_CHILDREN.format(parents=WORDS + 1, most=2)
    yield f"a binary tree of {WORDS} words", text, {"Node": WORDS + 1, "score": _near_heads()}, 2
    steps = rng.normal(size=(TOKENS, TAGS, TAGS)) - 3
    chain = {"Token": TOKENS, "Tag": TAGS, "score": rng.normal(size=(TOKENS, TAGS)) - 3, "transition": steps}
    yield f"a chain of {TOKENS} by {TAGS}, with a cap on each tag", CAPPED_CHAIN, chain, 4


def _path() -> Row:
    line = sparse.eye(GRID, k=1) + sparse.eye(GRID, k=-1)
    costs, last = sparse.kronsum(line, line).tocoo(), GRID**2 - 1
    costs.data = np.random.default_rng(0).random(costs.nnz)
    table = cclm.Columns([costs.row, costs.col], costs.data)
    instance, graph = {"Node": GRID**2, "supply": {0: 1, last: -1}, "cost": table}, costs.tocsr()
    what = f"a path across {GRID} by {GRID} nodes, as a flow"
    return _beside(what, cclm.parse(PATH), instance, "SciPy", lambda: dijkstra(graph, indices=0)[last])


def _limits() -> Iterator[Row]:
    for what, text, instance, limit in _hard_cases():
        spec = cclm.parse(text)
        spec.solve(instance, time_limit=0.1)  # loads the loops
        answer, seconds = cpu_timed(partial(spec.solve, instance, time_limit=limit), 1, time.monotonic)
        if answer.objective is None:
            raise cclm.Error(f"{what}: no answer in {limit} s")
        reached = "optimal" if answer.bound is None else f"{answer.objective:.0f}, bound {answer.bound:.0f}"
        yield Row(f"{what} ({reached})", seconds, "its limit", limit, goal=1.25, growth=True)
        _, seconds = cpu_timed(partial(spec.explain, instance, time_limit=limit), 1, time.monotonic)
        yield Row("explaining it", seconds, "its limit", limit, goal=1.25, growth=True)
