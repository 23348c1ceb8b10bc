"""Recognises the format of a corpus, and reads or writes it."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from cclm import files
from cclm.corpora import view
from cclm.corpora.builder import Skipped
from cclm.corpora.formats import aste, brat, conll, exports, jsonl, mpqa, orl, semeval, spreadsheet, tree
from cclm.corpora.types import Sentence
from cclm.errors import Error

_KNOWN = "JSON Lines, Label Studio, doccano, Prodigy, brat, spaCy DocBin, CoNLL, MPQA, ASTE or SemEval 2022"
_SUFFIXES = (".jsonl", ".json", ".spacy", ".conll", ".conllu", ".iob", ".bio", "_triplets.txt")
_RECORDS = (
    (exports.is_prodigy, exports.prodigy),
    (semeval.is_semeval, semeval.read),
    (orl.is_orl, orl.read),
    (exports.is_doccano, exports.doccano),
    (exports.is_label_studio, exports.label_studio),
)
_WRITERS = {"jsonl": jsonl.write, "csv": spreadsheet.write, "html": view.write, "semeval": semeval.write}
_BY_SUFFIX = {
    ".csv": "csv",
    ".html": "html",
    ".htm": "html",
    ".spacy": "docbin",
    ".ann": "brat",
    ".brat": "brat",
}


def read_corpus(path: str | Path, keep: Collection[str] = ()) -> list[Sentence]:
    """The sentences of a file, a folder or an archive. What had to be left out goes to the `cclm` logger.

    `keep` names links of MPQA that are otherwise left out: "nested" ones, and those into "neighbours".
    """
    return _read_one(path, "", keep)


def read_corpora(paths: Sequence[str | Path], keep: Collection[str] = ()) -> list[Sentence]:
    """As `read_corpus`, for corpora whose sentences and documents must not share a number."""
    names = [Path(path) for path in paths]
    shared = [folder for folder in names[0].parents if all(folder in name.parents for name in names)]
    prefixes = _prefixes([(name.relative_to(shared[0]) if shared else name).as_posix() for name in names])
    return [sentence for path, prefix in zip(paths, prefixes) for sentence in _read_one(path, prefix, keep)]


def _prefixes(names: Sequence[str]) -> list[str]:
    """Among several files, what is known only by its number takes its file's name too."""
    if len(names) == 1:
        return [""]
    stems = [name.removesuffix(Path(name).suffix) for name in names]
    return [f"{each}-" for each in (stems if len({*stems}) == len(stems) else names)]


def _read_one(path: str | Path, prefix: str, keep: Collection[str]) -> list[Sentence]:
    skipped = Skipped()
    with files.reporting(path):
        sentences = list(_read(path, prefix, skipped, keep))
    if not sentences:
        logging.getLogger("cclm").warning(f"{path}: holds no sentences")
    if counts := [f"  {count:,} {what}" for what, count in skipped.most_common() if count]:
        logging.getLogger("cclm").warning("\n".join([f"{path}: left out", *counts]))
    return sentences


def _read(path: str | Path, prefix: str, skipped: Skipped, keep: Collection[str]) -> Iterable[Sentence]:
    file, name = Path(path), files.display_name(path)
    if tree.is_tree(file):
        return _read_tree(file, prefix, skipped, keep)
    if file.suffix == ".ann":
        annotations = files.read_text(file)
        return [brat.read(name, file.stem, files.read_text(file.with_suffix(".txt")), annotations, skipped)]
    if file.suffix == ".spacy":
        return _read_docbin(name, file.read_bytes(), prefix)
    return parse(name, files.read_text(path), prefix, skipped)


def _read_docbin(name: str, content: bytes, prefix: str) -> Iterable[Sentence]:
    from cclm.corpora.formats import docbin  # spaCy takes a second to import

    return docbin.read(name, content, prefix)


def _read_tree(path: Path, prefix: str, skipped: Skipped, keep: Collection[str]) -> Iterator[Sentence]:
    contents = tree.read_tree(
        path, lambda name: name.endswith((*_SUFFIXES, ".ann", ".txt")) or mpqa.belongs(name)
    )

    def text_of(name: str) -> str:
        if name not in contents:
            raise Error(f"{path}/{name}: no such file, but brat needs it beside its annotations")
        return files.decode(contents[name], f"{path}/{name}")

    if any(name.endswith(mpqa.DOCUMENTS) for name in contents):
        yield from mpqa.read(str(path), contents, skipped, keep)
    elif stems := [name.removesuffix(".ann") for name in contents if name.endswith(".ann")]:
        skipped["texts with no .ann file"] += sum(name.endswith(".txt") for name in contents) - len(stems)
        for stem in stems:
            yield brat.read(
                f"{path}/{stem}.ann", stem, text_of(f"{stem}.txt"), text_of(f"{stem}.ann"), skipped
            )
    elif names := [name for name in contents if name.endswith(_SUFFIXES)]:
        for name, own in zip(names, _prefixes(names)):
            if name.endswith(".spacy"):
                yield from _read_docbin(f"{path}/{name}", contents[name], prefix + own)
            else:
                yield from parse(f"{path}/{name}", text_of(name), prefix + own, skipped)
    else:
        raise Error(f"{path}: holds no corpus; expected {_KNOWN}")


def parse(name: str, content: str, prefix: str, skipped: Skipped) -> Iterator[Sentence]:
    """The sentences in the text of a file, whose first lines tell its format."""
    content = content.replace("\r\n", "\n").replace("\r", "\n")
    start = [line for _, line in islice(_lines(name, content), 100)]
    if not start:
        return
    if f"{aste.MARK}[" in start[0] and not start[0].startswith('{"'):
        yield from aste.read(_lines(name, content), prefix)
    elif conll.starts_like(start):
        yield from conll.read(name, content, prefix)
    elif start[0].startswith(("{", "[")):
        for number, (place, record) in enumerate(_json_records(name, content, start[0]), 1):
            reader = next((reader for matches, reader in _RECORDS if matches(record)), None)
            id = f"{prefix}{number}"
            if (
                sentence := reader(place, record, id, skipped)
                if reader
                else jsonl.from_dict(record, place, id)
            ):
                yield sentence
    else:
        place, _ = next(_lines(name, content))
        raise Error(f"{place}: this is not a corpus; expected {_KNOWN}")


def _lines(name: str, content: str) -> Iterator[tuple[str, str]]:
    for number, match in enumerate(re.finditer(r"([^\n]*)\n?", content), 1):
        if line := match[1].removeprefix("\ufeff").strip():
            yield f"{name}:{number}", line


def _json_records(name: str, content: str, first: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of a JSON Lines file, of a JSON array, or the one object of an indented file."""
    if first != "{" and not first.startswith("["):
        yield from ((place, files.json_object(place, line.encode())) for place, line in _lines(name, content))
        return
    try:
        value = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise Error(f"{name}:{error.lineno}:{error.colno}: this is not valid JSON: {error.msg}") from None
    for number, record in enumerate(value if isinstance(value, list) else [value], 1):
        if not isinstance(record, dict):
            raise Error(f"{name}: record {number} must be a JSON object")
        yield f"{name}: record {number}", record


def write_corpus(sentences: Iterable[Sentence], path: str | Path | None, format: str | None = None) -> None:
    """Write "jsonl", "csv", "html", "docbin", "brat" or "semeval": by default what the name says.

    A folder is brat. None and `-` are standard output.
    """
    name = "-" if path is None else str(path)
    given = format is not None
    if format is None:
        suffix = Path(name.lower().removesuffix(".gz")).suffix
        format = "brat" if name.endswith("/") or Path(name).is_dir() else _BY_SUFFIX.get(suffix, "jsonl")
    if format == "brat":
        if name == "-":
            raise Error("brat is written to a folder or an .ann file; name one with -o")
        if name.endswith(".ann"):
            brat.write_pair(sentences, Path(name))
        else:
            brat.write_folder(sentences, name)
        return
    with files.writing(path) if given or format != "jsonl" else files.writing_json_lines(path) as file:
        if format == "docbin":
            from cclm.corpora.formats import docbin

            docbin.write(sentences, file)
        elif format in _WRITERS:
            _WRITERS[format](sentences, file)
        else:
            raise Error(f"no format is called '{format}'; choose jsonl, csv, html, docbin, brat or semeval")
