"""Checksums of the user's own files that a model's scores depend on: Python, and the data that it opens."""

import ast
import contextlib
import hashlib
import importlib.util
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cclm import files
from cclm.errors import Error
from cclm.support.dependencies import is_installed, opened_by, strings_in

_OUTPUT_HOOKS = {"decode", "record", "write", "show", "counts", "count_candidates"}  # they affect no score
_MOST_DATA_FILES = 100  # more than that are the examples themselves, such as images


class Sources:
    """Make it before the task's file runs, so that it sees a lexicon that is read on import."""

    def __init__(
        self, folder: Path, task: str | None, supply: Any, options: Mapping[str, Any], trusted: bool
    ) -> None:
        self.folder, self.options, self.trusted = folder.absolute(), options, trusted
        self.code: dict[str, str] = {}
        self._opened: list[dict[tuple[str, str], bool]] = []  # for each file of code
        if trusted:
            if task is not None and task.endswith(".py"):
                self._add("the task's file", folder / task, "", _OUTPUT_HOOKS - set(strings_in(supply)))
            for name in strings_in(supply):
                if "." in name and name[0].isidentifier():  # as in use = "my.module.Class"
                    self._import(name.replace(":", "."))

    def checksums(self) -> dict[str, str]:
        """What to store. A data file is named as it was opened, or relative to the recipe beside it."""
        read: dict[str, str] = {}
        for opened in self._opened:
            for (name, path), only_read in list(opened.items()):
                if only_read and _is_users(path) and Path(path).is_file():
                    inside = Path(name).is_relative_to(self.folder)
                    read[Path(name).relative_to(self.folder).as_posix() if inside else name] = path
        kept = list(read.items())[:_MOST_DATA_FILES]
        return self._of_code_and_options() | {f"the file {name}": files.sha256(path) for name, path in kept}

    def changed(self, stored: Mapping[str, str]) -> list[str]:
        """Which of the stored checksums differ now. Code that needs a missing file will say so itself."""
        now = self._of_code_and_options()
        changed = [name for name in stored if now.get(name, stored[name]) != stored[name]]
        for name in stored if self.trusted else ():
            if (file := name.removeprefix("the file ")) != name:
                found = {files.sha256(path) for path in (Path(file), self.folder / file) if path.is_file()}
                changed += [name] if found - {stored[name]} else []
        return changed

    def _of_code_and_options(self) -> dict[str, str]:
        named = {k: v for k, v in self.options.items() if isinstance(v, str) and os.path.isfile(v)}  # noqa: PTH113
        return self.code | {f"the option {key}'s file": files.sha256(path) for key, path in named.items()}

    def _add(self, name: str, path: Path, package: str, hooks: set[str]) -> None:
        try:
            tree = ast.parse(files.read_text(path))
        except (Error, SyntaxError, ValueError):  # running it gives the better message
            return
        self._opened.append(opened_by(str(path)))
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


def _essence(tree: ast.Module, nodes: list[ast.AST], hooks: set[str]) -> str:
    """The code without its layout, comments and docstrings, and without the `hooks` that it does not call."""
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes}
    unused = hooks - used
    for node in nodes:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            body = node.body[1:] if ast.get_docstring(node) is not None else node.body
            node.body = [each for each in body if getattr(each, "name", None) not in unused]
    return ast.unparse(tree)


def _is_users(path: str) -> bool:
    """Whether this is no part of Python, a library, cclm, the system or a cache."""
    of_system = path.startswith(("/proc/", "/sys/", "/etc/")) or ".cache" in Path(path).parts
    return not (of_system or is_installed(path))
