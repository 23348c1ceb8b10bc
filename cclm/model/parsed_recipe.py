"""Reads and checks a recipe, from its TOML file or from a trained model's manifest."""

from __future__ import annotations

import functools
import hashlib
import inspect
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import msgspec
import orjson

from cclm import files
from cclm.cases.case import Case, Values, layout
from cclm.cases.task import Task
from cclm.errors import Error, did_you_mean, naming
from cclm.model.checksums import Sources
from cclm.model.resolver import Resolver, construct
from cclm.spec import Spec, load
from cclm.support import bundled, dependencies


class _Keys(msgspec.Struct, forbid_unknown_fields=True):
    spec: str
    supply: dict[str, Any]
    task: str | None = None
    options: dict[str, Any] = {}
    params: dict[str, Any] = {}
    tune: dict[str, Any] = {}
    baselines: dict[str, Any] = {}
    variants: list[str] = []


class ParsedRecipe:
    """A recipe with its names resolved. `Recipe` adds the making of a model."""

    def __init__(
        self, name: str, content: Mapping[str, Any], spec: Spec, folder: Path, trusted: bool
    ) -> None:
        """Unless it is `trusted`, `content` may name only what ships with cclm."""
        keys = _checked(content)
        self.name, self.content, self.spec, self.folder = name, content, spec, folder
        self.params, self.tune, self._variants = keys.params, keys.tune, keys.variants
        self.sources = Sources(folder, keys.task, keys.supply, keys.options, trusted)
        resolver = Resolver.of(keys.task, folder, trusted)
        self.task = resolver.task(keys.options)
        self.supply = {key: resolver.supplier(key, value) for key, value in keys.supply.items()}
        self.baselines = {key: _baseline(self.task, key, value) for key, value in keys.baselines.items()}
        # Of all that affects scores and baselines, which constraints and tuning do not.
        scoring = [keys.options, keys.supply, keys.baselines, layout(spec), resolver.source]
        self.digest = hashlib.sha256(orjson.dumps(scoring)).hexdigest()

    @classmethod
    def load(cls, name: str | Path, options: Mapping[str, Any] | None = None) -> Self:
        """A path or a bundled name. This runs the task's Python file, so load only recipes that you trust."""
        path = bundled.locate(name, "models")
        with naming(path):
            try:
                content = tomllib.loads(files.read_text(path, 2**20))
            except tomllib.TOMLDecodeError as error:
                raise Error(str(error)) from None
            _checked(content)
            content.setdefault("options", {})
            for key, value in (options or {}).items():
                step, _, setting = key.rpartition(".")  # STEP.SETTING is a supplier's, any other the task's
                table = content["supply"].get(step) if step else content["options"]
                if not isinstance(table, dict):
                    raise Error(f"no supplier '{step}' has settings{did_you_mean(step, content['supply'])}")
                table[setting] = value
            spec = load(bundled.locate(content["spec"], "constraints", path.parent))
            with dependencies.watching():  # a task may read a lexicon as it loads
                return cls(path.stem, content, spec, path.parent, trusted=True)

    @functools.cached_property
    def variants(self) -> dict[str, Spec]:
        paths = (bundled.locate(name, "constraints", self.folder) for name in self._variants)
        return {path.stem: load(path) for path in paths}


def _checked(content: Mapping[str, Any]) -> _Keys:
    try:
        return msgspec.convert(content, _Keys)
    except msgspec.ValidationError as error:
        unknown = re.search("unknown field `(.*)`", str(error))
        hint = did_you_mean(unknown[1], _Keys.__struct_fields__) if unknown else ""
        cause = str(error).replace("Object", "the recipe").replace("`object`", "`table`").replace("$.", "")
        raise Error(f"{cause}{hint}") from None


def _baseline(task: Task, name: str, setting: Any) -> Callable[[Case], Values]:
    options = dict(setting) if isinstance(setting, dict) else {"function": setting}
    called = str(options.pop("function", ""))
    if called.startswith("_") or not callable(function := getattr(task, called, None)):
        raise Error(
            f"baseline '{name}': the task has no function '{called}'{did_you_mean(called, dir(task))}"
        )
    construct(inspect.signature(function).bind, f"baseline '{name}'", None, **options)
    return functools.partial(function, **options)
