"""Chains against Viterbi and forward-backward, in every wording."""

import numpy as np
import pytest

import cclm
from cclm.compiler.plan import Plan
from cclm.inference import shapes
from cclm.solvers import default
from tests.batches.chains import WORDINGS, chain, forward, forward_backward, transition_table

each_wording = pytest.mark.parametrize("wording", WORDINGS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@each_wording
def test_a_ragged_batch(wording, rng):
    scores, transitions, lengths = rng.normal(size=(6, 7, 4)), rng.normal(size=(4, 4)), [7, 1, 3, 3, 7, 2]
    transitions[0, 1] = -np.inf
    arrays = {"Token": lengths, "score": scores, "transition": transition_table(wording, transitions, 7)}
    batch = chain(wording, 4).batch(arrays)
    best, marginals, partitions = batch.best(), batch.marginals()["tag"], batch.log_partition()
    for number, length in enumerate(lengths):
        own = scores[number, :length]
        path = best["tag"][number, :length].argmax(axis=1)
        assert best.objective[number] == pytest.approx(forward(own, transitions, np.max)[-1].max())
        assert best.objective[number] == pytest.approx(
            own[range(length), path].sum() + transitions[path[:-1], path[1:]].sum()
        )
        partition, expected = forward_backward(own, transitions)
        assert partitions[number] == pytest.approx(partition)
        assert marginals[number, :length] == pytest.approx(expected)
        assert not marginals[number, length:].any() and not best["tag"][number, length:].any()


@each_wording
@pytest.mark.parametrize("has_viterbi", [True, False])
def test_a_large_chain_needs_no_search(wording, has_viterbi, rng, monkeypatch):
    monkeypatch.setattr(default, "search", None)
    if not has_viterbi:
        monkeypatch.setattr(Plan, "pairwise", None)
    scores, transitions = rng.normal(size=(40, 15)), rng.normal(size=(15, 15))
    instance = {"Token": 40, "score": scores, "transition": transition_table(wording, transitions, 40)}
    answer = chain(wording, 15).solve(instance)
    assert answer.objective == pytest.approx(forward(scores, transitions, np.max)[-1].max())


def test_probabilities_are_stable_over_5000_tokens(rng):
    scores, transitions = 300 * rng.normal(size=(5000, 3)), 300 * rng.normal(size=(3, 3))
    batch = chain("products", 3).batch({"score": scores[None], "transition": transitions})
    partition, expected = forward_backward(scores, transitions)
    assert batch.log_partition()[0] == pytest.approx(partition, rel=1e-12)
    assert batch.marginals()["tag"][0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("types", [2, 10])
def test_bio(types, rng):
    tags = ["O", *(f"{kind}{k}" for k in range(types) for kind in "BI")]
    spec = cclm.parse(f"""
set Tag = {{{", ".join(tags)}}}
set Token
data begun_by[Tag, Tag] = {{{", ".join(f"(I{k}, B{k})" for k in range(types))}}}
potential score[Token, Tag]
var tag over score
maximize score @ tag
constraint bio:
    for t in Token: sum(tag[t, z] for z in Tag) == 1
    for t in Token, (i, b) in begun_by: tag[t, i] -> tag[t - 1, b] or tag[t - 1, i]
""")
    allowed = np.array([[b[0] != "I" or a[1:] == b[1:] for b in tags] for a in tags])
    scores = rng.normal(size=(6, len(tags)))
    start = scores + np.where((np.arange(6) > 0)[:, None] | allowed[0], 0, -1e4)
    expected = forward_backward(start, np.where(allowed, 0, -1e4))[1]
    assert spec.batch({"score": scores}).marginals()["tag"][0] == pytest.approx(expected)


def test_a_shape_is_grounded_once_and_kept_in_bounded_memory(rng, monkeypatch):
    made, original = [], shapes.Shape.__init__
    monkeypatch.setattr(shapes.Shape, "__init__", lambda *given: made.append(original(*given)))
    monkeypatch.setattr(shapes, "CACHE_BYTES", 200_000)
    spec = chain("products", 3)

    def solve(length, weight=1):
        arrays = {"score": rng.normal(size=(2, length, 3)), "transition": rng.normal(size=(3, 3))}
        return spec.batch(arrays, {"weight": weight}).best()

    solve(5), solve(5), solve(5, weight=2)
    assert len(made) == 1
    for length in [*range(6, 20), 5]:
        solve(length)
    assert len(made) == 16


@pytest.mark.parametrize("most", [2, 6, 60])
@pytest.mark.parametrize("wording", ["products", "sums"])
def test_a_large_chain_with_a_count(wording, most, rng):
    spec = cclm.parse(f"{chain(wording, 8).source}\nconstraint few: sum(tag[t, z0] for t in Token) <= {most}")
    scores, transitions = rng.normal(size=(60, 8)) + np.eye(8)[0], rng.normal(size=(8, 8))
    # The same chain, over pairs of a count so far and a tag.
    counts, tags = np.divmod(np.arange(8 * (most + 1)), 8)
    steps = np.where(counts[:, None] + (tags == 0) == counts, transitions[tags[:, None], tags], -1e6)
    paired = scores[:, tags]
    paired[0, counts != (tags == 0)] = -1e6
    answer = spec.solve(
        {"Token": 60, "score": scores, "transition": transition_table(wording, transitions, 60)}
    )
    assert (answer.status, answer.objective) == (
        "optimal",
        pytest.approx(forward(paired, steps, np.max)[-1].max()),
    )
