"""From one instance's program to the distribution of its answers: exact within a budget, or approximate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cclm.ilp.acyclic import Graph
from cclm.ilp.program import Program, Rows, forbidding, stack
from cclm.ilp.propagation import forced
from cclm.solvers.circuits.assignment import renumbered
from cclm.solvers.circuits.compilation import compile_circuit
from cclm.solvers.counting.cycles import cycle_rows
from cclm.solvers.counting.forests import find_forests
from cclm.solvers.counting.regions import Distribution, Marginal, Product, Region
from cclm.support.arrays import Ints, joined

COUNTING_STEPS = 45_000_000  # for a circuit that is the only way to probabilities: a second or two
STEPS_FOR_EACH_ENTRY = 100  # on top, so that a long chain is never too large
_APPROXIMATING_STEPS = 10_000_000  # for all the regions together, which are each evaluated many times


class _Split(NamedTuple):
    """A program's trees, and the rows that are left, among them those for its other cycles."""

    trees: list[Region]
    rows: Rows
    complete: bool  # whether every cycle has its row


def exact(program: Program, graphs: Sequence[Graph] = (), lazy: Sequence[Rows] = ()) -> Distribution | None:
    """None past the budget. The `lazy` rows, being so many, add nothing to it."""
    width, steps = len(program.scores), COUNTING_STEPS + STEPS_FOR_EACH_ENTRY * len(program.rows.literals)
    program = program.with_rows(*lazy) if lazy else program
    trees, rows, complete = _split(program, graphs, with_trees=True)
    if trees:
        edges = joined(region.columns[1:] for region in trees)
        uses = np.bincount(np.append(edges, np.unique(rows.literals >> 1)), minlength=width)
        if complete and uses.max() <= 1:
            rest = _compiled(rows, np.setdiff1d(np.arange(width), edges), steps)
            return rest and Product([*trees, rest])
        _, rows, complete = _split(program, graphs, with_trees=False)
    return compile_circuit(rows, width, steps) if complete else None


def approximate(program: Program, graphs: Sequence[Graph] = ()) -> Marginal | None:
    """Neighbouring rows go into circuits that are as large as will compile. None if one row will not."""
    from cclm.solvers.counting.bethe import Bethe

    regions, rows, _ = _split(program, graphs, with_trees=True)
    owners, columns = rows.owners(), rows.literals >> 1
    lowest, highest = np.full(len(rows.bounds), len(program.scores)), np.zeros(len(rows.bounds), np.int64)
    np.minimum.at(lowest, owners, columns)
    np.maximum.at(highest, owners, columns)
    order = np.lexsort((highest, lowest))
    rows, scopes = rows.select(order), (lowest * len(program.scores) + highest)[order]
    cuts = np.diff(scopes, prepend=-1, append=-1).nonzero()[0]  # the halves of an equation stay together
    steps_each = STEPS_FOR_EACH_ENTRY // 2 + _APPROXIMATING_STEPS // max(len(columns), 1)
    at, size = 0, len(cuts) // 2
    while at < len(cuts) - 1:
        size = min(size, len(cuts) - 1 - at)
        own = rows.between(cuts[at], cuts[at + size])
        steps = COUNTING_STEPS if size == 1 else steps_each * len(own.literals)
        if region := _compiled(own, np.union1d([0], own.literals >> 1), steps):
            regions.append(region)
            at, size = at + size, size + 1 + size // 4
        elif not (size := size // 2):
            return None
    return Bethe(regions, len(program.scores))


def _split(program: Program, graphs: Sequence[Graph], with_trees: bool) -> _Split:
    if not graphs:
        return _Split([], program.rows, True)
    truth, (infeasible,) = forced(program)
    trees, more, kept, complete = [], [], np.ones(len(program.rows.bounds), bool), True
    for graph in (graph for graph in graphs if graph.nodes and not infeasible):
        if with_trees and (forests := find_forests(program, graph)):
            trees += forests.regions
            more.append(forbidding(forests.impossible, np.zeros_like(forests.impossible)))
            kept &= ~forests.implied
        else:
            rows, are_all = cycle_rows(graph, truth != 0)
            more.append(rows)
            complete &= are_all
    return _Split(trees, stack([program.rows.select(kept), *more]), complete)


def _compiled(rows: Rows, columns: Ints, steps: int) -> Region | None:
    circuit = compile_circuit(renumbered(rows, columns), len(columns), steps)
    return circuit and Region(columns, circuit)
