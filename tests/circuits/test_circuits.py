"""Circuits against enumeration of their rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from cclm.solvers.circuits import semirings
from cclm.solvers.circuits.compilation import compile_circuit
from cclm.solvers.circuits.factors import find_factors
from tests.oracle.checks import examples
from tests.solving.test_reductions import answers, chain, program_of, programs


def steps(seed, tags, length):
    """A chain whose steps, some of them missing, are tied to the tags by sums; and a rule between tags."""
    rng = np.random.default_rng(seed)
    tag = 2 + 2 * np.arange(length * tags).reshape(length, tags)
    present = rng.random((length - 1, tags, tags)) < 0.8
    step = np.where(present, tag.max() + 2 * present.cumsum().reshape(present.shape), 0)
    sums = [list(options) for options in tag]
    for t, z in np.ndindex(length - 1, tags):
        sums += [
            [*filter(None, step[t, z]), tag[t, z] ^ 1],
            [*filter(None, step[t, :, z]), tag[t + 1, z] ^ 1],
        ]
    rows = [(dict.fromkeys(each, 1), 1) for each in sums]
    rows += [(dict.fromkeys(np.array(each) ^ 1, 1), len(each) - 1) for each in sums]
    rows = [row for row in rows if rng.random() < 0.93]
    rows.append(({tag[0, 0] ^ rng.integers(2): 1, tag[1, 1] ^ rng.integers(2): 1}, 1))
    return program_of(rng.normal(size=tag.size + present.sum()), rows)


seeds = st.integers(0, 2**32)
any_program = (
    programs
    | st.builds(chain, seeds, st.just(2), st.integers(2, 3), st.sampled_from([0.8, 0.95, 1]))
    | st.builds(steps, seeds, st.just(2), st.integers(2, 3))
)


@examples(400)
@given(any_program, seeds, st.booleans())
def test_every_pass_equals_enumeration(program, seed, observed):
    width, rng = len(program.scores), np.random.default_rng(seed)
    circuit, points = compile_circuit(program.rows, width, 10**7), answers(program.rows, width)
    points = points[points[:, 0] == 1]  # it carries the constant
    own, direction = rng.normal(size=(2, 1, width))
    evidence = semirings.NO_EVIDENCE
    if observed:
        evidence = rng.choice(np.int8([0, 1, -1]), (1, width), p=[0.8, 0.1, 0.1]) * (np.arange(width) > 0)
        points = points[((2 * points - 1) * evidence >= 0).all(axis=1)]
    weights = semirings.Weights(program.scores, np.arange(width), own, evidence)
    scores = points @ (program.scores + own[0])
    (top,), (answer,) = semirings.best(circuit, weights)
    (log_partition,), (marginals,) = circuit.marginals(weights)
    if not len(points):
        assert top == log_partition == -np.inf
        return
    assert top == pytest.approx(scores.max())
    assert answer.tolist() == points[scores.argmax()].tolist()
    assert log_partition == pytest.approx(logsumexp(scores))
    assert marginals == pytest.approx(softmax(scores) @ points)
    covariance = (points - marginals).T @ ((points - marginals) * softmax(scores)[:, None])
    assert circuit.covariances(weights, direction)[0] == pytest.approx(covariance @ direction[0])
    assert set(map(tuple, circuit.sample(weights, 5, 1)[1][0])) <= set(map(tuple, points))


@pytest.mark.parametrize("program", [chain(0, 5, 4), steps(3, 2, 2)])
def test_pairs_become_tables(program):
    assert len(find_factors(program.rows, len(program.scores))[1].groups)


def test_a_chain_grows_with_its_length():
    short, long = (chain(0, 4, length) for length in (20, 200))
    sizes = [len(compile_circuit(each.rows, len(each.scores), 10**7).edges) for each in (short, long)]
    assert sizes[1] <= 11 * sizes[0] <= 11 * 20 * (4 * 4 + 4)


def test_a_count_grows_with_its_items_times_its_bound():
    program = program_of(np.ones(500), [(dict.fromkeys(range(2, 1002, 2), 1), 5)])
    assert len(compile_circuit(program.rows, 501, 10**7).edges) <= 2 * 500 * 6


def test_a_tangle_is_given_up():
    rng = np.random.default_rng(0)
    pairs = [(dict.fromkeys(2 + 2 * rng.choice(300, 2, replace=False), 1), 1) for _ in range(900)]
    assert compile_circuit(program_of(np.ones(300), pairs).rows, 301, 10**6) is None
