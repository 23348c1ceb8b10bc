"""Cuts a batch into pieces that no statement joins, so that one solve can vary each in its own way."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from cclm.analysis.clock import Clock
from cclm.compiler.grounding import Grounding
from cclm.ilp.program import Rows, stack
from cclm.solvers.outcome import OPTIMAL
from cclm.support.arrays import Bools, Ints, joined, starts_of

Limit = tuple[Ints, int]  # at most so many of these literals are true


def pieces_of(grounding: Grounding) -> Ints:
    """The piece of each column. Rules that are added late could join any two columns of an instance."""
    program = grounding.program
    if grounding.waiting or any(group.graph for group in grounding.statements):
        return program.instance
    rows, width = program.rows, len(program.scores)
    columns = rows.literals >> 1
    links = np.ones(len(columns), bool), (columns, columns[rows.starts[rows.owners()]])
    return connected_components(csr_array(links, shape=(width, width)), directed=False)[1].astype(np.int64)


class Pieces:
    """The program of a batch, with each piece as an instance of its own."""

    def __init__(self, grounding: Grounding) -> None:
        self._grounding, piece, rows = grounding, pieces_of(grounding), grounding.program.rows
        sizes = np.bincount(piece[1:], minlength=piece.max() + 1)
        self.columns = np.split(1 + piece[1:].argsort(kind="stable"), starts_of(sizes)[1:-1])
        rows = rows.select(np.diff(rows.starts) > 0)
        rows = rows._replace(instance=piece[rows.literals[rows.starts[:-1]] >> 1])
        self._program = grounding.program._replace(instance=piece, instances=len(sizes), rows=rows)

    def solve(self, limits: Mapping[int, Sequence[Limit]], clock: Clock) -> dict[int, Bools | None]:
        """For some pieces, the best values of their `columns` within further limits, if there are any."""
        program, asked = self._program, np.zeros(self._program.instances, bool)
        asked[list(limits)] = True

        def cuts(values: Bools) -> list[Rows]:
            found = self._grounding.cuts(values & asked[program.instance])
            if found:  # they hold in every answer, so later solves start with them
                self._program = self._program.with_rows(*found)
            return [rows.select(asked[rows.instance]) for rows in found]

        rows = stack([program.rows.select(asked[program.rows.instance]), _rows(limits)])
        values, statuses, _ = clock.prove(program._replace(rows=rows), cuts)
        return {
            piece: values[self.columns[piece]] if statuses[piece] == OPTIMAL else None for piece in limits
        }


def _rows(limits: Mapping[int, Sequence[Limit]]) -> Rows:
    pieces, literals, bounds = zip(*((piece, *limit) for piece, some in limits.items() for limit in some))
    starts = starts_of(np.array([len(each) for each in literals], np.int64))
    return Rows(
        starts, joined(literals), np.ones(starts[-1]), np.array(bounds, float), np.array(pieces, np.int64)
    )
