"""The distribution of a problem's answers, and the marginals of one instance."""

import numpy as np

from cclm.compiler.plan import Plan
from cclm.errors import Error
from cclm.inference.problem import Problem
from cclm.instances.answer import Marginals
from cclm.solvers.circuits.semirings import Weights
from cclm.solvers.counting import distributions
from cclm.solvers.counting.regions import Distribution, Marginal
from cclm.support.jit import extend_heap

# Bindings of a rule like transitivity, all of which probabilities need at once.
_EXACT_BINDINGS, _APPROXIMATE_BINDINGS = 200_000, 1_000_000


def require_binary(plan: Plan, what: str = "probabilities need") -> None:
    if cause := plan.dependence.numeric:
        raise Error(f"{what} 0-1 variables alone, but {cause}")


def exact(problem: Problem) -> Distribution | None:
    require_binary(problem.plan)
    lazy = problem.all_lazy_rows(_EXACT_BINDINGS)
    return None if lazy is None else distributions.exact(problem.program, problem.graphs, lazy)


def approximation(problem: Problem) -> Marginal | None:
    lazy = problem.all_lazy_rows(_APPROXIMATE_BINDINGS)
    return (
        None if lazy is None else distributions.approximate(problem.program.with_rows(*lazy), problem.graphs)
    )


def too_tangled(place: str, approximate: bool, remedy: str = "approximate=True (--approximate)") -> Error:
    if approximate:
        return Error(f"{place}: too tangled even for approximate probabilities; give it fewer candidates")
    return Error(f"{place}: too tangled for exact probabilities; {remedy} estimates them")


def marginals(problem: Problem, approximate: bool) -> Marginals:
    """For a problem of one instance."""
    (instance,), scores = problem.database.instances, problem.program.scores.copy()
    scores[0] = problem.plan.sign * problem.objectives(np.zeros(len(scores), bool))[0]
    extend_heap()  # which a larger instance has handed back
    counted = exact(problem)
    if not (distribution := counted or (approximation(problem) if approximate else None)):
        raise too_tangled(instance.place, approximate)
    (total,), (chances,) = distribution.marginals(Weights.of(scores[None]))
    values = {}
    for name in problem.plan.shown if total > -np.inf else ():
        keys, columns = problem.keys_and_columns(name)
        values[name] = dict(zip(keys, chances[columns].clip(0, 1).tolist()))
    return Marginals(float(total), values, counted is None, problem.plan.axes)
