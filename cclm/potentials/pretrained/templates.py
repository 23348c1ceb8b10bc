"""Questions with places to fill, as in "{text} Is {0} a city?". What fills them stays text."""

import re
import string
from collections.abc import Mapping, Sequence
from typing import Any

from cclm.cases.case import Case, Key, fields_of
from cclm.cases.task import token_bounds
from cclm.errors import Error, did_you_mean
from cclm.language.typed import Set

_PLACE = re.compile(r"(?P<name>[^\W\d_]\w*)|(?P<number>[0-9]{1,2})(\.(?P<field>[^\W\d_]\w*))?")


class Template:
    """`{name}` is a field of the example, `{0}` the candidate's first member, `{0.name}` a field of that."""

    def __init__(self, text: str, axes: Sequence[Set]) -> None:
        self.axes, self.parts = axes, list[tuple[str, dict[str, str] | None]]()
        try:
            parsed = list(string.Formatter().parse(text))
        except (ValueError, TypeError) as error:
            raise Error(
                f"{text!r:.60} is not a template: {error}; write a brace itself as {{{{ or }}}}"
            ) from None
        for literal, name, *formatting in parsed:
            place = _PLACE.fullmatch(name or "")
            if name is not None and (not place or any(formatting)):
                raise Error(f"{text!r:.60}: a place is {{name}}, {{0}} or {{0.name}}, with nothing more")
            if place and place["number"] and int(place["number"]) >= len(axes):
                names = ", ".join(axis.name for axis in axes)
                raise Error(f"there is no {{{name}}}: a candidate's members are ({names}), counted from 0")
            self.parts.append((literal, place.groupdict() if place else None))

    def __call__(self, case: Case, *candidate: Any) -> str:
        return "".join(
            text + (self._fill(place, case, candidate) if place else "") for text, place in self.parts
        )

    def _fill(self, place: Mapping[str, str], case: Case, candidate: Key) -> str:
        if name := place["name"]:
            unwritten = name == "text" and _get(case.example, name) is None
            return _as_text(words_of(case) if unwritten else field_of(case.example, name))
        axis, member = self.axes[int(place["number"])], candidate[int(place["number"])]
        if name := place["field"]:
            return _as_text(
                field_of(fields_of(axis.name, axis.fields, member) if name in axis.fields else member, name)
            )
        if {"start", "end"} <= axis.fields.keys() or isinstance(case.sets.get(axis.name), range):
            return _as_text(words_of(case)[stretch(case, axis, member)])
        return _as_text(member)


def words_of(case: Case) -> Sequence[str]:
    """The task's tokens, else the example's `tokens`, else the words and marks of its text."""
    if case.tokens is None:
        words = _get(case.example, "tokens")
        if words is None:
            text = case.example if isinstance(case.example, str) else field_of(case.example, "text")
            words = re.findall(r"\w+|\S", _as_text(text))
        if not isinstance(words, list | tuple):
            raise Error(f"tokens must be a list of words, not {words!r:.40}")
        case.tokens = list(map(str, words))
        vars(case).pop("instance", None)
    return case.tokens


def stretch(case: Case, axis: Set, member: Any) -> slice:
    """The words that a span or a token stands for."""
    count = len(words_of(case))
    if not (bounds := token_bounds(case, axis, member)) or not 0 <= bounds[0] < bounds[1] <= count:
        raise Error(f"{member!r:.40} in {axis.name} marks none of the example's {count:,} tokens")
    return slice(*bounds)


def field_of(record: Any, name: str) -> Any:
    if (value := _get(record, name)) is None:
        known = map(str, record) if isinstance(record, Mapping) else dir(record)
        raise Error(f"there is no '{name}' in {record!r:.60}{did_you_mean(name, known)}")
    return value


def _get(record: Any, name: str) -> Any:
    if isinstance(record, str) and name == "text":
        return record
    value = record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)
    return None if callable(value) else value


def _as_text(value: Any) -> str:
    return " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
