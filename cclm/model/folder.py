"""A trained model on disk: a JSON manifest, the specification, and plain arrays."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.metadata
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from sklearn.base import clone

import cclm
from cclm import files
from cclm.cases.case import layout
from cclm.cases.state import nested, read_arrays, within
from cclm.errors import Error, naming
from cclm.model.estimator import Model
from cclm.model.loader import NeedsRecipe, Parts
from cclm.model.recipe import Recipe
from cclm.spec import Spec

Source = Recipe | Model | str | Path | None

FORMAT = 1
MANIFEST, SPEC, ARRAYS = "cclm-model.json", "spec.cclm", "arrays.npz"
_KEYS: dict[str, Any] = {
    "format": int,
    "params": dict,
    "suppliers": dict,
    "layout": str,
    "sha256": str,
    "files": dict,
    "recipe": dict | None,
}


@contextlib.contextmanager
def saving(model: Model, folder: str | Path) -> Iterator[None]:
    """Train the model inside this block. Whatever would stop it from being saved shows before that."""
    for step in model.bind():
        with naming(step.name_):
            step.check_storable()
    with _writing(folder) as draft:
        yield
        _write(model, draft)


def save(model: Model, folder: str | Path) -> None:
    with _writing(folder) as draft:
        _write(model, draft)


def _writing(folder: str | Path) -> contextlib.AbstractContextManager[Path]:
    try:
        earlier = list(map(_file_name, _manifest(Path(folder))["files"]))
    except Error:
        earlier = []
    return files.writing_folder(folder, MANIFEST, earlier)


def _write(model: Model, draft: Path) -> None:
    model.cases([])  # refuses a model that is not trained
    arrays: dict[str, np.ndarray] = {}
    for step in model.steps_:
        with naming(step.name_):
            arrays |= nested(step.name_, step.state())
            if objects := [name for name, array in arrays.items() if np.asarray(array).dtype.hasobject]:
                raise Error(f"'{objects[0]}' holds Python objects, which cannot be stored safely")
    apart = [name for name in arrays if name.endswith(".safetensors")]  # the bytes of a file of that format
    for name in apart:
        arrays.pop(name).tofile(draft / _file_name(name))
    np.savez_compressed(draft / ARRAYS, allow_pickle=False, **arrays)
    (draft / SPEC).write_bytes(model.spec_.source.encode())
    recipe = getattr(model, "recipe_", None)
    manifest = {
        "format": FORMAT,
        "written_by": f"cclm {importlib.metadata.version('cclm')}",
        "params": model.params_,
        "suppliers": {step.name_: type(step).__name__ for step in model.steps_},
        "layout": _layout(model.spec_),
        "sha256": _sha256(draft / ARRAYS),
        "files": {name: _sha256(draft / _file_name(name)) for name in apart},
        "recipe": recipe and recipe.content,
    }
    (draft / MANIFEST).write_bytes(
        orjson.dumps(manifest, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY)
    )


def load(folder: str | Path, recipe: Source = None, options: Mapping[str, Any] | None = None) -> Model:
    path = Path(folder)
    manifest = _manifest(path)
    if missing := [name for name in (SPEC, ARRAYS) if not (path / name).is_file()]:
        raise Error(f"{path}: the model is damaged: {missing[0]} is missing")
    if _sha256(path / ARRAYS) != manifest["sha256"]:
        raise Error(f"{path / ARRAYS}: the model is damaged: this is not the file that was saved")
    spec = cclm.load(path / SPEC)
    if _layout(spec) != manifest["layout"]:
        raise Error(f"{path / SPEC}: the model is damaged: it was trained with other sets or tables")
    model = _untrained(path, manifest, spec, recipe, options or {})
    model.spec, model.params = spec, manifest["params"]
    arrays = read_arrays(path / ARRAYS)
    for name, digest in manifest["files"].items():
        if not (file := path / _file_name(name)).is_file() or _sha256(file) != digest:
            raise Error(f"{file}: the model is damaged: this is not the file that was saved")
        arrays[name] = np.fromfile(file, np.uint8)
    with naming(str(path)):
        steps = model.bind()
        found = {step.name_: type(step).__name__ for step in steps}
        if list(found.items()) != list(manifest["suppliers"].items()):
            raise Error(f"it was trained with the suppliers {manifest['suppliers']}, not {found}")
        for step in steps:
            with naming(step.name_):
                try:
                    step.restore(within(step.name_, arrays))
                except (KeyError, TypeError, ValueError, IndexError) as error:
                    raise Error(f"the model is damaged: {type(error).__name__}: {error}") from None
    model.steps_ = steps
    return model


def _untrained(
    path: Path, manifest: dict[str, Any], spec: Spec, recipe: Source, options: Mapping[str, Any]
) -> Model:
    if isinstance(recipe, Model):
        return clone(recipe)
    content = manifest["recipe"]
    stored = (content or {}).get("options", {})
    options = {**stored, **options} if isinstance(stored, dict) else options
    if recipe is not None:
        recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe, options)
        if content is not None and content.get("supply") != recipe.content["supply"]:
            raise Error(
                f"{path}: it was trained with other settings than the recipe's [supply]; train it again"
            )
        return recipe.model()
    if content is None:
        raise Error(
            f"{path}: the model was put together in Python; load it with Model.load(folder, that_model)"
        )
    try:
        content = {**content, "options": options}
        return Recipe.build(path.name, content, spec, Parts.bundled_only(content.get("task")), path).model()
    except NeedsRecipe as error:
        raise Error(
            f"{path}: the model needs your own Python ({error}), and a folder never runs code; "
            "pass its recipe with --recipe FILE.toml"
        ) from None
    except Error as error:
        raise Error(f"{path / MANIFEST}: {error}") from None


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "no such folder"
        raise Error(f"{folder}: not a trained model: {cause}; make one with `cclm train`")
    try:
        manifest = orjson.loads(files.read_text(path, 2**24))
    except orjson.JSONDecodeError as error:
        raise Error(f"{path}:{error.lineno}: the model is damaged: {error.msg}") from None
    manifest = {"files": {}, **manifest} if isinstance(manifest, dict) else {}
    version = manifest.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise Error(
            f"{folder}: the model has format {version}, newer than this cclm reads ({FORMAT}); upgrade cclm"
        )
    for key, kind in _KEYS.items():
        if version != FORMAT or not isinstance(manifest.get(key, ()), kind):
            raise Error(f'{path}: the model is damaged: "{key}" is missing or wrong')
    return manifest


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]", ".", name)


def _layout(spec: Spec) -> str:
    return hashlib.sha256(orjson.dumps(layout(spec), option=orjson.OPT_SORT_KEYS)).hexdigest()


def _sha256(path: Path) -> str:
    with files.reporting(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
