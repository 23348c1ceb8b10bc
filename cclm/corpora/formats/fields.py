"""Typed access to users' JSON, with errors that name the place."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

from cclm.corpora.assembly import Skipped
from cclm.errors import Error

Record = Mapping[str, Any]
RESERVED = {
    "texts": ("id", "doc", "text", "spans", "relations", "tokens"),
    "spans": ("start", "end", "label", "gaps"),
    "relations": ("head", "child", "label"),
}
_KINDS = {str: "text", int: "a whole number", list: "a list", dict: "an object"}
_REQUIRED: Any = object()


def take(place: str, record: Record, key: str, *kinds: type, default: Any = _REQUIRED) -> Any:
    """`record[key]`, which must be of one of `kinds`. With a default, it may be missing or null."""
    value = record.get(key)
    if type(value) in kinds:
        return value
    if int in kinds and type(value) is float and value.is_integer() and abs(value) < 2**53:
        return int(value)  # as data frames write them
    if value is None and default is not _REQUIRED:
        return default
    if key not in record:
        raise Error(f'{place}: "{key}" is missing')
    wanted = " or ".join(_KINDS[kind] for kind in kinds)
    raise Error(f'{place}: "{key}" must be {wanted}, not {reprlib.repr(value)}')


def objects(place: str, record: Record, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects in the optional list `record[key]`, each with its place."""
    for position, item in enumerate(take(place, record, key, list, default=())):
        if not isinstance(item, dict):
            raise Error(f"{place}: {key}[{position}] must be an object, not {reprlib.repr(item)}")
        yield f"{place}: {key}[{position}]", item


def doc_of(place: str, record: Record) -> str | None:
    doc = take(place, record, "doc", str, int, default=None)
    return None if doc is None else str(doc)


def others(record: Record, *known: str) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in known}


def unknown(record: Record, owners: str, skipped: Skipped, *known: str) -> dict[str, Any]:
    """The keys of another format that we do not know. All are kept but those that mean something to us."""
    rest = others(record, *known)
    skipped.keys_of(owners, (key for key in rest if key in RESERVED[owners]))
    return others(rest, *RESERVED[owners])


def lists_objects_with(value: object, *keys: str) -> bool:
    return isinstance(value, list) and any(isinstance(v, dict) and all(k in v for k in keys) for v in value)
