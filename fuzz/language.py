"""Fuzzes the language: only a cclm.Error may come out, and a text that passes must pass again as stored.

pip install atheris
mkdir corpus && python fuzz/language.py corpus constraints -max_total_time=600
"""

import contextlib
import sys

import atheris

with atheris.instrument_imports(include=["cclm"]):
    import cclm
    from cclm.language import check_formula, check_text

OPINION = check_text('extends "opinion"')
NUMERIC = check_text("set S\ndata d[S]\nvar n[S]: int in 0..d\nvar x: float in -1..1.5\nvar on")


def run(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    try:
        checked = check_text(text)
    except cclm.Error as error:
        str(error)
    else:
        again = check_text(checked.source)
        assert (again.tables, again.bounds.keys()) == (checked.tables, checked.bounds.keys())
    if "\n" not in text:
        for start in "var v: int in ", "var v over d: float in 0..", "maximize ":
            with contextlib.suppress(cclm.Error):
                check_text(f"{NUMERIC.source}\n{start}{text}")
        try:
            check_formula(OPINION if len(data) % 2 else NUMERIC, text)
        except cclm.Error as error:
            str(error)


atheris.Setup(sys.argv, run)
atheris.Fuzz()
