"""The one way between a set's members, as users spell them, and their positions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from numbers import Integral, Real
from typing import Any

from cclm.errors import Error, did_you_mean
from cclm.instances.scalars import brief, plain
from cclm.language.typed import Set
from cclm.support.arrays import Ints

MAX_MEMBERS = 2_000_000
_MAX_HINTED = 20_000  # names among which a misspelt one is looked for


class Members:
    """`names` are a set's symbols, the names of its members or, as a range, just their positions.

    `words` are what explanations show beside positions. Unlike names, they may repeat.
    """

    def __init__(self, within: Set, names: Sequence[Any], words: Sequence[str | None] | None = None) -> None:
        self.within, self.names, self.words = within, names, words
        self.named = not isinstance(names, range)
        self.index: Any = None  # that of the pandas column which listed them

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        return {name: at for at, name in enumerate(self.names)}

    @cached_property
    def as_text(self) -> dict[str, int]:
        """For where a name can only be text, as in a formula or over a column. Strings come first."""
        written = {str(name): at for at, name in enumerate(self.names)}
        return written | {name: at for at, name in enumerate(self.names) if isinstance(name, str)}

    def position(self, value: Any) -> int:
        value, name, size = plain(value), self.within.name, len(self.names)
        if self.named:
            try:
                return self.positions[value]
            except (KeyError, TypeError):
                raise self.unknown(value) from None
        if isinstance(value, bool) or not isinstance(value, Real) or value % 1:
            raise Error(f"expected a position in {name} (a whole number), not {brief(value)}")
        if not 0 <= value < size:  # type: ignore[operator]
            raise Error(f"position {value} is outside {name}, which has {size} members, counted from 0")
        return int(value)  # type: ignore[call-overload]

    def unknown(self, value: Any) -> Error:
        hint = ""
        if str(value) in self.as_text:
            other = self.names[self.as_text[str(value)]]
            hint = f", which has {brief(other)}; give both as text, or both as numbers"
        elif isinstance(value, str) and len(self.names) <= _MAX_HINTED:
            hint = did_you_mean(value, (name for name in self.names if isinstance(name, str)))
        return Error(
            f"{brief(value)} is not {'in' if self.within.given else 'a symbol of'} {self.within.name}{hint}"
        )

    def flaw(self) -> str | None:
        """Why these cannot be names."""
        if not {*map(type, self.names)} <= {str, int}:
            for at, name in enumerate(self.names):
                if not isinstance(name, str) and str(name) in ("None", "nan", "<NA>", "NaT"):
                    return f"member {at} has no name: it is {name}"
                if isinstance(name, float) and abs(name) >= 2**53:
                    return f"the name {name} is too long a number to be exact; give the names as text"
        return self.repeated()

    def repeated(self) -> str | None:
        if len(self.positions) == len(self.names):
            return None
        twice = next(name for at, name in enumerate(self.names) if self.positions[name] != at)
        return f"the member {brief(twice)} is there twice"

    def by_position(self) -> Members:
        """The same members, with any names as their words."""
        words = list(map(str, self.names)) if self.named else self.words
        return Members(self.within, range(len(self.names)), words)


def members_of(within: Set, sizes: Mapping[str, int], listed: Mapping[str, Members]) -> Members:
    """Those that are `listed`, or else the set's symbols or positions."""
    return listed.get(within.name) or Members(
        within, range(sizes[within.name]) if within.symbols is None else within.symbols
    )


def spell(axes: Iterable[Members], keys: Ints) -> list[tuple[Any, ...]]:
    """Keys of positions as keys of names."""
    if not keys.shape[1]:
        return [()] * len(keys)
    return list(zip(*(map(axis.names.__getitem__, column) for axis, column in zip(axes, keys.T.tolist()))))


def read_set(given: Any, within: Set) -> tuple[int, Sequence[Any], Members | None]:
    """A given set's size, the objects that hold its fields, and its names or words if it has any."""
    index = None
    if isinstance(given, (list, tuple)):
        names = None if within.fields else given
    elif isinstance(given, (int, Integral)) and not isinstance(given, bool) and int(given) >= 0:
        if within.fields and given:
            raise Error(f"expected a list of members with the fields {', '.join(within.fields)}, not a size")
        return _limited(int(given)), (), None
    elif isinstance(given, Members):
        return len(given.names), (), given
    else:
        index = given.index if hasattr(given, "iloc") else None
        given, names = _unpacked(given, within)
    size = _limited(len(given))
    if names and (named := _named(names, within, names is given)):
        named.index = index
        return size, given, named
    words = list(map(_text, given)) if size and _text(given[0]) else None
    return size, given, Members(within, range(size), words) if words else None


def plain_size(given: Any) -> int:
    """The size of a set that is a list or a number within the limit, or else -1."""
    size = len(given) if type(given) is list else given
    return size if type(size) is int and 0 <= size <= MAX_MEMBERS else -1


def _limited(size: int) -> int:
    if size > MAX_MEMBERS:
        raise Error(f"has more than {MAX_MEMBERS:,} members, which is the limit")
    return size


def records_of(frame: Any) -> list[Any]:
    """A dict for each row of a Polars or pandas frame."""
    return frame.to_dicts() if hasattr(frame, "to_dicts") else frame.to_dict("records") or [{}] * len(frame)


def _unpacked(given: Any, within: Set) -> tuple[list[Any], list[Any] | None]:
    """The members and their names, from anything but a list or a size."""
    if isinstance(given, Mapping):
        return list(given.values()), list(given)
    if hasattr(given, "to_dicts") or (hasattr(given, "columns") and hasattr(given, "index")):
        return records_of(given), given.index.to_list() if hasattr(given, "index") else None
    unordered = isinstance(given, set | frozenset)
    if (
        unordered
        or isinstance(given, str | bytes)
        or getattr(given, "ndim", 1) != 1
        or not isinstance(given, Iterable)
    ):
        wanted = "a list of members" if within.fields else "its size or a list of names"
        raise Error(f"expected {wanted}, not {brief(given)}" + ", which has no order" * unordered)
    members = list(islice(given, MAX_MEMBERS + 1))
    return members, None if within.fields else members


def _named(names: Sequence[Any], within: Set, are_members: bool) -> Members | None:
    """Labels that only count some records are no names."""
    if not {*map(type, names)} <= {str, int}:
        names = list(map(plain, names))
    members = Members(within, list(names))
    try:
        counting = len(members.positions) == len(names) and all(
            type(name) is int and name == at for at, name in enumerate(names)
        )
    except TypeError:  # objects, which only count the members
        return None
    return None if counting and not are_members else members


def _text(member: Any) -> str | None:
    text = member.get("text") if isinstance(member, dict) else member
    return text if isinstance(text, str) else None
