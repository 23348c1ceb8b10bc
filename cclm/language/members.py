"""The rules for members and symbols: comparing them, reading their fields, indexing with them."""

from collections.abc import Sequence

from cclm.errors import Error, did_you_mean
from cclm.language import values
from cclm.language.diagnostics import Refusal
from cclm.language.limits import MAX_NAME
from cclm.language.names import FIELD_TYPES, Names, not_in_set
from cclm.language.typed import Access, Field, Local, Number, Place, Rank, Set, Symbol, Table
from cclm.language.values import Value, built, described

_WORDS = ("symbol", "text")


def _spellings(names: Names, value: Value) -> frozenset[str]:
    """What a symbol may turn out to be."""
    if value.symbols:
        return names.members[value.symbols.name]
    return frozenset([value.expr.name] if isinstance(value.expr, Symbol) else [])


def _ordering(names: Names, left: Value, right: Value, place: Place) -> Set:
    """The set in whose order two symbols compare: one's own if it holds both, else any that does."""
    for one, other in ((left, right), (right, left)):
        written = isinstance(other.expr, Symbol)
        if one.symbols and (
            one.symbols is other.symbols or (written and _spellings(names, other) <= _spellings(names, one))
        ):
            return one.symbols
    both = _spellings(names, left) | _spellings(names, right)
    for pool in ([left.symbols, right.symbols], list(names.sets.values())):
        holders = [one for one in pool if one and not one.given and both <= names.members[one.name]]
        orders = {
            tuple(symbol for symbol in one.symbols or () if symbol in both): one.name for one in holders
        }
        if len(orders) > 1:
            raise Refusal(place, f"{' and '.join(orders.values())} put these symbols in different orders")
        if holders:
            return holders[0]
    raise Refusal(place, f"no set holds both {described(left)} and {described(right)}, so they have no order")


def _as_member(names: Names, value: Value, within: Set) -> Value:
    """`value`, or the member that it names."""
    if names.find_member and value.written is not None and within.given:
        try:
            at = names.find_member(within, value.written)
        except Error as error:
            raise Refusal(value.place, str(error)) from None
        if at is not None:
            return values.of_set(Value(Number(float(at)), "number", value.place), within)
    return value


def compared(names: Names, operator: str, left: Value, right: Value, place: Place) -> Value:
    left, right = (
        _as_member(names, one, names.sets[min(other.positions)])
        if other.positions and isinstance(other.expr, Local | Field)
        else one
        for one, other in ((left, right), (right, left))
    )
    if (left.kind in _WORDS) != (right.kind in _WORDS):
        raise Refusal(place, f"{described(left)} cannot be compared with {described(right)}")
    if len(mixed := left.positions | right.positions) > 1:
        raise Refusal(place, f"members of {' and '.join(sorted(mixed))} cannot be compared: the sets differ")
    for text, other in ((left, right), (right, left)):
        if text.kind == "text" and isinstance(text.expr, Symbol) and other.symbols:
            raise Refusal(text.place, not_in_set(text.expr.name[:MAX_NAME], other.symbols))
    operands = [left, right]
    if left.kind in _WORDS and operator not in ("==", "!="):
        if "text" in (left.kind, right.kind):
            raise Refusal(place, "text has no order; compare it with '==' or '!='")
        order = _ordering(names, left, right, place)
        operands = [built(Rank(one.expr, order), "number", one.place, [one]) for one in operands]
    return values.operation(operator, "formula", place, operands)


def field(names: Names, member: Value, name: str, place: Place) -> Value | None:
    """`member.name`, or None if the field's type is itself in error."""
    if len(member.positions) != 1:
        raise Refusal(place, f"this is {described(member)}, which has no fields")
    owner = names.sets[min(member.positions)]
    if name not in owner.fields:
        hint = did_you_mean(name, owner.fields) or f"; it has {', '.join(owner.fields) or 'none'}"
        raise Refusal(place, f"{owner.name} has no field '{name}'{hint}")
    kind = owner.fields[name]
    expr = Field(member.expr, owner, name, place)
    value = built(
        expr, "formula" if kind == "bool" else "text" if kind == "str" else "number", place, [member]
    )
    if kind in FIELD_TYPES:
        return value
    return values.of_set(value, names.sets[kind]) if kind in names.sets else None


def spans(names: Names, function: str, members: Sequence[Value], place: Place) -> Value | None:
    """`overlaps` or `contains`."""
    ends = []
    for member in members:
        fields = names.sets[min(member.positions)].fields if len(member.positions) == 1 else {}
        if "start" not in fields or "end" not in fields:
            cause = (
                f"'{function}' takes members with the fields start and end, but this is {described(member)}"
            )
            raise Refusal(member.place, cause)
        for name in ("start", "end"):
            if (end := field(names, member, name, member.place)) is None:
                return None
            ends.append(values.as_number(end))
    if len(mixed := frozenset[str]().union(*(end.positions for end in ends))) > 1:
        raise Refusal(place, f"members of {' and '.join(sorted(mixed))} cannot be compared: the sets differ")
    return values.operation(function, "formula", place, ends)


def as_index(names: Names, axis: Set, role: str, value: Value) -> Value:
    value = _as_member(names, values.as_input(value, "an index"), axis)
    if axis.given:
        if isinstance(value.expr, Number) and value.expr.value % 1:
            raise Refusal(value.place, f"a position in {axis.name} is a whole number")
        if value.kind not in _WORDS and value.positions <= {axis.name}:
            return value
    elif isinstance(value.expr, Symbol):
        if value.expr.name not in names.members[axis.name]:
            raise Refusal(value.place, not_in_set(value.expr.name[:MAX_NAME], axis))
        return value
    elif value.symbols:
        if value.symbols is axis or not (extra := _spellings(names, value) - names.members[axis.name]):
            return value
        cause = f"{role} is in {axis.name}, but this is {described(value)}, which also holds '{min(extra)}'"
        raise Refusal(value.place, cause)
    raise Refusal(value.place, f"{role} is in {axis.name}, but this is {described(value)}")


def access(table: Table, key: Sequence[Value], place: Place) -> Value:
    is_variable = table.kind == "var"
    expr = Access(table, tuple(index.expr for index in key))
    value = built(expr, "formula" if is_variable and not table.numeric else "number", place, key)
    value.variables = is_variable
    return value


def fits(names: Names, inner: Table, outer: Table) -> bool:
    """Whether every key of `inner` can index `outer`. A symmetric key would stand for two directed ones."""
    if inner.symmetric and inner.symmetric != outer.symmetric:
        return False
    return len(inner.axes) == len(outer.axes) and all(
        a is b or (not a.given and not b.given and names.members[a.name] <= names.members[b.name])
        for a, b in zip(inner.axes, outer.axes)
    )


def among(names: Names, value: Value, owner: Set, place: Place) -> Value:
    """`value in owner`, for a set of symbols."""
    if value.kind not in _WORDS:
        raise Refusal(value.place, f"{owner.name} holds symbols, but this is {described(value)}")
    tests = [
        values.operation("==", "formula", place, [value, Value(Symbol(symbol), "symbol", place)])
        for symbol in owner.symbols or ()
        if value.kind == "text" or symbol in _spellings(names, value)
    ]
    if len(tests) > 1:
        return values.logic("or", place, tests)
    return tests[0] if tests else Value(Number(0.0), "formula", place)
