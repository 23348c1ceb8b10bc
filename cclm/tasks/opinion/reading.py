"""Sentences from corpora and from plain text."""

import itertools
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cclm import files
from cclm.corpora import Sentence, from_dict, read_corpus, segmentation
from cclm.corpora.formats import conll, indexed
from cclm.errors import Error
from cclm.parallel.arrivals import bursts
from cclm.text.parsing import MAX_CHARACTERS, MAX_TOKENS

SEVERAL_SENTENCES = 400  # characters; a longer text in a corpus is cut into sentences
SILENCE = 1.0  # seconds without a line from a pipe, which end a sentence
_TEXTS = (".txt", ".text", ".md", ".markdown", ".rst")
_STREAMED = ("", *_TEXTS, ".log", ".jsonl")
_CORPORA = (".jsonl", ".json", ".spacy", ".conll", ".conllu", ".iob", ".bio")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"|\s*[\[{]\s*$')
_COMMENT = re.compile(r"# ?(newdoc|newpar|[\w.]+ ?=)")  # as CoNLL-U has them
_HEAD = 20  # the lines that tell columns from prose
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
    """The sentences of plain text, of a corpus, or of a folder. Each has its input's name as `record_id`."""
    if path != "-" and Path(path).is_dir() and (texts := _texts_in(Path(path))):
        return itertools.chain.from_iterable(map(unannotated, texts))
    streamed = path == "-" or (_suffix(Path(path)) in _STREAMED and not Path(path).is_dir())
    sentences = _streamed(path) if streamed else _records(read_corpus(path))
    return itertools.chain.from_iterable(map(_within_limits, sentences))


def _suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def _texts_in(folder: Path) -> list[Path]:
    """The files to read one by one. There are none if the folder is one corpus."""
    found = (each for each in folder.rglob("*") if each.is_file())
    # Hidden files are copies: macOS's "._" companions, and editors' checkpoints.
    inside = sorted(each for each in found if "/." not in f"/{each.relative_to(folder).as_posix()}")
    if any(each.suffix == ".ann" or "man_anns" in str(each.parent) for each in inside):
        return []
    texts = [
        each
        for each in inside
        if _suffix(each) in _TEXTS
        or (each.suffix.lower() == ".gz" and _suffix(each) in (*_STREAMED, *_CORPORA))
    ]
    if any(_suffix(each) in _CORPORA for each in inside):  # then a README describes it
        texts = [each for each in texts if not each.name.upper().startswith(("README", "LICENSE"))]
    if texts and (others := sorted({*inside} - {*texts})):
        more = f" and {len(others) - 1:,} more" if others[1:] else ""
        logging.getLogger("cclm").warning(f"{folder}: only its texts are read, not {others[0].name}{more}")
    return texts


def _streamed(path: str | Path) -> Iterator[Sentence]:
    """Plain text or JSON Lines, a piece at a time. Any other format is read whole."""
    name, live = files.display_name(path), files.is_stream(path)
    lines: Iterator[str] = (files.decode(line, name, number) for number, line in files.every_line(path))
    lines, ahead = itertools.tee(lines)
    kind = _format_of(ahead, _suffix(Path(name)) == ".jsonl", live)
    del ahead  # or it would hold every line
    once = live or path == "-"
    if kind == "text":
        yield from _sentences(name, bursts(lines, SILENCE) if live else [lines])
    elif kind == "own" or (kind == "records" and once):
        places = ((f"{name}:{number}", line) for number, line in enumerate(lines, 1) if line.strip())
        records = ((place, files.json_object(place, line.encode())) for place, line in places)
        yield from _records(from_dict(each, place, str(n)) for n, (place, each) in enumerate(records, 1))
    elif once:
        yield from _records(_read_copy(name, "".join(lines)))
    else:
        yield from _records(read_corpus(path))


def _read_copy(name: str, content: str) -> list[Sentence]:
    """The corpus that came through a pipe, which cannot be opened again."""
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "stdin")).write_bytes(content.encode())
        try:
            return read_corpus(copy)
        except Error as error:
            raise Error(str(error).replace(str(copy), name)) from None


def _format_of(lines: Iterator[str], is_json: bool, live: bool) -> str:
    """One of "text", "own" (cclm's JSON Lines), "records" (another tool's, with a text) and "corpus"."""
    parts = (part.strip() for line in lines for part in line.split("\r"))  # lines may end in CR alone
    rows = (part for part in parts if part and not _COMMENT.match(part))
    first = next(rows, "")
    if is_json or _JSON.match(first):
        try:
            keys = set(files.json_object("", first.encode()))
        except Error:
            return "corpus"
        own = {"id", "doc", "text", "spans", "relations", "tokens", "offset", "record_id"}
        return "corpus" if "text" not in keys else "own" if keys <= own else "records"
    if f"{indexed.ASTE_MARK}[" in first:
        return "corpus"
    if not conll.starts_like([first]) and (live or not first.startswith("#")):
        return "text"
    # Prose may start with a line such as "Plan B", but does not go on so.
    tagged = [conll.starts_like([row]) for row in (first, *itertools.islice(rows, _HEAD)) if row[0] != "#"]
    return "corpus" if sum(tagged) > max(1, len(tagged) / 2) else "text"


def _records(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    return _cut(replace(each, extra={"record_id": each.id, **each.extra}) for each in sentences)


def _within_limits(sentence: Sentence) -> Iterable[Sentence]:
    """A sentence that is too long to parse, in pieces of so few characters that any tokens will do."""
    text = sentence.text
    if len(text) <= MAX_TOKENS or (
        len(text) <= MAX_CHARACTERS
        and (len(sentence.tokens) or segmentation.count_tokens(text)) <= MAX_TOKENS
    ):
        return [sentence]
    cuts = [0]
    while (end := cuts[-1] + MAX_TOKENS) < len(text):
        breaks = (text.rfind(mark, end - MAX_TOKENS // 2, end) for mark in ("\n", ". ", "; ", ", ", " "))
        cuts.append(next((at + 1 for at in breaks if at >= 0), end))
    bare = replace(sentence, spans=(), relations=(), tokens=())
    return (piece for piece in segmentation.cut(bare, cuts[1:]) if piece.text)


def _sentences(name: str, runs: Iterable[Iterator[str] | None]) -> Iterator[Sentence]:
    """Each sentence, with its `offset` in the text. Only a paragraph, or a piece of a long one, is held.

    After each run of lines, the sentences that are surely whole are given. None is a silence.
    """
    numbers, held, offset = itertools.count(1), "", 0

    def release(everything: bool) -> Iterator[Sentence]:
        nonlocal held, offset
        # The last sentence may go on in the next line. One more word shows whether it would.
        found = list(_split(held if everything else f"{held}A"))
        used = len(held) if everything else min(found.pop()[0], len(held))
        for start, text in found:
            extra = {"offset": offset + start, "record_id": name}
            yield Sentence(f"{name}:{next(numbers)}", text, doc=name, extra=extra)
        held, offset = held[used:], offset + used

    for run in runs:
        for line in run or ():
            held += line
            if not line.strip() or len(held) >= _HELD:
                yield from release(everything=not line.strip())
        yield from release(everything=run is None)
    yield from release(everything=True)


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
