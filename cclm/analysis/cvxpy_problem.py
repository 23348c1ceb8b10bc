"""One instance as a cvxpy problem that the user can read, extend and solve."""

import cvxpy as cp
import numpy as np

from cclm.compiler.whole import whole_program
from cclm.inference.problem import Problem


def cvxpy_problem(problem: Problem) -> cp.Problem:
    """Each variable is a boolean vector of its own name, and its attribute `keys` names the entries."""
    whole = whole_program(problem)
    # Column 0 is always there, which spares cvxpy a problem with no variables.
    zero = cp.Variable(1, name="cclm.zero", boolean=True)
    vectors, order = [zero], [np.zeros(1, np.int64)]
    for name in problem.database.literals:
        keys, columns = problem.keys_and_columns(name)
        if keys:
            vectors.append(cp.Variable(len(keys), name=name, boolean=True))
            vectors[-1].keys = keys  # type: ignore[attr-defined]
            order.append(columns)
    declared = sum(map(len, order))
    if formulas := len(problem.program.scores) - declared:
        vectors.append(cp.Variable(formulas, name="cclm.formula", boolean=True))
    if len(whole.ceilings):
        vectors.append(cp.Variable(len(whole.ceilings), name="cclm.order", bounds=[0, whole.ceilings]))
    columns = np.concatenate([*order, np.arange(declared, len(whole.objective))])
    x = cp.hstack(vectors)
    direction = cp.Maximize if problem.plan.sign > 0 else cp.Minimize
    constraints = [whole.matrix[:, columns] @ x <= whole.bounds] if len(whole.bounds) else []
    return cp.Problem(direction(whole.objective[columns] @ x + whole.constant), [*constraints, zero == 0])
