"""Files named by a hash of everything that went into them. They hold arrays and JSON, never a pickle."""

import hashlib
import importlib.metadata
import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import orjson

import cclm
from cclm import files

_CHECKSUM = hashlib.sha256().digest_size


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cclm"


def fingerprint(*parts: Any) -> str:
    try:
        content = orjson.dumps(parts, default=_as_list, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:  # a task may make its examples of anything
        import joblib

        return joblib.hash(parts, "sha1")
    return hashlib.sha256(content).hexdigest()[:40]


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return list(value)
    raise TypeError


def _digest(paths: Iterable[Path]) -> str:
    return fingerprint([hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(paths)])


@cache
def own_code(*packages: str) -> str:
    """Stands for the release and for these parts of its code, which a checkout may have changed."""
    paths = (path for name in packages for path in Path(cclm.__file__).with_name(name).rglob("*.py"))
    return fingerprint(importlib.metadata.version("cclm"), _digest(paths))


def code_beside(folder: Path) -> str:
    """Stands for the user's modules that a task in `folder` has imported."""
    names = (
        getattr(module, "__file__", None) for name, module in sys.modules.copy().items() if name != "__main__"
    )
    paths, folder = (Path(name).absolute() for name in names if isinstance(name, str)), folder.absolute()
    elsewhere = (Path(sys.prefix), Path(sys.base_prefix), Path(cclm.__file__).parent)
    return _digest(
        path
        for path in paths
        if path.is_relative_to(folder) and not any(map(path.is_relative_to, elsewhere)) and path.is_file()
    )


class Cache:
    def __init__(self, folder: str | Path | None = None, fresh: bool = False) -> None:
        """With `fresh`, what earlier runs left is passed over, and replaced."""
        self.folder, self.fresh = Path(folder or default_folder()), fresh
        with files.reporting(self.folder):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds the user's text

    def get(self, name: str) -> bytes | None:
        """The content, unless it is missing or damaged."""
        path = self.folder / name
        with files.reporting(path):
            if self.fresh or not path.is_file():
                return None
            stored = path.read_bytes()
        content = stored[:-_CHECKSUM]
        return content if hashlib.sha256(content).digest() == stored[-_CHECKSUM:] else None

    def put(self, name: str, content: bytes) -> None:
        with files.writing(self.folder / name) as file:
            file.write(content)
            file.write(hashlib.sha256(content).digest())
