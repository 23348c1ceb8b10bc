"""Tells a list of names from a list of words, whose members the instance gives by position."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from cclm.errors import Error
from cclm.instances import data_frames
from cclm.instances.members import Members, members_of
from cclm.instances.scalars import plain
from cclm.instances.tables import Columns
from cclm.language.typed import Checked


def only_words(
    given: Mapping[str, Any], named: Mapping[str, Members], firsts: Iterable[tuple[str, Any, bool]]
) -> list[str]:
    """The plain lists that hold words. The first member that a table, a field or gold gives decides.

    Where none is given, a list follows the instance's other lists, and else holds names if it can.
    """
    lists = {
        name: members
        for name, members in named.items()
        if isinstance(given[name], list | tuple) and not isinstance(members.names[0], Integral)
    }
    by_position: dict[str, bool] = {}
    for name, member, in_frame in firsts if lists else ():
        if name in lists and name not in by_position:
            by_position[name] = _is_position(plain(member), lists[name], in_frame)
    others = set(by_position.values()) == {True}
    return [
        name
        for name in lists
        if by_position.get(name, others) or (name not in by_position and lists[name].flaw())
    ]


def _is_position(member: Any, members: Members, in_frame: bool) -> bool:
    if not isinstance(member, Real) or member in members.positions or member not in range(len(members.names)):
        return False
    # Ids are often text in one frame and numbers in another, and must not then pass for positions.
    return not (in_frame and all(str(name).isdigit() for name in members.names))


def first_members(
    checked: Checked,
    given: Mapping[str, Any],
    sizes: Mapping[str, int],
    records: Mapping[str, Sequence[Any]],
    named: Mapping[str, Members],
) -> Iterator[tuple[str, Any, bool]]:
    """A set's name, one of its members as given, and whether that was in a data frame."""
    gold = given["gold"] if isinstance(given.get("gold"), Mapping) else {}
    tables = [
        (table, given[name])
        for name, table in checked.tables.items()
        if table.kind != "var" and table.facts is None
    ]
    tables += [
        (table, gold[name]) for name, table in checked.tables.items() if table.kind == "var" and name in gold
    ]
    for name, members in records.items():
        for field, kind in checked.sets[name].fields.items():
            if members and isinstance(members[0], Mapping) and field in members[0]:
                yield kind, members[0][field], False
    for table, content in tables:
        with suppress(Error, TypeError):  # the table's reader says what is wrong with it
            axes, in_frame = (
                [members_of(axis, sizes, named) for axis in table.axes],
                data_frames.is_frame(content),
            )
            for axis, member in zip(table.axes, _first_key(content, axes)):
                yield axis.name, member, in_frame


def _first_key(table: Any, axes: Sequence[Members]) -> Sequence[Any]:
    if data_frames.is_frame(table):
        if data_frames.is_wide(table, axes):
            return ()
        columns = data_frames.long_columns(data_frames.in_order(table[:1], axes), len(axes) + 1)
        return [column[0] for column in columns if len(column)]
    if isinstance(table, Columns):
        return [next(iter(column)) for column in table.keys if len(column)]
    if hasattr(table, "shape") or not isinstance(table, Collection) or not len(table):
        return ()
    first = next(iter(table))
    bare = isinstance(first, str) or not isinstance(plain(first), Collection)
    return (
        (first,)
        if bare or (isinstance(first, tuple) and len(axes) == 1 and first in axes[0].positions)
        else first
    )
