"""The score function is judged against grounding afresh with other numbers."""

import numpy as np
import pytest

import cclm
from cclm.inference.jacobian import ScoreFunction
from cclm.inference.problem import Problem

HEAD = "param w = 0.7\nparam t = 2\nset I\npotential p[I]\npotential q[I, I]\ndata d[I]\nvar x[I]\n"
SOFT = "\nconstraint few penalty 2 * w * w + t:\n  for i in I:\n    not (x[i] and x[i + 1])"
SOURCES = ["p", "q", "w", "t"]


def problem_of(spec, seed, params=None, sources=()):
    normal = np.random.default_rng(seed).normal
    instances = [
        {"I": n, "p": normal(size=n), "q": normal(size=(n, n)), "d": np.arange(1.0, n + 1)} for n in (3, 4)
    ]
    return Problem(spec.plan, list(map(spec.instance, instances)), spec.settings(params), sources=sources)


def vector_of(problem):
    constants = problem.objectives(np.zeros(len(problem.program.scores), bool))
    return np.append(problem.program.scores, problem.plan.sign * constants)


@pytest.mark.parametrize(
    "objective",
    [
        "maximize w * (p @ x) + (1 - w) * sum(q[i, j] * x[i] * x[j] for i in I, j in I) / t",
        "minimize sum((p[i] - 2 * q[i, i + 1] + abs(d[i])) / d[i] * (not x[i]) for i in I) + p[0] * w",
        "maximize sum(sum(q[i, j] for j in I if j != i) * (x[i] - x[i - 1] + 1) for i in I) - (p[1] / t)",
        "maximize sum(-(p[i] * -w) for i in I) * sum(x[i] for i in I if i in p)",
    ],
)
def test_one_grounding_gives_the_scores_and_their_derivatives_under_any_values(objective):
    spec, params = cclm.parse(HEAD + objective + SOFT), {"w": -1.3, "t": 0.4}
    traced, other = problem_of(spec, 0, sources=SOURCES), problem_of(spec, 1, params, SOURCES)
    function, values = ScoreFunction(traced), other.sources
    assert function() == pytest.approx(vector_of(problem_of(spec, 0)))
    assert function(values) == pytest.approx(expected := vector_of(problem_of(spec, 1, params)))
    base = function(values | {name: 0 * values[name] for name in "pq"})
    assert base + sum(function.jacobian(name, values) @ values[name] for name in "pq") == pytest.approx(
        expected
    )
    for name, value in params.items():
        up, down = (vector_of(problem_of(spec, 1, params | {name: value + h})) for h in (1e-6, -1e-6))
        assert function.jacobian(name, values).toarray()[:, 0] == pytest.approx((up - down) / 2e-6, abs=1e-5)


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
        problem_of(spec, 0, sources=SOURCES)


def test_the_rows_and_the_objective_each_say_what_they_read():
    rule = "constraint cap:\n  for i in I if i in p and d[i] > 1:\n    x[i] <= t"
    found = cclm.parse(f"{HEAD}maximize sum(w * p[i] * q[i, i] * x[i] for i in I)\n{rule}").plan.dependence
    assert (found.statements, found.objective) == ({"d", "t"}, {"w", "p", "q"})
    assert found.nonlinearity(["p", "w"]) is None
    assert found.nonlinearity(["p", "d"]) == "the constraint cap reads d"
