"""Finds an irreducible infeasible subsystem (IIS): statements that conflict, and do not without any one.

It is a deletion filter that drops suspects in chunks. Most tests go to an incremental SAT solver, whose
unsatisfiable cores drop many more. Each model that proves one statement necessary is then rotated
(Marques-Silva and Lynce, 2011), which proves others so without a solve.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cclm.compiler.provenance import Provenance
from cclm.ilp.program import NO_ROWS, Rows, stack, truth_of
from cclm.inference.prover import OutOfTime, Prover
from cclm.solvers.outcome import INFEASIBLE, Outcome
from cclm.support.arrays import Bools, Floats, Ints, joined, starts_of, totals

_FAR = 8  # steps between statements, beyond which distances are not told apart
# The SAT solver leaves a test to the ILP solver after so many calls, as it must for pigeonhole arguments.
_SAT_CALLS, _SAT_CONFLICTS = 20, 1_000


class IIS(NamedTuple):
    statements: Ints
    minimal: bool  # if time ran out they still conflict, but some may be needless


def find_iis(
    provenance: Provenance, suspects: Ints, certain: Ints, prover: Prover, given: Rows = NO_ROWS
) -> IIS:
    """Some `suspects` that conflict with `certain` and `given`, as all of them must.

    Those nearest to the certain statements are preferred.
    """
    suspects = suspects[_distances(provenance, certain)[suspects].argsort(kind="stable")]
    system = _System(provenance, suspects, certain, given, prover)
    needed, chunk = np.zeros(len(provenance.instance), bool), len(suspects)
    with contextlib.suppress(OutOfTime):
        while len(undecided := suspects[~needed[suspects]]):
            chunk = min(chunk, len(undecided))
            tried = joined([suspects[needed[suspects]], undecided[:-chunk]])
            core, model = system.test(tried)
            if model is None:
                suspects, chunk = suspects[np.isin(suspects, core)], 2 * chunk
                continue
            if len(broken := undecided[-1:] if chunk == 1 else system.broken(model, suspects)) == 1:
                needed[broken] = True
                if not system.rotate(model, suspects, needed):  # another kind of statement may do better
                    suspects = np.random.default_rng(0).permutation(suspects)
            # The first test is of the certain statements alone. Chunks then grow for as long as they can go.
            chunk = max(chunk // 2, 1) if len(tried) else 1
    return IIS(suspects, bool(needed[suspects].all()))


def can_hold(provenance: Provenance, statements: Ints, given: Rows, prover: Prover) -> bool:
    """Whether some answer keeps these statements and the rows `given`."""
    return _System(provenance, statements[:0], statements, given, prover).test(statements[:0])[1] is not None


def solve_under(
    provenance: Provenance, statements: Ints, given: Rows, prover: Prover, scores: Floats | None = None
) -> Outcome:
    """Solve with only these hard statements and the rows `given` in force."""
    chosen, program = np.zeros(len(provenance.instance), bool), provenance.grounding.program
    chosen[statements] = True
    own, graphs = provenance.rows.select(chosen[provenance.owners]), provenance.graphs_of(chosen)
    if scores is None:
        # Any answer will do, but with few edges and no ties one without cycles is found much sooner.
        scores = np.zeros(len(program.scores))
        for graph in graphs:
            scores[graph.literals >> 1] = -np.random.default_rng(0).uniform(1, 2, len(graph.literals))
    rows = stack([own, given, *provenance.defining(joined([own.literals, 2 * scores.nonzero()[0]]))])
    program = program._replace(scores=scores, rows=rows)
    return prover.prove(
        program,
        lambda values: [graph.cuts(truth_of(values != 0), program.binary_rows()) for graph in graphs],
        graphs,
    )


class _System:
    """The rows of some statements, to be tested with any of the suspects left out.

    The SAT solver starts with the rows that are clauses, and learns of the rest when a model breaks them.
    Its variables are the columns, and then a selector for each statement. It is of no use for mixed rows.
    """

    def __init__(
        self, provenance: Provenance, suspects: Ints, certain: Ints, given: Rows, prover: Prover
    ) -> None:
        from pysat.solvers import Minisat22

        self._provenance, self._given, self._prover, self._certain = provenance, given, prover, certain
        self._width, self._always = len(provenance.grounding.program.scores), len(provenance.instance)
        kept = self._in_force(suspects)[provenance.owners]
        own = provenance.rows.select(kept)
        rows = self._rows = stack([own, given, *provenance.defining(own.literals)])
        self._owners = np.full(len(rows.bounds), self._always)
        self._owners[: len(own.bounds)] = provenance.owners[kept]
        self._row_of, order = rows.owners(), (rows.literals >> 1).argsort(kind="stable")
        self._uses = order, starts_of(np.bincount(rows.literals >> 1, minlength=self._width))
        domains = provenance.grounding.program.domains
        self._mixed = bool(domains and rows.holding(domains.numeric).any())
        self._sat, self._sat_limit = Minisat22(), -1 if self._mixed else len(suspects)
        lengths = np.diff(rows.starts)
        unweighted = totals(self._row_of, 1.0 * (rows.weights != 1), len(lengths)) == 0
        is_clause = unweighted & (rows.bounds == lengths - 1) & (not self._mixed)
        for row in is_clause.nonzero()[0].tolist():
            self._forbid(self._owners[row], rows.literals[rows.starts[row] : rows.starts[row + 1]])
        self._sat.add_clause([-self._selector(self._always) - 1])  # so that models reach every column

    def _selector(self, statement: int) -> int:
        return self._width + int(statement)

    def _in_force(self, suspects: Ints) -> Bools:
        """By statement, and last for the rows that always hold."""
        chosen = np.zeros(self._always + 1, bool)
        chosen[suspects] = chosen[self._certain] = chosen[self._always] = True
        return chosen

    def _forbid(self, statement: int, literals: Ints) -> None:
        """Where the statement is in force, these are not all true."""
        negations = ((literals >> 1) * (2 * (literals & 1) - 1)).tolist()
        self._sat.add_clause([-self._selector(statement), *negations])

    def _violations(self, model: Bools, chosen: Bools) -> Iterator[tuple[int, Ints]]:
        """Each broken row's or cycle's statement, with a few true literals that are enough to break it."""
        rows, truth = self._rows, truth_of(model)
        for row in (rows.broken_by(model) & chosen[self._owners]).nonzero()[0].tolist():
            entries = np.arange(rows.starts[row], rows.starts[row + 1])
            entries = entries[truth[rows.literals[entries]]]
            if (rows.weights[entries] == 1).all():
                entries = entries[: max(math.ceil(rows.bounds[row]) + 1, 0)]
            yield self._owners[row], rows.literals[entries]
        yield from self._cycles(truth, chosen)

    def _cycles(self, truth: Bools, chosen: Bools) -> Iterator[tuple[int, Ints]]:
        for start, graph in self._provenance.graphs:
            for cycle in graph.cycles(truth):
                if chosen[statement := start + graph.bindings[cycle[0]]]:
                    yield statement, graph.literals[cycle]

    def broken(self, model: Bools, suspects: Ints) -> Ints:
        if self._mixed:
            return np.intersect1d(self._provenance.broken(model), suspects)
        chosen = self._in_force(suspects)
        owners = self._owners[self._rows.broken_by(model)]
        cyclic = [statement for statement, _ in self._cycles(truth_of(model), chosen)]
        return np.union1d(owners[chosen[owners]], np.array(cyclic, np.int64))

    def test(self, suspects: Ints) -> tuple[Ints, Bools | None]:
        """Values that keep these statements or, if there are none, some of them that still conflict."""
        chosen = self._in_force(suspects)
        selectors = (self._width + joined([np.array([self._always]), self._certain, suspects])).tolist()
        if len(suspects) <= self._sat_limit:
            for _ in range(_SAT_CALLS):
                self._prover.seconds()
                self._sat.conf_budget(_SAT_CONFLICTS)
                if (satisfiable := self._sat.solve_limited(selectors)) is False:
                    return np.array(self._sat.get_core() or [], np.int64) - self._width, None
                if satisfiable:
                    model = np.array([0, *self._sat.get_model()[: self._width - 1]]) > 0
                    if not (violations := list(self._violations(model, chosen))):
                        return suspects, model
                    for violation in violations:
                        self._forbid(*violation)
            self._sat_limit = len(suspects) // 2
        statements = joined([self._certain, suspects])
        values, statuses, _ = solve_under(self._provenance, statements, self._given, self._prover)
        if (statuses == INFEASIBLE).any():
            return suspects, None
        return suspects, self._provenance.completed(values).astype(float if self._mixed else bool)

    def rotate(self, model: Bools, suspects: Ints, needed: Bools) -> bool:
        """`model` breaks one suspect alone. Flip columns so that others are, and mark those as `needed`.

        The walk may cross one needed statement at a time. Returns whether it is worth going on as before.
        """
        if self._mixed:
            return True  # a number cannot be flipped, so no other order of suspects would do better
        rows, chosen, (order, starts) = self._rows, self._in_force(suspects), self._uses
        truth, live, unvisited = truth_of(model), chosen[self._owners], set(suspects.tolist())
        loads = totals(self._row_of, rows.weights * truth[rows.literals], len(rows.bounds))
        left = undecided = int((~needed[suspects]).sum())

        def flip(literal: int, broken: set[int]) -> set[int]:
            """Make a true literal false, and return the rows that are broken then."""
            truth[literal], truth[literal ^ 1] = False, True
            entries = order[starts[literal >> 1] : starts[(literal >> 1) + 1]]
            touched = self._row_of[entries]
            loads[touched] += rows.weights[entries] * (2.0 * truth[rows.literals[entries]] - 1)
            over = live[touched] & (loads[touched] > rows.bounds[touched])
            return broken.difference(touched.tolist()).union(touched[over].tolist())

        def repairs(broken: set[int]) -> Iterator[int]:
            literals = rows.literals[rows.starts[min(broken)] : rows.starts[min(broken) + 1]]
            return iter(literals[truth[literals]].tolist())

        first = set((rows.broken_by(model) & live).nonzero()[0].tolist())
        path = [(0, first, repairs(first), True)] if first else []
        while path and left:
            self._prover.seconds()
            arrival, broken, options, was_new = path[-1]
            if (literal := next(options, None)) is None:
                path.pop()
                if arrival:
                    flip(arrival ^ 1, broken)
                continue
            after = flip(literal, broken)
            owner, *others = {int(self._owners[row]) for row in after} or [-1]
            alone = not others and owner in unvisited and (was_new or not needed[owner])
            # Flips do not follow cycles, so a full check has the last word.
            if alone and (needed[owner] or self.broken(truth[::2], suspects).tolist() == [owner]):
                path.append((literal, after, repairs(after), not needed[owner]))
                unvisited.remove(owner)
                needed[owner], left = True, left - int(not needed[owner])
            else:
                flip(literal ^ 1, after)
        return left < undecided


def _distances(provenance: Provenance, sources: Ints) -> Ints:
    """How many shared variables lead from `sources` to each statement. One that cannot hold at all is 0."""
    distances = np.full(len(provenance.instance), _FAR)
    distances[sources] = distances[provenance.owners[provenance.rows.bounds < 0]] = 0
    owners = joined(
        [
            provenance.owners[provenance.rows.owners()],
            *(at + graph.bindings for at, graph in provenance.graphs),
        ]
    )
    literals = joined([provenance.rows.literals, *(graph.literals for _, graph in provenance.graphs)])
    for step in range(1, _FAR):
        read = literals[distances[owners] < step]
        reached: Bools = np.zeros(len(provenance.grounding.program.scores), bool)
        reached[joined([read, *(rows.literals for rows in provenance.defining(read))]) >> 1] = True
        np.minimum.at(distances, owners[provenance.depending_on(reached)[literals >> 1]], step)
    return distances
