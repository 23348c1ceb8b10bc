"""The example files for training, against enumeration."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp, softmax

import cclm

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("places", [1, 2])
def test_the_probability_of_every_sum(places):
    scores = np.random.default_rng(0).normal(size=(2, places, 10))
    powers, sums = 10 ** np.arange(places), np.arange(2 * 10**places - 1)
    digits = sums[:, None] // powers % 10
    each = np.exp(log_softmax(scores, -1)[:, range(places), digits[: 10**places]].sum(-1))
    carry = np.full(digits.shape, -1)
    carry[:, -1] = sums // 10**places
    batch = cclm.load(EXAMPLES / "digit-sums.cclm").batch({"score": np.tile(scores, (len(sums), 1, 1, 1))})
    found = batch.log_prob({"total": np.eye(10)[digits], "carry": carry})
    assert np.exp(found) == pytest.approx(np.convolve(*each))


TREE = [(1, 0, 1), (2, 0, 1), (3, 1, 1), (5, 4, 1)]
CLOSED = [
    has
    for has in itertools.product([0, 1], repeat=6)
    if all(has[c] <= has[p] for c, p, _ in [*TREE, (3, 4, 1)])
]
PATHS = [(1, 1, 0, 1, 0, 0), (1, 0, 1, 0, 0, 0), (0, 0, 0, 0, 1, 1)]
PATHS += [(1, 0, 0, 0, 0, 0), (1, 1, 0, 0, 0, 0), (0, 0, 0, 0, 1, 0)]


@pytest.mark.parametrize(
    ("edges", "one_path", "answers"), [([*TREE, (3, 4, 1)], 0, CLOSED), (TREE, 1, PATHS)]
)
def test_a_hierarchy(edges, one_path, answers):
    scores, answers = np.random.default_rng(0).normal(size=6), np.array(answers)
    spec = cclm.load(EXAMPLES / "hierarchy.cclm")
    batch = spec.batch({"score": scores[None], "parent": edges}, {"one_path": one_path})
    assert batch.log_partition()[0] == pytest.approx(logsumexp(answers @ scores))
    assert batch.marginals()["has"][0] == pytest.approx(softmax(answers @ scores) @ answers)
