"""Budgets with large or long numbers, against enumeration in Python's exact integers.

CCLM_FUZZ=50 runs 22,500 budgets on the default solver and 2,400 through cvxpy.
"""

import operator
from functools import cache

import numpy as np
import pytest

import cclm
from tests.oracle.checks import FUZZ

SIGNS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq}
STRICT = {"<": operator.lt, ">": operator.gt, "!=": operator.ne}
TEXT = """
set Item
set One = {it}
potential worth[Item]
data cost[Item]
data budget[One]
var take over worth
maximize worth @ take
"""


@cache
def subsets(count):
    return np.arange(2**count)[:, None] >> np.arange(count) & 1


def draw_budget(rng, per_unit):
    """Costs, a budget and worths as integers, the first two in hundredths if `per_unit` is 100."""
    count, size = rng.integers(2, 13), int(10 ** rng.uniform(4, 10)) * per_unit
    costs = [
        rng.integers(1, size, count),
        size - rng.integers(0, 20, count),  # all nearly equal
        (size ** rng.random(count)).astype(int),  # of every size
        rng.integers(-size, size, count),
    ][rng.integers(4)]
    budget = costs[rng.random(count) < rng.random()].sum() + rng.choice([0, 0, 0, 1, -1])
    worths = costs if rng.random() < 0.2 else rng.integers(-5, 20, count) * per_unit
    return costs, budget, worths


def instance(costs, budget, worths, per_unit):
    tables = {"worth": worths / per_unit, "cost": costs / per_unit, "budget": {"it": budget / per_unit}}
    return {"Item": len(costs), **tables}


def chosen(answer):
    return [item for (item,) in answer["take"]]


@pytest.mark.parametrize(("solver", "count"), [("highs", 75), ("cvxpy", 8)])
@pytest.mark.parametrize("per_unit", [1, 100])
@pytest.mark.parametrize("sign", SIGNS)
def test_a_hard_budget_is_proven_and_exact(sign, per_unit, solver, count):
    spec = cclm.parse(f"{TEXT}constraint fits: cost @ take {sign} budget[it]")
    rng = np.random.default_rng([per_unit, count, FUZZ, *sign.encode()])
    drawn = [draw_budget(rng, per_unit) for _ in range(count * (FUZZ or 1))]
    answers = spec.solve_many([instance(*each, per_unit) for each in drawn], solver=solver)
    for (costs, budget, worths), answer in zip(drawn, answers):
        allowed = subsets(len(costs))[SIGNS[sign](subsets(len(costs)) @ costs, budget)]
        assert answer.status == ("optimal" if len(allowed) else "infeasible")
        if len(allowed):
            assert SIGNS[sign](costs[chosen(answer)].sum(), budget)
            assert worths[chosen(answer)].sum() == (allowed @ worths).max()


@pytest.mark.parametrize("per_unit", [1, 100])
@pytest.mark.parametrize("sign", SIGNS | STRICT)
@pytest.mark.parametrize(
    "rule", ["constraint fits penalty 7: {}", "constraint fits: take[0] or {}"], ids=["soft", "nested"]
)
def test_a_budget_inside_a_formula_is_exact(rule, sign, per_unit):
    spec = cclm.parse(TEXT + rule.format(f"cost @ take {sign} budget[it]"))
    rng = np.random.default_rng([per_unit, FUZZ, *sign.encode()])
    drawn = [draw_budget(rng, per_unit) for _ in range(20 * (FUZZ or 1))]
    for (costs, budget, worths), answer in zip(
        drawn, spec.solve_many([instance(*d, per_unit) for d in drawn])
    ):
        every = subsets(len(costs))
        holds = (SIGNS | STRICT)[sign](every @ costs, budget)
        if "penalty" in rule:
            scores = every @ worths - 7 * per_unit * ~holds
        else:
            scores = np.where(holds | every[:, 0], every @ worths, -(2**62))
        assert answer.status == "optimal"
        assert scores[sum(1 << item for item in chosen(answer))] == scores.max()


@pytest.mark.parametrize("size", [1e-14, 1e-3, 1, 1e6])
@pytest.mark.parametrize("sign", [*SIGNS, *STRICT])
def test_a_soft_comparison_takes_scores_as_they_come(sign, size):
    spec = cclm.parse(f"{TEXT}constraint fits penalty 5: cost @ take {sign} budget[it]")
    rng = np.random.default_rng(0)
    for _ in range(10):
        # Multiples of a power of two have long decimals and exact sums.
        unit, costs, worths = 2.0 ** (np.frexp(size)[1] - 30), rng.integers(1, 2**30, 6), rng.normal(size=6)
        budget = costs[rng.random(6) < 0.5].sum()
        scores = subsets(6) @ worths - 5 * ~(SIGNS | STRICT)[sign](subsets(6) @ costs, budget)
        given = {"Item": 6, "worth": worths, "cost": costs * unit, "budget": {"it": budget * unit}}
        assert spec.solve(given).objective == pytest.approx(scores.max())


@pytest.mark.parametrize("tiny", [1e-13, -1e-13, 1e-200, -1e-200, 0.0])
@pytest.mark.parametrize("sign", [*SIGNS, *STRICT])
def test_a_tiny_score_is_not_zero_beside_whole_weights(sign, tiny):
    spec = cclm.parse(f"{TEXT}constraint fits penalty 5: take[0] {sign} budget[it]")
    best = max(-taken - 5 * (not (SIGNS | STRICT)[sign](taken, tiny)) for taken in (0, 1))
    assert spec.solve({"Item": 1, "worth": -np.ones(1), "cost": [], "budget": {"it": tiny}}).objective == best


def test_thirds_add_up_to_one():
    spec = cclm.parse(f"{TEXT}constraint whole penalty 9: sum(take[i] / 3 for i in Item) == 1")
    assert spec.solve({"Item": 4, "worth": -np.ones(4), "cost": [], "budget": []}).objective == -3
