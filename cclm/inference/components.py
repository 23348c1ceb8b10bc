"""Cuts a batch into components that no statement joins, so that one solve can vary each in its own way."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from cclm.ilp.program import Rows, stack
from cclm.inference.problem import Problem
from cclm.inference.prover import Prover
from cclm.solvers.outcome import OPTIMAL
from cclm.support.arrays import Bools, Ints, joined, starts_of

Limit = tuple[Ints, int]  # at most so many of these literals are true


def _components_of(problem: Problem) -> Ints:
    """The component of each column. Lazy constraints could join any two columns of an instance."""
    program = problem.program
    if problem.lazy or problem.graphs:
        return program.instance
    rows, width = program.rows, len(program.scores)
    columns = rows.literals >> 1
    links = np.ones(len(columns), bool), (columns, columns[rows.starts[rows.owners()]])
    return connected_components(csr_array(links, shape=(width, width)), directed=False)[1].astype(np.int64)


class Components:
    """The program of a batch, with each component as an instance of its own."""

    def __init__(self, problem: Problem) -> None:
        self._problem, component, rows = problem, _components_of(problem), problem.program.rows
        sizes = np.bincount(component[1:], minlength=component.max() + 1)
        self.columns = np.split(1 + component[1:].argsort(kind="stable"), starts_of(sizes)[1:-1])
        rows = rows.select(np.diff(rows.starts) > 0)
        rows = rows._replace(instance=component[rows.literals[rows.starts[:-1]] >> 1])
        self._program = problem.program._replace(instance=component, instances=len(sizes), rows=rows)

    def solve(self, limits: Mapping[int, Sequence[Limit]], prover: Prover) -> dict[int, Bools | None]:
        """For some components, the best values of their `columns` within further limits, if there are any."""
        program, asked = self._program, np.zeros(self._program.instances, bool)
        asked[list(limits)] = True

        def cuts(values: Bools) -> list[Rows]:
            found = self._problem.cuts(values & asked[program.instance])
            if found:  # they hold in every answer, so later solves start with them
                self._program = self._program.with_rows(*found)
            return [rows.select(asked[rows.instance]) for rows in found]

        rows = stack([program.rows.select(asked[program.rows.instance]), _rows(limits)])
        values, statuses, _ = prover.prove(program._replace(rows=rows), cuts)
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
