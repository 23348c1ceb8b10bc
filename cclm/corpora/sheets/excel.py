"""Excel workbooks, a row at a time.

openpyxl's read-only mode keeps every distinct string and something of every row, so its parts are used here.
"""

import contextlib
import datetime
import sqlite3
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse

import xlsxwriter
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from cclm import files
from cclm.corpora.assembly import Skipped
from cclm.corpora.sheets.cells import Cell, Line
from cclm.errors import Error

MAX_UNPACKED = 2**31  # bytes
MAX_ROWS, MAX_COLUMNS, MAX_CELL = 2**20, 2**14, 2**15 - 1  # Excel's own
_OPTIONS = {"constant_memory": True, "use_zip64": True, "nan_inf_to_errors": True, "remove_timezone": True}


@contextlib.contextmanager
def _reporting(path: str | Path) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:  # a damaged part may raise nearly anything
        cause = f"this is no .xlsx workbook, or it is damaged or has a password ({error!s:.80})"
        raise Error(f"{path}: {cause}; save it again as .xlsx or CSV") from None


class _Strings:
    """A workbook's shared strings, on disk."""

    def __init__(self, strings: Iterable[str]) -> None:
        self.store = sqlite3.connect("", check_same_thread=False)
        self.store.execute("create table strings (number integer primary key, text)")
        self.store.executemany("insert into strings values (?, ?)", enumerate(strings))

    def __getitem__(self, number: int) -> str:
        return self.store.execute("select text from strings where number = ?", [number]).fetchone()[0]


def _elements(reader: ExcelReader, part: str, parent_name: str, name: str) -> Iterator[Element]:
    """Each is forgotten once the next is read."""
    parent_tag, tag = f"{{{SHEET_MAIN_NS}}}{parent_name}", f"{{{SHEET_MAIN_NS}}}{name}"
    with reader.archive.open(part) as source:
        for event, element in iterparse(source, ("start", "end")):
            if element.tag == parent_tag:
                parent = element
            elif element.tag == tag and event == "end":
                yield element
                parent.clear()


@contextlib.contextmanager
def sheets(path: str | Path) -> Iterator[dict[str, Iterator[Line]]]:
    """The rows of each sheet that is not hidden, by its name."""
    with files.reporting(path), Path(path).open("rb") as file:
        with _reporting(path), warnings.catch_warnings(action="ignore"):
            reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
            if sum(part.file_size for part in reader.archive.infolist()) > MAX_UNPACKED:
                raise Error(f"{path}: unpacked, it is larger than the limit of {MAX_UNPACKED:,} bytes")
            reader.read_manifest()
            reader.read_workbook()
            apply_stylesheet(reader.archive, reader.wb)
            shared = reader.package.find(SHARED_STRINGS)
            items = _elements(reader, shared.PartName[1:], "sst", "si") if shared else ()
            strings = _Strings(Text.from_tree(item).content for item in items)
            found = {
                sheet.name: _rows(f"{path}: sheet {sheet.name!r}", reader, link.target, strings)
                for sheet, link in reader.parser.find_sheets()
                if sheet.state == "visible"
            }
        with contextlib.closing(strings.store):
            yield found


def _rows(place: str, reader: ExcelReader, part: str, strings: _Strings) -> Iterator[Line]:
    book = reader.wb
    parser = WorkSheetParser(None, strings, True, book.epoch, book._date_formats, book._timedelta_formats)
    sheet = SimpleNamespace(parent=book)
    format_of = cache(lambda style: ReadOnlyCell(sheet, 0, 0, None, style_id=style or 0).number_format)
    with _reporting(place):
        for row in _elements(reader, part, "sheetData", "row"):
            number, parsed = parser.parse_row(row)
            parser.row_dimensions.clear()
            cells = {}
            for element, cell in zip(row, parsed):
                value, formula = cell["value"], element.findtext(FORMULA_TAG)
                if formula and element.get("t") != "str" and not element.findtext(VALUE_TAG):
                    value = f"={formula}"  # it was never worked out
                if isinstance(value, str) and "_x" in value:  # such as _x000D_, or a surrogate pair
                    value = unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
                if value is not None:
                    cells[cell["column"]] = Cell(value, format_of(cell["style_id"]))
            yield (
                f"{place}, row {number}",
                [cells.get(k + 1, Cell(None)) for k in range(max(cells, default=0))],
            )


def write(rows: Iterable[Sequence[Any]], file: IO[bytes], skipped: Skipped) -> None:
    """Text is stored as text, so none runs as a formula. Rows past Excel's last go on in another sheet."""
    header = next(rows := iter(rows))
    if len(header) > MAX_COLUMNS:
        raise Error(f"Excel holds {MAX_COLUMNS:,} columns, not {len(header):,}; write a .csv file")
    with (
        tempfile.TemporaryDirectory() as folder,
        xlsxwriter.Workbook(file, _OPTIONS | {"tmpdir": folder}) as book,
    ):
        style = cache(lambda format: None if format == "General" else book.add_format({"num_format": format}))

        def new_sheet() -> Any:
            sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(header) - 1, 20)
            for column, name in enumerate(header):
                _put(sheet, 0, column, str(name), bold)
            return sheet

        sheet = new_sheet()
        for count, row in enumerate(rows):
            if (number := count % (MAX_ROWS - 1) + 1) == 1 and count:
                sheet = new_sheet()
            for column, cell in enumerate(row):
                value, format = cell if isinstance(cell, Cell) else Cell(cell)
                if value is not None and value != "":
                    _put(sheet, number, column, value, style(format))


def _put(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    if isinstance(value, int | float | datetime.date | datetime.time | datetime.timedelta):
        sheet.write(row, column, value, style)
    elif len(text := str(value)) > MAX_CELL:
        raise Error(
            f"Excel holds {MAX_CELL:,} characters in a cell, but {text[:30]!r}... has more; write a .csv file"
        )
    elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, style)
