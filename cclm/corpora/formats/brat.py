"""brat standoff: a text in NAME.txt, and its annotations in NAME.ann."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, count
from pathlib import Path
from typing import Any

from cclm import files
from cclm.corpora import segmentation
from cclm.corpora.assembly import Skipped
from cclm.corpora.formats.fields import RESERVED
from cclm.corpora.formats.standoff import Standoff
from cclm.corpora.types import Relation, Sentence, Span, parts
from cclm.errors import Error

_OFFSETS = r"\d{1,12} \d{1,12}"
_TEXT_BOUND = re.compile(rf"(T\S*)\s+(\S+)\s({_OFFSETS}(?:;{_OFFSETS})*)(?:\s(.*))?")
_SCORE = re.compile(r"score (-?\d+(\.\d+)?(e[-+]\d+)?)")
_LINE = re.compile(r"\S(?:[^\n-\r\x1c-\x1e\x85\u2028\u2029]*\S)?")  # brat breaks lines at all of these


def _escaped(name: str) -> str:
    """brat's names hold ASCII letters, digits, _ and -. Any other character is spelt as in XML names."""
    return (
        re.sub(r"[^\w-]|_(?=x[0-9A-F]{4})|^-", lambda c: f"_x{ord(c[0]):04X}_", name, flags=re.ASCII) or "_"
    )


def _unescaped(name: str) -> str:
    return re.sub(r"_x((?!D[89A-F]\w\w_)(?:10|[1-9A-F])?[0-9A-F]{4})_", lambda c: chr(int(c[1], 16)), name)


def read(file: str, name: str, text: str, annotations: str, skipped: Skipped) -> Sentence:
    """An event is a span of its own with relations to its arguments. Attributes and notes become keys."""
    found = Standoff(text, skipped)
    keys: dict[str, list[Any]] = {}  # by id: the extras of the spans or the relation that it stands for
    remarks: list[tuple[str, str, Any]] = []  # owner, key, value
    events, relations = [], []
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", annotations)), 1):
        place, (id, *words) = f"{file}:{number}", line.split() or ["#"]
        if id[0] in "TER" and keys.setdefault(id, own := list[Any]()) is not own:
            raise Error(f"{place}: the id {id} is used twice")
        match id[0], words:
            case "T", _ if span := _TEXT_BOUND.fullmatch(line):
                offsets = [(int(start), int(end)) for start, end in map(str.split, span[3].split(";"))]
                found.add(place, id, offsets, _unescaped(span[2]), {}, span[4])
                keys[id] += [each.extra for each in found.spans.get(id, ())]
            case "E", [_, *_]:
                events.append((id, [word.rpartition(":")[::2] for word in words]))
            case "R", [label, first, second]:
                ends = [second, first] if second.startswith("Arg1:") else [first, second]
                relations.append((id, _unescaped(label), [end.rpartition(":")[::2] for end in ends]))
            case "A" | "M", [key, owner, *values]:
                remarks.append((owner, _unescaped(key), _unescaped(" ".join(values)) or True))
            case "#", [_, owner, _, *_]:
                score = _SCORE.fullmatch(note := line.split(None, 3)[3])
                remarks.append((owner, "score", float(score[1])) if score else (owner, "note", note))
            case "#", _:
                skipped["attributes and notes that are repeated or on nothing that is read"] += bool(line)
            case "*" | "N", _:
                skipped["equivalences and normalisations"] += 1
            case _:
                raise Error(f"{place}: expected a brat annotation, such as 'T1<tab>opinion 4 9<tab>loves'")
    _add_events(found, events, keys)
    for id, label, ((first, head), (second, child)) in relations:
        keys[id].append({} if (first, second) in (("Arg1", "Arg2"), ("", "")) else {"roles": [first, second]})
        found.link(head, label, child, keys[id][0])
    for owner, key, value in remarks:
        reserved = RESERVED["relations" if owner.startswith("R") else "spans"]
        free = [extra for extra in keys.get(owner, ()) if key == "note" or key not in (*extra, *reserved)]
        skipped["attributes and notes that are repeated or on nothing that is read"] += not free
        for extra in free:
            extra[key] = f"{extra[key]}\n{value}" if key in extra else value
    return found.sentence(name, doc=name)


def _add_events(found: Standoff, events: list[tuple[str, list[Any]]], keys: dict[str, list[Any]]) -> None:
    """The first event on a trigger is that span. Each further one is a copy, with its own keys."""
    taken = set()
    for id, ((label, trigger), *_) in events:
        for span in found.spans.get(trigger, [])[:1]:
            if trigger in taken or span.label != _unescaped(label):
                span = replace(span, label=_unescaped(label), extra=dict(span.extra))
                keys[trigger].append(span.extra)
            else:
                taken.add(trigger)
            found.spans[id], keys[id] = [span], [span.extra]
        found.skipped["events with no trigger"] += id not in found.spans
    roles = {role for _, (_, *arguments) in events for role, _ in arguments}
    for id, (_, *arguments) in events:
        for role, argument in arguments:
            stem = re.sub(
                r"(?<=\D)([2-9]|[1-9]\d)$", "", role
            )  # a second Theme is Theme2, but ARG2 is a name
            found.link(id, _unescaped(stem if stem in roles else role), argument, {})


def write_folder(sentences: Iterable[Sentence], path: str | Path, skipped: Skipped) -> None:
    """One pair of files for each text, and the configuration that lets brat edit them."""
    with files.reporting(path):
        if Path(path).exists() and (Path(path).is_file() or any(Path(path).iterdir())):
            raise Error(
                f"{path}: exists and may hold corrections, so it is not replaced; choose another name"
            )
    texts, taken = _texts(sentences, skipped), set()
    with files.writing_folder(path, "annotation.conf") as folder:
        for number, text in enumerate(texts, 1):
            name = re.sub(r"[^\w-]", "_", id := str(text.id).removesuffix(".txt"))[-60:] or "text"
            while name.casefold() in taken:
                name += f"-{number}"
            taken.add(name.casefold())
            skipped["ids that cannot name a file, which are changed"] += name != id
            (folder / f"{name}.txt").write_bytes(text.text.encode())
            (folder / f"{name}.ann").write_bytes("".join(_annotations(text, skipped)).encode())
        for name, lines in _configuration(texts).items():
            (folder / name).write_bytes("".join(f"{line}\n" for line in lines).encode())


def write_pair(sentences: Iterable[Sentence], path: Path, skipped: Skipped) -> None:
    """All the texts in one pair of files. A text that is already there is kept, if it is the same."""
    texts = _texts(sentences, skipped)
    skipped["ids of texts, which are joined into one"] += len(texts) * (len(texts) > 1)
    beside = path.with_suffix(".txt")
    with files.writing(path) as annotations:
        # brat counts a byte-order mark as a character.
        mark = "\ufeff" if beside.exists() and beside.read_bytes().startswith(BOM_UTF8) else ""
        offsets = accumulate((len(text.text) + 1 for text in texts), initial=len(mark))
        whole = segmentation.concatenate("", list(zip(offsets, texts))) if texts else Sentence("", "")
        text = files.read_text(beside) if beside.exists() else whole.text
        if not segmentation.same_text(text, whole.text[len(mark) :]):
            raise Error(f"{beside}: exists with another text, so it is not replaced; choose another name")
        annotations.write("".join(_annotations(replace(whole, text=mark + text), skipped)).encode())
        annotations.flush()  # a full disk must show before the text is in place
        if not beside.exists():
            with files.writing(beside) as file:
                file.write(text.encode())


def _texts(sentences: Iterable[Sentence], skipped: Skipped) -> list[Sentence]:
    texts = segmentation.join(sentences)
    for text in texts:
        skipped.keys_of("texts", [*text.extra, *["doc"] * (text.doc not in (None, str(text.id)))])
        skipped["tokens"] += len(text.tokens)
    return texts


def _attributes(part: Span | Relation) -> dict[str, str]:
    extra = {key: value for key, value in part.extra.items() if key != "note"}
    return {
        k: "" if v is True else _escaped(v) for k, v in extra.items() if v is True or (type(v) is str and v)
    }


def _annotations(sentence: Sentence, skipped: Skipped) -> Iterator[str]:
    numbers, written = count(1), set()

    def remarks(id: str, part: Span | Relation, owners: str) -> Iterator[str]:
        attributes, notes = _attributes(part), {}
        if isinstance(note := part.extra.get("note"), str):
            notes["note"] = _LINE.findall(note)
        if isinstance(score := part.extra.get("score"), float):
            notes["score"] = [f"score {score}"]
        skipped.keys_of(owners, (key for key in part.extra if key not in (*attributes, *notes, "gaps")))
        for key, value in attributes.items():
            yield f"A{next(numbers)}\t{_escaped(key)} {id} {value}".rstrip() + "\n"
        yield from (f"#{next(numbers)}\tAnnotatorNotes {id}\t{line}\n" for v in notes.values() for line in v)

    for number, span in enumerate(sentence.spans, 1):
        # A line of the file cannot hold a line break, so brat has one part for each line of the span.
        lines = [line for part in parts(sentence, span) for line in _LINE.finditer(sentence.text, *part)]
        skipped["spans of white space alone"] += not lines
        if lines:
            written.add(number - 1)
            offsets = ";".join(f"{part.start()} {part.end()}" for part in lines)
            yield f"T{number}\t{_escaped(span.label)} {offsets}\t{' '.join(part[0] for part in lines)}\n"
            yield from remarks(f"T{number}", span, "spans")
    for number, each in enumerate(sentence.relations, 1):
        if {each.head, each.child} <= written:
            yield f"R{number}\t{_escaped(each.label)} Arg1:T{each.head + 1} Arg2:T{each.child + 1}\n"
            yield from remarks(f"R{number}", each, "relations")
        else:
            skipped["relations with an end that is no span of their text"] += 1


def _configuration(texts: list[Sentence]) -> dict[str, list[str]]:
    spans = [span for text in texts for span in text.spans]
    relations = [each for text in texts for each in text.relations]
    marked: list[Span | Relation] = [*spans, *relations]
    owners: dict[str, set[str]] = {}
    values: dict[str, set[str]] = {}
    for part in marked:
        for key, value in _attributes(part).items():
            owners.setdefault(key, set()).add("<ENTITY>" if isinstance(part, Span) else "<RELATION>")
            values.setdefault(key, set()).update([value] if value else [])
    rules = [
        "[entities]",
        *sorted({_escaped(span.label) for span in spans}),
        "[relations]",
        *sorted({f"{_escaped(each.label)}\tArg1:<ENTITY>, Arg2:<ENTITY>" for each in relations}),
        "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>",
        "[events]",
        "[attributes]",
        *(
            f"{_escaped(k)}\tArg:{'|'.join(sorted(owners[k]))}"
            + (f", Value:{'|'.join(sorted(v))}" if v else "")
            for k, v in values.items()
        ),
    ]
    names = sorted(name for name in {*(part.label for part in marked), *values} if _escaped(name) != name)
    shown = [f"{_escaped(name)} | {' '.join(name.replace('|', '/').split()) or '_'}" for name in names]
    return {"annotation.conf": rules} | ({"visual.conf": ["[labels]", *shown, "[drawing]"]} if shown else {})
