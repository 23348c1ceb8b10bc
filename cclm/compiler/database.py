"""The relations that rules are grounded against: many instances stacked, so that each join serves them all.

Members of a given set are numbered through the whole batch, and a symbol is a code that is the
same in every set.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from cclm.ilp.program import FALSE
from cclm.instances.instance import Instance
from cclm.instances.tables import Entries, TableReader
from cclm.language.typed import Checked, Set, Table
from cclm.support.arrays import Bools, Floats, Ints, ints, unsigned
from cclm.support.jit import compiled, compiled_for
from cclm.support.joins import Index

_ZERO = np.zeros(1)
_as_array = cache(partial(np.array, dtype=np.int64))


@dataclass(frozen=True)
class BothWays:
    """The keys of a symmetric table, each in both orders of the two `axes`."""

    table: str
    axes: tuple[int, int]


@dataclass(frozen=True)
class Pairs:
    """The distinct pairs of members that occur in any of some tables: (table, axis, axis) for each."""

    sources: tuple[tuple[str | BothWays, int, int], ...]


Source = str | BothWays | Pairs


class Relation:
    """The keys of a table or the members of a set, ready to be joined."""

    def __init__(self, keys: Ints, origins: Ints | None = None) -> None:
        self._origins = origins
        self.keys = keys  # (axes + 1, rows): the last is the instance, and means nothing for facts
        self.size = keys.shape[1]
        self.indexes: dict[tuple[int, ...], Index] = {}

    def index(self, axes: tuple[int, ...], probes: int = 0) -> Index:
        if (index := self.indexes.get(axes)) is None:
            index = self.indexes[axes] = Index(self.keys, _as_array(axes), probes)
        return index

    def stored(self, rows: Ints) -> Ints:
        """The rows at which the table keeps these keys. An absent key stays -1."""
        return rows if self._origins is None else self._origins[rows]

    def where(self, kept: Bools) -> "Relation":
        """The keys whose stored rows are marked."""
        (rows,) = (kept if self._origins is None else kept[self._origins[:-1]]).nonzero()
        return Relation(self.keys.take(rows, axis=1), np.concatenate([self.stored(rows), [-1]]))

    def both_ways(self, first: int, second: int) -> "Relation":
        origins = np.arange(self.size).repeat(1 + (self.keys[first] != self.keys[second]))
        keys, mirrors = self.keys.take(origins, axis=1), np.flatnonzero(np.diff(origins) == 0) + 1
        keys[first, mirrors], keys[second, mirrors] = keys[second, mirrors], keys[first, mirrors]
        return Relation(keys, np.append(origins, -1))


class Relations(dict[Hashable, Relation]):
    """The stored ones, and those that are derived from them when a join first needs one."""

    def __missing__(self, source: BothWays | Pairs) -> Relation:
        if isinstance(source, BothWays):
            self[source] = self[source.table].both_ways(*source.axes)
        else:
            parts = [self[table].keys[[first, second, -1]] for table, first, second in source.sources]
            repeated = Relation(np.concatenate(parts, axis=1))
            self[source] = Relation(repeated.keys.compress(repeated.index((0, 1)).counts[:-1], axis=1))
        return self[source]


class Facts:
    """What the file itself gives: its symbols and its tables."""

    def __init__(self, checked: Checked) -> None:
        self.checked = checked
        # In order of spelling, which is the order of keys in an answer.
        self.symbols = sorted(
            {symbol for members in checked.sets.values() for symbol in members.symbols or ()}
        )
        self.codes = {symbol: code for code, symbol in enumerate(self.symbols)}
        self.relations: dict[Hashable, Relation] = {}
        self.values: dict[str, Floats] = {}
        for members in checked.sets.values():
            if members.symbols is not None:
                self._add(members.name, 1, {(symbol,): 1.0 for symbol in members.symbols})
        # Facts that a variable is over are copied for each instance, which has columns of its own.
        self.copied: dict[str, Entries] = {}
        decided = {table.over for table in checked.tables.values()}
        for table in checked.tables.values():
            if table.facts is not None and table.name in decided:
                self.copied[table.name] = TableReader(table).read(table.facts, {})
            elif table.facts is not None:
                self._add(table.name, len(table.axes), {table.stored(k): v for k, v in table.facts.items()})
        self.given = [members for members in checked.sets.values() if members.given]
        stacked = [t for t in checked.tables.values() if t.kind != "var" and t.name not in self.relations]
        self.stacked = [(table, *self._numbering(table)) for table in stacked]

    def _numbering(self, table: Table) -> tuple[Ints, Ints]:
        """For each axis, its place among the given sets or else -1, and the codes of its symbols."""
        codes = ints((len(table.axes), max((len(axis.symbols or ()) for axis in table.axes), default=0)))
        for own, axis in zip(codes, table.axes):
            own[: len(axis.symbols or ())] = [self.codes[symbol] for symbol in axis.symbols or ()]
        names = [members.name for members in self.given]
        return np.array([names.index(a.name) if a.given else -1 for a in table.axes], np.int64), codes

    def _add(self, name: str, axes: int, rows: Mapping[tuple[str, ...], float]) -> None:
        keys = np.array([[*(self.codes[symbol] for symbol in key), 0] for key in rows], np.int64)
        self.relations[name] = Relation(keys.reshape(len(rows), axes + 1).T.copy())
        self.values[name] = np.array([*rows.values(), 0.0])

    def code(self, text: str) -> int:
        """The code of quoted text in the file, which need not be a symbol."""
        return self.codes.setdefault(text, len(self.codes))


class Settled(NamedTuple):
    """Answers that some instances are held to, so that grounding only checks and scores them."""

    instances: Bools
    true_rows: Mapping[str, Ints]  # of each variable


class Database:
    """Each array of `values` and `literals` has one more entry, which row -1 (an absent key) reads."""

    def __init__(self, facts: Facts, instances: Sequence[Instance], params: Mapping[str, float]) -> None:
        self.facts, self.instances, self.params = facts, instances, params
        self.numbers = np.arange(len(instances))
        self.relations, self.values = Relations(facts.relations), dict(facts.values)
        self.literals: dict[str, Ints] = {}  # of each variable, by row
        self.sizes: dict[str, Ints] = {}
        self.starts: dict[str, Ints] = {}
        self.positions: dict[str, Ints] = {}  # of each member within its own instance
        self.names: dict[str, list[Any]] = {}  # of each member, in the sets that some instance names
        self.fields: dict[tuple[str, str], np.ndarray] = {}
        self.memo: dict[Hashable, Any] = {}
        self.pruned: set[str] = set()  # the variables of which some keys are false, in place of a column
        self.settled: Settled | None = None
        self.cut_short = False  # whether a trial has left out any bindings or rows
        self.masked = False  # whether any score is infinite
        self._texts: dict[str, int] = {}
        self.size = 0  # the keys of the stacked tables
        starts = ints((len(facts.given), len(instances) + 1))
        for k, members in enumerate(facts.given):
            self._stack_set(members, starts[k])
        for table, sets, codes in facts.stacked:
            self._stack_table(table, starts, sets, codes)

    def possible(self, source: Source, variable: str, truth: Bools | None) -> Relation:
        """A relation, less the keys at which `variable` is known to be false, by `truth` or by pruning."""
        if (name := (source, variable, truth is None)) not in self.memo:
            literals = self.literals[variable][:-1]
            kept = literals != FALSE if truth is None else truth[literals]
            self.memo[name] = self.relations[source].where(kept)
        return self.memo[name]

    def drop_indexes(self) -> None:
        for table, _, _ in self.facts.stacked:
            self.relations[table.name].indexes.clear()

    def _stack_set(self, members: Set, starts: Ints) -> None:
        name = members.name
        sizes = [instance.sizes[name] for instance in self.instances]
        keys, self.positions[name] = ints((2, total := sum(sizes))), ints(total)
        self.sizes[name], self.starts[name], self.relations[name] = np.array(sizes), starts, Relation(keys)
        _number_members(self.sizes[name], starts, keys, self.positions[name])
        if [one for one in self.instances if name in one.listed and one.listed[name].named]:
            self.names[name] = [each for one in self.instances for each in one.members(members).names]
        for field, kind in members.fields.items():
            values = np.concatenate([instance.fields[name, field] for instance in self.instances])
            if kind == "str":
                values = np.array([self._text_code(text) for text in values], np.int64)
            elif kind in self.facts.relations:
                values = self.facts.relations[kind].keys[0][values]
            self.fields[name, field] = values

    def _text_code(self, text: str) -> int:
        code = self.facts.codes.get(text)
        return self._texts.setdefault(text, -1 - len(self._texts)) if code is None else code

    def _stack_table(self, table: Table, starts: Ints, sets: Ints, codes: Ints) -> None:
        name, copied = table.name, self.facts.copied.get(table.name)
        parts = [copied or instance.tables[name] for instance in self.instances]
        own_values = [part.values for part in parts]
        values, sizes = np.concatenate([*own_values, _ZERO]), np.array(list(map(len, own_values)))
        keys = ints((len(sets) + 1, len(values) - 1))
        np.concatenate([part.keys for part in parts], out=keys[:-1].T)
        self.masked |= _renumber(values, sizes, starts, sets, codes, keys) and table.kind == "potential"
        self.relations[name], self.values[name], self.size = (
            Relation(keys),
            values,
            self.size + len(values) - 1,
        )

    def members_at(self, positions: Floats, instance: Ints, within: Set) -> Ints:
        """The member at each position of its own instance, or -1 if there is none."""
        members = ints(len(instance))
        _locate(positions, instance, self.starts[within.name], members)
        return members

    def spell(self, values: Ints, within: Set) -> list[Any]:
        """Members or symbols as the user writes them."""
        names = self.facts.symbols if within.symbols is not None else self.names.get(within.name)
        if names is None:
            return (self.positions[within.name][values] if len(self.instances) > 1 else values).tolist()
        return [names[at] for at in values.tolist()]


@compiled
def _number_members(sizes: Ints, starts: Ints, keys: Ints, positions: Ints) -> None:
    member = starts[0] = 0
    for instance in range(len(sizes)):
        for position in range(sizes[instance]):
            keys[0, member], keys[1, member], positions[member] = member, instance, position
            member += 1
        starts[instance + 1] = member


@compiled_for("(f8[:], i8[:], i8[::1], i8[::1])")
def _locate(positions: Floats, instance: Ints, starts: Ints, members: Ints) -> None:
    for k in range(len(members)):
        position, start, end = positions[k], starts[unsigned(instance[k])], starts[unsigned(instance[k] + 1)]
        is_inside = (position >= 0) & (position < end - start) & (position == np.floor(position))
        members[k] = start + int(position) if is_inside else -1


@compiled_for("(f8[::1], i8[::1], i8[:, ::1], i8[::1], i8[:, ::1], i8[:, ::1])")
def _renumber(values: Floats, sizes: Ints, starts: Ints, sets: Ints, codes: Ints, keys: Ints) -> bool:
    """Turn `keys` from positions within each instance to those of the batch. True if a value is infinite."""
    end, infinite = 0, False
    for instance in range(len(sizes)):
        rows, end = range(unsigned(end), unsigned(end + sizes[instance])), end + sizes[instance]
        for axis in range(len(sets)):
            start = starts[sets[axis], instance] if sets[axis] >= 0 else -1
            for row in rows:
                keys[axis, row] = keys[axis, row] + start if start >= 0 else codes[axis, keys[axis, row]]
        for row in rows:
            keys[-1, row] = instance
            infinite |= abs(values[row]) == np.inf
    return infinite
