"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from cclm import files
from cclm.corpora.assembly import Skipped
from cclm.corpora.sheets.cells import Cell, Line
from cclm.corpora.sheets.header import SAMPLE, find_header, named
from cclm.errors import Error

MAX_CELL = 2**24  # characters
_DELIMITERS = ",;\t|"
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r" *[-+][$\u00a3\u20ac]?[\d .,]*([eE][-+]?\d+)?[%\u20ac]?")


def read(path: str | Path, text: str | None) -> Iterator[Line]:
    name = files.display_name(path)
    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    decoded = (files.decode(line, name, number) for number, line in files.every_line(path))
    lines = (line for each in decoded for line in io.StringIO(each, newline=""))  # CR alone ends one too
    start, number = list(islice(lines, 10 * SAMPLE)), 1
    if start and "\0" in start[0]:
        raise Error(f"{name}:1: this is not UTF-8 text; save the file as UTF-8")
    try:
        dialects = [{"delimiter": each} for each in _DELIMITERS]
        dialect: dict[str, Any] = max(dialects, key=lambda each: _fit(csv.reader(start, **each), text))  # type: ignore[arg-type]
        dialect["skipinitialspace"] = _is_spaced(_table(csv.reader(start, **dialect), text))
        reader = csv.reader(chain(start, lines), strict=True, **dialect)
        for row in reader:
            yield f"{name}:{number}", list(map(Cell, row))
            number = reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            raise Error(
                f"{name}:{number}: a cell is longer than the limit of {MAX_CELL:,} characters"
            ) from None
        raise Error(
            f"{name}:{number}: a cell starts with a quotation mark but does not end with one; "
            "put the whole cell in quotation marks, and double those inside it"
        ) from None


def _table(rows: Iterable[list[str]], text: str | None) -> list[list[str]]:
    """The header, and some rows below it."""
    sample = list(islice((row for row in rows if re.search(rf"[^\s{_DELIMITERS}]", "".join(row))), SAMPLE))
    return sample[find_header(sample, text) :] if sample else [[]]


def _is_spaced(table: list[list[str]]) -> bool:
    return len(table[0]) > 1 and all(name.startswith(" ") for name in table[0][1:])


def _fit(rows: Iterable[list[str]], text: str | None) -> tuple[Any, ...]:
    """How well a delimiter explains the rows. `csv.Sniffer` is misled by titles, and by commas in prose."""
    header, *below = table = _table(rows, text)
    has_text, several = bool(named(header, text)), len(header) > 1
    even = sum(len(row) == len(header) for row in table) / len(table)
    is_table = several and bool(below) and even == 1 and not _is_spaced(table)
    return has_text and several, is_table, has_text, several and even > 0.5, even, len(header)


def write(rows: Iterable[Sequence[Any]], file: IO[bytes], skipped: Skipped, delimiter: str) -> None:
    def inert(value: Any) -> Any:
        """CSV cannot mark a cell as text, so one that would run as a formula has to change."""
        if isinstance(value, int | float):
            return value
        text = "" if value is None else str(value)
        if not _FORMULA.match(text) or (isinstance(value, Cell) and _NUMBER.fullmatch(text)):
            return text
        skipped["formulas: such cells now start with ' (.xlsx keeps them as they are)"] += isinstance(
            value, Cell
        )
        return f"'{text}"

    line = io.StringIO()
    quoting: Any = csv.QUOTE_NONNUMERIC if delimiter == "," else csv.QUOTE_MINIMAL
    writer = csv.writer(line, delimiter=delimiter, quoting=quoting)
    line.write("\ufeff")  # without the mark, Excel garbles accents
    for row in rows:
        writer.writerow(map(inert, row))
        file.write(line.getvalue().encode())
        line.seek(0)
        line.truncate()
