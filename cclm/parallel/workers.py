"""Worker processes on this machine, and how work is sent to any worker."""

import atexit
import contextlib
import functools
import gc
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cclm.errors import Error
from cclm.support.dependencies import is_installed

# A function that turns a packed item into a future, and one that counts the workers.
Workers = tuple[Callable[[bytes], Any], Callable[[], int]]

IDLE_SECONDS = 60
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

# The last pool, by what its workers inherited. A call in a loop then finds them warm.
_idle: dict[tuple[object, ...], Any] = {}
atexit.register(_idle.clear)


def collect_less_often() -> None:
    """For a process that is cclm's own. Imports and JSON make few cycles, and this saves a sixth of a run."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def packed(work: object) -> bytes:
    """A function or an item as bytes, even if it is a lambda or was defined in a script or a notebook."""
    import cloudpickle

    try:
        return cloudpickle.dumps(work)
    except (pickle.PicklingError, TypeError) as error:
        raise Error(f"the work cannot be sent to other processes ({error}); use one job") from None


@contextlib.contextmanager
def local_workers(function: Callable[[Any], Any], count: int) -> Iterator[Workers]:
    # Not joblib: it reads on however slowly results are taken, and raises errors out of turn.
    # loky neither forks nor imports the main script again, so it needs no `__main__` guard.
    import loky

    modules = _users_modules()
    versions = tuple((path, _modified(path), id(spec)) for path, spec in modules.items())
    inherited = (count, os.getpid(), Path.cwd(), tuple(sys.path), tuple(os.environ.items()), versions)
    threads = str(max(1, loky.cpu_count() // count))
    pool = _idle.pop(inherited, [None])[0] or loky.ProcessPoolExecutor(
        count,
        timeout=IDLE_SECONDS,
        initializer=_follow,
        initargs=(os.getpid(),),
        env={name: os.environ.get(name, threads) for name in _THREAD_LIMITS},
    )
    with tempfile.TemporaryDirectory(prefix="cclm-") as folder:
        try:
            path = Path(folder, "function")
            path.write_bytes(packed(function))
            yield lambda item: pool.submit(_call, path, item), lambda: count
        except BaseException as error:
            pool.shutdown(kill_workers=True)
            if isinstance(error, loky.process_executor.TerminatedWorkerError):
                raise Error("a worker process died, perhaps for lack of memory; try fewer jobs") from error
            raise
    _idle.clear()
    _idle[inherited] = pool, modules  # while the specs live, no others get their ids


def _users_modules() -> dict[str, object]:
    """The spec of each, by its file. Reloading a module gives it a new one, and may read its data anew."""
    names = (getattr(module, "__dict__", {}) for module in sys.modules.copy().values())
    return {
        path: each.get("__spec__")
        for each in names
        if isinstance(path := each.get("__file__"), str) and not is_installed(path)
    }


def _modified(path: str) -> int | None:
    """A notebook may patch an edited module in place, with no reload."""
    try:
        return Path(path).stat().st_mtime_ns
    except OSError:
        return None


def _follow(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and stop when it has gone."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    collect_less_often()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


@functools.lru_cache(maxsize=1)
def _unpacked(path: Path) -> Callable[[Any], Any]:
    return pickle.loads(path.read_bytes())


def _call(path: Path, item: bytes) -> object:
    return _unpacked(path)(pickle.loads(item))
