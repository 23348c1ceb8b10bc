"""One example on its way to an instance. It turns members into positions, and answers back into members."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cclm.cases.outputs import Outputs, Shifted
from cclm.errors import Error, did_you_mean
from cclm.instances.answer import Answer
from cclm.instances.instance import Instance
from cclm.instances.members import Members, spell
from cclm.instances.tables import Entries, TableReader, every_key, masks_of
from cclm.language.typed import Set, Table
from cclm.spec import Spec

Key = tuple[Any, ...]
Values = Mapping[str, Iterable[Key]]  # each variable's true keys, in members and symbols

_JSON_MASK = 1e30  # JSON has no infinity, and this is read back as one


def layout(spec: Spec) -> dict[str, Any]:
    """What each instance gives: a set with its fields, a table with its axes' names or symbols."""
    given: dict[str, Any] = {s.name: list(s.fields.items()) for s in spec.checked.sets.values() if s.given}
    tables = (t for t in spec.checked.tables.values() if t.kind != "var" and t.facts is None)
    return given | {t.name: [axis.name if axis.given else axis.symbols for axis in t.axes] for t in tables}


class Case:
    """An example, its right answer if that is known, and the sets and tables supplied for it so far."""

    def __init__(self, spec: Spec, example: Any, id: str | int, gold: Values | None = None) -> None:
        self.spec, self.example, self.id = spec, example, id
        self.sets: dict[str, Sequence[Hashable]] = {}
        self.tables: dict[str, Entries] = {}
        self.tokens: Sequence[str] | None = None
        self.outputs = Outputs()
        for name in (name for name in spec.plan.shown if name in spec.checked.bounds):
            raise Error(
                f"models and experiments predict keys, but the variable {name} is numeric; "
                f"call it _{name} to make it a helper, or use solve"
            )
        self.notes: dict[Hashable, Any] = {}  # for the user's own functions
        self._listed: dict[str, Members] = {}
        self._scores: dict[str, dict[Key, float]] = {}
        self.gold = None if gold is None else self._checked_gold(gold)

    @property
    def gold(self) -> dict[str, list[Key]] | None:
        """The right answer. A symmetric key is spelled as answers spell it, once its set is supplied."""
        tables = self.spec.checked.tables
        if self._gold and any(tables[name].symmetric for name in self._gold):
            return {name: self.stored(name, keys) for name, keys in self._gold.items()}
        return self._gold

    @gold.setter
    def gold(self, gold: dict[str, list[Key]] | None) -> None:
        self._gold = gold

    def stored(self, name: str, keys: Iterable[Key]) -> list[Key]:
        """A table's keys, each once. In a symmetric one, the earlier member comes first."""
        table, found = self.spec.checked.tables[name], dict[Key, None]()
        if not table.symmetric:
            return list(dict.fromkeys(keys))
        (first, second), axis = table.symmetric, table.axes[table.symmetric[0]]
        places = self._lookup(axis) if not axis.given or axis.name in self.sets else {}
        for key in keys:
            turn = places.get(key[first], -1) > places.get(key[second], -1) or table.mirrored(key) in found
            found[table.mirrored(key) if turn else key] = None
        return list(found)

    def __getitem__(self, name: str) -> Any:
        """A set's members, or a table as a dict from key to number."""
        if name in self.spec.checked.sets:
            return self.members(self.spec.checked.sets[name])
        if name not in self.tables:
            raise Error(f"'{name}' is not supplied yet{did_you_mean(name, self.tables)}")
        if name not in self._scores:
            table = self.tables[name]
            self._scores[name] = dict(
                zip(self.to_members(self._axes(name), table.keys), table.values.tolist())
            )
        return self._scores[name]

    def score(self, table: str, key: Key) -> float | None:
        """One key's number, or None if the table lacks the key."""
        if table not in self.tables:
            return None
        row = [
            self._lookup(axis).get(part, -1)
            for axis, part in zip(self._axes(table), *self.stored(table, [key]))
        ]
        found = self.tables[table].values[(self.tables[table].keys == row).all(1)]
        return float(found[0]) if len(found) else None

    def shown_score(self, table: str, key: Key) -> dict[str, float]:
        """For the `extra` of a span or a relation: its `score`, before any threshold was taken off."""
        score, threshold = self.score(table, key), dict(self.outputs.all(Shifted)).get(table, 0)
        return {} if score is None else {"score": round(score + threshold, 4)}

    def members(self, axis: Set) -> Sequence[Hashable]:
        if axis.symbols is not None:
            return axis.symbols
        if axis.name not in self.sets:
            raise Error(f"the set '{axis.name}' is not supplied yet; give it a supplier before this one")
        return self.sets[axis.name]

    def give(self, name: str, content: Any) -> None:
        """Supply a set (a size, or members) or a table (`Entries`, or any form that an instance takes)."""
        self.__dict__.pop("instance", None)
        if name in self.spec.checked.sets:
            self._give_set(self.spec.checked.sets[name], content)
            return
        declared = self.spec.checked.tables[name]
        listed = {axis.name: self._members(axis) for axis in declared.axes}
        reader = TableReader(declared, masks_of(declared, self.spec.checked), listed)
        self.tables[name] = reader.read(
            content, {axis: len(listed[axis].names) for axis in listed}, sort=False
        )
        self._scores.pop(name, None)

    def to_positions(self, axes: Sequence[Set], keys: Iterable[Any]) -> np.ndarray:
        """Keys of members as an array (rows, axes) of positions. An array of positions is only checked."""
        if isinstance(keys, np.ndarray) and keys.ndim == 2 and keys.dtype.kind in "iu":
            sizes = [len(self.members(axis)) for axis in axes]
            if keys.shape[1] != len(axes) or (keys < 0).any() or (keys >= sizes).any():
                raise Error(f"expected rows of positions below {tuple(sizes)}, for {_names(axes)}")
            return keys
        lookups = [self._lookup(axis) for axis in axes]
        rows = []
        for key in keys:
            try:
                parts = (key,) if len(axes) == 1 and key in lookups[0] else key
                rows.append([lookup[part] for lookup, part in zip(lookups, parts, strict=True)])
            except (KeyError, TypeError, ValueError):
                raise Error(self._why_not_a_key(axes, key)) from None
        return np.array(rows, np.int64).reshape(len(rows), len(axes))

    def all_keys(self, table: Table, axes: Sequence[Set]) -> np.ndarray:
        """In positions, every key of a table on some of its axes. A symmetric pair comes once."""
        keys = every_key([len(self.members(axis)) for axis in axes])
        pair = [
            k for k, axis in enumerate(axes) if table.symmetric and axis == table.axes[table.symmetric[0]]
        ]
        return keys[keys[:, pair[0]] <= keys[:, pair[1]]] if len(pair) == 2 else keys

    def to_members(self, axes: Sequence[Set], positions: np.ndarray) -> list[Key]:
        return spell(map(self._members, axes), positions)

    def values(self, answer: Answer) -> dict[str, list[Key]]:
        """The answer's true keys, in members. A variable that the answer lacks has none."""
        tables = self.spec.checked.tables
        values: dict[str, list[Key]] = {name: [] for name in self.spec.plan.shown}
        for name, keys in answer.values.items():
            if name in tables:  # another specification may have variables of its own
                sets: list[Any] = [self.sets.get(axis.name) for axis in tables[name].axes]
                values[name] = [tuple([p if s is None else s[p] for s, p in zip(sets, key)]) for key in keys]
        return values

    def candidates(self) -> dict[str, list[Key]]:
        """Every key that each variable could take."""
        tables = self.spec.checked.tables.values()
        return {t.name: self.to_members(t.axes, self._keys_of(t.name)) for t in tables if t.kind == "var"}

    def default(self, variable: str) -> tuple[int, str] | None:
        """The axis and the symbol that mean "no label" for a variable, if its classifier has them."""
        table = self.tables.get(self.spec.checked.tables[variable].over or variable)
        if table is None or table.default is None or table.label_axis is None:
            return None
        return table.label_axis, table.default

    def with_defaults(self, variable: str, keys: np.ndarray) -> list[list[Any]]:
        """Keys in positions as an instance's gold lists them. A candidate with no label gets the default."""
        if default := self.default(variable):
            (axis, symbol), spare = default, self._keys_of(variable)
            spare = spare[spare[:, axis] == self._lookup(self._axes(variable)[axis])[symbol]]
            keys = np.concatenate(
                [keys, spare[~_rows_in(np.delete(spare, axis, 1), np.delete(keys, axis, 1))]]
            )
        return self._rows(variable, keys)

    @cached_property
    def instance(self) -> Instance:
        line, sets = self._without_tables(), self.spec.checked.sets
        for name in self.sets:  # answers stay in positions, as a member may be any object
            if isinstance(line[name], list) and not sets[name].fields:
                line[name] = Members(sets[name], range(len(line[name])), line[name])
        return self.spec.instance(line | self.tables)

    def to_dict(self) -> dict[str, Any]:
        """The instance as a line of a file holds it."""
        line = self._without_tables()
        for name, table in self.tables.items():
            values = np.nan_to_num(table.values, posinf=_JSON_MASK, neginf=-_JSON_MASK).tolist()
            line[name] = [[*key, value] for key, value in zip(self._rows(name, table.keys), values)]
        return line

    def _axes(self, table: str) -> tuple[Set, ...]:
        return self.spec.checked.tables[table].axes

    def _members(self, axis: Set) -> Members:
        if axis.name not in self._listed:
            self._listed[axis.name] = Members(axis, self.members(axis))
        return self._listed[axis.name]

    def _lookup(self, axis: Set) -> dict[Hashable, int]:
        return self._members(axis).positions

    def _checked_gold(self, gold: Values) -> dict[str, list[Key]]:
        tables = self.spec.checked.tables
        if not isinstance(gold, Mapping):
            raise Error(f"gold must be a dict from a variable's name to its true keys, not {gold!r:.60}")
        checked = {}
        for name, keys in gold.items():
            if name not in tables:
                raise Error(f"gold names '{name}', which the specification lacks{did_you_mean(name, tables)}")
            over = [table.name for table in tables.values() if table.over == name and table.name[0] != "_"]
            if over and gold.keys().isdisjoint(over):  # it would be trained on, but never measured
                raise Error(f"gold names the table '{name}'; name its variable, '{over[0]}'")
            axes = tables[name].axes
            try:
                checked[name] = list(dict.fromkeys(_gold_key(name, axes, key) for key in keys))
            except TypeError:
                raise Error(f"gold '{name}' must be a list of keys of {_names(axes)}") from None
        return checked

    def _give_set(self, declared: Set, content: Any) -> None:
        if any(declared in self._axes(name) for name in self.tables):
            raise Error(f"the set '{declared.name}' cannot change once a table has keys in it")
        self._listed.pop(declared.name, None)
        try:
            members = range(content) if isinstance(content, int | np.integer) else list(content)
            self.sets[declared.name] = members
            repeated = self._members(declared).repeated()
        except TypeError:
            raise Error(
                f"expected a size or a list of hashable members, such as tuples, not {content!r:.60}"
            ) from None
        if repeated:
            raise Error(f"{repeated}; add its position to tell them apart")

    def _why_not_a_key(self, axes: Sequence[Set], key: Any) -> str:
        parts = key if isinstance(key, tuple | list) else (key,)
        if len(parts) == len(axes):
            for axis, part in zip(axes, parts):
                if part not in self.members(axis):
                    hint = did_you_mean(part, axis.symbols or ())
                    return f"the key {key!r:.80} has {part!r:.40}, which is not in {axis.name}{hint}"
        return f"the key {key!r:.80} does not fit {_names(axes)}"

    def _keys_of(self, name: str) -> np.ndarray:
        table = self.spec.checked.tables[name]
        if table.facts is not None:
            return self.to_positions(table.axes, self.stored(name, table.facts))
        if table.over is not None:
            return self._keys_of(table.over)
        if name in self.tables:
            return self.tables[name].keys
        return self.all_keys(table, table.axes)

    def _rows(self, table: str, keys: np.ndarray) -> list[list[Any]]:
        """Keys as a file spells them: in positions and symbols."""
        axes = (
            Members(a, range(len(self.members(a)))) if a.given else self._members(a)
            for a in self._axes(table)
        )
        return list(map(list, spell(axes, keys)))

    def _without_tables(self) -> dict[str, Any]:
        line: dict[str, Any] = {"id": self.id} | (
            {} if self.tokens is None else {"tokens": list(self.tokens)}
        )
        for name, members in self.sets.items():
            fields = self.spec.checked.sets[name].fields
            if fields:
                line[name] = [fields_of(name, fields, member) for member in members]
            else:  # explanations show the names of members that have them
                named = members and isinstance(members[0], str | tuple)
                line[name] = list(map(str, members)) if named else len(members)
        if self.gold is not None:
            known = [name for name in self.gold if self.spec.checked.tables[name].kind == "var"]
            reached = {name: self._reachable(name, self.gold[name]) for name in known}
            line["missed"] = {name: len(self.gold[name]) - len(reached[name]) for name in known}
            line["gold"] = {name: self.with_defaults(name, reached[name]) for name in known}
        return line

    def _reachable(self, variable: str, gold: list[Key]) -> np.ndarray:
        """The gold keys that are among the candidates."""
        lookups = [self._lookup(axis) for axis in self._axes(variable)]
        rows = [[lookup.get(part, -1) for lookup, part in zip(lookups, key)] for key in gold]
        keys = np.array(rows, np.int64).reshape(len(rows), len(lookups))
        return keys[_rows_in(keys, self._keys_of(variable))]


def _rows_in(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which of `rows` are among `others`."""
    if not len(rows) or not len(others) or not rows.shape[1]:
        return np.full(len(rows), len(others) > 0)
    sizes = np.maximum(rows.max(0), others.max(0)) + 2
    return np.isin(np.ravel_multi_index(rows.T + 1, sizes), np.ravel_multi_index(others.T + 1, sizes))


def hashable(value: Any) -> Any:
    """JSON's lists as tuples."""
    return tuple(map(hashable, value)) if isinstance(value, list) else value


def _gold_key(name: str, axes: Sequence[Set], key: Any) -> Key:
    key = hashable(key)
    if len(axes) == 1 and not (isinstance(key, tuple) and len(key) == 1):
        key = (key,)
    if not isinstance(key, tuple) or len(key) != len(axes):
        raise Error(f"gold '{name}' has the key {key!r:.80}, which does not fit {_names(axes)}")
    for axis, part in zip(axes, key):
        if axis.symbols is not None and part not in axis.symbols:
            hint = did_you_mean(part, axis.symbols)
            raise Error(f"gold '{name}' has {part!r:.40}, which is not in {axis.name}{hint}")
    return key


def fields_of(name: str, fields: Mapping[str, str], member: Any) -> dict[str, Any]:
    if type(member) is not tuple:
        with contextlib.suppress(AttributeError):
            return {field: getattr(member, field) for field in fields}
    if not isinstance(member, tuple) or len(member) != len(fields):
        raise Error(f"{name}: the member {member!r:.60} needs the fields ({', '.join(fields)})")
    return dict(zip(fields, member))


def _names(axes: Sequence[Set]) -> str:
    return f"[{', '.join(axis.name for axis in axes)}]"
