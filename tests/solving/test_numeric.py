"""Numeric variables beyond the brute-force oracle's reach: floats, large bounds, and what is refused."""

import numpy as np
import pytest
from scipy.optimize import milp

import cclm
from benchmarks import fair_reviews
from benchmarks.mixed_programs import FAMILIES
from cclm import solvers
from tests.analysis.test_export import assert_exports

SHOP = """
set Item
data stock[Item]
potential price[Item]
var sold over price: int in 0..stock
var slack: float in 0..100
var open
maximize price @ sold - 2 * slack - 3 * open
constraint room:
    sum(sold[i] for i in Item) <= 2.5 + slack
constraint trading:
    for i in Item: sold[i] > 0 -> open
"""
ITEMS = {"Item": ["pen", "ink", "cap"], "stock": np.array([2, 5, 0]), "price": np.array([5, 1.5, 9])}
both_solvers = pytest.mark.parametrize("solver", ["highs", "cvxpy"])


def by_scipy(direct):
    costs, ceilings, integer, *rows = direct.arrays()
    return milp(
        costs, integrality=integer, bounds=(0, ceilings), constraints=rows, options={"mip_rel_gap": 0}
    ).fun


@both_solvers
@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_of_mixed_programs_agrees_with_its_matrix_in_scipy(family, solver):
    make, (size, _), _ = FAMILIES[family]
    programs = [make(np.random.default_rng(seed), size // 2 + 1) for seed in range(2)]
    answers = cclm.parse(programs[0].text).solve_many([one.instance for one in programs], solver=solver)
    assert [one.objective for one in answers] == pytest.approx(
        [by_scipy(p.direct) for p in programs], abs=1e-4
    )


def test_an_answer_has_rows_of_key_then_value_and_no_zeros():
    answer = cclm.parse(SHOP).solve(ITEMS, confidence=True)
    assert answer.values == {"sold": [("pen", 2), ("ink", 1)], "slack": [(0.5,)], "open": [()]}
    assert answer.confidence == {"open": {(): 7.5}}
    answer = cclm.parse(SHOP).solve({**ITEMS, "price": np.array([5, 2.5, 9])})
    assert answer.values == {"sold": [("pen", 2), ("ink", 5)], "slack": [(4.5,)], "open": [()]}
    assert str(answer).splitlines()[1:] == ["  sold   [pen]=2 [ink]=5", "  slack  4.5", "  open   true"]
    assert answer.to_frame("sold").to_dict("list") == {
        "Item": ["pen", "ink"],
        "value": [2, 5],
        "score": [5, 2.5],
    }


def test_the_next_best_answers_differ_in_whole_numbers_and_floats_follow():
    best = cclm.parse(SHOP).top(ITEMS, 3)
    assert sorted((one.objective, one["slack"]) for one in best) == [(7, []), (7, [(1.5,)]), (7.5, [(0.5,)])]


def test_explanations_give_values_and_name_the_rules():
    spec = cclm.parse(SHOP)
    assert "sold[ink] = 2 in place of sold[ink] = 1 would gain 1.5, but break" in str(spec.explain(ITEMS))
    why = spec.explain(ITEMS, "slack >= 2.5")
    assert (why.loss, list(map(str, why.added))) == (1, ["sold[ink] = 3", "slack = 2.5"])
    conflict = spec.explain(ITEMS, "sold[ink] == 4 and slack < 1.5").conflict
    assert [one.constraint for one in conflict] == ["room"]
    assert not spec.explain(ITEMS).warnings


def test_gold_is_checked_against_the_rules_and_the_bounds():
    spec = cclm.parse(SHOP)

    def broken(**gold):
        return [name for name, rule in spec.check([{**ITEMS, "gold": gold}]).rules.items() if rule.broken]

    assert broken(sold=[["ink", 3]], slack=[0.5], open=[[]]) == broken(sold=[["ink", 3]]) == []
    assert broken(sold=[["ink", 3]], slack=[[0.4]], open=[]) == ["room", "trading"]
    for rows, cause in (
        ([["pen", 3]], "outside its bounds 0..2"),
        ([["pen", 0.5]], "whole"),
        (["pen"], "its value"),
    ):
        with pytest.raises(cclm.Error, match=cause):
            broken(sold=rows)


def test_files_and_cvxpy_have_the_same_program(tmp_path):
    spec = cclm.parse(SHOP.replace("slack", "end"))
    assert {"end()", "open()", "sold(ink)"} < set(assert_exports(spec, ITEMS, 7.5, tmp_path))
    problem = spec.to_cvxpy(ITEMS)
    assert problem.solve("HIGHS") == pytest.approx(7.5)
    assert problem.var_dict["end"].value == pytest.approx([0.5])


def test_a_batch_gives_numbers_and_refuses_probabilities():
    spec = cclm.parse(SHOP)
    batch = spec.batch(
        {"Item": [3, 2], "stock": ITEMS["stock"], "price": np.array([[5, 1.5, 9], [-np.inf, 3, 0]])}
    )
    best = batch.best()
    assert best["sold"].tolist() == [[2, 1, 0], [0, 5, 0]]
    assert (best["slack"].tolist(), best.objective.tolist()) == ([0.5, 2.5], [7.5, 7])
    for ask in (
        batch.marginals,
        lambda: batch.sample(1),
        lambda: batch.hinge({}),
        lambda: spec.marginals(ITEMS),
    ):
        with pytest.raises(cclm.Error, match="0-1 variables alone, but the variable sold is int"):
            ask()


def test_a_plain_variable_with_no_index_has_a_probability():
    spec = cclm.parse("param gain = 1\nvar open\nmaximize gain * open")
    assert spec.marginals({})["open"] == {(): pytest.approx(1 / (1 + np.exp(-1)))}
    assert spec.batch({}).best()["open"].tolist() == [1]


@pytest.mark.parametrize(
    ("objective", "weight", "binaries"),
    [
        ("weight * abs(x - y)", -1, 0),
        ("weight * abs(x - y)", 1, 2),
        ("weight * min(x, y, 3)", 1, 0),
        ("-max(abs(x), 2 * max(y - 1, 0))", 1, 0),
        ("-on * abs(x - y)", 1, 0),
    ],
)
def test_only_a_use_that_is_not_convex_gets_binary_columns(objective, weight, binaries):
    text = "param weight = 1\nvar on\nvar x: float in -5..5\nvar y: int in 0..9\nmaximize " + objective
    formulas = cclm.parse(text).to_cvxpy({}, {"weight": weight}).var_dict.get("cclm.formula")
    assert (0 if formulas is None else formulas.size) == binaries


@both_solvers
@pytest.mark.parametrize("most", ["1e3", "1e7", "1e9", "1e12"])
def test_a_huge_big_m_lets_nothing_through_a_closed_door(most, solver):
    spec = cclm.parse(f"""
    set Site
    data rent[Site]
    var open[Site]
    var made[Site]: float in 0..{most}
    var bought: float in 0..{most}
    minimize rent @ open + sum(s * made[s] for s in Site) + 100 * bought
    constraint rules:
        for s in Site: made[s] > 0 -> open[s]
        sum(made[s] for s in Site) + bought >= 0.5 + sum(made[s] for s in Site if s == 1) / 2
    """)
    answer = spec.solve({"Site": 4, "rent": np.array([40, 9, 8.5, 30])}, solver=solver)
    assert (answer.objective, answer["open"], answer["made"]) == (9.5, [(2,)], [(2, 0.5)])


@both_solvers
@pytest.mark.parametrize("most", [1e3, 1e9, 1e10, 1e12])
@pytest.mark.parametrize("rule, best", [("x <= 50", 58), ("2 * x <= 101", 58), ("3 * x + y <= 50", 25)])
def test_integers_with_huge_bounds_keep_their_optimum(most, rule, best, solver):
    spec = cclm.parse(f"""
    var x: int in {-most}..{most}
    var y: int in {-most}..{most}
    var paid
    maximize x - 3 * y - paid
    constraint rules:
        {rule}
        x > 7 -> paid
        y >= 5 or y == -3
    """)
    answer = spec.solve({}, solver=solver, time_limit=20)
    assert (answer.status, answer.objective, answer["y"]) == ("optimal", best, [(-3,)])


@both_solvers
def test_a_strict_comparison_of_floats_holds_by_a_margin(solver):
    spec = cclm.parse("set S\nvar x[S]: float in 0..1000\nmaximize sum(5 * (x[s] > 3) - x[s] for s in S)")
    answer = spec.solve({"S": 20}, solver=solver)
    assert answer["x"] == [(s, pytest.approx(3.00001, abs=1e-9)) for s in range(20)]


def test_a_value_just_past_a_soft_limit_pays_and_is_still_allowed():
    text = "var x: float in 0..9\nconstraint at: x == 3.000005\nconstraint low penalty 2: x <= 3"
    assert cclm.parse(text).solve({}).objective == -2


def test_a_row_of_tiny_numbers_still_binds():
    assert (
        cclm.parse("var x: float in 0..99\nmaximize x\nconstraint c: 1e-10 * x <= 7e-10").solve({}).objective
        == 7
    )


def test_large_weights_on_decisions_stay_exact_beside_a_float():
    spec = cclm.parse("""
    set S
    data size[S]
    var take[S]
    var x: float in 0..9
    maximize x
    constraint c:
        size @ take <= 20000000000
        x <= sum(take[s] for s in S)
    """)
    assert spec.solve({"S": 3, "size": np.array([1e10, 1e10 + 1, 1e10 + 2])}).objective == 1


def test_cycles_and_transitivity_are_still_lazy_beside_numbers():
    spec = cclm.parse("""
    set Node
    potential p[Node, Node]
    var arc over p
    maximize min(sum(p[a, b] * arc[a, b] for b in Node) for a in Node if a > 0)
    constraint order:
        acyclic(arc[a, b] for (a, b) in arc)
        for a in Node, b in Node, c in Node: arc[a, b] and arc[b, c] -> arc[a, c]
    """)
    assert spec.solve({"Node": 3, "p": np.array([[0, 9, 9], [1, 9, 4], [2, 6, 9]])}).objective == 2


def test_a_wide_program_is_solved_from_its_core_to_the_best_that_the_worst_paper_could_get():
    fit = fair_reviews.fits("uniform", 0, papers=100, reviewers=80)
    answer = cclm.parse(fair_reviews.RULES).solve({"Paper": 100, "Reviewer": 80, "fit": fit})
    assert (answer.status, answer.objective) == ("optimal", pytest.approx(np.sort(fit)[:, -3:].sum(1).min()))


def test_a_core_that_misses_the_optimum_is_only_a_start():
    spec = cclm.parse("""
    set S
    data size[S]
    potential worth[S]
    var take over worth: int in 0..1
    maximize worth @ take
    constraint c: size @ take <= 10
    """)
    size, worth = np.full(3000, 6), np.full(3000, 7.0)
    size[-1], worth[-1] = 10, 8
    assert spec.solve({"S": 3000, "size": size, "worth": worth})["take"] == [(2999, 1)]


def test_a_registered_solver_is_told_which_columns_are_floats():
    def with_scipy(mip, seconds):
        rows = mip.matrix.sparse(len(mip.scores)), -np.inf, mip.matrix.bounds
        found = milp(
            -mip.scores, integrality=mip.integer, bounds=(mip.floors, mip.ceilings), constraints=rows
        )
        return solvers.Result(solvers.OPTIMAL, found.x)

    solvers.register("mixed", with_scipy)
    assert cclm.parse(SHOP).solve(ITEMS, solver="mixed").objective == 7.5


def test_log_and_exp_read_the_input_and_the_log_of_0_forbids():
    spec = cclm.parse("""
    set S
    potential p[S]
    var x over p
    maximize sum((log(p[s]) + exp(1)) * x[s] for s in S) + max(p[s] for s in S)
    constraint c: sum(x[s] for s in S) >= 1
    """)
    p = np.array([0, 0.5, 0.01])
    expected = pytest.approx(np.log(0.5) + np.e + 0.5)
    assert spec.solve({"S": 3, "p": p}).objective == expected
    assert spec.batch({"p": p[None]}).best().objective[0] == expected
    assert spec.solve({"S": 1, "p": p[:1]}).status == "infeasible"
    with pytest.raises(cclm.Error, match=r"(?s)5:.*the log of -1"):
        spec.solve({"S": 1, "p": np.array([-1])})


def test_older_files_keep_their_own_meaning_for_the_new_words():
    spec = cclm.parse("""
    set S = {min, max, int, float}
    param abs = 2.
    data exp[S] = {min: 1, max: 3, float: -1}
    def log(a) = a + abs
    var x[S]
    maximize sum(log(exp[s]) * x[s] for s in S if s != int) + max(abs, 0)
    """)
    assert spec.solve({}).objective == 3 + 5 + 1 + 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("var x: int", "both bounds"),
        ("var x: float in 0..", "both bounds"),
        ("var x: bool in 0..1", "int or float, not 'bool'"),
        ("var x: int in 0.2..0.8", "leave it no value"),
        ("var x: int in 0..1e13", "past the limit"),
        ("var y\nvar x: int in 0..y", "must be known from the input"),
        ("set S\nset T\ndata d[T]\nvar x[S]: int in 0..d", r"indexes of x\[S\]"),
        ("var x: int in 0..3\nmaximize x * x", "not linear"),
        ("var x: int in 0..3\nconstraint c: x", "a numeric variable is neither true nor false"),
        (
            "set S\nvar x[S, S]: int in 0..3\nconstraint c: acyclic(x[a, b] for (a, b) in x)",
            "an edge is 0 or 1",
        ),
        ("var x: float in 0..1e12\nvar y\nconstraint c: y -> 1e4 * x <= 1", "narrow the bounds"),
    ],
)
def test_a_slip_names_its_cause(text, cause):
    with pytest.raises(cclm.Error, match=cause):
        cclm.parse(text).solve({})


def test_bounds_from_an_instance_are_checked_at_their_key():
    with pytest.raises(cclm.Error, match=r"at the key \['ink'\], the bounds of 'sold' are 0..-1"):
        cclm.parse(SHOP).solve({**ITEMS, "stock": np.array([2, -1, 0])})
