"""The rows of users' spreadsheets, each with its text."""

import contextlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from cclm import files
from cclm.corpora.assembly import Skipped
from cclm.corpora.sheets import delimited
from cclm.corpora.sheets.cells import Cell, Line, is_blank
from cclm.corpora.sheets.header import SAMPLE, find_header, may_be_data, named, text_column
from cclm.corpora.types import Sentence
from cclm.errors import Error

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers")  # the last four get a message


def is_spreadsheet(path: str | Path) -> bool:
    return files.suffix_of(path) in (".csv", ".tsv", ".tab", *_WORKBOOKS)


class Column(NamedTuple):
    name: str
    repeat: int = 0  # how many before it have that name

    @property
    def key(self) -> str:
        return f"{self.name} ({self.repeat + 1})" if self.repeat else self.name


class Row(NamedTuple):
    id: str | int
    text: str
    cells: dict[Column, Cell]

    @property
    def sentence(self) -> Sentence:
        return Sentence(str(self.id), self.text, doc=str(self.id), extra={"record_id": self.id})


class _Sheet(NamedTuple):
    name: str
    start: list[Line]  # the header, and some rows
    rest: Iterator[Line]
    title: list[Line]


class Rows:
    """The rows of several files. Once they are read, `columns` has every column with a name or a value."""

    def __init__(self, paths: Sequence[str | Path], text: str | None = None) -> None:
        self.paths, self.text = paths, text
        self._used: dict[Column, bool] = {}

    @property
    def columns(self) -> list[Column]:
        return [column for column, used in self._used.items() if used]

    def __iter__(self) -> Iterator[Row]:
        for path in self.paths:
            name, skipped = files.display_name(path), Skipped()
            is_workbook = name.lower().endswith(_WORKBOOKS)
            with contextlib.ExitStack() as stack:
                if is_workbook:
                    from cclm.corpora.sheets import excel  # its libraries are slow to import

                    found = stack.enter_context(excel.sheets(path))
                else:
                    found = {"": delimited.read(path, self.text)}
                for sheet in (chosen := self._choose(name, found)):
                    prefix = f"{name}:" * (len(self.paths) > 1) + f"{sheet.name}:" * (len(chosen) > 1)
                    for number, (text, cells) in enumerate(self._read(sheet, is_workbook, skipped), 1):
                        yield Row(f"{prefix}{number}" if prefix else number, text, cells)
            skipped.report(name)

    def _choose(self, name: str, found: dict[str, Iterator[Line]]) -> list[_Sheet]:
        """The sheets whose header names the column of text, or else the one that starts with most cells."""
        sheets = []
        for title, lines in found.items():
            filled = (line for line in lines if not is_blank(line[1]))
            if start := list(islice(filled, SAMPLE)):
                at = find_header(_texts(start), self.text)
                sheets.append(_Sheet(title, start[at:], filled, start[:at]))
        if not sheets:
            raise Error(f"{name}: the spreadsheet is empty")
        chosen = [sheet for sheet in sheets if named(_texts(sheet.start)[0], self.text)]
        chosen = chosen or [max(sheets, key=lambda sheet: sum(len(cells) for _, cells in sheet.start))]
        if others := ", ".join(repr(sheet.name) for sheet in sheets if sheet not in chosen):
            logging.getLogger("cclm").warning(f"{name}: these sheets are not read: {others}")
        return chosen

    def _read(
        self, sheet: _Sheet, is_workbook: bool, skipped: Skipped
    ) -> Iterator[tuple[str, dict[Column, Cell]]]:
        (place, header), (names, *sample) = sheet.start[0], _texts(sheet.start)
        if self.text is None and may_be_data(_texts(sheet.title + sheet.start), len(sheet.title)):
            name = names[named(names, None)[0]]
            raise Error(
                f"{place}: cannot tell whether {name!r} is a column's name or a value under an earlier "
                "header; name the column of text with --text"
            )
        position, columns = text_column(place, names, sample, self.text, "--text"), self._add(names)
        for place, _ in sheet.title:
            skipped.note(place, "rows above the header")
        for place, cells in chain(sheet.start[1:], sheet.rest):
            if cells == header:
                skipped.note(place, "repeats of the header")
                continue
            if not is_blank(cells[len(columns) :]):
                if not is_workbook:
                    raise Error(
                        f"{place}: this row has {len(cells)} cells, but the header has {len(names)}; "
                        "put quotation marks around a cell that holds the separator"
                    )
                columns = self._add([*names, *[""] * (len(cells) - len(names))])
            own = {column: cell for column, cell in zip(columns, cells) if cell.value not in (None, "")}
            self._used.update(dict.fromkeys(own, True))
            yield str(own.get(columns[position], "")), own

    def _add(self, names: Iterable[str]) -> list[Column]:
        columns, seen = [], Counter[str]()
        for name in names:
            columns.append(Column(name, seen[name]))
            self._used.setdefault(columns[-1], bool(name.strip()))
            seen[name] += 1
        return columns


def _texts(lines: list[Line]) -> list[list[str]]:
    return [list(map(str, cells)) for _, cells in lines]
