"""A recipe: a TOML file that says what a model is made of, and what to compare it with."""

from __future__ import annotations

import functools
import hashlib
import inspect
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

import cclm
from cclm import files
from cclm.cases.case import Case, Values, layout
from cclm.cases.task import Task
from cclm.errors import Error, did_you_mean, naming
from cclm.model.estimator import Model
from cclm.model.loader import Parts, construct
from cclm.spec import Spec
from cclm.support import bundled

_KEYS: dict[str, type] = {
    "spec": str,
    "task": str,
    "options": dict,
    "supply": dict,
    "params": dict,
    "tune": dict,
    "baselines": dict,
    "variants": list,
}
_KINDS: dict[type, str] = {str: "a string", dict: "a table", list: "a list"}


@dataclass(frozen=True)
class Recipe:
    name: str
    content: Mapping[str, Any]  # the file, parsed
    spec: Spec
    task: Task
    supply: Mapping[str, Any]
    baselines: Mapping[str, Callable[[Case], Values]]
    folder: Path
    digest: str  # of all that affects scores and baselines, which constraints and tuning do not

    @classmethod
    def load(cls, name: str | Path, options: Mapping[str, Any] | None = None) -> Recipe:
        """A path or a bundled name. This runs the task's Python file, so load only recipes that you trust."""
        path = bundled.locate(name, "models")
        with naming(path):
            try:
                content = tomllib.loads(files.read_text(path, 2**20))
            except tomllib.TOMLDecodeError as error:
                raise Error(str(error)) from None
            _check(content)
            for key, value in (options or {}).items():
                step, _, setting = key.rpartition(".")  # STEP.SETTING is a supplier's, any other the task's
                table = content["supply"].get(step) if step else content.setdefault("options", {})
                if not isinstance(table, dict):
                    raise Error(f"no supplier '{step}' has settings{did_you_mean(step, content['supply'])}")
                table[setting] = value
            content.setdefault("options", {})
            spec = cclm.load(bundled.locate(content["spec"], "constraints", path.parent))
            recipe = cls.build(
                path.stem, content, spec, Parts.trusting(content.get("task"), path.parent), path.parent
            )
            recipe.model().bind()
            return recipe

    @classmethod
    def build(cls, name: str, content: Mapping[str, Any], spec: Spec, parts: Parts, folder: Path) -> Recipe:
        _check(content)
        task = parts.task(content.get("options", {}))
        supply = {key: parts.supplier(key, value) for key, value in content["supply"].items()}
        baselines = {key: _baseline(task, key, value) for key, value in content.get("baselines", {}).items()}
        scoring = [content.get(key) for key in ("options", "supply", "baselines")]
        digest = hashlib.sha256(orjson.dumps([scoring, layout(spec), parts.source])).hexdigest()
        return cls(name, content, spec, task, supply, baselines, folder, digest)

    @property
    def params(self) -> Mapping[str, float]:
        return self.content.get("params", {})

    @property
    def tune(self) -> Mapping[str, list[float]]:
        return self.content.get("tune", {})

    @functools.cached_property
    def variants(self) -> dict[str, Spec]:
        paths = (
            bundled.locate(name, "constraints", self.folder) for name in self.content.get("variants", [])
        )
        return {path.stem: cclm.load(path) for path in paths}

    def model(self) -> Model:
        """A new, untrained model."""
        from sklearn.base import clone

        supply = clone(dict(self.supply), safe=False)
        model = Model(self.spec, supply, self.task, dict(self.params), dict(self.tune))
        model.recipe_ = self
        return model


def _check(content: Mapping[str, Any]) -> None:
    for key, value in content.items():
        if key not in _KEYS:
            raise Error(f"a recipe has no key '{key}'{did_you_mean(key, _KEYS)}")
        if not isinstance(value, _KEYS[key]):
            raise Error(f"'{key}' must be {_KINDS[_KEYS[key]]}")
    for key in "spec", "supply":
        if key not in content:
            raise Error(f"a recipe needs '{key}'")
    if not all(isinstance(name, str) for name in content.get("variants", [])):
        raise Error("'variants' must be a list of strings")


def _baseline(task: Task, name: str, setting: Any) -> Callable[[Case], Values]:
    options = dict(setting) if isinstance(setting, dict) else {"function": setting}
    called = str(options.pop("function", ""))
    if called.startswith("_") or not callable(function := getattr(task, called, None)):
        raise Error(
            f"baseline '{name}': the task has no function '{called}'{did_you_mean(called, dir(task))}"
        )
    construct(inspect.signature(function).bind, f"baseline '{name}'", None, **options)
    return functools.partial(function, **options)
