"""CoNLL columns: one word a line, a blank line between sentences.

Ten or more columns that start with a number are CoNLL-U. Otherwise the word comes first, or after its
number, and the last column is a tag in any of the IOB1, IOB2, BILOU and BIOES schemes.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from cclm.corpora.builder import join_words
from cclm.corpora.formats.jsonl import check_heads
from cclm.corpora.types import Sentence, Span, Token
from cclm.errors import Error

_TAG = re.compile(r"O|([BILUES])[-_](.+)|([BI])")
_Row = tuple[str, list[str]]  # place, columns


def _columns(line: str) -> list[str]:
    return [column.strip() for column in line.strip().split("\t")] if "\t" in line.strip() else line.split()


def _is_tagged(columns: list[str]) -> bool:
    return len(columns) > 1 and bool(_TAG.fullmatch(columns[-1]))


def _is_conllu(columns: list[str]) -> bool:
    return len(columns) >= 10 and bool(re.fullmatch(r"\d+([-.]\d+)?", columns[0]))


def starts_like(lines: list[str]) -> bool:
    columns = _columns(next((line for line in lines if not line.startswith("#")), ""))
    return _is_tagged(columns) or _is_conllu(columns) or columns[:1] == ["-DOCSTART-"]


def read(name: str, content: str, prefix: str) -> Iterator[Sentence]:
    doc, documents, count = None, 0, 0
    for blank, block in groupby(enumerate(content.split("\n"), 1), lambda pair: not pair[1].strip()):
        rows: list[_Row] = []
        notes = {}
        for number, line in () if blank else block:
            columns = _columns(line)
            if columns[0] == "-DOCSTART-" or line.startswith("# newdoc"):
                documents += 1
                doc = line.partition("=")[2].strip() or f"{prefix}doc{documents}"
            elif line.startswith("#") and not rows and (" = " in line or not _is_tagged(columns)):
                key, _, value = line[1:].partition("=")
                notes[key.strip()] = value.strip()
            else:
                rows.append((f"{name}:{number}", columns))
        if rows:
            count += 1
            id = notes.get("sent_id", f"{prefix}{count}")
            if _is_conllu(rows[0][1]):
                text, tokens = _conllu(rows, notes.get("text", ""))
                yield Sentence(id, text, tokens=tokens, doc=doc)
            else:
                text, spans, tokens = _tagged(rows)
                yield Sentence(id, text, spans, tokens=tokens, doc=doc)


def _tagged(rows: list[_Row]) -> tuple[str, tuple[Span, ...], tuple[Token, ...]]:
    for place, columns in rows:
        if not _is_tagged(columns) or not columns[0]:
            raise Error(f"{place}: expected a word and, in the last column, a tag such as O or B-target")
    numbered = all(len(row) > 2 and row[1] and row[0] == str(n) for n, (_, row) in enumerate(rows, 1))
    table = [columns[numbered:] for _, columns in rows]
    text, tokens = join_words(row[0] for row in table)
    found = tagged_spans(row[-1] for row in table)
    spans = tuple(Span(tokens[start].start, tokens[end - 1].end, label) for (start, end), label in found)
    return text, spans, tuple(token._replace(tag=_penn_tag(row)) for token, row in zip(tokens, table))


def tagged_spans(tags: Iterable[str]) -> list[tuple[tuple[int, int], str]]:
    """Each ((start, end), label), end exclusive, that tags in IOB1, IOB2, BILOU or BIOES mark."""
    spans: list[tuple[tuple[int, int], str]] = []
    open_label = None
    for position, tag in enumerate(tags):
        if not _TAG.fullmatch(tag):
            raise Error(f"expected a tag such as O or B-target, not {tag!r:.40}")
        part, label = tag[0], tag[2:] or "span"
        if part in "ILE" and label == open_label:
            spans[-1] = (spans[-1][0][0], position + 1), label
        elif part != "O":
            spans.append(((position, position + 1), label))
        open_label = label if part in "BI" else None
    return spans


def _penn_tag(row: list[str]) -> str | None:
    """CoNLL 2003 has the part of speech second. Other files have a filler there, or more span tags."""
    return row[1] if len(row) > 2 and row[1] not in ("_", "-X-") and not _is_tagged(row[:2]) else None


def _conllu(rows: list[_Row], text: str) -> tuple[str, tuple[Token, ...]]:
    for place, columns in rows:
        if not _is_conllu(columns) or not columns[1]:
            raise Error(f"{place}: expected the ten columns of CoNLL-U")
    words = [(place, columns) for place, columns in rows if columns[0].isdecimal()]  # not "1-2" or "1.1"
    forms = [columns[1] for _, columns in words]
    offsets, end = [], 0
    for form in forms:
        if (start := text.find(form, end)) < 0 or text[end:start].strip():
            break
        offsets.append(Token(start, end := start + len(form)))
    if len(offsets) < len(forms):  # no text is given, or it holds a contraction such as "du" for "de le"
        text, joined = join_words(forms)
        offsets = list(joined)
    tokens = []
    for position, ((place, columns), token) in enumerate(zip(words, offsets)):
        lemma, pos, tag, _, head, dep = (None if value == "_" else value for value in columns[2:8])
        if head is not None and not (re.fullmatch(r"[0-9]{1,9}", head) and int(head) <= len(words)):
            raise Error(f"{place}: the head '{head}' is not 0 or the number of a word")
        parent = None if head is None else int(head) - 1 if int(head) else position
        tokens.append(Token(token.start, token.end, tag, pos, lemma, parent, dep))
    check_heads(rows[0][0], tokens)
    return text, tuple(tokens)
