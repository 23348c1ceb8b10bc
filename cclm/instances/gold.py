"""Checks the right answer that an instance gives in `gold` and `missed`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from cclm.errors import Error, did_you_mean, naming
from cclm.instances import data_frames
from cclm.instances.answer import Key
from cclm.instances.instance import Instance
from cclm.instances.members import Members
from cclm.instances.scalars import brief, number
from cclm.language.names import shape
from cclm.language.typed import Checked, Table


class Gold(NamedTuple):
    keys: dict[str, set[Key]]  # the true ones of each variable that it lists; if numeric, with their values
    missed: Mapping[str, int]  # how many more are right, but cannot be written in the instance's members

    @property
    def size(self) -> int:
        return sum(len(keys) + self.missed.get(name, 0) for name, keys in self.keys.items())


def read_gold(instance: Instance, checked: Checked) -> Gold:
    """Names that are not variables are passed over."""
    if instance.gold is None:
        return Gold({}, {})
    with naming(instance.place):
        if not isinstance(instance.gold, Mapping):
            raise Error(f'"gold" must give the true keys of each variable, not {brief(instance.gold)}')
        missed = _missed(instance.missed, instance.gold)
        listed = [one for name, one in checked.tables.items() if one.kind == "var" and name in instance.gold]
        return Gold({variable.name: _keys(instance, variable) for variable in listed}, missed)


def scoring_gold(instance: Instance, checked: Checked) -> Gold:
    """Gold to score answers against: it must be there, and name only variables that answers show."""
    gold = read_gold(instance, checked)
    shown = [name for name, table in checked.tables.items() if table.kind == "var" and name[0] != "_"]
    with naming(instance.place):
        for name in instance.gold or ():
            if name not in shown:
                raise Error(f"gold names '{name}', which no answer has{did_you_mean(name, shown)}")
        if not gold.keys:
            raise Error('has no "gold", such as {"link": [[1, "holder", 0]]}, to score an answer against')
    return gold


def _missed(missed: Any, gold: Mapping[str, Any]) -> Mapping[str, int]:
    if missed is None:
        return {}
    if not isinstance(missed, Mapping) or not all(type(n) is int and 0 <= n < 2**31 for n in missed.values()):
        raise Error('"missed" must give a count for each variable, such as {"link": 2}')
    for name in missed:
        if name not in gold:
            raise Error(f'"missed" names \'{name}\', which "gold" does not{did_you_mean(name, gold)}')
    return missed


def _keys(instance: Instance, variable: Table) -> set[Key]:
    listed, axes = instance.gold[variable.name], list(map(instance.members, variable.axes))
    width, values = len(axes) + bool(variable.numeric), dict[Key, float]()
    if data_frames.is_frame(listed):
        listed = data_frames.key_rows(data_frames.in_order(listed, axes), width)
    if not isinstance(listed, list | tuple | set):
        wanted = "rows, each a key and then its value" if variable.numeric else "its true keys"
        raise Error(f"gold {variable.name}: expected a list of {wanted}, not {brief(listed)}")
    for count, given in enumerate(listed, 1):
        key = given if isinstance(given, list | tuple) else [given]
        try:
            if len(key) != width:
                then = ", then its value" * bool(variable.numeric)
                raise Error(f"expected a key of {shape(variable.name, variable.axes)}{then}")
            places, value = (
                tuple(map(Members.position, axes, key)),
                number(key[-1]) if variable.numeric else 1,
            )
            if variable.numeric == "int" and value % 1:
                raise Error(f"expected a whole number, not {value:g}")
            if variable.symmetric:
                places = min(places, variable.mirrored(places))
            if values.setdefault(tuple([axis.names[at] for axis, at in zip(axes, places)]), value) != value:
                raise Error("it already has another value")
        except Error as error:
            raise Error(f"gold {variable.name}: key {count} {brief(given)}: {error}") from None
    return {(*key, value) if variable.numeric else key for key, value in values.items() if value}


def by_position(instance: Instance, checked: Checked) -> Instance:
    """The same instance, with gold and answers in positions, and its names as words."""
    if not any(members.named for members in instance.listed.values()):
        return instance
    gold = {}
    for name, keys in read_gold(instance, checked).keys.items():
        axes = list(map(instance.members, checked.tables[name].axes))
        gold[name] = sorted(
            [a.position(z) if a.within.given else z for a, z in zip(axes, key)] for key in keys
        )
    return replace(
        instance, gold=gold, listed={name: one.by_position() for name, one in instance.listed.items()}
    )
