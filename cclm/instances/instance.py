"""Instances: the sets and tables of one problem, checked against a specification."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from numbers import Integral
from operator import countOf
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from cclm import files
from cclm.errors import Error, did_you_mean
from cclm.instances.listed import first_members, only_words
from cclm.instances.members import Members, members_of, plain_size, read_set
from cclm.instances.scalars import brief, number
from cclm.instances.tables import Entries, TableReader, masks_of
from cclm.language.directions import Direction, one_way_tables
from cclm.language.typed import Checked, Set

_NO_SCORES = ", like every other; if this is a corpus, score it with `cclm predict --instances`"


@dataclass(frozen=True, eq=False, repr=False)
class Instance:
    """One problem, read and checked. `Spec.instance` and `read_instances` make these."""

    id: Any
    place: str  # how messages name it
    sizes: Mapping[str, int]  # of each given set
    fields: Mapping[tuple[str, str], np.ndarray]  # by set and field; a member or a symbol is its position
    tables: Mapping[str, Entries]
    gold: Any
    missed: Any
    extra: Mapping[str, Any]  # the keys that the specification does not declare
    declarations: frozenset[str]  # what it was checked against
    listed: Mapping[str, Members]  # the given sets whose members have names or words
    rows: int  # how large it is: the rows of its tables, or the members of its largest set

    def members(self, within: Set) -> Members:
        return members_of(within, self.sizes, self.listed)

    def __repr__(self) -> str:
        sizes = {**self.sizes, **{name: len(table.values) for name, table in self.tables.items()}}
        return f"<Instance {self.id!r}: {', '.join(f'{size} {name}' for name, size in sizes.items())}>"


class InstanceReader:
    """Checks instances against what one specification expects them to give."""

    def __init__(self, checked: Checked) -> None:
        self._checked, self._sets = checked, checked.sets
        self._given = [members for members in checked.sets.values() if members.given]
        tables = [table for table in checked.tables.values() if table.kind != "var" and table.facts is None]
        self._tables = {table.name: TableReader(table, masks_of(table, checked)) for table in tables}
        self._one_way = one_way_tables(checked)
        self.of_pairs = {*self._one_way, *(t.name for t in tables if t.symmetric)}  # whose halves it compares
        self._sign = -1 if checked.objective and checked.objective.sense == "minimize" else 1
        self._required = dict.fromkeys([*(members.name for members in self._given), *self._tables])
        self._known = {*self._required, "id", "gold", "missed"}
        self._declarations = frozenset(
            [f"set {members.name}" for members in self._given]
            + [
                f"{members.name}.{name}: {self._type_name(kind)}"
                for members in self._given
                for name, kind in members.fields.items()
            ]
            + [
                f"{table.name}[{', '.join(self._type_name(axis.name) for axis in table.axes)}]"
                + " symmetric" * bool(table.symmetric)
                for table in tables
            ]
        )

    def _type_name(self, kind: str) -> str:
        symbols = self._sets[kind].symbols if kind in self._sets else None
        return kind if symbols is None else str(list(symbols))

    def read_many(self, given: list[Any], places: Iterable[str]) -> list[Instance]:
        """Like `read` for each, but small tables cost more in calls than in rows, so they share one."""
        return list(map(self.read, given, places, self._plain_tables(given)))

    def _plain_tables(self, given: list[Any]) -> list[dict[str, Entries]]:
        """For each instance, those of its tables that could be read together with the others'."""
        ready: list[dict[str, Entries]] = [{} for _ in given]
        if len(given) < 2 or countOf(map(type, given), dict) < len(given):
            return ready
        sizes = {s.name: [plain_size(one.get(s.name)) for one in given] for s in self._given}
        if any(-1 in own for own in sizes.values()):
            return ready
        for name, reader in self._tables.items():
            for own, entries in zip(ready, reader.read_plain([one.get(name) for one in given], sizes)):
                own[name] = entries
        return ready

    def read(
        self, given: Instance | Mapping[str, Any], place: str = "", ready: Mapping[str, Entries] = {}
    ) -> Instance:
        """The tables that are `ready` have been read already, on the guess that no member has a name."""
        if isinstance(given, Instance):
            if not self._declarations <= given.declarations:
                lacking = min(self._declarations - given.declarations)
                raise Error(f"{given.place}: was read for a specification without {lacking}; read it again")
            return given
        if not isinstance(given, (dict, Mapping)):
            raise Error(f"{place or 'instance'}: expected a dict of sets and tables, not {brief(given)}")
        identity = given.get("id")
        place = (place or "instance") + ("" if identity is None else f" (id {brief(identity)})")
        extra = {key: value for key, value in given.items() if key not in self._known}
        name = ""
        try:
            for name in self._required:
                if name not in given:
                    corpus = len(self._required) > 1 and given.keys().isdisjoint(self._required)
                    raise Error(f"is required but missing{_NO_SCORES if corpus else _misspelt(name, extra)}")
            sizes, records, listed, named, fields, tables = {}, {}, {}, {}, {}, {}
            for within in self._given:
                name = within.name
                sizes[name], records[name], members = read_set(given[name], within)
                if members:
                    listed[name] = members
                    if members.named:
                        named[name] = members
            if named:  # an iterator would lose the row that is looked at first
                given = {
                    key: list(v) if key in self._tables and isinstance(v, Iterator) else v
                    for key, v in given.items()
                }
                firsts = first_members(self._checked, given, sizes, records, named)
                for name in only_words(given, named, firsts):
                    listed[name] = named.pop(name).by_position()
                for name in named:
                    if flaw := named[name].flaw():
                        raise Error(flaw)
            for within in self._given:
                name = within.name
                for field in within.fields:
                    fields[name, field] = self._field(records[name], within, field, sizes, named)
            for name, reader in self._tables.items():
                if named:
                    tables[name] = reader.by_name(named).read(given[name], sizes)
                else:
                    tables[name] = ready.get(name) or reader.read(given[name], sizes)
            for name, direction in self._one_way.items():
                axis = self._tables[name].axes[direction[0]]
                self._refuse_unreachable(tables[name], direction, named.get(axis.name))
        except Error as error:
            raise Error(f"{place}: {'table' if name in self._tables else 'set'} {name}: {error}") from None
        gold, missed = given.get("gold"), given.get("missed")
        rows = max([sum([len(table.values) for table in tables.values()]), *sizes.values()])
        return Instance(
            identity, place, sizes, fields, tables, gold, missed, extra, self._declarations, listed, rows
        )

    def _refuse_unreachable(self, table: Entries, direction: Direction, named: Members | None) -> None:
        """A key that no rule reads is an error, unless it only fills the unused half of a matrix."""
        earlier, later, constraint = direction
        backward = (table.keys[:, earlier] > table.keys[:, later]) & np.isfinite(table.values)
        present = set(map(tuple, table.keys.tolist())) if backward.any() else set()
        for key, value in zip(table.keys[backward].tolist(), table.values[backward].tolist()):
            pair = key[earlier], key[later]
            key[later], key[earlier] = pair
            if self._sign * value > 0 or tuple(key) not in present:
                shown = [named.names[at] if named else at for at in sorted(pair, reverse=earlier < later)]
                raise Error(
                    f"no rule can reach the pair {shown}, as '{constraint}' "
                    "reads pairs only the other way round; turn it round, or declare the table symmetric"
                )

    def _field(
        self,
        members: Sequence[Any],
        within: Set,
        field: str,
        sizes: Mapping[str, int],
        named: Mapping[str, Members],
    ) -> np.ndarray:
        kind = within.fields[field]
        if kind == "int" and countOf(map(type, members), dict) == len(members):
            values: list[Any] = list(map(dict.get, members, repeat(field)))
            if countOf(map(type, values), int) == len(values):
                try:
                    return np.array(array("i", values), float)
                except OverflowError:
                    pass  # the loop below allows larger numbers
        values, among = [], members_of(self._sets[kind], sizes, named) if kind in self._sets else None
        for count, member in enumerate(members):
            try:
                values.append(self._field_value(member, field, kind, among))
            except Error as error:
                member = members_of(within, sizes, named).names[count]
                raise Error(f"member {brief(member)}, field {field}: {error}") from None
        return np.array(values, object if kind == "str" else np.int64 if kind in self._sets else float)

    def _field_value(self, member: Any, field: str, kind: str, among: Members | None) -> Any:
        if not isinstance(member, Mapping):
            raise Error(f"expected an object that has this field, not {brief(member)}")
        if field not in member:
            raise Error(f"is missing{_misspelt(field, member)}")
        value = member[field]
        if among:
            return among.position(value)
        if kind == "str":
            fits = isinstance(value, str)
        elif kind == "bool":
            fits = isinstance(value, Integral | np.bool_) and value in (0, 1)
        else:
            fits = not isinstance(value, bool) and (number(value) % 1 == 0 or kind == "float")
        if not fits:
            raise Error(f"expected {'an' if kind == 'int' else 'a'} {kind}, not {brief(value)}")
        return value


def _misspelt(name: str, found: Mapping[Any, Any]) -> str:
    close = [key for key in found if did_you_mean(str(key).lower(), [name.lower()])]
    return f"; is {brief(close[0])} meant to be '{name}'?" if close else ""


class Checks(Protocol):
    """A `Spec`, as far as reading needs one."""

    def instance(self, given: Mapping[str, Any], place: str) -> Instance: ...


def read_instances(path: str | Path, spec: Checks) -> list[Instance]:
    """Read and check a JSON Lines file (`.gz` too, `-` for standard input)."""
    return [spec.instance(given, place) for place, given in files.json_lines(path)]
