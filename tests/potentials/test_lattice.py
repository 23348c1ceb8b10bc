"""The chain's algorithms against a list of all its paths."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from cclm.potentials import spans_up_to
from cclm.potentials.lattice import Lattice


@st.composite
def lattices(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    tokens, tags, spread = (
        draw(st.integers(1, 4)),
        draw(st.sampled_from([3, 5])),
        draw(st.sampled_from([0, 1, 20])),
    )
    lattice = Lattice(spread * rng.normal(size=(tokens, tags)), spread * rng.normal(size=(tags, tags)))
    return lattice.well_formed() if draw(st.booleans()) else lattice


def enumerated(lattice):
    """Each possible path with its log-probability."""
    tokens, tags = lattice.emission.shape
    scores = {
        path: sum(lattice.emission[t, tag] for t, tag in enumerate(path))
        + sum(lattice.transition[step] for step in itertools.pairwise(path))
        for path in itertools.product(range(tags), repeat=tokens)
    }
    total = logsumexp(list(scores.values()))
    return {path: score - total for path, score in scores.items() if score > -np.inf}


def has_span(path, start, end, label):
    inside = 2 * label + 2
    return path[start:end] == (inside - 1,) + (inside,) * (end - start - 1) and path[end : end + 1] != (
        inside,
    )


def chance(paths, holds):
    return sum(np.exp(score) for path, score in paths.items() if holds(path))


quick = settings(max_examples=40, deadline=None, derandomize=True)


@quick
@given(lattices())
def test_token_marginals(lattice):
    paths = enumerated(lattice)
    for (t, tag), found in np.ndenumerate(np.exp(lattice.log_marginals)):
        assert np.isclose(found, chance(paths, lambda path, t=t, tag=tag: path[t] == tag))


@quick
@given(lattices())
def test_span_marginals(lattice):
    paths, (tokens, tags) = enumerated(lattice), lattice.emission.shape
    spans = spans_up_to(tokens, tokens)
    for (a, b), row in zip(spans, np.exp(lattice.span_log_marginals(np.array(spans)))):
        expected = [
            sum(np.exp(s) for p, s in paths.items() if has_span(p, a, b, z)) for z in range(tags // 2)
        ]
        assert np.allclose(row, [*expected, sum(np.exp(s) for p, s in paths.items() if not any(p[a:b]))])


@quick
@given(lattices(), st.sampled_from([1, 3, 50]))
def test_n_best_paths_and_their_spans(lattice, count):
    paths, (tokens, tags) = enumerated(lattice), lattice.emission.shape
    found = [tuple(path) for path in lattice.n_best(count).tolist()]
    assert len(set(found)) == len(found)
    assert np.allclose([paths[path] for path in found], sorted(paths.values(), reverse=True)[:count])
    ranks = {
        (*span, label): rank
        for rank, path in reversed(list(enumerate(found)))
        for span in spans_up_to(tokens, tokens)
        for label in range(tags // 2)
        if has_span(path, *span, label)
    }
    assert {tuple(row[:3]): row[3] for row in lattice.best_spans(count).tolist()} == ranks


def test_well_formed_paths_are_the_tilings_by_spans():
    # Three tokens, each outside or in a span of one label: 13 ways, a Fibonacci number.
    assert len(Lattice(np.zeros((3, 3)), np.zeros((3, 3))).well_formed().n_best(50)) == 13


def test_a_long_chain_does_not_overflow():
    lattice = Lattice(np.random.default_rng(0).normal(size=(2000, 5)) * 50, np.eye(5)).well_formed()
    assert np.allclose(np.exp(lattice.log_marginals).sum(1), 1)


def test_no_tokens():
    lattice = Lattice(np.zeros((0, 3)), np.zeros((3, 3))).well_formed()
    assert (lattice.log_marginals.shape, lattice.best_spans(5).shape) == ((0, 3), (0, 4))
