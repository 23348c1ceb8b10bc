"""Numbers of very different sizes, against brute force in integers."""

import itertools

import numpy as np
import pytest

import cclm
from cclm.ilp.program import NO_ROWS, Program
from cclm.ilp.tiers import narrow

SUBSETS = np.array(list(itertools.product([0, 1], repeat=8)))
BUDGET = """
param big = 1
set Item
set One = {it}
potential worth[Item]
data cost[Item]
data budget[One]
var take over worth
var waived[One]
maximize worth @ take - 1000 * waived[it]
constraint fits:
    RULE
"""
SOFT = cclm.parse("""
param first = 1
param second = 1
set Item
potential worth[Item]
data apart[Item, Item]
data clause[Item, Item, Item]
var take over worth
maximize worth @ take
constraint differ penalty first:
    for (i, j) in apart:
        take[i] != take[j]
constraint clauses penalty second:
    for (i, j, k) in clause:
        take[i] or take[j] or not take[k]
""")


def assert_best_in_cents(rule, big, most, allowed):
    spec, rng = cclm.parse(BUDGET.replace("RULE", rule)), np.random.default_rng(0)
    for share in np.linspace(0, 1, 30):
        cents, worth = rng.integers(1, most, 8), rng.integers(1, 10, 8)
        budget = cents[rng.random(8) < share].sum()
        instance = {"Item": 8, "worth": worth, "cost": cents / 100, "budget": {"it": budget / 100}}
        best = (SUBSETS @ worth)[allowed(SUBSETS @ cents, budget)].max()
        assert spec.solve(instance, {"big": big}).objective == best


@pytest.mark.parametrize("big", [1e6, 1e9, 1e15])
@pytest.mark.parametrize(
    "rule",
    [
        "cost @ take <= budget[it] + big * waived[it]",
        "cost @ take <= budget[it] + big - big * (not waived[it])",
        "cost @ take + big * waived[it] <= budget[it]",
    ],
)
def test_a_big_m_does_not_round_the_small_weights_away(rule, big):
    assert_best_in_cents(rule, big, 100, np.less_equal)


@pytest.mark.parametrize(
    "rule",
    [
        "0.1 * x[i] + 0.7 * y[i] + 0.5 * z[i] < 0.8",
        "0.1 * x[i] + 0.7 * y[i] + 0.5 * z[i] != 0.8",
        "not (0.7 * (x[i] + y[i] + y[i]) + 0.5 * z[i] >= 2.1)",
        "0.1000001 * x[i] + 0.7 * y[i] + 0.5 * z[i] < 0.8000001",
    ],
)
@pytest.mark.parametrize("third", [[], [-1]], ids=["absent", "losing"])
def test_rounding_does_not_hide_a_rule_from_a_loop_that_follows_the_keys(rule, third):
    spec = cclm.parse(
        "set I\npotential r[I]\nvar x[I]\nvar y[I]\nvar z over r\n"
        f"maximize sum(x[i] + 2 * y[i] for i in I) + r @ z\nconstraint c:\n    for i in I: {rule}"
    )
    assert spec.solve({"I": 1, "r": [[0, score] for score in third]}).objective == 2


@pytest.mark.parametrize(
    ("rule", "worth"),
    [
        ("for i in I: x[i] -> a[0] + a[1] <= 0.3", 3),
        ("for i in I: x[i] -> a[0] + a[1] - a[2] == 0", 3),
        ("for i in I: x[i] -> abs(1.1 - 1) <= a[0]", 3),
        ("for i in I if sum(a[j] for j in I if j < 2) > 0.3: not x[i]", 3),
        ("for i in I if a[0] + a[1] - a[2]: not x[i]", 3),
        ("for i in I, j in I if a[i] + 0.2 == a[j]: not x[j]", 2),
        ("for i in I, j in I if a[i] + 0.2 <= a[j] and a[j] <= a[i] + 0.25: not x[j]", 2),
        ("for i in I if a[i] + 0.1 == max(a[j] for j in I): not x[i]", 2),
        ("for i in I if max(a[0] + a[1], 0) == 0.30000000000000004: not x[i]", 0),
        ("for i in I if a[i] * 1e-13 > 0: not x[i]", 0),
    ],
)
def test_amounts_of_the_input_add_up_exactly_in_a_test_too(rule, worth):
    spec = cclm.parse(f"set I\ndata a[I]\nvar x[I]\nmaximize sum(x[i] for i in I)\nconstraint c:\n    {rule}")
    assert spec.solve({"I": 3, "a": np.array([0.1, 0.2, 0.3])}).objective == worth


def test_large_amounts_add_up_to_the_cent():
    assert_best_in_cents("cost @ take == budget[it]", 1, 10**10, np.equal)


@pytest.mark.parametrize("solver", ["highs", "cvxpy"])
@pytest.mark.parametrize(("first", "second"), [(10**9, 10**9), (3 * 10**12, 2 * 10**12), (10**13, 10**7)])
def test_huge_penalties_do_not_hide_small_scores(solver, first, second):
    rng = np.random.default_rng(1)
    for _ in range(5):
        worth = rng.normal(size=8) * 1e-4
        apart, clause = (
            {tuple(rng.choice(8, size, replace=False).tolist()): 1 for _ in range(count)}
            for size, count in [(2, 7), (3, 20)]
        )
        x = SUBSETS.T
        lost = first * sum(x[i] == x[j] for i, j in apart)
        lost += second * sum((1 - x[i]) * (1 - x[j]) * x[k] for i, j, k in clause)
        best = SUBSETS[np.lexsort((-SUBSETS @ worth, lost))[0]]
        instance = {"Item": 8, "worth": worth, "apart": apart, "clause": clause}
        answer = SOFT.solve(instance, {"first": first, "second": second}, solver)
        assert answer["take"] == [(i,) for i in best.nonzero()[0]]


@pytest.mark.parametrize("seed", range(10))
def test_narrowed_scores_keep_the_ranking_and_the_bounds(seed):
    rng = np.random.default_rng(seed)
    scores = np.array([10.0**14, 10**7, 1]) @ rng.integers(-2, 3, (3, 8))
    program, ways_back = narrow(Program(scores, np.zeros(8, np.int64), 1, NO_ROWS))
    assert np.abs(program.scores).max() < 1e9
    given, narrowed = SUBSETS @ scores, SUBSETS @ program.scores
    assert (np.sign(given[:, None] - given) == np.sign(narrowed[:, None] - narrowed)).all()
    for gap, true_gap in zip(narrowed.max() - narrowed, given.max() - given):
        assert ways_back[0](gap) >= true_gap


def test_nested_tests_of_amounts_are_planned_once_each():
    test = "a[i]"
    for _ in range(24):
        test = f"({test} + 0.5 < 1)"
    spec = cclm.parse(f"set I\ndata a[I]\nvar x[I]\nconstraint c:\n    for i in I: x[i] <-> {test}")
    assert spec.solve({"I": 2, "a": np.array([0.1, 0.7])})["x"] == [(1,)]


@pytest.mark.parametrize(
    "rule", ["x -> {} == total", "{} == total * x", "x -> {} * x == total", "x -> {} / 2 == total / 2"]
)
@pytest.mark.parametrize(
    ("price", "count", "total"), [(19.99, 300, 5997), (1234.56, 100, 123456), (1234567.89, 100, 123456789)]
)
@pytest.mark.parametrize("written_out", [False, True])
def test_a_long_sum_of_amounts_is_exact(rule, price, count, total, written_out):
    added = f"({' + '.join(['a[0]'] * count)})" if written_out else "sum(a[i] for i in I)"
    spec = cclm.parse(
        f"param total = {total}\nset I\ndata a[I]\nvar x\nmaximize x\nconstraint c:\n    {rule.format(added)}"
    )
    assert spec.solve({"I": count, "a": np.full(count, price)}).objective == 1


@pytest.mark.parametrize(
    "formula",
    [
        "change == 0.1 * x",
        "change * x == 0.1",
        "x / change == 10",
        "change / 2 == 0.05",
        "max(change, 0) == 0.1",
        "min(a[i] - a[1] for i in I if i == 0) == 0.1",
        "change * change * 1.5 == 0.015",
        "a[change * 10] == 1000000",
        "50000000000.1 + 0.2 == 50000000000.3",
        "81234567.85 * 100 == 8123456785",
        "(1 + 1e-12 - 1) * 1e12 * x > 0.5",
    ],
)
def test_an_amount_stays_exact_in_further_arithmetic(formula):
    head = "set I\ndata a[I]\ndef change = a[0] - a[1]\nvar x\nmaximize x\nconstraint c:\n"
    for rule, worth in (f"x -> {formula}", 1), (f"x -> not ({formula})", 0):
        assert (
            cclm.parse(f"{head}    {rule}").solve({"I": 2, "a": np.array([1000000.1, 1e6])}).objective
            == worth
        )


@pytest.mark.parametrize(
    ("bound", "most"),
    [("1234567.89 * 100", 123456789), ("81234567.85 * 100", 8123456785), ("(1000000.1 - 1000000) * 100", 10)],
)
def test_an_amount_in_cents_bounds_an_integer_exactly(bound, most):
    assert cclm.parse(f"var n: int in 0..{bound}\nmaximize n").solve({}).objective == most
