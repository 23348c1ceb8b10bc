"""Knowledge compilation: from rows to a deterministic, decomposable circuit (d-DNNF) of all their answers."""

import numpy as np

from cclm.ilp import propagation
from cclm.ilp.program import Program, Rows
from cclm.ilp.propagation import FREE, Propagation
from cclm.solvers.circuits.assignment import WORK, Assignment, new_assignment
from cclm.solvers.circuits.factors import Factors, Groups, find_factors
from cclm.solvers.circuits.nodes import MADE, grown, new_nodes
from cclm.solvers.circuits.ordering import pseudo_tree
from cclm.solvers.circuits.search import WORK_A_STEP, Layout, new_search, resume
from cclm.solvers.circuits.semirings import Circuit
from cclm.support.arrays import PLACE, Ints, ranges, starts_of, totals
from cclm.support.jit import compiled

_MOST_ROW_BITS = 2.0


def compile_circuit(rows: Rows, columns: int, budget: int) -> Circuit | None:
    """None if that takes over `budget` steps, of some 25 ns each. Column 0 is in no row."""
    groups, factors = find_factors(rows, columns)
    rows = rows.select(~factors.has_row)._replace(instance=np.zeros((~factors.has_row).sum(), np.int64))
    state = propagation.allocate(Program(np.empty(columns), rows.instance, 1, rows))
    _propagate(state, rows)
    (forced,) = (state.truth[::2] == 1).nonzero()
    if state.infeasible[0]:
        return Circuit(columns, np.zeros(2, np.uint32), np.zeros((0, 2), np.uint32), columns, forced)
    rows = _residual(rows, state)
    laid_out = _layout(rows, state.truth, groups, factors, budget)
    if laid_out is None:
        return None
    layout, assignment = laid_out
    search, options = new_search(layout, assignment), np.diff(layout.option_starts)
    most_for_cells = 3 * (options * np.diff(layout.link_starts)).max()
    nodes = new_nodes(columns, int(len(layout.options) + options.max() + most_for_cells + 8))
    while (root := resume(search, layout, assignment, nodes, WORK_A_STEP * budget)) < 0:
        if assignment.counters[WORK] >= WORK_A_STEP * budget:
            return None
        nodes = grown(nodes)
    starts = nodes.starts[: nodes.counters[MADE] + 1].copy()
    return Circuit(columns, starts, nodes.edges[: starts[-1]].copy(), root, forced)


@compiled
def _propagate(state: Propagation, rows: Rows) -> None:
    propagation.propagate(state, rows, propagation.start(state, rows))


def _residual(rows: Rows, state: Propagation) -> Rows:
    """The rows that can still break, with their free literals alone."""
    owners, live = rows.owners(), state.excess > 0
    kept = live[owners] & (state.truth[rows.literals] == FREE)
    starts = starts_of(np.bincount(owners[kept], minlength=len(live))[live])
    return Rows(starts, rows.literals[kept], rows.weights[kept], state.slack[live], rows.instance[live])


def _layout(
    rows: Rows, truth: Ints, groups: Groups, factors: Factors, budget: int
) -> tuple[Layout, Assignment] | None:
    """The variables are the groups, and then each other column that is free and in no factor."""
    is_free = truth[::2] == FREE
    (singles,) = (is_free & (groups.of_column < 0) & ~factors.has_column).nonzero()
    sizes = np.concatenate([np.diff(groups.starts), np.full(len(singles), 2)])
    options = np.concatenate([2 * groups.members, (2 * singles[:, None] + [1, 0]).ravel()])
    variables, count = groups.of_column.copy(), max(len(sizes), 1)
    variables[singles] = np.arange(len(groups.starts) - 1, len(sizes))

    owners, columns = rows.owners(), rows.literals >> 1
    factor_rows = len(rows.bounds) + np.arange(len(factors.groups))[:, None]
    codes = [owners * count + variables[columns], (factor_rows * count + factors.groups).ravel()]
    excess = totals(owners, rows.weights, len(rows.bounds)) - rows.bounds
    owners, scopes = np.divmod(np.unique(np.concatenate(codes)), count)
    bits = np.log2(np.minimum(rows.bounds, excess).clip(1) + 1).clip(max=_MOST_ROW_BITS)
    bits = np.pad(bits, (0, len(factor_rows)))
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
    )
    paired = np.diff(layout.link_starts) > 0
    return layout, new_assignment(rows, truth, positions[variables], of_row[: len(rows.bounds)], paired)


def _links(factors: Factors, positions: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Each factor as both of its variables see it."""
    ends, widths = positions[factors.groups], sizes[factors.groups[:, 1]]
    strides = np.column_stack([widths, np.ones_like(widths)])
    links = np.column_stack(
        [ends[:, ::-1].ravel(), factors.starts.repeat(2), strides.ravel(), strides[:, ::-1].ravel()]
    )
    return starts_of(np.bincount(ends.ravel(), minlength=len(positions))), links[ends.ravel().argsort()]
