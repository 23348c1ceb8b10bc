"""Sentences from corpora and from plain text."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cclm import files
from cclm.corpora import Sentence, from_dict, read_corpus, segmentation
from cclm.errors import Error

SEVERAL_SENTENCES = 400  # characters; a longer text in a corpus is cut into sentences
_STREAMED = ("", ".txt", ".text", ".md", ".markdown", ".rst", ".log", ".jsonl")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_HELD, _LIST = 100_000, 1500  # characters
_TRIMMED, _LINE = re.compile(r"\S(.*\S)?", re.DOTALL), re.compile(r"\S([^\r\n]*\S)?")


def annotated(path: str | Path) -> list[Sentence]:
    sentences = list(_cut(read_corpus(path)))
    labels = sorted({span.label for sentence in sentences for span in sentence.spans})
    if "opinion" not in labels:
        hint = f"; it has {', '.join(labels[:8])}, which `cclm convert --rename` can change" if labels else ""
        raise Error(f"{path}: no span is labelled 'opinion'{hint}")
    return sentences


def unannotated(path: str | Path) -> Iterator[Sentence]:
    """The sentences of plain text, of a corpus, or of a folder of text files."""
    file = Path(path)
    if file.is_dir():
        found = (each for each in file.rglob("*") if each.is_file())
        # Hidden files are copies: macOS's "._" companions, and editors' checkpoints.
        inside = sorted(each for each in found if "/." not in f"/{each.relative_to(file).as_posix()}")
        texts = [each for each in inside if each.suffix.lower() == ".txt"]
        is_corpus = any(each.suffix == ".ann" or "man_anns" in str(each.parent) for each in inside)
        if texts and not is_corpus:
            return itertools.chain.from_iterable(map(_streamed, texts))
    elif Path(file.name.lower().removesuffix(".gz")).suffix in _STREAMED and "_triplets" not in file.name:
        return _streamed(path)
    return _cut(read_corpus(path))


def _streamed(path: str | Path) -> Iterator[Sentence]:
    """Plain text or JSON Lines, a piece at a time."""
    name = files.display_name(path)
    lines: Iterator[str] = (files.decode(line, name, number) for number, line in files.every_line(path))
    start: list[str] = []
    for line in lines:
        start.append(line)
        if line.strip():
            break
    first, lines = "".join(start[-1:]), itertools.chain(start, lines)
    if not _JSON.match(first) and not name.removesuffix(".gz").endswith(".jsonl"):
        yield from _sentences(name, lines)
    elif path != "-" and not _is_own_format(f"{name}:{len(start)}", first):
        yield from _cut(read_corpus(path))
    else:
        places = ((f"{name}:{number}", line) for number, line in enumerate(lines, 1) if line.strip())
        records = ((place, files.json_object(place, line.encode())) for place, line in places)
        yield from _cut(from_dict(record, place, str(n)) for n, (place, record) in enumerate(records, 1))


def _is_own_format(place: str, line: str) -> bool:
    """Whether this first line says no more than cclm's format does. Other tools' are read whole."""
    try:
        record = files.json_object(place, line.encode())
    except Error:
        return False
    return "text" in record and set(record) <= {"id", "doc", "text", "spans", "relations", "tokens", "offset"}


def _sentences(name: str, lines: Iterable[str]) -> Iterator[Sentence]:
    """Each sentence, with its `offset` in the text. Only a paragraph, or a piece of a long one, is held."""
    numbers, held, offset = itertools.count(1), "", 0
    for line in itertools.chain(lines, [""]):
        held += line
        ended = not line.strip()
        if not ended and len(held) < _HELD:
            continue
        found = list(_split(held))
        # The last sentence may go on in the next line. One that long is passed on, to be refused.
        done = len(found) if ended or len(found) == 1 else len(found) - 1
        for start, text in found[:done]:
            yield Sentence(f"{name}:{next(numbers)}", text, doc=name, extra={"offset": offset + start})
        used = found[done][0] if done < len(found) else len(held)
        held, offset = held[used:], offset + used


def _split(text: str) -> Iterator[tuple[int, str]]:
    """Each sentence with its start. A very long one is a list or a table, so it is cut into its lines."""
    for piece in segmentation.split([Sentence("", text)]):
        lines = _LINE if len(piece.text) > _LIST else _TRIMMED
        yield from ((piece.extra.get("offset", 0) + m.start(), m[0]) for m in lines.finditer(piece.text))


def as_sentence(example: Any, number: int) -> Sentence:
    if isinstance(example, Mapping):
        return from_dict(example, f"example {number}", str(number))
    if not isinstance(example, str | Sentence):
        raise Error(f"example {number}: expected a Sentence, a dict or a string, not {example!r:.60}")
    return Sentence(str(number), example) if isinstance(example, str) else example


def _cut(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    for sentence in sentences:
        long = len(sentence.text) > SEVERAL_SENTENCES and "offset" not in sentence.extra
        yield from segmentation.split([sentence]) if long else [sentence]
