"""Runs one function over a stream of items, in order, on worker processes or a Dask cluster."""

import contextlib
import numbers
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from cclm.errors import Error
from cclm.parallel.arrivals import bursts
from cclm.parallel.workers import Workers, local_workers, packed

Item = TypeVar("Item")
Result = TypeVar("Result")

TASKS_PER_WORKER = 4
_PAUSE: Any = object()  # among the items: the next will be a while, so finish those before it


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
        return (function(item) for item in items if item is not _PAUSE)
    return _in_order(local_workers(function, count), iter(items))


def map_batches(
    function: Callable[[list[Item]], list[Result]],
    items: Iterable[Item],
    batched: Callable[[Iterator[Item]], Iterable[list[Item]]],
    n_jobs: int = 1,
    scheduler: str | None = None,
    live: bool = False,
) -> Iterator[Result]:
    """`ordered_map` over the batches that `batched` makes, with their results joined.

    If the items come `live`, as from a pipe, neither a batch nor its results wait for items that are late.
    """

    def batches() -> Iterator[list[Item]]:
        for burst in bursts(items) if live else [iter(items)]:
            yield from [_PAUSE] if burst is None else batched(burst)

    return (result for results in ordered_map(function, batches(), n_jobs, scheduler) for result in results)


def count_jobs(n_jobs: int) -> int:
    """The number of processes that `n_jobs` asks for."""
    if not isinstance(n_jobs, numbers.Integral) or (n_jobs < 1 and n_jobs != -1):
        raise Error(f"the number of jobs must be 1 or more, or -1 for every core, not {n_jobs!r}")
    if n_jobs == -1:
        import loky

        return loky.cpu_count()
    return int(n_jobs)


def _in_order(workers: contextlib.AbstractContextManager[Workers], items: Iterator[Any]) -> Iterator[Any]:
    pending: deque[Any] = deque()
    unreadable = None
    with workers as (submit, count_workers):
        while True:
            try:
                item = next(items)
                paused = item is _PAUSE
                content = b"" if paused else packed(item)
            except StopIteration:
                break
            except Exception as error:
                unreadable = error
                break
            if not paused:
                pending.append(submit(content))
            ahead = 0 if paused else TASKS_PER_WORKER * count_workers()
            while pending and (pending[0].done() or len(pending) >= ahead):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    if unreadable is not None:
        raise unreadable
