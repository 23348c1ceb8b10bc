import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cclm
from tests.analysis.brute import assert_minimal_conflict, grounds, random_formula
from tests.oracle.checks import assert_optimal, examples
from tests.oracle.generator import cases


def row_of(decision):
    return decision.variable, (*decision.key, decision.value) if hasattr(decision, "value") else decision.key


def close(number):
    return pytest.approx(number, abs=1e-6)


@examples(90)
@given(cases(feasible_percent=0, numeric=None))
def test_a_conflict_is_infeasible_and_feasible_without_any_one_statement(case):
    spec = cclm.parse(case.text)
    for instance, oracle in zip(case.instances, case.oracles):
        explanation = spec.explain(instance, params=case.params)
        assert ("conflict" in explanation.to_dict()) == (oracle.best() is None)
        if oracle.best() is None:
            assert_minimal_conflict(oracle, explanation.conflict)


@examples(90)
@given(cases(max_instances=1, feasible_percent=100, numeric=None), st.randoms())
def test_why_not_gives_the_loss_or_the_statements_that_forbid_the_formula(case, random):
    spec, (instance,), (oracle,) = cclm.parse(case.text), case.instances, case.oracles
    text, holds = random_formula(random, case, oracle)
    for formula, mask in (text, holds), (f"not ({text})", ~holds):
        why = spec.explain(instance, formula, case.params)
        if oracle.best(mask) is None:
            assert_minimal_conflict(oracle, why.conflict, mask if oracle.best() is not None else True)
            continue
        assert why.loss == close(abs(oracle.best() - oracle.best(mask)))
        assert oracle.best(mask & oracle.matching(why.values)) == close(oracle.best(mask))
        assert sum(share.value for share in why.shares) == close(-oracle.sign * why.loss)
        before, after = ({(n, k) for n in v for k in v[n]} for v in (why.answer.values, why.values))
        assert set(map(row_of, why.added)) == after - before
        assert set(map(row_of, why.removed)) == before - after


@examples(90)
@given(cases(numeric=None), st.sampled_from([1, 2, 5, 12, 40]))
def test_the_k_best_and_the_confidences_equal_brute_force(case, k):
    spec = cclm.parse(case.text)
    ranked = spec.top_many(case.instances, k, case.params, confidence=True)
    for instance, oracle, answers in zip(case.instances, case.oracles, ranked, strict=True):
        assert_optimal(answers[0], oracle)
        assert answers[0].values == spec.solve(instance, case.params).values
        assert [answer.rank for answer in answers] == list(range(1, len(answers) + 1))
        if oracle.best() is None:
            assert len(answers) == 1
            continue
        objectives = [answer.objective for answer in answers]
        assert objectives == close([objective for objective, _ in oracle.ranking()[:k]])
        assert objectives == sorted(objectives, key=lambda objective: -oracle.sign * objective)
        assert len({repr(answer.values) for answer in answers}) == len(answers)
        for answer in answers:
            assert oracle.best(oracle.matching(answer.values)) == close(answer.objective)
        for name, keys in answers[0].values.items():
            if name in case.spec.integers:
                assert name not in answers[0].confidence
                continue
            flipped = [oracle.best(~oracle.tables[name][key]) for key in keys]
            losses = [math.inf if best is None else abs(oracle.best() - best) for best in flipped]
            assert answers[0].confidence[name] == close(dict(zip(keys, losses)))


@examples(90)
@given(cases(max_instances=1, feasible_percent=100, numeric=None))
def test_shares_sum_to_the_objective_and_an_overruling_names_what_its_change_breaks(case):
    (instance,), (oracle,) = case.instances, case.oracles
    if oracle.best() is None:
        return
    reasons = cclm.parse(case.text).explain(instance, params=case.params)
    assert sum(share.value for share in reasons.shares) == close(oracle.best())
    if any(name.startswith("_") for name in case.spec.variables):
        return  # the values of helpers are not shown, so the assignment is not known
    (best,) = np.flatnonzero(oracle.matching(reasons.answer.values))
    broken = [statement for statement in oracle.statements if not statement.holds[best]]
    assert set(map(id, grounds(oracle, reasons.penalised))) == set(map(id, broken))
    for share in reasons.shares:
        if share.kind == "penalty":
            paid = sum(statement.penalty for statement in broken if statement.constraint == share.name)
            assert share.value == close(-oracle.sign * paid)
    for overruling in reasons.overruled:
        values = {name: set(rows) for name, rows in reasons.answer.values.items()}
        for name, row in map(row_of, filter(None, (overruling.preferred, overruling.chosen))):
            values[name] ^= {row}
        (changed,) = np.flatnonzero(oracle.matching(values))
        newly = [s for s in oracle.statements if s.holds[best] and not s.holds[changed]]
        assert set(map(id, grounds(oracle, overruling.rules))) == set(map(id, newly))


@examples(90)
@given(cases(feasible_percent=50, numeric=None), st.randoms())
def test_check_counts_the_statements_and_those_that_a_whole_gold_answer_breaks(case, random):
    statements, fallible, broken, broken_in, instances = Counter(), Counter(), Counter(), Counter(), []
    for instance, oracle in zip(case.instances, case.oracles):
        truth = random.randrange(len(oracle.assignments))
        gold = {name: oracle.rows(name, truth) for name in case.spec.variables}
        instances.append({**instance, "gold": gold})
        statements.update(s.constraint for s in oracle.statements)
        fallible.update(s.constraint for s in oracle.statements if not s.holds.all())
        broken.update(names := [s.constraint for s in oracle.statements if not s.holds[truth]])
        broken_in.update(set(names))
    for name, rule in cclm.parse(case.text).check(instances, case.params).rules.items():
        assert (rule.statements, rule.broken, rule.broken_in) == (
            statements[name],
            broken[name],
            broken_in[name],
        )
        assert fallible[name] <= rule.fallible <= rule.statements


@examples(90)
@given(cases(max_instances=1, feasible_percent=70, numeric=None), st.randoms())
def test_gold_that_leaves_variables_out_breaks_only_what_no_values_of_them_keep(case, random):
    (instance,), (oracle,) = case.instances, case.oracles
    truth, name = random.randrange(len(oracle.assignments)), random.choice(list(case.spec.variables))
    gold = {name: oracle.rows(name, truth)}
    survey, fits = (
        cclm.parse(case.text).check([{**instance, "gold": gold}], case.params),
        oracle.matching(gold),
    )
    assert survey.unreachable == (oracle.best(fits) is None)
    for rule in survey.rules.values():
        for example in (example for line in rule.lines for example in line.examples if not rule.soft):
            assert_minimal_conflict(oracle, example.statements, fits)
    if not survey.unreachable:
        soft = sum((~s.holds for s in oracle.statements if s.penalty is not None), np.zeros(len(fits)))
        assert sum(rule.broken for rule in survey.rules.values()) == soft[fits & oracle.feasible].min()
