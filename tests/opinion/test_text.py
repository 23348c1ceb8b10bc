"""Plain text in, and the terminal's view out."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cclm
from cclm.corpora import Relation, Sentence, Span
from cclm.tasks.opinion import OpinionTask
from cclm.text import reading
from cclm.text.brackets import bracketed

BITS = ["Yes", "no", ".", "! ", " ", "\n", "\r\n", "\r\n\r\n", "\t", "\U0001f600", '"', "\u2028", "\xa0"]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(BITS), max_size=30).map("".join), st.sampled_from([5, 10**5]))
def test_sentences_lie_at_their_offsets_and_cover_the_text(tmp_path_factory, text, held):
    path = tmp_path_factory.getbasetemp() / "text.txt"
    path.write_bytes(text.encode("utf-8-sig"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_HELD", held)
        sentences = list(reading.read_sentences(path))
    assert all(text.startswith(each.text, each.extra["offset"]) for each in sentences)
    assert "".join("".join(each.text.split()) for each in sentences) == "".join(text.split())


def test_a_folder_a_compressed_file_and_a_list(tmp_path):
    (tmp_path / "b.txt").write_text("Two\nlines. Three.\n\nA title")
    (tmp_path / "a.txt").write_text("an item with no full stop\n" * 100)
    (tmp_path / "c.txt.gz").write_bytes(gzip.compress(b"One."))
    expected = ["an item with no full stop"] * 100 + ["Two\nlines.", "Three.", "A title"]
    assert [each.text for each in reading.read_sentences(tmp_path)] == [*expected, "One."]
    assert [each.text for each in reading.read_sentences(tmp_path / "c.txt.gz")] == ["One."]


def test_other_encodings_are_refused(tmp_path):
    (tmp_path / "a.txt").write_bytes("Fine.\nCaf\xe9.".encode("latin-1"))
    with pytest.raises(cclm.Error, match=r"a\.txt:2: this is not UTF-8"):
        list(reading.read_sentences(tmp_path / "a.txt"))


def test_a_corpus_with_other_labels_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        '{"text": "Good", "spans": [{"start": 0, "end": 4, "label": "OPINION"}]}'
    )
    with pytest.raises(cclm.Error, match="no span is labelled 'opinion'; it has OPINION"):
        OpinionTask().read(tmp_path / "a.jsonl")


def test_the_view_keeps_text_as_text():
    spans = Span(0, 2, "holder", {"score": 0.9}), Span(3, 7, "opinion", {"score": 0.8})
    sentence = Sentence(1, "We like\r\n[red]\x1b[2J", spans, (Relation(1, 0, "holder", {"score": 0.5}),))
    assert bracketed(sentence).plain.splitlines() == [
        "[We] [like] [red]\\x1b[2J",
        "  opinion   like  (0.80)",
        "    holder  We  (0.90, link 0.50)",
    ]
