"""Turns other tools' offsets into character offsets.

A browser counts an emoji as two, and some tools count a CRLF as one, so an export may be shifted.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import accumulate, product

from cclm.corpora.assembly import Skipped
from cclm.errors import Error

Reading = Callable[[int], int]


def check_offsets(place: str, start: int, end: int, text: str) -> None:
    if not 0 <= start < end <= len(text):
        raise Error(
            f"{place}: start {start} and end {end} do not mark a part of the text, "
            f"which has {len(text)} characters (the end is exclusive)"
        )


def trim(text: str, start: int, end: int) -> tuple[int, int]:
    """The offsets without white space at either end. They are equal if nothing else is there."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def counting(widths: Iterable[int]) -> Reading:
    """Reads offsets that give each character its width. One outside the text stays outside."""
    starts = list(accumulate(widths, initial=0))
    return lambda offset: bisect_right(starts, offset) - 1 + max(offset - starts[-1], 0)


def likeliest(text: str, spans: list[tuple[int, int]], readings: list[Reading]) -> Reading:
    """The first of the readings under which the fewest spans cut a word or end in white space."""

    def misfits(reading: Reading) -> float:
        count = 0.0
        for start, end in ((reading(start), reading(end)) for start, end in spans if start < end):
            count += sum(0 < at < len(text) and text[at - 1 : at + 1].isalnum() for at in (start, end))
            count += (end > len(text)) + 0.5 * (
                text[start : start + 1].isspace() + text[end - 1 : end].isspace()
            )
        return count

    return min(readings, key=misfits) if len(readings) > 1 else readings[0]


class Locator:
    """Finds the spans of one text."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def readings(self) -> list[Reading]:
        text, readings = self.text, list[Reading]([int])
        wide, crlf = max(text, default="") > "\uffff", "\r\n" in text
        for utf16, one_break in (True, False), (False, True), (True, True):
            if (wide or not utf16) and (crlf or not one_break):
                # An offset just before a CRLF then lands between its halves, which trimming repairs.
                widths = (0 if one_break and c == "\r" else 1 + (utf16 and c > "\uffff") for c in text)
                readings.append(counting(widths))
        return readings

    def quoted(
        self, place: str, parts: list[tuple[int, int]], quote: str | None, skipped: Skipped
    ) -> list[tuple[int, int]]:
        """Where the parts of a span lie, given the text that the file says they hold, or else nothing.

        If no way of counting fits, the quotation is followed, provided that the text holds it once.
        """
        if not quote:
            return [self.checked(place, *part) for part in parts]
        wanted = "".join(quote.split())
        for mark, reading in product((0, 1), self.readings):  # a tool may have counted the byte-order mark
            found = [(reading(start - mark), reading(end - mark)) for start, end in parts]
            inside = all(0 <= start < end <= len(self.text) for start, end in found)
            if inside and "".join("".join(self.text[start:end] for start, end in found).split()) == wanted:
                return [self.checked(place, *part) for part in found]
        if len(parts) == 1 and 0 <= (start := self.text.find(quote)) == self.text.rfind(quote):
            skipped.note(place, "offsets that disagree with their quotation, which is followed")
            return [self.checked(place, start, start + len(quote))]
        return []

    def reconciled(
        self, place: str, part: tuple[int, int], quote: str | None, skipped: Skipped
    ) -> tuple[int, int]:
        """As `quoted`, with the offsets as the last resort: in some formats only they count."""
        if found := self.quoted(place, [part], quote, skipped):
            return found[0]
        part = self.checked(place, *part)
        skipped.note(place, "quotations that disagree with their offsets, which are followed")
        return part

    def checked(self, place: str, start: int, end: int) -> tuple[int, int]:
        """Valid offsets, less the white space that a mouse picks up."""
        check_offsets(place, start, end, self.text)
        first, last = trim(self.text, start, end)
        return (first, last) if first < last else (start, end)
