"""`cclm predict` from the user's own files, and back to their tools."""

import csv
import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from cclm.cli import main
from cclm.corpora import read_corpus
from cclm.model import Recipe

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


def trained(task, corpus, folder):
    recipe = Recipe.load(task)
    recipe.model().set_params(tune=None).fit(recipe.task.read(corpus)).save(folder)
    return folder


def test_a_page_for_another_task(examples, tmp_path):
    corpus = examples / "tasks/relations-test.json"
    model = trained("relations", corpus, tmp_path / "model")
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
