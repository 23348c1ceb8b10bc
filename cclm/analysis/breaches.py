"""The statements that the right answers of a batch break."""

from typing import NamedTuple

import numpy as np

from cclm.analysis.iis import find_iis, solve_under
from cclm.analysis.user_terms import describe, in_file_order
from cclm.compiler.provenance import Provenance
from cclm.ilp.program import Rows, forbidding, truth_of
from cclm.inference.gold import GoldColumns
from cclm.inference.problem import Problem
from cclm.inference.prover import Prover
from cclm.solvers.outcome import INFEASIBLE
from cclm.support.arrays import Bools, Ints, joined, totals

_SECONDS, _MOST_NAMED = 5.0, 3  # for an error message


class Breaches(NamedTuple):
    provenance: Provenance
    gold: GoldColumns
    # Mostly single statements. Several stand together where unknown variables could keep any but not all.
    conflicts: list[Ints]


def breaches(problem: Problem) -> Breaches:
    """A statement is broken when gold decides so, or when no values of the unknown variables keep it."""
    gold, instance = GoldColumns(problem), problem.program.instance
    possible = (truth_of(gold.values != 0) | gold.unknown.repeat(2)) & gold.given[instance].repeat(2)
    provenance = Provenance.within_reach(problem, possible)
    unknown, rows = provenance.depending_on(gold.unknown), provenance.rows
    undecided = np.zeros(len(provenance.instance), bool)
    undecided[provenance.owners[rows.owners()[unknown[rows.literals >> 1]]]] = True
    for start, graph in provenance.graphs:
        undecided[start + graph.bindings[unknown[graph.literals >> 1]]] = True
    judged = gold.given[provenance.instance]
    broken = provenance.broken(provenance.completed(gold.values))
    conflicts = list(broken[(judged & ~undecided)[broken], None])
    if (undecided & judged).any():
        conflicts += _with_unknowns(provenance, gold, undecided & judged, Prover(problem.settings))
    return Breaches(provenance, gold, conflicts)


def _with_unknowns(provenance: Provenance, gold: GoldColumns, undecided: Bools, prover: Prover) -> list[Ints]:
    """Set hard conflicts aside until the rest can hold, and then break as few soft statements as possible."""
    program, conflicts = provenance.grounding.program, []
    (columns,) = gold.known.nonzero()
    given = forbidding(2 * columns + (gold.values[columns] != 0), program.instance[columns])
    if program.domains:  # each column is at most its gold, and so is its negation
        literals = np.append(2 * columns, 2 * columns + 1)
        given = forbidding(literals, program.instance[literals >> 1])
        given = given._replace(bounds=truth_of(gold.values)[literals])
    soft = provenance.rows.select((undecided & provenance.soft)[provenance.owners]).literals
    scores = totals(soft >> 1, 2.0 * (soft & 1) - 1, len(gold.values))
    hard = (undecided & ~provenance.soft).nonzero()[0]
    while True:
        values, statuses, _ = solve_under(provenance, hard, given, prover, scores)
        found = [
            find_iis(
                provenance,
                hard[provenance.instance[hard] == at],
                hard[:0],
                prover,
                given.select(given.instance == at),
            ).statements
            for at in (statuses == INFEASIBLE).nonzero()[0]
        ]
        if not found:
            break
        conflicts += found
        hard = np.setdiff1d(hard, joined(found))
    broken = provenance.broken(provenance.completed(values))
    return conflicts + list(broken[(undecided & provenance.soft)[broken], None])


def blame(problem: Problem, given: Rows) -> str:
    """In words, the hard statements of one instance that cannot hold with the `given` rows."""
    possible = np.ones(2 * len(problem.program.scores), bool)
    possible[given.literals] = False
    provenance = Provenance.within_reach(problem, possible)
    hard, prover = (~provenance.soft).nonzero()[0], Prover(problem.settings._replace(time_limit=_SECONDS))
    guilty = describe(provenance, find_iis(provenance, hard, hard[:0], prover, given).statements)
    if not guilty:
        return "a masked score"
    more = f", with {len(guilty) - _MOST_NAMED} more statements" * (len(guilty) > _MOST_NAMED)
    return " and ".join(map(str, in_file_order(problem, guilty)[:_MOST_NAMED])) + more
