"""Beyond brute force: whole sentences against the paper's program, written directly for SciPy."""

import functools

import pytest
from scipy import optimize

import cclm
from benchmarks import formulations, opinions
from benchmarks.rephrasings import rephrasings
from tests.oracle.checks import FUZZ

SENTENCES = opinions.generated(12 * (FUZZ or 1), seed=1) + opinions.generated(12 * (FUZZ or 1), 8, seed=2)
WEIGHTS = (0.0, 0.3, 0.7, 1.0)


def optimum(program):
    rows = optimize.LinearConstraint(program.matrix, program.lower, program.upper)
    # Scaled, because SciPy has no option for HiGHS's absolute gap of 1e-6.
    scores, exact = -1000 * program.scores, {"mip_rel_gap": 0}
    result = optimize.milp(scores, constraints=rows, integrality=1, bounds=(0, 1), options=exact)
    assert result.success
    return program.constant - result.fun / 1000


@functools.cache
def optima(weight):
    return [optimum(formulations.paper(sentence, weight)) for sentence in SENTENCES]


@pytest.mark.parametrize("weight", WEIGHTS)
@pytest.mark.parametrize("name", rephrasings())
def test_every_phrasing_has_the_papers_optimum(name, weight):
    phrasing = rephrasings()[name]
    params = phrasing.translate({"entity_weight": weight})
    answers = cclm.parse(phrasing.text).solve_many(phrasing.translate(SENTENCES), params=params)
    assert {answer.status for answer in answers} == {"optimal"}
    assert [answer.objective for answer in answers] == pytest.approx(optima(weight), abs=1e-6)


@pytest.mark.parametrize("weight", (0.3, 0.7))
def test_cvxpy_has_the_papers_optimum(weight):
    answers = cclm.load("opinion").solve_many(SENTENCES, params={"entity_weight": weight}, solver="cvxpy")
    assert [answer.objective for answer in answers] == pytest.approx(optima(weight), abs=1e-6)


def test_a_document_is_worth_the_sum_of_its_sentences():
    answer = cclm.load("opinion").solve(opinions.document(SENTENCES), params={"entity_weight": 0.3})
    assert answer.objective == pytest.approx(sum(optima(0.3)), abs=1e-6)


def test_answers_do_not_depend_on_the_number_of_jobs():
    # At weight 1 links are worth nothing, so there are many equal optima to choose among.
    solve = functools.partial(cclm.load("opinion").solve_many, 30 * SENTENCES, params={"entity_weight": 1})
    assert [answer.to_dict() for answer in solve(n_jobs=2)] == [answer.to_dict() for answer in solve()]


def test_the_benchmarks_two_formulations_agree():
    tightened = [optimum(formulations.tightened(sentence, 0.3)) for sentence in SENTENCES]
    assert tightened == pytest.approx(optima(0.3), abs=1e-6)
