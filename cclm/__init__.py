"""Constrained conditional models: classifier scores and plain rules in, the best consistent answer out."""

import importlib
from typing import TYPE_CHECKING

from cclm.errors import Error as Error

if TYPE_CHECKING:
    from cclm.cases import Task as Task
    from cclm.instances.answer import Answer as Answer
    from cclm.instances.answer import Marginals as Marginals
    from cclm.instances.clusters import clusters as clusters
    from cclm.instances.instance import Instance as Instance
    from cclm.instances.instance import read_instances as read_instances
    from cclm.instances.tables import Columns as Columns
    from cclm.model import Model as Model
    from cclm.spec import Spec as Spec
    from cclm.spec import load as load
    from cclm.spec import parse as parse

# Imported on first use: checking a file must not wait for NumPy or scikit-learn.
_HOMES = {
    "Answer": "cclm.instances.answer",
    "Columns": "cclm.instances.tables",
    "Instance": "cclm.instances.instance",
    "Marginals": "cclm.instances.answer",
    "Model": "cclm.model",
    "Spec": "cclm.spec",
    "Task": "cclm.cases",
    "clusters": "cclm.instances.clusters",
    "load": "cclm.spec",
    "parse": "cclm.spec",
    "read_instances": "cclm.instances.instance",
}
__all__ = ["Error", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cclm' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
