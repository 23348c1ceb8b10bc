"""A trained model on disk: a JSON manifest, the specification, and plain arrays."""

import contextlib
import hashlib
import importlib.metadata
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import orjson

from cclm import files
from cclm.cases.case import layout
from cclm.cases.state import nested, read_arrays, within
from cclm.cases.supplier import Potential
from cclm.errors import Error, naming
from cclm.model.parsed_recipe import ParsedRecipe
from cclm.model.probe import Probe
from cclm.model.resolver import NamesServer, NeedsRecipe
from cclm.spec import Spec, load
from cclm.support import bundled

FORMAT = 1
MANIFEST, SPEC, ARRAYS = "cclm-model.json", "spec.cclm", "arrays.npz"


class _Version(msgspec.Struct):
    format: int


class Manifest(_Version, kw_only=True):
    written_by: str = ""
    params: dict[str, Any]
    suppliers: dict[str, str]  # each one's class
    layout: str
    sha256: str  # of the arrays
    files: dict[str, str] = {}  # the checksums of weights that are stored apart
    recipe: dict[str, Any] | None
    sources: dict[str, str] = {}  # the checksums of the user's own files
    probe: Probe | None = None


def writing(folder: str | Path) -> contextlib.AbstractContextManager[Path]:
    """A draft to `write` into, which then replaces any earlier model."""
    try:
        earlier = list(map(_file_name, _manifest(Path(folder)).files))
    except Error:
        earlier = []
    return files.writing_folder(folder, MANIFEST, earlier)


def write(
    draft: Path,
    spec: Spec,
    steps: Sequence[Potential],
    params: dict[str, float],
    recipe: ParsedRecipe | None,
    probe: Probe | None,
) -> None:
    arrays: dict[str, np.ndarray] = {}
    for step in steps:
        with naming(step.name_):
            arrays |= nested(step.name_, step.state())
            if objects := [name for name, array in arrays.items() if np.asarray(array).dtype.hasobject]:
                raise Error(f"'{objects[0]}' holds Python objects, which cannot be stored safely")
    apart = [name for name in arrays if name.endswith(".safetensors")]  # the bytes of a file of that format
    for name in apart:
        (draft / _file_name(name)).write_bytes(arrays.pop(name).data)
    np.savez_compressed(draft / ARRAYS, allow_pickle=False, **arrays)
    (draft / SPEC).write_bytes(spec.source.encode())
    manifest = Manifest(
        FORMAT,
        written_by=f"cclm {importlib.metadata.version('cclm')}",
        params=params,
        suppliers=_classes(steps),
        layout=_layout(spec),
        sha256=files.sha256(draft / ARRAYS),
        files={name: files.sha256(draft / _file_name(name)) for name in apart},
        recipe=dict(recipe.content) if recipe else None,
        sources=recipe.sources.checksums() if recipe else {},
        probe=probe,
    )
    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY
    (draft / MANIFEST).write_bytes(orjson.dumps(manifest, msgspec.structs.asdict, options))


class Saved:
    """A folder whose files are the ones that were saved."""

    def __init__(self, folder: str | Path) -> None:
        self.path = path = bundled.trained(folder)
        self.manifest = manifest = _manifest(path)
        if missing := [name for name in (SPEC, ARRAYS) if not (path / name).is_file()]:
            raise Error(f"{path}: the model is damaged: {missing[0]} is missing")
        for name, digest in {ARRAYS: manifest.sha256, **manifest.files}.items():
            if not (file := path / _file_name(name)).is_file() or files.sha256(file) != digest:
                raise Error(f"{file}: the model is damaged: this is not the file that was saved")
        self.spec = load(path / SPEC)
        if _layout(self.spec) != manifest.layout:
            raise Error(f"{path / SPEC}: the model is damaged: it was trained with other sets or tables")

    def recipe(self, given: ParsedRecipe | str | Path | None, options: Mapping[str, Any]) -> ParsedRecipe:
        """The recipe that is given, if it fits; else the stored one, if it needs no Python but cclm's."""
        content = self.manifest.recipe
        stored = (content or {}).get("options", {})
        options = {**stored, **options} if isinstance(stored, dict) else options
        if given is not None:
            recipe = given if isinstance(given, ParsedRecipe) else ParsedRecipe.load(given, options)
            if content is not None and content.get("supply") != recipe.content["supply"]:
                cause = "it was trained with other settings than the recipe's [supply]"
                raise Error(f"{self.path}: {cause}; train it again")
            return recipe
        if content is None:
            cause = "the model was put together in Python"
            raise Error(f"{self.path}: {cause}; load it with Model.load(folder, that_model)")
        try:
            return ParsedRecipe(self.path.name, {**content, "options": options}, self.spec, self.path, False)
        except NamesServer as error:
            raise Error(
                f"{self.path}: {error} asks a server, and a folder never says where your text goes; "
                "pass its recipe with --recipe FILE.toml"
            ) from None
        except NeedsRecipe as error:
            raise Error(
                f"{self.path}: the model needs your own Python ({error}), and a folder never runs code; "
                "pass its recipe with --recipe FILE.toml"
            ) from None
        except Error as error:
            raise Error(f"{self.path / MANIFEST}: {error}") from None

    def restore(self, steps: Sequence[Potential]) -> None:
        """Give untrained suppliers what they learned."""
        if list((found := _classes(steps)).items()) != list(self.manifest.suppliers.items()):
            raise Error(f"it was trained with the suppliers {self.manifest.suppliers}, not {found}")
        arrays = read_arrays(self.path / ARRAYS)
        arrays |= {name: np.fromfile(self.path / _file_name(name), np.uint8) for name in self.manifest.files}
        for step in steps:
            with naming(step.name_):
                try:
                    step.restore(within(step.name_, arrays))
                except (KeyError, TypeError, ValueError, IndexError) as error:
                    raise Error(f"the model is damaged: {type(error).__name__}: {error}") from None


def _manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "no such folder"
        raise Error(f"{folder}: not a trained model: {cause}; make one with `cclm train`")
    text = files.read_text(path, 2**24)
    try:
        if (version := msgspec.json.decode(text, type=_Version).format) == FORMAT:
            return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Error(f"{path}: the model is damaged: {error}") from None
    cause = f"newer than this cclm reads ({FORMAT}); upgrade cclm" if version > FORMAT else "so it is damaged"
    raise Error(f"{folder}: the model has format {version}, {cause}")


def _classes(steps: Sequence[Potential]) -> dict[str, str]:
    return {step.name_: type(step).__name__ for step in steps}


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]", ".", name)


def _layout(spec: Spec) -> str:
    return hashlib.sha256(orjson.dumps(layout(spec), option=orjson.OPT_SORT_KEYS)).hexdigest()
