"""A frame holds every binding of the enclosing loops, for a whole batch, as parallel arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from cclm.compiler.database import Database
from cclm.errors import Error
from cclm.language import report
from cclm.language.typed import Local, Place
from cclm.support.arrays import Floats, Ints, filled

INSTANCE = "instance"

T = TypeVar("T")


def slot(local: Local) -> str:
    return f"{local.name}#{local.serial}"


class Frame:
    """Binding `k` extends the binding `origin[k]` of `parent`. The root binds only the instance.

    In a trial, joins from a frame stop at `enough` bindings.
    """

    __slots__ = ("database", "enough", "known", "numbered", "origin", "parent", "size")

    def __init__(
        self,
        database: Database,
        parent: Frame | None = None,
        origin: Ints | None = None,
        numbered: Ints | None = None,
    ) -> None:
        self.database, self.parent = database, parent
        self.origin = database.numbers if origin is None else origin
        self.size = len(self.origin)
        self.enough: float = parent.enough if parent else np.inf
        self.numbered = numbered  # 0 to `size`, once it is needed
        # Loop variables by slot, and the rows of tables that joins have found. Many variables are never
        # read, so until then each is the keys of a relation, an axis and the rows.
        self.known: dict[Hashable, Any] = {} if parent and parent.parent else {INSTANCE: self.origin}

    def extend(self, origin: Ints) -> Frame:
        return Frame(self.database, self, origin)

    def in_full(self) -> Frame:
        """The same bindings, outside any trial."""
        if self.enough == np.inf:
            return self
        frame = self.extend(np.arange(self.size))
        frame.enough = np.inf
        return frame

    def get(self, name: Hashable) -> Ints | None:
        return None if self._holder(name) is None else self[name]

    def __getitem__(self, name: Hashable) -> Ints:
        values = self.known.get(name)
        if type(values) is tuple:
            keys, axis, rows = values
            values = self.known[name] = keys[axis] if rows is None else keys[axis][rows]
        elif values is None:
            holder = self._holder(name)
            assert holder is not None
            values = self.known[name] = holder[name][self.within(holder)]
        return values

    def _holder(self, name: Hashable) -> Frame | None:
        frame: Frame | None = self
        while frame is not None and name not in frame.known:
            frame = frame.parent
        return frame

    def within(self, ancestor: Frame) -> Ints:
        """The binding of `ancestor` that each binding extends."""
        if ancestor is self:
            if self.numbered is None:
                self.numbered = np.arange(self.size)
            return self.numbered
        origin, frame = self.origin, self.parent
        while frame is not ancestor:
            assert frame is not None
            origin, frame = frame.origin[origin], frame.parent
        return origin

    def each(self, values: np.ndarray, bindings: Ints) -> np.ndarray:
        """`values[bindings]`, which are often all of them in order."""
        return values if bindings is self.numbered else values[bindings]

    def full(self, values: Any) -> np.ndarray:
        """One value for each binding, from an array of them or from a single number."""
        return values if type(values) is np.ndarray else filled(self.size, values)

    def floats(self, values: Any) -> Floats:
        return self.full(values).astype(float, copy=False)

    def error(self, binding: int, place: Place, cause: str) -> Error:
        return Error(f"{self.database.instances[self[INSTANCE][binding]].place}: {report(place, cause)}")


def once_per_frame(compute: Callable[..., T]) -> Callable[..., T]:
    """Let statements share a subformula. The frame is the first argument."""

    def cached(frame: Frame, *rest: Any) -> T:
        memo = frame.database.memo
        result = memo.get((compute, frame))
        if result is None:
            result = memo[compute, frame] = compute(frame, *rest)
        return result

    return cached
