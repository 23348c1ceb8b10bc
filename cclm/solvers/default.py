"""The default solver's order of steps: networks, circuits, cliques, branch and bound, and HiGHS."""

import numpy as np

from cclm.ilp.cliques import tighten
from cclm.ilp.components import Components
from cclm.ilp.equivalences import merge_equivalent
from cclm.ilp.products import link_products
from cclm.ilp.program import truth_of
from cclm.solvers import highs, networks
from cclm.solvers.branch_and_bound import search
from cclm.solvers.circuits.specialist import settle_hard
from cclm.solvers.mip import settle
from cclm.solvers.outcome import OPTIMAL, UNKNOWN, Outcome
from cclm.solvers.side_constraints import as_circuit, as_network, solve_around
from cclm.support.arrays import Floats


def solve(components: Components, seconds: Floats) -> Outcome:
    if not (candidates := networks.candidates(components)):  # a circuit needs more columns still
        return _solve_any(components, seconds)
    count = len(components.row_starts) - 1
    values, statuses = np.zeros(len(components.scores), bool), np.full(count, UNKNOWN)
    gaps = np.zeros(count)
    for large in candidates:
        span, rows = components.span(large), components.rows_of(large)
        scores, own_seconds = components.scores[span], seconds[rows.instance[0] :][:1]
        structure = (
            as_network(rows, len(scores), bipartite=True)
            or as_network(rows, len(scores), side_rows=False)
            or as_circuit(rows, len(scores), own_seconds)  # a chain is a flow too, but with side constraints
            or as_network(rows, len(scores))
        )
        if structure and (found := solve_around(structure, scores, rows, own_seconds, _solve_any)):
            values[span], statuses[large], gaps[large] = found
    left = statuses == UNKNOWN
    if np.count_nonzero(left) == count:
        return _solve_any(components, seconds)
    if left.any():
        columns = left.repeat(np.diff(components.column_starts))
        values[columns], statuses[left], gaps[left] = _solve_any(components.select(left), seconds)
    return Outcome(values, statuses, gaps)


def strengthen(components: Components) -> Components:
    """The same answers, with a tighter LP relaxation."""
    return tighten(link_products(components))


def _solve_any(components: Components, seconds: Floats) -> Outcome:
    merged, aliases = merge_equivalent(link_products(components))
    strong = tighten(merged)
    chosen, statuses = search(strong, seconds)
    values = truth_of(chosen)[aliases]
    if not np.count_nonzero(statuses != OPTIMAL):
        return Outcome(values, statuses, np.zeros(len(statuses)))
    settle_hard(components, values, statuses, seconds)
    chosen[aliases >> 1] = values ^ (aliases & 1)
    chosen, statuses, gaps = settle(strong, chosen, statuses, seconds, highs.solve_mip)
    return Outcome(truth_of(chosen)[aliases], statuses, gaps)
