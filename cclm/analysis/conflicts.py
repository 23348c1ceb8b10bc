"""Minimal sets of ground statements that cannot hold together."""

from collections.abc import Callable

import numpy as np

from cclm.analysis.clock import Clock
from cclm.analysis.ledger import Ledger
from cclm.ilp.program import NO_ROWS, Rows, stack, truth_of
from cclm.solvers.outcome import INFEASIBLE, Outcome
from cclm.support.arrays import Bools, Floats, Ints, joined

_FAR = 8  # steps between statements, beyond which distances are not told apart


def solve_under(
    ledger: Ledger, statements: Ints, given: Rows, clock: Clock, scores: Floats | None = None
) -> Outcome:
    """Solve with only these hard statements and the rows `given` in force."""
    chosen, program = np.zeros(len(ledger.instance), bool), ledger.grounding.program
    chosen[statements] = True
    own, graphs = ledger.rows.select(chosen[ledger.owners]), ledger.graphs_of(chosen)
    if scores is None:
        # Any answer will do, but with few edges and no ties one without cycles is found much sooner.
        scores = np.zeros(len(program.scores))
        for graph in graphs:
            scores[graph.literals >> 1] = -np.random.default_rng(0).uniform(1, 2, len(graph.literals))
    rows = stack([own, given, *ledger.defining(joined([own.literals, 2 * scores.nonzero()[0]]))])
    return clock.prove(
        program._replace(scores=scores, rows=rows),
        lambda values: [graph.cuts(truth_of(values), rows) for graph in graphs],
    )


def minimal_conflict(
    ledger: Ledger, suspects: Ints, certain: Ints, clock: Clock, given: Rows = NO_ROWS
) -> Ints:
    """Some `suspects` that conflict with `certain` and `given`, and do not without any one of them.

    All the suspects together must conflict. Those nearest to the certain statements are preferred.
    """

    def conflicts(statements: Ints) -> bool:
        return bool((solve_under(ledger, statements, given, clock).statuses == INFEASIBLE).any())

    if conflicts(certain):
        return suspects[:0]
    return _needed(conflicts, certain, suspects[_distances(ledger, certain)[suspects].argsort(kind="stable")])


def _needed(conflicts: Callable[[Ints], bool], kept: Ints, suspects: Ints) -> Ints:
    """QuickXplain (Junker, 2004). `kept` does not conflict alone, and does with all of `suspects`."""
    if len(suspects) < 2:
        return suspects
    early, late = np.array_split(suspects, 2)
    if conflicts(joined([kept, early])):
        return _needed(conflicts, kept, early)
    late = _needed(conflicts, joined([kept, early]), late)
    if conflicts(joined([kept, late])):
        return late
    return joined([_needed(conflicts, joined([kept, late]), early), late])


def _distances(ledger: Ledger, sources: Ints) -> Ints:
    """How many shared variables lead from `sources` to each statement. One that cannot hold at all is 0."""
    distances = np.full(len(ledger.instance), _FAR)
    distances[sources] = distances[ledger.owners[ledger.rows.bounds < 0]] = 0
    owners = joined(
        [ledger.owners[ledger.rows.owners()], *(at + graph.bindings for at, graph in ledger.graphs)]
    )
    literals = joined([ledger.rows.literals, *(graph.literals for _, graph in ledger.graphs)])
    for step in range(1, _FAR):
        read = literals[distances[owners] < step]
        reached: Bools = np.zeros(len(ledger.grounding.program.scores), bool)
        reached[joined([read, *(rows.literals for rows in ledger.defining(read))]) >> 1] = True
        np.minimum.at(distances, owners[ledger.depending_on(reached)[literals >> 1]], step)
    return distances
