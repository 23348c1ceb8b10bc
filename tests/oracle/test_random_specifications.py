import random
import re

import numpy as np
import pytest
from hypothesis import given

import cclm
from cclm.language.typed import Aggregate, Operation, is_piecewise, walk
from tests.oracle.checks import assert_optimal, examples
from tests.oracle.generator import cases, random_case


@examples(120)
@given(cases())
def test_the_default_solver_agrees_with_brute_force_alone_and_in_a_batch(case):
    spec = cclm.parse(case.text)
    batch = spec.solve_many(case.instances, params=case.params)
    assert len(batch) == len(case.instances)
    for instance, oracle, answer in zip(case.instances, case.oracles, batch):
        assert_optimal(answer, oracle)
        alone = spec.solve(instance, params=case.params)
        assert_optimal(alone, oracle)
        assert (alone.id, alone.values) == (answer.id, answer.values)


@examples(40)
@given(cases())
def test_cvxpy_agrees_with_brute_force(case):
    batch = cclm.parse(case.text).solve_many(case.instances, params=case.params, solver="cvxpy")
    for oracle, answer in zip(case.oracles, batch, strict=True):
        assert_optimal(answer, oracle)


@pytest.mark.parametrize("solver", ["highs", "cvxpy"])
@examples(60)
@given(cases(numeric=True))
def test_integers_min_max_and_abs_agree_with_brute_force(solver, case):
    batch = cclm.parse(case.text).solve_many(case.instances, params=case.params, solver=solver)
    for oracle, answer in zip(case.oracles, batch, strict=True):
        assert_optimal(answer, oracle)


def test_numeric_cases_need_every_kind_of_numeric_column():
    specs = [cclm.parse(random_case(random.Random(seed), numeric=True).text).checked for seed in range(30)]
    rules = [one.formula for spec in specs for rule in spec.constraints.values() for one in rule.statements]
    rules += [spec.objective.value for spec in specs if spec.objective]
    found = {(type(node), node.operator) for rule in rules for node in walk(rule) if is_piecewise(node)}
    assert found == {(Operation, name) for name in ("min", "max", "abs", "when")} | {
        (Aggregate, "min"),
        (Aggregate, "max"),
    }


@pytest.fixture(scope="module")
def sample():
    return [random_case(random.Random(seed)) for seed in range(100)]


def test_most_cases_are_feasible_and_their_rules_change_the_optimum(sample):
    oracles = [oracle for case in sample for oracle in case.oracles]
    feasible = [oracle for oracle in oracles if oracle.best() is not None]
    binding = [
        o for o in feasible if o.sign * o.best() < np.max(o.sign * o.value(o.spec.objective, {})) - 1e-9
    ]
    assert 0.7 < len(feasible) / len(oracles) < 0.97
    assert len(binding) / len(oracles) > 0.35


def test_cases_cover_the_language(sample):
    text = "".join(case.text for case in sample)
    features = r"acyclic\( overlaps\( contains\( abs\( min\( max\( def penalty minimize <-> != \s/\s not\sin"
    features += r" symmetric -\s1\)\.  \.word \.color \n\s+if\s var\s_z data\sfact \*\s\("
    assert [feature for feature in features.split() if not re.search(feature, text)] == []
