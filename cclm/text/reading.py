"""Sentences to predict on, from plain text, corpora, folders and pipes."""

import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cclm import files
from cclm.corpora import Sentence, from_dict, segmentation
from cclm.corpora.formats import SUFFIXES, conll, indexed, read_prefixed
from cclm.errors import Error
from cclm.parallel.arrivals import bursts
from cclm.text.cutting import Fits, fits_parser, split_long, within_limits

SILENCE = 1.0  # seconds without a line from a pipe, which end a sentence
_TEXTS = (".txt", ".text", ".md", ".markdown", ".rst")
_STREAMED = ("", *_TEXTS, ".log", ".jsonl")
_MADE_UP = "\0"  # marks, while a file is read, the ids that it does not give
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"|\s*[\[{]\s*$')
_COMMENT = re.compile(r"# ?(newdoc|newpar|[\w.]+ ?=)")  # as CoNLL-U has them
_HEAD = 20  # the lines that tell columns from prose
_HELD, _LIST = 100_000, 1500  # characters
_TRIMMED, _LINE = re.compile(r"\S(.*\S)?", re.DOTALL), re.compile(r"\S([^\r\n]*\S)?")

Split = Callable[[Sentence], Iterable[Sentence]]


def read_sentences(
    path: str | Path, fits: Fits = fits_parser, split: Split | None = None
) -> Iterator[Sentence]:
    """The sentences of plain text, of a corpus, or of a folder. Each names its input in `record_id`.

    Records are cut by `split`, by default `split_long`, and then whatever `fits` says is too long.
    """
    if path != "-" and Path(path).is_dir() and (texts := _texts_in(Path(path))):
        return (each for text in texts for each in read_sentences(text, fits, split))
    streamed = path == "-" or (files.suffix_of(path) in _STREAMED and not Path(path).is_dir())
    sentences = _streamed(path) if streamed else _records(str(path), read_prefixed(path, _MADE_UP))
    sentences = itertools.chain.from_iterable(map(split or split_long, sentences))
    return (each for whole in sentences for each in within_limits(whole, fits) if each.text or each is whole)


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
        if files.suffix_of(each) in _TEXTS
        or (each.suffix.lower() == ".gz" and files.suffix_of(each) in (*_STREAMED, *SUFFIXES))
    ]
    if any(files.suffix_of(each) in SUFFIXES for each in inside):  # then a README describes it
        texts = [each for each in texts if not each.name.upper().startswith(("README", "LICENSE"))]
    if texts and (others := sorted({*inside} - {*texts})):
        more = f" and {len(others) - 1:,} more" if others[1:] else ""
        logging.getLogger("cclm").warning(f"{folder}: only its texts are read, not {others[0].name}{more}")
    return texts


def _streamed(path: str | Path) -> Iterator[Sentence]:
    """Plain text or JSON Lines, as it comes. Any other format is read whole."""
    name, live = files.display_name(path), files.is_stream(path)
    lines: Iterator[str] = (files.decode(line, name, number) for number, line in files.every_line(path))
    lines, ahead = itertools.tee(lines)
    kind = _format_of(ahead, files.suffix_of(name) == ".jsonl", live)
    del ahead  # or it would hold every line
    once = live or path == "-"
    if kind == "text":
        yield from _sentences(name, bursts(lines, SILENCE) if live else [lines])
    elif kind == "own" or (kind == "records" and once):
        places = ((f"{name}:{number}", line) for number, line in enumerate(lines, 1) if line.strip())
        records = ((place, files.json_object(place, line.encode())) for place, line in places)
        numbered = enumerate(records, 1)
        yield from _records(name, (from_dict(each, at, f"{_MADE_UP}{n}") for n, (at, each) in numbered))
    else:
        yield from _records(name, read_prefixed(name, _MADE_UP, "".join(lines) if once else None))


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


def _records(name: str, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """A record with no id has its number as one. Its `record_id` names the file too."""
    for each in sentences:
        record_id = each.id
        if isinstance(each.id, str) and each.id.startswith(_MADE_UP):
            each = replace(each, id=each.id.removeprefix(_MADE_UP))
            record_id = f"{name}:{each.id}"
        doc = each.doc and each.doc.removeprefix(_MADE_UP)
        yield replace(each, doc=doc, extra={"record_id": record_id, **each.extra})


def _sentences(name: str, runs: Iterable[Iterator[str] | None]) -> Iterator[Sentence]:
    """Each sentence, with its `offset` in the text. Only a paragraph, or a part of a long one, is held.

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
    for segment in segmentation.split([Sentence("", text)]):
        lines = _LINE if len(segment.text) > _LIST else _TRIMMED
        yield from ((segment.extra.get("offset", 0) + m.start(), m[0]) for m in lines.finditer(segment.text))


def as_sentence(example: Any, number: int) -> Sentence:
    if isinstance(example, Mapping):
        return from_dict(example, f"example {number}", str(number))
    if not isinstance(example, str | Sentence):
        raise Error(f"example {number}: expected a Sentence, a dict or a string, not {example!r:.60}")
    return Sentence(str(number), example) if isinstance(example, str) else example
