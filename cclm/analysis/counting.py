"""Counts the bindings of a statement's loops, visiting only those that its conditions need."""

from collections.abc import Callable

import numpy as np

from cclm.compiler.database import Database
from cclm.compiler.environment import INSTANCE, Environment
from cclm.compiler.inputs import Inputs
from cclm.compiler.logic import free_locals
from cclm.language.typed import Loop, Statement


def plan_count(inputs: Inputs, statement: Statement) -> Callable[[Database], int]:
    """A clause whose variables no condition reads just multiplies the count."""
    tested = {local for loop in statement.loops if loop.condition for local in free_locals(loop.condition)}
    loops = [
        Loop(tuple(clause for clause in loop.clauses if not tested.isdisjoint(clause.locals)), loop.condition)
        for loop in statement.loops
    ]
    free = [clause for loop in statement.loops for clause in loop.clauses if tested.isdisjoint(clause.locals)]
    factors = [inputs.loops([Loop((clause,))], None) for clause in free]
    conditioned = inputs.loops(loops, None)

    def count(database: Database) -> int:
        root, counts = Environment(database), np.ones(len(database.instances), object)
        for enter in factors:
            counts *= np.bincount(enter(root)[INSTANCE], minlength=len(counts)).astype(object)
        # Where a clause is empty the conditions are never read, and reading them might be an error.
        reached = root.extend(counts.nonzero()[0])
        with np.errstate(all="ignore"):
            found = np.bincount(conditioned(reached)[INSTANCE], minlength=len(counts))
        database.memo.clear()
        return int((counts * found.astype(object)).sum())

    return count
