"""A batch of instances as padded arrays, whose first axis is the instance."""

import hashlib
import math
import pickle
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cclm.errors import Error, did_you_mean, naming
from cclm.instances.instance import Instance, InstanceReader
from cclm.instances.scalars import brief
from cclm.instances.tables import as_array
from cclm.language.names import shape as declared
from cclm.language.typed import Checked, Table
from cclm.support.arrays import Bools, Floats, Ints


class Array(NamedTuple):
    """A table of every instance or, if `shared`, of one that stands for all."""

    values: Floats
    absent: Bools | None
    shared: bool

    @property
    def flat(self) -> Floats:
        return self.values.reshape(len(self.values), math.prod(self.values.shape[1:]))


def is_array(given: Any) -> bool:
    return hasattr(given, "ndim") and not hasattr(given, "columns")


class PaddedBatch:
    def __init__(self, checked: Checked, reader: InstanceReader, given: Mapping[str, Any]) -> None:
        if not isinstance(given, Mapping):
            raise Error(f"expected a dict of sets and arrays, not {brief(given)}")
        self.checked, self.given, self.reader = checked, given, reader
        sets = [name for name, members in checked.sets.items() if members.given]
        self._tables = {n: t for n, t in checked.tables.items() if t.kind != "var" and t.facts is None}
        for name in self._tables:
            if name not in given:
                raise Error(f"the table {name} is required but missing{did_you_mean(name, map(str, given))}")
        self.arrays = {n: self.read(t, given[n]) for n, t in self._tables.items() if is_array(given[n])}
        self._members: dict[str, list[Any]] = {}
        sizes = {name: self._sizes(name) for name in sets}
        counts = {name: len(size) for name, size in sizes.items() if size.ndim}
        counts |= {name: len(array.values) for name, array in self.arrays.items() if not array.shared}
        if len(set(counts.values())) > 1:
            found = ", ".join(f"{count} in {name}" for name, count in counts.items())
            raise Error(f"the batch has different numbers of instances: {found}")
        self.count = next(iter(counts.values()), 1)
        self.sizes = {name: size if size.ndim else size.repeat(self.count) for name, size in sizes.items()}
        self._ragged = any(size.ndim for size in sizes.values())
        self._longest = {
            name: max(size.reshape(-1)[: self.count].tolist(), default=0) for name, size in sizes.items()
        }
        for name, array in self.arrays.items():
            self.check_extents(self._tables[name], array)

    def read(self, table: Table, given: Any) -> Array:
        array, axes = as_array(given), len(table.axes)
        if array.dtype.kind not in "biuf" or array.ndim not in (axes, axes + 1):
            raise Error(
                f"{declared(table.name, table.axes)} must be numbers with {axes + 1} axes, or {axes} if all "
                f"instances share it, not {array.dtype} of the shape {array.shape}"
            )
        shared = array.ndim == axes
        array = array[None] if shared else array
        absent = np.ma.getmaskarray(array) if hasattr(array, "mask") else None
        return Array(np.ascontiguousarray(array, float), absent, shared)

    def check_extents(self, table: Table, array: Array) -> None:
        name = partial(declared, table.name, table.axes)
        if not array.shared and len(array.values) != self.count:
            raise Error(f"{name()} is for {len(array.values)} instances, but the batch has {self.count}")
        for axis, extent in zip(table.axes, array.values.shape[1:]):
            size = self._longest[axis.name] if axis.symbols is None else len(axis.symbols)
            if extent < size or (extent > size and not axis.given):
                raise Error(f"{name()} has {extent} places for {axis.name}, which has {size} members")

    def _extents(self, name: str) -> list[int]:
        return [
            extent
            for table, array in self.arrays.items()
            for axis, extent in zip(self._tables[table].axes, array.values.shape[1:])
            if axis.name == name
        ]

    def _sizes(self, name: str) -> Ints:
        """A set that is left out fills its axis of the arrays. One with fields is given by its members."""
        given = self.given.get(name)
        if self.checked.sets[name].fields:
            if not isinstance(given, list | tuple):
                raise Error(f"the set {name} must be a list of members, or one such list for each instance")
            each = bool(given) and isinstance(given[0], list | tuple)
            self._members[name] = list(given) if each else [given]
            return np.array([len(members) for members in given] if each else len(given))
        if given is None and len(extents := set(self._extents(name))) == 1:
            return np.array(extents.pop())
        with naming(f"the set {name}"):
            sizes = as_array(given) if is_array(given) else np.array(given, object)
            whole = sizes.dtype.kind in "iu" or all(
                type(n) is not bool and hasattr(n, "__index__") for n in sizes.flat
            )
            if sizes.ndim > 1 or not whole:
                raise Error(f"expected its size, or one size for each instance, not {brief(given)}")
            if (sizes < 0).any():
                raise Error("a size is negative")
            return sizes.astype(np.int64)

    def shape(self, table: Table) -> tuple[int, ...]:
        """The padded shape of one instance's variable."""
        if table.over in self.arrays:
            return self.arrays[table.over].values.shape[1:]
        return tuple(
            max([self._longest[axis.name], *self._extents(axis.name)])
            if axis.symbols is None
            else len(axis.symbols)
            for axis in table.axes
        )

    def window(self, table: Table, array: Array, number: int) -> tuple[int | slice, ...]:
        """Where an instance's own part of an array is."""
        ends = (self.sizes[axis.name][number] if axis.given else None for axis in table.axes)
        return 0 if array.shared else number, *map(slice, ends)

    def instance(self, number: int, zeroed: Collection[str] = ()) -> Instance:
        given = {name: self.given[name] for name in self._tables}
        given |= {name: int(sizes[number]) for name, sizes in self.sizes.items()}
        given |= {name: members[number % len(members)] for name, members in self._members.items()}
        for name, array in self.arrays.items():
            window = self.window(self._tables[name], array, number)
            values = np.zeros_like(array.values[window]) if name in zeroed else array.values[window]
            given[name] = values if array.absent is None else np.ma.array(values, mask=array.absent[window])
        return self.reader.read(given, f"instances[{number}]")

    def by_shape(self, scores: Collection[str]) -> dict[Hashable, Ints]:
        """The instances that are alike in everything but the values of the tables `scores`."""
        parts: list[tuple[str, Any]] = [(name, array.absent) for name, array in self.arrays.items()]
        parts += [(name, array.values) for name, array in self.arrays.items() if name not in scores]
        shared = [(name, part) for name, part in parts if self.arrays[name].shared]
        shared += [(name, self.given[name]) for name in self._tables if name not in self.arrays]
        own = [(name, part) for name, part in parts if part is not None and not self.arrays[name].shared]
        common = _digest(shared), tuple(name for name, _ in own)
        if self.count and not (own or self._members or self._ragged):
            return {(common, tuple(self._longest.values())): np.arange(self.count)}
        groups: dict[Hashable, list[int]] = defaultdict(list)
        every_size = np.array([*self.sizes.values()]).reshape(len(self.sizes), self.count).T.tolist()
        for number, sizes in enumerate(map(tuple, every_size)):
            if own or self._members:
                contents = [part[self.window(self._tables[n], self.arrays[n], number)] for n, part in own]
                contents += [members[number % len(members)] for members in self._members.values()]
                sizes += (_digest(contents),)
            groups[sizes].append(number)
        return {(common, key): np.array(numbers) for key, numbers in groups.items()}


def _digest(contents: list[Any]) -> bytes:
    try:
        return hashlib.sha256(pickle.dumps(contents)).digest()
    except (TypeError, AttributeError, pickle.PicklingError) as error:
        raise Error(f"a batch takes arrays, lists and dicts: {error}") from None
