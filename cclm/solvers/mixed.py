"""Solves a program with numeric columns: a MIP solver gets all that rows join to those, one instance a call.

Such a solver takes 0.000001 for 0, which a big-M turns into any amount. So its answer is rounded, and its
floats are found again for those whole numbers. If that costs anything, the search goes on here.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from cclm.errors import Error
from cclm.ilp.domains import TOLERANCE, Domains
from cclm.ilp.matrix import Matrix, component_labels, matrix_of, with_carries
from cclm.ilp.program import Program, Rows
from cclm.solvers import highs
from cclm.solvers.mip import Mip, MipSolver, Result
from cclm.solvers.outcome import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN, Outcome
from cclm.solvers.reduced import Solver, solve_reduced
from cclm.support.arrays import Bools, Floats, starts_of, totals

_FINE = 1e-9  # the tolerance once the usual one has proved too coarse
_LAST_CALL = 1.0  # seconds for the floats of an answer that came at the time limit
# HiGHS gives wrong optima for integers that range over 1e9 beside a big-M of that size, but not for floats.
_WIDE = 1e8


def solve_mixed(program: Program, solver: Solver, seconds: Floats) -> Outcome:
    scores, instance, count, rows, domains = program
    assert domains
    mixed = rows.holding(domains.numeric)
    if not mixed.all():
        labels = component_labels(rows, len(scores))
        mixed = rows.holding(np.bincount(labels, domains.numeric)[labels] > 0)
    own_rows, in_rows = rows if mixed.all() else rows.select(mixed), np.zeros(len(scores), bool)
    in_rows[own_rows.literals >> 1] = True
    joined = domains.numeric | in_rows
    rest, share = Program(scores * ~joined, instance, count, rows.select(~mixed)), seconds / 2
    values, statuses, gaps = solve_reduced(rest, solver, share)
    seconds[:] = seconds / 2 + share
    alone = np.select([scores > 0, scores < 0], [np.inf, -np.inf], 0).clip(domains.lows, domains.highs)
    values, local = np.where(joined, alone, values), np.empty(len(scores), np.int64)
    asked = np.bincount(own_rows.instance, minlength=count) > 0
    for at in (asked & (statuses <= FEASIBLE)).nonzero()[0]:
        own = own_rows if count == 1 else own_rows.select(own_rows.instance == at)
        (columns,) = (in_rows & (instance == at)).nonzero()
        local[columns] = np.arange(len(columns))
        own = own._replace(literals=2 * local[own.literals >> 1] + (own.literals & 1))
        started = time.monotonic()
        search = _Search(scores[columns], own, domains.select(columns), solver, started + seconds[at])
        status, found, bound = search.run()
        seconds[at] -= time.monotonic() - started
        statuses[at] = max(statuses[at], status)
        if found is not None:
            values[columns] = found
            gaps[at] += max(bound - scores[columns] @ found, 0) if status == FEASIBLE else 0
    return Outcome(values, statuses, gaps)


class _Node(NamedTuple):
    lows: Floats
    highs: Floats
    bound: float


class _Search:
    def __init__(self, scores: Floats, rows: Rows, domains: Domains, solver: Solver, deadline: float) -> None:
        self._rows, self._domains, self._deadline = rows, domains, deadline
        self._solve: MipSolver = getattr(solver, "solve_mip", highs.solve_with_core)
        exponent = math.frexp(np.abs(scores).max())[1]  # tolerances are absolute
        self._scale = math.ldexp(1.0, min(min(max(exponent, 1), 30) - exponent, 1000))
        self._scores, self._matrix = scores * self._scale, matrix_of(rows)
        matrix = self._matrix
        if (scaled := rows.scaled()) is not rows:  # a mixed row must hold to the tolerance as it stands
            mixed = rows.holding(domains.numeric)
            weights = np.where(mixed[rows.owners()], rows.weights, scaled.weights)
            matrix = matrix_of(
                rows._replace(weights=weights, bounds=np.where(mixed, rows.bounds, scaled.bounds))
            )
        self._mip = Mip(self._scores, matrix, domains.highs, floors=domains.lows, integer=domains.integer)

    def run(self) -> Result:
        """Branch and bound, on the columns that the solver leaves a little off a whole number."""
        (lows, highs, _), scores, width = self._domains, self._scores, len(self._scores)
        best, reached, unproven = None, -np.inf, -np.inf
        pending = [_Node(lows, highs, np.maximum(scores * lows, scores * highs).sum())]
        while pending:
            node, mip, left = pending.pop(), self._mip, self._deadline - time.monotonic()
            if not _beats(node.bound, reached):
                continue
            floors, ceilings = np.full(len(mip.scores), mip.floors), mip.ceilings.copy()
            floors[:width], ceilings[:width] = node.lows, node.highs
            wide = self._wide(node)
            integer = mip.integer & ~np.pad(wide, (0, len(floors) - width))
            mip = mip._replace(floors=floors, ceilings=ceilings, integer=integer)
            status, given, bound = self._solve(mip, left) if left > 0 else Result(UNKNOWN)
            if status == INFEASIBLE:
                continue
            if given is not None:
                given = given[:width]
                found = self._rounded(given, node)
                if (holds := not self._rows.broken_by(found).any()) and scores @ found > reached:
                    best, reached = found, float(scores @ found)
            if status != OPTIMAL or given is None:
                unproven = max(unproven, min(bound, node.bound))
            elif _beats(claimed := float(scores @ given), reached):
                node = node._replace(bound=claimed)
                if (np.abs(given - given.round())[wide] > TOLERANCE).any():
                    pending += _around(given.round(), wide, node)
                else:
                    pending += self._divided(node, given, holds)
        if unproven > -np.inf:
            return Result(UNKNOWN if best is None else FEASIBLE, best, unproven / self._scale)
        return Result(INFEASIBLE if best is None else OPTIMAL, best)

    def _wide(self, node: _Node) -> Bools:
        """The integers that the solver must take for floats, as no bound or row keeps them narrow."""
        (_, columns, coefficients, bounds), ranges = self._matrix, node.highs - node.lows
        if np.abs(coefficients).max(initial=0) <= _WIDE:
            return np.zeros(len(ranges), bool)
        owners = self._rows.owners()
        least = np.minimum(coefficients * node.lows[columns], coefficients * node.highs[columns])
        room = bounds - totals(owners, least, len(bounds))
        np.minimum.at(ranges, columns, room[owners] / np.abs(coefficients))
        return self._domains.integer & (ranges > _WIDE)

    def _rounded(self, given: Floats, node: _Node) -> Floats:
        """The nearest whole numbers, and the best floats for them."""
        integer, (_, columns, coefficients, bounds) = self._domains.integer, self._matrix
        values = np.where(integer, given.round(), given).clip(node.lows, node.highs)
        if integer.any() and not integer.all():
            owners, free, count = self._rows.owners(), ~integer[columns], len(bounds)
            room = bounds - totals(owners, coefficients * values[columns] * ~free, count)
            lengths, local = np.bincount(owners[free], minlength=count), (~integer).cumsum() - 1
            matrix = Matrix(
                starts_of(lengths[lengths > 0]), local[columns[free]], coefficients[free], room[lengths > 0]
            )
            lows, highs, _ = self._domains.select((~integer).nonzero()[0])
            floats = Mip(self._scores[~integer], matrix, highs, floors=lows, integer=False)
            status, found, _ = self._solve(floats, max(self._deadline - time.monotonic(), _LAST_CALL))
            if status == OPTIMAL and found is not None:
                values[~integer] = found.clip(lows, highs)
        near = values.round(6)  # so that 3 does not read 2.9999999999999996
        return np.where(np.abs(values - near) <= 1e-12 + 1e-14 * np.abs(near), near, values) + 0.0

    def _divided(self, node: _Node, given: Floats, holds: bool) -> list[_Node]:
        """What to search when rounding has spoilt a node's answer. The first time, it is the node again."""
        (_, columns, coefficients, _), integer = self._matrix, self._domains.integer
        values = np.where(integer, given.round(), given)
        broken = self._rows.broken_by(values)[self._rows.owners()]
        # Some solvers round before they answer, so any integer of a broken row is a suspect.
        blame = np.abs(self._scores * (given - values))
        blame[blame <= TOLERANCE] = 0
        np.maximum.at(
            blame, columns[broken], (np.abs(coefficients) * (np.abs(given - values)[columns] + 1e-20))[broken]
        )
        blame *= integer & (node.lows < node.highs)
        if holds and not blame.any():  # its floats gained only by its tolerance on rows
            return []
        if self._mip.tolerance > _FINE:
            self._mip = self._finer()
            return [node]
        if not blame.any():
            raise Error(
                "the solver returned an answer that breaks the constraints; narrow the variables' bounds"
            )
        column, children = blame.argmax(), []
        whole = given[column].round()
        for low, high in (node.lows[column], whole - 1), (whole + 1, node.highs[column]), (whole, whole):
            if low <= high:
                children.append(_Node(node.lows.copy(), node.highs.copy(), node.bound))
                children[-1].lows[column], children[-1].highs[column] = low, high
        return children

    def _finer(self) -> Mip:
        """With a finer tolerance, and the 0-1 rows exact."""
        from scipy.sparse import vstack

        mip, width, is_mixed = self._mip, len(self._scores), self._rows.holding(self._domains.numeric)
        exact, ceilings = with_carries(self._rows.select(~is_mixed), width)
        mixed, carries = matrix_of(self._rows.select(is_mixed)), (0, len(ceilings) - width)
        whole = vstack([exact.sparse(len(ceilings)), mixed.sparse(len(ceilings))], "csr")
        return Mip(
            np.pad(mip.scores, carries),
            Matrix(whole.indptr, whole.indices, whole.data, np.append(exact.bounds, mixed.bounds)),
            np.append(mip.ceilings, ceilings[width:]),
            presolve=len(ceilings) == width,
            floors=np.pad(mip.floors, carries),
            integer=np.pad(mip.integer, carries, constant_values=True),
            tolerance=_FINE,
        )


def _around(point: Floats, wide: Bools, node: _Node) -> list[_Node]:
    """The node in parts. In the last, which is searched first, the `wide` columns are near `point`."""
    parts, lows, highs = [], node.lows.copy(), node.highs.copy()
    for column in wide.nonzero()[0]:
        near = np.clip([point[column] - _WIDE / 2, point[column] + _WIDE / 2], lows[column], highs[column])
        for low, high in (lows[column], near[0] - 1), (near[1] + 1, highs[column]):
            if low <= high:
                lows[column], highs[column] = low, high
                parts.append(_Node(lows.copy(), highs.copy(), node.bound))
        lows[column], highs[column] = near
    return [*parts, _Node(lows, highs, node.bound)]


def _beats(score: float, other: float) -> bool:
    """By more than a solver's tolerance on rows could explain."""
    return score > other + 2 * TOLERANCE + 1e-9 * abs(score)
