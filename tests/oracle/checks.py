"""What the property tests share: their settings, and the comparison of an answer with brute force."""

import os

import hypothesis
import pytest

FUZZ = int(os.environ.get("CCLM_FUZZ", "0"))


def examples(count):
    """Settings for a quick, repeatable run. CCLM_FUZZ=100 runs 100 times as many fresh examples."""
    return hypothesis.settings(
        max_examples=count * (FUZZ or 1),
        derandomize=not FUZZ,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )


def assert_optimal(answer, oracle):
    best = oracle.best()
    assert answer.status == ("infeasible" if best is None else "optimal")
    if best is not None:
        assert answer.objective == pytest.approx(best, abs=1e-6)
        assert set(answer.values) == set(oracle.values(0))
        assert all(len(set(map(tuple, keys))) == len(keys) for keys in answer.values.values())
        assert oracle.best(oracle.matching(answer.values)) == pytest.approx(best, abs=1e-6)
