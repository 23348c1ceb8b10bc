"""What is known of a token by itself, as numbers."""

import re
import struct
import zlib
from functools import lru_cache

ATTRIBUTES = ("word", "lemma", "tag", "pos", "dep", "stem", "suffix", "shape")
_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")


def code(text: str) -> int:
    """A hash that is the same in every process and release."""
    return zlib.crc32(text.encode(errors="replace"))


def plain_forms(word: str, lemma: str | None) -> tuple[str, str]:
    """The word and its lemma, in lower case and with straight quotation marks."""
    lower = word.lower().translate(_QUOTES).replace("``", '"').replace("''", '"')
    return lower, lemma.lower() if lemma and word.isalpha() else lower


@lru_cache(2**16)
def codes(word: str, lemma: str | None, tag: str, pos: str | None, dep: str) -> bytes:
    """A token's `ATTRIBUTES`, as 64-bit integers."""
    lower, lemma = plain_forms(word, lemma)
    shape = re.sub(
        r"(.)\1+",
        r"\1",
        "".join("X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word),
    )
    texts = lower, lemma, tag, pos or tag[:2], dep, lemma[:5], lower[-3:], shape
    return struct.pack(f"{len(ATTRIBUTES)}q", *map(code, texts))
