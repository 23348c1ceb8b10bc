"""Takes items from a source that may keep us waiting, such as a pipe, as they arrive."""

import contextlib
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")

PATIENCE = 0.05  # seconds
_READ_AHEAD = 64


def bursts(items: Iterable[Item], pause: float = PATIENCE) -> Iterator[Iterator[Item] | None]:
    """The items in runs, each of which ends once it has waited `PATIENCE` in all. Use each up in its turn.

    None comes between two runs when nothing arrives for `pause` seconds more.
    """
    arrived: queue.Queue[tuple[Any, BaseException | None]] = queue.Queue(_READ_AHEAD)
    abandoned = threading.Event()
    ending: list[BaseException] = []  # StopIteration, or what went wrong

    def read() -> None:
        try:
            for item in items:
                arrived.put((item, None))
                if abandoned.is_set():
                    return
            raise StopIteration
        except BaseException as error:
            arrived.put((None, error))

    def burst(item: Item, error: BaseException | None) -> Iterator[Item]:
        patience = PATIENCE
        while error is None:
            yield item
            start = time.monotonic()
            try:
                item, error = arrived.get(timeout=max(patience, 0))
            except queue.Empty:
                return
            patience -= time.monotonic() - start
        ending.append(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        while not ending:
            try:
                first = arrived.get(timeout=pause)
            except queue.Empty:
                yield None
                first = arrived.get()
            yield burst(*first)
    finally:
        abandoned.set()
        with contextlib.suppress(queue.Empty):
            arrived.get_nowait()  # the reader may be waiting for room
    if not isinstance(ending[0], StopIteration):
        raise ending[0]
