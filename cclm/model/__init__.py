"""Binds a specification to what supplies its sets and potentials."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cclm.model.case import Case as Case
    from cclm.model.case import Scores as Scores
    from cclm.model.case import Values as Values
    from cclm.model.estimator import Model as Model
    from cclm.model.recipe import Recipe as Recipe
    from cclm.model.task import Task as Task

# Imported on first use: potentials need Case, and Model needs potentials.
_HOMES = {
    "Case": "case",
    "Model": "estimator",
    "Recipe": "recipe",
    "Scores": "case",
    "Task": "task",
    "Values": "case",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cclm.model' has no attribute {name!r}")
    return getattr(importlib.import_module(f"cclm.model.{_HOMES[name]}"), name)
