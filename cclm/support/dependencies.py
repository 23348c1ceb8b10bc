"""What a computation read from outside its arguments, so that a cache can tell when its result is outdated.

Python's audit events report the files and folders that are read. Native code reads without an event, so
the files and environment variables that the user's modules name count too. Nothing is ever forgotten,
because a module may keep what it has read.
"""

# Paths stay strings here: each check looks at hundreds, and pathlib is several times slower.
# ruff: noqa: PTH100, PTH111, PTH116, PTH118, PTH120, PTH208

import ast
import contextlib
import functools
import hashlib
import os
import re
import stat
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

PACKAGE = Path(__file__).parents[1]
_LARGEST_HASHED = 2**26  # bytes; a larger file, like a library's, is known by its size and times
_INSTALLED = tuple(f"{folder}{os.sep}" for folder in (sysconfig.get_path("stdlib"), PACKAGE))
_NOT_INPUT = re.compile(r"\A/(proc|sys|dev)/|__pycache__|\.(nbi|nbc)\Z")

Stamp = str | None  # stands for the content; None if there is no such thing


class Dependency(NamedTuple):
    kind: str  # "file", "folder", "module" or "variable"
    name: str
    read: Stamp  # as this process read it
    now: Stamp  # as it was when the result was ready
    reloads: int  # how many modules had been imported again, which may make them read anew

    def holds(self) -> bool:
        """A result of an outdated reading serves only a process that has read the same."""
        key = self.kind, self.name
        unchanged = (_read.get(key, _named.get(key, "")), len(_reloaded)) == (self.read, self.reloads)
        return (self.read == self.now or unchanged) and _STAMPS[self.kind](self.name) == self.now


_read: dict[tuple[str, str], Stamp] = {}  # by kind and name
_named: dict[tuple[str, str], Stamp] = {}
_imported: set[str] = set()
_reloaded: list[str] = []
_written: set[str] = set()
_scratch: set[str] = set()
_watches: list[None] = []  # one for each block that is open
_opened: dict[str, dict[tuple[str, str], bool]] = {}  # see `opened_by`
_thread = threading.local()


@contextlib.contextmanager
def watching() -> Iterator[None]:
    """Note what is read inside this block."""
    _add_hook()
    _note_modules()
    _watches.append(None)
    try:
        yield
    finally:
        _watches.pop()
    _note_modules()


def opened_by(file: str) -> dict[tuple[str, str], bool]:
    """What this Python file's code opens from now on: by name and whole path, whether only to be read."""
    _add_hook()
    return _opened.setdefault(file, {})


def strings_in(setting: Any) -> Iterator[str]:
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, dict | list):
        for each in setting.values() if isinstance(setting, dict) else setting:
            yield from strings_in(each)


def note_paths(names: Iterable[str], folder: Path) -> None:
    """Note the files that these strings may name, here or in `folder`, and those in the folders so named."""
    for path in _paths(names, folder):
        _named["file", path] = _file_stamp(path)
        if not Path.cwd().is_relative_to(path):
            with contextlib.suppress(OSError, ValueError):
                _named.update({("file", str(each)): _file_stamp(str(each)) for each in Path(path).iterdir()})


def noted(installed: bool = True) -> list[Dependency]:
    """All that this process has read. Another machine has its `installed` files in other places."""
    named = {key: stamp for key, stamp in _named.items() if key[1] not in _written}
    with _unwatched():
        found = [
            Dependency(kind, name, stamp, _STAMPS[kind](name), len(_reloaded))
            for (kind, name), stamp in (named | _read).items()
            if installed or not is_installed(name)
        ]
    return [each for each in found if each.now or not each.read]  # what has gone was scratch


@functools.cache
def own_code() -> str:
    """Stands for every file of cclm, which a checkout may change without a new version."""
    names = sorted(str(path) for path in PACKAGE.rglob("*") if path.is_file())
    return _hash(*(Path(name).read_bytes() for name in names if not _NOT_INPUT.search(name)))


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_on_event)


@contextlib.contextmanager
def _unwatched() -> Iterator[None]:
    """Taking a stamp reads files too. Other threads stay watched."""
    _thread.stamping = True
    try:
        yield
    finally:
        _thread.stamping = False


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or getattr(_thread, "stamping", False):
        return
    if event == "open" and _opened and isinstance(arguments[0], str | Path):
        _note_opener(str(arguments[0]), only_read=not arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if event == "exec":  # a module that is imported again, at any time
        name = getattr(arguments[0], "co_filename", "")
        if name in _imported and _by_import():
            _reloaded.append(name)
            _note("file", name)
    elif _watches and isinstance(arguments[0] or ".", str | bytes | os.PathLike):
        path = os.path.abspath(os.fsdecode(arguments[0] or "."))
        if _EVENTS[event] == "scratch":
            _scratch.add(path)
        elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            _written.add(path)
        # Imports list every folder on the path, where any new file would then count as a change.
        elif not _by_import() or (_EVENTS[event] == "file" and not is_installed(path)):
            _note(_EVENTS[event], path)


def _note_opener(name: str, only_read: bool) -> None:
    opener = None
    frame: FrameType | None = sys._getframe()
    while frame is not None and not (code := frame.f_code).co_filename.startswith("<frozen importlib"):
        if code.co_filename in _opened:
            opener = opener or code.co_filename
            if code.co_name in ("read", "read_new"):  # what it is given is a corpus
                given = (frame.f_locals.get(each) for each in code.co_varnames[: code.co_argcount])
                if any(isinstance(each, str | Path) and Path(name).is_relative_to(each) for each in given):
                    return
        frame = frame.f_back
    if opener:
        key = name, str(Path(name).absolute())
        _opened[opener][key] = _opened[opener].get(key, True) and only_read


def _by_import() -> bool:
    """Whether the import system raised the event in hand."""
    return "importlib" in sys._getframe(2).f_globals.get("__name__", "")


_EVENTS = {
    **dict.fromkeys(["open", "exec", "sqlite3.connect"], "file"),
    **dict.fromkeys(["os.listdir", "os.scandir"], "folder"),
    **dict.fromkeys(["tempfile.mkstemp", "tempfile.mkdtemp"], "scratch"),
}


def _note(kind: str, path: str) -> None:
    if not _NOT_INPUT.search(path) and _scratch.isdisjoint((path, os.path.dirname(path))):
        with _unwatched():
            _read[kind, path] = _STAMPS[kind](path)


def _note_modules() -> None:
    """The libraries, the user's own modules but the main script, and whatever those name."""
    with _unwatched():
        for name, module in sys.modules.copy().items():
            file = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(file, str) or name in ("__main__", "__mp_main__"):
                continue
            # An upgrade rewrites a library's top module too, and a library has thousands more.
            if is_installed(file) and getattr(sys.modules.get(name.rpartition(".")[0]), "__file__", None):
                continue
            if ("file", path := os.path.abspath(file)) not in _read:
                _note("file", path)
            _imported.add(path)
            if not is_installed(path):
                strings, package = _literals(path, _file_stamp(path)), name.partition(".")[0]
                named = [
                    ("module", package),
                    *(("file", each) for each in _paths(strings, Path(path).parent)),
                ]
                named += [("variable", each) for each in strings if each.isupper()]
                _named.update({key: _STAMPS[key[0]](key[1]) for key in named if key not in _named})


@functools.lru_cache(maxsize=1024)
def _literals(path: str, stamp: Stamp) -> list[str]:
    """The literals of a module that could be names."""
    try:
        nodes = ast.walk(ast.parse(Path(path).read_bytes()))
    except (OSError, SyntaxError, ValueError):  # such as a compiled extension
        return []
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return [each for each in strings if re.fullmatch(r"[\w~./\\:-][\w ~./\\:-]{0,255}", each)]


def _paths(names: Iterable[str], folder: Path) -> set[str]:
    names = [os.path.expanduser(name) for name in names if not name.endswith(".cclm")]
    paths = {os.path.abspath(os.path.join(base, name)) for name in names for base in ("", folder)}
    return {path for path in paths if not _NOT_INPUT.search(path)}


def is_installed(path: str) -> bool:
    return path.startswith(_INSTALLED) or f"site-packages{os.sep}" in path or f"dist-packages{os.sep}" in path


def _hash(*contents: bytes) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:32]


def _file_stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        times = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return times if is_installed(path) or status.st_size > _LARGEST_HASHED else _content(path, times)
    except (OSError, ValueError):
        return None


@functools.lru_cache(maxsize=2**16)
def _content(path: str, times: str) -> str:
    return _hash(Path(path).read_bytes())


def _folder_stamp(path: str) -> Stamp:
    try:
        return _hash(*sorted(os.fsencode(name) for name in os.listdir(path) if name != "__pycache__"))
    except (OSError, ValueError):
        return None


_STAMPS: dict[str, Callable[[str], Stamp]] = {
    "file": _file_stamp,
    "folder": _folder_stamp,
    "module": lambda name: getattr(PathFinder.find_spec(name), "origin", None),  # another may shadow it
    "variable": lambda name: _hash(os.fsencode(os.environ[name])) if name in os.environ else None,
}
