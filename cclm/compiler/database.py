"""The relations that rules are grounded against: many instances stacked, so that each join serves them all.

Members of a given set are numbered through the whole batch, and a symbol is a code that is the
same in every set.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cclm.ilp.program import FALSE
from cclm.instances.instance import Instance
from cclm.instances.tables import Entries, TableReader
from cclm.language.typed import Checked, Set, Table
from cclm.support.arrays import Bools, Floats, Ints, starts_of
from cclm.support.joins import Index

_ZERO = np.zeros(1)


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
        self._indexes: dict[bytes, Index] = {}

    def index(self, axes: Ints) -> Index:
        name = axes.tobytes()
        if name not in self._indexes:
            self._indexes[name] = Index(self.keys, axes)
        return self._indexes[name]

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

    def _add(self, name: str, axes: int, rows: Mapping[tuple[str, ...], float]) -> None:
        keys = np.array([[*(self.codes[symbol] for symbol in key), 0] for key in rows], np.int64)
        self.relations[name] = Relation(keys.reshape(len(rows), axes + 1).T.copy())
        self.values[name] = np.array([*rows.values(), 0.0])

    def code(self, text: str) -> int:
        """The code of quoted text in the file, which need not be a symbol."""
        return self.codes.setdefault(text, len(self.codes))


class Database:
    """Each array of `values` and `literals` has one more entry, which row -1 (an absent key) reads."""

    def __init__(self, facts: Facts, instances: Sequence[Instance], params: Mapping[str, float]) -> None:
        self.facts, self.instances, self.params = facts, instances, params
        self.numbers = np.arange(len(instances))
        self.relations, self.values = dict(facts.relations), dict(facts.values)
        self.literals: dict[str, Ints] = {}  # of each variable, by row
        self.sizes: dict[str, Ints] = {}
        self.starts: dict[str, Ints] = {}
        self.positions: dict[str, Ints] = {}  # of each member within its own instance
        self.names: dict[str, list[Any]] = {}  # of each member, in the sets that some instance names
        self.fields: dict[tuple[str, str], np.ndarray] = {}
        self.memo: dict[Hashable, Any] = {}
        self.truth: Bools | None = None  # by literal: when set, loops look only for statements that it breaks
        self.pruned: set[str] = set()  # the variables of which some keys are false, in place of a column
        self.cut_short = False  # whether a trial has left out any bindings or rows
        self.masked = False  # whether any score is infinite
        self._texts: dict[str, int] = {}
        for members in facts.checked.sets.values():
            if members.given:
                self._stack_set(members)
        for table in facts.checked.tables.values():
            if table.kind != "var" and table.name not in facts.relations:
                self._stack_table(table)

    def relation(self, source: Source) -> Relation:
        """A stored relation, or one that is derived from those when a join first needs it."""
        if source not in self.relations:
            if isinstance(source, BothWays):
                self.relations[source] = self.relations[source.table].both_ways(*source.axes)
            elif isinstance(source, Pairs):
                parts = [
                    self.relation(table).keys[[first, second, -1]] for table, first, second in source.sources
                ]
                repeated = Relation(np.concatenate(parts, axis=1))
                firsts = repeated.index(np.arange(2)).counts[:-1]
                self.relations[source] = Relation(repeated.keys.compress(firsts, axis=1))
        return self.relations[source]

    def possible(self, source: Source, variable: str | None) -> Relation:
        """A relation, less the keys at which `variable` is known to be false."""
        if variable is None or (self.truth is None and variable not in self.pruned):
            return self.relation(source)
        if (source, variable) not in self.memo:
            literals = self.literals[variable][:-1]
            kept = literals != FALSE if self.truth is None else self.truth[literals]
            self.memo[source, variable] = self.relation(source).where(kept)
        return self.memo[source, variable]

    def _stack_set(self, members: Set) -> None:
        name = members.name
        sizes = self.sizes[name] = np.array([instance.sizes[name] for instance in self.instances])
        starts = self.starts[name] = starts_of(sizes)
        keys = np.array([np.arange(starts[-1]), self.numbers.repeat(sizes)])
        self.relations[name] = Relation(keys)
        self.positions[name] = keys[0] - starts[keys[1]]
        if any(one.listed and name in one.listed and one.listed[name].named for one in self.instances):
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

    def _stack_table(self, table: Table) -> None:
        copied = self.facts.copied.get(table.name)
        parts = [copied or instance.tables[table.name] for instance in self.instances]
        sizes = np.array([len(part.values) for part in parts])
        instance = self.numbers.repeat(sizes)
        keys = np.empty((len(table.axes) + 1, len(instance)), np.int64)
        np.concatenate([part.keys.T for part in parts], axis=1, out=keys[:-1])
        keys[-1] = instance
        for part, axis in zip(keys, table.axes):
            if not axis.given:
                part[:] = self.relations[axis.name].keys[0][part]
            elif len(parts) > 1:
                part += self.starts[axis.name][:-1].repeat(sizes)
        self.relations[table.name] = Relation(keys)
        self.values[table.name] = values = np.concatenate([*(part.values for part in parts), _ZERO])
        self.masked |= table.kind == "potential" and bool(np.count_nonzero(np.isinf(values)))

    def spell(self, values: Ints, within: Set) -> list[Any]:
        """Members or symbols as the user writes them."""
        names = self.names.get(within.name) if within.given else self.facts.symbols
        if names is None:
            return self.positions[within.name][values].tolist()
        return [names[at] for at in values.tolist()]
