"""One instance as a cvxpy problem that the user can read, extend and solve."""

import cvxpy as cp
import numpy as np

from cclm.compiler.grounding import Grounding
from cclm.compiler.whole import whole_program


def cvxpy_problem(grounding: Grounding) -> cp.Problem:
    """Each variable is a boolean vector of its own name, and its attribute `keys` names the entries."""
    whole = whole_program(grounding)
    # Column 0 is always there, which spares cvxpy a problem with no variables.
    zero = cp.Variable(1, name="cclm.zero", boolean=True)
    pieces, order = [zero], [np.zeros(1, np.int64)]
    for name in grounding.batch.literals:
        keys, columns = grounding.keys_and_columns(name)
        if keys:
            pieces.append(cp.Variable(len(keys), name=name, boolean=True))
            pieces[-1].keys = keys  # type: ignore[attr-defined]
            order.append(columns)
    declared = sum(map(len, order))
    if formulas := len(grounding.program.scores) - declared:
        pieces.append(cp.Variable(formulas, name="cclm.formula", boolean=True))
    if len(whole.ceilings):
        pieces.append(cp.Variable(len(whole.ceilings), name="cclm.order", bounds=[0, whole.ceilings]))
    columns = np.concatenate([*order, np.arange(declared, len(whole.objective))])
    x = cp.hstack(pieces)
    direction = cp.Maximize if grounding.plan.sign > 0 else cp.Minimize
    constraints = [whole.matrix[:, columns] @ x <= whole.bounds] if len(whole.bounds) else []
    return cp.Problem(direction(whole.objective[columns] @ x + whole.constant), [*constraints, zero == 0])
