"""The order of events in time. Files are as in MATRES: document, two verbs, their numbers, their order."""

from typing import NamedTuple

from cclm import Error
from cclm.cases import Values
from cclm.files import text_lines

Pair = tuple[int, int]


class Document(NamedTuple):
    id: str
    verbs: dict[int, str]  # by each event's number
    ranks: dict[int, int]  # the order in which the file first names them
    orders: dict[Pair, str | None]  # the first of a pair is the first in the text


def read(path: str) -> list[Document]:
    documents: dict[str, Document] = {}
    for place, line in text_lines(path):
        name, *columns = (column.strip(' "') for column in line.split("\t" if "\t" in line else None))
        if (
            len(columns) not in (4, 5)
            or "" in columns
            or not all(number.isdecimal() for number in columns[2:4])
        ):
            raise Error(f"{place}: expected a document, two verbs, their two numbers and perhaps their order")
        document = documents.setdefault(name, Document(name, {}, {}, {}))
        first, second = int(columns[2]), int(columns[3])
        if first == second or {(first, second), (second, first)} & document.orders.keys():
            raise Error(f"{place}: a pair needs two different events, and is listed only once")
        for event, verb in zip((first, second), columns):
            document.verbs[event] = verb.lower()
            document.ranks.setdefault(event, len(document.ranks))
        document.orders[first, second] = columns[4] if columns[4:] else None
    return list(documents.values())


def gold(document: Document) -> Values | None:
    orders = [(first, order, second) for (first, second), order in document.orders.items()]
    return {"order": orders} if all(document.orders.values()) else None


def tokens(document: Document) -> list[str]:
    return list(document.verbs.values())


def events(document: Document) -> list[int]:
    return list(document.verbs)


def pairs(document: Document) -> list[Pair]:
    return list(document.orders)


def compared(document: Document) -> dict[Pair, int]:
    return {pair: 1 for first, second in document.orders for pair in ((first, second), (second, first))}


def form(verb: str) -> str:
    """A rough guess at tense and aspect, since there is no text to tag."""
    if verb in ("said", "says", "say", "told", "added"):
        return verb
    return next((ending for ending in ("ed", "ing", "s") if verb.endswith(ending)), "plain")


def features(document: Document, first: int, second: int) -> list[str]:
    one, other = document.verbs[first], document.verbs[second]
    distance = min(abs(document.ranks[second] - document.ranks[first]), 4)
    return [
        f"first={one}",
        f"second={other}",
        f"first stem={one[:4]}",
        f"second stem={other[:4]}",
        f"first ending={one[-3:]}",
        f"second ending={other[-3:]}",
        f"same stem={one[:4] == other[:4]}",
        f"verbs={one} {other}",
        f"first, form={one} {form(other)}",
        f"form, second={form(one)} {other}",
        f"forms={form(one)} {form(other)}",
        f"forms, distance={form(one)} {form(other)} {distance}",
        f"distance={distance} {min(abs(second - first), 4)}",
    ]
