"""Arbitrary rows through one generic file: awkward numbers by enumeration, medium sizes by HiGHS."""

import itertools

import numpy as np
import pytest
from scipy import sparse

import cclm
from benchmarks import peers
from benchmarks.formulations import Program
from tests.oracle.checks import FUZZ

TEXT = """
set Column
set Row
potential score[Column]
data a[Row, Column]
data least[Row]
data most[Row]
var x over score
maximize score @ x
constraint rows:
    for (r) in least:
        sum(a[r, c] * x[c] for c in Column) >= least[r]
    for (r) in most:
        sum(a[r, c] * x[c] for c in Column) <= most[r]
"""


def solve(programs, solver):
    """The chosen 0-1 vector of each program."""

    def instance(p):
        bounds = ({(r,): v for r, v in enumerate(side) if np.isfinite(v)} for side in (p.lower, p.upper))
        sizes = {"Row": len(p.lower), "Column": len(p.scores)}
        return {**sizes, "score": p.scores, "a": p.matrix.toarray(), **dict(zip(("least", "most"), bounds))}

    for program, answer in zip(programs, cclm.parse(TEXT).solve_many(map(instance, programs), solver=solver)):
        assert answer.status == "optimal"
        yield np.isin(np.arange(len(program.scores)), answer["x"]).astype(int)


def planted(dice, columns):
    """Exclusions, implications, covers and weighted rows, all true at one hidden point."""
    point, rows = (dice.random(columns) < 0.35).astype(float), []
    for _ in range(dice.integers(columns // 3, 2 * columns)):
        row, size = np.zeros(columns), dice.choice((2, 2, 2, 3, 4, 6))
        values = [(1,), (1,), (1, -1), (1, 1, 1, -3), (-4, -1, 2, 3, 5, 7)][dice.integers(5)]
        row[dice.choice(columns, size, replace=False)] = dice.choice(values, size)
        at = row @ point
        bounds = [(-np.inf, max(at, 1)), (-np.inf, at), (min(at, 1), np.inf), (at - 1, at + 1), (at, at)]
        rows.append((row, *bounds[dice.choice(5, p=(0.5, 0.2, 0.2, 0.05, 0.05))]))
    matrix, lower, upper = map(np.array, zip(*rows))
    scores = dice.integers(dice.choice((-30, -5, 0)), dice.choice((3, 20)), columns).astype(float)
    return Program(scores, sparse.csr_array(matrix), lower, upper)


def allowed(program, vectors):
    totals = vectors @ program.matrix.T
    return ((program.lower - 1e-9 <= totals) & (totals <= program.upper + 1e-9)).all(axis=-1)


@pytest.mark.parametrize("solver", ["highs", "cvxpy"])
def test_medium_programs(solver):
    programs = [planted(np.random.default_rng(n), 20 + n % 8 * 10) for n in range(24 * (FUZZ or 1))]
    for program, chosen in zip(programs, solve(programs, solver), strict=True):
        assert allowed(program, chosen)
        assert program.scores @ chosen == pytest.approx(peers.highs(program)[0], abs=1e-4)


def tiny_scores(program, dice):
    program.scores *= 1e-10


def huge_scores(program, dice):
    program.scores *= 1e12


def near_ties(program, dice):
    program.scores = 1 + 1e-6 * program.scores


def one_dominant_score(program, dice):
    program.scores = program.scores / 100
    program.scores[0] = dice.choice((-1e6, 1e6))


def large_coefficients(program, dice):
    """Each row gets a little slack and a little noise, so the planted point still holds."""
    program.matrix.data = 1e7 * program.matrix.data + dice.integers(-1, 2, program.matrix.nnz)
    program.lower, program.upper = 1e7 * program.lower - 6, 1e7 * program.upper + 6


def small_coefficients(program, dice):
    program.matrix, program.lower, program.upper = (
        1e-7 * m for m in (program.matrix, program.lower, program.upper)
    )


def near_misses(program, dice):
    """A knapsack in which some choices are over by much less than a solver's own tolerance."""
    row = dice.integers(1, 4, len(program.scores)) + 1e-8 * dice.integers(0, 3, len(program.scores))
    program.matrix, program.lower, program.upper = (
        sparse.csr_array([row]),
        np.array([-np.inf]),
        np.array([6.0]),
    )


@pytest.mark.parametrize("solver", ["highs", "cvxpy"])
@pytest.mark.parametrize(
    "distort",
    [
        tiny_scores,
        huge_scores,
        near_ties,
        one_dominant_score,
        large_coefficients,
        small_coefficients,
        near_misses,
    ],
)
def test_awkward_numbers(distort, solver):
    vectors, programs = np.array(list(itertools.product((0, 1), repeat=12))), []
    for dice in map(np.random.default_rng, range(10 * (FUZZ or 1))):
        programs.append(planted(dice, 12))
        distort(programs[-1], dice)
    for program, chosen in zip(programs, solve(programs, solver), strict=True):
        feasible = vectors[allowed(program, vectors)]
        best = feasible[np.argmax(feasible @ program.scores)]
        assert allowed(program, chosen)
        assert program.scores @ (best - chosen) <= 1e-12 * np.abs(program.scores).max()
