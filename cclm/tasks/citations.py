"""The fields of citations. A file has one a line: plain, or as `<author> A. Name. </author> ...`."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from cclm import Error
from cclm.cases import Case, Values
from cclm.files import text_lines
from cclm.potentials import Lattice

FIELD = re.compile(r"<(\w+)>(.*?)</\1>([^<\w]*)")

# What each word suggests, once its punctuation is stripped. The specification says which fields.
CUES = {
    "year": r"(19|20)\d\d[a-z]?",
    "month": r"January|February|March|April|May|June|July|August|September|October|November|December"
    r"|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec",
    "pp": r"(?i:pp|pages?)(\W*\d.*)?|\d+-+\d+",
    "vol": r"(?i:vol|volume)(\W*\d.*)?|\d+\(\d+",
    "eds": r"(?i:eds|editors?|edited)|ed",
    "proc": r"Proc|Proceedings|Journal|Trans|Transactions|Conf|Conference|Symp|Symposium|Workshop|ACM|IEEE",
    "report": r"(?i:tech|technical|report|thesis|dissertation|PhD|Ph\.D)|TR\b.*",
    "press": r"Press|Publish(ers?|ing)|Springer\S*|Addison\S*|Wiley|Prentice\S*|Kluwer|Elsevier|Kaufmann",
    "school": r"University|Univ|Department|Dept|Institute|Laboratory",
    "place": r"CA|MA|NY|NJ|PA|TX|USA|UK|Australia|Canada|England|France|Germany|Italy|Japan",
    "forthcoming": r"(?i:submitted|appear|unpublished|manuscript|forthcoming|preparation)",
}


class Citation(NamedTuple):
    words: list[str]
    gold: Values | None


def read(path: str) -> Iterator[Citation]:
    for place, line in text_lines(path):
        if not re.search(r"</\w+>|^<\w+>", line):
            yield Citation(line.split(), None)
            continue
        if FIELD.sub("", line) or re.search(r"</?\w+>", FIELD.sub(r"\2", line)):
            raise Error(f"{place}: expected each word between one <field> and its </field>")
        fields = [(name, text.rstrip() + mark) for name, text, mark in FIELD.findall(line)]
        tagged = [(word, name) for name, text in fields for word in text.split()]
        tags = [(position, name) for position, (_, name) in enumerate(tagged)]
        yield Citation([word for word, _ in tagged], {"tag": tags})


def tokens(citation: Citation) -> list[str]:
    return citation.words


def bare(word: str) -> str:
    return re.sub(r"^\W+|\W+$", "", word)


def shape(word: str) -> str:
    return re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]{2,}", "AA", re.sub(r"[A-Z]", "A", re.sub(r"\d", "0", word))))


def cues(citation: Citation) -> dict[tuple[int, str], int]:
    found: dict[tuple[int, str], int] = {}
    quoted = False
    for position, word in enumerate(citation.words):
        quoted = quoted or word.startswith(('"', "``", "“"))
        names = [name for name, pattern in CUES.items() if re.fullmatch(pattern, bare(word))]
        names = ["quoted"] if quoted else names
        names += [] if word[-1].isalnum() else ["punctuated"]
        found |= {(position, name): 1 for name in names}
        quoted = quoted and not re.search(r"(\"|''|”)\W*$", word)
    return found


def features(citation: Citation) -> Iterator[list[str]]:
    words = ["<s>", "<s>", *citation.words, "</s>", "</s>"]
    for i in range(2, len(words) - 2):
        word = bare(words[i]).lower()
        yield [
            *(f"word{step}={bare(words[i + step]).lower()}" for step in range(-2, 3)),
            *(f"shape{step}={shape(words[i + step])}" for step in range(-2, 3)),
            *(f"end{step}={words[i + step][-1]}" for step in range(-1, 1)),
            f"prefix={word[:3]}",
            f"suffix={word[-3:]}",
            f"place={8 * (i - 2) // len(citation.words)}",
        ]


def viterbi(case: Case) -> Values:
    """A baseline: the CRF's most likely whole sequence."""
    (path,) = case.outputs.last(Lattice).n_best(1)
    return {"tag": [(position, case["Field"][field]) for position, field in enumerate(path)]}


def decode(case: Case, values: Values) -> list[tuple[str, str]]:
    """Each field's name and text, in order."""
    runs = itertools.groupby(sorted(values.get("tag", ())), key=lambda key: key[1])
    return [(name, " ".join(case.example.words[position] for position, _ in run)) for name, run in runs]


def record(case: Case, values: Values) -> dict[str, object]:
    return {"id": case.id, "fields": decode(case, values)}


def show(case: Case, values: Values) -> str:
    return "".join(f"{name:>12}  {text}\n" for name, text in decode(case, values))
