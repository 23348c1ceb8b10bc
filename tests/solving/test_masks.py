"""A score of minus infinity, or a mask such as float32's least value, forbids what it scores."""

import numpy as np
import pytest

import cclm

HEAD = "param w = 1\nset I\npotential p[I]\npotential q[I]\nvar x[I]\n"
TWO = "\nconstraint two: sum(x[i] for i in I) == 2"


@pytest.mark.parametrize("mask", [-np.inf, np.finfo(np.float32).min, -1e16])
@pytest.mark.parametrize(
    ("objective", "worth"),
    [
        ("maximize p @ x", -5),
        ("maximize w * (p @ x)", -5),
        ("maximize sum((1 - w) * p[i] * x[i] for i in I)", 0),
        ("maximize sum((p[i] - 1) * x[i] for i in I)", -7),
        ("minimize -(p @ x)", 5),
        ("minimize p @ x", -5),
        ("minimize sum((1 - p[i]) * x[i] for i in I)", 7),
    ],
)
def test_a_masked_decision_is_never_taken(objective, worth, mask):
    spec = cclm.parse(HEAD + objective + TWO)
    answer = spec.solve({"I": 3, "p": np.array([-2, mask, -3]), "q": []})
    assert (answer.status, answer.objective, answer["x"]) == ("optimal", worth, [(0,), (2,)])
    assert spec.solve({"I": 2, "p": np.array([1, mask]), "q": []}).status == "infeasible"


@pytest.mark.parametrize("no", ["(1 - x[i])", "(not x[i])"])
def test_a_mask_on_saying_no_forces_a_yes(no):
    spec = cclm.parse(f"{HEAD}maximize sum(p[i] * x[i] + q[i] * {no} for i in I)")
    answer = spec.solve({"I": 2, "p": np.array([-9, -9]), "q": np.array([-np.inf, -1])})
    assert (answer.objective, answer["x"]) == (-10, [(0,)])


def test_a_masked_pair_is_not_taken_together():
    spec = cclm.parse(f"{HEAD}maximize p @ x + sum(q[i] * (x[i] and x[i + 1]) for i in I)")
    assert spec.solve({"I": 2, "p": np.array([1, 2]), "q": np.array([-np.inf, 0])})["x"] == [(1,)]


def test_a_mask_that_would_be_an_infinite_reward_is_an_error():
    spec = cclm.parse(f"{HEAD}maximize sum((p[i] - q[i]) * x[i] for i in I)")
    with pytest.raises(cclm.Error, match="masked score"):
        spec.solve({"I": 1, "p": np.ones(1), "q": np.array([-np.inf])})


@pytest.mark.parametrize(
    "objective",
    [
        "maximize sum(-q[i] * (x[i] - 1) - x[i] for i in I)",
        "minimize sum(q[i] * (x[i] - 1) + x[i] for i in I)",
    ],
)
def test_a_mask_forbids_a_negative_factor_too(objective):
    assert cclm.parse(HEAD + objective).solve({"I": 1, "p": [], "q": np.array([-np.inf])})["x"] == [(0,)]


@pytest.mark.parametrize(
    ("rule", "mask"), [("y[i] -> log(q[i]) * x[i] >= -1", 0), ("i != 0 -> q[i] * x[i] >= -1", -np.inf)]
)
def test_a_mask_in_a_rule_forbids_the_same_in_solve_and_top(rule, mask):
    spec = cclm.parse(f"{HEAD}var y[I]\nmaximize p @ x - y[0]\nconstraint c:\n    for i in I: {rule}")
    instance = {"I": 1, "p": np.array([5]), "q": np.array([mask])}
    assert spec.solve(instance).objective == 0
    assert [answer.objective for answer in spec.top(instance, 4)] == [0, -1]
