"""Compiles loops with numba, which is imported only when one of them first runs.

The loops themselves allocate nothing: without numba's reference counts, they compile and run in half the
time. On one sentence, the cost is in the calls from Python, so an `allocating` function makes a loop's
scratch space, and takes plain tuples, which pass four times as fast as named ones.
"""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
_CORE = ("support", "ilp", "solvers")
_HELPER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_with_signatures: list["_Loop"] = []
_unregistered: list[Callable[[], Any]] = []
_HUGE, _PAGE, _MADV_HUGEPAGE = 1 << 22, 1 << 12, 14


class _Loop:
    def __init__(
        self, function: Callable[..., Any], signature: str = "", cache: bool = False, **options: Any
    ) -> None:
        self._function, self._signature, self._cached, self._options = function, signature, cache, options
        self._in_core = function.__module__.startswith(tuple(f"cclm.{name}." for name in _CORE))

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        while _unregistered:
            _unregistered.pop()()
        if self._in_core:
            # numba's cache notices a change to a loop's own file, but not to the helpers that it calls.
            folder = Path(self._function.__code__.co_filename).parent
            self._function.__qualname__ = f"{self._function.__name__}_{_fingerprint(folder):x}"
        dispatcher = numba.njit(**self._options)(self._function)
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return dispatcher
        if self._cached:
            with suppress(RuntimeError):  # there is nowhere to keep a cache, as in a read-only container
                dispatcher._cache = _cache_type()(self._function)
        if self._signature:
            dispatcher.compile(self._signature)
            dispatcher.disable_compile()
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        if self._in_core:
            _prepare()
        if (module := self._function.__globals__).get(self._function.__name__) is self:
            module[self._function.__name__] = self.dispatcher  # which spares it this detour from now on
        return self.dispatcher(*arguments)


def compiled(function: Function) -> Function:
    """For a loop that allocates nothing."""
    return cast(Function, _Loop(function, cache=True, **_OPTIONS))


def allocating(function: Function) -> Function:
    """For a loop that makes arrays of its own."""
    return cast(Function, _Loop(function, cache=True, nogil=True))


def jitable(function: Function) -> Function:
    """For a helper that Python runs as it stands, and that allocating loops may call too."""
    _unregistered.append(lambda: import_module("numba.extending").register_jitable(function))
    return function


def allocator(function: Function) -> Function:
    """Like `jitable`, for one that makes an array. On Linux it asks for huge pages, as NumPy does."""

    def register() -> None:
        from numba import extending, njit, types

        make = njit(forceinline=True, **_HELPER)(function)
        advise = types.ExternalFunction("madvise", types.intc(types.intp, types.intp, types.intc))

        def advised(size):  # type: ignore[no-untyped-def]
            array = make(size)
            if array.nbytes >= _HUGE:
                advise((np.intp(array.ctypes.data) + _PAGE) & -_PAGE, array.nbytes - _PAGE, _MADV_HUGEPAGE)
            return array

        chosen = advised if sys.platform == "linux" else function
        extending.overload(function, strict=False)(lambda size: chosen)

    _unregistered.append(register)
    return function


def compiled_for(signature: str, allocates: bool = False) -> Callable[[Function], Function]:
    """For a loop that some files do not need. The first run compiles it anyway, so no later run pauses."""

    def register(function: Function) -> Function:
        _with_signatures.append(_Loop(function, signature, cache=True, _nrt=allocates, error_model="numpy"))
        return cast(Any, _with_signatures[-1])

    return register


def called(function: Function) -> Function:
    """For the body of an allocating loop, which would otherwise count references. It must return no array."""
    return cast(Function, _Loop(function, **_OPTIONS, **_HELPER))


def inlined(function: Function) -> Function:
    """For a helper that only compiled loops call. It must return no array to an allocating one."""
    return cast(Function, _Loop(function, forceinline=True, **_OPTIONS, **_HELPER))


def extend_heap() -> None:
    """Spares page faults. Once glibc has freed a block this large, it keeps as much, and in huge pages."""
    np.empty(30 * 2**20, np.uint8)


@cache
def _cache_type() -> type:
    """numba's own sets up the whole compiler before it loads a loop, which is a third of a short run."""
    from numba.core.caching import FunctionCache
    from numba.core.runtime import rtsys

    class Cache(FunctionCache):
        def load_overload(self, signature: Any, context: Any) -> Any:
            rtsys.initialize(context)  # all that machine code needs, unless it hashes
            with self._guard_against_spurious_io_errors():
                return self._load_overload(signature, context)

    return Cache


@cache
def _fingerprint(folder: Path) -> int:
    package = Path(__file__).parent.parent
    paths = sorted({path for each in (folder, *map(package.joinpath, _CORE)) for path in each.glob("*.py")})
    return zlib.crc32(b"".join(text for text in map(Path.read_bytes, paths) if b"cclm.support.jit" in text))


@cache
def _prepare() -> None:
    from numba.core import event

    class Notice(event.Listener):
        def on_start(self, _: event.Event) -> None:
            _say_once("Compiling cclm's inner loops. Only the first run after installing does this.")

        def on_end(self, _: event.Event) -> None:
            pass

    extend_heap()
    with event.install_listener("numba:compile", Notice()):
        for loop in _with_signatures:
            _ = loop.dispatcher


@cache
def _say_once(message: str) -> None:
    if sys.stderr.isatty():
        print(message, file=sys.stderr)
