"""Fuzzes one reader: only a cclm.Error may come out, and a corpus that is read must be a valid one.

pip install atheris
mkdir inputs && python fuzz/readers.py brat inputs -max_total_time=600

`READERS` has the names. An empty folder starts from the reader's samples.
"""

import functools
import gzip
import io
import logging
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

import atheris
import orjson
import xlsxwriter

os.environ["NUMBA_DISABLE_JIT"] = "1"  # numba cannot compile instrumented code

with atheris.instrument_imports(include=["cclm"]):
    import cclm
    from cclm.corpora import formats, from_dict, read_corpus, segmentation, sheets
    from cclm.corpora.assembly import Skipped
    from cclm.corpora.formats import brat, docbin, jsonl, mpqa, spreadsheet
    from cclm.instances import instance as instances
    from cclm.spec import parse
    from cclm.tasks import citations, dependencies, events, relations, roles
    from cclm.text import reading

TEXT = "Zoë \U0001f600 loves\r\ntea. No."
SPANS = [{"start": 0, "end": 3, "label": "holder"}, {"start": 6, "end": 11, "label": "opinion"}]
LINE = {
    "id": "a:1",
    "offset": 2,
    "text": TEXT,
    "spans": SPANS,
    "relations": [{"head": 1, "child": 0, "label": "r"}],
}
TOKENS = [{"start": 0, "end": 3, "head": 1, "tag": "NN"}, {"start": 6, "end": 11, "head": 1, "dep": "ROOT"}]
LINK = {"type": "relation", "from_id": 1, "to_id": 1, "labels": ["r"], "direction": "bi"}
REGION = {"start": 7, "end": 12, "text": "loves", "labels": ["opinion"]}
RECORDS = [
    {**LINE, "tokens": TOKENS},
    {**LINE, "tokens": TOKENS, "answer": "accept"},
    {
        "text": TEXT,
        "entities": [{"id": 1, "start_offset": 0, "end_offset": 3, "label": "x"}],
        "relations": [LINK],
    },
    {"text": TEXT, "label": [[0, 3, "x"]]},
    {
        "tokens": ["a", ""],
        "entities": [{"type": "x", "start": 0, "end": 2}],
        "relations": [{"type": "r", "head": 0, "tail": 0}],
    },
    {"sentences": ["a", "b"], "orl": [[0, 0, 1, 1, "AGENT"]]},
    [{"data": {"text": TEXT}, "annotations": [{"result": [{"id": 1, "value": REGION}, LINK]}]}],
    [{"text": TEXT, "label": [REGION]}],
    [
        {
            "sent_id": "a-1",
            "text": TEXT,
            "opinions": [{"Polar_expression": [[], ["0:3"]], "Target": [[], ["6:9"]]}],
        }
    ],
]
MARKS = """0 0,12 string GATE_sentence
1 0,4 string GATE_agent id="z" nested-source="w, z"
2 10,15 string GATE_direct-subjective nested-source="w, z" attitude-link="a"
3 10,15 string GATE_attitude id="a" target-link="t"
4 17,20 string GATE_target id="t"
5 5,25 string GATE_sentence"""
ANNOTATIONS = (
    "T1\tx 0 3;6 11\tZoë loves\nT2\ty 13 16\nR1\tr Arg1:T1 Arg2:E1\nE1\ty:T2 a:T1\nA1\tk T1 v\n#1\tN R1\tn"
)
COLUMNS = [
    b"-DOCSTART- O\n\na NN B-x\nb NN L-x\n",
    b"a b####[([0], [1], 'POS')]",
    b"# text = a b\n1-2 a _ _ _ _ _ _ _ _\n1 a a X X _ 2 x _ _\n2 b b X X _ 0 x _ _\n",
]
SHEET = f'Reviews;;\r\n\r\nid;Review;\r\n007;"{TEXT}";=1\r\n-8;\r\n'
SPEC = parse("""
set Z = {a, b}
set T
set S(i: int, f: float, b: bool, s: str, z: Z, t: T)
potential p[S, Z, T]
data d[T]
var x over p
""")
MEMBER = {"i": 1, "f": 0.5, "b": True, "s": "é", "z": "a", "t": 1, "text": "m"}
INSTANCE = {"id": 1, "T": 2, "S": [MEMBER], "p": [[0, "a", 1, 0.5], [0, "b", 0, -1]], "d": [[1, 2]]}
TASKS = {
    "citations": citations,
    "dependencies": dependencies,
    "events": events,
    "relations": relations,
    "roles": roles,
}
SCRATCH = tempfile.TemporaryDirectory()


def saved(name: str, content: bytes) -> str:
    (path := Path(SCRATCH.name, name)).write_bytes(content)
    return str(path)


def read_text(content: bytes) -> list:
    return [each for _, each in formats.parse("file", content.decode(errors="replace"), "", Skipped())]


def read_brat(content: bytes) -> list:
    return [brat.read("file", "a", TEXT, content.decode(errors="replace"), Skipped())]


def read_mpqa(content: bytes) -> list:
    tree = {mpqa.DOCUMENTS: b"d", "docs/d": TEXT.encode(), "man_anns/d/gatesentences.mpqa.2.0": b""}
    tree["man_anns/d/gateman.mpqa.lre.2.0"] = content
    return list(mpqa.read("file", tree, Skipped(), ["nested", "neighbours"][: len(content) % 3]))


def read_docbin(content: bytes) -> list:
    return list(docbin.read("file", zlib.compress(content), "", Skipped()))


def read_archive(content: bytes) -> list:
    return read_corpus(saved("a.zip" if content.startswith(b"PK") else "a.tar", content))


def read_plain(content: bytes) -> list:
    return list(reading.read_sentences(saved("a.txt", content)))


def read_sheet(path: str) -> list:
    """What is read must be written again, in every format."""
    rows = sheets.Rows([path])
    table = list(spreadsheet.beside(((row, []) for row in rows), lambda: rows.columns))
    for each in sheets.FORMATS:
        sheets.write(table, io.BytesIO(), Skipped(), each)
    return []


def read_workbook(content: bytes) -> list:
    """The parts in turn, with NUL between them: a changed zip would only fail its checksums."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, part in zip(workbook_parts(), content.split(b"\0")):
            archive.writestr(name, part)
    return read_sheet(saved("a.xlsx", packed.getvalue()))


@functools.cache
def workbook_parts() -> dict[str, bytes]:
    with xlsxwriter.Workbook(packed := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 0, ["id", "Review", "day"])
        sheet.write_row(2, 0, [7, TEXT, "=A3"], book.add_format({"num_format": "000-00"}))
        sheet.write_row(3, 0, [True, "Fine.", 45000.5], book.add_format({"num_format": "yyyy-mm-dd"}))
    with zipfile.ZipFile(packed) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "theme" not in name}


def read_instances(content: bytes) -> list:
    instances.read_instances(saved("a.gz" if content.startswith(b"\x1f\x8b") else "a", content), SPEC)
    return []


def read_task(content: bytes) -> list:
    """The first byte chooses the task."""
    list([*TASKS.values()][sum(content[:1]) % len(TASKS)].read(saved("a", content[1:])))
    return []


def docbin_sample() -> list[bytes]:
    docbin.write([from_dict(RECORDS[0])], docs := io.BytesIO(), Skipped())
    return [zlib.decompress(docs.getvalue())]


def archive_samples() -> list[bytes]:
    saved("a.jsonl", orjson.dumps(RECORDS[0]))
    with tempfile.TemporaryDirectory() as folder:
        archives = [
            shutil.make_archive(f"{folder}/a", k, SCRATCH.name) for k in ("zip", "tar", "gztar", "xztar")
        ]
        return [Path(archive).read_bytes() for archive in archives]


def task_samples() -> list[bytes]:
    folder = Path(__file__).parents[1] / "examples/tasks"
    return [bytes([k]) + next(folder.glob(f"{name}-test.*")).read_bytes() for k, name in enumerate(TASKS)]


READERS = {
    "text": (read_text, lambda: [*map(orjson.dumps, RECORDS), *COLUMNS]),  # every JSON format, CoNLL and ASTE
    "brat": (read_brat, lambda: [ANNOTATIONS.encode()]),
    "mpqa": (read_mpqa, lambda: [MARKS.encode()]),
    "docbin": (read_docbin, docbin_sample),
    "archive": (read_archive, archive_samples),
    "plain": (read_plain, lambda: [TEXT.encode(), orjson.dumps(LINE)]),
    "csv": (lambda content: read_sheet(saved("a.csv", content)), lambda: [SHEET.encode()]),
    "xlsx": (read_workbook, lambda: [b"\0".join(workbook_parts().values())]),
    "instances": (read_instances, lambda: [orjson.dumps(INSTANCE), gzip.compress(orjson.dumps(INSTANCE))]),
    "tasks": (read_task, task_samples),
}


def run(data: bytes) -> None:
    try:
        sentences = read(data)
        segmentation.join(sentences)
    except cclm.Error:
        return
    spreadsheet.write(sentences, io.BytesIO(), Skipped())
    jsonl.write(sentences, lines := io.BytesIO())
    again = [from_dict(orjson.loads(line)) for line in lines.getvalue().splitlines()]
    assert [(each.text, each.tokens, len(each.spans)) for each in again] == [
        (each.text, each.tokens, len(each.spans)) for each in sentences
    ]


logging.disable()
read, samples = READERS[sys.argv.pop(1)]
if not any(Path(sys.argv[1]).iterdir()):
    for number, sample in enumerate(samples()):
        Path(sys.argv[1], str(number)).write_bytes(sample)
atheris.Setup(sys.argv, run)
atheris.Fuzz()
