"""Fuzzes the corpus readers: only a cclm.Error may come out, and what is read must be a valid corpus.

pip install atheris
mkdir corpus && python fuzz/corpora.py corpus -max_total_time=600

An empty folder starts from the samples below. An input's first byte chooses the reader.
"""

import io
import logging
import shutil
import sys
import tempfile
import zlib
from pathlib import Path

import atheris
import orjson

with atheris.instrument_imports(include=["cclm"]):
    import cclm
    from cclm.corpora import brat, docbin, formats, from_dict, jsonl, mpqa, pieces, read_corpus, spreadsheet
    from cclm.corpora.builder import Skipped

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


def read_text(content: bytes) -> list:
    return list(formats.parse("file", content.decode(errors="replace"), "", Skipped()))


def read_brat(content: bytes) -> list:
    return [brat.read("file", "a", TEXT, content.decode(errors="replace"), Skipped())]


def read_mpqa(content: bytes) -> list:
    tree = {mpqa.DOCUMENTS: b"d", "docs/d": TEXT.encode(), "man_anns/d/gatesentences.mpqa.2.0": b""}
    return list(mpqa.read("file", {**tree, "man_anns/d/gateman.mpqa.lre.2.0": content}, Skipped()))


def read_docbin(content: bytes) -> list:
    return list(docbin.read("file", zlib.compress(content), ""))


def read_archive(content: bytes) -> list:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.zip" if content.startswith(b"PK") else "a.tar")
        path.write_bytes(content)
        return read_corpus(path)


READERS = [read_text, read_brat, read_mpqa, read_docbin, read_archive]


def samples() -> list[bytes]:
    texts = [orjson.dumps(record) for record in RECORDS]
    texts += [b"-DOCSTART- O\n\na NN B-x\nb NN L-x\n", b"a b####[([0], [1], 'POS')]"]
    texts += [b"# text = a b\n1 a a X X _ 2 x _ _\n2 b b X X _ 0 x _ _\n"]
    annotations = "T1\tx 0 3;6 11\tZoë loves\nT2\ty 13 16\nR1\tr Arg1:T1 Arg2:E1\nE1\ty:T2 a:T1\nA1\tk T1 v"
    docbin.write([from_dict(RECORDS[0])], docs := io.BytesIO())
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as target:
        Path(source, "a.jsonl").write_bytes(texts[0])
        archives = [shutil.make_archive(f"{target}/a", kind, source) for kind in ("zip", "gztar", "xztar")]
        packed = [Path(archive).read_bytes() for archive in archives]
    groups = texts, [annotations.encode()], [MARKS.encode()], [zlib.decompress(docs.getvalue())], packed
    return [bytes([reader]) + content for reader, group in enumerate(groups) for content in group]


def run(data: bytes) -> None:
    try:
        sentences = READERS[data[0] % len(READERS)](data[1:]) if data else []
        pieces.join(sentences)
    except cclm.Error:
        return
    spreadsheet.write(sentences, io.BytesIO())
    jsonl.write(sentences, lines := io.BytesIO())
    again = [from_dict(orjson.loads(line)) for line in lines.getvalue().splitlines()]
    assert [(each.text, each.tokens, len(each.spans)) for each in again] == [
        (each.text, each.tokens, len(each.spans)) for each in sentences
    ]


logging.disable()
if not any(Path(sys.argv[1]).iterdir()):
    for number, sample in enumerate(samples()):
        Path(sys.argv[1], str(number)).write_bytes(sample)
atheris.Setup(sys.argv, run)
atheris.Fuzz()
