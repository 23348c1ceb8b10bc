"""Results named by a hash of their inputs, each with what else it read. None holds a pickle."""

import hashlib
import json
import logging
import os
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orjson

from cclm import files
from cclm.cases.state import tuple_as_list
from cclm.errors import Error
from cclm.support import dependencies
from cclm.support.dependencies import Dependency

_CHECKSUM = hashlib.sha256().digest_size


def fingerprint(*parts: Any) -> str:
    try:
        content = orjson.dumps(parts, default=tuple_as_list, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:  # a task may make its examples of anything
        import joblib

        return joblib.hash(parts, "sha1")
    return hashlib.sha256(content).hexdigest()[:40]


class Cache:
    """It only saves time: where the default folder cannot be used, or the disk is full, the work goes on."""

    def __init__(self, folder: str | Path | None = None, fresh: bool = False) -> None:
        """With `fresh`, what earlier runs left is passed over, and replaced."""
        self.fresh, self._writable = fresh, True
        self.folder: Path | None = None
        # The same code reads other files from another working folder, and imports others on another path.
        places = [ascii(each) for each in dict.fromkeys([Path.cwd(), *sys.path])]
        self._context = fingerprint(places, dependencies.own_code())
        try:
            path = Path(folder or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cclm"))
            with files.reporting(path):
                path.mkdir(0o700, parents=True, exist_ok=True)  # it holds the user's text
            self.folder = path
        except (Error, RuntimeError) as error:  # the latter when the user has no home
            if folder:
                raise
            self._stop_writing(error)

    def get(self, key: str, kind: str) -> bytes | None:
        """The content, unless it is missing or damaged, or something that it was made from has changed."""
        if self.fresh or self.folder is None:
            return None
        try:
            stored = (self.folder / self._name(key, kind)).read_bytes()
        except OSError:
            return None
        entry = stored[:-_CHECKSUM]
        if hashlib.sha256(entry).digest() != stored[-_CHECKSUM:]:
            return None
        header = zlib.decompressobj()
        read = json.loads(header.decompress(entry))
        return header.unused_data if all(Dependency(*each).holds() for each in read) else None

    def put(self, key: str, kind: str, content: bytes, read: Iterable[Dependency] = ()) -> None:
        """`read` is what a worker read for it. What this process has read is added."""
        if self.folder is None or not self._writable:
            return
        entry = zlib.compress(json.dumps([*{*dependencies.noted(), *read}]).encode()) + content
        try:
            with files.writing(self.folder / self._name(key, kind)) as file:
                file.writelines([entry, hashlib.sha256(entry).digest()])
        except Error as error:
            self._stop_writing(error)

    def _name(self, key: str, kind: str) -> str:
        return f"{fingerprint(key, self._context)}.{kind}"

    def _stop_writing(self, cause: Exception) -> None:
        self._writable = False
        logging.getLogger("cclm").warning(f"{cause}; going on without a cache (--cache names another folder)")
