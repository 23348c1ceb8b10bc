"""Each step between the program and its solver, against enumeration of the unreduced program."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, linprog, milp

from cclm.ilp.cliques import tighten
from cclm.ilp.components import Components, split
from cclm.ilp.equivalences import merge_equivalent
from cclm.ilp.matrix import matrix_of
from cclm.ilp.presolve import presolve
from cclm.ilp.products import link_products
from cclm.ilp.program import Program, Rows
from cclm.ilp.propagation import FREE
from cclm.solvers import highs
from cclm.solvers.branch_and_bound import search
from cclm.solvers.mip import settle
from cclm.solvers.optimise import optimise
from cclm.solvers.outcome import INFEASIBLE, OPTIMAL, UNKNOWN

quick = settings(max_examples=300, deadline=None, derandomize=True)


def program_of(scores, rows):
    """`rows` are ({literal: weight}, bound)."""
    packed = Rows(
        np.cumsum([0, *(len(row) for row, _ in rows)]),
        np.array([literal for row, _ in rows for literal in row], np.int64),
        np.array([weight for row, _ in rows for weight in row.values()], float),
        np.array([bound for _, bound in rows], float),
        np.zeros(len(rows), np.int64),
    )
    return Program(np.array([0.0, *scores]), np.zeros(len(scores) + 1, np.int64), 1, packed)


def random_program(seed, columns, count):
    """Rows of the shapes that the reductions look for, mixed with others."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(count):
        size = rng.integers(2, min(columns, 5) + 1)
        chosen = rng.choice(np.arange(1, columns + 1), size, replace=False)
        literals = (2 * chosen + (rng.random(size) < 0.3)).tolist()
        ones, opposites = dict.fromkeys(literals, 1), {literal ^ 1: 1 for literal in literals}
        star = {**ones, literals[0]: size - 1}
        weights = rng.integers(1, 40, size)
        rows += [
            [(ones, 1)],
            [(opposites, size - 1)],
            [(ones, 1), (opposites, size - 1)],
            [(star, size - 1)],
            [(star, size - 1), (opposites, size - 1)],
            [(dict.fromkeys(literals[:2], 1), 1)],
            [(dict(zip(literals, weights)), round(weights.sum() * 0.6))],
        ][rng.integers(7)]
    return program_of(rng.integers(-9, 10, columns) / rng.choice([1, 7]), rows)


programs = st.builds(random_program, st.integers(0, 2**32), st.integers(2, 9), st.integers(1, 7))


def answers(rows, width):
    """Every 0-1 vector that keeps the rows."""
    points = np.array(list(itertools.product([0, 1], repeat=width)))
    for start, end, bound in zip(rows.starts, rows.starts[1:], rows.bounds):
        literals = rows.literals[start:end]
        points = points[(points[:, literals >> 1] ^ (literals & 1)) @ rows.weights[start:end] <= bound]
    return points


def best(points, scores):
    return max(points @ scores, default=None)


def as_one_component(program):
    width, count = len(program.scores), len(program.rows.bounds)
    return Components(
        np.array([0, width]), np.array([0, count]), np.arange(width), program.scores, program.rows
    )


@quick
@given(programs)
def test_presolve_keeps_an_optimum(program):
    points, reduced = answers(program.rows, len(program.scores)), presolve(program)
    if reduced.infeasible[0]:
        assert len(points) == 0
    else:
        kept = points[((points == reduced.fixed) | (reduced.fixed == FREE)).all(axis=1)]
        assert best(kept, program.scores) == pytest.approx(best(points, program.scores))


@quick
@given(programs)
def test_parts_together_allow_the_same_answers(program):
    reduced = presolve(program)
    if not reduced.infeasible[0]:
        points, components = answers(program.rows, len(program.scores)), split(program, reduced)
        points = points[((points == reduced.fixed) | (reduced.fixed == FREE)).all(axis=1)]
        spans = [
            components.columns[components.span(component)] for component in range(len(components.instances()))
        ]
        each = [
            answers(components.rows_of(component), len(span)).tolist() for component, span in enumerate(spans)
        ]
        together = {tuple(itertools.chain(*pieces)) for pieces in itertools.product(*each)}
        assert together == set(map(tuple, points[:, components.columns].tolist()))


@quick
@given(programs)
def test_cliques_allow_the_same_answers(program):
    width = len(program.scores)
    tightened = tighten(as_one_component(program)).rows
    assert answers(tightened, width).tolist() == answers(program.rows, width).tolist()


@quick
@given(programs | st.builds(random_program, st.integers(0, 2**32), st.integers(2, 4), st.integers(1, 5)))
def test_merged_columns_allow_the_same_answers_in_the_same_order(program):
    merged, aliases = merge_equivalent(as_one_component(program))
    points = answers(merged.rows, len(merged.scores))
    restored = points[:, aliases >> 1] ^ (aliases & 1)
    assert sorted(restored.tolist()) == answers(program.rows, len(program.scores)).tolist()
    offsets = restored @ program.scores - points @ merged.scores
    assert offsets == pytest.approx(offsets[::-1])


def test_a_last_label_and_its_last_link_are_one_column_with_none():
    # Exactly one of x1 and x2, and x2 is true exactly when x3 is.
    rows = [({2: 1, 4: 1}, 1), ({4: 1, 7: 1}, 1), ({5: 1, 3: 1}, 1), ({5: 1, 6: 1}, 1)]
    merged, aliases = merge_equivalent(as_one_component(program_of([1, 2, 4], rows)))
    assert (aliases.tolist(), merged.scores.tolist()) == ([0, 2, 3, 3], [0, -5])


@quick
@given(programs)
def test_the_search_finds_the_optimum(program):
    expected = best(answers(program.rows, len(program.scores)), program.scores)
    values, (status,) = search(as_one_component(program), np.full(1, np.inf))
    assert status == (INFEASIBLE if expected is None else OPTIMAL)
    assert expected is None or program.scores @ values == pytest.approx(expected)


@settings(quick, max_examples=60)
@given(programs)
def test_highs_alone_finds_the_optimum(program):
    expected = best(answers(program.rows, len(program.scores)), program.scores)
    unsolved = np.zeros(len(program.scores), bool), np.array([UNKNOWN])
    outcome = settle(as_one_component(program), *unsolved, np.array([np.inf]), highs.solve_mip)
    assert outcome.statuses[0] == (INFEASIBLE if expected is None else OPTIMAL)
    assert expected is None or program.scores @ outcome.values == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(40))
def test_larger_programs_agree_with_scipy(seed):
    program = random_program(seed, 150, 50 + seed)
    matrix = matrix_of(program.rows)
    rows = LinearConstraint(matrix.sparse(151), ub=matrix.bounds)
    peer = milp(-program.scores, constraints=rows, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0})
    outcome = optimise(program, lambda values: [])
    assert outcome.statuses[0] == (OPTIMAL if peer.success else INFEASIBLE)
    assert not peer.success or program.scores @ outcome.values == pytest.approx(-peer.fun)


def relaxation(program, rows):
    matrix = matrix_of(rows)
    return -linprog(-program.scores, matrix.sparse(len(program.scores)), matrix.bounds, bounds=(0, 1)).fun


def test_pairs_merge_into_a_clique_and_implications_are_lifted_over_it():
    # x1, x2 and x3 exclude each other, and each implies x4.
    pairs = [({a: 1, b: 1}, 1) for a, b in itertools.combinations([2, 4, 6], 2)]
    program = program_of([1, 1, 1, -1.5], pairs + [({x: 1, 9: 1}, 1) for x in (2, 4, 6)])
    assert relaxation(program, program.rows) == pytest.approx(0.75)
    assert relaxation(program, tighten(as_one_component(program)).rows) == pytest.approx(0)


def test_an_empty_row_that_cannot_hold_makes_its_instance_infeasible():
    assert presolve(program_of([1, 1], [({2: 1, 4: 1}, 1), ({}, -1)])).infeasible[0]
    assert presolve(program_of([1, 1], [({}, -1)])).infeasible[0]


def test_a_link_that_cannot_pay_for_its_label_is_dropped():
    # The label x1 is true exactly when one of the links x2, x3 is, and x2 and x3 exclude each other.
    rows = [({2: 1, 5: 1, 7: 1}, 2), ({3: 2, 4: 1, 6: 1}, 2), ({4: 1, 6: 1}, 1)]
    assert presolve(program_of([0.5, -0.6, -0.4], rows)).fixed[2] == 0


def chain(seed, tags, length, keep=1.0):
    """One tag a token, and a column for each pair of neighbouring tags; each row is kept with some chance."""
    rng = np.random.default_rng(seed)
    tag = 2 + 2 * np.arange(length * tags).reshape(length, tags)
    rows = [
        row
        for options in tag
        for row in [(dict.fromkeys(options, 1), 1), (dict.fromkeys(options ^ 1, 1), tags - 1)]
    ]
    pairs = [pair for before, after in itertools.pairwise(tag) for pair in itertools.product(before, after)]
    for z, (x, y) in zip(itertools.count(tag.max() + 2, 2), pairs):
        rows += [({x: 1, y: 1, z ^ 1: 1}, 2), ({z: 2, x ^ 1: 1, y ^ 1: 1}, 2)]
    return program_of(rng.normal(size=tag.size + len(pairs)), [row for row in rows if rng.random() < keep])


@quick
@given(programs | st.builds(chain, st.integers(0, 2**32), st.just(2), st.just(2), st.just(0.9)))
def test_linked_products_allow_the_same_answers(program):
    width = len(program.scores)
    linked = link_products(as_one_component(program)).rows
    assert answers(linked, width).tolist() == answers(program.rows, width).tolist()


@pytest.mark.parametrize("tags", [2, 3, 5])
def test_the_relaxation_of_a_chain_reaches_viterbi(tags):
    program = chain(tags, tags, 8)
    unary, binary = program.scores[1 : 1 + 8 * tags].reshape(8, tags), program.scores[1 + 8 * tags :]
    best_path = unary[0]
    for scores, steps in zip(unary[1:], binary.reshape(7, tags, tags)):
        best_path = (best_path[:, None] + steps).max(axis=0) + scores
    assert relaxation(program, tighten(link_products(as_one_component(program))).rows) == pytest.approx(
        max(best_path)
    )
