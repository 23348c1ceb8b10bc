"""Circuits against enumeration of their rows."""

import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logsumexp, softmax

import cclm
from benchmarks.opinions import generated
from cclm.ilp.program import NO_ROWS
from cclm.ilp.verification import Verifier
from cclm.solvers.circuits import compilation, ordering, semirings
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


def as_one_sweep(is_so=True):
    """Takes the tree for a swept tangle, so that any program that fits becomes a diagram."""

    def tree(*given):
        return ordering.pseudo_tree(*given)._replace(is_swept=is_so, is_tangle=is_so)

    return mock.patch.object(compilation, "pseudo_tree", tree)


def linked(seed):
    """Two groups of three, and columns that imply their options, under random clauses and counts."""
    rng = np.random.default_rng(seed)
    groups, links = 2 + 2 * np.arange(6).reshape(2, 3), 14 + 2 * np.arange(5)
    rows = [row for each in groups for row in [(dict.fromkeys(each, 1), 1), (dict.fromkeys(each ^ 1, 1), 2)]]
    rows += [
        ({link: 1, rng.choice(each) ^ 1: 1}, 1) for link in links for each in groups[rng.random(2) < 0.7]
    ]
    for size in rng.integers(2, 6, rng.integers(7)):
        literals = rng.choice(np.append(groups, links), size, replace=False) ^ (rng.random(size) < 0.4)
        rows.append((dict.fromkeys(literals, 1), rng.integers(size // 2, size)))
    return program_of(rng.normal(size=11), rows)


seeds = st.integers(0, 2**32)
any_program = (
    programs
    | st.builds(linked, seeds)
    | st.builds(chain, seeds, st.just(2), st.integers(2, 3), st.sampled_from([0.8, 0.95, 1]))
    | st.builds(steps, seeds, st.just(2), st.integers(2, 3))
)


@examples(400)
@given(
    any_program, seeds, st.booleans(), st.sampled_from([1, 2, 7]), st.sampled_from([1, 100]), st.booleans()
)
def test_every_pass_equals_enumeration(program, seed, observed, count, spread, swept):
    """Several instances share lanes, and there they differ in magnitude, masks and evidence."""
    width, rng = len(program.scores), np.random.default_rng(seed)
    with as_one_sweep(swept):
        circuit, every = compile_circuit(program.rows, width, 10**7), answers(program.rows, width)
    every = every[every[:, 0] == 1]  # it carries the constant
    own, directions = rng.normal(size=(2, count, width))
    own = np.where(rng.random(own.shape) < 0.03, -np.inf, spread * own)
    evidence = (
        rng.choice(np.int8([0, 1, -1]), own.shape, p=[0.8, 0.1, 0.1]) * (np.arange(width) > 0) * observed
    )
    weights = semirings.Weights(program.scores, np.arange(width), own, evidence[: count * observed])
    (tops, best), (log_partitions, marginals) = circuit.best(weights), circuit.marginals(weights)
    covariances, samples = circuit.covariances(weights, directions), circuit.sample(weights, 5, 1)[1]
    log_probs, gradient = circuit.gradient(weights, np.arange(count) + 1.0, relative=True)
    for k in range(count):
        allowed = every[~every[:, own[k] == -np.inf].any(axis=1)]
        all_scores = allowed @ (program.scores + np.nan_to_num(own[k], neginf=0))
        agrees = ((2 * allowed - 1) * evidence[k] >= 0).all(axis=1)
        points, scores = allowed[agrees], all_scores[agrees]
        if not len(points):
            assert tops[k] == log_partitions[k] == log_probs[k] == -np.inf
            continue
        assert tops[k] == pytest.approx(scores.max())
        assert best[k].tolist() == points[scores.argmax()].tolist()
        assert log_partitions[k] == pytest.approx(logsumexp(scores), rel=1e-13, abs=1e-11)
        assert marginals[k] == pytest.approx(softmax(scores) @ points, abs=1e-11)
        assert log_probs[k] == pytest.approx(logsumexp(scores) - logsumexp(all_scores), abs=1e-10)
        difference = softmax(scores) @ points - softmax(all_scores) @ allowed
        assert gradient.own[k] == pytest.approx((k + 1) * difference, abs=1e-10)
        covariance = (points - marginals[k]).T @ ((points - marginals[k]) * softmax(scores)[:, None])
        assert covariances[k] == pytest.approx(covariance @ directions[k], abs=1e-10)
        assert set(map(tuple, samples[k])) <= set(map(tuple, points))
    assert gradient.shared == pytest.approx(gradient.own.sum(axis=0), abs=1e-10)


def test_a_tiny_probability_is_exact_to_rounding():
    scores = np.column_stack([np.zeros(1001), np.linspace(-300, 30, 1001)])
    circuit = compile_circuit(NO_ROWS, 2, 100)
    found = circuit.marginals(semirings.Weights.of(scores))[1][:, 1]
    assert found == pytest.approx(expit(scores[:, 1]), rel=2e-15, abs=0)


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


@pytest.mark.parametrize("size", [64, 65])
@pytest.mark.parametrize("most", [1, 2, 63])
def test_a_diagram_counts_up_to_its_longest_row_and_no_further(size, most):
    """Four such rows fill a word."""
    rows = [(dict.fromkeys(each, 1), most) for each in 2 + 2 * np.arange(4 * size).reshape(4, size)]
    with as_one_sweep():
        circuit = compile_circuit(program_of(np.zeros(4 * size), rows).rows, 4 * size + 1, 10**7)
    (found,), _ = circuit.marginals(semirings.Weights.of(np.zeros((1, 4 * size + 1))))
    assert found == pytest.approx(4 * math.log(sum(math.comb(size, k) for k in range(most + 1))), rel=1e-12)


def test_a_tangle_is_given_up():
    rng = np.random.default_rng(0)
    pairs = [(dict.fromkeys(2 + 2 * rng.choice(300, 2, replace=False), 1), 1) for _ in range(900)]
    assert compile_circuit(program_of(np.ones(300), pairs).rows, 301, 10**6) is None


@examples(100)
@given(any_program, seeds)
def test_the_verifier_finds_just_the_answers_that_break_a_row(program, seed):
    width, rng = len(program.scores), np.random.default_rng(seed)
    verifier, every = Verifier(program.rows, width), answers(program.rows, width) > 0
    right, guess = every[every[:, 0]], np.append(True, rng.random(width - 1) < 0.4)
    assert not verifier.finds_fault(np.vstack([right, np.zeros(width, bool)]))
    assert verifier.finds_fault(np.vstack([right, guess])) == program.rows.broken_by(guess).any()


@pytest.mark.parametrize("weight", [2**13, 2**14, 2**15, 2**16, 2**40])
def test_the_verifier_is_exact_with_heavy_weights(weight):
    weights = [weight - 1, weight, weight + 1, weight + 2]
    rows = program_of(np.zeros(4), [(dict(zip([2, 4, 6, 8], weights)), 2 * weight)]).rows
    for chosen in np.ndindex(2, 2, 2, 2):
        answer = np.array([[1, *chosen]], bool)
        assert Verifier(rows, 5).finds_fault(answer) == (np.dot(chosen, weights) > 2 * weight)


@pytest.mark.parametrize("most", [1, 2])
def test_crossing_counts_have_their_known_number_of_answers(most):
    """On a board whose every row takes one mark at most, and every column `most`."""
    size = 14 // most
    board = 2 + 2 * np.arange(size * size).reshape(size, size)
    rows = [
        (dict.fromkeys(line, 1), bound) for lines, bound in [(board, 1), (board.T, most)] for line in lines
    ]
    circuit = compile_circuit(program_of(np.zeros(size * size), rows).rows, size * size + 1, 3 * 10**7)
    ways = np.polynomial.Polynomial([1, 1, 1 / 2][: most + 1]) ** size  # the exponential generating function
    count = sum(each * math.perm(size, marks) for marks, each in enumerate(ways.coef))
    assert circuit.marginals(semirings.Weights.of(np.zeros((1, size * size + 1))))[0] == pytest.approx(
        np.log(count)
    )
    assert len(circuit.edges) < 2 * size * size * (most + 1) ** size


def test_loosely_joined_parts_compile_though_their_order_by_consequence_does_not():
    """Each link needs two neighbouring groups, of which every other one is larger and so would go first."""
    sizes = np.tile([5, 3], 30)
    groups = np.split(2 + 2 * np.arange(sizes.sum()), sizes.cumsum()[:-1])
    links = 2 + 2 * sizes.sum() + 2 * np.arange(len(groups) - 1)
    rows = [(dict.fromkeys(each ^ k, 1), len(each) - 1 if k else 1) for each in groups for k in (0, 1)]
    rows += [({link: 1, groups[at + k][0] ^ 1: 1}, 1) for at, link in enumerate(links) for k in (0, 1)]
    rows += [(dict.fromkeys(links[at : at + 3], 1), 2) for at in range(len(links) - 2)]
    program, found = program_of(np.zeros(sizes.sum() + len(links)), rows), []
    for swept in True, False:
        with as_one_sweep(swept):
            circuit = compile_circuit(program.rows, len(program.scores), 10**6)
        found.append(circuit.marginals(semirings.Weights.of(program.scores[None]))[1])
    assert found[0] == pytest.approx(found[1])


def test_the_order_and_the_search_change_the_size_of_a_circuit_and_not_its_marginals(monkeypatch):
    instance, spec = generated(5)[-1], cclm.load("opinion")
    sizes, marginals = [], semirings.Circuit.marginals
    monkeypatch.setattr(
        semirings.Circuit,
        "marginals",
        lambda own, *given: sizes.append(len(own.edges)) or marginals(own, *given),
    )
    by_consequence = spec.marginals(instance)
    monkeypatch.setattr(compilation, "by_consequence", lambda *_: None)
    swept = spec.marginals(instance)
    with as_one_sweep(False):
        searched = spec.marginals(instance)
    monkeypatch.setattr(ordering, "_WIDE", np.inf)
    eliminated = spec.marginals(instance)
    assert len(set(sizes)) == 4
    assert max(sizes[:3]) < sizes[3]
    for found in by_consequence, swept, searched:
        assert found.log_partition == pytest.approx(eliminated.log_partition)
        for name in "label", "link", "unstated":
            assert found[name] == pytest.approx(eliminated[name])
