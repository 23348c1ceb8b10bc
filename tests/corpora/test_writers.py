import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest
import spacy
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin

from cclm import Error
from cclm.cli import main
from cclm.corpora import Relation, Sentence, Span, Token, read_corpus, segmentation, write_corpus

SENTENCE = Sentence(
    "s1",
    " Zoë\U0001f600  really\r\nloves tea. ",
    (Span(1, 4, "holder"), Span(7, 20, "opinion", {"polarity": "positive"}), Span(21, 24, "target")),
    (Relation(1, 0, "holder"), Relation(1, 2, "target")),
    doc="s1",
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.spacy", "brat/", "s1.ann"])
def test_round_trip(name):
    write_corpus([SENTENCE], name)
    assert [replace(each, tokens=()) for each in read_corpus(name)] == [SENTENCE]


def test_docbin_keeps_a_parse_and_opens_in_spacy():
    tokens = Token(0, 2, "PRP", "PRON", "we", 1, "nsubj"), Token(4, 7, "VBP", "VERB", "win", 1, "ROOT")
    spans = Span(0, 2, "holder"), Span(4, 7, "opinion", {"score": 0.5})
    sentence = Sentence(
        3, "We\n win", spans, (Relation(1, 0, "holder", {"score": 1.5}),), tokens, extra={"a": 1}
    )
    write_corpus([sentence], "a.spacy")
    assert read_corpus("a.spacy") == [sentence]
    (doc,) = DocBin().from_disk("a.spacy").get_docs(spacy.blank("en").vocab)
    assert [(each.text, each.label_) for each in doc.spans["sc"]] == [("We", "holder"), ("win", "opinion")]
    assert (doc.text, doc[0].head.text, len(doc.ents)) == (sentence.text, "win", 2)


def test_docbin_made_by_spacy():
    doc = Doc(
        spacy.blank("en").vocab,
        ["Ann", "Lee", "likes", "tea"],
        ents=["B-holder", "I-holder", "B-opinion", "O"],
    )
    doc.user_data["._.", "rel", None, None] = {(2, 0): {"holder": 1.0, "target": 0.0}}
    DocBin(docs=[doc], store_user_data=True).to_disk("a.spacy")
    (sentence,) = read_corpus("a.spacy")
    assert list(sentence.links()) == [(Span(8, 13, "opinion"), "holder", Span(0, 7, "holder"))]


def test_csv_has_one_opinion_a_row_and_no_formula():
    spans = (
        Span(0, 4, "opinion", {"score": -0.5}),
        Span(5, 7, "target"),
        Span(8, 10, "target"),
        Span(8, 10, "holder"),
    )
    hostile = Sentence("+1", '=1+1 @a -b;"', spans, (Relation(0, 1, "target"), Relation(0, 2, "target")))
    write_corpus([SENTENCE, hostile, Sentence("none", "Nothing.")], "a.csv")
    with Path("a.csv").open(encoding="utf-8-sig", newline="") as file:
        first, second = csv.DictReader(file)
    assert [first[key] for key in ("holder", "opinion", "target", "text")] == [
        "Zoë",
        "really\r\nloves",
        "tea",
        SENTENCE.text,
    ]
    assert [second[key] for key in ("id", "opinion", "target", "score")] == [
        "'+1",
        "'=1+1",
        "'@a | -b",
        "-0.5",
    ]


def test_csv_of_other_labels_keeps_those_of_linked_spans():
    spans = Span(0, 1, "drug"), Span(2, 3, "target"), Span(4, 5, "gene"), Span(6, 7, "target")
    links = Relation(0, 1, "binds"), Relation(0, 2, "binds")
    write_corpus([Sentence("1", "a b c d", spans, links)], "a.csv")
    rows = csv.DictReader(Path("a.csv").read_text("utf-8-sig").splitlines())
    assert [[row[key] for key in ("span", "label", "binds", "binds label")] for row in rows] == [
        ["a", "drug", "b | c", "target | gene"],
        ["d", "target", "", ""],
    ]


def test_a_name_that_promises_another_format_is_refused():
    with pytest.raises(Error, match=r"JSON Lines, not \.ods"):
        write_corpus([SENTENCE], "a.ods")
    write_corpus([SENTENCE], "a.xlsx", "jsonl")
    assert read_corpus("a.xlsx") == [SENTENCE]


def test_brat_never_replaces_what_a_person_may_have_written():
    write_corpus([replace(SENTENCE, id="../a"), replace(SENTENCE, id="../A")], "out/")
    assert sorted(path.name for path in Path("out").glob("*.ann")) == ["___A-2.ann", "___a.ann"]
    with pytest.raises(Error, match="may hold corrections"):
        write_corpus([SENTENCE], "out/")
    Path("notes.txt").write_text("my notes")
    with pytest.raises(Error, match="exists with another text"):
        write_corpus([SENTENCE], "notes.ann")
    assert (Path("notes.txt").read_text(), Path("notes.ann").exists()) == ("my notes", False)


def test_split_spares_abbreviations_and_relations():
    text = 'Mr. Li came. "He sat." It rained. He hated it.'
    whole = Sentence(
        "d", text, (Span(23, 32, "target"), Span(37, 42, "opinion")), (Relation(1, 0, "target"),)
    )
    assert [(each.id, each.doc, each.text, each.extra["offset"]) for each in segmentation.split([whole])] == [
        ("d:1", "d", "Mr. Li came.", 0),
        ("d:2", "d", '"He sat."', 13),
        ("d:3", "d", "It rained. He hated it.", 23),
    ]


@st.composite
def annotated(draw):
    text = "".join(
        draw(st.lists(st.sampled_from(["Ab", "é\U0001f600", ". ", " ", "\r\n", "\n\n", '"']), min_size=1))
    )
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    spans = tuple(
        Span(start, end, f"x{k}") for k, (start, end) in enumerate(draw(st.lists(edges, max_size=3)))
    )
    return Sentence("d", text, spans, (Relation(0, 1, "r"),) if len(spans) > 1 else ())


@settings(max_examples=150, derandomize=True, deadline=None)
@given(annotated())
def test_join_undoes_split(whole):
    (joined,) = segmentation.join(segmentation.split([whole]))
    assert segmentation.same_text(joined.text, whole.text)
    assert (set(joined.spans), set(joined.links())) == (set(whole.spans), set(whole.links()))


def convert(*arguments):
    return CliRunner().invoke(main, ["convert", *arguments], catch_exceptions=False)


@pytest.mark.parametrize(
    "names, ids",
    [
        (["a.jsonl"], ["1"]),
        (["in/a.jsonl", "in/b.jsonl"], ["a-1", "b-1"]),
        (["in/en/a.jsonl", "in/es/a.jsonl"], ["en/a-1", "es/a-1"]),
        (["a.jsonl", "a.json"], ["a.jsonl-1", "a.json-1"]),
    ],
)
def test_convert_keeps_apart_the_numbers_of_several_corpora(names, ids):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"text": "Fine."}')
    assert [json.loads(line)["id"] for line in convert(*names).stdout.splitlines()] == ids


def test_convert_picks_documents_and_renames():
    write_corpus([replace(SENTENCE, id=doc, doc=doc) for doc in ("news/1", "news/2", "news/3")], "a.jsonl")
    Path("one").write_text("news/1\n")
    Path("two").write_text("news/1\r\nnews/2")

    def ids(*options):
        return [json.loads(line)["id"] for line in convert("a.jsonl", *options).stdout.splitlines()]

    assert ids("--except", "one") == ["news/2", "news/3"]
    assert ids("--only", "two", "--except", "one") == ["news/2"]
    assert convert("a.jsonl", "--rename", "target=aspect").stdout.count('"aspect"') == 6
    assert "did you mean 'target'" in convert("a.jsonl", "--rename", "Target=x").stderr
    refused = convert("a.jsonl", "--only", "one", "-o", "a.jsonl")
    assert (refused.exit_code, len(read_corpus("a.jsonl"))) == (2, 3)
