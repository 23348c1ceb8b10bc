"""A stack's losses are judged against every answer's objective, from grounding afresh with other numbers."""

import numpy as np
import pytest
from scipy.special import logsumexp

import cclm
from cclm.inference import probabilities
from cclm.inference.problem import Problem
from cclm.inference.stacked import Stack

HEAD = "param w = 0.7\nparam t = 2\nset I\npotential p[I]\npotential q[I, I]\ndata d[I]\nvar x[I]\n"
SOFT = "\nconstraint few penalty 2 * w * w + t:\n  for i in I:\n    not (x[i] and x[i + 1])"
HARD = "\nconstraint most:\n  sum(x[i] for i in I) <= 2"
PARAMS, GOLD = {"w": -1.3, "t": 0.4}, [{(0,), (2,)}, {(1,)}]
ONE = cclm.parse(
    "set I\npotential p[I]\nvar x over p\nvar y[I]\nmaximize p @ x\n"
    "constraint one:\n  sum(x[i] for i in I) == 1\n  for i in I:\n    y[i] <-> not x[i]"
)


def instances_of(spec, seed):
    normal = np.random.default_rng(seed).normal
    tables = [{"p": normal(size=n), "q": normal(size=(n, n)), "d": np.arange(1.0, n + 1)} for n in (3, 4)]
    return [
        spec.instance({"I": len(each["p"]), **each, "gold": {"x": list(gold)}})
        for each, gold in zip(tables, GOLD)
    ]


def enumerated(spec, instance, gold, loss):
    answers = [(spec.plan.sign * a.objective, set(a["x"])) for a in spec.top(instance, 20, PARAMS)]
    (own,) = (score for score, keys in answers if keys == gold)
    if loss == "log_prob":
        return logsumexp([score for score, _ in answers]) - own
    return max(score + 0.5 * len(keys - gold) + 1.5 * len(gold - keys) for score, keys in answers) - own


@pytest.mark.parametrize("loss", ["log_prob", "hinge"])
@pytest.mark.parametrize(
    "objective",
    [
        "maximize w * (p @ x) + (1 - w) * sum(q[i, j] * x[i] * x[j] for i in I, j in I) / t",
        "minimize sum((p[i] - 2 * q[i, i + 1] + abs(d[i])) / d[i] * (not x[i]) for i in I) + p[0] * w",
        "maximize sum(sum(q[i, j] for j in I if j != i) * (x[i] - x[i - 1] + 1) for i in I) - (p[1] / t)",
        "maximize sum(-(p[i] * -w) for i in I) * sum(x[i] for i in I if i in p)",
    ],
)
def test_one_grounding_gives_the_losses_and_their_gradients_under_any_values(objective, loss):
    spec = cclm.parse(HEAD + objective + SOFT + HARD)
    stack, other = (
        Stack(spec.plan, instances_of(spec, seed), spec.settings(PARAMS), ["p", "q"], loss) for seed in (0, 1)
    )
    function = stack.negative_log_prob if loss == "log_prob" else lambda entries: stack.hinge(entries, 0.5, 3)
    found, gradient = function(other.entries)
    expected = [enumerated(spec, each, gold, loss) for each, gold in zip(instances_of(spec, 1), GOLD)]
    assert found == pytest.approx(sum(expected))
    steps = 1e-5 * np.eye(len(gradient))
    slopes = [
        (function(other.entries + step)[0] - function(other.entries - step)[0]) / 2e-5 for step in steps
    ]
    assert gradient == pytest.approx(slopes, abs=1e-5)


def stack_of(*instances, loss="log_prob"):
    read = [ONE.instance({"I": len(p), "p": np.array(p, float), "gold": gold}) for p, gold in instances]
    return Stack(ONE.plan, read, ONE.settings(None), ["p"], loss)


def test_variables_that_gold_omits_are_summed_over():
    stack = stack_of(([0, 1, 2], {"y": [0, 2]}))
    assert stack.negative_log_prob(stack.entries)[0] == pytest.approx(logsumexp([0, 1, 2]) - 1)


@pytest.mark.parametrize(("loss", "each"), [("log_prob", np.log(2)), ("hinge", 2)])
def test_the_nearest_answer_stands_in_and_an_instance_with_none_adds_nothing(loss, each):
    stack = stack_of(([0, 0], {"x": [0]}), ([0, 0], {"x": [0, 1]}), ([], {"x": []}), loss=loss)
    found, gradient = (stack.hinge if loss == "hinge" else stack.negative_log_prob)(stack.entries)
    assert (found, stack.unreachable.tolist(), stack.tangled) == (pytest.approx(2 * each), [0, 1, 1], 0)
    assert gradient[0] < 0 < gradient[1]


def test_only_a_tangled_instance_gives_its_hinge_for_log_prob(monkeypatch):
    exact = probabilities.exact
    monkeypatch.setattr(probabilities, "exact", lambda p: exact(p) if len(p.program.scores) < 6 else None)
    stack = stack_of(([0, 0], {"x": [0]}), ([0, 0, 0], {"x": [0]}))
    assert (stack.negative_log_prob(stack.entries)[0], stack.tangled) == (pytest.approx(np.log(2) + 2), 1)


@pytest.mark.parametrize(
    "rule",
    [
        "acyclic(x[i, j] for (i, j) in x)",
        "for i in I, j in I, k in I:\n    x[i, j] and x[j, k] -> x[i, k]",
    ],
)
def test_lazy_rules_count(rule):
    spec = cclm.parse(f"set I\npotential p[I, I]\nvar x over p\nmaximize p @ x\nconstraint c:\n  {rule}")
    scores = np.random.default_rng(0).normal(size=(2, 3, 3))
    instances = [spec.instance({"I": 3, "p": p, "gold": {"x": [(0, 1)]}}) for p in scores]
    stack = Stack(spec.plan, instances, spec.settings(None), ["p"], "log_prob")
    partitions = [logsumexp([answer.objective for answer in spec.top(each, 512)]) for each in instances]
    assert stack.negative_log_prob(stack.entries)[0] == pytest.approx(sum(partitions - scores[:, 0, 1]))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_score_that_is_no_number_is_an_error(bad):
    with pytest.raises(cclm.Error, match="training diverged"):
        stack_of(([0, 0], {"x": [0]})).negative_log_prob(np.array([0, bad]))


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("p[i] * x[i] * q[i, i]", "multiplies p by q"),
        ("p[i] * p[i] * x[i]", "multiplies p by p"),
        ("abs(p[i]) * x[i]", "takes abs of p"),
        ("max(p[i], 0) * x[i]", "takes max of p"),
        ("(p[i] > 0) * x[i]", "tests p"),
        ("sum(x[j] for j in I if p[j] > 0)", "tests p"),
        ("(p[i] * x[i] >= 1)", "tests p"),
        ("x[i] / p[i]", "divides by p"),
        ("x[i] / (1 + w)", "divides by w"),
        ("x[i + w]", "takes a position from w"),
    ],
)
def test_what_is_not_linear_is_named(term, cause):
    spec = cclm.parse(f"{HEAD}maximize sum({term} for i in I)")
    with pytest.raises(cclm.Error, match=f"must be linear .* but the objective {cause}$"):
        Problem(spec.plan, instances_of(spec, 0), spec.settings(None), sources=["p", "q", "w", "t"])


def test_the_rows_and_the_objective_each_say_what_they_read():
    rule = "constraint cap:\n  for i in I if i in p and d[i] > 1:\n    x[i] <= t"
    found = cclm.parse(f"{HEAD}maximize sum(w * p[i] * q[i, i] * x[i] for i in I)\n{rule}").plan.dependence
    assert (found.statements, found.objective) == ({"d", "t"}, {"w", "p", "q"})
    assert found.nonlinearity(["p", "w"]) is None
    assert found.nonlinearity(["p", "d"]) == "the constraint cap reads d"
