"""Binds a specification to what supplies its sets and potentials."""

from cclm.cases import Case, Scores, Task, Values
from cclm.model.estimator import Model
from cclm.model.recipe import Recipe

__all__ = ["Case", "Model", "Recipe", "Scores", "Task", "Values"]
