"""Lists of documents: text files with one name a line."""

from collections.abc import Collection
from pathlib import Path

from cclm import files
from cclm.errors import Error, did_you_mean


def read_names(path: str | Path, known: Collection[str]) -> set[str]:
    """The names in a list. Each must be known, or a typing slip would silently move a document."""
    names = set()
    for place, name in files.text_lines(path):
        if name in known:
            names.add(name)
        elif not name.startswith("#"):
            raise Error(f"{place}: the corpus has no document '{name}'{did_you_mean(name, known)}")
    return names
