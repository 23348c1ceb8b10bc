"""The next-best answers of a component, and what each of its true decisions is worth.

Every other answer drops one of the true decisions or keeps them all and adds some. That splits the
answers into regions which differ only in fixed variables (Lawler, 1972), and those solve as quickly
as the instance itself. A row that merely excludes an answer would ruin the relaxation. The loss of
dropping a decision bounds every region that drops it, so few regions are ever solved.
An integer is dropped by lowering it, kept by not doing so, and added by raising it.
Components that no statement joins are searched side by side, so that one solve serves them all.
"""

import bisect
import heapq
import itertools
import math
from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cclm.ilp.domains import Domains, Values
from cclm.ilp.matrix import component_labels
from cclm.ilp.program import Rows, stack
from cclm.inference.problem import Problem
from cclm.inference.prover import Prover
from cclm.solvers.outcome import OPTIMAL
from cclm.support.arrays import Bools, Floats, Ints, joined, starts_of

Limit = tuple[Ints, float]  # these literals add up to at most so much
# Yields limits, and is sent the best values within them, or None.
Questions = Generator[list[Limit], Values | None, None]


class _Region(NamedTuple):
    """Some answers. Columns count within the component."""

    kept: Ints  # none of these is under its floor
    floors: Values
    dropped: Ints  # each of these is under its ceiling
    ceilings: Values
    raised: tuple[tuple[Ints, float], ...]  # each of these groups adds up to more than so much


class _Solved(NamedTuple):
    region: _Region
    values: Values
    droppable: Ints  # its columns that the region lets fall, the surest first


class LawlerSearch:
    """`rivals` are the losses that all components of the instance have found so far, in order."""

    def __init__(
        self,
        columns: Ints,
        scores: Floats,
        shown: Bools,
        best: Values,
        domains: Domains | None,
        rivals: list[float],
    ) -> None:
        self._mixed, self._domains = domains is not None, domains or Domains.binary(len(columns))
        self.columns, self._scores, self._shown, self._rivals = columns, scores, shown, rivals
        self.answers, self.losses = [best], [0.0]
        self.worth = np.zeros(len(columns))  # of each true decision: the loss when it must be false
        self.weighed = False  # whether `worth` is complete
        self.frontier = 0.0  # no answer that is still to be found loses less

    def _loss(self, values: Values | None) -> float:
        if values is None:
            return math.inf
        return max(float(self._scores @ (self.answers[0] * 1.0 - values)), 0.0)

    def search(self, count: int) -> Questions:
        """Find the answers that could be among the best `count` of the instance."""
        best = self.answers[0]
        for column in (self._shown & (best > self._domains.lows)).nonzero()[0]:
            lower = 2 * self.columns[column : column + 1], best[column] - 1.0
            self.worth[column] = self._loss((yield [lower]))
        self.weighed = True
        none, serials = np.zeros(0, np.int64), itertools.count()
        # A solved region has `kept` -1. The others divide a solved one, and have a bound for a loss.
        queue = [(0.0, -1, next(serials), self._solved(_Region(none, best[:0], none, best[:0], ()), best))]
        while queue:
            self.frontier, kept, _, solved = heapq.heappop(queue)
            if count == 1 or (len(self._rivals) >= count - 1 and self.frontier >= self._rivals[count - 2]):
                break
            if kept >= 0:
                region = self._subregion(solved, kept)
                if (values := (yield self._limits(region))) is not None:
                    loss = max(self._loss(values), self.frontier)
                    heapq.heappush(queue, (loss, -1, next(serials), self._solved(region, values)))
                continue
            if solved.values is not self.answers[0]:
                self.answers.append(solved.values)
                self.losses.append(self.frontier)
                bisect.insort(self._rivals, self.frontier)
            bounds = np.where(solved.values <= best, self.worth, 0)[solved.droppable]
            for kept, bound in enumerate([*bounds.tolist(), 0.0]):
                if bound < math.inf:
                    heapq.heappush(queue, (max(bound, self.frontier), kept, next(serials), solved))
        self.frontier = math.inf

    def _solved(self, region: _Region, values: Values) -> _Solved:
        droppable = self._shown & (values > self._domains.lows)
        droppable[region.kept[values[region.kept] <= region.floors]] = False
        columns = droppable.nonzero()[0]
        return _Solved(region, values, columns[(-self.worth[columns]).argsort(kind="stable")])

    def _subregion(self, solved: _Solved, kept: int) -> _Region:
        """The answers that keep the first `kept` droppable decisions, and drop the next or else add one."""
        region, values, droppable = solved
        held, dropped, raised = droppable[:kept], droppable[kept : kept + 1], region.raised
        if kept == len(droppable):
            (lower,) = (self._shown & (values < self._domains.highs)).nonzero()
            raised = (*raised, (lower, float(values[lower].sum())))
        floors = joined([region.kept, held]), np.append(region.floors, values[held])
        return _Region(
            *floors, joined([region.dropped, dropped]), np.append(region.ceilings, values[dropped]), raised
        )

    def _limits(self, region: _Region) -> list[Limit]:
        literals = 2 * self.columns
        fixed = joined([literals[region.kept] + 1, literals[region.dropped]])
        limits = [(literals[columns] + 1, len(columns) - 1 - total) for columns, total in region.raised]
        if not self._mixed:
            return [(fixed, 0), *limits]
        bounds = np.append(1 - region.floors, region.ceilings - 1)
        return [*zip(fixed[:, None], bounds.tolist()), *limits]


def _components_of(problem: Problem) -> Ints:
    """The component of each column. Lazy constraints could join any two columns of an instance."""
    program = problem.program
    if problem.lazy or problem.graphs:
        return program.instance
    return component_labels(program.rows, len(program.scores))


class SharedSolves:
    """The program of a batch, with each component as an instance of its own."""

    def __init__(self, problem: Problem) -> None:
        self._problem, component, rows = problem, _components_of(problem), problem.program.rows
        sizes = np.bincount(component[1:], minlength=component.max() + 1)
        self.columns = np.split(1 + component[1:].argsort(kind="stable"), starts_of(sizes)[1:-1])
        rows = rows.select(np.diff(rows.starts) > 0)
        rows = rows._replace(instance=component[rows.literals[rows.starts[:-1]] >> 1])
        self._program = problem.program._replace(instance=component, instances=len(sizes), rows=rows)

    def solve(self, limits: Mapping[int, Sequence[Limit]], prover: Prover) -> dict[int, Values | None]:
        """For some components, the best values of their `columns` within further limits, if there are any."""
        program, asked = self._program, np.zeros(self._program.instances, bool)
        asked[list(limits)] = True

        def cuts(values: Values) -> list[Rows]:
            found = self._problem.cuts(values * asked[program.instance])
            if found:  # they hold in every answer, so later solves start with them
                self._program = self._program.with_rows(*found)
            return [rows.select(asked[rows.instance]) for rows in found]

        rows = stack([program.rows.select(asked[program.rows.instance]), _rows(limits)])
        values, statuses, _ = prover.prove(program._replace(rows=rows), cuts, self._problem.graphs)
        return {
            component: values[self.columns[component]] if statuses[component] == OPTIMAL else None
            for component in limits
        }


def _rows(limits: Mapping[int, Sequence[Limit]]) -> Rows:
    components, literals, bounds = zip(
        *((component, *limit) for component, some in limits.items() for limit in some)
    )
    starts = starts_of(np.array([len(each) for each in literals], np.int64))
    return Rows(
        starts, joined(literals), np.ones(starts[-1]), np.array(bounds, float), np.array(components, np.int64)
    )
