"""brat standoff: a text in NAME.txt, and its annotations in NAME.ann."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from cclm import files
from cclm.corpora import segmentation
from cclm.corpora.builder import Link, Skipped, assemble, hull
from cclm.corpora.offsets import Locator
from cclm.corpora.types import Sentence, Span
from cclm.errors import Error

_OFFSETS = r"\d{1,12} \d{1,12}"
_TEXT_BOUND = re.compile(rf"(\S+)\s+(\S+) ({_OFFSETS}(?:;{_OFFSETS})*)(?:\s(.*))?")


def read(file: str, name: str, text: str, annotations: str, skipped: Skipped) -> Sentence:
    """An event becomes relations from its trigger, and an attribute a key of its span."""
    locator = Locator(text)
    spans: dict[str, Span] = {}
    attributes: dict[str, dict[str, Any]] = {}
    later = []
    for number, line in enumerate(map(str.strip, annotations.split("\n")), 1):
        place = f"{file}:{number}"
        if match := line.startswith("T") and _TEXT_BOUND.fullmatch(line):
            parts = [(int(start), int(end)) for start, end in map(str.split, match[3].split(";"))]
            found = (
                locator.quoted(place, parts, match[4])
                if match[4]
                else [locator.checked(place, *p) for p in parts]
            )
            if match[1] in spans:
                raise Error(f"{place}: the id {match[1]} is used twice")
            spans[match[1]] = Span(*hull(text, found, skipped), match[2], attributes.setdefault(match[1], {}))
        elif line.startswith(("*", "N")):
            skipped["equivalences and normalisations"] += 1
        elif line and not line.startswith("#"):
            later.append((place, line.split()))

    triggers = {
        words[0]: words[1].partition(":")[2] for _, words in later if words[0][0] == "E" and words[1:]
    }

    def find(place: str, argument: str) -> str:
        id = argument.rpartition(":")[2]
        if triggers.get(id, id) not in spans:
            raise Error(f"{place}: no span or event has the id '{id}'")
        return triggers.get(id, id)

    links = []
    for place, (id, *words) in later:
        match id[0], words:
            case "R", [label, first, second]:
                head, child = (second, first) if second.startswith("Arg1:") else (first, second)
                links.append(Link(spans[find(place, head)], label, spans[find(place, child)]))
            case "E", [trigger, *arguments]:
                for argument in arguments:
                    role = argument.partition(":")[0].rstrip("0123456789")  # brat numbers a repeated role
                    links.append(Link(spans[find(place, trigger)], role, spans[find(place, argument)]))
            case "A" | "M", [key, owner, *value] if key not in ("start", "end", "label"):
                attributes[find(place, owner)][key] = " ".join(value) or True
            case _:
                raise Error(f"{place}: expected a brat annotation, such as 'T1<tab>opinion 4 9<tab>loves'")
    return assemble(name, text, spans.values(), links, doc=name)


def write_folder(sentences: Iterable[Sentence], path: str | Path) -> None:
    """One pair of files for each text, and the configuration that lets brat edit them."""
    with files.reporting(path):
        if Path(path).exists() and (Path(path).is_file() or any(Path(path).iterdir())):
            raise Error(
                f"{path}: exists and may hold corrections, so it is not replaced; choose another name"
            )
    texts, taken = segmentation.join(sentences), set()
    with files.writing_folder(path, "annotation.conf") as folder:
        for number, text in enumerate(texts, 1):
            name = re.sub(r"[^\w-]", "_", str(text.id).removesuffix(".txt"))[-60:] or "text"
            while name.casefold() in taken:
                name += f"-{number}"
            taken.add(name.casefold())
            (folder / f"{name}.txt").write_bytes(text.text.encode())
            (folder / f"{name}.ann").write_bytes("".join(_annotations(text)).encode())
        (folder / "annotation.conf").write_bytes(_configuration(texts).encode())


def write_pair(sentences: Iterable[Sentence], path: Path) -> None:
    """All the texts in one pair of files. A text that is already there is kept, if it is the same."""
    texts = segmentation.join(sentences)
    offsets = accumulate((len(text.text) + 1 for text in texts), initial=0)
    whole = (
        segmentation.concatenate(path.stem, list(zip(offsets, texts))) if texts else Sentence(path.stem, "")
    )
    beside = path.with_suffix(".txt")
    with files.writing(path) as annotations:
        annotations.write("".join(_annotations(whole)).encode())
        annotations.flush()  # a full disk must show before the text is in place
        if not beside.exists():
            with files.writing(beside) as file:
                file.write(whole.text.encode())
        elif not segmentation.same_text(files.read_text(beside), whole.text):
            raise Error(f"{beside}: exists with another text, so it is not replaced; choose another name")


def _word(name: str) -> str:
    return re.sub(r"[\s:]", "_", name) or "_"


def _attributes(span: Span) -> list[tuple[str, str]]:
    return [
        (_word(k), "" if v is True else _word(v))
        for k, v in span.extra.items()
        if v is True or type(v) is str
    ]


def _annotations(sentence: Sentence) -> Iterator[str]:
    attributes = 0
    for number, span in enumerate(sentence.spans, 1):
        # A line of the file cannot hold a line break, so brat has one part for each line of the span.
        parts = list(re.compile(r"\S(?:[^\r\n]*\S)?").finditer(sentence.text, span.start, span.end))
        offsets = ";".join(f"{part.start()} {part.end()}" for part in parts) or f"{span.start} {span.end}"
        yield f"T{number}\t{_word(span.label)} {offsets}\t{' '.join(part[0] for part in parts)}\n"
        for key, value in _attributes(span):
            attributes += 1
            yield f"A{attributes}\t{key} T{number} {value}".rstrip() + "\n"
        if isinstance(score := span.extra.get("score"), float):
            yield f"#{number}\tAnnotatorNotes T{number}\tscore {score:.3g}\n"
    for number, each in enumerate(sentence.relations, 1):
        yield f"R{number}\t{_word(each.label)} Arg1:T{each.head + 1} Arg2:T{each.child + 1}\n"


def _configuration(texts: list[Sentence]) -> str:
    spans = [span for text in texts for span in text.spans]
    relations = sorted({_word(each.label) for text in texts for each in text.relations})
    values: dict[str, set[str]] = {}
    for key, value in (pair for span in spans for pair in _attributes(span)):
        values.setdefault(key, set()).update([value] if value else [])
    lines = [
        "[entities]",
        *sorted({_word(span.label) for span in spans}),
        "[relations]",
        *(f"{label}\tArg1:<ENTITY>, Arg2:<ENTITY>" for label in relations),
        "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>",
        "[events]",
        "[attributes]",
        *(f"{k}\tArg:<ENTITY>" + (f", Value:{'|'.join(sorted(v))}" if v else "") for k, v in values.items()),
    ]
    return "\n".join(lines) + "\n"
