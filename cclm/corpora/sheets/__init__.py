"""Spreadsheets as people save them: CSV, TSV and Excel. `formats.spreadsheet` lays out what was found."""

from collections.abc import Iterable, Sequence
from typing import IO, Any

from cclm.corpora.assembly import Skipped
from cclm.corpora.sheets import delimited
from cclm.corpora.sheets.cells import Cell
from cclm.corpora.sheets.rows import Column, Row, Rows, is_spreadsheet

__all__ = ["FORMATS", "Cell", "Column", "Row", "Rows", "is_spreadsheet", "write"]

FORMATS = ("csv", "tsv", "xlsx")


def write(rows: Iterable[Sequence[Any]], file: IO[bytes], skipped: Skipped, format: str) -> None:
    """The first row is the header."""
    if format == "xlsx":
        from cclm.corpora.sheets import excel

        excel.write(rows, file, skipped)
    else:
        delimited.write(rows, file, skipped, "\t" if format == "tsv" else ",")
