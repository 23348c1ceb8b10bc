"""CoNLL columns: one word a line, a blank line between sentences.

Ten or more columns that start with a number are CoNLL-U. Otherwise the word comes first, or after its
number, and the last column is a tag in any of the IOB1, IOB2, BILOU, BIOES and BMES schemes.
"""

import re
import statistics
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from cclm.corpora.assembly import Skipped
from cclm.corpora.formats.fields import unknown
from cclm.corpora.formats.jsonl import check_heads
from cclm.corpora.types import Sentence, Span, Token
from cclm.errors import Error

_TAG = re.compile(r"O|[BILUESM][-_].+|[BI]")
_FILLERS = ("", "_", "-", "O", "-X-")
_Row = tuple[str, list[str]]  # place, columns


class _Block(NamedTuple):
    rows: list[_Row]
    notes: dict[str, str]  # the comments before it
    doc: str | None


def tagged_spans(tags: Iterable[str], place: str = "") -> list[tuple[tuple[int, int], str]]:
    """Each ((start, end), label), end exclusive, that tags in IOB1, IOB2, BILOU, BIOES or BMES mark."""
    spans: list[tuple[tuple[int, int], str]] = []
    open_label = None
    for position, tag in enumerate(tags):
        if not _TAG.fullmatch(tag):
            raise Error(f"{place and place + ': '}expected a tag such as O or B-target, not {tag!r:.40}")
        part, label = tag[0], tag[2:] or "span"
        if part in "IMLE" and label == open_label:
            spans[-1] = (spans[-1][0][0], position + 1), label
        elif part != "O":
            spans.append(((position, position + 1), label))
        open_label = label if part in "BIM" else None
    return spans


def _columns(line: str) -> list[str]:
    line = line.rstrip()
    if "\t" in line:
        return [column.strip() for column in line.split("\t")]
    columns = [column.strip() for column in line.split(" ") if column]  # a no-break space is part of a word
    return ["", *columns] if len(columns) == 1 and _TAG.fullmatch(columns[0]) else columns


def _is_tagged(columns: list[str]) -> bool:
    return len(columns) > 1 and bool(_TAG.fullmatch(columns[-1]))


def _is_conllu(columns: list[str]) -> bool:
    return len(columns) >= 10 and bool(re.fullmatch(r"[0-9]{1,9}([-.][0-9]{1,9})?", columns[0]))


def starts_like(lines: list[str]) -> bool:
    worded = (line for line in lines if not line.startswith("#") and _columns(line)[:1] != [""])
    columns = _columns(next(worded, ""))
    return _is_tagged(columns) or _is_conllu(columns) or columns[:1] == ["-DOCSTART-"]


def read(name: str, content: str, prefix: str, skipped: Skipped) -> Iterator[Sentence]:
    blocks = list(_blocks(name, content, prefix, skipped))
    tagged = [rows for rows, _, _ in blocks if not _is_conllu(rows[0][1])]
    # The whole file tells its layout: one sentence may well begin with the word "1".
    numbered = any(
        all(len(row) > 2 and row[0] == str(n) for rows in tagged for n, (_, row) in enumerate(rows, first))
        for first in (0, 1)
    ) or all(len(row) > 2 and not row[0] for rows in tagged for _, row in rows)  # or indented by a tab
    widths = [len(row) for rows in tagged for _, row in rows if _is_tagged(row)]
    # Without tabs, a row that is wider than most has spaces in its word.
    width = max(widths if "\t" in content else statistics.multimode(widths), default=0)
    for number, (rows, notes, doc) in enumerate(blocks, 1):
        given = notes.pop("text", "")
        if _is_conllu(rows[0][1]):
            spans: list[Span] = []
            text, tokens = _conllu(rows, given, skipped)
        else:
            table = [_cells(place, row, numbered, width, skipped) for place, row in rows]
            text, spans, tokens = _tagged(table, given, skipped)
        id = notes.pop("sent_id", f"{prefix}{number}")
        yield Sentence(id, text, tuple(spans), (), tuple(tokens), doc, unknown(notes, "texts", skipped))


def _blocks(name: str, content: str, prefix: str, skipped: Skipped) -> Iterator[_Block]:
    doc, documents, notes = None, 0, dict[str, str]()
    for blank, block in groupby(enumerate(content.split("\n"), 1), lambda pair: not pair[1].strip()):
        rows: list[_Row] = []
        for number, line in () if blank else block:
            columns = _columns(line := line.removeprefix("\ufeff"))
            if columns[:1] == ["-DOCSTART-"] or line.startswith("# newdoc"):
                if rows:
                    yield _Block(rows, notes, doc)
                    rows, notes = [], {}
                documents += 1
                doc = line.partition("=")[2].strip() or f"{prefix}doc{documents}"
            elif line.startswith("#") and not rows and (" = " in line or not _is_tagged(columns)):
                key, equals, value = line[1:].partition("=")
                if equals:
                    notes[key.strip()] = value.strip()
                skipped["comments"] += not equals
            elif columns:
                rows.append((f"{name}:{number}", columns))
        if rows:
            yield _Block(rows, notes, doc)
            notes = {}


def _placed(words: list[tuple[str, str]], text: str, skipped: Skipped) -> tuple[str, list[Token]]:
    """Where words lie in the file's own text, or else in one made of each word and what follows it."""
    tokens, end = [], 0
    for word, _ in words:
        if (start := text.find(word, end)) < 0 or text[end:start].strip():
            skipped["texts that disagree with their words, which are followed"] += bool(text)
            return _placed(words, "".join(map("".join, words)).rstrip(), skipped)
        tokens.append(Token(start, end := start + len(word)))
    return text, tokens


def _cells(place: str, row: list[str], numbered: bool, width: int, skipped: Skipped) -> tuple[str, str, str]:
    """The word, its part of speech if it has one, and its tag."""
    if not _is_tagged(row):
        raise Error(f"{place}: expected a word and, in the last column, a tag such as O or B-target")
    spaces = max(len(row) - width, 0)
    skipped["breaks between surplus columns, which are read as one word"] += spaces
    word, *between, tag = (
        " ".join(row[numbered : numbered + spaces + 1]).strip(),
        *row[numbered + spaces + 1 :],
    )
    # CoNLL 2003 has the part of speech second. Other files have a filler there, or more span tags.
    has_part = between and between[0] not in ("_", "-X-") and not _TAG.fullmatch(between[0])
    part = between.pop(0) if has_part else ""
    skipped["values in other columns"] += sum(value not in _FILLERS for value in between)
    return word, part, tag


def _tagged(
    table: list[tuple[str, str, str]], text: str, skipped: Skipped
) -> tuple[str, list[Span], list[Token]]:
    kept = [position for position, (word, _, _) in enumerate(table) if word]
    skipped["blank words"] += len(table) - len(kept)
    text, placed = _placed([(table[position][0], " ") for position in kept], text, skipped)
    tokens = {at: token._replace(tag=table[at][1] or None) for at, token in zip(kept, placed)}
    spans = []
    for positions, label in tagged_spans(tag for _, _, tag in table):
        if inside := [tokens[at] for at in range(*positions) if at in tokens]:
            spans.append(Span(inside[0].start, inside[-1].end, label))
        skipped["spans that are empty"] += not inside
    return text, spans, list(tokens.values())


def _conllu(rows: list[_Row], text: str, skipped: Skipped) -> tuple[str, list[Token]]:
    words: list[_Row] = []
    surface: list[tuple[list[str], list[int]]] = []  # each token as written, and its words
    last = 0  # of the words in a contraction
    for place, columns in rows:
        if not _is_conllu(columns):
            raise Error(f"{place}: expected the ten columns of CoNLL-U")
        unread = columns[5], columns[8], columns[9].replace("SpaceAfter=No", ""), *columns[10:]
        skipped["values in other columns"] += sum(value not in _FILLERS for value in unread)
        if "." in columns[0]:
            skipped["empty nodes"] += 1
        elif "-" in columns[0]:
            surface.append((columns, []))
            last = int(columns[0].partition("-")[2])
        else:
            if int(columns[0]) > last or not surface:
                surface.append((columns, []))
            surface[-1][1].append(len(words))
            words.append((place, columns))
    surface = [(columns, inside) for columns, inside in surface if columns[1]]
    written = [(columns[1], "" if "SpaceAfter=No" in columns[9] else " ") for columns, _ in surface]
    text, placed = _placed(written, text, skipped)
    offsets = {}
    for (_, inside), (start, end, *_) in zip(surface, placed):
        # The words of a contraction, such as "du" for "de le", share out its characters.
        inside = inside[: end - start]
        for left, word in zip(reversed(range(len(inside))), inside):
            form = words[word][1][1]
            stop = min(start + max(len(form), 1), end - left) if left else end
            skipped["full forms of contracted words"] += text[start:stop] != form
            offsets[word], start = (start, stop), stop
    skipped["words with no characters of their own"] += len(words) - len(offsets)
    return text, _parsed(words, offsets)


def _parsed(words: list[_Row], offsets: dict[int, tuple[int, int]]) -> list[Token]:
    """The words that have offsets. What depended on another word depends on that word's head."""
    tokens = []
    for position, (place, columns) in enumerate(words):
        lemma, pos, tag, _, head, dep = (None if value == "_" else value for value in columns[2:8])
        if head is not None and not (re.fullmatch(r"[0-9]{1,9}", head) and int(head) <= len(words)):
            raise Error(f"{place}: the head '{head}' is not 0 or the number of a word")
        parent = None if head is None else int(head) - 1 if int(head) else position
        tokens.append(Token(*offsets.get(position, (0, 0)), tag, pos, lemma, parent, dep))
    if words:
        check_heads(words[0][0], tokens)
    numbers = {word: number for number, word in enumerate(offsets)}

    def head_of(word: int) -> int | None:
        head = tokens[word].head
        while head is not None and head not in numbers:
            head = word if tokens[head].head == head else tokens[head].head
        return None if head is None else numbers[head]

    return [tokens[word]._replace(head=head_of(word)) for word in offsets]
