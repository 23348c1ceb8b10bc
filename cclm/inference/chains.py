"""Solves pairwise specifications: Viterbi proposes each answer, and the whole specification checks it."""

from collections.abc import Sequence

import numpy as np

from cclm.compiler.database import Database, Settled
from cclm.compiler.grounding import Grounding, Root
from cclm.compiler.plan import Plan
from cclm.errors import Error
from cclm.inference.problem import Problem, Settings
from cclm.instances.instance import Instance
from cclm.solvers import default
from cclm.solvers.outcome import OPTIMAL, Outcome
from cclm.solvers.viterbi import best_choices


def solve_chains(plan: Plan, batch: Sequence[Instance], settings: Settings) -> tuple[Problem, Outcome] | None:
    """An instance that is no forest, or whose proposal breaks a rule, is solved in full. None if all are."""
    if not plan.pairwise or settings.solver is not default.solve:
        return None
    for instance in batch:
        plan.check_size(instance)
    database = Database(plan.facts, batch, settings.params)

    def solve(settled: Settled) -> tuple[Problem, Outcome]:
        database.settled = settled
        problem = Problem(plan, batch, settings, pruned=True, database=database)
        return problem, problem.solve()

    try:
        suited, true_rows = _proposed(plan, database)
        if not suited.any():
            return None
        # The unsuited are held to their meaningless proposals too, so that none is solved in full twice.
        problem, outcome = solve(Settled(np.ones_like(suited), true_rows))
    except Error:  # grounding in full finds it too, and names the user's own statement
        return None
    kept = suited & (outcome.statuses == OPTIMAL)
    if kept.all():
        return problem, outcome
    true_rows = {name: rows[kept[problem.keys_of(name)[-1][rows]]] for name, rows in true_rows.items()}
    return solve(Settled(kept, true_rows)) if kept.any() else None


def _proposed(plan: Plan, database: Database) -> Settled:
    pairwise = plan.pairwise
    assert pairwise
    with Root(database) as root:
        for add_keys in pairwise.step_keys:
            add_keys(root)
    program = Grounding(plan.unary, database.instances, database.params, database=database).program
    with Root(database) as root:
        scores = pairwise.scores(root)
    values, suited = best_choices(program, pairwise.leaders(database, len(program.scores)), scores)
    return Settled(suited, pairwise.true_rows(database, values, scores))
