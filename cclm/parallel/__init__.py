"""Runs one function over a stream of items, in order, on worker processes or a Dask cluster."""

import atexit
import contextlib
import functools
import gc
import numbers
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from cclm.errors import Error

Item = TypeVar("Item")
Result = TypeVar("Result")
# A function that turns a packed item into a future, and one that counts the workers.
Workers = tuple[Callable[[bytes], Any], Callable[[], int]]

TASKS_PER_WORKER = 4
IDLE_SECONDS = 60
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

# The last pool, by what its workers inherited. A call in a loop then finds them warm.
_idle: dict[tuple[object, ...], Any] = {}
atexit.register(_idle.clear)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int = 1, scheduler: str | None = None
) -> Iterator[Result]:
    """Like `map`, on `n_jobs` processes (-1 for every core) or on the Dask cluster at `scheduler`.

    Each worker receives `function` once. Only a few items for each worker are read ahead. An
    exception, from `function` or from `items`, is raised after the results that come before it.
    """
    count = count_jobs(n_jobs)
    if scheduler is not None:
        try:
            from cclm.parallel.cluster import cluster_workers
        except ModuleNotFoundError:
            raise Error("a scheduler needs Dask; install it with: pip install 'cclm[dask]'") from None
        return _in_order(cluster_workers(function, scheduler), iter(items))
    if count == 1:
        return map(function, items)
    return _in_order(_local_workers(function, count), iter(items))


def count_jobs(n_jobs: int) -> int:
    """The number of processes that `n_jobs` asks for."""
    if not isinstance(n_jobs, numbers.Integral) or (n_jobs < 1 and n_jobs != -1):
        raise Error(f"the number of jobs must be 1 or more, or -1 for every core, not {n_jobs!r}")
    if n_jobs == -1:
        import loky

        return loky.cpu_count()
    return int(n_jobs)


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


def _in_order(workers: contextlib.AbstractContextManager[Workers], items: Iterator[Any]) -> Iterator[Any]:
    pending: deque[Any] = deque()
    unreadable = None
    with workers as (submit, count_workers):
        while True:
            try:
                item = packed(next(items))
            except StopIteration:
                break
            except Exception as error:
                unreadable = error
                break
            pending.append(submit(item))
            while pending and (pending[0].done() or len(pending) >= TASKS_PER_WORKER * count_workers()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    if unreadable is not None:
        raise unreadable


@contextlib.contextmanager
def _local_workers(function: Callable[[Any], Any], count: int) -> Iterator[Workers]:
    # loky neither forks nor imports the main script again, so it needs no `__main__` guard.
    import loky

    inherited = (count, os.getpid(), Path.cwd(), tuple(sys.path), tuple(os.environ.items()))
    threads = str(max(1, loky.cpu_count() // count))
    pool = _idle.pop(inherited, None) or loky.ProcessPoolExecutor(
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
    _idle[inherited] = pool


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
