"""One instance as a cvxpy problem that the user can read, extend and solve."""

from typing import Any

import cvxpy as cp
import numpy as np

from cclm.compiler.whole import whole_program
from cclm.ilp.domains import BINARY, INTEGER
from cclm.inference.problem import Problem
from cclm.support.arrays import Ints


def cvxpy_problem(problem: Problem) -> cp.Problem:
    """Each variable is a vector of its own name, and its attribute `keys` names the entries."""
    whole = whole_program(problem)
    # Column 0 is always there, which spares cvxpy a problem with no variables.
    zero = cp.Variable(1, name="cclm.zero", boolean=True)
    vectors, order = [zero], [np.zeros(1, np.int64)]

    def add(name: str, columns: Ints) -> None:
        lows, highs, kinds = whole.domains.select(columns)
        numeric = {"integer": bool(kinds[0] == INTEGER), "bounds": [lows, highs]}
        options: dict[str, Any] = {"boolean": True} if kinds[0] == BINARY else numeric
        vectors.append(cp.Variable(len(columns), name=name, **options))
        order.append(columns)

    for name in problem.database.literals:
        keys, columns = problem.keys_and_columns(name)
        if keys:
            add(name, columns)
            vectors[-1].keys = keys  # type: ignore[attr-defined]
    rest = np.arange(sum(map(len, order)), len(whole.objective))
    roles = np.where(rest < len(problem.program.scores), whole.domains.numeric[rest], 2)
    for role, name in enumerate(["cclm.formula", "cclm.number", "cclm.order"]):
        if (roles == role).any():
            add(name, rest[roles == role])
    x, columns = cp.hstack(vectors), np.concatenate(order)
    direction = cp.Maximize if problem.plan.sign > 0 else cp.Minimize
    constraints = [whole.matrix[:, columns] @ x <= whole.bounds] if len(whole.bounds) else []
    return cp.Problem(direction(whole.objective[columns] @ x + whole.constant), [*constraints, zero == 0])
