"""Chains and trees of choices, and rules that are nearly those, against the program as it is written."""

import itertools
import random
from unittest import mock

import numpy as np
import pytest

import cclm
from benchmarks import rewordings
from cclm.analysis import explain
from cclm.compiler import inputs
from cclm.inference import solving
from cclm.support import joins
from tests.batches.chains import WORDINGS, chain, forward, transition_table
from tests.oracle.checks import FUZZ
from tests.solving.test_rewordings import as_written

HEAD = """
set Tag = {c, a, b}
set Few = {a, b}
set Token(head: Token)
param weight = 0.5
data follows[Tag, Tag] = {(a, b), (b, b), (c, a)}
potential score[Token, Tag]
potential shared[Tag, Tag]
potential transition[Token, Tag, Tag]
"""
CHOICES = [
    "for t in Token: sum(tag[t, z] for z in Tag) == 1",
    "for t in Token: sum(tag[t, z] for z in Tag) == 1",
    "for t in Token: sum(tag[t, z] for z in Tag) <= 1",
    "for t in Token, y in Tag, z in Tag if y != z: not (tag[t, y] and tag[t, z])",
]
PRODUCTS = [
    "sum(transition[t, y, z] * (tag[BEFORE, y] and tag[t, z]) for (t, y, z) in transition)",
    "weight * sum(shared[y, z] * tag[t, z] * tag[BEFORE, y] for t in Token, y in Tag, z in Tag)",
    "sum(shared[y, z] * sum(tag[BEFORE, y] and tag[t, z] for t in Token) for (y, z) in shared) / 2",
    "sum(weight * (t > 1 and tag[BEFORE, z] and tag[t, z]) - tag[t, z] for t in Token, z in Few)",
    "sum(score[t, z] * (tag[t, z] and tag[0, a]) for (t, z) in score)",
    "sum(score[t, c] * (tag[t, a] - tag[t, b] * tag[BEFORE, a]) for t in Token if score[t, c] > -9)",
]
STEP_SCORES = [
    "sum(transition[t, y, z] * step[t, y, z] for (t, y, z) in step)",
    "sum(shared[y, z] * step[t, y, z] for t in Token, y in Tag, z in Tag) - weight * step[1, a, b]",
]
FROM, INTO = "sum(step[t, z, y] for y in Tag)", "sum(step[t, y, z] for y in Tag)"
IMPLIES = "for (t, y, z) in step: step[t, y, z] -> tag[BEFORE, y] and tag[t, z]"
TIES = [
    f"for t in Token, z in Tag if t > 0: {FROM} == tag[BEFORE, z] and {INTO} == tag[t, z]",
    f"for t in Token, z in Tag if t > 0: {FROM} <= tag[BEFORE, z] and {INTO} == tag[t, z]",
    f"for t in Token, z in Tag: {FROM} == tag[BEFORE, z] and (t > 1 -> {INTO} == tag[t, z])",
    "for (t, y, z) in step: step[t, y, z] <-> tag[BEFORE, y] and tag[t, z]",
    "for t in Token, y in Tag, z in Tag if t > 0: step[t, y, z] == tag[BEFORE, y] * tag[t, z]",
    f"{IMPLIES}\n    for t in Token if t > 0: any(step[t, y, z] for y in Tag, z in Tag)",
]
NEARLY_TIES = [
    IMPLIES,
    f"for t in Token, z in Tag if t > 0: {FROM} == tag[BEFORE, z] and {INTO} >= tag[t, z]",
    f"for t in Token, z in Few if t > 0: {FROM} == tag[BEFORE, z] and {INTO} == tag[t, z]",
    f"for t in Token, z in Tag if t > 0 and z != a: {FROM} == tag[BEFORE, z] and {INTO} == tag[t, z]",
    f"for t in Token, z in Tag if t > 0: {FROM} == tag[BEFORE, z] and {FROM} == tag[t, z]",
    f"for t in Token, z in Tag if t > 0: {FROM} == tag[BEFORE, z] and {INTO} <= tag[t, z] + 1",
    "for (t, y, z) in step: step[t, y, z] <-> tag[BEFORE, y] or tag[t, z]",
    "for (t, y, z) in step: step[t, y, z] <-> tag[BEFORE, y] and not tag[t, z]",
    f"{IMPLIES}\n    any(step[t, y, z] for (t, y, z) in step)",
    f"{IMPLIES}\n    for t in Token if t > 0: any(step[t, y, z] for y in Tag, z in Tag if follows[y, z])",
    f"{IMPLIES}\n    for t in Token, z in Tag if t > 0: tag[t, z] and tag[0, a] -> {INTO} >= 1",
    f"{IMPLIES}\n    for t in Token, z in Tag if t > 0: tag[t, z] -> tag[0, a] or {INTO} >= 1",
]
SIDE_RULES = [
    "for t in Token: tag[t, b] -> tag[BEFORE, a] or tag[BEFORE, b]",
    "for t in Token, (y, z) in follows: not (tag[t - 1, y] and tag[t, z])",
    "for t in Token: 2 * tag[t, a] + 3 * tag[t - 1, c] - tag[t, b] <= 3",
    "for t in Token: tag[t, a] -> not tag[t - 2, a]",
    "for t in Token: (tag[t, a] and tag[t - 1, a]) + (tag[t, b] and tag[t - 2, b]) == 0",
    "for r in Token, s in Token, t in Token if r < s < t: tag[r, a] and tag[t, a] -> tag[s, a]",
    "sum(tag[t, c] for t in Token) <= 1",
    "not tag[0, b]",
]
STEP_RULES = ["sum(step[t, z, z] for t in Token, z in Tag) <= 1", "not step[0, a, a]"]


def random_spec(dice, ties):
    tag, step = (
        dice.choice([" over score", "[Token, Tag]"]),
        dice.choice([" over transition", "[Token, Tag, Tag]"]),
    )
    terms = ["sum(score[t, z] * tag[t, z] for (t, z) in tag)"]
    terms += dice.sample(PRODUCTS, dice.randint(not ties, 2))
    rules = [dice.choice(CHOICES), *dice.sample(SIDE_RULES + STEP_RULES * bool(ties), dice.randint(0, 2))]
    if ties:
        terms += dice.sample(STEP_SCORES, dice.randint(1, 2))
        rules.append(dice.choice(ties))
    lines = [
        f"{HEAD}var tag{tag}",
        f"var step{step}" * bool(ties),
        f"{dice.choice(['maximize', 'minimize'])} {' + '.join(terms)}",
        "constraint rules:",
        *(f"    {rule}" for rule in rules),
    ]
    return cclm.parse("\n".join(lines).replace("BEFORE", dice.choice(["t - 1", "t - 1", "t.head"])))


def random_instance(rng):
    def table(*shape):
        values = rng.normal(size=shape).round(rng.choice([0, 3]))
        values[rng.random(shape) < rng.choice([0, 0, 0.1])] = rng.choice([-np.inf, -np.inf, -1e6, -1e12])
        return np.ma.array(values, mask=rng.random(shape) < rng.choice([0, 0, 0.2]))

    size = int(rng.integers(0, 6))
    heads = [{"head": int(rng.integers(size if rng.random() < 0.2 else t or 1))} for t in range(size)]
    return {"Token": heads, "score": table(size, 3), "shared": table(3, 3), "transition": table(size, 3, 3)}


@pytest.mark.parametrize("ties", [[], TIES, NEARLY_TIES], ids=["products", "steps", "nearly steps"])
def test_optima_are_those_of_the_program_as_written(ties, monkeypatch):
    monkeypatch.setattr(inputs, "_BLOCK", 40)
    dice, rng, settled = random.Random(FUZZ), np.random.default_rng(FUZZ), []
    for _ in range(50 * (FUZZ or 1)):
        spec, instances = random_spec(dice, ties), [random_instance(rng) for _ in range(6)]
        answers = spec.solve_many(instances)
        found = np.array([answer.objective for answer in answers], float)
        expected = np.array(as_written(spec, instances), float)
        np.testing.assert_allclose(found, expected, rtol=1e-14, atol=1e-6, err_msg=spec.source)
        for instance, answer in zip(instances, answers):
            with mock.patch.object(solving, "Problem", wraps=solving.Problem) as in_full:
                assert spec.solve(instance).objective == pytest.approx(answer.objective)
            settled.append(not in_full.called)
    assert ties is NEARLY_TIES or 0.2 < np.mean(settled) < 0.9


@pytest.fixture
def only_viterbi(monkeypatch):
    monkeypatch.setattr(solving, "Problem", None)


@pytest.mark.parametrize("wording", WORDINGS)
def test_every_rewording_of_a_chain_goes_to_viterbi(wording, only_viterbi):
    rng, checked = np.random.default_rng(0), chain(wording, 4).checked
    scores, transitions = rng.normal(size=(9, 4)), rng.normal(size=(4, 4))
    transitions[0, 1] = -np.inf
    instance = {"Token": 9, "score": scores, "transition": transition_table(wording, transitions, 9)}
    for names in rewordings.mixtures(3):
        spec = cclm.Spec(rewordings.reworded(checked, names))
        best = spec.plan.sign * spec.solve(instance).objective
        assert best == pytest.approx(forward(scores, transitions, np.max)[-1].max()), names


def test_labels_on_a_tree_against_enumeration(only_viterbi):
    objective = f"maximize score @ tag + {PRODUCTS[0].replace('BEFORE', 't.head')}"
    spec = cclm.parse(f"{HEAD}var tag over score\n{objective}\nconstraint rules:\n    {CHOICES[0]}")
    rng, labellings = np.random.default_rng(0), np.array(list(itertools.product(range(3), repeat=7)))
    for _ in range(20):
        order, tokens = rng.permutation(7), np.arange(7)
        heads = order[(rng.random(7) * tokens).astype(int)][order.argsort()]
        scores, steps = rng.normal(size=(7, 3)), rng.normal(size=(7, 3, 3))
        totals = (scores[tokens, labellings] + steps[tokens, labellings[:, heads], labellings]).sum(axis=1)
        members = [{"head": head} for head in heads.tolist()]
        answer = spec.solve({"Token": members, "score": scores, "shared": [], "transition": steps})
        assert answer.objective == pytest.approx(totals.max())
        assert answer["tag"] == [(t, "cab"[z]) for t, z in enumerate(labellings[totals.argmax()])]


@pytest.mark.parametrize("wording", WORDINGS)
def test_top_and_explain_break_ties_as_solve_does(wording):
    spec, rng = chain(wording, 3), np.random.default_rng(0)
    for _ in range(4):
        scores, transitions = rng.integers(2, size=(4, 3)), rng.integers(2, size=(3, 3))
        instance = {"Token": 4, "score": scores, "transition": transition_table(wording, transitions, 4)}
        answer = spec.solve(instance)
        assert spec.top(instance, 2)[0].values == spec.explain(instance).answer.values == answer.values


def test_the_limit_on_bindings_holds_for_a_chain(monkeypatch):
    monkeypatch.setattr(joins, "MAX_BINDINGS", 500)
    monkeypatch.setattr(inputs, "_BLOCK", 4)
    instance = {"Token": 40, "score": np.ones((40, 4)), "transition": np.ones((4, 4))}
    with pytest.raises(cclm.Error, match="a loop in the objective has more than 500 bindings"):
        chain("products", 4).solve(instance)


@pytest.mark.parametrize(
    ("term", "rule", "message"),
    [
        ("0", "sum(step[t, y, z] / follows[y, z] for (t, y, z) in step) <= 9", "divides by zero"),
        ("0", "for (t, y, z) in step: step[t, y, z] -> (t - 1).head >= 0", "at a position outside Token"),
        ("0", "for (t, y, z) in step if log(follows[y, z] - 0.5) > 0: not step[t, y, z]", "the log of -0.5"),
        ("0", "for (t, y, z) in step: step[t, y, z] -> tag[t, z] >= transition[t, y, z]", "a masked score"),
        ("sum((1 - transition[0, y, z]) * step[0, y, z] for y in Few, z in Tag)", "true", "a masked score"),
        ("sum(-1e60 * (1e60 * step[0, y, z]) for y in Tag, z in Tag)", "true", "larger than the limit"),
    ],
)
def test_an_error_at_a_step_that_the_answer_does_not_take(term, rule, message):
    variables, rules = "var tag over score\nvar step over transition", [CHOICES[0], TIES[3], rule]
    lines = [f"{HEAD}{variables}\nmaximize score @ tag + {term}\nconstraint rules:", *rules]
    spec = cclm.parse("\n    ".join(lines).replace("BEFORE", "t - 1"))
    scores, transitions = np.tile([0, 0, 1], (3, 1)), np.zeros((3, 3, 3))
    transitions[0, 1, 1] = -np.inf
    with pytest.raises(cclm.Error, match=message):
        spec.solve({"Token": [{"head": 0}] * 3, "score": scores, "shared": [], "transition": transitions})


def test_a_factor_with_a_loop_is_not_computed_for_each_pair(monkeypatch):
    sizes, total = [], inputs.totals
    monkeypatch.setattr(inputs, "totals", lambda *given: sizes.append(len(given[0])) or total(*given))
    mean = f"maximize ({PRODUCTS[1].replace('BEFORE', 't - 1')}) / sum(1 for t in Token)"
    spec = cclm.parse(f"{HEAD}var tag[Token, Tag]\n{mean}\nconstraint rules:\n    {CHOICES[0]}")
    answer = spec.solve({"Token": [{"head": 0}] * 20, "score": [], "shared": np.eye(3), "transition": []})
    assert answer.objective == pytest.approx(0.5 * 19 / 20)
    assert max(sizes) == 20


@pytest.mark.parametrize("wording", WORDINGS)
def test_large_scores_along_a_chain_do_not_swamp_the_small(wording, only_viterbi):
    spec, rng = chain(wording, 3), np.random.default_rng(0)
    scores, transitions = (rng.integers(-1000, 1000, size=(rows, 3)) / 2**20 for rows in (1000, 3))
    table = transition_table(wording, transitions, 1000)
    answer = spec.solve({"Token": 1000, "score": scores - 1e9, "transition": table})
    tags = [int(tag[1:]) for _, tag in answer["tag"]]
    found = scores[range(1000), tags].sum() + transitions[tags[:-1], tags[1:]].sum()
    assert found == forward(scores, transitions, np.max)[-1].max()


def test_explain_goes_to_viterbi_under_a_time_limit_too(monkeypatch):
    monkeypatch.setattr(explain, "optimise", None)
    spec, scores = chain("products", 3), np.zeros((4, 3))
    instance = {"Token": 4, "score": scores, "transition": 1 - np.eye(3)}
    answer = spec.explain(instance, time_limit=60).answer
    assert (answer.status, answer.objective) == ("optimal", 3)
    assert answer.values == spec.solve(instance, time_limit=60).values
