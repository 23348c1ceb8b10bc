"""Lists of documents: text files with one name a line."""

from collections.abc import Collection
from pathlib import Path

from cclm import files
from cclm.errors import Error, did_you_mean


def read_names(path: str | Path, known: Collection[str]) -> set[str]:
    """The names in a list. Each must be known, or a typing slip would silently move a document."""
    names = set()
    for number, line in enumerate(files.read_text(path).split("\n"), 1):
        name = line.strip()
        if name in known:
            names.add(name)
        elif name and not name.startswith("#"):
            raise Error(f"{path}:{number}: the corpus has no document '{name}'{did_you_mean(name, known)}")
    return names
