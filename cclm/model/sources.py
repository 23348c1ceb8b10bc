"""Checksums of the user's own files that a model's scores depend on: Python, and the data that it opens."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import FrameType
from typing import Any

from cclm import files
from cclm.errors import Error

_OUTPUT_HOOKS = {"decode", "record", "write", "show", "counts", "count_candidates"}  # they affect no score
_MOST_DATA_FILES = 100  # more than that are the examples themselves, such as images

# For each watched Python file, what was opened while its code ran, and whether only to be read.
_opened: dict[str, dict[tuple[str, str], bool]] = {}


class Sources:
    """Make it before the task's file runs, so that it sees a lexicon that is read on import."""

    def __init__(
        self, folder: Path, task: str | None, supply: Any, options: Mapping[str, Any], trusted: bool
    ) -> None:
        self.folder, self.options, self.trusted = folder.absolute(), options, trusted
        self.code: dict[str, str] = {}
        self.watched: list[str] = []
        if trusted:
            if task is not None and task.endswith(".py"):
                self._add("the task's file", folder / task, "", _OUTPUT_HOOKS - set(_strings(supply)))
            for name in _strings(supply):
                if "." in name:  # as in use = "my.module.Class"
                    self._import(name.replace(":", "."))

    def checksums(self) -> dict[str, str]:
        """What to store. A data file is named as it was opened, or relative to the recipe beside it."""
        read: dict[str, str] = {}
        for file in self.watched:
            for (name, path), only_read in list(_opened.get(file, {}).items()):
                if only_read and _is_users(path) and Path(path).is_file():
                    inside = Path(name).is_relative_to(self.folder)
                    read[Path(name).relative_to(self.folder).as_posix() if inside else name] = path
        kept = list(read.items())[:_MOST_DATA_FILES]
        return self._of_code_and_options() | {f"the file {name}": sha256(Path(path)) for name, path in kept}

    def changed(self, stored: Mapping[str, str]) -> list[str]:
        """Which of the stored checksums differ now. Code that needs a missing file will say so itself."""
        now = self._of_code_and_options()
        changed = [name for name in stored if now.get(name, stored[name]) != stored[name]]
        for name in stored if self.trusted else ():
            if (file := name.removeprefix("the file ")) != name:
                found = {sha256(path) for path in (Path(file), self.folder / file) if path.is_file()}
                changed += [name] if found - {stored[name]} else []
        return changed

    def _of_code_and_options(self) -> dict[str, str]:
        named = {k: v for k, v in self.options.items() if isinstance(v, str) and os.path.isfile(v)}  # noqa: PTH113
        return self.code | {f"the option {key}'s file": sha256(Path(path)) for key, path in named.items()}

    def _add(self, name: str, path: Path, package: str, hooks: set[str]) -> None:
        try:
            tree = ast.parse(files.read_text(path))
        except (Error, SyntaxError, ValueError):  # running it gives the better message
            return
        _watch()
        _opened.setdefault(str(path), {})
        self.watched.append(str(path))
        nodes = list(ast.walk(tree))
        self.code[name] = hashlib.sha256(_essence(tree, nodes, hooks).encode()).hexdigest()
        for node in nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self._import(alias.name)
            elif isinstance(node, ast.ImportFrom):
                with contextlib.suppress(ImportError):
                    parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    for alias in node.names:
                        self._import(f"{parent}.{alias.name}")

    def _import(self, dotted: str) -> None:
        """Add each of the user's modules along a dotted name, without running any."""
        name, folders = "", None
        for part in dotted.split("."):
            name = f"{name}.{part}" if name else part
            specs = (finder.find_spec(name, folders) for finder in sys.meta_path)
            try:
                spec = None if name in sys.stdlib_module_names else next(filter(None, specs), None)
            except (ImportError, KeyError, AttributeError):  # a namespace package in one that is not imported
                return
            if spec is None or (spec.origin and not _is_users(spec.origin)):
                return
            if spec.origin and f"the module {name}" not in self.code:
                self._add(f"the module {name}", Path(spec.origin), spec.parent or "", set())
            if (folders := spec.submodule_search_locations) is None:
                return


def sha256(path: Path) -> str:
    with files.reporting(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _essence(tree: ast.Module, nodes: list[ast.AST], hooks: set[str]) -> str:
    """The code without its layout, comments and docstrings, and without the `hooks` that it does not call."""
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes}
    unused = hooks - used
    for node in nodes:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            body = node.body[1:] if ast.get_docstring(node) is not None else node.body
            node.body = [each for each in body if getattr(each, "name", None) not in unused]
    return ast.unparse(tree)


def _strings(setting: Any) -> Iterator[str]:
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, dict | list):
        for each in setting.values() if isinstance(setting, dict) else setting:
            yield from _strings(each)


def _is_users(path: str) -> bool:
    """Whether this is no part of Python, a library, cclm, the system or a cache."""
    libraries = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    others = *libraries, Path(__file__).parents[1], "/proc", "/sys", "/etc"
    return ".cache" not in Path(path).parts and not any(Path(path).is_relative_to(str(at)) for at in others)


@functools.cache
def _watch() -> None:
    sys.addaudithook(_note)  # it cannot be removed, so once


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not isinstance(arguments[0], str | Path):
        return
    name, owner = str(arguments[0]), None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not frame.f_code.co_filename.startswith("<frozen importlib"):
        code = frame.f_code
        if code.co_filename in _opened:
            owner = owner or code.co_filename
            if code.co_name in ("read", "read_new"):  # what it is given is a corpus
                given = (frame.f_locals.get(each) for each in code.co_varnames[: code.co_argcount])
                if any(isinstance(each, str | Path) and Path(name).is_relative_to(each) for each in given):
                    return
        frame = frame.f_back
    if owner:
        key, only_read = (name, str(Path(name).absolute())), not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        _opened[owner][key] = _opened[owner].get(key, True) and only_read
