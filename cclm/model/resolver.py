"""Finds the Python that a recipe names. For a trained model's folder it finds only what ships with cclm."""

from __future__ import annotations

import hashlib
import importlib
import inspect
import pkgutil
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from cclm import files, potentials
from cclm.cases.task import Task
from cclm.errors import Error, did_you_mean
from cclm.potentials import Potential

_RENAMED = {"sentiment": "opinion_transformer"}  # tasks as recipes and models of 0.1.0 name them


class NeedsRecipe(Error):
    """A folder names Python that does not ship with cclm."""


class NamesServer(Error):
    """A folder names an address to send text to."""


@dataclass(frozen=True)
class Resolver:
    """Turns the names in a recipe into its task and its suppliers."""

    module: ModuleType | None  # the task's
    trusted: bool

    @classmethod
    def of(cls, task: str | None, folder: Path, trusted: bool) -> Resolver:
        if task is None or not task.endswith(".py"):
            return cls(_bundled(task and _RENAMED.get(task, task)), trusted)
        if not trusted:
            raise NeedsRecipe(task)
        return cls(_run(folder / task), trusted)

    @property
    def source(self) -> str:
        """A hash of the task's Python."""
        if self.module is None or not self.trusted:
            return ""
        path = Path(self.module.__file__ or "")
        paths = sorted(path.parent.glob("*.py")) if path.name == "__init__.py" else [path]
        return hashlib.sha256(b"".join(each.read_bytes() for each in paths)).hexdigest()

    def task(self, options: Mapping[str, Any]) -> Task:
        """An instance of the module's subclass of `Task`, or else a task made of its plain functions."""
        names = {k: v for k, v in vars(self.module).items() if k[0] != "_"} if self.module else {}
        classes = [v for v in names.values() if inspect.isclass(v) and issubclass(v, Task) and v is not Task]
        task = construct(classes[-1] if classes else Task, "options", **options)
        for name, value in names.items():
            plain = inspect.isfunction(value) or name in ("headline", "settings")
            if plain and (not classes or not hasattr(task, name)):
                setattr(task, name, value)
        return task

    def supplier(self, name: str, setting: Any) -> Potential | str:
        if isinstance(setting, str):
            return setting
        if not isinstance(setting, dict) or "use" not in setting:
            raise Error(
                f'supply.{name} must name a function, or be a table such as {{ use = "Classifier", ... }}'
            )
        if "server" in setting and not self.trusted:
            raise NamesServer(name)
        supplier = self._build(f"supply.{name}", setting)
        if not isinstance(supplier, Potential):
            raise Error(
                f"supply.{name}: '{setting['use']}' is not a Potential; give it as a Classifier's estimator"
            )
        return supplier

    def _build(self, place: str, setting: Any) -> Any:
        """`{use = "name", ...}` calls `name` with the other keys, at any depth."""
        if isinstance(setting, list):
            return [self._build(place, each) for each in setting]
        if not isinstance(setting, dict):
            return setting
        name = str(setting.get("use"))
        if not self.trusted and "use" in setting and place.endswith(".estimator") and "." in name:
            return None  # what it learned is in the folder's arrays, so it need not be imported
        options = {
            key: self._build(f"{place}.{key}", value) for key, value in setting.items() if key != "use"
        }
        return construct(self._find(place, name), place, **options) if "use" in setting else options

    def _find(self, place: str, name: str) -> Any:
        known = {
            **{each: getattr(potentials, each) for each in potentials.__all__},
            **vars(self.module or potentials),
        }
        if not self.trusted:
            if not (inspect.isclass(found := known.get(name)) and issubclass(found, Potential)):
                raise NeedsRecipe(name)
            return found
        if "." in name:
            try:
                return pkgutil.resolve_name(name)
            except (ImportError, AttributeError, ValueError) as error:
                raise Error(f"{place}: cannot import '{name}': {error}") from None
        if name not in known:
            hint = did_you_mean(name, known) or "; name a library's class in full, as in sklearn.svm.SVC"
            raise Error(f"{place}: neither the task nor cclm.potentials has '{name}'{hint}")
        return known[name]


def construct(maker: Callable[..., Any], place: str, /, *arguments: Any, **options: Any) -> Any:
    try:
        return maker(*arguments, **options)
    except (TypeError, ValueError) as error:
        known = inspect.signature(maker).parameters if callable(maker) else {}
        unknown = next((name for name in options if name not in known), "")
        raise Error(f"{place}: {error}{did_you_mean(unknown, known)}") from None


def _bundled(name: str | None) -> ModuleType | None:
    if name is None:
        return None
    tasks = importlib.import_module("cclm.tasks")  # by name, as plug-ins: they build on this package
    known = [module.name for module in pkgutil.iter_modules(tasks.__path__)]
    if name not in known:
        hint = did_you_mean(name, known) or f" (bundled: {', '.join(known)})"
        raise Error(f"the task '{name}' is neither a .py file nor a bundled task{hint}")
    return importlib.import_module(f"cclm.tasks.{name}")


def _run(path: Path) -> ModuleType:
    import cloudpickle

    source = files.read_text(path)
    module = ModuleType(f"cclm_task_{hashlib.sha256(source.encode()).hexdigest()[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        raise Error(f"{path}:{error.lineno}: {error.msg}") from None
    except Exception as error:
        line = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        beside = isinstance(error, ModuleNotFoundError) and (path.parent / f"{error.name}.py").is_file()
        hint = "; to import a file beside the task's, put its folder on PYTHONPATH" if beside else ""
        raise Error(f"{path}:{line[-1] if line else 1}: {type(error).__name__}: {error}{hint}") from None
    cloudpickle.register_pickle_by_value(module)  # other processes cannot import it
    return module
