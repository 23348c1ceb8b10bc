"""Finds the unknown scores that could still change an answer."""

from collections.abc import Sequence

import numpy as np

from cclm.inference.problem import Problem, Settings
from cclm.inference.solving import in_batches
from cclm.inference.stacked import FlatScoring
from cclm.instances.instance import Instance
from cclm.solvers.outcome import INFEASIBLE, OPTIMAL
from cclm.spec import Spec


def in_doubt(
    spec: Spec, instances: Sequence[Instance], settings: Settings, table: str, reach: np.ndarray
) -> np.ndarray:
    """Which entries of the table to find out next, if each may be off by its `reach`.

    The best answer meets its strongest rival: the best one when every unknown score turns against the first.
    Unknown scores on which those two differ are in doubt. If there are none, no scores within reach can
    give a better answer.
    """
    doubts, done = [], 0
    for batch in in_batches(instances, spec.plan.rows_in):
        problem = Problem(spec.plan, batch, settings, sources=[table])
        jacobian = abs(FlatScoring(problem, frozenset()).jacobian(table, len(problem.sources[table])))
        own = reach[done : (done := done + jacobian.shape[1])]
        best = problem.solve()
        rival = problem.solve(problem.program.scores + np.where(best.values, -1, 1) * (jacobian @ own))
        proved = np.isin(np.maximum(best.statuses, rival.statuses), [OPTIMAL, INFEASIBLE])
        differs = (best.values != rival.values) | ~proved[problem.program.instance]
        doubts.append((jacobian.T @ differs > 0) & (own > 0))
    return np.concatenate(doubts)
