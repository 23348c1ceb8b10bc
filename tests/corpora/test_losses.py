"""What goes in comes out, or the notice counts it."""

import csv
import gzip
import json
import logging
import re
import tempfile
import zipfile
from collections import Counter
from logging.handlers import BufferingHandler
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cclm import Error
from cclm.corpora import Relation, Sentence, Span, opinions, read_corpus, write_corpus

TEXT = "The kiln fires clay."
quickly = settings(max_examples=40, derandomize=True, deadline=None)


def noticed(action, *arguments):
    """The result, and the notice's counts by what they count."""
    logger, handler = logging.getLogger("cclm"), BufferingHandler(100)
    logger.addHandler(handler)
    try:
        result = action(*arguments)
    finally:
        logger.removeHandler(handler)
    lines = re.findall(
        r"^  (\d+) (.*)", "\n".join(each.getMessage() for each in handler.buffer), re.MULTILINE
    )
    return result, Counter({what: int(count) for count, what in lines})


def read(contents):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in contents.items():
            Path(folder, name).write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )
        return noticed(read_corpus, folder)


def total(notice, *starts):
    return sum(count for what, count in notice.items() if what.startswith(starts))


def marked(sentence):
    return [(span.label, sentence.text_of(span), span.extra) for span in sentence.spans]


def linked(sentence):
    return [(sentence.text_of(a), label, sentence.text_of(b)) for a, label, b in sentence.links()]


@st.composite
def annotations(draw):
    """Words, spans over them, and relations. Any may repeat, and a word or a span may be empty."""
    words = ["Ab", *draw(st.lists(st.sampled_from(["Ab", "é\U0001f600", "c", ""]), max_size=4))]
    edges = st.lists(st.integers(0, len(words)), min_size=2, max_size=2).map(sorted)
    spans = [(*each, draw(st.sampled_from("xy"))) for each in draw(st.lists(edges, min_size=1, max_size=4))]
    position = st.integers(0, len(spans) - 1)
    return words, spans, draw(st.lists(st.tuples(position, position), max_size=4))


def in_characters(words, spans):
    def length(count):
        return len("".join(f"{word} " for word in words[:count] if word))

    text = " ".join(filter(None, words))
    parts = [(min(length(a), len(text)), length(b) - 1, label) for a, b, label in spans]
    return text, [(a, max(a, b), label) for a, b, label in parts]


def as_brat(words, spans, relations):
    text, spans = in_characters(words, spans)
    lines = [f"T{k}\t{label} {a} {b}\t{text[a:b]}" for k, (a, b, label) in enumerate(spans)]
    lines += [f"R{k}\tr Arg1:T{a} Arg2:T{b}" for k, (a, b) in enumerate(relations)]
    return {"a.txt": text, "a.ann": "\n".join(lines)}


def as_doccano(words, spans, relations):
    text, spans = in_characters(words, spans)
    entities = [
        {"id": k, "start_offset": a, "end_offset": b, "label": z} for k, (a, b, z) in enumerate(spans)
    ]
    links = [{"from_id": a, "to_id": b, "type": "r"} for a, b in relations]
    return {"a.jsonl": {"id": 1, "text": text, "entities": entities, "relations": links}}


def region(id, start, end, quote, tag="text", **value):
    return {
        "id": id,
        "to_name": tag,
        "from_name": "f",
        "value": {"start": start, "end": end, "text": quote, **value},
    }


def task(id, data, *results):
    return {"id": id, "data": data, "annotations": [{"result": results}]}


def as_label_studio(words, spans, relations):
    text, spans = in_characters(words, spans)
    results = [region(k, a, b, text[a:b], labels=[label]) for k, (a, b, label) in enumerate(spans)]
    results += [{"type": "relation", "from_id": a, "to_id": b, "labels": ["r"]} for a, b in relations]
    return {"a.json": [task(1, {"text": text}, *results)]}


def as_prodigy(words, spans, relations):
    text, spans = in_characters(words, spans)
    spans = [{"start": a, "end": b, "label": label} for a, b, label in spans]
    links = [{"head_span": spans[a], "child_span": spans[b], "label": "r"} for a, b in relations]
    return {"a.jsonl": {"text": text, "spans": spans, "relations": links, "answer": "accept"}}


def as_spert(words, spans, relations):
    entities = [{"start": a, "end": b, "type": label} for a, b, label in spans]
    links = [{"head": a, "tail": b, "type": "r"} for a, b in relations]
    return {"a.json": [{"tokens": words, "entities": entities, "relations": links}]}


@quickly
@pytest.mark.parametrize("export", [as_brat, as_doccano, as_label_studio, as_prodigy, as_spert])
@given(annotations())
def test_readers_count_spans_and_relations(export, drawn):
    words, spans, relations = drawn
    (sentence,), notice = read(export(*drawn))
    quotes = [" ".join(filter(None, words[a:b])) for a, b, _ in spans]
    assert sorted(map(sentence.text_of, sentence.spans)) == sorted(filter(None, quotes))
    assert len(spans) == len(sentence.spans) + total(notice, "spans")
    assert len(relations) == len(sentence.relations) + total(notice, "relations")


@quickly
@pytest.mark.parametrize("aste", [True, False], ids=["aste", "orl"])
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.booleans()), max_size=5))
def test_readers_of_rows_count_relations(aste, rows):
    triplets = [([a], [b], "POS" if kind else "NEG") for a, b, kind in rows]
    orl = {"sentences": ["a", "", "c"], "orl": [[a, a, b, b, "AGENT" if k else "TARGET"] for a, b, k in rows]}
    (sentence,), notice = read({"a_triplets.txt": f"a b c####{triplets}"} if aste else {"a.json": orl})
    assert len(rows) == len(sentence.relations) + total(notice, "relations")
    assert len(set(sentence.spans)) == len(sentence.spans)


@quickly
@pytest.mark.parametrize("row", ["{1}\t{2}", "{1} {2}", "{0}\t{1}\t_\t_\t_\t_\t{3}\tx\t_\t_"])
@given(st.lists(st.tuples(st.sampled_from(["a", "1\xa00", ""]), st.sampled_from(["O", "S-x"])), max_size=5))
def test_readers_of_columns_count_words_and_spans(row, rows):
    rows = [("b", "O"), *rows]
    lines = [row.format(number, word, tag, number - 1) for number, (word, tag) in enumerate(rows, 1)]
    (sentence,), notice = read({"a.conll": "\n".join(lines)})
    assert list(map(sentence.text_of, sentence.tokens)) == [word for word, _ in rows if word]
    assert len(rows) == len(sentence.tokens) + total(notice, "blank words", "words")
    assert "\n".join(lines).count("S-x") == len(sentence.spans) + total(notice, "spans")


PARTS = [[["a"], ["0:1"]], [["a b c"], ["0:5"]], [["a", "c"], ["0:1", "4:5"]], [[], []]]


@quickly
@given(st.lists(st.tuples(*[st.sampled_from(PARTS)] * 3, st.sampled_from(["Positive", None])), max_size=9))
def test_semeval_tuples_come_back(tuples):
    keys = "Source", "Target", "Polar_expression", "Polarity"
    listed = [{**dict(zip(keys, each)), "Intensity": None, "Type": "E"} for each in tuples]
    corpus, notice = read({"a.json": [{"sent_id": "s", "text": "a b c", "opinions": listed}]})
    with tempfile.TemporaryDirectory() as folder:
        assert noticed(write_corpus, corpus, f"{folder}/b.json", "semeval") == (None, {})
        written = json.loads(Path(folder, "b.json").read_bytes())[0]["opinions"]
    assert len(listed) == len(written) + total(notice, "opinions")
    assert set(map(repr, written)) == {repr(each) for each in listed if each["Polar_expression"][1]}


@st.composite
def sentences(draw):
    text = "Ab  é\U0001f600\r\nc\u2028d"
    labels = st.sampled_from(["opinion", "target", "Raw stuff", "a:b", "_x0020_", "é"])
    extras = st.sampled_from(
        [{}, {"k": "a b"}, {"k": True}, {"k": 3}, {"note": "Is it?"}, {"score": 0.12345}]
    )
    places = st.sampled_from([(0, 2), (0, 6), (2, 4), (4, 11), (1, 2)])
    spans = [Span(*at, draw(labels), draw(extras)) for at in draw(st.lists(places, min_size=1, max_size=4))]
    ends = st.lists(st.tuples(*[st.integers(0, len(spans) - 1)] * 2), max_size=3)
    return Sentence(
        "s", text, tuple(spans), tuple(Relation(*at, draw(labels), draw(extras)) for at in draw(ends))
    )


@quickly
@pytest.mark.parametrize("name", ["a.jsonl", "a/", "a.ann", "a.spacy"])
@given(sentences())
def test_writers_count_what_cannot_be_read_back(name, sentence):
    with tempfile.TemporaryDirectory() as folder:
        _, notice = noticed(write_corpus, [sentence], f"{folder}/{name}")
        (again,), unread = noticed(read_corpus, f"{folder}/{name}")
    assert not unread
    for kind in "spans", "relations":
        before, after = getattr(sentence, kind), getattr(again, kind)
        assert len(before) == len(after) + total(notice, kind)
        assert not Counter(each.label for each in after) - Counter(each.label for each in before)
        if len(before) == len(after):
            lost = sum(count for what, count in notice.items() if what.endswith(f"on {kind}"))
            kept = Counter(pair for each in after for pair in each.extra.items())
            assert (Counter(pair for each in before for pair in each.extra.items()) - kept).total() == lost


@quickly
@given(sentences())
def test_csv_and_semeval_count_what_they_have_no_place_for(sentence):
    children = {each.child for each in sentence.relations} - {each.head for each in sentence.relations}
    with tempfile.TemporaryDirectory() as folder:
        _, notice = noticed(write_corpus, [sentence], f"{folder}/a.csv")
        with Path(folder, "a.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        assert len(sentence.spans) == len(rows) + len(children) + total(notice, "spans")
        _, notice = noticed(write_corpus, [sentence], f"{folder}/a.json", "semeval")
        written = json.loads(Path(folder, "a.json").read_bytes())[0]["opinions"]
    assert len(sentence.relations) == sum(bool(each["Target"][1]) for each in written) + total(
        notice, "relations"
    )


def test_brat_events_roles_notes_and_gaps():
    lines = ["T1\tHeat 9 14\tfires", "T2\tx 4 8\tkiln", "T3\tx 0 3;15 19\tThe clay", "A2\tSure T1"]
    lines += ["E1\tHeat:T1 ARG0:T2 ARG2:T3", "E2\tHeat:T1 Theme:T2 Theme2:T3", "A1\tNot E2"]
    lines += [
        "R1\tr Arg1:T2 Arg2:T3",
        "A3\tk R1 v",
        "#1\tAnnotatorNotes T2\tgas or  coal?",
        "N1\tRef T2 w:1\tk",
    ]
    (sentence,), notice = read({"a.txt": TEXT, "a.ann": "\n".join(lines)})
    assert marked(sentence) == [
        ("x", "The kiln fires clay", {"gaps": [[3, 15]]}),
        ("x", "kiln", {"note": "gas or  coal?"}),
        ("Heat", "fires", {"Sure": True}),
        ("Heat", "fires", {"Sure": True, "Not": True}),
    ]
    assert sentence.relations == (
        Relation(1, 0, "r", {"k": "v"}),
        *(Relation(2, 0, "ARG2"), Relation(2, 1, "ARG0"), Relation(3, 0, "Theme"), Relation(3, 1, "Theme")),
    )
    assert notice == {"equivalences and normalisations": 1}


def test_brat_counts_the_byte_order_mark_of_the_text_beside(tmp_path):
    (tmp_path / "a.txt").write_text(TEXT, "utf-8-sig")
    write_corpus([Sentence("a", TEXT, (Span(4, 19, "a b", {"gaps": [[4, 11]]}),))], tmp_path / "a.ann")
    assert (tmp_path / "a.ann").read_text() == "T1\ta_x0020_b 5 9;16 20\tkiln clay\n"


def test_label_studio_finds_each_field_and_keeps_answers():
    data = {"q": TEXT, "a": "A potter.", "url": "https://example.org/a/long/address"}
    results = [
        region("k", 4, 8, "kiln", "one", labels=["Tool"]),
        region("k", 4, 8, "kiln", "one", choices=["hot"]),
    ]
    results += [
        region("p", 2, 8, "potter", "two", taxonomy=[["Job", "Craft"]]),
        region("c", 15, 19, "clay", "one"),
    ]
    results += [{"type": "relation", "from_id": "k", "to_id": "c"}, region("h", "/p[1]", "/p[1]", "kiln")]
    found, notice = read({"a.json": [task(1, data, *results), task(2, {**data, "q": "No."})]})
    assert [(each.id, each.doc, each.text) for each in found] == [
        *(("1-q", "1", TEXT), ("1-a", "1", "A potter."), ("2-q", "2", "No."), ("2-a", "2", "A potter."))
    ]
    assert marked(found[0]) == [("Tool", "kiln", {"f": "hot"})]
    assert (found[1].spans[0].label, found[1].extra) == ("Job/Craft", {"url": data["url"]})
    assert (total(notice, "regions"), total(notice, "relations")) == (2, 1)
    with pytest.raises(Error, match="any of q, a, url may be the text"):
        read({"a.json": [task(2, data)]})


def test_copies_of_a_text_are_one_text(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, spans in ("admin", []), ("bo", [[4, 8, "Tool"]]), ("zed", []):
            archive.writestr(f"{name}.jsonl", json.dumps({"id": 1, "text": TEXT, "label": spans}))
    (sentence,), notice = noticed(read_corpus, tmp_path / "a.zip")
    assert (marked(sentence), notice) == ([("Tool", "kiln", {})], {"further copies of one text": 2})
    first = {"id": 1, "s": TEXT, "annotation_id": 1, "created_at": "2026-03-01T09:00:00.000000Z"}
    label = [{"start": 4, "end": 8, "text": "kiln", "labels": ["Tool"]}]
    found, notice = read(
        {"a.json": [{**first, "l": label}, first, {**first, "id": 2, "s": "No."}, {"s": "New."}]}
    )
    assert [(each.text, len(each.spans)) for each in found] == [(TEXT, 1), ("No.", 0)]
    assert notice == {"further copies of one text": 1, "tasks that nobody has annotated": 1}


@pytest.mark.parametrize("comment", ["# text = L'eau du à.\n", ""])
def test_conllu_keeps_its_spelling(comment):
    rows = [("1", "L'", 2), ("2", "eau", 0), ("3-4", "du", "_"), ("3", "de", 6), ("4", "le", 6)]
    rows += [("5-6", "à", "_"), ("5", "a", 6), ("6", "a", 2), ("7", ".", 2)]
    misc = {"1": "SpaceAfter=No", "5-6": "SpaceAfter=No"}
    lines = [f"{n}\t{word}\t_\t_\t_\t_\t{head}\t_\t_\t{misc.get(n, '_')}" for n, word, head in rows]
    (sentence,), notice = read({"a.conllu": comment + "\n".join(lines)})
    assert (sentence.text, total(notice, "words")) == ("L'eau du à.", 1)
    assert [(sentence.text_of(each), each.head) for each in sentence.tokens] == [
        (word, 1) for word in ("L'", "eau", "d", "u", "à", ".")
    ]


def test_bmes_and_a_first_word_that_is_a_number():
    found, _ = read({"train.txt": "1 CD O\n\nbig JJ B-Tool\ngas NN M-Tool\nkiln NN E-Tool"})
    assert (found[0].text, marked(found[1])) == ("1", [("Tool", "big gas kiln", {})])


def test_offsets_that_disagree_with_their_quotation():
    listed = [{"Polar_expression": [["fires"], ["4:9"]], "Target": [["pots"], ["15:19"]]}]
    (sentence,), notice = read({"a.json": [{"sent_id": "s", "text": TEXT, "opinions": listed}]})
    assert (linked(sentence), sorted(notice.values())) == ([("fires", "target", "clay")], [1, 1])
    assert len(list(opinions(sentence))) == 1
    _, notice = read(
        {"a.jsonl": {"text": TEXT, "spans": [{"start": 0, "end": 3, "label": "x", "text": "kiln"}]}}
    )
    assert total(notice, "quotations") == 1


@pytest.mark.parametrize("tool", ["brat", "Label Studio"])
def test_a_quotation_that_fits_no_counting_costs_only_its_span(tool):
    spans = [(4, 8, "kiln"), (0, 5, "fires"), (15, 19, "pots"), (0, 1, "i"), (40, 44, "clay")]
    lines = [f"T{n}\tThing {start} {end}\t{quote}" for n, (start, end, quote) in enumerate(spans)]
    lines += ["R1\tr Arg1:T0 Arg2:T1", "R2\tr Arg1:T0 Arg2:T2"]
    results = [
        {"id": n, "type": "labels", "value": {"start": start, "end": end, "text": quote, "labels": ["Thing"]}}
        for n, (start, end, quote) in enumerate(spans)
    ]
    results += [{"type": "relation", "from_id": 0, "to_id": n, "labels": ["r"]} for n in (1, 2)]
    task = {"id": 1, "data": {"text": TEXT}, "annotations": [{"result": results}]}
    contents = {"a.txt": TEXT, "a.ann": "\n".join(lines)} if tool == "brat" else {"a.json": [task]}
    (sentence,), notice = read(contents)
    assert [sentence.text_of(span) for span in sentence.spans] == ["kiln", "fires", "clay"]
    assert linked(sentence) == [("kiln", "r", "fires")]
    assert [total(notice, each) for each in ("offsets", "spans", "relations")] == [2, 2, 1]
    assert any(re.search(r"^spans.*first at .*(a\.ann:3|a\.json: record 1)", what) for what in notice)


def test_a_folder_reads_packed_files_and_counts_the_rest(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b'{"text": "a"}'))
    (tmp_path / "b.xml").write_text("<a/>")
    assert noticed(read_corpus, tmp_path) == ([Sentence("1", "a")], {"other files that end in '.xml'": 1})
    with pytest.raises(Error, match="names a folder"):
        write_corpus([], f"{tmp_path}/review/", "csv")


def test_semeval_keeps_line_breaks_and_documents(tmp_path):
    sentence = Sentence("a:1", "One\ntwo", doc="d", extra={"stars": 4})
    write_corpus([sentence], tmp_path / "a.json", "semeval")
    assert read_corpus(tmp_path / "a.json") == [sentence]
