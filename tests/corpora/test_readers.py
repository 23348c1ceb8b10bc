"""Each tool's own layout of one sentence must read as the same sentence."""

import io
import json
import tarfile
import zipfile

import numpy as np
import pytest
import spacy
from spacy.tokens import DocBin

import cclm
from cclm import Error
from cclm.corpora import Token, from_dict, read_corpus
from cclm.corpora.formats import archives

TEXT = "\U0001f600 Zoë\r\nloves tea"
MARKED = [("holder", "Zoë"), ("opinion", "loves"), ("target", "tea")]
LINKED = [("loves", "holder", "Zoë"), ("loves", "target", "tea")]
CHARACTERS = [(2, 5), (7, 12), (13, 16)]
UTF16 = [(3, 6), (8, 13), (14, 17)]
ONE_BREAK = [(2, 5), (6, 11), (12, 15)]


def marked(sentence):
    return [(span.label, sentence.text_of(span)) for span in sentence.spans]


def linked(sentence):
    return [
        (sentence.text_of(head), label, sentence.text_of(child)) for head, label, child in sentence.links()
    ]


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return read_corpus(tmp_path / name)

    return read


def label_studio(offsets):
    regions = [
        {
            "id": label,
            "type": "labels",
            "value": {"start": start, "end": end, "text": words, "labels": [label]},
        }
        for (label, words), (start, end) in zip(MARKED, offsets)
    ]
    relations = [
        {
            "type": "relation",
            "from_id": "holder",
            "to_id": "opinion",
            "direction": "left",
            "labels": ["holder"],
        },
        {"type": "relation", "from_id": "opinion", "to_id": "target", "direction": "right"},
    ]
    choice = {"type": "choices", "value": {"choices": ["positive"]}}
    annotations = [{"was_cancelled": True, "result": []}, {"result": [*relations, choice, *regions]}]
    data = {"source": "a field that is longer than the review", "review": TEXT}
    return [{"id": 7, "data": data, "annotations": annotations}, {"id": 8, "data": data, "annotations": []}]


def doccano(offsets):
    entities = [
        {"id": 10 + k, "label": label, "start_offset": start, "end_offset": end}
        for k, ((label, _), (start, end)) in enumerate(zip(MARKED, offsets))
    ]
    relations = [
        {"from_id": 11, "to_id": 10, "type": "holder"},
        {"from_id": 11, "to_id": 12, "type": "target"},
    ]
    return {"id": 7, "text": TEXT, "entities": entities, "relations": relations, "Comments": []}


@pytest.mark.parametrize("offsets", [CHARACTERS, UTF16, ONE_BREAK])
@pytest.mark.parametrize("export", [label_studio, doccano])
def test_exports_however_they_count(read, export, offsets):
    (sentence,) = read("export.json", export(offsets))
    assert (sentence.id, sentence.text, marked(sentence), linked(sentence)) == (7, TEXT, MARKED, LINKED)


def test_short_exports(read):
    regions = [
        {"start": a, "end": b, "text": w, "labels": [label]} for (label, w), (a, b) in zip(MARKED, UTF16)
    ]
    assert marked(*read("min.json", [{"text": TEXT, "id": 1, "label": regions}])) == MARKED
    triples = [[start, end, label] for (label, _), (start, end) in zip(MARKED, CHARACTERS)]
    assert marked(*read("doccano.jsonl", {"text": TEXT, "label": triples})) == MARKED


def test_prodigy_relations_count_tokens(read, caplog):
    spans = [{"start": a, "end": b, "label": label} for (label, _), (a, b) in zip(MARKED, CHARACTERS)]
    relations = [
        {"head": 2, "child": 1, "label": "holder"},
        {"head": 2, "child": 3, "label": "target", "head_span": spans[1], "child_span": spans[2]},
    ]
    tokens = [{"start": start, "end": end, "ws": True} for start, end in [(0, 1), *CHARACTERS]]
    task = {"text": TEXT, "spans": spans, "tokens": tokens, "relations": relations}
    lines = [json.dumps({**task, "answer": answer}) for answer in ("reject", "accept")]
    (sentence,) = read("prodigy.jsonl", "\n".join(lines))
    assert (marked(sentence), linked(sentence), len(sentence.tokens)) == (MARKED, LINKED, 4)
    assert "1 tasks that were rejected" in caplog.text


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_brat(tmp_path, read, mark):
    (tmp_path / "a b.txt").write_bytes((mark + TEXT).encode())
    lines = [
        f"T{k}\t{label} {start + len(mark)} {end + len(mark)}\t{words}"
        for k, ((label, words), (start, end)) in enumerate(zip(MARKED, CHARACTERS))
    ]
    rest = [
        "R1\tholder Arg1:E1 Arg2:T0\t",
        "E1\topinion:T1 target:T2",
        "A1\tpolarity E1 positive",
        "#1\tNote T1\thm",
    ]
    (sentence,) = read("a b.ann", "\r\n".join(rest + lines))
    assert (marked(sentence), linked(sentence), sentence.spans[1].extra) == (
        MARKED,
        LINKED,
        {"polarity": "positive", "note": "hm"},
    )
    assert read_corpus(tmp_path) == [sentence]
    assert read("a b.ann", "T1\tholder 2 5\tAnn")[0].spans == ()


@pytest.mark.parametrize(
    "tags", ["B-X I-X B-X O B-Y", "I-X I-X B-X O I-Y", "B-X L-X U-X O U-Y", "B-X E-X S-X O S-Y"]
)
@pytest.mark.parametrize(
    "row", ["{1} {2}", "{1}\t{2}\r", "{1} NN B-NP {2}", "{0}\t{1}\t{2}", "{1} -X- _ {2}"]
)
def test_conll_columns(read, tags, row):
    rows = [
        row.format(k, word, tag)
        for k, (word, tag) in enumerate(zip(["#", "b", "c", "d", "e"], tags.split()), 1)
    ]
    first, second = read("a.txt", "\n".join(["-DOCSTART- -X- O", "", *rows, "", "", *rows]))
    assert marked(first) == marked(second) == [("X", "# b"), ("X", "c"), ("Y", "e")]
    assert (first.doc, first.tokens[0].tag) == ("doc1", "NN" if "NN" in row else None)


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_line_ends(read, end):
    for content in "-DOCSTART- O\n\na B-X\n\nb O\n", "a####[]\nb####[]", '{"text": "a"}\n{"text": "b"}':
        assert [each.text for each in read("a.txt", content.replace("\n", end))] == ["a", "b"]


def test_conllu(read):
    rows = ["1-2 Don't _ _ _ _ _ _ _ _", "1 Do do AUX VBP _ 3 aux _ _", "2 n't not PART RB _ 3 neg _ _"]
    rows += ["3 go go VERB VB _ 0 root _ _", "3.1 it _ _ _ _ _ _ _ _"]
    (sentence,) = read("a.conllu", "# sent_id = s\n# text = Don't go\n" + "\n".join(rows).replace(" ", "\t"))
    assert (sentence.id, sentence.text) == ("s", "Don't go")
    assert sentence.tokens[1:] == (
        Token(2, 5, "RB", "PART", "not", 2, "neg"),
        Token(6, 8, "VB", "VERB", "go", 2, "root"),
    )


def test_aste(read):
    first, second = read(
        "a.txt", "[ Sturdy , ugly ] lid hinge####[([5, 6], [1], 'POS'), ([5, 6], [3], 'NEG')]\nNo .####[]"
    )
    assert linked(first) == [("Sturdy", "target", "lid hinge"), ("ugly", "target", "lid hinge")]
    assert [each.extra["polarity"] for each in first.relations] == ["positive", "negative"]
    assert (len(first.spans), second.spans) == (3, ())


def test_semeval(read):
    opinion = {"Source": [["I"], ["0:1"]], "Target": [[], []], "Polarity": "Negative", "Intensity": None}
    opinion["Polar_expression"] = [["off", "put"], ["9:12", "2:5"]]
    (sentence,) = read("a.json", [{"sent_id": "r-12-3", "text": "I put it off", "opinions": [opinion]}])
    assert (linked(sentence), sentence.doc) == ([("put it off", "holder", "I")], "r-12")
    assert sentence.spans[1].extra == {"polarity": "negative", "gaps": [[3, 7]]}


LINE = {
    "id": 3,
    "doc": "d",
    "text": "We like",
    "spans": [
        {"start": 0, "end": 2, "label": "holder"},
        {"start": 3, "end": 7, "label": "opinion", "score": 0.5},
    ],
    "relations": [{"head": 1, "child": 0, "label": "holder", "polarity": None}],
    "tokens": [{"start": 0, "end": 2, "tag": "PRP", "head": 1}, {"start": 3, "end": 7}],
    "label": "positive",
    "meta": {"a": [1]},
}


def test_unknown_keys_survive(read):
    line = json.dumps(LINE)
    assert [each.to_dict() for each in read("a.jsonl", f"\ufeff{line}\r\n\r\n\t{line}")] == [LINE, LINE]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": None}, '"text" must be text, not None'),
        ({"spans": [{"start": 3, "end": 8, "label": "x"}]}, r"spans\[0\]: start 3 and end 8 .* 7 characters"),
        ({"spans": [{"start": True, "end": 2, "label": "x"}]}, '"start" must be a whole number'),
        ({"spans": [{"start": 0, "end": 2}]}, '"label" is missing'),
        ({"spans": []}, r'relations\[0\]: "head" is 1, but there are 0 spans'),
        ({"tokens": ["We"]}, r"tokens\[0\] must be an object"),
        ({"tokens": [{"start": 0, "end": 4}, {"start": 3, "end": 7}]}, "before the previous token ends"),
        (
            {"tokens": [{"start": 0, "end": 2, "head": 1}, {"start": 3, "end": 7, "head": 0}]},
            "run in a circle",
        ),
    ],
)
def test_bad_lines(change, message):
    with pytest.raises(Error, match=f"^a:2: .*{message}"):
        from_dict({**LINE, **change}, "a:2")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "\nPlain words.", r"a\.txt:2: this is not a corpus"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', r"a\.jsonl:2:"),
        ("a.json", "[\n{]", r"a\.json:2:2: this is not valid JSON"),
        ("a.conll", "a O\nb", r"a\.conll:2: expected a word and"),
        ("a.txt", "a b####[([2], [0], 'POS')]", "there is no word 2"),
        ("a.zip", "PK", "cannot read this archive"),
        ("a.tar.gz", "x", "cannot read this archive"),
        ("a.spacy", "x", "not a spaCy DocBin"),
        ("a.ann", "", r"a\.txt: No such file"),
    ],
)
def test_bad_files(read, name, content, message):
    with pytest.raises(Error, match=message):
        read(name, content)


def test_archives_are_read_in_memory_up_to_a_limit(tmp_path, monkeypatch):
    line = json.dumps({"text": TEXT}).encode()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in "admin.jsonl", "b/other.jsonl", "__MACOSX/._admin.jsonl":
            archive.writestr(name, b"\xff" if "MAC" in name else line)
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("../admin.jsonl")
        member.size = len(line)
        archive.addfile(member, io.BytesIO(line))
    assert [each.id for each in read_corpus(tmp_path / "a.zip")] == ["admin-1", "b/other-1"]
    assert [each.text for each in read_corpus(tmp_path / "a.tgz")] == [TEXT]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tgz", "a.zip"]
    monkeypatch.setattr(archives, "MAX_BYTES", 10)
    with pytest.raises(Error, match="more than the limit"):
        read_corpus(tmp_path / "a.tgz")


def test_an_archive_with_an_absurd_header_is_named(tmp_path):
    record = b"99999999999999999999999 a=b\n"
    header = tarfile.TarInfo("a")
    header.type, header.size = tarfile.XHDTYPE, len(record)
    (tmp_path / "a.tar").write_bytes(header.tobuf() + record.ljust(2048, b"\0"))
    with pytest.raises(cclm.Error, match=r"a\.tar: cannot read this archive"):
        read_corpus(tmp_path / "a.tar")


def test_user_data_of_a_docbin_becomes_plain_json(tmp_path):
    doc = spacy.blank("en")("a b")
    doc.user_data["cclm"] = {"by number": {1: np.float32(0.5)}, "vector": np.arange(2)}
    DocBin(docs=[doc], store_user_data=True).to_disk(tmp_path / "a.spacy")
    assert read_corpus(tmp_path / "a.spacy")[0].extra == {"by number": {"1": 0.5}, "vector": [0, 1]}
