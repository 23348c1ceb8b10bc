"""Binds a specification to what supplies its sets and potentials."""

from cclm.cases import Case, Entries, Task, Values
from cclm.model.estimator import Model
from cclm.model.recipe import Recipe

__all__ = ["Case", "Entries", "Model", "Recipe", "Task", "Values"]
