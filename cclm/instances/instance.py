"""Instances: the sets and tables of one problem, checked against a specification."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cclm import files
from cclm.errors import Error, did_you_mean
from cclm.instances.tables import MAX_MAGNITUDE, Entries, TableReader, brief, number, position
from cclm.language.typed import Checked, Set

if TYPE_CHECKING:
    from cclm.spec import Spec

MAX_MEMBERS = 2_000_000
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
    texts: Mapping[str, Sequence[Any]] | None = None  # by set: what its members are called, for explanations

    @cached_property
    def rows(self) -> int:
        """How large it is: the rows of its tables, or the members of its largest set."""
        return max([sum(len(table.values) for table in self.tables.values()), *self.sizes.values()])

    def __repr__(self) -> str:
        sizes = {**self.sizes, **{name: len(table.values) for name, table in self.tables.items()}}
        return f"<Instance {self.id!r}: {', '.join(f'{size} {name}' for name, size in sizes.items())}>"


class InstanceReader:
    """Checks instances against what one specification expects them to give."""

    def __init__(self, checked: Checked) -> None:
        self._sets = checked.sets
        self._given = [members for members in checked.sets.values() if members.given]
        tables = [table for table in checked.tables.values() if table.kind != "var" and table.facts is None]
        masks = (
            (-np.inf, np.inf) if checked.objective and checked.objective.sense == "minimize" else (-np.inf,)
        )
        self._tables = {t.name: TableReader(t.axes, masks if t.kind == "potential" else ()) for t in tables}
        self._required = dict.fromkeys([*(members.name for members in self._given), *self._tables])
        self._known = {*self._required, "id", "gold", "missed"}
        self._declarations = frozenset(
            [f"set {members.name}" for members in self._given]
            + [
                f"{members.name}.{name}: {self._spell(kind)}"
                for members in self._given
                for name, kind in members.fields.items()
            ]
            + [
                f"{table.name}[{', '.join(self._spell(axis.name) for axis in table.axes)}]"
                for table in tables
            ]
        )

    def _spell(self, kind: str) -> str:
        symbols = self._sets[kind].symbols if kind in self._sets else None
        return kind if symbols is None else str(list(symbols))

    def read(self, given: Instance | Mapping[str, Any], place: str = "") -> Instance:
        if isinstance(given, Instance):
            if not self._declarations <= given.declarations:
                lacking = min(self._declarations - given.declarations)
                raise Error(f"{given.place}: was read for a specification without {lacking}; read it again")
            return given
        if not isinstance(given, Mapping):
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
            sizes, fields, tables, texts = {}, {}, {}, {}
            for members in self._given:
                name = members.name
                sizes[name] = _size(given[name], members)
                if isinstance(given[name], list | tuple) and sizes[name] and _text(given[name][0]):
                    texts[name] = list(map(_text, given[name]))
            for members in self._given:
                name = members.name
                for field in members.fields:
                    fields[name, field] = self._field(given[name] or (), members, field, sizes)
            for name, reader in self._tables.items():
                tables[name] = reader.read(given[name], sizes)
        except Error as error:
            raise Error(f"{place}: {'table' if name in self._tables else 'set'} {name}: {error}") from None
        gold, missed = given.get("gold"), given.get("missed")
        return Instance(
            identity, place, sizes, fields, tables, gold, missed, extra, self._declarations, texts
        )

    def _field(self, members: Any, within: Set, field: str, sizes: Mapping[str, int]) -> np.ndarray:
        kind = within.fields[field]
        values = []
        for count, member in enumerate(members):
            value = member.get(field) if type(member) is dict else None
            if not (kind == "int" and type(value) is int and abs(value) <= MAX_MAGNITUDE):
                try:
                    value = self._field_value(member, field, kind, sizes)
                except Error as error:
                    raise Error(f"member {count}, field {field}: {error}") from None
            values.append(value)
        return np.array(values, object if kind == "str" else np.int64 if kind in self._sets else float)

    def _field_value(self, member: Any, field: str, kind: str, sizes: Mapping[str, int]) -> Any:
        if not isinstance(member, Mapping):
            raise Error(f"expected an object that has this field, not {brief(member)}")
        if field not in member:
            raise Error(f"is missing{_misspelt(field, member)}")
        value = member[field]
        if kind in self._sets:
            return position(value, self._sets[kind], sizes.get(kind, 0))
        if kind == "str":
            fits = isinstance(value, str)
        elif kind == "bool":
            fits = isinstance(value, Integral | np.bool_) and value in (0, 1)
        else:
            fits = not isinstance(value, bool) and (number(value) % 1 == 0 or kind == "float")
        if not fits:
            raise Error(f"expected {'an' if kind == 'int' else 'a'} {kind}, not {brief(value)}")
        return value


def _text(member: Any) -> str | None:
    text = member.get("text") if isinstance(member, dict) else member
    return text if isinstance(text, str) else None


def _misspelt(name: str, found: Mapping[Any, Any]) -> str:
    close = [key for key in found if did_you_mean(str(key).lower(), [name.lower()])]
    return f"; is {brief(close[0])} meant to be '{name}'?" if close else ""


def _size(members: Any, within: Set) -> int:
    if isinstance(members, list | tuple):
        size = len(members)
    elif isinstance(members, Integral) and not isinstance(members, bool) and int(members) >= 0:
        size = int(members)
        if within.fields and size:
            raise Error(f"expected a list of members with the fields {', '.join(within.fields)}, not a size")
    else:
        raise Error(f"expected {'a list of members' if within.fields else 'its size'}, not {brief(members)}")
    if size > MAX_MEMBERS:
        raise Error(f"has more than {MAX_MEMBERS:,} members, which is the limit")
    return size


def read_instances(path: str | Path, spec: Spec) -> list[Instance]:
    """Read and check a JSON Lines file (`.gz` too, `-` for standard input)."""
    return [spec.instance(given, place) for place, given in files.json_lines(path)]
