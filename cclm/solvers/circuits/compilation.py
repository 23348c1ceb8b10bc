"""Knowledge compilation: from rows to a deterministic, decomposable circuit (d-DNNF) of all their answers."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cclm.ilp import propagation
from cclm.ilp.groups import Groups, new_groups
from cclm.ilp.program import Program, Rows
from cclm.ilp.propagation import FREE, Propagation
from cclm.solvers.circuits import diagram
from cclm.solvers.circuits.assignment import WORK, new_assignment, renumbered
from cclm.solvers.circuits.factors import Factors, find_factors
from cclm.solvers.circuits.nodes import MADE, Nodes, grown, new_nodes
from cclm.solvers.circuits.ordering import PseudoTree, by_consequence, distinct, pseudo_tree
from cclm.solvers.circuits.search import WORK_A_STEP, Layout, new_search, resume
from cclm.solvers.circuits.semirings import Circuit
from cclm.support.arrays import PLACE, Ints, Truths, ranges, starts_of, totals
from cclm.support.jit import compiled

_MOST_ROW_BITS = 2.0


class _Attempt:
    """A search, which can go on where it stopped."""

    def __init__(self, resume: Callable[[Nodes, int], int], counters: Ints, nodes: Nodes) -> None:
        self._resume, self._counters, self._nodes = resume, counters, nodes

    def within(self, steps: int, forced: Ints) -> Circuit | None:
        """Its circuit, if it needs no more than these steps in all."""
        while (root := self._resume(self._nodes, WORK_A_STEP * steps)) < 0:
            if self._counters[WORK] >= WORK_A_STEP * steps:
                return None
            self._nodes = grown(self._nodes)
        nodes = self._nodes
        starts = nodes.starts[: nodes.counters[MADE] + 1].copy()
        return Circuit(nodes.leaves, starts, nodes.edges[: starts[-1]].copy(), root, forced)


def compile_circuit(rows: Rows, columns: int, budget: int) -> Circuit | None:
    """None if that takes over `budget` steps, of some 25 ns each. Column 0 is in no row."""
    groups, factors = find_factors(rows, columns)
    (leaves,) = (~factors.has_column).nonzero()  # the search has these columns alone, numbered anew
    groups = new_groups(np.diff(groups.starts), leaves.searchsorted(groups.members), len(leaves))
    rows = renumbered(rows.select(~factors.has_row), leaves)
    rows = rows._replace(instance=np.zeros_like(rows.instance))
    state = propagation.allocate(Program(np.empty(len(leaves)), rows.instance, 1, rows))
    _propagate(state, rows)
    forced = leaves[state.truth[::2] == 1]
    if state.infeasible[0]:
        return Circuit(columns, np.zeros(2, np.uint32), np.zeros((0, 2), np.uint32), columns, forced)
    for attempt, steps in _attempts(_residual(rows, state), state.truth, leaves, groups, factors, budget):
        if circuit := attempt.within(steps, forced):
            return circuit
    return None


@compiled
def _propagate(state: Propagation, rows: Rows) -> None:
    propagation.propagate(state, rows, propagation.start(state, rows))


def _residual(rows: Rows, state: Propagation) -> Rows:
    """The rows that can still break, with their free literals alone."""
    owners, live = rows.owners(), state.excess > 0
    kept = live[owners] & (state.truth[rows.literals] == FREE)
    starts = starts_of(np.bincount(owners[kept], minlength=len(live))[live])
    return Rows(starts, rows.literals[kept], rows.weights[kept], state.slack[live], rows.instance[live])


def _attempts(
    rows: Rows, truth: Truths, leaves: Ints, groups: Groups, factors: Factors, budget: int
) -> Iterator[tuple[_Attempt, int]]:
    """The searches to try in turn, and for how many steps.

    For a tangle, the order by consequence is mostly the best, but it is far worse for parts that are loosely
    joined. Half the budget takes a diagram about as far as the whole takes the search of the tree.
    """
    if (laid_out := _layout(rows, truth, leaves, groups, factors, budget)) is None:
        return
    (layout, of_column, of_row, tree), columns = laid_out, len(factors.has_column)
    free = layout.options[(layout.options & 1 == 0) & (truth[layout.options] == FREE)] >> 1
    if tree.is_tangle and not len(factors.groups) and (counts := diagram.as_counts(rows, leaves, free)):
        order = by_consequence(counts.rows, counts.implications(), groups.of_column[free] >= 0)
        first = None if order is None else _as_diagram(counts.in_order(order), columns)
        if first:
            yield first, budget // 16
        if tree.is_swept:
            yield (sweep := _as_diagram(counts, columns)), budget // 16
            if first:
                yield first, budget // 2
            del first  # and its memory
            yield sweep, budget // 2
            return
    links, options = np.diff(layout.link_starts), np.diff(layout.option_starts)
    state = new_assignment(rows, truth, of_column, of_row, links > 0)
    nodes = new_nodes(columns, int(len(layout.options) + options.max() + 3 * (options * links).max() + 8))
    yield _Attempt(partial(resume, new_search(layout, state), layout, state), state.counters, nodes), budget


def _as_diagram(counts: diagram.Counts, columns: int) -> _Attempt:
    state, nodes = diagram.new_diagram(counts), new_nodes(columns, 3 * len(counts.leaves))
    return _Attempt(partial(diagram.resume, state), state.counters, nodes)


def _layout(
    rows: Rows, truth: Truths, leaves: Ints, groups: Groups, factors: Factors, budget: int
) -> tuple[Layout, Ints, Ints, PseudoTree] | None:
    """With the position of each column and each row, and the tree.

    The variables are the groups, and then each other column that is free.
    """
    (singles,) = ((truth[::2] == FREE) & (groups.of_column < 0)).nonzero()
    sizes = np.concatenate([np.diff(groups.starts), np.full(len(singles), 2)])
    options = np.concatenate([2 * groups.members, (2 * singles[:, None] + [1, 0]).ravel()])
    variables, count = groups.of_column.astype(np.int64), max(len(sizes), 1)
    variables[singles] = np.arange(len(groups.starts) - 1, len(sizes))

    owners, columns = rows.owners(), rows.literals >> 1
    factor_rows = len(rows.bounds) + np.arange(len(factors.groups))[:, None]
    codes = [owners * count + variables[columns], (factor_rows * count + factors.groups).ravel()]
    excess = totals(owners, rows.weights, len(rows.bounds)) - rows.bounds
    owners, scopes = np.divmod(distinct(np.concatenate(codes)), count)
    bits = np.log2(np.minimum(rows.bounds, excess).clip(1) + 1).clip(max=_MOST_ROW_BITS)
    bits = np.append(bits, np.zeros(len(factor_rows)))
    starts = starts_of(np.bincount(owners, minlength=len(bits)))
    tree = pseudo_tree(starts, scopes, np.log2(sizes), bits, len(groups.starts) - 1, budget)
    if tree is None:
        return None

    positions, of_row = np.zeros(len(sizes) + 1, np.int64), np.zeros(len(bits), np.int64)
    positions[tree.variables] = np.arange(1, len(sizes) + 1)
    np.maximum.at(of_row, owners, positions[scopes])
    option_starts = starts_of(sizes)
    ordered = options[ranges(option_starts[tree.variables], option_starts[tree.variables + 1])[1]]
    layout = Layout(
        np.concatenate([[len(sizes)], tree.ends]) + 1,
        starts_of(np.concatenate([[1], sizes[tree.variables]])),
        np.concatenate([[1], ordered]).astype(PLACE),
        *_links(factors, positions, sizes),
        factors.cells,
        leaves,
    )
    return layout, positions[variables], of_row[: len(rows.bounds)], tree


def _links(factors: Factors, positions: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Each factor as both of its variables see it."""
    ends, widths = positions[factors.groups], sizes[factors.groups[:, 1]]
    strides = np.column_stack([widths, np.ones_like(widths)])
    links = np.column_stack(
        [ends[:, ::-1].ravel(), factors.starts.repeat(2), strides.ravel(), strides[:, ::-1].ravel()]
    )
    return starts_of(np.bincount(ends.ravel(), minlength=len(positions))), links[ends.ravel().argsort()]
