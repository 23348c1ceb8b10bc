"""The knapsack and set-cover examples, at sizes that need branching, against HiGHS called directly."""

import numpy as np
import pytest

import cclm
from benchmarks import orlib, peers
from benchmarks.measuring import ROOT
from tests.oracle.checks import FUZZ


def random_knapsack(dice):
    need = dice.integers(0, 40, (dice.integers(1, 5), dice.integers(10, 22))).astype(float)
    return orlib.knapsack(
        need.mean(axis=0) + dice.integers(1, 20, need.shape[1]), need, need.sum(axis=1) // 2
    )


def random_set_cover(dice):
    covers = (dice.random((dice.integers(15, 40), 40)) < 0.12).astype(float)
    covers[np.arange(len(covers)), dice.integers(0, 40, len(covers))] = 1
    return orlib.set_cover(dice.integers(1, 4, 40).astype(float), covers)


@pytest.mark.parametrize("make", [random_knapsack, random_set_cover])
def test_random_problems(make):
    problems = [make(np.random.default_rng(seed)) for seed in range(8 * (FUZZ or 1))]
    answers = cclm.load(ROOT / "examples" / problems[0].example).solve_many(p.instance for p in problems)
    expected = [problem.sign * peers.highs(problem.program)[0] for problem in problems]
    assert [answer.objective for answer in answers] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "objective", "values"),
    [("knapsack", 13, {"take": [(1,), (2,)]}), ("set-cover", 4, {"chosen": [(1,), (2,)]})],
)
def test_the_example_instances(name, objective, values):
    spec = cclm.load(ROOT / "examples" / f"{name}.cclm")
    [answer] = spec.solve_many(cclm.read_instances(ROOT / "examples" / f"{name}.jsonl", spec))
    assert (answer.objective, answer.values) == (objective, values)
