"""Instances past the budget: refused by default, and estimated on request."""

import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import logsumexp

import cclm
from cclm.cli.solve import command
from cclm.inference import probabilities, shapes
from cclm.solvers.counting import distributions
from tests.batches.brute import gains, random_cases
from tests.batches.test_trees import GRAPH, TREE

MATCHING = """
set Side
potential score[Side, Side]
var match over score
maximize score @ match
constraint one_to_one:
    for s in Side:
        sum(match[s, t] for t in Side) == 1
        sum(match[t, s] for t in Side) == 1
"""
CLUSTERS = """
set Mention
potential score[Mention, Mention] symmetric
var same over score
maximize score @ same
constraint transitive:
    for a in Mention, b in Mention, c in Mention if a < c: same[a, b] and same[b, c] -> same[a, c]
"""


@pytest.fixture
def never_exact(monkeypatch):
    return lambda: monkeypatch.setattr(probabilities, "exact", lambda problem: None)


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(distributions, "COUNTING_STEPS", 100_000)
    monkeypatch.setattr(shapes, "COUNTING_STEPS", 100_000)
    monkeypatch.setattr(distributions, "_APPROXIMATING_STEPS", 0)


def test_a_large_matching():
    spec, arrays = cclm.parse(MATCHING), {"score": np.zeros((40, 40))}
    with pytest.raises(cclm.Error, match=r"instances\[0\]: too tangled .*approximate=True"):
        spec.batch(arrays).marginals()
    batch = spec.batch(arrays, approximate=True)
    assert batch.approximate.tolist() == [True]
    assert batch.marginals()["match"] == pytest.approx(np.full((1, 40, 40), 1 / 40), abs=1e-3)
    # The Bethe permanent is a lower bound, within a factor of sqrt(2) ** n.
    assert 0 < math.lgamma(41) - batch.log_partition()[0] < 20 * math.log(2)
    assert batch.log_prob({"match": np.eye(40)}) == pytest.approx(-batch.log_partition())
    with pytest.raises(cclm.Error, match="gold breaks one_to_one"):
        batch.log_prob({"match": np.ones((40, 40))})
    with pytest.raises(cclm.Error, match="which samples need"):
        batch.sample(1)


def test_transitivity_is_refused_before_it_is_grounded():
    spec, instance = cclm.parse(CLUSTERS), {"Mention": 300, "score": np.zeros((300, 300))}
    with pytest.raises(cclm.Error, match=r"too tangled for exact .*approximate=True \(--approximate\)"):
        spec.marginals(instance)
    with pytest.raises(cclm.Error, match="too tangled even for approximate"):
        spec.marginals(instance, approximate=True)


def test_what_fits_the_budget_stays_exact():
    found = cclm.parse(CLUSTERS).marginals({"Mention": 6, "score": 0 * np.eye(6)}, approximate=True)
    assert not found.approximate and found.log_partition == pytest.approx(math.log(203 * 2**6))


@pytest.mark.parametrize(
    ("text", "size"),
    [(MATCHING, 10), (CLUSTERS, 7), (GRAPH, 4), (GRAPH + TREE + "    sum(arc[0, d] for d in Node) <= 2", 6)],
)
def test_estimates_are_near_the_truth(text, size, never_exact):
    spec, scores = cclm.parse(text), np.random.default_rng(0).normal(size=(size, size))
    instance = {"Side": size, "Mention": size, "Node": size, "score": scores + scores.T - 1}
    (truth,) = (exact := spec.marginals(instance)).values.values()
    never_exact()
    (estimate,) = (found := spec.marginals(instance, approximate=True)).values.values()
    assert found.approximate and not exact.approximate
    assert np.mean([abs(estimate[key] - truth[key]) for key in truth]) < 0.04
    assert found.log_partition == pytest.approx(exact.log_partition, abs=0.25 * size)


def test_estimates_on_random_specifications(never_exact):
    never_exact()
    errors = []
    for case in random_cases(40):
        for instance, oracle in zip(case.instances, case.oracles):
            found = cclm.parse(case.text).marginals(instance, case.params, approximate=True)
            assert not math.isnan(found.log_partition)
            if oracle.feasible.any():
                errors.append(abs(found.log_partition - logsumexp(gains(oracle))))
    assert np.median(errors) < 0.01 and max(errors) < 1.5


def test_an_estimate_has_its_own_gradient(small_budget):
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(0)
    spec, gold = cclm.parse(MATCHING), np.where(np.arange(16) < 3, np.eye(16), -1)
    scores, step = torch.tensor(rng.normal(size=(16, 16)), requires_grad=True), rng.normal(size=(16, 16))

    def loss(shift):
        batch = spec.batch({"score": scores + shift * torch.tensor(step)}, approximate=True)
        assert batch.approximate.all()
        return batch.log_prob({"match": gold})[0]

    loss(0).backward()
    assert (scores.grad.numpy() * step).sum() == pytest.approx((loss(0.01) - loss(-0.01)).item() / 0.02, 0.01)
    with pytest.raises(cclm.Error, match="the gradient of marginals"):
        spec.batch({"score": scores}, approximate=True).marginals()["match"].sum().backward()


def test_the_command(tmp_path, small_budget):
    (spec := tmp_path / "matching.cclm").write_text(MATCHING)
    lines = [{"Side": n, "score": [[s, t, 0] for s in range(n) for t in range(n)]} for n in (2, 16)]
    (path := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, [*lines, {"Side": 1, "score": []}])))

    def run(*options):
        return CliRunner().invoke(command, [str(spec), str(path), *options])

    small, large, infeasible = map(json.loads, run("--marginals", "--approximate").stdout.splitlines())
    assert small["log_partition"] == pytest.approx(math.log(2)) and "approximate" not in small
    assert small["marginals"] == {"match": [[0, 0, 0.5], [0, 1, 0.5], [1, 0, 0.5], [1, 1, 0.5]]}
    assert large["approximate"] and large["status"] == "optimal"
    assert (infeasible["log_partition"], infeasible["marginals"]) == (None, {})
    assert "in.jsonl:2: too tangled" in str(run("--marginals").exception)
    assert "is for --marginals" in run("--approximate").stderr
