"""Rewording a specification, or simplifying it, changes no optimum."""

import random

import pytest

import cclm
from benchmarks import rewordings
from benchmarks.measuring import ROOT
from cclm.inference.problem import Problem

BUNDLED = sorted(path.stem for path in (ROOT / "constraints").glob("*.cclm"))


def as_written(spec, instances):
    """The optima from the user's own statements, with every column."""
    problem = Problem(spec.plan, list(map(spec.instance, instances)), spec.settings())
    return [answer.objective for answer in problem.answers(problem.solve())]


def program_of(spec, instances):
    checked = list(map(spec.instance, instances))
    return Problem(spec.plan.simplified, checked, spec.settings(), pruned=True).program


def random_instances(spec, count=6):
    return [rewordings.filled(spec.checked, {}, random.Random(seed)) for seed in range(count)]


@pytest.mark.parametrize("name", BUNDLED)
def test_every_rewording_has_the_same_optima(name):
    spec = cclm.load(name)
    instances = random_instances(spec)
    optima = as_written(spec, instances)
    assert any(optima)
    for names in rewordings.mixtures(3):
        other = cclm.Spec(rewordings.reworded(spec.checked, names))
        found = [
            answer.objective and other.plan.sign * answer.objective for answer in other.solve_many(instances)
        ]
        assert found == pytest.approx(optima), names


@pytest.mark.parametrize("name", ["opinion", "relations", "roles", "citations"])
def test_all_rewordings_at_once_give_no_larger_a_program(name):
    spec = cclm.load(name)
    instances = random_instances(spec)
    bundled = program_of(spec, instances)
    other = program_of(cclm.Spec(rewordings.reworded(spec.checked, list(rewordings.REWORDINGS))), instances)
    assert len(other.scores) <= len(bundled.scores)
    assert len(other.rows.literals) <= len(bundled.rows.literals)


HEAD = """
set Kind = {a, b, c}
set Few = {a, b}
set Item(start: int, end: int)
data fits[Kind, Kind] = {(a, a), (a, b), (b, c)}
potential p[Item, Kind]
potential q[Item, Item]
var x over p
var y over q
maximize p @ x + q @ y
constraint rule:
"""
ONE_KIND = "for i in Item: sum(x[i, k] for k in Kind) <= 1"
SIGNATURE = "for (i, j) in y: y[i, j] -> any(x[i, k] and x[j, m] for k in Kind, m in Kind if fits[k, m])"
NEAR_MISSES = [
    [SIGNATURE],
    [SIGNATURE, ONE_KIND],
    [SIGNATURE, ONE_KIND.replace("Kind", "Few")],
    [SIGNATURE, ONE_KIND.replace("Item:", "Item if i > 1:")],
    ["for i in Item, j in Item if i != j: not (x[i, a] and x[j, b])"],
    ["for i in Item, j in Item if i != j and i.start < j.end: not (x[i, a] and x[j, a])"],
    ["for i in Item, j in Item if i < j and i > 1: not (x[i, a] and x[j, a])"],
    ["for i in Item, j in Item: not (x[i, a] and x[j, a])"],
    ["for i in Item, j in Item if i != j: x[i, a] or x[j, a]"],
    ["for i in Item, j in Item, k in Kind, m in Kind if i != j: not (x[i, k] and x[j, m])"],
    ["for i in Item, j in Item, k in Kind, m in Kind if i != j and k < m: not (x[i, k] and x[j, m])"],
    ["for k in Few: sum(x[i, m] for (i, m) in x if m == k) >= 4"],
    ["for m in Kind: sum(x[i, k] for i in Item, k in Few if k == m) <= 1"],
    ["for i in Item: x[i, a] + x[i, b] != 1", "for i in Item: x[i, c] - y[i, i] == 0"],
    ["for i in Item: -2 * x[i, a] <= -x[i, b] - x[i, c]"],
    ["for i in Item if i > 2: 0.5 * x[i, a] >= 0.5000000001 * x[i, b]"],
    ["for i in Item, j in Item if i < j and j < i: not (x[i, a] and x[j, a])"],
    ["for i in Item: x[i, a] -> all((j != i) * j.end for j in Item)"],
    ["for i in Item: x[i, a] -> any((j > i) * j.end for j in Item)"],
    ["for i in Item: (i > 0) * i.end"],
]


@pytest.mark.parametrize("statements", NEAR_MISSES, ids=range(len(NEAR_MISSES)))
def test_rules_that_are_nearly_a_known_form_keep_their_meaning(statements):
    spec = cclm.parse(HEAD + "".join(f"    {line}\n" for line in statements))
    instances = random_instances(spec, 12)
    assert [answer.objective for answer in spec.solve_many(instances)] == pytest.approx(
        as_written(spec, instances)
    )


def test_a_number_in_a_rule_about_pairs_counts_as_true_once():
    spec = cclm.parse(HEAD + "    for i in Item, j in Item if i != j: not i.start or not j.start\n")
    one, two = ([{"start": start, "end": 9} for start in starts] for starts in ([0, 5], [1, 5]))
    answers = spec.solve_many([{"Item": items, "p": [], "q": []} for items in (one, two)])
    assert [answer.status for answer in answers] == ["optimal", "infeasible"]


def test_a_key_that_no_rule_needs_gets_no_row_if_its_score_is_negative():
    spec = cclm.parse(HEAD + "    for (i, j) in y: y[i, j] -> x[i, a]\n")
    items = [{"start": 0, "end": 1}] * 2
    instance = {"Item": items, "p": [[0, "a", -1], [1, "a", -1]], "q": [[0, 1, 3], [1, 0, -1], [1, 1, -2]]}
    assert len(program_of(spec, [instance]).rows.bounds) == 1
    assert spec.solve(instance).values == {"x": [(0, "a")], "y": [(0, 1)]}
