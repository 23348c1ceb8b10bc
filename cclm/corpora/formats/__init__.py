"""Recognises the format of a corpus, and reads or writes it."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import IO, Any

import orjson

from cclm import files
from cclm.corpora import html, sheets
from cclm.corpora.assembly import Skipped
from cclm.corpora.formats import (
    archives,
    brat,
    conll,
    doccano,
    indexed,
    jsonl,
    label_studio,
    mpqa,
    prodigy,
    semeval,
    spreadsheet,
)
from cclm.corpora.types import Sentence
from cclm.errors import Error

_KNOWN = (
    "JSON Lines, Label Studio, doccano, Prodigy, brat, spaCy DocBin, CoNLL, SpERT, MPQA, ASTE or SemEval 2022"
)
SUFFIXES = (".jsonl", ".json", ".spacy", ".conll", ".conllu", ".iob", ".bio", ".bmes", "_triplets.txt")
# How to recognise a JSON record, how to read it, and the key that annotators' copies of one text share.
_RECORDS = (
    (prodigy.matches, prodigy.read, "_input_hash"),
    (semeval.matches, semeval.read, None),
    (indexed.is_orl, indexed.orl, None),
    (indexed.is_spert, indexed.spert, None),
    (doccano.matches, doccano.read, "id"),
    (lambda _: True, jsonl.read, None),
)
_Found = tuple[str | None, Sentence]  # with that key's value, if the format has copies
_BY_SUFFIX = {
    **{f".{each}": each for each in sheets.FORMATS},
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
    return read_corpora([path], keep)


def read_corpora(paths: Sequence[str | Path], keep: Collection[str] = ()) -> list[Sentence]:
    """As `read_corpus`, for corpora whose sentences and documents must not share a number."""
    names = [Path(path) for path in paths]
    shared = [folder for folder in names[0].parents if all(folder in name.parents for name in names)]
    prefixes = _prefixes([(name.relative_to(shared[0]) if shared else name).as_posix() for name in names])
    return _read_all([(path, prefix, None) for path, prefix in zip(paths, prefixes)], keep)


def read_prefixed(path: str | Path, prefix: str, content: str | None = None) -> list[Sentence]:
    """As `read_corpus`, with `prefix` before each id that is made up. `content` is what a pipe gave."""
    return _read_all([(path, prefix, content)], ())


def _read_all(sources: list[tuple[str | Path, str, str | None]], keep: Collection[str]) -> list[Sentence]:
    notices = [Skipped() for _ in sources]
    chosen: dict[object, tuple[Sentence, Skipped]] = {}
    for (path, prefix, text), skipped in zip(sources, notices):
        with files.reporting(path):
            found = list(
                _read(path, prefix, skipped, keep)
                if text is None
                else parse(str(path), text, prefix, skipped)
            )
        if not found:
            logging.getLogger("cclm").warning(f"{path}: holds no sentences")
        for name, sentence in found:
            # Annotators' copies of a text are one text: the last that has a span.
            key, copy = object() if name is None else (name, sentence.text), (sentence, skipped)
            if (earlier := chosen.setdefault(key, copy)) is not copy:
                (dropped, notice), chosen[key] = sorted([earlier, copy], key=lambda each: bool(each[0].spans))
                notice["further copies of one text"] += 1
                notice["spans in those copies"] += len(dropped.spans)
                notice["relations in those copies"] += len(dropped.relations)
    for (path, _, _), skipped in zip(sources, notices):
        skipped.report(path)
    return [sentence for sentence, _ in chosen.values()]


def _prefixes(names: Sequence[str]) -> list[str]:
    """Among several files, what is known only by its number takes its file's name too."""
    if len(names) == 1:
        return [""]
    stems = [name.removesuffix(Path(name).suffix) for name in names]
    return [f"{each}-" for each in (stems if len({*stems}) == len(stems) else names)]


def _read(path: str | Path, prefix: str, skipped: Skipped, keep: Collection[str]) -> Iterable[_Found]:
    file, name = Path(path), files.display_name(path)
    if sheets.is_spreadsheet(file) and file.is_file():
        start = b"".join(line for _, line in islice(files.every_line(path), 100))
        if not (_is_columns(start) or start.startswith(b"{")):
            raise Error(
                f"{name}: a spreadsheet has no labelled spans, so it is no corpus; `cclm predict` reads it"
            )
    if archives.is_folder_or_archive(file):
        return _read_folder(file, prefix, skipped, keep)
    if file.suffix.lower() == ".ann":
        annotations, text = files.read_text(file), files.read_text(file.with_suffix(".txt"))
        return [(file.stem, brat.read(name, file.stem, text, annotations, skipped))]
    if file.suffix.lower() == ".spacy":
        return _read_docbin(name, file.read_bytes(), prefix, skipped)
    return parse(name, files.read_text(path), prefix, skipped)


def _read_docbin(name: str, content: bytes, prefix: str, skipped: Skipped) -> Iterable[_Found]:
    from cclm.corpora.formats import docbin  # spaCy takes a second to import

    return zip(repeat(None), docbin.read(name, content, prefix, skipped))


def _read_folder(path: Path, prefix: str, skipped: Skipped, keep: Collection[str]) -> Iterator[_Found]:
    unread = set()

    def wanted(name: str) -> bool:
        unread.add(name)
        return name.lower().endswith((*SUFFIXES, ".ann", ".txt")) or mpqa.belongs(name)

    def text_of(name: str) -> str:
        if name not in contents:
            raise Error(f"{path}/{name}: no such file, but brat needs it beside its annotations")
        unread.discard(name)
        return files.decode(contents[name], f"{path}/{name}")

    contents = archives.read_files(path, wanted)
    if any(name.endswith(mpqa.DOCUMENTS) for name in contents):
        yield from zip(repeat(None), mpqa.read(str(path), contents, skipped, keep))
        return
    if stems := [name.removesuffix(".ann") for name in contents if name.endswith(".ann")]:
        for stem in stems:
            text, annotations = text_of(f"{stem}.txt"), text_of(f"{stem}.ann")
            yield Path(stem).name, brat.read(f"{path}/{stem}.ann", stem, text, annotations, skipped)
    elif names := [name for name in contents if name.lower().endswith(SUFFIXES)] or [
        name for name, content in contents.items() if _is_columns(content)
    ]:
        for name, own in zip(names, _prefixes(names)):
            if name.lower().endswith(".spacy"):
                unread.discard(name)
                yield from _read_docbin(f"{path}/{name}", contents[name], prefix + own, skipped)
            else:
                yield from parse(f"{path}/{name}", text_of(name), prefix + own, skipped)
    else:
        raise Error(f"{path}: holds no corpus; expected {_KNOWN}")
    suffixes = (Path(name).suffix for name in sorted(unread) if not name.endswith(".conf"))
    skipped.update(f"other files that end in {suffix!r}" for suffix in suffixes)


def _is_columns(content: bytes) -> bool:
    return conll.starts_like([line for _, line in _lines("", content[:4096].decode(errors="replace"))])


def parse(name: str, content: str, prefix: str, skipped: Skipped) -> Iterable[_Found]:
    """The sentences in the text of a file, whose first lines tell its format."""
    content = content.replace("\r\n", "\n").replace("\r", "\n")
    start = [line for _, line in islice(_lines(name, content), 100)]
    if not start:
        return ()
    if f"{indexed.ASTE_MARK}[" in start[0] and not start[0].startswith('{"'):
        return zip(repeat(None), indexed.aste(_lines(name, content), prefix, skipped))
    if conll.starts_like(start):
        return zip(repeat(None), conll.read(name, content, prefix, skipped))
    if start[0].startswith(("{", "[")):
        return _read_records(list(_json_records(name, content, start[0])), prefix, skipped)
    place, _ = next(_lines(name, content))
    raise Error(f"{place}: this is not a corpus; expected {_KNOWN}")


def _read_records(
    records: list[tuple[str, dict[str, Any]]], prefix: str, skipped: Skipped
) -> Iterator[_Found]:
    # Only the whole file tells Label Studio: a task with no region looks like any record with a text.
    if any(label_studio.matches(each) for _, each in records) and not any(
        "spans" in each for _, each in records
    ):
        yield from ((str(each.id), each) for each in label_studio.read(records, prefix, skipped))
        return
    for number, (place, record) in enumerate(records, 1):
        read, key = next((read, key) for matches, read, key in _RECORDS if matches(record))
        if sentence := read(place, record, f"{prefix}{number}", skipped):
            yield key and str(record.get(key, number)), sentence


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


def format_of(path: str | Path | None) -> str:
    """The format that an output's name asks for."""
    name = "-" if path is None else str(path)
    return (
        "brat"
        if name.endswith("/") or Path(name).is_dir()
        else _BY_SUFFIX.get(files.suffix_of(name), "jsonl")
    )


def write_rows(source: sheets.Rows, rows: Iterable[spreadsheet.Annotated], path: str | Path | None) -> None:
    """Write what was found in the rows of `source`. In other formats than tables, it gains `columns`."""

    def sentences() -> Iterator[Sentence]:
        for row, found in rows:
            columns = {column.key: str(row.cells.get(column, "")) for column in source.columns}
            for each in found or [row.sentence]:
                yield replace(each, extra={**each.extra, "columns": columns})

    if (format := format_of(path)) in sheets.FORMATS:
        with files.writing(path) as file:
            sheets.write(spreadsheet.beside(rows, lambda: source.columns), file, skipped := Skipped(), format)
        skipped.report(path)
    else:
        write_corpus(sentences(), path)


def write_corpus(sentences: Iterable[Sentence], path: str | Path | None, format: str | None = None) -> None:
    """Write "jsonl", "csv", "tsv", "xlsx", "html", "docbin", "brat" or "semeval": by default as named.

    A folder is brat. None and `-` are standard output.
    """
    name = "-" if path is None else str(path)
    given, format = format is not None, format or format_of(path)
    skipped = Skipped()
    if format == "brat" and name == "-":
        raise Error("brat is written to a folder or an .ann file; name one with -o")
    if format == "brat" and name.lower().endswith(".ann"):
        brat.write_pair(sentences, Path(name), skipped)
    elif format == "brat":
        brat.write_folder(sentences, name, skipped)
    elif format not in _WRITERS:
        raise Error(f"no format is called '{format}'; choose {', '.join(_WRITERS)} or brat")
    elif name.endswith("/"):
        raise Error(f"{name}: this names a folder, but {format} is written to a file")
    else:
        with files.writing(path) if given or format != "jsonl" else files.writing_json_lines(path) as file:
            _WRITERS[format](sentences, file, skipped)
    skipped.report("<stdout>" if name == "-" else name)


def _write_docbin(sentences: Iterable[Sentence], file: IO[bytes], skipped: Skipped) -> None:
    from cclm.corpora.formats import docbin

    docbin.write(sentences, file, skipped)


_WRITERS: dict[str, Callable[[Iterable[Sentence], IO[bytes], Skipped], None]] = {
    "jsonl": jsonl.write,
    **{each: partial(spreadsheet.write, format=each) for each in sheets.FORMATS},
    "html": lambda sentences, file, _: html.write(sentences, file),
    "docbin": _write_docbin,
    "semeval": semeval.write,
}
