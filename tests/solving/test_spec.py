import itertools
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import cclm
from cclm.compiler.grounding import Grounding
from cclm.solvers import default, highs
from cclm.solvers.mip import Result
from cclm.solvers.outcome import FEASIBLE, OPTIMAL
from cclm.support import joins

KNAPSACK = cclm.parse("""
set Item
set Limit(size: float)
potential worth[Item]
data weight[Limit, Item]
var take over worth
maximize worth @ take
constraint fits:
    for l in Limit:
        sum(weight[l, i] * take[i] for i in Item) <= l.size
""")
ORDER = cclm.parse("""
set Event
potential score[Event, Event]
var before over score
maximize score @ before
constraint transitive:
    for i in Event, j in Event, k in Event:
        before[i, j] and before[j, k] -> before[i, k]
constraint strict:
    for i in Event:
        not before[i, i]
""")
SOLVERS = pytest.mark.parametrize("solver", ["highs", "cvxpy", "cvxpy:scipy", "cvxpy:SCIP"])


def knapsack(items, limits, seed=0):
    rng = np.random.default_rng(seed)
    weight = rng.integers(1, 1000, (limits, items))
    sizes = [{"size": size} for size in weight.sum(axis=1) / 2]
    return {"Item": items, "Limit": sizes, "weight": weight, "worth": weight.mean(axis=0) + rng.random(items)}


@SOLVERS
def test_the_worked_example(opinion, sentence, solver):
    answer = opinion.solve(sentence, solver=solver)
    assert (answer.id, answer.status, answer.objective) == ("s1", "optimal", pytest.approx(1.31))
    assert answer.values == {
        "label": [(0, "holder"), (1, "opinion")],
        "link": [(1, "holder", 0)],
        "unstated": [(1, "target")],
    }
    assert opinion.solve(sentence, {"entity_weight": 0.5}, solver).objective == pytest.approx(1.25)


def test_to_cvxpy_names_its_variables(opinion, sentence):
    problem = opinion.to_cvxpy(sentence)
    assert problem.solve(solver="HIGHS") == pytest.approx(1.31)
    label = problem.var_dict["label"]
    assert [key for key, value in zip(label.keys, label.value) if value > 0.5] == [
        (0, "holder"),
        (1, "opinion"),
    ]


@SOLVERS
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_optimum_does_not_depend_on_the_scale_of_the_scores(solver, scale):
    instance = knapsack(12, 2)
    points = np.array(list(itertools.product([0, 1], repeat=12)))
    fits = (points @ instance["weight"].T <= [limit["size"] for limit in instance["Limit"]]).all(axis=1)
    answer = KNAPSACK.solve(instance | {"worth": instance["worth"] * scale}, solver=solver)
    assert answer.objective / scale == pytest.approx((points[fits] @ instance["worth"]).max(), rel=1e-12)


@SOLVERS
@pytest.mark.parametrize(("over", "expected"), [(1e-8, 3), (1e-10, 4)])
def test_a_hard_limit_holds_within_1e_9_whatever_the_solver_tolerates(solver, over, expected):
    weights = np.array([[0.5, 0.5 + over, 0.9]])
    instance = {"Item": 3, "Limit": [{"size": 1}], "weight": weights, "worth": np.array([2, 2, 3])}
    assert KNAPSACK.solve(instance, solver=solver).objective == expected


@SOLVERS
def test_at_a_time_limit_an_answer_is_feasible_and_bounded(solver):
    instance = knapsack(150, 20)
    answer = KNAPSACK.solve(instance, solver=solver, time_limit=0.3)
    taken = [item for (item,) in answer["take"]]
    assert answer.status == "feasible"
    assert (instance["weight"][:, taken].sum(axis=1) <= [one["size"] for one in instance["Limit"]]).all()
    assert answer.bound >= answer.objective == pytest.approx(instance["worth"][taken].sum())


def test_values_that_break_the_rows_are_never_returned(monkeypatch):
    def claiming(status):
        return lambda mip, _: Result(status, np.ones(len(mip.scores)))

    spec = cclm.parse(
        "set I\npotential p[I]\nvar x over p\nmaximize p @ x\nconstraint c: sum(x[i] for i in I) <= 2"
    )
    monkeypatch.setattr(
        default, "search", lambda parts, _: (np.zeros(len(parts.scores), bool), np.array([2]))
    )
    monkeypatch.setattr(default, "settle_hard", lambda *_: None)
    monkeypatch.setattr(highs, "solve_mip", claiming(FEASIBLE))
    assert spec.solve({"I": 4, "p": np.ones(4)}).status == "unknown"
    monkeypatch.setattr(highs, "solve_mip", claiming(OPTIMAL))
    with pytest.raises(cclm.Error, match="breaks the constraints"):
        spec.solve({"I": 4, "p": np.ones(4)})


def test_transitivity_has_no_rows_up_front_and_the_same_optimum():
    instance = {"Event": 8, "score": np.random.default_rng(1).normal(size=(8, 8))}
    assert len(Grounding(ORDER.plan, [ORDER.instance(instance)], {}).program.rows.bounds) == 8
    assert ORDER.solve(instance).objective == pytest.approx(ORDER.to_cvxpy(instance).solve(solver="HIGHS"))


@pytest.mark.parametrize(
    "rule",
    [
        "for s in Span, t in Span: link[s, a, t] -> used[t]",
        "for s in Span, t in Span: sum(link[s, r, t] for r in Role) <= used[t]",
        "for s in Span, t in Span: link[s, a, t] or link[t, b, s] -> used[t]",
        "for s in Span, t in Span if s < t and overlaps(s, t): not (used[s] and used[t])",
        "for s in Span, t in Span if s != t and contains(s, t): used[s] -> used[t]",
        "for s in Span, t in Span if s.start < t.end and t.start < s.end: used[s] -> used[t]",
        "for s in Span, t in Span if t == s + 1: used[s] -> used[t]",
        "for s in Span, t in Span if t.start == s.end: used[s] or used[t]",
    ],
)
def test_loops_do_not_visit_every_pair(rule):
    spec = cclm.parse(f"""
set Span(start: int, end: int)
set Role = {{a, b}}
potential score[Span, Role, Span]
var link over score
var used[Span]
constraint rule:
    {rule}
""")
    count = 5000
    assert count**2 > joins.MAX_BINDINGS
    spans = [{"start": k, "end": k + 2} for k in range(count - 1)] + [{"start": 0, "end": count}]
    assert (
        spec.solve({"Span": spans, "score": [[k, "a", k + 1, 1] for k in range(count - 1)]}).status
        == "optimal"
    )


def test_a_constraint_that_explodes_is_refused_before_it_is_grounded():
    spec = cclm.parse(
        "set I\nvar x[I]\nconstraint all_triples:\n  for i in I, j in I, k in I: x[i] or x[j] or x[k]"
    )
    tracemalloc.start()
    with pytest.raises(cclm.Error, match=r"(?s)'big'.*<string>:4:.*constraint all_triples has more than"):
        spec.solve_many([{"I": 2}, {"id": "big", "I": 1000}])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("for t in T: x[t] -> (t + 1).n > 0", "reads 'n' at a position outside T"),
        ("for t in T: x[t] / t.n <= 1", "divides by zero"),
        ("for t in T: x[t] * 1e90 * 1e90 <= t.n", "larger than the limit"),
    ],
)
def test_an_error_in_the_data_names_the_instance_and_the_line(statement, message):
    spec = cclm.parse(f"set T(n: int)\nvar x[T]\nconstraint c:\n    {statement}")
    with pytest.raises(cclm.Error, match=rf"\(id 7\): <string>:4:\d+: .*{message}"):
        spec.solve({"id": 7, "T": [{"n": 0}]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"entity_wieght": 1}}, "did you mean 'entity_weight'"),
        ({"params": {"entity_weight": float("nan")}}, "not a finite number"),
        ({"solver": "hihgs"}, "did you mean 'highs'"),
        ({"solver": "cvxpy:SCS"}, "no integer solver called"),
        ({"time_limit": 0}, "positive number of seconds"),
    ],
)
def test_a_wrong_call_is_an_error(opinion, sentence, options, message):
    with pytest.raises(cclm.Error, match=message):
        opinion.solve(sentence, **options)


def test_a_specification_without_a_constraint_says_so_in_its_source(opinion):
    ablated = pickle.loads(pickle.dumps(opinion.without("non_overlap")))
    assert cclm.parse(ablated.source).constraints == ablated.constraints != opinion.constraints


def test_threads_share_a_specification():
    rng = np.random.default_rng(0)
    instances = [{"Event": 5, "score": rng.integers(-3, 4, (5, 5))} for _ in range(60)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ORDER.solve, instances)) == ORDER.solve_many(instances)


def test_a_formula_that_a_loop_repeats_gets_one_column():
    spec = cclm.parse("""
set I
var x[I]
constraint c penalty 1:
    for i in I, j in I:
        sum(x[k] for k in I) == 2
""")
    assert len(Grounding(spec.plan, [spec.instance({"I": 9})], {}).program.scores) == 1 + 9 + 3
    assert len(spec.solve({"I": 9})["x"]) == 2


@pytest.mark.parametrize("below", ["<", "<="])
@pytest.mark.parametrize("above", [">", ">="])
def test_a_range_join_keeps_just_the_pairs_that_pass_its_tests(below, above):
    test = f"t.start {below} s.end and t.end {above} s.start"
    spec = cclm.parse(
        "set Span(start: int, end: int)\nvar x[Span, Span]\n"
        f"maximize sum(2 * x[s, t] for s in Span, t in Span if {test})"
        " - sum(x[s, t] for s in Span, t in Span)"
    )
    spans = [SimpleNamespace(start=a, end=b) for a in range(4) for b in range(a, 5)][::-1]
    expected = [
        (i, j) for i, s in enumerate(spans) for j, t in enumerate(spans) if eval(test, {"s": s, "t": t})
    ]
    assert spec.solve({"Span": list(map(vars, spans))})["x"] == expected
