"""A made-up document in MPQA's layout, with the faults that the real ones have."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cclm import Error
from cclm.corpora import read_corpus
from tests.corpora.test_losses import noticed, quickly, total

FIRST, SECOND = "Café owner Renée is glad because Bo loves tea.", "Ann and Bo agree."
TEXT = f"\t\n{FIRST} {SECOND}\n"
MARKS = [
    ("Café owner Renée", "agent", 'id="renee" nested-source="w, renee"'),
    ("is glad", "direct-subjective", 'nested-source="w,renee" attitude-link="a1, a9" polarity="positive"'),
    ("is glad", "attitude", 'id="a1" target-link="t1"'),
    ("Bo loves tea", "target", 'id="t1"'),
    ("Bo", "agent", 'id="bo"'),
    ("loves ", "direct-subjective", 'nested-source="w, bo" attitude-link="a2"'),
    ("loves", "attitude", 'id="a2" target-link="t2"'),
    ("tea", "target", 'id="t2"'),
    ("Ann", "direct-subjective", 'implicit="true" nested-source="w"'),
    ("Ann and Bo", "agent", 'nested-source="w, both"'),
    ("agree", "direct-subjective", 'nested-source="w, both" attitude-link="a2"'),
    ("agree", "attitude", 'id="a2" target-link="t1, none"'),
    ("", "direct-subjective", ""),
]


def write_mpqa(root, doc="news/1", measure=lambda text: len(text.encode()), text=TEXT, shift=0, marks=MARKS):
    def lines(marks):
        for words, kind, attributes in marks:
            start = measure(text[: text.index(words)]) + shift
            yield f"0\t{start},{start + measure(words)}\tstring\tGATE_{kind}\t {attributes}\n"

    sentences = [(words, "sentence", "") for words in (SECOND, "Café", FIRST)]
    contents = {
        "doclist.attitudeSubset": f"{doc}\nula/other\n",
        "doclist.ula-luSubset": "ula/other\n",
        f"docs/{doc}": text,
        f"man_anns/{doc}/gateman.mpqa.lre.2.0": "# a note\n" + "".join(lines(marks)),
        f"man_anns/{doc}/gatesentences.mpqa.2.0": "".join(lines(sentences)),
    }
    for name, content in contents.items():
        (root / "database" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "database" / name).write_bytes(content.encode())


def links(sentence):
    return [
        (sentence.text_of(head), label, sentence.text_of(child)) for head, label, child in sentence.links()
    ]


@pytest.mark.parametrize(
    "oddity",
    [{}, {"measure": len}, {"doc": "xbank/wsj_0583", "measure": len, "text": " " * 2300 + TEXT, "shift": 3}],
)
def test_opinions_holders_and_targets(tmp_path, caplog, oddity):
    write_mpqa(tmp_path, **oddity)
    first, second = read_corpus(tmp_path)
    doc = oddity.get("doc", "news/1")
    assert [(each.id, each.doc, each.text) for each in (first, second)] == [
        (f"{doc}:1", doc, FIRST),
        (f"{doc}:2", doc, SECOND),
    ]
    assert links(first) == [
        ("is glad", "holder", "Café owner Renée"),
        ("loves", "holder", "Bo"),
        ("loves", "target", "tea"),
    ]
    assert links(second) == [("agree", "holder", "Ann and Bo")]
    assert [len(first.spans), len(second.spans), first.spans[1].extra] == [5, 2, {"polarity": "positive"}]
    for report in (
        "2 implicit",
        "1 links to an id",
        "1 relations that contain",
        "1 targets that",
        "1 sentences",
    ):
        assert report in caplog.text


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_an_archive_reads_as_its_folder(tmp_path, kind):
    write_mpqa(tmp_path)
    archive = shutil.make_archive(str(tmp_path / "mpqa"), kind, tmp_path, "database")
    assert read_corpus(archive) == read_corpus(tmp_path / "database")


def test_a_missing_file_is_named(tmp_path):
    write_mpqa(tmp_path)
    (tmp_path / "database/docs/news/1").unlink()
    with pytest.raises(Error, match="database/docs/news/1 is missing"):
        read_corpus(tmp_path)


@quickly
@given(st.lists(st.sampled_from([*MARKS, ("Afterword", "direct-subjective", "")]), max_size=20))
def test_each_expression_is_read_or_counted(marks):
    with tempfile.TemporaryDirectory() as folder:
        write_mpqa(Path(folder), text=f"{TEXT}Afterword", marks=marks)
        sentences, notice = noticed(read_corpus, folder)
    found = sum(span.label == "opinion" for sentence in sentences for span in sentence.spans)
    written = sum(kind == "direct-subjective" for _, kind, _ in marks)
    assert written == found + total(notice, "expressions", "implicit or empty expressions")
