"""What is known of a token by itself, as numbers."""

import re
import struct
import tomllib
import zlib
from functools import cache, lru_cache
from importlib import resources

ATTRIBUTES = ("word", "lemma", "tag", "pos", "dep", "stem", "suffix", "shape", "kind", "family")
EXPRESSION, COLOUR, HOLDER, THING = 1, 2, 3, 4  # values of `family`; `kind` counts the classes from 1
_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")


def code(text: str) -> int:
    """A hash that is the same in every process and release."""
    return zlib.crc32(text.encode(errors="replace"))


@cache
def _classes(more_words: bool) -> tuple[dict[str, int], dict[str, tuple[int, int]]]:
    kinds: dict[str, int] = {}
    words: dict[str, tuple[int, int]] = {}
    for file in ["words.toml", "more_words.toml"][: 1 + more_words]:
        families = tomllib.loads(resources.files(__package__).joinpath(file).read_text("utf-8"))
        for family, classes in enumerate(families.values(), 1):
            for name, members in classes.items():
                kind = kinds.setdefault(name, len(kinds) + 1)
                words = dict.fromkeys(members.split(), (kind, family)) | words
    return kinds, words


def word_class(name: str) -> int:
    """The `kind` of the words that are listed under this name."""
    return _classes(True)[0][name]


@lru_cache(2**16)
def codes(word: str, lemma: str | None, tag: str, pos: str | None, dep: str, more_words: bool) -> bytes:
    """A token's `ATTRIBUTES`, as 64-bit integers."""
    lower = word.lower().translate(_QUOTES).replace("``", '"').replace("''", '"')
    lemma = lemma.lower() if lemma and word.isalpha() else lower
    shape = re.sub(
        r"(.)\1+",
        r"\1",
        "".join("X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word),
    )
    known = _classes(more_words)[1]
    classes = (0, 0) if tag == "IN" else known.get(lower) or known.get(lemma, (0, 0))
    texts = lower, lemma, tag, pos or tag[:2], dep, lemma[:5], lower[-3:], shape
    return struct.pack(f"{len(ATTRIBUTES)}q", *map(code, texts), *classes)
