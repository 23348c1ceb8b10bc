"""The cells of a sheet, and their text."""

import datetime
import re
from typing import Any, NamedTuple


class Cell(NamedTuple):
    """A cell of the user's own. CSV holds only text; Excel also numbers, dates and truth values."""

    value: Any
    format: str = "General"  # Excel's number format

    def __str__(self) -> str:
        value = self.value
        if isinstance(value, str) or value is None:
            return value or ""
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, datetime.datetime) and value.time() == datetime.time():
            return str(value if "h" in self.format.lower() else value.date())
        if isinstance(value, int) and value >= 0 and re.fullmatch(r'0[-0\\" ]*', self.format):
            # Postcodes and the like are often numbers, with their leading zeros in the format.
            first, *groups = re.sub(r'[\\"]', "", self.format).split("0")[1:]
            digits = str(value).zfill(len(groups) + 1)
            spare = len(digits) - len(groups)
            return digits[:spare] + first + "".join(map(str.__add__, digits[spare:], groups))
        return str(value)


Line = tuple[str, list[Cell]]  # a row with its place


def is_blank(cells: list[Cell]) -> bool:
    return not any(str(cell).strip() for cell in cells)
