"""Constrained conditional models: classifier scores and plain rules in, the best consistent answer out."""

import importlib
from typing import TYPE_CHECKING

from cclm.errors import Error as Error

if TYPE_CHECKING:
    from cclm.answer import Answer as Answer
    from cclm.instances import Instance as Instance
    from cclm.instances import read_instances as read_instances
    from cclm.model import Model as Model
    from cclm.model import Task as Task
    from cclm.spec import Spec as Spec
    from cclm.spec import load as load
    from cclm.spec import parse as parse
    from cclm.tables import Columns as Columns

# Imported on first use: checking a file must not wait for NumPy or scikit-learn.
_HOMES = {
    "Answer": "cclm.answer",
    "Columns": "cclm.tables",
    "Instance": "cclm.instances",
    "Model": "cclm.model",
    "Spec": "cclm.spec",
    "Task": "cclm.model",
    "load": "cclm.spec",
    "parse": "cclm.spec",
    "read_instances": "cclm.instances",
}
__all__ = ["Error", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cclm' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
