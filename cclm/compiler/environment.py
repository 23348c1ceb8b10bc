"""An environment holds every binding of the enclosing loops, for a whole batch, as parallel arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from cclm.compiler.database import Database
from cclm.errors import Error
from cclm.language import report
from cclm.language.typed import Local, Place
from cclm.support.arrays import Bools, Floats, Ints, filled

INSTANCE = "instance"

T = TypeVar("T")


def slot(local: Local) -> str:
    return f"{local.name}#{local.serial}"


class Environment:
    """Binding `k` extends the binding `origin[k]` of `parent`. The root binds only the instance.

    In a trial, joins from an environment stop at `enough` bindings. Given the `truth` of each literal, they
    pass over the keys that are false in it, wherever those cannot matter.
    """

    __slots__ = ("database", "enough", "known", "numbered", "origin", "parent", "size", "truth")

    def __init__(
        self,
        database: Database,
        parent: Environment | None = None,
        origin: Ints | None = None,
        numbered: Ints | None = None,
    ) -> None:
        self.database, self.parent = database, parent
        self.origin = database.numbers if origin is None else origin
        self.size = len(self.origin)
        self.enough: float = parent.enough if parent else np.inf
        self.truth: Bools | None = parent.truth if parent else None
        self.numbered = numbered  # 0 to `size`, once it is needed
        # Loop variables by slot, and the rows of tables that joins have found. Many variables are never
        # read, so until then each is the keys of a relation, an axis and the rows.
        self.known: dict[Hashable, Any] = {} if parent and parent.parent else {INSTANCE: self.origin}

    def extend(self, origin: Ints) -> Environment:
        return Environment(self.database, self, origin)

    def where(self, kept: Bools) -> Environment:
        (origin,) = kept.nonzero()
        return self if len(origin) == self.size else self.extend(origin)

    def between(self, start: int, end: int) -> Environment:
        """Some of the bindings, beside this environment rather than below it, so that nothing is copied."""
        if end - start >= self.size:
            return self
        env = Environment(self.database, self.parent or self, self.origin[start:end])
        for name, values in self.known.items():
            if type(values) is tuple and values[2] is not None:
                env.known[name] = *values[:2], values[2][start:end]
            else:
                env.known[name] = self[name][start:end]
        return env

    def in_full(self) -> Environment:
        """The same bindings, outside any trial."""
        if self.enough == np.inf:
            return self
        env = self.extend(np.arange(self.size))
        env.enough = np.inf
        return env

    def for_any_answer(self) -> Environment:
        """The same bindings, from which joins visit the keys that are false in `truth` too."""
        if self.truth is None:
            return self
        env = self.extend(np.arange(self.size))
        env.truth = None
        return env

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

    def _holder(self, name: Hashable) -> Environment | None:
        env: Environment | None = self
        while env is not None and name not in env.known:
            env = env.parent
        return env

    def within(self, ancestor: Environment) -> Ints:
        """The binding of `ancestor` that each binding extends."""
        if ancestor is self:
            if self.numbered is None:
                self.numbered = np.arange(self.size)
            return self.numbered
        origin, env = self.origin, self.parent
        while env is not ancestor:
            assert env is not None
            origin, env = env.origin[origin], env.parent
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


def once_per_environment(compute: Callable[..., T]) -> Callable[..., T]:
    """Let statements share a subformula. The environment is the first argument."""

    def cached(env: Environment, *rest: Any) -> T:
        memo = env.database.memo
        result = memo.get((compute, env))
        if result is None:
            result = memo[compute, env] = compute(env, *rest)
        return result

    return cached
