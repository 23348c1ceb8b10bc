"""Finds a sheet's header under any title, and the column that holds the text."""

import logging
import re
from collections.abc import Sequence
from statistics import fmean, median_high

from cclm.errors import Error, did_you_mean

SAMPLE = 100  # the rows that these choices look at
_TITLE = 10  # rows, unless the user names the column
_USUAL = re.compile(
    "(customer|user|guest|full)?(text|review|comment|feedback|body|content|message|sentence|tweet)s?"
    "(text|body|content)?"
)
Rows = Sequence[Sequence[str]]  # none is blank


def named(row: Sequence[str], text: str | None) -> list[int]:
    """The positions of the name `text`, or else of the names that are usual for a column of text."""
    if text is None:
        return [k for k, name in enumerate(row) if _USUAL.fullmatch(re.sub(r"[\s_.-]", "", name.lower()))]
    loosely = [k for k, name in enumerate(row) if name.casefold().split() == text.casefold().split()]
    return [k for k in loosely if row[k] == text] or loosely


def find_header(rows: Rows, text: str | None) -> int:
    """The first row that names the column of text, or else the first as wide as those below it."""
    widths, wide = _widths(rows)

    def is_title(k: int) -> bool:
        """A title such as "Reviews" is a usual name too."""
        wider = (row for row, width in zip(rows[k + 1 : _TITLE], widths[k + 1 :]) if width > widths[k])
        if not wide[k]:
            return any(named(row, text) or (text is None and _all_names(row)) for row in wider)
        return widths[k] == 1 and any(named(row[:1], text) for row in rows[k + 1 : k + 2])

    def is_data(k: int) -> bool:
        return text is None and any(wide[:k]) and (not _all_names(rows[k]) or is_category(k))

    def is_category(k: int) -> bool:
        """A column of kinds, such as "comment" and "late delivery", has its prose beside it."""
        prose = _with_prose(rows[k:])
        return bool(prose) and _with_prose(rows[k + 1 :]).isdisjoint(named(rows[k], None))

    naming = (k for k, row in enumerate(rows if text else rows[:_TITLE]) if named(row, text))
    return next((k for k in naming if not is_title(k) and not is_data(k)), wide.index(True))


def may_be_data(rows: Rows, header: int) -> bool:
    """Whether a row that was chosen for its usual name could as well be a row under an earlier header.

    One row as wide as the table passes for a title, if the named column is the only one, or alone has prose.
    """
    widths, wide = _widths(rows)
    own, above = named(rows[header], None), header - wide.index(True)
    prose = _with_prose(rows[header + 1 :]) or range(widths[header])
    return bool(own) and (above > 1 or (above == 1 and not {*prose} <= {*own}))


def _widths(rows: Rows) -> tuple[list[int], list[bool]]:
    """Each row's, and whether it is as wide as those below it."""
    widths = [max(k for k, cell in enumerate(row, 1) if cell.strip()) for row in rows]
    return widths, [width >= median_high(widths[k + 1 :] or [0]) for k, width in enumerate(widths)]


def _with_prose(rows: Rows) -> set[int]:
    return {k for row in rows for k, cell in enumerate(row) if len(cell.split()) >= 3}


def _all_names(row: Sequence[str]) -> bool:
    return not any(re.search(r"^\W*\d|[.!]\s*$", cell) or len(cell.split()) > 3 for cell in row)


def text_column(place: str, names: Sequence[str], rows: Rows, text: str | None, option: str) -> int:
    """The position of the column `text`, or of the one that is plainly meant. `option` is how to name one."""
    filled = [[row[k] for row in rows if k < len(row) and row[k].strip()] for k in range(len(names))]
    prose = [k for k, cells in enumerate(filled) if cells and fmean(len(c.split()) for c in cells) >= 3]
    found = usual = named(names, text)
    if text is None:
        usual = [k for k in found if not filled[k] or any(map(str.isalpha, "".join(filled[k])))]
        found = [k for k in usual if names[k].strip().lower() == "text"] or usual
        if not found and _all_names(names):  # if not, the first row may be no header
            found = [k for k in (prose if names[1:] else [0]) if len(names[k].split()) == 1]
            found = found if len(prose) < 2 else []
    listed = ", ".join(f"{name!r:.40}" for name in names[:20] if name)
    if len(found) == 1:
        if text is None and (not usual or {*prose} - {*found}):
            logging.getLogger("cclm").warning(
                f"{place}: the text is read from {names[found[0]]!r}; {option} names another column"
            )
        return found[0]
    if text is None:
        raise Error(
            f"{place}: name the column of text with {option}, or add a header if this is none: {listed}"
        )
    if found:
        raise Error(f"{place}: {len(found)} columns are called {text!r}; rename one")
    raise Error(
        f"{place}: no column is called {text!r}{did_you_mean(text, names) or f'; there are {listed}'}"
    )
