"""The workers of a Dask cluster, for `cclm.parallel`."""

import contextlib
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, cast

import distributed

from cclm.errors import Error
from cclm.parallel.workers import Workers, packed

WAIT_SECONDS = 10
# A Dask worker may have several threads, and neither cvxpy nor a user's model is safe in them.
_one_at_a_time = threading.Lock()


class _Function(distributed.WorkerPlugin):
    """The scheduler gives a plugin to each worker once, and to those that join later."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.function: Callable[[Any], Any] | None = None

    def apply(self, item: object) -> object:
        with _one_at_a_time:
            if self.function is None:
                self.function = pickle.loads(self.content)
            return self.function(item)


def _call(name: str, item: bytes) -> object:
    return cast(_Function, distributed.get_worker().plugins[name]).apply(pickle.loads(item))


def _connect(address: str) -> distributed.Client:
    if not isinstance(address, str) or not address:
        raise Error(f"the scheduler must be an address, such as 'tcp://host:8786', not {address!r}")
    try:
        return distributed.Client(address, timeout=WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise Error(f"{address}: no Dask scheduler answers there ({error})") from None


@contextlib.contextmanager
def cluster_workers(function: Callable[[Any], Any], address: str) -> Iterator[Workers]:
    name, plugin = f"cclm-{uuid.uuid4().hex}", _Function(packed(function))
    count, counted_at = 1, -float("inf")

    def submit(item: bytes) -> distributed.Future:
        return client.submit(_call, name, item, pure=False)

    def count_workers() -> int:
        nonlocal count, counted_at
        if time.monotonic() > counted_at + 1:
            count, counted_at = max(1, len(client.nthreads())), time.monotonic()
        return count

    with _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise Error(
                f"{address}: the cluster has no workers; start one with: dask worker {address}"
            ) from None
        try:
            client.register_plugin(plugin, name=name)
        except Exception as error:
            raise Error(f"{address}: a worker refused the work; is cclm installed there? ({error})") from None
        try:
            yield submit, count_workers
        except distributed.KilledWorker as error:
            raise Error(
                f"{address}: one task kept killing its workers, perhaps for lack of memory"
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise Error(f"{address}: the connection to the Dask scheduler was lost") from error
            raise
        finally:
            if client.status == "running":
                with contextlib.suppress(OSError):
                    client.unregister_worker_plugin(name)
