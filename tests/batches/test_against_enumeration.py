"""Every method of a batch on random specifications."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import cclm
from tests.batches.brute import bits, columns, gains, padded, partial_gold, random_cases
from tests.oracle.checks import FUZZ


@pytest.fixture(scope="module")
def cases():
    return [
        (case, cclm.parse(case.text).batch(padded(case), case.params))
        for case in random_cases(80 * (FUZZ or 1))
    ]


def feasible(cases):
    chosen = [(case, batch) for case, batch in cases if all(o.feasible.any() for o in case.oracles)]
    assert len(chosen) > len(cases) / 3
    return chosen


def test_best_with_and_without_a_circuit(cases):
    for case, batch in cases:
        for best in batch.best(), batch.best():
            for number, oracle in enumerate(case.oracles):
                assert best.status[number] == ("optimal" if oracle.feasible.any() else "infeasible")
                if oracle.feasible.any():
                    found = columns(oracle, best, number)
                    alike = ((bits(oracle) == found) | np.isnan(found)).all(axis=1)
                    assert gains(oracle)[alike].max() == pytest.approx(gains(oracle).max(), abs=1e-6)
                    assert best.objective[number] == pytest.approx(oracle.best(), abs=1e-6)


def test_log_partition(cases):
    for case, batch in cases:
        assert batch.log_partition() == pytest.approx([logsumexp(gains(o)) for o in case.oracles], abs=1e-6)


def test_marginals_and_samples(cases):
    for case, batch in feasible(cases):
        marginals, samples = batch.marginals(), batch.sample(2000, seed=0)
        means = {name: drawn.mean(axis=0) for name, drawn in samples.items()}
        for number, oracle in enumerate(case.oracles):
            expected, found = softmax(gains(oracle)) @ bits(oracle), columns(oracle, marginals, number)
            shown = ~np.isnan(found)
            assert found[shown] == pytest.approx(expected[shown], abs=1e-6)
            assert columns(oracle, means, number)[shown] == pytest.approx(expected[shown], abs=0.05)


def test_log_prob(cases):
    for case, batch in feasible(cases):
        gold, labels = partial_gold(case, batch.best(), np.random.default_rng(0))
        for found, oracle, known in zip(batch.log_prob(gold), case.oracles, labels):
            agrees = ((bits(oracle) == known) | (known < 0)).all(axis=1)
            assert found == pytest.approx(
                logsumexp(gains(oracle)[agrees]) - logsumexp(gains(oracle)), abs=1e-6
            )


def test_hinge(cases):
    for case, batch in feasible(cases):
        gold, labels = partial_gold(case, batch.best(), np.random.default_rng(0))
        for found, oracle, known in zip(batch.hinge(gold), case.oracles, labels):
            distance = ((bits(oracle) != known) & (known >= 0)).sum(axis=1)
            expected = (gains(oracle) + distance).max() - gains(oracle)[distance == 0].max()
            assert found == pytest.approx(expected, abs=1e-6)


def test_the_marginals_of_one_instance(cases):
    for case, _ in cases:
        spec = cclm.parse(case.text)
        for instance, oracle in zip(case.instances, case.oracles):
            found = spec.marginals(instance, case.params)
            assert found.log_partition == pytest.approx(logsumexp(gains(oracle)), abs=1e-6)
            if oracle.feasible.any():
                expected = dict(zip(oracle.columns, softmax(gains(oracle)) @ bits(oracle)))
                flat = {(name, key): p for name, own in found.values.items() for key, p in own.items()}
                assert flat == pytest.approx(
                    {at: p for at, p in expected.items() if at[0][0] != "_"}, abs=1e-6
                )
