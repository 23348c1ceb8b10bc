"""Fuzzes the language: only a cclm.Error may come out, and a text that passes must pass again as stored.

pip install atheris
mkdir corpus && python fuzz/language.py corpus constraints -max_total_time=600
"""

import sys

import atheris

with atheris.instrument_imports(include=["cclm"]):
    import cclm
    from cclm.language import check_formula, check_text

OPINION = check_text('extends "opinion"')


def run(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    try:
        checked = check_text(text)
    except cclm.Error as error:
        str(error)
    else:
        assert check_text(checked.source).tables == checked.tables
    if "\n" not in text:
        try:
            check_formula(OPINION, text)
        except cclm.Error as error:
            str(error)


atheris.Setup(sys.argv, run)
atheris.Fuzz()
