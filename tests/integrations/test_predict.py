"""`cclm predict` from the user's own files, and back to their tools."""

import csv
import gzip
import io
import json
import os
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from cclm.cli import main
from cclm.corpora import Sentence, Span, read_corpus
from cclm.model import Model, Recipe
from cclm.text.brackets import bracketed
from cclm.text.reading import read_sentences

TEXT = (
    "\r\n \U0001f600 The cafe\u0301 opened.\r\n\r\n"
    "\tZoë   condemned\r\nthe naïve plan. Critics praised the film.\r\n"
)
OPINIONS = [(TEXT.index(word), TEXT.index(word) + len(word)) for word in ("condemned", "praised")]


def run(*arguments, **options):
    return CliRunner().invoke(main, ["predict", *map(str, arguments)], catch_exceptions=False, **options)


@pytest.fixture
def texts(tmp_path, monkeypatch):
    pytest.importorskip("en_core_web_sm")
    monkeypatch.chdir(tmp_path)
    Path("my texts").mkdir()
    Path("my texts/é.txt").write_bytes(TEXT.encode("utf-8-sig"))
    Path("my texts/._é.txt").write_bytes(b"\0\5\xb0")
    return "my texts"


@pytest.mark.parametrize("source", ["my texts", "my texts/é.txt", "-"])
@pytest.mark.parametrize("output", ["a.jsonl", "a.spacy", "brat/", "a.ann", "a.csv"])
def test_offsets_point_into_the_original_text(folder, texts, source, output):
    assert run(folder, source, "-o", output, input=TEXT.encode()).exit_code == 0
    if output == "a.csv":
        with Path(output).open(encoding="utf-8-sig", newline="") as file:
            found = [(int(row["start"]), int(row["end"])) for row in csv.DictReader(file)]
    else:
        spans = [(each.extra.get("offset", 0), span) for each in read_corpus(output) for span in each.spans]
        found = [(at + span.start, at + span.end) for at, span in spans if span.label == "opinion"]
    assert found == OPINIONS


def test_a_text_in_an_input_folder_is_never_replaced(folder, texts):
    assert "would replace a file of the input folder" in run(folder, texts, "-o", f"{texts}/é.txt").stderr
    assert [run(folder, texts, "-o", f"{texts}/a.html").exit_code for _ in range(2)] == [0, 0]
    assert re.search(r'condemned<.*?data-caption="opinion \d', Path(texts, "a.html").read_text("utf-8"))


def trained(task, corpus, folder, /, **options):
    recipe = Recipe.load(task, options)
    recipe.model().set_params(tune=None).fit(recipe.task.read(corpus)).save(folder)
    return folder


def test_a_page_for_another_task(examples, tmp_path):
    corpus = examples / "tasks/relations-test.json"
    model = trained("relations", corpus, tmp_path / "model", corpus=False)
    run(model, corpus, "-o", tmp_path / "a.html")
    listed = re.sub("<[^>]*>", "", (tmp_path / "a.html").read_text("utf-8").replace("&#x27;", "'"))
    lines = zip(
        json.loads(corpus.read_text("utf-8")), map(json.loads, run(model, corpus).stdout.splitlines())
    )
    links = [
        (r, given["tokens"][slice(*t)]) for given, line in lines for _, r, t in line["values"]["relation"]
    ]
    assert len(links) == listed.count("&rarr;") > 0
    for label, words in links:
        assert re.search(rf"{label} \S+ &rarr; {re.escape(' '.join(words))} \(", listed)


def test_a_task_with_no_spans_gets_no_page(examples, tmp_path):
    corpus = examples / "tasks/events-train.tsv"
    result = run(trained("events", corpus, tmp_path / "model"), corpus, "-o", tmp_path / "a.html")
    assert "write a .jsonl file" in result.stderr and not (tmp_path / "a.html").exists()


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_one_column_joins_each_row_to_its_record(folder, texts):
    liked = "Critics praised the film. "
    records = [
        {"id": "a:1", "text": liked, "stars": 5},
        {"id": 7, "doc": "shop", "text": liked * 20},
        {"id": "b:2", "offset": 3, "text": liked},
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, records)))
    expected = ["a:1", *[7] * 20, "b:2"]
    assert [json.loads(line)["record_id"] for line in run(folder, "in.jsonl").stdout.splitlines()] == expected
    run(folder, "in.jsonl", "-o", "out.csv")
    assert [row["record_id"] for row in rows_of("out.csv")] == list(map(str, expected))


@pytest.mark.parametrize(
    ("suffix", "content"),
    [("jsonl", '{"text": "Hi."}'), ("json", '[{"text": "Hi."}]'), ("conll", "-DOCSTART- O\n\nHi O\n. O\n")],
)
def test_a_record_with_no_id_is_known_by_its_file(tmp_path, suffix, content):
    for name in "a", "b":
        (file := tmp_path / f"{name}.{suffix}").write_text(content)
        ((found,), (plain,)) = read_sentences(file), read_corpus(file)
        assert (found.id, found.doc, found.extra["record_id"]) == ("1", plain.doc, f"{file}:1")


@pytest.mark.parametrize("long", ["word, " * 600, "x" * 60_000, "a" + " " * 60_000 + "b"], ids=len)
@pytest.mark.parametrize("name", ["in.txt", "in.jsonl"])
def test_an_over_long_sentence_is_cut_and_costs_the_others_nothing(folder, texts, long, name):
    text = f"Critics praised the film.\n\n{long}\n\nCritics praised the film."
    Path(name).write_text(text if name == "in.txt" else json.dumps({"text": text}))
    found = [json.loads(line) for line in run(folder, name).stdout.splitlines()]
    assert found[0]["spans"] == found[-1]["spans"] != []
    assert all(text.startswith(each["text"], each["offset"]) for each in found)
    assert "".join("".join(each["text"].split()) for each in found) == "".join(text.split())
    assert len({each["id"] for each in found}) == len(found)


@pytest.mark.parametrize("extra", [{}, {"offset": 40}])
def test_an_over_long_sentence_gets_one_prediction(folder, texts, extra):
    model, short = Model.load(folder), "Critics condemned the plan"
    long = Sentence("a:2", "word " * 1001 + "\n" + short, extra=extra)
    first, whole, blank, last = model.predict([short, long, " " * 60_000, short])
    assert (first, last.spans, last.id) == (model.predict([short])[0], first.spans, "4")
    assert (whole.id, whole.text, whole.extra, blank.spans) == (long.id, long.text, extra, ())
    assert "condemned" in [whole.text_of(span) for span in whole.spans]


def test_a_folders_texts_are_read_and_the_rest_is_named(tmp_path, caplog):
    for name in "a.md", "b.TXT.GZ", "c.gz", "d.pdf":
        (tmp_path / name).write_bytes(gzip.compress(b"Hi.") if "gz" in name.lower() else b"Hi.")
    assert [Path(each.doc).name for each in read_sentences(tmp_path)] == ["a.md", "b.TXT.GZ", "c.gz"]
    assert "not d.pdf" in caplog.text


def test_a_readme_does_not_hide_a_folders_corpus(tmp_path):
    (tmp_path / "README.md").write_text("About.")
    (tmp_path / "a.jsonl").write_text('{"text": "Hi."}')
    assert [each.text for each in read_sentences(tmp_path)] == ["Hi."]


@pytest.mark.parametrize("source", ["in.txt", "-"])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Ann\tB-holder\nloves\tB-opinion\nit\tO\n\nBo O\nleft O\n", ["Ann loves it", "Bo left"]),
        ("# sent_id = 1\n" + "".join(f"{n}\tHi" + "\t_" * 8 + "\n" for n in (1, 2)), ["Hi Hi"]),
        ("Good food .####[([1], [0], 'POS')]\n", ["Good food ."]),
        (json.dumps([{"text": "Hi."}], indent=1), ["Hi."]),
        ("Plan B\n\nIt failed.\n", ["Plan B", "It failed."]),
        ("Ann B-holder\rleft O\r", ["Ann left"]),
        ("Vitamin B\n", ["Vitamin B"]),
    ],
)
def test_a_corpus_is_told_from_text_by_its_content(texts, monkeypatch, source, content, expected):
    Path("in.txt").write_text(content)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert [each.text for each in read_sentences(source)] == expected


def test_the_view_has_polarity():
    sentence = Sentence(1, "Bad", (Span(0, 3, "opinion", {"polarity": "negative", "score": 0.5}),))
    assert bracketed(sentence).plain.splitlines()[1] == "  opinion   Bad  negative  (0.50)"


@pytest.mark.skipif(os.name != "posix", reason="waits on a pipe")
@pytest.mark.parametrize("as_json", [False, True])
def test_each_line_of_a_slow_pipe_is_answered_as_it_arrives(folder, texts, as_json):
    command = [sys.executable, "-m", "cclm", "predict", folder, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for text in "Critics praised the film.", "no full stop here", "We left.":
            process.stdin.write(f"{json.dumps({'text': text}) if as_json else text}\n".encode())
            assert select.select([process.stdout], [], [], 300)[0]
            assert json.loads(process.stdout.readline())["text"] == text
    assert process.returncode == 0
